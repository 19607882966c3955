/* The training YAML. docs/reference/configuration.md lists its keys. */
#pragma once

#include "config/settings.h"

/* The section `augmentations` (docs/reference/augmentation.md), and when each applies. */
enum { RFNN_SAMPLER_ERROR, RFNN_SAMPLER_ROI, RFNN_SAMPLER_ROI_FULL };
enum { RFNN_FLOOR_MODE_ZERO, RFNN_FLOOR_MODE_MASK };

/* Where the beam ends and the floor begins, as shares of the direct and the joined peak. */
typedef struct rfnn_region_limits {
    double beam_rel, scatter_lo;
} rfnn_region_limits;

/* The first form that is on applies: the mask, the errors, the shares. */
typedef struct rfnn_floor_cut {
    bool mask;
    int mode;
    rfnn_region_limits limits;
    bool use_error;
    double error_threshold;
    double scatter, direct; /* shares of each channel's peak; 0 cuts nothing */
} rfnn_floor_cut;

typedef struct rfnn_sampler {
    bool enabled;
    int method, end_epoch;
    double max_drop_chance, max_drop_chance_end, keep_flux_threshold;
    rfnn_region_limits limits;
    double beam_keep_ratio, scatter_ratio, floor_ratio, floor_keep_ratio;
    double scatter_ratio_end, schedule_switch; /* NAN: no switch */
    bool floor_as_zero;
    double floor_value, field_multiplier;
} rfnn_sampler;

typedef struct rfnn_augment_config {
    bool noise; /* and smoothing of the flux */
    int noise_end_epoch;
    bool smooth_spectra;
    bool multi_resolution;
    rfnn_reals scales;
    rfnn_floor_cut floor_cut;
    rfnn_sampler sampler;
} rfnn_augment_config;

static inline bool rfnn_floor_cut_masks(const rfnn_floor_cut *cut) {
    return cut->mask || cut->mode == RFNN_FLOOR_MODE_MASK;
}

static inline bool rfnn_floor_cut_zeroes(const rfnn_floor_cut *cut) {
    return !rfnn_floor_cut_masks(cut) && (cut->use_error || cut->scatter > 0 || cut->direct > 0);
}

/* Epochs count from 0. Every augmentation that is on starts in epoch 0, so that epoch needs all
 * that any other does. */
static inline bool rfnn_augment_adds_noise(const rfnn_augment_config *config, int epoch) {
    return config->noise && epoch <= config->noise_end_epoch;
}

static inline bool rfnn_augment_samples(const rfnn_augment_config *config, int epoch) {
    return config->sampler.enabled && epoch <= config->sampler.end_epoch;
}

static inline bool rfnn_augment_needs_channels(const rfnn_augment_config *config, int epoch) {
    return rfnn_augment_adds_noise(config, epoch) || rfnn_floor_cut_zeroes(&config->floor_cut);
}

static inline bool rfnn_augment_is_on(const rfnn_augment_config *config, int epoch) {
    return rfnn_augment_needs_channels(config, epoch) || rfnn_augment_samples(config, epoch) ||
           rfnn_floor_cut_masks(&config->floor_cut) || config->smooth_spectra ||
           config->multi_resolution;
}

/* How many times an epoch of whole fields uses each field. */
static inline double rfnn_augment_repeats(const rfnn_augment_config *config, int epoch) {
    const rfnn_sampler *sampler = &config->sampler;
    const double sampled = sampler->method == RFNN_SAMPLER_ERROR ? 1.5 : sampler->field_multiplier;
    return (rfnn_augment_adds_noise(config, epoch) ? 1.1 * 1.2 : 1) *
           (rfnn_augment_samples(config, epoch) ? sampled : 1);
}

enum { RFNN_SAMPLING_FIELDS, RFNN_SAMPLING_VOXELS };
enum { RFNN_OPTIMIZER_ADAMW, RFNN_OPTIMIZER_SOAP };
enum { RFNN_DATASET_LAYERWISE, RFNN_DATASET_VOXELWISE };

/* The keys that have an effect. Text lies in the arena given, and is NULL when unset. */
typedef struct rfnn_train_config {
    const char *model_config;
    const json_t *model;     /* in its place, if the key holds the model itself */
    int sampling, optimizer; /* -1: as the model prefers */
    int steps;               /* 0: from the data */
    int voxels_per_field;
    int epochs;
    int batch_size;
    int effective_batch_size; /* 0: unset; otherwise at least batch_size */
    int check_val_every_n_epoch;
    rfnn_share limit_train_batches, limit_val_batches; /* see rfnn_train_config_batches */
    int patience;                                      /* 0: unset */
    bool mtl_balancing, mtl_gradient_balancing;
    double spectrum_loss_weight; /* NAN: unset */
    int precision;               /* RFNN_PRECISION_* */
    bool mixed_precision;
    bool lr_finder;
    bool weight_ema;
    double weight_ema_decay;
    bool test_mode;
    bool debug_probe;
    int debug_probe_every;
    int max_inner_batch_size; /* 0: unset */
    int tracker;              /* -1: none */
    const char *project_name, *mlflow_tracking_uri;
    bool offline;
    int n_trials;
    const char *run_name; /* safe as the name of a folder */

    const char *dataset_path;
    const char *definition_file;
    int dataset_type;
    int max_fields;          /* 0: all */
    int voxel_resolution[3]; /* zeros: no crop */
    bool use_geometry, use_airkerma;
    bool use_translation, scan_translation_metadata, skip_fields_without_translation;
    bool validate_gt;
    bool cache;
    const char *cache_dir;
    double cache_min_age_s;
    bool cache_to_ram;
    double cache_ram_gb; /* NAN: unset */

    bool exclude_geometry_voxels;
    double geometry_threshold;
    rfnn_augment_config augment;
} rfnn_train_config;

extern const rfnn_settings rfnn_train_settings;

/* Reads the YAML or its `text` as JSON, or with neither the defaults. Its paths then open from the
 * working directory. */
bool rfnn_train_config_load(const char *path, const char *text, rfnn_arena *arena,
                            rfnn_train_config *config, rfnn_error *error);

/* For the copy in a run's folder: every key is written, and paths are taken as they stand. The
 * credentials in MLflow's address are hidden. */
bool rfnn_train_config_to_tree(const rfnn_train_config *config, json_t **tree, rfnn_error *error);
bool rfnn_train_config_from_tree(const json_t *tree, rfnn_arena *arena, rfnn_train_config *config,
                                 rfnn_error *error);

/* How many of `batches` a limit leaves: all when it is unset, and at least one if there are any. */
size_t rfnn_train_config_batches(rfnn_share limit, size_t batches);
