#include "exposure/inputs.h"

#include "base/text.h"
#include "exposure/beam_frame.h"
#include "exposure/spectrum.h"

#include <stdio.h>
#include <string.h>
#include <strings.h>

#define AT(member) offsetof(rfnn_beam, member)
#define ANY RFNN_COLLIMATION_NONE

const rfnn_beam_input rfnn_beam_inputs[] = {
    {"distance", "m", "a source distance", RFNN_AT_DISTANCE, ANY, AT(distance_m)},
    {"cone_angle", "degrees", "a cone half angle", RFNN_AT_OPENING, RFNN_COLLIMATION_CONE,
     AT(opening[0])},
    {"field_width", "m", "a field width", RFNN_AT_OPENING, RFNN_COLLIMATION_RECTANGLE,
     AT(opening[0])},
    {"field_height", "m", "a field height", RFNN_AT_OPENING + 1, RFNN_COLLIMATION_RECTANGLE,
     AT(opening[1])},
    {"ellipsoid_angle_x", "degrees", "a first opening angle", RFNN_AT_OPENING,
     RFNN_COLLIMATION_ELLIPSOID, AT(opening[0])},
    {"ellipsoid_angle_y", "degrees", "a second opening angle", RFNN_AT_OPENING + 1,
     RFNN_COLLIMATION_ELLIPSOID, AT(opening[1])},
    {"translation_x", "m", "a patient shift along x", RFNN_AT_TRANSLATION, ANY,
     AT(translation_m[0])},
    {"translation_y", "m", "a patient shift along y", RFNN_AT_TRANSLATION + 1, ANY,
     AT(translation_m[1])},
    {"translation_z", "m", "a patient shift along z", RFNN_AT_TRANSLATION + 2, ANY,
     AT(translation_m[2])},
    {"roll", "degrees", "a roll", RFNN_AT_ROLL, ANY, AT(roll_deg)},
    {0},
};

bool rfnn_beam_states(const rfnn_beam *beam, rfnn_input_kind kind) {
    const float *d = beam->direction;
    const bool stated[RFNN_INPUT_COUNT] = {
        [RFNN_INPUT_DIRECTION] = d[0] != 0 || d[1] != 0 || d[2] != 0,
        [RFNN_INPUT_DISTANCE] = beam->distance_m != 0,
        [RFNN_INPUT_SPECTRUM] = beam->spectrum.bins != 0,
        [RFNN_INPUT_OPENING] = beam->collimation != RFNN_COLLIMATION_NONE,
        [RFNN_INPUT_TRANSLATION] = beam->has_translation,
        [RFNN_INPUT_ROLL] = true, /* these two have defaults */
        [RFNN_INPUT_SCENE] = true};
    return stated[kind];
}

bool rfnn_beam_has(const rfnn_beam *beam, const rfnn_beam_input *input) {
    return input->collimation ? input->collimation == beam->collimation
                              : rfnn_beam_states(beam, rfnn_number_kind(input->at));
}

rfnn_ranges rfnn_ranges_all(rfnn_interval range) {
    rfnn_ranges ranges;
    for (int at = 0; at < RFNN_BEAM_NUMBERS; at++)
        ranges.of[at] = range;
    return ranges;
}

rfnn_input_kind rfnn_number_kind(int at) {
    static const rfnn_input_kind kinds[RFNN_AT_SCENE] = {
        RFNN_INPUT_DISTANCE,    RFNN_INPUT_OPENING,     RFNN_INPUT_OPENING,
        RFNN_INPUT_TRANSLATION, RFNN_INPUT_TRANSLATION, RFNN_INPUT_TRANSLATION,
        RFNN_INPUT_SPECTRUM,    RFNN_INPUT_SPECTRUM,    RFNN_INPUT_ROLL};
    return at < RFNN_AT_SCENE ? kinds[at] : RFNN_INPUT_SCENE;
}

float rfnn_number_slack(int at) {
    switch (rfnn_number_kind(at)) {
    case RFNN_INPUT_SPECTRUM: return 1000; /* eV */
    case RFNN_INPUT_ROLL: return 0.5F;     /* degrees */
    case RFNN_INPUT_SCENE: return 0;       /* stored as it was set, in any unit */
    default: return 1e-3F;                 /* metres, or degrees of opening */
    }
}

float rfnn_beam_number(const rfnn_beam *beam, const rfnn_named_input *scene_inputs, int at) {
    if (at >= RFNN_AT_SCENE)
        return rfnn_beam_get(beam, &scene_inputs[at - RFNN_AT_SCENE]);
    if (rfnn_number_kind(at) == RFNN_INPUT_SPECTRUM && beam->spectrum.bins)
        return (float)(at == RFNN_AT_MEAN_ENERGY ? rfnn_spectrum_mean_energy_ev(&beam->spectrum)
                                                 : rfnn_spectrum_spread_ev(&beam->spectrum));
    for (const rfnn_beam_input *in = rfnn_beam_inputs; in->name; in++)
        if (in->at == at && rfnn_beam_has(beam, in))
            return *rfnn_beam_member(beam, in);
    return NAN;
}

