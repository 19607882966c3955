#include "report/inspector.h"

#include "dose/dose.h"

#include <float.h>
#include <math.h>

static const rfnn_model_info *model_of(const rfnn_inspector *s) {
    return s->pair.model ? rfnn_model_get_info(s->pair.model) : NULL;
}

static bool load_air(rfnn_inspector *s, rfnn_error *error) {
    const char *path = s->pair.options.mu_tr_file;
    if (!rfnn_load_air_table(path, &s->arena, &s->air, error))
        return false;
    const rfnn_energy_axis axis = s->info.energy;
    return (rfnn_air_kerma_weights(&s->air, axis, s->weights[RFNN_OUTPUT_AIR_KERMA], error) &&
            rfnn_ambient_dose_weights(&s->air, axis, s->weights[RFNN_OUTPUT_AMBIENT_DOSE],
                                      error)) ||
           RFNN_FAIL_IN(error, "%s", path ? path : s->pair.dataset->path);
}

static bool allocate(rfnn_inspector *s, rfnn_error *error) {
    const rfnn_dataset *dataset = s->pair.dataset;
    const rfnn_model_info *model = model_of(s);
    const char **names = RFNN_NEW(&s->arena, const char *, dataset->count);
    rfnn_beam *beams = RFNN_NEW(&s->arena, rfnn_beam, dataset->count);
    s->per_entry = RFNN_NEW(&s->arena, float, dataset->voxels);
    s->unknown = RFNN_NEW(&s->arena, float, dataset->voxels);
    bool made = names && beams && s->per_entry && s->unknown;
    for (int output = RFNN_OUTPUT_FLUENCE; output < RFNN_OUTPUT_ERROR; output++) {
        s->weights[output] = RFNN_NEW(&s->arena, float, dataset->energy.bins);
        made = made && s->weights[output];
        for (int side = RFNN_TRUTH; side <= (model ? RFNN_PREDICTION : RFNN_TRUTH); side++) {
            s->doses[side][output] = RFNN_NEW(&s->arena, float, dataset->voxels);
            made = made && s->doses[side][output];
        }
    }
    if (!made)
        return RFNN_FAIL_MEMORY(error);
    for (size_t v = 0; v < dataset->voxels; v++)
        s->unknown[v] = NAN;
    s->pair.truth.audit = &s->audit;
    for (size_t f = 0; f < dataset->count; f++) {
        names[f] = dataset->fields[f].name;
        beams[f] = dataset->fields[f].beam;
    }
    s->info = (rfnn_inspector_info){.dataset_name = dataset->name,
                                    .field_count = dataset->count,
                                    .names = names,
                                    .beams = beams,
                                    .scene_inputs = dataset->scene_inputs,
                                    .scene_input_count = dataset->scene_input_count,
                                    .grid = dataset->grid,
                                    .energy = dataset->energy,
                                    .per_dap = dataset->has_spectrum,
                                    .true_fluence =
                                        dataset->has_fluence && !(model && model->scatter_only)};
    return true;
}

bool rfnn_inspector_attach(const rfnn_model *model, const rfnn_dataset *dataset,
                           const rfnn_evaluate_options *options, rfnn_inspector **inspector,
                           rfnn_error *error) {
    rfnn_arena arena = {0};
    rfnn_inspector *s = RFNN_NEW(&arena, rfnn_inspector, 1);
    if (!s)
        return RFNN_FAIL_MEMORY(error);
    *s = (rfnn_inspector){
        .pair = {.model = model, .dataset = dataset}, .index = SIZE_MAX, .arena = arena};
    if (options)
        s->pair.options = *options;
    s->pair.options.true_peak |= s->pair.options.as_upstream;
    if (!rfnn_field_pair_open(&s->pair, &s->arena, error) || !allocate(s, error) ||
        !load_air(s, error)) {
        rfnn_inspector_close(s);
        return false;
    }
    *inspector = s;
    return true;
}

bool rfnn_inspector_open(const rfnn_model *model, const char *dataset_path,
                         const rfnn_evaluate_options *options, rfnn_inspector **inspector,
                         rfnn_error *error) {
    rfnn_dataset *dataset;
    if (!rfnn_field_pair_open_dataset(model, dataset_path, &dataset, error))
        return false;
    if (!rfnn_inspector_attach(model, dataset, options, inspector, error)) {
        rfnn_dataset_close(dataset);
        return false;
    }
    (*inspector)->own_dataset = dataset;
    return true;
}

void rfnn_inspector_close(rfnn_inspector *inspector) {
    if (!inspector)
        return;
    rfnn_dataset_close(inspector->own_dataset);
    rfnn_arena_release(&inspector->arena);
}

const rfnn_inspector_info *rfnn_inspector_get_info(const rfnn_inspector *inspector) {
    return &inspector->info;
}

static void estimate_per_entry(rfnn_inspector *s, const rfnn_beam *beam) {
    const rfnn_sample *truth = &s->pair.truth;
    const rfnn_field_grid *grid = &truth->grid;
    const float *direct = s->pair.direct;
    for (size_t v = 0; v < truth->voxels; v++) {
        float position_m[3];
        rfnn_voxel_centre_m(grid, v, position_m);
        const float share = direct && direct[v] > 0 ? direct[v] / truth->flux[v] : 0;
        s->per_entry[v] = rfnn_fluence_per_entry(beam, position_m, grid->voxel_m, share);
    }
}

