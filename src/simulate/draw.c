/* Drawing one field's beam, grid and inputs from a definition. */
#include "simulate/plan.h"

#include "base/random.h"
#include "exposure/beam_frame.h"
#include "rfnn/tube.h"

#include <string.h>

#define REFUSE(...) RFNN_FAIL(error, RFNN_ERROR_ARGUMENT, __VA_ARGS__)

typedef struct drawing {
    const rfnn_plan *plan;
    const rfnn_distribution *given; /* [RFNN_PARAMETER_COUNT] */
    uint64_t seed;
    size_t index;
    rfnn_arena *arena;
} drawing;

/* Each parameter has a stream of its own, so adding one leaves the others' draws as they were. */
static size_t draw_below(const drawing *d, const rfnn_distribution *from, size_t count) {
    rfnn_random random = rfnn_random_stream(d->seed, from->name ? from->name : "", d->index);
    return count ? rfnn_random_below(&random, count) : 0;
}

/* Among its values. */
static size_t draw_index(const drawing *d, const rfnn_distribution *from) {
    return from->of_field ? from->of_field[d->index] : draw_below(d, from, from->count);
}

/* Among the plan's spectra: any that the definition names, or that the field's set does. */
static size_t draw_spectrum_index(const drawing *d) {
    const rfnn_distribution *names = &d->given[RFNN_PARAMETER_SPECTRA];
    if (!names->of_field)
        return draw_below(d, names, d->plan->spectrum_count);
    const size_t *first = &d->plan->first_spectra[draw_index(d, names)];
    return first[0] + draw_below(d, names, first[1] - first[0]);
}

/* With `may_be_whole`, a range whose ends are both written as integers gives whole numbers, as in
 * the RadField3D generator. That is never so for a length: whole metres, or millimetres of a
 * filter, would leave out all that a model is later asked for. */
static rfnn_definition_value draw_value(const drawing *d, const rfnn_distribution *from,
                                        bool may_be_whole) {
    if (!from->is_range)
        return from->values[draw_index(d, from)];
    rfnn_definition_value value = from->values[0];
    rfnn_random random = rfnn_random_stream(d->seed, from->name, d->index);
    for (int n = 0; n < from->width; n++) {
        const double span = from->values[1].numbers[n] - value.numbers[n];
        const double u = rfnn_random_uniform(&random);
        value.numbers[n] += may_be_whole && from->has_whole_ends ? floor(u * (span + 1)) : u * span;
    }
    return value;
}

static rfnn_definition_value draw(const drawing *d, rfnn_definition_parameter parameter) {
    const rfnn_definition_key *key = &rfnn_definition_keys[parameter];
    return d->given[parameter].name ? draw_value(d, &d->given[parameter], !key->is_length)
                                    : (rfnn_definition_value){.numbers = {key->initial}};
}

static double draw_number(const drawing *d, rfnn_definition_parameter parameter) {
    return draw(d, parameter).numbers[0];
}

/* Rounded, and bounded so that it converts; the job's check refuses what is out of range. */
static int to_count(double number) {
    return (int)fmax(-1, fmin(round(number), INT32_MAX));
}

static bool draw_tube(const drawing *d, rfnn_field_job *job, rfnn_error *error) {
    const char *filters = "";
    for (size_t i = 0; filters && i < d->plan->definition.other_count; i++) {
        const rfnn_distribution *filter = &d->plan->definition.others[i];
        if (!rfnn_is_filter_name(filter->name))
            continue;
        const char *element = filter->name + strlen("filter_");
        const double um = round(1000 * draw_value(d, filter, false).numbers[0]);
        /* In two parts, since printf's decimal point would follow the host's locale. */
        filters = rfnn_arena_format(d->arena, "%s%s%.*s:%.0f.%03.0f", filters, *filters ? "," : "",
                                    (int)strcspn(element, "_"), element, trunc(um / 1000),
                                    fabs(fmod(um, 1000)));
    }
    if (!filters)
        return RFNN_FAIL_MEMORY(error);
    const rfnn_tube_options options = {.kvp = draw_number(d, RFNN_PARAMETER_VOLTAGE),
                                       .filters = filters,
                                       .allocator = d->arena->allocator,
                                       .allow_unfiltered = true};
    rfnn_tube *tube;
    if (!rfnn_tube_create(&options, &tube, error))
        return false;
    job->simulation.beam.spectrum = tube->spectrum;
    job->tube = rfnn_arena_format(d->arena, "%.1f kV, %s", options.kvp, filters);
    return (rfnn_arena_defer(d->arena, rfnn_result_free, tube) && job->tube) ||
           RFNN_FAIL_MEMORY(error);
}

static bool draw_spectrum(const drawing *d, rfnn_field_job *job, rfnn_error *error) {
    static const float one_line = 1;
    rfnn_spectrum *spectrum = &job->simulation.beam.spectrum;
    if (d->given[RFNN_PARAMETER_VOLTAGE].name)
        return draw_tube(d, job, error);
    if (d->plan->spectrum_count) {
        const size_t i = draw_spectrum_index(d);
        *spectrum = d->plan->spectra[i].spectrum;
        job->tube = d->plan->spectra[i].name;
    } else {
        *spectrum = (rfnn_spectrum){&one_line, 1, (float)draw_number(d, RFNN_PARAMETER_ENERGY), 1};
    }
    return true;
}

