// The sRGB colour of each hit.
#version 450
#extension GL_GOOGLE_include_directive : require

#include "surface/maps.glsl"

layout(local_size_x = 64) in;

layout(binding = 7) readonly buffer Records { Record records[]; };
layout(binding = 8) readonly buffer Hits { vec4 hits[]; };
layout(binding = 9) writeonly buffer Colors { vec4 colors[]; };

layout(push_constant) uniform Push {
    uint first;
    uint n_rays;
};

void main() {
    uint index = first + gl_GlobalInvocationID.x;
    if (index >= n_rays) return;
    Ray ray = ray_of(records[index]);
    vec4 hit = hits[index];
    Texel texel = texel_at(fract(ray.uv) + hit.xy, ray.footprint);
    colors[index] = vec4(lit_color(texel, ray.view, ray.light, hit.w), 1.0);
}
