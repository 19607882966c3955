/* A predictor's buffers and stream, where they are CUDA's, and the targets that may hold them. */
#include "interop/cuda/buffers.h"

#include "base/float16.h"
#include "base/system.h"
#include "runtime/predictor.h"

#include <errno.h>
#include <stdio.h>
#include <unistd.h>

struct rfnn_cuda_target {
    rfnn_arena *arena;
    const rfnn_cu_device *device;
    void *data; /* the buffer, or the one that stands in for the image */
    size_t count;
    rfnn_storage storage;
};

static bool check_on_cuda(const rfnn_predictor *predictor, rfnn_error *error) {
    return predictor->model->backend == &rfnn_cuda_backend ||
           RFNN_FAIL(error, RFNN_ERROR_ARGUMENT,
                     "the model runs on %s, so it cannot use CUDA's memory or streams; open it "
                     "with the back end cuda",
                     predictor->model->backend->name);
}

bool rfnn_cu_check_buffer(const rfnn_cu_device *device, const rfnn_cuda_buffer *b, const char *name,
                          bool *on_device, rfnn_error *error) {
    rfnn_cu_pointer_info pointer;
    if (!rfnn_cu_locate(device, b->data, &pointer, error))
        return false;
    if (pointer.ordinal >= 0 && pointer.ordinal != device->info.ordinal)
        return RFNN_FAIL(error, RFNN_ERROR_ARGUMENT,
                         "the %s buffer is on GPU %d, but the model runs on GPU %d; make it "
                         "there, or open the model on the other",
                         name, pointer.ordinal, device->info.ordinal);
    if (b->bytes > pointer.bytes_left)
        return RFNN_FAIL(
            error, RFNN_ERROR_ARGUMENT,
            "the %s buffer is said to hold %zu bytes, but its allocation ends after %zu", name,
            b->bytes, pointer.bytes_left);
    *on_device = pointer.on_device;
    return true;
}

/* `name` and `side` are for the messages. */
static bool add_storage(const rfnn_predictor *predictor, const rfnn_cuda_buffer *b,
                        const char *name, const char *side, rfnn_binding *binding,
                        rfnn_error *error) {
    const rfnn_device *device = predictor->model->device;
    char whole_name[96];
    snprintf(whole_name, sizeof whole_name, "%s %s", name, side);
    bool on_device = false;
    if (!check_on_cuda(predictor, error) ||
        !rfnn_cu_check_buffer(rfnn_gpu_driver(device), b, whole_name, &on_device, error))
        return false;
    const rfnn_cuda_info *gpu = rfnn_cuda_get_info(device);
    if (!on_device && !b->convert)
        return RFNN_FAIL(error, RFNN_ERROR_ARGUMENT,
                         "the %s %s buffer is in the host's memory, but the model runs on GPU %d "
                         "(%s), so every run would copy up to %zu bytes across the bus; make it on "
                         "the GPU, or set `convert` to accept that",
                         name, side, gpu->ordinal, gpu->name, b->bytes);
    if (b->half && !b->convert)
        return RFNN_FAIL(error, RFNN_ERROR_ARGUMENT,
                         "the %s %s buffer holds float16, but the model's is float32, so every run "
                         "would convert it in a pass of its own, to three digits; use float32, or "
                         "set `convert` to accept that",
                         name, side);
    if (b->target && b->half != b->target->storage.half)
        return RFNN_FAIL(error, RFNN_ERROR_ARGUMENT,
                         "the %s %s buffer has another precision than its target", name, side);
    binding->has_storage = true;
    binding->storage = b->target ? b->target->storage : (rfnn_storage){on_device, .half = b->half};
    binding->storage.scale = b->scale != 0 ? b->scale : 1;
    binding->storage.logarithmic = b->logarithmic;
    return true;
}

