// From the last layer's sums to outputs, their loss and its gradient, always in fp32.
#ifndef LOSS_GLSL
#define LOSS_GLSL

#include "field/activation.glsl"
#include "field/records.glsl"

layout(constant_id = 18) const uint N_OUTPUTS = 1;
layout(constant_id = 19) const bool ANY_SQUASHED = true;
layout(constant_id = 20) const bool ANY_L1 = true;
layout(constant_id = 21) const uint IMPORTANCE_COLUMN = 0;
layout(constant_id = 22) const float IMPORTANCE_LOW = 1;
layout(constant_id = 23) const float IMPORTANCE_HIGH = 1;

const float SIGMOID_LIMIT = 40, LOG2_E = 1.4426950409;
const uint L1_FLAG = 1, IMPORTANCE_FLAG = 2;

// tanh(z) = 2 sigmoid(2 z) - 1, so one `gain` stands for an activation, without a branch.
struct Output {
    float gain;  // 0 linear, 1 sigmoid, 2 tanh
    float weight;
    uint target_column;
    uint flags;
    float scale;  // a prediction is scale * activation + offset
    float offset;
    float inverse_scale;
    float tilt;  // 1 - 2 * quantile: makes L1 the pinball loss
};

layout(binding = 5) restrict readonly buffer Outputs { uvec4 outputs[]; };

Output load_output(uint index) {
    uvec4 a = outputs[2 * index];
    vec4 b = uintBitsToFloat(outputs[2 * index + 1]);
    return Output(uintBitsToFloat(a.x), uintBitsToFloat(a.y), a.z, a.w, b.x, b.y, b.z, b.w);
}

// The activation's value and its slope. Terms of the head alone stand together, so that a loop over
// records works them out once. An infinite z gives NaN: the clamp must not hide an overflow.
vec2 squash(Output head, float z) {
    if (!ANY_SQUASHED) return vec2(z, 1);
    float linear = float(head.gain == 0);
    float odds = exp2(clamp(z * (-LOG2_E * head.gain), -SIGMOID_LIMIT * LOG2_E, SIGMOID_LIMIT * LOG2_E));
    float sigmoid = 1 / (1 + odds);
    return vec2(
        fma(sigmoid, head.gain, fma(z, linear, 1 - head.gain - linear)),
        fma(sigmoid * sigmoid * odds, head.gain * head.gain, linear));
}

float prediction(Output head, Scalar z) {
    if (!NATIVE_TANH || !ANY_SQUASHED) return squash(head, z).x * head.scale + head.offset;
    // As exact as the fp16 that z comes in, and half the work. The terms depend on the head alone.
    bool is_linear = head.gain == 0;
    float half_gain = is_linear ? 1 : head.gain / 2, scale = half_gain * head.scale;
    Scalar squashed = tanh(Scalar(half_gain) * z);
    return fma(float(is_linear ? z : squashed), scale, head.scale - scale + head.offset);
}

// The loss and its gradient with respect to z.
vec2 loss_and_gradient(Output head, uint record, float z) {
    vec2 value = squash(head, z);
    float error = value.x - (record_value(record, head.target_column) - head.offset) * head.inverse_scale;
    vec2 range = (head.flags & IMPORTANCE_FLAG) != 0 ? vec2(IMPORTANCE_LOW, IMPORTANCE_HIGH) : vec2(1);
    float weight = head.weight / clamp(record_value(record, IMPORTANCE_COLUMN), range.x, range.y);
    bool l1 = ANY_L1 && (head.flags & L1_FLAG) != 0;
    float pull = weight * (l1 ? sign(error) + head.tilt : error);
    return pull * vec2(error, (l1 ? 1 : 2) * value.y);
}

#endif
