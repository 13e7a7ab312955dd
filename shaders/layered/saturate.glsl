// A norm multiplies gradients by up to 1 / sqrt(epsilon), as it does on the first step of a field
// whose latents are all zero. In fp16 they are then capped, where they would overflow.
#ifndef SATURATE_GLSL
#define SATURATE_GLSL

#include "field/precision.glsl"

Pair saturate(Pair gradient) {
#ifdef MATRIX
    // Half of the largest fp16 number, which leaves room for an activation's slope.
    return clamp(gradient, Pair(-32768), Pair(32768));
#else
    return gradient;
#endif
}

#endif
