/* What the commands share. The command line uses only the public headers. */
#pragma once

#include "rfnn/internal/json.h"
#include "rfnn/predict_dose.h"
#include "rfnn/procedure_list.h"
#include "rfnn/train.h"
#include "rfnn/volume.h"

#include <math.h>
#include <popt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define PRINTF_LIKE(at) __attribute__((format(printf, at, (at) + 1)))

typedef struct command {
    const char *name, *operands, *summary;
    const char *details; /* ends --help */
    int min_operands, max_operands;
    const struct poptOption *flags;     /* they fill variables of the command's own file */
    void (*run)(const char **operands); /* a NULL ends them */
} command;

extern const command simulate_command, train_command, predict_command, dose_command,
    evaluate_command, view_command, info_command, bench_command, export_command, convert_command,
    shader_command, scene_command;

#define TEXT_FLAG(name, variable, value, help)                                                     \
    { name, 0, POPT_ARG_STRING, variable, 0, help, value }
#define SWITCH_FLAG(name, variable, help)                                                          \
    { name, 0, POPT_ARG_NONE, variable, 0, help, NULL }
#define INSIST_FLAG(variable)                                                                      \
    SWITCH_FLAG("insist", variable, "give dose even from a model that failed its test")
#define AIR_FLAG(variable)                                                                         \
    TEXT_FLAG("mu_tr_file", variable, "FILE", "air's absorption coefficients; default: NIST's")
#define FLAG_GROUP(table, title)                                                                   \
    { NULL, 0, POPT_ARG_INCLUDE_TABLE, (void *)(table), 0, title, NULL }

/* messages.c. A failure ends the program with one message: status 2 for wrong usage, else 1. */
_Noreturn void fail(const char *format, ...) PRINTF_LIKE(1);
_Noreturn void fail_usage(const char *format, ...) PRINTF_LIKE(1);
_Noreturn void fail_with(const rfnn_error *error);
/* Sets a prefix for failure messages. Until it is cleared, failures count as faults of a file. */
void set_context(const char *format, ...) PRINTF_LIKE(1);
void clear_context(void);
void note(const char *format, ...) PRINTF_LIKE(1);
void note_lines(const char *lines);                    /* accepts NULL */
void note_own(const char *format, ...) PRINTF_LIKE(1); /* which every rank shows */

/* Only rank 0 shows notes, progress and failures that all ranks share. Another rank reports its own
 * failure only if the launcher has not ended it a little later. */
void speak_as_rank(int rank);

/* For calls that take `&error`. */
#define OR_FAIL(call)                                                                              \
    do {                                                                                           \
        rfnn_error error;                                                                          \
        if (!(call))                                                                               \
            fail_with(&error);                                                                     \
    } while (0)

void *allocate(size_t count,
               size_t item_bytes); /* zeroed; static variables keep theirs to the end */
double clock_s(void);

/* A bar on a terminal; elsewhere, a line now and then. Other output clears it first. */
void show_progress(double fraction, double seconds_left, const char *format, ...) PRINTF_LIKE(3);
void clear_progress(void);
/* The same as a callback of the library, for `done` of `total` things that are called `noun`. */
bool show_count(void *noun, size_t done, size_t total);

/* After this, Ctrl-C and SIGTERM only set a flag. A second one ends the program, unless it
 * is one of several ranks, to which a launcher may repeat them. */
void catch_interrupts(void);
bool interrupted(void);

/* json.c. Results are trees, printed as JSON or as indented text. */
void tree_put(json_t *object, const char *key, json_t *value);
void tree_print(json_t *tree, bool as_json); /* and releases it */

/* values.c. `flag` is for messages. */
int read_numbers(const char *text, int most, float *values); /* their number; 0 for other text */
int parse_numbers(const char *flag, const char *text, int fewest, int most, float *values);
float parse_number(const char *flag, const char *text);
long long parse_integer(const char *flag, const char *text, long long min, long long max);
void parse_grid(const char *text, int counts[3]);
void parse_box(const char *text, float box_m[3]); /* one edge or three; zeros for NULL */
bool is_folder(const char *path);
bool has_extension(const char *path, const char *extension);

/* Reads a list of some of the names. Bit i of the result stands for names[i]. */
unsigned parse_names(const char *flag, const char *text, const char *const *names, int count);

#define QUANTITY_NAMES "flux, spectrum, fluence, air_kerma, ambient_dose and error"
int parse_quantities(const char *text, bool wanted[RFNN_OUTPUT_COUNT]); /* returns their number */

/* main.c. refuse_overwriting fails if the output would replace a file that the arguments name, or
 * harm a dataset or a run. refuse_if_output is for an input that is found later. */
