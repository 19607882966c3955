/* A file is a u64 length, that many bytes of JSON describing the tensors, and their data. */
#include "formats/safetensors/safetensors.h"

#include "rfnn/internal/json.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define MAX_HEADER_BYTES (16 << 20) /* parsed JSON takes many times its size */
#define METADATA_KEY "__metadata__"

static const char *const type_names[] = {
    [RFNN_F32] = "F32", [RFNN_I32] = "I32", [RFNN_U32] = "U32", [RFNN_F64] = "F64",
    [RFNN_I64] = "I64", [RFNN_U64] = "U64", [RFNN_F16] = "F16", [RFNN_BF16] = "BF16",
    [RFNN_I8] = "I8",   [RFNN_U8] = "U8"};

/* SIZE_MAX if it overflows. */
static size_t data_bytes(const rfnn_safetensor *tensor) {
    size_t bytes = rfnn_dtype_bytes(tensor->type);
    for (int axis = 0; axis < tensor->rank; axis++) {
        if (tensor->shape[axis] && bytes > SIZE_MAX / tensor->shape[axis])
            return SIZE_MAX;
        bytes *= tensor->shape[axis];
    }
    return bytes;
}

static bool parse_shape(const json_t *shape, rfnn_safetensor *tensor, rfnn_error *error) {
    if (!json_is_array(shape) || json_array_size(shape) > RFNN_SAFETENSORS_MAX_RANK)
        return RFNN_FAIL(error, RFNN_ERROR_FORMAT, "its shape is not a list of at most %d sizes",
                         RFNN_SAFETENSORS_MAX_RANK);
    tensor->rank = (int)json_array_size(shape);
    for (int axis = 0; axis < tensor->rank; axis++) {
        const json_t *size = json_array_get(shape, axis);
        if (!json_is_integer(size) || json_integer_value(size) < 0)
            return RFNN_FAIL(error, RFNN_ERROR_FORMAT, "axis %d of its shape is not a size", axis);
        tensor->shape[axis] = (size_t)json_integer_value(size);
    }
    return true;
}

static bool parse_tensor(json_t *entry, rfnn_bytes data, rfnn_safetensor *tensor,
                         rfnn_error *error) {
    const char *type;
    json_t *shape;
    json_int_t start, end;
    if (json_unpack(entry, "{s:s, s:o, s:[II!]}", "dtype", &type, "shape", &shape, "data_offsets",
                    &start, &end) != 0 ||
        start < 0 || end < start)
        return RFNN_FAIL(error, RFNN_ERROR_FORMAT,
                         "it needs a dtype, a shape and two rising data_offsets");
    while (tensor->type < RFNN_COUNT(type_names) && strcmp(type_names[tensor->type], type) != 0)
        tensor->type++;
    if (tensor->type == RFNN_COUNT(type_names))
        return RFNN_FAIL(error, RFNN_ERROR_UNSUPPORTED,
                         "its type %.20s is not supported: save it as F32", type);
    if (!parse_shape(shape, tensor, error))
        return false;
    if ((uint64_t)end > data.size)
        return RFNN_FAIL(error, RFNN_ERROR_FORMAT,
                         "it ends at byte %lld of data that have %zu: the file is cut short",
                         (long long)end, data.size);
    if (data_bytes(tensor) != (size_t)(end - start))
        return RFNN_FAIL(error, RFNN_ERROR_FORMAT, "its shape does not match its %lld bytes",
                         (long long)(end - start));
    tensor->count = (size_t)(end - start) / rfnn_dtype_bytes(tensor->type);
    tensor->data = data.data + start;
    return true;
}

static bool check_metadata(json_t *metadata, rfnn_error *error) {
    if (metadata && !json_is_null(metadata) && !json_is_object(metadata))
        return RFNN_FAIL(error, RFNN_ERROR_FORMAT, "its metadata are not a JSON object");
    const char *key;
    json_t *text;
    json_object_foreach (metadata, key, text)
        if (!json_is_string(text))
            return RFNN_FAIL(error, RFNN_ERROR_FORMAT, "metadata \"%.100s\" is not a string", key);
    return true;
}

