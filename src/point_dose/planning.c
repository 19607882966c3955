/* Decides from the rounds so far how long the next one is, and where its work goes. None of this
 * can bias a dose: it only changes how soon the precision is reached. */
#include "point_dose/run.h"

#include <math.h>

#define FIRST_HISTORIES 1024.0
/* An error tells nothing of events too rare to have happened. So no run ends before a photon that
 * lands on a shield beside a point, with about this score, would change its dose by less than the
 * precision. The histories that this takes are kept within these bounds. */
#define RARE_SCORE 3
#define LEAST_HISTORIES 2e4
#define MOST_FOR_RARE_SCORES 1e6
#define TRIAL_HISTORIES 3e5    /* before which no point is given up */
#define MOST_HISTORIES 1e9     /* of one round */
#define MOST_GROWTH 7.0        /* of a round, over all before it */
#define FIRST_LEAST_SCORE 1e-4 /* in 1/m^2 a history: a hundredth of what staff usually get */
#define SHARE_BY_DAP 0.15      /* of the histories, in case an exposure's part is underrated */
/* What roulette adds to the variance of the worst point, and how much of its lead over another one
 * that may use up. */
#define ROULETTE_SHARE 0.15
#define LEAD_SHARE 0.7
#define FINAL_SHARE 0.5     /* of the precision, at which a point leaves the rounds */
#define NEGLIGIBLE_RAYS 100 /* a least score at which a point's rays cost next to nothing */

static rfnn_moments kerma_at(const rfnn_dose_run *run, size_t point) {
    return run->scores[point * RFNN_POINT_SCORES + RFNN_SCORE_KERMA];
}

double rfnn_dose_precision_at(const rfnn_dose_run *run, size_t point) {
    const rfnn_moments kerma = kerma_at(run, point);
    return kerma.sum > 0 ? sqrt(kerma.variance) / kerma.sum : INFINITY;
}

/* Of one history. */
static double mean_score(const rfnn_dose_run *run, size_t point) {
    return kerma_at(run, point).sum / (run->weight * run->primaries * RFNN_KERMA_PER_SCORE);
}

static bool is_pursued(const rfnn_dose_run *run, size_t point) {
    const rfnn_dose_point *p = &run->points[point];
    return !p->solid && !p->final_weight && !p->is_given_up;
}

/* The variance is least if histories are shared as the standard deviations are. These are too noisy
 * to use, so the doses stand in for them. A point with a low least score is a hard one. */
void rfnn_dose_weigh_exposure(rfnn_dose_run *run, size_t exposure, const double *scores,
                              double weight) {
    double squares = 0, hardness = 0;
    for (size_t i = 0; i < run->request.point_count; i++) {
        if (!is_pursued(run, i) || !run->points[i].least_score)
            continue;
        const double part =
            scores[i * RFNN_POINT_SCORES + RFNN_SCORE_KERMA] * run->weight / kerma_at(run, i).sum;
        squares += part * part / run->points[i].least_score;
        hardness += 1 / run->points[i].least_score;
    }
    run->exposures[exposure].importance += hardness ? weight * sqrt(squares / hardness) : 0;
}

static void share_histories(rfnn_dose_run *run) {
    rfnn_dose_exposure *end = run->exposures + run->procedure->count;
    double importance = 0;
    for (const rfnn_dose_exposure *e = run->exposures; e < end; e++)
        importance += e->importance;
    for (rfnn_dose_exposure *e = run->exposures; e < end; e++) {
        const double by_dap = e->primaries / run->primaries;
        e->share = importance
                       ? SHARE_BY_DAP * by_dap + (1 - SHARE_BY_DAP) * e->importance / importance
                       : by_dap;
    }
}

/* A point that is ahead of the worst one can do with fewer rays. One that has had no score yet
 * gets rays through ever more shielding. */
