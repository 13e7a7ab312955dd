// One layer's product over a tile, in either direction. Each unit takes one column of fragments.
#ifndef PRODUCT_GLSL
#define PRODUCT_GLSL

#include "fused/share.glsl"
#include "fused/tile_records.glsl"
#include "field/fragment.glsl"
#include "field/grid.glsl"

layout(constant_id = 36) const uint MAX_ROWS = 1;  // the most fragments of a product on one unit
// A unit uses the same weights on every tile. Bit 2 * layer + direction keeps them in registers.
layout(constant_id = 37) const uint RESIDENT_PRODUCTS = 0;

const uint FORWARD = 0, BACKWARD = 1;

// Backward through the first layer, only the latent features need a gradient.
const uint FEATURE_WIDTH = N_FEATURES == 0 ? N : (N_FEATURES + N - 1) / N * N;

struct Product {
    uint source;  // the level that it reads
    uint target;  // and the one that it writes
    uint first_operand;
    uint depth;
    Share share;
};

Product describe(uint layer, uint direction) {
    uint source = layer + direction, target = layer + 1 - direction;
    uint n_columns = (target == 0 ? FEATURE_WIDTH : width(target)) / N;
    uint first_operand = direction * N_WEIGHTS + first_weight(layer);
    return Product(source, target, first_operand, width(source) / K, fragment_share(TILE / M, n_columns));
}

#define FOR_EACH_TURN(turn, product, body) UP_TO_4(turn, MAX_ROWS, if (turn < n_turns(product.share)) body)

uint result_cell(Product product, uint turn) {
    return fragment_cell(product.target, row_of(product.share, turn), product.share.column * N);
}

// This unit's fragments of the latest product.
Sums results[MAX_ROWS];

Right fetch_weights(Product product, uint k) {
    return load_weights(product.first_operand, width(product.target) / N, k, product.share.column);
}

void multiply_step(Product product, uint k, Right right) {
    FOR_EACH_TURN(turn, product, results[turn] = multiply_add(
        load_left(fragment_cell(product.source, row_of(product.share, turn), k * K), STRIDE), right, results[turn]))
}

#ifdef MATRIX
Right resident[N_LAYERS][2][128 / K];

#define is_resident(layer, direction) \
    (RESIDENT_PRODUCTS != 0 && (RESIDENT_PRODUCTS >> (2 * layer + direction) & 1) != 0)
#endif

void load_resident_weights(uint layer, uint direction) {
#ifdef MATRIX
    if (!is_resident(layer, direction)) return;
    Product product = describe(layer, direction);
    UP_TO_8(k, product.depth, resident[layer][direction][k] = fetch_weights(product, k))
#endif
}

void multiply(uint layer, uint direction, Sums start) {
    Product product = describe(layer, direction);
    FOR_EACH_TURN(turn, product, results[turn] = start)
    if (!product.share.works) return;
#ifdef MATRIX
    if (is_resident(layer, direction)) {
        UP_TO_8(k, product.depth, multiply_step(product, k, resident[layer][direction][k]))
        return;
    }
#endif
    ALONG_DEPTH(k, product.depth) multiply_step(product, k, fetch_weights(product, k));
}

#endif
