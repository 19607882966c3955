/* FieldScatterUNet and Beam2ScatterUNet: their parameters, and the parts that they are made of. */
#pragma once

#include "graph/volumes.h"
#include "models/beam_geometry.h"
#include "upstream/models/parts.h"

enum { RFNN_UNET_MAX_DEPTH = 6, RFNN_UNET_GROUPS = 8 };

/* The keys of both; each reads its own. */
typedef struct rfnn_unet {
    rfnn_model_training training;
    int width, depth, spectrum_in_bins, bins, condition_width;
    bool uses_spectrum;
    double flux_min, flux_max;
    int imported_grid[3];
    double imported_voxel_m;
} rfnn_unet;

typedef struct rfnn_unet_volumes {
    rfnn_value flux, spectrum;
} rfnn_unet_volumes;

/* radfield3d-nn's network. The volume `direct` and the flux are in the normaliser's space. */
rfnn_unet_volumes rfnn_unet_upstream_scatter(const rfnn_unet *unet,
                                             const rfnn_model_builder *builder, rfnn_value direct);

/* A 3D U-Net itself. It gives `outputs` channels for each voxel of `volume`, whose grid may have
 * any size. */
typedef rfnn_value rfnn_unet_body(const rfnn_unet *unet, const rfnn_model_builder *builder,
                                  rfnn_value volume, int outputs);

/* The network that is trained here: physical flux, of scatter and direct beam together. */
rfnn_unet_volumes rfnn_unet_joined(const rfnn_unet *unet, const rfnn_model_builder *builder,
                                   rfnn_unet_body *body);

/* Fills the outputs of an architecture's `build` with the volumes at the builder's position. */
void rfnn_unet_sample(const rfnn_model_builder *builder, rfnn_unet_volumes volumes,
                      rfnn_value *outputs);

bool rfnn_unet_choose_inputs(const void *unet, rfnn_signature *signature, rfnn_error *error);

/* unet_body.c: FieldScatterUNet's body, with radfield3d-nn's tensor names, and its layers. */

rfnn_unet_body rfnn_field_scatter_body;

/* With a bias, and PyTorch's tensor layout and initial values. A `side` of 1 or 3 keeps the grid;
 * 2 halves it or, if `transposed`, doubles it. */
rfnn_value rfnn_convolution_layer(const rfnn_net *net, const char *name, rfnn_value x, int width,
                                  int side, bool transposed);

/* In RFNN_UNET_GROUPS groups, or as many of them as divide the channels. */
rfnn_value rfnn_group_norm(const rfnn_net *net, const char *name, rfnn_value x);

/* Pads each axis to a power of two that can be halved `depth` times, and adds the coordinates. */
rfnn_value rfnn_unet_pad(rfnn_graph *graph, rfnn_value volume, int depth, int margins[3]);

/* unet_beam.c: the direct beam that the U-Net is shown, worked out on its grid. */

typedef struct rfnn_rectangle_beam {
    rfnn_value source_m, direction, size_m; /* [3], [3], and [2] at the isocentre */
    rfnn_value spectrum;                    /* in bins of 1 keV */
} rfnn_rectangle_beam;

/* radfield3d-nn's direct beam, which its weights were trained on: photons per primary through the
 * cubic voxel centred on each `position_m`, with soft edges and after the air on the way. */
rfnn_value rfnn_analytic_beam(rfnn_graph *graph, const rfnn_rectangle_beam *beam,
                              rfnn_value position_m, float voxel_m);

/* In boxes. The source and the voxel's centre count from the box's corner. */
typedef struct rfnn_voxel_ray {
    rfnn_value source, centre, patient_shift;
} rfnn_voxel_ray;

/* From 0 to 1 across the box. */
rfnn_value rfnn_voxel_centres(rfnn_graph *graph, const int counts[3]);

/* The beam at each voxel of the training grid. */
typedef struct rfnn_grid_beam {
    rfnn_beam_geometry geometry;
    rfnn_voxel_ray ray;
} rfnn_grid_beam;

rfnn_grid_beam rfnn_grid_beam_of(const rfnn_model_builder *builder);

/* `direct`, but 0 where a solid lies on the ray, up to the share `reach` of its length. A mask
 * without cells casts no shadow. */
rfnn_value rfnn_shadowed(rfnn_graph *graph, const rfnn_mask *solids, rfnn_value direct,
                         rfnn_voxel_ray ray, double reach);

/* unet_body.c: how much scatter there is for the direct beam, which a field's normalised shape
 * does not tell. */

enum { RFNN_SCALE_SPECTRUM_BINS = 64, RFNN_SCALE_FEATURES = 9 + RFNN_SCALE_SPECTRUM_BINS };

typedef struct rfnn_scatter_scale {
    rfnn_value direction, size_m;
    rfnn_value origin;   /* the source, in boxes from the box's corner */
    rfnn_value spectrum; /* [RFNN_SCALE_SPECTRUM_BINS] */
    /* [RFNN_SCALE_FEATURES] each. They are fixed, so that a field's result does not depend on the
     * others in its batch. */
    const float *means, *variances;
    int width;
} rfnn_scatter_scale;

/* log10 of all scatter over all direct flux. Its tensors are named "scale.*". */
rfnn_value rfnn_scatter_log_ratio(const rfnn_net *net, const rfnn_scatter_scale *of);

/* The volume `shape`, scaled to that ratio with the volume `direct`. */
rfnn_value rfnn_scaled_scatter(rfnn_graph *graph, rfnn_value shape, rfnn_value direct,
                               rfnn_value log_ratio);
