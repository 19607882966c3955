/* A model or a module as functions for your own shaders, in GLSL and in HLSL
 * (docs/guide/shaders.md). Nothing here needs a GPU, Vulkan or a shader compiler. Use a handle from
 * one thread at a time. */
#ifndef RFNN_SHADER_H
#define RFNN_SHADER_H

#include "rfnn/module.h"
#include "rfnn/world.h"

RFNN_BEGIN_DECLS

typedef struct rfnn_shader rfnn_shader;

typedef struct rfnn_shader_options {
    /* It begins every name in the code, and is that of the files: a letter, then letters, digits
     * and single underscores. By default "field" for a model and "network" for a module. */
    const char *name;
    /* For a model, as in rfnn_model_options and rfnn_predictor_options. */
    const rfnn_coefficient_file *air;
    bool extrapolate;
    rfnn_allocator allocator;
    bool insist; /* as in rfnn_predictor_options */
    /* The text is short: it holds no weights, and loops over a buffer. Training needs this, and
     * `half` and `loss` imply it. Otherwise a small network becomes straight-line code. */
    bool from_buffer;
    /* For a module: dense layers of 16 or more inputs and outputs multiply in half precision. */
    bool half;
    const rfnn_module *loss; /* for a module: the code also gets NAME_train, with this loss */
    void *reserved[7];
} rfnn_shader_options;

/* Makes the shader of a package whose model is `per_point`. It refers to neither file nor bytes
 * afterwards. */
bool rfnn_shader_open(const char *path, const rfnn_shader_options *options, rfnn_shader **shader,
                      rfnn_error *error);
bool rfnn_shader_open_memory(const void *bytes, size_t size, const rfnn_shader_options *options,
                             rfnn_shader **shader, rfnn_error *error);

/* Makes a module's forward and backward functions, and all that trains it. The module may be a
 * loss. Neither it nor the options' loss is referred to afterwards. */
bool rfnn_shader_of_module(const rfnn_module *module, const rfnn_shader_options *options,
                           rfnn_shader **shader, rfnn_error *error);

void rfnn_shader_close(rfnn_shader *shader); /* accepts NULL */

typedef enum rfnn_shader_language {
    RFNN_SHADER_GLSL,
    RFNN_SHADER_HLSL,
    RFNN_SHADER_LANGUAGE_COUNT
} rfnn_shader_language;

typedef struct rfnn_shader_info {
    const char *name;
    /* What the code reads as NAME_WEIGHT(i). A module's are its row-major weights, and in half
     * precision then its matrices as halves. */
    const float *weights;
    size_t weight_count;
    size_t state_floats;          /* of a module: the size of the buffer in which it is trained */
    size_t block_floats;          /* of a model: a multiple of 4 */
    const rfnn_model_info *model; /* NULL for a module */
    /* Why the code has flux and spectrum but no dose, as rfnn_model_check_dose tells; else NULL. */
    const char *dose_refusal;
} rfnn_shader_info;

/* The shader's sizes and weights, and its source in one language. Both are valid until it is
 * closed. */
const rfnn_shader_info *rfnn_shader_get_info(const rfnn_shader *shader);
bool rfnn_shader_get_text(rfnn_shader *shader, rfnn_shader_language language, const char **text,
                          rfnn_error *error);

/* Writes NAME.glsl, NAME.hlsl and NAME.weights, the last as little-endian floats. It makes the
 * folder if that is missing. */
bool rfnn_shader_write(rfnn_shader *shader, const char *folder, rfnn_error *error);

/* Fills state[state_floats] with what a module's training starts from. That is `weights` and then
 * zeros, but for a checkpoint's moments and steps. */
bool rfnn_shader_fill_state(const rfnn_shader *shader, float *state, size_t capacity,
                            rfnn_error *error);

/* Makes a checkpoint of the state that your shaders have trained, to save, run or train further. */
bool rfnn_shader_read_state(const rfnn_shader *shader, const float *state, size_t count,
                            rfnn_module **checkpoint, rfnn_error *error);

typedef struct rfnn_shader_scene {
    const rfnn_beam *beam;
    bool has_dap; /* otherwise fluence and dose are for one primary photon */
    double dap_gy_cm2;
    const rfnn_world *world; /* in which the code is given positions */
} rfnn_shader_scene;

/* Checks the beam as a predictor does, and fills block[block_floats] with all that the code needs
 * to know of the scene. Upload it whenever that changes. It allocates nothing. */
bool rfnn_shader_fill_block(rfnn_shader *shader, const rfnn_shader_scene *scene, float *block,
                            size_t capacity, rfnn_error *error);

RFNN_END_DECLS
#endif
