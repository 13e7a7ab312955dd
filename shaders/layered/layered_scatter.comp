// Passes the gradients of the MLP's inputs on to the latents.
// variant matrix: MATRIX FLOAT_ATOMICS
// variant matrix_integer_atomics: MATRIX
// variant portable: FLOAT_ATOMICS
// variant portable_integer_atomics:
#version 450
#extension GL_GOOGLE_include_directive : require

#include "layered/rows.glsl"
#include "field/scatter.glsl"

void main() {
    Channel channel = load_channel(own_column(N_CHANNELS));
    uint first_row = own_first_row(N_CHANNELS);
    for (uint row = first_row; row < min(first_row + ROWS_EACH, n_records); row++) {
        Taps taps = find_taps(channel, record_at(row));
        [[unroll]] for (uint tap = 0; tap < 4; tap++) {
            float gradient = float(values[row * width + channel.feature + tap * channel.corner_stride]);
            add_latent_gradient(taps.latents[tap], gradient * taps.weights[tap]);
        }
    }
}
