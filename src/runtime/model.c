#include "runtime/model.h"

#include "backends/choice/choice.h"
#include "runtime/scene_model.h"
#include "signature/trust.h"

#include <math.h>

static bool adopt_air(const rfnn_coefficient_file *own, rfnn_model *model, rfnn_error *error) {
    model->air = rfnn_air_table_nist();
    if (!own)
        return true;
    const size_t rows = RFNN_MAX(own->rows, 0);
    model->air = (rfnn_air_table){
        rfnn_arena_copy(&model->arena, own->energy_ev, rows, sizeof(double)),
        rfnn_arena_copy(&model->arena, own->mu_en_cm2_g, rows, sizeof(double)), rows};
    return (model->air.energies_ev && model->air.values) || RFNN_FAIL_MEMORY(error);
}

bool rfnn_trial_input(const rfnn_signature *signature, rfnn_input_kind input, rfnn_arena *arena,
                      float **values, rfnn_error *error) {
    const int count = RFNN_MAX(rfnn_signature_width(signature, input), 1);
    *values = RFNN_NEW(arena, float, count);
    if (!*values)
        return RFNN_FAIL_MEMORY(error);
    if (input == RFNN_INPUT_LAYOUT && signature->scene)
        return rfnn_model_pose_trial(signature, arena, *values, error);
    for (int i = 0; i < count; i++)
        (*values)[i] = input == RFNN_INPUT_SPECTRUM    ? 1 / (float)count
                       : input == RFNN_INPUT_DIRECTION ? -sqrtf(1.0F / 3)
                                                       : 0.5F;
    return true;
}

/* Fills trial[ports] with a plausible row for each port but the position. */
static bool make_trial(const rfnn_signature *signature, rfnn_arena *arena, const float **trial,
                       rfnn_error *error) {
    static const rfnn_uniforms uniforms = {.scale = {1, 1, 1}, .primaries = 1};
    trial[RFNN_PORT_UNIFORMS] = uniforms.floats;
    for (int input = 0; input < RFNN_INPUT_COUNT; input++) {
        float *values;
        if (!rfnn_trial_input(signature, input, arena, &values, error))
            return false;
        trial[RFNN_PORT_BEAM + input] = values;
    }
    if (signature->info.domain.direction_count)
        trial[RFNN_PORT_BEAM + RFNN_INPUT_DIRECTION] = signature->info.domain.directions;
    return true;
}

static void adopt_program(rfnn_model *model, const rfnn_processor *processor) {
    rfnn_model_info *info = &model->signature.info;
    model->backend = processor->backend;
    model->device = processor->device;
    const rfnn_program_info program = model->backend->describe(model->program);
    info->backend = model->backend->name;
    info->kernels = program.kernels;
    info->device = program.device;
    info->multiply_adds = program.multiply_adds;
}

static bool compile_as_asked(rfnn_model *model, const rfnn_graph *graph, const void *context,
                             rfnn_error *error) {
    const rfnn_model_options *options = context;
    const float *trial[RFNN_MAX_PORTS] = {0};
    rfnn_processor processor;
    if (!rfnn_processor_find(options->backend, options->kernels, options->device, &model->arena,
                             &processor, error))
        return false;
    processor.may_use_fp16 = true;
    if (!make_trial(&model->signature, graph->arena, trial, error) ||
        !rfnn_compile_checked(graph, &processor, trial, &model->arena, &model->program, error))
        return false;
    adopt_program(model, &processor);
    return true;
}

static bool load_graphs(const rfnn_rf3m *package, const rfnn_model_options *options,
                        rfnn_model_compiler *compile, const void *context, rfnn_arena *scratch,
                        rfnn_model *model, rfnn_error *error) {
    const rfnn_processor ort = {.backend = rfnn_ort_backend_named(options->backend),
                                .kernels = options->kernels,
                                .device = options->device};
    rfnn_ort_subgraphs subgraphs = {0};
    rfnn_graph *graph;
    if (!rfnn_package_link(package, &model->signature, &model->air, ort.backend ? &subgraphs : NULL,
                           scratch, &graph, error))
        return false;
    if (!ort.backend)
        return compile(model, graph, context, error);
    if (!rfnn_ort_compile(graph, &subgraphs, &ort, options->cache_folder, &model->arena,
                          &model->program, error))
        return false;
    adopt_program(model, &ort);
    return true;
}

bool rfnn_model_load(rfnn_bytes bytes, const rfnn_model_options *options,
                     rfnn_model_compiler *compile, const void *context, rfnn_model **model,
                     rfnn_error *error) {
    rfnn_arena arena = {.allocator = options->allocator};
    rfnn_model *m = RFNN_NEW(&arena, rfnn_model, 1);
    if (!m)
        return RFNN_FAIL_MEMORY(error);
    m->arena = arena;

    rfnn_arena scratch = {.allocator = options->allocator};
    rfnn_rf3m package;
    bool loaded = rfnn_rf3m_parse(bytes, options->header_only, &m->arena, &package, error) &&
                  rfnn_signature_from_header(&package, &m->arena, &m->signature, error);
    if (loaded && !options->header_only)
        loaded = adopt_air(options->air, m, error) &&
                 load_graphs(&package, options, compile, context, &scratch, m, error) &&
                 rfnn_compile_zone_maps(m, &scratch, error);
    rfnn_arena_release(&scratch);
    if (loaded)
        *model = m;
    else
        rfnn_model_close(m);
    return loaded;
}