void refuse_overwriting(const char *output);
void refuse_if_output(const char *input);
void refuse_unwritable(const char *output);              /* before long work */
const char *first_given(const struct poptOption *flags); /* its name; NULL if none is given */

/* device.c: --threads, --backend and --kernels. The second table has the simulator's choices. */
extern const struct poptOption device_flags[], transport_device_flags[];
rfnn_predictor_options device_options(void);
const rfnn_coefficient_file *read_air(const char *mu_tr_file); /* NULL for NULL */

/* beam.c: the flags that describe a beam. */
enum { MAX_INPUTS = 10 + RFNN_MAX_SCENE_INPUTS }; /* the beam's own, and a scene's */
extern const struct poptOption beam_flags[];

typedef struct named_inputs {
    const rfnn_named_input *rows; /* [count] */
    size_t count;
} named_inputs;

/* Only the tube of a simulated field may be unfiltered. */
typedef enum tube_kind { FILTERED_TUBE, ANY_TUBE } tube_kind;

/* The flags, and after them `defaults`, supply what a list's rows leave out, or make one exposure.
 * A program calls one of these, once, and the result lasts. */
rfnn_procedure_options procedure_options(rfnn_beam_row defaults, bool for_list);
const rfnn_procedure *make_exposure(rfnn_beam_row defaults, tube_kind tube);

/* These fail as wrong usage if --set names no input of the model, or of the scene. `recorded` are
 * further inputs, which a field has brought. */
void check_input_names(const rfnn_model *model);
void check_scene_input_names(const rfnn_scene *scene, named_inputs recorded);

/* Fails with the flags to add if the beam lacks something that a simulation needs. */
void require_whole_beam(const rfnn_beam *beam);

/* As rfnn_beam_complete. Fails with the flags to add if the beam still lacks one of the model's
 * inputs, or the spectrum that a dose needs. */
void complete_beam(const rfnn_model_info *model, bool for_dose, rfnn_beam *beam);

/* An input's name, unit, min, max and default, and the beam's value of it unless that is NULL. */
json_t *tree_input(const rfnn_named_input *input, const rfnn_beam *beam);

/* lists.c: --dap, --ignore_columns, and what replaces the assumptions about a dose report. A
 * program reads one of each list, and the results last. */
extern const struct poptOption exposure_flags[], dose_report_flags[];
bool has_dap_flag(void);

/* From lists, dose reports and folders, which a NULL ends; without any, from the flags alone. A
 * list's columns may have the inputs' names. */
const rfnn_procedure *read_procedure(const char *const *paths, rfnn_beam beam, named_inputs inputs);
size_t count_events(const rfnn_procedure *procedure); /* of a report; of a list, its exposures */
double total_dap_gy_cm2(const rfnn_procedure *procedure);
/* These two do nothing for an exposure that comes from the flags alone. */
void set_context_to_exposure(const rfnn_procedure *procedure, size_t index);
void note_sum(const rfnn_procedure *procedure);

typedef struct point_list {
    const char *file_name;
    const rfnn_point_row *rows; /* [count] */
    const rfnn_point *points;   /* [count]: the same, with what they face and wear */
    float *positions_m;         /* [count][3] */
    size_t count;
    bool has_names, has_staff; /* the latter if any point faces somewhere */
} point_list;

const point_list *read_points(const char *path);
/* The scene's staff or, if that is NULL, the model's. */
const point_list *staff_of(const rfnn_scene *scene, const rfnn_model_info *model, const char *name);

/* csv.c. A row starts with a point, and each number brings the comma before it. */
void put_point_titles(FILE *stream, const point_list *points);
void put_point(FILE *stream, const point_list *points, size_t row);
void put_number(FILE *stream, double value);
/* To the standard output if `path` is NULL. */
void write_csv(const char *path, void (*put_table)(FILE *, const void *), const void *content);

/* transport.c: --seed, and the flags for bins of energy and direction. */
#define SCENE_NAMES "lab, torso, supine, room, a scene file, or a mesh with its .desc file"
extern const struct poptOption seed_flags[], bin_flags[];
rfnn_simulate_options transport_options(void); /* of --seed and the device's flags */
/* Sets what the flags state and leaves the rest. An axis without bins becomes the usual one. */
void apply_bin_flags(rfnn_energy_axis *energy, int segments[2]);

/* train_scene.c: trains, and prints the scores. */
void train_on_scene(const char *scene, uint64_t photons, rfnn_train_options options);

/* results.c: writing a prediction. */
typedef struct results {
    const rfnn_model_info *model;
    bool has_dap;
    const point_list *points; /* NULL for a grid */
    size_t rows;
    float *values[RFNN_OUTPUT_COUNT]; /* NULL where not wanted */
} results;

