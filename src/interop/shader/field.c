/* A model as a function of a position. What varies only with the beam is worked out on the CPU, and
 * reaches the shader in a block of floats. */
#include "interop/shader/shader.h"

#include "base/file.h"
#include "base/hash.h"
#include "graph/passes.h"
#include "runtime/predictor.h"
#include "runtime/world.h"

#include <float.h>

/* The block begins with a stamp of the model, how far from the box's middle a place may lie, and
 * the map from the world to the box. */
enum { STAMP, REACH, ORIGIN, ROWS = ORIGIN + 3, BEAM_VALUES = ROWS + 9 };

static const char preface[] =
    "// An X-ray field, exported by rfnn " RFNN_VERSION ". Before including this, define\n"
    "//   @_BLOCK(i)      float i of the block that rfnn_shader_fill_block makes for the beam\n"
    "// and if you like\n"
    "//   @_WEIGHT(i)     float i of @.weights, to read them from a buffer\n"
    "//   @_NO_ANSWER     the result outside the box, for dose in and beside solids, and for\n"
    "//                   the block or weights of another model; by default NaN\n"
    "//   @_FILL_SOLIDS   to give dose a value there too; it means nothing\n"
    "//   @_LOOP          an attribute for the network's loops\n"
    "// Each function takes a position in the block's world. @_evaluate gives a @_values;\n"
    "// @_flux and the like give one member of it.\n";

static bool is_given(const rfnn_shader *s, const rfnn_model_info *info, int output) {
    return output == RFNN_PORT_SOLID ||
           (info->output_floats[output] && (output < RFNN_OUTPUT_FLUENCE || !s->info.dose_refusal));
}

static const char *member_of(int output) {
    return output == RFNN_PORT_SOLID ? "solid" : rfnn_output_name(output);
}

static void put_type(rfnn_shader *s, const rfnn_model_info *info) {
    static const char *const meanings[][2] = {
        {"relative", "photons into a voxel of the training size, per primary photon"},
        {"each energy bin's share", "each energy bin's share"},
        {"", "1/cm^2"},
        {"relative", "Gy"},
        {"", "H*(10), Sv"},
        {"", "the relative standard error of the dose"},
        {"1 where a solid leaves no dose, else 0", "1 where a solid leaves no dose, else 0"}};
    char stamp[RFNN_LITERAL_BYTES];
    PUT(s, "#ifndef @_BLOCK\n#error Define @_BLOCK(i) before including this file.\n#endif\n"
           "#ifndef @_NO_ANSWER\n#define @_NO_ANSWER " NAN_TEXT "\n#endif\n");
    PUT(s, "#define @_BLOCK_FLOATS %zu\n#define @_BINS %d\n#define @_STAMP %s\n",
        s->info.block_floats, info->output_floats[RFNN_OUTPUT_SPECTRUM],
        rfnn_literal(s->stamp, stamp));
    PUT(s, "struct @_values {\n");
    for (int output = 0; output <= RFNN_PORT_SOLID; output++)
        if (is_given(s, info, output))
            PUT(s, "    float %s%s; // %s\n", member_of(output),
                output == RFNN_OUTPUT_SPECTRUM ? "[@_BINS]" : "", meanings[output][info->absolute]);
    PUT(s, "};\n");
}

static void put_placing(rfnn_shader *s) {
    PUT(s, "// From 0 to 1 across the model's box.\nrfnn_vector @_place(rfnn_vector position) {\n");
    PUT(s,
        "rfnn_vector p = position - rfnn_vector(@_BLOCK(%du), @_BLOCK(%du), @_BLOCK(%du));\n"
        "return 0.5f + rfnn_vector(",
        ORIGIN, ORIGIN + 1, ORIGIN + 2);
    for (int at = ROWS; at < BEAM_VALUES; at += 3)
        PUT(s, "%s\n    p.x * @_BLOCK(%du) + p.y * @_BLOCK(%du) + p.z * @_BLOCK(%du)",
            at == ROWS ? "" : ",", at, at + 1, at + 2);
    PUT(s,
        ");\n}\n// Whether the model has an answer there, but for solids.\n"
        "bool @_covers(rfnn_vector position) {\n"
        "rfnn_vector p = abs(@_place(position) - 0.5f);\n"
        "return @_BLOCK(%du) == @_STAMP && @_WEIGHT(0u) == @_STAMP && "
        "max(p.x, max(p.y, p.z)) <= @_BLOCK(%du);\n}\n",
        STAMP, REACH);
}

