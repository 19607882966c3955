#include "point_dose/run.h"

#include <math.h>

#define M2_PER_CM2 1e-4
#define JOULES_PER_EV 1.602176634e-19

enum { MOST_NAMED = 10 }; /* points in the note; the rest are counted */

static const rfnn_estimate unknown = {NAN, NAN};

static rfnn_estimate estimate_of(const rfnn_dose_run *run, size_t point, rfnn_moments moments,
                                 double unit) {
    const rfnn_dose_point *p = point < run->request.point_count ? &run->points[point] : NULL;
    if (p && p->solid)
        return unknown;
    const double weight = p && p->final_weight ? p->final_weight : run->weight;
    return (rfnn_estimate){moments.sum * unit / weight, sqrt(moments.variance) * unit / weight};
}

static rfnn_point_dose make_point(const rfnn_dose_run *run, const rfnn_moments *scores,
                                  size_t point) {
    const rfnn_moments *own = scores + point * RFNN_POINT_SCORES;
    rfnn_point_dose made = {
        .fluence_per_cm2 = estimate_of(run, point, own[RFNN_SCORE_FLUENCE], M2_PER_CM2),
        .air_kerma_gy = estimate_of(run, point, own[RFNN_SCORE_KERMA], M2_PER_CM2),
        .ambient_dose_sv = estimate_of(run, point, own[RFNN_SCORE_AMBIENT], M2_PER_CM2)};
    const size_t first = run->request.point_count * RFNN_POINT_SCORES + point * RFNN_WORN_SCORES;
    for (size_t q = 0; q < RFNN_PERSONAL_QUANTITIES; q++) {
        made.over_lead_sv[q] = made.under_lead_sv[q] = unknown;
        if (!rfnn_point_has(&run->request.points[point], (rfnn_personal_quantity)q))
            continue;
        made.over_lead_sv[q] = estimate_of(run, point, scores[first + q], M2_PER_CM2);
        made.under_lead_sv[q] =
            estimate_of(run, point, scores[first + RFNN_PERSONAL_QUANTITIES + q], M2_PER_CM2);
    }
    return made;
}

/* `scores` are those before the bins, `count` times over. */
static rfnn_point_dose *make_points(const rfnn_dose_run *run, const rfnn_moments *scores,
                                    size_t count, const char *const *solids, rfnn_arena *arena) {
    const size_t points = run->request.point_count;
    rfnn_point_dose *made = RFNN_NEW(arena, rfnn_point_dose, count * points);
    for (size_t k = 0; made && k < count; k++, scores += run->problem.points.first_bin) {
        rfnn_point_dose *row = made + k * points;
        for (size_t i = 0; i < points; i++) {
            row[i] = make_point(run, scores, i);
            row[i].solid = solids[i];
        }
        /* The effective dose needs all of a person's points. */
        for (size_t i = 0; i < points; i++) {
            rfnn_point_dose *chest = &row[run->worn[i].chest];
            if (solids[i] && run->worn[i].faces)
                chest->over_lead_sv[RFNN_EFFECTIVE_DOSE] =
                    chest->under_lead_sv[RFNN_EFFECTIVE_DOSE] = unknown;
        }
    }
    return made;
}

/* What the note says of a point: empty if nothing, and NULL without memory. */
static const char *remark_on(const rfnn_dose_run *run, size_t point) {
    const double precision = rfnn_dose_precision_at(run, point), wanted = run->request.precision;
    if (run->points[point].solid)
        return rfnn_arena_format(run->arena,
                                 "lies inside \"%s\", so it has no dose: move it into the air",
                                 run->points[point].solid);
    if (precision <= wanted)
        return "";
    if (run->request.points[point].position_m[2] > run->floor_z_m)
        return rfnn_arena_format(run->arena,
                                 "lies below the floor, and lacks the precision: z counts "
                                 "downwards from the isocentre, and the floor is at z = %.3g",
                                 run->floor_z_m);
    if (isinf(precision))
        return rfnn_arena_format(
            run->arena, "was reached by none of %.2g photons, so its dose is too small to tell",
            (double)run->photons);
    return rfnn_arena_format(run->arena,
                             "has a standard error of %.2g %%, and %.2g %% would take about %.0f "
                             "s: allow more time, or ask for less",
                             100 * precision, 100 * wanted,
                             ceil(run->seconds * pow(precision / wanted, 2)));
}

