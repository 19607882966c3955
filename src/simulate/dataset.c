/* Filling a folder with the fields of a definition, over any number of runs and shards. */
#include "simulate/plan.h"

#include "base/random.h"
#include "config/document.h"
#include "outputs/output_check.h"

#include <inttypes.h>

#define REFUSE(...) RFNN_FAIL(error, RFNN_ERROR_ARGUMENT, __VA_ARGS__)

/* Format 1, of release 0.1.0, has no such key, and its fields come from other physics. A folder
 * that goes on from it has both keys. */
#define FORMAT_KEY "format"
#define FIRST_FORMAT_KEY "begun in format"
enum { FORMAT = 2 };

typedef struct job {
    rfnn_plan plan;
    rfnn_simulate_dataset_options options; /* with the defaults filled in */
    const char *folder, *fields_path, *record_path, *copy_path;
    json_t *record; /* everything that decides the fields' content */
    bool is_mixed;  /* its first fields are of format 1 */
    rfnn_engine *engine;
    rfnn_simulate_progress progress;
    rfnn_arena scratch;                  /* for the field that was drawn last */
    char field_path[RFNN_MAX_PATH + 32]; /* of the field that was looked for last */
} job;

static bool prepare(job *j, rfnn_error *error) {
    rfnn_simulate_dataset_options *o = &j->options;
    const rfnn_distribution *given = j->plan.definition.parameters;
    const rfnn_distribution *stated = &given[RFNN_PARAMETER_SAMPLES];
    const size_t sets = j->plan.definition.set_count;
    const double samples = o->samples     ? (double)o->samples
                           : stated->name ? rfnn_distribution_span(stated, 0).min
                                          : (double)sets;
    if (sets && samples > (double)sets)
        return REFUSE("%s: %g fields are asked for, but \"ParameterSets\" has sets for %zu",
                      j->plan.definition.path, samples, sets);
    if (!(samples >= 1 && samples <= RFNN_SIMULATE_MAX_FIELDS))
        return REFUSE("%s: %g fields: give \"nSamples\" from 1 to %d in \"Metaparameters\"",
                      j->plan.definition.path, samples, RFNN_SIMULATE_MAX_FIELDS);
    if (!o->particles && !given[RFNN_PARAMETER_PARTICLES].name)
        return REFUSE("%s: \"Particles\" is missing: add it to \"Metaparameters\"",
                      j->plan.definition.path);
    o->samples = (size_t)samples;
    o->shards = RFNN_MAX(o->shards, 1);
    if (o->shard >= o->shards || o->shards > RFNN_SIMULATE_MAX_FIELDS)
        return REFUSE("there is no shard %zu of %zu: they count from 0, and there are at most %d",
                      o->shard, o->shards, RFNN_SIMULATE_MAX_FIELDS);
    rfnn_arena *arena = j->plan.arena;
    j->fields_path = rfnn_arena_format(arena, "%s/fields", j->folder);
    j->record_path = rfnn_arena_format(arena, "%s/simulation.json", j->folder);
    j->copy_path = rfnn_arena_format(arena, "%s/definition.json", j->folder);

    /* The number of fields is left out, so that a dataset can grow. */
    json_t *definition = json_deep_copy(j->plan.definition.root);
    json_object_del(json_object_get(definition, "Metaparameters"), "nSamples");
    j->record =
        json_pack("{s:i, s:o, s:o, s:o, s:o}", FORMAT_KEY, FORMAT, "definition", definition, "seed",
                  json_sprintf("%" PRIu64, o->run.seed), "particle count",
                  o->particles ? json_integer((json_int_t)o->particles) : json_null(),
                  "scene or set of spectra", json_sprintf("%016" PRIx64, j->plan.fingerprint));
    return rfnn_document_keep(j->record, arena, error) &&
           ((j->fields_path && j->record_path && j->copy_path && j->record) ||
            RFNN_FAIL_MEMORY(error));
}

/* `earlier` is what the record holds under `key`, if anything. */
static bool refuse_change(const job *j, const char *key, const json_t *earlier, rfnn_error *error) {
    char value[64] = "";
    if (json_is_integer(earlier))
        snprintf(value, sizeof value, ", %" JSON_INTEGER_FORMAT, json_integer_value(earlier));
    else if (json_is_null(earlier))
        snprintf(value, sizeof value, ", the definition's own");
    else if (json_is_string(earlier) && !strcmp(key, "seed"))
        snprintf(value, sizeof value, ", %.20s", json_string_value(earlier));
    return REFUSE("%s: the dataset was begun with another %s%s: repeat what this file records, "
                  "or give a new folder",
                  j->record_path, key, value);
}

static bool continue_format_1(job *j, rfnn_error *error) {
    if (!j->options.mix_physics)
        return REFUSE("%s: rfnn 0.1.0 began this dataset, and the fields that it lacks would be "
                      "simulated with other physics: give a new folder, or --mix_physics to add "
                      "them all the same",
                      j->folder);
    if (json_object_set_new(j->record, FIRST_FORMAT_KEY, json_integer(1)) != 0)
        return RFNN_FAIL_MEMORY(error);
    return rfnn_document_save_json(j->record_path, j->record, error);
}

static bool check_record(job *j, rfnn_error *error) {
    json_t *found, *value;
    if (!rfnn_document_load_json(j->record_path, &found, error) ||
        !rfnn_document_keep(found, j->plan.arena, error))
        return false;
    const bool is_format_1 = !json_object_get(found, FORMAT_KEY);
    j->is_mixed = is_format_1 || json_object_get(found, FIRST_FORMAT_KEY);
    if (is_format_1)
        json_object_set(found, FORMAT_KEY, json_object_get(j->record, FORMAT_KEY));
    const char *key;
    json_object_foreach (j->record, key, value)
        if (!json_equal(value, json_object_get(found, key)))
            return refuse_change(j, key, json_object_get(found, key), error);
    const bool lacks_fields = j->progress.fields_found < j->progress.fields;
    return !(is_format_1 && lacks_fields) || continue_format_1(j, error);
}