/* The end of @_evaluate, and the functions for its members. */
static void put_answers(rfnn_shader *s, const rfnn_model_info *info) {
    PUT(s, "bool covered = @_covers(position);\n");
    if (s->has_loops)
        PUT(s, "if (!@_loops_ran(rfnn_bits_of(@_BLOCK(%du)))) covered = false;\n", ORIGIN);
    PUT(s, "bool dosed = covered;\n#ifndef @_FILL_SOLIDS\n"
           "dosed = covered && result.solid == 0.0f;\n#endif\n");
    for (int output = 0; output < RFNN_OUTPUT_COUNT; output++)
        for (int e = 0; is_given(s, info, output) && e < info->output_floats[output]; e++) {
            const char *member = output == RFNN_OUTPUT_SPECTRUM
                                     ? rfnn_string_format(&s->functions, "spectrum[%d]", e)
                                     : member_of(output);
            PUT(s, "result.%s = %s ? result.%s : @_NO_ANSWER;\n", member,
                output < RFNN_OUTPUT_FLUENCE ? "covered" : "dosed", member);
        }
    PUT(s, "return result;\n}\n");
    for (int output = 0; output <= RFNN_PORT_SOLID; output++)
        if (is_given(s, info, output) && output != RFNN_OUTPUT_SPECTRUM)
            PUT(s, "float @_%s(rfnn_vector position) { return @_evaluate(position).%s; }\n",
                member_of(output), member_of(output));
    if (is_given(s, info, RFNN_OUTPUT_SPECTRUM))
        PUT(s, "void @_spectrum(rfnn_vector position, out float shares[@_BINS]) {\n"
               "shares = @_evaluate(position).spectrum;\n}\n");
}

typedef struct export_job {
    rfnn_shader *shader;
    rfnn_bytes package;
    rfnn_predictor_options options;
} export_job;

/* The values of the beam that the points read. */
typedef struct block_layout {
    rfnn_address *addresses; /* [node_count] */
    rfnn_value *values;      /* in the block's order */
    int count;
    size_t end;
    uint64_t hash;
} block_layout;

static void add_to_block(rfnn_shader *s, const rfnn_graph *graph, rfnn_value v, block_layout *c) {
    const rfnn_node *node = &graph->nodes[v];
    if (rfnn_stage_of(node) != RFNN_STAGE_BEFORE || node->op == RFNN_OP_TENSOR ||
        c->addresses[v].open)
        return;
    c->addresses[v] =
        (rfnn_address){rfnn_string_format(&s->functions, "@_BLOCK((%zuu + ", c->end), "))", 0};
    c->values[c->count++] = v;
    c->end += node->width;
    c->hash = rfnn_hash_word(rfnn_hash_word(rfnn_hash_word(c->hash, v), node->op), node->width);
}

