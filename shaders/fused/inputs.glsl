// From a tile's records to the MLP's inputs, at level 0.
#ifndef INPUTS_GLSL
#define INPUTS_GLSL

#include "fused/share.glsl"
#include "fused/tile_records.glsl"
#include "field/grid.glsl"

layout(constant_id = 42) const uint CHANNELS_AT_ONCE = 1;
// An invocation reads the same table entries and biases on every tile. Keep them in registers?
layout(constant_id = 45) const bool HOLD_TABLES = false;

Channel held_channel;
PlainInput held_plain_input;

void prepare_inputs() {
    held_channel = load_channel(scalar_share(N_CHANNELS / CHANNELS_AT_ONCE).column * CHANNELS_AT_ONCE);
    held_plain_input = load_plain_input(scalar_share(N_PLAIN_INPUTS).column);
    // Padding inputs meet zero weights, but must not start as NaN.
    const uint N_INPUTS = N_FEATURES + N_PLAIN_INPUTS;
    for (uint row = gl_LocalInvocationIndex; row < TILE; row += WORKGROUP_SIZE) {
        for (uint column = N_INPUTS; column < INPUT_WIDTH; column++) tile[cell(0, row, column)] = Scalar(0);
    }
}

void load_features(uint first_row) {
    Share share = scalar_share(N_CHANNELS / CHANNELS_AT_ONCE);
    Channel channel = HOLD_TABLES ? held_channel : load_channel(share.column * CHANNELS_AT_ONCE);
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
    PlainInput source = HOLD_TABLES ? held_plain_input : load_plain_input(share.column);
    if (!share.works) return;
    [[unroll]] for (uint turn = 0; turn < n_turns(share); turn++) {
        uint row = row_of(share, turn);
        float value = plain_input_value(source, row);
        if (owns(share, turn)) tile[cell(0, row, N_FEATURES + share.column)] = Scalar(value);
    }
}

#endif
