// The true hits of given rays.
#version 450
#extension GL_GOOGLE_include_directive : require

#include "surface/hits.glsl"
#include "surface/trace.glsl"

float find_depth(Ray ray, vec2 slope) {
    return trace_depth(ray.uv, slope);
}

float find_shadow(Ray ray, vec2 hit, float depth, float scale) {
    return trace_shadow(hit, depth, ray.light, scale, softness);
}
