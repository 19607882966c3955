/* One call of rfnn_predict_dose. */
#pragma once

#include "dose/sums.h"
#include "rfnn/dosimeters.h"
#include "rfnn/predict_dose.h"
#include "runtime/predictor.h"

/* The procedure, or one of its parts. */
typedef struct rfnn_predicted_part {
    rfnn_procedure procedure;
    size_t first;            /* of its exposures, among the whole procedure's */
    rfnn_point_dose *points; /* [points] */
    double dap_gy_cm2, outside_gy_cm2;
    bool needs_simulation;
    const rfnn_dose *simulated; /* NULL until then */
    const char *remarks;        /* on its set-ups; each line begins with a line feed */
} rfnn_predicted_part;

typedef struct rfnn_model_dose_run {
    rfnn_predictor *predictor;
    const rfnn_procedure *procedure;
    const rfnn_dose_request *request;
    rfnn_arena *arena;          /* the result's */
    rfnn_predicted_part *parts; /* [part_count], at least one */
    size_t part_count;
    rfnn_point_dose *by_exposure; /* NULL unless asked for */
    bool *is_declined;            /* [exposures]: the model gave it no dose */
    /* Of the exposures outside the domain, the one with the largest dose-area product; one that was
     * declined comes first. Its status is RFNN_OK if there is none. */
    rfnn_error example;
    size_t example_index;
} rfnn_model_dose_run;

/* predict.c. Fills the parts' points with the exposures that the model takes. */
bool rfnn_model_dose_predict(rfnn_model_dose_run *run, rfnn_error *error);

/* simulate.c. Gives the parts that need one their simulation. The scene may be NULL. */
bool rfnn_model_dose_simulate(rfnn_model_dose_run *run, const rfnn_scene *scene,
                              rfnn_simulate_options options, rfnn_error *error);

/* Of the dose-area product of parts[count]. */
double rfnn_outside_share(const rfnn_predicted_part *parts, size_t count);