/* The stamp is a hash of the package, the air, the version of rfnn and the block's layout. */
static bool lay_out_block(const export_job *m, const rfnn_model *model, const rfnn_graph *graph,
                          block_layout *c) {
    const size_t air_bytes = sizeof(double) * model->air.count;
    *c = (block_layout){RFNN_NEW(graph->arena, rfnn_address, graph->node_count),
                        RFNN_NEW(graph->arena, rfnn_value, graph->node_count), 0, BEAM_VALUES,
                        rfnn_hash_bytes(RFNN_HASH_START, m->package.data, m->package.size)};
    if (!c->addresses || !c->values)
        return false;
    c->hash = rfnn_hash_bytes(c->hash, model->air.values, air_bytes);
    c->hash = rfnn_hash_bytes(c->hash, model->air.energies_ev, air_bytes);
    c->hash = rfnn_hash_bytes(c->hash, RFNN_VERSION, sizeof RFNN_VERSION);
    for (const rfnn_node *node = graph->nodes; node < graph->nodes + graph->node_count; node++)
        for (int i = 0; rfnn_stage_of(node) == RFNN_STAGE_POINTS && i < node->input_count; i++)
            add_to_block(m->shader, graph, node->inputs[i], c);
    for (int p = 0; p < graph->output_count; p++)
        add_to_block(m->shader, graph, graph->outputs[p].value, c);
    m->shader->stamp = (float)((c->hash >> 41) + 1);
    m->shader->info.block_floats = rfnn_round_up(c->end, 4);
    return true;
}

static bool put_functions(rfnn_shader *s, const rfnn_model_info *info, const rfnn_graph *graph,
                          rfnn_address *addresses, rfnn_error *error) {
    rfnn_weight_table table = rfnn_weight_table_new(graph, false, graph->arena);
    const rfnn_row_job job = {.graph = graph,
                              .stage = RFNN_STAGE_POINTS,
                              .addresses = addresses,
                              .weights = &table,
                              .constants = {"@_WEIGHT(", ")", 0}};
    rfnn_weight_table_words(&table, &s->stamp, 1); /* so that stale weights are noticed too */
    rfnn_writeback writebacks[RFNN_MAX_PORTS];
    size_t count = 0;
    for (int output = 0; output <= RFNN_PORT_SOLID; output++) {
        const bool wide = output == RFNN_OUTPUT_SPECTRUM;
        const rfnn_address member = {
            rfnn_string_format(&s->functions, "result.%s%s", member_of(output), wide ? "[" : ""),
            wide ? "]" : NULL, 0};
        if (is_given(s, info, output))
            writebacks[count++] =
                (rfnn_writeback){member, graph->outputs[output].value, .needed_by = 1};
    }
    addresses[graph->inputs[RFNN_PORT_POSITION].value] = (rfnn_address){"place[", "]", 0};
    s->preface = preface;
    put_type(s, info);
    put_placing(s);
    PUT(s, "@_values @_evaluate(rfnn_vector position) {\n@_values result;\n"
           "rfnn_vector place = @_place(position);\n");
    if (!rfnn_shader_put_rows(s, job, writebacks, count, error))
        return false;
    put_answers(s, info);
    s->info.weights =
        rfnn_arena_copy(&s->arena, table.constants, table.constant_count, sizeof(float));
    s->info.weight_count = table.constant_count;
    return s->info.weights || RFNN_FAIL_MEMORY(error);
}

static bool export_and_compile(rfnn_model *model, const rfnn_graph *linked, const void *context,
                               rfnn_error *error) {
    const export_job *m = context;
    const rfnn_model_info *info = &model->signature.info;
    if (!info->per_point)
        return RFNN_FAIL(
            error, RFNN_ERROR_UNSUPPORTED,
            "a U-Net works out whole volumes, so it is no function of a point; predict "
            "it into a 3D image and sample that, or train a BeamNet");
    if (!(info->box_m[0] > 0))
        return RFNN_FAIL(error, RFNN_ERROR_UNSUPPORTED,
                         "the package does not state its box, so it cannot take positions");
    rfnn_error refusal;
    if (!rfnn_check_dose(info, rfnn_leniency_of(&m->options), &refusal)) {
        m->shader->info.dose_refusal = rfnn_arena_format(&m->shader->arena, "%s", refusal.message);
        if (!m->shader->info.dose_refusal)
            return RFNN_FAIL_MEMORY(error);
    }
    rfnn_graph without_lobes = *linked;
    without_lobes.output_count = RFNN_PORT_LOBES;
    rfnn_graph *graph = rfnn_graph_copy(&without_lobes);
    block_layout c;
    if (!rfnn_graph_check(graph, error) ||
        !(lay_out_block(m, model, graph, &c) || RFNN_FAIL_MEMORY(error)) ||
        !put_functions(m->shader, info, graph, c.addresses, error))
        return false;
    graph->output_count = 0;
    rfnn_output(graph, "block", rfnn_concat(graph, c.values, c.count), false);
    model->backend = &rfnn_cpu_backend;
    return model->backend->compile(rfnn_graph_optimise(graph),
                                   &(rfnn_processor){.backend = model->backend}, &model->arena,
                                   &model->program, error);
}

