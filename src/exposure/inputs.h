/* A beam and its scene as a row of numbers, with their names and ranges. Surveying a dataset,
 * checking a domain and normalising are loops over that row. */
#pragma once

#include "base/arena.h"
#include "rfnn/model.h"

#include <math.h>

/* The index of each number in the row. */
enum {
    RFNN_AT_DISTANCE,
    RFNN_AT_OPENING,                               /* 2 */
    RFNN_AT_TRANSLATION = RFNN_AT_OPENING + 2,     /* 3 */
    RFNN_AT_MEAN_ENERGY = RFNN_AT_TRANSLATION + 3, /* of the tube spectrum */
    RFNN_AT_ENERGY_SPREAD,                         /* its standard deviation */
    RFNN_AT_ROLL,
    RFNN_AT_SCENE, /* one for each of the scene's inputs */
    RFNN_BEAM_NUMBERS = RFNN_AT_SCENE + RFNN_MAX_SCENE_INPUTS
};

/* In the units of rfnn_beam. */
typedef union rfnn_ranges {
    struct {
        rfnn_interval distance_m, opening[2], translation_m[3], mean_energy_ev, energy_spread_ev;
        rfnn_interval roll_deg, scene[RFNN_MAX_SCENE_INPUTS];
    };
    rfnn_interval of[RFNN_BEAM_NUMBERS];
} rfnn_ranges;

#define RFNN_NO_BOUND ((rfnn_interval){-INFINITY, INFINITY})
#define RFNN_NO_RANGE ((rfnn_interval){NAN, NAN}) /* it is not known */

rfnn_ranges rfnn_ranges_all(rfnn_interval range);

/* The kind of input that the number at this index belongs to. */
rfnn_input_kind rfnn_number_kind(int at);

/* How much that number may differ by rounding or, for the tube's histogram, by noise. */
float rfnn_number_slack(int at);

/* NaN if the beam does not state it. */
float rfnn_beam_number(const rfnn_beam *beam, const rfnn_named_input *scene_inputs, int at);

/* The domain's bounds for values seen from `seen.min` to `seen.max`: a tenth of the span wider
 * each way, and at least `slack`, so that a fixed value survives rounding. A range that is not
 * known bounds nothing. */
rfnn_interval rfnn_range_widen(rfnn_interval seen, float slack);
rfnn_ranges rfnn_ranges_widen(const rfnn_ranges *seen); /* each by its own slack */

static inline bool rfnn_range_holds(rfnn_interval range, float value) {
    return value >= range.min && value <= range.max;
}

/* A range that is not known becomes the value alone, and a value of NaN changes nothing. */
static inline void rfnn_range_include(rfnn_interval *range, float value) {
    *range = (rfnn_interval){fminf(range->min, value), fmaxf(range->max, value)};
}

static inline float rfnn_range_span(rfnn_interval range) {
    return range.max - range.min;
}

/* The inputs that are members of rfnn_beam. */
typedef struct rfnn_beam_input {
    const char *name, *unit;
    const char *phrase;           /* for messages, such as "a source distance" */
    int at;                       /* among a beam's numbers */
    rfnn_collimation collimation; /* of the beams that have it; NONE: of all */
    size_t offset;                /* in rfnn_beam */
} rfnn_beam_input;

extern const rfnn_beam_input rfnn_beam_inputs[]; /* ends with one that has no name */

static inline float *rfnn_beam_member(const rfnn_beam *beam, const rfnn_beam_input *input) {
    return (float *)((const char *)beam + input->offset);
}

/* Whether the beam gives anything for this kind of input. */
bool rfnn_beam_states(const rfnn_beam *beam, rfnn_input_kind kind);

/* Whether it gives this one, which a beam of another shape does not. */
bool rfnn_beam_has(const rfnn_beam *beam, const rfnn_beam_input *input);

/* Whether its roll is a gantry's at its direction, or that and a half turn. */
bool rfnn_beam_has_gantry_roll(const rfnn_beam *beam);

/* The index of `name`, in any letter case, among inputs[count]; -1 if it is not there. */
int rfnn_inputs_find(const rfnn_named_input *inputs, size_t count, const char *name);

/* Checks what a scene, a field or a package declares: the count, the names, the units, and that
 * each default lies in a finite range. Fails with RFNN_ERROR_FORMAT. */
bool rfnn_inputs_check(const rfnn_named_input *inputs, size_t count, rfnn_error *error);

/* Checks a beam's values against the inputs of `owner`, such as "the model". An unknown name gives
 * RFNN_ERROR_ARGUMENT, and a value out of range RFNN_ERROR_DOMAIN; both messages list the inputs.
 */
bool rfnn_inputs_check_values(const rfnn_named_input *inputs, size_t count, const rfnn_beam *beam,
                              const char *owner, rfnn_error *error);

/* Copies the texts too, and gives NULL when memory runs out. */
rfnn_named_input *rfnn_inputs_copy(const rfnn_named_input *inputs, size_t count, rfnn_arena *arena);
