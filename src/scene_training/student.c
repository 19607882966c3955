#include "scene_training/student.h"

#include "graph/passes.h"

static bool compile(rfnn_student *s, const rfnn_teacher *teacher, rfnn_scene_goal goal,
                    rfnn_arena *arena, rfnn_error *error) {
    const rfnn_backend *backend = s->network.backend = s->processor.backend;
    s->goal = goal;
    s->objective = rfnn_scene_objective_build(&teacher->signature, &teacher->cast, goal,
                                              teacher->setups.seed, arena);
    if (!rfnn_graph_check(s->objective, error))
        return false;
    const rfnn_graph *with_gradient = rfnn_graph_differentiate(s->objective, RFNN_SCENE_LOSS);
    return rfnn_graph_check(with_gradient, error) &&
           backend->compile(with_gradient, &s->processor, arena, &s->network.program, error) &&
           backend->open(s->network.program, RFNN_BATCH_SETUPS, &teacher->engine->threads, arena,
                         &s->network.session, error);
}

bool rfnn_student_open(const rfnn_teacher *teacher, const rfnn_student_options *options,
                       rfnn_arena *arena, rfnn_student *s, rfnn_error *error) {
    const rfnn_threads *threads = &teacher->engine->threads;
    const rfnn_backend *backend = options->processor.backend;
    const rfnn_optimiser_options soap = {.beta1 = 0.95F,
                                         .beta2 = 0.99F,
                                         .epsilon = 1e-12F,
                                         .weight_decay = options->weight_decay,
                                         .max_norm = 0.5F,
                                         .soap = true,
                                         .kernels =
                                             backend->gpu ? NULL : options->processor.kernels,
                                         .threads = threads};
    *s = (rfnn_student){.processor = options->processor};
    return compile(s, teacher, options->goal, arena, error) &&
           rfnn_optimiser_open(s->objective, soap, arena, &s->optimiser, error) &&
           rfnn_examples_allocate(s->objective, RFNN_BATCH_SETUPS, options->places, arena,
                                  &s->batch, error);
}

bool rfnn_student_change_goal(rfnn_student *s, const rfnn_teacher *teacher, rfnn_scene_goal goal,
                              rfnn_arena *arena, rfnn_error *error) {
    return rfnn_optimiser_fetch(&s->optimiser, error) && compile(s, teacher, goal, arena, error) &&
           rfnn_student_attach(s, arena, error);
}

bool rfnn_student_answer(const rfnn_student *s, const rfnn_examples *examples, int output,
                         void *values, rfnn_error *error) {
    const size_t floats =
        examples->places * rfnn_width(s->objective, s->objective->outputs[output].value);
    for (size_t first = 0; first < examples->count; first += RFNN_BATCH_SETUPS) {
        const rfnn_examples part = rfnn_examples_part(
            examples, first, RFNN_MIN(examples->count - first, RFNN_BATCH_SETUPS));
        rfnn_work work = rfnn_examples_work(&part);
        work.outputs[output] = (float *)values + first * floats;
        if (!s->network.backend->run(s->network.session, &work, error))
            return false;
    }
    return true;
}

bool rfnn_student_take_lesson(const rfnn_student *s, const rfnn_teacher *teacher,
                              const rfnn_examples *examples, uint64_t seed, unsigned batches,
                              unsigned histories, rfnn_error *error) {
    rfnn_lesson lesson = {.examples = *examples, .seed = seed};
    float *guesses = RFNN_NEW(&lesson.arena, float, examples->count * examples->places);
    const bool taken = (guesses || RFNN_FAIL_MEMORY(error)) &&
                       rfnn_lesson_draw(teacher, &lesson, error) &&
                       rfnn_student_answer(s, examples, RFNN_SCENE_KERMA, guesses, error) &&
                       rfnn_lesson_simulate(teacher, &lesson, guesses, batches, histories, error);
    rfnn_arena_release(&lesson.arena);
    return taken;
}

bool rfnn_student_study(rfnn_student *s, const rfnn_examples *examples, rfnn_deck *deck,
                        size_t setups, rfnn_random *random, rfnn_error *error) {
    for (size_t first = 0; first < setups; first += RFNN_BATCH_SETUPS) {
        const rfnn_examples batch =
            rfnn_examples_part(&s->batch, 0, RFNN_MIN(setups - first, RFNN_BATCH_SETUPS));
        for (size_t i = 0; i < batch.count; i++)
            rfnn_examples_copy(examples, rfnn_deck_deal(deck, examples->count, random), &batch, i);
        rfnn_work work = rfnn_examples_work(&batch);
        work.gradient = true;
        if (!s->network.backend->run(s->network.session, &work, error))
            return false;
    }
    return true;
}
