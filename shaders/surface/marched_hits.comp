// The hits that classical parallax occlusion mapping finds, with half as many steps for shadows.
#version 450
#extension GL_GOOGLE_include_directive : require

#include "surface/hits.glsl"
#include "surface/march.glsl"

layout(binding = 0) uniform sampler2D depth_map;
layout(binding = 1) readonly buffer Steps { int n_steps; };

float find_depth(Ray ray, vec2 slope) {
    return march_depth(depth_map, level_of(depth_map, ray.footprint), ray.uv, slope, n_steps);
}

float find_shadow(Ray ray, vec2 hit, float depth, float scale) {
    float level = level_of(depth_map, ray.footprint);
    return march_shadow(depth_map, level, hit, depth, ray.light, scale, softness, n_steps / 2);
}
