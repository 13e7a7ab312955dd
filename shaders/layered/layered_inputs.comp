// The MLP's inputs: latent features, then plain columns. Padding columns stay zero.
// variant matrix: MATRIX
// variant portable:
#version 450
#extension GL_GOOGLE_include_directive : require

#include "layered/rows.glsl"
#include "field/grid.glsl"

void load_features(Channel channel, uint first_row) {
    Quantization how = Quantization(noise, frozen_share, seed);
    for (uint row = first_row; row < first_row + ROWS_EACH; row++) {
        Taps found = find_taps(channel, record_at(row));
        vec4 taps = transpose(weigh_taps(channel, found, read_taps(found, 1), record_at(row), how))[0];
        uint first = row * width + channel.feature;
        values[first] = Scalar(by_corners(channel) ? taps.x : taps.x + taps.y + taps.z + taps.w);
        if (!by_corners(channel)) continue;
        for (uint tap = 1; tap < 4; tap++) values[first + tap * channel.corner_stride] = Scalar(taps[tap]);
    }
}

void load_plain_input(uint index, uint first_row) {
    PlainInput source = load_plain_input(index);
    float loaded[ROWS_EACH];
    [[unroll]] for (uint i = 0; i < ROWS_EACH; i++) {
        loaded[i] = plain_input_value(source, record_at(first_row + i));
    }
    [[unroll]] for (uint i = 0; i < ROWS_EACH; i++) {
        values[(first_row + i) * width + N_FEATURES + index] = Scalar(loaded[i]);
    }
}

void main() {
    const uint N_SOURCES = N_CHANNELS + N_PLAIN_INPUTS;
    uint source = own_column(N_SOURCES), first_row = own_first_row(N_SOURCES);
    if (first_row >= n_rows) return;
    if (source < N_CHANNELS) load_features(load_channel(source), first_row);
    else load_plain_input(source - N_CHANNELS, first_row);
}
