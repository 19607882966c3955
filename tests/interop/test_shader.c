/* The calls around an exported shader. tests/python/test_shader.py runs the code itself. */
#include "modules/modules.h"
#include "support/heap.h"
#include "support/training.h"

#include "backends/gpu/string_builder.h"
#include "rfnn/shader.h"

static void a_literal_reads_back_as_the_same_float(void **state) {
    (void)state;
    char text[RFNN_LITERAL_BYTES];
    rfnn_random random = rfnn_random_stream(1, "literals", 0);
    for (int i = 0; i < 20000; i++) {
        const uint32_t bits = (uint32_t)rfnn_random_bits(&random);
        float value;
        char *end;
        memcpy(&value, &bits, sizeof value);
        if (!isfinite(value))
            continue;
        assert_true(strtof(rfnn_literal(value, text), &end) == value);
        assert_true(strchr(text, '.') && strcmp(end, "f") == 0);
    }
    assert_string_equal(rfnn_literal(-3, text), "-3.0f");
    assert_string_equal(rfnn_literal(-INFINITY, text), "rfnn_float_of(0xff800000u)");
}

static void a_block_checks_its_beam_and_allocates_nothing(void **state) {
    (void)state;
    rfnn_error error;
    heap h = {0};
    rfnn_shader *shader;
    assert_ok(rfnn_shader_open(
        small_beamnet(), &(rfnn_shader_options){.allocator = heap_allocator(&h)}, &shader, &error));
    const size_t floats = rfnn_shader_get_info(shader)->block_floats;
    const long asked = h.asked;
    float *block = RFNN_NEW(test_arena(), float, floats + 1),
          *first = RFNN_NEW(test_arena(), float, floats);
    rfnn_beam beam = small_beam(0);
    rfnn_shader_scene scene = {.beam = &beam};
    assert_int_equal(floats % 4, 0);
    assert_refused(rfnn_shader_fill_block(shader, &scene, block, floats - 1, &error), "needs room");
    assert_ok(rfnn_shader_fill_block(shader, &scene, first, floats, &error));
    beam = small_beam(1);
    assert_ok(rfnn_shader_fill_block(shader, &scene, block, floats + 1, &error));
    assert_true(memcmp(block, first, sizeof(float) * floats) != 0 && block[floats] == 0);

    memcpy(first, block, sizeof(float) * floats);
    beam.distance_m = 30;
    assert_false(rfnn_shader_fill_block(shader, &scene, block, floats, &error));
    assert_int_equal(error.status, RFNN_ERROR_DOMAIN);
    assert_memory_equal(block, first, sizeof(float) * floats);
    assert_int_equal(h.asked, asked);
    rfnn_shader_close(shader);
    assert_int_equal(h.held, 0);
}

static void running_out_of_memory_is_an_error_and_never_a_shorter_text(void **state) {
    (void)state;
    rfnn_error error;
    const rfnn_module *module = new_hashed_mlp(), *loss = new_loss(RFNN_LOSS_L1, 3);
    const char *whole = NULL;
    for (long failing = 0, all = 1; failing <= all; failing += 1 + failing / 4) {
        heap h = {.failing = failing};
        rfnn_shader *shader = NULL;
        const char *text;
        if (rfnn_shader_of_module(
                module,
                &(rfnn_shader_options){.allocator = heap_allocator(&h), .half = true, .loss = loss},
                &shader, &error) &&
            rfnn_shader_get_text(shader, RFNN_SHADER_HLSL, &text, &error)) {
            whole = whole ? whole : rfnn_arena_format(test_arena(), "%s", text);
            assert_string_equal(text, whole);
            assert_refused(rfnn_shader_fill_block(shader, &(rfnn_shader_scene){0}, NULL, 0, &error),
                           "a model's shader");
        } else {
            check_message(&error, "out of memory", __FILE__, __LINE__);
        }
        rfnn_shader_close(shader);
        assert_int_equal(h.held, 0);
        all = failing ? all : h.asked;
    }
    assert_non_null(whole);
}

static void a_checkpoint_passes_through_a_shaders_state(void **state) {
    (void)state;
    rfnn_error error;
    const rfnn_network_training training = {.loss = new_loss(RFNN_LOSS_L2, 3)};
    const rfnn_samples samples = {random_floats(2 * 30, 1), random_floats(3 * 30, 2), 30};
    rfnn_network *whole = new_learner(new_hashed_mlp(), training);
    const rfnn_shader_options options = {
        .allocator = lasting.allocator, .half = true, .loss = training.loss};
    rfnn_module *checkpoint;
    rfnn_shader *shader;
    assert_ok(rfnn_network_train(whole, &samples, 3, &error) &&
              rfnn_network_checkpoint(whole, &checkpoint, &error) &&
              rfnn_shader_of_module(checkpoint, &options, &shader, &error));
    const size_t count = rfnn_shader_get_info(shader)->state_floats;
    float *floats = random_floats(count, 3);
    assert_refused(rfnn_shader_fill_state(shader, floats, count - 1, &error), "the state has");
    assert_ok(rfnn_shader_fill_state(shader, floats, count, &error));
    floats[0] += 1; /* as training would */
    assert_ok(rfnn_shader_read_state(shader, floats, count, &checkpoint, &error));
    rfnn_weight_buffer weights = weights_of(whole, RFNN_LAYOUT_ROW_MAJOR);
    *(float *)weights.data += 1;
    rfnn_network *resumed = new_learner(checkpoint, training);
    assert_ok(rfnn_network_set_weights(whole, &weights, &error) &&
              rfnn_network_train(whole, &samples, 2, &error) &&
              rfnn_network_train(resumed, &samples, 2, &error));
    assert_memory_equal(weights_of(resumed, weights.layout).data,
                        weights_of(whole, weights.layout).data, weights.bytes);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_literal_reads_back_as_the_same_float),
        cmocka_unit_test(a_block_checks_its_beam_and_allocates_nothing),
        cmocka_unit_test(running_out_of_memory_is_an_error_and_never_a_shorter_text),
        cmocka_unit_test(a_checkpoint_passes_through_a_shaders_state),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
