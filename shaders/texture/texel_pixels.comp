// From the field's outputs to one map's pixels, as its image file holds them: 8 or 16 bit
// integers, or float32. Each invocation writes one word.
#version 450
#extension GL_GOOGLE_include_directive : require

#include "flat_dispatch.glsl"

layout(local_size_x = 128) in;

layout(push_constant) uniform Map {
    uint n_texels;
    uint n_outputs;
    uint first_channel;
    uint n_channels;
    uint n_bits;
    uint is_logarithmic;
};

struct Channel {
    uint source;
    float scale, offset, low, high;
};

layout(binding = 0) restrict readonly buffer Predictions { float predictions[]; };
layout(binding = 1) restrict readonly buffer Channels { Channel channels[]; };
layout(binding = 2) restrict writeonly buffer Pixels { uint pixels[]; };

uint stored_bits(uint index) {
    Channel channel = channels[first_channel + index % n_channels];
    float z = predictions[min(index / n_channels, n_texels - 1) * n_outputs + channel.source];
    float value = clamp(z * channel.scale + channel.offset, channel.low, channel.high);
    if (is_logarithmic != 0) value = sign(value) * (exp(abs(value)) - 1);
    return n_bits == 32 ? floatBitsToUint(value) : uint(value * float((1u << n_bits) - 1) + 0.5);
}

void main() {
    uint word = flat_workgroup() * gl_WorkGroupSize.x + gl_LocalInvocationIndex;
    uint per_word = 32 / n_bits, bits = 0;
    if (word * per_word >= n_texels * n_channels) return;
    for (uint i = 0; i < per_word; i++) bits |= stored_bits(word * per_word + i) << (i * n_bits);
    pixels[word] = bits;
}
