/* Making, copying, freezing and chaining modules. */
#include "modules/module.h"

#include "graph/operator.h"

#include <string.h>

static bool describe(rfnn_module *module, rfnn_error *error) {
    const rfnn_graph *graph = module->graph;
    rfnn_module_info *info = &module->info;
    rfnn_parameter_info *parameters =
        RFNN_NEW(&module->arena, rfnn_parameter_info, graph->tensor_count);
    if (!parameters)
        return RFNN_FAIL_MEMORY(error);
    for (int t = 1; t < graph->tensor_count; t++) {
        const rfnn_tensor *tensor = &graph->tensors[t];
        if (tensor->name)
            parameters[info->parameter_count++] = (rfnn_parameter_info){
                tensor->name, tensor->rows, tensor->columns, tensor->offset, tensor->is_frozen};
    }
    info->parameters = parameters;
    info->weight_count = graph->weight_count;
    info->outputs = rfnn_width(graph, graph->outputs[0].value);
    if (info->targets && info->outputs > RFNN_MAX_LOSS_COMPONENTS)
        return RFNN_FAIL(error, RFNN_ERROR_ARGUMENT,
                         "a loss has at most %d components, not %d: sum some of them",
                         RFNN_MAX_LOSS_COMPONENTS, info->outputs);
    return true;
}

static bool compose(rfnn_module *module, rfnn_module_plan plan, uint64_t seed, rfnn_error *error) {
    if (plan.inputs < 1 || plan.targets < 0 || RFNN_MAX(plan.inputs, plan.targets) > RFNN_MAX_WIDTH)
        return RFNN_FAIL(error, RFNN_ERROR_ARGUMENT,
                         "%d inputs and %d targets: a width must be from 1 to %d", plan.inputs,
                         plan.targets, RFNN_MAX_WIDTH);
    rfnn_graph *graph = module->graph = rfnn_graph_new(&module->arena);
    if (!graph || !module->info.name)
        return RFNN_FAIL_MEMORY(error);
    rfnn_builder builder = {.net = {graph, rfnn_random_stream(seed, module->info.name, 0).state},
                            .module = module};
    builder.input = rfnn_input(graph, "input", plan.inputs, RFNN_RATE_POINT);
    if (plan.targets)
        builder.target = rfnn_input(graph, "target", plan.targets, RFNN_RATE_POINT);
    rfnn_output(graph, "output", plan.compose(&builder, plan.context), true);
    return rfnn_graph_check(graph, error) && describe(module, error);
}

bool rfnn_module_make(rfnn_module_plan plan, const rfnn_module_options *options,
                      rfnn_module **module, rfnn_error *error) {
    const rfnn_module_options chosen = options ? *options : (rfnn_module_options){0};
    const char *name = chosen.name ? chosen.name : plan.kind;
    if (!RFNN_CHECK_RESERVED(options, error))
        return false;
    if (strlen(name) > RFNN_MAX_NAME)
        return RFNN_FAIL(error, RFNN_ERROR_ARGUMENT, "a module's name has at most %d bytes",
                         RFNN_MAX_NAME);
    rfnn_arena arena = {.allocator = chosen.allocator};
    rfnn_module *made = RFNN_NEW(&arena, rfnn_module, 1);
    if (!made)
        return RFNN_FAIL_MEMORY(error);
    *made = (rfnn_module){arena, .info = {.inputs = plan.inputs, .targets = plan.targets}};
    made->info.name = rfnn_arena_format(&made->arena, "%s", name);
    if (!compose(made, plan, chosen.seed, error)) {
        rfnn_module_close(made);
        return RFNN_FAIL_IN(error, "module \"%s\"", name);
    }
    *module = made;
    return true;
}

const rfnn_module_info *rfnn_module_get_info(const rfnn_module *module) {
    return &module->info;
}

void rfnn_module_close(rfnn_module *module) {
    if (module)
        rfnn_arena_release(&module->arena);
}

