/* Setting a predictor up: its grid, beam and buffers. */
#include "runtime/predictor.h"

#include "dose/dose.h"
#include "exposure/spectrum.h"

#include <math.h>
#include <string.h>

#define MAX_DAP_GY_CM2 1e12

static size_t beam_floats(const rfnn_model *model) {
    size_t floats = 0;
    for (int input = 0; input < RFNN_INPUT_COUNT; input++)
        floats += model->signature.info.input_floats[input];
    return floats;
}

bool rfnn_predictor_create(const rfnn_model *model, const rfnn_predictor_options *options,
                           rfnn_predictor **predictor, rfnn_error *error) {
    static const rfnn_threads one_thread = {.count = 1};
    const rfnn_predictor_options defaults = {0};
    options = options ? options : &defaults;
    if (!model->program)
        return RFNN_FAIL(error, RFNN_ERROR_ARGUMENT,
                         "the model was opened with header_only, so it cannot predict");
    rfnn_arena arena = {.allocator = model->arena.allocator};
    rfnn_predictor *p = RFNN_NEW(&arena, rfnn_predictor, 1);
    if (!p)
        return RFNN_FAIL_MEMORY(error);
    *p = (rfnn_predictor){.arena = arena,
                          .model = model,
                          .extrapolate = options->extrapolate,
                          .leniency = rfnn_leniency_of(options),
                          .fill_solids = options->fill_solids,
                          .way_step_m = RFNN_WAY_STEP_M,
                          .leaves_box = options->extrapolate && model->signature.info.per_point,
                          .uniforms = {.scale = {1, 1, 1}, .primaries = 1}};
    p->beam_inputs = RFNN_NEW(&p->arena, float, 2 * beam_floats(model));
    p->kerma_cache = RFNN_NEW(&p->arena, rfnn_kerma_cache, 1);
    const rfnn_scene *scene = model->signature.scene;
    p->placed = RFNN_NEW(&p->arena, rfnn_placed_solid, scene ? scene->count : 0);
    if (!RFNN_CHECK_RESERVED(options, error) ||
        !((p->beam_inputs && p->kerma_cache && p->placed) || RFNN_FAIL_MEMORY(error)) ||
        !rfnn_threads_start(options->threads, &options->jobs, &p->threads, error) ||
        !model->backend->open(model->program, 1, &p->threads, &p->arena, &p->session, error) ||
        (model->zone_maps && !rfnn_cpu_backend.open(model->zone_maps, 1, &one_thread, &p->arena,
                                                    &p->zone_session, error))) {
        rfnn_predictor_close(p);
        return false;
    }
    *predictor = p;
    return true;
}

bool rfnn_predictor_open(const char *path, const rfnn_predictor_options *options,
                         rfnn_predictor **predictor, rfnn_error *error) {
    rfnn_model *model;
    if (!rfnn_model_open(path, options ? &options->model : NULL, &model, error))
        return false;
    if (!rfnn_predictor_create(model, options, predictor, error)) {
        rfnn_model_close(model);
        return false;
    }
    (*predictor)->own_model = model;
    return true;
}

void rfnn_predictor_close(rfnn_predictor *predictor) {
    if (!predictor)
        return;
    rfnn_model *own_model = predictor->own_model; /* whose device outlasts the session */
    rfnn_threads_stop(&predictor->threads);
    rfnn_arena_release(&predictor->arena);
    rfnn_model_close(own_model);
}

rfnn_predictor rfnn_predictor_fork(const rfnn_predictor *predictor) {
    rfnn_predictor fork = *predictor;
    fork.beam_inputs += beam_floats(predictor->model);
    fork.tube_is_too_hard = fork.is_posed = false;
    memset(fork.outputs, 0, sizeof fork.outputs);
    return fork;
}

float *rfnn_predictor_layout(const rfnn_predictor *predictor) {
    _Static_assert(RFNN_INPUT_LAYOUT == RFNN_INPUT_COUNT - 1, "the layout is the last input");
    return predictor->beam_inputs + beam_floats(predictor->model) -
           rfnn_predictor_info(predictor)->input_floats[RFNN_INPUT_LAYOUT];
}

