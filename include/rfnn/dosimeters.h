/* A model's doses at the staff's points, exposure by exposure, in microseconds
 * (docs/guide/lab-model.md). */
#ifndef RFNN_DOSIMETERS_H
#define RFNN_DOSIMETERS_H

#include "rfnn/procedure.h"

RFNN_BEGIN_DECLS

#define RFNN_DOSIMETERS_MAX_OUTFITS 256 /* different pairs of a part of the body and its lead */

typedef struct rfnn_dosimeters rfnn_dosimeters;

/* Readies points[count], such as the model's `staff`, which takes a millisecond for each outfit.
 * They are copied. The predictor must outlive the result, and the two are used from one thread at
 * a time. Only a scene model gives personal doses; another leaves them NaN. */
bool rfnn_dosimeters_create(rfnn_predictor *predictor, const rfnn_point *points, size_t count,
                            rfnn_dosimeters **dosimeters, rfnn_error *error);
void rfnn_dosimeters_close(rfnn_dosimeters *dosimeters); /* accepts NULL */

/* Checks the exposure as rfnn_predictor_set_exposure does, and fills doses[count], without
 * allocating. The predictor's beam and bindings stay. An error is NaN if the model does not know
 * it. To add up exposures, add their errors linearly: a model errs alike in similar ones. */
bool rfnn_dosimeters_read(rfnn_dosimeters *dosimeters, const rfnn_exposure *exposure,
                          rfnn_point_dose *doses, rfnn_error *error);

typedef struct rfnn_dosimeter_request {
    /* The inputs to differentiate by, named as for rfnn_beam_set. The model must take them. */
    const char *const *by; /* [by_count] */
    size_t by_count;
    /* With `one_by_one` each array has a row like this for every exposure; otherwise their sum. */
    rfnn_point_dose *doses; /* [points] */
    /* [by_count][points]: of each value and of its error, for each unit of the input. */
    rfnn_point_dose *derivatives;
    bool one_by_one;
    /* These three are as in rfnn_procedure_request. */
    bool (*progress)(void *user, size_t done, size_t total);
    void *user;
    size_t progress_every;
    void *reserved[8];
} rfnn_dosimeter_request;

/* Reads every exposure. The derivative of a sum is for the same change in all of them. It is a
 * second-order difference, so each input takes two more readings; one-sided at the edge of the
 * domain, of a collision or of a solid's giving way. It is NaN where the dose jumps either way, as
 * at the thickness of an absent shield. After a failure the results are undefined. */
bool rfnn_dosimeters_read_procedure(rfnn_dosimeters *dosimeters, const rfnn_procedure *procedure,
                                    const rfnn_dosimeter_request *request, rfnn_error *error);

RFNN_END_DECLS
#endif
