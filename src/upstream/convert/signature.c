/* The box, the ranges and the domain for radfield3d-nn's weights. Ranges are looked for where its
 * training looks for them, since any others would shift the network's inputs. */
#include "upstream/convert/upstream.h"

#include "data/beam_statistics.h"
#include "data/statistics.h"
#include "description/definition.h"

#include <math.h>
#include <string.h>

#define MAX_ENERGY_EV 150e3F /* of the output's bins, unless a dataset or definition tells */
#define BOX_SLACK_M 1e-3F

/* What training was given. The dataset, the definition and the options each override the last. */
typedef struct training_setup {
    rfnn_ranges ranges;                        /* RFNN_NO_RANGE where nothing states one */
    const char *distance_source, *cone_source; /* NULL if the caller stated it */
    float box_m[3], max_energy_ev;
} training_setup;

static bool is_stated(rfnn_interval range) {
    return range.min != 0 || range.max != 0;
}

bool rfnn_export_states_setup(const rfnn_export_options *options) {
    return options->definition_path || options->box_m[0] != 0 || is_stated(options->distance_m) ||
           is_stated(options->cone_deg) || is_stated(options->translation_m[0]) ||
           is_stated(options->translation_m[1]) || options->translation_in_metres;
}

static bool read_dataset(const rfnn_dataset *dataset, training_setup *f, rfnn_error *error) {
    f->ranges.distance_m = dataset->ranges.distance_m;
    if (dataset->collimation == RFNN_COLLIMATION_CONE)
        f->ranges.opening[0] = dataset->ranges.opening[0];
    f->distance_source = f->cone_source =
        dataset->statistics_path
            ? "the dataset's statistics.json"
            : "the dataset's fields; if training had a definition_file, give --definition";
    return !dataset->statistics_path || rfnn_statistics_read_ranges(dataset, &f->ranges, error);
}

static bool read_definition(const char *path, rfnn_arena *arena, training_setup *f,
                            rfnn_error *error) {
    rfnn_ranges stated = rfnn_ranges_all(RFNN_NO_RANGE);
    rfnn_definition definition;
    if (!rfnn_definition_skim(path, NULL, arena, &definition, error) ||
        !rfnn_definition_get_ranges(&definition, &stated, error))
        return false;
    if (!isnan(stated.distance_m.min)) {
        f->ranges.distance_m = stated.distance_m;
        f->distance_source = "the definition";
    }
    if (!isnan(stated.opening[0].min) && isnan(stated.opening[1].min)) { /* no rectangle */
        f->ranges.opening[0] = stated.opening[0];
        f->cone_source = "the definition";
    }
    memcpy(f->ranges.translation_m, stated.translation_m, sizeof stated.translation_m);
    const rfnn_distribution *box = &definition.parameters[RFNN_PARAMETER_BOX];
    for (int axis = 0; axis < 3 && box->name; axis++)
        f->box_m[axis] = rfnn_distribution_span(box, axis % box->width).max;
    const float top_ev =
        rfnn_distribution_span(&definition.parameters[RFNN_PARAMETER_MAX_ENERGY], 0).max;
    if (top_ev > 0)
        f->max_energy_ev = top_ev;
    return true;
}

static bool read_options(const rfnn_export_options *options, training_setup *f, rfnn_error *error) {
    const rfnn_interval *shifts = options->translation_m;
    const rfnn_interval given[] = {options->distance_m, options->cone_deg, shifts[0], shifts[1]};
    for (size_t r = 0; r < RFNN_COUNT(given); r++)
        if (!(given[r].min <= given[r].max && isfinite(given[r].max - given[r].min)) ||
            (r < 2 && given[r].min < 0))
            return RFNN_FAIL(error, RFNN_ERROR_ARGUMENT,
                             "%g to %g is no range of distances, angles or shifts", given[r].min,
                             given[r].max);
    if (is_stated(options->distance_m)) {
        f->ranges.distance_m = options->distance_m;
        f->distance_source = NULL;
    }
    if (is_stated(options->cone_deg)) {
        f->ranges.opening[0] = options->cone_deg;
        f->cone_source = NULL;
    }
    if (is_stated(shifts[0]) || is_stated(shifts[1]))
        memcpy(f->ranges.translation_m, shifts, sizeof options->translation_m);
    if (options->translation_in_metres)
        f->ranges.translation_m[0] = f->ranges.translation_m[1] = RFNN_NO_RANGE;
    if (options->box_m[0] != 0)
        memcpy(f->box_m, options->box_m, sizeof f->box_m);
    return true;
}

