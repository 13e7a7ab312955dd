// Adds each window's structural similarity to its total over channels (Wang et al. 2004, eq. 13).
// With s = a + b and d = a - b, 4ab = s^2 - d^2 and 2(a^2 + b^2) = s^2 + d^2.
#version 450
#extension GL_GOOGLE_include_directive : require
#include "flat_dispatch.glsl"

layout(local_size_x = 128) in;

layout(binding = 0) readonly buffer Moments { float moments[]; };  // Means of s, d, s^2 and d^2.
layout(binding = 1) buffer Totals { float totals[]; };

layout(push_constant) uniform Sizes { uint n_windows; };

const float C1 = 0.01 * 0.01, C2 = 0.03 * 0.03;

float likeness(vec2 squares, float stabilizer) {
    return 1.0 - 2.0 * squares.y / (squares.x + squares.y + 2.0 * stabilizer);
}

void main() {
    uint window = flat_workgroup() * gl_WorkGroupSize.x + gl_LocalInvocationIndex;
    if (window >= n_windows) return;
    vec2 mean = vec2(moments[window], moments[n_windows + window]);
    vec2 mean_square = vec2(moments[2 * n_windows + window], moments[3 * n_windows + window]);
    totals[window] += likeness(mean * mean, C1) * likeness(mean_square - mean * mean, C2);
}
