// A tile's records in shared memory. The next tile's are fetched into registers meanwhile, so
// that nothing waits for them. Rows past the end of the batch are zeros.
#ifndef TILE_RECORDS_GLSL
#define TILE_RECORDS_GLSL

#include "fused/tile.glsl"

layout(constant_id = 43) const uint TILE_RECORD_FLOATS = 1;
shared float tile_records[TILE_RECORD_FLOATS];

#define RECORD_SOURCE tile_records
#include "field/records.glsl"

const uint N_FETCHES = (TILE * N_COLUMNS + WORKGROUP_SIZE - 1) / WORKGROUP_SIZE;
float fetched[N_FETCHES];

void fetch_records(uint first_row) {
    [[unroll]] for (uint i = 0; i < N_FETCHES; i++) {
        uint index = first_row * N_COLUMNS + i * WORKGROUP_SIZE + gl_LocalInvocationIndex;
        fetched[i] = 0;
        if (index < n_records * N_COLUMNS) fetched[i] = records[first_record * N_COLUMNS + index];
    }
}

void advance_records(uint first_row) {
    [[unroll]] for (uint i = 0; i < N_FETCHES; i++) {
        uint index = i * WORKGROUP_SIZE + gl_LocalInvocationIndex;
        if ((i + 1) * WORKGROUP_SIZE <= TILE * N_COLUMNS || index < TILE * N_COLUMNS) tile_records[index] = fetched[i];
    }
    barrier();
    fetch_records(first_row + gl_NumWorkGroups.x * TILE);
}

#endif
