#include "scene_training/teacher.h"

#include "dose/air.h"
#include "point_dose/exposures.h"
#include "point_dose/staff.h"
#include "transport/loader.h"
#include "transport/rays.h"

#define ENERGY_BIAS 1.2 /* as rfnn_source_tabulate takes it */
#define PER_CM2 1e-4F   /* the kernel's fluence is in 1/m^2 */
/* The least score that is worth a ray, in means of one history. */
#define LEAST_SCORE 3.5F

/* Set-ups that share a spectrum, which costs more than the rest of one, and a thread. */
enum { GROUP = 8 };

bool rfnn_teacher_open(const char *source, uint64_t seed, rfnn_engine *engine, rfnn_arena *arena,
                       rfnn_teacher *t, rfnn_error *error) {
    rfnn_setup typical;
    *t = (rfnn_teacher){.engine = engine};
    if (!rfnn_setups_open(source, seed, arena, &t->setups, error) ||
        !rfnn_setups_survey(&t->setups, arena, &t->signature, &typical, error))
        return false;
    const rfnn_model_info *info = &t->signature.info;
    float *layout = RFNN_NEW(arena, float, info->input_floats[RFNN_INPUT_LAYOUT]);
    const rfnn_wearer wearer = RFNN_TAUGHT_WEARER;
    t->kerma_weights = RFNN_NEW(arena, float, info->energy.bins);
    t->tally =
        (rfnn_flat_points){.responses = rfnn_dose_share_responses(engine, arena),
                           .worn_tables = rfnn_dose_share_worn_tables(engine, &wearer, 1, arena),
                           .bins = info->energy.bins,
                           .segments = {1, 1},
                           .bins_per_ev = 1 / info->energy.bin_width_ev};
    if (!layout || !t->kerma_weights || !t->tally.responses || !t->tally.worn_tables)
        return RFNN_FAIL_MEMORY(error);
    t->floor_m = rfnn_distance_to_slab_m(&typical.world.flat, 1);
    rfnn_solids_write_layout(t->setups.scene, &typical.beam, typical.world.solids, layout);
    return rfnn_cast_choose(&typical.world, layout, &t->cast, error) &&
           rfnn_air_kerma_weights(NULL, info->energy, t->kerma_weights, error);
}

typedef struct drawing {
    const rfnn_teacher *teacher;
    rfnn_lesson *lesson;
    struct {
        rfnn_arena *arena;
        rfnn_error error;
    } * groups;
} drawing;

static void write_inputs(const rfnn_teacher *t, const rfnn_lesson *lesson, size_t index) {
    const rfnn_setup *setup = &lesson->setups[index];
    for (int input = 0, port = 1; input < RFNN_INPUT_COUNT; input++) {
        if (!t->signature.info.input_floats[input])
            continue;
        float *values = rfnn_examples_at(&lesson->examples, port++, index);
        if (input == RFNN_INPUT_LAYOUT)
            rfnn_solids_write_layout(t->setups.scene, &setup->beam, setup->world.solids, values);
        else
            rfnn_signature_normalise(&t->signature, &setup->beam, input, values);
    }
}

static bool draw_places(const rfnn_teacher *t, const rfnn_lesson *lesson, size_t index,
                        rfnn_random *random, rfnn_error *error) {
    const rfnn_model_info *info = &t->signature.info;
    const rfnn_examples *examples = &lesson->examples;
    float *in_box = rfnn_examples_at(examples, 0, index);
    for (size_t i = 0; i < examples->places; i++) {
        float *place_m = lesson->places[index * examples->places + i].v;
        if (!rfnn_place_draw(&lesson->setups[index], &t->cast, info->region_m, t->floor_m, random,
                             place_m))
            return RFNN_FAIL(error, RFNN_ERROR_ARGUMENT,
                             "%s: solids fill the space around the isocentre: check their sizes",
                             t->setups.scene->name);
        for (int axis = 0; axis < 3; axis++)
            *in_box++ = place_m[axis] / info->box_m[axis] + 0.5F;
        rfnn_facing_draw(random, rfnn_examples_labels(examples, index)[i].facing);
    }
    return true;
}

