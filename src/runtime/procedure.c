/* The dose of many exposures. */
#include "rfnn/procedure.h"

#include "rfnn/lists.h"
#include "runtime/predictor.h"

#include <stdio.h>

rfnn_exposure_name rfnn_procedure_name_exposure(const rfnn_procedure *procedure, size_t index,
                                                bool with_file) {
    const rfnn_procedure *part = procedure->part_count ? procedure->parts : procedure;
    for (; procedure->part_count && index >= part->count; part++)
        index -= part->count;
    const rfnn_beams_file *list = part->list;
    rfnn_exposure_name name;
    int used = 0;
    if (list && list->name && with_file)
        used = snprintf(name.text, sizeof name.text, "%.700s: ", list->name);
    else if (part != procedure)
        used = snprintf(name.text, sizeof name.text, "procedure %d, ",
                        (int)(part - procedure->parts) + 1);
    if (list && list->name)
        snprintf(name.text + used, sizeof name.text - used, "%s %d",
                 list->rows[index].event ? "event" : "line", list->rows[index].line);
    else
        snprintf(name.text + used, sizeof name.text - used, "exposure %zu", index);
    return name;
}

bool rfnn_procedure_blame(const rfnn_procedure *procedure, size_t index, rfnn_error *error) {
    return (procedure->list || procedure->count > 1) &&
           RFNN_FAIL_IN(error, "%s", rfnn_procedure_name_exposure(procedure, index, true).text);
}

bool rfnn_procedure_report(const rfnn_procedure *procedure, size_t done, size_t every,
                           bool (*progress)(void *user, size_t done, size_t total), void *user,
                           rfnn_error *error) {
    return !progress || (every && done % every) || progress(user, done, procedure->count) ||
           RFNN_FAIL(error, RFNN_ERROR_INTERRUPTED, "stopped after %zu of %zu exposures", done,
                     procedure->count);
}

typedef struct procedure_run {
    rfnn_predictor predictor; /* a fork of the caller's */
    const rfnn_procedure_request *request;
    size_t places;
    /* [places] each, for the outputs that are summed. */
    float *latest[RFNN_OUTPUT_COUNT];
    double *sums[RFNN_OUTPUT_COUNT];
} procedure_run;

static bool allocate_sum(procedure_run *run, rfnn_output_kind output, rfnn_arena *arena,
                         rfnn_error *error) {
    run->latest[output] = RFNN_NEW(arena, float, run->places);
    run->sums[output] = RFNN_NEW(arena, double, run->places);
    return (run->latest[output] && run->sums[output]) || RFNN_FAIL_MEMORY(error);
}

static size_t row_floats(const procedure_run *run, rfnn_output_kind output) {
    return run->places * rfnn_predictor_info(&run->predictor)->output_floats[output];
}

static bool prepare_output(procedure_run *run, rfnn_output_kind output, size_t exposures,
                           rfnn_arena *arena, rfnn_error *error) {
    const rfnn_buffer buffer = run->request->outputs[output];
    const char *name = rfnn_output_name(output);
    if (output < RFNN_OUTPUT_FLUENCE && !run->request->one_by_one)
        return RFNN_FAIL(error, RFNN_ERROR_ARGUMENT,
                         "%s belongs to one beam; of a procedure, ask for fluence or dose", name);
    if (!rfnn_predictor_check_output(&run->predictor, output, error) ||
        !rfnn_check_on_host(run->predictor.model, buffer.data, "buffer", error) ||
        !rfnn_binding_check(&(rfnn_binding){.buffer = buffer},
                            run->request->one_by_one ? exposures : 1, row_floats(run, output), name,
                            "output", error))
        return false;
    return run->request->one_by_one || allocate_sum(run, output, arena, error);
}

