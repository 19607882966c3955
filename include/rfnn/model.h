/* A trained model, loaded from an .rf3m package: what it takes, what it gives and where it is
 * valid. A model never changes, so any number of threads may use one; each needs its own
 * rfnn_predictor (predictor.h). */
#ifndef RFNN_MODEL_H
#define RFNN_MODEL_H

#include "rfnn/field.h"
#include "rfnn/staff.h"
#include "rfnn/tables.h"

RFNN_BEGIN_DECLS

typedef struct rfnn_model rfnn_model;

/* What a network is told about the beam, in the normalised form that it was trained on. */
typedef enum rfnn_input_kind {
    RFNN_INPUT_DIRECTION,   /* 3: a unit vector */
    RFNN_INPUT_DISTANCE,    /* 1: the training range, mapped to [0, 1] */
    RFNN_INPUT_SPECTRUM,    /* the bins of `tube_binning`, summing to 1 */
    RFNN_INPUT_OPENING,     /* cone: 1, as the distance. Rectangle: 2, over the longest box edge.
                               Ellipsoid: 2, in radians */
    RFNN_INPUT_TRANSLATION, /* 3: each axis as the distance */
    RFNN_INPUT_ROLL,        /* 1: in radians */
    RFNN_INPUT_SCENE,       /* each of `scene_inputs` that varied, as the distance */
    /* Of a scene model, 12 * (1 + solids), in metres: where the beam and the scene's solids lie
     * (docs/reference/packages.md). Left unbound, it is worked out from the others at each run. */
    RFNN_INPUT_LAYOUT,
    RFNN_INPUT_COUNT
} rfnn_input_kind;

typedef enum rfnn_output_kind {
    /* Photons that enter a voxel of the training size, centred at the point, per primary photon.
     * It does not depend on the grid asked for. If the model is not `absolute`, it has no unit. */
    RFNN_OUTPUT_FLUX,
    RFNN_OUTPUT_SPECTRUM, /* the share of those photons in each bin of `energy` */
    /* The rest are for one primary photon, or for the exposure that is set (docs/guide/dose.md).
     * They are NaN within a voxel of the solids of the model's dataset, or inside those of its
     * scene. A model that is not `absolute` gives only the air kerma, without a unit. */
    RFNN_OUTPUT_FLUENCE,      /* 1/cm^2 */
    RFNN_OUTPUT_AIR_KERMA,    /* Gy */
    RFNN_OUTPUT_AMBIENT_DOSE, /* H*(10), Sv */
    /* Of a scene model: the relative standard error of the air kerma, such as 0.03. It serves
     * fluence and H*(10) too, and is NaN where they are. */
    RFNN_OUTPUT_ERROR,
    RFNN_OUTPUT_COUNT
} rfnn_output_kind;

#define RFNN_PERCENTILES 7

/* The beams that a model is valid for, in the units of rfnn_beam: the range over its dataset,
 * widened by a tenth of the span. It also covers what was fixed, and so is not an input. */
typedef struct rfnn_domain {
    rfnn_interval distance_m, opening[2], translation_m[3];
    rfnn_interval mean_energy_ev;   /* of the tube spectrum */
    rfnn_interval energy_spread_ev; /* its standard deviation */
    const float *directions;        /* [direction_count][3]; with none, any direction passes */
    size_t direction_count;
    float direction_tolerance_deg; /* a direction must be this close to one of them */
    /* How far a direction may tilt towards +x, +y and +z, from -90 to 90. The second is a C-arm's
     * cranial angle. */
    rfnn_interval tilt_deg[3];
    /* The energies below which 0.1, 1, 10, 50, 90, 99 and 99.9 % of the tube's photons lie. */
    rfnn_interval percentile_ev[RFNN_PERCENTILES];
    /* A C-arm's angles, as rfnn_beam_set_c_arm takes them. If they are finite, they bound the
     * direction in place of `directions`, and the roll must be a gantry's. */
    rfnn_interval lao_deg, cranial_deg;
} rfnn_domain;