static void draw_group(void *context, size_t group) {
    const drawing *d = context;
    const rfnn_teacher *t = d->teacher;
    rfnn_arena *arena = d->groups[group].arena;
    rfnn_error error;
    rfnn_random random = rfnn_random_stream(d->lesson->seed, "set-ups", group);
    rfnn_spectrum spectrum;
    bool drawn = rfnn_setups_draw_spectrum(&t->setups, &random, arena, &spectrum, &error);
    const size_t end = RFNN_MIN((group + 1) * GROUP, d->lesson->examples.count);
    for (size_t i = group * GROUP; drawn && i < end; i++) {
        drawn =
            rfnn_setups_draw(&t->setups, spectrum, &random, arena, &d->lesson->setups[i], &error) &&
            draw_places(t, d->lesson, i, &random, &error);
        if (drawn)
            write_inputs(t, d->lesson, i);
    }
    if (!drawn)
        d->groups[group].error = error;
}

bool rfnn_lesson_draw(const rfnn_teacher *t, rfnn_lesson *lesson, rfnn_error *error) {
    const size_t count = lesson->examples.count, groups = rfnn_divide_up(count, GROUP);
    drawing d = {.teacher = t, .lesson = lesson};
    d.groups = rfnn_arena_allocate(&lesson->arena, groups, sizeof *d.groups);
    lesson->setups = RFNN_NEW(&lesson->arena, rfnn_setup, count);
    lesson->places = RFNN_NEW(&lesson->arena, rfnn_row, count * lesson->examples.places);
    bool has_memory = d.groups && lesson->setups && lesson->places;
    for (size_t i = 0; has_memory && i < groups; i++)
        has_memory = (d.groups[i].arena = rfnn_arena_nest(&lesson->arena));
    if (!has_memory)
        return RFNN_FAIL_MEMORY(error);
    rfnn_threads_run(&t->engine->threads, draw_group, &d, groups);
    for (size_t i = 0; i < groups; i++)
        if (d.groups[i].error.status)
            return RFNN_FAIL(error, d.groups[i].error.status, "%s", d.groups[i].error.message);
    return true;
}

static bool load_setups(const rfnn_teacher *t, rfnn_lesson *lesson, rfnn_problem *problem,
                        rfnn_error *error) {
    const size_t count = lesson->examples.count;
    const rfnn_interval *region_m = t->signature.info.region_m;
    rfnn_loader loader = {.engine = t->engine, .arena = &lesson->arena, .energy_bias = ENERGY_BIAS};
    if (!rfnn_loader_begin(&loader, t->setups.scene, count, count * RFNN_TUBE_AXIS.bins,
                           lesson->seed, problem, error))
        return false;
    for (size_t i = 0; i < count; i++) {
        rfnn_setup *setup = &lesson->setups[i];
        rfnn_flat_world *flat = &setup->world.flat;
        for (int axis = 0; axis < 3; axis++) {
            flat->low_m[axis] = fminf(flat->low_m[axis], region_m[axis].min);
            flat->high_m[axis] = fmaxf(flat->high_m[axis], region_m[axis].max);
        }
        if (!rfnn_loader_add(&loader, &setup->beam, &setup->world, RFNN_AIR_MARGIN_M,
                             &lesson->arena, error))
            return false;
        loader.exposures[i].first_point = (int)(i * lesson->examples.places);
    }
    rfnn_loader_end(&loader, problem);
    return true;
}

static bool load_places(const rfnn_teacher *t, rfnn_lesson *lesson, const float *guesses,
                        rfnn_flat_points *tally, rfnn_error *error) {
    const int places = (int)lesson->examples.places;
    const size_t count = lesson->examples.count * places;
    const rfnn_label *labels = rfnn_examples_labels(&lesson->examples, 0);
    rfnn_flat_wearer *wearers = RFNN_NEW(&lesson->arena, rfnn_flat_wearer, count);
    if (!wearers)
        return RFNN_FAIL_MEMORY(error);
    for (size_t i = 0; i < count; i++) {
        const float mean_score = guesses[i] * (RFNN_KERMA_UNIT_GY / PER_CM2 / RFNN_KERMA_PER_SCORE);
        lesson->places[i].v[3] = 1 / (LEAST_SCORE * fminf(fmaxf(mean_score, 1e-7F), 1e3F));
        wearers[i].chest = (int)(i % (size_t)places);
        memcpy(wearers[i].facing, labels[i].facing, sizeof labels[i].facing);
    }
    *tally = t->tally;
    tally->count = places;
    tally->points =
        rfnn_engine_share(t->engine, lesson->places, count * sizeof(rfnn_row), &lesson->arena);
    tally->wearers = rfnn_engine_share(t->engine, wearers, count * sizeof *wearers, &lesson->arena);
    tally->first_bin = places * (RFNN_POINT_SCORES + RFNN_WORN_SCORES);
    tally->first_solid = tally->first_bin + places * tally->bins;
    tally->size = tally->first_solid + t->setups.scene->count;
    return true;
}

