/* Where a beam points, and how it is rolled about its axis. */
#pragma once

#include "rfnn/beam.h"

#define RFNN_RADIANS_PER_DEGREE 0.017453292519943295

/* The beam's own axes, in the world. It travels along its -z; a rectangle's width lies along x. */
typedef struct rfnn_beam_frame {
    double x[3], y[3], z[3];
} rfnn_beam_frame;

/* -z turned by phi about y, and then by theta about x. */
void rfnn_direction_from_angles(double phi_deg, double theta_deg, double direction[3]);

/* The shortest rotation that takes -z to `direction`, which has any finite length but zero, and
 * then the roll. No rotation is shortest for +z: that one is a half turn about y, the limit as phi
 * nears 180. */
rfnn_beam_frame rfnn_beam_frame_of(const float direction[3], double roll_deg);

/* The roll of a C-arm that points along `direction`, with a cranial angle from -90 to 90. */
double rfnn_gantry_roll_deg(const float direction[3]);

/* The inverse of rfnn_direction_from_c_arm. A direction of zeros has both angles 0. */
double rfnn_lao_deg(const float direction[3]);
double rfnn_cranial_deg(const float direction[3]);

double rfnn_vector_length(const float vector[3]);

/* Whether the point lies within the beam's edges. False if the beam does not state them. */
bool rfnn_beam_reaches(const rfnn_beam *beam, const float position_m[3]);
