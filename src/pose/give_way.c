#include "pose/give_way.h"

#include "exposure/beam_frame.h"

#define CLEARANCE_M 0.02
#define WIDEST_DEG 80   /* from the beam's axis; no pyramid holds 90 */
#define FIT_MARGIN 1.15 /* the width of a solid that fits the beam, over the beam's */

/* The beam's half width and half height at 1 m from the focal spot. */
static void find_spread(const rfnn_beam *beam, double spread[2]) {
    const bool is_cone = beam->collimation == RFNN_COLLIMATION_CONE;
    for (int i = 0; i < 2; i++) {
        const double degrees = is_cone ? beam->opening[0] : beam->opening[1 - i] / 2;
        spread[i] = beam->collimation == RFNN_COLLIMATION_RECTANGLE
                        ? beam->opening[i] / (2.0 * beam->distance_m)
                        : tan(fmin(degrees, WIDEST_DEG) * RFNN_RADIANS_PER_DEGREE);
    }
    if (beam->collimation == RFNN_COLLIMATION_ELLIPSOID)
        spread[0] *= hypot(1, spread[1]);
}

rfnn_convex rfnn_convex_of_beam(const rfnn_scene *scene, const rfnn_beam *beam,
                                const rfnn_placed_solid *placed) {
    const rfnn_beam_frame frame = rfnn_beam_frame_of(beam->direction, beam->roll_deg);
    double spread[2], length_m = RFNN_SCENE_MAX_SIZE_M;
    find_spread(beam, spread);
    for (int i = 0; i < scene->count; i++) {
        if (!rfnn_solid_acts_as(&scene->solids[i], &placed[i], RFNN_SOLID_DETECTOR))
            continue;
        double span_m[2];
        rfnn_convex_span(&placed[i].hull, frame.z, span_m);
        if (span_m[0] < 0) /* it is past the isocentre */
            length_m = fmin(length_m, beam->distance_m - span_m[0]);
    }
    rfnn_convex pyramid = {.shape = RFNN_CONVEX_PYRAMID};
    for (int i = 0; i < 3; i++) {
        double *row = pyramid.to_world.rows[i];
        row[0] = frame.x[i] * spread[0] * length_m;
        row[1] = frame.y[i] * spread[1] * length_m;
        row[2] = frame.z[i] * length_m;
        row[3] = frame.z[i] * beam->distance_m;
    }
    return pyramid;
}

/* A solid without a parent, while its place is sought. */
typedef struct mover {
    const rfnn_solid *solid;
    rfnn_placed_solid *placed, at_rest;
    rfnn_transform outer; /* from its frame to the room */
    double spread[2], source_distance_m;
    double travel_m, direction[3]; /* in the room */
    double step_m;
    int step, last_step;
} mover;

static void take_way(const mover *m, rfnn_way_given way) {
    *m->placed = m->at_rest;
    m->placed->way = way;
    rfnn_solid_add_way(m->solid, m->placed);
    rfnn_solid_follow_steps(m->solid, &m->outer, m->placed);
}

static void move_to(mover *m, int step) {
    m->step = step;
    rfnn_way_given way = {.moved_m = fmin(step * m->step_m, m->travel_m)};
    take_way(m, way);
    if (!m->solid->fits_beam)
        return;
    double spans_m[3][2]; /* along the beam's axes */
    for (int i = 0; i < 3; i++) {
        const double axis[] = {m->outer.rows[0][i], m->outer.rows[1][i], m->outer.rows[2][i]};
        rfnn_convex_span(&m->placed->hull, axis, spans_m[i]);
    }
    for (int i = 0; i < 2; i++) {
        const double needed_m = FIT_MARGIN * m->spread[i] * (m->source_distance_m - spans_m[2][0]);
        way.widening[i] = fmax(2 * needed_m / (spans_m[i][1] - spans_m[i][0]) - 1, 0);
    }
    if (way.widening[0] + way.widening[1] > 0)
        take_way(m, way);
}

/* Whether it meets the body where it is, or with `looks_ahead` on the rest of its travel. */
static bool meets(const mover *m, const rfnn_convex *body, bool looks_ahead) {
    rfnn_convex own = m->placed->hull;
    for (int i = 0; looks_ahead && i < 3; i++)
        own.sweep_m[i] = m->direction[i] * (m->travel_m - m->placed->way.moved_m);
    return rfnn_convex_meet(&own, body, CLEARANCE_M);
}

/* Goes on to the first place from which the rest of its travel is clear of the body. Fails at the
 * end of the travel if there is none. */
