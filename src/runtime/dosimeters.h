/* The state of dosimeters. */
#pragma once

#include "dose/lobes.h"
#include "dose/people.h"
#include "rfnn/dosimeters.h"
#include "runtime/predictor.h"

struct rfnn_dosimeters {
    rfnn_predictor *predictor;
    size_t count;
    float *positions_m;    /* [count][3] */
    rfnn_worn_point *worn; /* [count] */
    /* [count], each [energy bins]; NULL for a point that gets no personal dose. */
    const union rfnn_dose_series **tables;
    bool *has_effective_dose;          /* [count] */
    float *outputs[RFNN_OUTPUT_COUNT]; /* NULL where not needed */
    rfnn_lobes *lobes;                 /* [count]; NULL if no point has a table */
};

/* rfnn_dosimeters_read, with solids that give way by that step. */
bool rfnn_dosimeters_read_in_steps(rfnn_dosimeters *dosimeters, const rfnn_exposure *exposure,
                                   double way_step_m, rfnn_point_dose *doses, rfnn_error *error);
