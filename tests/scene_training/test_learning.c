/* The labels, and the gradients that come of them. */
#include "scene_training/classroom.h"

#include "graph/passes.h"
#include "graph/reference.h"

enum { PLACES = 12 };

static rfnn_error error;
static classroom room;

static int set_up(void **state) {
    (void)state;
    open_classroom(write_scene(), RFNN_GOAL_DOSE, PLACES, &room);
    return 0;
}

static void check_label(const rfnn_label *label, int dose, rfnn_estimate simulated,
                        double *sum_of_ratios) {
    const rfnn_estimate labelled = {label->doses[dose], sqrtf(label->variances[dose])};
    if (!agree(labelled, simulated))
        fail_at(__FILE__, __LINE__, "dose %d is %g +- %g, but simulated %g +- %g", dose,
                labelled.value, labelled.error, simulated.value, simulated.error);
    *sum_of_ratios += labelled.value / simulated.value;
}

static void labels_of_16_histories_have_the_simulated_dose_as_their_mean(void **state) {
    (void)state;
    enum { SETUPS = 2 };
    rfnn_lesson lesson;
    draw_lesson(&room, SETUPS, 1, &lesson);
    label_lesson(&room, 2500, 16, &lesson);
    const int bins = room.teacher.signature.info.energy.bins;
    double ratios[RFNN_LABEL_DOSES] = {0};
    for (size_t setup = 0; setup < SETUPS; setup++) {
        const rfnn_label *labels = rfnn_examples_labels(&lesson.examples, setup);
        rfnn_point points[PLACES];
        for (int i = 0; i < PLACES; i++) {
            points[i] = (rfnn_point){.lead = RFNN_TAUGHT_WEARER.lead};
            memcpy(points[i].position_m, lesson.places[setup * PLACES + i].v, sizeof(float[3]));
            memcpy(points[i].facing, labels[i].facing, sizeof(float[3]));
        }
        rfnn_dose *dose = simulate_points(&room, &lesson.setups[setup].beam, points, PLACES, 0.05);
        const float *by_energy =
            rfnn_examples_at(&lesson.examples, lesson.examples.ports - 1, setup);
        for (int i = 0; i < PLACES; i++) {
            const rfnn_point_dose *at = &dose->points[i];
            const rfnn_estimate simulated[] = {at->air_kerma_gy, at->over_lead_sv[RFNN_HP10],
                                               at->under_lead_sv[RFNN_HP10]};
            for (int d = 0; d < RFNN_LABEL_DOSES; d++)
                check_label(&labels[i], d, simulated[d], &ratios[d]);
            double sum = 0;
            for (int bin = 0; bin < bins; bin++)
                sum += *by_energy++;
            assert_near(sum / labels[i].doses[RFNN_LABEL_KERMA], 1, 0.02);
        }
        rfnn_dose_free(dose);
    }
    assert_near(ratios[RFNN_LABEL_KERMA] / (SETUPS * PLACES), 1, 0.03);
    rfnn_arena_release(&lesson.arena);
}

static float *gradient_of(const rfnn_student *student, const rfnn_examples *examples) {
    float *gradient = RFNN_NEW(test_arena(), float, student->objective->weight_count);
    rfnn_work work = rfnn_examples_work(examples);
    work.gradient = true;
    assert_ok(student->network.backend->run(student->network.session, &work, &error) &&
              student->network.backend->take_gradient(student->network.session, gradient, &error));
    return gradient;
}

/* The length of the difference, over that of `expected`. */
static double distance(const float *actual, const double *expected) {
    double off = 0, length = 0;
    for (size_t i = 0; i < room.student.objective->weight_count; i++) {
        off += pow(actual[i] - expected[i], 2);
        length += pow(expected[i], 2);
    }
    assert_true(length > 0);
    return sqrt(off / length);
}

static rfnn_reference_run reference_run(const rfnn_examples *examples) {
    rfnn_reference_run run = {.beams = examples->count, .points = examples->places};
    for (int port = 0; port < examples->ports; port++)
        run.inputs[port] = examples->values[port];
    return run;
}

