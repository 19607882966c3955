/* Metric beams: whether a model is valid for them, and the numbers that its network takes. */
#include "signature/signature.h"
#include "exposure/spectrum.h"

#include <string.h>

/* The range of one of a beam's numbers that maps to [0, 1]. */
static rfnn_interval scale_of(const rfnn_signature *signature, int at) {
    const rfnn_model_info *info = &signature->info;
    const bool is_opening = rfnn_number_kind(at) == RFNN_INPUT_OPENING;
    if (is_opening && info->collimation == RFNN_COLLIMATION_RECTANGLE)
        return info->box_m[0] > 0 ? (rfnn_interval){0, rfnn_longest_edge_m(info)} : RFNN_NO_RANGE;
    if (at == RFNN_AT_ROLL || (is_opening && info->collimation == RFNN_COLLIMATION_ELLIPSOID))
        return (rfnn_interval){0, (float)(1 / RFNN_RADIANS_PER_DEGREE)};
    return signature->scales.of[at];
}

int rfnn_signature_numbers(const rfnn_signature *signature, rfnn_input_kind input, int *indices) {
    const rfnn_model_info *info = &signature->info;
    int count = 0;
    for (int at = 0; at < RFNN_AT_SCENE + (int)info->scene_input_count; at++) {
        const bool is_unused =
            input == RFNN_INPUT_SPECTRUM ||
            (at == RFNN_AT_OPENING + 1 && info->collimation == RFNN_COLLIMATION_CONE) ||
            (at >= RFNN_AT_SCENE && !(rfnn_range_span(signature->scales.of[at]) > 0));
        if (rfnn_number_kind(at) == input && !is_unused)
            indices[count++] = at;
    }
    return count;
}

int rfnn_signature_width(const rfnn_signature *signature, rfnn_input_kind input) {
    int indices[RFNN_MAX_SCENE_INPUTS];
    return input == RFNN_INPUT_DIRECTION  ? 3
           : input == RFNN_INPUT_LAYOUT   ? signature->info.input_floats[input]
           : input == RFNN_INPUT_SPECTRUM ? signature->info.tube_binning.bins
                                          : rfnn_signature_numbers(signature, input, indices);
}

static float middle(rfnn_interval range) {
    return (range.min + range.max) / 2;
}

bool rfnn_signature_publish(rfnn_signature *signature, rfnn_arena *arena, rfnn_error *error) {
    rfnn_model_info *info = &signature->info;
    const rfnn_ranges *limits = &signature->limits;
    _Static_assert(offsetof(rfnn_domain, directions) == RFNN_AT_ROLL * sizeof(rfnn_interval),
                   "a domain begins with the ranges of a beam's first numbers");
    memcpy(&info->domain, limits, offsetof(rfnn_domain, directions));
    rfnn_named_input *inputs =
        RFNN_NEW(arena, rfnn_named_input, RFNN_AT_SCENE + info->scene_input_count);
    if (!inputs)
        return RFNN_FAIL_MEMORY(error);
    size_t count = 0;
    for (const rfnn_beam_input *own = rfnn_beam_inputs; own->name; own++) {
        const rfnn_interval range = limits->of[own->at];
        if (isfinite(rfnn_range_span(range)) &&
            (!own->collimation || own->collimation == info->collimation))
            inputs[count++] =
                (rfnn_named_input){.name = own->name,
                                   .unit = own->unit,
                                   .range = range,
                                   .default_value = rfnn_range_holds(range, 0) ? 0 : middle(range)};
    }
    for (size_t i = 0; i < info->scene_input_count; i++) {
        inputs[count + i] = info->scene_inputs[i];
        inputs[count + i].range = limits->scene[i];
    }
    info->inputs = inputs;
    info->input_count = count + info->scene_input_count;
    info->scene_inputs = inputs + count;
    return true;
}

/* Fills values[count] if each range is a single value, widened by the slack of number `at`. */
static bool fill_fixed(const rfnn_interval *ranges, int count, int at, float *values) {
    for (int i = 0; i < count; i++)
        if (!(rfnn_range_span(ranges[i]) < 3.5F * rfnn_number_slack(at)))
            return false;
    for (int i = 0; i < count; i++)
        values[i] = middle(ranges[i]);
    return true;
}

