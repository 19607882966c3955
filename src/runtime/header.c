/* What radfield3d-nn's header has no place for goes into the range entry "rfnn". */
#include "runtime/header.h"

#include "dose/dose.h"
#include "runtime/scene_model.h"
#include "signature/trust.h"
#include "upstream/package/package.h"

#include <string.h>

enum { FORMAT = 2, MAX_ENTRIES = 32 };

#define DAMAGED(name)                                                                              \
    RFNN_FAIL(error, RFNN_ERROR_FORMAT, "the header's entry rfnn.%s is damaged", name)

/* The entries that are members of the signature. A number is its own min and max. */
#define NUMBER(member) offsetof(rfnn_signature, info.member), offsetof(rfnn_signature, info.member)
#define LIMITS(member)                                                                             \
    offsetof(rfnn_signature, limits.member), offsetof(rfnn_signature, limits.member) + sizeof(float)
static const struct member_entry {
    const char *name, *unit;
    size_t min, max;
} members[] = {
    {"voxel_x", "m", NUMBER(training_voxel_m[0])},
    {"voxel_y", "m", NUMBER(training_voxel_m[1])},
    {"voxel_z", "m", NUMBER(training_voxel_m[2])},
    {"tube_first_edge", "eV", NUMBER(tube_binning.first_edge_ev)},
    {"distance", "m", LIMITS(distance_m)},
    {"opening_0", "", LIMITS(opening[0])},
    {"opening_1", "", LIMITS(opening[1])},
    {"translation_x", "m", LIMITS(translation_m[0])},
    {"translation_y", "m", LIMITS(translation_m[1])},
    {"translation_z", "m", LIMITS(translation_m[2])},
    {"mean_energy", "eV", LIMITS(mean_energy_ev)},
    {"energy_spread", "eV", LIMITS(energy_spread_ev)},
    {"direction_tolerance", "deg", NUMBER(domain.direction_tolerance_deg)},
};

static float *member(const rfnn_signature *signature, size_t offset) {
    return (float *)((const char *)signature + offset);
}

static rfnn_rf3m_range min_max(const char *name, float min, float max, const char *unit) {
    return rfnn_rf3m_min_max(name, (rfnn_interval){min, max}, unit);
}

static bool write_scene_inputs(const rfnn_signature *signature, rfnn_arena *arena,
                               rfnn_rf3m_range *entry, rfnn_error *error) {
    const rfnn_model_info *info = &signature->info;
    const size_t count = info->scene_input_count;
    rfnn_rf3m_range *inputs = RFNN_NEW(arena, rfnn_rf3m_range, 4 * count);
    if (!inputs)
        return RFNN_FAIL_MEMORY(error);
    for (size_t i = 0; i < count; i++) {
        const rfnn_named_input *input = &info->scene_inputs[i];
        rfnn_rf3m_range *parts = inputs + count + 3 * i;
        parts[0] = rfnn_rf3m_min_max("domain", input->range, input->unit);
        parts[1] = min_max("default", input->default_value, input->default_value, input->unit);
        parts[2] = rfnn_rf3m_min_max("scale", signature->scales.scene[i], input->unit);
        const bool taken = info->input_floats[RFNN_INPUT_SCENE] && parts[2].min < parts[2].max;
        inputs[i] = rfnn_rf3m_map(input->name, parts, taken ? 3 : 2);
    }
    *entry = rfnn_rf3m_map("scene_inputs", inputs, count);
    return true;
}

static const char *roll_entry(const rfnn_model_info *info) {
    return info->input_floats[RFNN_INPUT_ROLL] ? "roll" : "ignored_roll";
}