static void the_gradient_is_the_reference_executors(void **state) {
    (void)state;
    rfnn_lesson lesson;
    draw_lesson(&room, 2, 2, &lesson);
    label_lesson(&room, 1, 64, &lesson);
    rfnn_reference_run run = reference_run(&lesson.examples);
    run.gradient = RFNN_NEW(test_arena(), double, room.student.objective->weight_count);
    const rfnn_graph *graph = rfnn_graph_differentiate(room.student.objective, RFNN_SCENE_LOSS);
    assert_ok(rfnn_graph_check(graph, &error) && rfnn_reference_evaluate(graph, &run, &error));
    assert_near(distance(gradient_of(&room.student, &lesson.examples), run.gradient), 0, 1e-3);
    rfnn_arena_release(&lesson.arena);
}

static void scale_labels(const rfnn_examples *examples, float factor) {
    for (size_t i = 0; i < examples->count * examples->places; i++)
        for (int dose = 0; dose < RFNN_LABEL_DOSES; dose++)
            rfnn_examples_labels(examples, 0)[i].doses[dose] *= factor;
    const int port = examples->ports - 1;
    for (size_t i = 0; i < examples->count * examples->floats[port]; i++)
        examples->values[port][i] *= factor;
}

static bool has_gradient(const rfnn_student *student, const float *gradient, const char *layer) {
    const rfnn_graph *graph = student->objective;
    bool has = false;
    for (const rfnn_tensor *t = graph->tensors + 1; t < graph->tensors + graph->tensor_count; t++)
        for (int i = 0; t->name && strstr(t->name, layer) && i < t->rows * t->columns; i++)
            has |= gradient[t->offset + i] != 0;
    return has;
}

/* The error's layer learns the labels' noise, so it is left out. */
static const float *dose_gradient_of(const rfnn_examples *examples) {
    const rfnn_graph *graph = room.student.objective;
    float *gradient = gradient_of(&room.student, examples);
    for (const rfnn_tensor *t = graph->tensors + 1; t < graph->tensors + graph->tensor_count; t++)
        if (t->name && strstr(t->name, "error."))
            memset(gradient + t->offset, 0, sizeof(float) * t->rows * t->columns);
    return gradient;
}

/* A label that is 0 in three cases of four, and else four times the dose, teaches that dose. */
static void noise_in_the_labels_leaves_the_mean_gradient(void **state) {
    (void)state;
    rfnn_lesson lesson;
    draw_lesson(&room, 2, 3, &lesson);
    label_lesson(&room, 1, 256, &lesson);
    const float *exact = dose_gradient_of(&lesson.examples);
    scale_labels(&lesson.examples, 4);
    const float *lucky = dose_gradient_of(&lesson.examples);
    scale_labels(&lesson.examples, 0);
    const float *empty = dose_gradient_of(&lesson.examples);
    double *mean = RFNN_NEW(test_arena(), double, room.student.objective->weight_count);
    for (size_t i = 0; i < room.student.objective->weight_count; i++)
        mean[i] = 0.25 * lucky[i] + 0.75 * empty[i];
    assert_near(distance(exact, mean), 0, 1e-3);
    assert_true(distance(lucky, mean) > 0.5);
    rfnn_arena_release(&lesson.arena);
}

