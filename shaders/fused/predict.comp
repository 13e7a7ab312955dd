// The forward pass for a batch. Writes float[record][N_OUTPUTS], and fills up the last vec4.
// variant matrix: MATRIX
// variant matrix_chained: MATRIX CHAINED
// variant matrix_chained_written_out: MATRIX CHAINED WRITTEN_OUT
// variant portable:
#version 450
#extension GL_GOOGLE_include_directive : require

#define TRAINING false
#include "fused/forward.glsl"
#include "field/loss.glsl"

layout(binding = 9) restrict writeonly buffer Predictions { vec4 predictions[]; };

// Four records make N_OUTPUTS whole vec4s. An invocation keeps to one of those, and so to four
// heads, and to the same four cells of every four rows.
Output heads[4];
uvec4 cells;

void prepare_outputs(uint column) {
    [[unroll]] for (uint i = 0; i < 4; i++) {
        uint value = 4 * column + i;
        heads[i] = load_output(value % N_OUTPUTS);
        cells[i] = cell(N_LAYERS, value / N_OUTPUTS, value % N_OUTPUTS);
    }
}

vec4 predict_quad(uint first_row) {
    vec4 quad;
    [[unroll]] for (uint i = 0; i < 4; i++) quad[i] = prediction(heads[i], tile[cells[i] + cell(0, first_row, 0)]);
    return quad;
}

void store_quad(uint index, vec4 quad) {
    if (4 * index < n_records * N_OUTPUTS) predictions[index] = quad;
}

void main() {
    Share share = share_of(gl_LocalInvocationIndex, WORKGROUP_SIZE, TILE / 4, N_OUTPUTS, 1);
    prepare_forward(gl_WorkGroupID.x * TILE);
    prepare_outputs(share.column);
    for (uint row = gl_WorkGroupID.x * TILE; row < n_records; row += gl_NumWorkGroups.x * TILE) {
        load_inputs(row);
        store_fetched_records(next_row(row));
        barrier();
        fetch_ahead(next_row(row));
        FOR_EACH_LAYER(forward_layer(layer))
        FOR_OWN_ROWS(four, share, vec4, quad, predict_quad(4 * four),
            store_quad((row / 4 + four) * N_OUTPUTS + share.column, quad))
    }
}
