// Who in a workgroup does what.
#ifndef SHARE_GLSL
#define SHARE_GLSL

#include "fused/tile.glsl"

// Two invocations that load the same vec4 of weights cost no more than one.
#ifdef MATRIX
const uint COLUMN_RUN = 1;
#else
const uint COLUMN_RUN = 2;
#endif

// One worker's share of a table: it keeps to one column, and takes every step-th row.
// Workers are units for fragments and invocations for scalars. There are at least n_columns.
struct Share {
    uint column;
    uint first_row;
    uint step;
    uint n_rows;
    bool works;
};

// `run` neighbouring workers share a column, and so the loads of its weights.
Share share_of(uint worker, uint n_workers, uint n_rows, uint n_columns, uint run) {
    uint step = n_workers / n_columns;
    if (step % run != 0) run = 1;
    uint first_row = worker / (run * n_columns) * run + worker % run;
    // Each test starts with constants that remove it when the work divides evenly.
    bool works = (n_workers % n_columns == 0 && step <= n_rows) || first_row < min(step, n_rows);
    return Share(worker / run % n_columns, first_row, step, n_rows, works);
}

#define fragment_share(n_rows, n_columns) share_of(UNIT, N_UNITS, n_rows, n_columns, COLUMN_RUN)
#define scalar_share(n_columns) share_of(gl_LocalInvocationIndex, WORKGROUP_SIZE, TILE, max(n_columns, 1), 1)

uint n_turns(Share share) {
    return (share.n_rows + share.step - 1) / share.step;
}

bool is_full(Share share, uint turn) {
    return turn == 0 || (turn + 1) * share.step <= share.n_rows;
}

// For a worker that works.
bool owns(Share share, uint turn) {
    return is_full(share, turn) || share.first_row + turn * share.step < share.n_rows;
}

// A row that is safe to read even on a turn that the worker does not own, so loads need no branch.
uint row_of(Share share, uint turn) {
    uint row = share.first_row + turn * share.step;
    return is_full(share, turn) ? row : min(row, share.n_rows - 1);
}

#endif
