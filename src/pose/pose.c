#include "pose/pose.h"

#include "exposure/beam_frame.h"
#include "pose/give_way.h"

#include <math.h>

#define REFUSE(...) RFNN_FAIL(error, RFNN_ERROR_ARGUMENT, __VA_ARGS__)
#define NO_SIZE 1e-9 /* of the size at the defaults: what rounding may leave of 0 */

enum { FIRST_SCALE_STEP = 9, FIRST_SIZE_STEP = 15 };

rfnn_transform rfnn_frame_to_room(const rfnn_beam *beam, rfnn_frame frame) {
    const rfnn_beam_frame tube = frame == RFNN_FRAME_TUBE
                                     ? rfnn_beam_frame_of(beam->direction, beam->roll_deg)
                                     : (rfnn_beam_frame){{1, 0, 0}, {0, 1, 0}, {0, 0, 1}};
    const double *axes[] = {tube.x, tube.y, tube.z};
    rfnn_transform m;
    for (int i = 0; i < 3; i++) {
        for (int j = 0; j < 3; j++)
            m.rows[i][j] = axes[j][i];
        m.rows[i][3] = frame == RFNN_FRAME_PATIENT ? beam->translation_m[i] : 0;
    }
    return m;
}

static rfnn_pose_step step_of(const rfnn_beam *beam, rfnn_step_kind kind, int axis,
                              rfnn_pose_number number, double sign) {
    rfnn_pose_step step = {
        .kind = kind, .axis = axis, .amount = sign * number.constant, .input = ""};
    if (number.input || number.formula)
        step.amount = sign * rfnn_pose_number_value(number, beam);
    if (number.input) {
        const double *value = rfnn_beam_find_value(beam, number.input->name);
        step.gain = sign * number.gain;
        step.rest = value ? (float)*value : number.input->default_value;
        step.input = number.input->name;
    }
    return step;
}

static rfnn_pose_step shift_of(const rfnn_beam *beam, const rfnn_solid *solid, int axis) {
    const rfnn_pose_number shift = solid->is_patient && beam->has_translation
                                       ? (rfnn_pose_number){.constant = beam->translation_m[axis]}
                                       : solid->pose[RFNN_SHIFT][axis];
    return step_of(beam, RFNN_STEP_SHIFT, axis, shift, 1);
}

/* To the origin of the frame that the solid follows. The beam travels along its own -z. */
static void list_frame_steps(const rfnn_scene *scene, const rfnn_beam *beam,
                             const rfnn_solid *solid, rfnn_pose_step steps[3]) {
    for (int a = 0; a < 3; a++)
        steps[a] = solid->follows == RFNN_FOLLOWS_TABLE
                       ? shift_of(beam, &scene->solids[scene->patient], a)
                       : (rfnn_pose_step){.kind = RFNN_STEP_SHIFT, .input = ""};
    if (rfnn_solid_follows_beam(solid))
        steps[1] = step_of(beam, RFNN_STEP_SHIFT, 2, solid->distance, -1);
    const int side =
        (solid->follows == RFNN_FOLLOWS_TUBE) - (solid->follows == RFNN_FOLLOWS_ANTIPODE);
    if (side)
        steps[0] = (rfnn_pose_step){.kind = RFNN_STEP_SHIFT,
                                    .axis = 2,
                                    .amount = side * (double)beam->distance_m,
                                    .gain = side,
                                    .rest = beam->distance_m,
                                    .input = RFNN_STEP_INPUT_DISTANCE};
}

static void list_steps(const rfnn_scene *scene, const rfnn_beam *beam, const rfnn_solid *solid,
                       rfnn_pose_step steps[RFNN_SOLID_STEPS]) {
    list_frame_steps(scene, beam, solid, steps);
    for (int a = 0; a < 3; a++) {
        const rfnn_pose_number centre = {.constant = solid->centre_m[a]};
        steps[RFNN_FIRST_SHIFT_STEP + a] = shift_of(beam, solid, a);
        steps[8 - a] = step_of(beam, RFNN_STEP_TURN, a, solid->pose[RFNN_TURN][a], 1);
        steps[FIRST_SCALE_STEP + a] =
            step_of(beam, RFNN_STEP_SCALE, a, solid->pose[RFNN_SCALE][a], 1);
        steps[12 + a] = step_of(beam, RFNN_STEP_SHIFT, a, centre, 1);
        steps[FIRST_SIZE_STEP + a] =
            step_of(beam, RFNN_STEP_SCALE, a, solid->pose[RFNN_SIZE][a], 1);
        steps[18 + a] = step_of(beam, RFNN_STEP_SHIFT, a, centre, -1);
    }
}

