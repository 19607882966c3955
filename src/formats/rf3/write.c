/* Writes format 1.1, with today's type names and type headers whatever the field was read from. */
#include "formats/rf3/rf3.h"

#include <math.h>
#include <string.h>

static void write_text(rfnn_writer *out, const char *text, size_t bytes) {
    char padded[RFNN_RF3_NAME_BYTES] = {0};
    rfnn_writer_write(out, memcpy(padded, text, strnlen(text, bytes)), bytes);
}

static void write_size(rfnn_writer *out, uint64_t size) {
    rfnn_writer_write(out, &size, 8);
}

static size_t type_header_bytes(const rfnn_rf3_layer *layer) {
    switch (layer->view.type) {
    case RFNN_LAYER_UNKNOWN: return layer->type_header.size;
    case RFNN_LAYER_HISTOGRAM: return RFNN_RF3_UNUSED_BYTES + 12;
    case RFNN_LAYER_SPHERICAL: return RFNN_RF3_UNUSED_BYTES + 8;
    case RFNN_LAYER_VMF_MIXTURE: return RFNN_RF3_UNUSED_BYTES + 4;
    default: return 0;
    }
}

static uint64_t channel_bytes(const rfnn_rf3_channel *channel) {
    uint64_t bytes = 0;
    for (size_t i = 0; i < channel->count; i++) {
        const rfnn_rf3_layer *layer = channel->layers[i];
        bytes += sizeof(rfnn_rf3_layer_header) + type_header_bytes(layer) +
                 layer->view.voxels * layer->view.voxel_bytes;
    }
    return bytes;
}

static bool write_layer(rfnn_writer *out, const rfnn_rf3_layer *layer, rfnn_error *error) {
    const rfnn_layer *view = &layer->view;
    const bool known = view->type != RFNN_LAYER_UNKNOWN;
    const char *type = known ? rfnn_rf3_type_name(view->type, view->components) : view->type_name;
    rfnn_rf3_layer_header header = {.voxel_bytes = view->voxel_bytes,
                                    .statistical_error = view->statistical_error,
                                    .type_header_bytes = type_header_bytes(layer)};
    memcpy(header.name, view->name, strnlen(view->name, sizeof header.name));
    memcpy(header.unit, view->unit, strnlen(view->unit, sizeof header.unit));
    memcpy(header.type_name, type, strnlen(type, sizeof header.type_name));
    rfnn_writer_write(out, &header, sizeof header);
    if (view->type == RFNN_LAYER_HISTOGRAM) {
        write_text(out, "", RFNN_RF3_UNUSED_BYTES);
        rfnn_writer_write(out, &view->stored_bin_width, 4);
        write_size(out, view->components);
    } else if (view->type == RFNN_LAYER_SPHERICAL) {
        write_text(out, "", RFNN_RF3_UNUSED_BYTES);
        rfnn_writer_write(out, view->segments, 8);
    } else if (view->type == RFNN_LAYER_VMF_MIXTURE) {
        write_text(out, "", RFNN_RF3_UNUSED_BYTES);
        rfnn_writer_write(out, &(uint32_t){view->components / RFNN_VMF_LOBE_FLOATS}, 4);
    } else if (!known) {
        rfnn_writer_write(out, layer->type_header.data, layer->type_header.size);
    }
    const size_t size = view->voxels * view->voxel_bytes;
    if (!view->bytes)
        return rfnn_writer_copy_from(out, view->place->file, view->place->at, size, error);
    rfnn_writer_write(out, view->bytes, size);
    return true;
}

static bool write_layers(rfnn_writer *out, const rfnn_rf3_channel *channel, rfnn_error *error) {
    for (size_t i = 0; i < channel->count; i++)
        if (!write_layer(out, channel->layers[i], error))
            return false;
    return true;
}

/* RadFiled3D recomputes a count as count * edge / edge in floats and truncates, which loses a voxel
 * on some grids (15 of 0.02 m). An edge a few floats higher nearly always avoids that. */
static float edge_that_keeps_count(float edge_m, int count) {
    float candidate = edge_m;
    for (int step = 0; step < 16; step++) {
        const float box_m = (float)count * candidate;
        if (truncf(box_m / candidate) == (float)count)
            return candidate;
        candidate = nextafterf(candidate, INFINITY);
    }
    return edge_m;
}

static void write_grid(rfnn_writer *out, const rfnn_field_info *info) {
    write_text(out, info->polar ? RFNN_RF3_POLAR : RFNN_RF3_CARTESIAN, RFNN_RF3_NAME_BYTES);
    rfnn_writer_write(out, info->grid.counts, info->polar ? 8 : 12);
    for (int axis = 0; axis < 3 && !info->polar; axis++) {
        const float edge_m =
            edge_that_keeps_count(info->grid.voxel_m[axis], info->grid.counts[axis]);
        rfnn_writer_write(out, &edge_m, 4);
    }
}

bool rfnn_field_save(const rfnn_field *field, const char *path, rfnn_error *error) {
    if (field->metadata_only)
        return RFNN_FAIL(error, RFNN_ERROR_ARGUMENT,
                         "%s: only its metadata were read: open it whole to save it",
                         field->source);
    rfnn_writer out;
    if (!rfnn_writer_open(path, &out, error))
        return false;
    write_text(&out, "1.1", RFNN_RF3_VERSION_BYTES);
    write_size(&out, channel_bytes(&field->metadata));
    rfnn_writer_write(&out, &field->header, sizeof field->header);
    bool read = write_layers(&out, &field->metadata, error);
    write_grid(&out, &field->info);
    for (size_t i = 0; read && i < field->channel_count; i++) {
        write_text(&out, field->channels[i].name, RFNN_RF3_NAME_BYTES);
        write_size(&out, channel_bytes(&field->channels[i]));
        read = write_layers(&out, &field->channels[i], error);
    }
    if (read)
        return rfnn_writer_commit(&out, error);
    rfnn_writer_discard(&out);
    return RFNN_FAIL_IN(error, "%s", field->source);
}
