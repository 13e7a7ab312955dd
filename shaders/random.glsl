// Stateless random numbers: a record's values depend on its index and the seed alone.
#ifndef RANDOM_GLSL
#define RANDOM_GLSL

// A bijection on 32 bits, with the multipliers of MurmurHash3's finalizer.
uint scramble(uint x) {
    x = (x ^ (x >> 16)) * 0x85EBCA6Bu;
    x = (x ^ (x >> 13)) * 0xC2B2AE35u;
    return x ^ (x >> 16);
}

// In [0, 1).
float unit_float(uint bits) {
    return float(bits >> 8) * (1.0 / 16777216.0);
}

// The two words keep streams apart: with one, every seed would draw from the same 2^32 records.
uvec2 random_stream(uint seed, uint index) {
    uint key = scramble(seed + 0x9E3779B9u);
    return uvec2(scramble(index + key), key | 1u);
}

uint next_bits(inout uvec2 stream) {
    stream.x += stream.y;
    return scramble(stream.x);
}

float next_float(inout uvec2 stream) {
    return unit_float(next_bits(stream));
}

#endif
