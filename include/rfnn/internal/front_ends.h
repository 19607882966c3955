/* What only the command and the Python package call. It is neither installed nor exported. */
#ifndef RFNN_INTERNAL_FRONT_ENDS_H
#define RFNN_INTERNAL_FRONT_ENDS_H

#include "rfnn/migrate.h"

/* Fails as writing the file now would, and changes nothing: for asking before long work. */
bool rfnn_file_check_writable(const char *path, rfnn_error *error);

#define RFNN_HIDING_BYTES 8

/* Copies a tracker's address as it may be printed or saved: with *** for its user, password and
 * query. The copy fits into RFNN_HIDING_BYTES more than the address's length, and is cut otherwise.
 */
void rfnn_address_hide_credentials(const char *address, char *hidden, size_t capacity);

/* Reads and checks a training YAML and its model. Gives a JSON object with `config`, which has
 * every key and is itself a valid YAML, and `model`, that file's contents or null. Paths in it open
 * from the working directory. The config hides the credentials in MLflow's address; the whole
 * address is beside it, as `mlflow_tracking_uri`. */
bool rfnn_train_outline(const char *config_path, const char *config_text, char **json,
                        rfnn_error *error);

/* A built-in scene, or any YAML or JSON file as the library reads it, as JSON. */
bool rfnn_config_read(const char *path, char **json, rfnn_error *error);

void rfnn_json_text_free(char *json); /* for both; accepts NULL */

/* As rfnn_export, for radfield3d-nn's weights in memory. They came from the file `name`. */
bool rfnn_export_weights(const char *name, const void *safetensors, size_t bytes,
                         const char *output, const rfnn_export_options *options, rfnn_error *error);

#endif