typedef struct rfnn_model_info {
    int input_floats[RFNN_INPUT_COUNT];   /* 0: the model does not use it */
    int output_floats[RFNN_OUTPUT_COUNT]; /* for each point; 0: the model does not give it */
    rfnn_spectrum tube_binning;           /* of RFNN_INPUT_SPECTRUM; it has no photons */
    rfnn_energy_axis energy;              /* of RFNN_OUTPUT_SPECTRUM */
    rfnn_collimation collimation;
    rfnn_domain domain;
    float box_m[3]; /* centred on the isocentre; 0 if the package does not say */
    bool absolute;  /* false: flux is relative, in the network's own scale */
    /* The package cannot undo the normaliser that its flux is in, so air kerma needs `insist`. That
     * is so of radfield3d-nn's own packages, which do not name it, and of imported weights whose
     * `remark` says that their ratios are not physical. */
    bool normaliser_unknown;
    float training_voxel_m[3]; /* 0 unless `absolute` */
    bool true_fluence; /* its fluence was learnt from track lengths, not converted from flux */
    bool has_solids;   /* it knows where the patient is */
    /* False: voxel i of n is predicted at its centre, (i + 0.5) / n of the box. True, for
     * radfield3d-nn's per-point packages: at i / (n - 1), as they were trained. */
    bool on_nodes;
    /* False, for a U-Net: each run works out all of `own_grid`, however few points it is for, and
     * they are interpolated from that. */
    bool per_point;
    bool scatter_only; /* it leaves out the direct beam, as radfield3d-nn's U-Net does */
    const char *dataset_name, *software_version, *physics_list;
    const rfnn_named_value *metrics; /* [metric_count], from its training */
    size_t metric_count;
    /* The rest is unset when only the header was read. */
    const char *backend, *kernels; /* with ONNX Runtime, `kernels` is the provider in use */
    const char *device;            /* the GPU's name; NULL on the CPU */
    int own_grid[3];
    /* For each point, or voxel of `own_grid`, once per-beam work is taken out. 0 with ONNX Runtime.
     */
    size_t multiply_adds;
    /* How the scene differed between its fields in a way that the model is not told, such as
     * `the solid "screen" lies elsewhere in 0003.rf3 than in 0000.rf3`. NULL if it did not. This is
     * read with the header. */
    const char *scene_variation;
    /* The typical error of its air kerma on its test fields, beyond their counting noise, as a
     * share: outside the beam and inside it. NaN if the package does not tell. */
    float scatter_error, beam_error;
    /* What shows that its fields lack photons which a simulator left uncounted; otherwise NULL. */
    const char *miscount;
    /* Every number that the model has a range for, whether or not it could vary: first the beam's
     * own, as rfnn_beam_set names them, and then those of its scene. */
    const rfnn_named_input *inputs;
    size_t input_count;
    const rfnn_named_input *scene_inputs; /* the last `scene_input_count` of those */
    size_t scene_input_count;
    const char *remark; /* a sentence to show beside its results, or NULL */
    /* The rest is of a scene model, which `rfnn train --scene` makes (docs/guide/lab-model.md). Its
     * `dataset_name` is the scene's name. */
    bool is_scene_model;
    rfnn_interval region_m[3]; /* the part of the box that it learnt; beyond it dose is NaN */
    /* A personal dose's relative error over that of the air kerma: over lead, and under it. */
    float personal_error_factor, under_lead_error_factor;
    uint64_t scene_fingerprint; /* a hash of its scene's inputs, solids and materials */
    const rfnn_point *staff;    /* [staff_count]: those of its scene */
    size_t staff_count;
} rfnn_model_info;

