// One layer's product over a tile, in either direction.
#ifndef PRODUCT_GLSL
#define PRODUCT_GLSL

#include "fused/tile_records.glsl"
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

layout(constant_id = 44) const bool PREFETCH = false;
// This unit's fragments of the latest product.
Sums product[MAX_ROWS];

void multiply_step(uint level, Share share, uint k, Right right) {
    UP_TO_4(turn, n_turns(share), product[turn] = multiply_add(
        load_left(fragment_cell(level, row_of(share, turn), k * K), stride(level)), right, product[turn]));
}

// A unit uses the same weights on every tile. Bit 2 * layer + direction keeps them in registers.
layout(constant_id = 37) const uint RESIDENT_PRODUCTS = 0;
#ifdef MATRIX
Right resident[N_LAYERS][2][128 / K];
#endif

bool is_resident(uint layer, uint direction) {
    return (RESIDENT_PRODUCTS >> (2 * layer + direction) & 1) != 0;
}

void load_resident_weights(uint layer, uint direction) {
#ifdef MATRIX
    if (RESIDENT_PRODUCTS == 0 || !is_resident(layer, direction)) return;
    uint depth = width(source_level(layer, direction)) / K;
    UP_TO_8(k, depth, resident[layer][direction][k] = fetch_weights(layer, direction, k));
#endif
}

void multiply(uint layer, uint direction, Sums start) {
    Share share = product_share(layer, direction);
    uint level = source_level(layer, direction), depth = width(level) / K;
    UP_TO_4(turn, n_turns(share), product[turn] = start);
    if (!share.works) return;
#ifdef MATRIX
    if (RESIDENT_PRODUCTS != 0 && is_resident(layer, direction)) {
        UP_TO_8(k, depth, multiply_step(level, share, k, resident[layer][direction][k]));
        return;
    }
#endif
    if (PREFETCH) {
    Right next = fetch_weights(layer, direction, 0);
    INNER_LOOP for (uint k = 0; k < depth; k++) {
        Right right = next;
        next = fetch_weights(layer, direction, min(k + 1, depth - 1));
        multiply_step(level, share, k, right);
    }
    return;
    }
    INNER_LOOP for (uint k = 0; k < depth; k++) {
        multiply_step(level, share, k, fetch_weights(layer, direction, k));
    }
}

uint block_cell(uint level, Share share, uint turn) {
    return fragment_cell(level, row_of(share, turn), share.column * N);
}

#endif
