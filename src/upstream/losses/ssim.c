/* StructuralSimilarity3DLoss: 1 less the mean SSIM (Wang et al., 2004) in a Gaussian window. Masked
 * voxels take the lowest true level in both volumes. */
#include "data/filter.h"
#include "train/loss/loss.h"

#include <math.h>

enum { WINDOW_RADIUS = 3 };
#define WINDOW_SIGMA 1.5

/* The window's means of the prediction p, the truth t and their products. The slopes with respect
 * to the first three go back through the same window. */
enum { P, PP, PT, SLOPE_COUNT, T = SLOPE_COUNT, TT, MOMENT_COUNT };
_Static_assert(1 + 2 * MOMENT_COUNT <= RFNN_LOSS_SCRATCH_FLOATS,
               "the truth, and two sets of moments");

typedef struct volumes {
    const int *counts;
    size_t voxels;
    const float *weights;
    float *p, *t;
    float *lowest, *highest; /* of both, outside the mask */
} volumes;

static volumes fill(const rfnn_loss_field *field, const float *weights, float *p, float *t) {
    volumes x = {field->truth->grid.counts, field->truth->voxels, weights, p, t, t, t};
    float least = INFINITY;
    for (size_t v = 0; v < x.voxels; v++) {
        t[v] = (float)field->normaliser->of(rfnn_loss_true_share(field, v));
        least = weights[v] > 0 ? fminf(least, t[v]) : least;
    }
    for (size_t v = 0; v < x.voxels; v++) {
        if (!(weights[v] > 0))
            p[v] = t[v] = least;
        float *low = p[v] < t[v] ? p + v : t + v, *high = p[v] > t[v] ? p + v : t + v;
        x.lowest = *low < *x.lowest ? low : x.lowest;
        x.highest = *high > *x.highest ? high : x.highest;
    }
    return x;
}

/* For a grid that the window does not fit in. */
static double mean_absolute_error(const volumes *x) {
    double sum = 0;
    for (size_t v = 0; v < x->voxels; v++) {
        const float miss = x->p[v] - x->t[v];
        sum += fabsf(miss);
        x->p[v] = miss == 0 ? 0 : copysignf(1, miss) / (x->weights[v] * (float)x->voxels);
    }
    return sum / (double)x->voxels;
}

/* One voxel's SSIM. Gives the slopes of -weight times it, and adds that for the range. */
static double compare(const float *m, double range, double weight, float *slopes,
                      double *range_slope) {
    const double c1 = 1e-4 * range * range, c2 = 9e-4 * range * range;
    const double p = m[P], t = m[T];
    const double a1 = 2 * p * t + c1, a2 = 2 * (m[PT] - p * t) + c2;
    const double b1 = p * p + t * t + c1, b2 = (m[PP] - p * p) + (m[TT] - t * t) + c2;
    const double divisor = b1 * b2 + 1e-12, similarity = a1 * a2 / divisor;
    const double push = fabs(similarity) <= 1 ? -weight / divisor : 0;
    const double d_a1 = push * a2, d_a2 = push * a1;
    const double d_b1 = -push * similarity * b2, d_b2 = -push * similarity * b1;
    slopes[P] = (float)(2 * t * (d_a1 - d_a2) + 2 * p * (d_b1 - d_b2));
    slopes[PP] = (float)d_b2;
    slopes[PT] = (float)(2 * d_a2);
    *range_slope += 2 * (c1 * (d_a1 + d_b1) + c2 * (d_a2 + d_b2)) / range;
    return fabs(similarity) > 1 ? copysign(1, similarity) : similarity;
}

static double dissimilarity(const volumes *x, float *a, float *b) {
    for (size_t v = 0; v < x->voxels; v++) {
        const float p = x->p[v], t = x->t[v];
        float *m = a + v * MOMENT_COUNT;
        m[P] = p, m[PP] = p * p, m[PT] = p * t, m[T] = t, m[TT] = t * t;
    }
    rfnn_blur(x->counts, MOMENT_COUNT, WINDOW_RADIUS, WINDOW_SIGMA, a, b);
    const double range = fmax((double)*x->highest - *x->lowest, 1e-12);
    double loss = 0, range_slope = 0;
    for (size_t v = 0; v < x->voxels; v++)
        loss += x->weights[v] * (1 - compare(b + v * MOMENT_COUNT, range, x->weights[v],
                                             a + v * SLOPE_COUNT, &range_slope));
    rfnn_blur(x->counts, SLOPE_COUNT, WINDOW_RADIUS, WINDOW_SIGMA, a, b);
    for (size_t v = 0; v < x->voxels; v++) {
        const float *s = b + v * SLOPE_COUNT;
        const int extreme = (x->p + v == x->highest) - (x->p + v == x->lowest);
        const double slope =
            s[P] + 2.0 * x->p[v] * s[PP] + (double)x->t[v] * s[PT] + extreme * range_slope;
        x->p[v] = x->weights[v] > 0 ? (float)(slope / x->weights[v]) : 0;
    }
    return loss;
}

static double couple(const rfnn_loss_field *field, const float *weights, float *levels,
                     float *scratch) {
    const volumes x = fill(field, weights, levels, scratch);
    for (int axis = 0; axis < 3; axis++)
        if (x.counts[axis] <= 2 * WINDOW_RADIUS)
            return mean_absolute_error(&x);
    return dissimilarity(&x, scratch + x.voxels, scratch + (1 + MOMENT_COUNT) * x.voxels);
}

static rfnn_value cost(rfnn_graph *g, const rfnn_loss_terms *terms) {
    return rfnn_mul(g, terms->hint, terms->level);
}

const rfnn_loss rfnn_structural_similarity = {"StructuralSimilarity3DLoss", RFNN_OUTPUT_FLUX,
                                              rfnn_loss_weigh_equally, .cost = cost,
                                              .couple = couple};

/* FluenceLoss, with which the paper's models were trained, adds the absolute and squared error. */
#define SSIM_SHARE 0.34F
#define ERROR_SHARE 0.33F

static double couple_with_errors(const rfnn_loss_field *field, const float *weights, float *levels,
                                 float *scratch) {
    double errors = 0;
    for (size_t v = 0; v < field->truth->voxels; v++) {
        const double miss = levels[v] - field->normaliser->of(rfnn_loss_true_share(field, v));
        errors += weights[v] > 0 ? weights[v] * (fabs(miss) + miss * miss) : 0;
    }
    return ERROR_SHARE * errors + SSIM_SHARE * couple(field, weights, levels, scratch);
}

static rfnn_value cost_with_errors(rfnn_graph *g, const rfnn_loss_terms *terms) {
    const rfnn_value miss = rfnn_sub(g, terms->level, terms->true_level);
    const rfnn_value errors = rfnn_add(g, rfnn_abs(g, miss), rfnn_mul(g, miss, miss));
    const rfnn_value structure = rfnn_scale(g, cost(g, terms), SSIM_SHARE);
    return rfnn_add(g, structure, rfnn_scale(g, errors, ERROR_SHARE));
}

const rfnn_loss rfnn_paper_loss = {"FluenceLoss", RFNN_OUTPUT_FLUX, rfnn_loss_weigh_equally,
                                   .cost = cost_with_errors, .couple = couple_with_errors};
