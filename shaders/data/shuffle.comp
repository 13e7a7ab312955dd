// Draws records from a table in a random order without repeats, and a new order on each pass.
#version 450
#extension GL_GOOGLE_include_directive : require

#include "flat_dispatch.glsl"
#include "random.glsl"

layout(local_size_x = 128) in;
layout(constant_id = 0) const uint N_COLUMNS = 1;

layout(push_constant) uniform Draw {
    uint n_rows;
    uint first_position;  // in the pass's order
    uint pass_seed;
    uint n_records;
};

layout(binding = 0) restrict readonly buffer Table { float table[]; };
layout(binding = 1) restrict writeonly buffer Records { float records[]; };

// A Feistel network permutes the next power of four. Walking on until the value is in range again
// permutes the rows.
uint permute(uint position, uint seed) {
    uint half_bits = findMSB(n_rows | 1u) / 2 + 1, mask = (1u << half_bits) - 1;
    do {
        for (uint round = 0; round < 4; round++) {
            uint low = position & mask, high = position >> half_bits;
            position = low << half_bits | (high ^ scramble(low + scramble(4 * seed + round))) & mask;
        }
    } while (position >= n_rows);
    return position;
}

shared uint rows[gl_WorkGroupSize.x];

void main() {
    const uint SIZE = gl_WorkGroupSize.x;
    uint self = gl_LocalInvocationIndex;
    uint first = flat_workgroup() * SIZE;
    uint position = first_position + first + self;
    rows[self] = permute(position % n_rows, pass_seed + position / n_rows);
    barrier();
    for (uint i = self; i < SIZE * N_COLUMNS && first + i / N_COLUMNS < n_records; i += SIZE) {
        records[first * N_COLUMNS + i] = table[rows[i / N_COLUMNS] * N_COLUMNS + i % N_COLUMNS];
    }
}
