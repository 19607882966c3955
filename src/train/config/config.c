#include "train/config/config.h"

#include "base/file.h"
#include "config/document.h"
#include "rfnn/internal/front_ends.h"

#include <math.h>
#include <string.h>

enum { MAX_FOLDER_NAME = 255 };

static bool is_folder_name(const char *name) {
    for (const char *at = name; *at; at++)
        if (*at == '/' || *at == '\\' || (unsigned char)*at < ' ')
            return false;
    return name[strspn(name, ".")] != '\0' && strlen(name) <= MAX_FOLDER_NAME;
}

static bool check(const rfnn_train_config *config, rfnn_error *error) {
    if (config->effective_batch_size && config->effective_batch_size < config->batch_size)
        return RFNN_FAIL(error, RFNN_ERROR_ARGUMENT,
                         "training.effective_batch_size: %d is less than the batch_size of %d; "
                         "raise it, or lower batch_size",
                         config->effective_batch_size, config->batch_size);
    if (config->run_name && !is_folder_name(config->run_name))
        return RFNN_FAIL(error, RFNN_ERROR_ARGUMENT,
                         "training.logger.run_name: \"%.100s\" cannot name a folder; use at most "
                         "%d bytes, not only dots, and no / or \\ or control characters",
                         config->run_name, MAX_FOLDER_NAME);
    return true;
}

static double or_else(double value, double fallback) {
    return isnan(value) ? fallback : value;
}

/* Defaults that depend on other keys. Any section of keys turns the floor cut on. */
static void complete(rfnn_augment_config *augment, const json_t *tree) {
    const json_t *section = json_object_get(json_object_get(tree, "augmentations"), "mc_floor_cut");
    const bool cuts = json_object_size(section) > 0;
    augment->floor_cut.scatter = or_else(augment->floor_cut.scatter, cuts ? 1e-4 : 0);
    augment->floor_cut.direct = or_else(augment->floor_cut.direct, cuts ? 1e-2 : 0);
    rfnn_sampler *sampler = &augment->sampler;
    const bool full = sampler->method == RFNN_SAMPLER_ROI_FULL;
    sampler->limits.scatter_lo = or_else(sampler->limits.scatter_lo, full ? 1e-4 : 5e-5);
    sampler->field_multiplier = or_else(sampler->field_multiplier, full ? 2 : 3);
}

bool rfnn_train_config_from_tree(const json_t *tree, rfnn_arena *arena, rfnn_train_config *config,
                                 rfnn_error *error) {
    *config = (rfnn_train_config){0};
    if (!rfnn_settings_parse(&rfnn_train_settings, tree, "", arena, config, error))
        return false;
    complete(&config->augment, tree);
    return check(config, error);
}

/* Where the user and host begin in a tracker's address. NULL if that names a folder or file. */
static const char *find_authority(const char *address) {
    const char *colon = address + strcspn(address, ":/");
    if (*colon != ':' || strncmp(address, "file:", 5) == 0)
        return NULL;
    return strncmp(colon, "://", 3) == 0 ? colon + 3 : address;
}

/* People paste passwords without escaping them, so all before the last @ is hidden. */
void rfnn_address_hide_credentials(const char *address, char *hidden, size_t capacity) {
    const char *authority = find_authority(address);
    if (!authority) {
        snprintf(hidden, capacity, "%s", address);
        return;
    }
    const bool is_path = *authority == '/' && strncmp(address, "sqlite", 6) == 0;
    const char *at = is_path ? NULL : strrchr(authority, '@');
    const char *query = authority + strcspn(authority, "?#");
    const int scheme_length = (int)(authority - address);
    if (at && at > query) { /* the password has a ?, or the query an @ */
        snprintf(hidden, capacity, "%.*s***", scheme_length, address);
        return;
    }
    const char *host = at ? at : authority;
    snprintf(hidden, capacity, "%.*s%s%.*s%.1s%s", scheme_length, address, at ? "***" : "",
             (int)(query - host), host, query, *query ? "***" : "");
}

