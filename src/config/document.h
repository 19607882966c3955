/* JSON and YAML files as jansson trees. The caller releases a tree with json_decref. */
#pragma once

#include "base/arena.h"
#include "base/file.h"

#include <jansson.h>

#define RFNN_DOCUMENT_MAX_MIB 4
#define RFNN_DOCUMENT_MAX_YAML_DEPTH 64      /* jansson bounds that of JSON */
#define RFNN_DOCUMENT_MAX_YAML_VALUES 100000 /* with every alias written out */

/* Both take UTF-8, with or without a byte-order mark, and refuse a key that is given twice. YAML is
 * version 1.1, except that 1e-4 is a number and dates stay text. An empty YAML file gives null. */
bool rfnn_document_load_json(const char *path, json_t **tree, rfnn_error *error);
bool rfnn_document_load_yaml(const char *path, json_t **tree, rfnn_error *error);

/* Reads a document's `text`, unless that is NULL and it is in the file. Messages name `path`. */
typedef bool rfnn_document_parser(rfnn_bytes text, json_t **tree, rfnn_error *error);
bool rfnn_document_load(const char *path, const char *text, rfnn_document_parser *parse,
                        json_t **tree, rfnn_error *error);

/* From text in memory, without a byte-order mark. The caller adds the file's name to an error. */
bool rfnn_document_parse_json(rfnn_bytes text, json_t **tree, rfnn_error *error);
bool rfnn_document_parse_yaml(rfnn_bytes text, json_t **tree, rfnn_error *error);

/* Has the arena release the tree, at once if that fails. */
bool rfnn_document_keep(json_t *tree, rfnn_arena *arena, rfnn_error *error);

/* Indented, and written atomically. The second keeps a file that exists. */
bool rfnn_document_save_json(const char *path, const json_t *tree, rfnn_error *error);
bool rfnn_document_save_json_if_first(const char *path, const json_t *tree, rfnn_error *error);
