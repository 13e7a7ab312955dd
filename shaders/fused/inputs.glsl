// From a tile's records to the MLP's inputs, at level 0.
#ifndef INPUTS_GLSL
#define INPUTS_GLSL

#include "fused/tile_features.glsl"

PlainInput held_plain_input;

PlainInput fetch_plain_input() {
    return load_plain_input(scalar_share(N_PLAIN_INPUTS).column);
}

void prepare_inputs() {
    held_channel = fetch_channel();
    held_plain_input = fetch_plain_input();
    // Padding inputs meet zero weights, but must not start as NaN.
    const uint N_INPUTS = N_FEATURES + N_PLAIN_INPUTS;
    for (uint row = gl_LocalInvocationIndex; row < TILE; row += WORKGROUP_SIZE) {
        for (uint column = N_INPUTS; column < INPUT_WIDTH; column++) tile[cell(0, row, column)] = Scalar(0);
    }
}

void load_plain_inputs() {
    Share share = scalar_share(N_PLAIN_INPUTS);
    PlainInput source = HOLD_TABLES ? held_plain_input : fetch_plain_input();
    FOR_OWN_ROWS(row, share, float, value, plain_input_value(source, row),
        tile[cell(0, row, N_FEATURES + share.column)] = Scalar(value))
}

// Needs the tile's records in place, and fetch_features since.
void load_inputs(uint first_row) {
    if (N_CHANNELS > 0) load_features(first_row);
    if (N_PLAIN_INPUTS > 0) load_plain_inputs();
    barrier();
}

#endif
