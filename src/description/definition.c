/* The keys of a definition, and the forms that their values may take. */
#include "description/definition.h"

#include "base/text.h"
#include "config/document.h"

#include <float.h>
#include <math.h>

#define REFUSE(...) RFNN_FAIL(r->error, RFNN_ERROR_ARGUMENT, __VA_ARGS__)

static const char *const shapes[] = {[RFNN_COLLIMATION_RECTANGLE] = "rectangle",
                                     [RFNN_COLLIMATION_CONE] = "cone",
                                     [RFNN_COLLIMATION_ELLIPSOID] = "ellipsoid"};
static const char *const tracers[] = {"sampling", "bresenham", "linetracing"};

const rfnn_definition_key rfnn_definition_keys[RFNN_PARAMETER_COUNT] = {
    [RFNN_PARAMETER_DISTANCE] = {"source_distance", .width = 1, .required = true,
                                 .is_length = true},
    [RFNN_PARAMETER_OPENING] = {"source_opening_angle", .width = 1, .other_width = 2,
                                .required = true},
    [RFNN_PARAMETER_PHI] = {"source_angle_phi", .width = 1},
    [RFNN_PARAMETER_THETA] = {"source_angle_theta", .width = 1},
    [RFNN_PARAMETER_LAO] = {"lao", .width = 1},
    [RFNN_PARAMETER_CRANIAL] = {"cranial", .width = 1},
    [RFNN_PARAMETER_SHAPE] = {"source_shape", .initial = RFNN_COLLIMATION_CONE, RFNN_NAMES(shapes)},
    [RFNN_PARAMETER_SPECTRA] = {"source_spectra", .width = 0},
    [RFNN_PARAMETER_ENERGY] = {"energy", .width = 1},
    [RFNN_PARAMETER_VOLTAGE] = {"tube_voltage_kv", .width = 1},
    [RFNN_PARAMETER_GEOMETRY] = {"geometry", "GeometryFile", .required = true},
    [RFNN_PARAMETER_TRACER] = {"tracer_algorithm", "TracerAlgorithm", RFNN_NAMES(tracers)},
    [RFNN_PARAMETER_BINS] = {"bin_count", "BinCount", .width = 1, .initial = 32},
    [RFNN_PARAMETER_VOXEL] = {"voxel_size", "VoxelSize", .width = 1, .is_length = true,
                              .required = true},
    [RFNN_PARAMETER_PARTICLES] = {"particles", "Particles", .width = 1},
    [RFNN_PARAMETER_BOX] = {"world_dim", "WorldDim", .width = 1, .other_width = 3,
                            .is_length = true, .required = true},
    [RFNN_PARAMETER_WORLD] = {"world_material", "WorldMaterial", .width = 0},
    [RFNN_PARAMETER_ANGULAR] = {"angular_resolution", "AngularResolution", .width = 2},
    [RFNN_PARAMETER_MAX_ENERGY] = {NULL, "MaxEnergy", .width = 1,
                                   .initial = RFNN_SIMULATE_MAX_ENERGY_EV},
    [RFNN_PARAMETER_SAMPLES] = {NULL, "nSamples", .width = 1},
};

static const rfnn_definition_key one_number = {.width = 1};

/* An entry of "Parameters". */
typedef struct entry {
    const char *name;
    json_t *value, *values, *range;
} entry;

static const rfnn_setting entry_keys[] = {
    {"name", RFNN_TEXT_AT(entry, name), .required = true},
    {"value", RFNN_ANY_AT(entry, value)},
    {"values", RFNN_ANY_AT(entry, values)},
    {"range", RFNN_ANY_AT(entry, range)},
};

typedef struct sections {
    json_t *metaparameters, *parameters, *sets, *transformations, *tallies;
    json_t *meta[RFNN_PARAMETER_COUNT], *pose[RFNN_SCALE + 1][3];
    bool join_channels;
} sections;

static const rfnn_setting section_keys[] = {
    {"Metaparameters", RFNN_OBJECT_AT(sections, metaparameters)},
    {"Parameters", RFNN_ANY_AT(sections, parameters)},
    {"ParameterSets", RFNN_ANY_AT(sections, sets)},
    {"GeometryTransformations", RFNN_OBJECT_AT(sections, transformations)},
};