bool rfnn_cuda_bind_input(rfnn_predictor *predictor, rfnn_input_kind input,
                          const rfnn_cuda_buffer *buffer, rfnn_error *error) {
    rfnn_binding binding = {.buffer = {buffer->data, buffer->bytes}};
    if (!buffer->data || (size_t)input >= RFNN_INPUT_COUNT)
        return rfnn_predictor_bind_input(predictor, input, binding.buffer, error);
    if (!add_storage(predictor, buffer, rfnn_input_name(input), "input", &binding, error))
        return false;
    if (binding.storage.scale != 1 || binding.storage.logarithmic || binding.storage.image)
        return RFNN_FAIL(error, RFNN_ERROR_ARGUMENT,
                         "only an output can have a scale, a logarithm or an image");
    return rfnn_predictor_store_input(predictor, input, binding, error);
}

static bool check_output_format(const rfnn_model_info *info, rfnn_output_kind output,
                                const rfnn_cuda_buffer *buffer, const rfnn_storage *storage,
                                rfnn_error *error) {
    const char *name = rfnn_output_name(output);
    if (!(buffer->scale >= 0 && isfinite(buffer->scale)))
        return RFNN_FAIL(error, RFNN_ERROR_ARGUMENT,
                         "the %s scale is %g; it must be finite and above 0", name, buffer->scale);
    if (storage->image && info->output_floats[output] != 1)
        return RFNN_FAIL(error, RFNN_ERROR_ARGUMENT,
                         "an image holds one value a voxel, so the %s needs a buffer", name);
    if (storage->image && buffer->layout.z_fastest)
        return RFNN_FAIL(error, RFNN_ERROR_ARGUMENT, "the %s image cannot be z_fastest", name);
    const bool is_share = output == RFNN_OUTPUT_SPECTRUM || (!output && !info->absolute);
    return !storage->half || is_share || buffer->logarithmic || buffer->scale != 0 ||
           RFNN_FAIL(error, RFNN_ERROR_ARGUMENT,
                     "float16 holds only 6e-5 to 65504 in full, which would lose most of the %s; "
                     "set `logarithmic`, or a `scale`",
                     name);
}

bool rfnn_cuda_bind_output(rfnn_predictor *predictor, rfnn_output_kind output,
                           const rfnn_cuda_buffer *buffer, rfnn_error *error) {
    rfnn_binding b = {.buffer = {buffer->data, buffer->bytes}, .layout = buffer->layout};
    if (!buffer->data)
        return rfnn_predictor_bind_output(predictor, output, b.buffer, error);
    return rfnn_predictor_check_output(predictor, output, error) &&
           add_storage(predictor, buffer, rfnn_output_name(output), "output", &b, error) &&
           check_output_format(rfnn_predictor_info(predictor), output, buffer, &b.storage, error) &&
           rfnn_predictor_store_output(predictor, output, b, error);
}

bool rfnn_cuda_set_stream(rfnn_predictor *predictor, void *stream, rfnn_error *error) {
    if (!check_on_cuda(predictor, error))
        return false;
    rfnn_cu_session *session = (rfnn_cu_session *)predictor->session;
    session->has_stream = true;
    session->stream = stream;
    return true;
}

static bool check_device(const rfnn_device *device, const char *user, rfnn_error *error) {
    return rfnn_cuda_get_info(device) ||
           RFNN_FAIL(error, RFNN_ERROR_ARGUMENT, "%s needs a device of CUDA", user);
}

bool rfnn_cuda_synchronize(rfnn_device *device, void *stream, rfnn_error *error) {
    if (!check_device(device, "a stream", error))
        return false;
    rfnn_cu_queue queue = rfnn_cu_begin(rfnn_gpu_driver(device));
    queue.stream = stream;
    return rfnn_cu_end(&queue, error);
}

static bool new_target(rfnn_device *device, rfnn_cuda_target **made, rfnn_error *error) {
    if (!check_device(device, "a target", error))
        return false;
    *made = rfnn_result_new(rfnn_result_arena(device)->allocator, sizeof **made);
    if (*made)
        **made = (rfnn_cuda_target){rfnn_result_arena(*made), rfnn_gpu_driver(device),
                                    .storage = {.on_device = true, .scale = 1}};
    return *made || RFNN_FAIL_MEMORY(error);
}

static bool finish_target(rfnn_cuda_target *made, bool ok, rfnn_cuda_target **target) {
    if (ok)
        *target = made;
    else
        rfnn_arena_release(made->arena);
    return ok;
}

