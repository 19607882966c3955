/* Sums of doses. Errors add up in squares if they are independent, and otherwise linearly. */
#pragma once

#include "rfnn/staff.h"

void rfnn_estimate_add(rfnn_estimate *sum, rfnn_estimate more, bool are_independent);
void rfnn_point_doses_add(rfnn_point_dose *sums, const rfnn_point_dose *more, size_t count,
                          bool are_independent);
