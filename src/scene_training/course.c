/* Lessons and steps take turns (docs/internals/scene-training.md). Each lesson joins a replay
 * buffer, from which the steps draw, so a label is used many times. The last steps take no new
 * lessons. */
#include "scene_training/trainer.h"

#include "base/clock.h"

#define PEAK_RATE 7e-3 /* of a run of SHORT_RUN_STEPS or fewer */
#define SHORT_RUN_STEPS 8000
#define WARM_UP_STEPS 60.0
#define DECAY_TIMES 2.0 /* that the weight decay would shrink a weight by e, at the peak rate */
#define LESSONS_END 0.7 /* of the schedule */
#define DECAY_SHARE 0.8 /* the last part of the schedule, in which the rate falls to 0 */
#define SIDE_SHARE 0.2  /* the last part, in which a long run also learns spectra and lobes */
#define BATCHES_PER_PHOTON 4e-4 /* in a run on this many photons or fewer: */
#define SHORT_RUN_PHOTONS 3e7
#define DOUBLE_BATCH_PHOTONS 1.5e8 /* from here on a step takes two batches */
#define MOST_SETUPS 250000.0       /* that a run holds: 3 GB for the lab */
#define REFILL_TIME_SHARE 0.25     /* of a time limit */
#define CHECKPOINT_INTERVAL_S 60
/* What a run with a time limit expects, at most, until it knows its speed. */
#define TRIAL_PHOTONS 4e7

enum { PLACES = 64, LESSON_SETUPS = 256, MOST_HISTORIES = 1 << 16, MOST_REFUSED_STEPS = 20 };

typedef struct course {
    rfnn_scene_trainer *trainer;
    rfnn_examples replay; /* this rank's share */
    rfnn_deck deck;
    size_t lesson_setups; /* likewise */
    size_t lessons_held;  /* that it has been given, of which it holds the latest */
    int refused_steps;    /* in a row, since their gradients were not finite */
} course;

static size_t batches_in_step(const rfnn_scene_trainer *t) {
    return (double)t->planned_photons < DOUBLE_BATCH_PHOTONS ? 1 : 2;
}

/* The more photons, the less their noise limits the model, and the more steps each is worth. */
static double planned_steps(const rfnn_scene_trainer *t) {
    const double photons = (double)t->planned_photons;
    const double growth = fmin(sqrt(fmax(photons / SHORT_RUN_PHOTONS, 1)), 4);
    return fmax(BATCHES_PER_PHOTON * growth * photons / (double)batches_in_step(t), 1);
}

static double peak_rate(const rfnn_scene_trainer *t) {
    return PEAK_RATE * pow(fmin(SHORT_RUN_STEPS / planned_steps(t), 1), 0.25);
}

/* For each set-up. The error depends on the photons in all, and little on how they are shared. */
static unsigned histories_for(double photons) {
    const double histories = fmax(fmax(0.06 * sqrt(photons), 32), photons / MOST_SETUPS);
    return (unsigned)rfnn_round_up((size_t)fmin(histories, MOST_HISTORIES), 16);
}

static size_t share_of_rank(const rfnn_scene_trainer *t, size_t count) {
    return rfnn_divide_up(count, (size_t)t->context.comm.link.size);
}

static uint64_t own_seed(const rfnn_scene_trainer *t, const char *purpose, uint64_t index) {
    const rfnn_train_team *team = &t->context.comm.link;
    return rfnn_random_stream(t->seed, purpose, index * team->size + team->rank).state;
}

static bool are_sides_due(const rfnn_scene_trainer *t) {
    return 1 - t->done.fraction <= fmax(SIDE_SHARE, SHORT_RUN_STEPS / planned_steps(t));
}

rfnn_student_options rfnn_course_student(const rfnn_scene_trainer *t) {
    return (rfnn_student_options){
        .goal = are_sides_due(t) ? RFNN_GOAL_DOSE : RFNN_GOAL_KERMA,
        .places = PLACES,
        .weight_decay = (float)fmin(DECAY_TIMES / (peak_rate(t) * planned_steps(t)), 0.2),
        .processor = t->processor};
}