#define AXIS(path, part, axis)                                                                     \
    { path, RFNN_ANY_AT(sections, pose[part][axis]) }
static const rfnn_setting pose_keys[] = {RFNN_TRANSFORM_ROWS(AXIS, "")};

typedef struct reader {
    rfnn_definition *definition;
    sections found;
    bool skims; /* it goes on after a fault */
    rfnn_arena *arena;
    rfnn_error *error;
} reader;

static bool parse(const reader *r, rfnn_settings table, const json_t *tree, const char *prefix,
                  void *target) {
    table.skips_unknown = r->skims;
    return rfnn_settings_parse(&table, tree, prefix, r->arena, target, r->error) || r->skims;
}

/* A number, a list of them, or a text such as "0.2 0.3". Gives their count, or 0 for all else. */
static int read_numbers(const json_t *json, double numbers[3]) {
    int count = 0;
    const size_t size = json_array_size(json);
    for (size_t i = 0; i < RFNN_MAX(size, 1); i++) {
        const json_t *item = size > 1 ? json_array_get(json, i) : json;
        const char *at = json_string_value(item);
        if (!at && (count == 3 || !json_is_number(item)))
            return 0;
        if (!at)
            numbers[count++] = json_number_value(item);
        for (size_t length; at && *(at += strspn(at, " \t")); at += length) {
            length = strcspn(at, " \t");
            if (count == 3 || !rfnn_number_parse(at, length, &numbers[count++]))
                return 0;
        }
    }
    return fabs(numbers[0]) + fabs(numbers[1]) + fabs(numbers[2]) <= FLT_MAX ? count : 0;
}

static bool read_distribution(const reader *r, entry e, const rfnn_definition_key *key,
                              rfnn_distribution *d) {
    static const char *const forms[] = {"a text, and cannot be a range", "a number",
                                        "a pair of numbers", "three numbers"};
    const json_t *list = e.range ? e.range : e.values;
    const size_t count = list ? json_array_size(list) : 1;
    *d = (rfnn_distribution){.name = e.name, .is_range = e.range != NULL, .has_whole_ends = true};
    if (!!e.value + !!e.values + !!e.range != 1 || (e.range ? count != 2 : !count))
        return REFUSE("parameter \"%s\" needs one of \"value\": x, \"values\": [x, ...] and "
                      "\"range\": [x, x]",
                      e.name);
    if (!(d->values = RFNN_NEW(r->arena, rfnn_definition_value, count)))
        return RFNN_FAIL_MEMORY(r->error);
    for (size_t i = 0; i < count; i++) {
        const json_t *json = list ? json_array_get(list, i) : e.value;
        const int width = key->width ? read_numbers(json, d->values[i].numbers) : 0;
        d->values[i].text = json_string_value(json);
        d->has_whole_ends &= json_is_integer(json);
        const bool is_allowed = width && (width == key->width || width == key->other_width);
        if (key->width ? !is_allowed || (i && width != d->width) : !json_is_string(json) || e.range)
            return REFUSE("each value of \"%s\" must be %s%s%s", e.name, forms[key->width],
                          key->other_width ? ", or each " : "",
                          key->other_width ? forms[key->other_width] : "");
        d->width = width;
        int choice = 0;
        if (key->choices.count &&
            !rfnn_choices_find(key->choices, d->values[i].text, e.name, &choice, r->error))
            return false;
        d->values[i].numbers[0] += choice;
    }
    for (int n = 0; n < d->width && e.range && !r->skims; n++)
        if (d->values[1].numbers[n] < d->values[0].numbers[n])
            return REFUSE("the range of \"%s\" must be [min, max]", e.name);
    d->count = count;
    return true;
}

static bool read_known(const reader *r, entry e, int p) {
    return (r->skims && p >= RFNN_PARAMETER_PHI) ||
           read_distribution(r, e, &rfnn_definition_keys[p], &r->definition->parameters[p]) ||
           r->skims;
}