rfnn_interval rfnn_range_widen(rfnn_interval seen, float slack) {
    if (isnan(seen.min))
        return RFNN_NO_BOUND;
    const float margin = fmaxf(0.1F * rfnn_range_span(seen), slack);
    return (rfnn_interval){seen.min - margin, seen.max + margin};
}

rfnn_ranges rfnn_ranges_widen(const rfnn_ranges *seen) {
    rfnn_ranges limits;
    for (int at = 0; at < RFNN_BEAM_NUMBERS; at++)
        limits.of[at] = rfnn_range_widen(seen->of[at], rfnn_number_slack(at));
    return limits;
}

static const rfnn_beam_input *find_member(const char *name) {
    for (const rfnn_beam_input *input = rfnn_beam_inputs; input->name; input++)
        if (strcasecmp(name, input->name) == 0)
            return input;
    return NULL;
}

static bool is_lao(const char *name) {
    return strcasecmp(name, "lao") == 0;
}

static bool is_angle(const char *name) {
    return is_lao(name) || strcasecmp(name, "cranial") == 0;
}

bool rfnn_beam_has_gantry_roll(const rfnn_beam *beam) {
    const double off_deg = remainder(beam->roll_deg - rfnn_gantry_roll_deg(beam->direction), 180);
    return fabs(off_deg) <= rfnn_number_slack(RFNN_AT_ROLL);
}

/* A roll that is a gantry's turns with it, and any other stays. */
static void set_angle(rfnn_beam *beam, const char *name, double angle_deg) {
    const bool is_stated = rfnn_beam_states(beam, RFNN_INPUT_DIRECTION);
    const bool follows = is_stated ? rfnn_beam_has_gantry_roll(beam) : beam->roll_deg == 0;
    const double own_deg =
        beam->roll_deg - (follows && is_stated ? rfnn_gantry_roll_deg(beam->direction) : 0);
    rfnn_beam_set_c_arm(beam, is_lao(name) ? angle_deg : rfnn_lao_deg(beam->direction),
                        is_lao(name) ? rfnn_cranial_deg(beam->direction) : angle_deg);
    beam->roll_deg = (float)(own_deg + (follows ? beam->roll_deg : 0));
}

rfnn_input_kind rfnn_input_kind_of(const char *name) {
    if (is_angle(name))
        return RFNN_INPUT_DIRECTION;
    const rfnn_beam_input *member = find_member(name);
    return member ? rfnn_number_kind(member->at) : RFNN_INPUT_SCENE;
}

static size_t find_value(const rfnn_beam *beam, const char *name) {
    size_t at = 0;
    while (at < beam->value_count && strcasecmp(beam->values[at].name, name) != 0)
        at++;
    return at;
}

int rfnn_inputs_find(const rfnn_named_input *inputs, size_t count, const char *name) {
    for (size_t i = 0; i < count; i++)
        if (strcasecmp(inputs[i].name, name) == 0)
            return (int)i;
    return -1;
}

float rfnn_beam_get(const rfnn_beam *beam, const rfnn_named_input *input) {
    if (is_angle(input->name))
        return (float)(is_lao(input->name) ? rfnn_lao_deg : rfnn_cranial_deg)(beam->direction);
    const rfnn_beam_input *member = find_member(input->name);
    if (member)
        return rfnn_beam_has(beam, member) ? *rfnn_beam_member(beam, member) : input->default_value;
    const size_t at = find_value(beam, input->name);
    return at < beam->value_count ? (float)beam->values[at].value : input->default_value;
}

bool rfnn_beam_set(rfnn_beam *beam, const char *name, double value, rfnn_named_value *room,
                   rfnn_error *error) {
    if (is_angle(name)) {
        set_angle(beam, name, value);
        return true;
    }
    const rfnn_beam_input *member = find_member(name);
    if (member) {
        if (member->collimation && member->collimation != beam->collimation) {
            beam->collimation = member->collimation;
            beam->opening[0] = beam->opening[1] = 0; /* the sizes of another shape */
        }
        beam->has_translation |= rfnn_number_kind(member->at) == RFNN_INPUT_TRANSLATION;
        *rfnn_beam_member(beam, member) = (float)value;
        return true;
    }
    const size_t at = find_value(beam, name), count = RFNN_MAX(at + 1, beam->value_count);
    if (count > RFNN_MAX_SCENE_INPUTS)
        return RFNN_FAIL(error, RFNN_ERROR_ARGUMENT, "a beam has at most %d named inputs",
                         RFNN_MAX_SCENE_INPUTS);
    for (size_t i = 0; i < beam->value_count; i++)
        room[i] = beam->values[i];
    room[at] = (rfnn_named_value){.name = name, .value = value};
    beam->values = room;
    beam->value_count = count;
    return true;
}