bool rfnn_shader_open_memory(const void *bytes, size_t size, const rfnn_shader_options *options,
                             rfnn_shader **shader, rfnn_error *error) {
    const rfnn_shader_options chosen = options ? *options : (rfnn_shader_options){0};
    export_job m = {
        .package = {bytes, size},
        .options = {.threads = 1, .extrapolate = chosen.extrapolate, .insist = chosen.insist}};
    if (chosen.half || chosen.loss)
        return RFNN_FAIL(error, RFNN_ERROR_ARGUMENT,
                         "half precision and a loss are for a module's shader, not a model's");
    if (!rfnn_shader_begin(&chosen, "field", &m.shader, error))
        return false;
    rfnn_shader *s = m.shader;
    const bool ok =
        rfnn_model_load(m.package,
                        &(rfnn_model_options){.allocator = chosen.allocator, .air = chosen.air},
                        export_and_compile, &m, &s->model, error) &&
        rfnn_predictor_create(s->model, &m.options, &s->predictor, error);
    s->info.model = ok ? rfnn_model_get_info(s->model) : NULL;
    return rfnn_shader_finish(s, ok, shader, error);
}

bool rfnn_shader_open(const char *path, const rfnn_shader_options *options, rfnn_shader **shader,
                      rfnn_error *error) {
    rfnn_bytes bytes, owned;
    if (!rfnn_package_read(path, &bytes, &owned, error))
        return false;
    const bool opened = rfnn_shader_open_memory(bytes.data, bytes.size, options, shader, error);
    rfnn_file_free(&owned);
    return opened || RFNN_FAIL_IN(error, "%s", path);
}

bool rfnn_shader_fill_block(rfnn_shader *s, const rfnn_shader_scene *scene, float *block,
                            size_t capacity, rfnn_error *error) {
    if (!s->model || !scene->beam)
        return RFNN_FAIL(error, RFNN_ERROR_ARGUMENT, "a block needs a model's shader, and a beam");
    if (capacity < s->info.block_floats)
        return RFNN_FAIL(error, RFNN_ERROR_ARGUMENT, "the block needs room for %zu floats, not %zu",
                         s->info.block_floats, capacity);
    rfnn_predictor *p = s->predictor;
    rfnn_affine box;
    if (!rfnn_affine_to_box(scene->world, s->info.model->box_m, &box, error) ||
        !(scene->has_dap ? rfnn_predictor_set_exposure(p, scene->beam, scene->dap_gy_cm2, error)
                         : rfnn_predictor_set_beam(p, scene->beam, error)))
        return false;
    if (is_given(s, s->info.model, RFNN_OUTPUT_AIR_KERMA) &&
        !rfnn_predictor_check_output(p, RFNN_OUTPUT_AIR_KERMA, error))
        return false;
    memset(block, 0, sizeof(float) * s->info.block_floats);
    block[STAMP] = s->stamp;
    block[REACH] = p->leaves_box ? FLT_MAX : RFNN_BOX_REACH;
    for (int i = 0; i < 9; i++) {
        block[ORIGIN + i / 3] = (float)box.origin[i / 3];
        block[ROWS + i] = (float)box.rows[i / 3][i % 3];
    }
    rfnn_work work = rfnn_predictor_work(p);
    work.outputs[0] = block + BEAM_VALUES;
    return s->model->backend->run(p->session, &work, error);
}
