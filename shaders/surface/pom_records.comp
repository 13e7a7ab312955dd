// Writes whole `pom` records: random rays, and their traced targets.
#version 450
#extension GL_GOOGLE_include_directive : require

#include "surface/maps.glsl"
#include "surface/trace.glsl"

layout(local_size_x = 64) in;

layout(binding = 7) buffer Records { Record records[]; };

layout(push_constant) uniform Push {
    uint first;
    uint n_rays;
    uint seed;
    float depth_scale;
    float softness;
    float normal_strength;
};

// Nearby surfaces show errors most, so this share of the rays has no fade at all.
const float UNFADED_SHARE = 0.8;

Ray draw_ray(uint index) {
    uvec2 stream = random_stream(seed, index);
    Ray ray;
    ray.uv = draw_uv(stream);
    ray.view = draw_direction(stream);
    ray.light = draw_direction(stream);
    ray.fade = max(next_float(stream) - UNFADED_SHARE, 0.0) / (1.0 - UNFADED_SHARE);
    return ray;
}

void main() {
    uint index = first + gl_GlobalInvocationID.x;
    if (index >= n_rays) return;
    Ray ray = draw_ray(index);

    float scale = depth_scale * (1.0 - ray.fade);
    vec2 slope = slope_of(ray.view, scale);
    float depth = trace_depth(fract(ray.uv), slope);
    vec2 hit = fract(ray.uv) + slope * depth;
    float shadow = trace_shadow(hit, depth, ray.light, scale, softness);
    Texel texel = texel_at(hit, 0.0);
    vec3 specular = specular_of(texel.color, texel.metalness);

    records[index].quads = vec4[](
        vec4(ray.uv, ray.view.xy),
        vec4(ray.view.z, ray.light),
        vec4(ray.fade, slope * depth * LOWEST_Z / depth_scale, depth),
        vec4(texel.normal * normal_strength, texel.occlusion, shadow),
        vec4(texel.color, specular.r),
        vec4(specular.gb, 0.0, 0.0)
    );
}
