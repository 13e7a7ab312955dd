// Brings a product's operands from buffers into shared memory, 16 bytes (a Run) at a time.
// Each step is fetched into registers while the step before it is multiplied.
// The includer defines the tile's sizes and the push constants.
#ifndef STAGING_GLSL
#define STAGING_GLSL

// The left tile lies as it does in its buffer: transposed for a gradient of weights.
const uint LEFT_HEIGHT = TRANSPOSED ? TILE_DEPTH : TILE_ROWS;
const uint LEFT_WIDTH = TRANSPOSED ? TILE_ROWS : TILE_DEPTH;

#ifdef MATRIX
// Cooperative matrices load from an array of any type, and count offsets in its elements.
#define Run uvec4
#define Cell uvec4
const uint RUN = 8, CELL = 8;
const Run ONES = Run(0x3C003C00);
#else
#define Run vec4
#define Cell float
const uint RUN = 4, CELL = 1;
const Run ONES = Run(1);
#endif

const uint LEFT_STRIDE = (LEFT_WIDTH + ROW_PADDING) / CELL;
const uint RIGHT_STRIDE = (TILE_COLUMNS + ROW_PADDING) / CELL;
const uint RIGHT_START = LEFT_HEIGHT * LEFT_STRIDE;
const uint N_CELLS = RIGHT_START + TILE_DEPTH * RIGHT_STRIDE;
#ifdef MATRIX
// At the end it holds a band of the result.
shared Cell tile[N_CELLS > BAND_ROWS * RIGHT_STRIDE ? N_CELLS : BAND_ROWS * RIGHT_STRIDE];
#else
shared Cell tile[N_CELLS];
#endif

layout(binding = 0) restrict readonly buffer LeftRuns { Run left_runs[]; };
layout(binding = 1) restrict readonly buffer RightRuns { Run right_runs[]; };

const uint N_LEFT_RUNS = TILE_ROWS * TILE_DEPTH / RUN;
const uint N_RIGHT_RUNS = TILE_DEPTH * TILE_COLUMNS / RUN;
const uint N_LEFT_TURNS = (N_LEFT_RUNS + WORKGROUP_SIZE - 1) / WORKGROUP_SIZE;
const uint N_RIGHT_TURNS = (N_RIGHT_RUNS + WORKGROUP_SIZE - 1) / WORKGROUP_SIZE;
Run next_left[N_LEFT_TURNS], next_right[N_RIGHT_TURNS];

// The column and row of this invocation's run, in a tile `width` scalars wide.
// Sizes are powers of two, so an invocation keeps its column from turn to turn.
uvec2 run_place(uint turn, uint width) {
    uint self = gl_LocalInvocationIndex, n_across = width / RUN;
    return uvec2(self % n_across * RUN, self / n_across + turn * (WORKGROUP_SIZE / n_across));
}

bool has_run(uint n_runs) {
    return n_runs >= WORKGROUP_SIZE || gl_LocalInvocationIndex < n_runs;
}

// `corner` is the tile's first column and row in the result. Past an edge there are zeros,
// except that a transposed left operand goes on in ones, which sum the gradients of biases.
void fetch_step(uvec2 corner, uint k, uint end) {
    [[unroll]] for (uint turn = 0; turn < N_LEFT_TURNS; turn++) {
        uvec2 at = run_place(turn, LEFT_WIDTH) + (TRANSPOSED ? uvec2(corner.y, k) : uvec2(k, corner.y));
        uvec2 size = TRANSPOSED ? uvec2(n_rows, end) : uvec2(end, n_rows);
        next_left[turn] = TRANSPOSED ? ONES : Run(0);
        if (at.x < size.x && at.y < size.y) next_left[turn] = left_runs[at.y * (size.x / RUN) + at.x / RUN];
    }
    [[unroll]] for (uint turn = 0; turn < N_RIGHT_TURNS; turn++) {
        uvec2 at = run_place(turn, TILE_COLUMNS) + uvec2(corner.x, k);
        next_right[turn] = Run(0);
        if (at.x < n_columns && at.y < end) {
            next_right[turn] = right_runs[first_right / RUN + at.y * (n_columns / RUN) + at.x / RUN];
        }
    }
}

void put_run(uint start, uint stride, uvec2 at, Run run) {
    uint cell = start + at.y * stride + at.x / CELL;
#ifdef MATRIX
    tile[cell] = run;
#else
    [[unroll]] for (uint i = 0; i < 4; i++) tile[(cell & ~3u) + i] = run[i];
#endif
}

void stage_step() {
    [[unroll]] for (uint turn = 0; turn < N_LEFT_TURNS; turn++) {
        if (has_run(N_LEFT_RUNS)) put_run(0, LEFT_STRIDE, run_place(turn, LEFT_WIDTH), next_left[turn]);
    }
    [[unroll]] for (uint turn = 0; turn < N_RIGHT_TURNS; turn++) {
        uvec2 at = run_place(turn, TILE_COLUMNS);
        if (has_run(N_RIGHT_RUNS)) put_run(RIGHT_START, RIGHT_STRIDE, at, next_right[turn]);
    }
}

#endif
