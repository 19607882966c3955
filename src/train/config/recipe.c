#include "train/config/recipe.h"

#include "config/document.h"
#include "rfnn/internal/front_ends.h"

#include <stdlib.h>
#include <strings.h>

enum { USUAL_CHUNK = 4096, CHUNK_PER_FIELD = 8 }; /* how radfield3d-nn sizes a Voxelwise batch */
enum { MOST_SAMPLED_FIELDS = 32 };
enum { TRIAL_EPOCHS = 2, TRIAL_BATCHES = 2, TRIAL_FIELDS = 16 };

static const rfnn_loss *const known_losses[] = {&rfnn_smape_balanced, &rfnn_l1_plain,
                                                &rfnn_l1_loss,        &rfnn_raw_nerf,
                                                &rfnn_two_regions,    &rfnn_structural_similarity,
                                                &rfnn_paper_loss,     &rfnn_count_loss,
                                                &rfnn_histogram_loss, &rfnn_cross_entropy};

static bool find_loss(const char *name, rfnn_output_kind task, const rfnn_loss **loss,
                      rfnn_error *error) {
    char names[256] = "";
    for (size_t i = 0, used = 0; i < RFNN_COUNT(known_losses); i++) {
        if (known_losses[i]->task != task)
            continue;
        *loss = known_losses[i];
        if (strcasecmp(name, known_losses[i]->name) == 0)
            return true;
        used +=
            snprintf(names + used, sizeof names - used, "%s%s", used ? ", " : "", (*loss)->name);
    }
    return RFNN_FAIL(error, RFNN_ERROR_UNSUPPORTED,
                     "parameters.%s_loss: there is no \"%.100s\"; choose from %s",
                     rfnn_output_name(task), name, names);
}

static void shorten_for_trial(rfnn_train_config *config) {
    config->epochs = RFNN_MIN(config->epochs, TRIAL_EPOCHS);
    config->limit_train_batches = (rfnn_share){.count = TRIAL_BATCHES};
    config->limit_val_batches = (rfnn_share){.count = 1};
    if (!config->max_fields || config->max_fields > TRIAL_FIELDS)
        config->max_fields = TRIAL_FIELDS;
}

static bool batch_is_from_chunk(const rfnn_train_config *config) {
    return config->dataset_type == RFNN_DATASET_VOXELWISE &&
           config->sampling == RFNN_SAMPLING_FIELDS;
}

static void complete(rfnn_train_config *config, const rfnn_architecture *architecture) {
    if (config->sampling < 0)
        config->sampling =
            architecture->prefers_voxels ? RFNN_SAMPLING_VOXELS : RFNN_SAMPLING_FIELDS;
    const bool samples = config->sampling == RFNN_SAMPLING_VOXELS;
    if (config->optimizer < 0)
        config->optimizer = samples ? RFNN_OPTIMIZER_SOAP : RFNN_OPTIMIZER_ADAMW;
    if (config->test_mode)
        shorten_for_trial(config);
    if (batch_is_from_chunk(config)) {
        const int chunk = config->max_inner_batch_size ? config->max_inner_batch_size : USUAL_CHUNK;
        config->batch_size = RFNN_MAX(chunk / CHUNK_PER_FIELD, 1);
        config->effective_batch_size = RFNN_MAX(config->effective_batch_size, config->batch_size);
    }
    /* A sampled run gains most at the very end of its schedule. */
    if (!config->patience && !samples)
        config->patience = RFNN_MAX(config->epochs / 5, 3);
    config->augment.noise_end_epoch = config->epochs / 2;
    if (config->augment.sampler.end_epoch < 0)
        config->augment.sampler.end_epoch = config->epochs / 2;
}

static bool check_sampling(const rfnn_recipe *recipe, rfnn_error *error) {
    const rfnn_loss *loss = recipe->losses[RFNN_OUTPUT_FLUX];
    if (recipe->config.sampling == RFNN_SAMPLING_FIELDS)
        return !recipe->config.steps ||
               RFNN_FAIL(error, RFNN_ERROR_ARGUMENT,
                         "training.steps needs `sampling: voxels`; whole fields go by epochs");
    if (recipe->model.architecture->field_wise)
        return RFNN_FAIL(
            error, RFNN_ERROR_ARGUMENT,
            "%s works out a whole field to give any voxel; set `training.sampling` to fields",
            recipe->model.architecture->name);
    return !loss->couple ||
           RFNN_FAIL(error, RFNN_ERROR_ARGUMENT,
                     "%s compares each voxel's neighbourhood, which sampled voxels lack; set "
                     "`training.sampling` to fields",
                     loss->name);
}

static double spectrum_weight(const rfnn_train_config *config, double preferred) {
    if (!isnan(config->spectrum_loss_weight))
        return config->spectrum_loss_weight;
    /* Asking for balanced gradients overrules what the model prefers. */
    const bool insists = config->mtl_balancing && config->mtl_gradient_balancing;
    return preferred > 0 && !insists ? preferred : config->mtl_balancing ? NAN : 1;
}

/* Works out the members after `model`. */
static bool derive(rfnn_recipe *recipe, rfnn_error *error) {
    rfnn_train_config *config = &recipe->config;
    complete(config, recipe->model.architecture);
    recipe->terms = recipe->model.parameters;
    recipe->samples_voxels = config->sampling == RFNN_SAMPLING_VOXELS;
    recipe->sampled_fields = RFNN_MAX(config->effective_batch_size, config->batch_size);
    recipe->spectrum_weight = spectrum_weight(config, recipe->terms->spectrum_loss_weight);
    recipe->balances_gradients = config->mtl_gradient_balancing && isnan(recipe->spectrum_weight);
    const char *names[RFNN_TASK_COUNT] = {recipe->terms->flux_loss, recipe->terms->spectrum_loss};
    for (int task = 0; task < RFNN_TASK_COUNT; task++)
        if (!find_loss(names[task], task, &recipe->losses[task], error))
            return RFNN_FAIL_IN(error, "%s",
                                config->model_config ? config->model_config : "the model");
    return true;
}

