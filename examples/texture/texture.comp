// The three passes that learn a picture and draw it. texture.c exports texture.glsl, and runs them.
#version 450
#extension GL_GOOGLE_include_directive : require
#extension GL_EXT_control_flow_attributes : require
layout(local_size_x = 64) in;

#define texture_BUFFER binding = 0
#define texture_LOSSES binding = 1
#define texture_TRAINING
#define texture_LOOP [[dont_unroll]] // Mesa's software driver is several times faster so
#include "texture.glsl"

layout(binding = 2) buffer Texels { float texels[]; }; // red, green and blue

const uint TRAIN = 0, UPDATE = 1, DRAW = 2;
layout(constant_id = 0) const uint pass = TRAIN;

// As `settings` in texture.c.
layout(push_constant) uniform Settings { uint width, height, batch; float learning_rate; };

// As in texture.c, so that the CPU learns from the same texels.
uint random_texel(uint number) {
    for (int i = 0; i < 3; i++) number = (number ^ (number >> 15)) * 0x9e3779b1u + 1u;
    return (number ^ (number >> 15)) % (width * height);
}

float[2] place_of(uint texel) {
    return float[]((texel % width + 0.5) / width, (texel / width + 0.5) / height);
}

void main() {
    uint thread = gl_GlobalInvocationID.x;
    if (pass == TRAIN) {
        uint texel = random_texel(texture_steps() * batch + thread);
        float target[3] = {texels[3 * texel], texels[3 * texel + 1], texels[3 * texel + 2]};
        float losses[texture_COMPONENTS];
        texture_train(place_of(texel), target, losses);
        texture_accumulate(losses, texture_loss_config(texture_COMPONENTS, 0));
    } else if (pass == UPDATE) {
        texture_update(thread, texture_adam_of(learning_rate));
    } else if (thread < width * height) {
        float colour[3];
        texture_forward(place_of(thread), colour);
        for (uint c = 0; c < 3; c++) texels[3 * thread + c] = colour[c];
    }
}
