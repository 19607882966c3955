#include "support/heap.h"
#include "support/support.h"

#include "base/random.h"
#include "exposure/spectrum.h"
#include "formats/rf3/rf3.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static const float tube[] = {0, 1, 3, 4};
static const rfnn_field_description small = {
    .grid = {{3, 2, 1}, {0.25f, 0.5f, 0.125f}},
    .beam = {.direction = {0, 3, -4},
             .distance_m = 2,
             .spectrum = {tube, 4, 0, 20e3f},
             .collimation = RFNN_COLLIMATION_ELLIPSOID,
             .opening = {14, 8},
             .has_translation = true,
             .translation_m = {0.1f, -0.2f, 0}},
    .primaries = 5000000123,
    .texts = {.physics_list = "none"},
};
static const rfnn_layer_description flux_layer = {"prediction", "flux", "1", {0}};
static const rfnn_layer_description spectrum_layer = {"prediction", "spectrum", "", {4, 4687.5f}};

static rfnn_field *open_field(const char *path) {
    rfnn_error error;
    rfnn_field *field;
    assert_ok(rfnn_field_open(path, NULL, &field, &error));
    return field;
}

static const char *write_small(const rfnn_field_description *description) {
    rfnn_error error;
    rfnn_field *field;
    float *flux, *spectrum;
    assert_ok(rfnn_field_create(description, &field, &error));
    assert_ok(rfnn_field_edit_layer(field, &flux_layer, &flux, &error));
    assert_ok(rfnn_field_edit_layer(field, &spectrum_layer, &spectrum, &error));
    for (int i = 0; i < 24; i++)
        flux[i / 4] = spectrum[i] = (float)i;
    assert_ok(rfnn_field_save(field, scratch_path("small.rf3"), &error));
    rfnn_field_close(field);
    return scratch_path("small.rf3");
}

static uint8_t *small_bytes(size_t *size) {
    rfnn_error error;
    rfnn_bytes bytes;
    assert_ok(rfnn_file_read(write_small(&small), &bytes, &error));
    uint8_t *copy = rfnn_arena_copy(test_arena(), bytes.data, *size = bytes.size, 1);
    rfnn_file_free(&bytes);
    return copy;
}

static uint8_t *find_text(uint8_t *bytes, size_t size, const char *text) {
    for (size_t at = 0; at + strlen(text) < size; at++)
        if (!memcmp(bytes + at, text, strlen(text) + 1))
            return bytes + at;
    fail_at(__FILE__, __LINE__, "no \"%s\" in the file", text);
}

static void a_new_field_reads_back(void **state) {
    (void)state;
    rfnn_error error;
    rfnn_field *field = open_field(write_small(&small));
    const rfnn_field_info *info = rfnn_field_get_info(field);
    assert_memory_equal(&info->grid, &small.grid, sizeof small.grid);
    assert_int_equal(info->primaries, small.primaries);
    assert_string_equal(info->texts.software, "rfnn");
    assert_string_equal(info->texts.physics_list, "none");
    assert_near(info->beam.direction[1], 0.6, 1e-7);
    assert_near(info->source_m[2], 1.6, 1e-7);
    assert_near(info->beam.distance_m, 2, 1e-6);
    assert_near(info->beam.translation_m[1], -0.2, 1e-7);
    assert_near(info->max_energy_ev, 80e3, 0);
    assert_int_equal(info->beam.spectrum.bins, 150);
    assert_near(info->beam.spectrum.photons[40], (1 + 3) / 40.0, 1e-7);
    assert_near(rfnn_spectrum_mean_energy_ev(&info->beam.spectrum), 57500, 0.1);

    const rfnn_layer *layer = rfnn_field_find_layer(field, "prediction", "spectrum");
    assert_near(layer->energy.bin_width_ev, 4687.5, 1e-3);
    float values[8];
    assert_ok(rfnn_layer_read(layer, 4, 2, values, &error));
    assert_near(values[7], 23, 0);
    assert_refused(rfnn_layer_read(layer, 5, 2, values, &error), "has 6 voxels");
    assert_null(rfnn_field_find_layer(field, "absent", "flux"));
    rfnn_field_close(field);
}

