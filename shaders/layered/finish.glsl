// What follows a layer's product, on the way from its sums to the target.
// The includer declares the sums and how they lie in the tile.
#ifndef FINISH_GLSL
#define FINISH_GLSL

#include "layered/saturate.glsl"

layout(binding = 2) restrict buffer Target { Run target[]; };
layout(binding = 3) restrict buffer KeptSums { Run kept_sums[]; };

bool in_target(uvec2 at) {
    return at.x < n_columns && at.y < n_rows;
}

uint run_index(uvec2 at) {
    return at.y * (n_columns / RUN) + at.x / RUN;
}

// What activation_slope takes. Callers read several before they write, so that the loads overlap.
Run read_slope_input(uvec2 at) {
    if (JOB != BACKWARD || !ACTIVATED || !in_target(at)) return Run(0);
    return KEEP_SUMS ? kept_sums[run_index(at)] : target[run_index(at)];
}

Pair finish_pair(Pair sum, Pair slope_input) {
    if (JOB == FORWARD) return ACTIVATED ? activate(sum) : sum;
    return ACTIVATED ? saturate(sum) * activation_slope(slope_input) : saturate(sum);
}

void finish_run(uvec2 at, Run run, Run slope_input) {
    if (!in_target(at)) return;
    if (JOB == FORWARD && KEEP_SUMS) kept_sums[run_index(at)] = run;
#ifdef MATRIX
    [[unroll]] for (uint i = 0; i < 4; i++) {
        run[i] = packFloat2x16(finish_pair(unpackFloat2x16(run[i]), unpackFloat2x16(slope_input[i])));
    }
#else
    run = Run(finish_pair(run.xy, slope_input.xy), finish_pair(run.zw, slope_input.zw));
#endif
    target[run_index(at)] = run;
}

#ifdef MATRIX
// A matrix's own store writes 4 bytes an invocation, so each band of fragments passes through
// shared memory and leaves in whole runs.
void finish_layer(uvec2 corner) {
    const uint N_RUNS = BAND_ROWS * TILE_COLUMNS / RUN;
    const uint N_TURNS = (N_RUNS + WORKGROUP_SIZE - 1) / WORKGROUP_SIZE;
    [[unroll]] for (uint i = 0; i < FRAGMENTS_DOWN; i++) {
        uvec2 band = corner + uvec2(0, i * BAND_ROWS);
        Run slope_inputs[N_TURNS];
        [[unroll]] for (uint turn = 0; turn < N_TURNS; turn++) {
            slope_inputs[turn] = read_slope_input(band + run_place(turn, TILE_COLUMNS));
        }
        [[unroll]] for (uint j = 0; j < FRAGMENTS_ACROSS; j++) {
            uint cell = row_in_tile(0) * RIGHT_STRIDE + column_in_tile(j) / CELL;
            store_block(Block(sums[i][j]), cell, RIGHT_STRIDE);
        }
        barrier();
        [[unroll]] for (uint turn = 0; turn < N_TURNS; turn++) {
            uvec2 at = run_place(turn, TILE_COLUMNS);
            if (!has_run(N_RUNS)) continue;
            finish_run(band + at, tile[at.y * RIGHT_STRIDE + at.x / CELL], slope_inputs[turn]);
        }
        barrier();
    }
}
#else
void finish_layer(uvec2 corner) {
    [[unroll]] for (uint i = 0; i < FRAGMENTS_DOWN; i++) {
        [[unroll]] for (uint j = 0; j < FRAGMENTS_ACROSS; j++) {
            uvec2 at = corner + uvec2(column_in_tile(j), row_in_tile(i));
            Block slope_inputs;
            [[unroll]] for (uint row = 0; row < M; row++) {
                slope_inputs[row] = read_slope_input(at + uvec2(0, row));
            }
            [[unroll]] for (uint row = 0; row < M; row++) {
                finish_run(at + uvec2(0, row), sums[i][j][row], slope_inputs[row]);
            }
        }
    }
}
#endif

#endif
