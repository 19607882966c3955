/* The buffer of a module's shader, in 32-bit words: the weights, row-major; any wide matrices again
 * as halves; and for training the gradient, Adam's two moments and some counters. */
#include "interop/shader/shader.h"

#include "base/float16.h"
#include "modules/module.h"

#include <string.h>

enum { STEPS_DONE, STEPS_BEGUN, SAMPLES, SKIPPED = SAMPLES + 2, COUNTERS };

typedef struct state_layout {
    size_t gradient, first_moments, second_moments, counters, end;
} state_layout;

static state_layout layout_of(const rfnn_shader *s) {
    const size_t first = s->info.weight_count, count = s->module->info.weight_count;
    return (state_layout){.gradient = first,
                          .first_moments = first + count,
                          .second_moments = first + 2 * count,
                          .counters = first + 3 * count,
                          .end = first + 3 * count + COUNTERS};
}

static void pack_halves(const rfnn_panel *panel, float *weights) {
    for (size_t o = 0; o < panel->outputs; o++)
        for (size_t i = 0; i < panel->inputs; i++) {
            const uint16_t half = rfnn_narrow_float16(
                weights[panel->source + o * panel->out_step + i * panel->in_step]);
            memcpy((char *)(weights + panel->at) + sizeof half * (o * panel->pitch + i), &half,
                   sizeof half);
        }
}

/* A function that tells whether weight i is trained, and if `of_matrices` also lies in one. */
static void define_test(rfnn_shader *s, const char *name, const rfnn_graph *trained,
                        bool of_matrices) {
    DEFINE(s, "bool @_%s(uint i) {\n    return false", name);
    for (int t = 1; t < trained->tensor_count; t++) {
        const rfnn_tensor *tensor = &trained->tensors[t];
        if (tensor->name && !tensor->is_frozen && (!of_matrices || rfnn_is_matrix(tensor)))
            DEFINE(s, " || i - %zuu < %zuu", tensor->offset,
                   (size_t)tensor->rows * tensor->columns);
    }
    DEFINE(s, ";\n}\n");
}

/* A panel is its matrix or, for the backward pass, that transposed. */
static void define_set_halves(rfnn_shader *s, const rfnn_weight_table *halves) {
    DEFINE(s, "void @_set_halves(uint i, float weight) {\n");
    for (size_t index = 0; index < halves->panel_count; index++) {
        const rfnn_panel *p = &halves->panels[index];
        DEFINE(s,
               "    if (i - %uu < %uu) @_set_half(%uu + (i - %uu) / %uu %% %uu * %uu + (i - %uu) / "
               "%uu %% %uu, weight);\n",
               p->source, p->outputs * p->inputs, 2 * p->at, p->source, p->out_step, p->outputs,
               p->pitch, p->source, p->in_step, p->inputs);
    }
    DEFINE(s, "}\n");
}

bool rfnn_shader_define_state(rfnn_shader *s, const rfnn_weight_table *halves,
                              const rfnn_graph *trained, rfnn_error *error) {
    s->info.weight_count = halves->panel_count ? halves->first_constant + halves->constant_count
                                               : s->module->info.weight_count;
    float *weights = RFNN_NEW(&s->arena, float, s->info.weight_count);
    if (!weights)
        return RFNN_FAIL_MEMORY(error);
    rfnn_graph_initial_weights(s->module->graph, weights);
    for (size_t p = 0; p < halves->panel_count; p++)
        pack_halves(&halves->panels[p], weights);
    s->info.weights = weights;
    const state_layout at = layout_of(s);
    s->info.state_floats = at.end;

    DEFINE(s, "#define @_STATE_FLOATS %zu\n", at.end);
    if (!s->from_buffer) /* straight-line code would have an atomic sum for each weight */
        DEFINE(s, "#ifdef @_TRAINING\n#error To train, export with from_buffer or with a "
                  "loss.\n#endif\n");
    DEFINE(s,
           "#if !defined(@_BUFFER) && (%d || defined(@_TRAINING))\n"
           "#error Define @_BUFFER before including this file.\n#endif\n$buffers\n%s",
           halves->panel_count > 0, rfnn_kernel_text("sums.inc"));
    if (halves->panel_count)
        DEFINE(s, "$halves\n%s", rfnn_kernel_text("halves.inc"));
    else
        DEFINE(s, "#ifdef @_COOPERATIVE\n#error @_COOPERATIVE needs an export in half "
                  "precision.\n#endif\n");
    DEFINE(s,
           "\n#ifdef @_TRAINING\n#define @_GRADIENT %zuu\n#define @_FIRST_MOMENTS %zuu\n"
           "#define @_SECOND_MOMENTS %zuu\n#define @_STEPS_DONE %zuu\n#define @_STEPS_BEGUN %zuu\n"
           "#define @_SAMPLES %zuu\n#define @_SKIPPED %zuu\n",
           at.gradient, at.first_moments, at.second_moments, at.counters + STEPS_DONE,
           at.counters + STEPS_BEGUN, at.counters + SAMPLES, at.counters + SKIPPED);
    define_test(s, "is_trained", trained, false);
    define_test(s, "decays", trained, true);
    define_set_halves(s, halves);
    DEFINE(s,
           "%s#else\n#ifndef @_ADD_GRADIENT\n#define @_ADD_GRADIENT(i, amount)\n#endif\n"
           "#define @_ADD_TABLE_GRADIENT(i, amount) @_ADD_GRADIENT(i, amount)\n#endif\n\n",
           rfnn_kernel_text("training.inc"));
    return true;
}

static bool check_state(const rfnn_shader *s, const float *state, size_t count, rfnn_error *error) {
    if (!s->module)
        return RFNN_FAIL(error, RFNN_ERROR_ARGUMENT, "only a module's shader can be trained");
    return (state && count >= s->info.state_floats) ||
           RFNN_FAIL(error, RFNN_ERROR_ARGUMENT, "the state has %zu floats, not %zu",
                     s->info.state_floats, state ? count : 0);
}

bool rfnn_shader_fill_state(const rfnn_shader *s, float *state, size_t capacity,
                            rfnn_error *error) {
    if (!check_state(s, state, capacity, error))
        return false;
    const state_layout at = layout_of(s);
    const rfnn_module *module = s->module;
    const uint32_t steps = RFNN_MIN(module->info.optimiser_steps, INT32_MAX);
    memcpy(state, s->info.weights, sizeof(float) * s->info.weight_count);
    memset(state + at.gradient, 0, sizeof(float) * (at.end - at.gradient));
    if (module->moments)
        memcpy(state + at.first_moments, module->moments,
               sizeof(float[2]) * module->info.weight_count);
    memcpy(state + at.counters + STEPS_DONE, &steps, sizeof steps);
    return true;
}

bool rfnn_shader_read_state(const rfnn_shader *s, const float *state, size_t count,
                            rfnn_module **checkpoint, rfnn_error *error) {
    if (!check_state(s, state, count, error))
        return false;
    const state_layout at = layout_of(s);
    uint32_t steps;
    memcpy(&steps, state + at.counters + STEPS_DONE, sizeof steps);
    const rfnn_module_state trained = {.weights = state,
                                       .first_moment = state + at.first_moments,
                                       .second_moment = state + at.second_moments,
                                       .steps = steps};
    return rfnn_module_copy(s->module, trained, checkpoint, error);
}
