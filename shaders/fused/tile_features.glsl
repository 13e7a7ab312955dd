// From the latent grids to a tile's features, which start level 0. The latents are asked for while
// the tile before is still at work, as far as there are registers to wait in.
#ifndef TILE_FEATURES_GLSL
#define TILE_FEATURES_GLSL

#include "fused/share.glsl"
#include "fused/tile_records.glsl"
#include "field/grid.glsl"

layout(constant_id = 41) const uint N_GRIDS = 1;
layout(constant_id = 42) const uint CHANNELS_AT_ONCE = 1;
layout(constant_id = 46) const uint TURNS_AHEAD = 0;

// [row][grid][left, right]: the upper and lower tap of a grid's first channel, and their weights.
shared uvec4 kept_taps[TRAINING && N_GRIDS > 0 ? TILE * N_GRIDS * 2 : 2];

Channel held_channel;
Taps held_taps[TURNS_AHEAD + 1];
mat4 fetched_latents[TURNS_AHEAD + 1];

Share feature_share() {
    return scalar_share(N_CHANNELS / CHANNELS_AT_ONCE);
}

Channel fetch_channel() {
    return load_channel(feature_share().column * CHANNELS_AT_ONCE);
}

uint kept_index(uint row, Channel channel, uint side) {
    return 2 * (row * N_GRIDS + (N_GRIDS > 1 ? channel.grid : 0)) + side;
}

void fetch_features() {
    Share share = feature_share();
    Channel channel = HOLD_TABLES ? held_channel : fetch_channel();
    if (!share.works) return;
    [[unroll]] for (uint turn = 0; turn < TURNS_AHEAD; turn++) {
        held_taps[turn] = find_taps(channel, row_of(share, turn));
        fetched_latents[turn] = read_taps(held_taps[turn], CHANNELS_AT_ONCE);
    }
}

void store_run(uint row, uint feature, vec4 values) {
    uint first = cell(0, row, feature) & ~(CHANNELS_AT_ONCE - 1);  // Proves its alignment.
    [[unroll]] for (uint i = 0; i < CHANNELS_AT_ONCE; i++) tile[first + i] = Scalar(values[i]);
}

void store_features(Channel channel, uint row, Taps taps, mat4 values, uint first_row) {
    mat4 weighted = weigh_taps(channel, taps, values, row, Quantization(noise, frozen_share, seed + first_row));
    store_run(row, channel.feature, by_corners(channel) ? weighted[0] : weighted * vec4(1));
    if (by_corners(channel)) {
        [[unroll]] for (uint tap = 1; tap < 4; tap++) {
            store_run(row, channel.feature + tap * channel.corner_stride, weighted[tap]);
        }
    }
    if (!TRAINING || channel.index != 0) return;
    kept_taps[kept_index(row, channel, 0)] = uvec4(taps.latents.xz, floatBitsToUint(taps.weights.xz));
    kept_taps[kept_index(row, channel, 1)] = uvec4(taps.latents.yw, floatBitsToUint(taps.weights.yw));
}

void load_features(uint first_row) {
    Share share = feature_share();
    Channel channel = HOLD_TABLES ? held_channel : fetch_channel();
    if (!share.works) return;
    [[unroll]] for (uint turn = 0; turn < TURNS_AHEAD; turn++) {
        uint row = row_of(share, turn);
        Taps taps = HOLD_TABLES ? held_taps[turn] : find_taps(channel, row);
        if (owns(share, turn)) store_features(channel, row, taps, fetched_latents[turn], first_row);
    }
    for (uint turn = TURNS_AHEAD; turn < n_turns(share); turn++) {
        uint row = row_of(share, turn);
        Taps taps = find_taps(channel, row);
        if (owns(share, turn)) store_features(channel, row, taps, read_taps(taps, CHANNELS_AT_ONCE), first_row);
    }
}

#endif