bool rfnn_signature_to_header(const rfnn_signature *signature, rfnn_arena *arena,
                              rfnn_rf3m *package, rfnn_error *error) {
    const rfnn_model_info *info = &signature->info;
    rfnn_rf3m_range *entries = RFNN_NEW(arena, rfnn_rf3m_range, MAX_ENTRIES);
    rfnn_bytes zones;
    if (!entries)
        return RFNN_FAIL_MEMORY(error);
    if (!rfnn_zones_encode(&signature->zones, arena, &zones, error))
        return false;
    size_t count = 0;
    entries[count++] = min_max("format", FORMAT, FORMAT, "");
    const char *relative = signature->scaled_apart    ? "scaled apart"
                           : info->normaliser_unknown ? "steepened"
                                                      : "relative";
    entries[count++] = min_max("flux", 0, INFINITY, info->absolute ? "1/primary" : relative);
    entries[count++] = min_max("position", 0, 1, info->on_nodes ? "nodes" : "centres");
    entries[count++] = min_max("fluence", 0, INFINITY, info->true_fluence ? "learnt" : "converted");
    for (const struct member_entry *e = members; e < members + RFNN_COUNT(members); e++)
        entries[count++] =
            min_max(e->name, *member(signature, e->min), *member(signature, e->max), e->unit);
    entries[count++] = rfnn_rf3m_raw("directions", info->domain.directions,
                                     info->domain.direction_count * 3 * sizeof(float));
    entries[count++] =
        rfnn_rf3m_raw("percentiles", info->domain.percentile_ev, sizeof info->domain.percentile_ev);
    if (info->absolute && !isnan(info->scatter_error))
        entries[count++] = min_max("scatter_error", info->scatter_error, info->scatter_error, "");
    if (info->absolute && !isnan(info->beam_error))
        entries[count++] = min_max("beam_error", info->beam_error, info->beam_error, "");
    entries[count++] = rfnn_rf3m_raw("seen_fields", signature->seen_fields,
                                     signature->seen_count * sizeof(uint64_t));
    if (signature->zones.known)
        entries[count++] = rfnn_rf3m_raw("zones", zones.data, zones.size);
    if (info->miscount)
        entries[count++] = rfnn_rf3m_raw("miscount", info->miscount, strlen(info->miscount) + 1);
    if (info->scene_variation)
        entries[count++] = rfnn_rf3m_raw("scene_variation", info->scene_variation,
                                         strlen(info->scene_variation) + 1);
    const rfnn_interval roll = signature->limits.roll_deg;
    if (isfinite(roll.min) && roll.min < roll.max)
        entries[count++] = rfnn_rf3m_min_max(roll_entry(info), roll, "deg");
    return (!info->scene_input_count ||
            write_scene_inputs(signature, arena, &entries[count++], error)) &&
           (!signature->scene ||
            rfnn_scene_header_write(signature, arena, &entries[count++], error)) &&
           rfnn_upstream_header_write(signature, rfnn_rf3m_map("rfnn", entries, count), arena,
                                      package, error);
}

/* Copies a raw entry's items. NULL on failure. */
static const void *read_raw(rfnn_rf3m_ranges own, const char *name, size_t item_bytes,
                            rfnn_arena *arena, size_t *count, rfnn_error *error) {
    const rfnn_rf3m_range *entry = rfnn_rf3m_find_typed(own, name, RFNN_RF3M_RAW);
    const bool sound = (entry && entry->payload.size % item_bytes == 0) || DAMAGED(name);
    *count = sound ? entry->payload.size / item_bytes : 0;
    const void *items =
        sound ? rfnn_arena_copy(arena, entry->payload.data, *count, item_bytes) : NULL;
    if (sound && !items)
        rfnn_error_set(error, RFNN_ERROR_MEMORY, "out of memory");
    return items;
}

/* The next two leave their result as it is if there is no such entry. */
static bool read_text(rfnn_rf3m_ranges own, const char *name, rfnn_arena *arena, const char **text,
                      rfnn_error *error) {
    if (!rfnn_rf3m_find_range(own, name))
        return true;
    size_t count;
    *text = read_raw(own, name, 1, arena, &count, error);
    return *text && ((count && !(*text)[count - 1]) || DAMAGED(name));
}

