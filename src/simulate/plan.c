#include "simulate/plan.h"

#include "base/text.h"
#include "exposure/beam_frame.h"
#include "exposure/inputs.h"
#include "rfnn/tables.h"

#include <dirent.h>
#include <stdlib.h>
#include <strings.h>

#define REFUSE(...) RFNN_FAIL(error, RFNN_ERROR_ARGUMENT, __VA_ARGS__)

/* How the inputs of a transformation are named and measured. */
static const struct {
    const char *word, *unit;
    double gain;
} parts[] = {[RFNN_SHIFT] = {"shift", "m", 1},
             [RFNN_TURN] = {"turn", "degrees", RFNN_RADIANS_PER_DEGREE},
             [RFNN_SCALE] = {"scale", "", 1}};

static bool add_parameter(rfnn_plan_scene *planned, const rfnn_distribution *given,
                          rfnn_error *error) {
    const rfnn_scene *scene = planned->scene;
    rfnn_nearest nearest = {.name = ""};
    rfnn_choices_search(RFNN_CHOICES(rfnn_definition_keys, parameter, RFNN_PARAMETER_COUNT),
                        given->name, &nearest);
    rfnn_nearest_offer(&nearest, "filter_Al_mm", rfnn_edit_distance(given->name, "filter_Al_mm"));
    const int index = rfnn_choices_search(RFNN_CHOICES(scene->inputs, name, scene->input_count),
                                          given->name, &nearest);
    if (index < 0 && !rfnn_is_filter_name(given->name))
        return REFUSE("\"%s\" is no parameter, and no input of %s; the nearest is \"%s\"",
                      given->name, scene->name, nearest.name);
    if (index < 0 || !given->count)
        return true;
    const rfnn_named_input *input = &scene->inputs[index];
    const rfnn_interval span = rfnn_distribution_span(given, 0);
    if (span.min < input->range.min || span.max > input->range.max)
        return REFUSE("\"%s\" is to be %g to %g, but %s allows %g to %g %s", given->name, span.min,
                      span.max, scene->name, input->range.min, input->range.max, input->unit);
    planned->inputs[planned->input_count++] =
        (rfnn_plan_input){.name = input->name, .distribution = *given, .unit = 1};
    return true;
}

/* Such as screen_shift_y; solid3_shift_y if the solid's name gives none that is valid and free. */
static const char *name_input(rfnn_scene *scene, int solid, int part, int axis) {
    const char *own = solid == scene->patient ? "patient" : scene->solids[solid].name;
    char *name = rfnn_arena_format(&scene->arena, "%s_%s_%c", own, parts[part].word, 'x' + axis);
    for (char *c = name; c && *c; c++)
        *c = (char)(rfnn_is_letter(*c) || rfnn_is_digit(*c) ? rfnn_lower(*c) : '_');
    if (!name || (rfnn_inputs_check(&(rfnn_named_input){.name = name, .unit = ""}, 1, NULL) &&
                  rfnn_inputs_find(scene->inputs, scene->input_count, name) < 0))
        return name;
    return rfnn_arena_format(&scene->arena, "solid%d_%s_%c", solid, parts[part].word, 'x' + axis);
}

