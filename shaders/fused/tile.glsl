// The fused kernels take TILE records at a time through the whole network in shared memory.
// This is the network's padded shape, and where its parts lie.
// Layer l reads level l and writes level l + 1: level 0 is the inputs, N_LAYERS the outputs.
#ifndef TILE_GLSL
#define TILE_GLSL

#include "field/fragment_shape.glsl"

layout(constant_id = 30) const uint TILE = 16;
layout(constant_id = 31) const uint N_HIDDEN = 1;
layout(constant_id = 32) const uint INPUT_WIDTH = 16;
layout(constant_id = 33) const uint HIDDEN_WIDTH = 16;
layout(constant_id = 34) const uint OUTPUT_WIDTH = 16;
layout(constant_id = 35) const uint MOST_STEPS = 1;  // of K, across the widest level
// A unit uses the same weights on every tile. Bit 2 * layer + direction keeps them in registers.
layout(constant_id = 37) const uint RESIDENT_PRODUCTS = 0;
// An invocation reads the same table entries and biases on every tile. Keep them in registers?
layout(constant_id = 45) const bool HOLD_TABLES = false;

layout(push_constant) uniform Batch {
    uint first_record;
    uint n_records;
    float noise;
    float frozen_share;
    uint seed;
};

const uint N_LAYERS = N_HIDDEN + 1, MAX_WIDTH = 128;
const uint FORWARD = 0, BACKWARD = 1;

#define is_resident(layer, direction) \
    (RESIDENT_PRODUCTS != 0 && (RESIDENT_PRODUCTS >> (2 * layer + direction) & 1) != 0)

// Written out, for the reason in field/unroll.glsl. Even min(2, N_HIDDEN) is not constant enough.
#define FOR_EACH_LAYER(body) \
    { const uint layer = 0; body; } \
    { const uint layer = 1; body; } \
    if (N_LAYERS > 2) { const uint layer = 2; body; } \
    if (N_LAYERS > 3) { const uint layer = 3; body; } \
    if (N_LAYERS > 4) { const uint layer = 4; body; }

uint width(uint level) {
    return level == 0 ? INPUT_WIDTH : level == N_LAYERS ? OUTPUT_WIDTH : HIDDEN_WIDTH;
}

// A record's row holds its levels side by side. Training keeps them all for the way back.
// Prediction overwrites one with the next, and a chain keeps only the first and the last here.
#ifdef CHAINED
const uint ROW_WIDTH = INPUT_WIDTH + OUTPUT_WIDTH;
#else
const uint ROW_WIDTH = INPUT_WIDTH + (TRAINING ? N_HIDDEN * HIDDEN_WIDTH + OUTPUT_WIDTH
    : HIDDEN_WIDTH > OUTPUT_WIDTH ? HIDDEN_WIDTH : OUTPUT_WIDTH);
#endif

// Padding keeps what is read at once in different banks: the rows of one cooperative matrix, or
// on the portable path the same row of neighbouring fragments.
#ifdef MATRIX
const uint STRIDE = ROW_WIDTH + ROW_PADDING, FRAGMENT_PADDING = 0;
#else
const uint STRIDE = ROW_WIDTH, FRAGMENT_PADDING = ROW_PADDING;
#endif

shared Scalar tile[TILE / M * (M * STRIDE + FRAGMENT_PADDING)];

uint fragment_cell(uint level, uint fragment_row, uint column) {
    uint first = level == 0 ? 0 : INPUT_WIDTH + (TRAINING ? (level - 1) * HIDDEN_WIDTH : 0);
    return fragment_row * (M * STRIDE + FRAGMENT_PADDING) + first + column;
}

uint cell(uint level, uint row, uint column) {
    return fragment_cell(level, 0, column) + row * STRIDE + row / M * FRAGMENT_PADDING;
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

#endif
