/* The life of a photon, from the source until it loses at roulette or leaves the world. Tallies
 * subscribe to its emission, its steps in air and its collisions. */
#pragma once

#include "transport/kernel/grid_tally.h"
#include "transport/kernel/point_tally.h"

enum { ON_GRID, AT_POINTS };

/* Russian roulette is played on a photon below these weights. They gave the least variance for the
 * time in a torso's field and in rooms, and half or twice as much is nearly as good. */
#define LEAST_WEIGHT_ON_GRID 0.5F
#define LEAST_PASSING_WEIGHT 0.0625F /* on a grid, of what is expected to pass through solids */
#define LEAST_WEIGHT_AT_POINTS 0.25F
#define LEAST_WEIGHT_FROM_AIR 0.02F /* at points, after a collision in the air */
#define FORCING_M 6.0F              /* the scale of where forced collisions lie */

typedef struct tallies {
    grid_tally grid;
    point_tally points;
} tallies;

/* At points, the histories of a task are spread evenly in their emission and their first flight. */
INLINE whole leader_of(const context *c, whole history, whole flight, int kind) {
    return kind == AT_POINTS ? choose_whole(flight == 0, splat_whole(c->first_history), history)
                             : history;
}

INLINE photon emit(const context *c, whole history, mask happens, tallies *t, int kind) {
    const rfnn_flat_source *source = &c->exposure->source;
    const whole none = splat_whole(0);
    const whole leader = leader_of(c, history, none, kind);
    const row aim = draw_random(c->key, history, leader, none, FOR_DIRECTION);
    photon p = {splat_triple(source->position_m),
                draw_direction(source, aim.v[0], aim.v[1]),
                splat(0),
                splat(0),
                history,
                none,
                none};
    p.energy_ev =
        draw_energy_ev(source, draw_random(c->key, history, leader, none, FOR_ENERGY).v, &p.weight);
    p.energy_ev = min_of(p.energy_ev, splat(RFNN_TOP_EV));
    if (kind == AT_POINTS)
        points_emission(&t->points, &p, aim.v[2], happens);
    return p;
}

/* In an open scene the air's collisions light the back of every shield, but they are too rare to be
 * counted on. So a photon that has nothing but air ahead is made to collide, with the weight that
 * is expected to. Returns how far it flies, which is drawn with a density of 1 / (scale + that)^2.
 */
INLINE real force_collision(real length_m, real per_m, real random, real *share) {
    const real scale_m = min_of(1 / per_m, splat(FORCING_M)),
               span = length_m / (length_m + scale_m);
    const real widening = 1 / (1 - span * random), flown_m = scale_m * span * random * widening;
    *share = per_m * transmission(min_of(per_m * flown_m, splat(MOST_DEPTH))) * span * scale_m *
             widening * widening;
    return flown_m;
}

/* Where a flight has its collision. */
typedef struct flight_end {
    real at_m, per_m;
    whole solid, material;
    mask is_found, is_forced; /* a forced one lies somewhere after at_m */
} flight_end;

INLINE void note_end(flight_end *end, const step *s, real per_m, real hit_m, mask hits,
                     mask is_forced) {
    hits = (hits | is_forced) & no(end->is_found);
    end->at_m = choose(hits, choose(is_forced, s->from_m, hit_m), end->at_m);
    end->per_m = choose(hits, per_m, end->per_m);
    end->solid = choose_whole(hits, s->solid, end->solid);
    end->material = choose_whole(hits, s->material, end->material);
    end->is_found |= hits;
    end->is_forced |= is_forced;
}

/* Flies straight to the next collision, and returns the mask of the photons that have one. The
 * random numbers give its optical depth in solids, that in air, and the place of a forced one.
 * The last also serves the roulette of the steps in air, whose scores do not depend on that place.
 *
 * On a grid the steps go on past a collision in a solid, with the weight that is expected to pass.
 * So every flight scores beyond the patient and behind shields, not only the few that get through.
 */