static bool draw_beam(const drawing *d, rfnn_beam *beam, rfnn_error *error) {
    beam->collimation = (rfnn_collimation)draw_number(d, RFNN_PARAMETER_SHAPE);
    if (d->given[RFNN_PARAMETER_OPENING].width !=
        (beam->collimation == RFNN_COLLIMATION_CONE ? 1 : 2))
        return REFUSE("\"source_opening_angle\" must be one number for a cone, and a pair for a "
                      "rectangle or an ellipsoid");
    const rfnn_definition_value opening = draw(d, RFNN_PARAMETER_OPENING);
    beam->opening[0] = (float)opening.numbers[0];
    beam->opening[1] = (float)opening.numbers[1];
    beam->distance_m = (float)draw_number(d, RFNN_PARAMETER_DISTANCE);
    double direction[3];
    rfnn_direction_from_angles(draw_number(d, RFNN_PARAMETER_PHI),
                               draw_number(d, RFNN_PARAMETER_THETA), direction);
    for (int axis = 0; axis < 3; axis++)
        beam->direction[axis] = (float)direction[axis];
    if (d->given[RFNN_PARAMETER_LAO].name || d->given[RFNN_PARAMETER_CRANIAL].name)
        rfnn_beam_set_c_arm(beam, draw_number(d, RFNN_PARAMETER_LAO),
                            draw_number(d, RFNN_PARAMETER_CRANIAL));
    return true;
}

static bool draw_scoring(const drawing *d, rfnn_simulation *s, rfnn_error *error) {
    const rfnn_definition_value box_m = draw(d, RFNN_PARAMETER_BOX);
    const rfnn_definition_value segments = draw(d, RFNN_PARAMETER_ANGULAR);
    const double voxel_m = draw_number(d, RFNN_PARAMETER_VOXEL);
    const int bins = to_count(draw_number(d, RFNN_PARAMETER_BINS));
    if (!(voxel_m > 0 && bins > 0))
        return REFUSE("\"VoxelSize\" and \"BinCount\" must be above 0");
    for (int axis = 0; axis < 3; axis++) {
        /* The voxels that fit, forgiving rounding: 0.6 / 0.02 is 30. */
        s->grid.counts[axis] = to_count(
            floor(box_m.numbers[axis % d->given[RFNN_PARAMETER_BOX].width] / voxel_m + 1e-3));
        s->grid.voxel_m[axis] = (float)voxel_m;
    }
    const double top_ev = draw_number(d, RFNN_PARAMETER_MAX_ENERGY);
    if (top_ev < RFNN_CUTOFF_EV)
        return REFUSE("\"MaxEnergy\" is %g: give it in eV, as in 150000", top_ev);
    s->energy = (rfnn_energy_axis){bins, (float)(top_ev / bins)};
    s->particles = (uint64_t)fmax(0, fmin(draw_number(d, RFNN_PARAMETER_PARTICLES), 1e18));
    s->angular_segments[0] = to_count(segments.numbers[0]);
    s->angular_segments[1] = to_count(segments.numbers[1]);
    s->join_channels = d->plan->definition.join_channels;
    s->tallies = d->plan->definition.tallies;
    return true;
}

static bool draw_inputs(const drawing *d, const rfnn_plan_scene *planned, rfnn_beam *beam,
                        rfnn_error *error) {
    rfnn_named_value *values = RFNN_NEW(d->arena, rfnn_named_value, RFNN_MAX_SCENE_INPUTS);
    if (!values)
        return RFNN_FAIL_MEMORY(error);
    const rfnn_scene *scene = planned->scene;
    beam->has_translation = planned->has_translation;
    for (int axis = 0; beam->has_translation && axis < 3; axis++)
        beam->translation_m[axis] = (float)rfnn_pose_number_value(
            scene->solids[scene->patient].pose[RFNN_SHIFT][axis], NULL);
    for (size_t i = 0; i < planned->input_count; i++) {
        const rfnn_plan_input *input = &planned->inputs[i];
        const double value = draw_value(d, &input->distribution, false).numbers[0] / input->unit;
        if (!rfnn_beam_set(beam, input->name, value, values, error))
            return false;
    }
    return true;
}

static drawing drawing_of(const rfnn_plan *plan, uint64_t seed, size_t index, rfnn_arena *arena) {
    return (drawing){.plan = plan,
                     .given = plan->definition.parameters,
                     .seed = seed,
                     .index = index,
                     .arena = arena};
}

bool rfnn_plan_draw_setup(const rfnn_plan *plan, uint64_t seed, size_t index, rfnn_arena *arena,
                          rfnn_field_job *job, rfnn_error *error) {
    const drawing d = drawing_of(plan, seed, index, arena);
    const rfnn_distribution *geometry = &d.given[RFNN_PARAMETER_GEOMETRY];
    const rfnn_distribution *world = &d.given[RFNN_PARAMETER_WORLD];
    const rfnn_plan_scene *planned =
        &plan->scenes[draw_index(&d, geometry) * RFNN_MAX(world->count, 1) + draw_index(&d, world)];
    *job = (rfnn_field_job){.scene = planned->scene};
    return draw_beam(&d, &job->simulation.beam, error) &&
           draw_scoring(&d, &job->simulation, error) &&
           draw_inputs(&d, planned, &job->simulation.beam, error);
}

bool rfnn_plan_draw_spectrum(const rfnn_plan *plan, uint64_t seed, size_t index, rfnn_arena *arena,
                             rfnn_field_job *job, rfnn_error *error) {
    const drawing d = drawing_of(plan, seed, index, arena);
    return draw_spectrum(&d, job, error);
}

bool rfnn_plan_draw(const rfnn_plan *plan, uint64_t seed, size_t index, rfnn_arena *arena,
                    rfnn_field_job *job, rfnn_error *error) {
    return rfnn_plan_draw_setup(plan, seed, index, arena, job, error) &&
           rfnn_plan_draw_spectrum(plan, seed, index, arena, job, error);
}
