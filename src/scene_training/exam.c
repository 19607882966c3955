/* After the course, one set of long simulations calibrates the stated error, and another tests
 * the model. Each is a paper. */
#include "scene_training/trainer.h"

#include <stdlib.h>

#define PRACTICE_SIZE 1.0
#define TEST_SIZE 0.5
#define FIT_RATE 0.02F
/* Errors have heavy tails, so asking for 95 % would overstate the typical one. */
#define WANTED_WITHIN_TWO 0.93

enum { PLACES = 16, BATCHES = 16, LESSON_SETUPS = 16, FIT_STEPS = 300 };

typedef struct paper {
    rfnn_examples examples;
    const rfnn_label *labels;   /* [places] */
    rfnn_scene_answer *answers; /* [places] */
    size_t places;
    float *scratch; /* [places] */
    float apron_quartile;
} paper;

/* Its photons are in proportion to those that were learnt from, so its noise falls as the
 * model's error does. Each rank simulates some of it, and gets all. */
static bool set_paper(rfnn_scene_trainer *t, const char *purpose, double size, paper *p,
                      rfnn_error *error) {
    rfnn_train_context *context = &t->context;
    const double root = sqrt((double)t->done.photons);
    const size_t count = rfnn_round_up((size_t)fmax(0.06 * size * root, 1), LESSON_SETUPS);
    const unsigned histories = (unsigned)rfnn_round_up((size_t)(0.27 * root), 16);
    *p = (paper){.places = count * PLACES};
    p->answers = RFNN_NEW(&context->arena, rfnn_scene_answer, p->places);
    p->scratch = RFNN_NEW(&context->arena, float, p->places);
    if (!p->answers || !p->scratch)
        return RFNN_FAIL_MEMORY(error);
    if (!rfnn_examples_allocate(t->student.objective, count, PLACES, &context->arena, &p->examples,
                                error))
        return false;
    p->labels = rfnn_examples_labels(&p->examples, 0);
    const double started = fmax(context->progress.fraction, 1 - RFNN_EXAM_TIME_SHARE);
    const double time_share = RFNN_EXAM_TIME_SHARE * size / (PRACTICE_SIZE + TEST_SIZE);
    context->progress.seconds_left = NAN;
    for (size_t first = 0, lesson = 0; first < count; first += LESSON_SETUPS, lesson++) {
        const rfnn_examples part = rfnn_examples_part(&p->examples, first, LESSON_SETUPS);
        const uint64_t seed = rfnn_random_stream(t->seed, purpose, lesson).state;
        context->progress.fraction = fmin(started + time_share * (double)first / (double)count, 1);
        if (rfnn_comm_owns(&context->comm, lesson) &&
            !(rfnn_train_report(context, error) &&
              rfnn_student_take_lesson(&t->student, &t->teacher, &part, seed, BATCHES, histories,
                                       error)))
            return false;
    }
    for (int port = 0; port < p->examples.ports; port++)
        if (!rfnn_comm_all_reduce_floats(&context->comm, p->examples.values[port],
                                         count * p->examples.floats[port], error))
            return false;
    return true;
}

static bool fit_errors(rfnn_scene_trainer *t, rfnn_student *s, const paper *p, rfnn_error *error) {
    rfnn_random random = rfnn_random_stream(t->seed, "errors", 0);
    rfnn_deck deck;
    if (!rfnn_deck_open(p->examples.count, &t->context.arena, &deck, error))
        return false;
    for (int step = 0; step < FIT_STEPS; step++) {
        const rfnn_rates rates = {.rate = FIT_RATE * (1 - (float)step / FIT_STEPS),
                                  .gradient_factor = 1.0F / (RFNN_BATCH_SETUPS * PLACES)};
        bool is_applied;
        if (!rfnn_student_study(s, &p->examples, &deck, RFNN_BATCH_SETUPS, &random, error) ||
            !rfnn_optimiser_update(&s->optimiser, rates, false, &is_applied, error))
            return false;
    }
    return rfnn_student_answer(s, &p->examples, RFNN_SCENE_ANSWER, p->answers, error);
}

static rfnn_place_kind kind_of(const rfnn_scene_answer *answer) {
    const float passed = answer->doses[RFNN_LABEL_KERMA] / answer->unshielded_kerma;
    return answer->in_beam  ? RFNN_PLACE_IN_BEAM
           : passed > 0.95F ? RFNN_PLACE_UNSHIELDED
           : passed > 0.5F  ? RFNN_PLACE_HALF_SHADE
                            : RFNN_PLACE_SHIELDED;
}

static int compare(const void *a, const void *b) {
    const float x = *(const float *)a, y = *(const float *)b;
    return (x > y) - (x < y);
}

static float apron_passes(const rfnn_scene_answer *answer) {
    return fminf(answer->doses[RFNN_LABEL_UNDER_APRON] / answer->doses[RFNN_LABEL_HP10], 1);
}

/* The less that lead passes, the more the dose under it rests on a few hard photons, and the
 * larger its error. So that error is set by the quarter of the places where the apron passes least.
 */
static void find_apron_quartile(paper *p) {
    for (size_t i = 0; i < p->places; i++)
        p->scratch[i] = apron_passes(&p->answers[i]);
    qsort(p->scratch, p->places, sizeof *p->scratch, compare);
    p->apron_quartile = p->scratch[p->places / 4];
}

/* The share of the places of one kind, or of all with -1, whose simulated dose lies within two
 * standard errors of the model's, if the stated ones are `factor` times as large. */
