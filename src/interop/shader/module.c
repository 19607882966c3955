/* A module as functions of one sample: forward, backward, and both through a loss. */
#include "interop/shader/shader.h"

#include "graph/passes.h"
#include "modules/module.h"

enum { X, TARGET, DY };    /* a graph's inputs */
enum { Y, OBJECTIVE, DX }; /* and its outputs */

typedef enum function { FORWARD, BACKWARD, TRAIN } function;

static const char preface[] =
    "// A module, exported by rfnn " RFNN_VERSION ". Before including this, you may define\n"
    "//   @_BUFFER          where @.weights lies: in GLSL as `binding = 0`, and in HLSL as\n"
    "//                     the name of your ByteAddressBuffer\n"
    "//   @_TRAINING        to train. That buffer is then written, and has @_STATE_FLOATS floats\n"
    "//   @_LOSSES          likewise, a buffer to sum losses in\n"
    "//   @_COMPONENTS      the length of the arrays of losses, up to 128\n"
    "//   @_FLOAT_ATOMICS   if the device has them\n"
    "//   @_NO_SUBGROUPS    if it has none, or outside a compute shader\n"
    "//   @_COOPERATIVE     to multiply an export in half precision by cooperative vectors\n"
    "//   @_AUTODIFF        in a .slang file, for @_apply and @_module, which bwd_diff takes\n"
    "//   @_LOOP            an attribute for the network's loops\n"
    "// or, in place of a buffer and training,\n"
    "//   @_WEIGHT(i)                 weight i, row-major\n"
    "//   @_ADD_GRADIENT(i, amount)   a statement that adds to weight i's gradient, atomically\n"
    "// @_forward gives the outputs y. @_backward takes dy, your objective's derivatives by\n"
    "// them; it gives those by the inputs as dx, and adds those by the weights. If there is a "
    "loss,\n"
    "// @_train does both for a target. Then call @_update for each i below @_WEIGHTS, in a\n"
    "// pass of its own.\n";

typedef struct export_job {
    rfnn_shader *shader;
    const rfnn_module *loss; /* may be NULL */
    rfnn_weight_table constants, halves;
    bool half;
} export_job;

/* Its one output is the function's result. A sample counts as a beam, so that nothing is summed
 * over points. */
static const rfnn_graph *graph_of(const export_job *job, function kind) {
    const rfnn_module *module = job->shader->module;
    const rfnn_module_info *info = &module->info;
    rfnn_graph *g = rfnn_graph_new(job->constants.arena);
    if (!g)
        return NULL;
    const int targets = kind == TRAIN ? job->loss->info.targets : RFNN_MAX(info->targets, 1);
    const rfnn_value x = rfnn_input(g, "x", info->inputs,
                                    RFNN_RATE_BEAM | (kind == BACKWARD ? RFNN_RATE_WEIGHTS : 0));
    const rfnn_value target = rfnn_input(g, "target", targets, RFNN_RATE_BEAM);
    const rfnn_value dy = rfnn_input(g, "dy", info->outputs, RFNN_RATE_BEAM);
    rfnn_value y = rfnn_module_splice(module, "", (rfnn_value[]){x, target}, g);
    if (kind == TRAIN)
        y = rfnn_module_splice(job->loss, NULL, (rfnn_value[]){y, target}, g);
    rfnn_output(g, "y", y, false);
    if (kind == FORWARD)
        return rfnn_graph_optimise(g);
    rfnn_output(g, "objective", rfnn_sum(g, kind == TRAIN ? y : rfnn_mul(g, y, dy)), false);
    g = rfnn_graph_differentiate(g, OBJECTIVE);
    if (rfnn_graph_check(g, NULL)) {
        g->outputs[0] = g->outputs[kind == TRAIN ? Y : DX];
        g->output_count = 1;
    }
    return g;
}

/* Adds the statements of a function, which write `result`. */
static bool put_body(export_job *job, const rfnn_graph *graph, const char *result,
                     rfnn_error *error) {
    if (!graph)
        return RFNN_FAIL_MEMORY(error);
    if (!rfnn_graph_check(graph, error))
        return false;
    rfnn_weight_table_turn_to(&job->constants, graph);
    rfnn_address *addresses = RFNN_NEW(graph->arena, rfnn_address, graph->node_count);
    if (!addresses)
        return RFNN_FAIL_MEMORY(error);
    static const char *const names[] = {[X] = "x[", [TARGET] = "target[", [DY] = "dy["};
    for (int p = X; p <= DY; p++)
        addresses[graph->inputs[p].value] = (rfnn_address){names[p], "]", 0};
    const rfnn_row_job rows = {.graph = graph,
                               .stage = RFNN_STAGE_BEFORE,
                               .addresses = addresses,
                               .weights = &job->constants,
                               .halves = job->half ? &job->halves : NULL,
                               .parameters = {"@_WEIGHT(", ")", 0},
                               .constants = {"@_CONSTANT(", ")", 0},
                               .gradient = {"@_ADD_GRADIENT(", ", ", 0},
                               .table_gradient = {"@_ADD_TABLE_GRADIENT(", ", ", 0}};
    rfnn_writeback writeback = {{result, "]", 0}, graph->outputs[0].value, .needed_by = 1};
    return rfnn_shader_put_rows(job->shader, rows, &writeback, 1, error);
}

/* Ends a block that sets an array to NaN. It has no loop, since that would be cut short too. */
static void put_nans(rfnn_shader *s, const char *array, int count) {
    PUT(s, "float none = " NAN_TEXT ";\n");
    for (int i = 0; i < count; i++)
        PUT(s, "%s[%d] = none;\n", array, i);
    PUT(s, "}\n");
}

