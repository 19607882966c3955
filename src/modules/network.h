#pragma once

#include "modules/module.h"
#include "optimiser/optimiser.h"
#include "rfnn/network.h"

/* The ports of a network's graph. Its samples are the points of one beam. Without a loss, the
 * targets are the outputs' gradients. */
enum { RFNN_GIVEN_INPUTS, RFNN_GIVEN_TARGETS };
enum { RFNN_MADE_OUTPUTS, RFNN_MADE_OBJECTIVE, RFNN_MADE_COMPONENTS, RFNN_MADE_INPUT_GRADIENTS };

typedef struct rfnn_learning {
    rfnn_optimiser optimiser;
    float learning_rate;
    int components; /* 0 without a loss */
    size_t pending_samples;
    size_t refused_steps;  /* of those that a caller recorded, and has not yet been told of */
    rfnn_loss_report sums; /* since they were last taken; not yet means */
    uint8_t *bound_sums;
} rfnn_learning;

struct rfnn_network {
    rfnn_arena arena;
    const rfnn_module *module;
    const rfnn_backend *backend;
    rfnn_threads threads;
    rfnn_program *program;
    rfnn_session *session;
    float *weights; /* [weight_count], row-major; see rfnn_network_refresh */
    int targets;    /* the width of that port; 0 if there is no backward pass */
    bool input_gradients;
    float loss_scale;        /* the back end's gradient is this many times the true one */
    rfnn_learning *learning; /* NULL for inference */
};

/* network.c. Brings `weights` up to date, where a device has moved its own. */
bool rfnn_network_refresh(const rfnn_network *network, rfnn_error *error);

/* learning.c. Runs work on samples, whose buffers may be a device's. A gradient that it asks for is
 * added to the pending one. */
bool rfnn_network_pass(rfnn_network *network, rfnn_work work, rfnn_error *error);

/* Checks that the samples make that many batches, and that their steps can be queued on a GPU. */
bool rfnn_network_check_queued_steps(const rfnn_network *network, size_t samples, size_t steps,
                                     rfnn_error *error);

/* Queues the update that follows a batch of this many samples on a GPU. With `halts`, none is
 * applied after one that was refused. If `sums` has a buffer, the loss's components are also added
 * there. */
void rfnn_network_queue_update(const rfnn_network *network, size_t samples, bool halts,
                               rfnn_gpu_place sums, const rfnn_gpu_queue *queue);
