// One training batch. The blocks of all levels are cut into runs, and a batch takes one block from
// each run: it covers the image evenly, in the order of memory. A pass, of as many steps as a run
// has blocks, visits every texel.
#version 450
#extension GL_GOOGLE_include_directive : require

#include "random.glsl"
#include "texture/texel_record.glsl"

layout(constant_id = 3) const uint BLOCK_SIDE = 1;

layout(push_constant) uniform Draw {
    uint n_records;
    uint n_levels;
    uint n_blocks;
    uint run_length;
    uint step_in_pass;
    uint pass_seed;
};

// For each output, the scale and offset from its texture's value to its target.
layout(binding = 2) restrict readonly buffer Scalings { vec2 scalings[]; };
layout(binding = 3) uniform sampler2D targets0;
layout(binding = 4) uniform sampler2D targets1;
layout(binding = 5) uniform sampler2D targets2;
layout(binding = 6) uniform sampler2D targets3;

void stage_targets(sampler2D targets, uint first, uvec2 texel, uint level) {
    if (FIRST_TARGET + first >= N_COLUMNS) return;
    vec4 values = texelFetch(targets, ivec2(texel), int(level));
    for (uint i = 0; i < 4 && FIRST_TARGET + first + i < N_COLUMNS; i++) {
        stage(FIRST_TARGET + first + i, values[i] * scalings[first + i].x + scalings[first + i].y);
    }
}

void main() {
    const uint BLOCK_TEXELS = BLOCK_SIDE * BLOCK_SIDE;
    uint run = own_record() / BLOCK_TEXELS, within = own_record() % BLOCK_TEXELS;
    uvec2 stream = random_stream(pass_seed, run);
    uint turn = (next_bits(stream) % run_length + step_in_pass) % run_length;
    // The runs overlap at the end, so each pass starts them elsewhere.
    uint block = (scramble(pass_seed) % n_blocks + run * run_length + turn) % n_blocks;

    uint level = 0;
    while (level + 1 < n_levels && block >= levels[level + 1].first_block) level++;
    block -= levels[level].first_block;
    uvec2 size = levels[level].size;
    uint n_across = (size.x + BLOCK_SIDE - 1) / BLOCK_SIDE;
    uvec2 corner = uvec2(block % n_across, block / n_across) * BLOCK_SIDE;
    uvec2 texel = (corner + uvec2(within % BLOCK_SIDE, within / BLOCK_SIDE)) % size;

    stage_inputs(texel, level);
    stage_targets(targets0, 0, texel, level);
    stage_targets(targets1, 4, texel, level);
    stage_targets(targets2, 8, texel, level);
    stage_targets(targets3, 12, texel, level);
    store_staged(n_records);
}
