#include "scene_training/trainer.h"

#include "backends/choice/choice.h"
#include "rfnn/internal/front_ends.h"
#include "runtime/header.h"
#include "signature/trust.h"

#include <strings.h>

#define MOST_PHOTONS 1e13

enum { METRICS_PER_KIND = 5 };

static bool check_options(const char *scene, uint64_t photons, const rfnn_train_options *o,
                          rfnn_error *error) {
    if (!scene || !o->logs_path || !*o->logs_path)
        return RFNN_FAIL(error, RFNN_ERROR_ARGUMENT,
                         "training needs a scene, and a folder for the run's files");
    if (o->config_path || o->config_text || o->preset || o->dataset_path || o->mu_tr_file ||
        o->resume_from)
        return RFNN_FAIL(error, RFNN_ERROR_ARGUMENT,
                         "a scene is learnt with no config, preset, dataset, table of air or "
                         "checkpoint's path: leave them out");
    if (!(o->max_time_s >= 0))
        return RFNN_FAIL(error, RFNN_ERROR_ARGUMENT, "give a time limit above 0, or 0 for none");
    if ((double)photons > MOST_PHOTONS)
        return RFNN_FAIL(error, RFNN_ERROR_ARGUMENT, "a run may follow %.0e photons: give fewer",
                         MOST_PHOTONS);
    return !o->output_path || (rfnn_output_check(o->output_path, &scene, 1, error) &&
                               rfnn_file_check_writable(o->output_path, error));
}

static bool name_folder(rfnn_scene_trainer *t, const char *scene, rfnn_error *error) {
    rfnn_arena *arena = &t->context.arena;
    const char *name = scene + rfnn_path_folder_length(scene), *dot = strrchr(name, '.');
    const char *stem =
        rfnn_arena_format(arena, "%.*s", (int)(dot ? (size_t)(dot - name) : strlen(name)), name);
    const char *logs = t->context.options->logs_path;
    const char *slash = logs[strlen(logs) - 1] == '/' ? "" : "/";
    const char *path = stem ? rfnn_arena_format(arena, "%s%sSceneNet-%s", logs, slash, stem) : NULL;
    return rfnn_run_folder_name(path, stem, arena, &t->folder, error);
}

/* The photons and the network share the threads, or the GPU. */
static bool open_engines(rfnn_scene_trainer *t, rfnn_engine **engine, rfnn_error *error) {
    const rfnn_train_options *o = t->context.options;
    const rfnn_threads *threads = &t->context.threads;
    rfnn_arena *arena = &t->context.arena;
    const bool is_team = rfnn_comm_is_distributed(&t->context.comm);
    const bool is_auto = o->backend && !strcasecmp(o->backend, "auto");
    if (is_team && o->backend && !strcasecmp(o->backend, "cuda"))
        return RFNN_FAIL(
            error, RFNN_ERROR_UNSUPPORTED,
            "several ranks train on the CPU only: leave out --backend, or start one rank");
    const rfnn_simulate_options transport = {.threads = threads->count,
                                             .jobs = threads->jobs,
                                             .backend = is_team && is_auto ? "cpu" : o->backend,
                                             .kernels = o->kernels};
    return rfnn_engine_open(&transport, arena, engine, error) &&
           rfnn_processor_find((*engine)->cuda ? "cuda" : "cpu",
                               (*engine)->cuda ? "portable" : o->kernels, NULL, arena,
                               &t->processor, error);
}

/* Each rank has read the scene and the checkpoint for itself. SOAP rounds differently with other
 * kernels, which would let the ranks' weights drift apart. */
static bool check_ranks_agree(rfnn_scene_trainer *t, rfnn_error *error) {
    const rfnn_executable *network = &t->student.network;
    char settings[96];
    snprintf(settings, sizeof settings, "%llx %llu %u %llu",
             (unsigned long long)rfnn_setups_fingerprint(&t->teacher.setups),
             (unsigned long long)t->planned_photons, (unsigned)t->seed,
             (unsigned long long)t->done.steps);
    return rfnn_comm_check_same(&t->context.comm, settings,
                                "its scene, settings or checkpoint are not those of rank 0; give "
                                "every rank the same command and the same files",
                                error) &&
           rfnn_comm_check_same(&t->context.comm,
                                network->backend->describe(network->program).kernels,
                                "its kernels are not those of rank 0; name with --kernels a set "
                                "that every machine has",
                                error);
}

static bool open_trainer(rfnn_scene_trainer *t, const char *scene, uint64_t photons,
                         rfnn_error *error) {
    rfnn_train_context *context = &t->context;
    rfnn_engine *engine;
    if (!name_folder(t, scene, error) || !rfnn_scene_run_settle(t, photons, error) ||
        !open_engines(t, &engine, error) ||
        !rfnn_teacher_open(scene, t->seed, engine, &context->arena, &t->teacher, error))
        return false;
    const rfnn_student_options options = rfnn_course_student(t);
    return rfnn_student_open(&t->teacher, &options, &context->arena, &t->student, error) &&
           (!rfnn_comm_is_root(&context->comm) || rfnn_run_folder_claim(&t->folder, error)) &&
           rfnn_scene_run_load(t, error) && check_ranks_agree(t, error) &&
           rfnn_student_attach(&t->student, &context->arena, error);
}

