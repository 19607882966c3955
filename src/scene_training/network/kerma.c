/* The air kerma at a point: the spots' scatter past the plates, the glow and the direct beam. */
#include "scene_training/network/builder.h"

#define GLOW_BRIGHTNESS 0.001F /* air kerma, over that of the primary photons on 1 m^2 */
#define DETECTOR_DEPTH 6.0F    /* optical, until it is learnt */

/* The head's outputs: the logarithm of a gain for each spot, and then these. */
enum { GLOW_GAIN = RFNN_SPOTS, DIRECT_GAIN, DETECTOR_GAIN, GAINS };
static const int widths[] = {64, 48, 48, 48}; /* of the hidden layers */

/* What is learnt of the direct beam grows with the depth, so in free air nothing is learnt. */
static rfnn_value direct_kerma(const rfnn_scene_builder *b, const rfnn_direct_beam *direct,
                               rfnn_value past_detector, rfnn_value gains) {
    rfnn_graph *g = b->net->graph;
    rfnn_value depth = direct->depth;
    if (b->has_detector) {
        const rfnn_value inside = rfnn_clamp(g, rfnn_scale(g, past_detector, 1 / 0.03F), 0, 1);
        const rfnn_value own = rfnn_shift(g, rfnn_element(g, gains, DETECTOR_GAIN), DETECTOR_DEPTH);
        depth = rfnn_add(g, depth, rfnn_mul(g, inside, own));
    }
    const rfnn_value change =
        rfnn_mul(g, rfnn_element(g, gains, DIRECT_GAIN), rfnn_squash(g, depth, 0.5F));
    const rfnn_value in_air = rfnn_scale(g, rfnn_add(g, direct->along, b->beam.distance),
                                         b->cast->world_attenuation_per_m);
    const rfnn_value lost = rfnn_at_least(g, rfnn_sub(g, rfnn_add(g, depth, in_air), change), -1);
    return rfnn_mul(g, direct->fluence, rfnn_exp(g, rfnn_scale(g, lost, -1)));
}

/* Where a point lies, seen from where the beam enters the patient. Each is of a size of about 1. */
typedef struct bearing {
    rfnn_vectors
        around; /* the direction around the patient's long axis, y, and the slope along it */
    rfnn_value features;
} bearing;

static bearing bearing_of(const rfnn_scene_builder *b, const rfnn_spots *spots) {
    rfnn_graph *g = b->net->graph;
    rfnn_vectors middle;
    for (int a = 0; a < 3; a++)
        middle.axes[a] = rfnn_mean(g, rfnn_slice(g, spots->places.axes[a], 0, RFNN_ENTRY_SPOTS));
    const rfnn_vectors way = rfnn_way_from(g, middle, b->position);
    const rfnn_value distance = rfnn_length(g, way, RFNN_NEAREST_M);
    const rfnn_vectors heading =
        rfnn_vectors_scale(g, way, rfnn_div(g, rfnn_scalar(g, 1.5F), distance));
    /* The shadows of trunk, limbs and table fan out from that axis. */
    const rfnn_value across = RFNN_CONCAT(g, heading.axes[0], heading.axes[2]);
    const rfnn_value aside =
        rfnn_sqrt(g, rfnn_shift(g, rfnn_sum(g, rfnn_mul(g, across, across)), 0.01F));
    rfnn_vectors around = rfnn_vectors_scale(g, heading, rfnn_div(g, rfnn_scalar(g, 1.5F), aside));
    around.axes[1] = rfnn_scale(g, rfnn_squash(g, around.axes[1], 3), 3);
    const rfnn_value logarithms = rfnn_log(
        g, RFNN_CONCAT(g, distance, aside, rfnn_element(g, spots->distances, RFNN_DETECTOR_SPOT)));
    return (bearing){around,
                     RFNN_CONCAT(g, rfnn_scale(g, rfnn_vectors_value(g, b->position), 0.7F),
                                 rfnn_vectors_value(g, heading), around.axes[0], around.axes[2],
                                 rfnn_dot(g, heading, b->beam.direction, 0), logarithms)};
}

static rfnn_value hidden_layers(const rfnn_scene_builder *b, rfnn_value features,
                                rfnn_vectors around) {
    rfnn_value x = rfnn_steered_first_layer(b, features, around, widths[0]);
    for (size_t i = 1; i < RFNN_COUNT(widths); i++) {
        const rfnn_value y =
            rfnn_steered_layer(b, rfnn_name(b->net, "hidden.%zu", i), x, widths[i]);
        x = widths[i] == widths[i - 1] ? rfnn_add(b->net->graph, y, x) : y;
    }
    return x;
}

rfnn_kerma_parts rfnn_kerma_parts_at(const rfnn_scene_builder *b) {
    rfnn_graph *g = b->net->graph;
    const rfnn_spots spots = rfnn_spots_at(b);
    const bearing seen = bearing_of(b, &spots);
    const rfnn_direct_beam direct = rfnn_direct_beam_at(g, &b->beam, &b->probe, b->position);
    rfnn_kerma_parts parts = {.from_spots = spots.headings,
                              .from_source = direct.heading,
                              .in_beam = direct.inside,
                              .features =
                                  RFNN_CONCAT(g, seen.features, direct.features, spots.features)};
    parts.hidden = hidden_layers(b, parts.features, seen.around);
    const rfnn_value gains = rfnn_steered_head(b, "head", parts.hidden, GAINS);

    const rfnn_value usual =
        RFNN_CONCAT(g, spots.usual_brightness, rfnn_scalar(g, GLOW_BRIGHTNESS));
    const rfnn_value bright =
        rfnn_mul(g, rfnn_exp(g, rfnn_slice(g, gains, 0, GLOW_GAIN + 1)), usual);
    parts.open_spots = rfnn_div(g, rfnn_mul(g, rfnn_slice(g, bright, 0, RFNN_SPOTS), spots.shown),
                                rfnn_mul(g, spots.distances, spots.distances));
    parts.spots = rfnn_mul(g, parts.open_spots, spots.past_shields);
    parts.glow = rfnn_element(g, bright, GLOW_GAIN);
    parts.direct = direct_kerma(b, &direct, rfnn_sub(g, direct.along, b->detector_along), gains);
    parts.all = rfnn_add(g, rfnn_add(g, rfnn_sum(g, parts.spots), parts.glow), parts.direct);
    return parts;
}
