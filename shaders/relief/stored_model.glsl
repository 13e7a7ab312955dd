// What search.glsl needs to know of a model, read from buffers so that tuning compiles nothing.
#ifndef RELIEF_STORED_MODEL_GLSL
#define RELIEF_STORED_MODEL_GLSL

layout(constant_id = 0) const int N_HIDDEN = 8;
layout(constant_id = 1) const float NORM_EPSILON = 0.0;  // 0 for networks with no norm.

layout(binding = 0) uniform sampler2D relief_map;  // The step network's latents, and the depth.
layout(binding = 1) uniform sampler2D shadow_map;  // The shadow network's latents.

// A rectified hidden unit of a network with up to two outputs.
struct Unit {
    vec4 texel_weights;
    vec4 feature_weights;
    vec2 output_weights;
    vec2 norm;  // A scale and a shift.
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
    float urgency;
    float counts[5];
    float boldness[];
} search;
#define N_STEPS int(search.counts[0])
#define N_REFINEMENTS int(search.counts[1])
#define N_PROBES int(search.counts[2])
#define N_CLIMBS int(search.counts[3])
#define MAX_FETCHES int(search.counts[4])
#define DEPTH_WEIGHTS search.depth_weights
#define HORIZON_LIFT search.horizon_lift
#define URGENCY search.urgency
#define BOLDNESS search.boldness
#define RELIEF_SIZE vec2(textureSize(relief_map, 0))

vec2 run_network(int network, vec4 texel, vec4 features) {
    float hidden[N_HIDDEN], mean_square = 0.0;
    for (int i = 0; i < N_HIDDEN; i++) {
        Unit unit = units[network * N_HIDDEN + i];
        hidden[i] = unit.bias + dot(unit.feature_weights, features) + dot(unit.texel_weights, texel);
        mean_square += hidden[i] * hidden[i] / float(N_HIDDEN);
    }
    float gain = NORM_EPSILON > 0.0 ? inversesqrt(mean_square + NORM_EPSILON) : 1.0;
    vec2 sums = vec2(0.0);
    for (int i = 0; i < N_HIDDEN; i++) {
        Unit unit = units[network * N_HIDDEN + i];
        sums += unit.output_weights * max(hidden[i] * gain * unit.norm.x + unit.norm.y, 0.0);
    }
    return sums;
}

float run_step(vec4 features, vec4 texel) {
    return run_network(STEP_NETWORK, texel, features).x + search.step_bias;
}

vec2 run_shadow(vec4 features, vec4 texel) {
    return run_network(SHADOW_NETWORK, texel, features) + search.octave_biases;
}

#endif
