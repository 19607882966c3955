#include "evaluation/evaluate.h"

#include "exposure/beam_frame.h"
#include "signature/trust.h"
#include "upstream/scoring/scoring.h"

#include <math.h>
#include <stdlib.h>

typedef struct scorer {
    rfnn_field_pair pair;
    const rfnn_scoring *scoring;
    const float *kerma_weights;
    float *spare;          /* as large as the pair's spectrum */
    rfnn_dose_voxel *dose; /* [voxels] */
    rfnn_arena scratch;
} scorer;

static bool open_scorer(scorer *s, rfnn_error *error) {
    const rfnn_dataset *dataset = s->pair.dataset;
    s->scoring = s->pair.options.as_upstream ? &rfnn_upstream_scoring : &rfnn_physical_scoring;
    s->spare = RFNN_NEW(&s->scratch, float, dataset->voxels *(dataset->energy.bins + 1));
    s->dose = RFNN_NEW(&s->scratch, rfnn_dose_voxel, dataset->voxels);
    return ((s->spare && s->dose) || RFNN_FAIL_MEMORY(error)) &&
           rfnn_field_pair_open(&s->pair, &s->scratch, error) &&
           s->scoring->load_weights(s->pair.options.mu_tr_file, dataset->energy, &s->scratch,
                                    &s->kerma_weights, error);
}

static bool score_field(scorer *s, size_t index, rfnn_scores *scores, rfnn_scores *ceilings,
                        rfnn_error *error) {
    rfnn_field_pair *p = &s->pair;
    const rfnn_dataset_field *field = &p->dataset->fields[index];
    if (!rfnn_field_pair_load(p, index, error))
        return false;
    rfnn_scoring scoring = *s->scoring;
    scoring.dose = rfnn_field_pair_has_dose(p, &field->beam) ? s->dose : NULL;
    if ((scoring.dose && !rfnn_field_pair_find_dose(p, &field->beam, s->spare, s->dose, error)) ||
        !rfnn_score_field_by(&scoring, &p->truth, p->flux, p->spectrum, s->kerma_weights, scores,
                             error))
        return RFNN_FAIL_IN(error, "%s", field->path);
    if (scoring.dose)
        rfnn_dose_voxels_make_perfect(&p->truth, field->primaries, s->dose);
    return rfnn_score_ceiling(&scoring, &p->truth, field->primaries, s->kerma_weights,
                              (float *[]){p->spectrum, s->spare}, ceilings, error) ||
           RFNN_FAIL_IN(error, "%s", field->path);
}

static double *values_of(rfnn_scores scores, rfnn_arena *arena) {
    double *values = RFNN_NEW(arena, double, RFNN_METRIC_COUNT);
    for (int m = 0; values && m < RFNN_METRIC_COUNT; m++)
        values[m] = scores.of[m].value;
    return values;
}

static double *typical_errors_of(const rfnn_scores *scores, const rfnn_scores *ceilings,
                                 size_t count, rfnn_arena *arena) {
    rfnn_scores mean = rfnn_scores_mean(scores, count), ceiling = rfnn_scores_mean(ceilings, count);
    /* A voxel without photons scores 0 whatever is predicted, which is no error of the model's. */
    mean.of[RFNN_METRIC_GLOBAL].value = mean.lit_accuracy;
    ceiling.of[RFNN_METRIC_GLOBAL].value = ceiling.lit_accuracy;
    double *errors = values_of(mean, arena);
    for (int m = 0; errors && m < RFNN_METRIC_COUNT; m++) {
        const bool has_error = rfnn_metric_is_kerma_accuracy(m);
        errors[m] = has_error ? rfnn_typical_error(errors[m], ceiling.of[m].value) : NAN;
        /* Where voxels have a photon or none, their noise hides even a large error. */
        if ((m == RFNN_METRIC_SCATTER || m == RFNN_METRIC_GLOBAL) && errors[m] < mean.pooled_error)
            errors[m] = mean.pooled_error;
    }
    return errors;
}

/* The C-arm's angles, the tube's mean energy, and the named inputs that the field states. Those of
 * the beam's own that are 0 in all fields are left out. */
