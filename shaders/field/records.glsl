// A batch of records, and the columns of it that go straight into the MLP.
// Layout: float[record][N_COLUMNS].
#ifndef RECORDS_GLSL
#define RECORDS_GLSL

layout(constant_id = 11) const uint N_COLUMNS = 1;
layout(constant_id = 12) const uint N_PLAIN_INPUTS = 1;

struct PlainInput {
    uint column;
    float scale;
    float offset;
};

layout(binding = 0) restrict readonly buffer Records { float records[]; };
layout(binding = 1) restrict readonly buffer PlainInputs { uvec4 plain_inputs[]; };

// Tables are read as whole vectors, because drivers load a struct one member at a time.
PlainInput load_plain_input(uint index) {
    uvec4 words = plain_inputs[index];
    return PlainInput(words.x, uintBitsToFloat(words.y), uintBitsToFloat(words.z));
}

// The fused kernels read a copy of one tile's records, which they number from 0.
#ifndef RECORD_AT
#define RECORD_AT(index) records[index]
#endif

float record_value(uint record, uint column) {
    return RECORD_AT(record * N_COLUMNS + column);
}

float plain_input_value(PlainInput source, uint record) {
    return record_value(record, source.column) * source.scale + source.offset;
}

#endif
