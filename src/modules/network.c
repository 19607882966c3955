/* Compiling a module, and its forward pass. */
#include "modules/network.h"

#include "backends/choice/choice.h"
#include "graph/passes.h"

#include <math.h>

enum { USUAL_LOSS_SCALE = 128 };

static const rfnn_graph *graph_for(const rfnn_network *network, const rfnn_module *loss,
                                   rfnn_arena *arena) {
    rfnn_graph *graph = rfnn_graph_new(arena);
    if (!graph)
        return NULL;
    const rfnn_module *module = network->module;
    const rfnn_rate rate = RFNN_RATE_POINT | (network->input_gradients ? RFNN_RATE_WEIGHTS : 0);
    const rfnn_value inputs = rfnn_input(graph, "inputs", module->info.inputs, rate);
    const rfnn_value outputs = rfnn_module_splice(module, "", &inputs, graph);
    rfnn_output(graph, "outputs", outputs, true);
    if (!network->targets)
        return rfnn_graph_optimise(graph);
    for (int t = 1; !network->learning && t < graph->tensor_count; t++)
        graph->tensors[t].is_frozen = true;
    const rfnn_value targets = rfnn_input(graph, "targets", network->targets, RFNN_RATE_POINT);
    /* The derivative of outputs * targets by the outputs is the gradient that the caller gives. */
    const rfnn_value terms =
        loss ? rfnn_module_splice(loss, NULL, (rfnn_value[]){outputs, targets}, graph)
             : rfnn_mul(graph, outputs, targets);
    const rfnn_value totals = rfnn_unary(graph, RFNN_OP_TOTAL, terms);
    rfnn_output(graph, "objective", rfnn_scale(graph, rfnn_sum(graph, totals), network->loss_scale),
                false);
    rfnn_output(graph, "components", totals, false);
    graph = rfnn_graph_differentiate(graph, RFNN_MADE_OBJECTIVE);
    if (network->input_gradients && network->loss_scale != 1 && rfnn_graph_check(graph, NULL)) {
        rfnn_port *port = &graph->outputs[RFNN_MADE_INPUT_GRADIENTS];
        port->value = rfnn_scale(graph, port->value, 1 / network->loss_scale);
    }
    return graph;
}

static float or_default(float value, float fallback) {
    return value != 0 ? value : fallback;
}

/* The optimiser moves only what has a gradient in `graph`, so nothing else decays. */
static bool open_optimiser(rfnn_network *network, const rfnn_graph *graph,
                           const rfnn_network_training *training, rfnn_error *error) {
    const rfnn_module *module = network->module;
    const rfnn_graph *tensors = rfnn_module_trained_tensors(module, graph, &network->arena);
    const rfnn_optimiser_options options = {.beta1 = or_default(training->beta1, 0.9F),
                                            .beta2 = or_default(training->beta2, 0.999F),
                                            .epsilon = or_default(training->epsilon, 1e-8F),
                                            .weight_decay = training->weight_decay,
                                            .max_norm =
                                                or_default(training->max_gradient_norm, INFINITY),
                                            .threads = &network->threads};
    rfnn_optimiser *optimiser = &network->learning->optimiser;
    if (!(tensors || RFNN_FAIL_MEMORY(error)) ||
        !rfnn_optimiser_open(tensors, options, &network->arena, optimiser, error))
        return false;
    network->weights = optimiser->weights;
    if (module->moments) {
        const size_t count = module->info.weight_count;
        memcpy(optimiser->first_moment, module->moments, sizeof(float) * count);
        memcpy(optimiser->second_moment, module->moments + count, sizeof(float) * count);
        optimiser->steps = module->info.optimiser_steps;
    }
    return true;
}

/* `training` is NULL for inference. */
static bool compile(rfnn_network *network, const rfnn_network_training *training,
                    rfnn_network_options options, rfnn_error *error) {
    rfnn_processor processor;
    if (!rfnn_processor_find(options.backend, options.kernels, options.device, &network->arena,
                             &processor, error))
        return false;
    /* Only kernels that are asked for by name use halves. To the others the scale is no matter. */
    processor.scales_loss = processor.device && processor.kernels;
    network->loss_scale =
        processor.scales_loss ? or_default(options.loss_scale, USUAL_LOSS_SCALE) : 1;
    rfnn_arena scratch = {.allocator = network->arena.allocator};
    const rfnn_graph *graph = graph_for(network, training ? training->loss : NULL, &scratch);
    const bool compiled =
        rfnn_graph_check(graph, error) &&
        (!training || open_optimiser(network, graph, training, error)) &&
        rfnn_compile_checked(graph, &processor, NULL, &network->arena, &network->program, error);
    rfnn_arena_release(&scratch);
    network->backend = processor.backend;
    return compiled &&
           rfnn_threads_start(processor.device ? 1 : options.threads, &options.jobs,
                              &network->threads, error) &&
           network->backend->open(network->program, 1, &network->threads, &network->arena,
                                  &network->session, error);
}

