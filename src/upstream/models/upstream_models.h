/* radfield3d-nn's architectures. Each is built in two ways: mended, to be trained here, and exactly
 * as radfield3d-nn has it, faults included, to run the weights that were trained there. */
#pragma once

#include "models/architecture.h"
#include "upstream/models/normaliser.h"

#define RFNN_SKIPPED_LIST_BYTES 400

extern const rfnn_architecture rfnn_srbfnet, rfnn_sperfnet, rfnn_pbrfnet, rfnn_tpbrfnet,
    rfnn_field_scatter_unet, rfnn_beam2scatter_unet;

typedef struct rfnn_upstream_hooks {
    /* Sets the inputs, the outputs and the collimation that imported weights have. */
    void (*imported_inputs)(const void *parameters, rfnn_model_info *info);
    /* Instead, for weights that take their beam and their grid from the dataset, as training does.
     */
    bool (*choose_imported_inputs)(const void *parameters, rfnn_signature *signature,
                                   rfnn_error *error);
    /* Brings older keys up to date. Removes those that have no effect on the model, and adds them
     * to `skipped`. May be NULL. */
    bool (*prepare_keys)(const rfnn_settings *table, json_t *parameters, char *skipped,
                         rfnn_error *error);
} rfnn_upstream_hooks;

/* As rfnn_model_build, for imported weights. The flux is relative, in the normaliser's space. */
bool rfnn_build_imported(const rfnn_model_config *config, const rfnn_signature *signature,
                         rfnn_net net, rfnn_error *error);

/* Imported weights come without training fields, so their builder has no statistics or geometry. */
static inline bool rfnn_is_imported(const rfnn_model_builder *builder) {
    return !builder->statistics;
}

/* Removes the key `name`, if `object` has it, and adds "<prefix><section>.<name>" to the list
 * skipped[RFNN_SKIPPED_LIST_BYTES]. `section` is the object's path in its table, or "". */
void rfnn_skip_key(json_t *object, const char *prefix, const char *section, const char *name,
                   char *skipped);

/* The same for each key that is neither in that section of `table` nor a misspelling of one. */
void rfnn_skip_unknown_keys(const rfnn_settings *table, json_t *object, const char *prefix,
                            const char *section, char *skipped);
