// Training latents that will be stored as one of a few evenly spaced levels in [-1, 1].
// A free latent reads with noise of up to one level, as its rounding will later add. A frozen one
// reads rounded, and Adam leaves it alone. Latents freeze a share at a time, in a fixed random
// order, so the free ones can make up for the rounding of the others.
#ifndef QUANTIZE_GLSL
#define QUANTIZE_GLSL

#include "random.glsl"

layout(constant_id = 13) const bool QUANTIZED = false;

struct Quantization {
    float noise;  // in levels
    float frozen_share;
    uint seed;
};

// Multiplying by the golden ratio spreads the frozen latents evenly, and costs less than a hash.
bool is_frozen(uint latent, float frozen_share) {
    return unit_float(latent * 0x9E3779B9u) < frozen_share;
}

// `level_step` is the distance between levels, or 0 for a grid that stays in floats.
float quantize(float value, float level_step, uint latent, uint record, Quantization how) {
    if (!QUANTIZED || level_step == 0) return value;
    float rounded = floor((value + 1) / level_step + 0.5) * level_step - 1;
    float noise = unit_float(scramble(latent + (record + how.seed) * 0x9E3779B9u)) - 0.5;
    return is_frozen(latent, how.frozen_share) ? rounded : value + noise * how.noise * level_step;
}

#endif