static int by_name(const void *a, const void *b) {
    return strcmp(((const rfnn_safetensor *)a)->name, ((const rfnn_safetensor *)b)->name);
}

static bool parse_tensors(json_t *header, rfnn_bytes data, rfnn_safetensors *file,
                          rfnn_error *error) {
    rfnn_safetensor *tensors = RFNN_NEW(&file->arena, rfnn_safetensor, json_object_size(header));
    if (!tensors)
        return RFNN_FAIL_MEMORY(error);
    file->tensors = tensors;
    const char *name;
    json_t *entry;
    json_object_foreach (header, name, entry) {
        if (strcmp(name, METADATA_KEY) == 0)
            continue;
        rfnn_safetensor *tensor = &tensors[file->tensor_count++];
        tensor->name = name;
        if (!parse_tensor(entry, data, tensor, error))
            return RFNN_FAIL_IN(error, "tensor \"%.200s\"", name);
    }
    qsort(tensors, file->tensor_count, sizeof *tensors, by_name);
    return true;
}

static bool check_start(rfnn_bytes start, rfnn_error *error) {
    uint64_t length;
    if (start.size < sizeof length)
        return RFNN_FAIL(error, RFNN_ERROR_FORMAT, "has only %zu bytes: the file is cut short",
                         start.size);
    memcpy(&length, start.data, sizeof length);
    return (length > 0 && length <= MAX_HEADER_BYTES) ||
           RFNN_FAIL(error, RFNN_ERROR_FORMAT,
                     "is not a safetensors file, or its header is past the limit of %d bytes",
                     MAX_HEADER_BYTES);
}

static bool parse_file(rfnn_bytes bytes, rfnn_safetensors *file, rfnn_error *error) {
    uint64_t length;
    memcpy(&length, bytes.data, sizeof length);
    const rfnn_bytes rest = {bytes.data + sizeof length, bytes.size - sizeof length};
    if (length > rest.size)
        return RFNN_FAIL(error, RFNN_ERROR_FORMAT,
                         "has %zu of its header's %" PRIu64 " bytes: the file is cut short",
                         rest.size, length);
    json_error_t syntax;
    file->header = json_loadb((const char *)rest.data, length, JSON_REJECT_DUPLICATES, &syntax);
    if (!json_is_object(file->header))
        return RFNN_FAIL(error, RFNN_ERROR_FORMAT, "its header is not a JSON object: %s",
                         file->header ? "it is a list" : syntax.text);
    const rfnn_bytes data = {rest.data + length, rest.size - length};
    return check_metadata(json_object_get(file->header, METADATA_KEY), error) &&
           parse_tensors(file->header, data, file, error);
}

bool rfnn_safetensors_open_memory(const char *path, rfnn_bytes bytes, rfnn_safetensors *file,
                                  rfnn_error *error) {
    rfnn_safetensors opened = {0};
    opened.path = rfnn_arena_format(&opened.arena, "%s", path);
    if (opened.path ? check_start(bytes, error) && parse_file(bytes, &opened, error)
                    : RFNN_FAIL_MEMORY(error)) {
        *file = opened;
        return true;
    }
    rfnn_safetensors_close(&opened);
    return RFNN_FAIL_IN(error, "%s", path);
}

bool rfnn_safetensors_open(const char *path, rfnn_safetensors *file, rfnn_error *error) {
    rfnn_bytes bytes;
    if (!rfnn_file_read_if(path, check_start, &bytes, error))
        return false;
    const bool opened = rfnn_safetensors_open_memory(path, bytes, file, error);
    if (opened)
        file->bytes = bytes;
    else
        rfnn_file_free(&bytes);
    return opened;
}

void rfnn_safetensors_close(rfnn_safetensors *file) {
    json_decref(file->header);
    rfnn_file_free(&file->bytes);
    rfnn_arena_release(&file->arena);
    *file = (rfnn_safetensors){0};
}