void rfnn_beam_complete(rfnn_beam *beam, const rfnn_model_info *model) {
    const rfnn_domain *domain = &model->domain;
    const int roll = rfnn_inputs_find(model->inputs, model->input_count, "roll");
    if (!rfnn_beam_states(beam, RFNN_INPUT_DIRECTION) && domain->direction_count == 1) {
        memcpy(beam->direction, domain->directions, sizeof beam->direction);
        if (roll >= 0 && !beam->roll_deg)
            fill_fixed(&model->inputs[roll].range, 1, RFNN_AT_ROLL, &beam->roll_deg);
    }
    if (roll < 0 && !rfnn_domain_has_gantry(domain) && rfnn_beam_has_gantry_roll(beam))
        beam->roll_deg = 0;
    const int sizes = model->collimation == RFNN_COLLIMATION_CONE ? 1 : 2;
    if (!beam->distance_m)
        fill_fixed(&domain->distance_m, 1, RFNN_AT_DISTANCE, &beam->distance_m);
    if (!beam->collimation && model->collimation &&
        fill_fixed(domain->opening, sizes, RFNN_AT_OPENING, beam->opening))
        beam->collimation = model->collimation;
    for (int side = 0; beam->collimation == model->collimation && side < 2; side++)
        if (!beam->opening[side] && beam->opening[!side] && sizes == 2) /* one of two was set */
            fill_fixed(&domain->opening[side], 1, RFNN_AT_OPENING + side, &beam->opening[side]);
    if (!beam->has_translation &&
        fill_fixed(domain->translation_m, 3, RFNN_AT_TRANSLATION, beam->translation_m))
        beam->has_translation = rfnn_vector_length(beam->translation_m) > 0;
}

/* Each check below fails with RFNN_ERROR_DOMAIN only if it finds no other fault. */

static bool check_direction(const rfnn_signature *signature, const rfnn_beam *beam,
                            rfnn_error *error) {
    const float *d = beam->direction;
    if (!(rfnn_vector_length(d) > 0 && isfinite(rfnn_vector_length(d))))
        return RFNN_FAIL(error, RFNN_ERROR_ARGUMENT,
                         "the direction (%g, %g, %g) must be finite and not zero", d[0], d[1],
                         d[2]);
    return rfnn_domain_check_direction(&signature->info.domain, d, error);
}

static bool check_spectrum(const rfnn_signature *signature, const rfnn_beam *beam,
                           rfnn_error *error) {
    const rfnn_model_info *info = &signature->info;
    if (!rfnn_spectrum_check(&beam->spectrum, error))
        return false;
    if (info->input_floats[RFNN_INPUT_SPECTRUM]) {
        const rfnn_spectrum *axis = &info->tube_binning;
        const float span_ev = axis->bin_width_ev * (float)axis->bins;
        float kept;
        const double lost =
            rfnn_spectrum_rebin(&beam->spectrum, 1, axis->first_edge_ev, span_ev, &kept);
        /* With half of the photons lost, there is nothing to extrapolate from. */
        if (lost > 1e-3)
            return RFNN_FAIL(error, lost > 0.5 ? RFNN_ERROR_ARGUMENT : RFNN_ERROR_DOMAIN,
                             "%.2g %% of the spectrum's photons lie above the %.4g keV that the "
                             "model's domain reaches",
                             100 * lost, (axis->first_edge_ev + span_ev) / 1000);
    }
    return rfnn_domain_check_spectrum(&info->domain, &beam->spectrum, error);
}

static bool check_shape(const rfnn_model_info *info, rfnn_collimation shape, rfnn_error *error) {
    if ((size_t)shape > RFNN_COLLIMATION_ELLIPSOID)
        return RFNN_FAIL(error, RFNN_ERROR_ARGUMENT, "%d is not a collimation", (int)shape);
    /* radfield3d-nn's packages name no shape unless they take its size. */
    return shape == info->collimation || !(info->collimation || info->absolute) ||
           RFNN_FAIL(error,
                     info->input_floats[RFNN_INPUT_OPENING] ? RFNN_ERROR_ARGUMENT
                                                            : RFNN_ERROR_DOMAIN,
                     "the beam's shape is %s, but the model's domain has only the shape \"%s\"",
                     rfnn_collimation_name(shape), rfnn_collimation_name(info->collimation));
}

