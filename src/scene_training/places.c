#include "scene_training/places.h"

#include "transport/rays.h"
#include "transport/source.h"

#define NEAR_SHARE 0.12
#define SHADOW_SHARE 0.24
#define BEAM_SHARE 0.02
#define STANDING_SHARE 0.54

enum { MOST_ATTEMPTS = 10000, SHIELD_WEIGHT = 3 };

static double draw_signed(rfnn_random *random) {
    return 2 * rfnn_random_uniform(random) - 1;
}

/* Evenly in the logarithm if `power` is 1, and towards `most` if it is less. */
static double draw_length(rfnn_random *random, double least, double most, double power) {
    return least * pow(most / least, pow(rfnn_random_uniform(random), power));
}

static void draw_direction(rfnn_random *random, double z, double direction[3]) {
    const double turn = M_PI * draw_signed(random), level = sqrt(1 - z * z);
    direction[0] = level * cos(turn);
    direction[1] = level * sin(turn);
    direction[2] = z;
}

static void draw_near(rfnn_random *random, double place_m[3]) {
    const double distance_m = draw_length(random, 0.12, 2.5, 0.55);
    draw_direction(random, draw_signed(random), place_m);
    for (int axis = 0; axis < 3; axis++)
        place_m[axis] *= distance_m;
}

static void draw_in_beam(const rfnn_setup *setup, rfnn_random *random, double place_m[3]) {
    const rfnn_flat_source source = rfnn_source_of(&setup->beam);
    rfnn_source_ray(&source, (int)rfnn_random_below(random, 1000), place_m);
    const double distance_m = draw_length(random, 0.15, 3, 0.8);
    for (int axis = 0; axis < 3; axis++)
        place_m[axis] =
            source.position_m[axis] + place_m[axis] * distance_m + 0.02 * draw_signed(random);
}

/* On a ray from about the isocentre, through a plate or past its edge. */
static bool draw_in_shadow(const rfnn_setup *setup, const rfnn_cast *cast, rfnn_random *random,
                           double place_m[3]) {
    const rfnn_plate *plate = &cast->plates[rfnn_random_below(random, (size_t)cast->plate_count)];
    const rfnn_placed_solid *solid = &setup->world.solids[plate->solid];
    if (!solid->is_present ||
        (plate->role != RFNN_SOLID_SHIELD && rfnn_random_below(random, SHIELD_WEIGHT)))
        return false;
    double own[3], way_m[3];
    for (int axis = 0; axis < 3; axis++)
        own[axis] = axis == plate->normal ? plate->side : 1.25 * draw_signed(random);
    rfnn_transform_apply(&solid->hull.to_world, own, true, place_m);
    for (int axis = 0; axis < 3; axis++)
        way_m[axis] = place_m[axis] + 0.12 * draw_signed(random);
    const double beyond_m = rfnn_random_below(random, 8) ? draw_length(random, 0.01, 3, 0.4)
                                                         : -draw_length(random, 0.01, 0.3, 1);
    const double length_m = hypot(hypot(way_m[0], way_m[1]), way_m[2]) + 1e-6;
    for (int axis = 0; axis < 3; axis++)
        place_m[axis] += way_m[axis] * beyond_m / length_m;
    return true;
}

typedef struct plumb_line {
    const rfnn_scene *scene;
    bool is_free;
} plumb_line;

static bool look_for_table(void *user, int solid, double from_m, double to_m) {
    plumb_line *line = user;
    const rfnn_solid_role role = line->scene->solids[solid].role;
    (void)from_m;
    (void)to_m;
    return line->is_free = role != RFNN_SOLID_PATIENT && role != RFNN_SOLID_TABLE;
}

/* From a person's shin to the crown, and more often near the table, but not over or under it. */
static bool draw_standing(const rfnn_setup *setup, double floor_m, rfnn_random *random,
                          double place_m[3]) {
    const double distance_m = 0.3 + 4.4 * pow(rfnn_random_uniform(random), 1.7);
    const double lowest_m = 0.2, highest_m = 1.95;
    draw_direction(random, 0, place_m);
    place_m[0] *= distance_m;
    place_m[1] *= distance_m;
    place_m[2] = floor_m - lowest_m - (highest_m - lowest_m) * rfnn_random_uniform(random);
    plumb_line line = {setup->world.scene, true};
    rfnn_ray_trace(&setup->world.flat, (double[]){place_m[0], place_m[1], floor_m - lowest_m},
                   (double[]){0, 0, -1}, highest_m - lowest_m, look_for_table, &line);
    return line.is_free;
}

bool rfnn_place_draw(const rfnn_setup *setup, const rfnn_cast *cast,
                     const rfnn_interval region_m[3], double floor_m, rfnn_random *random,
                     float place_m[3]) {
    double kind = rfnn_random_uniform(random);
    for (int attempt = 1; attempt <= MOST_ATTEMPTS; attempt++) {
        double at_m[3] = {0};
        bool is_free = true;
        if (kind < NEAR_SHARE || (isnan(floor_m) && kind > 1 - STANDING_SHARE / 3))
            draw_near(random, at_m);
        else if (kind < NEAR_SHARE + BEAM_SHARE)
            draw_in_beam(setup, random, at_m);
        else if (kind < NEAR_SHARE + BEAM_SHARE + SHADOW_SHARE && cast->plate_count)
            is_free = draw_in_shadow(setup, cast, random, at_m);
        else if (kind > 1 - STANDING_SHARE && !isnan(floor_m))
            is_free = draw_standing(setup, floor_m, random, at_m);
        else
            for (int axis = 0; axis < 3; axis++)
                at_m[axis] = region_m[axis].min +
                             rfnn_random_uniform(random) * rfnn_range_span(region_m[axis]);
        for (int axis = 0; axis < 3; axis++) {
            place_m[axis] = (float)at_m[axis];
            is_free &= rfnn_range_holds(region_m[axis], place_m[axis]);
        }
        if (is_free && rfnn_solid_at(&setup->world.flat, at_m) < 0)
            return true;
        kind = attempt % 8 ? kind : rfnn_random_uniform(random);
    }
    return false;
}

void rfnn_facing_draw(rfnn_random *random, float facing[3]) {
    double direction[3];
    draw_direction(random, pow(draw_signed(random), 3), direction);
    for (int axis = 0; axis < 3; axis++)
        facing[axis] = (float)direction[axis];
}
