// Finds which elements of each kind of fragment an invocation holds. Vulkan leaves that to the driver.
#version 450
#extension GL_GOOGLE_include_directive : require

#define MATRIX
#include "field/fragment_shape.glsl"
#include "field/matrix_types.glsl"

layout(binding = 0) restrict readonly buffer Counting { Scalar counting[]; };  // 0, 1, 2 and so on
// [left, right, block][invocation][MAX_HELD]. The host has marked every place as unused.
layout(binding = 1) restrict writeonly buffer Held { int held[]; };

layout(constant_id = 6) const uint MAX_HELD = 1;

#define REPORT(kind, Fragment, n_columns) { \
    Fragment fragment; \
    coopMatLoad(fragment, counting, 0, n_columns, BY_ROWS); \
    uint first = (kind * WORKGROUP_SIZE + gl_SubgroupInvocationID) * MAX_HELD; \
    for (int i = 0; i < fragment.length(); i++) held[first + i] = int(fragment[i]); \
}

void main() {
    REPORT(0, Left, K)
    REPORT(1, Right, N)
    REPORT(2, Block, N)
}
