/* Trains a model on a dataset and packages it (docs/guide/training.md). */
#ifndef RFNN_TRAIN_H
#define RFNN_TRAIN_H

#include "rfnn/evaluate.h"

RFNN_BEGIN_DECLS

typedef struct rfnn_train_progress {
    const char *note;         /* something to tell the user; otherwise NULL */
    double fraction;          /* of the schedule that is done */
    double seconds_left;      /* NaN until it can be told */
    int epoch, epochs;        /* from 1 */
    double loss;              /* of the latest step */
    double score, best_score; /* of the latest and the best validation; NaN before the first */
    bool validated;           /* `score` is new */
    /* NULL until the run has its folder. The second is the YAML's `training.logger` as JSON, if it
     * names a tracker: the library sends nothing itself. Its address may hold a password. */
    const char *run_folder, *tracker;
} rfnn_train_progress;

/* Several callers that train one model together, on the CPU (docs/guide/clusters.md). Each calls
 * rfnn_train with the same options but for its rank, and all see the same files. Rank 0 writes.
 * If one fails or is stopped, all do. */
typedef struct rfnn_train_team {
    int rank, size; /* from 0; a size of 0 or 1 trains alone */
    /* Replaces each value, a float or a double by `value_bytes`, with its sum over the ranks, in
     * the same bits on all. Called on the calling thread. Returning false gives the others up for
     * lost, and stops the run as `progress` can. */
    bool (*sum)(void *user, void *values, size_t count, size_t value_bytes);
    void *user;
} rfnn_train_team;

typedef struct rfnn_train_options {
    const char *config_path;  /* the training YAML; NULL for the defaults */
    const char *preset;       /* of BeamNet, the model when the YAML names none */
    const char *dataset_path; /* overrides the YAML's */
    const char *logs_path;    /* the run's folder is made inside it */
    const char *output_path;  /* for a second copy of the package */
    const char *mu_tr_file;   /* air's absorption coefficients; by default NIST's, built in */
    bool has_seed;            /* otherwise one is drawn, and saved */
    uint32_t seed;
    bool resume;             /* continue the run in the folder, as if it had never stopped */
    const char *resume_from; /* the same, if this is that run's last checkpoint; else an error */
    double max_time_s;       /* shorten the schedule if the whole call would take longer */
    int threads;             /* they do not change the result */
    const char *backend, *kernels; /* as in rfnn_model_options */
    /* Called often, on the calling thread. Returning false saves a checkpoint and stops with
     * RFNN_ERROR_INTERRUPTED. */
    bool (*progress)(void *user, const rfnn_train_progress *progress);
    void *user;
    rfnn_train_team team;
    /* The config's content, as JSON. `config_path` is then only its name, and where its paths
     * start. */
    const char *config_text;
} rfnn_train_options;

typedef struct rfnn_train_result {
    const char *run_folder, *package_path;
    uint32_t seed;
    size_t steps;
    /* Of the package as read back, on the test split. In a team, only rank 0 has it. */
    const rfnn_evaluation *test;
    double best_score; /* of the validation whose weights the package has */
    /* Why the package gives no dose, as rfnn_model_check_dose tells; NULL if it gives one. */
    const char *dose_refusal;
} rfnn_train_result;

/* Trains, writes the run folder and its package, and scores that on the test split. */
bool rfnn_train(const rfnn_train_options *options, rfnn_train_result **result, rfnn_error *error);
void rfnn_train_result_free(rfnn_train_result *result); /* accepts NULL */

/* Packages and tests a checkpoint that lies in its run's folder, which is left unchanged. The
 * settings are the run's. Of the options it needs `output_path`, `mu_tr_file` if the run had one,
 * and `dataset_path` if the fields have moved. */
bool rfnn_train_export(const char *checkpoint, const rfnn_train_options *options,
                       rfnn_error *error);

/* Refuses a path to write to that is one of the inputs, by any name, that lies among a dataset's
 * fields, or that lies in the folder of a run from which no input comes. An input may be NULL. */
bool rfnn_output_check(const char *path, const char *const *inputs, size_t input_count,
                       rfnn_error *error);

RFNN_END_DECLS
#endif