/* The scatter orders are no choice here, since no model learns from them. */
static bool read_tallies(const reader *r, json_t *json) {
    /* In the order of rfnn_extra_tally's bits. */
    static const char *const names[] = {"fluence_spectrum", "absorbed_energy"};
    static const rfnn_definition_key key = {RFNN_NAMES(names)};
    entry e = {.name = "Tallies"};
    *(json_is_array(json) ? &e.values : &e.value) = json;
    rfnn_distribution chosen = {0};
    if (json && (e.value || json_array_size(json)) && !read_distribution(r, e, &key, &chosen))
        return false;
    for (size_t i = 0; i < chosen.count; i++)
        r->definition->tallies |= 1U << (int)chosen.values[i].numbers[0];
    return true;
}

static bool read_metaparameters(reader *r) {
    rfnn_setting keys[RFNN_PARAMETER_COUNT + 2];
    rfnn_settings table = {.keys = keys, .struct_bytes = sizeof(sections)};
    if (!r->skims) {
        keys[table.count++] = (rfnn_setting){"JoinChannels", RFNN_BOOL_AT(sections, join_channels)};
        keys[table.count++] = (rfnn_setting){"Tallies", RFNN_ANY_AT(sections, tallies)};
    }
    for (int p = 0; p < RFNN_PARAMETER_COUNT; p++)
        if (rfnn_definition_keys[p].metaparameter)
            keys[table.count++] =
                (rfnn_setting){.path = rfnn_definition_keys[p].metaparameter,
                               .type = RFNN_SETTING_ANY,
                               .offset = offsetof(sections, meta) + p * sizeof(json_t *)};
    bool read = parse(r, table, r->found.metaparameters, "Metaparameters", &r->found);
    for (int p = 0; read && p < RFNN_PARAMETER_COUNT; p++) {
        const entry e = {.name = rfnn_definition_keys[p].metaparameter, .value = r->found.meta[p]};
        read = !e.value || read_known(r, e, p);
    }
    r->definition->join_channels = r->found.join_channels;
    return read && read_tallies(r, r->found.tallies);
}

static bool read_parameter(const reader *r, const json_t *json) {
    rfnn_definition *definition = r->definition;
    entry e = {.name = ""};
    rfnn_nearest nearest = {.name = ""};
    if (!parse(r, (rfnn_settings)RFNN_SETTINGS(entry, entry_keys), json, "Parameters", &e))
        return false;
    const int p = rfnn_choices_search(
        RFNN_CHOICES(rfnn_definition_keys, parameter, RFNN_PARAMETER_COUNT), e.name, &nearest);
    if (p >= 0)
        e.name = rfnn_definition_keys[p].parameter;
    if (r->skims)
        return p < 0 || read_known(r, e, p);
    const rfnn_choices others = RFNN_CHOICES(definition->others, name, definition->other_count);
    if (p >= 0 ? definition->parameters[p].name == e.name
               : rfnn_choices_search(others, e.name, &nearest) >= 0)
        return REFUSE("parameter \"%s\" is given twice: remove one", e.name);
    if (p >= 0)
        return read_known(r, e, p);
    /* A fault is left to the simulator, since only the scene tells an input from a misspelling. */
    read_distribution(r, e, &one_number, &definition->others[definition->other_count++]);
    return true;
}

/* What the sets say of a parameter replaces what the other sections do. */
static bool read_column(const reader *r, const rfnn_set_column *column) {
    rfnn_definition *definition = r->definition;
    rfnn_nearest nearest = {.name = ""};
    const int p =
        rfnn_choices_search(RFNN_CHOICES(rfnn_definition_keys, parameter, RFNN_PARAMETER_COUNT),
                            column->name, &nearest);
    if (r->skims && (p < 0 || p >= RFNN_PARAMETER_PHI))
        return true;
    const int other = rfnn_choices_search(
        RFNN_CHOICES(definition->others, name, definition->other_count), column->name, &nearest);
    rfnn_distribution *d = p >= 0       ? &definition->parameters[p]
                           : other >= 0 ? &definition->others[other]
                                        : &definition->others[definition->other_count++];
    const rfnn_definition_key *key = p >= 0 ? &rfnn_definition_keys[p] : &one_number;
    const entry e = {.name = p >= 0 ? key->parameter : column->name, .values = column->values};
    const rfnn_distribution common = *d;
    return (read_distribution(r, e, key, d) &&
            rfnn_set_column_apply(column, definition->set_count, &common, r->arena, d, r->error)) ||
           r->skims;
}

