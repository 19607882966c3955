/* A field in memory: making one, and finding and adding its layers. */
#include "formats/rf3/rf3.h"

#include <math.h>
#include <string.h>

rfnn_field *rfnn_rf3_new(rfnn_allocator allocator, const char *source) {
    rfnn_arena arena = {.allocator = allocator};
    rfnn_field *field = rfnn_arena_allocate(&arena, 1, sizeof *field + strlen(source) + 1);
    if (!field)
        return NULL;
    field->arena = arena;
    memcpy(field->source, source, strlen(source) + 1);
    return field;
}

void rfnn_field_close(rfnn_field *field) {
    if (!field)
        return;
    rfnn_file_close(&field->file);
    rfnn_arena_release(&field->arena);
}

bool rfnn_grid_check(const rfnn_field_grid *grid, bool polar, size_t *voxels, rfnn_error *error) {
    const int *counts = grid->counts;
    const double product = (double)counts[0] * counts[1] * counts[2];
    if (counts[0] < 1 || counts[1] < 1 || counts[2] < 1 || product > RFNN_FIELD_MAX_VOXELS)
        return RFNN_FAIL(error, RFNN_ERROR_FORMAT,
                         "the grid is %d x %d x %d, but must have 1 to %d voxels", counts[0],
                         counts[1], counts[2], RFNN_FIELD_MAX_VOXELS);
    for (int axis = 0; axis < 3 && !polar; axis++)
        if (!isfinite(grid->voxel_m[axis] * (float)counts[axis]) || grid->voxel_m[axis] <= 0)
            return RFNN_FAIL(error, RFNN_ERROR_FORMAT,
                             "the voxel edge along %c is %g m, but must be above 0 and give a "
                             "finite box",
                             'x' + axis, grid->voxel_m[axis]);
    *voxels = (size_t)product;
    return true;
}

bool rfnn_field_create(const rfnn_field_description *description, rfnn_field **field,
                       rfnn_error *error) {
    rfnn_field *made = rfnn_rf3_new(description->allocator, "new field");
    if (!made)
        return RFNN_FAIL_MEMORY(error);
    made->info.format_version = "1.1";
    made->info.grid = description->grid;
    if (!rfnn_grid_check(&description->grid, false, &made->info.voxels, error) ||
        !rfnn_rf3_encode_header(made, description, error) || !rfnn_rf3_decode_header(made, error)) {
        if (error && error->status == RFNN_ERROR_FORMAT)
            error->status = RFNN_ERROR_ARGUMENT; /* the checks are those of a file's contents */
        rfnn_error_prefix(error, "%s", made->source);
        rfnn_field_close(made);
        return false;
    }
    *field = made;
    return true;
}

const rfnn_field_info *rfnn_field_get_info(const rfnn_field *field) {
    return &field->info;
}

static const char *older_name(const char *name) {
    static const char *const renamed[][2] = {
        {"direct_beam", "xray_beam"}, {"flux", "hits"}, {"angular_flux", "angular"}};
    for (size_t i = 0; i < RFNN_COUNT(renamed); i++)
        if (!strcmp(name, renamed[i][0]))
            return renamed[i][1];
    return name;
}

static rfnn_rf3_channel *channel_named(const rfnn_field *field, const char *name) {
    for (size_t i = 0; i < field->channel_count; i++)
        if (!strcmp(field->channels[i].name, name))
            return &field->channels[i];
    return NULL;
}

static rfnn_rf3_layer *layer_named(const rfnn_rf3_channel *channel, const char *name) {
    for (size_t i = 0; channel && i < channel->count; i++)
        if (!strcmp(channel->layers[i]->view.name, name))
            return channel->layers[i];
    return NULL;
}

/* NULL names the metadata. */
static rfnn_rf3_channel *find_channel(const rfnn_field *field, const char *name) {
    if (!name)
        return (rfnn_rf3_channel *)&field->metadata;
    rfnn_rf3_channel *found = channel_named(field, name);
    return found ? found : channel_named(field, older_name(name));
}

static rfnn_rf3_layer *find_layer(const rfnn_field *field, const char *channel, const char *name) {
    rfnn_rf3_layer *layer = layer_named(find_channel(field, channel), name);
    return layer ? layer : layer_named(find_channel(field, channel), older_name(name));
}

const char *rfnn_field_channel_at(const rfnn_field *field, size_t index) {
    return index < field->channel_count ? field->channels[index].name : NULL;
}

