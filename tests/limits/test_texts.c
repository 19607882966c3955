/* Tables, lists, configs, definitions and meshes. */
#include "limits/capped.h"

#include "config/document.h"
#include "rfnn/lists.h"
#include "rfnn/tables.h"
#include "scene/import/mesh_file.h"
#include "simulate/plan.h"

#include <unistd.h>

static rfnn_error error;

static bool read_spectrum(const char *path) {
    return rfnn_spectrum_file_read(path, NULL, &(rfnn_spectrum_file *){NULL}, &error);
}

static bool load_yaml(const char *text) {
    return rfnn_document_load_yaml(scratch_text("a.yaml", text), &(json_t *){NULL}, &error);
}

static void tables_and_lists(void **state) {
    (void)state;
    assert_refused(read_spectrum(hollow_file("a.csv", 1 << 30)), "limit of 4 MiB");
    assert_refused(read_spectrum(scratch_text("a.csv", repeated("", "1,", 257, "\n"))),
                   "limit of 256 columns");
    const char *beams = scratch_text("a.csv", repeated("kvp\n", "9\n", 5000000, ""));
    assert_refused(rfnn_beams_file_read(beams, NULL, &(rfnn_beams_file *){NULL}, &error),
                   "limit of 5000000 lines");
}

static void documents(void **state) {
    (void)state;
    json_t *tree;
    assert_refused(rfnn_document_load_json(hollow_file("a.json", 1 << 30), &tree, &error),
                   "limit of 4 MiB");
    const char *deep = repeated("", "[", 2049, "");
    assert_refused(rfnn_document_load_json(scratch_text("a.json", deep), &tree, &error), "depth");
    assert_refused(load_yaml(deep), "limit of 64 levels");
    const char *doubling = "- &n0 [1]\n";
    for (int i = 0; i < 60; i++)
        doubling =
            rfnn_arena_format(test_arena(), "%s- &n%d [*n%d, *n%d]\n", doubling, i + 1, i, i);
    assert_refused(load_yaml(doubling), "limit of 100000 values");
}

/* Single quotes stand for double ones. The parameters replace the usual metaparameters. */
static bool draw(const char *parameters) {
    char *text = rfnn_arena_format(
        test_arena(),
        "{'Metaparameters': {'GeometryFile': 'torso', 'WorldDim': [1, 1, 1], 'VoxelSize': 0.01, "
        "'Particles': 1000}, 'Parameters': [{'name': 'source_distance', 'value': 0.7}, "
        "{'name': 'source_opening_angle', 'value': 8}, %s]}",
        parameters);
    for (char *quote = text; (quote = strchr(quote, '\''));)
        *quote = '"';
    rfnn_arena arena = {0};
    rfnn_plan plan;
    rfnn_field_job exposure;
    const bool drawn =
        rfnn_plan_read(scratch_text("definition.json", text), NULL, &arena, &plan, &error) &&
        rfnn_plan_draw(&plan, 1, 0, &arena, &exposure, &error) &&
        rfnn_field_job_check(&exposure, &arena, &(bool){false}, &error);
    rfnn_arena_release(&arena);
    return drawn;
}

#define LINE "{'name': 'energy', 'value': 60000}"

static void definitions(void **state) {
    (void)state;
    assert_ok(draw(LINE));
    assert_refused(draw(LINE ", {'name': 'voxel_size', 'value': 0.001}"), "1 to 134217728 voxels");
    assert_refused(draw(LINE ", {'name': 'bin_count', 'value': 4097}"), "give 1 to 4096");
    assert_refused(draw(LINE ", {'name': 'angular_resolution', 'value': [65, 64]}"),
                   "1 to 4096 directions");
    assert_refused(draw(LINE ", {'name': 'particles', 'value': 3e9}"), "give 1 to 2000000000");
    const char *scenes =
        repeated(repeated(LINE ", {'name': 'geometry', 'values': [", "'room', ", 999,
                          "'room']}, "
                          "{'name': 'world_material', 'values': ["),
                 "'Air', ", 999, "'Air']}");
    assert_refused(draw(scenes), "1000000 scenes, past the limit of 1024");
    assert_refused(draw(repeated("{'name': 'source_spectra', 'values': [", "'a.csv', ",
                                 RFNN_DEFINITION_MAX_SPECTRA, "'a.csv']}")),
                   "limit of 100000 files");
}

static bool read_mesh(const char *path, size_t *triangles) {
    rfnn_mesh_file file = {0};
    rfnn_arena arena = {0};
    const bool read = rfnn_mesh_file_read(path, &arena, &file, &error);
    *triangles = file.count;
    rfnn_arena_release(&arena);
    return read;
}

static void meshes(void **state) {
    (void)state;
    size_t triangles;
    assert_refused(read_mesh(hollow_file("a.stl", (off_t)3 << 30), &triangles),
                   "limit of 1024 MiB");
    const char *ply = scratch_text("a.ply", "ply\nelement face 50000001\nend_header\n");
    assert_int_equal(truncate(ply, 51000000), 0);
    assert_refused(read_mesh(ply, &triangles), "50000000 triangles");
    const char *face = repeated("v 0 0 0\nf", " 1", 4097, "");
    assert_refused(read_mesh(scratch_text("a.obj", face), &triangles), "4096 corners");
}

static void a_large_mesh_in_many_parts_fits(void **state) {
    (void)state;
    size_t triangles;
    const char *obj =
        repeated("v 0 0 0\nv 1 0 0\nv 1 1 0\nv 0 1 0\n", "g a\nf 1 2 3 4\n", 250000, "");
    assert_ok(read_mesh(scratch_text("a.obj", obj), &triangles));
    assert_int_equal(triangles, 500000);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(tables_and_lists),
        cmocka_unit_test(documents),
        cmocka_unit_test(definitions),
        cmocka_unit_test(meshes),
        cmocka_unit_test(a_large_mesh_in_many_parts_fits),
    };
    return cmocka_run_group_tests(tests, cap_memory_and_time, NULL);
}
