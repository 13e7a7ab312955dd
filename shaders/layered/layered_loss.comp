// Replaces the last layer's sums by their gradients, and tallies the loss.
// variant matrix: MATRIX
// variant portable:
#version 450
#extension GL_GOOGLE_include_directive : require

#define Addend vec2
#include "layered/rows.glsl"
#include "field/loss.glsl"
#include "workgroup_sum.glsl"

layout(constant_id = 50) const float GRADIENT_SCALE = 1;

// Each workgroup's loss sum and count of records, over all of a batch's chunks.
layout(binding = 9) restrict buffer Tallies { vec2 tallies[]; };

void main() {
    uint column = own_column(N_OUTPUTS), first_row = own_first_row(N_OUTPUTS);
    Output head = load_output(column);
    vec2 tally = vec2(0);
    if (first_row < n_rows) {
        [[unroll]] for (uint i = 0; i < ROWS_EACH; i++) {
            uint row = first_row + i, at = row * width + column;
            vec2 result = loss_and_gradient(head, record_at(row), float(values[at]));
            values[at] = Scalar(row < n_records ? result.y * GRADIENT_SCALE : 0);
            if (row < n_records) tally += vec2(result.x, column == 0);
        }
    }
    sum_over_workgroup(tally, 1);
    if (gl_LocalInvocationIndex != 0) return;
    vec2 earlier = first_in_batch > 0 ? tallies[gl_WorkGroupID.x] : vec2(0);
    tallies[gl_WorkGroupID.x] = workgroup_sums[0] + earlier;
}
