/* Simulated fields as doses, beside a model's predictions for their beams, and the report that
 * shows both (docs/guide/viewing.md). This header belongs to librfnn_train. */
#ifndef RFNN_INSPECT_H
#define RFNN_INSPECT_H

#include "rfnn/evaluate.h"

RFNN_BEGIN_DECLS

typedef struct rfnn_inspector rfnn_inspector;

typedef struct rfnn_inspector_info {
    const char *dataset_name;
    size_t field_count;
    const char *const *names;             /* [field_count] */
    const rfnn_beam *beams;               /* [field_count] */
    const rfnn_named_input *scene_inputs; /* with the widest range that a field declares */
    size_t scene_input_count;
    rfnn_field_grid grid; /* the part of the fields' that lies in the model's box */
    rfnn_energy_axis energy;
    /* Fluence and dose are for a dose-area product of 1 Gy cm^2 or, if a field lacks its tube
     * spectrum, for one primary photon. */
    bool per_dap;
    bool true_fluence; /* the fields have track lengths; otherwise it is estimated from flux */
} rfnn_inspector_info;

typedef struct rfnn_inspection {
    rfnn_beam beam;
    bool seen, outside_domain; /* as in rfnn_field_scores */
    /* As a predictor's outputs on `grid`, with flux for the voxels of that grid. Fluence and dose
     * are NaN inside solids. Without a model, every `prediction` is NULL. */
    const float *truth[RFNN_OUTPUT_COUNT], *prediction[RFNN_OUTPUT_COUNT];
    /* Why fluence and dose are NaN everywhere: the field cannot be right, or lacks photons
     * (docs/reference/datasets.md). NULL for a sound field. */
    const char *dose_refusal;
    double primaries; /* the photons that fluence and dose are for */
} rfnn_inspection;

/* The arguments are those of rfnn_evaluate, but `model` may be NULL. It must outlive the inspector.
 * With `as_upstream`, predictions are scaled as with `true_peak`. */
bool rfnn_inspector_open(const rfnn_model *model, const char *dataset_path,
                         const rfnn_evaluate_options *options, rfnn_inspector **inspector,
                         rfnn_error *error);
void rfnn_inspector_close(rfnn_inspector *inspector); /* accepts NULL */

/* Valid until the inspector is closed. */
const rfnn_inspector_info *rfnn_inspector_get_info(const rfnn_inspector *inspector);

/* Reads and predicts field `index`. The result lasts until the next call, and asking for the same
 * field again costs nothing. */
bool rfnn_inspect(rfnn_inspector *inspector, size_t index, const rfnn_inspection **inspection,
                  rfnn_error *error);

typedef struct rfnn_report_options {
    const char *title;      /* by default the dataset's name */
    const char *run_folder; /* of the model's training, for its curves, seed and config */
} rfnn_report_options;

/* Writes one HTML file that needs no other. The evaluation must be of the inspector's model, with
 * the same options, on some or all of its fields. */
bool rfnn_report_write(rfnn_inspector *inspector, const rfnn_evaluation *evaluation,
                       const rfnn_report_options *options, const char *path, rfnn_error *error);

RFNN_END_DECLS
#endif