static bool clear(mover *m, const rfnn_convex *body) {
    if (!meets(m, body, true))
        return true;
    int blocked = m->step, free = m->last_step + 1;
    while (free - blocked > 1) {
        move_to(m, (blocked + free) / 2);
        *(meets(m, body, true) ? &blocked : &free) = m->step;
    }
    if (free <= m->last_step)
        move_to(m, free);
    return free <= m->last_step;
}

/* Fills bodies[scene->count + 1] with what the solid makes room for, and gives their number. */
static int list_obstacles(const rfnn_scene *scene, const rfnn_placed_solid *placed,
                          const rfnn_convex *beam, const rfnn_convex **bodies) {
    int count = 0;
    if (beam)
        bodies[count++] = beam;
    for (int i = 0; i < scene->count; i++) {
        const rfnn_solid *solid = &scene->solids[i];
        if (rfnn_solid_acts_as(solid, &placed[i], beam ? RFNN_SOLID_TUBE : RFNN_SOLID_PATIENT) ||
            rfnn_solid_acts_as(solid, &placed[i], beam ? RFNN_SOLID_DETECTOR : RFNN_SOLID_TABLE))
            bodies[count++] = &placed[i].hull;
    }
    return count;
}

/* A shield moves only if it is in the way where it is. A detector always needs the rest of its
 * travel free, or it could stay on the tube's side of the patient. */
static void find_place(mover *m, const rfnn_convex **bodies, int count) {
    const bool follows_beam = rfnn_solid_follows_beam(m->solid);
    bool must_look = follows_beam, has_room = true;
    for (int i = 0; i < count && !must_look; i++)
        must_look = meets(m, bodies[i], false);
    while (must_look && has_room) {
        const int first_step = m->step;
        for (int i = 0; i < count && has_room; i++)
            has_room = bodies[i] == &m->placed->hull || clear(m, bodies[i]);
        /* If it grew as it went, it may now reach a body that it had cleared. */
        const double *widening = m->placed->way.widening;
        must_look = m->step > first_step && widening[0] + widening[1] > 0;
    }
    m->placed->way.is_taken_away = !has_room && !follows_beam;
    m->placed->is_present = !m->placed->way.is_taken_away;
}

static void give_way(const rfnn_scene *scene, const rfnn_beam *beam, rfnn_placed_solid *placed,
                     int index, double step_m) {
    const rfnn_solid *solid = &scene->solids[index];
    const bool follows_beam = rfnn_solid_follows_beam(solid);
    mover m = {.solid = solid,
               .placed = &placed[index],
               .at_rest = placed[index],
               .outer = rfnn_frame_to_room(beam, follows_beam ? RFNN_FRAME_TUBE : RFNN_FRAME_ROOM),
               .source_distance_m = beam->distance_m,
               .travel_m = rfnn_solid_travel_m(solid)};
    m.step_m = fmax(step_m, m.travel_m / 1e9);
    m.last_step = (int)ceil(m.travel_m / m.step_m);
    find_spread(beam, m.spread);
    move_to(&m, 0);
    if (m.last_step) {
        rfnn_transform_apply(&m.outer, solid->gives_way_m, false, m.direction);
        for (int i = 0; i < 3; i++)
            m.direction[i] /= m.travel_m;
        const rfnn_convex pyramid = rfnn_convex_of_beam(scene, beam, placed);
        const rfnn_convex *bodies[RFNN_SCENE_MAX_SOLIDS + 1];
        find_place(&m, bodies,
                   list_obstacles(scene, placed, follows_beam ? NULL : &pyramid, bodies));
    }
    for (int i = index + 1; i < scene->count; i++) {
        if (rfnn_solid_root(scene, i) != index)
            continue;
        const rfnn_placed_solid *parent = &placed[scene->solids[i].parent];
        rfnn_solid_follow_steps(&scene->solids[i], &parent->for_children, &placed[i]);
        placed[i].is_present &= parent->is_present;
    }
}

/* The C-arm makes room for the patient, and then the shields make room for the C-arm. */
void rfnn_solids_give_way(const rfnn_scene *scene, const rfnn_beam *beam, double step_m,
                          rfnn_placed_solid *placed) {
    for (int follows_beam = 1; follows_beam >= 0; follows_beam--)
        for (int i = 0; i < scene->count; i++) {
            const rfnn_solid *solid = &scene->solids[i];
            const double *way_m = solid->gives_way_m;
            if (rfnn_solid_follows_beam(solid) == follows_beam && placed[i].is_present &&
                (solid->fits_beam || way_m[0] || way_m[1] || way_m[2]))
                give_way(scene, beam, placed, i, step_m);
        }
}
