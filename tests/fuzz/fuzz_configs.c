/* Training YAML, model JSON, definitions and scene files: read, written back and put to use. */
#include "config/document.h"
#include "data/statistics.h"
#include "fuzz/harness.h"
#include "fuzz/networks.h"
#include "simulate/plan.h"
#include "train/config/config.h"
#include "upstream/convert/upstream.h"

#define SCORING "'GeometryFile': 'torso', 'WorldDim': [1, 1, 1], 'VoxelSize': 0.25"
#define DISTANCE "{'name': 'source_distance', 'range': [0.6, 0.8]}, "

static const char *const texts[] = {
    "inputs: {d: {unit: cm, range: [10, 30], default: 20}, a: {range: [0, 90], default: 0}}\n"
    "solids:\n"
    "  b: {shape: ellipsoid, size: [0.3, 0.5, d / 100], material: G4_H, patient: true}\n"
    "  c: {shape: cylinder, size: [0.1, 0.1, 0.1], centre: [0, 0.1, 0], parent: b,\n"
    "      turn: [a, 0, 0], scale: [1, 2, 1], shift: [0, 0, 1e-1 - 0.005 * d], material: G4_H}\n"
    "  e: {shape: box, size: [0.2, 0.2, 0.01], follows: detector, distance: 0.4 + a / 900,\n"
    "      material: G4_H}\n",
    "inputs: {w: {range: [0, 4], default: 1}}\n"
    "derived: {g: sqrt(w + 1) / 2 ^ 2, h: 'min(g, max(w, -(1e-1 * sign(w))))'}\n"
    "solids:\n"
    "  b: {shape: cylinder, size: [g, 0.5, g * g], material: G4_H, patient: true}\n"
    "  t: {shape: box, size: [0.5, 1, 0.1], shift: [0, 0, g], follows: table, role: table,\n"
    "      material: G4_H}\n"
    "  s: {shape: box, size: [h, 0.2, 0.01], role: shield, gives_way: [0, 1, 0], material: G4_H}\n"
    "  d: {shape: box, size: [0.1, 0.1, 0.1], follows: detector, source_to_detector: 0.8,\n"
    "      gives_way: [0, 0, -1], fits_beam: true, material: G4_H}\n",
    "solids: {a: {mesh: input, object: b, material: Air}}",
    "%YAML 1.1\n---\ntraining: &t\n  epochs: 0x10\n  batch_size: 1_0\n  lr_finder: no\n"
    "  limit_val_batches: .5\n  model_config: input\n  logger: {run_name: \"a b\"}\n"
    "dataset:\n  <<: &d {voxel_resolution: [4, 4, 4], cache: !!bool on}\n  cache_ram_gb: 1e-1\n"
    "  cache_dir: |\n    folder\naugmentations: ~\n",
    "base: &a [1, 2.5, .inf, 1:30, 0o7, 0b1]\nmore: [*a, *a]\n? key\n: !!str 3\n",
    "{'Metaparameters': {" SCORING ", 'nSamples': 2, 'Particles': 1e3, 'BinCount': 8, "
    "'MaxEnergy': 150000, 'JoinChannels': true, 'AngularResolution': '2 2', 'WorldMaterial': "
    "'Air', 'TracerAlgorithm': 'sampling'}, 'Parameters': [" DISTANCE
    "{'name': 'energy', 'values': [60000, 8e4]}, {'name': 'source_shape', 'value': 'rectangle'}, "
    "{'name': 'source_opening_angle', 'range': [[0.1, 0.1], [0.2, 0.3]]}, "
    "{'name': 'source_angle_phi', 'range': [0, 360]}], 'GeometryTransformations': {'patient': "
    "{'Translation': {'X': [-0.1, 0.1], 'Z': 0}, 'Rotation': {'Y': 0.5}, 'Scale': {'X': 1.1}}}}",
    "{'Metaparameters': {" SCORING ", 'Particles': 9}, 'Parameters': [" DISTANCE
    "{'name': 'tube_voltage_kv', 'value': 40}, {'name': 'filter_Al_mm', 'range': [2.5, 4.0]}, "
    "{'name': 'source_opening_angle', 'value': 8}]}",
    "{'Metaparameters': {" SCORING "}, 'Parameters': [" DISTANCE
    "{'name': 'source_spectra', 'value': 'input'}, {'name': 'source_opening_angle', 'value': 8}]}"};

static void save(json_t *tree) {
    rfnn_error error;
    REQUIRE(rfnn_document_save_json(fuzz_seed_path(), tree, &error));
    json_decref(tree);
}

