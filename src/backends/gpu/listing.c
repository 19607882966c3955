#include "backends/gpu/listing.h"

#include <ctype.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static bool make_room(rfnn_listing *listing, size_t more) {
    if (listing->length + more < listing->capacity)
        return true;
    const size_t capacity = 2 * (listing->length + more) + 256;
    char *text = RFNN_NEW(listing->arena, char, capacity);
    if (!text)
        return false;
    memcpy(text, rfnn_listing_text(listing), listing->length);
    listing->text = text;
    listing->capacity = capacity;
    return true;
}

void rfnn_listing_put(rfnn_listing *listing, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    const int length = vsnprintf(NULL, 0, format, arguments);
    va_end(arguments);
    listing->failed = listing->failed || length < 0 || !make_room(listing, length);
    if (listing->failed)
        return;
    va_start(arguments, format);
    vsnprintf(listing->text + listing->length, (size_t)length + 1, format, arguments);
    va_end(arguments);
    listing->length += length;
}

const char *rfnn_listing_text(const rfnn_listing *listing) {
    return listing->length ? listing->text : "";
}

const char *rfnn_phrase(rfnn_listing *listing, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    const char *text = rfnn_arena_format_list(listing->arena, format, arguments);
    va_end(arguments);
    listing->failed |= !text;
    return text ? text : "";
}

const char *rfnn_literal(float value, char text[RFNN_LITERAL_BYTES]) {
    if (!isfinite(value)) {
        uint32_t bits;
        memcpy(&bits, &value, sizeof bits);
        snprintf(text, RFNN_LITERAL_BYTES, "rfnn_float_of(0x%08xu)", (unsigned)bits);
    } else if (value == truncf(value) && fabsf(value) < 1e9F) {
        snprintf(text, RFNN_LITERAL_BYTES, "%.0f.0f", value);
    } else {
        char local[RFNN_LITERAL_BYTES]; /* with the locale's decimal mark after its first digit */
        snprintf(local, sizeof local, "%.8e", value);
        const int whole = value < 0 ? 2 : 1;
        const char *fraction = local + whole;
        while (!isdigit((unsigned char)*fraction))
            fraction++;
        snprintf(text, RFNN_LITERAL_BYTES, "%.*s.%.12sf", whole, local, fraction);
    }
    return text;
}

const char *rfnn_kernel_text(const char *name) {
    static const struct {
        const char *name, *text;
    } files[] = {
#include "kernel_texts.h"
    };
    for (size_t f = 0; f < RFNN_COUNT(files); f++)
        if (strcmp(files[f].name, name) == 0)
            return files[f].text;
    return NULL;
}
