/* Makes examples: it draws set-ups and places, and follows photons to them. */
#pragma once

#include "scene_training/examples.h"
#include "scene_training/places.h"

typedef struct rfnn_teacher {
    rfnn_setups setups;
    rfnn_signature signature;
    rfnn_cast cast;
    double floor_m; /* its z; NaN if the scene has none */
    rfnn_engine *engine;
    rfnn_flat_points tally; /* what is the same for all lessons */
    float *kerma_weights;   /* [energy bins] */
} rfnn_teacher;

bool rfnn_teacher_open(const char *source, uint64_t seed, rfnn_engine *engine, rfnn_arena *arena,
                       rfnn_teacher *teacher, rfnn_error *error);

/* The next two calls make one lesson. It lives in `arena`, which the caller then releases. */
typedef struct rfnn_lesson {
    rfnn_examples examples; /* that it fills */
    uint64_t seed;          /* of all that is drawn for it */
    rfnn_arena arena;
    rfnn_setup *setups;
    rfnn_row *places;
} rfnn_lesson;

/* Fills in the network's inputs. */
bool rfnn_lesson_draw(const rfnn_teacher *teacher, rfnn_lesson *lesson, rfnn_error *error);

/* Fills in the labels, from `batches` of `histories` for each set-up. A guess of each place's air
 * kerma, in RFNN_KERMA_UNIT_GY, tells which scores are worth a ray; it cannot bias a label. */
bool rfnn_lesson_simulate(const rfnn_teacher *teacher, rfnn_lesson *lesson, const float *guesses,
                          unsigned batches, unsigned histories, rfnn_error *error);
