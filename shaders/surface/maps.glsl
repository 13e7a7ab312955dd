// The material's own maps, filtered as an engine would filter them.
#ifndef MAPS_GLSL
#define MAPS_GLSL

#include "surface/lighting.glsl"
#include "surface/ray.glsl"

layout(binding = 2) uniform sampler2D color_map;
layout(binding = 3) uniform sampler2D normal_map;
layout(binding = 4) uniform sampler2D occlusion_map;
layout(binding = 5) uniform sampler2D roughness_map;
layout(binding = 6) uniform sampler2D metalness_map;

vec4 filtered(sampler2D map, vec2 uv, float footprint) {
    return textureLod(map, uv, level_of(map, footprint));
}

Texel texel_at(vec2 uv, float footprint) {
    return Texel(
        filtered(color_map, uv, footprint).rgb,
        filtered(normal_map, uv, footprint).xy,
        filtered(occlusion_map, uv, footprint).r,
        filtered(roughness_map, uv, footprint).r,
        filtered(metalness_map, uv, footprint).r
    );
}

#endif
