/* A straight path through the world, in steps that each lie in one solid or in none. All distances
 * are measured from the path's origin, so it is never nudged off a surface and cannot get lost. */
#pragma once

#include "transport/kernel/mesh.h"

/* Surfaces this close are crossed together, so no air lies between solids that touch. */
#define TOUCH_M 1e-6F
#define TOUCH_SHARE 3e-7F /* of the distance, for its rounding */

#ifndef MAY_HAVE_MESHES /* a GPU's kernel is compiled for its scene */
#define MAY_HAVE_MESHES 1
#endif

typedef struct stretch {
    real enter_m, leave_m;
} stretch;

typedef struct path {
    triple origin_m, direction;
    real at_m, end_m;
    int count, mesh_count;
    /* The solids whose boxes some lane meets, the latest first, and the next stretch in each. */
    struct candidate {
        stretch inside;
        real unknown_m; /* a mesh is searched only when the path comes this far */
        const rfnn_flat_solid *solid;
        int index, is_mesh;
    } candidates[MOST_SOLIDS];
} path;

INLINE stretch overlap(stretch a, stretch b) {
    const stretch both = {max_of(a.enter_m, b.enter_m), min_of(a.leave_m, b.leave_m)};
    return both;
}

INLINE stretch between_planes(float low, float high, real origin, real inverse) {
    const real a = (low - origin) * inverse, b = (high - origin) * inverse;
    const stretch s = {min_of(a, b), max_of(a, b)};
    return s;
}

INLINE triple reciprocals(triple v) {
    return triple_of(reciprocal(v.x), reciprocal(v.y), reciprocal(v.z));
}

INLINE stretch in_box(const float low[3], const float high[3], triple origin, triple inverse) {
    return overlap(overlap(between_planes(low[0], high[0], origin.x, inverse.x),
                           between_planes(low[1], high[1], origin.y, inverse.y)),
                   between_planes(low[2], high[2], origin.z, inverse.z));
}

/* Going by the closest approach keeps the precision far from a small sphere. */
INLINE stretch in_sphere(triple origin, triple direction) {
    const real per_square = 1 / (dot(direction, direction) + 1e-30F);
    const real middle = -dot(origin, direction) * per_square;
    const triple closest = along(origin, direction, middle);
    const real half = sqrt_of(max_of(1 - dot(closest, closest), splat(0)) * per_square);
    const stretch s = {middle - half, middle + half};
    return s;
}

INLINE triple turned_for(const rfnn_flat_solid *solid, triple v) {
    return triple_of(dot(splat_triple(solid->from_world[0]), v),
                     dot(splat_triple(solid->from_world[1]), v),
                     dot(splat_triple(solid->from_world[2]), v));
}

INLINE triple placed_for(const rfnn_flat_solid *solid, triple point_m) {
    const triple v = turned_for(solid, point_m);
    return triple_of(v.x + solid->from_world[0][3], v.y + solid->from_world[1][3],
                     v.z + solid->from_world[2][3]);
}

INLINE stretch in_shape(const rfnn_flat_solid *solid, triple origin_m, triple direction) {
    const triple o = placed_for(solid, origin_m), d = turned_for(solid, direction);
    if (solid->shape == RFNN_SHAPE_ELLIPSOID)
        return in_sphere(o, d);
    const stretch along_y = between_planes(-1, 1, o.y, reciprocal(d.y));
    if (solid->shape == RFNN_SHAPE_CYLINDER)
        return overlap(along_y,
                       in_sphere(triple_of(o.x, splat(0), o.z), triple_of(d.x, splat(0), d.z)));
    return overlap(along_y, overlap(between_planes(-1, 1, o.x, reciprocal(d.x)),
                                    between_planes(-1, 1, o.z, reciprocal(d.z))));
}

