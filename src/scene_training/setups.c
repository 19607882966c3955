#include "scene_training/setups.h"

#include "config/document.h"
#include "exposure/spectrum.h"
#include "pose/collisions.h"
#include "rfnn/tube.h"
#include "transport/source.h"

#include <strings.h>

/* A network is least sure at the ends of a range, and users often ask for them. So this share of
 * the draws lands on each end. */
#define END_SHARE 0.03
#define NO_SHIELDS_SHARE 0.4
#define SHIELD_GONE_SHARE 0.1 /* of the other set-ups, for each shield */

enum { MOST_ATTEMPTS = 200 };

const rfnn_c_arm_ranges rfnn_c_arm = {.lao_deg = {-100, 100},
                                      .cranial_deg = {-45, 45},
                                      .distance_m = {0.7F, 0.81F},
                                      .field_m = {0.05F, 0.28F},
                                      .voltage_kv = {50, 125},
                                      .aluminium_mm = {2.5F, 5},
                                      .copper_mm = {0, 1},
                                      .anode_angle_deg = {8, 14}};

static double draw_share(rfnn_random *random) {
    return fmin(fmax((rfnn_random_uniform(random) - END_SHARE) / (1 - 2 * END_SHARE), 0), 1);
}

static double within(rfnn_interval range, double share) {
    return range.min + share * ((double)range.max - range.min);
}

static double draw_in(rfnn_interval range, rfnn_random *random) {
    return within(range, draw_share(random));
}

/* Thin sheets change the most, so they are drawn more often. */
static double draw_thickness(rfnn_interval range, rfnn_random *random) {
    return within(range, pow(draw_share(random), 1.4));
}

static bool draw_tube(rfnn_random *random, rfnn_arena *arena, rfnn_spectrum *spectrum,
                      rfnn_error *error) {
    const int aluminium_um = (int)lround(1000 * draw_in(rfnn_c_arm.aluminium_mm, random));
    const int copper_um = (int)lround(1000 * draw_thickness(rfnn_c_arm.copper_mm, random));
    char filters[64];
    snprintf(filters, sizeof filters, "Al:%d.%03d,Cu:%d.%03d", aluminium_um / 1000,
             aluminium_um % 1000, copper_um / 1000, copper_um % 1000);
    rfnn_tube_options options = {.filters = filters, .allocator = arena->allocator};
    options.kvp = draw_in(rfnn_c_arm.voltage_kv, random);
    options.anode_angle_deg = draw_in(rfnn_c_arm.anode_angle_deg, random);
    rfnn_tube *tube;
    if (!rfnn_tube_create(&options, &tube, error))
        return false;
    *spectrum = tube->spectrum;
    return rfnn_arena_defer(arena, rfnn_result_free, tube) || RFNN_FAIL_MEMORY(error);
}

bool rfnn_setups_draw_spectrum(const rfnn_setups *setups, rfnn_random *random, rfnn_arena *arena,
                               rfnn_spectrum *spectrum, rfnn_error *error) {
    const rfnn_spectrum axis = RFNN_TUBE_AXIS;
    float *photons = RFNN_NEW(arena, float, axis.bins);
    rfnn_field_job job = {0};
    rfnn_spectrum *drawn = &job.simulation.beam.spectrum;
    if (!(photons || RFNN_FAIL_MEMORY(error)) ||
        !(setups->plan ? rfnn_plan_draw_spectrum(setups->plan, rfnn_random_bits(random), 0, arena,
                                                 &job, error)
                       : draw_tube(random, arena, drawn, error)) ||
        !rfnn_spectrum_check(drawn, error))
        return false;
    *spectrum = axis;
    spectrum->photons = photons;
    return rfnn_spectrum_rebin(drawn, axis.bins, axis.first_edge_ev, axis.bin_width_ev, photons) <
               1e-3 ||
           RFNN_FAIL(error, RFNN_ERROR_ARGUMENT, "a spectrum reaches above %d keV", axis.bins);
}

static bool draw_c_arm(const rfnn_setups *setups, rfnn_random *random, rfnn_arena *arena,
                       rfnn_beam *beam, rfnn_error *error) {
    const rfnn_scene *scene = setups->scene;
    rfnn_named_value *values = RFNN_NEW(arena, rfnn_named_value, scene->input_count);
    if (!values)
        return RFNN_FAIL_MEMORY(error);
    *beam = (rfnn_beam){.collimation = RFNN_COLLIMATION_RECTANGLE,
                        .distance_m = (float)draw_in(rfnn_c_arm.distance_m, random),
                        .values = values,
                        .value_count = scene->input_count};
    const double lao_deg = draw_in(rfnn_c_arm.lao_deg, random);
    rfnn_beam_set_c_arm(beam, lao_deg, draw_in(rfnn_c_arm.cranial_deg, random));
    for (int side = 0; side < 2; side++)
        beam->opening[side] = (float)draw_in(rfnn_c_arm.field_m, random);
    const bool has_no_shields = rfnn_random_uniform(random) < NO_SHIELDS_SHARE;
    for (size_t i = 0; i < scene->input_count; i++) {
        const rfnn_interval range = scene->inputs[i].range;
        const bool is_gone = has_no_shields || rfnn_random_uniform(random) < SHIELD_GONE_SHARE;
        values[i].name = scene->inputs[i].name;
        values[i].value = !setups->takes_away[i] ? draw_in(range, random)
                          : is_gone              ? range.min
                                                 : draw_thickness(range, random);
    }
    return true;
}