static bool transform_axis(rfnn_plan_scene *planned, int solid, int part, int axis,
                           const rfnn_distribution *given, rfnn_error *error) {
    rfnn_scene *scene = planned->scene;
    double sign;
    rfnn_pose_number *number =
        &scene->solids[solid].pose[rfnn_transform_part(scene, part, &sign)][axis];
    const double gain = parts[part].gain, own = sign * rfnn_pose_number_value(*number, NULL);
    const double least = given->values[0].numbers[0];
    const double most = given->values[given->count - 1].numbers[0];
    const bool is_translation = solid == scene->patient && part == RFNN_SHIFT;
    if (part == RFNN_TURN &&
        !(rfnn_rotation_check(least, axis, error) && rfnn_rotation_check(most, axis, error)))
        return RFNN_FAIL_IN(error, "%s", scene->solids[solid].name);
    *number = (rfnn_pose_number){.constant = sign * least};
    if (least == most)
        return true;
    rfnn_plan_input drawn = {
        .name = is_translation ? rfnn_arena_format(&scene->arena, "translation_%c", 'x' + axis)
                               : name_input(scene, solid, part, axis),
        .distribution = *given,
        .unit = gain};
    drawn.distribution.name = rfnn_arena_format(&scene->arena, "pose %d %d %d", solid, part, axis);
    if (!drawn.name || !drawn.distribution.name)
        return RFNN_FAIL_MEMORY(error);
    if (!is_translation) {
        const double usual = fmin(fmax(own, least), most);
        *number = (rfnn_pose_number){.gain = sign * gain,
                                     .input = scene->inputs + scene->input_count,
                                     .at_default = sign * usual};
        const rfnn_named_input input = {.name = drawn.name,
                                        .unit = parts[part].unit,
                                        .range = {(float)(least / gain), (float)(most / gain)},
                                        .default_value = (float)(usual / gain)};
        if (!rfnn_scene_add_input(scene, input, error))
            return false;
    }
    planned->inputs[planned->input_count++] = drawn;
    return true;
}

static bool transform(rfnn_plan_scene *planned, const rfnn_transformation *t, bool *is_posed,
                      rfnn_error *error) {
    const rfnn_scene *scene = planned->scene;
    int solid;
    if (!rfnn_choices_find(RFNN_CHOICES(scene->solids, name, scene->count), t->solid, "solid",
                           &solid, error)) {
        if (strcmp(t->solid, "patient") != 0 || scene->patient < 0)
            return false;
        solid = scene->patient;
    }
    if (is_posed[solid])
        return REFUSE("\"%s\" has two entries: join them", scene->solids[solid].name);
    is_posed[solid] = true;
    planned->has_translation |= solid == scene->patient && t->has_translation;
    for (int n = 0; n < 9; n++) {
        const rfnn_distribution *given = &t->pose[n / 3][n % 3];
        if (given->name && !transform_axis(planned, solid, n / 3, n % 3, given, error))
            return false;
    }
    return true;
}

/* Poses the scene's solids, and lists the inputs that the definition sets: those of the scene that
 * it names in "Parameters", and a new one for each range in "GeometryTransformations". */
static bool find_inputs(const rfnn_definition *definition, rfnn_plan_scene *planned,
                        rfnn_error *error) {
    const rfnn_scene *scene = planned->scene;
    for (const rfnn_distribution *p = definition->parameters;
         p < definition->parameters + RFNN_PARAMETER_COUNT; p++)
        if (p->name && rfnn_inputs_find(scene->inputs, scene->input_count, p->name) >= 0)
            return REFUSE("%s: its input %s is named like a parameter: rename it", scene->name,
                          p->name);
    for (size_t i = 0; i < definition->other_count; i++)
        if (!add_parameter(planned, &definition->others[i], error))
            return false;
    bool is_posed[RFNN_SCENE_MAX_SOLIDS] = {false};
    for (size_t i = 0; i < definition->transformation_count; i++)
        if (!transform(planned, &definition->transformations[i], is_posed, error))
            return RFNN_FAIL_IN(error, "GeometryTransformations");
    return true;
}

