/* Where scatter comes from, and what stands between there and a point. Geometry gives a first guess
 * of each place, size and outline. The code corrects it, which costs nothing for each point. */
#include "scene_training/network/builder.h"

#define SPOT_RADIUS_M 0.08F
#define ENTRY_DEPTH_M 0.03F
#define COLLIMATOR_M 0.2F /* from the source */

/* The rows of the spots' corrections, and those of a plate's. */
enum { MOVE, WIDENING = 3, HORIZON_NORMAL, HORIZON_HEIGHT = HORIZON_NORMAL + 3, SPOT_ROWS };
enum { SIDE_WIDENING, SIDE_MOVE, SIDE_GROWTH, SIDE_ROWS, OPACITY = 2 * SIDE_ROWS, PLATE_ROWS };

static rfnn_value rows_of(rfnn_graph *g, rfnn_value corrections, int first, int count) {
    return rfnn_slice(g, corrections, first * RFNN_SPOTS, count * RFNN_SPOTS);
}

static rfnn_value moved(rfnn_graph *g, rfnn_value length, rfnn_value correction, float unit_m) {
    return rfnn_add(g, rfnn_scale(g, correction, unit_m), length);
}

/* By a factor of e at most, either way. */
static rfnn_value widened(rfnn_graph *g, rfnn_value length, rfnn_value correction) {
    return rfnn_mul(g, length, rfnn_exp(g, rfnn_tanh(g, rfnn_scale(g, correction, 0.5F))));
}

static rfnn_vectors traced_places(const rfnn_scene_builder *b) {
    rfnn_graph *g = b->net->graph;
    const rfnn_vectors direction = b->beam.direction;
    const rfnn_vectors entries =
        rfnn_vectors_step(g, b->probe.entries, direction, rfnn_scalar(g, ENTRY_DEPTH_M));
    const rfnn_value air_ends =
        rfnn_dot(g, b->probe.entry, direction, rfnn_reverse_sub(g, COLLIMATOR_M, b->beam.distance));
    const rfnn_vectors on_axis =
        rfnn_vectors_scale(g, direction,
                           RFNN_CONCAT(g, rfnn_shift(g, b->detector_along, -0.02F),
                                       rfnn_scale(g, air_ends, 0.5F), b->probe.table_along));
    rfnn_vectors places;
    for (int a = 0; a < 3; a++)
        places.axes[a] = RFNN_CONCAT(g, entries.axes[a], b->probe.exit.axes[a], on_axis.axes[a]);
    return places;
}

static rfnn_value usual_brightness(const rfnn_scene_builder *b) {
    rfnn_graph *g = b->net->graph;
    return RFNN_CONCAT(g, rfnn_scale(g, b->probe.stopped, 0.016F),
                       rfnn_constant(g, (float[]){0.004F, 0.0008F, 0.0016F}, 3),
                       rfnn_scale(g, rfnn_shift(g, b->probe.table_depth, 0.003F), 0.05F));
}

/* A shield's outline is exact. The others are thick, so theirs depends on where the spot lies. */
static rfnn_shading shading_of(const rfnn_scene_builder *b, int index, const rfnn_spots *spots,
                               rfnn_value radii) {
    rfnn_graph *g = b->net->graph;
    const rfnn_posed_plate *plate = &b->plates[index];
    const bool is_shield = plate->role == RFNN_SOLID_SHIELD;
    const rfnn_value corrections = rfnn_from_code(
        b, rfnn_name(b->net, "shading.%d", b->cast->plates[index].solid), PLATE_ROWS * RFNN_SPOTS);
    rfnn_shading shading = rfnn_plate_shading(g, plate, spots->places, radii);
    for (int side = 0, row = 0; side < 2; side++, row += SIDE_ROWS) {
        struct rfnn_shadow_side *own = &shading.sides[side];
        own->half_spot =
            widened(g, own->half_spot, rows_of(g, corrections, row + SIDE_WIDENING, 1));
        own->spot = moved(g, own->spot, rows_of(g, corrections, row + SIDE_MOVE, 1), 0.02F);
        if (!is_shield)
            own->half_plate =
                moved(g, own->half_plate, rows_of(g, corrections, row + SIDE_GROWTH, 1), 0.01F);
    }
    if (is_shield || plate->role == RFNN_SOLID_TABLE) {
        const rfnn_value log_opacity =
            rfnn_shift(g, rows_of(g, corrections, OPACITY, 1), is_shield ? 1.5F : -2.5F);
        shading.opacity = rfnn_mul(g, rfnn_exp(g, log_opacity), plate->is_present);
        shading.distances = spots->distances;
    }
    return shading;
}

static void cast_shadows(const rfnn_scene_builder *b, rfnn_value radii, rfnn_spots *spots) {
    rfnn_graph *g = b->net->graph;
    rfnn_value features[2 * RFNN_MAX_PLATES + 1];
    int count = 0;
    spots->past_shields = spots->shown = rfnn_scalar(g, 1);
    for (int i = 0; i < b->cast->plate_count; i++) {
        const rfnn_posed_plate *plate = &b->plates[i];
        const rfnn_shading shading = shading_of(b, i, spots, radii);
        const rfnn_value blocked = rfnn_plate_shadow(g, plate, &shading, b->position);
        const bool is_shield = plate->role == RFNN_SOLID_SHIELD;
        rfnn_value *passed = is_shield ? &spots->past_shields : &spots->shown;
        *passed = rfnn_mul(g, rfnn_reverse_sub(g, 1, blocked), *passed);
        features[count++] = rfnn_scale(g, rfnn_sum(g, blocked), 2.0F / RFNN_SPOTS);
        if (is_shield) /* it also hides some of the room's glow */
            features[count++] = rfnn_plate_view(g, plate, b->position);
    }
    features[count++] = rfnn_scale(g, rfnn_mul(g, spots->shown, spots->past_shields), 2);
    spots->features = rfnn_concat(g, features, count);
}

rfnn_spots rfnn_spots_at(const rfnn_scene_builder *b) {
    rfnn_graph *g = b->net->graph;
    const rfnn_value corrections = rfnn_from_code(b, "spots", SPOT_ROWS * RFNN_SPOTS);
    rfnn_spots spots = {.places =
                            rfnn_vectors_step(g, traced_places(b),
                                              rfnn_vectors_of(g, rows_of(g, corrections, MOVE, 3)),
                                              rfnn_scalar(g, 0.06F)),
                        .usual_brightness = usual_brightness(b)};
    const rfnn_vectors ways = rfnn_way_from(g, spots.places, b->position);
    spots.distances = rfnn_length(g, ways, RFNN_NEAREST_M);
    spots.headings = rfnn_vectors_scale(g, ways, rfnn_div(g, rfnn_scalar(g, 1), spots.distances));
    cast_shadows(b, widened(g, rfnn_scalar(g, SPOT_RADIUS_M), rows_of(g, corrections, WIDENING, 1)),
                 &spots);
    /* The patient hides a spot from the directions below a soft horizon. */
    const rfnn_vectors normals =
        rfnn_vectors_of(g, rfnn_scale(g, rows_of(g, corrections, HORIZON_NORMAL, 3), 3));
    const rfnn_value above =
        rfnn_dot(g, spots.headings, normals, rows_of(g, corrections, HORIZON_HEIGHT, 1));
    spots.shown = rfnn_mul(g, spots.shown, rfnn_sigmoid(g, above));
    return spots;
}
