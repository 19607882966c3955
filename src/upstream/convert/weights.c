#include "upstream/convert/upstream.h"

#include <math.h>
#include <string.h>

/* A whole model's checkpoint has this before the names of the network's tensors. */
#define WRAPPER "backbone_model."

enum { MAX_NAMED = 3, NAME_BYTES = 80 };

typedef struct name_list {
    char text[(MAX_NAMED + 1) * (NAME_BYTES + 2)];
    size_t count;
} name_list;

static void add_name(name_list *list, const char *name) {
    const size_t used = strlen(list->text);
    if (list->count++ <= MAX_NAMED)
        snprintf(list->text + used, sizeof list->text - used, "%s%.*s", used ? ", " : ": ",
                 NAME_BYTES, list->count > MAX_NAMED ? "..." : name);
}

static bool begins(const char *text, const char *start) {
    return strncmp(text, start, strlen(start)) == 0;
}

static bool ends(const char *text, const char *end) {
    const size_t length = strlen(text);
    return length >= strlen(end) && strcmp(text + length - strlen(end), end) == 0;
}

/* tiny-cuda-nn's encoders leave empty tensors, and batch norms a counter. With token attention,
 * radfield3d-nn makes a beam encoder and never uses it. */
static bool is_unused(const rfnn_safetensor *stored, bool has_beam_encoder) {
    const char *name = stored->name + (begins(stored->name, WRAPPER) ? strlen(WRAPPER) : 0);
    return !stored->count || begins(name, "_normalizer.") ||
           strcmp(name, "_nonfinite_loss_count") == 0 || ends(name, ".num_batches_tracked") ||
           (begins(name, "beam_encoder.") && !has_beam_encoder);
}

/* Our tensors have at most two axes, so only a matrix's first says more than the count does. */
static void check_shape(const rfnn_safetensor *stored, const rfnn_tensor *tensor,
                        name_list *misshapen) {
    const size_t rows = stored->rank > 1 && stored->count ? stored->shape[0] : 1;
    if (stored->count == (size_t)tensor->rows * tensor->columns &&
        (!rfnn_is_matrix(tensor) || (stored->rank > 1 && rows == (size_t)tensor->rows)))
        return;
    char text[2 * NAME_BYTES];
    snprintf(text, sizeof text, "%.40s is %zu x %zu and not %d x %d", tensor->name, rows,
             stored->count / rows, tensor->rows, tensor->columns);
    add_name(misshapen, text);
}

static bool adopt(const rfnn_safetensor *stored, const rfnn_tensor *tensor, rfnn_error *error) {
    rfnn_safetensors_copy(stored, tensor->data);
    for (size_t i = 0; i < stored->count; i++)
        if (!isfinite(tensor->data[i]))
            return RFNN_FAIL(error, RFNN_ERROR_NUMERIC,
                             "tensor \"%s\" is not finite; export an earlier checkpoint",
                             tensor->name);
    return true;
}

/* Fills stored[tensor_count] for the graph's parameters. */
static bool match_tensors(const rfnn_safetensors *file, const rfnn_graph *graph,
                          const rfnn_safetensor **stored, bool *used, rfnn_error *error) {
    name_list missing = {0}, surplus = {0}, misshapen = {0};
    bool has_beam_encoder = false;
    for (int t = 1; t < graph->tensor_count; t++) {
        const char *name = graph->tensors[t].name;
        if (!name)
            continue;
        has_beam_encoder |= begins(name, "beam_encoder.");
        char wrapped[256];
        snprintf(wrapped, sizeof wrapped, WRAPPER "%s", name);
        stored[t] = rfnn_safetensors_find(file, wrapped);
        stored[t] = stored[t] ? stored[t] : rfnn_safetensors_find(file, name);
        if (stored[t]) {
            used[stored[t] - file->tensors] = true;
            check_shape(stored[t], &graph->tensors[t], &misshapen);
        } else {
            add_name(&missing, name);
        }
    }
    for (size_t s = 0; s < file->tensor_count; s++)
        if (!used[s] && !is_unused(&file->tensors[s], has_beam_encoder))
            add_name(&surplus, file->tensors[s].name);
    if (!missing.count && !surplus.count && !misshapen.count)
        return true;
    return RFNN_FAIL(error, RFNN_ERROR_FORMAT,
                     "its tensors do not fit the model JSON (%zu missing%s; %zu surplus%s; %zu of "
                     "another shape%s); give the JSON that these weights were trained with",
                     missing.count, missing.text, surplus.count, surplus.text, misshapen.count,
                     misshapen.text);
}

bool rfnn_upstream_weights(const rfnn_safetensors *file, rfnn_graph *graph, bool *half,
                           rfnn_error *error) {
    const rfnn_safetensor **stored =
        RFNN_NEW(graph->arena, const rfnn_safetensor *, graph->tensor_count);
    bool *used = RFNN_NEW(graph->arena, bool, file->tensor_count);
    if (!stored || !used)
        return RFNN_FAIL_MEMORY(error);
    if (!match_tensors(file, graph, stored, used, error))
        return false;
    *half = true;
    for (int t = 1; t < graph->tensor_count; t++) {
        if (stored[t] && !adopt(stored[t], &graph->tensors[t], error))
            return false;
        *half &= !stored[t] || stored[t]->type == RFNN_F16;
    }
    return true;
}
