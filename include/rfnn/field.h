/* Radiation fields, and the .rf3 files that hold them (docs/reference/fields.md).
 *
 * A field is a grid with named channels, each holding named layers of one value, vector or
 * histogram per voxel. x runs fastest: voxel (x, y, z) has index (z * ny + y) * nx + x, and a
 * voxel's components are adjacent. Any number of threads may read a field that none is editing. */
#ifndef RFNN_FIELD_H
#define RFNN_FIELD_H

#include "rfnn/beam.h"

RFNN_BEGIN_DECLS

#define RFNN_FIELD_MAX_VOXELS (1 << 30)
#define RFNN_FIELD_MAX_COMPONENTS 65536 /* bins or directions in one voxel */
#define RFNN_FIELD_MAX_CHANNELS 256
#define RFNN_FIELD_MAX_LAYERS 256 /* in one channel, or keys in the metadata */

typedef struct rfnn_field rfnn_field;

/* A box centred on the isocentre. Voxel i of an axis is centred at
 * (i + 0.5 - counts / 2.0) * voxel_m. */
typedef struct rfnn_field_grid {
    int counts[3];
    float voxel_m[3];
} rfnn_field_grid;

/* The central voxels of `grid` that lie in a box around the isocentre: the same number is dropped
 * at both ends of an axis, and one or two always stay. An edge of 0 sets no limit. */
rfnn_field_grid rfnn_field_grid_within(const rfnn_field_grid *grid, const float box_m[3]);

/* Bin i spans [i, i + 1) * bin_width_ev. */
typedef struct rfnn_energy_axis {
    int bins;
    float bin_width_ev;
} rfnn_energy_axis;

/* Never NULL when read. When written, NULL is empty, and what exceeds the given bytes is cut. */
typedef struct rfnn_field_texts {
    const char *geometry;         /* 255 */
    const char *physics_list;     /* 255 */
    const char *tube;             /* 127 */
    const char *software;         /* 127 */
    const char *software_version; /* 127 */
    const char *repository;       /* 255 */
    const char *commit;           /* 127 */
    const char *doi;              /* 255 */
} rfnn_field_texts;

typedef struct rfnn_field_info {
    const char *format_version; /* "1.0" or "1.1" */
    /* A polar field has counts {azimuth segments, polar segments, 1} and voxel edges of 0. */
    bool polar;
    rfnn_field_grid grid;
    size_t voxels;
    uint64_t primaries; /* photons simulated */
    /* Finite, but otherwise as stored: a file that states no beam has a direction of zero. The
     * spectrum holds raw counts, with NaN read as 0; ellipsoid angles are in degrees. */
    rfnn_beam beam;
    float source_m[3];
    float max_energy_ev; /* of the tube spectrum */
    rfnn_field_texts texts;
    const rfnn_named_input *scene_inputs; /* the beam has a value for each, in the same order */
    size_t scene_input_count;
} rfnn_field_info;

#define RFNN_VMF_LOBE_FLOATS 5

typedef enum rfnn_layer_type {
    RFNN_LAYER_UNKNOWN, /* kept and saved, but only its bytes can be read */
    RFNN_LAYER_F16,
    RFNN_LAYER_F32, /* also vectors, with 2 to 4 components */
    RFNN_LAYER_F64,
    RFNN_LAYER_I8,
    RFNN_LAYER_U8,
    RFNN_LAYER_I32,
    RFNN_LAYER_U32,
    RFNN_LAYER_U64,
    RFNN_LAYER_HISTOGRAM, /* a float per bin */
    RFNN_LAYER_SPHERICAL, /* a float per direction, azimuth fastest */
    RFNN_LAYER_I64,
    /* Von Mises-Fisher lobes of direction, each RFNN_VMF_LOBE_FLOATS floats: its weight, the x, y
     * and z of its mean direction of travel, and its concentration. */
    RFNN_LAYER_VMF_MIXTURE
} rfnn_layer_type;

typedef struct rfnn_layer {
    const char *name; /* as stored, which may be an older name */
    const char *unit; /* free text */
    const char *type_name;
    rfnn_layer_type type;
    int components;          /* per voxel; 0 if the type is unknown */
    float statistical_error; /* of the whole layer; -1: not set */
    float stored_bin_width;  /* histograms: in eV, or in MeV if below 1 */
    rfnn_energy_axis energy; /* histograms: the same axis in eV */
    int segments[2];         /* spherical layers: azimuth, polar angle */
    size_t voxels, voxel_bytes;
    /* [voxels][voxel_bytes], little-endian and NOT aligned. NULL for a channel's layer in a field
     * that is read `on_demand`. */
    const void *bytes;
    const struct rfnn_layer_place *place; /* the library's own: where in the file it lies */
} rfnn_layer;