void rfnn_solid_add_way(const rfnn_solid *solid, rfnn_placed_solid *placed) {
    const rfnn_way_given *way = &placed->way;
    for (int a = 0; a < 3 && way->moved_m > 0; a++)
        placed->steps[RFNN_FIRST_SHIFT_STEP + a].amount +=
            way->moved_m * solid->gives_way_m[a] / rfnn_solid_travel_m(solid);
    for (int a = 0; a < 2; a++) {
        placed->steps[FIRST_SCALE_STEP + a].amount *= 1 + way->widening[a];
        placed->steps[FIRST_SCALE_STEP + a].gain *= 1 + way->widening[a];
    }
}

/* A shape without thickness is absent. It keeps a size, so that its transforms have inverses. */
static bool has_size(const rfnn_scene *scene, rfnn_placed_solid *placed) {
    bool has = true;
    for (int a = 0; a < 3 && !scene->is_desc; a++) {
        rfnn_pose_step *size = &placed->steps[FIRST_SIZE_STEP + a];
        if (fabs(size->amount) < NO_SIZE) {
            size->amount = 1;
            has = false;
        }
    }
    return has;
}

/* Multiplies `m` by the step's transform, which so acts first. */
static void follow_step(const rfnn_pose_step *step, rfnn_transform *m) {
    if (step->amount == (step->kind == RFNN_STEP_SCALE))
        return;
    const int a = step->axis, b = (a + 1) % 3, c = (a + 2) % 3;
    const bool turns = step->kind == RFNN_STEP_TURN;
    const double cosine = turns ? cos(step->amount) : 1, sine = turns ? sin(step->amount) : 0;
    for (int i = 0; i < 3; i++) {
        double *row = m->rows[i];
        const double along_b = row[b];
        if (turns) {
            row[b] = cosine * along_b + sine * row[c];
            row[c] = cosine * row[c] - sine * along_b;
        } else if (step->kind == RFNN_STEP_SCALE)
            row[a] *= step->amount;
        else
            row[3] += row[a] * step->amount;
    }
}

void rfnn_solid_follow_steps(const rfnn_solid *solid, const rfnn_transform *outer,
                             rfnn_placed_solid *placed) {
    placed->to_world = *outer;
    for (int i = 0; i < RFNN_SOLID_STEPS; i++) {
        if (i == RFNN_SHARED_STEPS)
            placed->for_children = placed->to_world;
        follow_step(&placed->steps[i], &placed->to_world);
    }
    placed->hull =
        (rfnn_convex){.shape = solid->hull.shape,
                      .to_world = rfnn_transform_product(placed->to_world, solid->hull.to_world)};
    for (int i = 0; i < 3; i++) {
        const double *row = placed->hull.to_world.rows[i];
        const double half_m = fabs(row[0]) + fabs(row[1]) + fabs(row[2]) + RFNN_BOX_MARGIN_M;
        placed->low_m[i] = row[3] - half_m;
        placed->high_m[i] = row[3] + half_m;
    }
}

