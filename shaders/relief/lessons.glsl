// The interface of the passes that make a relief network's training records from random rays.
#ifndef RELIEF_LESSONS_GLSL
#define RELIEF_LESSONS_GLSL

#include "relief/features.glsl"
#include "surface/ray.glsl"
#include "surface/trace.glsl"

layout(local_size_x = 64) in;

struct Lesson {
    vec4 features;
    vec2 uv;
    float target;
    float loss_divisor;  // At least 1.
};
layout(binding = 7) writeonly buffer Records { Lesson records[]; };

layout(push_constant) uniform Push {
    uint first;
    uint n_rays;
    uint seed;
    float depth_scale;
};

// Each pass defines this, for the ray `uv + slope * depth` that first hits at `hit_depth`.
Lesson make_lesson(vec2 uv, vec2 slope, float hit_depth, inout uvec2 stream);

void main() {
    uint index = first + gl_GlobalInvocationID.x;
    if (index >= n_rays) return;
    uvec2 stream = random_stream(seed, index);
    vec2 uv = draw_uv(stream);
    vec2 slope = slope_of(draw_direction(stream), depth_scale);
    records[index] = make_lesson(uv, slope, trace_depth(uv, slope), stream);
}

#endif
