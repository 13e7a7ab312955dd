// Forward, loss and backward for a batch. Persistent workgroups loop over its tiles.
// variant matrix: MATRIX FLOAT_ATOMICS
// variant matrix_integer_atomics: MATRIX
// variant matrix_written_out: MATRIX FLOAT_ATOMICS WRITTEN_OUT
// variant matrix_integer_atomics_written_out: MATRIX WRITTEN_OUT
// variant portable: FLOAT_ATOMICS
// variant portable_integer_atomics:
#version 450
#extension GL_GOOGLE_include_directive : require

#define TRAINING true
#define Addend vec2
#include "fused/backward.glsl"
#include "field/loss.glsl"
#include "workgroup_sum.glsl"

// Gradients are multiplied by this to keep small ones clear of fp16's floor. Adam divides it out.
layout(constant_id = 40) const float GRADIENT_SCALE = 1;

// Each workgroup's loss sum, and the number of records that it really processed.
layout(binding = 9) restrict writeonly buffer Tallies { vec2 tallies[]; };

vec2 replace_outputs_by_gradients(uint first_row) {
    Share share = scalar_share(N_OUTPUTS);
    Output head = load_output(share.column);
    vec2 tally = vec2(0);
    [[unroll]] for (uint turn = 0; turn < n_turns(share); turn++) {
        uint row = row_of(share, turn), at = cell(N_LAYERS, row, share.column);
        float z = owns(share, turn) ? float(tile[at]) : 0;
        vec2 result = loss_and_gradient(head, record_at(first_row, row), z);
        if (!owns(share, turn)) continue;
        bool in_batch = first_row + row < n_records;
        tile[at] = Scalar(in_batch ? result.y * GRADIENT_SCALE : 0);
        if (in_batch) tally += vec2(result.x, share.column == 0);
    }
    barrier();
    return tally;
}

void main() {
    begin_tiles();
    FOR_EACH_LAYER(clear_gradients);
    vec2 tally = vec2(0);
    for (uint row = gl_WorkGroupID.x * TILE; row < n_records; row += gl_NumWorkGroups.x * TILE) {
        forward(row);
        tally += replace_outputs_by_gradients(row);
        backward(row);
    }
    FOR_EACH_LAYER(store_partial_gradients);
    sum_over_workgroup(tally, 1);
    if (gl_LocalInvocationIndex == 0) tallies[gl_WorkGroupID.x] = workgroup_sums[0];
}
