// Loops that must be unrolled. NVIDIA's compiler does not follow the hint.
#ifndef UNROLL_GLSL
#define UNROLL_GLSL

// It keeps cooperative matrices in registers only if no loop or variable indexes them or their
// elements. Other compilers need no such help, and would take ten times as long over the result.
// glslang checks these indices against an array's default size, so that must be the most.
#ifdef WRITTEN_OUT
#define UP_TO_4(index, count, body) \
    if (count > 0) { const uint index = 0; body; } \
    if (count > 1) { const uint index = 1; body; } \
    if (count > 2) { const uint index = 2; body; } \
    if (count > 3) { const uint index = 3; body; }
// `most` is a specialization constant, which lets the compiler drop turns before it looks into them.
#define UP_TO_8(index, count, most, body) \
    UP_TO_4(index, most, if (index < count) body) \
    if (most > 4) { const uint index = 4; if (index < count) body; } \
    if (most > 5) { const uint index = 5; if (index < count) body; } \
    if (most > 6) { const uint index = 6; if (index < count) body; } \
    if (most > 7) { const uint index = 7; if (index < count) body; }
#else
#define UP_TO_4(index, count, body) [[unroll]] for (uint index = 0; index < count; index++) { body; }
#define UP_TO_8(index, count, most, body) UP_TO_4(index, count, body)
#endif

#endif
