/* A field's loss is the sum over its voxels of weight * cost. The cost is part of the graph, so it
 * needs no gradient code; the weights come from the truth alone, so any sample of the voxels gives
 * an unbiased estimate. A new loss is one file and a row in config/recipe.c. */
#pragma once

#include "data/sample.h"
#include "layers/vectors.h"
#include "rfnn/model.h"
#include "upstream/models/normaliser.h"

enum { RFNN_TASK_COUNT = 2 };           /* flux and spectrum, numbered as rfnn_output_kind */
enum { RFNN_LOSS_SCRATCH_FLOATS = 11 }; /* for each voxel */

/* In a run on air kerma, kerma takes the place of flux throughout. */
typedef struct rfnn_loss_terms {
    rfnn_value flux, spectrum, fluence; /* as predicted */
    rfnn_value true_flux, true_spectrum, true_fluence;
    rfnn_value true_share;        /* of the field's true peak; it decides a voxel's region */
    rfnn_value level, true_level; /* shares of the peak, after the normaliser */
    rfnn_value hint; /* the simulation's flag for few photons, or the slope from `couple` */
    /* The flux that one count stands for: the voxel's if the flux loss `follows_variance`, and
     * otherwise that of a primary. */
    rfnn_value one_photon;
    const rfnn_normaliser *normaliser;
} rfnn_loss_terms;

/* The level on a scale from 0 for no flux to 1 for the peak, as a relative error needs it. */
static inline rfnn_value rfnn_loss_from_zero(rfnn_graph *g, const rfnn_loss_terms *terms,
                                             rfnn_value level) {
    return terms->normaliser->is_signed ? rfnn_from_signed(g, level) : level;
}

typedef struct rfnn_loss_field {
    const rfnn_sample *truth;
    float peak;              /* of the true flux outside the geometry */
    float one_primary;       /* the flux of a photon without a weight */
    const float *one_photon; /* [voxels], the flux that one count stands for around each */
    const rfnn_normaliser *normaliser;
} rfnn_loss_field;

static inline float rfnn_loss_true_share(const rfnn_loss_field *field, size_t voxel) {
    return field->truth->flux[voxel] / field->peak;
}

typedef struct rfnn_loss {
    const char *name;
    rfnn_output_kind task;
    /* weights[voxels] come as 1, or as 0 for a masked voxel, which must stay 0. */
    void (*weigh)(const rfnn_loss_field *field, float *weights);
    rfnn_value (*cost)(rfnn_graph *graph, const rfnn_loss_terms *terms);
    /* Set for a flux loss in which voxels depend on each other. Given the predicted levels[voxels]
     * of a whole field, it returns the loss and replaces each level by the loss's slope there over
     * the voxel's weight. The cost then serves only the gradient. */
    double (*couple)(const rfnn_loss_field *field, const float *weights, float *levels,
                     float *scratch);
    bool follows_variance; /* a flux loss whose cost takes each voxel's `one_photon`, and no hint */
} rfnn_loss;

extern const rfnn_loss rfnn_smape_balanced, rfnn_l1_plain, rfnn_l1_loss, rfnn_raw_nerf,
    rfnn_two_regions, rfnn_structural_similarity, rfnn_paper_loss, rfnn_count_loss;
extern const rfnn_loss rfnn_histogram_loss, rfnn_cross_entropy;

/* The fluence's cost. It serves only for its gradient, which reaches only the conversion of flux to
 * fluence. */
rfnn_value rfnn_fluence_cost(rfnn_graph *graph, const rfnn_loss_terms *terms);

/* Scales weights so that they sum to 1, unless all are 0. */
static inline void rfnn_loss_normalise(float *weights, size_t count) {
    double sum = 0;
    for (size_t v = 0; v < count; v++)
        sum += weights[v];
    const float factor = sum > 0 ? (float)(1 / sum) : 0;
    for (size_t v = 0; v < count; v++)
        weights[v] *= factor;
}

/* A `weigh` for a plain mean. */
static inline void rfnn_loss_weigh_equally(const rfnn_loss_field *field, float *weights) {
    rfnn_loss_normalise(weights, field->truth->voxels);
}
