/* Frozen, detached and shared weights, gradients by the inputs, and checkpoints. */
#include "modules.h"
#include "support/tensors.h"

enum { COUNT = 48 };

static rfnn_samples samples_of(uint64_t seed) {
    return (rfnn_samples){random_floats(2 * COUNT, seed), random_floats(3 * COUNT, seed + 1),
                          COUNT};
}

static rfnn_network_training decaying(void) {
    return (rfnn_network_training){new_loss(RFNN_LOSS_L2, 3), 0.01F, .weight_decay = 1};
}

static rfnn_module *built(rfnn_term (*forward)(rfnn_builder *, rfnn_term, rfnn_term, void *),
                          void *user) {
    rfnn_error error;
    rfnn_module *module;
    assert_ok(rfnn_module_build(&(rfnn_module_recipe){2, 3, 0, forward, user}, &lasting, &module,
                                &error));
    return module;
}

static rfnn_module *saved_and_opened(const rfnn_module *module) {
    rfnn_error error;
    rfnn_module *opened;
    assert_ok(rfnn_module_save(module, scratch_path("module.rfnm"), &error) &&
              rfnn_module_open(scratch_path("module.rfnm"), &lasting, &opened, &error));
    return opened;
}

/* A letter for each parameter: m if training moves it, and - if it keeps its bits. */
static const char *moved_in(const rfnn_module *module) {
    rfnn_error error;
    const rfnn_module_info *info = rfnn_module_get_info(module);
    rfnn_network *network = new_learner(module, decaying());
    const float *before = scramble(network, 1);
    const rfnn_samples samples = samples_of(2);
    assert_ok(rfnn_network_train(network, &samples, 4, &error));
    const float *after = weights_of(network, RFNN_LAYOUT_ROW_MAJOR).data;
    char *letters = RFNN_NEW(test_arena(), char, info->parameter_count + 1);
    for (size_t p = 0; p < info->parameter_count; p++) {
        const rfnn_parameter_info *it = &info->parameters[p];
        const size_t count = (size_t)it->rows * it->columns;
        letters[p] = largest_difference(before + it->offset, after + it->offset, count) ? 'm' : '-';
    }
    return letters;
}

static void frozen_parts_keep_their_weights_and_pass_gradients_on(void **state) {
    (void)state;
    rfnn_error error;
    rfnn_module *frozen, *thawed, *all;
    assert_ok(rfnn_module_freeze(new_hashed_mlp(), "1", true, &frozen, &error) &&
              rfnn_module_freeze(frozen, "1.1.weight", false, &thawed, &error) &&
              rfnn_module_freeze(thawed, NULL, true, &all, &error));
    assert_string_equal(moved_in(frozen), "m------");
    assert_string_equal(moved_in(saved_and_opened(thawed)), "m--m---");
    const rfnn_module *head = new_mlp((rfnn_mlp_shape){3, .outputs = 3});
    assert_string_equal(moved_in(new_chain(all, head)), "-------mm");
    assert_true(rfnn_module_get_info(frozen)->parameters[1].frozen);

    rfnn_network *network;
    assert_refused(rfnn_network_create_training(all, NULL, NULL, &network, &error), "frozen");
    assert_refused(rfnn_module_freeze(frozen, "1.1.w", true, &all, &error), "no parameter or part");
}

static rfnn_term detached_stem(rfnn_builder *b, rfnn_term x, rfnn_term target, void *user) {
    (void)target, (void)user;
    const rfnn_term stem = rfnn_term_dense(b, "stem", x, 5, RFNN_ACTIVATION_TANH);
    return rfnn_term_dense(b, "head", rfnn_term_detach(b, stem), 3, RFNN_ACTIVATION_NONE);
}

static void a_detached_part_does_not_decay(void **state) {
    (void)state;
    assert_string_equal(moved_in(built(detached_stem, NULL)), "--mm");
}

/* f(x) * f(x reversed), where f is one module or two copies. */
static rfnn_term twins(rfnn_builder *b, rfnn_term x, rfnn_term target, void *shares) {
    (void)target;
    const rfnn_module *f = new_hashed_mlp();
    const rfnn_term reversed = rfnn_term_gather(b, x, (int[]){1, 0}, 2);
    const rfnn_term y = rfnn_term_module(b, "f", f, x);
    const rfnn_term twin =
        shares ? rfnn_term_reuse(b, y, x, reversed) : rfnn_term_module(b, "g", f, reversed);
    return rfnn_term_binary(b, RFNN_BINARY_MULTIPLY, y, twin);
}

static void a_shared_weight_gets_the_gradients_of_both_its_uses(void **state) {
    (void)state;
    rfnn_error error;
    const rfnn_module *shared = saved_and_opened(built(twins, &error));
    const size_t count = rfnn_module_get_info(shared)->weight_count;
    rfnn_network *one = new_learner(shared, decaying());
    rfnn_network *two = new_learner(built(twins, NULL), decaying());
    const float *weights = scramble(one, 1);
    float *both = RFNN_NEW(test_arena(), float, 2 * count), *sum = random_floats(count, 0);
    for (size_t w = 0; w < 2 * count; w++)
        both[w] = weights[w % count];
    const rfnn_samples samples = samples_of(2);
    assert_ok(rfnn_network_set_weights(two, &(rfnn_weight_buffer){0, both, 8 * count}, &error) &&
              rfnn_network_accumulate(one, &samples, &error) &&
              rfnn_network_accumulate(two, &samples, &error) &&
              rfnn_network_take_gradient(one, sum, count, &error) &&
              rfnn_network_take_gradient(two, both, 2 * count, &error));
    assert_true(largest_difference(both, both + count, count) > 0.1);
    for (size_t w = 0; w < count; w++)
        assert_near(sum[w], both[w] + both[count + w], 1e-5 * (1 + fabsf(both[w])));
}

