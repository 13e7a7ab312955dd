// Convolution in up to three dimensions, as ONNX defines it: the weights are not flipped.
// A workgroup makes one block of one output channel. It passes each input channel's tile through
// shared memory. Weights are float[n_outputs][n_group_inputs][TAPS_Z][TAPS_Y][TAPS_X].
#version 450
#extension GL_GOOGLE_include_directive : require
#include "flat_dispatch.glsl"

layout(local_size_x_id = 0) in;
layout(constant_id = 0) const int N_INVOCATIONS = 1;
layout(constant_id = 1) const int BLOCK_X = 1;
layout(constant_id = 2) const int BLOCK_Y = 1;
layout(constant_id = 3) const int BLOCK_Z = 1;
layout(constant_id = 4) const int TAPS_X = 1;
layout(constant_id = 5) const int TAPS_Y = 1;
layout(constant_id = 6) const int TAPS_Z = 1;
layout(constant_id = 7) const int STRIDE_X = 1;
layout(constant_id = 8) const int STRIDE_Y = 1;
layout(constant_id = 9) const int STRIDE_Z = 1;
layout(constant_id = 10) const int DILATION_X = 1;
layout(constant_id = 11) const int DILATION_Y = 1;
layout(constant_id = 12) const int DILATION_Z = 1;
layout(constant_id = 13) const bool TILED = true;  // False if not even one output's tile fits.
layout(constant_id = 14) const bool WRAP = false;
layout(constant_id = 15) const bool CHANNELS_LAST = false;
layout(constant_id = 16) const bool BY_AREA = false;  // See `area_share`.

const int TILE_X = (BLOCK_X - 1) * STRIDE_X + (TAPS_X - 1) * DILATION_X + 1;
const int TILE_Y = (BLOCK_Y - 1) * STRIDE_Y + (TAPS_Y - 1) * DILATION_Y + 1;
const int TILE_Z = (BLOCK_Z - 1) * STRIDE_Z + (TAPS_Z - 1) * DILATION_Z + 1;
const int TILE_SIZE = TILED ? TILE_X * TILE_Y * TILE_Z : 1;

layout(binding = 0) readonly buffer Source { float source[]; };
layout(binding = 1) readonly buffer Weights { float weights[]; };
layout(binding = 2) readonly buffer Biases { float biases[]; };
layout(binding = 3) writeonly buffer Target { float target[]; };

layout(push_constant) uniform Sizes {
    int source_x, source_y, source_z;
    int target_x, target_y, target_z;
    int pad_x, pad_y, pad_z;
    int n_images, n_inputs, n_outputs, n_group_inputs, n_group_outputs;
    int first_row, whole_height;  // With BY_AREA: where the target's band lies in its image.
};

shared float tile[TILE_SIZE];

ivec3 unflatten(int index, ivec3 size) {
    int row = index / size.x, slice = row / size.y;
    return ivec3(index - row * size.x, row - slice * size.y, slice);
}

int flatten(ivec3 at, ivec3 size) {
    return (at.z * size.y + at.y) * size.x + at.x;
}

int element(int image, int channel, int n_channels, ivec3 at, ivec3 size) {
    int volume = size.x * size.y * size.z;
    return CHANNELS_LAST ? (image * volume + flatten(at, size)) * n_channels + channel
                         : (image * n_channels + channel) * volume + flatten(at, size);
}

float fetch(int image, int channel, ivec3 at) {
    ivec3 size = ivec3(source_x, source_y, source_z);
    if (any(greaterThanEqual(uvec3(at), uvec3(size)))) {
        if (!WRAP) return 0.0;
        at = (at + size * ivec3(pad_x, pad_y, pad_z)) % size;  // % is undefined below zero.
    }
    return source[element(image, channel, n_inputs, at, size)];
}

// When `size` texels shrink to max(size / 2, 1), how much of new texel `index` old texel
// 2 * index + tap covers. For an odd size this drifts along the axis, as no fixed weight can.
float area_share(int index, int tap, int size) {
    if (size == 1) return float(tap == 0);
    if ((size & 1) == 0) return tap < 2 ? 0.5 : 0.0;
    return float(tap == 0 ? size / 2 - index : tap == 1 ? size / 2 : index + 1) / float(size);
}

void main() {
    ivec3 block = ivec3(BLOCK_X, BLOCK_Y, BLOCK_Z), taps = ivec3(TAPS_X, TAPS_Y, TAPS_Z);
    ivec3 stride = ivec3(STRIDE_X, STRIDE_Y, STRIDE_Z), tile_size = ivec3(TILE_X, TILE_Y, TILE_Z);
    ivec3 target_size = ivec3(target_x, target_y, target_z);
    ivec3 n_blocks = (target_size + block - 1) / block;

    // Channels change fastest, so that neighbouring workgroups find their input in the cache.
    ivec3 n_jobs = ivec3(n_outputs, n_blocks.x * n_blocks.y * n_blocks.z, n_images);
    ivec3 job = unflatten(int(flat_workgroup()), n_jobs);
    int channel = job.x, image = job.z;
    if (image >= n_images) return;
    ivec3 corner = unflatten(job.y, n_blocks) * block;
    ivec3 local = unflatten(int(gl_LocalInvocationIndex), block), at = corner + local;
    ivec3 origin = corner * stride - ivec3(pad_x, pad_y, pad_z);
    int first_input = channel / n_group_outputs * n_group_inputs;

    float sum = biases[channel];
    for (int member = 0; member < n_group_inputs; member++) {
        int from = first_input + member;
        if (TILED) {
            if (member > 0) barrier();
            for (int start = 0; start < TILE_SIZE; start += N_INVOCATIONS) {
                int i = start + int(gl_LocalInvocationIndex);
                if (i < TILE_SIZE) tile[i] = fetch(image, from, origin + unflatten(i, tile_size));
            }
            barrier();
        }
        int first_weight = (channel * n_group_inputs + member) * TAPS_X * TAPS_Y * TAPS_Z;
        for (int i = 0; i < TAPS_X * TAPS_Y * TAPS_Z; i++) {
            ivec3 tap = unflatten(i, taps);
            ivec3 offset = local * stride + tap * ivec3(DILATION_X, DILATION_Y, DILATION_Z);
            float weight = weights[first_weight + i];
            if (BY_AREA) {
                weight *= area_share(at.x, tap.x, source_x);
                weight *= area_share(first_row + at.y, tap.y, whole_height);
            }
            if (TILED) sum += weight * tile[flatten(offset, tile_size)];
            else sum += weight * fetch(image, from, origin + offset);
        }
    }
    if (all(lessThan(at, target_size))) {
        target[element(image, channel, n_outputs, at, target_size)] = sum;
    }
}