static rfnn_tensor_id copy_tensor(const rfnn_tensor *tensor, const char *prefix,
                                  rfnn_graph *graph) {
    const char *name = tensor->name && prefix
                           ? rfnn_name(&(rfnn_net){.graph = graph}, "%s%s", prefix, tensor->name)
                           : NULL;
    const rfnn_tensor_id copy = (tensor->is_table ? rfnn_table_new : rfnn_tensor_new)(
        graph, name, tensor->rank == 2 ? tensor->rows : 0, tensor->columns);
    if (!copy)
        return 0;
    memcpy(graph->tensors[copy].data, tensor->data, sizeof(float) * tensor->rows * tensor->columns);
    graph->tensors[copy].is_frozen = tensor->is_frozen;
    return copy;
}

rfnn_value rfnn_module_splice(const rfnn_module *module, const char *prefix,
                              const rfnn_value *inputs, rfnn_graph *graph) {
    const rfnn_graph *source = module->graph;
    int most_operands = 0;
    for (rfnn_value v = 1; v < source->node_count; v++)
        most_operands = RFNN_MAX(most_operands, source->nodes[v].input_count);
    rfnn_value *copies = rfnn_graph_allocate(graph, source->node_count, sizeof *copies);
    rfnn_value *operands = rfnn_graph_allocate(graph, most_operands, sizeof *operands);
    const int tensors_before = graph->tensor_count - 1;
    for (int t = 1; t < source->tensor_count; t++)
        copy_tensor(&source->tensors[t], prefix, graph);
    if (!copies || !operands)
        return 0;
    for (rfnn_value v = 1; v < source->node_count; v++) {
        rfnn_node node = source->nodes[v];
        for (int i = 0; i < node.input_count; i++)
            operands[i] = copies[node.inputs[i]];
        node.inputs = operands;
        node.matrix.tensor += node.matrix.tensor ? tensors_before : 0;
        copies[v] = node.op == RFNN_OP_INPUT ? inputs[node.port] : rfnn_graph_add(graph, node);
    }
    return copies[source->outputs[0].value];
}

typedef struct copy_job {
    const rfnn_module *source;
    rfnn_module_state state;
} copy_job;

static rfnn_value compose_copy(rfnn_builder *builder, const void *context) {
    const copy_job *job = context;
    rfnn_graph *graph = builder->net.graph;
    const rfnn_value output =
        rfnn_module_splice(job->source, "", (rfnn_value[]){builder->input, builder->target}, graph);
    for (int t = 1; output && job->state.weights && t < graph->tensor_count; t++) {
        const rfnn_tensor *tensor = &graph->tensors[t];
        if (tensor->name)
            memcpy(tensor->data, job->state.weights + tensor->offset,
                   sizeof(float) * tensor->rows * tensor->columns);
    }
    const size_t count = graph->weight_count;
    float *moments = job->state.steps ? rfnn_graph_allocate(graph, count, sizeof(float[2])) : NULL;
    if (output && moments) {
        memcpy(moments, job->state.first_moment, sizeof(float) * count);
        memcpy(moments + count, job->state.second_moment, sizeof(float) * count);
        builder->module->moments = moments;
        builder->module->info.optimiser_steps = job->state.steps;
    }
    return output;
}

bool rfnn_module_copy(const rfnn_module *module, rfnn_module_state state, rfnn_module **copy,
                      rfnn_error *error) {
    const rfnn_module_plan plan = {module->info.name, module->info.inputs, module->info.targets,
                                   compose_copy, &(copy_job){module, state}};
    return rfnn_module_make(plan, &(rfnn_module_options){.allocator = module->arena.allocator},
                            copy, error);
}

bool rfnn_module_clone(const rfnn_module *module, rfnn_allocator allocator, rfnn_module **copy,
                       rfnn_error *error) {
    rfnn_module source = *module;
    source.arena.allocator = allocator;
    const rfnn_module_state state = {
        .first_moment = module->moments,
        .second_moment = module->moments ? module->moments + module->info.weight_count : NULL,
        .steps = module->info.optimiser_steps};
    return rfnn_module_copy(&source, state, copy, error);
}

/* A graph that shares all with the module's but the list of tensors, which may be changed. */
static rfnn_graph *with_own_tensors(const rfnn_module *module, rfnn_arena *arena) {
    rfnn_graph *graph = rfnn_arena_copy(arena, module->graph, 1, sizeof *graph);
    if (!graph)
        return NULL;
    graph->tensors =
        rfnn_arena_copy(arena, graph->tensors, graph->tensor_count, sizeof *graph->tensors);
    return graph->tensors ? graph : NULL;
}

