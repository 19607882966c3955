#include "pose/collisions.h"

#include "pose/give_way.h"

#define REFUSE(...) RFNN_FAIL(error, RFNN_ERROR_ARGUMENT, __VA_ARGS__)
#define TOUCH_M 1e-5

typedef struct search {
    const rfnn_scene *scene;
    const rfnn_placed_solid *placed;
    rfnn_convex beam;
    rfnn_collision_test *confirm;
    void *user;
    rfnn_collision *found;
    size_t count;
} search;

static bool acts_as(const search *s, int solid, rfnn_solid_role role) {
    return rfnn_solid_acts_as(&s->scene->solids[solid], &s->placed[solid], role);
}

static bool add(search *s, rfnn_collision_kind kind, int solid, int other, bool is_certain) {
    const rfnn_collision collision = {.kind = kind, .solid = solid, .other = other};
    if (!is_certain && s->confirm && !s->confirm(s->user, &collision))
        return false;
    s->found[s->count++] = collision;
    return true;
}

static void find_source_in_solid(search *s) {
    double(*rows)[4] = s->beam.to_world.rows;
    const int holder = rfnn_solids_find_holder(s->scene, s->placed,
                                               (double[]){rows[0][3], rows[1][3], rows[2][3]});
    /* The box of a mesh may hide the true holder. */
    for (int i = holder; i >= 0; i--)
        if (add(s, RFNN_COLLISION_SOURCE, i, -1, false))
            return;
}

bool rfnn_solid_is_room(const rfnn_placed_solid *solid, const double source_m[3]) {
    bool surrounds = true;
    for (int axis = 0; axis < 3; axis++)
        surrounds &= solid->low_m[axis] < fmin(source_m[axis], 0) &&
                     solid->high_m[axis] > fmax(source_m[axis], 0);
    return surrounds;
}

/* A lined wall is meant to be hit. */
static void find_shield_in_beam(search *s) {
    double(*rows)[4] = s->beam.to_world.rows;
    const double source_m[] = {rows[0][3], rows[1][3], rows[2][3]};
    for (int i = 0; i < s->scene->count; i++)
        if (acts_as(s, i, RFNN_SOLID_SHIELD) && !rfnn_solid_is_room(&s->placed[i], source_m) &&
            rfnn_convex_meet(&s->beam, &s->placed[i].hull, TOUCH_M) &&
            add(s, RFNN_COLLISION_BEAM, i, -1, false))
            return;
}

/* The body, less half the depth of a collision on every side. */
static rfnn_convex shrink(rfnn_convex body) {
    double(*rows)[4] = body.to_world.rows;
    for (int j = 0; j < 3; j++) {
        const double half_m =
            sqrt(rows[0][j] * rows[0][j] + rows[1][j] * rows[1][j] + rows[2][j] * rows[2][j]);
        for (int i = 0; i < 3; i++)
            rows[i][j] *= fmax(1 - RFNN_COLLISION_DEPTH_M / 2 / half_m, 0);
    }
    return body;
}

static bool hulls_overlap(const rfnn_placed_solid *a, const rfnn_placed_solid *b) {
    for (int axis = 0; axis < 3; axis++)
        if (a->low_m[axis] + RFNN_COLLISION_DEPTH_M > b->high_m[axis] ||
            b->low_m[axis] + RFNN_COLLISION_DEPTH_M > a->high_m[axis])
            return false;
    const rfnn_convex cores[] = {shrink(a->hull), shrink(b->hull)};
    return rfnn_convex_meet(&cores[0], &cores[1], TOUCH_M);
}

static bool find_overlap(search *s, rfnn_collision_kind kind, rfnn_solid_role role,
                         rfnn_solid_role other_role) {
    const rfnn_solid *solids = s->scene->solids;
    for (int i = 0; i < s->scene->count; i++)
        for (int j = 0; j < s->scene->count && acts_as(s, i, role); j++)
            if (acts_as(s, j, other_role) && hulls_overlap(&s->placed[i], &s->placed[j]) &&
                add(s, kind, i, j, !solids[i].is_mesh && !solids[j].is_mesh))
                return true;
    return false;
}

size_t rfnn_collisions_find(const rfnn_scene *scene, const rfnn_beam *beam,
                            const rfnn_placed_solid *placed, rfnn_collision_test *confirm,
                            void *user, rfnn_collision found[RFNN_COLLISION_KINDS]) {
    static const rfnn_solid_role c_arm_pairs[][2] = {{RFNN_SOLID_TUBE, RFNN_SOLID_PATIENT},
                                                     {RFNN_SOLID_TUBE, RFNN_SOLID_TABLE},
                                                     {RFNN_SOLID_DETECTOR, RFNN_SOLID_PATIENT},
                                                     {RFNN_SOLID_DETECTOR, RFNN_SOLID_TABLE}};
    search s = {.scene = scene,
                .placed = placed,
                .beam = rfnn_convex_of_beam(scene, beam, placed),
                .confirm = confirm,
                .user = user,
                .found = found};
    find_source_in_solid(&s);
    find_overlap(&s, RFNN_COLLISION_TABLE, RFNN_SOLID_PATIENT, RFNN_SOLID_TABLE);
    find_shield_in_beam(&s);
    for (size_t i = 0; i < RFNN_COUNT(c_arm_pairs); i++)
        if (find_overlap(&s, RFNN_COLLISION_C_ARM, c_arm_pairs[i][0], c_arm_pairs[i][1]))
            break;
    return s.count;
}

bool rfnn_collision_refuse(const rfnn_scene *scene, const rfnn_collision *collision,
                           rfnn_error *error) {
    const char *solid = scene->solids[collision->solid].name;
    const char *other = collision->other < 0 ? "" : scene->solids[collision->other].name;
    switch (collision->kind) {
    case RFNN_COLLISION_SOURCE: return REFUSE("the source lies inside \"%s\"", solid);
    case RFNN_COLLISION_TABLE:
        return REFUSE("the patient's \"%s\" lies inside the table \"%s\"", solid, other);
    case RFNN_COLLISION_BEAM: return REFUSE("the beam passes through the shield \"%s\"", solid);
    default: return REFUSE("\"%s\" collides with \"%s\"", solid, other);
    }
}
