/* rfnn beside other CUDA code, and for a Vulkan renderer through imported memory
 * (docs/guide/cuda.md). To just run on a GPU, set the option `backend` to "cuda"; that needs
 * nothing from here.
 *
 * rfnn works in each GPU's primary context, as CUDA's runtime and PyTorch do, and leaves the
 * thread's current context as it was. */
#ifndef RFNN_CUDA_H
#define RFNN_CUDA_H

#include "rfnn/network.h"
#include "rfnn/predictor.h"

RFNN_BEGIN_DECLS

/* Devices */

#define RFNN_UUID_BYTES 16

typedef struct rfnn_cuda_options {
    /* Chooses the GPU by its number, or by its UUID, which Vulkan also reports. The default is the
     * largest GPU. */
    const int *ordinal;
    const uint8_t *uuid; /* [RFNN_UUID_BYTES] */
    /* For compiled kernels. By default it is rfnn in the user's cache folder; "" keeps none. */
    const char *cache_folder;
    rfnn_allocator allocator;
    void *reserved[8];
} rfnn_cuda_options;

/* Opens a GPU, to give in the options of models and networks. Any threads may use it. */
bool rfnn_cuda_open(const rfnn_cuda_options *options, rfnn_device **device, rfnn_error *error);
void rfnn_cuda_close(rfnn_device *device); /* close what uses it first; accepts NULL */

typedef struct rfnn_cuda_info {
    const char *name;
    int ordinal;
    int capability; /* 90 for 9.0 */
    int multiprocessors;
    uint8_t uuid[RFNN_UUID_BYTES];
} rfnn_cuda_info;

const rfnn_cuda_info *rfnn_cuda_get_info(const rfnn_device *device); /* NULL unless it is CUDA's */

/* Bindings */

typedef struct rfnn_cuda_target rfnn_cuda_target;

/* Floats in the memory of the model's GPU, or in managed memory, are used in place. Anything else
 * is refused, with a message that names the mismatch and its cost, unless you accept that cost. */
typedef struct rfnn_cuda_buffer {
    void *data; /* it must outlast the binding; NULL unbinds */
    size_t bytes;
    bool half;    /* it holds float16 */
    bool convert; /* accept the host's memory, or float16. Another GPU's is always refused */
    /* An output is stored as value * scale, by default 1, or as log10 of that, from -37. Absolute
     * flux and dose are beyond float16's range, so in float16 they need one of these two. */
    bool logarithmic;
    float scale;
    rfnn_layout layout;             /* of an output; not for an image */
    const rfnn_cuda_target *target; /* set by rfnn_cuda_target_buffer */
} rfnn_cuda_buffer;

/* Like rfnn_predictor_bind_input and _output, for CUDA's memory. Each run reads inputs anew. */
bool rfnn_cuda_bind_input(rfnn_predictor *predictor, rfnn_input_kind input,
                          const rfnn_cuda_buffer *buffer, rfnn_error *error);
bool rfnn_cuda_bind_output(rfnn_predictor *predictor, rfnn_output_kind output,
                           const rfnn_cuda_buffer *buffer, rfnn_error *error);

/* Runs go to this CUstream or cudaStream_t, where NULL is the legacy default stream. A run of the
 * whole grid whose outputs all lie on the device then returns as soon as it is queued, and may be
 * captured in a graph; it is not checked for dose that is not finite. A predictor's runs share
 * their working memory, so when you change streams, have the new one wait for the old.
 *
 * Until this is called, a run follows the default stream's work and returns when it is done. */
bool rfnn_cuda_set_stream(rfnn_predictor *predictor, void *stream, rfnn_error *error);

/* Waits for the stream's work. Use it when a buffer is used on a stream other than the predictor's.
 */
bool rfnn_cuda_synchronize(rfnn_device *device, void *stream, rfnn_error *error);

/* Targets: memory for an output that rfnn makes, or that a renderer has exported */

/* A buffer of floats on the GPU, filled with zeros. Close it before the device. */
bool rfnn_cuda_allocate(rfnn_device *device, size_t bytes, rfnn_cuda_target **target,
                        rfnn_error *error);

/* Memory that Vulkan has exported as an opaque handle, on the same GPU. */
typedef struct rfnn_cuda_export {
    int fd; /* it stays yours to close */
    bool dedicated;
    void *win32_handle; /* if set, in place of `fd`; it stays yours too */
    uint8_t device_uuid[RFNN_UUID_BYTES];
    size_t allocation_bytes;
    size_t offset; /* at which the buffer or the image is bound */
    size_t buffer_bytes;
    struct {
        int extent[3]; /* of a 3D image with one level and optimal tiling; zeros for a buffer */
        bool half;     /* R16_SFLOAT, else R32_SFLOAT */
        bool is_attachment; /* its usage has COLOR_ATTACHMENT */
    } image;
} rfnn_cuda_export;

/* Maps exported memory as a target. Memory of another GPU, or a buffer or image that overruns the
 * allocation, gives RFNN_ERROR_ARGUMENT. */
bool rfnn_cuda_import(rfnn_device *device, const rfnn_cuda_export *memory,
                      rfnn_cuda_target **target, rfnn_error *error);

void rfnn_cuda_target_close(rfnn_cuda_target *target); /* once it is unbound; accepts NULL */

/* What to bind as an output, after setting `scale` or `logarithmic` if you need them. For an image
 * it is a buffer that each run of the grid, or of some voxels, then copies there. */
rfnn_cuda_buffer rfnn_cuda_target_buffer(const rfnn_cuda_target *target);

/* Set every value, or copy the first `count` to the host as floats, x fastest. Both first wait for
 * all of the GPU's work. */
bool rfnn_cuda_target_fill(rfnn_cuda_target *target, float value, rfnn_error *error);
bool rfnn_cuda_target_read(const rfnn_cuda_target *target, float *values, size_t count,
                           rfnn_error *error);
/* The largest finite value, or -INFINITY if there is none. It waits as reading does. */
bool rfnn_cuda_target_peak(const rfnn_cuda_target *target, float *peak, rfnn_error *error);

/* Networks. Their rows are laid out as in network.h, as floats or halves in the memory of the
 * network's GPU. Of a buffer, only `data`, `bytes` and `half` count.
 *
 * These calls queue their work on `stream`, where NULL is the legacy default stream, and return at
 * once. Wait for any other stream before you use the network on another, or through network.h. */

/* As rfnn_network_run. */
bool rfnn_cuda_forward(rfnn_network *network, void *stream, const rfnn_cuda_buffer *inputs,
                       size_t count, const rfnn_cuda_buffer *outputs, rfnn_error *error);

typedef struct rfnn_cuda_samples {
    rfnn_cuda_buffer inputs, targets;
    size_t count;
} rfnn_cuda_samples;

/* As rfnn_network_train. A step that is not finite is left out, and rfnn_network_take_loss then
 * says so. Unless `loss_sums` is NULL, each component's sum over the samples is added to one of its
 * floats, which you zero and divide. */
bool rfnn_cuda_train(rfnn_network *network, void *stream, const rfnn_cuda_samples *samples,
                     size_t steps, const rfnn_cuda_buffer *loss_sums, rfnn_error *error);

/* As rfnn_network_differentiate, but `input_gradients` may be NULL if you only accumulate.
 * Accumulating a loss waits for the stream, since the loss is checked. */
bool rfnn_cuda_differentiate(rfnn_network *network, void *stream, const rfnn_cuda_samples *samples,
                             bool accumulate, const rfnn_cuda_buffer *input_gradients,
                             rfnn_error *error);

RFNN_END_DECLS
#endif
