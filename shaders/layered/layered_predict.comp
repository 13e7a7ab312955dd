// From the last layer's sums to float[record][N_OUTPUTS].
// variant matrix: MATRIX
// variant portable:
#version 450
#extension GL_GOOGLE_include_directive : require

#include "layered/rows.glsl"
#include "field/loss.glsl"

layout(binding = 9) restrict writeonly buffer Predictions { float predictions[]; };

void main() {
    uint column = own_column(N_OUTPUTS), first_row = own_first_row(N_OUTPUTS);
    Output head = load_output(column);
    for (uint row = first_row; row < min(first_row + ROWS_EACH, n_records); row++) {
        predictions[(first_in_batch + row) * N_OUTPUTS + column] = prediction(head, values[row * width + column]);
    }
}
