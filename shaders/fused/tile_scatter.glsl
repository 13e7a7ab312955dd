// From the gradients of a tile's features to those of the latents.
#ifndef TILE_SCATTER_GLSL
#define TILE_SCATTER_GLSL

#include "fused/tile_features.glsl"
#include "field/scatter.glsl"

// Neighbouring invocations take neighbouring latents, so that their atomics travel together: a
// texel's channels and then, if there are invocations enough, those of the texel to its right.
const uint SIDES_AT_ONCE = 2 * N_CHANNELS <= WORKGROUP_SIZE ? 2 : 1;

Channel held_scatter_channel;

// Of the upper and the lower tap on one side.
struct Addends {
    uvec2 latents;
    vec2 gradients;
};

Share scatter_share() {
    return scalar_share(SIDES_AT_ONCE * N_CHANNELS);
}

Channel fetch_scatter_channel() {
    return load_channel(scatter_share().column % at_least_one(N_CHANNELS));
}

Addends load_addends(Channel channel, uint row, uint side) {
    uvec4 kept = kept_taps[kept_index(row, channel, side)];
    uint apart = ANY_CORNERS ? channel.corner_stride : 0, upper = cell(0, row, channel.feature) + side * apart;
    return Addends(kept.xy + channel.index, uintBitsToFloat(kept.zw) * vec2(tile[upper], tile[upper + 2 * apart]));
}

// Rows past the end of the batch add zeros.
void scatter_features() {
    Share share = scatter_share();
    Channel channel = HOLD_TABLES ? held_scatter_channel : fetch_scatter_channel();
    [[unroll]] for (uint pass = 0; pass < 2 / SIDES_AT_ONCE; pass++) {
        uint side = pass + share.column / at_least_one(N_CHANNELS);
        FOR_OWN_ROWS(row, share, Addends, addends, load_addends(channel, row, side), {
            add_latent_gradient(addends.latents.x, addends.gradients.x);
            add_latent_gradient(addends.latents.y, addends.gradients.y);
        })
    }
}

#endif
