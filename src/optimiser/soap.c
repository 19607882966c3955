#include "optimiser/soap.h"

#include <string.h>

/* Of a side's covariance or basis; 0 if that side is not rotated. */
static size_t square_floats(int side) {
    return side == 1 || side > RFNN_SOAP_MAX_SIDE ? 0 : (size_t)side * rfnn_padded_stride(side);
}

static size_t scratch_floats(int rows, int columns) {
    const size_t square = RFNN_MAX(square_floats(rows), square_floats(columns));
    return square ? RFNN_MAX(square, (size_t)rfnn_padded_stride(rows) * rfnn_padded_stride(columns))
                  : 0;
}

size_t rfnn_soap_floats(int rows, int columns) {
    return 2 * (square_floats(rows) + square_floats(columns)) + 3 * scratch_floats(rows, columns);
}

rfnn_soap rfnn_soap_new(int rows, int columns, const rfnn_kernel_set *kernels, float *memory) {
    rfnn_soap soap = {.kernels = kernels, .rows = rows, .columns = columns};
    for (int s = 0; s < 2; s++) {
        const int side = s ? columns : rows;
        if (!square_floats(side))
            continue;
        soap.covariances[s] = (rfnn_padded){side, side, memory};
        soap.bases[s] = (rfnn_padded){side, side, memory + square_floats(side)};
        memory += 2 * square_floats(side);
        for (int i = 0; i < side; i++)
            soap.bases[s].data[i * rfnn_padded_stride(side) + i] = 1;
    }
    soap.scratch_floats = scratch_floats(rows, columns);
    for (size_t i = 0; i < RFNN_COUNT(soap.scratch); i++)
        soap.scratch[i] = memory + i * soap.scratch_floats;
    return soap;
}

/* Element (r, c) is values[r * row_step + c * column_step]. */
typedef struct view {
    const float *values;
    int rows, columns, row_step, column_step;
} view;

static view view_of(rfnn_padded m) {
    return (view){m.data, m.rows, m.columns, rfnn_padded_stride(m.columns), 1};
}

static view transposed(view v) {
    return (view){v.values, v.columns, v.rows, v.column_step, v.row_step};
}

/* Either the view's rows or its columns must be contiguous. */
static rfnn_padded pad(const rfnn_soap *soap, view v, float *room) {
    const int stride = rfnn_padded_stride(v.columns);
    if (stride > v.columns)
        memset(room, 0, sizeof(float) * v.rows * stride);
    if (v.column_step != 1)
        soap->kernels->transpose(v.values, v.column_step, v.columns, v.rows, room, stride);
    else
        for (int r = 0; r < v.rows; r++)
            memcpy(room + r * stride, v.values + r * v.row_step, sizeof(float) * v.columns);
    return (rfnn_padded){v.rows, v.columns, room};
}

static rfnn_padded multiply(const rfnn_soap *soap, view a, rfnn_padded b, float *room) {
    soap->kernels->multiply(&(rfnn_cpu_matmul){a.values, a.row_step, a.column_step, b.data, room,
                                               a.rows, a.columns, rfnn_padded_stride(b.columns)});
    return (rfnn_padded){a.rows, b.columns, room};
}

void rfnn_soap_observe(const rfnn_soap *soap, const float *gradient, float keep) {
    view g = {gradient, soap->rows, soap->columns, soap->columns, 1};
    for (int s = 0; s < 2; s++, g = transposed(g)) {
        const rfnn_padded covariance = soap->covariances[s];
        if (covariance.data)
            soap->kernels->add_covariance(pad(soap, transposed(g), soap->scratch[0]).data,
                                          g.columns, g.rows, keep, covariance.data);
    }
}

void rfnn_soap_rotate(const rfnn_soap *soap, float *values, bool back) {
    view result = {values, soap->rows, soap->columns, soap->columns, 1};
    const rfnn_padded left = soap->bases[0], right = soap->bases[1];
    if (!left.data && !right.data)
        return;
    const rfnn_padded turn =
        back || !right.data ? right : pad(soap, transposed(view_of(right)), soap->scratch[0]);
    rfnn_padded m = right.data ? multiply(soap, result, turn, soap->scratch[1])
                               : pad(soap, result, soap->scratch[1]);
    if (left.data)
        m = multiply(soap, back ? transposed(view_of(left)) : view_of(left), m, soap->scratch[2]);
    for (int r = 0; r < m.rows; r++)
        memcpy(values + r * m.columns, m.data + r * rfnn_padded_stride(m.columns),
               sizeof(float) * m.columns);
}

void rfnn_soap_refresh(const rfnn_soap *soap) {
    for (int s = 0; s < 2; s++) {
        const rfnn_padded basis = soap->bases[s], covariance = soap->covariances[s];
        const int stride = rfnn_padded_stride(basis.rows);
        float trace = 0;
        for (int i = 0; i < basis.rows; i++)
            trace += covariance.data[i * stride + i];
        if (!(trace > 1e-20F))
            continue;
        /* A ridge keeps the rows independent in single precision, whatever the rank. */
        const float *product = multiply(soap, view_of(basis), covariance, soap->scratch[0]).data;
        for (int i = 0; i < basis.rows * stride; i++)
            basis.data[i] = product[i] / trace + 1e-4F * basis.data[i];
        soap->kernels->orthonormalise(basis.data, basis.rows);
    }
}
