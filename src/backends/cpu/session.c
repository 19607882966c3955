/* Shares a run's tiles among threads.
 *
 * Tiles are dealt into shards by their number alone. Each shard has sums of its own, which are
 * added up in order, so the bits of a result do not depend on which thread ran what. Sums too
 * large to have for each shard are deferred scatter-adds: the shards then advance in waves of one
 * tile each, and after a wave its scatter-adds are applied in order. */
#include "backends/cpu/program.h"

#include <stdatomic.h>
#include <string.h>

enum {
    STREAMED_POINTS = 65536, /* 8 MB of spectra */
    MAX_SHARDS = 64,
    MAX_SHARD_FLOATS = 16 << 20, /* of all shards' gradients together */
    TILES_PER_SHARD = 4,         /* at least, so that adding the shards up costs little */
    REDUCE_FLOATS = 4096         /* one task's share of that */
};

struct rfnn_tile_session {
    const rfnn_program *program;
    const rfnn_threads *threads;
    size_t max_beams, max_shards;
    float *beam_scratch;   /* [blocks of max_beams][block_floats] */
    float **point_scratch; /* [threads], a tile each */
    float *beam_rows;      /* [max_beams][beam_floats] */
    float *totals;         /* [max_beams][total_floats] */
    /* [max_shards + max_beams][total_floats]. Shards and beams both advance with the tile's
     * number, so each pair that occurs has a row of its own at shard + beam. */
    float *partial_totals;
    float *gradients[RFNN_TILE_KINDS]; /* the beams' [floats]; the points' [max_shards][floats] */
    float *deferred;                   /* [max_shards][RFNN_TILE_BLOCKS][deferred_floats] */
    float *tables;                     /* their gradient */
};

typedef struct run {
    rfnn_tile_session *session;
    const rfnn_work *work;
    rfnn_results wanted;
    const float *inputs[RFNN_INNER_PORT + 1];
    float *outputs[RFNN_INNER_PORT + 1];
    size_t tiles_per_beam, tiles, shards;
    size_t wave, wave_tiles; /* the latter of each shard */
    bool in_turn;            /* one thread finishes each shard before it starts the next */
    atomic_size_t next_shard;
} run;

static size_t power_of_two_within(size_t limit) {
    size_t power = 1;
    while (2 * power <= limit)
        power *= 2;
    return power;
}

static float *new_rows(rfnn_arena *arena, size_t rows, size_t floats, bool *ready) {
    float *memory = rfnn_arena_allocate(arena, rows, floats * sizeof(float));
    *ready = *ready && memory;
    return memory;
}

bool rfnn_tiles_open(const rfnn_program *program, size_t max_beams, const rfnn_threads *threads,
                     rfnn_arena *arena, rfnn_tile_session **session, rfnn_error *error) {
    const size_t *block_floats = program->block_floats, *gradient = program->gradient_floats;
    const size_t affordable = MAX_SHARD_FLOATS / RFNN_MAX(gradient[RFNN_POINT_TILES], 1);
    const size_t shards = power_of_two_within(RFNN_MIN(affordable, MAX_SHARDS));
    rfnn_tile_session *s = RFNN_NEW(arena, rfnn_tile_session, 1);
    float **point_scratch = RFNN_NEW(arena, float *, threads->count);
    if (!s || !point_scratch)
        return RFNN_FAIL_MEMORY(error);
    *s = (rfnn_tile_session){program, threads, max_beams, shards, .point_scratch = point_scratch};

    bool ready = true;
    for (int t = 0; t < threads->count; t++)
        point_scratch[t] =
            new_rows(arena, RFNN_TILE_BLOCKS, block_floats[RFNN_POINT_TILES], &ready);
    s->beam_scratch = new_rows(arena, rfnn_divide_up(max_beams, RFNN_BLOCK),
                               block_floats[RFNN_BEAM_TILES], &ready);
    s->beam_rows = new_rows(arena, max_beams, program->beam_floats, &ready);
    s->totals = new_rows(arena, max_beams, program->total_floats, &ready);
    s->partial_totals = new_rows(arena, shards + max_beams, program->total_floats, &ready);
    s->gradients[RFNN_BEAM_TILES] = new_rows(arena, 1, gradient[RFNN_BEAM_TILES], &ready);
    s->gradients[RFNN_POINT_TILES] = new_rows(arena, shards, gradient[RFNN_POINT_TILES], &ready);
    s->deferred = new_rows(arena, shards * RFNN_TILE_BLOCKS, program->deferred_floats, &ready);
    s->tables = new_rows(arena, 1, program->table_floats, &ready);
    if (!ready)
        return RFNN_FAIL_MEMORY(error);
    *session = s;
    return true;
}

