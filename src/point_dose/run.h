/* The state of rfnn_simulate_dose. It follows photons in rounds. Each round is an unbiased estimate
 * on its own, and tells the next one where photons pay most. */
#pragma once

#include "description/scene.h"
#include "dose/people.h"
#include "point_dose/exposures.h"
#include "point_dose/request.h"

/* Sums over the rounds: of each one's estimate times its weight, and of the variance of that. A
 * round's weight is its planned number of histories. */
typedef struct rfnn_moments {
    double sum, variance;
} rfnn_moments;

typedef struct rfnn_dose_point {
    const char *solid; /* that holds it, or NULL */
    /* The least score that is worth a ray, in means of one history. It is also about what roulette
     * adds to a history's relative variance. */
    double least_score;
    double final_weight; /* of the rounds that it took part in, once it has left them; else 0 */
    bool is_given_up;
} rfnn_dose_point;

typedef struct rfnn_dose_exposure {
    double primaries;
    double share;      /* of the next round's histories */
    double importance; /* its part in the points' doses, summed over the rounds as they are */
} rfnn_dose_exposure;

typedef struct rfnn_dose_run {
    const rfnn_scene *scene;
    const rfnn_procedure *procedure;
    double whole_gy_cm2;       /* as in rfnn_exposures_job */
    rfnn_dose_request request; /* with its defaults filled in */
    rfnn_arena *arena;
    rfnn_engine *engine;
    rfnn_problem problem;
    rfnn_row *flat_points; /* the host's view of the problem's */
    rfnn_dose_point *points;
    rfnn_worn_point *worn; /* [points] */
    rfnn_dose_exposure *exposures;
    double primaries; /* of all exposures */
    double floor_z_m; /* NaN in a scene without a floor */
    rfnn_remarks remarks;
    rfnn_moments *scores;      /* as a task's are laid out */
    rfnn_moments *by_exposure; /* [exposures][the scores before the bins], or NULL */
    double weight;             /* of all rounds */
    uint64_t photons;
    double seconds; /* that the rounds have taken, which all ranks agree on */
} rfnn_dose_run;

/* setup.c: checks the request and the exposures, and loads the engine. */
bool rfnn_dose_set_up(rfnn_dose_run *run, uint64_t seed, rfnn_error *error);

/* staff.c: checks what the points face and wear, and makes room for those scores before the bins.
 */
bool rfnn_dose_set_up_staff(rfnn_dose_run *run, rfnn_error *error);

/* planning.c. The relative standard error of a point's air kerma; infinite while that is 0. */
double rfnn_dose_precision_at(const rfnn_dose_run *run, size_t point);

/* Weighs an exposure by its scores in a round of this weight. */
void rfnn_dose_weigh_exposure(rfnn_dose_run *run, size_t exposure, const double *scores,
                              double weight);

typedef struct rfnn_dose_plan {
    double histories;   /* of the next round; 0 ends the run */
    double still_to_do; /* the histories of that round and all later ones, as far as is known */
    double precision;   /* of the worst point that is not given up */
} rfnn_dose_plan;

/* Also sets the exposures' shares and the points' least scores for the next round. */
rfnn_dose_plan rfnn_dose_plan_round(rfnn_dose_run *run);

/* rounds.c: rfnn_simulate_dose for a procedure without parts, which may be a share of a whole. */
bool rfnn_dose_simulate_share(const rfnn_scene *scene, const rfnn_procedure *procedure,
                              double whole_gy_cm2, const rfnn_dose_request *request,
                              const rfnn_simulate_options *options, rfnn_dose **dose,
                              rfnn_error *error);

/* parts.c: rfnn_simulate_dose for a procedure that has parts. */
bool rfnn_dose_simulate_parts(const rfnn_scene *scene, const rfnn_procedure *procedure,
                              const rfnn_dose_request *request, rfnn_simulate_options options,
                              rfnn_dose **dose, rfnn_error *error);

/* result.c */
bool rfnn_dose_make_result(const rfnn_dose_run *run, rfnn_dose **dose, rfnn_error *error);
