// The sRGB colour of each hit, under one white light and a dim sky.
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

const float GAMMA = 2.2;
const float SUN = 1.2, SKY = 0.2;
const float LEAST_ROUGHNESS = 0.2;  // A point light on a mirror would be all noise.

// GGX with Kelemen's visibility term, times pi as the diffuse term is.
float highlight(vec3 normal, vec3 view, vec3 light, float roughness) {
    vec3 halfway = normalize(view + light);
    float alpha_squared = pow(max(roughness, LEAST_ROUGHNESS), 4.0);
    float facing = max(dot(normal, halfway), 0.0), opening = dot(light, halfway);
    float spread = facing * facing * (alpha_squared - 1.0) + 1.0;
    return alpha_squared / (spread * spread * 4.0 * max(opening * opening, 0.1));
}

void main() {
    uint index = first + gl_GlobalInvocationID.x;
    if (index >= n_rays) return;
    Ray ray = ray_of(records[index]);
    vec4 hit = hits[index];
    Texel texel = texel_at(fract(ray.uv) + hit.xy, ray.footprint);

    float upward = sqrt(max(1.0 - dot(texel.normal, texel.normal), 1e-4));
    vec3 normal = normalize(vec3(texel.normal, upward));
    vec3 albedo = pow(max(texel.color, 1e-6), vec3(GAMMA));
    float gloss = highlight(normal, ray.view, ray.light, texel.roughness);
    vec3 reflected = albedo * (1.0 - texel.metalness) + specular_of(albedo, texel.metalness) * gloss;
    float sun = SUN * max(dot(normal, ray.light), 0.0) * hit.w;
    vec3 radiance = reflected * sun + albedo * SKY * texel.occlusion;
    colors[index] = vec4(pow(clamp(radiance, 1e-6, 1.0), vec3(1.0 / GAMMA)), 1.0);
}
