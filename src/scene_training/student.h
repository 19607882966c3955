/* SceneNet while it learns: compiled with one of its losses, and with an optimiser. */
#pragma once

#include "optimiser/optimiser.h"
#include "scene_training/objective.h"
#include "scene_training/teacher.h"

enum { RFNN_BATCH_SETUPS = 128 };

typedef struct rfnn_student {
    rfnn_scene_goal goal;
    rfnn_graph *objective;
    rfnn_optimiser optimiser;
    rfnn_executable network;
    rfnn_processor processor;
    rfnn_examples batch;
} rfnn_student;

typedef struct rfnn_student_options {
    rfnn_scene_goal goal;
    size_t places; /* in each set-up */
    float weight_decay;
    rfnn_processor processor;
} rfnn_student_options;

/* It has its initial weights, which may be replaced before it is attached to its back end. */
bool rfnn_student_open(const rfnn_teacher *teacher, const rfnn_student_options *options,
                       rfnn_arena *arena, rfnn_student *student, rfnn_error *error);

static inline bool rfnn_student_attach(rfnn_student *student, rfnn_arena *arena,
                                       rfnn_error *error) {
    return rfnn_optimiser_attach(&student->optimiser, student->network, arena, error);
}

/* Goes on towards another goal, with the weights and the optimiser's state that it has. */
bool rfnn_student_change_goal(rfnn_student *student, const rfnn_teacher *teacher,
                              rfnn_scene_goal goal, rfnn_arena *arena, rfnn_error *error);

/* Fills values[set-ups][places] with the output RFNN_SCENE_ANSWER or RFNN_SCENE_KERMA. */
bool rfnn_student_answer(const rfnn_student *student, const rfnn_examples *examples, int output,
                         void *values, rfnn_error *error);

/* Has the teacher fill the examples, with the student's guesses to steer the photons. */
bool rfnn_student_take_lesson(const rfnn_student *student, const rfnn_teacher *teacher,
                              const rfnn_examples *examples, uint64_t seed, unsigned batches,
                              unsigned histories, rfnn_error *error);

/* Adds the gradient of the next `setups` of the examples in the deck. */
bool rfnn_student_study(rfnn_student *student, const rfnn_examples *examples, rfnn_deck *deck,
                        size_t setups, rfnn_random *random, rfnn_error *error);