static bool open_replay(course *c, rfnn_arena *arena, rfnn_error *error) {
    const rfnn_scene_trainer *t = c->trainer;
    const double photons = (double)t->planned_photons;
    const double lessons = fmin(photons / histories_for(photons), MOST_SETUPS) / LESSON_SETUPS;
    c->lesson_setups = share_of_rank(t, LESSON_SETUPS);
    return rfnn_examples_allocate(t->student.objective, ((size_t)lessons + 1) * c->lesson_setups,
                                  PLACES, arena, &c->replay, error) &&
           rfnn_deck_open(c->replay.count, arena, &c->deck, error);
}

/* Those of the whole run, which are fewer than planned if time moves the schedule on. */
static double expected_photons(const rfnn_scene_trainer *t) {
    const double planned = (double)t->planned_photons;
    if (!t->done.steps)
        return t->context.options->max_time_s > 0 ? fmin(planned, TRIAL_PHOTONS) : planned;
    const double by_steps = (double)t->done.steps / planned_steps(t);
    return fmin(by_steps / t->done.fraction, 1) * planned;
}

static bool take_lesson(course *c, uint64_t number, unsigned histories, rfnn_error *error) {
    const rfnn_scene_trainer *t = c->trainer;
    const size_t first = c->lessons_held++ * c->lesson_setups % c->replay.count;
    const rfnn_examples examples = rfnn_examples_part(&c->replay, first, c->lesson_setups);
    return rfnn_student_take_lesson(&t->student, &t->teacher, &examples,
                                    own_seed(t, "lesson", number), 1, histories, error);
}

static bool take_new_lesson(course *c, rfnn_error *error) {
    rfnn_scene_trainer *t = c->trainer;
    const unsigned histories = histories_for(expected_photons(t));
    const uint64_t setups = c->lesson_setups * (uint64_t)t->context.comm.link.size;
    if (!take_lesson(c, t->done.lessons, histories, error))
        return false;
    t->done.lessons++;
    t->done.setups += setups;
    t->done.photons += setups * histories;
    return true;
}

/* The share of the time limit that has passed by the root's clock, and whether any rank is told
 * to stop. */
static bool poll(rfnn_scene_trainer *t, double since_s, double *time_share, bool *stops,
                 rfnn_error *error) {
    rfnn_train_context *context = &t->context;
    const double end_s =
        context->started_s + (1 - RFNN_EXAM_TIME_SHARE) * context->options->max_time_s;
    const bool keeps_time = context->options->max_time_s > 0 && rfnn_comm_is_root(&context->comm);
    double shared[] = {keeps_time ? (rfnn_clock_s() - since_s) / fmax(end_s - since_s, 1e-6) : 0,
                       !rfnn_train_report(context, NULL)};
    if (!rfnn_comm_all_reduce(&context->comm, shared, RFNN_COUNT(shared), error))
        return false;
    *time_share = shared[0];
    *stops = shared[1] > 0;
    return true;
}

/* Labels are not saved, so a resumed run simulates its latest lessons again. */
static bool refill_replay(course *c, rfnn_error *error) {
    rfnn_scene_trainer *t = c->trainer;
    const uint64_t lessons = RFNN_MIN(t->done.lessons, c->replay.count / c->lesson_setups);
    if (lessons)
        rfnn_train_note(&t->context,
                        "resuming at %.0f %%, once the latest set-ups are simulated again",
                        100 * t->done.fraction);
    double time_share;
    bool stops;
    if (!poll(t, t->context.started_s, &time_share, &stops, error))
        return false;
    for (uint64_t i = 0; i < lessons && (!i || time_share < REFILL_TIME_SHARE) && !stops; i++)
        if (!take_lesson(c, t->done.lessons - 1 - i, (unsigned)(t->done.photons / t->done.setups),
                         error) ||
            !poll(t, t->context.started_s, &time_share, &stops, error))
            return false;
    return !stops || RFNN_FAIL(error, RFNN_ERROR_INTERRUPTED, "stopped");
}

