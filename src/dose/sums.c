#include "dose/sums.h"

#include <math.h>

void rfnn_estimate_add(rfnn_estimate *sum, rfnn_estimate more, bool are_independent) {
    sum->value += more.value;
    sum->error = are_independent ? hypot(sum->error, more.error) : sum->error + more.error;
}

void rfnn_point_doses_add(rfnn_point_dose *sums, const rfnn_point_dose *more, size_t count,
                          bool are_independent) {
    for (rfnn_point_dose *sum = sums; sum < sums + count; sum++, more++) {
        rfnn_estimate_add(&sum->fluence_per_cm2, more->fluence_per_cm2, are_independent);
        rfnn_estimate_add(&sum->air_kerma_gy, more->air_kerma_gy, are_independent);
        rfnn_estimate_add(&sum->ambient_dose_sv, more->ambient_dose_sv, are_independent);
        for (int q = 0; q < RFNN_PERSONAL_QUANTITIES; q++) {
            rfnn_estimate_add(&sum->over_lead_sv[q], more->over_lead_sv[q], are_independent);
            rfnn_estimate_add(&sum->under_lead_sv[q], more->under_lead_sv[q], are_independent);
        }
        sum->solid = sum->solid ? sum->solid : more->solid;
    }
}
