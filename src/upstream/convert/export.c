#include "rfnn/internal/front_ends.h"
#include "rfnn/train.h"
#include "runtime/header.h"
#include "upstream/convert/upstream.h"

#include <string.h>

/* radfield3d-nn's training saves the model JSON beside a checkpoint, as a .config file. */
static bool find_config(const char *checkpoint, rfnn_arena *arena, const char **path,
                        rfnn_error *error) {
    static const char *const endings[] = {"json", "config"};
    const char *dot = strrchr(checkpoint, '.');
    const int stem = dot && !strchr(dot, '/') ? (int)(dot - checkpoint) : (int)strlen(checkpoint);
    for (size_t e = 0; e < RFNN_COUNT(endings); e++) {
        *path = rfnn_arena_format(arena, "%.*s.%s", stem, checkpoint, endings[e]);
        if (!*path)
            return RFNN_FAIL_MEMORY(error);
        if (rfnn_file_exists(*path))
            return true;
    }
    return RFNN_FAIL(error, RFNN_ERROR_ARGUMENT,
                     "%s: the weights do not describe their model, and no .json or .config file of "
                     "that name lies beside them; give its JSON as --model",
                     checkpoint);
}

static bool load_config(const char *checkpoint, const rfnn_export_options *options,
                        rfnn_arena *arena, rfnn_model_config *config, rfnn_error *error) {
    const char *path = options->model_path;
    if (!path && !find_config(checkpoint, arena, &path, error))
        return false;
    if (!rfnn_model_config_load(path, arena, config, error))
        return false;
    if (!config->architecture->upstream)
        return RFNN_FAIL(error, RFNN_ERROR_ARGUMENT,
                         "%s: radfield3d-nn has no %s; export that from its run's own checkpoint",
                         path, config->architecture->name);
    if (config->ignored)
        rfnn_export_note(options,
                         rfnn_arena_format(arena, "%s: ignored, as they change no prediction: %s",
                                           path, config->ignored));
    return true;
}

/* A logarithm was divided by that of its field's peak, which the weights do not know. Its inverse
 * takes that peak to be 1, which steepens the field. */
static bool build_inverted(const rfnn_model_config *config, rfnn_signature *signature,
                           rfnn_graph *graph, rfnn_error *error) {
    if (!rfnn_build_imported(config, signature, (rfnn_net){graph, 0}, error))
        return false;
    const rfnn_model_training *training = config->parameters;
    const rfnn_normaliser *normaliser = &rfnn_normalisers[training->normaliser];
    signature->info.normaliser_unknown = normaliser->log_gain > 0;
    rfnn_port *flux = &graph->outputs[RFNN_OUTPUT_FLUX];
    flux->value = normaliser->inverse(graph, flux->value);
    graph->outputs[RFNN_OUTPUT_FLUENCE].value = flux->value;
    return rfnn_graph_check(graph, error);
}

static bool export_upstream(const rfnn_safetensors *file, const char *output,
                            const rfnn_export_options *options, rfnn_error *error) {
    if (options->mu_tr_file)
        return RFNN_FAIL(error, RFNN_ERROR_ARGUMENT,
                         "%s: radfield3d-nn's weights are not scored, so leave out --mu_tr_file",
                         file->path);
    rfnn_arena arena = {0};
    rfnn_graph *graph = rfnn_graph_new(&arena);
    rfnn_dataset *dataset = NULL;
    rfnn_model_config config;
    rfnn_signature signature;
    rfnn_bytes package;
    bool done =
        load_config(file->path, options, &arena, &config, error) &&
        (!options->dataset_path || rfnn_dataset_open(options->dataset_path, &dataset, error));
    if (done && !(rfnn_upstream_signature(&config, dataset, options, &arena, &signature, error) &&
                  build_inverted(&config, &signature, graph, error) &&
                  rfnn_upstream_weights(file, graph, &signature.half_weights, error) &&
                  rfnn_package_export(graph, NULL, &signature, &arena, &package, error) &&
                  rfnn_package_try(package, error)))
        done = RFNN_FAIL_IN(error, "%s", file->path);
    done = done && rfnn_file_write(output, package.data, package.size, error);
    rfnn_dataset_close(dataset);
    rfnn_arena_release(&arena);
    return done;
}

bool rfnn_export_weights(const char *name, const void *safetensors, size_t bytes,
                         const char *output, const rfnn_export_options *options,
                         rfnn_error *error) {
    rfnn_safetensors file;
    if (!rfnn_safetensors_open_memory(name, (rfnn_bytes){safetensors, bytes}, &file, error))
        return false;
    const bool exported = export_upstream(&file, output, options, error);
    rfnn_safetensors_close(&file);
    return exported;
}

static bool pass_on_note(void *options, const rfnn_train_progress *progress) {
    rfnn_export_note(options, progress->note);
    return true;
}

static bool export_own(const char *checkpoint, const char *output, rfnn_export_options options,
                       rfnn_error *error) {
    if (options.model_path || options.no_shadow || rfnn_export_states_setup(&options))
        return RFNN_FAIL(error, RFNN_ERROR_ARGUMENT,
                         "%s: is a checkpoint of rfnn, whose run records the model, the box and "
                         "the ranges; leave those out",
                         checkpoint);
    const rfnn_train_options run = {.dataset_path = options.dataset_path,
                                    .output_path = output,
                                    .mu_tr_file = options.mu_tr_file,
                                    .threads = options.threads,
                                    .backend = options.backend,
                                    .kernels = options.kernels,
                                    .progress = pass_on_note,
                                    .user = &options};
    return rfnn_train_export(checkpoint, &run, error);
}

bool rfnn_export(const char *checkpoint, const char *output, const rfnn_export_options *options,
                 rfnn_error *error) {
    const rfnn_export_options chosen = options ? *options : (rfnn_export_options){0};
    rfnn_safetensors file;
    if (!rfnn_safetensors_open(checkpoint, &file, error))
        return false;
    const bool is_own = rfnn_safetensors_metadata(&file, "rfnn_format");
    const bool exported = !is_own && export_upstream(&file, output, &chosen, error);
    rfnn_safetensors_close(&file); /* first, since export_own reads the file again */
    return is_own ? export_own(checkpoint, output, chosen, error) : exported;
}
