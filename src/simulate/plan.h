/* A definition with the scenes and spectra that it names, from which any one field can be drawn. */
#pragma once

#include "description/definition.h"
#include "transport/field.h"

#define RFNN_DEFINITION_MAX_FILTERS 8
/* Geometries times world materials; all are held at once. */
#define RFNN_DEFINITION_MAX_SCENES 1024
#define RFNN_DEFINITION_MAX_SPECTRA 100000

typedef struct rfnn_plan_spectrum {
    const char *name;
    rfnn_spectrum spectrum;
} rfnn_plan_spectrum;

/* A number that is drawn for each field and set in its beam. */
typedef struct rfnn_plan_input {
    const char *name; /* of a scene's input, or such as translation_x */
    rfnn_distribution distribution;
    double unit; /* what is drawn is divided by it, as from radians to degrees */
} rfnn_plan_input;

typedef struct rfnn_plan_scene {
    rfnn_scene *scene;
    rfnn_plan_input inputs[RFNN_MAX_SCENE_INPUTS + 3]; /* with the patient's translation */
    size_t input_count;
    bool has_translation;
} rfnn_plan_scene;

typedef struct rfnn_plan {
    rfnn_arena *arena;
    rfnn_definition definition;
    rfnn_plan_scene *scenes; /* [geometries][world materials] */
    rfnn_plan_spectrum *spectra;
    size_t spectrum_count, spectrum_capacity;
    size_t *first_spectra; /* where those of each value of source_spectra start, and the last end */
    uint64_t fingerprint;  /* of the scenes and spectra */
} rfnn_plan;

/* plan.c. The plan lives in the arena. `text` is as for rfnn_document_load. */
bool rfnn_plan_read(const char *path, const char *text, rfnn_arena *arena, rfnn_plan *plan,
                    rfnn_error *error);

bool rfnn_is_filter_name(const char *name); /* such as filter_Al_mm */

/* draw.c: field `index` depends on the seed and the definition, but on no other field. With
 * "ParameterSets", it must be one of theirs. */
bool rfnn_plan_draw(const rfnn_plan *plan, uint64_t seed, size_t index, rfnn_arena *arena,
                    rfnn_field_job *job, rfnn_error *error);

/* Its two parts: all but the spectrum, and then the spectrum. */
bool rfnn_plan_draw_setup(const rfnn_plan *plan, uint64_t seed, size_t index, rfnn_arena *arena,
                          rfnn_field_job *job, rfnn_error *error);
bool rfnn_plan_draw_spectrum(const rfnn_plan *plan, uint64_t seed, size_t index, rfnn_arena *arena,
                             rfnn_field_job *job, rfnn_error *error);