static bool check_training(const rfnn_module *module, const rfnn_network_training *training,
                           rfnn_error *error) {
    bool has_free_parameter = false;
    for (size_t p = 0; p < module->info.parameter_count; p++)
        has_free_parameter |= !module->info.parameters[p].frozen;
    if (!has_free_parameter)
        return RFNN_FAIL(error, RFNN_ERROR_ARGUMENT, "it has no parameters to train%s",
                         module->info.parameter_count ? ": all are frozen" : "");
    if (training->loss && !rfnn_module_check_loss(module, training->loss, error))
        return false;
    const struct {
        const char *name;
        float value, limit;
    } settings[] = {{"learning_rate", training->learning_rate, INFINITY},
                    {"beta1", training->beta1, 1},
                    {"beta2", training->beta2, 1},
                    {"epsilon", training->epsilon, INFINITY},
                    {"weight_decay", training->weight_decay, INFINITY},
                    {"max_gradient_norm", training->max_gradient_norm, INFINITY}};
    for (size_t s = 0; s < RFNN_COUNT(settings); s++)
        if (!(settings[s].value >= 0 && settings[s].value < settings[s].limit))
            return RFNN_FAIL(error, RFNN_ERROR_ARGUMENT,
                             "%s is %g; it must be 0 or more, and below %g", settings[s].name,
                             settings[s].value, settings[s].limit);
    return true;
}

static bool prepare_learning(rfnn_network *network, const rfnn_network_training *training,
                             rfnn_error *error) {
    const rfnn_module *module = network->module, *loss = training->loss;
    if (!check_training(module, training, error))
        return false;
    rfnn_learning *learning = network->learning = RFNN_NEW(&network->arena, rfnn_learning, 1);
    if (!learning)
        return RFNN_FAIL_MEMORY(error);
    learning->learning_rate = or_default(training->learning_rate, 1e-3F);
    learning->components = loss ? loss->info.outputs : 0;
    network->targets = loss ? loss->info.targets : module->info.outputs;
    return true;
}

static bool set_up(rfnn_network *network, const rfnn_network_training *training,
                   rfnn_network_options options, rfnn_error *error) {
    const rfnn_module *module = network->module;
    if (module->info.targets)
        return RFNN_FAIL(error, RFNN_ERROR_ARGUMENT,
                         "it is a loss; give it as `loss` for a network of another module");
    if (options.loss_scale != 0 && frexpf(options.loss_scale, &(int){0}) != 0.5F)
        return RFNN_FAIL(error, RFNN_ERROR_ARGUMENT, "loss_scale is %g; it must be a power of two",
                         options.loss_scale);
    network->input_gradients = options.input_gradients;
    if (training)
        return prepare_learning(network, training, error) &&
               compile(network, training, options, error) &&
               rfnn_optimiser_attach(
                   &network->learning->optimiser,
                   (rfnn_executable){network->backend, network->program, network->session},
                   &network->arena, error);
    network->targets = options.input_gradients ? module->info.outputs : 0;
    network->weights = RFNN_NEW(&network->arena, float, module->info.weight_count);
    if (!network->weights)
        return RFNN_FAIL_MEMORY(error);
    rfnn_graph_initial_weights(module->graph, network->weights);
    return compile(network, NULL, options, error);
}

static bool create(const rfnn_module *module, const rfnn_network_training *training,
                   const rfnn_network_options *options, rfnn_network **network, rfnn_error *error) {
    rfnn_arena arena = {.allocator = module->arena.allocator};
    rfnn_network *made = RFNN_NEW(&arena, rfnn_network, 1);
    if (!made)
        return RFNN_FAIL_MEMORY(error);
    *made = (rfnn_network){.arena = arena, .module = module};
    if (!RFNN_CHECK_RESERVED(options, error) ||
        !set_up(made, training, options ? *options : (rfnn_network_options){0}, error)) {
        rfnn_network_close(made);
        return RFNN_FAIL_IN(error, "module \"%s\"", module->info.name);
    }
    *network = made;
    return true;
}

bool rfnn_network_create(const rfnn_module *module, const rfnn_network_options *options,
                         rfnn_network **network, rfnn_error *error) {
    return create(module, NULL, options, network, error);
}

bool rfnn_network_create_training(const rfnn_module *module, const rfnn_network_training *training,
                                  const rfnn_network_options *options, rfnn_network **network,
                                  rfnn_error *error) {
    return create(module, training ? training : &(rfnn_network_training){0}, options, network,
                  error);
}

void rfnn_network_close(rfnn_network *network) {
    if (!network)
        return;
    rfnn_threads_stop(&network->threads);
    rfnn_arena_release(&network->arena);
}

bool rfnn_network_run(rfnn_network *network, const float *inputs, size_t count, float *outputs,
                      rfnn_error *error) {
    if (!count)
        return true;
    if (!inputs || !outputs)
        return RFNN_FAIL(error, RFNN_ERROR_ARGUMENT, "the inputs or the outputs are NULL");
    const rfnn_work work = {.beams = 1,
                            .points = count,
                            .inputs[RFNN_GIVEN_INPUTS] = inputs,
                            .outputs[RFNN_MADE_OUTPUTS] = outputs};
    return network->backend->run(network->session, &work, error);
}

bool rfnn_network_refresh(const rfnn_network *network, rfnn_error *error) {
    return !network->learning || !network->learning->optimiser.device ||
           network->backend->get_weights(network->program, network->weights, error);
}

bool rfnn_network_snapshot(const rfnn_network *network, rfnn_module **module, rfnn_error *error) {
    const rfnn_module_state state = {.weights = network->weights};
    return rfnn_network_refresh(network, error) &&
           rfnn_module_copy(network->module, state, module, error);
}
