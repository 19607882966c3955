/* The tallies of a dose: the fluence at points, and the energy that each solid absorbs.
 *
 * The fluence is a next-event estimate. The source and every collision score what they are expected
 * to send straight to each point, attenuated along a shadow ray. */
#pragma once

#include "transport/kernel/random.h"
#include "transport/kernel/shadow_rays.h"
#include "transport/kernel/source.h"

#define SKIN_SHARE 0.02F /* of a free path in a shield: about as deep as its L lines come from */
#define AIR_SCORE 0.5F   /* in 1/m^2: what a collision in the air is taken to score, for roulette */

INLINE void points_emission(point_tally *tally, const photon *p, real random, mask happens) {
    EACH_POINT (tally) {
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
    EACH_POINT (tally) {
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
        EACH_POINT (tally)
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
        EACH_POINT (tally)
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
