/* The types that a layer can have, and reading it as floats. */
#include "formats/rf3/rf3.h"

#include <float.h>
#include <math.h>
#include <string.h>

/* The first row of a type and size has the spelling that is written. */
static const struct spelling {
    const char *name;
    rfnn_layer_type type;
    int components; /* 0: the type header tells */
} spellings[] = {
    {"float", RFNN_LAYER_F32, 1},
    {"double", RFNN_LAYER_F64, 1},
    {"float16", RFNN_LAYER_F16, 1},
    {"char", RFNN_LAYER_I8, 1},
    {"unsigned char", RFNN_LAYER_U8, 1},
    {"int", RFNN_LAYER_I32, 1},
    {"unsigned int", RFNN_LAYER_U32, 1},
    {"int64_t", RFNN_LAYER_I64, 1},
    {"uint64_t", RFNN_LAYER_U64, 1},
    {"unsigned long long", RFNN_LAYER_U64, 1},
    {"unsigned __int64", RFNN_LAYER_U64, 1},
    {"glm::vec2", RFNN_LAYER_F32, 2},
    {"glm::vec3", RFNN_LAYER_F32, 3},
    {"glm::vec4", RFNN_LAYER_F32, 4},
    {"histogram", RFNN_LAYER_HISTOGRAM, 0},
    {"spherical", RFNN_LAYER_SPHERICAL, 0},
    {"vmf_mixture", RFNN_LAYER_VMF_MIXTURE, 0},
};

const char *rfnn_rf3_type_name(rfnn_layer_type type, int components) {
    for (const struct spelling *row = spellings; row < spellings + RFNN_COUNT(spellings); row++)
        if (row->type == type && (!row->components || row->components == components))
            return row->name;
    return "";
}

rfnn_dtype rfnn_rf3_dtype(rfnn_layer_type type) {
    switch (type) {
    case RFNN_LAYER_F16: return RFNN_F16;
    case RFNN_LAYER_F64: return RFNN_F64;
    case RFNN_LAYER_I8: return RFNN_I8;
    case RFNN_LAYER_U8: return RFNN_U8;
    case RFNN_LAYER_I32: return RFNN_I32;
    case RFNN_LAYER_U32: return RFNN_U32;
    case RFNN_LAYER_I64: return RFNN_I64;
    case RFNN_LAYER_U64: return RFNN_U64;
    default: return RFNN_F32;
    }
}

/* Older files name a vector as their compiler did: "struct glm::vec<3,float,0>". 0: no vector. */
static int old_vector_components(const char *name) {
    if (!strncmp(name, "struct ", 7) || !strncmp(name, "class ", 6))
        name = strchr(name, ' ');
    char count = 0;
    int matched = 0;
    sscanf(name, " glm::vec < %c , float%n", &count, &matched);
    return matched && count >= '2' && count <= '4' ? count - '0' : 0;
}

static struct spelling identify(const char *name, size_t voxel_bytes) {
    for (size_t i = 0; i < RFNN_COUNT(spellings); i++)
        if (!strcmp(name, spellings[i].name))
            return spellings[i];
    if (!strcmp(name, "unsigned long")) /* as wide as on the machine that wrote it */
        return (struct spelling){name, voxel_bytes == 4 ? RFNN_LAYER_U32 : RFNN_LAYER_U64, 1};
    const int components = old_vector_components(name);
    return (struct spelling){name, components ? RFNN_LAYER_F32 : RFNN_LAYER_UNKNOWN, components};
}

float rfnn_rf3_bin_width_ev(float stored_width, int bins) {
    if (stored_width >= 1)
        return stored_width;
    const double width_ev = stored_width * 1e6, rounding = width_ev * FLT_EPSILON;
    /* The axis ends on a whole keV. Recovering that undoes both the rounding of MeV to a float and
     * the dataset tool's truncation to whole eV (150 keV / 32 stored as 0.004687). */
    const double exact_ev = ceil((width_ev - rounding) * bins / 1000) * 1000 / bins;
    const bool whole_ev = fabs(width_ev - round(width_ev)) <= rounding;
    const bool recovered =
        whole_ev ? exact_ev < round(width_ev) + 1 : exact_ev <= width_ev + rounding;
    return (float)(recovered ? exact_ev : whole_ev ? round(width_ev) : width_ev);
}