INLINE mask fly(const context *c, const photon *p, const real random[3], mask going,
                collision *found, tallies *t, int kind) {
    const place energy = energy_place(p->energy_ev);
    const real passing_depth =
        kind == ON_GRID ? log_of(max_of(p->weight / LEAST_PASSING_WEIGHT, splat(1))) : splat(0);
    const real collision_depth = -log_of(random[0]);
    real depth = splat(0), air_left = -log_of(random[1]);
    const whole none = splat_whole(0);
    flight_end end = {splat(0), splat(1), none, none, none, none};
    flight_step flown = {*p, splat(0), splat(0), splat(0), none};
    path way;
    begin_path(&c->exposure->world, p->position_m, p->direction, splat(FAR_M), &way);
    while (any(going)) {
        step s = begin_step(&way, going);
        const mask in_air = going & (s.material == 0);
        const mask in_shield =
            kind == AT_POINTS ? going & (s.material >= c->problem->first_shield) : none;
        const real per_m = attenuation_per_m(c->problem->materials, s.material, energy),
                   free_m = 1 / per_m;
        const real hit_m = s.from_m + choose(in_air, air_left, collision_depth - depth) * free_m;
        const real reach_m =
            max_of(hit_m + choose(in_air, splat(0), passing_depth * free_m), s.from_m);
        s.to_m = choose(in_air | in_shield, s.to_m, min_of(reach_m, s.to_m));
        end_at_meshes(&way, going, &s);
        note_end(&end, &s, per_m, hit_m, going & (hit_m <= s.to_m),
                 kind == AT_POINTS ? in_air & (s.to_m >= way.end_m) : none);

        /* Points are told of the whole way through a shield, wherever the photon collides. */
        flown.from_m = s.from_m;
        flown.to_m = choose(in_air, min_of(reach_m, s.to_m), s.to_m);
        flown.material = s.material;
        if (kind == AT_POINTS) {
            points_step(&t->points, &flown, per_m * (flown.to_m - flown.from_m), random[2], in_air,
                        in_shield);
        } else if (any(in_air)) {
            flown.photon.weight = p->weight * transmission(min_of(depth, passing_depth));
            grid_step(&t->grid, &flown, in_air);
        }
        flown.before_m = choose(in_air, s.to_m, s.from_m);
        flown.photon.past |= choose_whole(going & no(in_air), splat_whole(RFNN_PAST_SOLID), none);
        const real passed = per_m * (s.to_m - s.from_m);
        depth += choose(in_air, splat(0), passed);
        air_left -= choose(in_air, passed, splat(0));
        going &= (s.to_m < reach_m) & (s.to_m < way.end_m);
        way.at_m = s.to_m;
    }
    found->photon = flown.photon;
    found->photon.weight = p->weight;
    if (any(end.is_forced)) {
        real share;
        end.at_m +=
            choose(end.is_forced,
                   force_collision(way.end_m - end.at_m, end.per_m, random[2], &share), splat(0));
        found->photon.weight *= choose(end.is_forced, share, splat(1));
    }
    found->photon.position_m = along(p->position_m, p->direction, end.at_m);
    found->solid = end.solid;
    found->material = end.material;
    return end.is_found;
}

INLINE whole past_after(whole past, const scattering *s) {
    const whole first =
        choose_whole(s->is_compton, splat_whole(RFNN_PAST_ONE_COMPTON),
                     choose_whole(s->is_rayleigh, splat_whole(RFNN_PAST_ONE_RAYLEIGH),
                                  splat_whole(RFNN_PAST_MORE)));
    return past | choose_whole(past > (int)RFNN_PAST_SOLID, splat_whole(RFNN_PAST_MORE), first);
}

/* Takes photons through a flight and its collision, and returns the mask of those that go on. */
INLINE mask advance(const context *c, photon *p, mask going, tallies *t, int kind) {
    const rfnn_material *materials = c->problem->materials;
    const whole leader = leader_of(c, p->history, p->flight, kind);
    const row for_flight = draw_random(c->key, p->history, leader, p->flight, FOR_FLIGHT);
    const row random = draw_random(c->key, p->history, leader, p->flight, FOR_SCATTERING);
    collision hit;
    going = fly(c, p, for_flight.v, going, &hit, t, kind);
    const outcomes o = find_outcomes(materials, hit.material, p->energy_ev, random.v[3]);
    const scattering s = scatter(materials, &o, p->direction, random.v);
    const real weight = choose(s.energy_ev >= RFNN_CUTOFF_EV, hit.photon.weight * o.all, splat(0));
    hit.absorbed_ev = hit.photon.weight * p->energy_ev - weight * s.energy_ev;
    if (kind == ON_GRID)
        grid_collision(&t->grid, &hit, going);
    else
        points_collision(&t->points, &hit, going);

    const real least = kind == ON_GRID ? splat(LEAST_WEIGHT_ON_GRID)
                                       : choose(hit.material == 0, splat(LEAST_WEIGHT_FROM_AIR),
                                                splat(LEAST_WEIGHT_AT_POINTS));
    p->position_m = hit.photon.position_m;
    p->direction = s.direction;
    p->energy_ev = s.energy_ev;
    p->weight = max_of(weight, least);
    p->past = past_after(hit.photon.past, &s);
    p->flight += 1;
    return going & (weight > for_flight.v[3] * least);
}

/* Follows every `stride`th of the histories, from the one at `offset`. `kind` must be a constant.
 */
INLINE void follow_histories(const rfnn_problem *problem, const rfnn_histories *histories,
                             unsigned offset, unsigned stride, unsigned slot, int kind) {
    const context c = {problem,
                       &problem->exposures[histories->exposure],
                       {problem->seed[0], problem->seed[1], histories->exposure, histories->round},
                       (int)histories->first};
    tallies t;
    if (kind == ON_GRID)
        grid_begin(&t.grid, &problem->grid, slot);
    else
        points_begin(&t.points, &c, histories->worth, slot);
    QUEUE(photon) flying;
    flying.count = 0;
    for (unsigned next = offset; next < histories->count || flying.count;) {
        photon p;
        mask going;
        if (flying.count < LANES && next < histories->count) {
            const whole index = (int)next + lane_numbers() * (int)stride;
            going = index < (int)histories->count;
            p = emit(&c, index + (int)histories->first, going, &t, kind);
            going &= p.energy_ev >= RFNN_CUTOFF_EV;
            p.energy_ev = max_of(p.energy_ev, splat(RFNN_CUTOFF_EV));
            next += LANES * stride;
        } else {
            going = POP(flying, p);
        }
        going = advance(&c, &p, going, &t, kind);
        PUSH(flying, going, p);
    }
    if (kind == ON_GRID)
        grid_end(&t.grid);
    else
        points_end(&t.points);
}
