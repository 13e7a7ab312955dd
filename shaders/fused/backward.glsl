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

void clear_gradients() {
    [[unroll]] for (uint layer = 0; layer < N_LAYERS; layer++) {
        bias_gradients[layer] = Sums(0);
        [[unroll]] for (uint turn = 0; turn < n_turns(gradient_share(layer)); turn++) {
            weight_gradients[layer][turn] = Sums(0);
        }
    }
}

void accumulate_gradients(uint layer) {
    Share share = gradient_share(layer);
    if (!owns(share, 0)) return;
    INNER_LOOP for (uint row = 0; row < TILE; row += K) {
        Right gradient = load_right(cell(layer + 1, row, share.column * N), stride(layer + 1));
        bias_gradients[layer] = add_rows(gradient, bias_gradients[layer]);
        [[unroll]] for (uint turn = 0; turn < n_turns(share); turn++) {
            Left inputs = load_left_transposed(cell(layer, row, row_of(share, turn) * M), stride(layer));
            weight_gradients[layer][turn] = multiply_add(inputs, gradient, weight_gradients[layer][turn]);
        }
    }
}

// The bias fragments form a matrix of M rows after the weights. Adam reads its first row alone.
void store_partial_gradients() {
    uint first = gl_WorkGroupID.x * (N_WEIGHTS + M * N_BIASES);
    [[unroll]] for (uint layer = 0; layer < N_LAYERS; layer++) {
        Share share = gradient_share(layer);
        uint column = first + share.column * N, n_outputs = width(layer + 1);
        if (share.first_row == 0) store_gradients(bias_gradients[layer], column + first_bias(layer), N_BIASES);
        [[unroll]] for (uint turn = 0; turn < n_turns(share); turn++) {
            uint offset = column + first_weight(layer) + row_of(share, turn) * M * n_outputs;
            if (owns(share, turn)) store_gradients(weight_gradients[layer][turn], offset, n_outputs);
        }
    }
}

void propagate(uint layer) {
    Share share = product_share(layer, BACKWARD);
    multiply(layer, BACKWARD, Sums(0));
    barrier();  // Every unit has now read this level for its weight gradients.
    [[unroll]] for (uint turn = 0; turn < n_turns(share); turn++) {
        if (!owns(share, turn)) continue;
        uint offset = block_cell(layer, share, turn);
        Block gradient = Block(product[turn]);
        if (layer > 0) {
            Block x = SLOPE_NEEDS_INPUT ? activation_inputs[layer - 1][turn] : load_block(offset, stride(layer));
            gradient = through_activation(gradient, x);
        }
        store_block(gradient, offset, stride(layer));
    }
}

// An invocation reads the cells that it writes in load_features, so no barrier need follow.
void scatter_features(uint first_row) {
    Share share = scalar_share(N_CHANNELS);
    Channel channel = channels[share.column];
    [[unroll]] for (uint turn = 0; turn < n_turns(share); turn++) {
        uint row = row_of(share, turn), first = cell(0, row, channel.feature);
        if (!owns(share, turn) || first_row + row >= n_records) continue;
        uint apart = ANY_CORNERS ? channel.corner_stride : 0;
        vec4 gradients = vec4(tile[first], tile[first + apart], tile[first + 2 * apart], tile[first + 3 * apart]);
        scatter_taps(channel, first_record + first_row + row, gradients);
    }
}

void backward(uint first_row) {
    [[unroll]] for (uint i = 0; i < N_LAYERS; i++) {
        uint layer = N_HIDDEN - i;
        accumulate_gradients(layer);
        if (layer > 0 || N_CHANNELS > 0) propagate(layer);
        barrier();
    }
    if (N_CHANNELS > 0) scatter_features(first_row);
}

#endif
