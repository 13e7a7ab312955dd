// The forward pass over one tile: from records to the last layer's sums, at level N_LAYERS.
#ifndef FORWARD_GLSL
#define FORWARD_GLSL

#include "fused/product.glsl"

// Kept for the backward pass only if SLOPE_NEEDS_INPUT.
Block activation_inputs[N_HIDDEN][MAX_ROWS];

void begin_tiles() {
    load_resident_weights();
    // Padding inputs meet zero weights, but must not start as NaN.
    for (uint i = gl_LocalInvocationIndex; i < TILE * stride(0); i += WORKGROUP_SIZE) tile[i] = Scalar(0);
    barrier();
}

void load_features(uint first_row) {
    Share share = scalar_share(N_CHANNELS);
    Channel channel = channels[share.column];
    [[unroll]] for (uint turn = 0; turn < n_turns(share); turn++) {
        uint row = row_of(share, turn), first = cell(0, row, channel.feature);
        vec4 taps = gather_taps(channel, record_at(first_row, row), Quantization(noise, frozen_share, seed));
        if (!owns(share, turn)) continue;
        tile[first] = Scalar(by_corners(channel) ? taps.x : taps.x + taps.y + taps.z + taps.w);
        if (!by_corners(channel)) continue;
        [[unroll]] for (uint tap = 1; tap < 4; tap++) tile[first + tap * channel.corner_stride] = Scalar(taps[tap]);
    }
}

void load_plain_inputs(uint first_row) {
    Share share = scalar_share(N_PLAIN_INPUTS);
    PlainInput source = plain_inputs[share.column];
    [[unroll]] for (uint turn = 0; turn < n_turns(share); turn++) {
        uint row = row_of(share, turn);
        float value = plain_input_value(source, record_at(first_row, row));
        if (owns(share, turn)) tile[cell(0, row, N_FEATURES + share.column)] = Scalar(value);
    }
}

void forward(uint first_row) {
    if (N_PLAIN_INPUTS > 0) load_plain_inputs(first_row);
    if (N_CHANNELS > 0) load_features(first_row);
    barrier();
    [[unroll]] for (uint layer = 0; layer < N_LAYERS; layer++) {
        Share share = product_share(layer, FORWARD);
        multiply(layer, FORWARD, load_biases(first_bias(layer) + share.column * N));
        [[unroll]] for (uint turn = 0; turn < n_turns(share); turn++) {
            Block block = Block(product[turn]);
            if (layer < N_HIDDEN) {
                if (TRAINING && SLOPE_NEEDS_INPUT) activation_inputs[layer][turn] = block;
                block = activate(block);
            }
            if (owns(share, turn)) store_block(block, block_cell(layer + 1, share, turn), stride(layer + 1));
        }
        barrier();
    }
}

#endif