static bool load_scenes(rfnn_plan *plan, rfnn_error *error) {
    const rfnn_distribution *geometry = &plan->definition.parameters[RFNN_PARAMETER_GEOMETRY];
    const rfnn_distribution *world = &plan->definition.parameters[RFNN_PARAMETER_WORLD];
    const size_t worlds = RFNN_MAX(world->count, 1), count = worlds * geometry->count;
    if (count > RFNN_DEFINITION_MAX_SCENES)
        return REFUSE("its geometries and world materials make %zu scenes, past the limit of "
                      "%d: split the dataset",
                      count, RFNN_DEFINITION_MAX_SCENES);
    if (!(plan->scenes = RFNN_NEW(plan->arena, rfnn_plan_scene, count)))
        return RFNN_FAIL_MEMORY(error);
    for (size_t i = 0; i < count; i++) {
        const char *name = geometry->values[i / worlds].text;
        if (!rfnn_scene_is_built_in(name) &&
            !(name = rfnn_path_beside(plan->definition.path, name, plan->arena)))
            return RFNN_FAIL_MEMORY(error);
        const rfnn_scene_options options = {
            .world_material = world->count ? world->values[i % worlds].text : NULL,
            .allocator = plan->arena->allocator};
        rfnn_plan_scene *planned = &plan->scenes[i];
        if (!rfnn_scene_open(name, &options, &planned->scene, error) ||
            !(rfnn_arena_defer(plan->arena, rfnn_scene_release, planned->scene) ||
              RFNN_FAIL_MEMORY(error)) ||
            !find_inputs(&plan->definition, planned, error))
            return false;
        /* A dataset that release 0.1.0 began must not go on with its solids elsewhere. */
        const uint64_t fingerprint =
            planned->scene->fingerprint + !!rfnn_desc_find_moved(planned->scene);
        plan->fingerprint = rfnn_fingerprint(plan->fingerprint, &fingerprint, sizeof fingerprint);
    }
    return true;
}

static bool list_spectrum(rfnn_plan *plan, const char *path, rfnn_error *error) {
    if (plan->spectrum_count == RFNN_DEFINITION_MAX_SPECTRA)
        return REFUSE("\"source_spectra\" names more than the limit of %d files: choose fewer",
                      RFNN_DEFINITION_MAX_SPECTRA);
    const rfnn_plan_spectrum entry = {.name = path};
    return (path && RFNN_APPEND(plan->arena, plan->spectra, plan->spectrum_count,
                                plan->spectrum_capacity, entry)) ||
           RFNN_FAIL_MEMORY(error);
}

static bool is_spectrum_name(const char *name) {
    const char *dot = strrchr(name, '.');
    return name[0] != '.' && dot &&
           (!strcasecmp(dot, ".csv") || !strcasecmp(dot, ".txt") || !strcasecmp(dot, ".spc") ||
            !strcasecmp(dot, ".spk") || !strcasecmp(dot, ".dat") || !strcasecmp(dot, ".spectrum"));
}

static int by_name(const void *left, const void *right) {
    const rfnn_plan_spectrum *a = left, *b = right;
    return strcmp(a->name, b->name);
}

/* `path` is a file or a folder of them. */
static bool list_spectra(rfnn_plan *plan, const char *path, rfnn_error *error) {
    DIR *folder = path ? opendir(path) : NULL;
    if (!folder)
        return list_spectrum(plan, path, error);
    const size_t first = plan->spectrum_count;
    bool listed = true;
    for (const struct dirent *entry; listed && (entry = readdir(folder));)
        if (is_spectrum_name(entry->d_name))
            listed = list_spectrum(
                plan, rfnn_arena_format(plan->arena, "%s/%s", path, entry->d_name), error);
    closedir(folder);
    if (!listed)
        return false;
    if (plan->spectrum_count == first)
        return REFUSE("%s: there are no .csv, .txt, .dat, .spc, .spk or .spectrum files in it: "
                      "add spectra, or use \"tube_voltage_kv\"",
                      path);
    qsort(plan->spectra + first, plan->spectrum_count - first, sizeof *plan->spectra, by_name);
    return true;
}

static bool load_spectrum(rfnn_plan *plan, rfnn_plan_spectrum *entry, rfnn_error *error) {
    const rfnn_spectrum_file_options options = {.allocator = plan->arena->allocator};
    rfnn_spectrum_file *file;
    if (!rfnn_spectrum_file_read(entry->name, &options, &file, error))
        return false;
    rfnn_spectrum *s = &entry->spectrum;
    *s = file->spectrum;
    s->photons = rfnn_arena_copy(plan->arena, s->photons, s->bins, sizeof(float));
    rfnn_spectrum_file_free(file);
    if (!s->photons)
        return RFNN_FAIL_MEMORY(error);
    const float axis[] = {s->first_edge_ev, s->bin_width_ev};
    plan->fingerprint = rfnn_fingerprint(rfnn_fingerprint(plan->fingerprint, axis, sizeof axis),
                                         s->photons, s->bins * sizeof(float));
    entry->name += rfnn_path_folder_length(entry->name);
    return true;
}

