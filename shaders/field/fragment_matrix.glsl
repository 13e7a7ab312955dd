// Fragments as cooperative matrices. See fragment.glsl.

#include "field/matrix_types.glsl"

// Weights lie in the order that the invocations hold them, so that each makes one load.
layout(constant_id = 5) const bool HELD_ORDER = false;

#define UNIT gl_SubgroupID

#define n_pairs(block) (block.length() / 2)
#define get_pair(block, i) Pair(block[2 * (i)], block[2 * (i) + 1])

#define set_pair(block, i, value) { Pair pair = value; block[2 * (i)] = pair.x; block[2 * (i) + 1] = pair.y; }

// Only where the driver holds both alike: see fragment_probe.comp.
Left as_left(Block block) {
    Left left;
    UP_TO_4(i, n_pairs(block), set_pair(left, i, get_pair(block, i)))
    return left;
}

Sums multiply_add(Left left, Right right, Sums sums) {
    return coopMatMulAdd(left, right, sums);
}

// Adds the sum of the rows of `right` to the first row of `sums`. Its other rows mean nothing.
Sums add_rows(Right right, Sums sums) {
    return coopMatMulAdd(Left(1), right, sums);
}

Left load_left(uint offset, uint stride) {
    Left left;
    coopMatLoad(left, tile, offset, stride, BY_ROWS);
    return left;
}

Left load_left_transposed(uint offset, uint stride) {
    Left left;
    coopMatLoad(left, tile, offset, stride, BY_COLUMNS);
    return left;
}

Right load_right(uint offset, uint stride) {
    Right right;
    coopMatLoad(right, tile, offset, stride, BY_ROWS);
    return right;
}

Block load_block(uint offset, uint stride) {
    Block block;
    coopMatLoad(block, tile, offset, stride, BY_ROWS);
    return block;
}

void store_block(Block block, uint offset, uint stride) {
    coopMatStore(block, tile, offset, stride, BY_ROWS);
}

// Fragment (k, column) of the matrix at `first`, which is n_columns fragments wide.
// Layout: [k][column][N][K] unless HELD_ORDER, so that a fragment is one short run of memory.
Right load_weights(uint first, uint n_columns, uint k, uint column) {
    uint start = first / 8 + (k * n_columns + column) * (K * N / 8);
    Right right;
    if (HELD_ORDER) {
        uvec4 pairs = operands[start + gl_SubgroupInvocationID];
        UP_TO_4(i, n_pairs(right), set_pair(right, i, unpackFloat2x16(pairs[i])))
    } else {
        coopMatLoad(right, operands, start, K / 8, BY_COLUMNS);
    }
    return right;
}

// N parameters, in every row.
Sums load_biases(uint offset) {
    Sums sums;
    coopMatLoad(sums, parameters, offset / 4, 0, BY_ROWS);
    return sums;
}

void store_gradients(Sums sums, uint offset, uint stride) {
    coopMatStore(sums, partial_gradients, offset / 4, stride / 4, BY_ROWS);
}
