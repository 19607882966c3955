/* Dosimeters over a procedure, and the derivatives of their doses by named inputs.
 *
 * An input reaches the network through the scene's formulas and the search for where solids give
 * way, which no graph holds. So these are finite differences, which also serve every back end. */
#include "runtime/dosimeters.h"

#include "dose/sums.h"

#include <stdio.h>
#include <string.h>

/* Solids that gave way by their usual step would leave stairs in the differences. */
#define FINE_WAY_STEP_M 1e-5

enum { NUMBERS = offsetof(rfnn_point_dose, solid) / sizeof(double) }; /* values and errors */

typedef struct reading {
    rfnn_dosimeters *dosimeters;
    const rfnn_dosimeter_request *request;
    rfnn_named_input *by;                 /* [request->by_count] */
    rfnn_point_dose *centre, *shifted[2]; /* [points] each */
    rfnn_point_dose *slopes;              /* [points] */
    int *states;                          /* [solids], in the exposure itself */
} reading;

static bool is_taken(const rfnn_model_info *info, const rfnn_named_input *input) {
    return info->input_floats[rfnn_input_kind_of(input->name)] && rfnn_range_span(input->range) > 0;
}

static bool find_input(const rfnn_model_info *info, const char *name, rfnn_named_input *found,
                       rfnn_error *error) {
    const int index = rfnn_inputs_find(info->inputs, info->input_count, name);
    if (index >= 0)
        *found = info->inputs[index];
    else if (rfnn_input_kind_of(name) == RFNN_INPUT_DIRECTION)
        *found = (rfnn_named_input){.name = name, .unit = "degrees", .range = RFNN_NO_BOUND};
    if (found->name && is_taken(info, found))
        return true;
    char taken[sizeof error->message] = "";
    if (info->input_floats[RFNN_INPUT_DIRECTION])
        snprintf(taken, sizeof taken, ", lao, cranial");
    for (const rfnn_named_input *in = info->inputs; in < info->inputs + info->input_count; in++)
        if (is_taken(info, in))
            snprintf(taken + strlen(taken), sizeof taken - strlen(taken), ", %s", in->name);
    return RFNN_FAIL(error, RFNN_ERROR_ARGUMENT,
                     "the model has learnt no dependence on \"%.80s\"%s%s", name,
                     *taken ? "; choose from" : "", *taken ? taken + 1 : "");
}

/* Small beside a shadow's edge, and large beside a float's rounding. */
static double step_of(const rfnn_named_input *input) {
    const double span = rfnn_range_span(input->range);
    const double usual = !strcmp(input->unit, "m")         ? 0.002
                         : !strcmp(input->unit, "degrees") ? 0.25
                                                           : span / 200;
    return fmin(usual, span / 20);
}

static int solid_count(const rfnn_predictor *predictor) {
    const rfnn_scene *scene = predictor->model->signature.scene;
    return scene ? scene->count : 0;
}

/* Where this changes, the dose jumps or has a kink. */
static int state_of(const rfnn_placed_solid *placed) {
    return placed->is_present ? 1 + (placed->way.moved_m > 0) : 0;
}

/* Fills `doses`, and gives how far the input did move. That is NaN if the model refuses the
 * exposure there, or if a solid's state changes. */
static bool read_shifted(const reading *r, rfnn_exposure exposure, const rfnn_named_input *input,
                         double shift, rfnn_point_dose *doses, double *moved, rfnn_error *error) {
    const rfnn_predictor *predictor = r->dosimeters->predictor;
    rfnn_named_value room[RFNN_MAX_SCENE_INPUTS];
    const double start = rfnn_beam_get(&exposure.beam, input), end = (float)(start + shift);
    rfnn_error cause;
    *moved = NAN;
    if (!rfnn_beam_set(&exposure.beam, input->name, end, room, error))
        return false;
    if (!rfnn_dosimeters_read_in_steps(r->dosimeters, &exposure, FINE_WAY_STEP_M, doses, &cause))
        return cause.status == RFNN_ERROR_DOMAIN || cause.status == RFNN_ERROR_UNSUPPORTED ||
               cause.status == RFNN_ERROR_ARGUMENT ||
               RFNN_FAIL(error, cause.status, "%s", cause.message);
    for (int i = 0; i < solid_count(predictor); i++)
        if (state_of(&predictor->placed[i]) != r->states[i])
            return true;
    *moved = end - start;
    return true;
}

/* The slope at 0 of the parabola through the doses at 0, a and b. */
static void fit_slopes(const reading *r, double a, double b) {
    const double weight_a = b / (a * (b - a)), weight_b = a / (b * (a - b));
    for (size_t point = 0; point < r->dosimeters->count; point++) {
        double centre[NUMBERS], at_a[NUMBERS], at_b[NUMBERS], slopes[NUMBERS];
        memcpy(centre, &r->centre[point], sizeof centre);
        memcpy(at_a, &r->shifted[0][point], sizeof at_a);
        memcpy(at_b, &r->shifted[1][point], sizeof at_b);
        for (int i = 0; i < NUMBERS; i++)
            slopes[i] = weight_a * (at_a[i] - centre[i]) + weight_b * (at_b[i] - centre[i]);
        memcpy(&r->slopes[point], slopes, sizeof slopes);
    }
}

