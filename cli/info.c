#include "cli.h"
#include "rfnn/dose_report.h"

static int as_json;

static const struct poptOption flags[] = {SWITCH_FLAG("json", &as_json, "print JSON"),
                                          POPT_TABLEEND};

static const char *const opening_keys[] = {[RFNN_COLLIMATION_RECTANGLE] = "rectangle_m",
                                           [RFNN_COLLIMATION_CONE] = "cone_half_angle_deg",
                                           [RFNN_COLLIMATION_ELLIPSOID] = "ellipsoid_deg"};

static json_t *tree_interval(rfnn_interval interval) {
    return isfinite(interval.max - interval.min)
               ? json_pack("{sf sf}", "min", interval.min, "max", interval.max)
               : json_null();
}

static json_t *tree_intervals(const rfnn_interval *intervals, int count) {
    json_t *list = json_array();
    for (int i = 0; i < count; i++)
        json_array_append_new(list, tree_interval(intervals[i]));
    return list;
}

static void put_ranges(json_t *tree, rfnn_collimation shape, const rfnn_domain *ranges) {
    tree_put(tree, "distance_m", tree_interval(ranges->distance_m));
    tree_put(tree, "mean_energy_ev", tree_interval(ranges->mean_energy_ev));
    tree_put(tree, "collimation", json_string(rfnn_collimation_name(shape)));
    if (shape)
        tree_put(tree, opening_keys[shape],
                 shape == RFNN_COLLIMATION_CONE ? tree_interval(ranges->opening[0])
                                                : tree_intervals(ranges->opening, 2));
    tree_put(tree, "translation_m", tree_intervals(ranges->translation_m, 3));
}

static void put_grid(json_t *tree, const rfnn_field_grid *grid) {
    float box_m[3];
    for (int axis = 0; axis < 3; axis++)
        box_m[axis] = grid->voxel_m[axis] * (float)grid->counts[axis];
    tree_put(tree, "grid", tree_counts(grid->counts));
    tree_put(tree, "voxel_m", tree_floats(grid->voxel_m, 3));
    tree_put(tree, "box_m", tree_floats(box_m, 3));
}

static json_t *energy_tree(int bins, float bin_width_ev) {
    return json_pack("{si so}", "bins", bins, "bin_width_ev", tree_number(bin_width_ev));
}

/* Adds the inputs' names, units, ranges and defaults, and the beam's values unless that is NULL. A
 * default of NaN is left out. JSON gets a list, and text a line for each. */
static void put_inputs(json_t *tree, const char *key, const rfnn_named_input *inputs, size_t count,
                       const rfnn_beam *beam) {
    json_t *all = as_json ? json_array() : json_object();
    for (const rfnn_named_input *in = inputs; in < inputs + count; in++) {
        const float value = beam ? rfnn_beam_get(beam, in) : in->default_value;
        char text[160];
        const int used = snprintf(text, sizeof text, "%.5g to %.5g%s%s", in->range.min,
                                  in->range.max, *in->unit ? " " : "", in->unit);
        if (!isnan(value))
            snprintf(text + used, sizeof text - used, ", %s %.5g", beam ? "here" : "default",
                     value);
        if (as_json)
            json_array_append_new(all, tree_input(in, beam));
        else
            tree_put(all, in->name, tree_text(text));
    }
    if (count || as_json)
        tree_put(tree, key, all);
    else
        json_decref(all);
}

static json_t *describe_dataset(const char *path) {
    rfnn_dataset_info info;
    OR_FAIL(rfnn_dataset_describe(path, &info, &error));
    json_t *tree = json_pack("{ss sI}", "type", "dataset", "fields", (json_int_t)info.fields);
    put_grid(tree, &info.grid);
    tree_put(tree, "spectrum", energy_tree(info.energy.bins, info.energy.bin_width_ev));
    tree_put(tree, "primaries",
             json_pack("{sf sf}", "min", (double)info.fewest_primaries, "max",
                       (double)info.most_primaries));
    tree_put(tree, "joined", json_boolean(info.joined));
    tree_put(tree, "geometry", json_boolean(info.has_geometry));
    if (*info.scene_variation)
        tree_put(tree, "scene_variation", tree_text(info.scene_variation));
    json_t *varies = json_array(), *beams = json_object();
    for (int input = 0; input < RFNN_INPUT_COUNT; input++)
        if (info.varies[input])
            json_array_append_new(varies, json_string(rfnn_input_name(input)));
    tree_put(beams, "vary_in", varies);
    rfnn_domain ranges = {.distance_m = info.distance_m, .mean_energy_ev = info.mean_energy_ev};
    memcpy(ranges.opening, info.opening, sizeof ranges.opening);
    memcpy(ranges.translation_m, info.translation_m, sizeof ranges.translation_m);
    put_ranges(beams, info.collimation, &ranges);
    tree_put(tree, "beams", beams);
    rfnn_named_input inputs[RFNN_MAX_SCENE_INPUTS];
    for (size_t i = 0; i < info.scene_input_count; i++)
        inputs[i] = (rfnn_named_input){.name = info.scene_inputs[i].name,
                                       .unit = info.scene_inputs[i].unit,
                                       .range = info.scene_inputs[i].range,
                                       .default_value = NAN};
    put_inputs(tree, "scene_inputs", inputs, info.scene_input_count, NULL);
    return tree;
}

