/* The shadows that rectangles cast from soft spots. They are traced, so they are sharp at any
 * grid, and begin right behind a shield. */
#include "scene_training/network/parts.h"

#define LEAST_M 1e-4F
#define LEAST_BEHIND_M 0.01F /* a shadow is as sharp there as it gets */

rfnn_posed_plate rfnn_plate_pose(const rfnn_net *net, const rfnn_plate *plate, rfnn_value layout) {
    rfnn_graph *g = net->graph;
    const rfnn_solid_frame frame = rfnn_solid_frame_of(g, layout, plate->solid);
    const rfnn_vectors first = frame.axes[(plate->normal + 1) % 3],
                       second = frame.axes[(plate->normal + 2) % 3],
                       normal = frame.axes[plate->normal];
    rfnn_vectors axes;
    for (int a = 0; a < 3; a++)
        axes.axes[a] = RFNN_CONCAT(g, first.axes[a], second.axes[a], normal.axes[a]);
    const rfnn_value halves = rfnn_length(g, axes, 1e-7F);
    rfnn_posed_plate posed = {
        .role = plate->role,
        .axes = rfnn_vectors_scale(g, axes, rfnn_div(g, rfnn_scalar(g, 1), halves)),
        .halves = rfnn_slice(g, halves, 0, 2),
        .thickness = rfnn_scale(g, rfnn_element(g, halves, 2), 2),
        .is_present =
            rfnn_binary(g, RFNN_OP_LESS, rfnn_scalar(g, LEAST_M), rfnn_element(g, halves, 0))};
    rfnn_value side = rfnn_scalar(g, plate->side);
    if (plate->role != RFNN_SOLID_SHIELD) { /* it is thick, so its outline is learnt */
        const rfnn_value changes = rfnn_scale(
            g, rfnn_parameter(net, rfnn_name(net, "plate.%d", plate->solid), NULL, 3), 0.1F);
        posed.halves = rfnn_mul(g, posed.halves, rfnn_exp(g, rfnn_slice(g, changes, 0, 2)));
        side = rfnn_add(g, side, rfnn_scale(g, rfnn_element(g, changes, 2), 5));
    }
    posed.centre = rfnn_vectors_step(g, frame.centre, normal, side);
    return posed;
}

/* One place along each of the plate's axes: [3]. */
static rfnn_value place_on(rfnn_graph *g, const rfnn_posed_plate *plate, rfnn_vectors place) {
    const rfnn_value origin = rfnn_dot(g, plate->axes, plate->centre, 0);
    return rfnn_dot(g, plate->axes, place, rfnn_scale(g, origin, -1));
}

static rfnn_vectors axis_of(rfnn_graph *g, const rfnn_posed_plate *plate, int axis) {
    rfnn_vectors unit;
    for (int a = 0; a < 3; a++)
        unit.axes[a] = rfnn_element(g, plate->axes.axes[a], axis);
    return unit;
}

rfnn_value rfnn_plate_features(rfnn_graph *g, const rfnn_posed_plate *plate, rfnn_vectors spot) {
    const rfnn_value seen = rfnn_scale(g, rfnn_squash(g, place_on(g, plate, spot), 0.4F), 2);
    if (plate->role != RFNN_SOLID_SHIELD)
        return seen;
    const rfnn_value pose = RFNN_CONCAT(g, rfnn_scale(g, rfnn_vectors_value(g, plate->centre), 2),
                                        rfnn_vectors_value(g, axis_of(g, plate, 2)));
    return RFNN_CONCAT(g, seen, pose, plate->is_present);
}