static bool is_in_part(const char *name, const char *part) {
    const size_t length = part ? strlen(part) : 0;
    return name && (!part || (strncmp(name, part, length) == 0 &&
                              (name[length] == '.' || name[length] == '\0')));
}

bool rfnn_module_freeze(const rfnn_module *module, const char *part, bool frozen,
                        rfnn_module **copy, rfnn_error *error) {
    const rfnn_module_info *info = &module->info;
    bool found = !part;
    for (size_t p = 0; p < info->parameter_count; p++)
        found |= is_in_part(info->parameters[p].name, part);
    if (!found)
        return RFNN_FAIL(error, RFNN_ERROR_ARGUMENT,
                         "module \"%s\" has no parameter or part \"%.100s\"; its info lists the "
                         "parameters",
                         info->name, part);
    rfnn_arena scratch = {.allocator = module->arena.allocator};
    rfnn_module changed = *module;
    rfnn_graph *graph = changed.graph = with_own_tensors(module, &scratch);
    for (int t = 1; graph && t < graph->tensor_count; t++)
        if (is_in_part(graph->tensors[t].name, part))
            graph->tensors[t].is_frozen = frozen;
    const bool copied = (graph || RFNN_FAIL_MEMORY(error)) &&
                        rfnn_module_copy(&changed, (rfnn_module_state){0}, copy, error);
    rfnn_arena_release(&scratch);
    return copied;
}

const rfnn_graph *rfnn_module_trained_tensors(const rfnn_module *module,
                                              const rfnn_graph *differentiated, rfnn_arena *arena) {
    rfnn_graph *graph = with_own_tensors(module, arena);
    for (int t = 1; graph && t < graph->tensor_count; t++)
        graph->tensors[t].is_frozen = true;
    for (rfnn_value v = 1; graph && v < differentiated->node_count; v++)
        if (rfnn_is_sink(differentiated->nodes[v].op))
            graph->tensors[differentiated->nodes[v].matrix.tensor].is_frozen = false;
    return graph;
}

bool rfnn_module_check_loss(const rfnn_module *module, const rfnn_module *loss, rfnn_error *error) {
    if (!loss->info.targets)
        return RFNN_FAIL(error, RFNN_ERROR_ARGUMENT, "\"%s\" is no loss: it takes no targets",
                         loss->info.name);
    return loss->info.inputs == module->info.outputs ||
           RFNN_FAIL(error, RFNN_ERROR_ARGUMENT, "it has %d outputs, but the loss \"%s\" is for %d",
                     module->info.outputs, loss->info.name, loss->info.inputs);
}

typedef struct chain {
    const rfnn_module *const *parts;
    size_t count;
} chain;

static rfnn_value compose_chain(rfnn_builder *builder, const void *context) {
    const chain *c = context;
    rfnn_graph *graph = builder->net.graph;
    rfnn_value x = builder->input;
    for (size_t p = 0; x && p < c->count; p++) {
        const rfnn_module_info *part = &c->parts[p]->info;
        if (part->targets)
            return RFNN_MISTAKE(graph,
                                "part %zu, \"%s\", is a loss; give it to "
                                "rfnn_network_create_training instead",
                                p, part->name);
        if (p && part->inputs != rfnn_width(graph, x))
            return RFNN_MISTAKE(graph,
                                "part %zu, \"%s\", has %d outputs, but part %zu, \"%s\", has "
                                "%d inputs",
                                p - 1, c->parts[p - 1]->info.name, rfnn_width(graph, x), p,
                                part->name, part->inputs);
        x = rfnn_module_splice(c->parts[p], rfnn_name(&builder->net, "%zu.", p), &x, graph);
    }
    return x;
}

bool rfnn_module_chain(const rfnn_module *const *parts, size_t count,
                       const rfnn_module_options *options, rfnn_module **module,
                       rfnn_error *error) {
    bool whole = parts && count;
    for (size_t p = 0; whole && p < count; p++)
        whole = parts[p];
    if (!whole)
        return RFNN_FAIL(error, RFNN_ERROR_ARGUMENT, "a chain needs parts, none of them NULL");
    const rfnn_module_plan plan = {"chain", parts[0]->info.inputs, 0, compose_chain,
                                   &(chain){parts, count}};
    return rfnn_module_make(plan, options, module, error);
}