/* Gives the graph of the backward function. */
static bool put_functions(export_job *job, const rfnn_graph **backward, rfnn_error *error) {
    rfnn_shader *s = job->shader;
    const rfnn_module_info *info = &s->module->info;
    const char *target = info->targets ? "float target[@_TARGETS], " : "";
    PUT(s, "void @_forward(float x[@_INPUTS], %sout float y[@_OUTPUTS]) {\n", target);
    if (!put_body(job, graph_of(job, FORWARD), "y[", error))
        return false;
    if (s->has_loops) {
        PUT(s, "if (!@_loops_ran(rfnn_bits_of(y[0]))) {\n");
        put_nans(s, "y", info->outputs);
    }
    PUT(s,
        "}\nvoid @_backward(float x[@_INPUTS], %sfloat dy[@_OUTPUTS], out float dx[@_INPUTS]) {\n"
        "#ifdef @_TRAINING\n@_begin_step(0u);\n#endif\n",
        target);
    *backward = graph_of(job, BACKWARD);
    if (!put_body(job, *backward, "dx[", error))
        return false;
    PUT(s, "#ifdef @_TRAINING\nif (!@_end_sample()) {\n#else\nif (%s) {\n%s#endif\n",
        s->has_loops ? "!@_loops_ran(rfnn_bits_of(dx[0]))" : "false",
        info->weight_count ? "@_ADD_GRADIENT(0u, " NAN_TEXT ");\n" : "");
    put_nans(s, "dx", info->inputs);
    PUT(s, "}\n");
    if (job->loss) {
        PUT(s, "#ifdef @_TRAINING\nvoid @_train(float x[@_INPUTS], float target[@_TARGETS], out "
               "float components[@_COMPONENTS]) {\n@_begin_step(1u);\n@_zero(components);\n");
        if (!put_body(job, graph_of(job, TRAIN), "components[", error))
            return false;
        PUT(s, "if (!@_end_sample()) components[0] = " NAN_TEXT ";\n}\n#endif\n");
    }
    if (!info->targets)
        PUT(s, "$generics\n");
    return true;
}

static void define_widths(const export_job *job) {
    rfnn_shader *s = job->shader;
    const rfnn_module_info *info = &s->module->info, *loss = job->loss ? &job->loss->info : info;
    DEFINE(
        s,
        "#define @_INPUTS %d\n#define @_OUTPUTS %d\n#define @_TARGETS %d\n#define @_WEIGHTS %zu\n",
        info->inputs, info->outputs, loss->targets, info->weight_count);
    const int least = job->loss ? loss->outputs : 1;
    DEFINE(s,
           "#ifndef @_COMPONENTS\n#define @_COMPONENTS %d\n#elif @_COMPONENTS < %d || @_COMPONENTS "
           "> %d\n#error @_COMPONENTS must be from %d to %d.\n#endif\n",
           RFNN_MIN(loss->outputs, RFNN_MAX_LOSS_COMPONENTS), least, RFNN_MAX_LOSS_COMPONENTS,
           least, RFNN_MAX_LOSS_COMPONENTS);
}

static bool fill(export_job *job, rfnn_error *error) {
    rfnn_shader *s = job->shader;
    const rfnn_graph *backward;
    if (!put_functions(job, &backward, error))
        return false;
    const rfnn_graph *trained = rfnn_module_trained_tensors(s->module, backward, backward->arena);
    s->preface = preface;
    s->constant_count = job->constants.constant_count;
    s->constants =
        rfnn_arena_copy(&s->arena, job->constants.constants, s->constant_count, sizeof(float));
    if (!trained || !s->constants || job->halves.failed)
        return RFNN_FAIL_MEMORY(error);
    if (job->half && !job->halves.panel_count)
        return RFNN_FAIL(error, RFNN_ERROR_ARGUMENT,
                         "half precision is for dense layers of 16 or more inputs and outputs, "
                         "whose largest weight is from 0.001 to 1000, and it has none");
    define_widths(job);
    return rfnn_shader_define_state(s, &job->halves, trained, error);
}

static bool check_loss(const rfnn_module *module, const rfnn_module *loss, rfnn_error *error) {
    return (!module->info.targets ||
            RFNN_FAIL(error, RFNN_ERROR_ARGUMENT, "it is a loss, so it takes no other")) &&
           rfnn_module_check_loss(module, loss, error);
}

bool rfnn_shader_of_module(const rfnn_module *module, const rfnn_shader_options *options,
                           rfnn_shader **shader, rfnn_error *error) {
    const rfnn_shader_options chosen = options ? *options : (rfnn_shader_options){0};
    rfnn_shader *s;
    if (!rfnn_shader_begin(&chosen, "network", &s, error))
        return false;
    s->from_buffer |= chosen.half || chosen.loss;
    rfnn_arena scratch = {.allocator = chosen.allocator};
    export_job job = {.shader = s,
                      .loss = chosen.loss,
                      .constants = rfnn_weight_table_new(module->graph, false, &scratch),
                      .halves = rfnn_weight_table_new(module->graph, true, &scratch),
                      .half = chosen.half};
    const bool ok = rfnn_module_clone(module, chosen.allocator, &s->module, error) &&
                    (((!job.loss || check_loss(module, job.loss, error)) && fill(&job, error)) ||
                     RFNN_FAIL_IN(error, "module \"%s\"", module->info.name));
    rfnn_arena_release(&scratch);
    return rfnn_shader_finish(s, ok, shader, error);
}