static double within_two_errors(const paper *p, int kind, int dose, double factor) {
    size_t within = 0, count = 0;
    for (size_t i = 0; i < p->places; i++) {
        const double predicted = p->answers[i].doses[dose];
        const double stated = factor * p->answers[i].error * predicted;
        const bool counts =
            (kind < 0 || (int)kind_of(&p->answers[i]) == kind) &&
            (dose != RFNN_LABEL_UNDER_APRON || apron_passes(&p->answers[i]) <= p->apron_quartile);
        count += counts;
        within += counts && fabs(predicted - p->labels[i].doses[dose]) <=
                                2 * sqrt(stated * stated + p->labels[i].variances[dose]);
    }
    return (double)within / (double)count;
}

/* The least factor on the stated errors with which enough places lie within two of them. */
static double find_factor(const paper *p, int dose) {
    double low = 0.5, high = 64;
    while (high > 1.005 * low) {
        const double middle = sqrt(low * high);
        if (within_two_errors(p, -1, dose, middle) < WANTED_WITHIN_TWO)
            low = middle;
        else
            high = middle;
    }
    return high;
}

static void scale_errors(rfnn_student *s, double factor) {
    for (int i = 1; i < s->objective->tensor_count; i++) {
        const rfnn_tensor *tensor = &s->objective->tensors[i];
        if (tensor->name && !strcmp(tensor->name, RFNN_ERROR_BIAS))
            s->optimiser.weights[tensor->offset] += (float)log(factor);
    }
}

enum { STATED = RFNN_LABEL_DOSES, NOISE };

/* Of the error in one of the doses, or of the two above. */
static rfnn_error_spread spread_of(const paper *p, rfnn_place_kind kind, int what, size_t *count) {
    *count = 0;
    for (size_t i = 0; i < p->places; i++) {
        const rfnn_scene_answer *answer = &p->answers[i];
        const rfnn_label *label = &p->labels[i];
        if (kind_of(answer) != kind)
            continue;
        const float size = what == STATED  ? answer->error
                           : what == NOISE ? sqrtf(label->variances[0]) / label->doses[0]
                                           : fabsf(answer->doses[what] / label->doses[what] - 1);
        p->scratch[(*count)++] = fminf(size, 1e6F); /* no photon may have come */
    }
    qsort(p->scratch, *count, sizeof *p->scratch, compare);
    return *count ? (rfnn_error_spread){p->scratch[*count / 2], p->scratch[*count * 95 / 100]}
                  : (rfnn_error_spread){NAN, NAN};
}

static rfnn_scene_score score_of(const paper *p, rfnn_place_kind kind) {
    static const char *const names[] = {"unshielded", "half_shade", "shielded", "in_beam"};
    rfnn_scene_score score = {.name = names[kind],
                              .within_two_errors = within_two_errors(p, kind, RFNN_LABEL_KERMA, 1)};
    score.air_kerma = spread_of(p, kind, RFNN_LABEL_KERMA, &score.places);
    score.hp10 = spread_of(p, kind, RFNN_LABEL_HP10, &score.places);
    score.stated = spread_of(p, kind, STATED, &score.places);
    score.noise = spread_of(p, kind, NOISE, &score.places);
    return score;
}

/* Makes a student of the learnt weights, and fits its error to the paper. */
static bool calibrate(rfnn_scene_trainer *t, const paper *p, rfnn_student *s, rfnn_error *error) {
    rfnn_arena *arena = &t->context.arena;
    const rfnn_student_options options = {
        .goal = RFNN_GOAL_ERROR, .places = PLACES, .processor.backend = &rfnn_cpu_backend};
    if (!rfnn_student_open(&t->teacher, &options, arena, s, error))
        return false;
    memcpy(s->optimiser.weights, t->student.optimiser.weights,
           s->objective->weight_count * sizeof(float));
    return rfnn_student_attach(s, arena, error) && fit_errors(t, s, p, error);
}

/* An easy scene is learnt better than the paper can tell. A model then states what that can. */
static double resolvable_factor(const paper *p) {
    const rfnn_scene_score score = score_of(p, RFNN_PLACE_UNSHIELDED);
    return score.noise.median / score.stated.median;
}

bool rfnn_exam_take(rfnn_scene_trainer *t, const float **weights,
                    rfnn_scene_score scores[RFNN_PLACE_KINDS], rfnn_error *error) {
    rfnn_arena *arena = &t->context.arena;
    rfnn_student *s = RFNN_NEW(arena, rfnn_student, 1);
    paper practice, test;
    rfnn_train_note(&t->context, "calibrating and testing on set-ups that were not learnt");
    if (!(s || RFNN_FAIL_MEMORY(error)) ||
        !set_paper(t, "calibration", PRACTICE_SIZE, &practice, error) ||
        !set_paper(t, "test", TEST_SIZE, &test, error) || !calibrate(t, &practice, s, error))
        return false;
    const double factor =
        fmax(find_factor(&practice, RFNN_LABEL_KERMA), resolvable_factor(&practice));
    rfnn_model_info *info = &t->teacher.signature.info;
    info->personal_error_factor = (float)fmax(find_factor(&practice, RFNN_LABEL_HP10) / factor, 1);
    find_apron_quartile(&practice);
    info->under_lead_error_factor =
        (float)fmax(find_factor(&practice, RFNN_LABEL_UNDER_APRON) / factor, 1);
    scale_errors(s, factor);
    if (!rfnn_student_attach(s, arena, error) ||
        !rfnn_student_answer(s, &test.examples, RFNN_SCENE_ANSWER, test.answers, error))
        return false;
    for (int kind = 0; kind < RFNN_PLACE_KINDS; kind++)
        scores[kind] = score_of(&test, kind);
    info->scatter_error = (float)scores[RFNN_PLACE_UNSHIELDED].air_kerma.median;
    info->beam_error = (float)scores[RFNN_PLACE_IN_BEAM].air_kerma.median;
    *weights = s->optimiser.weights;
    return true;
}
