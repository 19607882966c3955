// Marches each pixel's ray through the field, front to back, a few samples a dispatch.
#version 450
#extension GL_GOOGLE_include_directive : require
layout(local_size_x = 64) in;

layout(binding = 0) readonly buffer Block { float block[]; };
layout(binding = 1) readonly buffer Weights { float weights[]; };
layout(binding = 2) buffer Picture { vec4 pixels[]; }; // colour, and how much of the ray is used up

// As `camera` in render.c.
layout(push_constant) uniform Camera {
    vec4 eye, ahead, right, up;
    uint width, height, first_sample, samples, all_samples;
    float top_gy, decades;
};

#define field_BLOCK(i) block[i]
#define field_WEIGHT(i) weights[i]
#define field_NO_ANSWER 0.0
#include "field.glsl"

// Dark violet through red to pale yellow; lightness rises all the way.
vec3 colour_of(float level) {
    vec3 colour = mix(vec3(0.03, 0.02, 0.22), vec3(0.35, 0.03, 0.42), clamp(4.0 * level, 0.0, 1.0));
    colour = mix(colour, vec3(0.85, 0.10, 0.12), clamp(4.0 * level - 1.0, 0.0, 1.0));
    colour = mix(colour, vec3(1.00, 0.50, 0.02), clamp(4.0 * level - 2.0, 0.0, 1.0));
    return mix(colour, vec3(1.00, 1.00, 0.70), clamp(4.0 * level - 3.0, 0.0, 1.0));
}

void main() {
    uint pixel = gl_GlobalInvocationID.x;
    if (pixel >= width * height) return;
    vec2 screen = (vec2(pixel % width, pixel / width) + 0.5 - 0.5 * vec2(width, height)) / height;
    vec3 ray = normalize(ahead.xyz + screen.x * right.xyz - screen.y * up.xyz);

    // Where the ray enters and leaves the box, which runs from 0 to 1 in the field's places.
    vec3 start = field_place(eye.xyz), slope = (field_place(eye.xyz + 100.0 * ray) - start) / 100.0;
    vec3 near = min(-start / slope, (1.0 - start) / slope), far = max(-start / slope, (1.0 - start) / slope);
    float enters = max(near.x, max(near.y, near.z)), leaves = min(far.x, min(far.y, far.z));
    float stride = (leaves - enters) / all_samples;
    float jitter = fract(52.9829 * fract(dot(vec2(pixel % width, pixel / width), vec2(0.06711, 0.00584))));

    vec4 sum = first_sample == 0 ? vec4(0.0) : pixels[pixel];
    for (uint i = first_sample; i < first_sample + samples && stride > 0.0 && sum.a < 0.99; i++) {
        field_values here = field_evaluate(eye.xyz + (enters + (i + jitter) * stride) * ray);
        float level = clamp(1.0 + log(max(here.air_kerma, 1e-30) / top_gy) / log(10.0) / decades, 0.0, 1.0);
        float density = here.solid != 0.0 ? 5.0 : 0.25 + 14.0 * pow(level, 4.0);
        float share = (1.0 - exp(-density * stride * length(slope))) * (1.0 - sum.a);
        sum += share * vec4(here.solid != 0.0 ? vec3(0.45, 0.6, 0.65) : colour_of(level), 1.0);
    }
    pixels[pixel] = sum;
}
