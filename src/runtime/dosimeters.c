#include "runtime/dosimeters.h"

#include "exposure/beam_frame.h"

#include <string.h>

/* A dataset model's typical error is a mean of absolute errors. Normal ones have this times as
 * much, the root of pi / 2, as their standard deviation. */
#define DEVIATIONS_PER_MEAN_ERROR 1.2533

enum { DOSES = sizeof(rfnn_personal_doses) / sizeof(float) };

/* The Legendre series of the personal doses for each unit of fluence, at one energy. */
typedef union rfnn_dose_series {
    rfnn_personal_doses orders[RFNN_LOBE_ORDERS];
    float floats[RFNN_LOBE_ORDERS * DOSES];
} series;

static const rfnn_estimate unknown = {NAN, NAN};

static const series *make_table(const rfnn_model *model, const rfnn_wearer *wearer,
                                rfnn_arena *arena) {
    const rfnn_energy_axis energy = model->signature.info.energy;
    series *table = RFNN_NEW(arena, series, energy.bins);
    for (int bin = 0; table && bin < energy.bins; bin++) {
        const double energy_ev = (bin + 0.5) * energy.bin_width_ev;
        const float gy_cm2 = (float)rfnn_air_kerma_gy_cm2(&model->air, energy_ev);
        rfnn_lobe_coefficients(wearer, energy_ev, table[bin].orders);
        for (size_t i = 0; i < RFNN_COUNT(table->floats); i++)
            table[bin].floats[i] *= gy_cm2;
    }
    return table;
}

static bool make_tables(rfnn_dosimeters *d, rfnn_arena *arena, rfnn_error *error) {
    size_t firsts[RFNN_DOSIMETERS_MAX_OUTFITS], outfits = 0; /* the first point that has each */
    for (size_t i = 0; i < d->count; i++) {
        if (!d->worn[i].faces)
            continue;
        for (size_t k = 0; k < outfits && !d->tables[i]; k++)
            if (rfnn_wearers_are_alike(&d->worn[firsts[k]].wearer, &d->worn[i].wearer))
                d->tables[i] = d->tables[firsts[k]];
        if (d->tables[i])
            continue;
        if (outfits == RFNN_DOSIMETERS_MAX_OUTFITS)
            return RFNN_FAIL(error, RFNN_ERROR_ARGUMENT,
                             "the points have over %d combinations of a part of the body and its "
                             "lead: give fewer",
                             RFNN_DOSIMETERS_MAX_OUTFITS);
        firsts[outfits++] = i;
        d->tables[i] = make_table(d->predictor->model, &d->worn[i].wearer, arena);
        if (!d->tables[i])
            return RFNN_FAIL_MEMORY(error);
    }
    d->lobes = outfits ? RFNN_NEW(arena, rfnn_lobes, d->count) : NULL;
    return d->lobes || !outfits || RFNN_FAIL_MEMORY(error);
}

static bool allocate_outputs(rfnn_dosimeters *d, rfnn_arena *arena, rfnn_error *error) {
    const rfnn_model_info *info = rfnn_predictor_info(d->predictor);
    for (int output = RFNN_OUTPUT_SPECTRUM; output < RFNN_OUTPUT_COUNT; output++) {
        if ((output == RFNN_OUTPUT_SPECTRUM && !d->lobes) ||
            (output == RFNN_OUTPUT_ERROR && !info->is_scene_model))
            continue;
        if (!rfnn_predictor_check_output(d->predictor, output, error))
            return false;
        d->outputs[output] = RFNN_NEW(arena, float, d->count * info->output_floats[output]);
        if (!d->outputs[output])
            return RFNN_FAIL_MEMORY(error);
    }
    return true;
}

