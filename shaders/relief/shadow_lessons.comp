// For a hit and an azimuth: how far away the horizon is, in octaves above the nearest distance.
#version 450
#extension GL_GOOGLE_include_directive : require

#include "relief/lessons.glsl"

const float LOWEST_HORIZON = 0.05;  // A tangent. Lower ones shade no light that is trained on.
const float TELLING_ANGLE = 0.15;   // Missing the horizon by more does no further harm.

Lesson make_lesson(vec2 uv, vec2 slope, float hit_depth, inout uvec2 stream) {
    vec2 hit = uv + slope * hit_depth, azimuth = draw_azimuth(stream);
    float start = HORIZON_START / length_in_texels(azimuth);
    float nearest = (hit_depth - depth_at(hit + azimuth * start)) * depth_scale / start;
    nearest = max(nearest, LOWEST_HORIZON);
    vec2 horizon = trace_horizon(hit, hit_depth, azimuth, depth_scale, vec2(nearest, 1e9));

    // The nearest distance is always probed, so a lesson counts by what the horizon adds to it,
    // and by how often a light is at that elevation.
    float elevation = atan(horizon.x);
    float gain = min((elevation - atan(nearest)) / TELLING_ANGLE, 1.0);
    float weight = gain * mix(cos(elevation), 1.0, 0.1);
    return Lesson(shadow_features(azimuth), hit, log2(horizon.y / start), 1.0 / max(weight, 1e-6));
}
