#include "upstream/models/unet.h"

#include <math.h>

#define AIR_G_CM3 1.205e-3
#define MEAN_SHADOW 1.46F         /* of a cube, in faces */
#define EDGE_WIDTH (0.08F / 4.4F) /* of the beam's half width */
#define FAINTEST_EDGE 0.01F
#define FIRST_STEP 0.02 /* of the search for a shadow, as a share of the ray */

enum { SHADOW_STEPS = 24 };

/* Air's attenuation from NIST SRD 126, held constant beyond these energies. */
static double attenuation_per_m(double kev) {
    static const double energies[] = {10, 15, 20, 30, 40, 50, 60, 80};
    static const double cm2_g[] = {5.120, 1.614, 0.7779, 0.3538, 0.2485, 0.2080, 0.1875, 0.1662};
    kev = fmin(fmax(kev, 10), 80);
    int i = 0;
    while (energies[i + 1] < kev)
        i++;
    const double along = log(kev / energies[i]) / log(energies[i + 1] / energies[i]);
    return 100 * AIR_G_CM3 * cm2_g[i] * pow(cm2_g[i + 1] / cm2_g[i], along);
}

static rfnn_value mean_attenuation_per_m(rfnn_graph *g, rfnn_value spectrum) {
    const rfnn_tensor_id row = rfnn_tensor_new(g, NULL, 1, rfnn_width(g, spectrum));
    for (int bin = 0; row && bin < rfnn_width(g, spectrum); bin++)
        g->tensors[row].data[bin] = (float)attenuation_per_m(bin + 0.5);
    return rfnn_linear(g, row, rfnn_share_of_sum(g, spectrum, 1e-30F), 0);
}

static rfnn_value above(rfnn_graph *g, rfnn_value x, float level) {
    return rfnn_binary(g, RFNN_OP_LESS, rfnn_scalar(g, level), x);
}

rfnn_value rfnn_analytic_beam(rfnn_graph *g, const rfnn_rectangle_beam *beam, rfnn_value position_m,
                              float voxel_m) {
    const rfnn_value direction = rfnn_unit_vector(g, beam->direction);
    const rfnn_value distance_m = rfnn_length(g, rfnn_vectors_of(g, beam->source_m), 0);
    const rfnn_vectors ray_m = rfnn_vectors_of(g, rfnn_sub(g, position_m, beam->source_m));
    const rfnn_value range_m = rfnn_length(g, ray_m, 0);
    const rfnn_value depth_m = rfnn_dot(g, ray_m, rfnn_vectors_of(g, direction), 0);
    const rfnn_value off_m = rfnn_abs(g, rfnn_dot(g, ray_m, rfnn_axes_across(g, direction, 0), 0));

    const rfnn_value half_m =
        rfnn_mul(g, depth_m, rfnn_div(g, beam->size_m, rfnn_scale(g, distance_m, 2)));
    const rfnn_value blur_m = rfnn_at_least(g, rfnn_scale(g, half_m, EDGE_WIDTH), 1e-6F);
    const rfnn_value edges = rfnn_fold(
        g, RFNN_OP_MUL, rfnn_sigmoid(g, rfnn_div(g, rfnn_sub(g, half_m, off_m), blur_m)), 2);
    const rfnn_value lit = above(g, edges, FAINTEST_EDGE);
    const rfnn_value inside = rfnn_mul(g, rfnn_mul(g, edges, lit), above(g, depth_m, 0));

    const rfnn_value area_m2 = rfnn_at_least(g, rfnn_fold(g, RFNN_OP_MUL, beam->size_m, 2), 1e-9F);
    const rfnn_value filled_m2 = /* the square of the range at which the beam fits one voxel */
        rfnn_div(
            g, rfnn_scale(g, rfnn_mul(g, distance_m, distance_m), MEAN_SHADOW * voxel_m * voxel_m),
            area_m2);
    const rfnn_value share = rfnn_div(
        g, filled_m2, rfnn_binary(g, RFNN_OP_MAX, rfnn_mul(g, range_m, range_m), filled_m2));
    const rfnn_value loss_per_m = rfnn_scale(g, mean_attenuation_per_m(g, beam->spectrum), -1);
    const rfnn_value passed = rfnn_exp(g, rfnn_mul(g, range_m, loss_per_m));
    return rfnn_mul(g, rfnn_mul(g, inside, share), passed);
}

