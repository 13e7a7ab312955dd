// Layer norm (Ba et al. 2016) or RMS norm (Zhang and Sennrich 2019) of each row of a layer's sums,
// then the activation. Its statistics are always fp32. Backward, it finds them again from the
// sums, and turns the gradient of the activations into that of the sums, in place.
// variant matrix: MATRIX
// variant portable:
#version 450
#extension GL_GOOGLE_include_directive : require

#include "field/activation.glsl"
#include "layered/saturate.glsl"

const uint WORKGROUP_SIZE = 128, ROWS = 16, N_SLICES = WORKGROUP_SIZE / ROWS;
layout(local_size_x = WORKGROUP_SIZE) in;

#define Addend vec2
#include "workgroup_sum.glsl"

layout(constant_id = 50) const bool BACKWARD = false;
layout(constant_id = 51) const bool CENTERED = true;
layout(constant_id = 52) const bool LEARNED = true;

layout(push_constant) uniform Norm {
    uint n_neurons;
    uint width;  // with padding
    uint first_scale, first_shift;
    float epsilon;
};

layout(binding = 0) restrict readonly buffer LayerSums { Pair sums[]; };
layout(binding = 1) restrict buffer Values { Pair values[]; };
layout(binding = 2) restrict readonly buffer Parameters { vec2 parameters[]; };
// Each record's gradients of the scales and shifts, as two matrices for a product to sum.
layout(binding = 3) restrict writeonly buffer NormGradients { Pair norm_gradients[]; };

#define ROW (gl_WorkGroupID.x * ROWS + gl_LocalInvocationIndex % ROWS)
#define OWN_PAIRS (uint pair = gl_LocalInvocationIndex / ROWS; pair < width / 2; pair += N_SLICES)

float mean = 0, inverse_deviation = 1;

uint at(uint pair) {
    return ROW * (width / 2) + pair;
}

vec2 without_padding(uint pair, vec2 x) {
    return mix(vec2(0), x, lessThan(2 * pair + uvec2(0, 1), uvec2(n_neurons)));
}

vec2 normalized(uint pair) {
    return without_padding(pair, (vec2(sums[at(pair)]) - mean) * inverse_deviation);
}

vec2 scale(uint pair) {
    return LEARNED ? parameters[first_scale / 2 + pair] : vec2(1);
}

Pair activation_input(uint pair) {
    vec2 shift = LEARNED ? parameters[first_shift / 2 + pair] : vec2(0);
    return Pair(normalized(pair) * scale(pair) + shift);
}

// The gradient of activation_input.
vec2 incoming(uint pair) {
    Pair x = activation_input(pair);
    return vec2(values[at(pair)]) * vec2(activation_slope(SLOPE_NEEDS_INPUT ? x : activate(x)));
}

vec2 row_mean(vec2 addend) {
    sum_over_workgroup(addend, ROWS);
    vec2 sum = workgroup_sums[gl_LocalInvocationIndex % ROWS];
    barrier();
    return sum / n_neurons;
}

// Two passes, since the mean square less the squared mean cancels badly.
void find_statistics() {
    vec2 sum = vec2(0), squares = vec2(0);
    if (CENTERED) {
        for OWN_PAIRS sum += normalized(pair);
        mean = dot(row_mean(sum), vec2(1));
    }
    for OWN_PAIRS squares += normalized(pair) * normalized(pair);
    inverse_deviation = inversesqrt(dot(row_mean(squares), vec2(1)) + epsilon);
}

void backward() {
    vec2 sum = vec2(0);
    for OWN_PAIRS {
        vec2 gradient = incoming(pair), x = normalized(pair);
        sum += vec2(dot(gradient, scale(pair)), dot(gradient * scale(pair), x));
        if (!LEARNED) continue;
        norm_gradients[at(pair)] = saturate(Pair(gradient * x));
        norm_gradients[gl_NumWorkGroups.x * ROWS * width / 2 + at(pair)] = Pair(gradient);
    }
    vec2 means = row_mean(sum);
    for OWN_PAIRS {
        vec2 gradient = incoming(pair) * scale(pair) - means.y * normalized(pair);
        if (CENTERED) gradient -= means.x;
        values[at(pair)] = saturate(Pair(without_padding(pair, gradient * inverse_deviation)));
    }
}

void main() {
    find_statistics();
    if (BACKWARD) backward();
    else for OWN_PAIRS values[at(pair)] = activate(activation_input(pair));
}