static bool check_valid(const rfnn_signature *signature, const rfnn_beam_input *own, float value,
                        rfnn_error *error) {
    const bool is_size = own->at < RFNN_AT_TRANSLATION;
    if (!isfinite(value) || (is_size && value <= 0))
        return RFNN_FAIL(error, RFNN_ERROR_ARGUMENT, "%s must be %sfinite, not %g", own->phrase,
                         is_size ? "above 0 and " : "", value);
    return !signature->info.input_floats[rfnn_number_kind(own->at)] ||
           !isnan(scale_of(signature, own->at).min) ||
           RFNN_FAIL(error, RFNN_ERROR_UNSUPPORTED,
                     "the package does not record the %s range that its model was trained on, so "
                     "a metric value cannot be converted; bind the normalised value instead",
                     rfnn_input_name(rfnn_number_kind(own->at)));
}

static bool check_members(const rfnn_signature *signature, const rfnn_beam *beam,
                          rfnn_input_kind input, rfnn_error *error) {
    bool in_domain = true;
    for (const rfnn_beam_input *own = rfnn_beam_inputs; own->name; own++) {
        if (rfnn_number_kind(own->at) != input || !rfnn_beam_has(beam, own))
            continue;
        const float value = *rfnn_beam_member(beam, own);
        if (!check_valid(signature, own, value, error))
            return false;
        in_domain = in_domain && rfnn_domain_check_range(value, signature->limits.of[own->at],
                                                         own->phrase, own->unit, error);
    }
    return in_domain;
}

/* Whether the beam has exactly a gantry's roll, and the roll's range holds a gantry's at every
 * direction of the fields. The direction's domain then bounds it, even in corners with no field. */
static bool follows_gantry(const rfnn_signature *signature, const rfnn_beam *beam) {
    const rfnn_domain *domain = &signature->info.domain;
    const double off_deg = beam->roll_deg - rfnn_gantry_roll_deg(beam->direction);
    for (size_t i = 0; i < domain->direction_count; i++)
        if (!rfnn_range_holds(signature->limits.roll_deg,
                              (float)rfnn_gantry_roll_deg(domain->directions + 3 * i)))
            return false;
    return domain->direction_count && fabs(off_deg) <= rfnn_number_slack(RFNN_AT_ROLL);
}

/* A model without a range for the roll keeps that of its fields, whether the beam is given by a
 * direction or by a C-arm's angles. Any other roll is asked for on purpose. */
static bool check_own_roll(const rfnn_signature *signature, const rfnn_beam *beam,
                           rfnn_error *error) {
    const bool is_symmetric = signature->info.collimation == RFNN_COLLIMATION_CONE &&
                              !signature->scene && !rfnn_zones_follow_tube(&signature->zones);
    return isfinite(signature->limits.roll_deg.max) || is_symmetric ||
           fabsf(beam->roll_deg) <= rfnn_number_slack(RFNN_AT_ROLL) ||
           rfnn_beam_has_gantry_roll(beam) ||
           RFNN_FAIL(error, RFNN_ERROR_DOMAIN,
                     "a roll of %.4g degrees is outside the model's domain", beam->roll_deg);
}

static bool check_scene(const rfnn_signature *signature, const rfnn_beam *beam, rfnn_error *error) {
    const rfnn_model_info *info = &signature->info;
    if (rfnn_inputs_check_values(info->scene_inputs, info->scene_input_count, beam, "the model",
                                 error))
        return true;
    rfnn_error fuller; /* for an unknown name, it lists the beam's own inputs too */
    if (error->status == RFNN_ERROR_ARGUMENT &&
        !rfnn_inputs_check_values(info->inputs, info->input_count, beam, "the model", &fuller) &&
        fuller.status == RFNN_ERROR_ARGUMENT)
        *error = fuller;
    return false;
}

