#include "signature/trust.h"

#include "exposure/inputs.h"

#include <math.h>

#define MAX_DOSE_BIN_EV 10e3
/* How much the fields may differ in a number that the model does not take. */
#define MAX_IGNORED_SHARE 0.15F
#define MAX_IGNORED_SHIFT_M 0.02F
#define MAX_SCATTER_ERROR 0.25F
/* The beam's edge cuts many of its voxels, where a slight shift makes a large error. */
#define MAX_BEAM_ERROR 0.4F

double rfnn_typical_error(double accuracy, double ceiling) {
    /* An accuracy loses half of a relative error, and independent errors add in squares. */
    const double all = 2 * (1 - accuracy), noise = isnan(ceiling) ? 0 : 2 * (1 - ceiling);
    return all < noise ? 0 : sqrt(all * all - noise * noise);
}

static bool check_scene(const rfnn_model_info *model, rfnn_error *error) {
    for (size_t i = 0; !model->input_floats[RFNN_INPUT_SCENE] && i < model->scene_input_count; i++)
        if (model->scene_inputs[i].range.min < model->scene_inputs[i].range.max)
            return RFNN_FAIL(error, RFNN_ERROR_UNSUPPORTED,
                             "the model gives no dose, since its fields differed in %s, which it "
                             "does not take; train a BeamNet, which does",
                             model->scene_inputs[i].name);
    return !model->scene_variation ||
           RFNN_FAIL(error, RFNN_ERROR_UNSUPPORTED,
                     "the model gives no dose, since its scene varied in a way that it is not "
                     "told: %s; train it on fields that 'rfnn simulate' made from one scene",
                     model->scene_variation);
}

static bool is_wide(rfnn_interval range) {
    return isfinite(range.max) &&
           range.max - range.min > MAX_IGNORED_SHARE * (range.min + range.max) / 2;
}

/* A model gives the mean over whatever its fields differed in and it has no input for. */
static bool check_inputs(const rfnn_model_info *model, rfnn_error *error) {
    const rfnn_domain *d = &model->domain;
    bool varies[RFNN_INPUT_COUNT] = {[RFNN_INPUT_DISTANCE] = is_wide(d->distance_m),
                                     [RFNN_INPUT_SPECTRUM] = is_wide(d->mean_energy_ev),
                                     [RFNN_INPUT_OPENING] =
                                         is_wide(d->opening[0]) || is_wide(d->opening[1])};
    for (const rfnn_interval *shift = d->translation_m; shift < d->translation_m + 3; shift++)
        varies[RFNN_INPUT_TRANSLATION] |=
            isfinite(shift->max) && shift->max - shift->min > MAX_IGNORED_SHIFT_M;
    /* The roll has a range only if the fields were rolled. */
    varies[RFNN_INPUT_ROLL] = !model->input_floats[RFNN_INPUT_LAYOUT] &&
                              rfnn_inputs_find(model->inputs, model->input_count, "roll") >= 0;
    for (int input = 0; model->absolute && input < RFNN_INPUT_COUNT; input++)
        if (varies[input] && !model->input_floats[input])
            return RFNN_FAIL(error, RFNN_ERROR_DOMAIN,
                             "the model's fields differed in their %s, which it does not take, so "
                             "its dose would not be this beam's; train one that does, as BeamNet",
                             rfnn_input_name(input));
    return true;
}

static bool check_test(float typical_error, float most, const char *region, rfnn_error *error) {
    return !(typical_error > most) ||
           RFNN_FAIL(error, RFNN_ERROR_UNTRUSTED,
                     "the model failed its test, so it gives no dose: its air kerma in the %s is "
                     "typically %.0f %% out, where %.0f %% is allowed; train it for longer, or on "
                     "more fields or photons",
                     region, 100 * typical_error, 100 * most);
}

bool rfnn_check_dose(const rfnn_model_info *model, rfnn_leniency leniency, rfnn_error *error) {
    if (leniency == RFNN_COMPARING)
        return true;
    if (!check_scene(model, error))
        return false;
    if (model->absolute && !(model->energy.bin_width_ev <= MAX_DOSE_BIN_EV))
        return RFNN_FAIL(
            error, RFNN_ERROR_UNSUPPORTED,
            "the model's energy bins of %.3g keV are too coarse for a dose; train it on "
            "fields with bins of at most %g keV",
            model->energy.bin_width_ev / 1000, MAX_DOSE_BIN_EV / 1000);
    if (leniency == RFNN_INSISTING)
        return true;
    if (leniency == RFNN_STRICT && !check_inputs(model, error))
        return false;
    if (model->normaliser_unknown)
        return RFNN_FAIL(
            error, RFNN_ERROR_UNTRUSTED,
            "the model gives no dose, since the package cannot undo the normalizer that its flux "
            "is in. If it is radfield3d-nn's own, make one from its checkpoint with 'rfnn export'; "
            "if it was made so, train the model anew with 'rfnn train'");
    if (model->miscount)
        return RFNN_FAIL(error, RFNN_ERROR_UNTRUSTED,
                         "the model gives no dose, since %s; simulate its fields anew with 'rfnn "
                         "simulate'",
                         model->miscount);
    return check_test(model->scatter_error, MAX_SCATTER_ERROR, "scatter", error) &&
           check_test(model->beam_error, MAX_BEAM_ERROR, "beam", error);
}
