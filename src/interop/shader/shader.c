/* What a model's shader and a module's have in common: names, arrays, languages and files. */
#include "interop/shader/shader.h"

#include "base/file.h"

enum { MOST_NAME = 48, SMALL_TABLE_FLOATS = 16384 };

/* Each language's files end in this, here and in text/. */
static const char *const extensions[RFNN_SHADER_LANGUAGE_COUNT] = {
    [RFNN_SHADER_GLSL] = "glsl", [RFNN_SHADER_HLSL] = "hlsl"};

static bool is_name(const char *name) {
    static const char letters[] = "0123456789_abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";
    const size_t length = strlen(name);
    const size_t first_word = strcspn(name, "_");
    const bool is_reserved = (first_word == 2 && strncmp(name, "gl", 2) == 0) ||
                             (first_word == 2 && strncmp(name, "GL", 2) == 0) ||
                             (first_word == 4 && strncmp(name, "rfnn", 4) == 0);
    return length && length <= MOST_NAME && strspn(name, letters) == length &&
           strchr(letters + 11, name[0]) && name[length - 1] != '_' && !strstr(name, "__") &&
           !is_reserved;
}

bool rfnn_shader_begin(const rfnn_shader_options *options, const char *default_name,
                       rfnn_shader **shader, rfnn_error *error) {
    const char *name = options->name ? options->name : default_name;
    if (!RFNN_CHECK_RESERVED(options, error))
        return false;
    if (!is_name(name))
        return RFNN_FAIL(error, RFNN_ERROR_ARGUMENT,
                         "\"%.60s\" cannot name a shader: give a letter and then up to %d letters, "
                         "digits and single underscores, other than gl and rfnn",
                         name, MOST_NAME - 1);
    rfnn_arena arena = {.allocator = options->allocator};
    rfnn_shader *s = RFNN_NEW(&arena, rfnn_shader, 1);
    if (!s)
        return RFNN_FAIL_MEMORY(error);
    *s = (rfnn_shader){arena, .from_buffer = options->from_buffer, .definitions.arena = &s->arena,
                       .functions.arena = &s->arena};
    s->info.name = rfnn_string_format(&s->functions, "%s", name);
    *shader = s;
    return true;
}

bool rfnn_shader_finish(rfnn_shader *made, bool ok, rfnn_shader **shader, rfnn_error *error) {
    const bool is_whole = !made->definitions.failed && !made->functions.failed;
    if (ok && (is_whole || RFNN_FAIL_MEMORY(error))) {
        *shader = made;
        return true;
    }
    rfnn_shader_close(made);
    return false;
}

void rfnn_shader_close(rfnn_shader *shader) {
    if (!shader)
        return;
    rfnn_module_close(shader->module);
    rfnn_predictor_close(shader->predictor);
    rfnn_model_close(shader->model);
    rfnn_arena_release(&shader->arena);
}

const rfnn_shader_info *rfnn_shader_get_info(const rfnn_shader *shader) {
    return &shader->info;
}

bool rfnn_shader_put_rows(rfnn_shader *shader, rfnn_row_job job, rfnn_writeback *writebacks,
                          size_t count, rfnn_error *error) {
    rfnn_writebacks_sort(writebacks, count);
    job.writebacks = writebacks;
    job.writeback_count = count;
    job.limits = rfnn_gpu_usual_limits();
    if (shader->from_buffer) {
        job.limits.brief_work = 8192;
        job.limits.small_work = 0;
        job.limits.narrow = 4;
    }
    for (int side = 0; job.halves && side < 3; side++)
        job.limits.matrix[side] = 1; /* each thread multiplies its own vector */
    job.usage = rfnn_graph_usage(job.graph, job.graph->arena);
    rfnn_row_code code;
    if (!(job.usage || RFNN_FAIL_MEMORY(error)) ||
        !rfnn_rows_write(&job, job.graph->arena, &code, error))
        return false;
    if (code.shared_floats)
        PUT(shader, "float wide[%zu];\n", code.shared_floats);
    shader->has_loops = strstr(code.text, "@_LOOP") != NULL;
    PUT(shader, "const bool live = true;\n%s", code.text);
    return true;
}

/* Appends `part` with the shader's name in place of each @. */
static void put_named(const rfnn_shader *shader, rfnn_string_builder *text, const char *part) {
    for (const char *mark; (mark = strchr(part, '@')); part = mark + 1)
        rfnn_string_append(text, "%.*s%s", (int)(mark - part), part, shader->info.name);
    rfnn_string_append(text, "%s", part);
}

