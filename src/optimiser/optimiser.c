#include "optimiser/optimiser.h"

enum { SPAN_WEIGHTS = 4096, MOST_EVEN_SPANS = 8192 };

static bool add_spans(rfnn_optimiser *o, int t, rfnn_arena *arena, size_t *capacity) {
    const rfnn_tensor *tensor = &o->network->tensors[t];
    const bool moves = tensor->name && !tensor->is_frozen;
    const size_t floats = moves ? (size_t)tensor->rows * tensor->columns : 0;
    const size_t usual = RFNN_MAX(SPAN_WEIGHTS, o->network->weight_count / MOST_EVEN_SPANS);
    const size_t most = o->rotations[t].rows ? floats : usual;
    for (size_t at = 0; at < floats; at += most) {
        const rfnn_update_span span = {.first = tensor->offset + at,
                                       .count = RFNN_MIN(most, floats - at),
                                       .decays = rfnn_is_matrix(tensor),
                                       .is_sparse = tensor->is_table && o->options.sparse_tables,
                                       .tensor = t};
        if (!RFNN_APPEND(arena, o->spans, o->span_count, *capacity, span))
            return false;
    }
    return true;
}

static size_t soap_floats(const rfnn_optimiser *o, const rfnn_tensor *tensor) {
    return o->options.soap && tensor->name && rfnn_is_matrix(tensor)
               ? rfnn_soap_floats(tensor->rows, tensor->columns)
               : 0;
}

bool rfnn_optimiser_open(const rfnn_graph *network, rfnn_optimiser_options options,
                         rfnn_arena *arena, rfnn_optimiser *optimiser, rfnn_error *error) {
    const rfnn_kernel_set *kernels = NULL;
    if (options.soap && !rfnn_kernel_set_find(options.kernels, &kernels, error))
        return false;
    const size_t count = network->weight_count, stride = rfnn_round_up(count, RFNN_BLOCK);
    const size_t arrays = options.average_decay > 0 ? 4 : 3;
    rfnn_optimiser o = {.network = network, .options = options, .state_floats = arrays * stride};
    for (int t = 1; t < network->tensor_count; t++)
        o.state_floats += soap_floats(&o, &network->tensors[t]);
    o.weights = RFNN_NEW(arena, float, o.state_floats + (1 + options.half) * stride);
    o.rotations = RFNN_NEW(arena, rfnn_soap, network->tensor_count);
    if (!o.weights || !o.rotations)
        return RFNN_FAIL_MEMORY(error);
    o.first_moment = o.weights + stride;
    o.second_moment = o.weights + 2 * stride;
    o.average = arrays == 4 ? o.weights + 3 * stride : NULL;
    o.gradient = o.weights + o.state_floats;
    o.rounded = options.half ? o.gradient + stride : NULL;
    size_t span_capacity = 0;
    float *next = o.weights + arrays * stride;
    for (int t = 1; t < network->tensor_count; t++) {
        const rfnn_tensor *tensor = &network->tensors[t];
        if (soap_floats(&o, tensor))
            o.rotations[t] = rfnn_soap_new(tensor->rows, tensor->columns, kernels, next);
        next += soap_floats(&o, tensor);
        if (!add_spans(&o, t, arena, &span_capacity))
            return RFNN_FAIL_MEMORY(error);
    }
    rfnn_graph_initial_weights(network, o.weights);
    if (o.average)
        memcpy(o.average, o.weights, sizeof(float) * count);
    *optimiser = o;
    return true;
}

static bool set_weights(const rfnn_optimiser *o, rfnn_error *error) {
    return o->target.backend->set_weights(o->target.program, rfnn_optimiser_running(o),
                                          o->options.threads, error);
}

bool rfnn_optimiser_attach(rfnn_optimiser *o, rfnn_executable target, rfnn_arena *arena,
                           rfnn_error *error) {
    o->target = target;
    o->device = NULL;
    return set_weights(o, error) &&
           (!target.backend->gpu || !o->span_count || rfnn_device_optimiser_open(o, arena, error));
}

bool rfnn_optimiser_update(rfnn_optimiser *o, rfnn_rates rates, bool has_gradient, bool *applied,
                           rfnn_error *error) {
    if (o->device)
        return rfnn_device_optimiser_update(o, rates, has_gradient, applied, error);
    if (!has_gradient && !o->target.backend->take_gradient(o->target.session, o->gradient, error))
        return false;
    *applied = rfnn_optimiser_update_on_host(o, rates);
    return !*applied || set_weights(o, error);
}
