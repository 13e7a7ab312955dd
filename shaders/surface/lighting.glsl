// One white light and a dim sky. It is also valid GLSL ES 3.0.
#ifndef LIGHTING_GLSL
#define LIGHTING_GLSL

struct Texel {
    vec3 color;  // As stored, which is sRGB.
    vec2 normal;
    float occlusion;
    float roughness;
    float metalness;
};

// Reflectance at normal incidence: 4% for anything but metal.
vec3 specular_of(vec3 color, float metalness) {
    return mix(vec3(0.04), color, metalness);
}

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

// In sRGB.
vec3 lit_color(Texel texel, vec3 view, vec3 light, float shadow) {
    float upward = sqrt(max(1.0 - dot(texel.normal, texel.normal), 1e-4));
    vec3 normal = normalize(vec3(texel.normal, upward));
    vec3 albedo = pow(max(texel.color, 1e-6), vec3(GAMMA));
    float gloss = highlight(normal, view, light, texel.roughness);
    vec3 reflected = albedo * (1.0 - texel.metalness) + specular_of(albedo, texel.metalness) * gloss;
    float sun = SUN * max(dot(normal, light), 0.0) * shadow;
    vec3 radiance = reflected * sun + albedo * SKY * texel.occlusion;
    return pow(clamp(radiance, 1e-6, 1.0), vec3(1.0 / GAMMA));
}

#endif
