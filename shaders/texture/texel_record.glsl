// From a texel of a mip level to the field's record.
// Layout: each grid's uv, then x and y within each period, then the level's code, then the targets.
#ifndef TEXEL_RECORD_GLSL
#define TEXEL_RECORD_GLSL

#include "flat_dispatch.glsl"

layout(local_size_x = 128) in;
layout(constant_id = 0) const uint N_COLUMNS = 1;
layout(constant_id = 1) const uint N_GRIDS = 1;
layout(constant_id = 2) const uint N_PERIODS = 0;

const uint SIZE = gl_WorkGroupSize.x, FIRST_TARGET = 2 * (N_GRIDS + N_PERIODS) + 1;

// Only the first N_GRIDS readings of a level count: uv = texel * reading.xy + reading.zw.
struct Level {
    uvec2 size;
    uint first_block;
    float code;
    uvec4 periods;
    vec4 readings[4];
};

layout(binding = 0) restrict readonly buffer Levels { Level levels[]; };
layout(binding = 1) restrict writeonly buffer Records { float records[]; };

// Records pass through here so that neighbouring invocations write neighbouring floats.
shared float staged[SIZE * N_COLUMNS];

uint own_record() {
    return flat_workgroup() * SIZE + gl_LocalInvocationIndex;
}

void stage(uint column, float value) {
    staged[gl_LocalInvocationIndex * N_COLUMNS + column] = value;
}

void stage_pair(uint pair, vec2 value) {
    stage(2 * pair, value.x);
    stage(2 * pair + 1, value.y);
}

void stage_inputs(uvec2 texel, uint level) {
    for (uint grid = 0; grid < N_GRIDS; grid++) {
        vec4 reading = levels[level].readings[grid];
        stage_pair(grid, vec2(texel) * reading.xy + reading.zw);
    }
    for (uint i = 0; i < N_PERIODS; i++) {
        uint period = levels[level].periods[i];
        stage_pair(N_GRIDS + i, vec2(2 * (texel % period) + 1) / period - 1);
    }
    stage(FIRST_TARGET - 1, levels[level].code);
}

void store_staged(uint n_records) {
    barrier();
    uint first = flat_workgroup() * SIZE;
    for (uint i = gl_LocalInvocationIndex; i < SIZE * N_COLUMNS; i += SIZE) {
        if (first + i / N_COLUMNS < n_records) records[first * N_COLUMNS + i] = staged[i];
    }
}

#endif
