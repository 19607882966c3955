/* Running a plan on the caller's buffers. They are used in place where they are floats on the
 * device, and otherwise pass through the store. */
#include "backends/cuda/cuda.h"

#include "base/float16.h"

enum { STAGED_FLOATS = 1 << 18 };
enum { MOST_SOURCES = 8, MOST_GIVEN = 704, GATHERING_GROUPS = 64 }; /* as in gather.cuh */

typedef struct source {
    const void *from;
    uint32_t to, count, given_at, is_half;
} source;

typedef struct gathering {
    source sources[MOST_SOURCES];
    float given[MOST_GIVEN];
    uint32_t source_count, given_count, longest; /* the kernel's arguments end before these */
} gathering;

typedef struct run {
    rfnn_cu_session *s;
    const rfnn_gpu_plan *plan;
    const rfnn_work *work;
    rfnn_cu_queue *queue;
} run;

/* Waits for a pending run. The caller's stream may be gone by now. */
static void settle(void *session) {
    const rfnn_cu_session *s = session;
    if (s->is_pending) {
        rfnn_cu_queue queue = rfnn_cu_begin_when_idle(s->program->device);
        rfnn_cu_end(&queue, NULL);
    }
}

bool rfnn_cu_session_open(const rfnn_program *program, size_t max_beams,
                          const rfnn_threads *threads, rfnn_arena *arena, rfnn_session **session,
                          rfnn_error *error) {
    (void)max_beams, (void)threads;
    const rfnn_gpu_program *p = rfnn_gpu_program_of(program);
    const rfnn_gpu_plan *plan = &p->plan;
    rfnn_cu_session *s = RFNN_NEW(arena, rfnn_cu_session, 1);
    if (!s)
        return RFNN_FAIL_MEMORY(error);
    size_t widest = 0;
    for (int i = 0; i < RFNN_MAX_PORTS; i++)
        widest = RFNN_MAX(widest, plan->outputs[i].per_point ? plan->outputs[i].floats : 0);
    rfnn_cu_queue queue = rfnn_cu_begin(p->device);
    s->program = p;
    s->default_bindings.buffers[RFNN_GPU_WEIGHTS] = p->weights;
    for (int b = RFNN_GPU_STORE; b < RFNN_GPU_BUFFERS; b++)
        s->default_bindings.buffers[b] = rfnn_cu_allocate(&queue, plan->floats[b], arena);
    s->store = s->default_bindings.buffers[RFNN_GPU_STORE];
    s->voxels = rfnn_cu_allocate(&queue, 3 * plan->rows, arena);
    s->spare = rfnn_cu_allocate(&queue, widest * plan->rows, arena);
    s->staged = rfnn_cu_allocate_pinned(&queue, sizeof(float) * (STAGED_FLOATS + 1), arena);
    if (!rfnn_cu_end(&queue, error))
        return false;
    s->fault = (uint32_t *)(s->staged + STAGED_FLOATS);
    for (int i = 0; i < RFNN_MAX_PORTS; i++) {
        s->default_bindings.inputs[i] = s->store + plan->inputs[i].at;
        s->default_bindings.outputs[i] = s->store + plan->outputs[i].at;
    }
    s->bindings = s->default_bindings;
    *session = (rfnn_session *)s;
    return rfnn_arena_defer(arena, settle, s) || RFNN_FAIL_MEMORY(error);
}

static const rfnn_storage *or_plain(const rfnn_storage *storage) {
    static const rfnn_storage plain = {.scale = 1};
    return storage ? storage : &plain;
}

static void copy_with_host(const run *r, void *to, const void *from, size_t bytes) {
    r->queue->waits = true;
    rfnn_cu_copy(r->queue, to, from, bytes);
}

static void launch(const run *r, rfnn_gpu_kernel kernel, const uint32_t groups[3],
                   const rfnn_cu_bindings *bindings, const void *arguments) {
    rfnn_cu_launch(r->queue, rfnn_gpu_of(r->queue->device)->kernels[kernel], groups,
                   (const void *[]){bindings, arguments});
}

static void gather(const run *r, gathering *g) {
    const uint32_t along = RFNN_MIN(rfnn_divide_up(g->longest, RFNN_GPU_THREADS), GATHERING_GROUPS);
    launch(r, RFNN_GPU_GATHER, (uint32_t[]){along, g->source_count, 1}, &r->s->bindings, g);
    g->source_count = g->given_count = g->longest = 0;
}

/* Inputs on the host are copied into the kernel's arguments, so the caller may change them once the
 * launch is queued. */
