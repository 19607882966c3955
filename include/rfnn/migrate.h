/* Makes current packages of older ones, and of checkpoints (docs/migration/converting.md). Each is
 * loaded, and predicts, before it is written. These calls are in the training library. */
#ifndef RFNN_MIGRATE_H
#define RFNN_MIGRATE_H

#include "rfnn/model.h"

RFNN_BEGIN_DECLS

/* The positions that a network was trained on, from one side of its box to the other. */
typedef enum rfnn_position_frame {
    RFNN_POSITIONS_UNSTATED,
    RFNN_POSITIONS_UNIT,   /* 0 to 1 */
    RFNN_POSITIONS_CENTRED /* -1 to 1, radfield3d-nn's default */
} rfnn_position_frame;

typedef struct rfnn_conversion {
    const char *path;
    bool older;         /* false: it is current, and was left alone */
    bool has_box;       /* of an older one: without it, it takes no metric positions or sizes */
    const char *backup; /* NULL unless it was rewritten */
} rfnn_conversion;

typedef struct rfnn_convert_options {
    rfnn_position_frame frame; /* no older package records it, and a per-voxel one needs it */
    float box_m[3];            /* for packages that record none */
    bool dry_run;              /* check and report, but write nothing */
    void (*report)(void *user, const rfnn_conversion *conversion); /* once for each package */
    void *user;
} rfnn_convert_options;

/* Rewrites a package of an older layout, or every such *.rf3m in a folder and those below it. The
 * original stays as PATH.bak, or as PATH.bak.1 and so on. Nothing is written unless all can be
 * converted; if writing one fails, those already reported stay converted. */
bool rfnn_convert(const char *path, const rfnn_convert_options *options, rfnn_error *error);

typedef struct rfnn_export_options {
    /* The fields that the model was trained on. For a checkpoint of rfnn, only if they moved. */
    const char *dataset_path;
    void (*note)(void *user, const char *text); /* told what was assumed; may be NULL */
    void *user;

    int threads;

    /* For a checkpoint of rfnn. */
    const char *mu_tr_file; /* if its run had one */
    const char *backend, *kernels;

    /* For radfield3d-nn's weights. What is stated here comes first, then the definition, then the
     * dataset's statistics.json, then its fields. */
    const char *model_path;      /* the model JSON; by default the .json or .config beside them */
    const char *definition_path; /* the `definition_file` of the training, if it had one */
    float box_m[3];
    rfnn_interval distance_m, cone_deg, translation_m[2]; /* that training mapped to [0, 1] */
    bool translation_in_metres; /* training had no range for it, and left it as it was */
    bool no_shadow;             /* a U-Net's fields had no geometry; it takes this or the dataset */
} rfnn_export_options;

/* Writes the package for a safetensors file: a checkpoint of one of our runs, or radfield3d-nn's
 * weights. The first equals what the run writes for those weights. The second gives relative flux,
 * which is linear whatever the model's normaliser. */
bool rfnn_export(const char *checkpoint, const char *output, const rfnn_export_options *options,
                 rfnn_error *error);

RFNN_END_DECLS
#endif