static rfnn_term misused(rfnn_builder *b, rfnn_term x, rfnn_term target, void *is_wide) {
    (void)target;
    const rfnn_term y = rfnn_term_dense(b, "layer", x, 3, RFNN_ACTIVATION_NONE);
    return rfnn_term_reuse(b, y, is_wide ? x : rfnn_term_detach(b, x), is_wide ? y : x);
}

static void reuse_names_its_mistakes(void **state) {
    (void)state;
    rfnn_error error;
    rfnn_module *module;
    rfnn_module_recipe recipe = {2, 3, 0, misused, NULL};
    assert_refused(rfnn_module_build(&recipe, NULL, &module, &error), "not made from");
    recipe.user = &error;
    assert_refused(rfnn_module_build(&recipe, NULL, &module, &error), "width 3 cannot stand in");
}

static double loss_of(rfnn_network *network, const float *input, const float *target) {
    rfnn_error error;
    rfnn_loss_report report;
    assert_ok(rfnn_network_measure(network, &(rfnn_samples){input, target, 1}, &report, &error));
    return report.total;
}

static void gradients_by_the_inputs_are_the_finite_differences(void **state) {
    (void)state;
    rfnn_error error;
    const rfnn_module *module = new_mlp((rfnn_mlp_shape){2, 3, 2, 19, RFNN_ACTIVATION_SILU, 0});
    const rfnn_network_options options = {.threads = 1, .input_gradients = true};
    const rfnn_network_training training = decaying();
    const rfnn_samples samples = samples_of(1);
    rfnn_network *learner, *deployed, *plain = new_learner(module, training);
    float by_loss[2 * COUNT], by_outputs[2 * COUNT];
    assert_ok(rfnn_network_create_training(module, &training, &options, &learner, &error) &&
              rfnn_network_differentiate(learner, &samples, false, by_loss, &error));
    assert_refused(rfnn_network_update(learner, &error), "no gradient is pending");
    for (int i = 0; i < 2 * COUNT; i++) {
        float above[2] = {samples.inputs[i / 2 * 2], samples.inputs[i / 2 * 2 + 1]};
        float below[2] = {above[0], above[1]};
        above[i % 2] += 0x1p-7F;
        below[i % 2] -= 0x1p-7F;
        const float *target = samples.targets + i / 2 * 3;
        assert_near(by_loss[i],
                    64 * (loss_of(plain, above, target) - loss_of(plain, below, target)), 2e-4);
    }

    /* The same follows from the loss's derivatives by the outputs, in a network for inference. */
    float *slopes = run(plain, samples.inputs, COUNT, 3);
    for (int i = 0; i < 3 * COUNT; i++)
        slopes[i] = 2 * (slopes[i] - samples.targets[i]) / 3;
    const rfnn_samples given = {samples.inputs, slopes, COUNT};
    assert_ok(rfnn_network_create(module, &options, &deployed, &error) &&
              rfnn_network_differentiate(deployed, &given, false, by_outputs, &error));
    assert_near(largest_difference(by_loss, by_outputs, 2 * COUNT), 0, 1e-6);
    assert_refused(rfnn_network_differentiate(deployed, &given, true, by_outputs, &error),
                   "for inference");
    assert_refused(rfnn_network_differentiate(plain, &samples, false, by_loss, &error),
                   "option input_gradients");

    assert_ok(rfnn_network_differentiate(learner, &samples, true, by_loss, &error) &&
              rfnn_network_update(learner, &error) &&
              rfnn_network_train(plain, &samples, 1, &error));
    assert_near(largest_difference(run(learner, samples.inputs, COUNT, 3),
                                   run(plain, samples.inputs, COUNT, 3), 3 * COUNT),
                0, 1e-6);
}

static void a_checkpoint_resumes_to_the_same_bits(void **state) {
    (void)state;
    rfnn_error error;
    const rfnn_samples first = samples_of(1), second = samples_of(3);
    rfnn_network *whole = new_learner(new_hashed_mlp(), decaying());
    rfnn_module *checkpoint, *snapshot;
    assert_ok(rfnn_network_train(whole, &first, 6, &error) &&
              rfnn_network_checkpoint(whole, &checkpoint, &error) &&
              rfnn_network_snapshot(whole, &snapshot, &error));
    checkpoint = saved_and_opened(checkpoint);
    assert_int_equal(rfnn_module_get_info(checkpoint)->optimiser_steps, 6);
    rfnn_network *resumed = new_learner(checkpoint, decaying());
    rfnn_network *restarted = new_learner(snapshot, decaying());
    assert_ok(rfnn_network_train(whole, &second, 6, &error) &&
              rfnn_network_train(resumed, &second, 6, &error) &&
              rfnn_network_train(restarted, &second, 6, &error));
    const rfnn_weight_buffer expected = weights_of(whole, RFNN_LAYOUT_ROW_MAJOR);
    assert_memory_equal(weights_of(resumed, expected.layout).data, expected.data, expected.bytes);
    assert_memory_not_equal(weights_of(restarted, expected.layout).data, expected.data,
                            expected.bytes);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(frozen_parts_keep_their_weights_and_pass_gradients_on),
        cmocka_unit_test(a_detached_part_does_not_decay),
        cmocka_unit_test(a_shared_weight_gets_the_gradients_of_both_its_uses),
        cmocka_unit_test(reuse_names_its_mistakes),
        cmocka_unit_test(gradients_by_the_inputs_are_the_finite_differences),
        cmocka_unit_test(a_checkpoint_resumes_to_the_same_bits),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
