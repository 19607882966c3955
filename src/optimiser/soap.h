/* SOAP (Vyas et al., 2024): Adam in the eigenvectors of a matrix gradient's row and column
 * covariances. Features of a small network are strongly correlated, and this undoes that. */
#pragma once

#include "backends/cpu/step.h"

/* A side longer than this keeps its own axes, since rotating it would cost more than the step. */
#define RFNN_SOAP_MAX_SIDE 128

/* Row-major, with each row padded by zeros to whole blocks. */
typedef struct rfnn_padded {
    int rows, columns;
    float *data;
} rfnn_padded;

static inline int rfnn_padded_stride(int columns) {
    return (columns + RFNN_BLOCK - 1) / RFNN_BLOCK * RFNN_BLOCK;
}

typedef struct rfnn_soap {
    const rfnn_kernel_set *kernels;
    int rows, columns;
    /* For the rows, then the columns; no data where a side keeps its axes. A basis holds one
     * eigenvector in each row. */
    rfnn_padded covariances[2], bases[2];
    float *scratch[3];
    size_t scratch_floats; /* of each */
} rfnn_soap;

/* The memory that a matrix needs; 0 if neither of its sides is rotated. */
size_t rfnn_soap_floats(int rows, int columns);

/* `memory` is that many zeros, aligned as an arena's. */
rfnn_soap rfnn_soap_new(int rows, int columns, const rfnn_kernel_set *kernels, float *memory);

/* Adds a gradient [rows][columns] to the covariances, which decay at the rate 1 - `keep`. */
void rfnn_soap_observe(const rfnn_soap *soap, const float *gradient, float keep);

/* Turns values [rows][columns] into the eigenvectors' frame, or back, in place. */
void rfnn_soap_rotate(const rfnn_soap *soap, float *values, bool back);

/* Moves the bases towards the covariances' eigenvectors, by one round of orthogonal iteration. */
void rfnn_soap_refresh(const rfnn_soap *soap);