void fuzz_write_seeds(rfnn_arena *arena) {
    rfnn_error error;
    json_t *tree = NULL;
    for (size_t t = 0; t < RFNN_COUNT(texts); t++)
        fuzz_seed_text(fuzz_json(texts[t], arena));
    for (size_t m = 0; fuzz_models[m]; m++) {
        rfnn_model_config model;
        fuzz_seed_text(fuzz_json(fuzz_models[m], arena));
        REQUIRE(fuzz_model_config(fuzz_models[m], arena, &model, &error) &&
                rfnn_model_config_to_tree(&model, &tree, &error));
        save(tree);
    }
    rfnn_train_config training;
    REQUIRE(rfnn_train_config_load(NULL, NULL, arena, &training, &error) &&
            rfnn_train_config_to_tree(&training, &tree, &error));
    save(tree);
}

/* A run keeps its settings as a tree, and must be able to resume from that. */
static void read_training(rfnn_arena *arena) {
    rfnn_error error;
    rfnn_train_config config;
    json_t *tree = NULL;
    if (ACCEPTED(rfnn_train_config_load(FUZZ_FILE, NULL, arena, &config, &error)))
        REQUIRE(rfnn_train_config_to_tree(&config, &tree, &error) &&
                rfnn_train_config_from_tree(tree, arena, &config, &error));
    json_decref(tree);
}

static void read_model(rfnn_arena *arena) {
    rfnn_error error;
    rfnn_model_config config;
    if (!ACCEPTED(rfnn_model_config_load(FUZZ_FILE, arena, &config, &error)))
        return;
    json_t *tree = NULL;
    REQUIRE(rfnn_model_config_to_tree(&config, &tree, &error) &&
            rfnn_model_config_from_tree(tree, arena, &(rfnn_model_config){0}, &error));
    json_decref(tree);

    rfnn_signature signature;
    ACCEPTED(fuzz_network(&config, arena, &signature, &(rfnn_graph *){NULL}, &error));
    const rfnn_export_options options = {.box_m = {1, 1, 1},
                                         .distance_m = {0.6F, 0.8F},
                                         .cone_deg = {6, 9},
                                         .translation_in_metres = true};
    const rfnn_net net = {rfnn_graph_new(arena), 0};
    if (config.architecture->upstream)
        ACCEPTED(rfnn_upstream_signature(&config, NULL, &options, arena, &signature, &error) &&
                 rfnn_build_imported(&config, &signature, net, &error));
}

static void read_definition(rfnn_arena *arena) {
    rfnn_error error;
    rfnn_plan plan;
    rfnn_field_job exposure;
    ACCEPTED(rfnn_definition_read_ranges(FUZZ_FILE, &(rfnn_ranges){0}, &error));
    ACCEPTED(rfnn_plan_read(FUZZ_FILE, NULL, arena, &plan, &error) &&
             rfnn_plan_draw(&plan, 1, 0, arena, &exposure, &error) &&
             rfnn_field_job_check(&exposure, arena, &(bool){false}, &error));
}

/* Simulates a few photons with every input at the top of its range, and then that field again. */
static void read_scene(rfnn_arena *arena) {
    rfnn_error error;
    rfnn_scene *scene;
    if (!ACCEPTED(rfnn_scene_open(FUZZ_FILE ".yaml", NULL, &scene, &error)))
        return;
    rfnn_named_value values[RFNN_MAX_SCENE_INPUTS];
    for (size_t i = 0; i < scene->input_count; i++)
        values[i] = (rfnn_named_value){scene->inputs[i].name, scene->inputs[i].range.max};
    rfnn_simulation simulation = {.beam = {.direction = {0, 0, -1},
                                           .distance_m = 0.7F,
                                           .collimation = RFNN_COLLIMATION_CONE,
                                           .opening = {8},
                                           .spectrum = {(float[]){1}, 1, 6e4F, 1},
                                           .values = values,
                                           .value_count = scene->input_count},
                                  .grid = {{2, 2, 2}, {0.5F, 0.5F, 0.5F}},
                                  .particles = 10};
    rfnn_scene_layout *layout = NULL;
    ACCEPTED(rfnn_scene_lay_out(scene, &simulation.beam, &layout, &error));
    rfnn_scene_layout_free(layout);
    rfnn_bytes bytes;
    ACCEPTED(rfnn_scene_encode(scene, arena, &bytes, &error) &&
             rfnn_scene_decode(bytes, arena, &(rfnn_scene *){NULL}, &error));
    const rfnn_simulate_options options = {.threads = 1};
    rfnn_field *field = NULL, *again = NULL;
    if (ACCEPTED(rfnn_simulate_field(scene, &simulation, &options, &field, &error))) {
        simulation.like = field;
        REQUIRE(rfnn_simulate_field(scene, &simulation, &options, &again, &error));
    }
    rfnn_field_close(again);
    rfnn_field_close(field);
    rfnn_scene_close(scene);
}

void fuzz_run(rfnn_bytes input, rfnn_arena *arena) {
    (void)input;
    read_training(arena);
    read_model(arena);
    read_definition(arena);
    read_scene(arena);
}