/* `scores` are those of the set-up's batches, and `scale` makes a batch's score a dose. */
static void write_label(const rfnn_teacher *t, const rfnn_flat_points *tally, const double *scores,
                        unsigned batches, double scale, size_t place, rfnn_label *label,
                        float *by_energy) {
    const size_t worn = (size_t)tally->count * RFNN_POINT_SCORES + place * RFNN_WORN_SCORES;
    const size_t at[RFNN_LABEL_DOSES] = {place * RFNN_POINT_SCORES + RFNN_SCORE_KERMA,
                                         worn + RFNN_HP10,
                                         worn + RFNN_PERSONAL_QUANTITIES + RFNN_HP10};
    for (int dose = 0; dose < RFNN_LABEL_DOSES; dose++) {
        double sum = 0, squares = 0;
        for (size_t batch = 0; batch < batches; batch++) {
            const double value = scale * scores[batch * tally->size + at[dose]];
            sum += value;
            squares += value * value;
        }
        const double mean = sum / batches;
        label->doses[dose] = (float)mean;
        label->variances[dose] =
            batches > 1 ? (float)(fmax(squares / batches - mean * mean, 0) / (batches - 1)) : 0;
    }
    const double *fluence = scores + tally->first_bin + place * tally->bins;
    for (int bin = 0; bin < tally->bins; bin++) {
        double sum = 0;
        for (size_t batch = 0; batch < batches; batch++)
            sum += fluence[batch * tally->size + bin];
        by_energy[bin] = (float)(sum * scale * t->kerma_weights[bin] / batches);
    }
}

bool rfnn_lesson_simulate(const rfnn_teacher *t, rfnn_lesson *lesson, const float *guesses,
                          unsigned batches, unsigned histories, rfnn_error *error) {
    const rfnn_examples *examples = &lesson->examples;
    rfnn_problem problem = {0};
    rfnn_flat_points *tally = &problem.points;
    if (!load_setups(t, lesson, &problem, error) || !load_places(t, lesson, guesses, tally, error))
        return false;
    const size_t count = examples->count * batches, bytes = count * tally->size * sizeof(double);
    rfnn_histories *tasks = RFNN_NEW(&lesson->arena, rfnn_histories, count);
    double *scores = rfnn_arena_allocate(&lesson->arena, bytes, 1);
    if (!tasks || !scores)
        return RFNN_FAIL_MEMORY(error);
    for (size_t i = 0; i < count; i++)
        tasks[i] = (rfnn_histories){.exposure = (unsigned)(i / batches),
                                    .first = (unsigned)(i % batches) * histories,
                                    .count = histories,
                                    .worth = 1};
    tally->scores = rfnn_engine_share(t->engine, scores, bytes, &lesson->arena);
    if (!rfnn_engine_run(t->engine, &problem, t->setups.scene->count, tasks, count, error) ||
        !rfnn_engine_fetch(t->engine, scores, tally->scores, bytes, error))
        return false;
    for (size_t setup = 0; setup < examples->count; setup++)
        for (size_t place = 0; place < examples->places; place++)
            write_label(t, tally, scores + setup * batches * tally->size, batches,
                        PER_CM2 / RFNN_KERMA_UNIT_GY / (double)histories, place,
                        rfnn_examples_labels(examples, setup) + place,
                        rfnn_examples_at(examples, examples->ports - 1, setup) +
                            place * tally->bins);
    return true;
}