/* The model's own, so that the doses shown are those that it predicts. NaN within its solids. */
static bool predict_per_entry(rfnn_inspector *s, rfnn_error *error) {
    const rfnn_field_pair *p = &s->pair;
    const size_t voxels = p->dataset->voxels, bytes = voxels * sizeof(float);
    float *flux = s->doses[RFNN_PREDICTION][RFNN_OUTPUT_FLUENCE]; /* not yet in use */
    if (!rfnn_predictor_set_metric_grid(p->predictor, &s->info.grid, error) ||
        !rfnn_predictor_set_beam(p->predictor, &p->taken, error) ||
        !rfnn_predictor_bind_output(p->predictor, RFNN_OUTPUT_FLUX, (rfnn_buffer){flux, bytes},
                                    error) ||
        !rfnn_predictor_bind_output(p->predictor, RFNN_OUTPUT_FLUENCE,
                                    (rfnn_buffer){s->per_entry, bytes}, error) ||
        !rfnn_predictor_run(p->predictor, error))
        return false;
    const float scale = rfnn_model_flux_scale(p->model, s->info.grid.voxel_m);
    for (size_t v = 0; v < voxels; v++)
        s->per_entry[v] /= fmaxf(flux[v] * scale, FLT_MIN);
    return true;
}

/* `fluence` may be NULL. */
static void work_out_doses(const rfnn_inspector *s, const float *flux, const float *fluence,
                           const float *spectrum, double primaries, float *const *doses) {
    const rfnn_sample *truth = &s->pair.truth;
    for (size_t v = 0; v < truth->voxels; v++, spectrum += truth->bins) {
        const bool solid = truth->density && truth->density[v] > 0;
        const double photons =
            solid ? NAN : primaries * (fluence ? fluence[v] : flux[v] * s->per_entry[v]);
        doses[RFNN_OUTPUT_FLUENCE][v] = (float)photons;
        for (int dose = RFNN_OUTPUT_AIR_KERMA; dose < RFNN_OUTPUT_ERROR; dose++) {
            float each = 0;
            for (int bin = 0; bin < truth->bins; bin++)
                each += spectrum[bin] * s->weights[dose][bin];
            doses[dose][v] = (float)(photons * each);
        }
    }
}

static bool inspect_loaded(rfnn_inspector *s, const rfnn_dataset_field *field, rfnn_error *error) {
    const rfnn_beam *beam = &field->beam;
    const rfnn_field_pair *p = &s->pair;
    const rfnn_model_info *model = model_of(s);
    double primaries = 1;
    if (s->info.per_dap && !rfnn_primaries_per_gy_cm2(&s->air, beam, &primaries, error))
        return false;
    if (!model || !model->output_floats[RFNN_OUTPUT_FLUENCE])
        estimate_per_entry(s, beam);
    else if (!predict_per_entry(s, error))
        return false;
    work_out_doses(s, p->truth.flux, s->info.true_fluence ? p->truth.fluence : NULL,
                   p->truth.spectrum, primaries, s->doses[RFNN_TRUTH]);
    if (model)
        work_out_doses(s, p->flux, NULL, p->spectrum, primaries, s->doses[RFNN_PREDICTION]);

    const bool is_sound = rfnn_audit_check(&s->audit, &s->refusal) &&
                          rfnn_audit_check_counting(field, &s->audit, 1, &s->refusal);
    if (!is_sound)
        rfnn_error_prefix(&s->refusal, "%s gives no dose", field->name);
    s->inspection = (rfnn_inspection){.beam = *beam,
                                      .seen = p->seen,
                                      .outside_domain = p->outside_domain,
                                      .truth = {p->truth.flux, p->truth.spectrum},
                                      .prediction = {p->flux, p->spectrum},
                                      .dose_refusal = is_sound ? NULL : s->refusal.message,
                                      .primaries = primaries};
    for (int output = RFNN_OUTPUT_FLUENCE; output < RFNN_OUTPUT_ERROR; output++) {
        s->inspection.truth[output] = is_sound ? s->doses[RFNN_TRUTH][output] : s->unknown;
        s->inspection.prediction[output] =
            is_sound || !model ? s->doses[RFNN_PREDICTION][output] : s->unknown;
    }
    return true;
}

bool rfnn_inspect(rfnn_inspector *inspector, size_t index, const rfnn_inspection **inspection,
                  rfnn_error *error) {
    const rfnn_dataset *dataset = inspector->pair.dataset;
    if (index >= dataset->count)
        return RFNN_FAIL(error, RFNN_ERROR_ARGUMENT, "%s: it has %zu fields, so none of index %zu",
                         dataset->path, dataset->count, index);
    if (index != inspector->index) {
        inspector->index = SIZE_MAX;
        if (!rfnn_field_pair_load(&inspector->pair, index, error))
            return false;
        if (!inspect_loaded(inspector, &dataset->fields[index], error))
            return RFNN_FAIL_IN(error, "%s", dataset->fields[index].path);
        inspector->index = index;
    }
    *inspection = &inspector->inspection;
    return true;
}