bool rfnn_setups_try(const rfnn_setups *setups, rfnn_spectrum spectrum, rfnn_random *random,
                     rfnn_arena *arena, rfnn_setup *setup, rfnn_error *error) {
    const rfnn_scene *scene = setups->scene;
    rfnn_field_job job = {0};
    rfnn_beam *beam = &job.simulation.beam;
    if (!(setups->plan
              ? rfnn_plan_draw_setup(setups->plan, rfnn_random_bits(random), 0, arena, &job, error)
              : draw_c_arm(setups, random, arena, beam, error)))
        return false;
    beam->spectrum = spectrum;
    setup->beam = *beam;
    if (!rfnn_source_check(beam, error) || !rfnn_scene_check_beam(scene, beam, error) ||
        !rfnn_world_volume_build(scene, &(rfnn_simulation){.beam = *beam}, arena, &setup->world,
                                 error))
        return false;
    /* By the same rule as a predictor's, so that it accepts just what was learnt. */
    rfnn_collision found[RFNN_COLLISION_KINDS];
    if (!rfnn_collisions_find(scene, beam, setup->world.solids, NULL, NULL, found))
        return true;
    rfnn_collision_refuse(scene, found, error);
    error->status = RFNN_ERROR_DOMAIN;
    return false;
}

bool rfnn_setups_draw(const rfnn_setups *setups, rfnn_spectrum spectrum, rfnn_random *random,
                      rfnn_arena *arena, rfnn_setup *setup, rfnn_error *error) {
    for (int attempt = 0; attempt < MOST_ATTEMPTS; attempt++) {
        if (rfnn_setups_try(setups, spectrum, random, arena, setup, error))
            return true;
        if (error->status != RFNN_ERROR_DOMAIN)
            break;
    }
    return false;
}

static void find_removable_shields(rfnn_setups *setups) {
    const rfnn_scene *scene = setups->scene;
    for (size_t i = 0; i < scene->input_count; i++) {
        const rfnn_named_value least = {scene->inputs[i].name, scene->inputs[i].range.min};
        const rfnn_beam beam = {.values = &least, .value_count = 1};
        for (const rfnn_solid *s = scene->solids; s < scene->solids + scene->count; s++)
            for (int axis = 0; axis < 3 && s->role == RFNN_SOLID_SHIELD; axis++) {
                const rfnn_pose_number size = s->pose[RFNN_SIZE][axis];
                setups->takes_away[i] |= rfnn_pose_numbers_use(&size, 1, least.name) &&
                                         fabs(rfnn_pose_number_value(size, &beam)) < 1e-6;
            }
    }
}

/* A scene file may be JSON too. */
static bool check_if_definition(const char *source, bool *is_definition, rfnn_error *error) {
    const char *suffix = strrchr(source, '.');
    json_t *tree = NULL;
    if (suffix && !strcasecmp(suffix, ".json") && !rfnn_document_load_json(source, &tree, error))
        return false;
    *is_definition = tree && !json_object_get(tree, "solids");
    json_decref(tree);
    return true;
}

static bool open_definition(const char *path, rfnn_arena *arena, rfnn_setups *setups,
                            rfnn_error *error) {
    rfnn_plan *plan = RFNN_NEW(arena, rfnn_plan, 1);
    if (!(plan || RFNN_FAIL_MEMORY(error)) || !rfnn_plan_read(path, NULL, arena, plan, error))
        return false;
    const rfnn_distribution *given = plan->definition.parameters;
    if (given[RFNN_PARAMETER_GEOMETRY].count > 1 || given[RFNN_PARAMETER_WORLD].count > 1)
        return RFNN_FAIL(error, RFNN_ERROR_UNSUPPORTED,
                         "%s: it names several geometries or world materials, and a model learns "
                         "one scene: keep one of each",
                         path);
    if (plan->definition.set_count)
        return RFNN_FAIL(error, RFNN_ERROR_UNSUPPORTED,
                         "%s: \"ParameterSets\" lists single fields, and a scene model learns "
                         "ranges: give those in \"Parameters\", or simulate a dataset",
                         path);
    setups->plan = plan;
    setups->scene = plan->scenes->scene;
    return true;
}

bool rfnn_setups_open(const char *source, uint64_t seed, rfnn_arena *arena, rfnn_setups *setups,
                      rfnn_error *error) {
    *setups = (rfnn_setups){.seed = seed};
    bool is_definition;
    if (!check_if_definition(source, &is_definition, error))
        return false;
    if (is_definition)
        return open_definition(source, arena, setups, error);
    rfnn_scene *scene;
    if (!rfnn_scene_open(source, NULL, &scene, error))
        return false;
    setups->scene = scene;
    find_removable_shields(setups);
    return rfnn_arena_defer(arena, rfnn_scene_release, scene) || RFNN_FAIL_MEMORY(error);
}

uint64_t rfnn_setups_fingerprint(const rfnn_setups *setups) {
    return setups->plan
               ? rfnn_fingerprint_tree(setups->plan->fingerprint, setups->plan->definition.root)
               : setups->scene->fingerprint;
}
