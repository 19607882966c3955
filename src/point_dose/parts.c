/* Several procedures. Each is simulated to the precision on its own, so that a small one is known
 * as well as a large one, and the results are added. */
#include "base/hash.h"
#include "dose/sums.h"
#include "point_dose/run.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

typedef struct progress {
    const rfnn_dose_request *request; /* the caller's */
    double done, count;               /* parts */
    uint64_t photons;                 /* of those that are done */
} progress;

static bool tell_progress(void *user, const rfnn_dose_progress *of_part) {
    const progress *p = user;
    rfnn_dose_progress all = *of_part;
    all.photons += p->photons;
    all.share = (p->done + of_part->share) / p->count;
    all.seconds_left += (p->count - p->done - 1) * of_part->seconds_left / (1 - of_part->share);
    return p->request->progress(p->request->user, &all);
}

/* Gives the length of the parts' notes, with each line after its part's name. */
static size_t write_note(const rfnn_dose *dose, char *text, size_t room) {
    size_t used = 0;
    for (size_t part = 0; part < dose->part_count; part++)
        for (const char *at = dose->parts[part].note; at && *at; at += strspn(at, "\n")) {
            const int length = (int)strcspn(at, "\n");
            used += snprintf(text ? text + used : NULL, text ? room - used : 0,
                             "%sprocedure %zu: %.*s", used ? "\n" : "", part + 1, length, at);
            at += length;
        }
    return used;
}

static bool add_up(const rfnn_procedure *procedure, const rfnn_dose_request *r, rfnn_dose *dose) {
    rfnn_arena *arena = rfnn_result_arena(dose);
    const size_t count = r->point_count, solid_count = dose->parts->solid_count;
    const size_t bin_count = count * r->energy.bins * RFNN_MAX(r->angular_segments[0], 1) *
                             RFNN_MAX(r->angular_segments[1], 1);
    const size_t note_bytes = write_note(dose, NULL, 0) + 1;
    rfnn_point_dose *points = RFNN_NEW(arena, rfnn_point_dose, count);
    rfnn_point_dose *each =
        RFNN_NEW(arena, rfnn_point_dose, r->one_by_one ? procedure->count * count : 0);
    rfnn_estimate *bins = RFNN_NEW(arena, rfnn_estimate, bin_count);
    rfnn_solid_dose *solids = RFNN_NEW(arena, rfnn_solid_dose, solid_count);
    char *note = RFNN_NEW(arena, char, note_bytes);
    if (!points || !each || !bins || !solids || !note)
        return false;
    dose->points = points;
    dose->point_count = count;
    dose->by_exposure = r->one_by_one ? each : NULL;
    dose->fluence_bins = bin_count ? bins : NULL;
    dose->solids = solids;
    dose->solid_count = solid_count;
    dose->note = write_note(dose, note, note_bytes) ? note : NULL;
    dose->is_precise = true;
    for (size_t p = 0; p < dose->part_count; p++) {
        const rfnn_dose *part = &dose->parts[p];
        rfnn_point_doses_add(points, part->points, count, true);
        for (size_t i = 0; r->one_by_one && i < procedure->parts[p].count * count; i++)
            *each++ = part->by_exposure[i];
        for (size_t i = 0; i < bin_count; i++)
            rfnn_estimate_add(&bins[i], part->fluence_bins[i], true);
        for (size_t i = 0; i < solid_count; i++) {
            solids[i].name = part->solids[i].name;
            rfnn_estimate_add(&solids[i].absorbed_j, part->solids[i].absorbed_j, true);
        }
        dose->photons += part->photons;
        dose->is_precise &= part->is_precise;
    }
    return true;
}

static void free_dose(void *dose) {
    rfnn_dose_free(dose);
}

static bool simulate_each(const rfnn_scene *scene, const rfnn_procedure *procedure,
                          const rfnn_dose_request *request, rfnn_simulate_options options,
                          rfnn_dose *dose, rfnn_error *error) {
    rfnn_dose *parts = RFNN_NEW(rfnn_result_arena(dose), rfnn_dose, procedure->part_count);
    if (!parts)
        return RFNN_FAIL_MEMORY(error);
    dose->parts = parts;
    dose->part_count = procedure->part_count;
    progress so_far = {.request = request, .count = (double)procedure->part_count};
    rfnn_dose_request own = *request;
    own.max_time_s /= so_far.count;
    own.progress = request->progress ? tell_progress : NULL;
    own.user = &so_far;
    const rfnn_exposure *next = procedure->exposures; /* the caller may have replaced the parts' */
    for (size_t i = 0; i < procedure->part_count; i++) {
        const rfnn_procedure part = {.exposures = next,
                                     .count = procedure->parts[i].count,
                                     .list = procedure->parts[i].list};
        rfnn_dose *made;
        if (!rfnn_simulate_dose(scene, &part, &own, &options, &made, error))
            return RFNN_FAIL_IN(error, "procedure %zu", i + 1);
        if (!rfnn_arena_defer(rfnn_result_arena(dose), free_dose, made))
            return RFNN_FAIL_MEMORY(error);
        parts[i] = *made;
        next += part.count;
        so_far.done++;
        so_far.photons += made->photons;
        options.seed =
            rfnn_hash_word(options.seed, RFNN_HASH_START + i); /* for independent errors */
    }
    return add_up(procedure, request, dose) || RFNN_FAIL_MEMORY(error);
}

bool rfnn_dose_simulate_parts(const rfnn_scene *scene, const rfnn_procedure *procedure,
                              const rfnn_dose_request *request, rfnn_simulate_options options,
                              rfnn_dose **dose, rfnn_error *error) {
    size_t count = 0;
    for (size_t i = 0; i < procedure->part_count; i++)
        count += procedure->parts[i].count;
    if (count != procedure->count)
        return RFNN_FAIL(error, RFNN_ERROR_ARGUMENT,
                         "the procedure has %zu exposures, but its parts have %zu",
                         procedure->count, count);
    rfnn_dose *made = rfnn_result_new(options.allocator, sizeof *made);
    if (!made)
        return RFNN_FAIL_MEMORY(error);
    if (!simulate_each(scene, procedure, request, options, made, error)) {
        rfnn_dose_free(made);
        return false;
    }
    *dose = made;
    return true;
}
