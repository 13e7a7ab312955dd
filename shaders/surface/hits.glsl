// The interface of every pass that turns rays into hits: uv shift (xy), depth (z) and shadow (w).
#ifndef HITS_GLSL
#define HITS_GLSL

#include "surface/ray.glsl"

layout(local_size_x = 64) in;

layout(binding = 7) readonly buffer Records { Record records[]; };
layout(binding = 8) writeonly buffer Hits { vec4 hits[]; };

layout(push_constant) uniform Push {
    uint first;
    uint n_rays;
    float depth_scale;
    float softness;
};

// Each pass defines these two.
float find_depth(Ray ray, vec2 slope);
float find_shadow(Ray ray, vec2 hit, float depth, float scale);

void main() {
    uint index = first + gl_GlobalInvocationID.x;
    if (index >= n_rays) return;
    Ray ray = ray_of(records[index]);
    ray.uv = fract(ray.uv);
    float scale = depth_scale * (1.0 - ray.fade);
    vec2 slope = slope_of(ray.view, scale);
    float depth = find_depth(ray, slope);
    vec2 shift = slope * depth;
    hits[index] = vec4(shift, depth, find_shadow(ray, ray.uv + shift, depth, scale));
}

#endif