/* Without a model in the config, it is BeamNet with that preset. */
static bool read_model(const rfnn_train_config *config, const char *preset, rfnn_arena *arena,
                       rfnn_model_config *model, rfnn_error *error) {
    if (config->model)
        return rfnn_model_config_from_tree(config->model, arena, model, error) ||
               RFNN_FAIL_IN(error, "training.model_config");
    return config->model_config ? rfnn_model_config_load(config->model_config, arena, model, error)
                                : rfnn_model_config_preset(preset, arena, model, error);
}

bool rfnn_recipe_read(rfnn_train_context *context, rfnn_recipe *recipe, rfnn_error *error) {
    const rfnn_train_options *options = context->options;
    rfnn_train_config *config = &recipe->config;
    if (!rfnn_train_config_load(options->config_path, options->config_text, &context->arena, config,
                                error))
        return false;
    if (options->dataset_path)
        config->dataset_path = options->dataset_path;
    if (!config->dataset_path || !options->logs_path || !*options->logs_path)
        return RFNN_FAIL(error, RFNN_ERROR_ARGUMENT, "training needs %s",
                         config->dataset_path ? "--logs_path" : "--dataset_path or dataset.path");
    const char *name = options->config_path ? options->config_path : "the config";
    if ((config->model_config || config->model) && options->preset)
        return RFNN_FAIL(error, RFNN_ERROR_ARGUMENT, "%s: it names a model, so leave out --preset",
                         name);
    return read_model(config, options->preset, &context->arena, &recipe->model, error) &&
           derive(recipe, error) &&
           (check_sampling(recipe, error) || RFNN_FAIL_IN(error, "%s", name));
}

bool rfnn_recipe_load(rfnn_train_context *context, const json_t *record, rfnn_recipe *recipe,
                      rfnn_error *error) {
    rfnn_train_config *config = &recipe->config;
    if (!rfnn_train_config_from_tree(json_object_get(record, "config"), &context->arena, config,
                                     error) ||
        !rfnn_model_config_from_tree(json_object_get(record, "model"), &context->arena,
                                     &recipe->model, error))
        return false;
    if (context->options->dataset_path)
        config->dataset_path = context->options->dataset_path;
    if (!config->dataset_path)
        return RFNN_FAIL(error, RFNN_ERROR_FORMAT, "it names no dataset; give --dataset_path");
    config->cache = config->cache_to_ram = config->validate_gt = false;
    return derive(recipe, error);
}

void rfnn_recipe_explain(rfnn_train_context *context, const rfnn_recipe *recipe) {
    const rfnn_train_config *config = &recipe->config;
    if (recipe->model.ignored)
        rfnn_train_note(context, "the model's keys %s have no effect", recipe->model.ignored);
    if (config->test_mode)
        rfnn_train_note(context,
                        "test_mode: at most %d epochs of %d batches on %d fields, so the model "
                        "will be of no use",
                        TRIAL_EPOCHS, TRIAL_BATCHES, TRIAL_FIELDS);
    if (batch_is_from_chunk(config))
        rfnn_train_note(context, "dataset.type Voxelwise makes the batch_size %d",
                        config->batch_size);
    if (config->mtl_gradient_balancing && !recipe->balances_gradients)
        rfnn_train_note(
            context,
            "mtl_gradient_balancing has no effect, since the losses are added with fixed weights");
}

double rfnn_recipe_total_loss(const rfnn_recipe *recipe, const double losses[RFNN_TASK_COUNT]) {
    const double weight = recipe->spectrum_weight;
    return losses[RFNN_OUTPUT_FLUX] + (isnan(weight) ? 1 : weight) * losses[RFNN_OUTPUT_SPECTRUM];
}

/* Sampled steps cost too little for a large split to be predicted after every epoch. */
size_t rfnn_recipe_checked_count(const rfnn_recipe *recipe, size_t fields) {
    const rfnn_share limit = recipe->config.limit_val_batches;
    const size_t size = recipe->config.batch_size;
    if (recipe->samples_voxels && !limit.count && !limit.fraction)
        return RFNN_MIN(fields, MOST_SAMPLED_FIELDS);
    return RFNN_MIN(fields, size * rfnn_train_config_batches(limit, rfnn_divide_up(fields, size)));
}

bool rfnn_train_outline(const char *config_path, const char *config_text, char **json,
                        rfnn_error *error) {
    rfnn_arena arena = {0};
    rfnn_train_config config;
    rfnn_model_config checked;
    json_t *settings = NULL, *model = NULL;
    const bool read =
        rfnn_train_config_load(config_path, config_text, &arena, &config, error) &&
        rfnn_train_config_to_tree(&config, &settings, error) &&
        read_model(&config, NULL, &arena, &checked, error) &&
        (!config.model_config || rfnn_document_load_json(config.model_config, &model, error));
    json_t *outline =
        read ? json_pack("{sO sO? ss?}", "config", settings, "model", model ? model : config.model,
                         "mlflow_tracking_uri", config.mlflow_tracking_uri)
             : NULL;
    char *text = json_dumps(outline, 0);
    json_decref(outline);
    json_decref(settings);
    json_decref(model);
    rfnn_arena_release(&arena);
    if (text)
        *json = text;
    return text || (read && RFNN_FAIL_MEMORY(error));
}

void rfnn_json_text_free(char *json) {
    free(json);
}
