// The hits that a relief model finds.
#version 450
#extension GL_GOOGLE_include_directive : require

#include "relief/search.glsl"
#include "surface/hits.glsl"

int n_fetches;

float find_depth(Ray ray, vec2 slope) {
    return search_depth(ray.uv, slope, depth_scale, ray.footprint, n_fetches);
}

float find_shadow(Ray ray, vec2 hit, float depth, float scale) {
    return search_shadow(hit, depth, ray.light, scale, softness, ray.footprint, n_fetches);
}
