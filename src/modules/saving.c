/* A saved module (docs/guide/modules.md): its graph, with operators by name; for a checkpoint
 * Adam's steps and moments; then a checksum. Version 1 has no checkpoints and nothing frozen. */
#include "base/hash.h"
#include "formats/bytes.h"
#include "formats/onnx/onnx.h"
#include "graph/operator.h"
#include "graph/passes.h"
#include "modules/module.h"

#include <math.h>
#include <string.h>

#define MAGIC "RFNM"
enum { VERSION = 2, SIGNATURE_BYTES = 8, CHECKSUM_BYTES = 8 };
enum { IS_TABLE = 1, IS_FROZEN = 2 }; /* a tensor's flags */

static void put_integers(rfnn_byte_writer *out, const int *values, int count) {
    rfnn_write_unsigned(out, 4, count);
    for (int i = 0; i < count; i++)
        rfnn_write_unsigned(out, 4, values[i]);
}

static void put_tensor(rfnn_byte_writer *out, const rfnn_tensor *tensor) {
    rfnn_write_string(out, tensor->name);
    rfnn_write_unsigned(out, 1,
                        (tensor->is_table ? IS_TABLE : 0) | (tensor->is_frozen ? IS_FROZEN : 0));
    rfnn_write_unsigned(out, 4, tensor->rank == 2 ? tensor->rows : 0);
    rfnn_write_unsigned(out, 4, tensor->columns);
    for (size_t i = 0; i < (size_t)tensor->rows * tensor->columns; i++)
        rfnn_write_float(out, tensor->data[i]);
}

static void put_node(rfnn_byte_writer *out, const rfnn_graph *graph, const rfnn_node *node) {
    rfnn_write_string(out, rfnn_operator_of(node->op)->name);
    put_integers(out, node->inputs, node->input_count);
    put_integers(out, node->indices, rfnn_index_count(graph, node));
    rfnn_write_unsigned(out, 4, node->matrix.tensor);
    rfnn_write_unsigned(out, 4, node->group);
    rfnn_write_float(out, node->epsilon);
}

static void put_module(rfnn_byte_writer *out, const rfnn_module *module) {
    const rfnn_graph *graph = module->graph;
    rfnn_write_bytes(out, MAGIC, 4);
    rfnn_write_unsigned(out, 4, VERSION);
    rfnn_write_string(out, module->info.name);
    rfnn_write_unsigned(out, 4, module->info.inputs);
    rfnn_write_unsigned(out, 4, module->info.targets);
    rfnn_write_unsigned(out, 4, graph->tensor_count - 1);
    for (int t = 1; t < graph->tensor_count; t++)
        put_tensor(out, &graph->tensors[t]);
    const rfnn_value first = 1 + graph->input_count; /* the ports come first */
    rfnn_write_unsigned(out, 4, graph->node_count - first);
    for (rfnn_value v = first; v < graph->node_count; v++)
        put_node(out, graph, &graph->nodes[v]);
    rfnn_write_unsigned(out, 4, graph->outputs[0].value);
    if (module->moments)
        rfnn_write_unsigned(out, 8, module->info.optimiser_steps);
    for (size_t i = 0; module->moments && i < 2 * graph->weight_count; i++)
        rfnn_write_float(out, module->moments[i]);
    rfnn_write_unsigned(out, CHECKSUM_BYTES,
                        out->data ? rfnn_hash_bytes(RFNN_HASH_START, out->data, out->size) : 0);
}

bool rfnn_module_save_memory(const rfnn_module *module, void *bytes, size_t capacity, size_t *size,
                             rfnn_error *error) {
    rfnn_byte_writer measured = {0};
    put_module(&measured, module);
    if (bytes && capacity < measured.size)
        return RFNN_FAIL(error, RFNN_ERROR_ARGUMENT, "module \"%s\" needs %zu bytes, not %zu",
                         module->info.name, measured.size, capacity);
    if (bytes)
        put_module(&(rfnn_byte_writer){.data = bytes}, module);
    *size = measured.size;
    return true;
}

bool rfnn_module_save(const rfnn_module *module, const char *path, rfnn_error *error) {
    rfnn_byte_writer out = {0};
    put_module(&out, module);
    rfnn_arena scratch = {.allocator = module->arena.allocator};
    out = (rfnn_byte_writer){.data = RFNN_NEW(&scratch, uint8_t, out.size)};
    if (!out.data)
        return RFNN_FAIL_MEMORY(error);
    put_module(&out, module);
    const bool written = rfnn_file_write(path, out.data, out.size, error);
    rfnn_arena_release(&scratch);
    return written;
}

