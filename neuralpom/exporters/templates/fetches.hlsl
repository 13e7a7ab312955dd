// Define NEURAL_V_RUNS_UP where images are stored bottom row first, as in Unity.
#ifndef NEURAL_FETCHES_INCLUDED
#define NEURAL_FETCHES_INCLUDED

float4 NeuralSample(SamplerState wrap_sampler, Texture2D map, float2 uv, float level) {
#ifdef NEURAL_V_RUNS_UP
    uv.y = -uv.y;
#endif
    return map.SampleLevel(wrap_sampler, uv, level);
}

float4 NeuralLoad(Texture2D map, int2 texel, int level) {
#ifdef NEURAL_V_RUNS_UP
    uint width, height;
    map.GetDimensions(width, height);
    texel.y = int(height) - 1 - texel.y;
#endif
    return map.Load(int3(texel, level));
}

#endif