/* Each wanted output becomes a layer of the field's channel "prediction", and `values` its data. */
void make_layers(results *r, const bool *wanted, rfnn_field *field);

/* The path's extension chooses the format: .rf3, .vti, .npy or .png. */
void write_volume(const results *r, const rfnn_field *field, const char *path);

/* Writes CSV, to the standard output if `path` is NULL. */
void write_points(const results *r, const char *path);

/* picture.c. A PNG of the three central slices. A beam whose distance is 0 is not described. */
void write_slices(const char *path, const rfnn_field_grid *grid, const rfnn_volume *volume,
                  const rfnn_beam *beam);

/* model.c: --extrapolate and --insist. The checks before a run fail with the file and the line. */
extern const struct poptOption model_flags[];
bool extrapolates(void);
bool names_model(const char *operand); /* an .rf3m file, or a built-in model */
rfnn_predictor *open_predictor(const char *path, const rfnn_coefficient_file *air);
void check_outputs(const rfnn_predictor *predictor, const bool *wanted, bool for_dose);
void check_exposures(const rfnn_predictor *predictor, const rfnn_procedure *procedure,
                     bool for_dose);
void check_points(const rfnn_predictor *predictor, const point_list *points);
void check_values(const results *r);

/* dose_results.c */
typedef struct dose_results {
    const rfnn_procedure *procedure;
    const point_list *points;
    rfnn_dose_request request;
    const rfnn_model_info *model; /* NULL without one */
    const rfnn_dose *answer;      /* the model's, if there is one, and otherwise the simulation's */
    rfnn_dose *simulated;         /* NULL if the model answers alone */
} dose_results;

static inline bool is_checked(const dose_results *r) {
    return r->simulated && r->simulated != r->answer;
}

/* The results of one of several procedures. */
dose_results results_of_part(const dose_results *r, size_t part);

/* For write_csv, with a dose_results as the content. */
void put_dose_table(FILE *stream, const void *content);
void put_exposure_table(FILE *stream, const void *content);
void put_fluence_table(FILE *stream, const void *content);
json_t *dose_tree(const dose_results *r);

/* dose_model.c. The scene may be NULL. */
void check_prediction(const rfnn_predictor *predictor, const rfnn_procedure *procedure,
                      const point_list *points);
rfnn_dose *predict_dose(rfnn_predictor *predictor, const rfnn_scene *scene, const dose_results *r);
/* The procedure for a simulation to check: the model fills in what the beams leave out. A program
 * calls it once, and the result lasts. */
const rfnn_procedure *as_predicted(const rfnn_procedure *procedure, const rfnn_model_info *model,
                                   const rfnn_scene *scene);

/* dose_terminal.c */
void print_doses(const dose_results *r); /* aligned on a terminal, and otherwise as CSV */

/* info_report.c */
void print_dose_report(const char *path, bool as_json);

/* python.c. `options` are names and values in turn; a name whose value is NULL is left out. */
_Noreturn void become_tuner(const char *const *options, size_t count);
void start_tracker(const char *run_folder, const char *settings); /* it ends with the program */
char *read_torch_checkpoint(const char *path, size_t *bytes);     /* as safetensors, to be freed */

/* launch.c. What mpirun or srun has started: one rank, if neither has. */
typedef struct launch {
    int rank, ranks, local_ranks; /* `local_ranks` are those on this machine */
} launch;

launch find_launch(void);
void ignore_launch(void);          /* from here on, and in the programs that this one starts */
int default_threads(launch where); /* this rank's share of the cores; 0 for all */

/* communicator.c. For one rank, MPI is not loaded. */
rfnn_train_team start_mpi(launch where);
void finish_mpi(void);
_Noreturn void fail_together(const rfnn_error *error); /* with an error that every rank has */

/* dose_page.c: --report, --plan and --height. The calls do nothing without the first two. */
extern const struct poptOption dose_page_flags[];
bool check_dose_page_flags(bool simulates, launch where); /* tells whether --report is given */
/* The map comes before the dose, so that a wrong height is refused at once. */
void simulate_plan(const rfnn_scene *scene, const rfnn_procedure *procedure,
                   const rfnn_dose_request *request);
void simulate_savings(const rfnn_scene *scene, const rfnn_procedure *procedure,
                      const rfnn_dose_request *request, const rfnn_dose *dose);
void write_dose_page(void);
void draw_for_python(const char *path); /* the content comes on the standard input */

/* floor_plan.c. `content` is what rfnn_dose_page_describe gave. The caller frees the text. */
char *draw_plan_svg(const json_t *content);
void write_plan(const json_t *content, const char *path); /* .png or .svg */

/* evaluate.c */
void print_scores(const rfnn_evaluation *evaluation);