static bool set_up(rfnn_dosimeters *d, const rfnn_point *points, rfnn_error *error) {
    rfnn_arena *arena = rfnn_result_arena(d);
    d->positions_m = RFNN_NEW(arena, float, 3 * d->count);
    d->tables = RFNN_NEW(arena, const series *, d->count);
    d->has_effective_dose = RFNN_NEW(arena, bool, d->count);
    if (!d->positions_m || !d->tables || !d->has_effective_dose)
        return RFNN_FAIL_MEMORY(error);
    for (size_t i = 0; i < d->count; i++) {
        if (!rfnn_predictor_check_point(d->predictor, points[i].position_m, error))
            return RFNN_FAIL_IN(error, "point %zu", i + 1);
        memcpy(d->positions_m + 3 * i, points[i].position_m, sizeof points->position_m);
        d->has_effective_dose[i] = rfnn_point_has(&points[i], RFNN_EFFECTIVE_DOSE);
    }
    return rfnn_people_find(points, d->count, arena, &d->worn, error) &&
           (!rfnn_predictor_info(d->predictor)->is_scene_model || make_tables(d, arena, error)) &&
           allocate_outputs(d, arena, error);
}

bool rfnn_dosimeters_create(rfnn_predictor *predictor, const rfnn_point *points, size_t count,
                            rfnn_dosimeters **dosimeters, rfnn_error *error) {
    rfnn_dosimeters *d = rfnn_result_new(predictor->arena.allocator, sizeof *d);
    if (!d)
        return RFNN_FAIL_MEMORY(error);
    *d = (rfnn_dosimeters){.predictor = predictor, .count = count};
    if (!set_up(d, points, error)) {
        rfnn_dosimeters_close(d);
        return false;
    }
    *dosimeters = d;
    return true;
}

void rfnn_dosimeters_close(rfnn_dosimeters *dosimeters) {
    rfnn_result_free(dosimeters);
}

/* A dataset's model was tested in the beam and outside it, and knows no more of its error. */
static double tested_error(const rfnn_model_info *info, const rfnn_beam *given,
                           const float at_m[3]) {
    rfnn_beam beam = *given;
    rfnn_beam_complete(&beam, info);
    return DEVIATIONS_PER_MEAN_ERROR *
           (rfnn_beam_reaches(&beam, at_m) ? info->beam_error : info->scatter_error);
}

static rfnn_estimate estimate_of(double value, double relative_error) {
    return (rfnn_estimate){value, value * relative_error};
}

static void find_personal_doses(const rfnn_dosimeters *d, size_t point, rfnn_point_dose *dose) {
    const rfnn_model_info *info = rfnn_predictor_info(d->predictor);
    const float *shares = d->outputs[RFNN_OUTPUT_SPECTRUM] + point * info->energy.bins;
    series mean = {0};
    for (int bin = 0; bin < info->energy.bins; bin++) {
        const float share = shares[bin], *own = d->tables[point][bin].floats;
        /* Products with a smaller share would be subnormal, which is slow. */
        for (size_t i = 0; share > 1e-9F && i < RFNN_COUNT(mean.floats); i++)
            mean.floats[i] += share * own[i];
    }
    float moments[RFNN_LOBE_ORDERS];
    rfnn_lobe_moments(&d->lobes[point], d->worn[point].facing, moments);
    const double fluence = dose->fluence_per_cm2.value;
    const double spread = d->outputs[RFNN_OUTPUT_ERROR][point];
    for (int q = 0; q < RFNN_PERSONAL_QUANTITIES; q++) {
        double over = 0, under = 0;
        for (int l = 0; l < RFNN_LOBE_ORDERS; l++) {
            over += (double)moments[l] * mean.orders[l].over_lead[q];
            under += (double)moments[l] * mean.orders[l].under_lead[q];
        }
        /* The series is cut short, so it may swing below 0 where hardly anything is left. */
        const float factor =
            under == over ? info->personal_error_factor : info->under_lead_error_factor;
        dose->over_lead_sv[q] =
            estimate_of(fluence * fmax(over, 0), spread * info->personal_error_factor);
        dose->under_lead_sv[q] = estimate_of(fluence * fmax(under, 0), spread * factor);
    }
}

