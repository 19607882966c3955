/* Marks dose as not available inside solids, once a run has filled the outputs. */
#include "runtime/predictor.h"

#include <float.h>
#include <math.h>

typedef struct blanking {
    const rfnn_mask *mask;
    const rfnn_work *work;
    const rfnn_placement *placement;
} blanking;

static float in_box(const blanking *b, int axis, float position) {
    return position * b->placement->scale[axis] + b->placement->shift[axis];
}

static float on_lattice(const blanking *b, int axis, int index) {
    const rfnn_lattice *lattice = b->work->lattice;
    return in_box(b, axis, ((float)index + lattice->offset) / lattice->divisors[axis]);
}

static void blank_row(const blanking *b, const float place[3], size_t row) {
    if (!rfnn_mask_holds(b->mask, place, b->placement->patient_shift))
        return;
    for (int output = RFNN_OUTPUT_FLUENCE; output < RFNN_OUTPUT_COUNT; output++)
        if (b->work->outputs[output])
            b->work->outputs[output][row] = NAN;
}

static void blank_voxel(const blanking *b, const int32_t voxel[3]) {
    float place[3];
    for (int axis = 0; axis < 3; axis++)
        place[axis] = on_lattice(b, axis, voxel[axis]);
    blank_row(b, place, rfnn_lattice_row(b->work->lattice, voxel));
}

static bool reaches(const blanking *b, int axis, int index) {
    return rfnn_mask_reaches(b->mask, axis, on_lattice(b, axis, index),
                             b->placement->patient_shift[axis]);
}

static void blank_grid(const blanking *b) {
    const int *counts = b->work->lattice->counts;
    for (int z = 0; z < counts[2]; z++)
        for (int y = 0; y < counts[1] && reaches(b, 2, z); y++)
            for (int x = 0; x < counts[0] && reaches(b, 1, y); x++)
                blank_voxel(b, (int32_t[]){x, y, z});
}

static bool is_finite_dose(const rfnn_work *work, size_t first, size_t count) {
    int finite = 1;
    for (int output = RFNN_OUTPUT_FLUENCE; output < RFNN_OUTPUT_COUNT; output++) {
        const float *dose = work->outputs[output];
        for (size_t row = first; dose && row < first + count; row++)
            finite &= fabsf(dose[row]) <= FLT_MAX;
    }
    return finite;
}

/* NaN must mean a solid and nothing else. */
static bool check_finite(const rfnn_work *work, rfnn_error *error) {
    bool finite = work->voxels || is_finite_dose(work, 0, work->points);
    for (size_t i = 0; finite && work->voxels && work->lattice && i < work->points; i++)
        finite = is_finite_dose(work, rfnn_lattice_row(work->lattice, work->voxels + 3 * i), 1);
    return finite ||
           RFNN_FAIL(error, RFNN_ERROR_NUMERIC, "the model's dose for this beam is not finite");
}

static void blank_all(const blanking *b) {
    const rfnn_work *work = b->work;
    if (work->lattice && !work->voxels)
        blank_grid(b);
    for (size_t i = 0; work->lattice && work->voxels && i < work->points; i++)
        blank_voxel(b, work->voxels + 3 * i);
    for (size_t i = 0; !work->lattice && i < work->points; i++) {
        const float *p = work->inputs[RFNN_PORT_POSITION] + 3 * i;
        blank_row(b, (float[]){in_box(b, 0, p[0]), in_box(b, 1, p[1]), in_box(b, 2, p[2])}, i);
    }
}

bool rfnn_blank_solids(const rfnn_interface *interface, const rfnn_work *work,
                       const rfnn_placement *placement, rfnn_error *error) {
    bool has_dose = false;
    for (int output = RFNN_OUTPUT_FLUENCE; output < RFNN_OUTPUT_COUNT; output++)
        has_dose = has_dose || work->outputs[output];
    if (!interface->mask.cells || !has_dose)
        return true;
    if (!check_finite(work, error))
        return false;
    blank_all(&(blanking){&interface->mask, work, placement});
    return true;
}
