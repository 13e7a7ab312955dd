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
// Few units would work on a product into the narrow first or last level, so its depth is dealt
// out in slices of at least this many steps. 0 leaves it whole, as fp16 partial sums would round.
layout(constant_id = 38) const uint SLICE_DEPTH = 0;

const uint FORWARD = 0, BACKWARD = 1;

// Along a product's depth. In fp32, unrolling it overflows the instruction cache, and a CPU driver
// takes minutes to compile unrolled matrices. Adding an index that is always 0 hides the count.
#ifdef WRITTEN_OUT
#define ALONG_DEPTH(k, count) [[unroll]] for (uint k = 0; k < count; k++)
#else
layout(constant_id = 8) const uint STEPS_AT_ONCE = 1;
#define ALONG_DEPTH(k, count) \
    for (uint base = 0; base < count + gl_WorkGroupID.z; base += STEPS_AT_ONCE) \
        [[unroll]] for (uint nth = 0, k = base; nth < STEPS_AT_ONCE; nth++, k++) \
            if ((count) % STEPS_AT_ONCE == 0 || k < count)
#endif

// Backward through the first layer, only the latent features need a gradient.
const uint FEATURE_WIDTH = N_FEATURES == 0 ? N : (N_FEATURES + N - 1) / N * N;

struct Product {
    uint source;  // the level that it reads
    uint target;  // and the one that it writes
    uint first_operand;
    uint depth;
    uint n_slices;
    uint slice;
    Share share;
};

Product describe(uint layer, uint direction) {
    uint source = layer + direction, target = layer + 1 - direction;
    uint n_columns = (target == 0 ? FEATURE_WIDTH : width(target)) / N;
    uint n_rows = TILE / M, depth = width(source) / K, n_slices = 1;
    if (SLICE_DEPTH > 0 && (target == 0 || target == N_LAYERS)) {
        n_slices = max(min(N_UNITS / n_columns / n_rows, depth / max(SLICE_DEPTH, 1)), 1);
    }
    Share share = fragment_share(n_rows * n_slices, n_columns);
    uint slice = n_slices > 1 ? share.first_row / n_rows : 0;
    share.first_row -= slice * n_rows;
    share.n_rows = n_rows;
    return Product(source, target, direction * N_WEIGHTS + first_weight(layer), depth, n_slices, slice, share);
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
    if (product.slice > 0) start = Sums(0);
    FOR_EACH_TURN(turn, product, results[turn] = start)
    if (!product.share.works) return;
#ifdef MATRIX
    if (is_resident(layer, direction)) {
        UP_TO_8(k, product.depth, multiply_step(product, k, resident[layer][direction][k]))
        return;
    }
#endif
    ALONG_DEPTH(i, (product.depth + product.n_slices - 1) / product.n_slices) {
        uint k = i * product.n_slices + product.slice;
        if (product.depth % product.n_slices == 0 || k < product.depth) {
            multiply_step(product, k, fetch_weights(product, k));
        }
    }
}

// Adds every slice to the first, through the target's cells. Returns whether this unit has results.
bool join_slices(Product product) {
    if (SLICE_DEPTH == 0) return product.share.works;
    for (uint slice = product.n_slices - 1; slice > 0; slice--) {
        if (product.share.works && product.slice == slice) store_block(Block(results[0]), result_cell(product, 0), STRIDE);
        barrier();
        if (product.slice == slice - 1) results[0] += Sums(load_block(result_cell(product, 0), STRIDE));
    }
    return product.share.works && product.slice == 0;
}

#endif