static void add_source(const run *r, source whole, bool on_device, gathering *g) {
    for (uint32_t done = 0; done < whole.count;) {
        if (g->source_count == MOST_SOURCES || g->given_count == MOST_GIVEN)
            gather(r, g);
        source part = whole;
        if (!on_device)
            part = (source){NULL, whole.to + done,
                            RFNN_MIN(whole.count - done, MOST_GIVEN - g->given_count),
                            .given_at = g->given_count};
        for (uint32_t i = done; !on_device && i < done + part.count; i++)
            g->given[g->given_count++] = whole.is_half
                                             ? rfnn_widen_float16(((const uint16_t *)whole.from)[i])
                                             : ((const float *)whole.from)[i];
        g->sources[g->source_count++] = part;
        g->longest = RFNN_MAX(g->longest, part.count);
        done += part.count;
    }
}

static void bring_beams_in(const run *r, rfnn_gpu_rows rows) {
    gathering g = {0};
    for (int i = 0; i < RFNN_MAX_PORTS; i++) {
        const rfnn_gpu_port port = r->plan->inputs[i];
        const rfnn_storage *storage = or_plain(r->work->input_storage[i]);
        const char *given = (const char *)r->work->inputs[i];
        if (port.per_point || !(port.needed_by & rows.chunk.wanted) || !given)
            continue;
        const source whole = {.from =
                                  given + rfnn_storage_bytes(storage) * rows.first * port.floats,
                              .to = port.at,
                              .count = rows.count * port.floats,
                              .is_half = storage->half};
        if (whole.count > MOST_GIVEN && !r->work->input_storage[i])
            copy_with_host(r, r->s->store + port.at, whole.from, sizeof(float) * whole.count);
        else
            add_source(r, whole, storage->on_device, &g);
    }
    gather(r, &g);
}

static bool is_converted(const rfnn_work *work, int port) {
    const rfnn_storage *storage = or_plain(work->output_storage[port]);
    return storage->half || storage->logarithmic || storage->scale != 1 ||
           work->blanked >> port & 1 || (storage->on_device && work->planar >> port & 1);
}

static void bring_rows_in(const run *r, rfnn_gpu_rows rows, int port) {
    const rfnn_gpu_port in = r->plan->inputs[port];
    const rfnn_storage *storage = or_plain(r->work->input_storage[port]);
    const size_t count = rows.count * in.floats;
    const char *from =
        (const char *)r->work->inputs[port] + rfnn_storage_bytes(storage) * rows.first * in.floats;
    if (storage->half) {
        gathering g = {0};
        add_source(r, (source){.from = from, .to = in.at, .count = count, .is_half = true}, true,
                   &g);
        gather(r, &g);
    } else {
        r->queue->waits |= !storage->on_device;
        rfnn_cu_copy(r->queue, r->s->store + in.at, from, sizeof(float) * count);
    }
}

static void bring_points_in(const run *r, rfnn_gpu_rows rows) {
    const rfnn_work *work = r->work;
    rfnn_cu_bindings *bindings = &r->s->bindings;
    if (work->lattice)
        bindings->lattice = *work->lattice;
    if (work->voxels) {
        copy_with_host(r, r->s->voxels, work->voxels + 3 * (size_t)rows.chunk.first,
                       sizeof(int32_t[3]) * rows.count);
        bindings->voxels = r->s->voxels;
    }
    for (int i = 0; i < RFNN_MAX_PORTS; i++) {
        const rfnn_gpu_port in = r->plan->inputs[i], out = r->plan->outputs[i];
        if (in.per_point && work->inputs[i] && (in.needed_by & rows.chunk.wanted))
            bring_rows_in(r, rows, i);
        else if (in.per_point && in.floats == 3 && work->lattice && !work->inputs[i])
            bindings->inputs[i] = NULL;
        if (!out.per_point || !or_plain(work->output_storage[i])->on_device ||
            is_converted(work, i))
            continue;
        bindings->outputs[i] = work->outputs[i] + (work->voxels ? 0 : rows.first * out.floats);
        bindings->scattered |= (rfnn_results)(work->voxels != NULL) << i;
    }
}

static void bring_in(const rfnn_gpu_pass *pass, rfnn_gpu_rows rows) {
    (rows.per_point ? bring_points_in : bring_beams_in)(pass->context, rows);
}

