// The hits that classical parallax occlusion mapping finds, with half as many steps for shadows.
#version 450
#extension GL_GOOGLE_include_directive : require

#include "surface/hits.glsl"
#include "surface/march.glsl"

layout(constant_id = 0) const int N_STEPS = 32;

layout(binding = 0) uniform sampler2D depth_map;

float find_depth(Ray ray, vec2 slope) {
    return march_depth(depth_map, level_of(depth_map, ray.footprint), ray.uv, slope, N_STEPS);
}

float find_shadow(Ray ray, vec2 hit, float depth, float scale) {
    float level = level_of(depth_map, ray.footprint);
    return march_shadow(depth_map, level, hit, depth, ray.light, scale, softness, N_STEPS / 2);
}