/* Whether the beam changes one of the scene's inputs that was the same in all fields. */
static bool changes_fixed(const rfnn_model_info *info, const rfnn_beam *beam) {
    bool changes = false;
    for (const rfnn_named_input *in = info->scene_inputs;
         in < info->scene_inputs + info->scene_input_count; in++)
        changes |= !rfnn_range_span(in->range) && rfnn_beam_get(beam, in) != in->range.min;
    return changes;
}

static bool check_stated(const rfnn_signature *signature, const rfnn_beam *beam,
                         rfnn_input_kind input, rfnn_error *error) {
    switch (input) {
    case RFNN_INPUT_DIRECTION: return check_direction(signature, beam, error);
    case RFNN_INPUT_SPECTRUM: return check_spectrum(signature, beam, error);
    case RFNN_INPUT_SCENE: return check_scene(signature, beam, error);
    case RFNN_INPUT_OPENING:
        return check_shape(&signature->info, beam->collimation, error) &&
               check_members(signature, beam, input, error);
    case RFNN_INPUT_ROLL:
        if (rfnn_domain_has_gantry(&signature->info.domain))
            return !rfnn_beam_states(beam, RFNN_INPUT_DIRECTION) ||
                   rfnn_domain_check_gantry_roll(beam, error);
        return (check_members(signature, beam, input, error) || follows_gantry(signature, beam)) &&
               check_own_roll(signature, beam, error);
    default: return check_members(signature, beam, input, error);
    }
}

bool rfnn_signature_check(const rfnn_signature *signature, const rfnn_beam *beam,
                          rfnn_input_kind input, bool extrapolate, rfnn_error *error) {
    const bool taken = signature->info.input_floats[input],
               is_opening = input == RFNN_INPUT_OPENING;
    if (!rfnn_beam_states(beam, input))
        return !taken || input == RFNN_INPUT_LAYOUT ||
               RFNN_FAIL(error, RFNN_ERROR_ARGUMENT, "the model needs the beam's %s%s",
                         is_opening ? rfnn_collimation_name(signature->info.collimation)
                                    : rfnn_input_name(input),
                         is_opening ? " size" : "");
    rfnn_error cause;
    if (check_stated(signature, beam, input, &cause))
        return true;
    if (cause.status == RFNN_ERROR_DOMAIN &&
        (!taken || (input == RFNN_INPUT_SCENE && changes_fixed(&signature->info, beam))))
        return RFNN_FAIL(
            error, RFNN_ERROR_UNSUPPORTED,
            "%s; it has no input for that, so it cannot extrapolate: train it on fields "
            "that vary in it",
            cause.message);
    return (extrapolate && cause.status == RFNN_ERROR_DOMAIN) ||
           RFNN_FAIL(error, cause.status, "%s", cause.message);
}

bool rfnn_signature_check_beam(const rfnn_signature *signature, const rfnn_beam *beam,
                               bool extrapolate, rfnn_error *error) {
    int failed = 0;
    while (failed < RFNN_INPUT_COUNT &&
           rfnn_signature_check(signature, beam, failed, extrapolate, error))
        failed++;
    /* Other faults come first, so that RFNN_ERROR_DOMAIN promises that extrapolating would work. */
    for (int input = failed; input < RFNN_INPUT_COUNT; input++)
        if (!rfnn_signature_check(signature, beam, input, true, error))
            return false;
    return failed == RFNN_INPUT_COUNT;
}

static void normalise_spectrum(const rfnn_spectrum *axis, const rfnn_spectrum *spectrum,
                               float *values) {
    rfnn_spectrum_rebin(spectrum, axis->bins, axis->first_edge_ev, axis->bin_width_ev, values);
    double sum = 0;
    for (int i = 0; i < axis->bins; i++)
        sum += values[i];
    for (int i = 0; i < axis->bins; i++)
        values[i] = (float)(values[i] / sum);
}

