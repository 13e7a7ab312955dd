// The forward pass over one tile: from records to the last layer's sums, at level N_LAYERS.
#ifndef FORWARD_GLSL
#define FORWARD_GLSL

#include "fused/product.glsl"

layout(constant_id = 42) const uint CHANNELS_AT_ONCE = 1;

// Kept for the backward pass only if SLOPE_NEEDS_INPUT.
Block activation_inputs[N_HIDDEN][MAX_ROWS];

void prepare_layer(uint layer) {
    load_resident_weights(layer, FORWARD);
    if (TRAINING) load_resident_weights(layer, BACKWARD);
}

void begin_tiles() {
    fetch_records(gl_WorkGroupID.x * TILE);
    FOR_EACH_LAYER(prepare_layer);
    // Padding inputs meet zero weights, but must not start as NaN.
    for (uint i = gl_LocalInvocationIndex; i < level_size(0); i += WORKGROUP_SIZE) tile[i] = Scalar(0);
}

void load_features(uint first_row) {
    Share share = scalar_share(N_CHANNELS / CHANNELS_AT_ONCE);
    Channel channel = load_channel(share.column * CHANNELS_AT_ONCE);
    Quantization how = Quantization(noise, frozen_share, seed + first_row);
    if (!share.works) return;
    [[unroll]] for (uint turn = 0; turn < n_turns(share); turn++) {
        uint row = row_of(share, turn);
        mat4 taps = gather_taps(channel, CHANNELS_AT_ONCE, row, how);
        if (!owns(share, turn)) continue;
        [[unroll]] for (uint tap = 0; tap < 4; tap++) {
            if (tap > 0 && !by_corners(channel)) continue;
            uint feature = channel.feature + tap * channel.corner_stride;
            uint first = cell(0, row, feature / CHANNELS_AT_ONCE * CHANNELS_AT_ONCE);  // Proves its alignment.
            [[unroll]] for (uint i = 0; i < CHANNELS_AT_ONCE; i++) {
                tile[first + i] = Scalar(by_corners(channel) ? taps[i][tap] : dot(taps[i], vec4(1)));
            }
        }
    }
}

void load_plain_inputs() {
    Share share = scalar_share(N_PLAIN_INPUTS);
    PlainInput source = load_plain_input(share.column);
    if (!share.works) return;
    [[unroll]] for (uint turn = 0; turn < n_turns(share); turn++) {
        uint row = row_of(share, turn);
        float value = plain_input_value(source, row);
        if (owns(share, turn)) tile[cell(0, row, N_FEATURES + share.column)] = Scalar(value);
    }
}

void store_activations(uint layer, Share share, uint turn) {
    Block block = Block(product[turn]);
    if (layer < N_HIDDEN) {
        if (TRAINING && SLOPE_NEEDS_INPUT) activation_inputs[layer][turn] = block;
        block = activate(block);
    }
    if (owns(share, turn)) store_block(block, block_cell(layer + 1, share, turn), stride(layer + 1));
}

void forward_layer(uint layer) {
    Share share = product_share(layer, FORWARD);
    if (share.works) {
        multiply(layer, FORWARD, load_biases(first_bias(layer) + share.column * N));
        UP_TO_4(turn, n_turns(share), store_activations(layer, share, turn));
    }
    barrier();
}

void forward(uint first_row) {
    advance_records(first_row);
    if (N_CHANNELS > 0) load_features(first_row);
    if (N_PLAIN_INPUTS > 0) load_plain_inputs();
    barrier();
    FOR_EACH_LAYER(forward_layer);
}

#endif