static bool take_step(course *c, rfnn_error *error) {
    rfnn_scene_trainer *t = c->trainer;
    rfnn_student *s = &t->student;
    rfnn_communicator *comm = &t->context.comm;
    const rfnn_examples held = rfnn_examples_part(
        &c->replay, 0, RFNN_MIN(c->lessons_held * c->lesson_setups, c->replay.count));
    const size_t setups = share_of_rank(t, batches_in_step(t) * RFNN_BATCH_SETUPS);
    rfnn_random random = {own_seed(t, "step", t->done.steps)};
    const bool is_shared = rfnn_comm_is_distributed(comm);
    if (!rfnn_student_study(s, &held, &c->deck, setups, &random, error) ||
        (is_shared &&
         !(s->network.backend->take_gradient(s->network.session, s->optimiser.gradient, error) &&
           rfnn_comm_all_reduce_floats(comm, s->optimiser.gradient, s->objective->weight_count,
                                       error))))
        return false;
    const double warmth = fmin((double)++t->done.steps / WARM_UP_STEPS, 1);
    const rfnn_rates rates = {
        .rate = (float)(peak_rate(t) * fmin(warmth, (1 - t->done.fraction) / DECAY_SHARE)),
        .gradient_factor = 1 / (float)(setups * comm->link.size * PLACES)};
    bool is_applied;
    if (!rfnn_optimiser_update(&s->optimiser, rates, is_shared, &is_applied, error))
        return false;
    c->refused_steps = is_applied ? 0 : c->refused_steps + 1;
    return (c->refused_steps < MOST_REFUSED_STEPS ||
            RFNN_FAIL(error, RFNN_ERROR_NUMERIC,
                      "%s: the gradient of step %llu is not finite: try another --seed",
                      t->folder.path, (unsigned long long)t->done.steps));
}

static bool is_lesson_due(const rfnn_scene_trainer *t) {
    const double due =
        (double)t->planned_photons * (double)t->done.steps / (planned_steps(t) * LESSONS_END);
    return !t->done.lessons || ((double)t->done.photons < due && t->done.fraction < LESSONS_END);
}

static bool take_up_sides(rfnn_scene_trainer *t, rfnn_error *error) {
    return t->student.goal == RFNN_GOAL_DOSE || !are_sides_due(t) ||
           rfnn_student_change_goal(&t->student, &t->teacher, RFNN_GOAL_DOSE, &t->context.arena,
                                    error);
}

static bool follow(course *c, rfnn_error *error) {
    rfnn_scene_trainer *t = c->trainer;
    rfnn_train_progress *progress = &t->context.progress;
    const double first = t->done.fraction, started_s = rfnn_clock_s();
    double saved_s = started_s;
    while (t->done.fraction < 1) {
        double time_share;
        bool stops;
        if ((is_lesson_due(t) && !take_new_lesson(c, error)) || !take_up_sides(t, error) ||
            !take_step(c, error) || !poll(t, started_s, &time_share, &stops, error))
            return false;
        const double by_time = first + (1 - first) * time_share, now_s = rfnn_clock_s();
        const double by_steps = (double)t->done.steps / planned_steps(t);
        t->done.fraction = fmin(fmax(fmax(by_steps, by_time), t->done.fraction), 1);
        progress->fraction = t->done.fraction * (1 - RFNN_EXAM_TIME_SHARE);
        progress->seconds_left = (now_s - started_s) *
                                 (1 / (1 - RFNN_EXAM_TIME_SHARE) - t->done.fraction) /
                                 fmax(t->done.fraction - first, 1e-9);
        if (stops || t->done.fraction == 1 || now_s - saved_s > CHECKPOINT_INTERVAL_S) {
            saved_s = now_s;
            if (!rfnn_scene_run_save(t, error))
                return false;
        }
        if (stops)
            return RFNN_FAIL(error, RFNN_ERROR_INTERRUPTED, "stopped");
    }
    return true;
}

bool rfnn_course_follow(rfnn_scene_trainer *t, rfnn_error *error) {
    if (t->done.fraction == 1) {
        rfnn_train_note(&t->context,
                        "the run has learnt to its end, so it is only tested and packaged");
        return true;
    }
    rfnn_arena arena = {0};
    course c = {.trainer = t};
    const bool followed = open_replay(&c, &arena, error) && refill_replay(&c, error) &&
                          follow(&c, error) && rfnn_optimiser_fetch(&t->student.optimiser, error);
    rfnn_arena_release(&arena);
    return followed;
}