/* The path ends after `length_m`, or else at the edge of the world. */
INLINE void begin_path(const rfnn_flat_world *world, triple origin_m, triple direction,
                       real length_m, path *p) {
    const triple inverse = reciprocals(direction);
    const real end_m =
        min_of(in_box(world->low_m, world->high_m, origin_m, inverse).leave_m, length_m);
    const stretch whole_path = {splat(0), end_m};
    int count = 0, mesh_count = 0;
    p->origin_m = origin_m;
    p->direction = direction;
    for (int i = world->count - 1; i >= 0; i--) {
        const rfnn_flat_solid *solid = &world->solids[i];
        stretch s = overlap(in_box(solid->low_m, solid->high_m, origin_m, inverse), whole_path);
        const int is_mesh = MAY_HAVE_MESHES && solid->shape == RFNN_SHAPE_MESH;
        if (!is_mesh && !solid->fills_box && any(s.enter_m < s.leave_m))
            s = overlap(in_shape(solid, origin_m, direction), whole_path);
        const mask met = s.enter_m < s.leave_m;
        const real enter_m = choose(met, s.enter_m, splat(FAR_M));
        p->candidates[count].inside.enter_m = is_mesh ? splat(FAR_M) : enter_m;
        p->candidates[count].inside.leave_m = s.leave_m;
        p->candidates[count].unknown_m = enter_m;
        p->candidates[count].solid = solid;
        p->candidates[count].index = i;
        p->candidates[count].is_mesh = is_mesh;
        count += any(met);
        mesh_count += any(met) & is_mesh;
    }
    p->at_m = splat(0);
    p->end_m = end_m;
    p->count = count;
    p->mesh_count = mesh_count;
}

/* Finds the next stretch in a mesh. It ends at the first exit, where the search may go on. */
STAGE void search_mesh(path *p, int candidate, real from_m, mask wanted) {
    const rfnn_flat_solid *solid = p->candidates[candidate].solid;
    stretch *inside = &p->candidates[candidate].inside;
    real *unknown_m = &p->candidates[candidate].unknown_m;
    mesh_rays rays;
    mesh_crossings found;
    aim_at_mesh(placed_for(solid, p->origin_m), turned_for(solid, p->direction), from_m, &rays);
    cross_mesh(solid, &rays, wanted, &found);
    const real enter_m = choose(found.exits > found.entries, splat(0),
                                choose(found.entry < found.exit, found.entry, splat(FAR_M)));
    inside->enter_m =
        choose(wanted, choose(found.exits > 0, enter_m, splat(FAR_M)), inside->enter_m);
    inside->leave_m = choose(wanted, found.exit, inside->leave_m);
    *unknown_m = choose(wanted, choose(found.exits > 1, found.exit, splat(FAR_M)), *unknown_m);
}

typedef struct step {
    real from_m, to_m;
    whole solid, material; /* -1 and 0 outside all solids */
} step;

INLINE real just_after(real at_m) {
    return at_m * (1 + TOUCH_SHARE) + TOUCH_M;
}

/* The step from where the path is. It may yet pass into a mesh: see end_at_meshes. */
INLINE step begin_step(path *p, mask going) {
    const real probe_m = just_after(p->at_m);
    real to_m = p->end_m;
    whole code = splat_whole(-0x10000);  /* the solid in its upper half, and the material */
    for (int i = 0; i < p->count; i++) { /* a lane stops going at the solid that holds it */
        if (MAY_HAVE_MESHES && p->candidates[i].is_mesh) {
            const mask wanted = going & (p->candidates[i].unknown_m <= probe_m);
            if (any(wanted))
                search_mesh(p, i, probe_m, wanted);
        }
        const stretch s = p->candidates[i].inside;
        const mask is_ahead = going & (s.leave_m > probe_m);
        const mask holds = is_ahead & (s.enter_m <= probe_m);
        to_m = choose(is_ahead, min_of(choose(holds, s.leave_m, s.enter_m), to_m), to_m);
        code = choose_whole(
            holds, splat_whole(p->candidates[i].index << 16 | p->candidates[i].solid->material),
            code);
        going &= no(holds);
    }
    const step s = {p->at_m, to_m, code >> 16, code & 0xffff};
    return s;
}

/* Shortens a step where it enters a mesh. The shorter it is already, the fewer are searched. */
INLINE void end_at_meshes(path *p, mask going, step *s) {
    for (int i = 0, left = p->mesh_count; left; i++) {
        if (!p->candidates[i].is_mesh)
            continue;
        left--;
        const mask displaces = going & (s->solid < p->candidates[i].index);
        const mask wanted = displaces & (p->candidates[i].unknown_m < s->to_m);
        if (!any(wanted))
            continue;
        const real probe_m = just_after(s->from_m);
        search_mesh(p, i, probe_m, wanted);
        /* After a ray has grazed the mesh, the step ends where the next search begins. */
        const real next_m = min_of(p->candidates[i].inside.enter_m, p->candidates[i].unknown_m);
        s->to_m = choose(wanted, min_of(max_of(next_m, probe_m), s->to_m), s->to_m);
    }
}
