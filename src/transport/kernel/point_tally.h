/* The tallies of a dose: the fluence at points, and the energy that each solid absorbs.
 *
 * The fluence is a next-event estimate. The source and every collision score what they are expected
 * to send straight to each point, attenuated along a shadow ray. Small scores play Russian roulette
 * before and along that ray, so that the time goes to those that matter. */
#pragma once

#include "transport/kernel/events.h"
#include "transport/kernel/random.h"
#include "transport/kernel/source.h"

#define MOST_DEPTH 60.0F /* an optical depth that leaves nothing */
#define SKIN_SHARE 0.02F /* of a free path in a shield: about as deep as its L lines come from */
#define AIR_SCORE 0.5F   /* in 1/m^2: what a collision in the air is taken to score, for roulette */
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

INLINE void points_begin(point_tally *tally, const context *c, float worth, unsigned task) {
    tally->context = c;
    tally->points = &c->problem->points;
    tally->places = tally->points->points + c->exposure->first_point;
    tally->scores = tally->points->scores + (rfnn_count)task * tally->points->size;
    tally->worth = worth;
    tally->mean_worth = 0;
    for (int point = 0; point < tally->points->count; point++)
        tally->mean_worth += worth * tally->places[point].v[3] / (float)tally->points->count;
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

/* A ray is attenuated until its score is the least one. From there it is absorbed by chance. */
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

/* Makes rays of the offers that would not lose at roulette in the patient's bulk. */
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

INLINE void points_emission(point_tally *tally, const photon *p, real random, mask happens) {
    for (int point = 0; point < tally->points->count; point++) {
        const bearing b = bearing_of(p->position_m, splat_triple(tally->places[point].v));
        const real per_sr = emitted_per_sr(&tally->context->exposure->source, b.direction);
        const offer o = {p->position_m, p->energy_ev, p->weight * per_sr * b.per_m * b.per_m,
                         random, splat_whole(point)};
        const mask wins = happens & wins_roulette(tally, point, &o);
        if (any(wins))
            make_offer(tally, &o, wins);
    }
}

/* What the collisions of a photon in one material send out. The random numbers serve all points. */
typedef struct emitter {
    triple direction;
    struct outcomes outcomes;
    row attenuation, random;
    real per_m;
    real line_per_sr, line_score, line_per_m; /* of fluorescence; its least attenuation */
} emitter;

INLINE emitter emitter_of(const point_tally *tally, const photon *p, whole material) {
    const rfnn_material *materials = tally->context->problem->materials;
    const row random =
        draw_random(tally->context->key, p->history, splat_whole(tally->context->first_history),
                    p->flight, FOR_POINTS);
    const place energy = energy_place(p->energy_ev);
    const row attenuation = look_up_in(materials->attenuation, material, energy.row);
    const outcomes o = find_outcomes(materials, material, p->energy_ev, random.v[0]);
    const real line_per_sr = (o.all - o.scattered) * (0.25F / HALF_TURN);
    const emitter e = {
        p->direction,
        o,
        attenuation,
        random,
        attenuation.v[0] + energy.share * attenuation.v[1],
        line_per_sr,
        choose(o.line_ev >= RFNN_CUTOFF_EV, line_per_sr * score_per_fluence(o.line_ev), splat(0)),
        least_attenuation_per_m(tally->context, o.line_ev)};
    return e;
}

/* A random number for each point from one for all, so that the points do not win at roulette
 * together. The shifts are multiples of the golden ratio, and keep the number off 0 and 1. */
INLINE real spread_random(real random, int point) {
    const real shifted = random - (float)((unsigned)point * 0x9E3779B9U >> 9) * 0x1p-23F;
    return choose(shifted < 0, shifted + 1, shifted);
}

/* `collisions` is the weight that collides at `from_m`. Fluorescence gets a ray of its own, since
 * its lines are rare and soft, and give much kerma if they get out. */
INLINE void scatter_to_point(point_tally *tally, int point, const emitter *e, triple from_m,
                             real collisions, mask happens) {
    const bearing b = bearing_of(from_m, splat_triple(tally->places[point].v));
    const real spread = collisions * b.per_m * b.per_m;
    offer o = {from_m, e->outcomes.line_ev, spread * e->line_per_sr,
               spread_random(e->random.v[1], point), splat_whole(point)};
    /* Most lines are too soft to cross the air. For their depth d there, exp(d) > (1 + d / 4)^4. */
    const real root = 1 + 0.25F * e->line_per_m * b.length_m;
    const mask line_wins =
        happens & (spread * e->line_score * (tally->worth * tally->places[point].v[3]) >
                   o.random * (root * root) * (root * root));
    if (any(line_wins))
        make_offer(tally, &o, line_wins);
    o.fluence_per_m2 =
        spread * scattered_per_sr(tally->context->problem->materials, &e->outcomes, &e->attenuation,
                                  versine_between(b.direction, e->direction), e->random.v[2],
                                  &o.energy_ev);
    make_offer(tally, &o, happens & wins_roulette(tally, point, &o));
}

/* The air's own collisions are rare, and one close to a point would score without bound. So every
 * step in air scores the collisions that are expected along it, from one place. That is drawn with
 * a density of 1 / (miss + |offset|)^2 about the closest approach, which is nearly the inverse
 * square of the distance, as in Kulla and Fajardo's equiangular sampling (2012). */
INLINE void scatter_in_air(point_tally *tally, const flight_step *s, mask happens) {
    const photon *p = &s->photon;
    const emitter e = emitter_of(tally, p, s->material);
    for (int point = 0; point < tally->points->count; point++) {
        const triple way_m = minus(splat_triple(tally->places[point].v), p->position_m);
        /* If the step ends short of the closest approach, its nearer end takes that part. */
        const real closest_m = min_of(max_of(dot(way_m, p->direction), s->from_m), s->to_m);
        const triple aside_m = along(way_m, p->direction, -closest_m);
        const real miss_m = sqrt_of(dot(aside_m, aside_m)) + NEAREST_M;
        const real first = (s->from_m - closest_m) / (miss_m + (closest_m - s->from_m));
        const real span = (s->to_m - closest_m) / (miss_m + (s->to_m - closest_m)) - first;
        const real share = first + e.random.v[3] * span, widening = 1 / (1 - abs_of(share) + 1e-9F);
        scatter_to_point(tally, point, &e,
                         along(p->position_m, p->direction, closest_m + miss_m * share * widening),
                         p->weight * e.per_m * span * miss_m * widening * widening, happens);
    }
}

/* Only collisions just under a shield's faces send much out, and few photons have one at the far
 * face. So a step in a shield scores the collisions that are expected in each half, from one place.
 * Its depth under that half's face is drawn evenly in the logarithm. */
INLINE void scatter_in_shield(point_tally *tally, const flight_step *s, mask happens) {
    const photon *p = &s->photon;
    const emitter e = emitter_of(tally, p, s->material);
    const real length_m = s->to_m - s->from_m, skin_m = SKIN_SHARE / e.per_m;
    const real span = log_of(1 + 0.5F * length_m / skin_m);
    const real raised_m = skin_m * transmission(-span * e.random.v[3]), under_m = raised_m - skin_m;
    for (int is_far = 0; is_far < 2; is_far++) {
        const real flown_m = is_far ? length_m - under_m : under_m, depth = e.per_m * flown_m;
        const triple at_m = along(p->position_m, p->direction, s->from_m + flown_m);
        const real collisions =
            p->weight * e.per_m * transmission(min_of(depth, splat(MOST_DEPTH))) * span * raised_m;
        for (int point = 0; point < tally->points->count; point++)
            scatter_to_point(tally, point, &e, at_m, collisions, happens & (depth < MOST_DEPTH));
    }
}

STAGE void scatter_along_steps(point_tally *tally, int least) {
    flight_step s;
    while (tally->air_steps.count >= least) {
        const mask taken = POP(tally->air_steps, s);
        scatter_in_air(tally, &s, taken);
    }
    while (tally->shield_steps.count >= least) {
        const mask taken = POP(tally->shield_steps, s);
        scatter_in_shield(tally, &s, taken);
    }
}

/* A step in air plays roulette for all points at once if its optical depth promises them little. */
INLINE void points_step(point_tally *tally, const flight_step *s, real depth, real random,
                        mask in_air, mask in_shield) {
    const real chance =
        min_of(s->photon.weight * depth * (AIR_SCORE * tally->mean_worth), splat(1));
    flight_step in_play = *s;
    in_play.photon.weight /= chance;
    in_air &= random < chance;
    if (any(in_air))
        PUSH(tally->air_steps, in_air, in_play);
    if (any(in_shield))
        PUSH(tally->shield_steps, in_shield, *s);
    if (IS_FULL(tally->air_steps) || IS_FULL(tally->shield_steps))
        scatter_along_steps(tally, LANES);
}

STAGE void scatter_at_impacts(point_tally *tally, int least) {
    while (tally->impacts.count >= least) {
        impact hit;
        const mask taken = POP(tally->impacts, hit);
        const photon *p = &hit.photon;
        const emitter e = emitter_of(tally, p, hit.material);
        for (int point = 0; point < tally->points->count; point++)
            scatter_to_point(tally, point, &e, p->position_m, p->weight, taken);
    }
}

INLINE void points_collision(point_tally *tally, const collision *c, mask happens) {
    const photon *p = &c->photon;
    for (int i = 0; i < LANES; i++)
        if (lane(happens, i) && lane(c->solid, i) >= 0)
            add_score(tally->scores + tally->points->first_solid + lane(c->solid, i),
                      (double)lane(c->absorbed_ev, i));
    /* The steps in air and in shields have scored theirs. */
    happens &= (c->material > 0) & (c->material < tally->context->problem->first_shield);
    const impact hit = {*p, c->material};
    PUSH(tally->impacts, happens, hit);
    if (IS_FULL(tally->impacts))
        scatter_at_impacts(tally, LANES);
}

INLINE void points_end(point_tally *tally) {
    scatter_along_steps(tally, 1);
    scatter_at_impacts(tally, 1);
    sift_offers(tally, 1);
    trace_shadows(tally, 1);
}
