// One layer's product over a tile, in either direction. Each unit takes one column of fragments.
#ifndef PRODUCT_GLSL
#define PRODUCT_GLSL

#include "fused/share.glsl"
#include "fused/tile_records.glsl"
#include "field/fragment.glsl"
#include "field/grid.glsl"

layout(constant_id = 36) const uint MAX_ROWS = 4;  // the most fragments of a product on one unit
// Few units would work on a product into the narrow first or last level, so its depth is dealt
// out in slices of at least this many steps. 0 leaves it whole, as the matrix path needs.
layout(constant_id = 38) const uint SLICE_DEPTH = 0;
// Slices between hidden levels give a unit more rows, and so more use of each weight that it loads.
layout(constant_id = 47) const uint HIDDEN_SLICES = 1;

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
    if (layer > 0 && layer < N_HIDDEN) {
        n_slices = HIDDEN_SLICES;
    } else if (SLICE_DEPTH > 0 && (target == 0 || target == N_LAYERS)) {
        n_slices = at_least_one(smaller(N_UNITS / n_columns / n_rows, depth / at_least_one(SLICE_DEPTH)));
    }
    uint n_workers = N_UNITS / n_slices, slice = n_slices > 1 ? UNIT / n_workers : 0;
    Share share = share_of(UNIT - slice * n_workers, n_workers, n_rows, n_columns, COLUMN_RUN);
    if (N_UNITS % n_slices != 0 && slice >= n_slices) share.works = false;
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
Right resident[N_LAYERS][2][MAX_WIDTH / K];
#endif

void load_resident_weights(uint layer, uint direction) {
#ifdef MATRIX
    if (!is_resident(layer, direction)) return;
    Product product = describe(layer, direction);
    UP_TO_8(k, product.depth, MOST_STEPS, resident[layer][direction][k] = fetch_weights(product, k))
#endif
}

void multiply(uint layer, uint direction, Sums start) {
    Product product = describe(layer, direction);
    if (product.slice > 0) start = Sums(0);
    FOR_EACH_TURN(turn, product, results[turn] = start)
    if (!product.share.works) return;
#ifdef MATRIX
    if (is_resident(layer, direction)) {
        UP_TO_8(k, product.depth, MOST_STEPS, multiply_step(product, k, resident[layer][direction][k]))
    } else {
        ALONG_DEPTH(k, product.depth) multiply_step(product, k, fetch_weights(product, k));
    }
#else
    // Each step's weights are fetched during the one before.
    Right next = fetch_weights(product, product.slice);
    ALONG_DEPTH(i, (product.depth + product.n_slices - 1) / product.n_slices) {
        uint k = i * product.n_slices + product.slice;
        Right weights = next;
        next = fetch_weights(product, min(k + product.n_slices, product.depth - 1));
        if (product.depth % product.n_slices == 0 || k < product.depth) multiply_step(product, k, weights);
    }
#endif
}

void store_slice(Product product, uint turn) {
    if (owns(product.share, turn)) store_block(Block(results[turn]), result_cell(product, turn), STRIDE);
}

void add_slice(Product product, uint turn) {
    results[turn] += Sums(load_block(result_cell(product, turn), STRIDE));
}

// Adds every slice to the first, and returns whether this unit has results. They pass through the
// target's cells or, on the way back while the slopes still lie there, through the source's.
bool join_slices(Product product) {
    if (SLICE_DEPTH == 0 && HIDDEN_SLICES == 1) return product.share.works;  // Quicker to compile.
    if (product.n_slices == 1) return product.share.works;
    uint own_slice = product.share.works ? product.slice : product.n_slices;
    Product via = product;
    if (product.target > 0 && product.target < product.source) via.target = product.source;
    for (uint slice = product.n_slices - 1; slice > 0; slice--) {
        if (own_slice == slice) { FOR_EACH_TURN(turn, via, store_slice(via, turn)) }
        barrier();
        if (own_slice == slice - 1) { FOR_EACH_TURN(turn, via, add_slice(via, turn)) }
    }
    return own_slice == 0;
}

#endif
