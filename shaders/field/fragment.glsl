// Matrix products in fragments: Sums (M x N) += Left (M x K) * Right (K x N). A Block is Sums
// narrowed to the operands' precision.
// A unit computes one fragment. On the matrix path it is a subgroup, and on the portable path one
// invocation, so a kernel written for units runs on both.
// The includer declares `shared Scalar tile[]` first. Offsets and strides count Scalars, and
// are multiples of 16 bytes.
#ifndef FRAGMENT_GLSL
#define FRAGMENT_GLSL

#include "field/activation.glsl"
#include "field/unroll.glsl"

// These are typed as 16-byte vectors, which tells the driver that wide loads are safe.
// Each layer's weights in the order that load_weights likes, once for each direction.
layout(binding = 6) restrict readonly buffer Operands { uvec4 operands[]; };
// The fp32 weights, then the biases.
layout(binding = 7) restrict readonly buffer Parameters { vec4 parameters[]; };
// Each workgroup's sums of their gradients, which Adam adds up.
layout(binding = 8) restrict writeonly buffer PartialGradients { vec4 partial_gradients[]; };

#ifdef MATRIX
#include "field/fragment_matrix.glsl"
#else
#include "field/fragment_portable.glsl"
#endif

Block activate(Block z) {
    UP_TO_4(i, n_pairs(z), set_pair(z, i, activate(get_pair(z, i))))
    return z;
}

// `x` is what activation_slope takes.
Block through_activation(Block gradient, Block x) {
    UP_TO_4(i, n_pairs(x), set_pair(gradient, i, get_pair(gradient, i) * activation_slope(get_pair(x, i))))
    return gradient;
}

#endif