static bool list_inputs(const rfnn_dataset *dataset, const rfnn_beam *beam,
                        rfnn_field_scores *field, rfnn_arena *arena) {
    enum { DERIVED = 3 };
    rfnn_field_input *rows =
        RFNN_NEW(arena, rfnn_field_input, DERIVED + RFNN_AT_SCENE + dataset->scene_input_count);
    const rfnn_named_input *scene =
        rfnn_inputs_copy(dataset->scene_inputs, dataset->scene_input_count, arena);
    if (!rows || !scene)
        return false;
    size_t count = 0;
    rows[count++] = (rfnn_field_input){"lao", "degrees", rfnn_lao_deg(beam->direction)};
    rows[count++] = (rfnn_field_input){"cranial", "degrees", rfnn_cranial_deg(beam->direction)};
    if (beam->spectrum.bins)
        rows[count++] = (rfnn_field_input){
            "mean_energy", "keV", rfnn_beam_number(beam, scene, RFNN_AT_MEAN_ENERGY) / 1000};
    for (const rfnn_beam_input *own = rfnn_beam_inputs; own->name; own++) {
        const rfnn_interval range = dataset->ranges.of[own->at];
        if (rfnn_beam_has(beam, own) && (range.min != 0 || range.max != 0))
            rows[count++] = (rfnn_field_input){own->name, own->unit, *rfnn_beam_member(beam, own)};
    }
    for (size_t i = 0; i < dataset->scene_input_count; i++)
        rows[count++] =
            (rfnn_field_input){scene[i].name, scene[i].unit, rfnn_beam_get(beam, &scene[i])};
    field->inputs = rows;
    field->input_count = count;
    return true;
}

/* Says how the fields were scored. */
static bool describe(const scorer *s, rfnn_evaluation *e, rfnn_arena *arena) {
    const bool true_peak = s->pair.options.true_peak && !s->scoring->prepare_flux;
    e->scale = true_peak ? "true peak" : s->scoring->name;
    e->method = true_peak ? "each prediction scaled to the true peak" : s->scoring->description;
    const char **note = e->notes;
    if (rfnn_model_get_info(s->pair.model)->scatter_only)
        *note++ =
            "the model leaves out the direct beam, so it was scored against the scatter alone";
    const int *scored = e->grid.counts, *stored = e->stored_grid.counts;
    if (memcmp(scored, stored, sizeof e->grid.counts) == 0)
        return true;
    *note = rfnn_arena_format(arena,
                              "of the fields' %d x %d x %d voxels, the central %d x %d x %d lie in "
                              "the model's box and were scored",
                              stored[0], stored[1], stored[2], scored[0], scored[1], scored[2]);
    return *note;
}

static int worst_first(const void *a, const void *b) {
    const rfnn_field_scores *x = *(const rfnn_field_scores *const *)a,
                            *y = *(const rfnn_field_scores *const *)b;
    return x->monitored != y->monitored ? (x->monitored > y->monitored ? 1 : -1)
                                        : (x > y) - (x < y);
}