static bool read_range(rfnn_rf3m_ranges own, const char *name, rfnn_interval *range,
                       rfnn_error *error) {
    if (!rfnn_rf3m_find_range(own, name))
        return true;
    *range = rfnn_rf3m_interval(own, name);
    return !isnan(range->min) || DAMAGED(name);
}

static bool has_unit(rfnn_rf3m_ranges own, const char *name, const char *unit) {
    const rfnn_rf3m_range *entry = rfnn_rf3m_find_typed(own, name, RFNN_RF3M_MIN_MAX);
    return entry && strcmp(entry->unit, unit) == 0;
}

/* In place of zones, format 1 has the voxels whose centres lie in solids. */
static bool read_mask(rfnn_rf3m_ranges own, rfnn_arena *arena, rfnn_signature *signature,
                      rfnn_error *error) {
    rfnn_model_info *info = &signature->info;
    size_t count;
    rfnn_mask mask = {.cells = read_raw(own, "solids", 1, arena, &count, error)};
    if (!mask.cells || !count)
        return mask.cells;
    const rfnn_rf3m_range *beyond = rfnn_rf3m_find_typed(own, "solids_margins", RFNN_RF3M_RAW);
    if (beyond && beyond->payload.size == sizeof mask.margins)
        memcpy(mask.margins, beyond->payload.data, sizeof mask.margins);
    double expected = 1;
    for (int a = 0; a < 3; a++) {
        const double across = round((double)info->box_m[a] / info->training_voxel_m[a]);
        const double length = across + 2.0 * mask.margins[a];
        const bool fits = across >= 1 && mask.margins[a] >= 0 && length <= (double)count;
        mask.counts[a] = fits ? (int)length : 0;
        expected *= mask.counts[a];
    }
    if (expected != (double)count)
        return DAMAGED("solids");
    return rfnn_zones_from_mask(&mask, info->training_voxel_m, RFNN_REACH_FROM_CENTRE_VOXELS, arena,
                                &signature->zones, error);
}

static bool read_solids(rfnn_rf3m_ranges own, rfnn_arena *arena, rfnn_signature *signature,
                        rfnn_error *error) {
    const rfnn_rf3m_range *zones = rfnn_rf3m_find_range(own, "zones");
    if (zones)
        return rfnn_zones_decode(zones->payload, arena, &signature->zones, error);
    return !rfnn_rf3m_find_range(own, "solids") || read_mask(own, arena, signature, error);
}

static float test_score(const rfnn_model_info *info, const char *key, const char *otherwise) {
    float score = NAN;
    for (const rfnn_named_value *m = info->metrics; m < info->metrics + info->metric_count; m++)
        if (strcmp(m->name, key) == 0 || (isnan(score) && strcmp(m->name, otherwise) == 0))
            score = (float)m->value;
    return score;
}

/* Format 1 has no percentiles and no errors, and a tolerance of 1.5 gaps. */
static void complete_format_1(rfnn_signature *signature) {
    rfnn_model_info *info = &signature->info;
    rfnn_domain *domain = &info->domain;
    domain->direction_tolerance_deg = fminf(
        domain->direction_tolerance_deg * (RFNN_TOLERANCE_IN_GAPS / 1.5F), RFNN_MOST_TOLERANCE_DEG);
    if (!info->absolute)
        return;
    /* Behind 1.5 mm of aluminium or more, a tube has hardly a photon below 12 keV. */
    domain->percentile_ev[0].min = fminf(12e3F, signature->limits.mean_energy_ev.min / 3);
    /* Its scores lack their ceilings, the best that counting noise allows. That is 0.95 at worst
     * for voxels of 100 photons, and about 0.7 for a dataset with few such voxels. */
    const char *const any = "test_global_airkerma_accuracy";
    info->scatter_error = (float)fmax(
        rfnn_typical_error(test_score(info, "test_noiseaware_airkerma_accuracy_scatter", ""), 0.95),
        rfnn_typical_error(test_score(info, "test_airkerma_accuracy_scatter", any), 0.7));
    info->beam_error = (float)rfnn_typical_error(
        test_score(info, "test_airkerma_accuracy_beam", "test_top90_airkerma_accuracy"), 0.95);
}