static json_t *describe_beam(const rfnn_field_info *info) {
    const rfnn_beam *beam = &info->beam;
    json_t *tree =
        json_pack("{so so so so ss}", "direction", tree_floats(beam->direction, 3), "source_m",
                  tree_floats(info->source_m, 3), "distance_m", tree_number(beam->distance_m),
                  "max_energy_ev", tree_number(info->max_energy_ev), "collimation",
                  rfnn_collimation_name(beam->collimation));
    if (beam->collimation)
        tree_put(tree, opening_keys[beam->collimation],
                 beam->collimation == RFNN_COLLIMATION_CONE ? tree_number(beam->opening[0])
                                                            : tree_floats(beam->opening, 2));
    tree_put(tree, "roll_deg", tree_number(beam->roll_deg));
    if (beam->has_translation)
        tree_put(tree, "translation_m", tree_floats(beam->translation_m, 3));
    if (beam->spectrum.bins)
        tree_put(tree, "spectrum", energy_tree(beam->spectrum.bins, beam->spectrum.bin_width_ev));
    return tree;
}

static json_t *describe_layers(const rfnn_field *field, const char *channel) {
    json_t *tree = json_object();
    const rfnn_layer *layer;
    for (size_t i = 0; (layer = rfnn_field_layer_at(field, channel, i)); i++) {
        char text[256];
        int used = snprintf(text, sizeof text, "%.32s", layer->type_name);
        if (layer->energy.bins)
            snprintf(text + used, sizeof text - used, ", %d bins of %g eV", layer->energy.bins,
                     layer->energy.bin_width_ev);
        else if (*layer->unit)
            snprintf(text + used, sizeof text - used, ", unit %s", layer->unit);
        tree_put(tree, layer->name, tree_text(text));
    }
    return tree;
}

static json_t *describe_field(const char *path) {
    rfnn_field *field;
    OR_FAIL(rfnn_field_open(path, &(rfnn_field_options){.on_demand = true}, &field, &error));
    const rfnn_field_info *info = rfnn_field_get_info(field);
    json_t *tree = json_pack("{ss ss}", "type", info->polar ? "polar field" : "field", "format",
                             info->format_version);
    if (info->polar)
        tree_put(tree, "segments", json_pack("[ii]", info->grid.counts[0], info->grid.counts[1]));
    else
        put_grid(tree, &info->grid);
    tree_put(tree, "primaries", json_integer((json_int_t)(info->primaries & INT64_MAX)));
    tree_put(tree, "beam", describe_beam(info));
    put_inputs(tree, "scene_inputs", info->scene_inputs, info->scene_input_count, &info->beam);
    tree_put(tree, "software", tree_text(info->texts.software));
    tree_put(tree, "software_version", tree_text(info->texts.software_version));
    tree_put(tree, "physics", tree_text(info->texts.physics_list));
    tree_put(tree, "geometry", tree_text(info->texts.geometry));
    tree_put(tree, "metadata", describe_layers(field, NULL));
    json_t *channels = json_object();
    const char *name;
    for (size_t c = 0; (name = rfnn_field_channel_at(field, c)); c++)
        tree_put(channels, name, describe_layers(field, name));
    tree_put(tree, "channels", channels);
    rfnn_field_close(field);
    return tree;
}

static json_t *describe_signature(const rfnn_model_info *info) {
    json_t *inputs = json_object(), *outputs = json_object(), *domain = json_object();
    for (int input = 0; input < RFNN_INPUT_COUNT; input++)
        if (info->input_floats[input])
            tree_put(inputs, rfnn_input_name(input), json_integer(info->input_floats[input]));
    for (int output = 0; output < RFNN_OUTPUT_COUNT; output++)
        if (info->output_floats[output])
            tree_put(outputs, rfnn_output_name(output), json_integer(info->output_floats[output]));
    put_ranges(domain, info->collimation, &info->domain);
    if (isfinite(info->domain.lao_deg.max)) {
        tree_put(domain, "lao_deg", tree_interval(info->domain.lao_deg));
        tree_put(domain, "cranial_deg", tree_interval(info->domain.cranial_deg));
    } else if (info->domain.direction_count) {
        tree_put(domain, "directions", json_integer((json_int_t)info->domain.direction_count));
        tree_put(domain, "direction_tolerance_deg",
                 tree_number(info->domain.direction_tolerance_deg));
        tree_put(domain, "tilt_deg", tree_intervals(info->domain.tilt_deg, 3));
    }
    tree_put(domain, "energy_spread_ev", tree_interval(info->domain.energy_spread_ev));
    if (isfinite(info->domain.percentile_ev[0].max))
        tree_put(domain, "percentile_ev",
                 tree_intervals(info->domain.percentile_ev, RFNN_PERCENTILES));
    return json_pack("{ss so so ss so so ss so so}", "type", "model", "inputs", inputs, "outputs",
                     outputs, "flux_unit", info->absolute ? "per primary photon" : "relative",
                     "box_m", info->box_m[0] > 0 ? tree_floats(info->box_m, 3) : json_null(),
                     "training_voxel_m",
                     info->absolute ? tree_floats(info->training_voxel_m, 3) : json_null(),
                     "grid_points", info->on_nodes ? "nodes" : "voxel centres", "spectrum",
                     energy_tree(info->energy.bins, info->energy.bin_width_ev), "domain", domain);
}

