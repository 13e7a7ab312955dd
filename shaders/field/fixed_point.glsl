// Signed 32.32 fixed point in two words, low first. Integer sums do not depend on their order.
#ifndef FIXED_POINT_GLSL
#define FIXED_POINT_GLSL

layout(constant_id = 17) const bool FIXED_POINT = false;

const float WORD = 4294967296.0;

uvec2 negate_fixed(uvec2 x) {
    return uvec2(-x.x, ~x.y + uint(x.x == 0));
}

uvec2 to_fixed(float x) {
    uvec2 size = uvec2(fract(abs(x)) * WORD, abs(x));
    return x < 0 ? negate_fixed(size) : size;
}

float from_fixed(uvec2 x) {
    bool negative = int(x.y) < 0;
    uvec2 size = negative ? negate_fixed(x) : x;
    return (negative ? -1 : 1) * (float(size.y) + float(size.x) / WORD);
}

#endif