/* The same, with the language's text in place of each line $PART. */
static void put_in_language(const rfnn_shader *shader, rfnn_shader_language language,
                            rfnn_string_builder *text, const char *code) {
    for (const char *mark; (mark = strchr(code, '$')); code = strchr(mark, '\n') + 1) {
        const char *part = rfnn_kernel_text(rfnn_string_format(
            text, "%.*s.%s", (int)strcspn(mark + 1, "\n"), mark + 1, extensions[language]));
        put_named(shader, text, rfnn_string_format(text, "%.*s", (int)(mark - code), code));
        put_named(shader, text, part ? part : "");
    }
    put_named(shader, text, code);
}

/* Floats are packed in fours, since Direct3D gives each element of an array a whole register. */
static void put_array(rfnn_shader *shader, rfnn_string_builder *text, const char *macro,
                      const float *values, size_t count) {
    char literals[4][RFNN_LITERAL_BYTES];
    if (!count)
        return;
    const bool is_small = shader->from_buffer && count <= SMALL_TABLE_FLOATS;
    put_named(shader, text,
              rfnn_string_format(text,
                                 "#ifndef @_%s\n#define @_%s(i) @_%s_table[(i) >> 2][(i) & 3u]\n"
                                 "%s rfnn_four @_%s_table[%zu] = {",
                                 macro, macro, macro,
                                 is_small ? "RFNN_SMALL_TABLE" : "RFNN_CONSTANT", macro,
                                 rfnn_divide_up(count, 4)));
    for (size_t first = 0; first < count; first += 4) {
        for (size_t i = 0; i < 4; i++)
            rfnn_literal(first + i < count ? values[first + i] : 0, literals[i]);
        rfnn_string_append(text, "%s\nrfnn_four(%s, %s, %s, %s)", first ? "," : "", literals[0],
                           literals[1], literals[2], literals[3]);
    }
    rfnn_string_append(text, "};\n#endif\n");
}

bool rfnn_shader_get_text(rfnn_shader *shader, rfnn_shader_language language, const char **result,
                          rfnn_error *error) {
    if ((unsigned)language >= RFNN_SHADER_LANGUAGE_COUNT)
        return RFNN_FAIL(error, RFNN_ERROR_ARGUMENT, "there is no language %d", (int)language);
    rfnn_string_builder text = {.arena = &shader->arena};
    if (!shader->texts[language]) {
        put_named(shader, &text, shader->preface);
        put_in_language(
            shader, language, &text,
            "#ifndef @_INCLUDED\n#define @_INCLUDED\n#ifndef @_LOOP\n#define @_LOOP\n#endif\n"
            "#ifndef RFNN_CONSTANT\n$words\n");
        rfnn_string_append(&text, "%s#endif\n", rfnn_kernel_text("functions.inc"));
        put_named(shader, &text, rfnn_kernel_text("loops.inc"));
        put_in_language(shader, language, &text, rfnn_string_text(&shader->definitions));
        if (!shader->from_buffer)
            put_array(shader, &text, "WEIGHT", shader->info.weights, shader->info.weight_count);
        else if (shader->info.weight_count)
            put_named(shader, &text,
                      "#ifndef @_WEIGHT\n#error This file holds no weights: see its first "
                      "lines.\n#endif\n");
        put_array(shader, &text, "CONSTANT", shader->constants, shader->constant_count);
        put_in_language(shader, language, &text, rfnn_string_text(&shader->functions));
        rfnn_string_append(&text, "#endif\n");
        if (text.failed)
            return RFNN_FAIL_MEMORY(error);
        shader->texts[language] = text.text;
    }
    *result = shader->texts[language];
    return true;
}

bool rfnn_shader_write(rfnn_shader *shader, const char *folder, rfnn_error *error) {
    enum { LANGUAGES = RFNN_SHADER_LANGUAGE_COUNT };
    const char *texts[LANGUAGES];
    for (int language = 0; language < LANGUAGES; language++)
        if (!rfnn_shader_get_text(shader, language, &texts[language], error))
            return false;
    if (!rfnn_folder_make(folder, error))
        return false;
    rfnn_writer writers[LANGUAGES + 1];
    for (size_t opened = 0; opened < RFNN_COUNT(writers); opened++) {
        const char *path = rfnn_arena_format(&shader->arena, "%s/%s.%s", folder, shader->info.name,
                                             opened < LANGUAGES ? extensions[opened] : "weights");
        if (!(path || RFNN_FAIL_MEMORY(error)) ||
            !rfnn_writer_open(path, &writers[opened], error)) {
            while (opened)
                rfnn_writer_discard(&writers[--opened]);
            return false;
        }
    }
    for (int language = 0; language < LANGUAGES; language++)
        rfnn_writer_write(&writers[language], texts[language], strlen(texts[language]));
    rfnn_writer_write(&writers[LANGUAGES], shader->info.weights,
                      sizeof(float) * shader->info.weight_count);
    return rfnn_writers_commit(writers, RFNN_COUNT(writers), error);
}