static rfnn_tile tile_in(const run *r, rfnn_tile_kind tile_kind, size_t shard) {
    const rfnn_program *program = r->session->program;
    return (rfnn_tile){
        .block_floats = program->block_floats[tile_kind],
        .places = {[RFNN_NOWHERE] = program->constants, [RFNN_IN_CONSTANTS] = program->constants},
        .inputs = r->inputs,
        .outputs = r->outputs,
        .gradient = r->session->gradients[tile_kind],
        .deferred = r->session->deferred + shard * RFNN_TILE_BLOCKS * program->deferred_floats,
        .deferred_floats = program->deferred_floats};
}

static void run_steps(const run *r, rfnn_stage stage, const rfnn_tile *tile) {
    const rfnn_program *program = r->session->program;
    const rfnn_kernel_set *kernels = program->kernels;
    const bool is_one_row =
        stage != RFNN_STAGE_POINTS && r->work->beams == 1 && !(r->wanted & program->need_blocks);
    (is_one_row ? kernels->run_one_row : kernels->run)(
        program->steps[stage], program->step_counts[stage], r->wanted, tile);
}

static void run_beams(const run *r, rfnn_stage stage) {
    rfnn_tile tile = tile_in(r, RFNN_BEAM_TILES, 0);
    for (; tile.first_row < r->work->beams; tile.first_row += RFNN_TILE) {
        tile.rows = (int)RFNN_MIN(RFNN_TILE, r->work->beams - tile.first_row);
        tile.places[RFNN_IN_TILE] = tile.scratch =
            r->session->beam_scratch + tile.first_row / RFNN_BLOCK * tile.block_floats;
        run_steps(r, stage, &tile);
        rfnn_cpu_apply_deferred(r->session->program, stage, r->wanted, &tile, r->session->tables, 0,
                                1);
    }
}

static size_t first_tile_of(const run *r, size_t shard) {
    return r->tiles * shard / r->shards;
}

static int rows_of(const run *r, size_t tile) {
    return (int)RFNN_MIN(RFNN_TILE, r->work->points - tile % r->tiles_per_beam * RFNN_TILE);
}

static void run_shard(const run *r, size_t shard, float *scratch) {
    const rfnn_tile_session *s = r->session;
    const rfnn_program *program = s->program;
    rfnn_tile tile = tile_in(r, RFNN_POINT_TILES, program->deferred_floats ? shard : 0);
    tile.places[RFNN_IN_TILE] = tile.scratch = scratch;
    tile.lattice = r->work->lattice;
    tile.voxels = r->work->voxels;
    tile.planar = r->work->planar;
    tile.plane = tile.planar ? rfnn_work_plane(r->work, __builtin_ctz(tile.planar)) : 0;
    tile.streams = !tile.voxels && r->work->points >= STREAMED_POINTS;
    const size_t floats = program->gradient_floats[RFNN_POINT_TILES];
    tile.gradient += (r->in_turn ? shard > 0 : shard) * floats;
    const size_t first = first_tile_of(r, shard) + r->wave * r->wave_tiles;
    for (size_t t = first; t < RFNN_MIN(first + r->wave_tiles, first_tile_of(r, shard + 1)); t++) {
        const size_t beam = t / r->tiles_per_beam;
        tile.last = t + 1 == first_tile_of(r, shard + 1);
        tile.first_point = t % r->tiles_per_beam * RFNN_TILE;
        tile.first_row = beam * r->work->points + tile.first_point;
        tile.rows = rows_of(r, t);
        tile.places[RFNN_IN_BEAM] = s->beam_rows + beam * program->beam_floats;
        tile.totals = s->partial_totals + (shard + beam) * program->total_floats;
        run_steps(r, RFNN_STAGE_POINTS, &tile);
    }
    /* The same sums as reduce_shards makes, but on memory that stays in the cache. */
    if (r->in_turn && shard && r->work->gradient)
        rfnn_add_and_clear(s->gradients[RFNN_POINT_TILES], tile.gradient, floats);
}

static void work_through_shards(void *context, size_t thread) {
    run *r = context;
    for (size_t shard; (shard = atomic_fetch_add(&r->next_shard, 1)) < r->shards;)
        run_shard(r, shard, r->session->point_scratch[thread]);
}