bool rfnn_model_open_memory(const void *bytes, size_t size, const rfnn_model_options *options,
                            rfnn_model **model, rfnn_error *error) {
    const rfnn_model_options chosen = options ? *options : (rfnn_model_options){0};
    return RFNN_CHECK_RESERVED(options, error) &&
           rfnn_model_load((rfnn_bytes){bytes, size}, &chosen, compile_as_asked, &chosen, model,
                           error);
}

bool rfnn_package_read(const char *path, rfnn_bytes *bytes, rfnn_bytes *owned, rfnn_error *error) {
    *owned = (rfnn_bytes){0};
    *bytes = rfnn_package_built_in(path);
    if (!bytes->data && !rfnn_file_read_if(path, rfnn_rf3m_check_start, owned, error))
        return false;
    *bytes = bytes->data ? *bytes : *owned;
    return true;
}

bool rfnn_model_open(const char *path, const rfnn_model_options *options, rfnn_model **model,
                     rfnn_error *error) {
    rfnn_bytes bytes, owned;
    if (!rfnn_package_read(path, &bytes, &owned, error))
        return false;
    const bool opened = rfnn_model_open_memory(bytes.data, bytes.size, options, model, error);
    rfnn_file_free(&owned);
    return opened || RFNN_FAIL_IN(error, "%s", path);
}

void rfnn_model_close(rfnn_model *model) {
    if (model)
        rfnn_arena_release(&model->arena);
}

const rfnn_model_info *rfnn_model_get_info(const rfnn_model *model) {
    return &model->signature.info;
}

rfnn_device *rfnn_model_get_device(const rfnn_model *model) {
    return model->device;
}

bool rfnn_model_check_dose(const rfnn_model *model, rfnn_error *error) {
    return rfnn_check_dose(&model->signature.info, RFNN_STRICT, error);
}

float rfnn_model_flux_scale(const rfnn_model *model, const float voxel_m[3]) {
    const rfnn_model_info *info = &model->signature.info;
    return info->absolute
               ? (float)(rfnn_face_area(voxel_m) / rfnn_face_area(info->training_voxel_m))
               : 1;
}

/* `layout` may be NULL. A model is shared between threads, so it has no working memory. */
static bool pose(const rfnn_model *model, const rfnn_beam *beam, float *layout, rfnn_error *error) {
    rfnn_arena arena = {.allocator = model->arena.allocator};
    rfnn_placed_solid *placed = RFNN_NEW(&arena, rfnn_placed_solid, model->signature.scene->count);
    const bool posed =
        (placed || RFNN_FAIL_MEMORY(error)) &&
        rfnn_model_pose(&model->signature, beam, RFNN_WAY_STEP_M, placed, layout, error);
    rfnn_arena_release(&arena);
    return posed;
}

bool rfnn_model_check_beam(const rfnn_model *model, const rfnn_beam *beam, rfnn_error *error) {
    const rfnn_signature *signature = &model->signature;
    rfnn_error cause;
    if (rfnn_signature_check_beam(signature, beam, false, &cause))
        return !signature->scene || pose(model, beam, NULL, error);
    if (signature->scene && cause.status == RFNN_ERROR_DOMAIN && !pose(model, beam, NULL, NULL))
        cause.status = RFNN_ERROR_UNSUPPORTED; /* extrapolating would not help */
    return RFNN_FAIL(error, cause.status, "%s", cause.message);
}

bool rfnn_model_normalise(const rfnn_model *model, const rfnn_beam *beam, rfnn_input_kind input,
                          bool extrapolate, float *values, size_t capacity, rfnn_error *error) {
    if ((size_t)input >= RFNN_INPUT_COUNT)
        return RFNN_FAIL(error, RFNN_ERROR_ARGUMENT, "%d is not an input", (int)input);
    const size_t needed = model->signature.info.input_floats[input];
    if (capacity < needed)
        return RFNN_FAIL(error, RFNN_ERROR_ARGUMENT,
                         "the %s needs room for %zu floats, but the buffer holds %zu",
                         rfnn_input_name(input), needed, capacity);
    if (input == RFNN_INPUT_LAYOUT && needed) {
        for (int part = 0; part < RFNN_INPUT_COUNT; part++)
            if (part != RFNN_INPUT_SPECTRUM &&
                !rfnn_signature_check(&model->signature, beam, part, extrapolate, error))
                return false;
        return pose(model, beam, values, error);
    }
    if (!rfnn_signature_check(&model->signature, beam, input, extrapolate, error))
        return false;
    rfnn_signature_normalise(&model->signature, beam, input, values);
    return true;
}