static void every_collimation_reads_back_under_any_software_name(void **state) {
    (void)state;
    for (int i = 0; i < 8; i++) {
        rfnn_field_description description = small;
        description.beam.collimation = (rfnn_collimation)(i % 4);
        description.texts.software = i < 4 ? "RadField3D" : "other";
        rfnn_field *field = open_field(write_small(&description));
        const rfnn_beam *beam = &rfnn_field_get_info(field)->beam;
        assert_int_equal(beam->collimation, i % 4);
        assert_near(beam->opening[0], i % 4 ? 14 : 0, 1e-5);
        assert_near(beam->opening[1], i % 2 ? 8 : 0, 1e-5);
        rfnn_field_close(field);
    }
}

static void an_opened_field_is_edited_and_saved_over_itself(void **state) {
    (void)state;
    rfnn_error error;
    const char *path = write_small(&small);
    rfnn_field *field = open_field(path);
    float *flux, *again, *extra, value;
    assert_ok(rfnn_field_edit_layer(field, &flux_layer, &flux, &error));
    assert_int_equal((uintptr_t)flux % 64, 0);
    assert_near(flux[5], 23, 0);
    flux[5] = -1;
    rfnn_layer_description other = flux_layer;
    other.channel = "extra";
    assert_ok(rfnn_field_edit_layer(field, &other, &extra, &error));
    assert_ok(rfnn_field_edit_layer(field, &flux_layer, &again, &error));
    assert_ptr_equal(again, flux);
    other = spectrum_layer;
    other.energy.bin_width_ev = 5000;
    assert_refused(rfnn_field_edit_layer(field, &other, &again, &error), "another type or binning");
    other.name = "";
    assert_refused(rfnn_field_edit_layer(field, &other, &again, &error), "1 to 63 bytes");
    assert_ok(rfnn_field_save(field, path, &error));
    rfnn_field_close(field);

    field = open_field(path);
    assert_ok(
        rfnn_layer_read(rfnn_field_find_layer(field, "prediction", "flux"), 5, 1, &value, &error));
    assert_near(value, -1, 0);
    assert_non_null(rfnn_field_find_layer(field, "prediction", "spectrum"));
    assert_non_null(rfnn_field_find_layer(field, "extra", "flux"));
    rfnn_field_close(field);
}

static void a_lent_layer_is_not_copied_until_it_is_edited(void **state) {
    (void)state;
    rfnn_error error;
    rfnn_field *field = open_field(write_small(&small));
    float *own = RFNN_NEW(test_arena(), float, rfnn_field_get_info(field)->voxels), *edited;
    own[5] = 7;
    rfnn_layer_description lent = flux_layer;
    assert_refused(rfnn_field_lend_layer(field, &lent, own, &error), "already has a layer");
    lent.name = "lent";
    assert_ok(rfnn_field_lend_layer(field, &lent, own, &error));
    assert_ptr_equal(rfnn_field_find_layer(field, lent.channel, lent.name)->bytes, own);
    assert_ok(rfnn_field_edit_layer(field, &lent, &edited, &error));
    assert_true(edited != own && edited[5] == 7);
    rfnn_field_close(field);
}

static void saved_edges_give_the_count_back_in_float_arithmetic(void **state) {
    (void)state;
    rfnn_error error;
    rfnn_field_description description = small;
    description.grid = (rfnn_field_grid){{15, 30, 60}, {0.02f, 0.02f, 0.02f}};
    rfnn_field *field;
    assert_ok(rfnn_field_create(&description, &field, &error));
    assert_ok(rfnn_field_save(field, scratch_path("edges.rf3"), &error));
    rfnn_field_close(field);
    field = open_field(scratch_path("edges.rf3"));
    const rfnn_field_grid *grid = &rfnn_field_get_info(field)->grid;
    for (int axis = 0; axis < 3; axis++) {
        const float edge_m = grid->voxel_m[axis];
        assert_near(edge_m, 0.02, 4e-8);
        assert_int_equal((int)((float)grid->counts[axis] * edge_m / edge_m), 15 << axis);
    }
    rfnn_field_close(field);
}

static void bin_widths_come_out_in_ev(void **state) {
    (void)state;
    assert_near(rfnn_rf3_bin_width_ev(0.0046875f, 32), 4687.5, 0);
    assert_near(rfnn_rf3_bin_width_ev(0.004687f, 32), 4687.5, 0);
    assert_near(rfnn_rf3_bin_width_ev(0.0046f, 32), 4600, 0);
    assert_near(rfnn_rf3_bin_width_ev(0.005f, 30), 5000, 0);
    assert_near(rfnn_rf3_bin_width_ev(0.0012345f, 7), 1234.5, 1e-3);
    assert_near(rfnn_rf3_bin_width_ev(1000, 150), 1000, 0);
}