const rfnn_model *rfnn_predictor_get_model(const rfnn_predictor *predictor) {
    return predictor->model;
}

int rfnn_predictor_get_threads(const rfnn_predictor *predictor) {
    return predictor->threads.count;
}

static bool check_counts(const int counts[3], rfnn_error *error) {
    bool valid = true;
    for (int axis = 0; axis < 3; axis++)
        valid = valid && counts[axis] >= 1 && counts[axis] <= RFNN_MAX_GRID_COUNT;
    return (valid && rfnn_voxel_count(counts) <= RFNN_FIELD_MAX_VOXELS) ||
           RFNN_FAIL(error, RFNN_ERROR_ARGUMENT,
                     "a grid of %d x %d x %d is outside the limits of 1 to %d voxels a side and "
                     "%d in all",
                     counts[0], counts[1], counts[2], RFNN_MAX_GRID_COUNT, RFNN_FIELD_MAX_VOXELS);
}

/* `shares` are the edges of the grid's box over those of the model's. */
static void adopt_grid(rfnn_predictor *p, const int counts[3], const float shares[3]) {
    const bool on_nodes = rfnn_predictor_info(p)->on_nodes;
    float voxels_across = 0;
    for (int axis = 0; axis < 3; axis++) {
        p->lattice.counts[axis] = counts[axis];
        p->lattice.divisors[axis] = (float)RFNN_MAX(counts[axis] - on_nodes, 1);
        p->uniforms.scale[axis] = shares[axis];
        p->uniforms.shift[axis] = (1 - shares[axis]) / 2;
        voxels_across += (float)counts[axis] / shares[axis];
    }
    p->lattice.offset = on_nodes ? 0 : 0.5F;
    p->uniforms.voxel_share = 3 / voxels_across;
}

bool rfnn_predictor_set_grid(rfnn_predictor *predictor, const int counts[3], rfnn_error *error) {
    if (!check_counts(counts, error))
        return false;
    adopt_grid(predictor, counts, (float[]){1, 1, 1});
    return true;
}

bool rfnn_predictor_set_metric_grid(rfnn_predictor *predictor, const rfnn_field_grid *grid,
                                    rfnn_error *error) {
    const rfnn_model_info *info = rfnn_predictor_info(predictor);
    if (!check_counts(grid->counts, error))
        return false;
    float shares[3];
    for (int axis = 0; axis < 3; axis++) {
        const float edge_m = grid->voxel_m[axis] * (float)grid->counts[axis];
        const float box_m = info->box_m[axis];
        if (!(edge_m > 0 && isfinite(edge_m)))
            return RFNN_FAIL(error, RFNN_ERROR_ARGUMENT,
                             "a voxel's edge must be above 0 and finite");
        shares[axis] = box_m > 0 && fabsf(edge_m / box_m - 1) > 1e-4F ? edge_m / box_m : 1;
        if (shares[axis] > 1 && !predictor->leaves_box)
            return RFNN_FAIL(error, info->per_point ? RFNN_ERROR_DOMAIN : RFNN_ERROR_ARGUMENT,
                             "a box of %g m along %c is outside the model's domain, which is %g m",
                             edge_m, "xyz"[axis], box_m);
    }
    adopt_grid(predictor, grid->counts, shares);
    return true;
}

size_t rfnn_predictor_output_floats(const rfnn_predictor *predictor, rfnn_output_kind output) {
    if ((size_t)output >= RFNN_OUTPUT_COUNT)
        return 0;
    return rfnn_voxel_count(predictor->lattice.counts) *
           rfnn_predictor_info(predictor)->output_floats[output];
}

bool rfnn_binding_check(const rfnn_binding *binding, size_t rows, size_t width, const char *name,
                        const char *side, rfnn_error *error) {
    const rfnn_buffer buffer = binding->buffer;
    const size_t size = rfnn_storage_bytes(&binding->storage);
    if ((uintptr_t)buffer.data % size)
        return RFNN_FAIL(error, RFNN_ERROR_ARGUMENT, "the %s %s buffer is not aligned for floats",
                         name, side);
    return !buffer.data || !width || buffer.bytes / size / width >= rows ||
           RFNN_FAIL(error, RFNN_ERROR_ARGUMENT,
                     "the %s %s buffer is too small: it holds %zu bytes, and %zu floats need %zu",
                     name, side, buffer.bytes, rows * width, rows * width * size);
}

