// Hidden activations and their slopes, two values at a time: fp16 hardware works on pairs.
#ifndef ACTIVATION_GLSL
#define ACTIVATION_GLSL

#include "field/precision.glsl"

const uint TANH = 0, RELU = 1, GELU = 2, SIGMOID = 3;
layout(constant_id = 10) const uint ACTIVATION = TANH;

// Where fp16 tanh is no instruction, drivers build it from fp16 steps and lose too many bits,
// or give NaN for large arguments.
layout(constant_id = 9) const bool NATIVE_TANH = false;

Pair safe_tanh(Pair x) {
    if (NATIVE_TANH) return tanh(x);
    return Pair(1 - 2 / (exp2(2.8853900818 * min(vec2(x), 40)) + 1));
}

// GELU is the tanh form of Hendrycks and Gimpel (2016). Past GELU_REACH its gate is 0 or 1, and
// the cube would overflow fp16.
const float GELU_LINEAR = 0.7978845608, GELU_CUBIC = 0.0356774081, GELU_REACH = 6.0;

Pair within_gelu_reach(Pair z) {
    return clamp(z, Pair(-GELU_REACH), Pair(GELU_REACH));
}

Pair gelu_gate(Pair near) {
    return Pair(0.5) + Pair(0.5) * safe_tanh(near * (Pair(GELU_LINEAR) + Pair(GELU_CUBIC) * near * near));
}

Pair activate(Pair z) {
    if (ACTIVATION == TANH) return safe_tanh(z);
    if (ACTIVATION == RELU) return max(z, Pair(0));
    if (ACTIVATION == GELU) return z * gelu_gate(within_gelu_reach(z));
    return Pair(0.5) + Pair(0.5) * safe_tanh(Pair(0.5) * z);
}

// Every slope but GELU's follows from the activation's output, so nothing else need be kept.
const bool SLOPE_NEEDS_INPUT = ACTIVATION == GELU;

// `x` is the activation's input if SLOPE_NEEDS_INPUT, and otherwise its output.
Pair activation_slope(Pair x) {
    if (ACTIVATION == TANH) return Pair(1) - x * x;
    if (ACTIVATION == RELU) return Pair(greaterThan(x, Pair(0)));
    if (ACTIVATION == SIGMOID) return x - x * x;
    Pair near = within_gelu_reach(x), gate = gelu_gate(near);
    Pair inner_slope = Pair(2 * GELU_LINEAR) + Pair(6 * GELU_CUBIC) * near * near;
    return gate + (gate - gate * gate) * near * inner_slope;
}

#endif
