// The layers of the forward pass, with every level passing through shared memory.
#ifndef LAYERS_GLSL
#define LAYERS_GLSL

#include "fused/product.glsl"

Sums held_biases[N_LAYERS];
// By level. Kept for the backward pass only if SLOPE_NEEDS_INPUT.
Block activation_inputs[N_LAYERS + 1][MAX_ROWS];

Sums fetch_biases(uint layer) {
    return load_biases(first_bias(layer) + describe(layer, FORWARD).share.column * N);
}

void prepare_layer(uint layer) {
    if (HOLD_TABLES) held_biases[layer] = fetch_biases(layer);
    load_resident_weights(layer, FORWARD);
    if (TRAINING) load_resident_weights(layer, BACKWARD);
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

#endif
