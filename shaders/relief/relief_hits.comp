// The hits that a relief model finds.
#version 450
#extension GL_GOOGLE_include_directive : require

#include "relief/stored_model.glsl"
#include "relief/search.glsl"
#include "surface/hits.glsl"

int n_fetches;

float find_depth(Ray ray, vec2 slope) {
    float level = level_of(relief_map, ray.footprint);
    return search_depth(relief_map, level, ray.uv, slope, depth_scale, n_fetches);
}

float find_shadow(Ray ray, vec2 hit, float depth, float scale) {
    return search_shadow(
        relief_map, level_of(relief_map, ray.footprint), shadow_map,
        level_of(shadow_map, ray.footprint), hit, depth, ray.light, scale, softness, n_fetches
    );
}
