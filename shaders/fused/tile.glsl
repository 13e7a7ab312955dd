// The fused kernels take TILE records at a time through the whole network in shared memory.
// This is the network's padded shape, where its parts lie, and who in the workgroup does what.
// Layer l reads level l and writes level l + 1: level 0 is the inputs, N_LAYERS the outputs.
#ifndef TILE_GLSL
#define TILE_GLSL

#include "field/fragment_shape.glsl"
#include "fused/unroll.glsl"

layout(constant_id = 30) const uint TILE = 16;
layout(constant_id = 31) const uint N_HIDDEN = 1;
layout(constant_id = 32) const uint INPUT_WIDTH = 16;
layout(constant_id = 33) const uint HIDDEN_WIDTH = 16;
layout(constant_id = 34) const uint OUTPUT_WIDTH = 16;
layout(constant_id = 35) const uint TILE_SCALARS = 1;
layout(constant_id = 36) const uint MAX_ROWS = 1;  // the most fragments of a product on one unit
layout(constant_id = 41) const uint COLUMN_RUN = 1;

layout(push_constant) uniform Batch {
    uint first_record;
    uint n_records;
    float noise;
    float frozen_share;
    uint seed;
};

shared Scalar tile[TILE_SCALARS];

const uint N_LAYERS = N_HIDDEN + 1;

uint width(uint level) {
    return level == 0 ? INPUT_WIDTH : level == N_LAYERS ? OUTPUT_WIDTH : HIDDEN_WIDTH;
}

// Padding keeps what is read at once in different banks: the rows of one cooperative matrix, or
// on the portable path the same row of neighbouring fragments.
#ifdef MATRIX
const uint PER_ROW = ROW_PADDING, PER_FRAGMENT = 0;
#else
const uint PER_ROW = 0, PER_FRAGMENT = ROW_PADDING;
#endif

uint stride(uint level) {
    return width(level) + PER_ROW;
}

uint level_size(uint level) {
    return TILE * stride(level) + TILE / M * PER_FRAGMENT;
}

// Training keeps every level for the way back. Prediction alternates between two hidden ones.
uint fragment_cell(uint level, uint fragment_row, uint column) {
    uint slot = TRAINING ? level - 1 : (level - 1) % 2;
    uint first = level == 0 ? 0
        : level_size(0) + (level == N_LAYERS ? 0 : level_size(N_LAYERS) + slot * level_size(1));
    return first + fragment_row * (M * stride(level) + PER_FRAGMENT) + column;
}

uint cell(uint level, uint row, uint column) {
    return fragment_cell(level, 0, column) + row * stride(level) + row / M * PER_FRAGMENT;
}

// Parameters: each layer's weights as [input][output], then all the biases.
const uint N_WEIGHTS = (INPUT_WIDTH + (N_HIDDEN - 1) * HIDDEN_WIDTH + OUTPUT_WIDTH) * HIDDEN_WIDTH;
const uint N_BIASES = N_HIDDEN * HIDDEN_WIDTH + OUTPUT_WIDTH;

uint first_weight(uint layer) {
    return layer == 0 ? 0 : (INPUT_WIDTH + (layer - 1) * HIDDEN_WIDTH) * HIDDEN_WIDTH;
}

uint first_bias(uint layer) {
    return N_WEIGHTS + layer * HIDDEN_WIDTH;
}

// One worker's share of a table: it keeps to one column, and takes every step-th row.
// Workers are units for fragments and invocations for scalars. There are at least n_columns.
struct Share {
    uint column;
    uint first_row;
    uint step;
    uint n_rows;
    bool works;
};

// `run` neighbouring workers share a column, and so the loads of its weights.
Share share_of(uint worker, uint n_workers, uint n_rows, uint n_columns, uint run) {
    uint step = n_workers / n_columns;
    if (step % run != 0) run = 1;
    uint first_row = worker / (run * n_columns) * run + worker % run;
    // Each test starts with constants that remove it when the work divides evenly.
    bool works = (n_workers % n_columns == 0 && step <= n_rows) || first_row < min(step, n_rows);
    return Share(worker / run % n_columns, first_row, step, n_rows, works);
}

#define fragment_share(n_rows, n_scalars) share_of(UNIT, N_UNITS, n_rows, (n_scalars) / N, COLUMN_RUN)
#define scalar_share(n_columns) share_of(gl_LocalInvocationIndex, WORKGROUP_SIZE, TILE, max(n_columns, 1), 1)

uint n_turns(Share share) {
    return (share.n_rows + share.step - 1) / share.step;
}

bool is_full(Share share, uint turn) {
    return turn == 0 || (turn + 1) * share.step <= share.n_rows;
}

// For a worker that works.
bool owns(Share share, uint turn) {
    return is_full(share, turn) || share.first_row + turn * share.step < share.n_rows;
}

// A row that is safe to read even on a turn that the worker does not own, so loads need no branch.
uint row_of(Share share, uint turn) {
    uint row = share.first_row + turn * share.step;
    return is_full(share, turn) ? row : min(row, share.n_rows - 1);
}

#endif
