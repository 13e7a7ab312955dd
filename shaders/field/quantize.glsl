// Training latents that will be stored as one of a few evenly spaced levels in [-1, 1].
// A free latent reads with noise of up to one level, as its rounding will later add. A frozen one
// reads rounded, and Adam leaves it alone. A latent freezes when it comes near a level, and what
// counts as near widens: most are rounded by very little, and the free ones make up for that.
#ifndef QUANTIZE_GLSL
#define QUANTIZE_GLSL

#include "random.glsl"

layout(constant_id = 13) const bool QUANTIZED = false;

struct Quantization {
    float noise;  // in levels
    float frozen_share;
    uint seed;
};

// `level_step` is the distance between levels.
vec4 nearest_levels(vec4 values, float level_step) {
    return floor((values + 1) * (1 / level_step) + 0.5) * level_step - 1;
}

// A share of 1 reaches a little past halfway, so that it leaves no latent out.
bvec4 are_frozen(vec4 values, float level_step, float frozen_share) {
    return lessThan(abs(values - nearest_levels(values, level_step)), vec4(0.501 * frozen_share * level_step));
}

// Four neighbouring latents, from `first_latent` on. Each byte of one hash is the noise of one.
vec4 add_noise(vec4 values, float level_step, uint first_latent, uint record, Quantization how) {
    vec4 noise = unpackUnorm4x8(scramble(first_latent + (record + how.seed) * 0x9E3779B9u)) - 0.5;
    return values + noise * (how.noise * level_step * 255 / 256);
}

// `values` holds four latents from each of `first_latents`.
mat4 quantize(mat4 values, float level_step, uvec4 first_latents, uint record, Quantization how) {
    if (!QUANTIZED) return values;
    mat4 read;
    [[unroll]] for (uint i = 0; i < 4; i++) read[i] = add_noise(values[i], level_step, first_latents[i], record, how);
    if (how.frozen_share == 0) return read;
    [[unroll]] for (uint i = 0; i < 4; i++) {
        bvec4 frozen = are_frozen(values[i], level_step, how.frozen_share);
        read[i] = mix(read[i], nearest_levels(values[i], level_step), frozen);
    }
    return read;
}

#endif
