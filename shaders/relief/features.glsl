// What the two networks are told besides a texel, and what their outputs mean.
#ifndef RELIEF_FEATURES_GLSL
#define RELIEF_FEATURES_GLSL

// The ray's unit direction, with z down, where depth 1 is `depth_scale` deep. Fade only steepens
// it, so no network needs to know about fade.
vec3 heading_of(vec2 slope, float depth_scale) {
    return normalize(vec3(slope, depth_scale));
}

// Roots, here and in the output, spend the network's precision close to the surface.
vec4 step_features(vec3 heading, float gap) {
    return vec4(heading, sqrt(gap));
}

// The azimuth's first two harmonics.
vec4 shadow_features(vec2 azimuth) {
    return vec4(azimuth, azimuth.x * azimuth.x - azimuth.y * azimuth.y, 2.0 * azimuth.x * azimuth.y);
}

#endif