static bool check_known(const training_setup *f, const rfnn_model_info *model, bool scales_distance,
                        const rfnn_export_options *options, rfnn_error *error) {
    const bool takes_shift = model->input_floats[RFNN_INPUT_TRANSLATION];
    const char *lacking = NULL;
    if (takes_shift && isnan(f->ranges.translation_m[0].min) && !options->definition_path &&
        !options->translation_in_metres)
        lacking = "the range of the patient's translation: give the --definition that training "
                  "had, or --translation_range, which is none if it had no definition";
    if (model->collimation == RFNN_COLLIMATION_CONE && isnan(f->ranges.opening[0].min))
        lacking =
            "the range of the cone's angle: give --dataset_path, --definition or --cone_range";
    if (scales_distance && isnan(f->ranges.distance_m.min))
        lacking = "the range of the source's distance: give --dataset_path, --definition or "
                  "--distance_range";
    if (!(f->box_m[0] > 0 && f->box_m[1] > 0 && f->box_m[2] > 0))
        lacking = "the field's box: give --dataset_path, --definition or --box";
    return !lacking ||
           RFNN_FAIL(error, RFNN_ERROR_ARGUMENT, "the weights do not record %s", lacking);
}

/* The dataset has the binning and the domain, so it must be one that the model can have seen. */
static bool signature_of_dataset(const rfnn_dataset *dataset, const rfnn_model_info *model,
                                 rfnn_arena *arena, rfnn_signature *signature, rfnn_error *error) {
    if (!rfnn_dataset_signature(dataset, &dataset->ranges, &(rfnn_split){0}, arena, signature,
                                error))
        return false;
    const int *has = signature->info.input_floats, *takes = model->input_floats;
    const char *misfit = NULL;
    if (takes[RFNN_INPUT_SPECTRUM] && !has[RFNN_INPUT_SPECTRUM])
        misfit = "lack the tube spectrum that the model takes";
    if (takes[RFNN_INPUT_TRANSLATION] && !has[RFNN_INPUT_TRANSLATION])
        misfit = "lack the patient's translation that the model takes";
    if (takes[RFNN_INPUT_OPENING] && takes[RFNN_INPUT_OPENING] != has[RFNN_INPUT_OPENING])
        misfit = "have another beam shape than the model";
    if (dataset->energy.bins != model->output_floats[RFNN_OUTPUT_SPECTRUM])
        misfit = "have another number of energy bins than the model";
    return !misfit || RFNN_FAIL(error, RFNN_ERROR_ARGUMENT,
                                "the fields of %s %s; give the dataset that it was trained on",
                                dataset->path, misfit);
}

/* Tube spectra have a bin for each whole keV. */
static rfnn_signature signature_of_ranges(const training_setup *f, const rfnn_model_info *model) {
    const int bins = model->output_floats[RFNN_OUTPUT_SPECTRUM];
    const int tube_bins = model->input_floats[RFNN_INPUT_SPECTRUM];
    rfnn_signature signature = {
        .info = {.tube_binning = {NULL, tube_bins ? tube_bins : 150, -500, 1000},
                 .energy = {bins, f->max_energy_ev / (float)bins},
                 .collimation = model->collimation,
                 .domain = rfnn_domain_unbounded()},
        .limits = rfnn_ranges_widen(&f->ranges)};
    if (model->collimation != RFNN_COLLIMATION_CONE)
        signature.limits.opening[0] = RFNN_NO_BOUND;
    return signature;
}

