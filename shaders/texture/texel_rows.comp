// The records of consecutive rows of one level, for decoding. Their targets mean nothing.
#version 450
#extension GL_GOOGLE_include_directive : require

#include "texture/texel_record.glsl"

layout(push_constant) uniform Rows {
    uint level;
    uint first_row;
    uint n_records;
};

void main() {
    uint width = levels[level].size.x;
    stage_inputs(uvec2(own_record() % width, first_row + own_record() / width), level);
    store_staged(n_records);
}
