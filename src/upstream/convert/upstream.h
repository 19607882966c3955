/* Making current packages of radfield3d-nn's weights and of its older packages. */
#pragma once

#include "formats/safetensors/safetensors.h"
#include "models/choice/choice.h"
#include "rfnn/migrate.h"
#include "upstream/models/upstream_models.h"

/* signature.c: all that the weights do not record. `dataset` may be NULL; the signature
 * points into it. */
bool rfnn_upstream_signature(const rfnn_model_config *config, const rfnn_dataset *dataset,
                             const rfnn_export_options *options, rfnn_arena *arena,
                             rfnn_signature *signature, rfnn_error *error);

/* Whether the options give a definition, a box or a range. */
bool rfnn_export_states_setup(const rfnn_export_options *options);

/* weights.c: makes the file's tensors the initial values of the graph's parameters, and
 * tells whether all were stored as float16. */
bool rfnn_upstream_weights(const rfnn_safetensors *file, rfnn_graph *graph, bool *half,
                           rfnn_error *error);

/* trial.c: loads a package, and checks that it predicts finite numbers for an ordinary beam. */
bool rfnn_package_try(rfnn_bytes package, rfnn_error *error);

static inline void rfnn_export_note(const rfnn_export_options *options, const char *text) {
    if (options->note && text)
        options->note(options->user, text);
}