static void compilers_spellings_of_types_are_understood(void **state) {
    (void)state;
    rfnn_error error;
    const rfnn_layer cases[] = {
        {.type_name = "struct glm::vec<3,float,0>", .voxel_bytes = 12, .type = RFNN_LAYER_F32},
        {.type_name = "glm::vec<2, float, (glm::qualifi", .voxel_bytes = 8, .type = RFNN_LAYER_F32},
        {.type_name = "unsigned long", .voxel_bytes = 4, .type = RFNN_LAYER_U32},
        {.type_name = "unsigned long", .voxel_bytes = 8, .type = RFNN_LAYER_U64},
        {.type_name = "unsigned __int64", .voxel_bytes = 8, .type = RFNN_LAYER_U64},
        {.type_name = "glm::vec<3, double", .voxel_bytes = 24, .type = RFNN_LAYER_UNKNOWN},
    };
    for (size_t i = 0; i < RFNN_COUNT(cases); i++) {
        rfnn_layer layer = cases[i];
        assert_ok(rfnn_rf3_decode_type(&layer, (rfnn_bytes){0}, &error));
        assert_int_equal(layer.type, cases[i].type);
    }
}

static void unknown_types_are_kept_and_nan_counts_are_zero(void **state) {
    (void)state;
    rfnn_error error;
    size_t size;
    uint8_t *bytes = small_bytes(&size);
    memcpy(find_text(bytes, size, "tube_spectrum") + sizeof(rfnn_rf3_layer_header) + 28,
           &(float){NAN}, 4);
    uint8_t *spectrum = find_text(bytes, size, "prediction");
    *find_text(spectrum, size - (spectrum - bytes), "histogram") = 'H';
    rfnn_field *field;
    assert_ok(rfnn_field_open_memory(bytes, size, NULL, &field, &error));
    assert_near(rfnn_field_get_info(field)->beam.spectrum.photons[0], 0, 0);
    float values[4];
    assert_refused(
        rfnn_layer_read(rfnn_field_layer_at(field, "prediction", 1), 0, 1, values, &error),
        "unknown type \"Histogram\"");
    assert_ok(rfnn_field_save(field, scratch_path("unknown.rf3"), &error));
    rfnn_field_close(field);
    rfnn_bytes saved;
    assert_ok(rfnn_file_read(scratch_path("unknown.rf3"), &saved, &error));
    assert_int_equal(saved.size, size);
    assert_memory_equal(saved.data, bytes, size);
    rfnn_file_free(&saved);
}

static void every_truncation_is_refused(void **state) {
    (void)state;
    rfnn_error error;
    size_t size;
    uint8_t *bytes = small_bytes(&size);
    /* Channels are not counted, so a file may end before any of them. */
    const size_t channels_at = find_text(bytes, size, "prediction") - bytes;
    const rfnn_field_options header = {.metadata_only = true};
    for (size_t length = 0; length < size; length++) {
        rfnn_arena arena = {0};
        const uint8_t *cut = rfnn_arena_copy(&arena, bytes, length, 1);
        rfnn_field *field = NULL;
        if (length != channels_at)
            assert_refused(rfnn_field_open_memory(cut, length, NULL, &field, &error), "cut short");
        assert_null(field);
        assert_int_equal(rfnn_field_open_memory(cut, length, &header, &field, NULL),
                         length >= channels_at);
        if (field)
            assert_refused(rfnn_field_save(field, scratch_path("no.rf3"), &error), "open it whole");
        rfnn_field_close(field);
        rfnn_arena_release(&arena);
    }
}

static void read_every_layer(const rfnn_field *field, const char *channel) {
    const rfnn_layer *layer;
    for (size_t i = 0; (layer = rfnn_field_layer_at(field, channel, i)); i++) {
        rfnn_arena arena = {0};
        float *values = RFNN_NEW(&arena, float, layer->voxels * layer->components);
        assert_int_equal(rfnn_layer_read(layer, 0, layer->voxels, values, NULL),
                         layer->type != RFNN_LAYER_UNKNOWN);
        rfnn_arena_release(&arena);
    }
}

