#include "models/choice/choice.h"

#include "config/document.h"
#include "upstream/models/upstream_models.h"

#include <string.h>
#include <strings.h>

/* A new architecture is a file that defines an rfnn_architecture, and an entry here. */
static const rfnn_architecture *const architectures[] = {
    &rfnn_beamnet,          &rfnn_srbfnet,  &rfnn_sperfnet,
    &rfnn_pbrfnet,          &rfnn_tpbrfnet, &rfnn_field_scatter_unet,
    &rfnn_beam2scatter_unet};

typedef struct model_json {
    const char *name;
    json_t *parameters, *search_space, *metrics;
} model_json;

static const rfnn_setting model_json_keys[] = {
    {"model_name", RFNN_TEXT_AT(model_json, name), .required = true, .help = ""},
    {"parameters", RFNN_OBJECT_AT(model_json, parameters), .alias = "hyper_parameters", .help = ""},
    /* What tuning reads and writes beside a model. */
    {"hyperparameter_space", RFNN_OBJECT_AT(model_json, search_space), .help = ""},
    {"metrics", RFNN_OBJECT_AT(model_json, metrics), .help = ""},
};
static const rfnn_settings model_json_settings = RFNN_SETTINGS(model_json, model_json_keys);

/* Whether it is that of the architecture's tiny-cuda-nn variant in radfield3d-nn. */
static bool is_tcnn_name(const char *name, const rfnn_architecture *architecture) {
    const size_t length = strlen(architecture->name);
    return strncasecmp(name, architecture->name, length) == 0 &&
           (strcasecmp(name + length, "CPP") == 0 || strcasecmp(name + length, "TCNN") == 0);
}

static bool find(const char *name, const rfnn_architecture **found, rfnn_error *error) {
    char names[256] = "";
    for (size_t i = 0, used = 0; i < RFNN_COUNT(architectures); i++) {
        *found = architectures[i];
        if (strcasecmp(name, (*found)->name) == 0)
            return true;
        if (is_tcnn_name(name, *found))
            return RFNN_FAIL(
                error, RFNN_ERROR_UNSUPPORTED,
                "model_name: %s is a deprecated tiny-cuda-nn model; train a %s instead", name,
                (*found)->name);
        used += snprintf(names + used, sizeof names - used, "%s%s", i ? ", " : "", (*found)->name);
    }
    return RFNN_FAIL(error, RFNN_ERROR_UNSUPPORTED,
                     "model_name: there is no model \"%.100s\"; choose from %s", name, names);
}

/* The keys that are skipped leave `tree`. */
static bool read_config(json_t *tree, rfnn_arena *arena, rfnn_model_config *config,
                        rfnn_error *error) {
    model_json outer = {0};
    const rfnn_architecture *architecture;
    char ignored[RFNN_SKIPPED_LIST_BYTES] = "";
    rfnn_skip_unknown_keys(&model_json_settings, tree, "", "", ignored);
    if (!rfnn_settings_parse(&model_json_settings, tree, "", arena, &outer, error) ||
        !find(outer.name, &architecture, error))
        return false;
    const rfnn_settings *settings = architecture->settings;
    void *parameters = rfnn_arena_allocate(arena, 1, settings->struct_bytes);
    if (!parameters)
        return RFNN_FAIL_MEMORY(error);
    const rfnn_upstream_hooks *upstream = architecture->upstream;
    if ((upstream && upstream->prepare_keys &&
         !upstream->prepare_keys(settings, outer.parameters, ignored, error)) ||
        !rfnn_settings_parse(settings, outer.parameters, "parameters", arena, parameters, error))
        return false;
    if (architecture->complete)
        architecture->complete(parameters);
    if (architecture->check && !architecture->check(parameters, error))
        return false;
    const char *list = rfnn_arena_format(arena, "%s", ignored);
    if (!list)
        return RFNN_FAIL_MEMORY(error);
    *config = (rfnn_model_config){architecture, parameters, *list ? list : NULL};
    return true;
}

bool rfnn_model_config_from_tree(const json_t *tree, rfnn_arena *arena, rfnn_model_config *config,
                                 rfnn_error *error) {
    json_t *copy = json_deep_copy(tree);
    const bool read =
        copy || !tree ? read_config(copy, arena, config, error) : RFNN_FAIL_MEMORY(error);
    json_decref(copy);
    return read;
}

bool rfnn_model_config_load(const char *path, rfnn_arena *arena, rfnn_model_config *config,
                            rfnn_error *error) {
    json_t *tree;
    if (!rfnn_document_load_json(path, &tree, error))
        return false;
    const bool parsed = read_config(tree, arena, config, error);
    json_decref(tree);
    return parsed || RFNN_FAIL_IN(error, "%s", path);
}

bool rfnn_model_config_preset(const char *preset, rfnn_arena *arena, rfnn_model_config *config,
                              rfnn_error *error) {
    json_t *tree =
        json_pack("{ss s{ss?}}", "model_name", rfnn_beamnet.name, "parameters", "preset", preset);
    const bool parsed =
        tree ? rfnn_model_config_from_tree(tree, arena, config, error)
             : RFNN_FAIL(error, RFNN_ERROR_ARGUMENT, "the preset's name is not text");
    json_decref(tree);
    return parsed;
}

bool rfnn_model_config_to_tree(const rfnn_model_config *config, json_t **tree, rfnn_error *error) {
    json_t *parameters;
    if (!rfnn_settings_to_tree(config->architecture->settings, config->parameters, &parameters,
                               error))
        return false;
    *tree =
        json_pack("{ss so}", "model_name", config->architecture->name, "parameters", parameters);
    return *tree || RFNN_FAIL_MEMORY(error);
}
