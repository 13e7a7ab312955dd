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

float nearest_level(float value, float level_step) {
    return floor((value + 1) / level_step + 0.5) * level_step - 1;
}

// A share of 1 reaches a little past halfway, so that it leaves no latent out.
bool is_frozen(float value, float level_step, float frozen_share) {
    return abs(value - nearest_level(value, level_step)) < 0.501 * frozen_share * level_step;
}

// `level_step` is the distance between levels, or 0 for a grid that stays in floats.
float quantize(float value, float level_step, uint latent, uint record, Quantization how) {
    if (!QUANTIZED || level_step == 0) return value;
    float noise = unit_float(scramble(latent + (record + how.seed) * 0x9E3779B9u)) - 0.5;
    return is_frozen(value, level_step, how.frozen_share)
        ? nearest_level(value, level_step)
        : value + noise * how.noise * level_step;
}

#endif
