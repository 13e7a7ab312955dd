// One layer's product over a tile, in either direction.
#ifndef PRODUCT_GLSL
#define PRODUCT_GLSL

#include "fused/tile.glsl"
#include "field/fragment.glsl"
#include "field/grid.glsl"

const uint FORWARD = 0, BACKWARD = 1;

// Backward through the first layer, only the latent features need a gradient.
const uint FEATURE_WIDTH = N_FEATURES == 0 ? N : (N_FEATURES + N - 1) / N * N;

Share product_share(uint layer, uint direction) {
    uint n_scalars = direction == FORWARD ? width(layer + 1) : layer == 0 ? FEATURE_WIDTH : width(layer);
    return fragment_share(TILE / M, n_scalars);
}

uint source_level(uint layer, uint direction) {
    return direction == FORWARD ? layer : layer + 1;
}

Right fetch_weights(uint layer, uint direction, uint k) {
    uint n_columns = width(direction == FORWARD ? layer + 1 : layer) / N;
    uint first = direction * N_WEIGHTS + first_weight(layer);
    return load_weights(first, n_columns, k, product_share(layer, direction).column);
}

#ifdef MATRIX
// A unit uses the same weights on every tile. Bit 2 * layer + direction keeps them in registers.
layout(constant_id = 37) const uint RESIDENT_PRODUCTS = 0;
layout(constant_id = 38) const uint MAX_DEPTH = 1;
Right resident[2 * N_LAYERS][MAX_DEPTH];

bool is_resident(uint product) {
    return (RESIDENT_PRODUCTS >> product & 1) != 0;
}

void load_resident_weights() {
    [[unroll]] for (uint product = 0; product < 2 * N_LAYERS; product++) {
        uint layer = product / 2, direction = product % 2;
        [[unroll]] for (uint k = 0; k < MAX_DEPTH; k++) {
            if (is_resident(product) && k < width(source_level(layer, direction)) / K) {
                resident[product][k] = fetch_weights(layer, direction, k);
            }
        }
    }
}

Right weight_fragment(uint layer, uint direction, uint k) {
    if (is_resident(2 * layer + direction)) return resident[2 * layer + direction][k];
    return fetch_weights(layer, direction, k);
}
#else
void load_resident_weights() {}
#define weight_fragment fetch_weights
#endif

// This unit's fragments of the latest product.
Sums product[MAX_ROWS];

void multiply(uint layer, uint direction, Sums start) {
    Share share = product_share(layer, direction);
    uint level = source_level(layer, direction);
    [[unroll]] for (uint turn = 0; turn < n_turns(share); turn++) product[turn] = start;
    if (!owns(share, 0)) return;
    INNER_LOOP for (uint k = 0; k < width(level) / K; k++) {
        Right right = weight_fragment(layer, direction, k);
        [[unroll]] for (uint turn = 0; turn < n_turns(share); turn++) {
            Left left = load_left(cell(level, row_of(share, turn) * M, k * K), stride(level));
            product[turn] = multiply_add(left, right, product[turn]);
        }
    }
}

uint block_cell(uint level, Share share, uint turn) {
    return cell(level, row_of(share, turn) * M, share.column * N);
}

#endif