static bool read_sets(const reader *r) {
    rfnn_parameter_sets sets;
    if (!rfnn_parameter_sets_read(r->found.sets, r->arena, &sets, r->error))
        return r->skims;
    r->definition->set_count = sets.count;
    for (size_t i = 0; i < sets.column_count; i++)
        if (!read_column(r, &sets.columns[i]))
            return false;
    return true;
}

static bool read_transformation(const reader *r, json_t *json, rfnn_transformation *t) {
    sections found = {0};
    if (!parse(r, (rfnn_settings)RFNN_SETTINGS(sections, pose_keys), json, "", &found))
        return false;
    t->has_translation = json_object_get(json, "Translation");
    for (size_t n = 0; n < RFNN_COUNT(pose_keys); n++) {
        json_t *given = found.pose[n / 3][n % 3];
        entry e = {.name = pose_keys[n].path};
        *(json_is_array(given) ? &e.range : &e.value) = given;
        if (given && !read_distribution(r, e, &one_number, &t->pose[n / 3][n % 3]) &&
            !(REFUSE("%s must be a number or [min, max]", e.name) || r->skims))
            return false;
    }
    return true;
}

static bool read_sections(reader *r) {
    rfnn_definition *definition = r->definition;
    if (!parse(r, (rfnn_settings)RFNN_SETTINGS(sections, section_keys), definition->root, "",
               &r->found) ||
        !read_metaparameters(r))
        return false;
    const size_t parameters = json_array_size(r->found.parameters);
    const size_t solids = json_object_size(r->found.transformations);
    if (RFNN_MAX(parameters, solids) > RFNN_DEFINITION_MAX_ENTRIES)
        return REFUSE("a section may have %d entries: remove some", RFNN_DEFINITION_MAX_ENTRIES);
    const size_t columns = r->found.sets ? RFNN_DEFINITION_MAX_ENTRIES : 0;
    definition->others = RFNN_NEW(r->arena, rfnn_distribution, parameters + columns);
    definition->transformations = RFNN_NEW(r->arena, rfnn_transformation, solids);
    if (!definition->others || !definition->transformations)
        return RFNN_FAIL_MEMORY(r->error);
    for (size_t i = 0; i < parameters; i++)
        if (!read_parameter(r, json_array_get(r->found.parameters, i)))
            return false;
    if (r->found.sets && !read_sets(r))
        return false;
    const char *solid;
    json_t *json;
    json_object_foreach (r->found.transformations, solid, json) {
        rfnn_transformation *t = &definition->transformations[definition->transformation_count++];
        t->solid = solid;
        if (!read_transformation(r, json, t))
            return RFNN_FAIL_IN(r->error, "GeometryTransformations: %s", solid);
    }
    return true;
}

static bool read_file(const char *path, json_t *root, bool skims, rfnn_arena *arena,
                      rfnn_definition *definition, rfnn_error *error) {
    *definition = (rfnn_definition){.path = path, .root = root};
    rfnn_error *fault = &definition->fault;
    reader r = {.definition = definition, .skims = skims, .arena = arena, .error = fault};
    return (rfnn_document_keep(root, arena, fault) && read_sections(&r) &&
            fault->status != RFNN_ERROR_MEMORY) ||
           RFNN_FAIL(error, fault->status, "%s: %s", path, fault->message);
}

bool rfnn_definition_read(const char *path, const char *text, rfnn_arena *arena,
                          rfnn_definition *definition, rfnn_error *error) {
    json_t *root;
    return rfnn_document_load(path, text, rfnn_document_parse_json, &root, error) &&
           read_file(path, root, false, arena, definition, error);
}

bool rfnn_definition_skim(const char *path, json_t *root, rfnn_arena *arena,
                          rfnn_definition *definition, rfnn_error *error) {
    return (root || rfnn_document_load_json(path, &root, error)) &&
           read_file(path, root, true, arena, definition, error);
}