bool rfnn_cuda_allocate(rfnn_device *device, size_t bytes, rfnn_cuda_target **target,
                        rfnn_error *error) {
    rfnn_cuda_target *t;
    if (!new_target(device, &t, error))
        return false;
    rfnn_cu_queue queue = rfnn_cu_begin(t->device);
    t->count = bytes / sizeof(float);
    t->data = rfnn_cu_allocate(&queue, t->count, t->arena);
    return finish_target(t, rfnn_cu_end(&queue, error), target);
}

static bool check_export(const rfnn_cu_device *d, const rfnn_cuda_export *m, rfnn_error *error) {
    const int *n = m->image.extent;
    if (memcmp(m->device_uuid, d->info.uuid, RFNN_UUID_BYTES) != 0)
        return RFNN_FAIL(error, RFNN_ERROR_ARGUMENT,
                         "the memory is not of %s; open the device by the exporter's UUID",
                         d->name);
    if (!m->buffer_bytes == !(n[0] || n[1] || n[2]))
        return RFNN_FAIL(error, RFNN_ERROR_ARGUMENT, "state either a buffer or an image");
    for (int axis = 0; !m->buffer_bytes && axis < 3; axis++)
        if (n[axis] < 1 || n[axis] > RFNN_MAX_GRID_COUNT)
            return RFNN_FAIL(error, RFNN_ERROR_ARGUMENT, "an image has 1 to %d texels a side",
                             RFNN_MAX_GRID_COUNT);
    const size_t bytes = m->buffer_bytes + (size_t)n[0] * n[1] * n[2] * (m->image.half ? 2 : 4);
    return (m->offset % sizeof(float) == 0 && m->offset <= m->allocation_bytes &&
            bytes <= m->allocation_bytes - m->offset) ||
           RFNN_FAIL(error, RFNN_ERROR_ARGUMENT,
                     "%zu bytes at offset %zu are not aligned within an allocation of %zu", bytes,
                     m->offset, m->allocation_bytes);
}

static void map_image(rfnn_cuda_target *t, const rfnn_cuda_export *m, void *memory,
                      rfnn_cu_queue *queue) {
    const int *n = m->image.extent;
    const rfnn_cu_image_description image = {
        m->offset,
        {{n[0], n[1], n[2]},
         m->image.half ? RFNN_CU_HALF : RFNN_CU_FLOAT,
         1,
         m->image.is_attachment ? RFNN_CU_COLOR_ATTACHMENT : 0},
        .levels = 1};
    void *levels = NULL;
    RFNN_CU(queue, ExternalMemoryGetMappedMipmappedArray, &levels, memory, &image);
    rfnn_cu_own(queue, levels, t->device->call.MipmappedArrayDestroy, t->arena);
    RFNN_CU(queue, MipmappedArrayGetLevel, &t->storage.image, levels, 0);
    memcpy(t->storage.extent, n, sizeof t->storage.extent);
    t->storage.half = m->image.half;
    t->count = (size_t)n[0] * n[1] * n[2];
    t->data = rfnn_cu_allocate(queue, rfnn_divide_up(t->count, m->image.half ? 2 : 1), t->arena);
}

/* From the allocation's start, since the driver maps only at offsets that suit it. */
static void map_buffer(rfnn_cuda_target *t, const rfnn_cuda_export *m, void *memory,
                       rfnn_cu_queue *queue) {
    void *start = NULL;
    RFNN_CU(queue, ExternalMemoryGetMappedBuffer, &start, memory,
            &(rfnn_cu_buffer_description){.bytes = m->allocation_bytes});
    rfnn_cu_own(queue, start, t->device->call.MemFree, t->arena);
    t->data = start ? (char *)start + m->offset : NULL;
    t->count = m->buffer_bytes / sizeof(float);
}

