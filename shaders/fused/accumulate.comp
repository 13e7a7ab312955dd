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
#include "fused/backward.glsl"
#include "field/loss.glsl"

// Gradients are multiplied by this to keep small ones clear of fp16's floor. Adam divides it out.
layout(constant_id = 40) const float GRADIENT_SCALE = 1;

// Pairs of a loss sum and a number of records that were really processed.
const uint TALLIES_PER_WORKGROUP = 2;
layout(binding = 9) restrict writeonly buffer Tallies { float tallies[]; };

Output held_output;

Output fetch_output() {
    return load_output(scalar_share(N_OUTPUTS).column);
}

vec2 row_loss_and_gradient(Output head, uint row, uint column, bool in_batch) {
    vec2 result = loss_and_gradient(head, row, float(tile[cell(N_LAYERS, row, column)]));
    return in_batch ? result : vec2(0);
}

vec2 replace_outputs_by_gradients(uint first_row) {
    Share share = scalar_share(N_OUTPUTS);
    Output head = HOLD_TABLES ? held_output : fetch_output();
    uint n_rows = min(TILE, n_records - first_row);
    vec2 tally = vec2(0, gl_LocalInvocationIndex == 0 ? n_rows : 0);
    FOR_OWN_ROWS(row, share, vec2, result, row_loss_and_gradient(head, row, share.column, row < n_rows), {
        tally.x += result.x;
        tile[cell(N_LAYERS, row, share.column)] = Scalar(result.y * GRADIENT_SCALE);
    })
    barrier();
    return tally;
}

// The records' room is free by now. Few invocations share the sums, to spare barriers.
void store_tally(vec2 tally) {
    uint self = gl_LocalInvocationIndex;
    tile_records[2 * self] = tally.x;
    tile_records[2 * self + 1] = tally.y;
    barrier();
    if (self >= 2 * TALLIES_PER_WORKGROUP) return;
    float sum = 0;
    for (uint i = self; i < 2 * WORKGROUP_SIZE; i += 2 * TALLIES_PER_WORKGROUP) sum += tile_records[i];
    tallies[gl_WorkGroupID.x * 2 * TALLIES_PER_WORKGROUP + self] = sum;
}

void main() {
    prepare_forward(gl_WorkGroupID.x * TILE);
    prepare_backward();
    held_output = fetch_output();
    vec2 tally = vec2(0);
    for (uint row = gl_WorkGroupID.x * TILE; row < n_records; row += gl_NumWorkGroups.x * TILE) {
        load_inputs(row);
        FOR_EACH_LAYER(forward_layer(layer))
        tally += replace_outputs_by_gradients(row);
        backward(next_row(row));
    }
    FOR_EACH_LAYER(store_partial_gradients(layer))
    store_tally(tally);
}
