/* The text of a shader, as it is written. When memory runs out, `failed` is set and every call goes
 * on with empty texts, so that a generator checks once, at its end. */
#ifndef RFNN_BACKENDS_GPU_LISTING_H
#define RFNN_BACKENDS_GPU_LISTING_H

#include "base/arena.h"

typedef struct rfnn_listing {
    rfnn_arena *arena;
    char *text;
    size_t length, capacity;
    bool failed;
} rfnn_listing;

void rfnn_listing_put(rfnn_listing *listing, const char *format, ...) RFNN_PRINTF(2);
const char *rfnn_listing_text(const rfnn_listing *listing); /* never NULL */

/* A piece of text in the listing's arena, which is not added to it. */
const char *rfnn_phrase(rfnn_listing *listing, const char *format, ...) RFNN_PRINTF(2);

/* The exact value, in GLSL, HLSL and CUDA alike, whatever the locale is. */
#define RFNN_LITERAL_BYTES 32
const char *rfnn_literal(float value, char text[RFNN_LITERAL_BYTES]);

/* The text of kernels/NAME, in this folder or a back end's. The build embeds them. */
const char *rfnn_kernel_text(const char *name);

#endif
