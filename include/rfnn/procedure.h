/* A procedure: many exposures, and their dose together or one by one (docs/guide/dose.md). */
#ifndef RFNN_PROCEDURE_H
#define RFNN_PROCEDURE_H

#include "rfnn/predictor.h"

RFNN_BEGIN_DECLS

/* Fill in the first two members yourself, or make one from a list (procedure_list.h). */
typedef struct rfnn_procedure {
    const rfnn_exposure *exposures; /* [count] */
    size_t count;
    /* Its rows are the exposures, and messages name their lines. If it is NULL, messages count the
     * exposures from 0. */
    const struct rfnn_beams_file *list;
    const char *note; /* lines about the files that were read, to show to the user; NULL if none */
    /* Several procedures are one, whose exposures and rows are those of its parts in turn. Results
     * call the parts "procedure 1" and so on, since a file's name may hold a patient's. */
    const struct rfnn_procedure *parts; /* [part_count]; NULL for a single procedure */
    size_t part_count;
} rfnn_procedure;

typedef struct rfnn_exposure_name {
    char text[768];
} rfnn_exposure_name;

/* Such as "event 3", "line 3" or "procedure 2, event 3". `with_file` is for the message of a
 * failure, and gives "FILE: event 3"; what users pass on must not have it. */
rfnn_exposure_name rfnn_procedure_name_exposure(const rfnn_procedure *procedure, size_t index,
                                                bool with_file);

typedef struct rfnn_procedure_request {
    const float *positions_m; /* [position_count][3]; NULL for the predictor's grid */
    size_t position_count;
    /* In host memory: [places] floats, or with `one_by_one` [exposures][places], which flux and
     * spectrum need. A spectrum's bins are adjacent. Those that are NULL are not computed. */
    rfnn_buffer outputs[RFNN_OUTPUT_COUNT];
    bool one_by_one;
    bool per_primary; /* each beam has one primary photon, in place of its dose-area product */
    /* Called after each exposure, if not NULL. False ends the call with RFNN_ERROR_INTERRUPTED. */
    bool (*progress)(void *user, size_t done, size_t total);
    void *user;
    size_t progress_every; /* calls it only after every so many exposures; 0 means 1 */
    void *reserved[8];
} rfnn_procedure_request;

/* Checks and predicts each exposure as rfnn_predictor_set_exposure and a run do. Sums are taken in
 * double precision, and are NaN at a place that is in a solid for any exposure. Errors add up
 * linearly. The predictor's beam and bindings stay. After a failure, `one_by_one` has filled the
 * rows before it. */
bool rfnn_predict_procedure(rfnn_predictor *predictor, const rfnn_procedure *procedure,
                            const rfnn_procedure_request *request, rfnn_error *error);

RFNN_END_DECLS
#endif