/* A number past INT_MAX is -1, which nothing accepts. */
static int take_int(rfnn_byte_reader *in, const char *what) {
    const uint64_t value = rfnn_read_unsigned(in, 4, what);
    return value <= INT32_MAX ? (int)value : -1;
}

static const int *take_integers(rfnn_byte_reader *in, int *count) {
    size_t stated;
    int *values = rfnn_read_list(in, 4, sizeof *values, &stated, "an operator");
    for (size_t i = 0; i < stated; i++)
        values[i] = take_int(in, "an operator");
    *count = (int)RFNN_MIN(stated, RFNN_MAX_WIDTH + 1);
    return stated ? values : NULL;
}

static void take_tensor(rfnn_byte_reader *in, rfnn_graph *graph) {
    const char *name = rfnn_read_string(in, "a tensor");
    const uint64_t flags = rfnn_read_unsigned(in, 1, "a tensor");
    const int rows = take_int(in, "a tensor"), columns = take_int(in, "a tensor");
    const uint64_t count = (uint64_t)RFNN_MAX(rows, 1) * (uint64_t)RFNN_MAX(columns, 0);
    if (!rfnn_read_check_size(in, count * sizeof(float), "a tensor"))
        return;
    const rfnn_tensor_id id = (flags & IS_TABLE ? rfnn_table_new : rfnn_tensor_new)(
        graph, *name ? name : NULL, rows, columns);
    if (id)
        graph->tensors[id].is_frozen = flags & IS_FROZEN;
    for (size_t i = 0; id && i < count; i++)
        graph->tensors[id].data[i] = rfnn_read_float(in, "a tensor");
}

/* Of those that a module can have. */
static rfnn_op operator_named(const char *name) {
    for (rfnn_op op = 0; op < RFNN_OP_COUNT; op++) {
        const bool within_a_row =
            op >= RFNN_OP_TENSOR && op <= RFNN_OP_LINEAR && op != RFNN_OP_SCATTER;
        if ((within_a_row || op == RFNN_OP_LOOKUP) && strcmp(rfnn_operator_of(op)->name, name) == 0)
            return op;
    }
    return RFNN_OP_NONE;
}

static void take_node(rfnn_byte_reader *in, rfnn_graph *graph) {
    const char *name = rfnn_read_string(in, "an operator");
    rfnn_node node = {.op = operator_named(name)};
    node.inputs = take_integers(in, &node.input_count);
    node.indices = take_integers(in, &node.width);
    node.matrix.tensor = take_int(in, "an operator");
    node.group = take_int(in, "an operator");
    node.epsilon = rfnn_read_float(in, "an operator");
    if (rfnn_read_failed(in))
        return;
    const bool has_tensor =
        node.op == RFNN_OP_TENSOR || node.op == RFNN_OP_LINEAR || node.op == RFNN_OP_LOOKUP;
    if (!node.op || has_tensor != (node.matrix.tensor > 0) ||
        node.matrix.tensor >= graph->tensor_count ||
        (node.op == RFNN_OP_GATHER) != (node.width > 0)) {
        rfnn_graph_fail(graph, RFNN_ERROR_FORMAT,
                        "its operator \"%.40s\" is damaged, or needs a newer rfnn", name);
        return;
    }
    if (node.op == RFNN_OP_LINEAR)
        node.matrix.columns = graph->tensors[node.matrix.tensor].columns;
    rfnn_graph_add(graph, node);
}

static void take_each(rfnn_byte_reader *in, rfnn_graph *graph,
                      void (*take)(rfnn_byte_reader *, rfnn_graph *)) {
    const uint64_t count = rfnn_read_unsigned(in, 4, "a count");
    if (count > RFNN_MAX_NODES)
        rfnn_graph_fail(graph, RFNN_ERROR_FORMAT, "it is past the limit of %d operators or tensors",
                        RFNN_MAX_NODES);
    for (uint64_t i = 0; i < count && !rfnn_read_failed(in) && rfnn_graph_check(graph, NULL); i++)
        take(in, graph);
}

static void take_moments(rfnn_byte_reader *in, rfnn_module *module) {
    const size_t count = module->graph->weight_count;
    module->info.optimiser_steps = rfnn_read_unsigned(in, 8, "Adam's steps");
    if (!rfnn_read_check_size(in, count * sizeof(float[2]), "Adam's moments"))
        return;
    float *moments = rfnn_graph_allocate(module->graph, count, sizeof(float[2]));
    bool is_sound = module->info.optimiser_steps > 0;
    for (size_t i = 0; moments && i < 2 * count; i++) {
        moments[i] = rfnn_read_float(in, "Adam's moments");
        is_sound = is_sound && isfinite(moments[i]) && (i < count || moments[i] >= 0);
    }
    if (!is_sound)
        rfnn_graph_fail(module->graph, RFNN_ERROR_FORMAT, "Adam's moments are damaged");
    module->moments = moments;
}

