/* Every key of the training YAML. */
#include "train/config/config.h"

#define WORKS(kind, member) RFNN_##kind##_AT(rfnn_train_config, member)
#define FLAG(member, value) WORKS(BOOL, member), .initial = #value
#define NO_EFFECT(kind) .type = RFNN_SETTING_##kind, .use = RFNN_NO_EFFECT
#define FLOOR "augmentations.mc_floor_cut"
#define SAMPLER "augmentations.importance_sampling."
#define CUT(kind, member) WORKS(kind, augment.floor_cut.member)
#define PICK(kind, member) WORKS(kind, augment.sampler.member)

static const char *const samplings[] = {"fields", "voxels"};
static const char *const optimizers[] = {"adamw", "soap"};
static const char *const precisions[] = {"fp32", "fp16"};
static const char *const tracker_names[] = {"wandb", "mlflow"};
static const char *const dataset_types[] = {"Layerwise", "Voxelwise"};
static const char *const floor_modes[] = {"zero", "neginf"};
static const char *const samplers[] = {"error", "roi", "roi_full"};

static const rfnn_setting keys[] = {
    {"training.model_config", WORKS(TEXT, model_config),
     .help = "The model JSON: from the working directory or, if it is not there, beside the YAML. "
             "Or its content, as a section. Unset: BeamNet."},
    {"training.sampling", WORKS(CHOICE, sampling), RFNN_NAMES(samplings),
     .help = "Steps of whole fields, or of voxels drawn from many. Unset: `voxels` for BeamNet, "
             "else `fields`."},
    {"training.optimizer", WORKS(CHOICE, optimizer), RFNN_NAMES(optimizers),
     .help = "Unset: `soap` with `sampling: voxels`, else `adamw`."},
    {"training.steps", WORKS(INT, steps), .min = 1,
     .help = "With `sampling: voxels`, the number of steps. Unset: it follows from the data."},
    {"training.voxels_per_field", WORKS(INT, voxels_per_field), .initial = "128", .min = 1,
     .max = 65536, .help = "With `sampling: voxels`, how many each field of a batch gives."},
    {"training.epochs", WORKS(INT, epochs), .initial = "25", .min = 1,
     .help = "Passes over the training fields; with `sampling: voxels`, equal parts of the run."},
    {"training.batch_size", WORKS(INT, batch_size), .initial = "32", .min = 1,
     .help = "Fields per batch."},
    {"training.effective_batch_size", WORKS(INT, effective_batch_size), .min = 1,
     .help = "Fields per optimiser step, rounded down to whole batches; at least `batch_size`."},
    {"training.check_val_every_n_epoch", WORKS(INT, check_val_every_n_epoch), .initial = "1",
     .min = 1, .help = "Epochs between validations."},
    {"training.limit_train_batches", WORKS(SHARE, limit_train_batches),
     .help = "Training batches per epoch: `1` is one, `1.0` is all."},
    {"training.limit_val_batches", WORKS(SHARE, limit_val_batches),
     .help = "The same for validation."},
    {"training.mtl_balancing", FLAG(mtl_balancing, true),
     .help = "Descend the logarithms of the flux and spectrum losses (DB-MTL), not their sum."},
    {"training.spectrum_loss_weight", WORKS(REAL, spectrum_loss_weight),
     .help = "Descend flux loss + weight × spectrum loss, whatever `mtl_balancing` says."},
    {"training.mtl_gradient_balancing", FLAG(mtl_gradient_balancing, false),
     .help = "Also [balance](losses.md#combining-the-two) the lengths of their gradients."},
    {"training.patience", WORKS(INT, patience), .min = 1,
     .help =
         "Stop after this many validations without a better score. Unset: a fifth of the epochs "
         "and at least 3, but with `sampling: voxels` never."},
    {"training.precision", WORKS(CHOICE, precision), .initial = "fp32", RFNN_NAMES(precisions),
     .help = "`fp16` trains on, and exports, [weights in half "
             "precision](../guide/training.md#half-precision)."},
    {"training.mixed_precision", FLAG(mixed_precision, false),
     .help = "The same as `precision: fp16`."},
    {"training.lr_finder", FLAG(lr_finder, false),
     .help =
         "[Search](../guide/training.md#the-learning-rate) for the learning rate before training."},
    {"training.weight_ema", FLAG(weight_ema, false),
     .help = "Score and export a moving average of the weights."},
    {"training.weight_ema_decay", WORKS(REAL, weight_ema_decay), .initial = "0.999",
     .above_min = true, .max = 1, .below_max = true, .help = "Decay of that average in each step."},
    {"training.validate_gt", FLAG(validate_gt, false),
     .help = "Before training, check that every spectrum sums to 1 wherever its channel has flux."},
    {"training.test_mode", FLAG(test_mode, false),
     .help = "A trial of the set-up: at most 2 epochs of 2 batches, on 16 fields."},
    {"training.debug_probe", FLAG(debug_probe, false),
     .help = "Write inputs, output ranges and loss terms to `debug_probe.log`."},
    {"training.debug_probe_every", WORKS(INT, debug_probe_every), .initial = "50", .min = 1,
     .help = "Steps between those entries."},
    {"training.max_inner_batch_size", WORKS(INT, max_inner_batch_size), .min = 1,
     .help = "Used only by `dataset.type: Voxelwise`; memory does not depend on it."},
    {"training.num_workers", NO_EFFECT(INT), .initial = "4", .help = "PyTorch's loader processes."},
    {"training.compile_model", NO_EFFECT(BOOL), .initial = "false", .help = "Use `torch.compile`."},
    {"training.prefetch_to_device", NO_EFFECT(BOOL), .initial = "false",
     .help = "Let PyTorch copy batches ahead."},
    {"training.hard_exit", NO_EFFECT(BOOL), .initial = "true", .help = "Skip Python's shutdown."},
    {"training.logger.run_name", WORKS(TEXT, run_name), .alias = "training.run_name",
     .help = "The run's folder under the logs path; unset, `<model>-<dataset>`."},
    {"training.logger.type", WORKS(CHOICE, tracker), RFNN_NAMES(tracker_names),
     .alias = "training.logger",
     .help = "The [tracker](../guide/tracking.md) that gets a copy of the curves. Unset, nothing "
             "is sent anywhere."},
    {"training.logger.project_name", WORKS(TEXT, project_name),
     .initial = "radiation-field-estimator", .alias = "training.project_name",
     .help = "The tracker's project."},
    {"training.logger.offline", FLAG(offline, false), .alias = "training.offline",
     .help = "Keep wandb off the network."},
    {"training.logger.mlflow_tracking_uri", WORKS(TEXT, mlflow_tracking_uri),
     .alias = "training.mlflow_tracking_uri",
     .help = "MLflow's server, database or folder; unset, `MLFLOW_TRACKING_URI`, or else `mlflow` "
             "in the run's folder."},

    {"dataset.path", WORKS(TEXT, dataset_path),
     .help = "The [dataset](datasets.md), a folder or a zip file, from the working directory; "
             "`--dataset_path` overrides it."},
    {"dataset.use_beam_parameters", NO_EFFECT(BOOL), .initial = "false",
     .help = "Each model takes the beam in the form that it needs."},
    {"dataset.definition_file", WORKS(TEXT, definition_file),
     .help =
         "The definition the dataset was generated from, relative to the YAML; it gives the beam's "
         "ranges. Unset: from the dataset's `statistics.json`, or else from the fields."},
    {"dataset.max_fields", WORKS(INT, max_fields), .min = 1,
     .help = "Keep a seeded random subset of the fields."},
    {"dataset.cache_to_ram", FLAG(cache_to_ram, false),
     .help = "Keep decoded fields in memory. With `sampling: voxels` they always are, as far as "
             "they fit."},
    {"dataset.cache_ram_gb", WORKS(REAL, cache_ram_gb),
     .help = "The most memory for fields and sampled voxels, in GB. Unset: 2."},
    {"dataset.type", WORKS(CHOICE, dataset_type), .initial = "Layerwise", RFNN_NAMES(dataset_types),
     .help = "With whole fields, `Voxelwise` sets `batch_size` to an eighth of "
             "`max_inner_batch_size`, or to 512."},
    {"dataset.voxel_resolution", WORKS(INT3, voxel_resolution), .min = 1,
     .help = "Crop each field to its central [x, y, z] voxels; one more where the margin would be "
             "odd. Nothing is resampled."},
    {"dataset.use_geometry", FLAG(use_geometry, false),
     .help = "Give the model the geometry, even with `exclude_geometry_voxels` off. Only "
             "the U-Nets take it, to shadow their beam."},
    {"dataset.use_airkerma", FLAG(use_airkerma, false),
     .help =
         "The flux loss [compares air kerma](losses.md#air-kerma); the package still gives flux."},
    {"dataset.use_translation", FLAG(use_translation, false),
     .help = "Require the patient's translation in every field. Whether it is an input depends on "
             "the model."},
    {"dataset.scan_translation_metadata", FLAG(scan_translation_metadata, true),
     .help = "With `use_translation`: first list every field that lacks one or is unreadable."},
    {"dataset.skip_fields_without_translation", FLAG(skip_fields_without_translation, false),
     .help = "Train without the fields so listed, instead of stopping."},
    {"dataset.cache", FLAG(cache, false),
     .help = "Train on copies of the fields, which later runs reuse. A zip file is unpacked."},
    {"dataset.cache_dir", WORKS(TEXT, cache_dir), .initial = "./.cache",
     .help = "Where those copies are kept, relative to the working directory."},
    {"dataset.cache_min_age_s", WORKS(REAL, cache_min_age_s), .initial = "60",
     .help = "With `cache`: leave out files changed fewer seconds ago than this; 0 keeps all."},

    {"augmentations.exclude_geometry_voxels", FLAG(exclude_geometry_voxels, true),
     .help = "Leave voxels inside the geometry out of the training loss."},
    {"augmentations.geometry_threshold", WORKS(REAL, geometry_threshold), .initial = "0.0",
     .help = "A voxel is inside when its density is above this."},
    {"augmentations.join_channels", NO_EFFECT(BOOL), .initial = "false",
     .help = "Scatter and direct flux are always added before normalising."},
    {"augmentations.enabled", FLAG(augment.noise, false),
     .help = "Add noise to the flux and smooth it, in the first half of training. It switches no "
             "other [augmentation](augmentation.md)."},
    {"augmentations.smooth_spectra", FLAG(augment.smooth_spectra, false),
     .help = "Smooth spectra over neighbouring voxels."},
    {"augmentations.multi_resolution.enabled", FLAG(augment.multi_resolution, false),
     .help = "Move each field to a grid of a random scale."},
    {"augmentations.multi_resolution.scales", WORKS(REALS, augment.scales),
     .initial = "[0.5, 0.75, 1, 1.5, 2]", .above_min = true, .max = 4,
     .help = "The scales to draw from."},

    {FLOOR ".mask", CUT(BOOL, mask), .initial = "false",
     .help =
         "Leave the floor out of the loss. Otherwise any key of this section sets low flux to 0."},
    {FLOOR ".mode", CUT(CHOICE, mode), .initial = "zero", RFNN_NAMES(floor_modes),
     .help = "`neginf` is the same as `mask`."},
    {FLOOR ".beam_rel", CUT(REAL, limits.beam_rel), .initial = "0.05", .max = 1,
     .help = "`mask`: the beam starts at this share of the direct peak."},
    {FLOOR ".scatter_lo", CUT(REAL, limits.scatter_lo), .initial = "5e-5", .max = 1,
     .help = "`mask`: the floor lies below this share of the peak."},
    {FLOOR ".use_error", CUT(BOOL, use_error), .initial = "false",
     .help = "Cut each channel by its error, not its flux."},
    {FLOOR ".error_threshold", CUT(REAL, error_threshold), .initial = "0.5", .above_min = true,
     .help = "The least error that is cut."},
    {FLOOR ".scatter", CUT(REAL, scatter), .max = 1, .alias = FLOOR, .false_unsets = true,
     .help = "Cut scatter below this share of its peak. Unset: 1e-4 in a section that has keys, "
             "else 0."},
    {FLOOR ".direct", CUT(REAL, direct), .max = 1, .alias = FLOOR, .false_unsets = true,
     .help = "The same for the direct beam, with 1e-2."},

    {SAMPLER "enabled", PICK(BOOL, enabled), .initial = "false",
     .help = "Train on a sample of the voxels."},
    {SAMPLER "method", PICK(CHOICE, method), .initial = "error", RFNN_NAMES(samplers),
     .help = "The sampler."},
    {SAMPLER "end_epoch", PICK(INT, end_epoch), .initial = "-1", .min = -1,
     .help = "The last epoch that samples, counted from 0; -1 is half of `epochs`."},
    {SAMPLER "max_drop_chance", PICK(REAL, max_drop_chance), .initial = "0.9", .max = 1,
     .below_max = true, .help = "`error`: the highest chance of dropping a voxel, at the start."},
    {SAMPLER "max_drop_chance_end", PICK(REAL, max_drop_chance_end), .initial = "0.3", .max = 1,
     .below_max = true, .help = "`error`: the same at `end_epoch`."},
    {SAMPLER "keep_flux_threshold", PICK(REAL, keep_flux_threshold), .initial = "0.8", .max = 1,
     .below_max = true, .help = "`error`: voxels above this share of the peak always stay."},
    {SAMPLER "beam_rel", PICK(REAL, limits.beam_rel), .initial = "0.05", .max = 1,
     .help = "The beam starts at this share of the direct peak."},
    {SAMPLER "scatter_lo", PICK(REAL, limits.scatter_lo), .max = 1,
     .help = "The floor lies below this share of the peak. Unset: 5e-5, or for `roi_full` 1e-4."},
    {SAMPLER "beam_keep_ratio", PICK(REAL, beam_keep_ratio), .initial = "1.0",
     .help = "`roi`: the share of beam voxels kept."},
    {SAMPLER "scatter_ratio", PICK(REAL, scatter_ratio), .initial = "2.0",
     .help = "`roi`: scatter voxels per kept beam voxel."},
    {SAMPLER "scatter_ratio_end", PICK(REAL, scatter_ratio_end),
     .help = "`roi`: the same after the switch."},
    {SAMPLER "schedule_switch", PICK(REAL, schedule_switch), .initial = "0.8",
     .help = "`roi`: when to switch, as a share of `end_epoch`."},
    {SAMPLER "floor_ratio", PICK(REAL, floor_ratio), .initial = "1.0",
     .help = "`roi`: floor voxels per kept beam voxel."},
    {SAMPLER "floor_keep_ratio", PICK(REAL, floor_keep_ratio), .initial = "0.03",
     .help = "`roi_full`: the share of floor voxels kept."},
    {SAMPLER "floor_as_zero", PICK(BOOL, floor_as_zero), .initial = "true",
     .help = "Train kept floor voxels towards `floor_value`."},
    {SAMPLER "floor_value", PICK(REAL, floor_value), .initial = "1e-8", .max = 1,
     .help = "The flux per primary that stands for none."},
    {SAMPLER "field_multiplier", PICK(REAL, field_multiplier), .min = 1, .max = 1000,
     .help = "Uses of each whole field in an epoch. Unset: 3 for `roi`, 2 for `roi_full`."},

    {"tune.n_trials", WORKS(INT, n_trials), .initial = "50", .min = 1,
     .help = "The trials that [a study](../guide/tuning.md) is to have in all."},
};

const rfnn_settings rfnn_train_settings = RFNN_SETTINGS(rfnn_train_config, keys);
