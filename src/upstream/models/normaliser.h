/* The spaces in which a network gives its flux and a loss compares it. Each maps a share of the
 * field's scale, from 0 to 1, and goes on past both ends without clipping. */
#pragma once

#include "graph/graph.h"

typedef struct rfnn_normaliser {
    const char *name;
    bool is_signed; /* it gives -1 to 1, not 0 to 1 */
    rfnn_value (*forward)(rfnn_graph *graph, rfnn_value share);
    rfnn_value (*inverse)(rfnn_graph *graph, rfnn_value y);
    double (*of)(double share); /* `forward`, outside a graph */
    double log_gain;            /* of a logarithmic one; otherwise 0 */
} rfnn_normaliser;

enum {
    RFNN_NORMALISER_LINEAR,
    RFNN_NORMALISER_SIGNED,
    RFNN_NORMALISER_ASINH,
    RFNN_NORMALISER_LOG,
    RFNN_NORMALISER_SAVED_ASINH, /* the name under which radfield3d-nn saves asinh */
    RFNN_NORMALISER_LOG_1E3,     /* these two are the paper's */
    RFNN_NORMALISER_LOG_1E5,
    RFNN_NORMALISER_COUNT
};

extern const rfnn_normaliser rfnn_normalisers[RFNN_NORMALISER_COUNT];

/* What radfield3d-nn makes of a volume of raw flux: asinh takes it as it is, and the others scale
 * to the peak, logarithmic ones after their logarithm. */
rfnn_value rfnn_normalise_as_upstream(rfnn_graph *graph, int normaliser, rfnn_value volume);

/* A volume over its largest value. */
rfnn_value rfnn_share_of_peak(rfnn_graph *graph, rfnn_value volume);