bool rfnn_train_config_to_tree(const rfnn_train_config *config, json_t **tree, rfnn_error *error) {
    rfnn_train_config shown = *config;
    char address[RFNN_MAX_PATH];
    if (config->mlflow_tracking_uri) {
        rfnn_address_hide_credentials(config->mlflow_tracking_uri, address, sizeof address);
        shown.mlflow_tracking_uri = address;
    }
    return rfnn_settings_to_tree(&rfnn_train_settings, &shown, tree, error);
}

/* Makes `*path` relative to the folder of `yaml`, where the file must then be. */
static bool find_beside(const char *yaml, const char *key, const char **path, rfnn_arena *arena,
                        rfnn_error *error) {
    const int folder_length = rfnn_path_is_absolute(*path) ? 0 : (int)rfnn_path_folder_length(yaml);
    const char *beside = rfnn_arena_format(arena, "%.*s%s", folder_length, yaml, *path);
    if (!beside)
        return RFNN_FAIL_MEMORY(error);
    if (!rfnn_file_exists(beside))
        return RFNN_FAIL(error, RFNN_ERROR_IO,
                         "%s: there is no file %s; give its path from this YAML's folder", key,
                         beside);
    *path = beside;
    return true;
}

static bool find_files(const char *yaml, rfnn_train_config *config, rfnn_arena *arena,
                       rfnn_error *error) {
    return (!config->model_config || rfnn_file_exists(config->model_config) ||
            find_beside(yaml, "training.model_config", &config->model_config, arena, error)) &&
           (!config->definition_file ||
            find_beside(yaml, "dataset.definition_file", &config->definition_file, arena, error));
}

/* An error quotes the wrong key or value, which after a typing mistake may be an address with its
 * password. A long quote is cut, perhaps before the @, so all of it after :// is hidden. */
static void hide_quoted_address(rfnn_error *error) {
    char *scheme = error ? strstr(error->message, "://") : NULL;
    if (!scheme)
        return;
    char *quoted = scheme + 3;
    const char *at = strrchr(quoted, '@'), *rest = strchr(at ? at : quoted, ' ');
    char ending[sizeof error->message];
    snprintf(ending, sizeof ending, "***%s", rest ? rest : "");
    snprintf(quoted, sizeof error->message - (size_t)(quoted - error->message), "%s", ending);
}

/* The table of keys knows only the model's path, so a model that is written out is taken aside. */
static bool read_tree(json_t *tree, rfnn_arena *arena, rfnn_train_config *config,
                      rfnn_error *error) {
    json_t *training = json_object_get(tree, "training");
    json_t *model = json_object_get(training, "model_config");
    model = json_is_object(model) ? json_incref(model) : NULL;
    if (model)
        json_object_del(training, "model_config");
    if (!rfnn_document_keep(model, arena, error) ||
        !rfnn_train_config_from_tree(tree, arena, config, error))
        return false;
    config->model = model;
    return true;
}

bool rfnn_train_config_load(const char *path, const char *text, rfnn_arena *arena,
                            rfnn_train_config *config, rfnn_error *error) {
    const char *name = path ? path : text ? "the config" : "the default settings";
    rfnn_document_parser *parse = text ? rfnn_document_parse_json : rfnn_document_parse_yaml;
    json_t *tree = NULL;
    const bool read =
        (!(path || text) || rfnn_document_load(name, text, parse, &tree, error)) &&
        ((read_tree(tree, arena, config, error) && find_files(name, config, arena, error)) ||
         RFNN_FAIL_IN(error, "%s", name));
    json_decref(tree);
    if (!read)
        hide_quoted_address(error);
    return read;
}

size_t rfnn_train_config_batches(rfnn_share limit, size_t batches) {
    size_t kept = batches;
    if (limit.count)
        kept = (size_t)limit.count;
    else if (limit.fraction > 0) /* 0.29 * 100 falls just short of 29 */
        kept = (size_t)(limit.fraction * (double)batches + 1e-9);
    return RFNN_MIN(RFNN_MAX(kept, 1), batches);
}