static bool read_format_2(rfnn_rf3m_ranges own, rfnn_model_info *info, rfnn_error *error) {
    const rfnn_rf3m_range *percentiles = rfnn_rf3m_find_typed(own, "percentiles", RFNN_RF3M_RAW);
    if (!percentiles || percentiles->payload.size != sizeof info->domain.percentile_ev)
        return DAMAGED("percentiles");
    memcpy(info->domain.percentile_ev, percentiles->payload.data, percentiles->payload.size);
    rfnn_interval scatter = RFNN_NO_RANGE, beam = RFNN_NO_RANGE;
    const bool sound = read_range(own, "scatter_error", &scatter, error) &&
                       read_range(own, "beam_error", &beam, error);
    info->scatter_error = scatter.min;
    info->beam_error = beam.min;
    return sound;
}

static bool read_scene_inputs(rfnn_rf3m_ranges own, rfnn_arena *arena, rfnn_signature *signature,
                              rfnn_error *error) {
    const rfnn_rf3m_range *entry = rfnn_rf3m_find_typed(own, "scene_inputs", RFNN_RF3M_MAP);
    const size_t count = entry ? entry->children.count : 0;
    rfnn_named_input *inputs = RFNN_NEW(arena, rfnn_named_input, count);
    if (!inputs)
        return RFNN_FAIL_MEMORY(error);
    for (size_t i = 0; i < count; i++) {
        const rfnn_rf3m_range *parts = &entry->children.items[i];
        const rfnn_rf3m_range *domain =
            rfnn_rf3m_find_typed(parts->children, "domain", RFNN_RF3M_MIN_MAX);
        if (!domain || i == RFNN_MAX_SCENE_INPUTS ||
            !read_range(parts->children, "scale", &signature->scales.scene[i], NULL))
            return DAMAGED("scene_inputs");
        inputs[i] =
            (rfnn_named_input){.name = parts->name,
                               .unit = domain->unit,
                               .range = {domain->min, domain->max},
                               .default_value = rfnn_rf3m_interval(parts->children, "default").min};
        signature->limits.scene[i] = inputs[i].range;
    }
    signature->info.scene_inputs = inputs;
    signature->info.scene_input_count = count;
    signature->info.input_floats[RFNN_INPUT_SCENE] =
        rfnn_signature_width(signature, RFNN_INPUT_SCENE);
    return rfnn_inputs_check(inputs, count, error) ||
           RFNN_FAIL_IN(error, "the header's entry rfnn.scene_inputs");
}