rfnn_value rfnn_plate_view(rfnn_graph *g, const rfnn_posed_plate *plate, rfnn_vectors position) {
    const rfnn_value at = place_on(g, plate, position);
    const rfnn_value height = rfnn_element(g, at, 2), across = rfnn_slice(g, at, 0, 2);
    const rfnn_value edges =
        RFNN_CONCAT(g, rfnn_sub(g, plate->halves, across), rfnn_add(g, plate->halves, across));
    const rfnn_value reach = rfnn_shift(g, rfnn_abs(g, height), 0.003F);
    const rfnn_value spans =
        rfnn_fold(g, RFNN_OP_ADD, rfnn_div(g, edges, rfnn_add(g, rfnn_abs(g, edges), reach)), 2);
    const rfnn_value filled = rfnn_fold(g, RFNN_OP_MUL, spans, 2);
    const rfnn_value root = rfnn_sqrt(g, rfnn_shift(g, rfnn_abs(g, filled), 1e-3F));
    return RFNN_CONCAT(g, root, rfnn_mul(g, root, rfnn_squash(g, height, 0.002F)));
}

rfnn_shading rfnn_plate_shading(rfnn_graph *g, const rfnn_posed_plate *plate, rfnn_vectors spots,
                                rfnn_value radii) {
    const rfnn_vectors ways = rfnn_way_from(g, plate->centre, spots);
    rfnn_shading shading = {.height = rfnn_dot(g, ways, axis_of(g, plate, 2), 0)};
    for (int side = 0; side < 2; side++)
        shading.sides[side] =
            (struct rfnn_shadow_side){.half_plate = rfnn_element(g, plate->halves, side),
                                      .half_spot = radii,
                                      .spot = rfnn_dot(g, ways, axis_of(g, plate, side), 0)};
    return shading;
}

rfnn_value rfnn_plate_shadow(rfnn_graph *g, const rfnn_posed_plate *plate,
                             const rfnn_shading *shading, rfnn_vectors position) {
    const rfnn_value at = place_on(g, plate, position);
    /* The ray crosses the plate's plane after `before`, and goes on for `behind`. */
    const rfnn_value before = rfnn_shift(g, rfnn_abs(g, shading->height), LEAST_M);
    const rfnn_value away = rfnn_scale(g, rfnn_unary(g, RFNN_OP_SIGN, shading->height), -1);
    const rfnn_value behind = rfnn_relu(g, rfnn_mul(g, rfnn_element(g, at, 2), away));
    const rfnn_value whole = rfnn_add(g, behind, before);
    const rfnn_value per_blur =
        rfnn_div(g, rfnn_scalar(g, 1), rfnn_shift(g, behind, LEAST_BEHIND_M));
    rfnn_value blocked = rfnn_binary(g, RFNN_OP_LESS, rfnn_scalar(g, 0), behind);
    for (int side = 0; side < 2; side++) {
        /* These lengths count in the spot's width, and are all `whole` times too long. */
        const struct rfnn_shadow_side *own = &shading->sides[side];
        const rfnn_value unit = rfnn_div(g, rfnn_scalar(g, 0.5F), own->half_spot);
        const rfnn_value crossing =
            rfnn_add(g, rfnn_mul(g, behind, rfnn_mul(g, own->spot, unit)),
                     rfnn_mul(g, rfnn_element(g, at, side), rfnn_mul(g, before, unit)));
        const rfnn_value inside = rfnn_sub(
            g, rfnn_mul(g, whole, rfnn_mul(g, own->half_plate, unit)), rfnn_abs(g, crossing));
        const rfnn_value covered = rfnn_shift(g, rfnn_mul(g, inside, per_blur), 0.5F);
        blocked = rfnn_mul(g, blocked, rfnn_clamp(g, covered, 0, 1));
    }
    if (!shading->opacity)
        return blocked;
    /* A spectrum hardens, so that what passes falls slower than an exponential. */
    const rfnn_value root =
        rfnn_div(g, whole, rfnn_add(g, rfnn_mul(g, shading->distances, shading->opacity), whole));
    return rfnn_mul(g, blocked, rfnn_reverse_sub(g, 1, rfnn_mul(g, root, root)));
}
