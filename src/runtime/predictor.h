/* A predictor's state, for the runtime and for the calls that leave results on a GPU. */
#pragma once

#include "dose/dose.h"
#include "rfnn/procedure.h"
#include "runtime/model.h"
#include "runtime/scene_model.h"
#include "signature/trust.h"

/* How far from the box's centre a point may lie, in edges. A point on a face survives rounding. */
#define RFNN_BOX_REACH 0.50005F

typedef struct rfnn_binding {
    rfnn_buffer buffer;
    rfnn_layout layout;
    bool has_storage; /* false: the buffer holds plain floats on the host */
    rfnn_storage storage;
} rfnn_binding;

struct rfnn_predictor {
    rfnn_arena arena;
    const rfnn_model *model;
    rfnn_model *own_model;
    bool extrapolate, fill_solids;
    bool leaves_box; /* a U-Net never does: it knows nothing beyond its grid */
    rfnn_leniency leniency;
    rfnn_threads threads;
    rfnn_session *session, *zone_session; /* the second runs the model's `zone_maps` */

    rfnn_lattice lattice; /* of the grid; zeros until one is set */
    rfnn_uniforms uniforms;
    rfnn_binding inputs[RFNN_INPUT_COUNT], outputs[RFNN_OUTPUT_COUNT];
    /* Room for the normalised inputs of two beams: this predictor's, then that of its fork. */
    float *beam_inputs;
    bool tube_is_too_hard; /* the beam that is set has photons above the model's energy bins */
    rfnn_kerma_cache *kerma_cache;

    /* Of a scene model. */
    rfnn_placed_solid *placed; /* [solids], as they were last posed by this predictor or its fork */
    double way_step_m;         /* by which they give way */
    bool is_posed;             /* the layout among `beam_inputs` is that of the bound inputs */
    float *lobes;              /* [points] rfnn_lobes, for runs at loose points; or NULL */
};

static inline const rfnn_model_info *rfnn_predictor_info(const rfnn_predictor *predictor) {
    return &predictor->model->signature.info;
}

static inline size_t rfnn_voxel_count(const int counts[3]) {
    return (size_t)counts[0] * counts[1] * counts[2];
}

/* A predictor for the length of one call, which leaves the caller's beam and bindings alone. It
 * shares the sessions, starts with the same grid and no outputs, and is not closed. */
rfnn_predictor rfnn_predictor_fork(const rfnn_predictor *predictor);

/* Checks that a buffer is aligned and holds [rows][width]. `name` and `side` go in the message. */
bool rfnn_binding_check(const rfnn_binding *binding, size_t rows, size_t width, const char *name,
                        const char *side, rfnn_error *error);

bool rfnn_check_on_host(const rfnn_model *model, const void *data, const char *what,
                        rfnn_error *error);

/* As the public calls that bind, for memory of any kind. */
bool rfnn_predictor_store_input(rfnn_predictor *predictor, rfnn_input_kind input,
                                rfnn_binding binding, rfnn_error *error);
bool rfnn_predictor_store_output(rfnn_predictor *predictor, rfnn_output_kind output,
                                 rfnn_binding binding, rfnn_error *error);

/* A scene model's own layout, which runs use unless the caller binds one. */
float *rfnn_predictor_layout(const rfnn_predictor *predictor);

/* run.c. Fails with a list of all that a run lacks. Poses a scene for the bound inputs. */
bool rfnn_predictor_get_ready(rfnn_predictor *predictor, bool needs_grid, bool has_output,
                              rfnn_error *error);

/* The work for the predictor's beam and its grid, if it has one, with no outputs yet. */
rfnn_work rfnn_predictor_work(const rfnn_predictor *predictor);

/* blank.c. Writes NaN over the work's dose in solids, or in their zones. */
bool rfnn_blank_solids(const rfnn_predictor *predictor, const rfnn_work *work, rfnn_error *error);

/* procedure.c. The first puts the exposure's name before the error, unless a single one has none,
 * and gives false. The second fails if `progress`, which may be NULL, asks to stop. */
bool rfnn_procedure_blame(const rfnn_procedure *procedure, size_t index, rfnn_error *error);
bool rfnn_procedure_report(const rfnn_procedure *procedure, size_t done, size_t every,
                           bool (*progress)(void *user, size_t done, size_t total), void *user,
                           rfnn_error *error);

/* predict.c. Predicts `beam` on a metric grid into flux[voxels] and, unless NULL,
 * spectrum[voxels][bins], with flux rescaled to that grid's voxels. */
bool rfnn_predict_grid(rfnn_predictor *predictor, const rfnn_beam *beam,
                       const rfnn_field_grid *grid, float *flux, float *spectrum,
                       rfnn_error *error);
