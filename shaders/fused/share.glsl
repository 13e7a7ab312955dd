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

// NVIDIA's compiler works out min and max of constants too late to simplify what depends on them.
#define smaller(a, b) ((a) < (b) ? (a) : (b))
#define at_least_one(count) ((count) > 0 ? (count) : 1)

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
    bool works = (n_workers % n_columns == 0 && step <= n_rows) || first_row < smaller(step, n_rows);
    return Share(worker / run % n_columns, first_row, step, n_rows, works);
}

#define fragment_share(n_rows, n_columns) share_of(UNIT, N_UNITS, n_rows, n_columns, COLUMN_RUN)
#define scalar_share(n_columns) share_of(gl_LocalInvocationIndex, WORKGROUP_SIZE, TILE, at_least_one(n_columns), 1)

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

// For a worker that works: a row that is safe to read on any turn, so that loads need no branch.
uint row_of(Share share, uint turn) {
    uint row = share.first_row + turn * share.step;
    return is_full(share, turn) ? row : min(row, share.n_rows - 1);
}

#define LOAD_ROW(nth, row, share, Type, load) \
    Type loaded##nth; { uint row = row_of(share, base + nth); loaded##nth = load; }
#define STORE_ROW(nth, row, share, Type, value, store) \
    if ((n_turns(share) % 4 == 0 || base + nth < n_turns(share)) && owns(share, base + nth)) { \
        uint row = row_of(share, base + nth); \
        Type value = loaded##nth; \
        store; \
    }

// For each of an invocation's rows: `Type value = load; store;`. Four loads go ahead of their
// stores, because a compiler will not move a load past a store that may hit the same place.
#define FOR_OWN_ROWS(row, share, Type, value, load, store) \
    if (share.works) [[unroll]] for (uint base = 0; base < n_turns(share); base += 4) { \
        LOAD_ROW(0, row, share, Type, load) LOAD_ROW(1, row, share, Type, load) \
        LOAD_ROW(2, row, share, Type, load) LOAD_ROW(3, row, share, Type, load) \
        STORE_ROW(0, row, share, Type, value, store) STORE_ROW(1, row, share, Type, value, store) \
        STORE_ROW(2, row, share, Type, value, store) STORE_ROW(3, row, share, Type, value, store) \
    }

#endif