static void set_least_scores(rfnn_dose_run *run, double worst_precision) {
    const double most_variance =
        worst_precision * worst_precision * run->weight; /* of one history */
    for (size_t i = 0; i < run->request.point_count; i++) {
        rfnn_dose_point *point = &run->points[i];
        float *per_score = &run->flat_points[i].v[3];
        const double mean = mean_score(run, i);
        if (point->solid || point->final_weight)
            continue;
        if (!(mean > 0)) {
            *per_score = *per_score ? fminf(1e6F * *per_score, 1e24F) : 1 / FIRST_LEAST_SCORE;
            continue;
        }
        const double variance = pow(rfnn_dose_precision_at(run, i), 2) * run->weight;
        const double lead = most_variance - variance + point->least_score;
        const double affordable = fmin(LEAD_SHARE * lead, NEGLIGIBLE_RAYS);
        point->least_score = fmax(fmax(affordable, ROULETTE_SHARE * most_variance), 1e-3);
        *per_score = (float)fmin(1 / (point->least_score * mean), 1e24);
    }
}

/* With no time stated, a point is given up once it is seen to need too long. */
static double find_worst_precision(rfnn_dose_run *run, bool *has_blank) {
    double worst = 0;
    for (size_t i = 0; i < run->request.point_count; i++) {
        const double precision = rfnn_dose_precision_at(run, i);
        const double seconds = run->seconds * pow(precision / run->request.precision, 2);
        run->points[i].is_given_up = run->weight >= TRIAL_HISTORIES && !run->request.max_time_s &&
                                     seconds > RFNN_DOSE_DEFAULT_TIME_S;
        if (is_pursued(run, i) && isinf(precision))
            *has_blank = true;
        else if (is_pursued(run, i))
            worst = fmax(worst, precision);
    }
    return worst;
}

static double histories_for_rare_scores(const rfnn_dose_run *run, size_t point) {
    const double histories = RARE_SCORE / (mean_score(run, point) * run->request.precision);
    return fmin(fmax(histories, LEAST_HISTORIES), MOST_FOR_RARE_SCORES);
}

/* So one hard point does not keep all others running. A person's points stay, since they share the
 * effective dose. */
static void release_easy_points(rfnn_dose_run *run) {
    for (size_t i = 0; i < run->request.point_count; i++)
        if (is_pursued(run, i) && !run->worn[i].faces &&
            rfnn_dose_precision_at(run, i) <= FINAL_SHARE * run->request.precision &&
            run->weight >= histories_for_rare_scores(run, i)) {
            run->points[i].final_weight = run->weight;
            run->flat_points[i].v[3] = 0;
        }
}

static double find_least_histories(const rfnn_dose_run *run) {
    double least = LEAST_HISTORIES;
    for (size_t i = 0; i < run->request.point_count; i++)
        if (is_pursued(run, i))
            least = fmax(least, histories_for_rare_scores(run, i));
    return least;
}

rfnn_dose_plan rfnn_dose_plan_round(rfnn_dose_run *run) {
    const double done = run->weight, wanted = run->request.precision;
    bool has_blank = false;
    const double worst = find_worst_precision(run, &has_blank);
    release_easy_points(run);
    share_histories(run);
    set_least_scores(run, worst);
    if (!done)
        return (rfnn_dose_plan){FIRST_HISTORIES, NAN, INFINITY};

    rfnn_dose_plan plan = {.precision = has_blank ? INFINITY : worst};
    const double least = find_least_histories(run);
    if (plan.precision <= wanted && done >= least)
        return plan;
    const double time_s =
        run->request.max_time_s ? run->request.max_time_s : RFNN_DOSE_DEFAULT_TIME_S;
    const double in_time = (time_s - run->seconds) * done / run->seconds;
    const double needed = fmax(done * pow(plan.precision / wanted, 2), least) - done;
    /* What is needed is itself uncertain, so the last rounds are short. */
    const double next =
        fmin(fmax(0.7 * needed, 0.1 * done), fmin(MOST_GROWTH * done, MOST_HISTORIES));
    plan.histories = in_time < 0.05 * done && in_time < next ? 0 : fmin(next, 0.9 * in_time);
    plan.still_to_do = fmax(fmin(needed, in_time), plan.histories);
    return plan;
}
