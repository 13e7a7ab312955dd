// The backward pass over one tile. Each level is overwritten in place by its gradient.
// Weight gradients are products too, and stay in registers across all of a workgroup's tiles.
#ifndef BACKWARD_GLSL
#define BACKWARD_GLSL

#include "fused/forward.glsl"
#include "fused/tile_scatter.glsl"

layout(constant_id = 39) const uint MAX_GRADIENT_ROWS = 8;

Sums weight_gradients[N_LAYERS][MAX_GRADIENT_ROWS];
Sums bias_gradients[N_LAYERS];

Share gradient_share(uint layer) {
    return fragment_share(width(layer) / M, width(layer + 1) / N);
}

void clear_gradients(uint layer) {
    Sums zero = Sums(0);
    bias_gradients[layer] = zero;
    UP_TO_8(turn, n_turns(gradient_share(layer)), MAX_GRADIENT_ROWS, weight_gradients[layer][turn] = zero);
}

void accumulate_fragment(uint layer, Share share, uint turn, uint row, Right gradient) {
    Left inputs = load_left_transposed(cell(layer, row, row_of(share, turn) * M), STRIDE);
    weight_gradients[layer][turn] = multiply_add(inputs, gradient, weight_gradients[layer][turn]);
}

void accumulate_gradients(uint layer) {
    Share share = gradient_share(layer);
    if (!share.works) return;
    ALONG_DEPTH(k, TILE / K) {
        Right gradient = load_right(cell(layer + 1, k * K, share.column * N), STRIDE);
        bias_gradients[layer] = add_rows(gradient, bias_gradients[layer]);
        UP_TO_8(turn, n_turns(share), MAX_GRADIENT_ROWS, accumulate_fragment(layer, share, turn, k * K, gradient));
    }
}

// The bias fragments form a matrix of M rows after the weights. Adam reads its first row alone.
void store_partial_gradients(uint layer) {
    Share share = gradient_share(layer);
    if (!share.works) return;
    uint column = gl_WorkGroupID.x * (N_WEIGHTS + M * N_BIASES) + share.column * N;
    if (share.first_row == 0) store_gradients(bias_gradients[layer], column + first_bias(layer), N_BIASES);
    uint first = column + first_weight(layer), n_outputs = width(layer + 1);
    UP_TO_8(turn, n_turns(share), MAX_GRADIENT_ROWS, if (owns(share, turn)) store_gradients(
        weight_gradients[layer][turn], first + row_of(share, turn) * M * n_outputs, n_outputs));
}

void store_propagated(uint layer, uint turn) {
    uint offset = result_cell(describe(layer, BACKWARD), turn);
    Block gradient = Block(results[turn]);
    if (layer > 0) {
        Block x = SLOPE_NEEDS_INPUT ? activation_inputs[layer][turn] : load_block(offset, STRIDE);
        gradient = through_activation(gradient, x);
    }
    store_block(gradient, offset, STRIDE);
}

void propagate(uint layer) {
    Product product = describe(layer, BACKWARD);
    multiply(layer, BACKWARD, Sums(0));
    barrier();  // Every unit has now read this level for its weight gradients.
    if (!join_slices(product)) return;
    FOR_EACH_TURN(turn, product, if (owns(product.share, turn)) store_propagated(layer, turn))
}

void backward_layer(uint from_the_end, uint next_row) {
    uint layer = N_HIDDEN - from_the_end;
    if (from_the_end == 1) fetch_ahead(next_row);
    accumulate_gradients(layer);
    if (layer > 0 || N_CHANNELS > 0) propagate(layer);
    barrier();
}

void prepare_backward() {
    held_scatter_channel = fetch_scatter_channel();
    FOR_EACH_LAYER(clear_gradients(layer))
}

// The loss has finished with the records, so the next tile's come in on the way.
void backward(uint next_row) {
    store_fetched_records(next_row);
    FOR_EACH_LAYER(backward_layer(layer, next_row))
    if (N_CHANNELS == 0) return;
    scatter_features();
    barrier();
}

#endif