static void apply_deferred(void *context, size_t part) {
    const run *r = context;
    const rfnn_tile_session *s = r->session;
    for (size_t shard = 0; shard < r->shards; shard++) {
        const size_t t = first_tile_of(r, shard) + r->wave;
        rfnn_tile tile = tile_in(r, RFNN_POINT_TILES, shard);
        tile.rows = t < first_tile_of(r, shard + 1) ? rows_of(r, t) : 0;
        rfnn_cpu_apply_deferred(s->program, RFNN_STAGE_POINTS, r->wanted, &tile, s->tables, part,
                                s->threads->count);
    }
}

static void reduce_shards(void *context, size_t index) {
    const run *r = context;
    const size_t floats = r->session->program->gradient_floats[RFNN_POINT_TILES];
    float *sum = r->session->gradients[RFNN_POINT_TILES] + index * REDUCE_FLOATS;
    for (size_t shard = 1; shard < r->shards; shard++)
        rfnn_add_and_clear(sum, sum + shard * floats,
                           RFNN_MIN(REDUCE_FLOATS, floats - index * REDUCE_FLOATS));
}

static void run_points(run *r) {
    const rfnn_threads *threads = r->session->threads;
    const bool deferred = r->session->program->deferred_floats && r->work->gradient;
    const size_t longest = rfnn_divide_up(r->tiles, RFNN_MAX(r->shards, 1));
    r->wave_tiles = deferred ? 1 : longest;
    r->in_turn = threads->count == 1 && !deferred;
    for (; r->wave * r->wave_tiles < longest; r->wave++) {
        atomic_store(&r->next_shard, 0);
        rfnn_threads_run(threads, work_through_shards, r,
                         RFNN_MIN(r->shards, (size_t)threads->count));
        if (deferred)
            rfnn_threads_run(threads, apply_deferred, r, threads->count);
    }
    const size_t floats = r->session->program->gradient_floats[RFNN_POINT_TILES];
    if (r->work->gradient && !r->in_turn && r->shards > 1)
        rfnn_threads_run(threads, reduce_shards, r, rfnn_divide_up(floats, REDUCE_FLOATS));
}

static void gather_totals(const run *r) {
    const rfnn_tile_session *s = r->session;
    const size_t floats = s->program->total_floats;
    memset(s->totals, 0, sizeof(float) * floats * r->work->beams);
    for (size_t shard = 0; floats && shard < r->shards; shard++) {
        const size_t last_beam = (first_tile_of(r, shard + 1) - 1) / r->tiles_per_beam;
        for (size_t beam = first_tile_of(r, shard) / r->tiles_per_beam; beam <= last_beam; beam++)
            rfnn_add_and_clear(s->totals + beam * floats,
                               s->partial_totals + (shard + beam) * floats, floats);
    }
}

static size_t count_shards(const rfnn_tile_session *s, size_t tiles) {
    const rfnn_program *program = s->program;
    if (program->total_floats || program->deferred_floats ||
        program->gradient_floats[RFNN_POINT_TILES])
        return RFNN_MIN(tiles,
                        power_of_two_within(RFNN_MIN(tiles / TILES_PER_SHARD, s->max_shards)));
    /* With nothing to sum, shards only balance the load. */
    return RFNN_MIN(tiles, (size_t)64 * s->threads->count);
}

bool rfnn_tiles_run(rfnn_tile_session *session, const rfnn_work *work, rfnn_error *error) {
    if (work->beams > session->max_beams)
        return RFNN_FAIL(error, RFNN_ERROR_ARGUMENT, "%zu beams in a session opened for %zu",
                         work->beams, session->max_beams);
    run r = {session, work, .wanted = rfnn_work_results(work)};
    memcpy(r.inputs, work->inputs, sizeof work->inputs);
    memcpy(r.outputs, work->outputs, sizeof work->outputs);
    r.inputs[RFNN_INNER_PORT] = session->totals;
    r.outputs[RFNN_INNER_PORT] = session->beam_rows;
    r.tiles_per_beam = rfnn_divide_up(work->points, RFNN_TILE);
    r.tiles = r.tiles_per_beam * work->beams;
    r.shards = count_shards(session, r.tiles);

    run_beams(&r, RFNN_STAGE_BEFORE);
    run_points(&r);
    gather_totals(&r);
    run_beams(&r, RFNN_STAGE_AFTER);
    return true;
}

void rfnn_tiles_move_gradient(rfnn_tile_session *session, float *gradient) {
    const rfnn_program *program = session->program;
    for (size_t i = 0; i < program->view_count; i++) {
        const rfnn_cpu_view *view = &program->views[i];
        float *own = view->kind == RFNN_VIEW_TABLE_GRADIENT ? session->tables
                                                            : session->gradients[view->tile_kind];
        if (view->kind >= RFNN_VIEW_ROW_GRADIENT)
            rfnn_cpu_move_gradient(view, own, gradient);
    }
}