static bool is_name(const char *name) {
    const size_t length = strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789_");
    return rfnn_is_letter(*name) && !name[length] && length <= RFNN_MAX_INPUT_NAME;
}

#define REFUSE(...) RFNN_FAIL(error, RFNN_ERROR_FORMAT, __VA_ARGS__)

bool rfnn_inputs_check(const rfnn_named_input *inputs, size_t count, rfnn_error *error) {
    if (count > RFNN_MAX_SCENE_INPUTS)
        return REFUSE("it has %zu named inputs, past the limit of %d", count,
                      RFNN_MAX_SCENE_INPUTS);
    for (size_t i = 0; i < count; i++) {
        const rfnn_named_input *in = &inputs[i];
        if (!is_name(in->name))
            return REFUSE("\"%.80s\" cannot name an input: use up to %d lower-case letters, digits "
                          "and underscores, beginning with a letter",
                          in->name, RFNN_MAX_INPUT_NAME);
        if (rfnn_input_kind_of(in->name) != RFNN_INPUT_SCENE ||
            rfnn_inputs_find(inputs, i, in->name) >= 0)
            return REFUSE("the beam or the scene already has an input named %s", in->name);
        if (strlen(in->unit) > RFNN_MAX_INPUT_UNIT)
            return REFUSE("the unit of %s is longer than %d bytes", in->name, RFNN_MAX_INPUT_UNIT);
        if (!(isfinite(rfnn_range_span(in->range)) &&
              rfnn_range_holds(in->range, in->default_value)))
            return REFUSE("%s needs a finite range that holds its default, but has %g to %g and %g",
                          in->name, in->range.min, in->range.max, in->default_value);
    }
    return true;
}

/* Ends a message with the inputs and their ranges, as far as they fit. */
static bool list_inputs(const rfnn_named_input *inputs, size_t count, rfnn_error *error) {
    for (size_t i = 0; error && i < count; i++) {
        const rfnn_named_input *in = &inputs[i];
        const size_t used = strlen(error->message);
        snprintf(error->message + used, sizeof error->message - used, "%s %s, %.4g to %.4g%s%s",
                 i ? ";" : ". Its inputs are", in->name, in->range.min, in->range.max,
                 *in->unit ? " " : "", in->unit);
    }
    return false;
}

bool rfnn_inputs_check_values(const rfnn_named_input *inputs, size_t count, const rfnn_beam *beam,
                              const char *owner, rfnn_error *error) {
    for (size_t v = 0; v < beam->value_count; v++) {
        const rfnn_named_value *given = &beam->values[v];
        if (rfnn_inputs_find(inputs, count, given->name) < 0)
            return RFNN_FAIL(error, RFNN_ERROR_ARGUMENT, "%s has no input \"%.80s\"%s", owner,
                             given->name, count ? "" : ": its scene has none") ||
                   list_inputs(inputs, count, error);
        if (find_value(beam, given->name) != v)
            return RFNN_FAIL(error, RFNN_ERROR_ARGUMENT, "%s is given twice", given->name);
        if (!isfinite((float)given->value))
            return RFNN_FAIL(error, RFNN_ERROR_ARGUMENT, "%s must be finite, not %g", given->name,
                             given->value);
    }
    for (size_t i = 0; i < count; i++) {
        const rfnn_named_input *in = &inputs[i];
        const float value = rfnn_beam_get(beam, in);
        if (!rfnn_range_holds(in->range, value))
            return RFNN_FAIL(error, RFNN_ERROR_DOMAIN, "%s=%g is outside the domain of %s",
                             in->name, value, owner) ||
                   list_inputs(inputs, count, error);
    }
    return true;
}

rfnn_named_input *rfnn_inputs_copy(const rfnn_named_input *inputs, size_t count,
                                   rfnn_arena *arena) {
    rfnn_named_input *copy = rfnn_arena_copy(arena, inputs, count, sizeof *copy);
    for (size_t i = 0; copy && i < count; i++) {
        copy[i].name = rfnn_arena_format(arena, "%s", inputs[i].name);
        copy[i].unit = rfnn_arena_format(arena, "%s", inputs[i].unit);
        if (!copy[i].name || !copy[i].unit)
            return NULL;
    }
    return copy;
}
