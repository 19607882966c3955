/* The way of a score to its point. It is offered, sifted by a guess of its optical depth, and
 * traced along a shadow ray. At each of these stages small scores play Russian roulette, with one
 * random number, so that the time goes to those that matter. point_tally.h makes the offers. */
#pragma once

#include "transport/kernel/events.h"

#define MOST_DEPTH 60.0F /* an optical depth that leaves nothing */
#define NEAREST_M 1e-5F  /* to a point, for a line of flight or a collision */

/* What a place would send to a point if nothing lay between them. */
typedef struct offer {
    triple origin_m;
    real energy_ev, fluence_per_m2;
    real random; /* for its roulette */
    whole point;
} offer;

typedef struct shadow_ray {
    triple origin_m, direction;
    real length_m, energy_ev, fluence_per_m2;
    /* Optical depths: that which leaves the least score, that at which the ray loses at roulette,
     * and a guess of its own. */
    real free_depth, most_depth, guessed_depth;
    whole point;
} shadow_ray;

/* A collision in a solid that is no shield. */
typedef struct impact {
    struct photon photon;
    whole material;
} impact;

typedef struct point_tally {
    const struct context *context;
    const rfnn_flat_points *points;
    const rfnn_row *places; /* the exposure's own among those of `points` */
    double *scores;
    float worth;
    float mean_worth; /* of a score of 1, over the points */
    QUEUE(flight_step) air_steps, shield_steps;
    QUEUE(impact) impacts;
    QUEUE(offer) offers;
    QUEUE(shadow_ray) rays;
} point_tally;

/* A loop of `point` over those that get rays. */
#define EACH_POINT(tally)                                                                          \
    for (int point = 0; point < (tally)->points->count; point++)                                   \
        if ((tally)->places[point].v[3] > 0)

INLINE void points_begin(point_tally *tally, const context *c, float worth, unsigned task) {
    tally->context = c;
    tally->points = &c->problem->points;
    tally->places = tally->points->points + c->exposure->first_point;
    tally->scores = tally->points->scores + (rfnn_count)task * tally->points->size;
    tally->worth = worth;
    int count = 0;
    EACH_POINT (tally)
        count++;
    tally->mean_worth = 0;
    EACH_POINT (tally)
        tally->mean_worth += worth * tally->places[point].v[3] / (float)count;
    tally->air_steps.count = tally->shield_steps.count = tally->impacts.count = 0;
    tally->offers.count = tally->rays.count = 0;
}

/* For the lane i of a ray, which brings that air kerma. */
INLINE void score_wearer(point_tally *tally, const shadow_ray *ray, int i, double kerma) {
    const rfnn_flat_points *points = tally->points;
    const int point = lane(ray->point, i);
    const rfnn_flat_wearer *wearer =
        &points->wearers[tally->context->exposure->first_point + point];
    (void)i;
    if (wearer->table < 0)
        return;
    const float away = lane(ray->direction.x, i) * wearer->facing[0] +
                       lane(ray->direction.y, i) * wearer->facing[1] +
                       lane(ray->direction.z, i) * wearer->facing[2];
    const float cosine_at = (1 - away) * (0.5F * (RFNN_WORN_COSINES - 1));
    const float energy_at = lane(ray->energy_ev, i) * (1.0F / RFNN_WORN_STEP_EV);
    const int cosine = (int)cosine_at - (cosine_at >= RFNN_WORN_COSINES - 1),
              energy = (int)energy_at;
    const float cosine_share = cosine_at - (float)cosine, energy_share = energy_at - (float)energy;
    const float *soft =
        points->worn_tables +
        ((wearer->table * RFNN_WORN_ENERGIES + energy) * RFNN_WORN_COSINES + cosine) *
            RFNN_WORN_SCORES;
    const float *hard = soft + RFNN_WORN_COSINES * RFNN_WORN_SCORES;
    float sv_per_gy[RFNN_WORN_SCORES];
    UNROLL
    for (int k = 0; k < RFNN_WORN_SCORES; k++) {
        const float low = soft[k] + cosine_share * (soft[k + RFNN_WORN_SCORES] - soft[k]);
        const float high = hard[k] + cosine_share * (hard[k + RFNN_WORN_SCORES] - hard[k]);
        sv_per_gy[k] = low + energy_share * (high - low);
    }
    double *scores = tally->scores + points->count * RFNN_POINT_SCORES;
    UNROLL
    for (int k = 0; k < RFNN_WORN_SCORES; k++) {
        const int to = k % (RFNN_WORN_SCORES / 2) == RFNN_WORN_EFFECTIVE ? wearer->chest : point;
        add_score(scores + to * RFNN_WORN_SCORES + k, kerma * sv_per_gy[k]);
    }
}

INLINE void score_arrivals(point_tally *tally, const shadow_ray *ray, real fluence, mask arrives) {
    const rfnn_flat_points *points = tally->points;
    const place energy = energy_place(ray->energy_ev);
    const row response = look_up(points->responses, energy.row);
    const real kerma = response.v[0] + energy.share * response.v[1];
    const real ambient = response.v[2] + energy.share * response.v[3];
    int lanes[LANES];
    for (int k = 0, count = compress(lanes, arrives, lane_numbers()); k < count; k++) {
        const int i = lanes[k], point = lane(ray->point, i);
        const double amount = lane(fluence, i);
        double *scores = tally->scores + point * RFNN_POINT_SCORES;
        (void)i;
        add_score(scores + RFNN_SCORE_FLUENCE, amount);
        add_score(scores + RFNN_SCORE_KERMA, amount * lane(kerma, i));
        add_score(scores + RFNN_SCORE_AMBIENT, amount * lane(ambient, i));
        if (points->wearers)
            score_wearer(tally, ray, i, amount * lane(kerma, i));
        if (!points->bins)
            continue;
        const int bin = point * points->bins +
                        energy_bin(lane(ray->energy_ev, i), points->bins_per_ev, points->bins);
        const int segment = direction_segment(points->segments, lane(ray->direction.x, i),
                                              lane(ray->direction.y, i), lane(ray->direction.z, i));
        add_score(tally->scores + points->first_bin +
                      bin * points->segments[0] * points->segments[1] + segment,
                  amount);
    }
}