typedef struct rfnn_model_options {
    /* "cpu", the default; "cuda"; "vulkan"; or "auto", which takes CUDA, else Vulkan on a discrete
     * GPU, else the CPU. "ort" and "tensorrt" hand the package's graphs to ONNX Runtime, on the CPU
     * or on TensorRT (docs/guide/onnx-runtime.md); they take neither `kernels` nor `device`. */
    const char *backend;
    /* By default the best. On the CPU "avx512", "avx2", "neon" or "portable". On a GPU "portable",
     * or "cooperative", which multiplies wide layers in half precision; CUDA does that by "wgmma"
     * or "mma", which may be named too. */
    const char *kernels;
    rfnn_device *device; /* to run on (cuda.h, vulkan.h); it must outlive the model */
    rfnn_allocator allocator;
    const rfnn_coefficient_file *air; /* for dose; by default NIST's. It is copied */
    /* Read no graph. The model cannot predict, and its inputs are those that the header claims. */
    bool header_only;
    /* For TensorRT's engines. By default it is rfnn in the user's cache folder; "" keeps none. */
    const char *cache_folder;
    void *reserved[8];
} rfnn_model_options;

/* Reads, checks and compiles a package. The path "lab" names the built-in model. With CUDA or
 * Vulkan it then compares a few points with the CPU's, and fails with RFNN_ERROR_NUMERIC if they
 * differ. The model refers to neither file nor bytes afterwards. */
bool rfnn_model_open(const char *path, const rfnn_model_options *options, rfnn_model **model,
                     rfnn_error *error);
bool rfnn_model_open_memory(const void *bytes, size_t size, const rfnn_model_options *options,
                            rfnn_model **model, rfnn_error *error);

/* Close the model's predictors first. Accepts NULL. */
void rfnn_model_close(rfnn_model *model);

/* What the model takes and gives, and its GPU. Both are valid until it is closed. */
const rfnn_model_info *rfnn_model_get_info(const rfnn_model *model);
rfnn_device *rfnn_model_get_device(const rfnn_model *model); /* NULL unless on CUDA or Vulkan */

/* The enumerator's own name in lower case, such as "air_kerma"; "unknown" for any other number. */
const char *rfnn_input_name(rfnn_input_kind input);
const char *rfnn_output_name(rfnn_output_kind output);
const char *rfnn_collimation_name(rfnn_collimation collimation);

/* The kind of input that a name of rfnn_beam_set belongs to. */
rfnn_input_kind rfnn_input_kind_of(const char *name);

/* Makes it the beam that the model predicts: what it leaves out and the model's fields all shared
 * is filled in, and a gantry's roll becomes 0 if those fields had none. */
void rfnn_beam_complete(rfnn_beam *beam, const rfnn_model_info *model);

/* The factor that turns RFNN_OUTPUT_FLUX into the entries of a voxel of another size: the ratio of
 * their face areas. 1 for a model that is not `absolute`. */
float rfnn_model_flux_scale(const rfnn_model *model, const float voxel_m[3]);

/* Fails with RFNN_ERROR_ARGUMENT if the beam is invalid or lacks something that the model takes,
 * and with RFNN_ERROR_DOMAIN if an input lies outside the domain. If what lies outside is no input,
 * so that the model could not even extrapolate, or if the solids of a scene model collide, it fails
 * with RFNN_ERROR_UNSUPPORTED. */
bool rfnn_model_check_beam(const rfnn_model *model, const rfnn_beam *beam, rfnn_error *error);

/* Whether the model's fluence, air kerma and H*(10) can be trusted (docs/guide/dose.md). If not,
 * every call that would give them fails as this one does. The predictor's option `insist` overrides
 * RFNN_ERROR_UNTRUSTED and RFNN_ERROR_DOMAIN, and `extrapolate` the second. Nothing overrides
 * RFNN_ERROR_UNSUPPORTED. */
bool rfnn_model_check_dose(const rfnn_model *model, rfnn_error *error);

/* Converts one part of a metric beam into values[input_floats[input]], for a bound buffer. Only
 * that part need be set, but the layout needs all except the spectrum. It is checked as above, but
 * may leave the domain if `extrapolate`. */
bool rfnn_model_normalise(const rfnn_model *model, const rfnn_beam *beam, rfnn_input_kind input,
                          bool extrapolate, float *values, size_t capacity, rfnn_error *error);

RFNN_END_DECLS
#endif
