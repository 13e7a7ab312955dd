#extension GL_NV_cooperative_vector : require

// The buffer starts with the first $n_bias_bytes bytes of ${name}_weights.bin, which are the biases.
// Convert each matrix that $name.json lists with vkConvertCooperativeVectorMatrixNV,
// to the inferencing-optimal layout. Append it at a multiple of 64 bytes, and give that offset
// as its specialization constant.
#ifndef ${macro}_BINDING
#define ${macro}_BINDING set = 0, binding = 31
#endif
#ifndef ${macro}_FIRST_CONSTANT
#define ${macro}_FIRST_CONSTANT $first_constant
#endif
layout(${macro}_BINDING) readonly buffer ${name}_Weights { uint ${name}_weights[]; };
$offsets