/* A ray is attenuated until its score is the least one. From there it is absorbed by chance. That
 * chance goes by the guessed depth where this is the greater, so a wrong guess is no bias. */
INLINE void trace_shadow(point_tally *tally, const shadow_ray *ray, mask going) {
    const rfnn_material *materials = tally->context->problem->materials;
    const place energy = energy_place(ray->energy_ev);
    real depth = splat(0);
    mask arrives = going;
    path p;
    begin_path(&tally->context->exposure->world, ray->origin_m, ray->direction, ray->length_m, &p);
    while (any(going)) {
        step s = begin_step(&p, going);
        const real per_m = attenuation_per_m(materials, s.material, energy);
        const real reach_m = s.from_m + (ray->most_depth - depth) / per_m;
        s.to_m = min_of(reach_m, s.to_m);
        end_at_meshes(&p, going, &s);
        depth += choose(going, per_m * (s.to_m - s.from_m), splat(0));
        arrives &= no(going & (s.to_m >= reach_m));
        going &= arrives & (s.to_m < p.end_m);
        p.at_m = s.to_m;
    }
    const real played = max_of(max_of(depth, ray->guessed_depth) - ray->free_depth, splat(0));
    if (any(arrives))
        score_arrivals(tally, ray, ray->fluence_per_m2 * transmission(depth - played), arrives);
}

/* Leaves fewer than `least` in the queue. */
STAGE void trace_shadows(point_tally *tally, int least) {
    while (tally->rays.count >= least) {
        shadow_ray ray;
        const mask taken = POP(tally->rays, ray);
        trace_shadow(tally, &ray, taken);
    }
}

/* A score is the fluence times this rough curve of its air kerma, in units of RFNN_KERMA_PER_SCORE.
 */
INLINE real score_per_fluence(real energy_ev) {
    const real softness = 40000 / energy_ev;
    return 1 + softness * softness;
}

typedef struct bearing {
    triple direction;
    real length_m, per_m;
} bearing;

INLINE bearing bearing_of(triple from_m, triple to_m) {
    const triple way_m = minus(to_m, from_m);
    const real length_m = max_of(sqrt_of(dot(way_m, way_m)), splat(NEAREST_M)),
               per_m = 1 / length_m;
    const bearing b = {scaled(way_m, per_m), length_m, per_m};
    return b;
}

INLINE real least_attenuation_per_m(const context *c, real energy_ev) {
    return attenuation_per_m(c->problem->materials, splat_whole(c->exposure->thinnest),
                             energy_place(energy_ev));
}

INLINE real depth_in_bulk(const context *c, const shadow_ray *ray) {
    const rfnn_flat_bulk *bulk = &c->exposure->bulk;
    const rfnn_flat_solid *solids = c->exposure->world.solids;
    const stretch whole_ray = {splat(0), ray->length_m};
    real length_m = splat(0);
    if (!bulk->count)
        return length_m;
    for (int i = 0; i < bulk->count; i++) {
        const stretch s =
            overlap(in_shape(&solids[bulk->solids[i]], ray->origin_m, ray->direction), whole_ray);
        length_m += bulk->shares[i] * max_of(s.leave_m - s.enter_m, splat(0));
    }
    return length_m * attenuation_per_m(c->problem->materials,
                                        splat_whole(solids[bulk->solids[0]].material),
                                        energy_place(ray->energy_ev));
}

/* Makes rays of the offers that win at roulette with their guessed depth: that in the patient's
 * bulk, or the least that their length can have. */
STAGE void sift_offers(point_tally *tally, int least) {
    while (tally->offers.count >= least) {
        offer o;
        const mask taken = POP(tally->offers, o);
        const row to = look_up(tally->places, o.point);
        const bearing b = bearing_of(o.origin_m, triple_of(to.v[0], to.v[1], to.v[2]));
        const real worth =
            o.fluence_per_m2 * score_per_fluence(o.energy_ev) * (tally->worth * to.v[3]);
        const real free_depth = min_of(log_of(worth), splat(MOST_DEPTH));
        shadow_ray ray = {o.origin_m,
                          b.direction,
                          b.length_m,
                          o.energy_ev,
                          o.fluence_per_m2,
                          free_depth,
                          free_depth - log_of(o.random),
                          splat(0),
                          o.point};
        ray.guessed_depth =
            max_of(depth_in_bulk(tally->context, &ray),
                   b.length_m * least_attenuation_per_m(tally->context, o.energy_ev));
        PUSH(tally->rays, taken & (ray.guessed_depth < ray.most_depth), ray);
        if (IS_FULL(tally->rays))
            trace_shadows(tally, LANES);
    }
}

INLINE mask wins_roulette(const point_tally *tally, int point, const offer *o) {
    const real worth = o->fluence_per_m2 * score_per_fluence(o->energy_ev) *
                       (tally->worth * tally->places[point].v[3]);
    return (worth > o->random) & (o->energy_ev >= RFNN_CUTOFF_EV);
}

INLINE void make_offer(point_tally *tally, const offer *o, mask happens) {
    PUSH(tally->offers, happens, *o);
    if (IS_FULL(tally->offers))
        sift_offers(tally, LANES);
}
