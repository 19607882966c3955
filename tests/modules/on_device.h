/* A module that learns on a GPU, beside the CPU. Each test program includes this once. */
#pragma once

#include "modules/modules.h"
#include "support/tensors.h"

enum { BATCH = 70, STEPS = 12, SAMPLES = BATCH * STEPS };

static rfnn_module *module;
static rfnn_network_training training;
static rfnn_samples samples;

static int set_up(void **state) {
    (void)state;
    rfnn_error error;
    rfnn_module *grid;
    assert_ok(
        rfnn_module_hash_grid(&(rfnn_hash_encoding){2, 1, 2, 3, 2, 6}, &lasting, &grid, &error));
    module = new_chain(grid, new_mlp((rfnn_mlp_shape){2, 3, 1, 19, RFNN_ACTIVATION_SILU, 0}));
    training =
        (rfnn_network_training){new_loss(RFNN_LOSS_L2, 3), 0.01F, .epsilon = 1e-4F, 0.1F, 0.05F};
    samples = (rfnn_samples){random_floats(2 * SAMPLES, 1), random_floats(3 * SAMPLES, 2), SAMPLES};
    return 0;
}

static rfnn_network *learner_on(rfnn_device *device) {
    rfnn_error error;
    rfnn_network *network;
    assert_ok(rfnn_network_create_training(
        module, &training, &(rfnn_network_options){.device = device, 1}, &network, &error));
    scramble(network, 3);
    return network;
}

static void assert_same_weights(const rfnn_network *a, const rfnn_network *b, double tolerance) {
    const rfnn_weight_buffer of_a = weights_of(a, RFNN_LAYOUT_ROW_MAJOR);
    assert_near(
        largest_difference(of_a.data, weights_of(b, RFNN_LAYOUT_ROW_MAJOR).data, of_a.bytes / 4), 0,
        tolerance);
}

static rfnn_loss_report assert_same_loss(rfnn_network *a, rfnn_network *b) {
    rfnn_error error;
    rfnn_loss_report of_a, of_b;
    assert_ok(rfnn_network_take_loss(a, &of_a, &error) && rfnn_network_take_loss(b, &of_b, &error));
    assert_int_equal(of_a.samples, of_b.samples);
    for (int c = 0; c < 3; c++)
        assert_near(of_a.components[c], of_b.components[c], 1e-5 * of_a.components[c]);
    return of_a;
}

static void check_steps_on(rfnn_device *device) {
    rfnn_error error;
    rfnn_network *networks[] = {learner_on(NULL), learner_on(device)};
    float bound[2][4] = {{0}};
    for (int i = 0; i < 2; i++) {
        assert_ok(rfnn_network_bind_loss(networks[i], bound[i], sizeof bound[i], 4, &error));
        assert_ok(rfnn_network_train(networks[i], &samples, STEPS, &error));
        assert_ok(rfnn_network_accumulate(networks[i], &samples, &error));
        assert_ok(rfnn_network_set_learning_rate(networks[i], 0.003F, &error));
        assert_ok(rfnn_network_train(networks[i], &samples, 4, &error));
    }
    assert_same_weights(networks[0], networks[1], 1e-5);
    assert_same_loss(networks[0], networks[1]);
    assert_near(largest_difference(bound[0], bound[1], 4), 0, 1e-5 * bound[0][1]);
    assert_near(largest_difference(run(networks[0], samples.inputs, 257, 3),
                                   run(networks[1], samples.inputs, 257, 3), 257 * 3),
                0, 1e-4);

    /* Each goes on from the other's checkpoint. */
    rfnn_network *resumed[2];
    for (int i = 0; i < 2; i++) {
        rfnn_module *checkpoint;
        const rfnn_network_options options = {.device = i ? device : NULL, 1};
        assert_ok(
            rfnn_network_checkpoint(networks[1 - i], &checkpoint, &error) &&
            rfnn_network_create_training(checkpoint, &training, &options, &resumed[i], &error) &&
            rfnn_network_train(resumed[i], &samples, 2, &error));
    }
    assert_same_weights(resumed[0], resumed[1], 1e-5);
    rfnn_network_close(resumed[1]);
    rfnn_network_close(networks[1]);
}
