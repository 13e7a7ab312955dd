// Ground truth: where a ray first meets the bilinear depth map, and the horizon there.
// Both searches go a stretch at a time, and pass over those that `ceiling_map` proves empty.
// Elsewhere they sample every crease of the surface, and at least every half texel.
#ifndef TRACE_GLSL
#define TRACE_GLSL

#include "surface/shadow.glsl"

layout(binding = 0) uniform sampler2D exact_depth_map;
// No point within STRETCH texels of a cell is shallower than the cell's value.
layout(binding = 1) uniform sampler2D ceiling_map;

const float STRETCH = 8.0;
const int STEPS_PER_STRETCH = 16;
// Keeps both searches together below lavapipe's 65,535 iterations. Longer rays take longer steps.
const int MAX_STRETCHES = 800;
const int N_BISECTIONS = 12;

// Blended here, because texture units round their weights to 8 bits.
float depth_at(vec2 uv) {
    vec2 size = vec2(textureSize(exact_depth_map, 0));
    vec2 position = fract(uv) * size - 0.5;
    vec2 corner = floor(position), blend = position - corner;
    vec4 taps = textureGather(exact_depth_map, (corner + 1.0) / size);
    return mix(mix(taps.w, taps.z, blend.x), mix(taps.x, taps.y, blend.x), blend.y);
}

float ceiling_at(vec2 uv) {
    ivec2 size = textureSize(ceiling_map, 0);
    return texelFetch(ceiling_map, min(ivec2(fract(uv) * vec2(size)), size - 1), 0).r;
}

float length_in_texels(vec2 shift) {
    return length(shift * vec2(textureSize(exact_depth_map, 0)));
}

// The surface creases along the lines between texel centres, and its ridges lie there. This is
// how many times `direction` it is to the next such line.
float to_next_crease(vec2 uv, vec2 direction) {
    const float ON_LINE = 0.01;  // In texels, and well above rounding.
    vec2 size = vec2(textureSize(exact_depth_map, 0));
    vec2 passed = fract(sign(direction) * (uv * size - 0.5) + ON_LINE) - ON_LINE;
    vec2 times = (1.0 - passed) / max(abs(direction) * size, 1e-12);
    return min(times.x, times.y);
}

// Positive while the ray is above the surface.
float gap_at(vec2 uv, vec2 slope, float depth) {
    return depth_at(uv + slope * depth) - depth;
}

float bisect(vec2 uv, vec2 slope, float above, float below) {
    for (int i = 0; i < N_BISECTIONS; i++) {
        float middle = 0.5 * (above + below);
        if (gap_at(uv, slope, middle) > 0.0) above = middle;
        else below = middle;
    }
    return 0.5 * (above + below);
}

// The depth of the first hit of the ray `uv + slope * depth`.
float trace_depth(vec2 uv, vec2 slope) {
    float needed = ceil(length_in_texels(slope) / STRETCH);
    bool is_short = needed <= float(MAX_STRETCHES);
    int n_stretches = int(clamp(needed, 1.0, float(MAX_STRETCHES)));
    float stride = 1.0 / float(n_stretches * STEPS_PER_STRETCH);

    float depth = 0.0, above = 0.0;
    for (int stretch = 0; stretch < n_stretches; stretch++) {
        float end = float(stretch + 1) / float(n_stretches);
        float clear = is_short ? ceiling_at(uv + slope * depth) : 0.0;
        if (min(clear, end) > depth) above = depth = min(clear, end);
        while (depth < end) {
            if (gap_at(uv, slope, depth) <= 0.0) return bisect(uv, slope, above, depth);
            above = depth;
            depth += is_short ? min(stride, to_next_crease(uv + slope * depth, slope)) : stride;
        }
    }
    return bisect(uv, slope, above, 1.0);
}

// The tangent of the horizon towards `azimuth`, and its distance in uv units. The search ignores
// tangents below `range` and stops at one above it.
vec2 trace_horizon(vec2 uv, float depth, vec2 azimuth, float scale, vec2 range) {
    float texel = 1.0 / length_in_texels(azimuth);
    float stride = texel * STRETCH / float(STEPS_PER_STRETCH);
    float horizon = range.x, horizon_reach = texel * HORIZON_START;
    float reach = horizon_reach;
    for (int stretch = 0; stretch < MAX_STRETCHES; stretch++) {
        if (horizon >= range.y || depth * scale <= horizon * reach) break;
        float end = reach + texel * STRETCH;
        float rise = (depth - ceiling_at(uv + azimuth * reach)) * scale;
        while (reach < end && rise > horizon * reach) {
            vec2 point = uv + azimuth * reach;
            float tangent = (depth - depth_at(point)) * scale / reach;
            if (tangent > horizon) horizon_reach = reach;
            horizon = max(horizon, tangent);
            reach += min(stride, to_next_crease(point, azimuth));
        }
        reach = max(reach, end);
    }
    return vec2(horizon, horizon_reach);
}

float trace_shadow(vec2 uv, float depth, vec3 light, float scale, float softness) {
    float elevation = elevation_of(light);
    vec2 penumbra = penumbra_of(elevation, softness);
    float horizon = trace_horizon(uv, depth, azimuth_of(light), scale, penumbra).x;
    return soft_shadow(elevation, horizon, softness);
}

#endif