/* An eye or a knee without a chest is often a misspelt person, whose effective dose then lacks it.
 */
static const char *note_missing_chests(const rfnn_dose_run *run, const char *note) {
    const rfnn_point *points = run->request.points;
    for (size_t i = 0, named = 0; note && i < run->request.point_count && named < MOST_NAMED; i++) {
        const rfnn_worn_point *worn = &run->worn[i];
        if (!worn->faces || !points[i].person || points[worn->chest].part == RFNN_PART_CHEST)
            continue;
        note = rfnn_arena_format(
            run->arena, "%s\nthe %s of \"%s\" enters no effective dose: no chest has that person",
            note, rfnn_body_part_name(points[i].part), points[i].person);
        named++;
    }
    return note;
}

static bool write_note(const rfnn_dose_run *run, rfnn_dose *dose) {
    const rfnn_dose_request *r = &run->request;
    rfnn_arena *arena = run->arena;
    const char *note = note_missing_chests(run, rfnn_remarks_write(&run->remarks));
    size_t remarks = 0;
    dose->is_precise = true;
    for (size_t i = 0; note && i < r->point_count; i++) {
        const char *remark = remark_on(run, i), *name = r->points[i].name;
        if (!remark)
            return false;
        dose->is_precise &= !*remark || run->points[i].solid;
        if (*remark && remarks++ < MOST_NAMED)
            note = name ? rfnn_arena_format(arena, "%s\nthe point \"%s\" %s", note, name, remark)
                        : rfnn_arena_format(arena, "%s\npoint %zu %s", note, i + 1, remark);
    }
    if (note && remarks > MOST_NAMED)
        note = rfnn_arena_format(arena, "%s\n%zu more points lie in solids or lack the precision",
                                 note, remarks - MOST_NAMED);
    return note &&
           (!*note || (dose->note = rfnn_arena_format(rfnn_result_arena(dose), "%s", note + 1)));
}

static bool fill(const rfnn_dose_run *run, rfnn_dose *dose) {
    const rfnn_flat_points *layout = &run->problem.points;
    const size_t points = run->request.point_count,
                 bins = (size_t)(layout->first_solid - layout->first_bin);
    rfnn_arena *arena = rfnn_result_arena(dose);
    rfnn_solid_dose *solids = RFNN_NEW(arena, rfnn_solid_dose, run->scene->count);
    rfnn_estimate *fluence = RFNN_NEW(arena, rfnn_estimate, bins);
    const char **holders = RFNN_NEW(run->arena, const char *, points);
    if (!solids || !fluence || !holders)
        return false;
    for (int i = 0; i < run->scene->count; i++) {
        const char *name = run->scene->solids[i].name;
        solids[i].absorbed_j =
            estimate_of(run, points, run->scores[layout->first_solid + i], JOULES_PER_EV);
        if (!(solids[i].name = rfnn_arena_format(arena, "%s", name)))
            return false;
        for (size_t point = 0; point < points; point++)
            holders[point] = run->points[point].solid == name ? solids[i].name : holders[point];
    }
    for (size_t i = 0; i < bins; i++)
        fluence[i] =
            estimate_of(run, i * points / bins, run->scores[layout->first_bin + i], M2_PER_CM2);
    *dose = (rfnn_dose){.points = make_points(run, run->scores, 1, holders, arena),
                        .point_count = points,
                        .fluence_bins = bins ? fluence : NULL,
                        .solids = solids,
                        .solid_count = (size_t)run->scene->count,
                        .photons = run->photons};
    return dose->points && write_note(run, dose) &&
           (!run->by_exposure ||
            (dose->by_exposure =
                 make_points(run, run->by_exposure, run->procedure->count, holders, arena)));
}

bool rfnn_dose_make_result(const rfnn_dose_run *run, rfnn_dose **dose, rfnn_error *error) {
    rfnn_dose *made = rfnn_result_new(run->arena->allocator, sizeof *made);
    if (!made || !fill(run, made)) {
        rfnn_dose_free(made);
        return RFNN_FAIL_MEMORY(error);
    }
    *dose = made;
    return true;
}

void rfnn_dose_free(rfnn_dose *dose) {
    rfnn_result_free(dose);
}
