// One Adam step. Workgroup 0 reports the batch's tally, the next ones update the MLP from the
// partial gradients, and the rest update the latents and clear their gradients.
// variant matrix: MATRIX
// variant portable:
#version 450
#extension GL_GOOGLE_include_directive : require

#include "field/precision.glsl"
#include "field/fixed_point.glsl"
#include "field/quantize.glsl"
#include "flat_dispatch.glsl"

layout(constant_id = 0) const uint WORKGROUP_SIZE = 128;
layout(local_size_x_id = 0) in;
// A workgroup takes this many vec4s of parameters. Its other invocations share out the parts.
layout(constant_id = 1) const uint N_LANES = 4;
layout(constant_id = 2) const bool SKIP_UNTOUCHED = false;

#define Addend vec4
#include "workgroup_sum.glsl"

layout(push_constant) uniform Step {
    uint n_parameters;
    uint n_parts;
    uint part_stride;
    uint n_tallies;
    uint n_latent_quads;
    uint report_index;
    float gradient_factor;  // from a sum to the batch's mean
    float beta1, beta2, first_correction, second_correction, epsilon;
    float weight_rate, weight_l2, weight_limit;
    float latent_rate, latent_l2, latent_limit;
    float frozen_share;
};

// A parameter's places among the operands, or one of these.
const uint PADDING = 0xFFFFFFFF, NO_OPERAND = 0xFFFFFFFE;

layout(binding = 0) restrict readonly buffer PartialGradients { vec4 partial_gradients[]; };
layout(binding = 1) restrict readonly buffer Placements { uvec2 placements[]; };
layout(binding = 2) restrict buffer Parameters { float parameters[]; };
layout(binding = 3) restrict buffer ParameterMoments { vec2 parameter_moments[]; };
layout(binding = 4) restrict writeonly buffer Operands { Scalar operands[]; };
layout(binding = 5) restrict buffer LatentGradients { uvec4 latent_gradients[]; };
layout(binding = 6) restrict buffer Latents { vec4 latents[]; };
// A quad's first and second moments lie together, so that a touched texel is one read. Each half of
// the quads has a buffer, so that a device that can hold the latents can hold these.
layout(binding = 7) restrict buffer LowerMoments { mat2x4 lower_moments[]; };
layout(binding = 8) restrict buffer UpperMoments { mat2x4 upper_moments[]; };
layout(binding = 9) restrict readonly buffer Tallies { vec2 tallies[]; };
layout(binding = 10) restrict writeonly buffer Reports { vec2 reports[]; };

struct GridSpan {
    uint end_quad;
    float level_step;
};
layout(binding = 11) restrict readonly buffer GridSpans { GridSpan grid_spans[]; };

float level_step_of(uint quad) {
    uint grid = 0;
    while (quad >= grid_spans[grid].end_quad) grid++;
    return grid_spans[grid].level_step;
}

void adam(inout float value, inout vec2 moments, float gradient_sum, float rate, float l2, float limit) {
    float gradient = gradient_sum * gradient_factor + l2 * value;
    moments = vec2(beta1, beta2) * moments + vec2(1 - beta1, (1 - beta2) * gradient) * gradient;
    float change = moments.x * first_correction / (sqrt(moments.y * second_correction) + epsilon);
    value = clamp(value - rate * change, -limit, limit);
}

void report_tally() {
    vec2 tally = vec2(0);
    for (uint i = gl_LocalInvocationIndex; i < n_tallies; i += WORKGROUP_SIZE) tally += tallies[i];
    sum_over_workgroup(vec4(tally, 0, 0), 1);
    if (gl_LocalInvocationIndex == 0) reports[report_index] = workgroup_sums[0].xy;
}

vec4 partial_gradient(uint part, uint quad) {
    return part < n_parts ? partial_gradients[part * (part_stride / 4) + quad] : vec4(0);
}

void update_parameters(uint group) {
    const uint N_SLICES = WORKGROUP_SIZE / N_LANES;
    uint self = gl_LocalInvocationIndex;
    uint quad = min(group * N_LANES + self % N_LANES, n_parameters / 4 - 1);
    vec4 sum = vec4(0);
    // Several loads at a time, because this loop only waits on memory.
    for (uint part = self / N_LANES; part < n_parts; part += 8 * N_SLICES) {
        [[unroll]] for (uint i = 0; i < 8; i++) sum += partial_gradient(part + i * N_SLICES, quad);
    }
    sum_over_workgroup(sum, N_LANES);

    for (uint i = self; i < 4 * N_LANES; i += WORKGROUP_SIZE) {
        uint index = group * 4 * N_LANES + i;
        if (index >= n_parameters) break;
        uvec2 placement = placements[index];
        float value = parameters[index];
        vec2 moments = parameter_moments[index];
        adam(value, moments, workgroup_sums[i / 4][i % 4], weight_rate, weight_l2, weight_limit);
        if (placement.x == PADDING) continue;
        parameters[index] = value;
        parameter_moments[index] = moments;
        if (placement.x == NO_OPERAND) continue;
        operands[placement.x] = Scalar(value);
        operands[placement.y] = Scalar(value);
    }
}

vec4 read_latent_gradients(uint quad) {
    if (!FIXED_POINT) return uintBitsToFloat(latent_gradients[quad]);
    uvec4 a = latent_gradients[2 * quad], b = latent_gradients[2 * quad + 1];
    return vec4(from_fixed(a.xy), from_fixed(a.zw), from_fixed(b.xy), from_fixed(b.zw));
}

mat2x4 read_latent_moments(uint quad) {
    uint middle = n_latent_quads / 2;
    return quad < middle ? lower_moments[quad] : upper_moments[quad - middle];
}

void write_latent_moments(uint quad, mat2x4 moments) {
    uint middle = n_latent_quads / 2;
    if (quad < middle) lower_moments[quad] = moments;
    else upper_moments[quad - middle] = moments;
}

void update_latents(uint quad) {
    vec4 gradients = read_latent_gradients(quad);
    bool touched = gradients != vec4(0);
    if (SKIP_UNTOUCHED && !touched) return;
    vec4 values = latents[quad];
    bvec4 frozen = QUANTIZED && frozen_share > 0 ? are_frozen(values, level_step_of(quad), frozen_share) : bvec4(false);
    mat2x4 stored = read_latent_moments(quad);
    vec4 first = stored[0], second = stored[1];
    [[unroll]] for (uint i = 0; i < 4; i++) {
        if (frozen[i] || (SKIP_UNTOUCHED && gradients[i] == 0)) continue;
        vec2 moments = vec2(first[i], second[i]);
        adam(values[i], moments, gradients[i], latent_rate, latent_l2, latent_limit);
        first[i] = moments.x;
        second[i] = moments.y;
    }
    latents[quad] = values;
    write_latent_moments(quad, mat2x4(first, second));
    if (!touched) return;
    latent_gradients[FIXED_POINT ? 2 * quad : quad] = uvec4(0);
    if (FIXED_POINT) latent_gradients[2 * quad + 1] = uvec4(0);
}

void main() {
    uint group = flat_workgroup();
    uint first_latent_group = 1 + (n_parameters / 4 + N_LANES - 1) / N_LANES;
    if (group == 0) {
        report_tally();
    } else if (group < first_latent_group) {
        update_parameters(group - 1);
    } else {
        uint quad = (group - first_latent_group) * WORKGROUP_SIZE + gl_LocalInvocationIndex;
        if (quad < n_latent_quads) update_latents(quad);
    }
}