static bool fail_type_header(const rfnn_layer *layer, size_t size, rfnn_error *error) {
    return RFNN_FAIL(error, RFNN_ERROR_FORMAT,
                     "its %s header has %zu bytes, which no known version writes", layer->type_name,
                     size);
}

static bool set_components(rfnn_layer *layer, uint64_t rows, uint64_t columns, rfnn_error *error) {
    const uint64_t most = RFNN_FIELD_MAX_COMPONENTS;
    if (!rows || !columns || rows > most || columns > most || rows * columns > most)
        return RFNN_FAIL(error, RFNN_ERROR_FORMAT,
                         "it has %.0f values in a voxel, but may have 1 to %d",
                         (double)rows * (double)columns, RFNN_FIELD_MAX_COMPONENTS);
    layer->components = (int)(rows * columns);
    return true;
}

static bool decode_histogram(rfnn_layer *layer, rfnn_bytes header, rfnn_error *error) {
    if (header.size != 12 && header.size != RFNN_RF3_UNUSED_BYTES + 12)
        return fail_type_header(layer, header.size, error);
    uint64_t bins;
    memcpy(&layer->stored_bin_width, header.data + header.size - 12, 4);
    memcpy(&bins, header.data + header.size - 8, 8);
    if (!set_components(layer, bins, 1, error))
        return false;
    if (!isfinite(layer->stored_bin_width) || layer->stored_bin_width <= 0)
        return RFNN_FAIL(error, RFNN_ERROR_FORMAT, "its bins are %g wide, but must be above 0",
                         layer->stored_bin_width);
    layer->energy = (rfnn_energy_axis){
        layer->components, rfnn_rf3_bin_width_ev(layer->stored_bin_width, layer->components)};
    return true;
}

static bool decode_spherical(rfnn_layer *layer, rfnn_bytes header, rfnn_error *error) {
    const bool wide = header.size == RFNN_RF3_UNUSED_BYTES + 16;
    if (!wide && header.size != 8 && header.size != RFNN_RF3_UNUSED_BYTES + 8)
        return fail_type_header(layer, header.size, error);
    const size_t width = wide ? 8 : 4;
    uint64_t azimuth = 0, polar = 0;
    memcpy(&azimuth, header.data + header.size - 2 * width, width);
    memcpy(&polar, header.data + header.size - width, width);
    if (!set_components(layer, azimuth, polar, error))
        return false;
    layer->segments[0] = (int)azimuth;
    layer->segments[1] = (int)polar;
    return true;
}

static bool decode_vmf_mixture(rfnn_layer *layer, rfnn_bytes header, rfnn_error *error) {
    if (header.size != RFNN_RF3_UNUSED_BYTES + 4)
        return fail_type_header(layer, header.size, error);
    uint32_t lobes;
    memcpy(&lobes, header.data + RFNN_RF3_UNUSED_BYTES, 4);
    return set_components(layer, lobes, RFNN_VMF_LOBE_FLOATS, error);
}

bool rfnn_rf3_decode_type(rfnn_layer *layer, rfnn_bytes type_header, rfnn_error *error) {
    const struct spelling found = identify(layer->type_name, layer->voxel_bytes);
    layer->type = found.type;
    layer->components = found.components;
    if (found.type == RFNN_LAYER_UNKNOWN)
        return true;
    if (found.type == RFNN_LAYER_HISTOGRAM && !decode_histogram(layer, type_header, error))
        return false;
    if (found.type == RFNN_LAYER_SPHERICAL && !decode_spherical(layer, type_header, error))
        return false;
    if (found.type == RFNN_LAYER_VMF_MIXTURE && !decode_vmf_mixture(layer, type_header, error))
        return false;
    const size_t expected = layer->components * rfnn_dtype_bytes(rfnn_rf3_dtype(layer->type));
    if (layer->voxel_bytes != expected)
        return RFNN_FAIL(error, RFNN_ERROR_FORMAT,
                         "its voxels have %zu bytes, but its type, %s, needs %zu",
                         layer->voxel_bytes, layer->type_name, expected);
    return true;
}

