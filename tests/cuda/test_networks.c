/* Modules on CUDA, beside the CPU. */
#include "modules/on_device.h"
#include "support/cuda/gpu.h"

#include "base/float16.h"
#include "modules/network.h"

static void steps_on_the_device_are_the_cpus(void **state) {
    (void)state;
    check_steps_on(cuda_device());
}

/* A copy of the values in the GPU's memory. */
static rfnn_cuda_buffer on_gpu(const float *values, size_t count, bool half) {
    rfnn_error error;
    uint16_t *halves = RFNN_NEW(test_arena(), uint16_t, count);
    for (size_t i = 0; i < count; i++)
        halves[i] = rfnn_narrow_float16(values[i]);
    rfnn_cu_queue queue = rfnn_cu_begin(rfnn_gpu_driver(cuda_device()));
    const rfnn_cuda_buffer buffer = {rfnn_cu_allocate(&queue, count, test_arena()),
                                     count * (half ? 2 : 4), .half = half};
    rfnn_cu_copy(&queue, buffer.data, half ? (const void *)halves : values, buffer.bytes);
    assert_ok(rfnn_cu_end(&queue, &error));
    return buffer;
}

static float *on_host(rfnn_cuda_buffer buffer) {
    rfnn_error error;
    float *values = RFNN_NEW(test_arena(), float, buffer.bytes / 2);
    uint16_t *halves = RFNN_NEW(test_arena(), uint16_t, buffer.bytes / 2);
    rfnn_cu_queue queue = rfnn_cu_begin_when_idle(rfnn_gpu_driver(cuda_device()));
    rfnn_cu_copy(&queue, buffer.half ? (void *)halves : values, buffer.data, buffer.bytes);
    assert_ok(rfnn_cu_end(&queue, &error));
    for (size_t i = 0; buffer.half && i < buffer.bytes / 2; i++)
        values[i] = rfnn_widen_float16(halves[i]);
    return values;
}

static void floats_and_halves_on_the_device_train_as_on_the_host(void **state) {
    (void)state;
    for (int half = 0; half < 2; half++) {
        rfnn_error error;
        rfnn_network *cpu = learner_on(NULL), *gpu = learner_on(cuda_device());
        rfnn_cuda_samples given = {on_gpu(samples.inputs, 2 * SAMPLES, half),
                                   on_gpu(samples.targets, 3 * SAMPLES, half), SAMPLES};
        const rfnn_samples rounded = {on_host(given.inputs), on_host(given.targets), SAMPLES};
        const rfnn_cuda_buffer sums = on_gpu((float[3]){0}, 3, false);
        const rfnn_cuda_buffer outputs = on_gpu(samples.targets, 3 * BATCH, half);
        assert_ok(rfnn_network_train(cpu, &rounded, STEPS, &error) &&
                  rfnn_cuda_train(gpu, NULL, &given, STEPS, &sums, &error) &&
                  rfnn_cuda_forward(gpu, NULL, &given.inputs, BATCH, &outputs, &error));
        assert_same_weights(cpu, gpu, 1e-5);
        const double mean = assert_same_loss(cpu, gpu).components[2];
        assert_near(on_host(sums)[2] / SAMPLES, mean, 1e-5 * mean);
        assert_near(
            largest_difference(on_host(outputs), run(cpu, rounded.inputs, BATCH, 3), 3 * BATCH), 0,
            half ? 4e-3 : 1e-4);

        assert_refused(rfnn_cuda_forward(gpu, NULL, &given.inputs, BATCH + 1, &outputs, &error),
                       "too few for 71 rows of 3");
        assert_refused(rfnn_cuda_forward(cpu, NULL, &given.inputs, BATCH, &outputs, &error),
                       "runs on cpu");
        assert_refused(rfnn_cuda_differentiate(gpu, NULL, &given, false, &given.targets, &error),
                       "option input_gradients");
        given.targets.data = (void *)samples.targets;
        assert_refused(rfnn_cuda_train(gpu, NULL, &given, STEPS, NULL, &error), "host's memory");
        rfnn_network_close(gpu);
    }
}

static double relative_miss(const float *actual, const float *expected, size_t count) {
    double misses = 0, squares = 0;
    for (size_t i = 0; i < count; i++) {
        misses += pow(actual[i] - expected[i], 2);
        squares += pow(expected[i], 2);
    }
    return sqrt(misses / squares);
}

/* Without the scale, these derivatives would be among float16's least subnormal numbers. */
static void tensor_cores_keep_faint_gradients_and_frozen_weights(void **state) {
    (void)state;
    rfnn_error error;
    rfnn_module *mlp = new_mlp((rfnn_mlp_shape){2, 3, 2, 16, RFNN_ACTIVATION_TANH, 0});
    assert_ok(rfnn_module_freeze(mlp, "0", true, &mlp, &error));
    const size_t count = rfnn_module_get_info(mlp)->weight_count;
    float *slopes = random_floats(3 * BATCH, 4), by_inputs[2 * BATCH], *by_weights[2];
    for (int i = 0; i < 3 * BATCH; i++)
        slopes[i] *= 1e-6F;
    const rfnn_cuda_samples given = {on_gpu(samples.inputs, 2 * BATCH, false),
                                     on_gpu(slopes, 3 * BATCH, false), BATCH};
    const rfnn_cuda_buffer on_device = on_gpu(slopes, 2 * BATCH, false);
    const rfnn_network_training decaying = {.weight_decay = 1};
    rfnn_network_options options = {.threads = 1, .input_gradients = true};
    rfnn_network *networks[2];
    assert_ok(rfnn_network_create_training(mlp, &decaying, &options, &networks[0], &error));
    options.kernels = "cooperative";
    options.device = cuda_device();
    assert_ok(rfnn_network_create_training(mlp, &decaying, &options, &networks[1], &error));
    assert_true(networks[1]->backend->describe(networks[1]->program).uses_fp16);
    assert_ok(rfnn_network_differentiate(networks[0],
                                         &(rfnn_samples){samples.inputs, slopes, BATCH}, true,
                                         by_inputs, &error) &&
              rfnn_cuda_differentiate(networks[1], NULL, &given, true, &on_device, &error));
    for (int i = 0; i < 2; i++) {
        by_weights[i] = random_floats(count, 0);
        assert_ok(rfnn_network_take_gradient(networks[i], by_weights[i], count, &error));
    }
    assert_near(relative_miss(on_host(on_device), by_inputs, 2 * BATCH), 0, 5e-3);
    assert_near(relative_miss(by_weights[1], by_weights[0], count), 0, 5e-3);

    assert_ok(rfnn_cuda_differentiate(networks[1], NULL, &given, true, NULL, &error) &&
              rfnn_network_update(networks[1], &error));
    const float *before = weights_of(networks[0], RFNN_LAYOUT_ROW_MAJOR).data;
    const float *after = weights_of(networks[1], RFNN_LAYOUT_ROW_MAJOR).data;
    assert_memory_equal(before, after, sizeof(float[3 * 16]));
    assert_near(largest_difference(before, after, count), 1.5e-3, 0.6e-3);
    rfnn_network_close(networks[1]);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(steps_on_the_device_are_the_cpus),
        cmocka_unit_test(floats_and_halves_on_the_device_train_as_on_the_host),
        cmocka_unit_test(tensor_cores_keep_faint_gradients_and_frozen_weights),
    };
    return cmocka_run_group_tests(tests, set_up, NULL);
}
