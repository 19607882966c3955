#include "backends/checked.h"

#include "base/random.h"

#include <math.h>
#include <string.h>

/* A point at a sharp edge may differ by any amount for one rounding. */
enum { POINTS = 67, EXCUSED_POINTS = 2 };

static bool pose(const rfnn_graph *graph, const float *const *trial, rfnn_arena *arena,
                 rfnn_work *work) {
    rfnn_random random = rfnn_random_stream(0, "trial", 0);
    *work = (rfnn_work){.beams = 1, .points = POINTS};
    for (int p = 0; p < graph->input_count; p++) {
        const size_t count = (size_t)POINTS * rfnn_width(graph, graph->inputs[p].value);
        float *drawn = graph->inputs[p].per_point ? RFNN_NEW(arena, float, count) : NULL;
        for (size_t i = 0; drawn && i < count; i++)
            drawn[i] = (float)rfnn_random_uniform(&random);
        work->inputs[p] = graph->inputs[p].per_point ? drawn : trial[p];
        if (!work->inputs[p])
            return false;
    }
    return true;
}

static bool answer(const rfnn_graph *graph, const rfnn_backend *backend,
                   const rfnn_program *program, rfnn_work *work, rfnn_arena *arena,
                   rfnn_error *error) {
    static const rfnn_threads alone = {.count = 1};
    for (int p = 0; p < graph->output_count; p++) {
        if (!graph->outputs[p].per_point)
            continue;
        work->outputs[p] =
            RFNN_NEW(arena, float, POINTS *rfnn_width(graph, graph->outputs[p].value));
        if (!work->outputs[p])
            return RFNN_FAIL_MEMORY(error);
    }
    rfnn_session *session;
    return backend->open(program, 1, &alone, arena, &session, error) &&
           backend->run(session, work, error);
}

/* The index of a value that is off, if more points have one than are excused; else -1. */
static ptrdiff_t find_mismatch(const float *actual, const float *expected, size_t width,
                               float tolerance) {
    float peak = 0;
    for (size_t i = 0; i < POINTS * width; i++)
        peak = isfinite(expected[i]) ? fmaxf(peak, fabsf(expected[i])) : peak;
    for (size_t point = 0, off = 0; point < POINTS; point++)
        for (size_t i = point * width; i < (point + 1) * width; i++) {
            if (!isfinite(expected[i]) ||
                fabsf(actual[i] - expected[i]) <= tolerance * (fabsf(expected[i]) + peak / 10))
                continue;
            if (++off > EXCUSED_POINTS)
                return (ptrdiff_t)i;
            break;
        }
    return -1;
}

static bool is_halved(rfnn_program_info info) {
    return strcmp(info.kernels, "cooperative") == 0;
}

static bool compare(const rfnn_graph *graph, const rfnn_backend *backend,
                    const rfnn_program *program, const rfnn_work *expected, rfnn_arena *scratch,
                    rfnn_error *error) {
    const rfnn_program_info info = backend->describe(program);
    rfnn_work actual = *expected;
    if (!answer(graph, backend, program, &actual, scratch, error))
        return false;
    for (int p = 0; p < graph->output_count; p++) {
        const ptrdiff_t at = actual.outputs[p]
                                 ? find_mismatch(actual.outputs[p], expected->outputs[p],
                                                 rfnn_width(graph, graph->outputs[p].value),
                                                 is_halved(info) ? 2e-2F : 1e-3F)
                                 : -1;
        if (at >= 0)
            return RFNN_FAIL(error, RFNN_ERROR_NUMERIC,
                             "%s, with the %s kernels, gives %g for \"%s\" where the CPU gives %g; "
                             "%s, or use the CPU",
                             info.device, info.kernels, actual.outputs[p][at],
                             graph->outputs[p].name, expected->outputs[p][at],
                             is_halved(info) ? "choose the portable kernels" : "update its driver");
    }
    return true;
}

static bool check(const rfnn_graph *graph, rfnn_processor processor, const float *const *trial,
                  rfnn_arena *arena, rfnn_arena *scratch, rfnn_program **program,
                  rfnn_error *error) {
    const rfnn_backend *backend = processor.backend, *cpu = &rfnn_cpu_backend;
    rfnn_program *twin;
    rfnn_work expected;
    rfnn_error cause;
    if (!(pose(graph, trial, scratch, &expected) || RFNN_FAIL_MEMORY(error)) ||
        !cpu->compile(graph, &(rfnn_processor){.backend = cpu}, scratch, &twin, error) ||
        !answer(graph, cpu, twin, &expected, scratch, error))
        return false;
    if (compare(graph, backend, *program, &expected, scratch, &cause))
        return true;
    if (cause.status != RFNN_ERROR_NUMERIC || processor.kernels ||
        !is_halved(backend->describe(*program)))
        return RFNN_FAIL(error, cause.status, "%s", cause.message);
    processor.may_halve = false;
    return backend->compile(graph, &processor, arena, program, error) &&
           compare(graph, backend, *program, &expected, scratch, error);
}

bool rfnn_compile_checked(const rfnn_graph *graph, rfnn_processor processor,
                          const float *const *trial, rfnn_arena *arena, rfnn_program **program,
                          rfnn_error *error) {
    rfnn_arena scratch = {.allocator = arena->allocator};
    const bool sound =
        processor.backend->compile(graph, &processor, arena, program, error) &&
        (!processor.device || check(graph, processor, trial, arena, &scratch, program, error));
    rfnn_arena_release(&scratch);
    return sound;
}