static bool score_all(scorer *s, const rfnn_split_part *part, rfnn_evaluation *e,
                      rfnn_error *error) {
    rfnn_arena *arena = rfnn_result_arena(e);
    const rfnn_field_pair *p = &s->pair;
    const size_t count = part ? part->count : p->dataset->count;
    /* The unseen fields fill these from the front, and the seen ones from the back. */
    rfnn_scores *scores = RFNN_NEW(&s->scratch, rfnn_scores, count);
    rfnn_scores *ceilings = RFNN_NEW(&s->scratch, rfnn_scores, count);
    rfnn_field_scores *fields = RFNN_NEW(arena, rfnn_field_scores, count);
    const rfnn_field_scores **ranking = RFNN_NEW(arena, const rfnn_field_scores *, count);
    const char **keys = RFNN_NEW(arena, const char *, RFNN_METRIC_COUNT);
    size_t *voxels = RFNN_NEW(arena, size_t, RFNN_METRIC_COUNT), unseen = 0;
    *e = (rfnn_evaluation){.metric_count = RFNN_METRIC_COUNT,
                           .keys = keys,
                           .monitor = rfnn_monitor_of(p->dataset),
                           .voxels = voxels,
                           .grid = p->dataset->grid,
                           .stored_grid = p->dataset->stored_grid,
                           .field_count = count,
                           .fields = fields,
                           .worst_first = ranking};
    if (!scores || !ceilings || !fields || !ranking || !keys || !voxels || !describe(s, e, arena))
        return RFNN_FAIL_MEMORY(error);
    for (size_t i = 0; i < count; i++) {
        const size_t index = part ? part->fields[i] : i;
        const rfnn_dataset_field *source = &p->dataset->fields[index];
        rfnn_scores score, ceiling;
        if (!score_field(s, index, &score, &ceiling, error))
            return false;
        fields[i] = (rfnn_field_scores){.name = rfnn_arena_format(arena, "%s", source->name),
                                        .scores = values_of(score, arena),
                                        .ceilings = values_of(ceiling, arena),
                                        .seen = p->seen,
                                        .outside_domain = p->outside_domain,
                                        .monitored = score.of[e->monitor].value};
        if (!fields[i].name || !fields[i].scores || !fields[i].ceilings ||
            !list_inputs(p->dataset, &source->beam, &fields[i], arena))
            return RFNN_FAIL_MEMORY(error);
        const size_t place = p->seen ? count - ++e->seen_count : unseen++;
        scores[place] = score;
        ceilings[place] = ceiling;
        e->outside_count += p->outside_domain;
        if (!isnan(fields[i].monitored))
            ranking[e->ranked_count++] = &fields[i];
        if (p->options.progress && !p->options.progress(p->options.user, i + 1, count))
            return RFNN_FAIL(error, RFNN_ERROR_INTERRUPTED, "stopped");
    }
    qsort((void *)ranking, e->ranked_count, sizeof(const rfnn_field_scores *), worst_first);
    const rfnn_scores means = rfnn_scores_mean(scores, count);
    for (int m = 0; m < RFNN_METRIC_COUNT; m++) {
        keys[m] = rfnn_metric_key(m);
        voxels[m] = means.of[m].voxels;
    }
    e->means = values_of(means, arena);
    e->unseen_means = values_of(rfnn_scores_mean(scores, unseen), arena);
    e->ceilings = values_of(rfnn_scores_mean(ceilings, count), arena);
    e->typical_errors = typical_errors_of(scores, ceilings, unseen ? unseen : count, arena);
    return (e->means && e->unseen_means && e->ceilings && e->typical_errors) ||
           RFNN_FAIL_MEMORY(error);
}

bool rfnn_evaluate_part(const rfnn_model *model, const rfnn_dataset *dataset,
                        const rfnn_split_part *part, const rfnn_evaluate_options *options,
                        rfnn_evaluation **evaluation, rfnn_error *error) {
    rfnn_evaluation *made = rfnn_result_new((rfnn_allocator){0}, sizeof *made);
    if (!made)
        return RFNN_FAIL_MEMORY(error);
    scorer s = {.pair = {
                    .model = model,
                    .dataset = dataset,
                }};
    s.pair.options = options ? *options : s.pair.options;
    const bool scored = open_scorer(&s, error) && score_all(&s, part, made, error);
    rfnn_arena_release(&s.scratch);
    if (scored)
        *evaluation = made;
    else
        rfnn_result_free(made);
    return scored;
}

bool rfnn_evaluate(const rfnn_model *model, const char *dataset_path,
                   const rfnn_evaluate_options *options, rfnn_evaluation **evaluation,
                   rfnn_error *error) {
    rfnn_dataset *dataset;
    if (!rfnn_field_pair_open_dataset(model, dataset_path, &dataset, error))
        return false;
    const bool scored = rfnn_evaluate_part(model, dataset, NULL, options, evaluation, error);
    rfnn_dataset_close(dataset);
    return scored;
}

void rfnn_evaluation_free(rfnn_evaluation *evaluation) {
    rfnn_result_free(evaluation);
}