static void fitting_the_error_follows_finite_differences_and_moves_nothing_else(void **state) {
    (void)state;
    classroom examiner;
    open_classroom(write_scene(), RFNN_GOAL_ERROR, PLACES, &examiner);
    rfnn_lesson lesson;
    draw_lesson(&examiner, 1, 4, &lesson);
    label_lesson(&examiner, 16, 16, &lesson);
    const rfnn_graph *graph = examiner.student.objective;
    const float *gradient = gradient_of(&examiner.student, &lesson.examples);
    size_t bias = 0;
    for (const rfnn_tensor *t = graph->tensors + 1; t < graph->tensors + graph->tensor_count; t++) {
        if (t->name && !strcmp(t->name, RFNN_ERROR_BIAS))
            bias = t->offset;
        for (int i = 0; t->name && !strstr(t->name, "error.") && i < t->rows * t->columns; i++)
            assert_true(gradient[t->offset + i] == 0);
    }
    double *weights = RFNN_NEW(test_arena(), double, graph->weight_count), losses[2];
    for (size_t i = 0; i < graph->weight_count; i++)
        weights[i] = examiner.student.optimiser.weights[i];
    rfnn_reference_run run = reference_run(&lesson.examples);
    run.weights = weights;
    for (int side = 0; side < 2; side++) {
        weights[bias] += side ? 2e-4 : -1e-4;
        run.outputs[RFNN_SCENE_LOSS] = &losses[side];
        assert_ok(rfnn_reference_evaluate(graph, &run, &error));
    }
    assert_near(gradient[bias] * 2e-4 / (losses[1] - losses[0]), 1, 1e-3);
    rfnn_arena_release(&lesson.arena);
}

static void the_side_layers_join_in_without_a_change_to_the_kerma(void **state) {
    (void)state;
    classroom own;
    open_classroom(write_scene(), RFNN_GOAL_KERMA, PLACES, &own);
    rfnn_student *student = &own.student;
    rfnn_lesson lesson;
    draw_lesson(&own, 1, 5, &lesson);
    label_lesson(&own, 1, 64, &lesson);
    const float *gradient = gradient_of(student, &lesson.examples);
    assert_true(has_gradient(student, gradient, "hidden.") &&
                !has_gradient(student, gradient, "side."));
    memcpy(student->optimiser.gradient, gradient, student->objective->weight_count * sizeof(float));
    float kermas[3][PLACES]; /* before a step, after it, and with the new goal */
    bool is_applied;
    assert_ok(
        rfnn_student_answer(student, &lesson.examples, RFNN_SCENE_KERMA, kermas[0], &error) &&
        rfnn_optimiser_update(&student->optimiser,
                              (rfnn_rates){.rate = 0.01F, .gradient_factor = 1}, true, &is_applied,
                              &error) &&
        rfnn_student_answer(student, &lesson.examples, RFNN_SCENE_KERMA, kermas[1], &error) &&
        rfnn_student_change_goal(student, &own.teacher, RFNN_GOAL_DOSE, test_arena(), &error) &&
        rfnn_student_answer(student, &lesson.examples, RFNN_SCENE_KERMA, kermas[2], &error));
    assert_memory_not_equal(kermas[0], kermas[1], sizeof kermas[0]);
    for (int i = 0; i < PLACES; i++)
        assert_near(kermas[2][i] / kermas[1][i], 1, 1e-5);
    assert_true(has_gradient(student, gradient_of(student, &lesson.examples), "side."));
    rfnn_arena_release(&lesson.arena);
}

static void a_deck_deals_each_card_once_in_a_round_also_after_it_has_grown(void **state) {
    (void)state;
    enum { CARDS = 50, ROUNDS = 3 };
    rfnn_deck deck;
    rfnn_random random = {1};
    assert_ok(rfnn_deck_open(CARDS, test_arena(), &deck, &error));
    int dealt[CARDS] = {0}, in_order = 0;
    for (int turn = 0; turn < CARDS * ROUNDS; turn++) {
        const size_t held = turn < 7 ? 10 : CARDS, card = rfnn_deck_deal(&deck, held, &random);
        assert_true(card < held);
        assert_int_equal(dealt[card]++, turn / CARDS);
        in_order += (int)card == turn % CARDS;
    }
    assert_true(in_order < CARDS / 2);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(labels_of_16_histories_have_the_simulated_dose_as_their_mean),
        cmocka_unit_test(the_gradient_is_the_reference_executors),
        cmocka_unit_test(noise_in_the_labels_leaves_the_mean_gradient),
        cmocka_unit_test(the_side_layers_join_in_without_a_change_to_the_kerma),
        cmocka_unit_test(a_deck_deals_each_card_once_in_a_round_also_after_it_has_grown),
        cmocka_unit_test(fitting_the_error_follows_finite_differences_and_moves_nothing_else)};
    return cmocka_run_group_tests(tests, set_up, NULL);
}
