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
    uint grid;
    uint index;  // within its grid
};

struct Taps {
    uvec4 latents;
    vec4 weights;
};

layout(binding = 2) restrict readonly buffer Channels { uvec4 channels[]; };
// Not readonly: that would let the compiler put the loads off until their use, past the barriers.
layout(binding = 3) buffer Latents { float latents[]; };
layout(binding = 3) buffer LatentQuads { vec4 latents_as_quads[]; };

Channel load_channel(uint index) {
    uvec4 a = channels[3 * index], b = channels[3 * index + 1], c = channels[3 * index + 2];
    return Channel(a.xy, a.z, a.w, b.x, b.y, b.z, uintBitsToFloat(b.w), c.x, c.y);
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

// The latents of `n` channels from the taps' own on, as result[tap][channel].
// `n` is 1, or 4 if every grid has a multiple of four channels.
mat4 read_taps(Taps taps, uint n) {
    mat4 values;
    [[unroll]] for (uint tap = 0; tap < 4; tap++) {
        values[tap] = n == 4 ? latents_as_quads[taps.latents[tap] / 4] : vec4(latents[taps.latents[tap]]);
    }
    return values;
}

// The same as the MLP reads them. A channel's four add up to its bilinear sample.
mat4 weigh_taps(Channel channel, Taps taps, mat4 values, uint record, Quantization how) {
    mat4 read = quantize(values, channel.level_step, taps.latents, record, how);
    return mat4(read[0] * taps.weights.x, read[1] * taps.weights.y, read[2] * taps.weights.z, read[3] * taps.weights.w);
}

#endif
