// The soft shadow that a horizon casts.
#ifndef SHADOW_GLSL
#define SHADOW_GLSL

const float HORIZON_START = 2.0;  // In texels from the hit.

float elevation_of(vec3 light) {
    return atan(light.z, length(light.xy));
}

// A light straight above has no azimuth, so it takes +u.
vec2 azimuth_of(vec3 light) {
    return dot(light.xy, light.xy) > 1e-20 ? normalize(light.xy) : vec2(1.0, 0.0);
}

// 1 in full light. `horizon` is a tangent, and the angles are in radians.
float soft_shadow(float elevation, float horizon, float softness) {
    return clamp((elevation - atan(horizon)) / softness + 0.5, 0.0, 1.0);
}

// Tangents of horizons just outside the penumbra, so that rounding leaves full light and full shade.
vec2 penumbra_of(float elevation, float softness) {
    return tan(clamp(elevation + vec2(-0.505, 0.505) * softness, 0.0, 1.57));
}

#endif