static void corruptions_are_refused_or_harmless(void **state) {
    (void)state;
    size_t size, refused = 0;
    const uint8_t *bytes = small_bytes(&size);
    const uint64_t extremes[] = {0, 1, UINT64_MAX, UINT64_MAX / 6 + 1, 1u << 31, 0x7fc00000};
    for (uint64_t trial = 0; trial < 20000; trial++) {
        rfnn_random random = rfnn_random_stream(1, "corruption", trial);
        rfnn_arena arena = {0};
        uint8_t *damaged = rfnn_arena_copy(&arena, bytes, size, 1);
        const uint64_t bits = trial % 2 ? rfnn_random_bits(&random) : extremes[trial / 2 % 6];
        memcpy(damaged + rfnn_random_below(&random, size - 7), &bits,
               1 << rfnn_random_below(&random, 4));
        rfnn_error error = {0};
        rfnn_field *field;
        if (rfnn_field_open_memory(damaged, size, NULL, &field, &error)) {
            read_every_layer(field, NULL);
            read_every_layer(field, rfnn_field_channel_at(field, 0));
            rfnn_field_close(field);
        } else {
            check_message(&error, "field in memory: ", __FILE__, __LINE__);
            assert_int_not_equal(error.status, RFNN_ERROR_MEMORY);
            refused++;
        }
        rfnn_arena_release(&arena);
    }
    assert_true(refused > 1000);
}

static void other_files_and_bad_descriptions_are_refused(void **state) {
    (void)state;
    rfnn_error error;
    rfnn_field *field;
    assert_refused(
        rfnn_field_open(scratch_text("notes.rf3", "some notes, no field"), NULL, &field, &error),
        "notes.rf3: it is not an .rf3 field");
    assert_refused(rfnn_field_open_memory((char[12]){"2.0"}, 12, NULL, &field, &error),
                   "version is 2.0");
    rfnn_field_description bad[] = {small, small, small, small, small, small};
    bad[0].grid.counts[1] = 0;
    bad[1].grid.counts[2] = 1 << 30;
    bad[2].grid.voxel_m[0] = NAN;
    bad[3].beam = (rfnn_beam){0};
    bad[4].beam.spectrum.bins = 1;
    bad[5].beam.opening[1] = INFINITY;
    const char *causes[] = {"3 x 0 x 1", "voxels", "along x", "direction", "no photons", "finite"};
    for (size_t i = 0; i < RFNN_COUNT(bad); i++) {
        assert_refused(rfnn_field_create(&bad[i], &field, &error), causes[i]);
        assert_int_equal(error.status, RFNN_ERROR_ARGUMENT);
    }
}

static void a_host_heap_may_run_out_at_any_point(void **state) {
    (void)state;
    const char *path = write_small(&small);
    for (int failing = 1, done = 0; !done; failing++) {
        heap counts = {.failing = failing};
        rfnn_field_description description = small;
        description.allocator = heap_allocator(&counts);
        const rfnn_field_options options = {.allocator = description.allocator};
        rfnn_error error;
        rfnn_field *made = NULL, *opened = NULL;
        float *values;
        done = rfnn_field_create(&description, &made, &error) &&
               rfnn_field_edit_layer(made, &flux_layer, &values, &error) &&
               rfnn_field_open(path, &options, &opened, &error) &&
               rfnn_field_edit_layer(opened, &flux_layer, &values, &error);
        assert_true(done ? failing > 1 && counts.asked < failing
                         : error.status == RFNN_ERROR_MEMORY);
        rfnn_field_close(made);
        rfnn_field_close(opened);
        assert_int_equal(counts.held, 0);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_new_field_reads_back),
        cmocka_unit_test(every_collimation_reads_back_under_any_software_name),
        cmocka_unit_test(an_opened_field_is_edited_and_saved_over_itself),
        cmocka_unit_test(a_lent_layer_is_not_copied_until_it_is_edited),
        cmocka_unit_test(saved_edges_give_the_count_back_in_float_arithmetic),
        cmocka_unit_test(bin_widths_come_out_in_ev),
        cmocka_unit_test(compilers_spellings_of_types_are_understood),
        cmocka_unit_test(unknown_types_are_kept_and_nan_counts_are_zero),
        cmocka_unit_test(every_truncation_is_refused),
        cmocka_unit_test(corruptions_are_refused_or_harmless),
        cmocka_unit_test(other_files_and_bad_descriptions_are_refused),
        cmocka_unit_test(a_host_heap_may_run_out_at_any_point),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
