// Loops over arrays of fragments. NVIDIA's compiler keeps an array of cooperative matrices in
// registers only if no loop indexes it, even an unrolled one, so its variants write them out.
// Other compilers need no such help, and would take ten times as long over the result.
#ifndef UNROLL_GLSL
#define UNROLL_GLSL

#define FOR_EACH_LAYER(action) \
    action(0); \
    action(1); \
    if (N_LAYERS > 2) action(2); \
    if (N_LAYERS > 3) action(3); \
    if (N_LAYERS > 4) action(4)

// The loops along a product's depth. Unrolled matrices take CPU drivers minutes to compile.
#if defined(WRITTEN_OUT)
#define INNER_LOOP [[unroll]]
#elif defined(MATRIX)
#define INNER_LOOP [[dont_unroll]]
#else
#define INNER_LOOP
#endif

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
#define UP_TO_4(index, count, body) [[unroll]] for (uint index = 0; index < count; index++) body
#define UP_TO_8 UP_TO_4
#endif

// For any count. Drivers leave a long body rolled, and its turns then wait on each other's loads.
#define IN_FOURS(index, count, body) \
    for (uint base = 0; base < count; base += 4) { \
        UP_TO_4(offset, min(count - base, 4), { uint index = base + offset; body; }) \
    }

#endif