static bool import(rfnn_cuda_target *t, const rfnn_cuda_export *m, rfnn_error *error) {
    rfnn_cu_handle_description handle = {RFNN_CU_OPAQUE_WIN32,
                                         .handle.win32 = {m->win32_handle, NULL},
                                         m->allocation_bytes, m->dedicated ? RFNN_CU_DEDICATED : 0};
    if (!m->win32_handle) { /* the driver keeps a descriptor that it has accepted */
        handle.type = RFNN_CU_OPAQUE_FD;
        if ((handle.handle.fd = rfnn_system_copy_descriptor(m->fd)) < 0)
            return RFNN_FAIL(error, RFNN_ERROR_ARGUMENT, "descriptor %d cannot be used: %s", m->fd,
                             strerror(errno));
    }
    void *memory = NULL;
    rfnn_cu_queue queue = rfnn_cu_begin(t->device);
    RFNN_CU(&queue, ImportExternalMemory, &memory, &handle);
    if (queue.result && !m->win32_handle)
        close(handle.handle.fd);
    rfnn_cu_own(&queue, memory, t->device->call.DestroyExternalMemory, t->arena);
    (m->buffer_bytes ? map_buffer : map_image)(t, m, memory, &queue);
    return rfnn_cu_end(&queue, error);
}

bool rfnn_cuda_import(rfnn_device *device, const rfnn_cuda_export *memory,
                      rfnn_cuda_target **target, rfnn_error *error) {
    rfnn_cuda_target *t;
    return new_target(device, &t, error) &&
           finish_target(t, check_export(t->device, memory, error) && import(t, memory, error),
                         target);
}

void rfnn_cuda_target_close(rfnn_cuda_target *target) {
    if (!target)
        return;
    rfnn_cu_queue queue = rfnn_cu_begin_when_idle(target->device);
    rfnn_cu_end(&queue, NULL);
    rfnn_arena_release(target->arena);
}

rfnn_cuda_buffer rfnn_cuda_target_buffer(const rfnn_cuda_target *t) {
    return (rfnn_cuda_buffer){t->data, t->count * rfnn_storage_bytes(&t->storage), t->storage.half,
                              t->storage.half, .target = t};
}

bool rfnn_cuda_target_fill(rfnn_cuda_target *t, float value, rfnn_error *error) {
    rfnn_cu_queue queue = rfnn_cu_begin_when_idle(t->device);
    if (t->storage.half)
        RFNN_CU(&queue, MemsetD16Async, t->data, rfnn_narrow_float16(value), t->count,
                queue.stream);
    else
        RFNN_CU(&queue, MemsetD32Async, t->data, rfnn_gpu_bits(value), t->count, queue.stream);
    if (t->storage.image)
        rfnn_cu_copy_image(&t->storage, t->data, t->storage.extent, true, &queue);
    return rfnn_cu_end(&queue, error);
}

bool rfnn_cuda_target_read(const rfnn_cuda_target *t, float *values, size_t count,
                           rfnn_error *error) {
    if (count > t->count)
        return RFNN_FAIL(error, RFNN_ERROR_ARGUMENT, "the target holds %zu values, not %zu",
                         t->count, count);
    rfnn_arena scratch = {.allocator = t->arena->allocator};
    rfnn_cu_queue queue = rfnn_cu_begin_when_idle(t->device);
    void *dense = t->storage.image ? rfnn_cu_allocate(&queue, t->count, &scratch) : t->data;
    if (t->storage.image)
        rfnn_cu_copy_image(&t->storage, dense, t->storage.extent, false, &queue);
    rfnn_cu_copy(&queue, values, dense, count * rfnn_storage_bytes(&t->storage));
    const bool read = rfnn_cu_end(&queue, error);
    rfnn_arena_release(&scratch);
    for (size_t i = count; read && t->storage.half && i-- > 0;) {
        uint16_t half;
        memcpy(&half, (const char *)values + i * sizeof half, sizeof half);
        values[i] = rfnn_widen_float16(half);
    }
    return read;
}

bool rfnn_cuda_target_peak(const rfnn_cuda_target *t, float *peak, rfnn_error *error) {
    rfnn_arena scratch = {.allocator = t->arena->allocator};
    float *values = RFNN_NEW(&scratch, float, t->count), largest = -INFINITY;
    const bool read =
        values ? rfnn_cuda_target_read(t, values, t->count, error) : RFNN_FAIL_MEMORY(error);
    for (size_t i = 0; read && i < t->count; i++)
        largest = isfinite(values[i]) ? fmaxf(largest, values[i]) : largest;
    rfnn_arena_release(&scratch);
    if (read)
        *peak = largest;
    return read;
}