/* A valid package that this version cannot run still has a header to show. */
static json_t *describe_model(const char *path) {
    rfnn_model *model;
    rfnn_error refusal;
    const bool runs = rfnn_model_open(path, NULL, &model, &refusal);
    if (!runs && refusal.status != RFNN_ERROR_UNSUPPORTED)
        fail_with(&refusal);
    if (!runs)
        OR_FAIL(rfnn_model_open(path, &(rfnn_model_options){.header_only = true}, &model, &error));
    const rfnn_model_info *info = rfnn_model_get_info(model);
    json_t *tree = describe_signature(info), *metrics = json_object();
    put_inputs(tree, "beam_inputs", info->inputs, info->input_count - info->scene_input_count,
               NULL);
    put_inputs(tree, "scene_inputs", info->scene_inputs, info->scene_input_count, NULL);
    if (runs)
        tree_put(tree, "multiply_adds_per_voxel", json_integer((json_int_t)info->multiply_adds));
    else
        tree_put(tree, "cannot_run", tree_text(refusal.message));
    tree_put(tree, "per_point", json_boolean(info->per_point));
    if (runs && !info->per_point)
        tree_put(tree, "own_grid", tree_counts(info->own_grid));
    tree_put(tree, "scatter_only", json_boolean(info->scatter_only));
    if (info->remark)
        tree_put(tree, "remark", tree_text(info->remark));
    if (info->absolute) {
        const char *fluence =
            info->true_fluence ? "learnt from track lengths" : "converted from flux";
        tree_put(tree, "fluence", json_string(fluence));
        tree_put(tree, "knows_solids", json_boolean(info->has_solids));
    }
    if (info->scene_variation)
        tree_put(tree, "scene_variation", tree_text(info->scene_variation));
    tree_put(tree, info->is_scene_model ? "scene" : "dataset", tree_text(info->dataset_name));
    if (info->is_scene_model) {
        tree_put(tree, "region_m", tree_intervals(info->region_m, 3));
        tree_put(tree, "error_factors",
                 json_pack("{so so}", "personal", tree_number(info->personal_error_factor),
                           "under_lead", tree_number(info->under_lead_error_factor)));
    }
    tree_put(tree, "software_version", tree_text(info->software_version));
    tree_put(tree, "physics", tree_text(info->physics_list));
    if (!rfnn_model_check_dose(model, &refusal))
        tree_put(tree, "no_dose", tree_text(refusal.message));
    if (!isnan(info->scatter_error) || !isnan(info->beam_error))
        tree_put(tree, "typical_error_percent",
                 json_pack("{so so}", "scatter", tree_number(100 * info->scatter_error), "beam",
                           tree_number(100 * info->beam_error)));
    for (size_t m = 0; m < info->metric_count; m++)
        tree_put(metrics, info->metrics[m].name, tree_number(info->metrics[m].value));
    tree_put(tree, "metrics", metrics);
    rfnn_model_close(model);
    return tree;
}

static void run(const char **operands) {
    const char *path = operands[0];
    if (names_model(path)) {
        tree_print(describe_model(path), as_json);
        return;
    }
    const bool is_dataset = has_extension(path, ".zip") || is_folder(path);
    if (!is_dataset && rfnn_is_dicom(path)) {
        print_dose_report(path, as_json);
        return;
    }
    tree_print(is_dataset ? describe_dataset(path) : describe_field(path), as_json);
}

const command info_command = {
    "info",
    "lab|MODEL.rf3m|FIELD.rf3|DATASET|REPORT.dcm",
    "Describe a package, a field, a dataset or a dose report",
    "For a model, inputs and outputs are listed with their widths. --set takes\n"
    "the names under beam_inputs and scene_inputs. For a DICOM dose report, it\n"
    "lists the events as the file states them.\n\n"
    "  rfnn info torso.rf3m\n",
    1,
    1,
    flags,
    run};