static bool read_own_entry(rfnn_rf3m_ranges own, rfnn_arena *arena, rfnn_signature *signature,
                           rfnn_error *error) {
    rfnn_model_info *info = &signature->info;
    const float format = rfnn_rf3m_interval(own, "format").min;
    if (!(format >= 1 && format <= FORMAT))
        return RFNN_FAIL(
            error, RFNN_ERROR_UNSUPPORTED,
            "the package has rfnn format %g, and this version reads 1 to %d: upgrade rfnn", format,
            FORMAT);
    for (const struct member_entry *e = members; e < members + RFNN_COUNT(members); e++) {
        const rfnn_rf3m_range *entry = rfnn_rf3m_find_typed(own, e->name, RFNN_RF3M_MIN_MAX);
        if (!entry || !(entry->min <= entry->max) || (e->min == e->max && !isfinite(entry->min)))
            return DAMAGED(e->name);
        *member(signature, e->min) = entry->min;
        *member(signature, e->max) = entry->max;
    }
    info->absolute = has_unit(own, "flux", "1/primary");
    signature->scaled_apart = has_unit(own, "flux", "scaled apart");
    info->normaliser_unknown = signature->scaled_apart || has_unit(own, "flux", "steepened");
    info->on_nodes = info->per_point && has_unit(own, "position", "nodes");
    info->true_fluence = has_unit(own, "fluence", "learnt");
    signature->clamps_rectangle = !info->absolute && info->per_point; /* imported weights */
    for (int a = 0; info->absolute && a < 3; a++)
        if (!(info->training_voxel_m[a] > 0 && info->box_m[a] > 0))
            return RFNN_FAIL(error, RFNN_ERROR_FORMAT,
                             "the header gives flux a unit, but no voxel size or no box");
    rfnn_domain *domain = &info->domain;
    domain->directions =
        read_raw(own, "directions", sizeof(float[3]), arena, &domain->direction_count, error);
    signature->seen_fields =
        read_raw(own, "seen_fields", sizeof(uint64_t), arena, &signature->seen_count, error);
    if (!domain->directions || !signature->seen_fields)
        return false;
    if (format == 1)
        complete_format_1(signature);
    else if (!read_format_2(own, info, error))
        return false;
    rfnn_domain_set_tilts(domain);
    info->input_floats[RFNN_INPUT_ROLL] = rfnn_rf3m_find_range(own, "roll") != NULL;
    const rfnn_rf3m_range *scene = rfnn_rf3m_find_range(own, "scene_model");
    return (!scene || rfnn_scene_header_read(scene->children, arena, signature, error)) &&
           read_range(own, roll_entry(info), &signature->limits.roll_deg, error) &&
           read_scene_inputs(own, arena, signature, error) &&
           read_text(own, "miscount", arena, &info->miscount, error) &&
           read_text(own, "scene_variation", arena, &info->scene_variation, error) &&
           read_solids(own, arena, signature, error);
}

#define SCATTER_ALONE "This is the scatter alone: the model leaves out the direct beam."
#define STEEPENED                                                                                  \
    "The model learnt a logarithm over that of a peak which it does not know, so this field's "    \
    "ratios are not physical."

static const char *remark_on(const rfnn_signature *signature, bool is_steepened) {
    if (signature->scaled_apart)
        return "The model learnt scatter and direct beam each normalised to its own peak, so this "
               "field's ratios are not physical.";
    if (signature->info.scatter_only)
        return is_steepened ? SCATTER_ALONE " " STEEPENED : SCATTER_ALONE;
    return is_steepened ? STEEPENED : NULL;
}

bool rfnn_signature_from_header(const rfnn_rf3m *package, rfnn_arena *arena,
                                rfnn_signature *signature, rfnn_error *error) {
    const rfnn_rf3m_range *own = rfnn_rf3m_find_typed(package->ranges, "rfnn", RFNN_RF3M_MAP);
    if (!rfnn_upstream_header_read(package, arena, signature, error) ||
        (own && !read_own_entry(own->children, arena, signature, error)))
        return false;
    rfnn_model_info *info = &signature->info;
    info->has_solids = signature->zones.known || signature->scene;
    info->scatter_only = !info->per_point && !info->absolute && !signature->scaled_apart;
    info->remark = remark_on(signature, own && info->normaliser_unknown);
    int *gives = info->output_floats;
    gives[RFNN_OUTPUT_AIR_KERMA] = gives[RFNN_OUTPUT_FLUX] && info->energy.bins;
    gives[RFNN_OUTPUT_FLUENCE] = info->absolute && gives[RFNN_OUTPUT_AIR_KERMA];
    gives[RFNN_OUTPUT_AMBIENT_DOSE] =
        gives[RFNN_OUTPUT_FLUENCE] && package->spectrum_max_energy_ev <= RFNN_AMBIENT_DOSE_TOP_EV;
    gives[RFNN_OUTPUT_ERROR] = info->is_scene_model;
    return rfnn_signature_publish(signature, arena, error);
}
