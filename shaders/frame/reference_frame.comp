// The frames that a model is judged against: flat, ray marched, or exact.
#version 450
#extension GL_GOOGLE_include_directive : require

#include "frame/frame.glsl"
#include "surface/march.glsl"
#include "surface/trace.glsl"

const int EXACT = -1, FLAT = 0;
layout(constant_id = 0) const int N_STEPS = 32;

layout(binding = 8) uniform sampler2D depth_map;

Texel texel_of(Pixel pixel, out float shadow) {
    Ray ray = pixel.ray;
    float scale = depth_scale * (1.0 - ray.fade);
    vec2 hit = ray.uv, slope = slope_of(ray.view, scale);
    shadow = 1.0;
    if (N_STEPS == EXACT) {
        float depth = trace_depth(ray.uv, slope);
        hit += slope * depth;
        shadow = trace_shadow(hit, depth, ray.light, scale, softness);
    } else if (N_STEPS != FLAT) {
        float level = level_of(depth_map, ray.footprint);
        float depth = march_depth(depth_map, level, ray.uv, slope, N_STEPS);
        hit += slope * depth;
        shadow = march_shadow(depth_map, level, hit, depth, ray.light, scale, softness, N_STEPS / 2);
    }
    return texel_at(hit, ray.footprint);
}
