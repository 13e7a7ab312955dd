// Classical parallax occlusion mapping with soft self-shadowing, as a game would write it:
// filtered fetches, equal steps, early exits. `depth_map` holds 0 at the top and 1 at the bottom.
#ifndef MARCH_GLSL
#define MARCH_GLSL

#include "surface/shadow.glsl"

// The depth at which `uv + slope * depth` meets the surface, interpolated over the last step.
float march_depth(sampler2D depth_map, float level, vec2 uv, vec2 slope, int n_steps) {
    float stride = 1.0 / float(n_steps);
    float depth = 0.0, gap = textureLod(depth_map, uv, level).r, last_gap = gap;
    for (int i = 0; i < n_steps && gap > 0.0; i++) {
        last_gap = gap;
        depth += stride;
        gap = textureLod(depth_map, uv + slope * depth, level).r - depth;
    }
    return depth + stride * min(gap, 0.0) / max(last_gap - gap, 1e-6);
}

// Steps from the hit to where the light's ray leaves the relief, and keeps the highest horizon.
float march_shadow(
    sampler2D depth_map, float level, vec2 uv, float depth, vec3 light, float scale,
    float softness, int n_steps
) {
    float elevation = elevation_of(light);
    vec2 azimuth = azimuth_of(light), penumbra = penumbra_of(elevation, softness);
    float reach = HORIZON_START / length(azimuth * vec2(textureSize(depth_map, 0)));
    float end = depth * scale * length(light.xy) / max(light.z, 1e-3);
    float stride = max((end - reach) / float(n_steps), 0.25 * reach);
    float horizon = penumbra.x;
    for (int i = 0; i < n_steps && horizon < penumbra.y && depth * scale > horizon * reach; i++) {
        float rise = depth - textureLod(depth_map, uv + azimuth * reach, level).r;
        horizon = max(horizon, rise * scale / reach);
        reach += stride;
    }
    return soft_shadow(elevation, horizon, softness);
}

#endif
