// The layers of a prediction, where the driver holds a Block as it holds a Left. One layer's
// results are then the next one's operands as they stand, so each unit takes its own rows of the
// tile through the whole network in registers. Sums are fp16, which leaves room for the weights.
#ifndef CHAIN_GLSL
#define CHAIN_GLSL

#include "fused/tile.glsl"
#include "field/fragment.glsl"

layout(constant_id = 36) const uint MAX_ROWS = 4;  // of fragments, on one unit

Left levels[2][MAX_ROWS][MAX_WIDTH / K];  // even and odd ones
Block column_sums[MAX_ROWS];
Right resident[N_LAYERS][MAX_WIDTH / K][MAX_WIDTH / N];
Block held_biases[N_LAYERS][MAX_WIDTH / N];

uint own_cell(uint level, uint row, uint column) {
    return fragment_cell(level, UNIT * MAX_ROWS + row, column * N);
}

Right fetch_weights(uint layer, uint k, uint column) {
    return load_weights(first_weight(layer), width(layer + 1) / N, k, column);
}

void prepare_column(uint layer, uint column) {
    held_biases[layer][column] = Block(load_biases(first_bias(layer) + column * N));
    if (!is_resident(layer, FORWARD)) return;
    UP_TO_8(k, width(layer) / K, MOST_STEPS, resident[layer][k][column] = fetch_weights(layer, k, column))
}

void prepare_layer(uint layer) {
    UP_TO_8(column, width(layer + 1) / N, MOST_STEPS, prepare_column(layer, column))
}

void multiply_step(uint layer, uint k, uint column) {
    Right right = is_resident(layer, FORWARD) ? resident[layer][k][column] : fetch_weights(layer, k, column);
    UP_TO_4(row, MAX_ROWS, column_sums[row] = coopMatMulAdd(levels[layer % 2][row][k], right, column_sums[row]))
}

void pass_on(uint layer, uint row, uint column) {
    Block block = column_sums[row];
    if (layer == N_HIDDEN) store_block(block, own_cell(N_LAYERS, row, column), STRIDE);
    else levels[(layer + 1) % 2][row][column] = as_left(activate(block));
}

void forward_column(uint layer, uint column) {
    UP_TO_4(row, MAX_ROWS, column_sums[row] = held_biases[layer][column])
    UP_TO_8(k, width(layer) / K, MOST_STEPS, multiply_step(layer, k, column))
    UP_TO_4(row, MAX_ROWS, pass_on(layer, row, column))
}

void load_first_level(uint row) {
    UP_TO_8(k, INPUT_WIDTH / K, MOST_STEPS, levels[0][row][k] = load_left(own_cell(0, row, k), STRIDE))
}

void forward_layer(uint layer) {
    if (layer == 0) { UP_TO_4(row, MAX_ROWS, load_first_level(row)) }
    UP_TO_8(column, width(layer + 1) / N, MOST_STEPS, forward_column(layer, column))
    if (layer == N_HIDDEN) barrier();
}

#endif
