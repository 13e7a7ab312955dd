// Loops that must be unrolled. NVIDIA's compiler does not follow the hint.
#ifndef UNROLL_GLSL
#define UNROLL_GLSL

// It keeps cooperative matrices in registers only if no loop indexes them, even one that it then
// unrolls. Other compilers need no such help, and would take ten times as long over the result.
#ifdef WRITTEN_OUT
#define UP_TO_4(index, count, body) \
    if (count > 0) { uint index = 0; body; } \
    if (count > 1) { uint index = 1; body; } \
    if (count > 2) { uint index = 2; body; } \
    if (count > 3) { uint index = 3; body; }
#define UP_TO_8(index, count, body) \
    UP_TO_4(index, count, body) \
    if (count > 4) { uint index = 4; body; } \
    if (count > 5) { uint index = 5; body; } \
    if (count > 6) { uint index = 6; body; } \
    if (count > 7) { uint index = 7; body; }
#else
#define UP_TO_4(index, count, body) [[unroll]] for (uint index = 0; index < count; index++) { body; }
#define UP_TO_8 UP_TO_4
#endif

// For any count. Left as a plain loop, each turn waits for the loads of the one before.
#define IN_FOURS(index, count, body) \
    for (uint base = 0; base < count; base += 4) { \
        UP_TO_4(offset, min(count - base, 4), uint index = base + offset; body) \
    }

#endif
