/* A growing string, for the source of a kernel or shader. When memory runs out, `failed` is set and
 * every call goes on with empty texts, so that a generator checks once, at its end. */
#pragma once

#include "base/arena.h"

typedef struct rfnn_string_builder {
    rfnn_arena *arena;
    char *text;
    size_t length, capacity;
    bool failed;
} rfnn_string_builder;

void rfnn_string_append(rfnn_string_builder *builder, const char *format, ...) RFNN_PRINTF(2);
const char *rfnn_string_text(const rfnn_string_builder *builder); /* never NULL */

/* Formats a string in the builder's arena, and does not append it. */
const char *rfnn_string_format(rfnn_string_builder *builder, const char *format, ...)
    RFNN_PRINTF(2);

uint32_t rfnn_gpu_bits(float value);

/* The exact value, in GLSL, HLSL and CUDA alike, whatever the locale is. */
#define RFNN_LITERAL_BYTES 32
const char *rfnn_literal(float value, char text[RFNN_LITERAL_BYTES]);

/* The text of kernels/NAME, in this folder or a back end's, or of the exported shaders' text/NAME.
 * The build embeds them. NULL if there is none. */
const char *rfnn_kernel_text(const char *name);
