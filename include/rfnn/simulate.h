/* Monte Carlo transport of photons through a scene of meshes, into fields and datasets
 * (docs/guide/simulation.md). One seed gives the same bits at any thread count. */
#ifndef RFNN_SIMULATE_H
#define RFNN_SIMULATE_H

#include "rfnn/field.h"
#include "rfnn/staff.h"

RFNN_BEGIN_DECLS

#define RFNN_SIMULATE_MAX_ENERGY_EV 150000
#define RFNN_SIMULATE_MAX_PARTICLES 2000000000 /* in one field */
#define RFNN_SIMULATE_MAX_VOXELS (1 << 27)
#define RFNN_SIMULATE_MAX_BINS 4096 /* of energy, and of direction */
#define RFNN_SIMULATE_MAX_FIELDS 1000000
#define RFNN_SCENE_MAX_SOLIDS 256
#define RFNN_SCENE_MAX_TRIANGLES 50000000 /* in one mesh file */
#define RFNN_SCENE_MAX_SIZE_M 30          /* of one solid */

/* Solids with their materials. It never changes, so any number of simulations may share one. */
typedef struct rfnn_scene rfnn_scene;

typedef struct rfnn_scene_options {
    const char *world_material; /* around the solids; NULL is air */
    rfnn_allocator allocator;
    /* A scene file's content, as JSON. `geometry` is then only its name, and where its paths start.
     */
    const char *text;
} rfnn_scene_options;

/* Loads the solids and their materials. `geometry` is "lab", "torso", "supine", "room", a scene
 * file (.yaml, .yml or .json; docs/reference/scenes.md), or a mesh file with a .desc file of the
 * same stem beside it. */
bool rfnn_scene_open(const char *geometry, const rfnn_scene_options *options, rfnn_scene **scene,
                     rfnn_error *error);
void rfnn_scene_close(rfnn_scene *scene); /* accepts NULL */

/* Writes a built-in scene as a new .yaml file, for the user to change. It replaces no file. */
bool rfnn_scene_write(const char *name, const char *path, rfnn_error *error);

/* The scene's named inputs, which a beam's values set. They live as long as the scene. */
const rfnn_named_input *rfnn_scene_get_inputs(const rfnn_scene *scene, size_t *count);

/* The points of the scene's staff: eye, chest and knee of each person in turn. They live as long as
 * the scene, and `count` is 0 if it has none. */
const rfnn_point *rfnn_scene_get_staff(const rfnn_scene *scene, size_t *count);

typedef struct rfnn_simulate_progress {
    size_t fields_done, fields; /* of this shard; those found on the disk count as done */
    size_t fields_found;
    uint64_t particles_done, particles; /* of the field in progress */
    size_t beams_past_patient; /* of the fields to make, those whose beam misses the patient */
} rfnn_simulate_progress;

/* Called on the caller's thread several times a second, and after each field of a dataset is
 * saved. Returning false stops the call with RFNN_ERROR_INTERRUPTED. */
typedef bool rfnn_simulate_callback(void *user, const rfnn_simulate_progress *progress);

typedef struct rfnn_simulate_options {
    uint64_t seed;
    int threads; /* 0: every core */
    rfnn_jobs jobs;
    rfnn_simulate_callback *progress;
    void *user;
    rfnn_allocator allocator;
    const char *backend; /* "cpu", which NULL means too, "cuda", or "auto" for CUDA if it opens */
    const char *kernels; /* on the CPU "avx512", "avx2" or "portable"; NULL for the best */
} rfnn_simulate_options;

/* What a field may hold beyond its usual layers (docs/guide/simulation.md#layers). */
typedef enum rfnn_extra_tally {
    RFNN_TALLY_FLUENCE_SPECTRUM = 1, /* the track length by energy */
    RFNN_TALLY_ABSORBED_ENERGY = 2,
    /* The channels primary, single_compton, single_rayleigh and multiple_scatter, in place of the
     * usual ones. No model learns from such a field. */
    RFNN_TALLY_SCATTER_ORDERS = 4
} rfnn_extra_tally;

typedef struct rfnn_simulation {
    /* Needs a spectrum and a collimation. Its translation replaces that of the scene's patient.
     * Its values set the scene's inputs, and the field records those that are set. */
    rfnn_beam beam;
    rfnn_field_grid grid;
    rfnn_energy_axis energy; /* 0 bins: 32 bins to 150 keV */
    uint64_t particles;
    int angular_segments[2]; /* azimuth and polar angle of `angular_flux`; zeros: no such layer */
    bool join_channels;      /* `radiation` in place of `direct_beam` and `scatter_field` */
    /* NULL, or a field whose scene is simulated: its solids' poses, its inputs and its world's
     * material replace those of the scene that is given. A scene of other solids is refused. */
    const rfnn_field *like;
    unsigned tallies; /* a sum of rfnn_extra_tally */
} rfnn_simulation;

/* The beam, grid, energy axis, layout, particle count and scene of an existing field, which must
 * outlive the result. */
bool rfnn_simulation_like(const rfnn_field *field, rfnn_simulation *simulation, rfnn_error *error);

/* Makes a field in memory, for the caller to save and close. */
bool rfnn_simulate_field(const rfnn_scene *scene, const rfnn_simulation *simulation,
                         const rfnn_simulate_options *options, rfnn_field **field,
                         rfnn_error *error);

typedef struct rfnn_simulate_dataset_options {
    rfnn_simulate_options run;
    size_t samples;     /* replaces the definition's nSamples */
    uint64_t particles; /* replaces its particle counts */
    /* Makes only the fields whose number leaves the remainder `shard` when divided by `shards`. */
    size_t shard, shards;
    bool mix_physics; /* adds fields to a dataset that release 0.1.0 began, with other physics */
    /* The definition's content. Its path is then only its name, and where its paths start. */
    const char *text;
} rfnn_simulate_dataset_options;

/* Writes folder/fields/NNNN.rf3 and a copy of the definition. Every beam is checked before the
 * first is simulated. Finished fields stay when the call fails or is stopped, and a later call
 * makes the rest; several shards may fill one folder at once. A folder that was begun with another
 * definition, seed, particle count, scene or set of spectra is refused, and so is one of release
 * 0.1.0 that lacks fields. */
bool rfnn_simulate_dataset(const char *definition_path, const char *folder,
                           const rfnn_simulate_dataset_options *options, rfnn_error *error);

RFNN_END_DECLS
#endif