static bool load_spectra(rfnn_plan *plan, rfnn_error *error) {
    const rfnn_distribution *names = &plan->definition.parameters[RFNN_PARAMETER_SPECTRA];
    if (!(plan->first_spectra = RFNN_NEW(plan->arena, size_t, names->count + 1)))
        return RFNN_FAIL_MEMORY(error);
    for (size_t i = 0; i < names->count; i++) {
        const char *name = names->values[i].text;
        if (!list_spectra(plan, rfnn_path_beside(plan->definition.path, name, plan->arena), error))
            return false;
        plan->first_spectra[i + 1] = plan->spectrum_count;
    }
    for (size_t i = 0; i < plan->spectrum_count; i++)
        if (!load_spectrum(plan, &plan->spectra[i], error))
            return false;
    return true;
}

bool rfnn_is_filter_name(const char *name) {
    const size_t length = strlen(name), element = length - strlen("filter__mm");
    return (element == 1 || element == 2) && !strncmp(name, "filter_", strlen("filter_")) &&
           !strcmp(name + length - strlen("_mm"), "_mm");
}

static bool check_complete(const rfnn_definition *definition, rfnn_error *error) {
    const rfnn_distribution *given = definition->parameters;
    if (definition->fault.status != RFNN_OK)
        return REFUSE("%s", definition->fault.message);
    for (int p = 0; p < RFNN_PARAMETER_COUNT; p++) {
        const rfnn_definition_key *key = &rfnn_definition_keys[p];
        if (key->required && !given[p].name)
            return REFUSE("\"%s\" is missing: add it to \"%s\"",
                          key->metaparameter ? key->metaparameter : key->parameter,
                          key->metaparameter ? "Metaparameters" : "Parameters");
    }
    int filters = 0;
    for (size_t i = 0; i < definition->other_count; i++)
        filters += rfnn_is_filter_name(definition->others[i].name);
    if (filters > RFNN_DEFINITION_MAX_FILTERS)
        return REFUSE("a tube may have at most %d filters", RFNN_DEFINITION_MAX_FILTERS);
    const bool has_tube = given[RFNN_PARAMETER_VOLTAGE].name != NULL;
    if (has_tube + !!given[RFNN_PARAMETER_SPECTRA].name + !!given[RFNN_PARAMETER_ENERGY].name != 1)
        return REFUSE("give exactly one of the parameters \"tube_voltage_kv\", \"source_spectra\" "
                      "and \"energy\"");
    if (has_tube != (filters > 0))
        return REFUSE("\"tube_voltage_kv\" and a filter such as \"filter_Al_mm\" go together: give "
                      "both or neither");
    if ((given[RFNN_PARAMETER_LAO].name || given[RFNN_PARAMETER_CRANIAL].name) &&
        (given[RFNN_PARAMETER_PHI].name || given[RFNN_PARAMETER_THETA].name))
        return REFUSE("give either \"lao\" and \"cranial\", or \"source_angle_phi\" and "
                      "\"source_angle_theta\"");
    return true;
}

/* The scenes come before the check, since only they can tell a misspelt parameter from an input. */
bool rfnn_plan_read(const char *path, const char *text, rfnn_arena *arena, rfnn_plan *plan,
                    rfnn_error *error) {
    *plan = (rfnn_plan){.arena = arena};
    return rfnn_definition_read(path, text, arena, &plan->definition, error) &&
           ((load_spectra(plan, error) && load_scenes(plan, error) &&
             check_complete(&plan->definition, error)) ||
            RFNN_FAIL_IN(error, "%s", path));
}
