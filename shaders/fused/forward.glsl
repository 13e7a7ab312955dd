// The forward pass over one tile: load_inputs, then forward_layer for each layer, which leaves the
// last one's sums at level N_LAYERS. Meanwhile the tiles to come are on their way from memory.
#ifndef FORWARD_GLSL
#define FORWARD_GLSL

#include "fused/inputs.glsl"
#ifdef CHAINED
#include "fused/chain.glsl"
#else
#include "fused/layers.glsl"
#endif

// The first row of the tile that this workgroup takes next.
uint next_row(uint first_row) {
    return first_row + gl_NumWorkGroups.x * TILE;
}

// Once the records from `first_row` are in place, this asks for their latents and for the records
// after them. Loads return in order, so it goes where few others follow.
void fetch_ahead(uint first_row) {
    fetch_features();
    fetch_records(next_row(first_row));
}

// Leaves the first tile ready for load_inputs.
void prepare_forward(uint first_row) {
    fetch_records(first_row);
    prepare_inputs();
    FOR_EACH_LAYER(prepare_layer(layer))
    store_fetched_records(first_row);
    barrier();
    fetch_ahead(first_row);
}

#endif
