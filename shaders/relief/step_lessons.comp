// For a point on a ray: how far it is to just under the surface that the ray first hits.
#version 450
#extension GL_GOOGLE_include_directive : require

#include "relief/lessons.glsl"

// A step should end under the surface, to bracket the hit, but not pass through a thin ridge.
const float MARGIN = 0.025;
const int N_MARGIN_CHECKS = 4;
// Every search starts at the top, and most of its steps are close to the hit.
const float SHARE_AT_TOP = 0.12;

Lesson make_lesson(vec2 uv, vec2 slope, float hit_depth, inout uvec2 stream) {
    vec3 heading = heading_of(slope, depth_scale);
    float stride = MARGIN * heading.z / float(N_MARGIN_CHECKS), goal = hit_depth;
    for (int i = 1; i <= N_MARGIN_CHECKS; i++) {
        if (gap_at(uv, slope, hit_depth + 2.0 * stride * float(i)) > 0.0) break;
        goal += stride;
    }

    float left = min(next_float(stream) / (1.0 - SHARE_AT_TOP), 1.0);
    float depth = hit_depth * (1.0 - left * left);
    float gap = max(gap_at(uv, slope, depth), 0.0);
    // An error in depth moves a flat ray's hit farther, but steep rays must learn too.
    float weight = (length(heading.xy) / heading.z + 0.4) / (1.0 / LOWEST_Z + 0.4);
    float root = sqrt(max(goal - depth, 0.0) / heading.z);
    return Lesson(step_features(heading, gap), uv + slope * depth, root, 1.0 / weight);
}
