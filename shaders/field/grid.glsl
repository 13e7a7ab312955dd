// Latent grid addressing, shared by the forward and backward passes.
// Layout: each grid is float[height][width][n_channels], texel centres at (i + 0.5) / size.
// Invariant: coordinates wrap, so offsets stay in bounds. Taps can alias, even within one record:
// accumulate their gradients, never overwrite them.
#ifndef GRID_GLSL
#define GRID_GLSL

#include "field/quantize.glsl"
#include "field/records.glsl"

layout(constant_id = 14) const uint N_CHANNELS = 1;  // of all grids together
layout(constant_id = 15) const uint N_FEATURES = 1;  // the MLP inputs that they make
layout(constant_id = 16) const bool ANY_CORNERS = false;

// One channel of one grid. Sizes are data, so that every material shares one pipeline.
struct Channel {
    uvec2 size;
    uint first_latent;
    uint texel_stride;
    uint uv_column;
    uint feature;
    uint corner_stride;  // between the features of its four taps, or 0 if they are summed
    float level_step;
};

struct Taps {
    uvec4 latents;
    vec4 weights;
};

layout(binding = 2) restrict readonly buffer Channels { uvec4 channels[]; };
layout(binding = 3) restrict readonly buffer Latents { float latents[]; };
layout(binding = 3) restrict readonly buffer LatentQuads { vec4 latents_as_quads[]; };

Channel load_channel(uint index) {
    uvec4 a = channels[2 * index], b = channels[2 * index + 1];
    return Channel(a.xy, a.z, a.w, b.x, b.y, b.z, uintBitsToFloat(b.w));
}

bool by_corners(Channel channel) {
    return ANY_CORNERS && channel.corner_stride != 0;
}

Taps find_taps(Channel channel, uint record) {
    vec2 uv = vec2(record_value(record, channel.uv_column), record_value(record, channel.uv_column + 1));
    vec2 position = fract(uv) * vec2(channel.size) - 0.5;
    ivec2 corner = ivec2(floor(position));
    vec2 far = position - vec2(corner), near = 1 - far;
    // As unsigned, -1 is past the last texel, so one min wraps it and also contains a NaN.
    uvec2 low = min(uvec2(corner), channel.size - 1);
    uvec2 high = mix(low + 1, uvec2(0), equal(low + 1, channel.size));
    uvec4 texels = uvec4(low.yy, high.yy) * channel.size.x + uvec4(low.x, high.x, low.x, high.x);
    return Taps(
        texels * channel.texel_stride + channel.first_latent,
        vec4(near.x, far.x, near.x, far.x) * vec4(near.yy, far.yy));
}

// The four weighted taps, whose sum is the bilinear sample, of `n` channels from this one on:
// result[channel][tap]. `n` is 1, or 4 if every grid has a multiple of four channels.
mat4 gather_taps(Channel channel, uint n, uint record, Quantization how) {
    Taps taps = find_taps(channel, record);
    mat4 result;
    [[unroll]] for (uint tap = 0; tap < 4; tap++) {
        uint latent = taps.latents[tap];
        vec4 values = n == 4 ? latents_as_quads[latent / 4] : vec4(latents[latent]);
        [[unroll]] for (uint i = 0; i < 4; i++) {
            result[i][tap] = taps.weights[tap] * quantize(values[i], channel.level_step, latent + i, record, how);
        }
    }
    return result;
}

#endif
