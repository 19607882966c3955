/* A scene model's layout for a beam. */
#include "runtime/scene_model.h"

#include "exposure/beam_frame.h"
#include "pose/collisions.h"

bool rfnn_model_pose(const rfnn_signature *signature, const rfnn_beam *given, double way_step_m,
                     rfnn_placed_solid *placed, float *layout, rfnn_error *error) {
    static const rfnn_input_kind needs[] = {RFNN_INPUT_DIRECTION, RFNN_INPUT_DISTANCE,
                                            RFNN_INPUT_OPENING};
    const rfnn_scene *scene = signature->scene;
    if (given->has_translation && !signature->info.input_floats[RFNN_INPUT_TRANSLATION])
        return RFNN_FAIL(error, RFNN_ERROR_UNSUPPORTED,
                         "the model takes no translation; move the patient by its scene's inputs");
    rfnn_beam beam = *given;
    rfnn_beam_complete(&beam, &signature->info);
    for (const rfnn_input_kind *need = needs; need < needs + RFNN_COUNT(needs); need++)
        if (!rfnn_beam_states(&beam, *need))
            return RFNN_FAIL(error, RFNN_ERROR_ARGUMENT, "the model needs the beam's %s",
                             rfnn_input_name(*need));
    if (!rfnn_solids_pose_in_steps(scene, &beam, way_step_m, placed, error))
        return false;
    rfnn_collision found[RFNN_COLLISION_KINDS];
    rfnn_error cause;
    if (rfnn_collisions_find(scene, &beam, placed, NULL, NULL, found) &&
        !rfnn_collision_refuse(scene, found, &cause))
        return RFNN_FAIL(error, RFNN_ERROR_UNSUPPORTED,
                         "%s; the model has learnt no set-up that collides, so change the angles "
                         "or the scene's inputs",
                         cause.message);
    if (layout)
        rfnn_solids_write_layout(scene, &beam, placed, layout);
    return true;
}

/* No input tells the roll of a model that has a C-arm's angles. */
static rfnn_beam beam_of(const rfnn_signature *signature, const float *const *inputs,
                         rfnn_named_value *values) {
    rfnn_beam beam = rfnn_signature_denormalise(signature, inputs, values);
    if (rfnn_domain_has_gantry(&signature->info.domain))
        beam.roll_deg = (float)rfnn_gantry_roll_deg(beam.direction);
    return beam;
}

bool rfnn_model_pose_normalised(const rfnn_signature *signature, const float *const *inputs,
                                rfnn_placed_solid *placed, float *layout, rfnn_error *error) {
    rfnn_named_value values[RFNN_MAX_SCENE_INPUTS];
    const rfnn_beam beam = beam_of(signature, inputs, values);
    for (int input = 0; input < RFNN_INPUT_COUNT; input++)
        if (input != RFNN_INPUT_SPECTRUM && inputs[input] &&
            !rfnn_signature_check(signature, &beam, input, true, error))
            return false;
    return rfnn_model_pose(signature, &beam, RFNN_WAY_STEP_M, placed, layout, error);
}

bool rfnn_model_pose_trial(const rfnn_signature *signature, rfnn_arena *arena, float *layout,
                           rfnn_error *error) {
    const rfnn_scene *scene = signature->scene;
    rfnn_placed_solid *placed = RFNN_NEW(arena, rfnn_placed_solid, scene->count);
    rfnn_named_value values[RFNN_MAX_SCENE_INPUTS];
    const rfnn_beam beam = beam_of(signature, (const float *[RFNN_INPUT_COUNT]){0}, values);
    if (!(placed || RFNN_FAIL_MEMORY(error)) || !rfnn_solids_pose(scene, &beam, placed, error))
        return false;
    rfnn_solids_write_layout(scene, &beam, placed, layout);
    return true;
}
