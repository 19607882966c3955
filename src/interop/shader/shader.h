/* An exported shader. Its code is written once, in what the languages have in common, and with an @
 * for its name. What differs between them lies in text/, as PART.glsl and PART.hlsl. */
#pragma once

#include "backends/gpu/rows.h"
#include "rfnn/shader.h"

struct rfnn_shader {
    rfnn_arena arena;
    rfnn_shader_info info;
    bool from_buffer; /* as in the options, with what is implied */
    bool has_loops;   /* in the statements that were put last */
    const char *preface;
    /* What comes before the tables, and what comes after. In both, a line $PART stands for the
     * language's own text of that part, if it has one. */
    rfnn_string_builder definitions, functions;
    const float *constants; /* of a module, beside its weights */
    size_t constant_count;
    const char *texts[RFNN_SHADER_LANGUAGE_COUNT];
    rfnn_module *module; /* a copy; NULL for a model */
    /* Only a model's shader has these. Its program works out the beam's part of the block. */
    rfnn_model *model;
    rfnn_predictor *predictor;
    float stamp;
};

/* Makes an empty shader, and checks its name. */
bool rfnn_shader_begin(const rfnn_shader_options *options, const char *default_name,
                       rfnn_shader **shader, rfnn_error *error);

/* Gives the shader to the caller if `ok` is true and its text is complete; else closes it. */
bool rfnn_shader_finish(rfnn_shader *made, bool ok, rfnn_shader **shader, rfnn_error *error);

#define NAN_TEXT "rfnn_float_of(0x7fc00000u)"
#define DEFINE(shader, ...) rfnn_string_append(&(shader)->definitions, __VA_ARGS__)
#define PUT(shader, ...) rfnn_string_append(&(shader)->functions, __VA_ARGS__)

/* Adds the statements of a job for one thread, whose usage and limits it sets, to the functions.
 * The job may be any stage of its graph. */
bool rfnn_shader_put_rows(rfnn_shader *shader, rfnn_row_job job, rfnn_writeback *writebacks,
                          size_t count, rfnn_error *error);

/* state.c. Lays out the buffer of a module's shader, sets its weights, and defines what reads and
 * trains them. `halves` holds the panels that the functions read, and `trained` the module's
 * tensors, frozen unless they get a gradient. */
bool rfnn_shader_define_state(rfnn_shader *shader, const rfnn_weight_table *halves,
                              const rfnn_graph *trained, rfnn_error *error);