bool rfnn_predictor_store_input(rfnn_predictor *predictor, rfnn_input_kind input,
                                rfnn_binding binding, rfnn_error *error) {
    if ((size_t)input >= RFNN_INPUT_COUNT)
        return RFNN_FAIL(error, RFNN_ERROR_ARGUMENT, "%d is not an input", (int)input);
    if (!rfnn_binding_check(&binding, 1, rfnn_predictor_info(predictor)->input_floats[input],
                            rfnn_input_name(input), "input", error))
        return false;
    if (input == RFNN_INPUT_SPECTRUM)
        predictor->tube_is_too_hard = false;
    else
        predictor->is_posed = false;
    predictor->inputs[input] = binding;
    return true;
}

static float top_ev(const rfnn_model_info *info) {
    return info->energy.bin_width_ev * (float)info->energy.bins;
}

/* Dose is summed over the model's energy bins, so it is wrong for a tube that reaches above them.
 */
static bool is_too_hard(const rfnn_model_info *info, const rfnn_spectrum *tube) {
    float kept;
    return info->absolute && tube->bins && rfnn_spectrum_top_ev(tube) > top_ev(info) &&
           rfnn_spectrum_rebin(tube, 1, -top_ev(info), 2 * top_ev(info), &kept) > 0.01;
}

static bool refuse_hard_tube(const rfnn_model_info *info, rfnn_error *error) {
    return RFNN_FAIL(error, RFNN_ERROR_UNSUPPORTED,
                     "the tube's spectrum reaches above the model's energy bins, which end at "
                     "%.4g keV, so the dose would be wrong; train it on fields that reach higher",
                     top_ev(info) / 1000);
}

bool rfnn_predictor_check_output(const rfnn_predictor *predictor, rfnn_output_kind output,
                                 rfnn_error *error) {
    const rfnn_model_info *info = rfnn_predictor_info(predictor);
    if ((size_t)output >= RFNN_OUTPUT_COUNT)
        return RFNN_FAIL(error, RFNN_ERROR_ARGUMENT, "%d is not an output", (int)output);
    if (!info->output_floats[output])
        return RFNN_FAIL(
            error, RFNN_ERROR_ARGUMENT, "the model gives no %s%s", rfnn_output_name(output),
            !info->absolute               ? ": its flux is relative"
            : output == RFNN_OUTPUT_ERROR ? " for each place; one from 'rfnn train --scene' does"
            : output == RFNN_OUTPUT_AMBIENT_DOSE ? ": its energy bins reach above 600 keV"
                                                 : "");
    return output < RFNN_OUTPUT_FLUENCE ||
           (rfnn_check_dose(info, predictor->leniency, error) &&
            (!predictor->tube_is_too_hard || refuse_hard_tube(info, error)));
}

bool rfnn_predictor_store_output(rfnn_predictor *predictor, rfnn_output_kind output,
                                 rfnn_binding binding, rfnn_error *error) {
    if ((binding.buffer.data || (size_t)output >= RFNN_OUTPUT_COUNT) &&
        !rfnn_predictor_check_output(predictor, output, error))
        return false;
    if (!rfnn_binding_check(&binding, 0, 0, rfnn_output_name(output), "output", error))
        return false;
    predictor->outputs[output] = binding;
    return true;
}

bool rfnn_check_on_host(const rfnn_model *model, const void *data, const char *what,
                        rfnn_error *error) {
    return !data || !model->backend->is_remote || !model->backend->is_remote(model->device, data) ||
           RFNN_FAIL(
               error, RFNN_ERROR_ARGUMENT,
               "the %s is on a GPU, but this call takes the host's memory; rfnn/cuda.h has those "
               "that take a GPU's",
               what);
}

bool rfnn_predictor_bind_input(rfnn_predictor *predictor, rfnn_input_kind input, rfnn_buffer buffer,
                               rfnn_error *error) {
    return rfnn_check_on_host(predictor->model, buffer.data, "buffer", error) &&
           rfnn_predictor_store_input(predictor, input, (rfnn_binding){.buffer = buffer}, error);
}

