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

const float SIGMOID_LIMIT = 40;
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

// The activation's value and its slope.
vec2 squash(Output head, float z) {
    if (!ANY_SQUASHED) return vec2(z, 1);
    float odds = exp(-clamp(head.gain * z, -SIGMOID_LIMIT, SIGMOID_LIMIT));
    float sigmoid = 1 / (1 + odds);
    vec2 squashed = head.gain * vec2(sigmoid, head.gain * sigmoid * sigmoid * odds);
    return head.gain == 0 ? vec2(z, 1) : squashed + vec2(1 - head.gain, 0);
}

float prediction(Output head, float z) {
    float value = squash(head, z).x;
    if (NATIVE_TANH && ANY_SQUASHED) {  // As exact as the fp16 that z came in, and half the work.
        float half_gain = head.gain / 2;
        value = head.gain == 0 ? z : half_gain * float(tanh(Scalar(half_gain * z))) + 1 - half_gain;
    }
    return value * head.scale + head.offset;
}

// The loss and its gradient with respect to z.
vec2 loss_and_gradient(Output head, uint record, float z) {
    vec2 value = squash(head, z);
    float target = (record_value(record, head.target_column) - head.offset) * head.inverse_scale;
    float error = value.x - target;
    float divisor = clamp(record_value(record, IMPORTANCE_COLUMN), IMPORTANCE_LOW, IMPORTANCE_HIGH);
    float weight = (head.flags & IMPORTANCE_FLAG) != 0 ? head.weight / divisor : head.weight;
    bool l1 = ANY_L1 && (head.flags & L1_FLAG) != 0;
    vec2 result = weight * (l1 ? vec2(error, 1) * (sign(error) + head.tilt) : vec2(error, 2) * error);
    // The sigmoid's clamp must not hide a network that has overflowed.
    return vec2(abs(z) < 3e38 ? result.x : uintBitsToFloat(0x7F800000), result.y * value.y);
}

#endif