static void announce(rfnn_scene_trainer *t) {
    rfnn_train_context *context = &t->context;
    const rfnn_executable *network = &t->student.network;
    context->progress.run_folder = t->folder.path;
    rfnn_train_note(
        context, "SceneNet with %zu weights, from %.3g photons; seed %u; %s (%s), %d thread%s",
        t->student.objective->weight_count, (double)t->planned_photons, (unsigned)t->seed,
        network->backend->name, network->backend->describe(network->program).kernels,
        context->threads.count, context->threads.count == 1 ? "" : "s");
}

static bool store_scores(rfnn_scene_trainer *t, const rfnn_scene_score *scores, rfnn_error *error) {
    rfnn_arena *arena = &t->context.arena;
    rfnn_model_info *info = &t->teacher.signature.info;
    rfnn_named_value *metrics =
        RFNN_NEW(arena, rfnn_named_value, RFNN_PLACE_KINDS * METRICS_PER_KIND);
    info->metrics = metrics;
    for (const rfnn_scene_score *s = scores; s < scores + RFNN_PLACE_KINDS; s++) {
        const rfnn_named_value own[METRICS_PER_KIND] = {
            {"air_kerma_median", s->air_kerma.median},
            {"air_kerma_p95", s->air_kerma.percentile_95},
            {"hp10_median", s->hp10.median},
            {"hp10_p95", s->hp10.percentile_95},
            {"within_two_errors", s->within_two_errors}};
        for (int i = 0; s->places && i < METRICS_PER_KIND; i++) {
            const char *name = rfnn_arena_format(arena, "test_%s_%s", s->name, own[i].name);
            if (!metrics || !name)
                return RFNN_FAIL_MEMORY(error);
            metrics[info->metric_count++] = (rfnn_named_value){name, own[i].value};
        }
    }
    return true;
}

static bool write_package(rfnn_scene_trainer *t, const float *weights, rfnn_error *error) {
    rfnn_arena *arena = &t->context.arena;
    const rfnn_signature *signature = &t->teacher.signature;
    const char *copy = t->context.options->output_path;
    rfnn_graph *graph = rfnn_graph_new(arena);
    if (graph) {
        const rfnn_scene_net model =
            rfnn_scene_net_build(&(rfnn_net){graph, t->seed}, signature, &t->teacher.cast);
        rfnn_scene_net_add_outputs(graph, signature, &model);
    }
    rfnn_bytes bytes;
    return rfnn_graph_check(graph, error) &&
           rfnn_package_export(graph, weights, signature, arena, &bytes, error) &&
           rfnn_file_write(t->folder.package, bytes.data, bytes.size, error) &&
           (!copy || rfnn_file_write(copy, bytes.data, bytes.size, error));
}

static bool train(rfnn_scene_trainer *t, rfnn_scene_train_result *result, rfnn_error *error) {
    const char *output = t->context.options->output_path;
    const float *weights;
    announce(t);
    if (!rfnn_course_follow(t, error) || !rfnn_exam_take(t, &weights, result->scores, error) ||
        !store_scores(t, result->scores, error) ||
        (rfnn_comm_is_root(&t->context.comm) && !write_package(t, weights, error)))
        return false;
    rfnn_arena *arena = rfnn_result_arena(result);
    rfnn_error *refusal = RFNN_NEW(arena, rfnn_error, 1);
    rfnn_model_info packaged = t->teacher.signature.info;
    packaged.is_scene_model = true;
    if (refusal && !rfnn_check_dose(&packaged, RFNN_STRICT, refusal))
        result->dose_refusal = refusal->message;
    result->run_folder = rfnn_arena_format(arena, "%s", t->folder.path);
    result->package_path = rfnn_arena_format(arena, "%s", output ? output : t->folder.package);
    result->seed = t->seed;
    result->steps = t->done.steps;
    result->setups = t->done.setups;
    result->photons = t->done.photons;
    return (refusal && result->run_folder && result->package_path) || RFNN_FAIL_MEMORY(error);
}

bool rfnn_train_scene(const char *scene, uint64_t photons, const rfnn_train_options *options,
                      rfnn_scene_train_result **result, rfnn_error *error) {
    rfnn_scene_train_result *made = rfnn_result_new((rfnn_allocator){0}, sizeof *made);
    rfnn_scene_trainer t = {0};
    rfnn_error cause = {0};
    const bool ran = rfnn_train_context_open(options, &options->team, &t.context, &cause) &&
                     check_options(scene, photons, options, &cause) &&
                     open_trainer(&t, scene, photons, &cause) &&
                     (made ? train(&t, made, &cause) : RFNN_FAIL_MEMORY(&cause));
    const bool trained = rfnn_comm_finish(&t.context.comm, ran, &cause) && ran;
    if (cause.status == RFNN_ERROR_INTERRUPTED)
        rfnn_error_set(error, cause.status, "%s: stopped %s", t.folder.path,
                       t.done.steps ? "with a checkpoint; add --resume to continue"
                                    : "before the first step, so there is nothing to resume");
    else if (!trained)
        rfnn_error_set(error, cause.status, "%s", cause.message);
    rfnn_run_folder_release(&t.folder);
    rfnn_threads_stop(&t.context.threads);
    rfnn_arena_release(&t.context.arena);
    if (trained)
        *result = made;
    else
        rfnn_scene_train_result_free(made);
    return trained;
}

void rfnn_scene_train_result_free(rfnn_scene_train_result *result) {
    rfnn_result_free(result);
}
