/* Assembles the kernels into the set KERNEL_SET. See vector.h. */
#include "backends/cpu/kernels/functions.h"

#include "backends/cpu/kernels/elementwise.h"
#include "backends/cpu/kernels/rowwise.h"
#include "backends/cpu/kernels/transfer.h"

#include "backends/cpu/kernels/lookup.h"
#include "backends/cpu/kernels/matmul.h"
#include "backends/cpu/kernels/matrices.h"
#include "backends/cpu/kernels/one_row.h"

#include "backends/cpu/kernels/cells.h"
#include "backends/cpu/kernels/convolve.h"
#include "backends/cpu/kernels/filters.h"

static void run_total(const rfnn_cpu_step *step, const rfnn_tile *tile) {
    add_rows(step, tile, tile->totals + step->at);
}

static void run_accumulate(const rfnn_cpu_step *step, const rfnn_tile *tile) {
    add_rows(step, tile, tile->gradient + step->at);
}

#define ELEMENTWISE_ENTRY(op, arity, result) [RFNN_OP_##op] = run_##op,

static void (*const kernels[])(const rfnn_cpu_step *,
                               const rfnn_tile *) = {[RFNN_OP_GATHER] = run_gather,
                                                     [RFNN_OP_SCATTER] = run_scatter,
                                                     [RFNN_OP_SUM] = run_sum,
                                                     [RFNN_OP_SOFTMAX] = run_softmax,
                                                     [RFNN_OP_NORMALIZE] = run_normalize,
                                                     [RFNN_OP_LINEAR] = run_linear,
                                                     [RFNN_OP_TOTAL] = run_total,
                                                     [RFNN_OP_ACCUMULATE] = run_accumulate,
                                                     [RFNN_OP_OUTER] = run_outer,
                                                     [RFNN_OP_LOOKUP] = run_lookup,
                                                     [RFNN_OP_SAMPLE] = run_sample,
                                                     [RFNN_OP_DEPOSIT] = run_defer,
                                                     [RFNN_OP_SPLAT] = run_defer,
                                                     [RFNN_STEP_EPILOGUE] = run_epilogue,
                                                     [RFNN_STEP_LOAD] = run_load,
                                                     [RFNN_STEP_STORE] = run_store,
                                                     [RFNN_STEP_COPY] = run_COPY,
                                                     [RFNN_STEP_FMA] = run_FMA,
                                                     ELEMENTWISE(ELEMENTWISE_ENTRY)};

static void run(const rfnn_cpu_step *steps, size_t count, rfnn_results wanted,
                const rfnn_tile *tile) {
    const unsigned host_mode = enter_float_mode();
    for (size_t s = 0; s < count; s++)
        if (steps[s].needed_by & wanted)
            kernels[steps[s].kind](&steps[s], tile);
#ifdef STREAM
    if (tile->streams && tile->last)
        _mm_sfence();
#endif
    leave_float_mode(host_mode);
}

const rfnn_kernel_set KERNEL_SET = {.name = KERNEL_NAME,
                                    .panel_rows = PANEL_ROWS,
                                    .run = run,
                                    .run_one_row = run_one_row,
                                    .transpose = transpose,
                                    .multiply = multiply_matrices,
                                    .add_covariance = add_covariance,
                                    .orthonormalise = orthonormalise,
                                    .saturate = saturate,
                                    .convolve = convolve,
                                    .repack = repack};
