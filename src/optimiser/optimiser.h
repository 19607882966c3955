/* The weights of a module or a field model, and the rule that updates them: AdamW (Loshchilov and
 * Hutter, 2019) on a clipped gradient, or SOAP, which is AdamW in a rotated frame (soap.h).
 *
 * On a GPU the updates run there, and the arrays here fall behind until they are fetched. */
#pragma once

#include "backends/gpu/queue.h"
#include "optimiser/soap.h"

#define RFNN_MAX_GRADIENT_NORM 1e15 /* its square must fit a float */

typedef struct rfnn_optimiser_options {
    float beta1, beta2, epsilon;
    float weight_decay; /* of matrices only */
    float max_norm;     /* of the whole gradient */
    bool soap;
    /* Tables have a learning rate of their own, and an entry without a gradient is not updated. */
    bool sparse_tables;
    double average_decay;        /* for each step; 0: keep no average */
    bool half;                   /* the network gets its weights rounded to float16 */
    const char *kernels;         /* the CPU's, for SOAP; NULL for the best */
    const rfnn_threads *threads; /* may be NULL */
} rfnn_optimiser_options;

typedef struct rfnn_optimiser {
    const rfnn_graph *network; /* names the parts of the flat arrays */
    rfnn_optimiser_options options;
    size_t steps; /* updates applied */
    /* The state is one block, which begins with these arrays of [weight_count] and goes on with
     * SOAP's matrices. `average` may be NULL; it owes nothing to the initial weights. */
    float *weights, *first_moment, *second_moment, *average;
    size_t state_floats;
    float *gradient, *rounded; /* [weight_count]; the latter only with `half` */
    rfnn_soap *rotations;      /* [tensor_count]; zeroed where a tensor is not rotated */
    rfnn_update_span
        *spans; /* a thread or workgroup updates one: a rotated tensor, or part of another */
    size_t span_count;

    rfnn_executable target;               /* whose gradient it applies, and whose weights it sets */
    struct rfnn_device_optimiser *device; /* NULL if the host makes the updates */
} rfnn_optimiser;

/* Starts from the network's initial weights. */
bool rfnn_optimiser_open(const rfnn_graph *network, rfnn_optimiser_options options,
                         rfnn_arena *arena, rfnn_optimiser *optimiser, rfnn_error *error);

/* Gives the target the weights, and its device the state, which then lasts as long as `arena`.
 * The optimiser must stay at its address. */
bool rfnn_optimiser_attach(rfnn_optimiser *optimiser, rfnn_executable target, rfnn_arena *arena,
                           rfnn_error *error);

/* Uses up the target's gradient or, with `has_gradient`, the array `gradient`. If that is not
 * finite, `*applied` is false and nothing else changes. */
bool rfnn_optimiser_update(rfnn_optimiser *optimiser, rfnn_rates rates, bool has_gradient,
                           bool *applied, rfnn_error *error);

/* Brings the state here up to date with the calls of rfnn_optimiser_update, and with the queued
 * updates whose totals have been taken. */
bool rfnn_optimiser_fetch(rfnn_optimiser *optimiser, rfnn_error *error);

/* host.c. The update of the arrays here by `gradient`; it tells whether that was applied. */
bool rfnn_optimiser_update_on_host(rfnn_optimiser *optimiser, rfnn_rates rates);

/* The weights to train on, and those to score and export. A result is valid until the next call of
 * either. */
float *rfnn_optimiser_running(const rfnn_optimiser *optimiser);
float *rfnn_optimiser_scored(const rfnn_optimiser *optimiser);

/* The gradient's Euclidean norm; not finite if any element is not. */
double rfnn_gradient_norm(const float *gradient, size_t count);

/* device.c. The first sets `device`, unless the state is too large for the target's GPU. The others
 * need that member. */
bool rfnn_device_optimiser_open(rfnn_optimiser *optimiser, rfnn_arena *arena, rfnn_error *error);
bool rfnn_device_optimiser_update(rfnn_optimiser *optimiser, rfnn_rates rates, bool has_gradient,
                                  bool *applied, rfnn_error *error);

/* Queues an update that nobody waits for. `sums` is the caller's buffer for the loss, or NULL. */
void rfnn_device_optimiser_queue(const rfnn_optimiser *optimiser, rfnn_update_arguments arguments,
                                 void *sums, const rfnn_gpu_queue *queue);

/* Gives the totals of the queued updates since the last call, and counts their steps. */
bool rfnn_device_optimiser_take_totals(rfnn_optimiser *optimiser, rfnn_update_totals *totals,
                                       rfnn_error *error);