bool rfnn_predictor_bind_output_as(rfnn_predictor *predictor, rfnn_output_kind output,
                                   rfnn_buffer buffer, rfnn_layout layout, rfnn_error *error) {
    return rfnn_check_on_host(predictor->model, buffer.data, "buffer", error) &&
           rfnn_predictor_store_output(predictor, output,
                                       (rfnn_binding){.buffer = buffer, .layout = layout}, error);
}

bool rfnn_predictor_bind_output(rfnn_predictor *predictor, rfnn_output_kind output,
                                rfnn_buffer buffer, rfnn_error *error) {
    return rfnn_predictor_bind_output_as(predictor, output, buffer, (rfnn_layout){0}, error);
}

bool rfnn_predictor_set_beam(rfnn_predictor *predictor, const rfnn_beam *beam, rfnn_error *error) {
    const rfnn_signature *signature = &predictor->model->signature;
    if (!rfnn_signature_check_beam(signature, beam, predictor->extrapolate, error))
        /* The model's own check fails too, and tells whether extrapolating would help. */
        return signature->scene && !predictor->extrapolate &&
               rfnn_model_check_beam(predictor->model, beam, error);
    const bool too_hard =
        predictor->leniency < RFNN_COMPARING && is_too_hard(&signature->info, &beam->spectrum);
    for (int output = RFNN_OUTPUT_FLUENCE; too_hard && output < RFNN_OUTPUT_COUNT; output++)
        if (predictor->outputs[output].buffer.data)
            return refuse_hard_tube(&signature->info, error);
    if (signature->scene &&
        !rfnn_model_pose(signature, beam, predictor->way_step_m, predictor->placed,
                         rfnn_predictor_layout(predictor), error))
        return false;
    predictor->is_posed = true;
    predictor->inputs[RFNN_INPUT_LAYOUT] = (rfnn_binding){0};
    float *values = predictor->beam_inputs;
    for (int input = 0; input < RFNN_INPUT_LAYOUT; input++) {
        rfnn_signature_normalise(signature, beam, input, values);
        predictor->inputs[input] = (rfnn_binding){.buffer.data = values};
        values += signature->info.input_floats[input];
    }
    predictor->tube_is_too_hard = too_hard;
    predictor->uniforms.primaries = 1;
    return true;
}

bool rfnn_predictor_set_exposure(rfnn_predictor *predictor, const rfnn_beam *beam,
                                 double dap_gy_cm2, rfnn_error *error) {
    const rfnn_model_info *info = rfnn_predictor_info(predictor);
    if (!info->absolute)
        return RFNN_FAIL(error, RFNN_ERROR_UNSUPPORTED,
                         "the model's flux is relative, so it cannot give a dose; train it with "
                         "rfnn, which keeps the scale");
    if (!beam->spectrum.bins)
        return RFNN_FAIL(error, RFNN_ERROR_ARGUMENT,
                         "a dose-area product needs the beam's spectrum to count the photons");
    if (!(dap_gy_cm2 >= 0 && dap_gy_cm2 <= MAX_DAP_GY_CM2))
        return RFNN_FAIL(error, RFNN_ERROR_ARGUMENT,
                         "a dose-area product of %g Gy cm^2 is not from 0 to %g", dap_gy_cm2,
                         MAX_DAP_GY_CM2);
    rfnn_beam whole = *beam; /* the number of photons depends on the opening, even a fixed one */
    rfnn_beam_complete(&whole, info);
    double per_gy_cm2;
    if (!rfnn_primaries_per_gy_cm2_cached(&predictor->model->air, &whole, predictor->kerma_cache,
                                          &per_gy_cm2, error) ||
        !rfnn_check_dose(info, predictor->leniency, error) ||
        (is_too_hard(info, &whole.spectrum) && !refuse_hard_tube(info, error)) ||
        !rfnn_predictor_set_beam(predictor, &whole, error))
        return false;
    predictor->uniforms.primaries = (float)(dap_gy_cm2 * per_gy_cm2);
    return true;
}
