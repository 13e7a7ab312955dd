// The fragments' size: the device's own on the matrix path, and 4 x 4 on the portable one.
#ifndef FRAGMENT_SHAPE_GLSL
#define FRAGMENT_SHAPE_GLSL

#include "field/precision.glsl"

layout(constant_id = 0) const uint WORKGROUP_SIZE = 64;
layout(local_size_x_id = 0) in;

layout(constant_id = 1) const uint N_UNITS = 64;
layout(constant_id = 2) const uint M = 4;
layout(constant_id = 3) const uint N = 4;
layout(constant_id = 4) const uint K = 4;

// Added to the length of a row in shared memory, so that rows start in different banks.
#ifdef MATRIX
const uint ROW_PADDING = 8;
#else
const uint ROW_PADDING = 4;
#endif

#endif
