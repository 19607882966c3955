/* GLSL to SPIR-V, by shaderc or from the cache.
 *
 * A file in the cache holds the GLSL with its 0, the SPIR-V, and a hash of both. Any that does not
 * is made again, and a cache that cannot be written only costs time. */
#include "backends/vulkan/device.h"

#include "backends/vulkan/shaderc/calls.h"
#include "base/file.h"
#include "base/hash.h"
#include "base/library.h"

#include <inttypes.h>

typedef struct rfnn_vk_compiler {
    rfnn_shaderc_calls call;
    shaderc_compiler_t handle;
    shaderc_compile_options_t options;
} compiler;

static void release(void *object) {
    const compiler *c = object;
    if (c->options)
        c->call.compile_options_release(c->options);
    if (c->handle)
        c->call.compiler_release(c->handle);
}

static bool find_calls(void *library, rfnn_shaderc_calls *calls) {
    void (*fill)(rfnn_shaderc_calls *) =
        (void (*)(rfnn_shaderc_calls *))rfnn_library_function(library, "rfnn_shaderc_fill");
    if (fill) {
        fill(calls);
        return true;
    }
    bool whole = true;
// NOLINTBEGIN(bugprone-macro-parentheses)
#define FIND(result, name, parameters)                                                             \
    calls->name = (result(*) parameters)rfnn_library_function(library, "shaderc_" #name);          \
    whole = whole && calls->name;
    // NOLINTEND(bugprone-macro-parentheses)
    RFNN_SHADERC_CALLS(FIND)
    return whole;
}

static bool load(rfnn_vk_device *d, rfnn_error *error) {
    static const char *const names[] = {
#ifdef RFNN_CHOSEN_SHADERC
        RFNN_CHOSEN_SHADERC,
#endif
        "librfnn_shaderc.so",
        "libshaderc.so.1",
        "libshaderc_shared.so.1",
        "libshaderc_shared.1.dylib",
#ifdef RFNN_BUILT_SHADERC
        RFNN_BUILT_SHADERC,
#endif
        NULL};
    compiler *c = RFNN_NEW(&d->arena, compiler, 1);
    void *library = rfnn_library_open(names, &d->arena);
    if (!c || !rfnn_arena_defer(&d->arena, release, c))
        return RFNN_FAIL_MEMORY(error);
    if (!library || !find_calls(library, &c->call))
        return RFNN_FAIL(
            error, RFNN_ERROR_UNSUPPORTED,
            "the shader compiler, libshaderc.so.1, cannot be opened; install shaderc (on "
            "Debian, libshaderc-dev, and build again), or choose the back end cpu");
    c->handle = c->call.compiler_initialize();
    c->options = c->call.compile_options_initialize();
    if (!c->handle || !c->options)
        return RFNN_FAIL_MEMORY(error);
    c->call.compile_options_set_target_env(c->options, shaderc_target_env_vulkan,
                                           shaderc_env_version_vulkan_1_2);
    d->compiler = c;
    return true;
}

static bool keep(const void *words, size_t bytes, rfnn_arena *arena, rfnn_spirv *spirv) {
    *spirv = (rfnn_spirv){rfnn_arena_copy(arena, words, bytes, 1), bytes};
    return spirv->words;
}

static bool translate(rfnn_vk_device *d, const char *glsl, rfnn_arena *arena, rfnn_spirv *spirv,
                      rfnn_error *error) {
    pthread_mutex_lock(&d->lock);
    const bool loaded = d->compiler || load(d, error);
    const compiler *c = d->compiler;
    pthread_mutex_unlock(&d->lock);
    if (!loaded)
        return false;
    shaderc_compilation_result_t result = c->call.compile_into_spv(
        c->handle, glsl, strlen(glsl), shaderc_compute_shader, "kernel", "main", c->options);
    if (!result)
        return RFNN_FAIL_MEMORY(error);
    const bool translated =
        c->call.result_get_compilation_status(result) == shaderc_compilation_status_success
            ? keep(c->call.result_get_bytes(result), c->call.result_get_length(result), arena,
                   spirv) ||
                  RFNN_FAIL_MEMORY(error)
            : RFNN_FAIL(error, RFNN_ERROR_UNSUPPORTED, "shaderc refuses a kernel: %.800s",
                        c->call.result_get_error_message(result));
    c->call.result_release(result);
    return translated;
}

static bool recall(const char *path, rfnn_bytes glsl, rfnn_arena *arena, rfnn_spirv *spirv) {
    rfnn_bytes file;
    uint64_t hash;
    if (!rfnn_file_map(path, &file, NULL))
        return false;
    bool sound =
        file.size > glsl.size + sizeof hash && memcmp(file.data, glsl.data, glsl.size) == 0;
    if (sound) {
        const size_t hashed = file.size - sizeof hash;
        memcpy(&hash, file.data + hashed, sizeof hash);
        sound = hash == rfnn_hash_bytes(RFNN_HASH_START, file.data, hashed) &&
                keep(file.data + glsl.size, hashed - glsl.size, arena, spirv);
    }
    rfnn_file_unmap(&file);
    return sound;
}

static void remember(const char *folder, const char *path, rfnn_bytes glsl, uint64_t of_glsl,
                     rfnn_spirv spirv) {
    rfnn_writer writer;
    if (!rfnn_private_folder_make(folder, NULL) || !rfnn_writer_open(path, &writer, NULL))
        return;
    const uint64_t hash = rfnn_hash_bytes(of_glsl, spirv.words, spirv.bytes);
    rfnn_writer_put(&writer, glsl.data, glsl.size);
    rfnn_writer_put(&writer, spirv.words, spirv.bytes);
    rfnn_writer_put(&writer, &hash, sizeof hash);
    rfnn_writer_commit(&writer, NULL);
}

bool rfnn_vk_compile(rfnn_vk_device *d, const char *glsl, rfnn_arena *arena, rfnn_spirv *spirv,
                     rfnn_error *error) {
    const rfnn_bytes text = {(const uint8_t *)glsl, strlen(glsl) + 1};
    const uint64_t hash = rfnn_hash_bytes(RFNN_HASH_START, text.data, text.size);
    const char *path = d->cache_folder ? rfnn_arena_format(arena, "%s/%016" PRIx64 ".shader",
                                                           d->cache_folder, hash)
                                       : NULL;
    if (path && recall(path, text, arena, spirv))
        return true;
    if (!translate(d, glsl, arena, spirv, error))
        return false;
    if (path)
        remember(d->cache_folder, path, text, hash, *spirv);
    return true;
}
