// Fragments as 4 x 4 registers of one invocation, in fp32. See fragment.glsl.
// fragment[i] is row i.

#define Left mat4
#define Right mat4
#define Sums mat4
#define Block mat4

#define UNIT gl_LocalInvocationIndex

#define n_pairs(block) 8
#define get_pair(block, i) Pair(block[(i) / 2][(i) % 2 * 2], block[(i) / 2][(i) % 2 * 2 + 1])

void set_pair(inout Block block, uint i, Pair pair) {
    block[i / 2][i % 2 * 2] = pair.x;
    block[i / 2][i % 2 * 2 + 1] = pair.y;
}

vec4 multiply_add_row(vec4 left, Right right, vec4 sums) {
    sums = fma(left.yyyy, right[1], fma(left.xxxx, right[0], sums));
    return fma(left.wwww, right[3], fma(left.zzzz, right[2], sums));
}

Sums multiply_add(Left left, Right right, Sums sums) {
    return Sums(
        multiply_add_row(left[0], right, sums[0]), multiply_add_row(left[1], right, sums[1]),
        multiply_add_row(left[2], right, sums[2]), multiply_add_row(left[3], right, sums[3]));
}

// Adds the sum of the rows of `right` to the first row of `sums`. Its other rows mean nothing.
Sums add_rows(Right right, Sums sums) {
    sums[0] += right[0] + right[1] + right[2] + right[3];
    return sums;
}

vec4 load_row(uint offset) {
    return vec4(tile[offset], tile[offset + 1], tile[offset + 2], tile[offset + 3]);
}

Block load_block(uint offset, uint stride) {
    return Block(
        load_row(offset), load_row(offset + stride),
        load_row(offset + 2 * stride), load_row(offset + 3 * stride));
}

#define load_left load_block
#define load_right load_block
#define load_left_transposed(offset, stride) transpose(load_block(offset, stride))

void store_block(Block block, uint offset, uint stride) {
    [[unroll]] for (uint row = 0; row < 4; row++) {
        uint first = offset + row * stride;
        [[unroll]] for (uint i = 0; i < 4; i++) tile[first + i] = block[row][i];
    }
}

// Fragment (k, column) of the matrix at `first`, which is n_columns fragments wide.
// Layout: plain rows, so that neighbouring invocations read neighbouring memory.
Right load_weights(uint first, uint n_columns, uint k, uint column) {
    uint row = first / 4 + 4 * k * n_columns + column;
    return Right(
        uintBitsToFloat(operands[row]), uintBitsToFloat(operands[row + n_columns]),
        uintBitsToFloat(operands[row + 2 * n_columns]), uintBitsToFloat(operands[row + 3 * n_columns]));
}

// N parameters, in every row.
Sums load_biases(uint offset) {
    vec4 biases = parameters[offset / 4];
    return Sums(biases, biases, biases, biases);
}

void store_gradients(Sums sums, uint offset, uint stride) {
    [[unroll]] for (uint row = 0; row < 4; row++) {
        partial_gradients[(offset + row * stride) / 4] = sums[row];
    }
}
