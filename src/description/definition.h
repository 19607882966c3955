/* A dataset's definition: what its beams and scenes are drawn from (docs/guide/simulation.md). */
#pragma once

#include "description/scene.h"
#include "exposure/inputs.h"

#define RFNN_DEFINITION_MAX_ENTRIES RFNN_SCENE_MAX_SOLIDS /* in one section */
#define RFNN_DEFINITION_MAX_SETS 100000

typedef enum rfnn_definition_parameter {
    RFNN_PARAMETER_DISTANCE,
    RFNN_PARAMETER_OPENING,
    RFNN_PARAMETER_GEOMETRY,
    RFNN_PARAMETER_WORLD,
    RFNN_PARAMETER_BOX,
    RFNN_PARAMETER_MAX_ENERGY,
    RFNN_PARAMETER_PHI, /* from here on, only the simulator reads them */
    RFNN_PARAMETER_THETA,
    RFNN_PARAMETER_LAO,
    RFNN_PARAMETER_CRANIAL,
    RFNN_PARAMETER_SHAPE,
    RFNN_PARAMETER_SPECTRA,
    RFNN_PARAMETER_ENERGY,
    RFNN_PARAMETER_VOLTAGE,
    RFNN_PARAMETER_TRACER,
    RFNN_PARAMETER_BINS,
    RFNN_PARAMETER_VOXEL,
    RFNN_PARAMETER_PARTICLES,
    RFNN_PARAMETER_ANGULAR,
    RFNN_PARAMETER_SAMPLES,
    RFNN_PARAMETER_COUNT
} rfnn_definition_parameter;

typedef struct rfnn_definition_key {
    const char *parameter, *metaparameter; /* its name in each section; NULL: not allowed there */
    int width, other_width;                /* numbers that a value may have; 0: a text */
    bool required, is_length;
    double initial;       /* where it is not given */
    rfnn_choices choices; /* of a text, whose number is then its index among them */
} rfnn_definition_key;

extern const rfnn_definition_key rfnn_definition_keys[RFNN_PARAMETER_COUNT];

typedef struct rfnn_definition_value {
    double numbers[3];
    const char *text;
} rfnn_definition_value;

/* What one parameter is drawn from. */
typedef struct rfnn_distribution {
    const char *name;              /* also of its random stream; NULL: it is not given */
    rfnn_definition_value *values; /* [count], to pick from or the two ends of a range */
    size_t count;                  /* 0 with a name: its values cannot be read */
    int width;                     /* numbers in each value */
    bool is_range, has_whole_ends;
    const uint32_t *of_field; /* [set_count], each field's index in `values`; NULL: it is drawn */
} rfnn_distribution;

/* An entry of "GeometryTransformations". */
typedef struct rfnn_transformation {
    const char *solid;
    rfnn_distribution pose[RFNN_SCALE + 1][3];
    bool has_translation;
} rfnn_transformation;

typedef struct rfnn_definition {
    const char *path;
    json_t *root;
    rfnn_distribution parameters[RFNN_PARAMETER_COUNT];
    rfnn_distribution *others; /* [other_count], one number each: filters and the scene's inputs */
    size_t other_count;
    rfnn_transformation *transformations;
    size_t transformation_count;
    size_t set_count; /* of "ParameterSets", which has one for each field; 0 without them */
    bool join_channels;
    unsigned tallies; /* a sum of rfnn_extra_tally */
    rfnn_error fault; /* the last that was passed over, or RFNN_OK */
} rfnn_definition;

/* Checks every key and the form of every value, but leaves a fault of `others` in `fault`. The
 * definition lives in the arena. `text` is as for rfnn_document_load. */
bool rfnn_definition_read(const char *path, const char *text, rfnn_arena *arena,
                          rfnn_definition *definition, rfnn_error *error);

/* Reads only what training needs, and passes over what it cannot read, so that any generator's
 * definition will do. It takes over `root` or, if that is NULL, loads the file. */
bool rfnn_definition_skim(const char *path, json_t *root, rfnn_arena *arena,
                          rfnn_definition *definition, rfnn_error *error);

/* parameter_sets.c: the values that "ParameterSets" gives to one parameter. */
typedef struct rfnn_set_column {
    const char *name;
    json_t *values;   /* a list */
    json_t *texts;    /* the place in it of each that is a text */
    uint32_t *of_set; /* [sets]: a place in `values`, from 1; 0 if the set leaves it out */
} rfnn_set_column;

typedef struct rfnn_parameter_sets {
    size_t count;
    rfnn_set_column *columns;
    size_t column_count;
} rfnn_parameter_sets;

bool rfnn_parameter_sets_read(json_t *json, rfnn_arena *arena, rfnn_parameter_sets *sets,
                              rfnn_error *error);

/* `listed` holds the column's values, and gets each field's choice among them. A set that leaves
 * the parameter out takes the value of `common`, which is what the other sections say. */
bool rfnn_set_column_apply(const rfnn_set_column *column, size_t set_count,
                           const rfnn_distribution *common, rfnn_arena *arena,
                           rfnn_distribution *listed, rfnn_error *error);

/* definition_summary.c. The least and the greatest value of one of its numbers. */
rfnn_interval rfnn_distribution_span(const rfnn_distribution *distribution, int number);

/* Replaces those of `ranges` that it states (distance, opening, translation), and no others.
 * Fails if skimming met a fault. */
bool rfnn_definition_get_ranges(const rfnn_definition *definition, rfnn_ranges *ranges,
                                rfnn_error *error);

typedef struct rfnn_definition_scene {
    /* Each is empty, or a phrase such as `the "Scale" of "patient"`: for something that differs
     * between fields, and for something that differs from the mesh's .desc file or from air. */
    char drawn[160], changed[160];
    bool has_rotation;
} rfnn_definition_scene;

/* What a definition does to the scene. With `shift_is_stated`, the fields state the patient's
 * translation, which then does not count. */
rfnn_definition_scene rfnn_definition_get_scene(const rfnn_definition *definition,
                                                bool shift_is_stated);

/* beside.c: the files beside a dataset's fields. */
#define RFNN_DEFINITION_FILE "definition.json"
#define RFNN_DESC_FOLDER "geom_desc/"

/* A field's path or, with an archive, the name of its member. */
typedef struct rfnn_field_address {
    const char *path;
    struct rfnn_archive *archive;
    bool (*load_member)(struct rfnn_archive *archive, const char *name, json_t **tree,
                        rfnn_error *error); /* gives NULL if there is no such member */
} rfnn_field_address;

/* As rfnn_definition_skim. Without such a file, the definition states nothing. */
bool rfnn_beside_skim_definition(rfnn_field_address field, rfnn_arena *arena,
                                 rfnn_definition *definition, rfnn_error *error);

/* The scene that RadField3D described in `folder`/STEM.desc. It is called `name`, which also gives
 * the STEM. Gives NULL if there is no such file. */
bool rfnn_beside_read_desc(rfnn_field_address field, const char *folder, const char *name,
                           rfnn_arena *arena, rfnn_scene **scene, rfnn_error *error);

/* Whether two paths have one stem, or either is empty. Jobs on different machines name a mesh by
 * different paths, and it may have been converted to another format. */
bool rfnn_may_name_same_geometry(const char *a, const char *b);
