/* The exposures that the model takes. */
#include "model_dose/run.h"

#include "dose/people.h"
#include "point_dose/remarks.h"
#include "pose/give_way.h"

enum { DOSES_BETWEEN_REPORTS = 20000 };

/* Whether the refusal is of a sound beam that the model has not learnt. */
static bool is_outside(const rfnn_model_info *info, const rfnn_beam *beam, rfnn_status status) {
    return status == RFNN_ERROR_DOMAIN || status == RFNN_ERROR_UNSUPPORTED ||
           (status == RFNN_ERROR_ARGUMENT && beam->collimation &&
            beam->collimation != info->collimation);
}

static void count_outside(rfnn_model_dose_run *run, rfnn_predicted_part *part, size_t index,
                          const rfnn_error *cause) {
    const rfnn_exposure *exposures = run->procedure->exposures;
    const size_t before = run->example_index;
    part->outside_gy_cm2 += exposures[index].dap_gy_cm2;
    part->needs_simulation |= run->is_declined[index];
    if (run->example.status == RFNN_OK || run->is_declined[index] > run->is_declined[before] ||
        (run->is_declined[index] == run->is_declined[before] &&
         exposures[index].dap_gy_cm2 > exposures[before].dap_gy_cm2)) {
        run->example = *cause;
        run->example_index = index;
    }
}

static bool misses_patient(const rfnn_predictor *p, const rfnn_beam *given) {
    const rfnn_scene *scene = p->model->signature.scene;
    rfnn_beam beam = *given;
    rfnn_beam_complete(&beam, rfnn_predictor_info(p));
    const rfnn_convex pyramid = rfnn_convex_of_beam(scene, &beam, p->placed);
    for (int i = 0; i < scene->count; i++)
        if (rfnn_solid_acts_as(&scene->solids[i], &p->placed[i], RFNN_SOLID_PATIENT) &&
            rfnn_convex_meet(&pyramid, &p->placed[i].hull, 1e-5))
            return false;
    return scene->patient >= 0;
}

static bool predict_exposure(rfnn_model_dose_run *run, rfnn_dosimeters *dosimeters,
                             rfnn_predicted_part *part, size_t index, rfnn_point_dose *doses,
                             rfnn_error *error) {
    const rfnn_predictor *p = run->predictor;
    const rfnn_exposure *exposure = &run->procedure->exposures[index];
    rfnn_error cause;
    part->dap_gy_cm2 += exposure->dap_gy_cm2;
    if (rfnn_dosimeters_read(dosimeters, exposure, doses, &cause)) {
        rfnn_point_doses_add(part->points, doses, run->request->point_count, false);
        rfnn_beam beam = exposure->beam;
        rfnn_beam_complete(&beam, rfnn_predictor_info(p));
        if (p->extrapolate &&
            !rfnn_signature_check_beam(&p->model->signature, &beam, false, &cause))
            count_outside(run, part, index, &cause);
        return true;
    }
    if (!is_outside(rfnn_predictor_info(p), &exposure->beam, cause.status))
        return RFNN_FAIL(error, cause.status, "%s: %s",
                         rfnn_procedure_name_exposure(run->procedure, index, true).text,
                         cause.message);
    run->is_declined[index] = true;
    if (exposure->dap_gy_cm2 != 0)
        count_outside(run, part, index, &cause);
    return true;
}

/* The region ends at the floor, if there is one. The scene has been posed. */
static bool check_heights(const rfnn_model_dose_run *run, rfnn_error *error) {
    const rfnn_predictor *p = run->predictor;
    const double bottom_m = rfnn_predictor_info(p)->region_m[2].max;
    const double below_m[] = {0, 0, bottom_m + RFNN_BOX_MARGIN_M};
    return rfnn_solids_find_holder(p->model->signature.scene, p->placed, below_m) < 0 ||
           rfnn_people_check_heights(run->request->points, run->request->point_count, bottom_m,
                                     error);
}

static bool report(const rfnn_model_dose_run *run, size_t done, rfnn_error *error) {
    const rfnn_dose_request *r = run->request;
    const rfnn_dose_progress progress = {.precision = INFINITY,
                                         .share = (double)done / (double)run->procedure->count,
                                         .seconds_left = NAN};
    return !r->progress || done % (DOSES_BETWEEN_REPORTS / r->point_count + 1) ||
           r->progress(r->user, &progress) ||
           RFNN_FAIL(error, RFNN_ERROR_INTERRUPTED, "stopped after %zu of %zu exposures", done,
                     run->procedure->count);
}

static bool predict_part(rfnn_model_dose_run *run, rfnn_dosimeters *dosimeters,
                         rfnn_predicted_part *part, rfnn_arena *scratch, rfnn_error *error) {
    const rfnn_predictor *p = run->predictor;
    const rfnn_scene *scene = p->model->signature.scene;
    const size_t points = run->request->point_count;
    rfnn_remarks remarks = {.procedure = &part->procedure, .arena = scratch};
    rfnn_point_dose *latest = RFNN_NEW(scratch, rfnn_point_dose, points);
    if (!latest)
        return RFNN_FAIL_MEMORY(error);
    size_t posed = 0;
    for (size_t i = 0, index = part->first; i < part->procedure.count; i++, index++) {
        rfnn_point_dose *doses = run->by_exposure ? run->by_exposure + index * points : latest;
        if (!predict_exposure(run, dosimeters, part, index, doses, error))
            return false;
        if (scene && !run->is_declined[index]) {
            const bool misses = misses_patient(p, &part->procedure.exposures[i].beam);
            if ((!posed++ && !check_heights(run, error)) ||
                !rfnn_remarks_add_poses(&remarks, i, scene, p->placed, misses, error))
                return false;
        }
        if (!report(run, index + 1, error)) /* last, since the callback may use the predictor */
            return false;
    }
    const char *lines = rfnn_remarks_write(&remarks);
    part->remarks = lines ? rfnn_arena_format(run->arena, "%s", lines) : NULL;
    return part->remarks || RFNN_FAIL_MEMORY(error);
}

bool rfnn_model_dose_predict(rfnn_model_dose_run *run, rfnn_error *error) {
    rfnn_dosimeters *dosimeters = NULL;
    bool done = rfnn_dosimeters_create(run->predictor, run->request->points,
                                       run->request->point_count, &dosimeters, error);
    for (size_t i = 0; done && i < run->part_count; i++) {
        rfnn_arena scratch = {.allocator = run->arena->allocator};
        done = predict_part(run, dosimeters, &run->parts[i], &scratch, error);
        rfnn_arena_release(&scratch);
    }
    rfnn_dosimeters_close(dosimeters);
    return done;
}
