// A chunk of a batch as a matrix of n_rows by `width`, for the passes that work value by value.
// Rows past n_records only pad the matrix: they repeat the last record and have no gradient.
#ifndef ROWS_GLSL
#define ROWS_GLSL

#include "field/precision.glsl"

const uint WORKGROUP_SIZE = 128;
layout(local_size_x = WORKGROUP_SIZE) in;

// An invocation keeps to one column for this many rows, so it looks the column up once.
const uint ROWS_EACH = 8;

layout(push_constant) uniform Chunk {
    uint first_record;
    uint n_records;
    uint n_rows;
    uint width;
    uint first_in_batch;
    float noise;
    float frozen_share;
    uint seed;
};

layout(binding = 10) restrict buffer Values { Scalar values[]; };

uint own_column(uint n_columns) {
    return gl_GlobalInvocationID.x % n_columns;
}

uint own_first_row(uint n_columns) {
    return gl_GlobalInvocationID.x / n_columns * ROWS_EACH;
}

uint record_at(uint row) {
    return first_record + min(row, n_records - 1);
}

#endif
