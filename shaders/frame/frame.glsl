// One lit frame of a tiled floor, for timing. The includer defines `texel_of`.
// A compute pass with explicit derivatives stands in for the fragment stage.
#ifndef FRAME_GLSL
#define FRAME_GLSL

#include "surface/lighting.glsl"
#include "surface/maps.glsl"

layout(local_size_x = 8, local_size_y = 8) in;

layout(binding = 7) writeonly buffer Pixels { uint pixels[]; };

layout(push_constant) uniform Push {
    float heading_x, heading_y;
    float light_x, light_y, light_z;
    float fade;  // Always 0, but a game's compiler could not know that.
    float depth_scale;
    float softness;
    uint tile_stride;  // Only every so many 8x8 tiles are drawn, in each direction.
    uint scatters;  // If set, the rays are drawn as in training, and the camera is ignored.
};

const vec2 FRAME = vec2(3840, 2160);
const float EYE_HEIGHT = 0.75;  // In uv units.
const float PITCH = 2.0 * tan(radians(30.0)) / FRAME.y;  // 60 degrees from top to bottom.
const float TILT = radians(45.0);

struct Pixel {
    Ray ray;
    vec2 uv_dx;
    vec2 uv_dy;
};

// What the pixel sees of the material, and how much of the light reaches it there.
Texel texel_of(Pixel pixel, out float shadow);

Pixel camera_pixel(vec2 position) {
    vec2 heading = vec2(heading_x, heading_y), right = vec2(-heading.y, heading.x);
    vec2 offset = PITCH * (position + 0.5 - 0.5 * FRAME);
    float ahead = cos(TILT) - offset.y * sin(TILT), down = sin(TILT) + offset.y * cos(TILT);
    vec2 along = heading * ahead + right * offset.x;
    float reach = EYE_HEIGHT / down;
    vec2 uv_dx = PITCH * reach * right;
    vec2 uv_dy = -PITCH * reach * (heading * sin(TILT) + along * cos(TILT) / down);
    vec3 view = normalize(vec3(-along, down)), light = vec3(light_x, light_y, light_z);
    return Pixel(Ray(reach * along, view, light, fade, PITCH * reach), uv_dx, uv_dy);
}

Pixel scattered_pixel(uint index) {
    uvec2 stream = random_stream(scatters, index);
    vec2 uv = draw_uv(stream);
    vec3 view = draw_direction(stream);
    return Pixel(Ray(uv, view, draw_direction(stream), fade, 0.0), vec2(0), vec2(0));
}

void main() {
    uint tile = gl_WorkGroupID.y * gl_NumWorkGroups.x + gl_WorkGroupID.x;
    uint index = 64 * tile + gl_LocalInvocationIndex;
    vec2 position = vec2(8 * tile_stride * gl_WorkGroupID.xy + gl_LocalInvocationID.xy);
    Pixel pixel = scatters != 0 ? scattered_pixel(index) : camera_pixel(position);
    float shadow;
    Texel texel = texel_of(pixel, shadow);
    pixels[index] = packUnorm4x8(vec4(lit_color(texel, pixel.ray.view, pixel.ray.light, shadow), 1));
}

#endif
