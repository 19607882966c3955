/* Named tensors in the safetensors format: weights, checkpoints and test data. */
#pragma once

#include "base/arena.h"
#include "base/file.h"
#include "formats/dtype.h"

#define RFNN_SAFETENSORS_MAX_RANK 8

typedef struct rfnn_safetensor {
    const char *name;
    rfnn_dtype type;
    int rank;
    size_t shape[RFNN_SAFETENSORS_MAX_RANK];
    size_t count;     /* the product of the shape; the writer ignores it */
    const void *data; /* row-major, and in a file not always aligned */
} rfnn_safetensor;

typedef struct rfnn_safetensors_note {
    const char *key, *text;
} rfnn_safetensors_note;

typedef struct rfnn_safetensors {
    const char *path;
    const rfnn_safetensor *tensors; /* [tensor_count], in bytewise name order */
    size_t tensor_count;
    struct json_t *header;
    rfnn_bytes bytes;
    rfnn_arena arena;
} rfnn_safetensors;

/* Reads the file and checks that every tensor lies inside it. */
bool rfnn_safetensors_open(const char *path, rfnn_safetensors *file, rfnn_error *error);
/* The same for bytes that outlast `file`. `path` only names them. */
bool rfnn_safetensors_open_memory(const char *path, rfnn_bytes bytes, rfnn_safetensors *file,
                                  rfnn_error *error);
void rfnn_safetensors_close(rfnn_safetensors *file); /* accepts a zeroed one */

/* NULL if absent. The results last until the file is closed. */
const rfnn_safetensor *rfnn_safetensors_find(const rfnn_safetensors *file, const char *name);
const char *rfnn_safetensors_metadata(const rfnn_safetensors *file, const char *key);

/* Fills `values` [tensor->count]. */
void rfnn_safetensors_copy(const rfnn_safetensor *tensor, float *values);

/* Find and copy in one; fails unless the tensor is there with exactly `count` elements. */
bool rfnn_safetensors_read(const rfnn_safetensors *file, const char *name, float *values,
                           size_t count, rfnn_error *error);

/* Atomic. Names and notes must be UTF-8. The same arguments give the same bytes. */
bool rfnn_safetensors_write(const char *path, const rfnn_safetensor *tensors, size_t tensor_count,
                            const rfnn_safetensors_note *notes, size_t note_count,
                            rfnn_error *error);