static const char *find_solid(const rfnn_predictor *p, const float at_m[3]) {
    const rfnn_scene *scene = p->model->signature.scene;
    const int holder =
        scene ? rfnn_solids_find_holder(scene, p->placed, (double[]){at_m[0], at_m[1], at_m[2]})
              : -1;
    return holder < 0 ? NULL : scene->solids[holder].name;
}

static void read_point(const rfnn_dosimeters *d, const rfnn_beam *beam, size_t point,
                       rfnn_point_dose *dose) {
    const float *at_m = d->positions_m + 3 * point, *errors = d->outputs[RFNN_OUTPUT_ERROR];
    const double spread =
        errors ? errors[point] : tested_error(rfnn_predictor_info(d->predictor), beam, at_m);
    *dose = (rfnn_point_dose){
        .fluence_per_cm2 =
            estimate_of(d->outputs[RFNN_OUTPUT_FLUENCE][point], errors ? spread : NAN),
        .air_kerma_gy = estimate_of(d->outputs[RFNN_OUTPUT_AIR_KERMA][point], spread),
        .ambient_dose_sv = estimate_of(d->outputs[RFNN_OUTPUT_AMBIENT_DOSE][point], spread)};
    for (int q = 0; q < RFNN_PERSONAL_QUANTITIES; q++)
        dose->over_lead_sv[q] = dose->under_lead_sv[q] = unknown;
    if (isnan(dose->air_kerma_gy.value))
        dose->solid = find_solid(d->predictor, at_m);
    else if (d->tables[point])
        find_personal_doses(d, point, dose);
}

/* Each point has its share of its person's effective dose, and the chest gets their sum. */
static void gather_effective_doses(const rfnn_dosimeters *d, rfnn_point_dose *doses) {
    enum { E = RFNN_EFFECTIVE_DOSE };
    for (size_t i = 0; i < d->count; i++) {
        if (!d->tables[i] || d->has_effective_dose[i])
            continue;
        rfnn_point_dose *own = &doses[i], *chest = &doses[d->worn[i].chest];
        chest->over_lead_sv[E].value += own->over_lead_sv[E].value;
        chest->over_lead_sv[E].error += own->over_lead_sv[E].error;
        chest->under_lead_sv[E].value += own->under_lead_sv[E].value;
        chest->under_lead_sv[E].error += own->under_lead_sv[E].error;
        own->over_lead_sv[E] = own->under_lead_sv[E] = unknown;
    }
}

bool rfnn_dosimeters_read(rfnn_dosimeters *dosimeters, const rfnn_exposure *exposure,
                          rfnn_point_dose *doses, rfnn_error *error) {
    return rfnn_dosimeters_read_in_steps(dosimeters, exposure, RFNN_WAY_STEP_M, doses, error);
}

bool rfnn_dosimeters_read_in_steps(rfnn_dosimeters *d, const rfnn_exposure *exposure,
                                   double way_step_m, rfnn_point_dose *doses, rfnn_error *error) {
    rfnn_predictor p = rfnn_predictor_fork(d->predictor);
    p.fill_solids = false;
    p.way_step_m = way_step_m;
    p.uniforms.voxel_share = 0;
    p.lobes = (float *)d->lobes;
    for (int output = 0; output < RFNN_OUTPUT_COUNT; output++)
        p.outputs[output].buffer = (rfnn_buffer){d->outputs[output], SIZE_MAX};
    if (!rfnn_predictor_set_exposure(&p, &exposure->beam, exposure->dap_gy_cm2, error) ||
        !rfnn_predictor_run_points(&p, d->positions_m, d->count, RFNN_POSITION_METRES, error))
        return false;
    for (size_t i = 0; i < d->count; i++)
        read_point(d, &exposure->beam, i, &doses[i]);
    gather_effective_doses(d, doses);
    return true;
}
