// The backward pass over one tile. Each level is overwritten in place by its gradient.
// Weight gradients are products too, and stay in registers across all of a workgroup's tiles.
#ifndef BACKWARD_GLSL
#define BACKWARD_GLSL

#include "fused/forward.glsl"
#include "field/scatter.glsl"

layout(constant_id = 39) const uint MAX_GRADIENT_ROWS = 1;

Sums weight_gradients[N_LAYERS][MAX_GRADIENT_ROWS];
Sums bias_gradients[N_LAYERS];

Share gradient_share(uint layer) {
    return fragment_share(width(layer) / M, width(layer + 1));
}

void clear_gradients(uint layer) {
    Sums zero = Sums(0);
    bias_gradients[layer] = zero;
    UP_TO_8(turn, n_turns(gradient_share(layer)), weight_gradients[layer][turn] = zero);
}

void accumulate_fragment(uint layer, Share share, uint turn, uint row, Right gradient) {
    Left inputs = load_left_transposed(cell(layer, row, row_of(share, turn) * M), stride(layer));
    weight_gradients[layer][turn] = multiply_add(inputs, gradient, weight_gradients[layer][turn]);
}

void accumulate_gradients(uint layer) {
    Share share = gradient_share(layer);
    if (!share.works) return;
    INNER_LOOP for (uint k = 0; k < TILE / K; k++) {
        Right gradient = load_right(cell(layer + 1, k * K, share.column * N), stride(layer + 1));
        bias_gradients[layer] = add_rows(gradient, bias_gradients[layer]);
        UP_TO_8(turn, n_turns(share), accumulate_fragment(layer, share, turn, k * K, gradient));
    }
}

// The bias fragments form a matrix of M rows after the weights. Adam reads its first row alone.
void store_partial_gradients(uint layer) {
    Share share = gradient_share(layer);
    if (!share.works) return;
    uint column = gl_WorkGroupID.x * (N_WEIGHTS + M * N_BIASES) + share.column * N;
    if (share.first_row == 0) store_gradients(bias_gradients[layer], column + first_bias(layer), N_BIASES);
    uint first = column + first_weight(layer), n_outputs = width(layer + 1);
    UP_TO_8(turn, n_turns(share), if (owns(share, turn)) store_gradients(
        weight_gradients[layer][turn], first + row_of(share, turn) * M * n_outputs, n_outputs));
}

void store_propagated(uint layer, Share share, uint turn) {
    uint offset = block_cell(layer, share, turn);
    Block gradient = Block(product[turn]);
    if (layer > 0) {
        Block x = SLOPE_NEEDS_INPUT ? activation_inputs[layer - 1][turn] : load_block(offset, stride(layer));
        gradient = through_activation(gradient, x);
    }
    store_block(gradient, offset, stride(layer));
}

void propagate(uint layer) {
    Share share = product_share(layer, BACKWARD);
    multiply(layer, BACKWARD, Sums(0));
    barrier();  // Every unit has now read this level for its weight gradients.
    if (!share.works) return;
    UP_TO_4(turn, n_turns(share), if (owns(share, turn)) store_propagated(layer, share, turn));
}

// Neighbouring invocations take neighbouring channels, so that their atomics travel together.
void scatter_features(uint first_row) {
    Share share = scalar_share(N_CHANNELS);
    Channel channel = load_channel(share.column);
    if (!share.works) return;
    [[unroll]] for (uint turn = 0; turn < n_turns(share); turn++) {
        uint row = row_of(share, turn), first = cell(0, row, channel.feature);
        Taps taps = find_taps(channel, row);
        if (!owns(share, turn) || first_row + row >= n_records) continue;
        uint apart = ANY_CORNERS ? channel.corner_stride : 0;
        vec4 gradients = vec4(tile[first], tile[first + apart], tile[first + 2 * apart], tile[first + 3 * apart]);
        scatter_taps(taps, gradients);
    }
}

void backward_layer(uint from_the_end) {
    uint layer = N_HIDDEN - from_the_end;
    accumulate_gradients(layer);
    if (layer > 0 || N_CHANNELS > 0) propagate(layer);
    barrier();
}

void backward(uint first_row) {
    FOR_EACH_LAYER(backward_layer);
    if (N_CHANNELS == 0) return;
    scatter_features(first_row);
    barrier();
}

#endif
