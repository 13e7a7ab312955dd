// A ray into the surface. x is +u, y is +v and z points out, as do `view` and `light`.
#ifndef RAY_GLSL
#define RAY_GLSL

#include "random.glsl"

const float PI = 3.14159265;
const float LOWEST_Z = 0.16;  // Of the directions that are trained on and evaluated.

struct Ray {
    vec2 uv;
    vec3 view;
    vec3 light;
    float fade;
    float footprint;  // The width of a pixel in uv units, or 0 for a point sample.
};

// The first nine columns of a record are its ray. Pictures keep the footprint in the padding.
const uint N_RECORD_COLUMNS = 24;
struct Record {
    vec4 quads[N_RECORD_COLUMNS / 4];
};

Ray ray_of(Record record) {
    vec4 first = record.quads[0], second = record.quads[1];
    vec3 view = vec3(first.zw, second.x);
    return Ray(first.xy, view, second.yzw, record.quads[2].x, record.quads[5].z);
}

// How far uv moves for each unit of depth.
vec2 slope_of(vec3 view, float scale) {
    return -scale * view.xy / max(view.z, 1e-3);
}

vec2 draw_azimuth(inout uvec2 stream) {
    float angle = PI * (2.0 * next_float(stream) - 1.0);
    return vec2(cos(angle), sin(angle));
}

vec3 draw_direction(inout uvec2 stream) {
    float z = mix(LOWEST_Z, 1.0, next_float(stream));
    return vec3(sqrt(1.0 - z * z) * normalize(draw_azimuth(stream)), z);
}

vec2 draw_uv(inout uvec2 stream) {
    float u = next_float(stream);
    return vec2(u, next_float(stream));
}

// The mip level of `map` whose texels are as wide as the pixel.
float level_of(sampler2D map, float footprint) {
    ivec2 size = textureSize(map, 0);
    return log2(max(footprint * float(max(size.x, size.y)), 1.0));
}

#endif