/* Errors are relative to the air kerma, so that is summed whether or not it is asked for. */
static bool prepare_weights(procedure_run *run, rfnn_arena *arena, rfnn_error *error) {
    return !run->sums[RFNN_OUTPUT_ERROR] || run->sums[RFNN_OUTPUT_AIR_KERMA] ||
           allocate_sum(run, RFNN_OUTPUT_AIR_KERMA, arena, error);
}

/* A model errs alike in similar exposures, so its errors add up linearly. */
static void add_latest(procedure_run *run) {
    for (size_t at = 0; run->sums[RFNN_OUTPUT_ERROR] && at < run->places; at++)
        run->latest[RFNN_OUTPUT_ERROR][at] *= run->latest[RFNN_OUTPUT_AIR_KERMA][at];
    for (int output = 0; output < RFNN_OUTPUT_COUNT; output++)
        for (size_t at = 0; run->sums[output] && at < run->places; at++)
            run->sums[output][at] += run->latest[output][at];
}

static void write_sums(procedure_run *run) {
    for (size_t at = 0; run->sums[RFNN_OUTPUT_ERROR] && at < run->places; at++)
        if (run->sums[RFNN_OUTPUT_AIR_KERMA][at] > 0)
            run->sums[RFNN_OUTPUT_ERROR][at] /= run->sums[RFNN_OUTPUT_AIR_KERMA][at];
    for (int output = 0; output < RFNN_OUTPUT_COUNT; output++) {
        float *results = run->request->outputs[output].data;
        for (size_t at = 0; results && run->sums[output] && at < run->places; at++)
            results[at] = (float)run->sums[output][at];
    }
}

static void bind_row(procedure_run *run, size_t index) {
    for (int output = 0; output < RFNN_OUTPUT_COUNT; output++) {
        const size_t floats = row_floats(run, output);
        float *rows = run->request->outputs[output].data;
        float *row = rows && run->request->one_by_one ? rows + index * floats : run->latest[output];
        run->predictor.outputs[output].buffer = (rfnn_buffer){row, sizeof(float) * floats};
    }
}

static bool predict_all(procedure_run *run, const rfnn_procedure *procedure, rfnn_error *error) {
    const rfnn_procedure_request *request = run->request;
    rfnn_predictor *p = &run->predictor;
    for (size_t i = 0; i < procedure->count; i++) {
        const rfnn_exposure *exposure = &procedure->exposures[i];
        bind_row(run, i);
        if (!(request->per_primary
                  ? rfnn_predictor_set_beam(p, &exposure->beam, error)
                  : rfnn_predictor_set_exposure(p, &exposure->beam, exposure->dap_gy_cm2, error)))
            return rfnn_procedure_blame(procedure, i, error);
        if (!(request->positions_m ? rfnn_predictor_run_points(p, request->positions_m, run->places,
                                                               RFNN_POSITION_METRES, error)
                                   : rfnn_predictor_run(p, error)))
            return false;
        add_latest(run);
        if (!rfnn_procedure_report(procedure, i + 1, request->progress_every, request->progress,
                                   request->user, error))
            return false;
    }
    write_sums(run);
    return true;
}

bool rfnn_predict_procedure(rfnn_predictor *predictor, const rfnn_procedure *procedure,
                            const rfnn_procedure_request *request, rfnn_error *error) {
    procedure_run run = {.predictor = rfnn_predictor_fork(predictor),
                         .request = request,
                         .places = request->positions_m
                                       ? request->position_count
                                       : rfnn_voxel_count(predictor->lattice.counts)};
    rfnn_arena arena = {.allocator = predictor->arena.allocator};
    bool done = RFNN_CHECK_RESERVED(request, error);
    for (int output = 0; done && output < RFNN_OUTPUT_COUNT; output++)
        if (request->outputs[output].data)
            done = prepare_output(&run, output, procedure->count, &arena, error);
    done = done && prepare_weights(&run, &arena, error) && predict_all(&run, procedure, error);
    rfnn_arena_release(&arena);
    return done;
}