static rfnn_value compose_saved(rfnn_builder *builder, const void *context) {
    rfnn_byte_reader in = *(const rfnn_byte_reader *)context;
    rfnn_graph *graph = builder->net.graph;
    take_each(&in, graph, take_tensor);
    take_each(&in, graph, take_node);
    const rfnn_value output = take_int(&in, "the output");
    if (in.at < in.end && rfnn_graph_check(graph, NULL))
        take_moments(&in, builder->module);
    if (rfnn_read_failed(&in))
        return rfnn_graph_fail(graph, in.error.status, "%s", in.error.message);
    if (output < 1 || output >= graph->node_count || in.at != in.end)
        return rfnn_graph_fail(graph, RFNN_ERROR_FORMAT, "its output is damaged");
    return output;
}

static bool check_start(rfnn_bytes start, rfnn_error *error) {
    return (start.size >= SIGNATURE_BYTES + CHECKSUM_BYTES && memcmp(start.data, MAGIC, 4) == 0) ||
           RFNN_FAIL(error, RFNN_ERROR_FORMAT,
                     "is not a saved module, which begins with \"" MAGIC "\"");
}

static bool check_envelope(const uint8_t *data, size_t size, rfnn_error *error) {
    if (!check_start((rfnn_bytes){data, size}, error))
        return false;
    rfnn_byte_reader in = {data, 4, .end = size};
    const int version = take_int(&in, "");
    if (version < 1 || version > VERSION)
        return RFNN_FAIL(
            error, RFNN_ERROR_UNSUPPORTED,
            "has version %d, but only 1 to %d are known: it is damaged or needs a newer rfnn",
            version, VERSION);
    in.at = size - CHECKSUM_BYTES;
    if (rfnn_read_unsigned(&in, CHECKSUM_BYTES, "") !=
        rfnn_hash_bytes(RFNN_HASH_START, data, size - CHECKSUM_BYTES))
        return RFNN_FAIL(error, RFNN_ERROR_FORMAT,
                         "its checksum is wrong: the module is cut short or damaged");
    return true;
}

bool rfnn_module_open_memory(const void *bytes, size_t size, const rfnn_module_options *options,
                             rfnn_module **module, rfnn_error *error) {
    if (!check_envelope(bytes, bytes ? size : 0, error))
        return false;
    rfnn_arena scratch = {.allocator = options ? options->allocator : (rfnn_allocator){0}};
    rfnn_byte_reader in = {bytes, SIGNATURE_BYTES, size - CHECKSUM_BYTES, .arena = &scratch};
    rfnn_module_plan plan = {.compose = compose_saved, .context = &in};
    plan.kind = rfnn_read_string(&in, "its name");
    plan.inputs = take_int(&in, "its widths");
    plan.targets = take_int(&in, "its widths");
    const bool opened = rfnn_read_failed(&in)
                            ? RFNN_FAIL(error, in.error.status, "%s", in.error.message)
                            : rfnn_module_make(plan, options, module, error);
    rfnn_arena_release(&scratch);
    return opened;
}

bool rfnn_module_open(const char *path, const rfnn_module_options *options, rfnn_module **module,
                      rfnn_error *error) {
    rfnn_bytes bytes;
    if (!rfnn_file_read_if(path, check_start, &bytes, error))
        return false;
    const bool opened = rfnn_module_open_memory(bytes.data, bytes.size, options, module, error);
    rfnn_file_free(&bytes);
    return opened || RFNN_FAIL_IN(error, "%s", path);
}

bool rfnn_module_export_onnx(const rfnn_module *module, const char *path, rfnn_error *error) {
    rfnn_arena scratch = {.allocator = module->arena.allocator};
    rfnn_graph source = *module->graph; /* a pass adds to its source's arena */
    source.arena = &scratch;
    const rfnn_graph *graph = rfnn_graph_optimise(&source);
    const rfnn_onnx_export_options options = {.name = module->info.name};
    rfnn_bytes bytes;
    const bool written = rfnn_graph_check(graph, error) &&
                         rfnn_onnx_export(graph, NULL, &options, &scratch, &bytes, error) &&
                         rfnn_file_write(path, bytes.data, bytes.size, error);
    rfnn_arena_release(&scratch);
    return written;
}
