// What sets the two paths apart below the fragments: with MATRIX, operands are fp16.
// Include this first, since it turns on the extensions.
#ifndef PRECISION_GLSL
#define PRECISION_GLSL

#extension GL_EXT_control_flow_attributes : require
#ifdef FLOAT_ATOMICS
#extension GL_EXT_shader_atomic_float : require
#endif

#ifdef MATRIX
#extension GL_EXT_shader_16bit_storage : require
#extension GL_EXT_shader_explicit_arithmetic_types_float16 : require
#extension GL_KHR_cooperative_matrix : require
#extension GL_KHR_memory_scope_semantics : require
#extension GL_KHR_shader_subgroup_basic : require
#define Scalar float16_t
#define Pair f16vec2
#else
#define Scalar float
#define Pair vec2
#endif

#endif
