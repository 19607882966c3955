/* .rf3 fields: opened, read to the last voxel, and edited. */
#include "description/scene.h"
#include "formats/rf3/rf3.h"
#include "fuzz/harness.h"
#include "fuzz/networks.h"

static void add_every_type(rfnn_field *field, const char *channel, rfnn_arena *arena) {
    rfnn_error error;
    for (rfnn_layer_type type = RFNN_LAYER_F16; type <= RFNN_LAYER_VMF_MIXTURE; type++) {
        const bool has_two = type == RFNN_LAYER_HISTOGRAM || type == RFNN_LAYER_SPHERICAL;
        const int others = type == RFNN_LAYER_VMF_MIXTURE ? RFNN_VMF_LOBE_FLOATS : 1;
        const rfnn_layer shape = {.name = rfnn_arena_format(arena, "layer %d", type),
                                  .type = type,
                                  .components = has_two ? 2 : others,
                                  .stored_bin_width = 75e3F,
                                  .energy = {2, 75e3F},
                                  .segments = {2, 1}};
        REQUIRE(rfnn_rf3_add_layer(field, channel, &shape, &(void *){NULL}, &error));
    }
}

static void add_record(rfnn_field *field, rfnn_arena *arena) {
    rfnn_error error;
    rfnn_zones zones = {0};
    rfnn_solid solids[] = {
        {.name = "a",
         .material_name = "G4_Pb",
         .mesh_hash = 1,
         .parent = -1,
         .follows = RFNN_FOLLOWS_TUBE},
        {.name = "b", .material_name = "G4_Al", .mesh_hash = 2, .is_patient = true}};
    const rfnn_scene scene = {.world_name = "Air", .solids = solids, .count = 2, .patient = 1};
    REQUIRE(rfnn_zone_cover(&(rfnn_extent){.high_m = {1, 1, 1}}, 1, field->info.grid.voxel_m, arena,
                            &zones.in[RFNN_FRAME_TUBE], &error));
    REQUIRE(rfnn_scene_record_write(field, &scene, &zones, &error));
}

void fuzz_write_seeds(rfnn_arena *arena) {
    rfnn_error error;
    for (rfnn_collimation shape = 0; shape <= RFNN_COLLIMATION_ELLIPSOID; shape++) {
        rfnn_field_description description = {{{2, 1, 2}, {0.5F, 0.5F, 0.5F}}, fuzz_beam(), 1000};
        description.beam.collimation = shape;
        description.beam.opening[1] = shape == RFNN_COLLIMATION_CONE ? 0 : 5;
        description.beam.has_translation = shape % 2;
        rfnn_field *field;
        REQUIRE(rfnn_field_create(&description, &field, &error));
        const rfnn_layer_description flux = {"xray_beam", "hits"};
        const rfnn_layer_description spectrum = {"scatter_field", "spectrum", "eV", {3, 50e3F}};
        REQUIRE(rfnn_field_edit_layer(field, &flux, &(float *){NULL}, &error));
        REQUIRE(rfnn_field_edit_layer(field, &spectrum, &(float *){NULL}, &error));
        if (shape < RFNN_COLLIMATION_CONE)
            add_every_type(field, shape ? "geometry" : NULL, arena);
        if (shape == RFNN_COLLIMATION_CONE)
            add_record(field, arena);
        REQUIRE(rfnn_field_save(field, fuzz_seed_path(), &error));
        rfnn_field_close(field);
    }
}

static void read_layer(const rfnn_layer *layer, rfnn_arena *arena) {
    rfnn_error error;
    fuzz_touch_text(layer->name);
    fuzz_touch_text(layer->unit);
    fuzz_touch_text(layer->type_name);
    fuzz_touch(layer->bytes, layer->voxels * layer->voxel_bytes);
    float *values = RFNN_NEW(arena, float, layer->voxels * layer->components);
    if (values && layer->type != RFNN_LAYER_UNKNOWN)
        REQUIRE(rfnn_layer_read(layer, 0, layer->voxels, values, &error));
}

static void read_channel(rfnn_field *field, const char *channel, rfnn_arena *arena) {
    rfnn_error error;
    const rfnn_layer *layer;
    for (size_t i = 0; (layer = rfnn_field_layer_at(field, channel, i)); i++) {
        read_layer(layer, arena);
        EXPECT(rfnn_field_find_layer(field, channel, layer->name));
        const rfnn_layer_description same = {channel, layer->name, NULL, layer->energy};
        float *values;
        if (channel && ACCEPTED(rfnn_field_edit_layer(field, &same, &values, &error)))
            fuzz_touch(values, layer->voxels * RFNN_MAX(same.energy.bins, 1) * sizeof *values);
    }
}

static void read_record(const rfnn_field *field, rfnn_arena *arena) {
    rfnn_error error;
    rfnn_zones zones = {0};
    rfnn_scene *scene;
    if (ACCEPTED(rfnn_scene_record_read(field, "own", arena, &scene, &error)) && scene)
        ACCEPTED(rfnn_scenes_compare(scene, scene, RFNN_SAME_BUT_THE_SHIFT, &error));
    if (ACCEPTED(rfnn_scene_record_read_zones(field, arena, &zones, &error)))
        for (const rfnn_zone *zone = zones.in; zone < zones.in + RFNN_FRAME_COUNT; zone++)
            fuzz_touch(zone->words, rfnn_zone_words(zone) * sizeof *zone->words);
}

void fuzz_run(rfnn_bytes input, rfnn_arena *arena) {
    rfnn_error error;
    rfnn_field *field;
    const rfnn_field_options head = {.metadata_only = true};
    const bool has_head =
        ACCEPTED(rfnn_field_open_memory(input.data, input.size, &head, &field, &error));
    if (has_head)
        rfnn_field_close(field);
    if (!ACCEPTED(rfnn_field_open(FUZZ_FILE, NULL, &field, &error)))
        return;
    EXPECT(has_head);
    const rfnn_field_info *info = rfnn_field_get_info(field);
    fuzz_touch(info->beam.spectrum.photons, info->beam.spectrum.bins * sizeof(float));
    fuzz_touch_text(info->texts.geometry);
    fuzz_touch_text(info->texts.doi);
    read_record(field, arena);
    read_channel(field, NULL, arena);
    for (size_t c = 0; rfnn_field_channel_at(field, c); c++)
        read_channel(field, rfnn_field_channel_at(field, c), arena);

    /* `predict --like` makes a new field with this one's grid and beam. */
    const rfnn_field_description like = {info->grid, info->beam, info->primaries, info->texts};
    rfnn_field *made;
    if (ACCEPTED(rfnn_field_create(&like, &made, &error)))
        rfnn_field_close(made);
    rfnn_field_close(field);
}