/* How many of the steps, whose places are [3][SHADOW_STEPS], fall on cells of this kind. */
static rfnn_value count_hits(rfnn_graph *g, const rfnn_mask *solids, int kind, rfnn_value places) {
    const int *counts = solids->counts, cells = counts[0] * counts[1] * counts[2];
    const rfnn_tensor_id table = rfnn_table_new(g, NULL, cells, 1);
    for (int cell = 0; table && cell < cells; cell++)
        g->tensors[table].data[cell] = (solids->cells[cell] & kind) != 0;
    rfnn_value row = 0;
    for (int axis = 2; axis >= 0; axis--) {
        const float count = (float)counts[axis];
        const rfnn_value place = rfnn_slice(g, places, axis * SHADOW_STEPS, SHADOW_STEPS);
        const rfnn_value in_box = rfnn_unary(
            g, RFNN_OP_FLOOR,
            rfnn_scale(g, place, (float)(solids->counts[axis] - 2 * solids->margins[axis])));
        const rfnn_value cell =
            rfnn_clamp(g, rfnn_shift(g, in_box, (float)solids->margins[axis]), 0, count - 1);
        row = row ? rfnn_add(g, rfnn_scale(g, row, count), cell) : cell;
    }
    return rfnn_sum(g, rfnn_lookup(g, table, row));
}

rfnn_value rfnn_shadowed(rfnn_graph *g, const rfnn_mask *solids, rfnn_value direct,
                         rfnn_voxel_ray ray, double reach) {
    if (!solids->cells)
        return direct;
    float along[3 * SHADOW_STEPS];
    for (int i = 0; i < 3 * SHADOW_STEPS; i++)
        along[i] =
            (float)(FIRST_STEP + (reach - FIRST_STEP) * (i % SHADOW_STEPS) / (SHADOW_STEPS - 1));
    const rfnn_value whole = rfnn_repeat(g, rfnn_sub(g, ray.centre, ray.source), SHADOW_STEPS);
    const rfnn_value way = rfnn_mul(g, whole, rfnn_constant(g, along, 3 * SHADOW_STEPS));
    const rfnn_value places = rfnn_add(g, way, rfnn_repeat(g, ray.source, SHADOW_STEPS));
    const rfnn_value fixed = count_hits(g, solids, RFNN_MASK_FIXED, places);
    const rfnn_value moved = rfnn_sub(g, places, rfnn_repeat(g, ray.patient_shift, SHADOW_STEPS));
    const rfnn_value hits = rfnn_add(g, fixed, count_hits(g, solids, RFNN_MASK_MOVING, moved));
    return rfnn_mul(g, direct, rfnn_binary(g, RFNN_OP_EQUAL, hits, rfnn_scalar(g, 0)));
}

rfnn_value rfnn_voxel_centres(rfnn_graph *g, const int counts[3]) {
    const rfnn_value indices =
        rfnn_voxel_indices(g, (rfnn_grid){{counts[0], counts[1], counts[2]}});
    const float sizes[] = {(float)counts[0], (float)counts[1], (float)counts[2]};
    const rfnn_value centres = rfnn_shift(g, indices, 0.5F);
    return rfnn_div(g, centres, rfnn_constant(g, sizes, 3));
}

rfnn_grid_beam rfnn_grid_beam_of(const rfnn_model_builder *b) {
    rfnn_graph *g = b->net.graph;
    rfnn_model_builder on_grid = *b;
    on_grid.position = rfnn_voxel_centres(g, b->signature->training.counts);
    const rfnn_beam_geometry beam = rfnn_beam_geometry_of(&on_grid);
    const rfnn_value box_m = rfnn_constant(g, b->signature->info.box_m, 3);
    const rfnn_value source =
        rfnn_shift(g, rfnn_div(g, rfnn_vectors_value(g, beam.source_m), box_m), 0.5F);
    const rfnn_value shift = rfnn_div(g, rfnn_vectors_value(g, beam.translation_m), box_m);
    return (rfnn_grid_beam){beam,
                            {.source = source, .centre = on_grid.position, .patient_shift = shift}};
}
