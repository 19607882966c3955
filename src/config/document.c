#include "config/document.h"

#include "base/text.h"

/* The last character before `*end` that is not blank, which `*end` moves to; 0 if there is none. */
static char step_back(rfnn_bytes text, size_t *end) {
    while (*end)
        if (!strchr(" \t\r\n", text.data[--*end]))
            return (char)text.data[*end];
    return 0;
}

/* Advice on what other languages allow, and people therefore type in JSON. */
static const char *advice_on(rfnn_bytes text, const json_error_t *cause) {
    size_t end = RFNN_MIN((size_t)RFNN_MAX(cause->position, 0), text.size);
    const char last = step_back(text, &end), before = step_back(text, &end);
    if (!last)
        return "; the file is empty";
    if (strstr(cause->text, "invalid escape"))
        return "; write each backslash twice, or / in a path";
    if (!strstr(cause->text, "expected") && !strstr(cause->text, "invalid token"))
        return "";
    if (strchr("}]", last) && before == ',')
        return "; remove the comma after the last entry";
    if (strchr("/#", last))
        return "; JSON has no comments, so remove it";
    return last == '\'' ? "; put text in double quotes" : "";
}

bool rfnn_document_parse_json(rfnn_bytes text, json_t **tree, rfnn_error *error) {
    json_error_t cause;
    json_t *root = json_loadb((const char *)text.data, text.size, JSON_REJECT_DUPLICATES, &cause);
    if (!root)
        return RFNN_FAIL(error, RFNN_ERROR_FORMAT, "line %d: not valid JSON: %s%s", cause.line,
                         cause.text, advice_on(text, &cause));
    *tree = root;
    return true;
}

/* Text from a web page has no-break spaces, and no editor shows them. */
static void mention_no_break_space(rfnn_bytes text, rfnn_error *error) {
    int line = 1;
    for (size_t i = 0; error && i + 1 < text.size; line += text.data[i++] == '\n')
        if (memcmp(text.data + i, RFNN_NO_BREAK_SPACE, 2) == 0) {
            const size_t used = strlen(error->message);
            snprintf(error->message + used, sizeof error->message - used,
                     ". Line %d has a no-break space, which is not a blank; type it again", line);
            return;
        }
}

static bool load(const char *path, rfnn_document_parser *parse, json_t **tree, rfnn_error *error) {
    rfnn_file file;
    if (!rfnn_file_open(path, &file, error))
        return false;
    /* One byte past the limit is enough to refuse the file. */
    const size_t size = RFNN_MIN(file.size, ((size_t)RFNN_DOCUMENT_MAX_MIB << 20) + 1);
    rfnn_arena arena = {0};
    uint8_t *data = RFNN_NEW(&arena, uint8_t, size);
    rfnn_bytes text = {.data = data, .size = size};
    const bool read = (data || RFNN_FAIL_MEMORY(error)) &&
                      rfnn_file_read_at(&file, 0, data, size, error) &&
                      rfnn_text_check(&text, RFNN_DOCUMENT_MAX_MIB, error);
    rfnn_file_close(&file);
    const bool parsed = read && parse(text, tree, error);
    if (read && !parsed)
        mention_no_break_space(text, error);
    rfnn_arena_release(&arena);
    return parsed || RFNN_FAIL_IN(error, "%s", path);
}

bool rfnn_document_load(const char *path, const char *text, rfnn_document_parser *parse,
                        json_t **tree, rfnn_error *error) {
    if (!text)
        return load(path, parse, tree, error);
    rfnn_bytes bytes = {(const uint8_t *)text, strlen(text)};
    return (rfnn_text_check(&bytes, RFNN_DOCUMENT_MAX_MIB, error) && parse(bytes, tree, error)) ||
           RFNN_FAIL_IN(error, "%s", path);
}

bool rfnn_document_load_json(const char *path, json_t **tree, rfnn_error *error) {
    return load(path, rfnn_document_parse_json, tree, error);
}

bool rfnn_document_load_yaml(const char *path, json_t **tree, rfnn_error *error) {
    return load(path, rfnn_document_parse_yaml, tree, error);
}

static int put_text(const char *text, size_t size, void *writer) {
    rfnn_writer_write(writer, text, size);
    return 0;
}

static bool save(const char *path, const json_t *tree, bool commit(rfnn_writer *, rfnn_error *),
                 rfnn_error *error) {
    rfnn_writer writer;
    if (!rfnn_writer_open(path, &writer, error))
        return false;
    if (json_dump_callback(tree, put_text, &writer, JSON_INDENT(2)) != 0) {
        rfnn_writer_discard(&writer);
        return RFNN_FAIL(error, RFNN_ERROR_ARGUMENT, "%s: the data cannot be written as JSON",
                         path);
    }
    rfnn_writer_write(&writer, "\n", 1);
    return commit(&writer, error);
}

bool rfnn_document_save_json(const char *path, const json_t *tree, rfnn_error *error) {
    return save(path, tree, rfnn_writer_commit, error);
}

bool rfnn_document_save_json_if_first(const char *path, const json_t *tree, rfnn_error *error) {
    return save(path, tree, rfnn_writer_commit_if_first, error);
}

static void release(void *tree) {
    json_decref(tree);
}

bool rfnn_document_keep(json_t *tree, rfnn_arena *arena, rfnn_error *error) {
    return rfnn_arena_defer(arena, release, tree) || RFNN_FAIL_MEMORY(error);
}
