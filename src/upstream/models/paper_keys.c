/* The model JSONs of the paper (Lehner et al.; radfield3d-nn's branch publication-version). Their
 * keys lie side by side, where later ones have sections, and have other defaults. */
#include "upstream/models/voxel_net.h"

#include <string.h>

#define TELLING_KEY "location_encoding_dims" /* every such JSON was saved with it */

/* Where a key of the paper goes, and what its absence means. */
static const struct moved_key {
    const char *name, *section, *key, *initial;
} moved_keys[] = {
    {TELLING_KEY, "location_encoding_params", "pos_enc_dim", "10"},
    {"direction_encoding_dims", "direction_encoding_params", "degree", "10"},
    {"conditioning", "conditioning_params", "type", "\"None\""},
    {"use_beam_shape", "conditioning_params", "use_beam_shape", "true"},
    {"learning_rate", "training_params", "learning_rate", "1e-3"},
    {"voxels_centered_around_origin", "training_params", "voxels_centered_around_origin", "true"},
    {"in_spectra_dim", "spectra_encoding_params", "in_spectra_dim", "150"},
    {"encoded_spectra_dims", "spectra_encoding_params", "encoded_spectra_dims", "64"},
};

/* What the paper's networks have without a key for it. */
static const char fixed_keys[] =
    "{\"paper_layout\": true, \"flux_head_hidden\": 0, \"flux_activation\": \"sigmoid\", "
    "\"location_encoding_params\": {\"type\": \"sinusoidal\", \"append_input\": true}, "
    "\"direction_encoding_params\": {\"type\": \"spherical_harmonics\"}, "
    "\"conditioning_params\": {}, \"training_params\": {}}";

static bool has_place_for(const rfnn_settings *table, const struct moved_key *moved) {
    const size_t length = strlen(moved->section);
    for (const rfnn_setting *key = table->keys; key < table->keys + table->count; key++)
        if (strncmp(key->path, moved->section, length) == 0 &&
            (!key->path[length] || strcmp(key->path + length + 1, moved->key) == 0))
            return true;
    return false;
}

/* Removes the key, and gives its value or else the JSON text `initial`. NULL if memory runs out. */
static json_t *take(json_t *object, const char *name, const char *initial) {
    json_t *value = json_incref(json_object_get(object, name));
    json_object_del(object, name);
    return value ? value : json_loads(initial, JSON_DECODE_ANY, NULL);
}

static bool move_keys(const rfnn_settings *table, json_t *parameters, json_t *made) {
    for (const struct moved_key *m = moved_keys; m < moved_keys + RFNN_COUNT(moved_keys); m++) {
        if (!has_place_for(table, m))
            continue;
        if ((!json_object_get(made, m->section) &&
             json_object_set_new(made, m->section, json_object()) != 0) ||
            json_object_set_new(json_object_get(made, m->section), m->key,
                                take(parameters, m->name, m->initial)) != 0)
            return false;
    }
    return true;
}

/* Without its encoder, the spectrum passes through one layer that keeps its width. */
static bool choose_spectrum_encoder(json_t *parameters, json_t *encoder) {
    const json_t *use = json_object_get(parameters, "use_spectra_encoding");
    const bool encodes = json_is_true(use);
    if (json_is_boolean(use)) /* any other value is left to be refused */
        json_object_del(parameters, "use_spectra_encoding");
    if (!encodes)
        json_object_del(encoder, "encoded_spectra_dims");
    return json_object_set_new(encoder, "type", json_string(encodes ? "simple" : "projector")) ==
               0 &&
           (encodes || json_object_set(encoder, "out_spectra_dim",
                                       json_object_get(encoder, "in_spectra_dim")) == 0);
}

static bool translate(const rfnn_settings *table, json_t *parameters, json_t *made) {
    const char *normaliser = json_string_value(json_object_get(parameters, "normalizer"));
    const bool is_signed = normaliser && strcmp(normaliser, "linear-1_1") == 0;
    if (!move_keys(table, parameters, made) ||
        (is_signed && json_object_set_new(made, "flux_activation", json_string("clamp")) != 0) ||
        (json_object_get(parameters, "fluence_loss") &&
         json_object_set_new(made, "flux_loss", take(parameters, "fluence_loss", "")) != 0))
        return false;
    json_t *encoder = json_object_get(made, "spectra_encoding_params");
    return !encoder || choose_spectrum_encoder(parameters, encoder);
}

static bool join(json_t *parameters, json_t *made, rfnn_error *error) {
    const char *name;
    json_t *value;
    json_object_foreach (made, name, value)
        if (json_object_get(parameters, name))
            return RFNN_FAIL(
                error, RFNN_ERROR_ARGUMENT,
                "parameters.%s: does not go with the paper's keys, such as " TELLING_KEY
                "; use either those or the later ones",
                name);
    return json_object_update(parameters, made) == 0 || RFNN_FAIL_MEMORY(error);
}

bool rfnn_translate_paper_keys(const rfnn_settings *table, json_t *parameters, char *skipped,
                               rfnn_error *error) {
    static const char *const unread[] = {"training_seed", "flux_activation",
                                         "randomize_voxel_location_in_training"};
    if (!json_object_get(parameters, TELLING_KEY))
        return true;
    for (size_t k = 0; k < RFNN_COUNT(unread); k++)
        rfnn_skip_key(parameters, "parameters.", "", unread[k], skipped);
    json_t *made = json_loads(fixed_keys, 0, NULL);
    const bool done = made && translate(table, parameters, made) ? join(parameters, made, error)
                                                                 : RFNN_FAIL_MEMORY(error);
    json_decref(made);
    return done;
}