typedef struct rfnn_field_options {
    rfnn_allocator allocator;
    /* Stop after the header, metadata and grid. The rest is neither touched nor checked; the field
     * has no channels and can be neither edited nor saved. */
    bool metadata_only;
    /* Leave the voxels in the file, which stays open, until they are read, edited or saved. That
     * fails if the file has been changed meanwhile. If it has been replaced, the old one is read.
     */
    bool on_demand;
    void *reserved[8];
} rfnn_field_options;

/* Checks the file's structure and reads it. The field then does not depend on the file. */
bool rfnn_field_open(const char *path, const rfnn_field_options *options, rfnn_field **field,
                     rfnn_error *error);

/* Opens a field from a file's bytes, which are not copied and must outlive the field. */
bool rfnn_field_open_memory(const void *bytes, size_t size, const rfnn_field_options *options,
                            rfnn_field **field, rfnn_error *error);

typedef struct rfnn_field_description {
    rfnn_field_grid grid;
    /* Copied. Its spectrum is rebinned to 1 keV bins centred on whole keV; it may have none. */
    rfnn_beam beam;
    uint64_t primaries;
    rfnn_field_texts texts; /* the software defaults to this library and its version */
    rfnn_allocator allocator;
    const rfnn_named_input *scene_inputs; /* recorded, each with the beam's value of it */
    size_t scene_input_count;
} rfnn_field_description;

/* Makes a Cartesian field without channels, in memory. */
bool rfnn_field_create(const rfnn_field_description *description, rfnn_field **field,
                       rfnn_error *error);

/* Closes the field, after which no pointer from it is valid. Accepts NULL. */
void rfnn_field_close(rfnn_field *field);

/* The header, grid and beam. */
const rfnn_field_info *rfnn_field_get_info(const rfnn_field *field);

/* The name of the channel at `index`, in the order of the file; NULL past the last. */
const char *rfnn_field_channel_at(const rfnn_field *field, size_t index);

/* The layer at `index` of a channel; NULL past the last, or if there is no such channel. With
 * `channel` NULL, the metadata: each key is a layer of one voxel. */
const rfnn_layer *rfnn_field_layer_at(const rfnn_field *field, const char *channel, size_t index);

/* A layer by name, or NULL; with `channel` NULL, a key of the metadata. `direct_beam`, `flux` and
 * `angular_flux` also find their older names `xray_beam`, `hits` and `angular`. */
const rfnn_layer *rfnn_field_find_layer(const rfnn_field *field, const char *channel,
                                        const char *name);

/* Converts `voxels` voxels, starting at `first_voxel`, into values[voxels][components]. Doubles
 * beyond the range of float become infinite. Fails for an unknown type or a range past the end. */
bool rfnn_layer_read(const rfnn_layer *layer, size_t first_voxel, size_t voxels, float *values,
                     rfnn_error *error);

/* Copies voxels without converting them, into bytes[voxels][voxel_bytes]; also for an unknown type.
 */
bool rfnn_layer_read_bytes(const rfnn_layer *layer, size_t first_voxel, size_t voxels, void *bytes,
                           rfnn_error *error);

typedef struct rfnn_layer_description {
    const char *channel, *name; /* 1 to 63 bytes each */
    const char *unit;           /* up to 31 bytes; only a new layer takes it */
    rfnn_energy_axis energy;    /* 0 bins: one float per voxel; otherwise a histogram */
} rfnn_layer_description;

/* Gives writable values[voxels][bins, or 1], aligned to 64 bytes and valid until the field is
 * closed. A missing channel or layer is added, filled with zeros. An existing layer keeps its
 * values and must have the described shape; the file it came from is not changed. With
 * `channel` NULL it adds a new key to the metadata, as a layer of one voxel. */
bool rfnn_field_edit_layer(rfnn_field *field, const rfnn_layer_description *description,
                           float **values, rfnn_error *error);

/* Adds a new layer of your values, which are not copied and must outlive the field. Editing the
 * layer later changes a copy. */
bool rfnn_field_lend_layer(rfnn_field *field, const rfnn_layer_description *description,
                           const float *values, rfnn_error *error);

/* Writes the field with all its layers and metadata. The file appears only once it is whole, and
 * may be the one that the field was opened from. */
bool rfnn_field_save(const rfnn_field *field, const char *path, rfnn_error *error);

RFNN_END_DECLS
#endif
