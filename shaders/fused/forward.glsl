// The forward pass over one tile: from records to the last layer's sums, at level N_LAYERS.
#ifndef FORWARD_GLSL
#define FORWARD_GLSL

#include "fused/inputs.glsl"
#include "fused/product.glsl"
#include "field/loss.glsl"

Sums held_biases[N_LAYERS];
Output held_output;
// By level. Kept for the backward pass only if SLOPE_NEEDS_INPUT.
Block activation_inputs[N_LAYERS + 1][MAX_ROWS];

Sums fetch_biases(uint layer) {
    return load_biases(first_bias(layer) + describe(layer, FORWARD).share.column * N);
}

Output fetch_output() {
    return load_output(scalar_share(N_OUTPUTS).column);
}

Output own_output() {
    return HOLD_TABLES ? held_output : fetch_output();
}

void prepare_layer(uint layer) {
    if (HOLD_TABLES) held_biases[layer] = fetch_biases(layer);
    load_resident_weights(layer, FORWARD);
    if (TRAINING) load_resident_weights(layer, BACKWARD);
}

void prepare_forward() {
    fetch_records(gl_WorkGroupID.x * TILE);
    prepare_inputs();
    held_output = fetch_output();
    FOR_EACH_LAYER(prepare_layer);
}

void store_activations(uint layer, uint turn) {
    Product product = describe(layer, FORWARD);
    Block block = Block(results[turn]);
    if (layer < N_HIDDEN) {
        if (TRAINING && SLOPE_NEEDS_INPUT) activation_inputs[layer + 1][turn] = block;
        block = activate(block);
    }
    if (owns(product.share, turn)) store_block(block, result_cell(product, turn), STRIDE);
}

void forward_layer(uint layer) {
    Product product = describe(layer, FORWARD);
    multiply(layer, FORWARD, HOLD_TABLES ? held_biases[layer] : fetch_biases(layer));
    if (!TRAINING && layer > 0) barrier();  // The results replace what was read.
    if (join_slices(product)) {
        FOR_EACH_TURN(turn, product, store_activations(layer, turn))
    }
    barrier();
}

void forward(uint first_row) {
    store_fetched_records(first_row);
    if (N_CHANNELS > 0) load_features(first_row);
    if (N_PLAIN_INPUTS > 0) load_plain_inputs();
    barrier();
    // Loads return in order, so these go where few others follow them.
    if (!TRAINING) fetch_next_records(first_row);
    FOR_EACH_LAYER(forward_layer);
}

#endif
