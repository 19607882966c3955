/* What a device must do to run a graph. A program is a compiled graph, shared between threads; a
 * session is the working memory of one caller. Both live in the arena they are given, and neither
 * refers to the graph afterwards. */
#pragma once

#include "base/threads.h"
#include "device/rows.h"
#include "graph/stages.h"
#include "rfnn/module.h"

typedef struct rfnn_program rfnn_program;
typedef struct rfnn_session rfnn_session;

/* A buffer that is other than plain floats on the host. Only CUDA's back end is given these. */
typedef struct rfnn_storage {
    bool on_device, half;
    bool logarithmic; /* an output is stored as value * scale, or as log10 of that */
    float scale;
    void *image; /* if set, the buffer stands in for this, and is copied there after each run */
    int extent[3];
} rfnn_storage;

static inline size_t rfnn_storage_bytes(const rfnn_storage *storage) {
    return storage && storage->half ? sizeof(uint16_t) : sizeof(float);
}

/* One run, with its buffers. They are indexed by the graph's ports, and are [beams][width], or
 * [beams][points][width] where the port is per point, or [beams][voxels][width] where it has a
 * grid. */
typedef struct rfnn_work {
    size_t beams, points;
    const float *inputs[RFNN_MAX_PORTS];
    float *outputs[RFNN_MAX_PORTS]; /* NULL: not wanted, and what only it needs is not run */
    bool gradient;                  /* add to the session's gradient */
    /* If set, it stands in for the one per-point input that has no buffer, of width 3. */
    const rfnn_lattice *lattice;
    /* If set, [points][3] indices on the lattice, for one beam: only these points are run, and
     * each is stored at its place in outputs that cover the whole lattice. */
    const int32_t *voxels;
    /* NULL for plain floats, which all per-beam outputs are. A per-point input's is on the device.
     */
    const rfnn_storage *input_storage[RFNN_MAX_PORTS], *output_storage[RFNN_MAX_PORTS];
    /* For a back end that `blanks`: these outputs must be finite, and become NaN wherever the
     * output `solid_port` is not 0. */
    rfnn_results blanked;
    int solid_port;
    rfnn_results planar; /* these outputs, of one beam on a lattice, are [width][the lattice] */
} rfnn_work;

/* From one element of an output's row to the next if it is planar, and otherwise 0. */
static inline size_t rfnn_work_plane(const rfnn_work *work, int port) {
    const int *n = work->planar >> port & 1 ? work->lattice->counts : NULL;
    return n ? (size_t)n[0] * n[1] * n[2] : 0;
}

/* Of a per-point output. */
static inline rfnn_rows rfnn_rows_of(const rfnn_work *work, int port, size_t width) {
    return (rfnn_rows){
        work->outputs[port],         width,         rfnn_storage_bytes(work->output_storage[port]),
        rfnn_work_plane(work, port), work->lattice, work->voxels};
}

static inline rfnn_results rfnn_work_results(const rfnn_work *work) {
    rfnn_results wanted = work->gradient ? RFNN_RESULT_GRADIENT : 0;
    for (int p = 0; p < RFNN_MAX_PORTS; p++)
        wanted |= (rfnn_results)(work->outputs[p] != NULL) << p;
    return wanted;
}

typedef struct rfnn_program_info {
    const char *kernels;  /* the instruction set, or the kind of shaders */
    size_t multiply_adds; /* in the matmuls of one point, with every output wanted */
    size_t packed_bytes;  /* the size of the parameters in the program's own layouts */
    uint64_t packing;     /* equal for programs with the same kernels that can swap those bytes */
    const char *device;   /* a GPU's name; NULL for the CPU */
    bool uses_fp16;       /* some matmuls are in half precision */
} rfnn_program_info;

typedef struct rfnn_backend rfnn_backend;

/* Every kind of device begins with this. */
struct rfnn_device {
    const rfnn_backend *backend;
    bool has_fp16;
};

/* Where a graph is to run. */
typedef struct rfnn_processor {
    const rfnn_backend *backend;
    const char *kernels; /* a variant of the back end, or NULL for the best */
    rfnn_device *device; /* NULL for the CPU */
    bool may_use_fp16;   /* the default kernels may multiply in half precision */
    /* The caller scales the loss, so that its gradient survives half precision. */
    bool scales_loss;
    /* The user chose no back end, so the next one may be tried if this one fails. */
    bool may_fall_back;
} rfnn_processor;

/* A compiled graph with one caller's session. */
typedef struct rfnn_executable {
    const rfnn_backend *backend;
    rfnn_program *program;
    rfnn_session *session;
} rfnn_executable;

typedef struct rfnn_gpu_calls rfnn_gpu_calls; /* see gpu/queue.h */

/* After `compile` and `open`, calls fail only on a GPU. A device that is lost stays lost. */
struct rfnn_backend {
    const char *name;
    bool blanks; /* see rfnn_work */
    /* May be NULL. Whether a pointer is to memory that the host cannot read. */
    bool (*is_remote)(const rfnn_device *device, const void *data);
    /* Compiles the graph as it is, with its initial weights; optimise it first. */
    bool (*compile)(const rfnn_graph *graph, const rfnn_processor *processor, rfnn_arena *arena,
                    rfnn_program **program, rfnn_error *error);
    rfnn_program_info (*describe)(const rfnn_program *program);
    /* Converts the flat, row-major weights to the program's own layouts. Not during a run. */
    bool (*set_weights)(rfnn_program *program, const float *weights, const rfnn_threads *threads,
                        rfnn_error *error);
    /* These three are for graphs without grids. `get_weights` may skip unused weights. */
    bool (*get_weights)(const rfnn_program *program, float *weights, rfnn_error *error);
    /* Copy the program's own layouts out and in, as `packed_bytes` of any alignment. */
    bool (*get_packed)(const rfnn_program *program, void *packed, rfnn_error *error);
    bool (*set_packed)(rfnn_program *program, const void *packed, rfnn_error *error);
    /* `threads` must outlive the session. */
    bool (*open)(const rfnn_program *program, size_t max_beams, const rfnn_threads *threads,
                 rfnn_arena *arena, rfnn_session **session, rfnn_error *error);
    /* Allocates nothing. Results do not depend on the number of threads. */
    bool (*run)(rfnn_session *session, const rfnn_work *work, rfnn_error *error);
    /* Writes the flat gradient summed since the last call, and starts again from zero. */
    bool (*take_gradient)(rfnn_session *session, float *gradient, rfnn_error *error);
    const rfnn_gpu_calls *gpu; /* NULL unless it runs on a GPU */
};

extern const rfnn_backend rfnn_cpu_backend, rfnn_cuda_backend, rfnn_vulkan_backend;