static void convert(const run *r, rfnn_gpu_rows rows, int port) {
    const rfnn_work *work = r->work;
    const rfnn_storage *storage = or_plain(work->output_storage[port]);
    const rfnn_cu_bindings *stored = &r->s->default_bindings;
    const struct {
        const float *from, *solids;
        void *to;
        uint32_t *fault;
        uint32_t first, rows, width, is_half, logarithmic;
        float scale;
        uint32_t plane;
    } arguments = {.from = stored->outputs[port],
                   .solids = work->blanked >> port & 1 ? stored->outputs[work->solid_port] : NULL,
                   .to = storage->on_device ? work->outputs[port] : r->s->spare,
                   .fault = r->s->fault,
                   .first = storage->on_device ? rows.first : 0,
                   .rows = rows.count,
                   .width = r->plan->outputs[port].floats,
                   .is_half = storage->half,
                   .logarithmic = storage->logarithmic,
                   .scale = storage->scale,
                   .plane = storage->on_device ? rfnn_work_plane(work, port) : 0};
    uint32_t groups[3];
    rfnn_gpu_groups_for(rows.count * arguments.width, groups);
    launch(r, RFNN_GPU_CONVERT, groups, storage->on_device ? &r->s->bindings : stored, &arguments);
}

static void download(const run *r, rfnn_gpu_rows rows, rfnn_rows to, const void *from) {
    const size_t row_bytes = to.element_bytes * to.width;
    const size_t most = sizeof(float) * STAGED_FLOATS / row_bytes;
    if (!rows.per_point || (!to.voxels && !to.plane)) {
        copy_with_host(r, (char *)to.data + rows.first * row_bytes, from, rows.count * row_bytes);
        return;
    }
    for (size_t done = 0; done < rows.count; done += most) {
        const size_t count = RFNN_MIN(most, rows.count - done);
        copy_with_host(r, r->s->staged, (const char *)from + done * row_bytes, count * row_bytes);
        RFNN_CU(r->queue, StreamSynchronize, r->queue->stream);
        if (!r->queue->result)
            rfnn_rows_place(&to, rows.first + done, count, r->s->staged);
    }
}

static void bring_out(const rfnn_gpu_pass *pass, rfnn_gpu_rows rows) {
    const run *r = pass->context;
    for (int i = 0; i < RFNN_MAX_PORTS; i++) {
        const rfnn_gpu_port port = r->plan->outputs[i];
        if (port.per_point != rows.per_point || !port.floats || !r->work->outputs[i])
            continue;
        const bool converts = rows.per_point && is_converted(r->work, i);
        if (converts)
            convert(r, rows, i);
        if (!or_plain(r->work->output_storage[i])->on_device)
            download(r, rows, rfnn_rows_of(r->work, i, port.floats),
                     converts ? r->s->spare : r->s->store + port.at);
    }
    r->s->bindings = r->s->default_bindings;
}

void rfnn_cu_issue(const rfnn_gpu_queue *queue, const rfnn_work *work, rfnn_results kept) {
    const run r = {(rfnn_cu_session *)queue->session, &queue->program->plan, work, queue->stream};
    const rfnn_results solids = (rfnn_results)(work->blanked != 0) << work->solid_port;
    rfnn_gpu_issue(&(rfnn_gpu_pass){.queue = queue,
                                    .buffers = r.s->default_bindings.buffers,
                                    .beams = work->beams,
                                    .points = work->points,
                                    .wanted = rfnn_work_results(work) | kept | solids,
                                    .bring_in = bring_in,
                                    .bring_out = bring_out,
                                    .context = &r});
    for (int i = 0; i < RFNN_MAX_PORTS; i++) {
        const rfnn_storage *storage = work->output_storage[i];
        if (storage && storage->image)
            rfnn_cu_copy_image(storage, work->outputs[i], work->lattice->counts, true, r.queue);
    }
}

void rfnn_cu_copy_image(const rfnn_storage *storage, void *values, const int counts[3],
                        bool inwards, rfnn_cu_queue *queue) {
    const size_t width_bytes = rfnn_storage_bytes(storage) * counts[0];
    const rfnn_cu_box_side dense = {
        .memory_type = RFNN_CU_IN_DEVICE, .device = values, .pitch_bytes = width_bytes, counts[1]};
    const rfnn_cu_box_side image = {.memory_type = RFNN_CU_IN_ARRAY, .array = storage->image};
    const rfnn_cu_box_copy copy = {inwards ? dense : image, inwards ? image : dense, width_bytes,
                                   counts[1], counts[2]};
    RFNN_CU(queue, Memcpy3DAsync, &copy, queue->stream);
}
