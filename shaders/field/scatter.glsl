// Adds gradients to the latents that a record read: by hardware float atomics, or else by
// compare-and-swap, or in fixed point where results must repeat exactly.
#ifndef SCATTER_GLSL
#define SCATTER_GLSL

#include "field/fixed_point.glsl"
#include "field/grid.glsl"

#ifdef FLOAT_ATOMICS
layout(binding = 4) restrict buffer LatentGradients { float latent_gradients[]; };

void add_latent_gradient(uint latent, float gradient) {
    atomicAdd(latent_gradients[latent], gradient);
}
#else
layout(binding = 4) restrict buffer LatentGradients { uint latent_gradients[]; };

void add_latent_gradient(uint latent, float gradient) {
    if (FIXED_POINT) {
        uvec2 words = to_fixed(gradient);
        uint before = atomicAdd(latent_gradients[2 * latent], words.x);
        uint carry = uint(before + words.x < before);
        atomicAdd(latent_gradients[2 * latent + 1], words.y + carry);
        return;
    }
    uint expected, seen = 0;
    do {
        expected = seen;
        uint sum = floatBitsToUint(uintBitsToFloat(expected) + gradient);
        seen = atomicCompSwap(latent_gradients[latent], expected, sum);
    } while (seen != expected);
}
#endif

#endif