const rfnn_safetensor *rfnn_safetensors_find(const rfnn_safetensors *file, const char *name) {
    const rfnn_safetensor key = {.name = name};
    return bsearch(&key, file->tensors, file->tensor_count, sizeof key, by_name);
}

const char *rfnn_safetensors_metadata(const rfnn_safetensors *file, const char *key) {
    return json_string_value(json_object_get(json_object_get(file->header, METADATA_KEY), key));
}

void rfnn_safetensors_copy(const rfnn_safetensor *tensor, float *values) {
    for (size_t i = 0; i < tensor->count; i++)
        values[i] = (float)rfnn_dtype_at(tensor->type, tensor->data, i);
}

bool rfnn_safetensors_read(const rfnn_safetensors *file, const char *name, float *values,
                           size_t count, rfnn_error *error) {
    const rfnn_safetensor *tensor = rfnn_safetensors_find(file, name);
    if (!tensor)
        return RFNN_FAIL(error, RFNN_ERROR_FORMAT, "%s: has no tensor \"%s\"", file->path, name);
    if (tensor->count != count)
        return RFNN_FAIL(error, RFNN_ERROR_FORMAT,
                         "%s: tensor \"%s\" has %zu elements, but %zu are needed", file->path, name,
                         tensor->count, count);
    rfnn_safetensors_copy(tensor, values);
    return true;
}

static json_t *describe(const rfnn_safetensor *tensor, size_t offset) {
    json_t *shape = json_array();
    for (int axis = 0; axis < tensor->rank; axis++)
        tree_append(&shape, json_integer((json_int_t)tensor->shape[axis]));
    return json_pack("{s:s, s:o, s:[II]}", "dtype", type_names[tensor->type], "shape", shape,
                     "data_offsets", (json_int_t)offset, (json_int_t)(offset + data_bytes(tensor)));
}

static bool write_file(const char *path, const json_t *header, const rfnn_safetensor *tensors,
                       size_t count, rfnn_error *error) {
    const size_t text_bytes = json_dumpb(header, NULL, 0, JSON_COMPACT);
    const uint64_t length = (text_bytes + 7) / 8 * 8; /* spaces align the data */
    if (length > MAX_HEADER_BYTES)
        return RFNN_FAIL(error, RFNN_ERROR_ARGUMENT,
                         "%s: the names and metadata are past the limit of %d bytes", path,
                         MAX_HEADER_BYTES);
    rfnn_writer writer;
    if (!rfnn_writer_open(path, &writer, error))
        return false;
    rfnn_writer_write(&writer, &length, sizeof length);
    if (!text_bytes ||
        (json_dumpf(header, writer.stream, JSON_COMPACT) != 0 && !ferror(writer.stream))) {
        rfnn_writer_discard(&writer);
        return RFNN_FAIL_MEMORY(error);
    }
    rfnn_writer_write(&writer, "       ", length - text_bytes);
    for (size_t i = 0; i < count; i++)
        rfnn_writer_write(&writer, tensors[i].data, data_bytes(&tensors[i]));
    return rfnn_writer_commit(&writer, error);
}

bool rfnn_safetensors_write(const char *path, const rfnn_safetensor *tensors, size_t tensor_count,
                            const rfnn_safetensors_note *notes, size_t note_count,
                            rfnn_error *error) {
    json_t *header = json_object(), *metadata = json_object();
    for (size_t i = 0; i < note_count; i++)
        tree_set(&metadata, notes[i].key, json_string(notes[i].text));
    tree_set(&header, METADATA_KEY, metadata);
    for (size_t i = 0, offset = 0; i < tensor_count; offset += data_bytes(&tensors[i++]))
        tree_set(&header, tensors[i].name, describe(&tensors[i], offset));
    const bool written =
        !header ? RFNN_FAIL_MEMORY(error)
        : json_object_size(header) == 1 + tensor_count
            ? write_file(path, header, tensors, tensor_count, error)
            : RFNN_FAIL(error, RFNN_ERROR_ARGUMENT, "%s: a tensor's name is used twice", path);
    json_decref(header);
    return written;
}
