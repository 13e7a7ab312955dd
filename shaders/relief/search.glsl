// A relief model at run time. The networks only choose where to look: every hit and horizon
// comes from fetches of the depth itself. Exported shaders do the same with constants.
#ifndef RELIEF_SEARCH_GLSL
#define RELIEF_SEARCH_GLSL

#include "relief/features.glsl"
#include "surface/ray.glsl"
#include "surface/shadow.glsl"

layout(constant_id = 0) const int N_HIDDEN = 8;

layout(binding = 0) uniform sampler2D relief_map;  // The step network's latents, and the depth.
layout(binding = 1) uniform sampler2D shadow_map;  // The shadow network's latents.

// A rectified hidden unit of a network with up to two outputs.
struct Unit {
    vec4 texel_weights;
    vec4 feature_weights;
    vec2 output_weights;
    float bias;
};
layout(binding = 2) readonly buffer Units { Unit units[]; };
const int STEP_NETWORK = 0, SHADOW_NETWORK = 1;

// `Search` in description.py explains these.
layout(binding = 3) readonly buffer Search {
    vec4 depth_weights;
    vec2 octave_biases;
    float step_bias;
    float horizon_lift;
    float counts[5];
    float boldness[];
} search;
#define N_STEPS int(search.counts[0])
#define N_REFINEMENTS int(search.counts[1])
#define N_PROBES int(search.counts[2])
#define N_CLIMBS int(search.counts[3])
#define MAX_FETCHES int(search.counts[4])

const float SHORTEST_STEP = 0.003;
const float BELOW_EVERYTHING = 1.002;
const float PULL_TO_MIDDLE = 0.1;  // Keeps regula falsi from stalling at one end of its bracket.

vec2 run_network(int network, vec4 texel, vec4 features) {
    vec2 sums = vec2(0.0);
    for (int i = 0; i < N_HIDDEN; i++) {
        Unit unit = units[network * N_HIDDEN + i];
        float sum = unit.bias + dot(unit.feature_weights, features) + dot(unit.texel_weights, texel);
        sums += unit.output_weights * max(sum, 0.0);
    }
    return sums;
}

float relief_depth(vec2 uv, float level) {
    return dot(textureLod(relief_map, uv, level), search.depth_weights);
}

// Each argument is a depth and the gap there.
float crossing(vec2 above, vec2 below) {
    return mix(above.x, below.x, above.y / max(above.y - below.y, 1e-6));
}

// Steps along `uv + slope * depth` until it is under the surface, then closes in on the crossing.
float search_depth(vec2 uv, vec2 slope, float depth_scale, float footprint, out int n_fetches) {
    float level = level_of(relief_map, footprint);
    vec3 heading = heading_of(slope, depth_scale);
    vec2 above = vec2(0.0);
    float depth = 0.0, gap = 1.0;
    for (n_fetches = 0; n_fetches < N_STEPS;) {
        vec4 texel = textureLod(relief_map, uv + slope * depth, level);
        gap = dot(texel, search.depth_weights) - depth;
        n_fetches++;
        if (gap <= 0.0) break;
        above = vec2(depth, gap);
        float root = run_network(STEP_NETWORK, texel, step_features(heading, gap)).x;
        root = max(root + search.step_bias + search.boldness[n_fetches - 1], 0.0);
        depth = min(depth + (root * root + SHORTEST_STEP) * heading.z, BELOW_EVERYTHING);
    }
    if (gap > 0.0) return min(depth, 1.0);

    vec2 below = vec2(depth, gap);
    for (int i = 0; i < N_REFINEMENTS && n_fetches < N_STEPS; i++, n_fetches++) {
        depth = mix(crossing(above, below), 0.5 * (above.x + below.x), PULL_TO_MIDDLE);
        gap = relief_depth(uv + slope * depth, level) - depth;
        if (gap > 0.0) above = vec2(depth, gap);
        else below = vec2(depth, gap);
    }
    return min(crossing(above, below), 1.0);
}

// How steeply the surface rises from the hit, in depth for each `start`, at 2^octave starts away.
float probe(vec2 uv, float depth, vec2 start, float octave, float level) {
    float reach = exp2(octave);
    return (depth - relief_depth(uv + start * reach, level)) / reach;
}

// Probes the range of distances where the network expects the horizon, then climbs from the best.
float search_shadow(
    vec2 uv, float depth, vec3 light, float scale, float softness, float footprint, int n_fetches
) {
    float level = level_of(relief_map, footprint), elevation = elevation_of(light);
    vec2 azimuth = azimuth_of(light);
    float start_reach = HORIZON_START / length(azimuth * vec2(textureSize(relief_map, 0)));
    vec2 start = azimuth * start_reach;
    float to_tangent = max(scale, 1e-9) / start_reach;
    vec2 penumbra = penumbra_of(elevation, softness) / to_tangent;

    float horizon = max(probe(uv, depth, start, 0.0, level), penumbra.x);
    if (horizon < min(penumbra.y, depth)) {
        vec4 texel = textureLod(shadow_map, uv, level_of(shadow_map, footprint));
        vec2 range = run_network(SHADOW_NETWORK, texel, shadow_features(azimuth));
        // Farther away, not even the highest texel could raise the horizon.
        range = clamp(range + search.octave_biases, 0.0, log2(depth / max(horizon, 1e-6)));

        int n_probes = min(N_PROBES, MAX_FETCHES - n_fetches - 2 - N_CLIMBS);
        float spacing = (range.y - range.x) / float(n_probes);
        vec2 best = vec2(range.x, -1.0);  // An octave, and its probe.
        for (int i = 0; i < n_probes; i++) {
            float octave = range.x + spacing * (float(i) + 0.5);
            float found = probe(uv, depth, start, octave, level);
            if (found > best.y) best = vec2(octave, found);
        }
        float stride = 0.45 * spacing;
        for (int i = 0; i < N_CLIMBS; i++) {
            float found = probe(uv, depth, start, best.x + stride, level);
            bool is_higher = found > best.y;
            if (is_higher) best = vec2(best.x + stride, found);
            stride *= is_higher ? 0.6 : -0.8;
        }
        horizon = max(horizon, best.y * search.horizon_lift);
    }
    return soft_shadow(elevation, horizon * to_tangent, softness);
}

#endif
