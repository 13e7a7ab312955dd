// The forward pass for a batch. Writes float[record][N_OUTPUTS].
// variant matrix: MATRIX
// variant matrix_written_out: MATRIX WRITTEN_OUT
// variant portable:
#version 450
#extension GL_GOOGLE_include_directive : require

#define TRAINING false
#include "fused/forward.glsl"

layout(binding = 9) restrict writeonly buffer Predictions { float predictions[]; };

void store_prediction(Output head, uint first_row, uint row, uint column, bool owned) {
    float value = prediction(head, float(tile[cell(N_LAYERS, row, column)]));
    if (owned && first_row + row < n_records) predictions[(first_row + row) * N_OUTPUTS + column] = value;
}

void store_predictions(uint first_row) {
    Share share = scalar_share(N_OUTPUTS);
    Output head = own_output();
    if (!share.works) return;
    IN_FOURS(turn, n_turns(share), store_prediction(
        head, first_row, row_of(share, turn), share.column, owns(share, turn)))
}

void main() {
    prepare_forward();
    for (uint row = gl_WorkGroupID.x * TILE; row < n_records; row += gl_NumWorkGroups.x * TILE) {
        forward(row);
        store_predictions(row);
    }
}