void rfnn_signature_normalise(const rfnn_signature *signature, const rfnn_beam *beam,
                              rfnn_input_kind input, float *values) {
    const rfnn_model_info *info = &signature->info;
    if (!info->input_floats[input])
        return;
    if (input == RFNN_INPUT_SPECTRUM)
        normalise_spectrum(&info->tube_binning, &beam->spectrum, values);
    for (int axis = 0; input == RFNN_INPUT_DIRECTION && axis < 3; axis++)
        values[axis] = (float)(beam->direction[axis] / rfnn_vector_length(beam->direction));
    int indices[RFNN_MAX_SCENE_INPUTS];
    const int count = rfnn_signature_numbers(signature, input, indices);
    const bool clamps = input == RFNN_INPUT_OPENING && signature->clamps_rectangle &&
                        info->collimation == RFNN_COLLIMATION_RECTANGLE;
    for (int i = 0; i < count; i++) {
        const rfnn_interval scale = scale_of(signature, indices[i]);
        const float span = rfnn_range_span(scale);
        const float number = rfnn_beam_number(beam, info->scene_inputs, indices[i]);
        values[i] = span > 0 ? (number - scale.min) / span : 0;
        values[i] = clamps ? fminf(values[i], 1) : values[i];
    }
}

rfnn_beam rfnn_signature_denormalise(const rfnn_signature *signature, const float *const *inputs,
                                     rfnn_named_value *values) {
    const rfnn_model_info *info = &signature->info;
    float numbers[RFNN_BEAM_NUMBERS];
    for (int at = 0; at < RFNN_AT_SCENE; at++) {
        const float fixed = middle(signature->limits.of[at]);
        numbers[at] = isfinite(fixed) ? fixed : 0;
    }
    for (size_t i = 0; i < info->scene_input_count; i++)
        numbers[RFNN_AT_SCENE + i] = info->scene_inputs[i].default_value;
    for (int input = 0; input < RFNN_INPUT_COUNT; input++) {
        int indices[RFNN_MAX_SCENE_INPUTS];
        const int count = inputs[input] ? rfnn_signature_numbers(signature, input, indices) : 0;
        for (int i = 0; i < count; i++) {
            const rfnn_interval scale = scale_of(signature, indices[i]);
            numbers[indices[i]] = scale.min + inputs[input][i] * rfnn_range_span(scale);
        }
    }
    rfnn_beam beam = {.direction = {0, 0, -1},
                      .collimation = info->collimation,
                      .has_translation = info->input_floats[RFNN_INPUT_TRANSLATION],
                      .values = values,
                      .value_count = info->scene_input_count};
    if (inputs[RFNN_INPUT_DIRECTION] || info->domain.direction_count)
        memcpy(beam.direction,
               inputs[RFNN_INPUT_DIRECTION] ? inputs[RFNN_INPUT_DIRECTION]
                                            : info->domain.directions,
               sizeof beam.direction);
    for (const rfnn_beam_input *own = rfnn_beam_inputs; own->name; own++)
        if (!own->collimation || own->collimation == info->collimation)
            *rfnn_beam_member(&beam, own) = numbers[own->at];
    for (size_t i = 0; i < info->scene_input_count; i++)
        values[i] = (rfnn_named_value){info->scene_inputs[i].name, numbers[RFNN_AT_SCENE + i]};
    return beam;
}

rfnn_value rfnn_signature_metric(const rfnn_signature *signature, rfnn_graph *g,
                                 rfnn_input_kind input, rfnn_value value) {
    int indices[RFNN_MAX_SCENE_INPUTS];
    const int count = rfnn_signature_numbers(signature, input, indices);
    float spans[RFNN_MAX_SCENE_INPUTS], lows[RFNN_MAX_SCENE_INPUTS];
    for (int i = 0; i < count; i++) {
        const rfnn_interval scale = scale_of(signature, indices[i]);
        const float fixed = middle(signature->limits.of[indices[i]]);
        lows[i] = value ? scale.min : isfinite(fixed) ? fixed : 0;
        spans[i] = rfnn_range_span(scale);
    }
    const rfnn_value low = rfnn_constant(g, lows, count);
    return value ? rfnn_add(g, rfnn_mul(g, value, rfnn_constant(g, spans, count)), low) : low;
}
