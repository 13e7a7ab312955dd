// The four planes whose local means SSIM needs, for one channel of two interleaved images.
#version 450
#extension GL_GOOGLE_include_directive : require
#include "flat_dispatch.glsl"

layout(local_size_x = 128) in;

layout(binding = 0) readonly buffer First { float first[]; };
layout(binding = 1) readonly buffer Second { float second[]; };
layout(binding = 2) writeonly buffer Moments { float moments[]; };  // [4][n_texels]

layout(push_constant) uniform Sizes { uint n_texels, n_channels, channel; };

void main() {
    uint texel = flat_workgroup() * gl_WorkGroupSize.x + gl_LocalInvocationIndex;
    if (texel >= n_texels) return;
    // With the sum and the difference, equal images score exactly 1 in spite of rounding.
    float a = first[texel * n_channels + channel], b = second[texel * n_channels + channel];
    vec4 values = vec4(a + b, a - b, (a + b) * (a + b), (a - b) * (a - b));
    for (uint plane = 0; plane < 4; plane++) moments[plane * n_texels + texel] = values[plane];
}