/* One step each way or, where one way is barred, two steps the other way. */
static bool differentiate(const reading *r, const rfnn_exposure *exposure,
                          const rfnn_named_input *input, rfnn_error *error) {
    const double step = step_of(input);
    double moved[2];
    if (!read_shifted(r, *exposure, input, step, r->shifted[0], &moved[0], error) ||
        !read_shifted(r, *exposure, input, -step, r->shifted[1], &moved[1], error))
        return false;
    const int barred = isnan(moved[0]) ? 0 : 1;
    if (isnan(moved[barred]) && !isnan(moved[!barred]) &&
        !read_shifted(r, *exposure, input, 2 * moved[!barred], r->shifted[barred], &moved[barred],
                      error))
        return false;
    fit_slopes(r, moved[0], moved[1]);
    return true;
}

/* Adds the exposure to one row of the results. */
static bool read_exposure(const reading *r, const rfnn_exposure *exposure, size_t row,
                          rfnn_error *error) {
    const rfnn_dosimeter_request *request = r->request;
    const rfnn_predictor *predictor = r->dosimeters->predictor;
    const size_t points = r->dosimeters->count;
    if (!rfnn_dosimeters_read(r->dosimeters, exposure, r->centre, error))
        return false;
    rfnn_point_doses_add(request->doses + row * points, r->centre, points, false);
    bool gives_way = false;
    for (int i = 0; i < solid_count(predictor); i++) {
        r->states[i] = state_of(&predictor->placed[i]);
        gives_way |= predictor->placed[i].way.moved_m > 0;
    }
    if (gives_way && request->by_count &&
        !rfnn_dosimeters_read_in_steps(r->dosimeters, exposure, FINE_WAY_STEP_M, r->centre, error))
        return false;
    for (size_t i = 0; i < request->by_count; i++) {
        if (!differentiate(r, exposure, &r->by[i], error))
            return false;
        rfnn_point_doses_add(request->derivatives + (row * request->by_count + i) * points,
                             r->slopes, points, false);
    }
    return true;
}

static bool prepare(reading *r, rfnn_arena *arena, rfnn_error *error) {
    const rfnn_predictor *predictor = r->dosimeters->predictor;
    const size_t inputs = r->request->by_count, points = r->dosimeters->count;
    if (!r->request->doses || (inputs && !r->request->derivatives))
        return RFNN_FAIL(error, RFNN_ERROR_ARGUMENT, "the request has no room for its results");
    r->by = RFNN_NEW(arena, rfnn_named_input, inputs);
    r->states = RFNN_NEW(arena, int, solid_count(predictor));
    r->centre = RFNN_NEW(arena, rfnn_point_dose, inputs ? 4 * points : points);
    if (!r->by || !r->states || !r->centre)
        return RFNN_FAIL_MEMORY(error);
    for (size_t i = 0; i < inputs; i++)
        if (!find_input(rfnn_predictor_info(predictor), r->request->by[i], &r->by[i], error))
            return false;
    if (inputs) {
        r->shifted[0] = r->centre + points;
        r->shifted[1] = r->centre + 2 * points;
        r->slopes = r->centre + 3 * points;
    }
    return true;
}

static bool read_all(const reading *r, const rfnn_procedure *procedure, rfnn_error *error) {
    const rfnn_dosimeter_request *request = r->request;
    if (!procedure->count)
        return RFNN_FAIL(error, RFNN_ERROR_ARGUMENT, "there are no exposures: give one or more");
    const size_t doses = (request->one_by_one ? procedure->count : 1) * r->dosimeters->count;
    memset(request->doses, 0, doses * sizeof *request->doses);
    if (request->by_count)
        memset(request->derivatives, 0, doses * request->by_count * sizeof *request->derivatives);
    for (size_t i = 0; i < procedure->count; i++) {
        if (!read_exposure(r, &procedure->exposures[i], request->one_by_one ? i : 0, error))
            return rfnn_procedure_blame(procedure, i, error);
        if (!rfnn_procedure_report(procedure, i + 1, request->progress_every, request->progress,
                                   request->user, error))
            return false;
    }
    return true;
}

bool rfnn_dosimeters_read_procedure(rfnn_dosimeters *dosimeters, const rfnn_procedure *procedure,
                                    const rfnn_dosimeter_request *request, rfnn_error *error) {
    reading r = {.dosimeters = dosimeters, .request = request};
    rfnn_arena arena = {.allocator = dosimeters->predictor->arena.allocator};
    const bool done = RFNN_CHECK_RESERVED(request, error) && prepare(&r, &arena, error) &&
                      read_all(&r, procedure, error);
    rfnn_arena_release(&arena);
    return done;
}