const rfnn_layer *rfnn_field_layer_at(const rfnn_field *field, const char *channel, size_t index) {
    const rfnn_rf3_channel *found = find_channel(field, channel);
    return found && index < found->count ? &found->layers[index]->view : NULL;
}

const rfnn_layer *rfnn_field_find_layer(const rfnn_field *field, const char *channel,
                                        const char *name) {
    const rfnn_rf3_layer *layer = find_layer(field, channel, name);
    return layer ? &layer->view : NULL;
}

bool rfnn_rf3_append_channel(rfnn_field *field, const rfnn_rf3_channel *channel,
                             rfnn_error *error) {
    if (channel_named(field, channel->name))
        return RFNN_FAIL(error, RFNN_ERROR_FORMAT, "two channels are named \"%s\"", channel->name);
    if (field->channel_count == RFNN_FIELD_MAX_CHANNELS)
        return RFNN_FAIL(error, RFNN_ERROR_FORMAT, "a field may have at most %d channels",
                         RFNN_FIELD_MAX_CHANNELS);
    return RFNN_APPEND(&field->arena, field->channels, field->channel_count,
                       field->channel_capacity, *channel) ||
           RFNN_FAIL_MEMORY(error);
}

bool rfnn_rf3_append_layer(rfnn_field *field, rfnn_rf3_channel *channel,
                           const rfnn_rf3_layer *layer, rfnn_error *error) {
    if (layer_named(channel, layer->view.name))
        return RFNN_FAIL(error, RFNN_ERROR_FORMAT, "two layers are named \"%s\"", layer->view.name);
    if (channel->count == RFNN_FIELD_MAX_LAYERS)
        return RFNN_FAIL(error, RFNN_ERROR_FORMAT, "a channel may have at most %d layers",
                         RFNN_FIELD_MAX_LAYERS);
    rfnn_rf3_layer *copy = rfnn_arena_copy(&field->arena, layer, 1, sizeof *layer);
    if (!copy)
        return RFNN_FAIL_MEMORY(error);
    // NOLINTNEXTLINE(bugprone-sizeof-expression): the items are pointers
    if (!RFNN_APPEND(&field->arena, channel->layers, channel->count, channel->capacity, copy))
        return RFNN_FAIL_MEMORY(error);
    copy->view.place = copy->view.bytes ? NULL : &copy->place;
    return true;
}

bool rfnn_rf3_add_layer(rfnn_field *field, const char *channel, const rfnn_layer *shape,
                        void **data, rfnn_error *error) {
    rfnn_arena *arena = &field->arena;
    rfnn_rf3_layer layer = {.view = *shape};
    rfnn_layer *view = &layer.view;
    view->name = rfnn_arena_format(arena, "%s", shape->name);
    view->unit = rfnn_arena_format(arena, "%s", shape->unit ? shape->unit : "");
    view->type_name = rfnn_rf3_type_name(shape->type, shape->components);
    view->statistical_error = -1;
    view->voxels = channel ? field->info.voxels : 1;
    view->voxel_bytes = shape->components * rfnn_dtype_bytes(rfnn_rf3_dtype(shape->type));
    if (shape->type == RFNN_LAYER_HISTOGRAM)
        view->energy = (rfnn_energy_axis){
            shape->components, rfnn_rf3_bin_width_ev(shape->stored_bin_width, shape->components)};
    if (!shape->bytes)
        view->bytes = layer.writable = rfnn_arena_allocate(arena, view->voxels, view->voxel_bytes);

    rfnn_rf3_channel *found = find_channel(field, channel);
    rfnn_rf3_channel fresh = {.name = found ? "" : rfnn_arena_format(arena, "%s", channel)};
    if (!view->name || !view->unit || !view->bytes || !fresh.name)
        return RFNN_FAIL_MEMORY(error);
    if (!rfnn_rf3_append_layer(field, found ? found : &fresh, &layer, error) ||
        (!found && !rfnn_rf3_append_channel(field, &fresh, error)))
        return false;
    *data = layer.writable;
    return true;
}

static bool is_name(const char *name) {
    return name && *name && strlen(name) < RFNN_RF3_NAME_BYTES;
}