/* Gives the signature the model's own inputs, and makes its flux relative. */
static void adopt_model(const training_setup *f, const rfnn_model_info *model,
                        rfnn_model_info *info) {
    memcpy(info->input_floats, model->input_floats, sizeof model->input_floats);
    memcpy(info->output_floats, model->output_floats, sizeof model->output_floats);
    if (model->input_floats[RFNN_INPUT_SPECTRUM]) /* training feeds it the fields' own bins */
        info->input_floats[RFNN_INPUT_SPECTRUM] = info->tube_binning.bins;
    memcpy(info->box_m, f->box_m, sizeof f->box_m);
    memset(info->training_voxel_m, 0, sizeof info->training_voxel_m);
    info->absolute = info->true_fluence = false;
    info->per_point = true;
}

/* A number without a range reaches the network as it is. */
static void set_scales(rfnn_ranges ranges, bool scales_distance, rfnn_signature *signature) {
    if (!scales_distance)
        ranges.distance_m = RFNN_NO_RANGE;
    if (signature->info.collimation != RFNN_COLLIMATION_CONE)
        ranges.opening[0] = RFNN_NO_RANGE;
    for (int at = 0; at < RFNN_AT_MEAN_ENERGY; at++)
        signature->scales.of[at] = isnan(ranges.of[at].min) ? (rfnn_interval){0, 1} : ranges.of[at];
}

static bool may_continue(void *user, rfnn_error *error) {
    (void)user, (void)error;
    return true;
}

static bool find_solids(const rfnn_dataset *dataset, const rfnn_export_options *options,
                        rfnn_arena *arena, rfnn_solids *solids, rfnn_error *error) {
    size_t first = 0; /* the statistics need a training field, though only the solids are used */
    rfnn_threads threads;
    rfnn_voxel_statistics statistics = {0};
    if (!rfnn_threads_start(options->threads, NULL, &threads, error))
        return false;
    const bool read = rfnn_voxel_statistics_read(dataset, &(rfnn_split){.training = {&first, 1}},
                                                 &threads, &(rfnn_cancel_check){may_continue, NULL},
                                                 arena, &statistics, error);
    rfnn_threads_stop(&threads);
    *solids = statistics.solids;
    return read;
}

/* FieldScatterUNet was shown the beam with the patient's shadow, if its fields had geometry. */
static bool add_shadow(const rfnn_dataset *dataset, const rfnn_export_options *options,
                       rfnn_arena *arena, rfnn_signature *signature, rfnn_error *error) {
    if (!dataset && !options->no_shadow)
        return RFNN_FAIL(error, RFNN_ERROR_ARGUMENT,
                         "a U-Net needs the patient's shadow that it was trained with; give "
                         "--dataset_path, or --no_shadow if its fields had no geometry channel");
    const bool has_geometry = !options->no_shadow && dataset->has_geometry;
    rfnn_export_note(options, has_geometry ? "the U-Net is shown the beam with the dataset's shadow"
                                           : "the U-Net is shown the beam without a shadow");
    if (!has_geometry)
        return true;
    rfnn_solids solids;
    if (!find_solids(dataset, options, arena, &solids, error))
        return false;
    signature->training.mask = solids.mask;
    signature->zones = solids.zones;
    rfnn_model_info *info = &signature->info;
    for (int axis = 0; axis < 3; axis++) {
        const float edge_m = dataset->grid.voxel_m[axis] * (float)dataset->grid.counts[axis];
        if (fabsf(info->box_m[axis] - edge_m) > BOX_SLACK_M)
            return RFNN_FAIL(error, RFNN_ERROR_ARGUMENT,
                             "the shadow needs the dataset's own box, not one of %g m for %g m",
                             info->box_m[axis], edge_m);
        info->training_voxel_m[axis] = dataset->grid.voxel_m[axis]; /* the mask's */
    }
    return true;
}

/* Beam2ScatterUNet was shown the simulated direct beam. The package works that out, for the
 * dataset's grid, beam shape and solids. */