static bool check_range(const rfnn_layer *layer, size_t first_voxel, size_t voxels,
                        rfnn_error *error) {
    return (first_voxel <= layer->voxels && voxels <= layer->voxels - first_voxel) ||
           RFNN_FAIL(error, RFNN_ERROR_ARGUMENT,
                     "layer \"%s\" has %zu voxels, too few to read %zu from number %zu",
                     layer->name, layer->voxels, voxels, first_voxel);
}

bool rfnn_layer_read_bytes(const rfnn_layer *layer, size_t first_voxel, size_t voxels, void *bytes,
                           rfnn_error *error) {
    if (!check_range(layer, first_voxel, voxels, error))
        return false;
    const size_t start = first_voxel * layer->voxel_bytes, size = voxels * layer->voxel_bytes;
    if (!layer->bytes)
        return rfnn_file_read_at(layer->place->file, layer->place->at + start, bytes, size, error);
    if (size)
        memcpy(bytes, (const uint8_t *)layer->bytes + start, size);
    return true;
}

bool rfnn_layer_read(const rfnn_layer *layer, size_t first_voxel, size_t voxels, float *values,
                     rfnn_error *error) {
    if (layer->type == RFNN_LAYER_UNKNOWN)
        return RFNN_FAIL(error, RFNN_ERROR_UNSUPPORTED,
                         "layer \"%s\" has the unknown type \"%s\": only its bytes can be read",
                         layer->name, layer->type_name);
    const rfnn_dtype type = rfnn_rf3_dtype(layer->type);
    if (type == RFNN_F32)
        return rfnn_layer_read_bytes(layer, first_voxel, voxels, values, error);
    if (!check_range(layer, first_voxel, voxels, error))
        return false;
    uint8_t stored[1 << 14] = {0}; /* a layer of any other type has one number a voxel */
    for (size_t done = 0, count; done < voxels; done += count) {
        count = RFNN_MIN(voxels - done, sizeof stored / layer->voxel_bytes);
        if (!rfnn_layer_read_bytes(layer, first_voxel + done, count, stored, error))
            return false;
        for (size_t i = 0; i < count; i++)
            values[done + i] = (float)rfnn_dtype_at(type, stored, i);
    }
    return true;
}

enum { FEWEST_FLOATS = 24 << 10 }; /* so that two windows stay in a core's own cache */

bool rfnn_layer_window_make(size_t most_floats, rfnn_arena *arena, rfnn_layer_window *window,
                            rfnn_error *error) {
    const size_t capacity = RFNN_MAX(most_floats, FEWEST_FLOATS);
    *window = (rfnn_layer_window){.values = RFNN_NEW(arena, float, capacity), .capacity = capacity};
    return window->values || RFNN_FAIL_MEMORY(error);
}

const float *rfnn_layer_window_at(rfnn_layer_window *window, const rfnn_layer *layer,
                                  size_t first_voxel, size_t voxels, rfnn_error *error) {
    if (layer != window->layer || first_voxel < window->first_voxel ||
        first_voxel + voxels > window->first_voxel + window->voxels) {
        const size_t step_floats = RFNN_MAX(voxels * layer->components, 1);
        const size_t fitting = window->capacity / step_floats * voxels; /* whole steps */
        window->layer = NULL;
        window->first_voxel = first_voxel;
        window->voxels = RFNN_MAX(voxels, RFNN_MIN(fitting, layer->voxels - first_voxel));
        if (!rfnn_layer_read(layer, first_voxel, window->voxels, window->values, error))
            return NULL;
        window->layer = layer;
    }
    return window->values + (first_voxel - window->first_voxel) * layer->components;
}