static bool pose_solid(const rfnn_scene *scene, const rfnn_beam *beam, rfnn_placed_solid *all,
                       int index, rfnn_error *error) {
    const rfnn_solid *solid = &scene->solids[index];
    rfnn_placed_solid *placed = &all[index];
    list_steps(scene, beam, solid, placed->steps);
    placed->way = (rfnn_way_given){0};
    placed->is_present =
        has_size(scene, placed) && (solid->parent < 0 || all[solid->parent].is_present);
    for (int i = 0; i < RFNN_SOLID_STEPS; i++) {
        const double amount = placed->steps[i].amount;
        const bool is_size = !scene->is_desc && i >= FIRST_SIZE_STEP && i < FIRST_SIZE_STEP + 3;
        if (!isfinite(amount) || (is_size && amount < 0))
            return REFUSE("at these inputs, \"%s\" has %s: correct its formulas, or narrow the "
                          "inputs' ranges",
                          solid->name,
                          isfinite(amount) ? "a size below 0" : "a number with no value");
    }
    const rfnn_frame frame = rfnn_solid_follows_beam(solid) ? RFNN_FRAME_TUBE : RFNN_FRAME_ROOM;
    const rfnn_transform outer =
        solid->parent >= 0 ? all[solid->parent].for_children : rfnn_frame_to_room(beam, frame);
    rfnn_solid_follow_steps(solid, &outer, placed);
    return true;
}

/* The beam with the scene's own texts for names, which spares formulas the comparing of letters. */
static rfnn_beam with_own_names(const rfnn_scene *scene, const rfnn_beam *given,
                                rfnn_named_value *values) {
    rfnn_beam beam = *given;
    beam.values = values;
    beam.value_count = 0;
    for (const rfnn_named_input *in = scene->inputs; in < scene->inputs + scene->input_count;
         in++) {
        const double *value = rfnn_beam_find_value(given, in->name);
        if (value)
            values[beam.value_count++] = (rfnn_named_value){in->name, *value};
    }
    return beam;
}

bool rfnn_solids_pose(const rfnn_scene *scene, const rfnn_beam *beam, rfnn_placed_solid *placed,
                      rfnn_error *error) {
    return rfnn_solids_pose_in_steps(scene, beam, RFNN_WAY_STEP_M, placed, error);
}

bool rfnn_solids_pose_in_steps(const rfnn_scene *scene, const rfnn_beam *given, double step_m,
                               rfnn_placed_solid *placed, rfnn_error *error) {
    rfnn_named_value values[RFNN_MAX_SCENE_INPUTS];
    const rfnn_beam named = with_own_names(scene, given, values), *beam = &named;
    if (beam->has_translation && scene->patient < 0)
        return REFUSE("the patient is to be moved, but there is none: mark one solid as the "
                      "patient");
    for (int i = 0; i < scene->count; i++)
        if (!pose_solid(scene, beam, placed, i, error))
            return false;
    rfnn_solids_give_way(scene, beam, step_m, placed);
    for (int i = 0; i < scene->count; i++)
        if (!rfnn_transform_invert(&placed[i].to_world, &placed[i].to_mesh))
            return REFUSE("mesh \"%s\" has a \"Scale\" of zero or beyond reason: correct it",
                          scene->solids[i].name);
    return true;
}

int rfnn_solids_find_holder(const rfnn_scene *scene, const rfnn_placed_solid *placed,
                            const double point_m[3]) {
    for (int i = scene->count - 1; i >= 0; i--) {
        const rfnn_solid *solid = &scene->solids[i];
        bool may_hold = placed[i].is_present && !(solid->is_hollow && solid->is_mesh);
        for (int axis = 0; axis < 3; axis++)
            may_hold &=
                point_m[axis] > placed[i].low_m[axis] && point_m[axis] < placed[i].high_m[axis];
        if (may_hold && rfnn_convex_holds(&placed[i].hull, point_m))
            return solid->is_hollow ? -1 : i;
    }
    return -1;
}

void rfnn_solids_write_layout(const rfnn_scene *scene, const rfnn_beam *beam,
                              const rfnn_placed_solid *placed, float *layout) {
    const rfnn_beam_frame frame = rfnn_beam_frame_of(beam->direction, beam->roll_deg);
    rfnn_beam_get_axes(beam, layout, layout + 3);
    for (int axis = 0; axis < 3; axis++) {
        layout[6 + axis] = (float)-frame.z[axis];
        layout[9 + axis] = (float)(frame.z[axis] * beam->distance_m);
    }
    for (int i = 0; i < scene->count; i++)
        for (int k = 0; k < RFNN_LAYOUT_FLOATS; k++)
            layout[(1 + i) * RFNN_LAYOUT_FLOATS + k] =
                placed[i].is_present ? (float)placed[i].hull.to_world.rows[k % 3][k / 3] : 0;
}