static bool signature_as_in_training(const rfnn_model_config *config, const rfnn_dataset *dataset,
                                     const rfnn_export_options *options, rfnn_arena *arena,
                                     rfnn_signature *signature, rfnn_error *error) {
    const char *name = config->architecture->name;
    if (!dataset || rfnn_export_states_setup(options))
        return RFNN_FAIL(error, RFNN_ERROR_ARGUMENT,
                         "%s takes its box, its beam's shape and the patient's shadow from the "
                         "fields that it was trained on; give --dataset_path, and no definition, "
                         "box or range",
                         name);
    rfnn_solids solids;
    if (!rfnn_dataset_signature(dataset, &dataset->ranges, &(rfnn_split){0}, arena, signature,
                                error) ||
        !find_solids(dataset, options, arena, &solids, error))
        return false;
    signature->info.absolute = signature->info.true_fluence = false;
    signature->zones = solids.zones;
    if (!options->no_shadow)
        signature->training.mask = solids.dark.cells ? solids.dark : solids.mask;
    signature->training.has_geometry = signature->training.mask.cells;
    if (!config->architecture->upstream->choose_imported_inputs(config->parameters, signature,
                                                                error))
        return RFNN_FAIL_IN(error, "%s", dataset->path);
    if (!options->no_shadow && !signature->training.mask.cells)
        return RFNN_FAIL(error, RFNN_ERROR_ARGUMENT,
                         "%s: its fields do not show where the direct beam ends, which %s needs; "
                         "give all of the dataset, or --no_shadow if nothing stood in the beam",
                         dataset->path, name);
    return rfnn_signature_publish(signature, arena, error);
}

static void note_sources(const training_setup *f, const rfnn_model_info *model,
                         bool scales_distance, const rfnn_export_options *options,
                         rfnn_arena *arena) {
    const rfnn_interval distance = f->ranges.distance_m, angle = f->ranges.opening[0];
    if (scales_distance && f->distance_source)
        rfnn_export_note(options,
                         rfnn_arena_format(arena, "distance range: %g to %g m, from %s",
                                           distance.min, distance.max, f->distance_source));
    if (model->collimation == RFNN_COLLIMATION_CONE && f->cone_source)
        rfnn_export_note(options, rfnn_arena_format(arena, "cone range: %g to %g degrees, from %s",
                                                    angle.min, angle.max, f->cone_source));
    if (model->input_floats[RFNN_INPUT_TRANSLATION] && isnan(f->ranges.translation_m[0].min))
        rfnn_export_note(options, "the translation has no range, so the network gets it in metres");
    if (!options->dataset_path)
        rfnn_export_note(options, "without --dataset_path, the domain has no limits on the "
                                  "direction, the spectrum or a rectangle's size");
}

bool rfnn_upstream_signature(const rfnn_model_config *config, const rfnn_dataset *dataset,
                             const rfnn_export_options *options, rfnn_arena *arena,
                             rfnn_signature *signature, rfnn_error *error) {
    if (config->architecture->upstream->choose_imported_inputs)
        return signature_as_in_training(config, dataset, options, arena, signature, error);
    rfnn_model_info model = {0};
    config->architecture->upstream->imported_inputs(config->parameters, &model);
    const bool is_unet = config->architecture->field_wise; /* it takes the distance in metres */
    const bool scales_distance = model.input_floats[RFNN_INPUT_DISTANCE] && !is_unet;
    training_setup f = {.ranges = rfnn_ranges_all(RFNN_NO_RANGE), .max_energy_ev = MAX_ENERGY_EV};
    for (int axis = 0; dataset && axis < 3; axis++)
        f.box_m[axis] = dataset->grid.voxel_m[axis] * (float)dataset->grid.counts[axis];
    if ((dataset && !read_dataset(dataset, &f, error)) ||
        (options->definition_path &&
         !read_definition(options->definition_path, arena, &f, error)) ||
        !read_options(options, &f, error) ||
        (dataset && !signature_of_dataset(dataset, &model, arena, signature, error)) ||
        !check_known(&f, &model, scales_distance, options, error))
        return false;
    if (!dataset)
        *signature = signature_of_ranges(&f, &model);
    adopt_model(&f, &model, &signature->info);
    set_scales(f.ranges, scales_distance, signature);
    /* With several queries a voxel, training spreads them around its centre. */
    signature->info.on_nodes =
        !is_unet && ((const rfnn_model_training *)config->parameters)->supersampling <= 1;
    note_sources(&f, &model, scales_distance, options, arena);
    return rfnn_signature_publish(signature, arena, error) &&
           (!is_unet || add_shadow(dataset, options, arena, signature, error));
}
