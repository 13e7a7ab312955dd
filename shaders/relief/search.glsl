// A relief model at run time. The networks only choose where to look: every hit and horizon
// comes from fetches of the depth itself. Exports translate this file, so it keeps to
// the subset of exporters/languages.py, and they stand in for stored_model.glsl with constants.
#ifndef RELIEF_SEARCH_GLSL
#define RELIEF_SEARCH_GLSL

#include "relief/features.glsl"
#include "surface/shadow.glsl"

const float SHORTEST_STEP = 0.003;
const float BELOW_EVERYTHING = 1.002;
const float PULL_TO_MIDDLE = 0.1;  // Keeps regula falsi from stalling at one end of its bracket.

float relief_depth(sampler2D relief, vec2 uv, float level) {
    return dot(textureLod(relief, uv, level), DEPTH_WEIGHTS);
}

// Each argument is a depth and the gap there.
float crossing(vec2 above, vec2 below) {
    return mix(above.x, below.x, above.y / max(above.y - below.y, 1e-6));
}

// Steps along `uv + slope * depth` until it is under the surface, then closes in on the crossing.
float search_depth(
    sampler2D relief, float level, vec2 uv, vec2 slope, float depth_scale, out int n_fetches
) {
    vec3 heading = heading_of(slope, depth_scale);
    vec2 above = vec2(0.0);
    float depth = 0.0, gap = 1.0;
    n_fetches = 0;
    for (int i = 0; i < N_STEPS; i++) {
        vec4 texel = textureLod(relief, uv + slope * depth, level);
        gap = dot(texel, DEPTH_WEIGHTS) - depth;
        n_fetches++;
        if (gap <= 0.0) break;
        above = vec2(depth, gap);
        float root = max(run_step(step_features(heading, gap), texel) + BOLDNESS[i], 0.0);
        // A ray that has used many steps must at least dive for the surface beneath it.
        float least = URGENCY * float(i * i * i) * gap;
        depth = min(depth + max((root * root + SHORTEST_STEP) * heading.z, least), BELOW_EVERYTHING);
    }
    if (gap > 0.0) return min(depth, 1.0);

    vec2 below = vec2(depth, gap);
    for (int i = 0; i < N_REFINEMENTS && n_fetches < N_STEPS; i++) {
        n_fetches++;
        depth = mix(crossing(above, below), 0.5 * (above.x + below.x), PULL_TO_MIDDLE);
        gap = relief_depth(relief, uv + slope * depth, level) - depth;
        if (gap > 0.0) above = vec2(depth, gap);
        else below = vec2(depth, gap);
    }
    return min(crossing(above, below), 1.0);
}

// How steeply the surface rises from the hit, in depth for each `start`, at 2^octave starts away.
float probe(sampler2D relief, vec2 uv, float depth, vec2 start, float octave, float level) {
    float reach = exp2(octave);
    return (depth - relief_depth(relief, uv + start * reach, level)) / reach;
}

// Probes the range of distances where the network expects the horizon, then climbs from the best.
float search_shadow(
    sampler2D relief, float level, sampler2D horizons, float horizons_level,
    vec2 uv, float depth, vec3 light, float scale, float softness, int n_fetches
) {
    float elevation = elevation_of(light);
    vec2 azimuth = azimuth_of(light);
    float start_reach = HORIZON_START / length(azimuth * RELIEF_SIZE);
    vec2 start = azimuth * start_reach;
    float to_tangent = max(scale, 1e-9) / start_reach;
    vec2 penumbra = penumbra_of(elevation, softness) / to_tangent;

    float horizon = max(probe(relief, uv, depth, start, 0.0, level), penumbra.x);
    if (horizon < min(penumbra.y, depth)) {
        vec4 texel = textureLod(horizons, uv, horizons_level);
        vec2 range = run_shadow(shadow_features(azimuth), texel);
        // Farther away, not even the highest texel could raise the horizon.
        range = clamp(range, 0.0, log2(depth / max(horizon, 1e-6)));

        int n_left = MAX_FETCHES - n_fetches - 2;
        int n_climbs = min(N_CLIMBS, n_left / 2), n_probes = min(N_PROBES, n_left - n_climbs);
        float spacing = (range.y - range.x) / float(n_probes);
        vec2 best = vec2(range.x, -1.0);  // An octave, and its probe.
        for (int i = 0; i < n_probes; i++) {
            float octave = range.x + spacing * (float(i) + 0.5);
            float found = probe(relief, uv, depth, start, octave, level);
            if (found > best.y) best = vec2(octave, found);
        }
        float stride = 0.45 * spacing;
        for (int i = 0; i < n_climbs; i++) {
            float found = probe(relief, uv, depth, start, best.x + stride, level);
            bool is_higher = found > best.y;
            if (is_higher) best = vec2(best.x + stride, found);
            stride *= is_higher ? 0.6 : -0.8;
        }
        horizon = max(horizon, best.y * HORIZON_LIFT);
    }
    return soft_shadow(elevation, horizon * to_tangent, softness);
}

#endif
