// A tile's records in shared memory. A later tile's are fetched into registers meanwhile, so
// that nothing waits for them. Rows past the end of the batch are zeros.
#ifndef TILE_RECORDS_GLSL
#define TILE_RECORDS_GLSL

#include "fused/tile.glsl"

layout(constant_id = 43) const uint TILE_RECORD_FLOATS = 4;
shared float tile_records[TILE_RECORD_FLOATS];

// Records are copied as whole vec4s, so they may start this far into the first.
uint record_skew();

#define RECORD_AT(index) tile_records[(index) + record_skew()]
#include "field/records.glsl"

// Not readonly: that would let the compiler put the loads off until their use, past the barriers.
layout(binding = 0) buffer RecordQuads { vec4 records_as_quads[]; };

const uint N_QUADS = TILE * N_COLUMNS / 4 + (N_COLUMNS % 4 == 0 ? 0 : 1);
const uint N_FETCHES = (N_QUADS + WORKGROUP_SIZE - 1) / WORKGROUP_SIZE;
vec4 fetched[N_FETCHES];

uint record_skew() {
    return first_record * N_COLUMNS % 4;
}

void fetch_records(uint first_row) {
    uint first = (first_record + first_row) * N_COLUMNS / 4 + gl_LocalInvocationIndex;
    uint last = ((first_record + n_records) * N_COLUMNS - 1) / 4;
    [[unroll]] for (uint i = 0; i < N_FETCHES; i++) fetched[i] = records_as_quads[min(first + i * WORKGROUP_SIZE, last)];
}

// A barrier must follow.
void store_fetched_records(uint first_row) {
    uint self = gl_LocalInvocationIndex;
    [[unroll]] for (uint i = 0; i < N_FETCHES; i++) {
        uint quad = i * WORKGROUP_SIZE + self;
        if ((i + 1) * WORKGROUP_SIZE > N_QUADS && quad >= N_QUADS) continue;
        [[unroll]] for (uint j = 0; j < 4; j++) tile_records[4 * quad + j] = fetched[i][j];
    }
    if (first_row + TILE <= n_records || first_row >= n_records) return;
    barrier();
    for (uint i = (n_records - first_row) * N_COLUMNS + self; i < TILE * N_COLUMNS; i += WORKGROUP_SIZE) RECORD_AT(i) = 0;
}

#endif