static bool check_description(const rfnn_layer_description *wanted, rfnn_error *error) {
    const size_t unit_bytes = sizeof(rfnn_rf3_layer_header){0}.unit;
    if ((wanted->channel && !is_name(wanted->channel)) || !is_name(wanted->name) ||
        (wanted->unit && strlen(wanted->unit) >= unit_bytes))
        return RFNN_FAIL(error, RFNN_ERROR_ARGUMENT,
                         "a channel's and a layer's name need 1 to %d bytes, and a unit at most %d",
                         RFNN_RF3_NAME_BYTES - 1, (int)unit_bytes - 1);
    const rfnn_energy_axis axis = wanted->energy;
    if (axis.bins < 0 || axis.bins > RFNN_FIELD_MAX_COMPONENTS ||
        (axis.bins && !(axis.bin_width_ev >= 1 && axis.bin_width_ev < 1e6f)))
        return RFNN_FAIL(error, RFNN_ERROR_ARGUMENT,
                         "layer \"%s\" asks for %d bins of %g eV, but may have up to %d, at least "
                         "1 eV and under 1 MeV wide",
                         wanted->name, axis.bins, axis.bin_width_ev, RFNN_FIELD_MAX_COMPONENTS);
    return true;
}

/* Widths are compared as they would read back from a file. */
static bool has_shape(const rfnn_layer *layer, const rfnn_layer *shape) {
    const float width_ev = layer->energy.bin_width_ev;
    return layer->type == shape->type && layer->components == shape->components &&
           (shape->type != RFNN_LAYER_HISTOGRAM ||
            fabsf(rfnn_rf3_bin_width_ev(shape->stored_bin_width, shape->components) - width_ev) <=
                1e-5f * width_ev);
}

/* With `lent` values the layer must be new, and refers to them. */
static bool edit_layer(rfnn_field *field, const rfnn_layer_description *wanted, const float *lent,
                       void **data, rfnn_error *error) {
    if (field->metadata_only)
        return RFNN_FAIL(error, RFNN_ERROR_ARGUMENT,
                         "only its metadata were read: open it whole to edit it");
    if (!check_description(wanted, error))
        return false;
    const int bins = wanted->energy.bins;
    const rfnn_layer shape = {
        .name = wanted->name,
        .unit = wanted->unit,
        .type = bins ? RFNN_LAYER_HISTOGRAM : RFNN_LAYER_F32,
        .components = bins ? bins : 1,
        .stored_bin_width = bins ? wanted->energy.bin_width_ev / 1e6f : 0, /* MeV, as simulated */
        .bytes = lent,
    };
    rfnn_rf3_layer *layer = find_layer(field, wanted->channel, wanted->name);
    if (!layer)
        return rfnn_rf3_add_layer(field, wanted->channel, &shape, data, error);
    rfnn_layer *view = &layer->view;
    if (!wanted->channel)
        return RFNN_FAIL(error, RFNN_ERROR_ARGUMENT, "the metadata already have a key \"%s\"",
                         view->name);
    if (lent)
        return RFNN_FAIL(error, RFNN_ERROR_ARGUMENT, "channel \"%s\" already has a layer \"%s\"",
                         wanted->channel, view->name);
    if (!has_shape(view, &shape))
        return RFNN_FAIL(error, RFNN_ERROR_ARGUMENT,
                         "channel \"%s\" already has a layer \"%s\" of another type or binning "
                         "(%s, %d per voxel): use another name or a new field",
                         wanted->channel, view->name, view->type_name, view->components);
    if (!rfnn_rf3_own_layer(field, layer, error))
        return false;
    *data = layer->writable;
    return true;
}

bool rfnn_field_edit_layer(rfnn_field *field, const rfnn_layer_description *description,
                           float **values, rfnn_error *error) {
    void *data;
    if (!edit_layer(field, description, NULL, &data, error))
        return RFNN_FAIL_IN(error, "%s", field->source);
    *values = data;
    return true;
}

bool rfnn_field_lend_layer(rfnn_field *field, const rfnn_layer_description *description,
                           const float *values, rfnn_error *error) {
    void *unused;
    return edit_layer(field, description, values, &unused, error) ||
           RFNN_FAIL_IN(error, "%s", field->source);
}

rfnn_field_grid rfnn_field_grid_within(const rfnn_field_grid *grid, const float box_m[3]) {
    rfnn_field_grid within = *grid;
    for (int axis = 0; axis < 3; axis++) {
        const int count = grid->counts[axis], widest_margin = (count - 1) / 2;
        const double fitting = (1 + 5e-5) * box_m[axis] / grid->voxel_m[axis]; /* both are floats */
        if (fitting > 0 && fitting < count)
            within.counts[axis] -= 2 * RFNN_MIN((int)ceil((count - fitting) / 2), widest_margin);
    }
    return within;
}
