/* What the parts of the .rf3 code share: the file's layout, and a field in memory. */
#pragma once

#include "base/arena.h"
#include "base/file.h"
#include "formats/dtype.h"
#include "rfnn/field.h"

/* A text is padded with NUL, and has no terminator when it is full. A name is that of a layer, a
 * channel or the kind of field. Most type headers begin with unused bytes. */
enum { RFNN_RF3_VERSION_BYTES = 12, RFNN_RF3_NAME_BYTES = 64, RFNN_RF3_UNUSED_BYTES = 16 };

#pragma pack(push, 4)
/* Follows the version and the size of the metadata. */
typedef struct rfnn_rf3_header {
    uint64_t primaries;
    char geometry[256], physics_list[256];
    float direction[3], source_m[3], max_energy_ev;
    char tube[128], software[128], software_version[128], repository[256], commit[128], doi[256];
} rfnn_rf3_header;

/* The layer's type header follows, and then its voxels. */
typedef struct rfnn_rf3_layer_header {
    char name[RFNN_RF3_NAME_BYTES], unit[32];
    uint64_t voxel_bytes;
    char type_name[32];
    float statistical_error;
    uint64_t type_header_bytes;
} rfnn_rf3_layer_header;
#pragma pack(pop)

#define RFNN_RF3_CARTESIAN "CartesianRadiationField"
#define RFNN_RF3_POLAR "PolarRadiationField"

typedef struct rfnn_layer_place {
    const rfnn_file *file;
    uint64_t at;
} rfnn_layer_place;

typedef struct rfnn_rf3_layer {
    rfnn_layer view;
    rfnn_layer_place place; /* of its voxels in the file, if view.bytes is NULL */
    rfnn_bytes type_header; /* as read; an unknown type is saved with it */
    void *writable;         /* equals view.bytes once the field owns the data, otherwise NULL */
} rfnn_rf3_layer;

typedef struct rfnn_rf3_channel {
    const char *name;
    rfnn_rf3_layer **layers; /* [count]; callers hold pointers to them, so they never move */
    size_t count, capacity;
} rfnn_rf3_channel;

struct rfnn_field {
    rfnn_arena arena;
    rfnn_file file; /* open while layers are read on demand */
    bool metadata_only;
    rfnn_rf3_header header;
    rfnn_field_info info;
    rfnn_rf3_channel metadata;
    rfnn_rf3_channel *channels; /* [channel_count] */
    size_t channel_count, channel_capacity;
    char source[]; /* what errors call the field */
};

/* field.c */
rfnn_field *rfnn_rf3_new(rfnn_allocator allocator, const char *source); /* NULL: out of memory */

/* Gives the number of voxels of a valid grid. A polar one has no edges to check. */
bool rfnn_grid_check(const rfnn_field_grid *grid, bool polar, size_t *voxels, rfnn_error *error);

bool rfnn_rf3_append_channel(rfnn_field *field, const rfnn_rf3_channel *channel, rfnn_error *error);
bool rfnn_rf3_append_layer(rfnn_field *field, rfnn_rf3_channel *channel,
                           const rfnn_rf3_layer *layer, rfnn_error *error);

/* Adds a zeroed layer with the names, type and shape of `shape`, and gives its data. If `shape`
 * has bytes, it refers to those instead. The channel is added if it is missing; NULL is the
 * metadata. */
bool rfnn_rf3_add_layer(rfnn_field *field, const char *channel, const rfnn_layer *shape,
                        void **data, rfnn_error *error);

/* read.c. Fills a new field from bytes that outlive it. The caller adds the file's name. */
bool rfnn_rf3_parse(rfnn_field *field, rfnn_bytes bytes, rfnn_error *error);

/* Gives the field its own, writable copy of the layer's voxels, unless it has one. */
bool rfnn_rf3_own_layer(rfnn_field *field, rfnn_rf3_layer *layer, rfnn_error *error);

/* layer.c */
bool rfnn_rf3_decode_type(rfnn_layer *layer, rfnn_bytes type_header, rfnn_error *error);
const char *rfnn_rf3_type_name(rfnn_layer_type type, int components); /* the current spelling */
rfnn_dtype rfnn_rf3_dtype(rfnn_layer_type type);                      /* of one component */
float rfnn_rf3_bin_width_ev(float stored_width, int bins);

/* A read buffer for a layer, so that small steps through it need no system call each. */
typedef struct rfnn_layer_window {
    float *values; /* [capacity] */
    size_t capacity;
    const rfnn_layer *layer; /* whose voxels it holds, if any */
    size_t first_voxel, voxels;
} rfnn_layer_window;

/* `most_floats` is the most that one step will ask for. */
bool rfnn_layer_window_make(size_t most_floats, rfnn_arena *arena, rfnn_layer_window *window,
                            rfnn_error *error);

/* Gives values[voxels][components], which last until the next step; NULL on failure. A window may
 * pass from layer to layer of one field, and is fastest when it moves forward. */
const float *rfnn_layer_window_at(rfnn_layer_window *window, const rfnn_layer *layer,
                                  size_t first_voxel, size_t voxels, rfnn_error *error);

/* header.c: between the header's bytes and metadata, and what they mean. */
bool rfnn_rf3_decode_header(rfnn_field *field, rfnn_error *error);
bool rfnn_rf3_encode_header(rfnn_field *field, const rfnn_field_description *description,
                            rfnn_error *error);
