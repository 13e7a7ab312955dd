// A tiled product for one layer, with what follows it fused in. Matrices are plain rows, and all
// their sizes are multiples of 16.
//   FORWARD:  target = activate(inputs * weights + biases)
//   BACKWARD: target = (gradients * transposed weights) * the activation's slope at the old target
//   WEIGHTS:  target = transposed inputs * gradients, with each part (z) summing its own records.
//             M more rows follow, each of which is the gradient of the biases.
// variant matrix: MATRIX
// variant portable:
#version 450
#extension GL_GOOGLE_include_directive : require

#include "field/fragment_shape.glsl"

const uint FORWARD = 0, BACKWARD = 1, WEIGHTS = 2;

layout(constant_id = 50) const uint JOB = FORWARD;
layout(constant_id = 51) const uint UNITS_ACROSS = 1;
layout(constant_id = 52) const uint FRAGMENTS_DOWN = 1;
layout(constant_id = 53) const uint FRAGMENTS_ACROSS = 1;
layout(constant_id = 54) const uint TILE_DEPTH = 16;
layout(constant_id = 55) const bool ACTIVATED = true;
layout(constant_id = 56) const bool KEEP_SUMS = false;  // The slope is taken from kept_sums.

const bool TRANSPOSED = JOB == WEIGHTS;
const uint BAND_ROWS = N_UNITS / UNITS_ACROSS * M;  // one fragment from each unit
const uint TILE_ROWS = BAND_ROWS * FRAGMENTS_DOWN;
const uint TILE_COLUMNS = UNITS_ACROSS * FRAGMENTS_ACROSS * N;

layout(push_constant) uniform Product {
    uint n_rows, n_columns, depth;
    uint first_right;
    uint first_weight, first_bias;  // among the parameters, and so within a part
    uint bias_stride, part_stride, part_depth;
    uint first_in_batch;  // Later chunks of a batch add to the parts.
};

#include "layered/staging.glsl"
#include "field/fragment.glsl"

#ifdef MATRIX
#define Word float
#else
#define Word vec4
#endif
layout(binding = 4) restrict buffer Parts { Word parts[]; };

Sums sums[FRAGMENTS_DOWN][FRAGMENTS_ACROSS];

// A unit's fragments interleave with its neighbours', which keeps their loads in different banks.
uint row_in_tile(uint i) {
    return i * BAND_ROWS + UNIT / UNITS_ACROSS * M;
}

uint column_in_tile(uint j) {
    return (j * UNITS_ACROSS + UNIT % UNITS_ACROSS) * N;
}

void multiply_step() {
    [[unroll]] for (uint k = 0; k < TILE_DEPTH; k += K) {
        Right rights[FRAGMENTS_ACROSS];
        [[unroll]] for (uint j = 0; j < FRAGMENTS_ACROSS; j++) {
            rights[j] = load_right(RIGHT_START + k * RIGHT_STRIDE + column_in_tile(j) / CELL, RIGHT_STRIDE);
        }
        [[unroll]] for (uint i = 0; i < FRAGMENTS_DOWN; i++) {
            Left left;
            if (TRANSPOSED) left = load_left_transposed(k * LEFT_STRIDE + row_in_tile(i) / CELL, LEFT_STRIDE);
            else left = load_left(row_in_tile(i) * LEFT_STRIDE + k / CELL, LEFT_STRIDE);
            [[unroll]] for (uint j = 0; j < FRAGMENTS_ACROSS; j++) {
                sums[i][j] = multiply_add(left, rights[j], sums[i][j]);
            }
        }
    }
}

void add_to_part(Sums result, uint row, uint column) {
    uint offset = gl_WorkGroupID.z * part_stride + column;
    offset += row < n_rows ? first_weight + row * n_columns : first_bias;
    uint stride = row < n_rows ? n_columns : bias_stride;
#ifdef MATRIX
    Sums earlier = Sums(0);
    if (first_in_batch > 0) coopMatLoad(earlier, parts, offset, stride, BY_ROWS);
    coopMatStore(result + earlier, parts, offset, stride, BY_ROWS);
#else
    [[unroll]] for (uint i = 0; i < M; i++) {
        uint quad = (offset + i * stride) / 4;
        parts[quad] = first_in_batch > 0 ? result[i] + parts[quad] : result[i];
    }
#endif
}

void finish_part(uvec2 corner) {
    [[unroll]] for (uint i = 0; i < FRAGMENTS_DOWN; i++) {
        [[unroll]] for (uint j = 0; j < FRAGMENTS_ACROSS; j++) {
            uint row = corner.y + row_in_tile(i), column = corner.x + column_in_tile(j);
            if (row <= n_rows && column < n_columns) add_to_part(sums[i][j], row, column);
        }
    }
}

#include "layered/finish.glsl"

void main() {
    uvec2 corner = gl_WorkGroupID.xy * uvec2(TILE_COLUMNS, TILE_ROWS);
    uint start = TRANSPOSED ? gl_WorkGroupID.z * part_depth : 0;
    uint end = TRANSPOSED ? min(start + part_depth, depth) : depth;
    bool has_rows = !TRANSPOSED || corner.y + row_in_tile(0) <= n_rows;  // The biases may have a tile alone.

    fetch_step(corner, start, end);
    [[unroll]] for (uint j = 0; j < FRAGMENTS_ACROSS; j++) {
        Sums biases = Sums(0);
        uint column = min(corner.x + column_in_tile(j), n_columns - N);
        if (JOB == FORWARD) biases = load_biases(first_bias + column);
        [[unroll]] for (uint i = 0; i < FRAGMENTS_DOWN; i++) sums[i][j] = biases;
    }
    for (uint k = start; k < end; k += TILE_DEPTH) {
        stage_step();
        barrier();
        fetch_step(corner, k + TILE_DEPTH, end);
        if (has_rows) multiply_step();
        barrier();
    }
    if (JOB == WEIGHTS) finish_part(corner);
    else finish_layer(corner);
}