static bool holds_other_definition(const job *j) {
    json_t *found = NULL;
    const bool other =
        rfnn_file_exists(j->copy_path) && !(rfnn_document_load_json(j->copy_path, &found, NULL) &&
                                            json_equal(found, j->plan.definition.root));
    json_decref(found);
    return other;
}

static bool claim_folder(job *j, rfnn_error *error) {
    /* The record is written first and so looked for last, which is safe while shards start. */
    const bool used = rfnn_file_exists(j->fields_path) || holds_other_definition(j) ||
                      rfnn_folder_holds_fields(j->folder);
    const bool recorded = rfnn_file_exists(j->record_path);
    if (used && !recorded)
        return REFUSE(
            "%s: it already holds fields or a definition from elsewhere: give a new folder",
            j->folder);
    if (!recorded &&
        !(rfnn_output_check(j->record_path, NULL, 0, error) && rfnn_folder_make(j->folder, error) &&
          rfnn_document_save_json_if_first(j->record_path, j->record, error)))
        return false;
    if (!check_record(j, error) || !rfnn_folder_make(j->fields_path, error))
        return false;
    rfnn_file_remove_abandoned(j->record_path);
    rfnn_file_remove_abandoned(j->copy_path);
    if (rfnn_file_exists(j->copy_path))
        return true;
    if (j->options.text)
        return rfnn_file_write(j->copy_path, j->options.text, strlen(j->options.text), error);
    rfnn_bytes text;
    if (!rfnn_file_read(j->plan.definition.path, &text, error))
        return false;
    const bool copied = rfnn_file_write(j->copy_path, text.data, text.size, error);
    rfnn_file_free(&text);
    return copied;
}

/* A file that ends between two channels still opens, so each channel is looked for. */
static bool find_whole_field(job *j, size_t index) {
    snprintf(j->field_path, sizeof j->field_path, "%s/%04zu.rf3", j->fields_path, index);
    const rfnn_field_options options = {.allocator = j->scratch.allocator, .on_demand = true};
    rfnn_field *field;
    if (!rfnn_field_open(j->field_path, &options, &field, NULL))
        return false;
    const bool whole = rfnn_field_find_layer(field, "geometry", "density") &&
                       (j->plan.definition.join_channels
                            ? rfnn_field_find_layer(field, "radiation", "flux") != NULL
                            : rfnn_field_find_layer(field, "direct_beam", "flux") &&
                                  rfnn_field_find_layer(field, "scatter_field", "flux"));
    rfnn_field_close(field);
    return whole;
}

static bool draw(job *j, size_t index, rfnn_field_job *drawn, rfnn_error *error) {
    rfnn_arena_release(&j->scratch);
    if (!rfnn_plan_draw(&j->plan, j->options.run.seed, index, &j->scratch, drawn, error))
        return false;
    drawn->omits_inputs = j->is_mixed; /* as the fields of format 1 do */
    if (j->options.particles)
        drawn->simulation.particles = j->options.particles;
    return true;
}

static bool check_fields(job *j, rfnn_error *error) {
    for (size_t i = j->options.shard; i < j->options.samples; i += j->options.shards) {
        rfnn_field_job drawn;
        bool misses_patient = false;
        j->progress.fields++;
        if (find_whole_field(j, i))
            j->progress.fields_done = ++j->progress.fields_found;
        else if (!draw(j, i, &drawn, error) ||
                 !rfnn_field_job_check(&drawn, &j->scratch, &misses_patient, error))
            return RFNN_FAIL_IN(error, "%s: field %zu", j->plan.definition.path, i);
        j->progress.beams_past_patient += misses_patient;
    }
    return true;
}

static bool simulate(job *j, size_t index, rfnn_field **field, rfnn_error *error) {
    rfnn_simulate_options options = j->options.run;
    options.seed = rfnn_random_stream(options.seed, "field", index).state;
    rfnn_field_job drawn;
    return draw(j, index, &drawn, error) &&
           rfnn_field_job_run(&drawn, j->engine, &options, j->progress, field, error);
}

static bool make_fields(job *j, rfnn_error *error) {
    for (size_t i = j->options.shard; i < j->options.samples; i += j->options.shards) {
        if (find_whole_field(j, i))
            continue;
        rfnn_field *field = NULL;
        const bool saved =
            simulate(j, i, &field, error) && rfnn_field_save(field, j->field_path, error);
        rfnn_field_close(field);
        j->progress.fields_done += saved;
        if (!saved || !rfnn_simulate_report(&j->options.run, &j->progress, error))
            return false;
    }
    return true;
}

bool rfnn_simulate_dataset(const char *definition_path, const char *folder,
                           const rfnn_simulate_dataset_options *options, rfnn_error *error) {
    if (!*folder)
        return REFUSE("the dataset's folder has an empty name: give one");
    job j = {.folder = folder};
    if (options)
        j.options = *options;
    rfnn_arena arena = {.allocator = j.options.run.allocator};
    j.scratch.allocator = arena.allocator;
    const bool done =
        rfnn_plan_read(definition_path, j.options.text, &arena, &j.plan, error) &&
        prepare(&j, error) && check_fields(&j, error) &&
        rfnn_engine_open(&j.options.run, &arena, &j.engine, error) && claim_folder(&j, error) &&
        rfnn_simulate_report(&j.options.run, &j.progress, error) && make_fields(&j, error);
    rfnn_arena_release(&j.scratch);
    rfnn_arena_release(&arena);
    return done;
}
