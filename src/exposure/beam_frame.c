#include "exposure/beam_frame.h"

#include <math.h>

void rfnn_direction_from_angles(double phi_deg, double theta_deg, double direction[3]) {
    const double phi = phi_deg * RFNN_RADIANS_PER_DEGREE;
    const double theta = theta_deg * RFNN_RADIANS_PER_DEGREE;
    direction[0] = -sin(phi);
    direction[1] = cos(phi) * sin(theta);
    direction[2] = -cos(phi) * cos(theta);
}

double rfnn_vector_length(const float vector[3]) {
    const double x = vector[0], y = vector[1], z = vector[2];
    return sqrt(x * x + y * y + z * z);
}

static rfnn_beam_frame shortest_rotation(const float direction[3]) {
    const double length = rfnn_vector_length(direction);
    const double x = direction[0] / length, y = direction[1] / length, z = direction[2] / length;
    const double across = x * x + y * y;
    if (z > 0 && across < 1e-14) /* +z, to the precision of a float */
        return (rfnn_beam_frame){{-1, 0, 0}, {0, 1, 0}, {0, 0, -1}};
    const double k = z > 0 ? (1 + z) / across : 1 / (1 - z); /* equal, but neither cancels */
    return (rfnn_beam_frame){
        {1 - k * x * x, -k * x * y, x}, {-k * x * y, 1 - k * y * y, y}, {-x, -y, -z}};
}

rfnn_beam_frame rfnn_beam_frame_of(const float direction[3], double roll_deg) {
    const rfnn_beam_frame unrolled = shortest_rotation(direction);
    const double roll = roll_deg * RFNN_RADIANS_PER_DEGREE, cosine = cos(roll), sine = sin(roll);
    rfnn_beam_frame frame = unrolled;
    for (int a = 0; a < 3; a++) {
        frame.x[a] = cosine * unrolled.x[a] + sine * unrolled.y[a];
        frame.y[a] = cosine * unrolled.y[a] - sine * unrolled.x[a];
    }
    return frame;
}

void rfnn_beam_get_axes(const rfnn_beam *beam, float width[3], float height[3]) {
    const rfnn_beam_frame frame = rfnn_beam_frame_of(beam->direction, beam->roll_deg);
    for (int a = 0; a < 3; a++) {
        width[a] = (float)frame.x[a];
        height[a] = (float)frame.y[a];
    }
}

void rfnn_direction_from_c_arm(double lao_deg, double cranial_deg, float direction[3]) {
    const double longitude = lao_deg * M_PI / 180, latitude = cranial_deg * M_PI / 180;
    direction[0] = (float)(0 - sin(longitude) * cos(latitude)); /* never prints as -0 */
    direction[1] = (float)sin(latitude);
    direction[2] = (float)(-cos(longitude) * cos(latitude));
}

double rfnn_lao_deg(const float direction[3]) {
    return atan2(0.0 - direction[0], 0.0 - direction[2]) / RFNN_RADIANS_PER_DEGREE;
}

double rfnn_cranial_deg(const float direction[3]) {
    return atan2(direction[1], hypot((double)direction[0], direction[2])) / RFNN_RADIANS_PER_DEGREE;
}

/* A gantry keeps the opening's width across the table, along (cos LAO, 0, -sin LAO). */
static double roll_at(const float direction[3], double lao_rad) {
    const rfnn_beam_frame unrolled = shortest_rotation(direction);
    const double x = cos(lao_rad), z = -sin(lao_rad);
    const double roll_deg =
        atan2(x * unrolled.y[0] + z * unrolled.y[2], x * unrolled.x[0] + z * unrolled.x[2]) /
        RFNN_RADIANS_PER_DEGREE;
    return fabs(roll_deg) < 1e-4 ? 0 : roll_deg; /* only the rounding of the direction */
}

double rfnn_gantry_roll_deg(const float direction[3]) {
    return roll_at(direction, atan2(-(double)direction[0], -(double)direction[2]));
}

void rfnn_beam_set_c_arm(rfnn_beam *beam, double lao_deg, double cranial_deg) {
    rfnn_direction_from_c_arm(lao_deg, cranial_deg, beam->direction);
    beam->roll_deg = (float)roll_at(beam->direction, lao_deg * RFNN_RADIANS_PER_DEGREE);
}

bool rfnn_beam_reaches(const rfnn_beam *beam, const float position_m[3]) {
    if (!(rfnn_vector_length(beam->direction) > 0))
        return false;
    const rfnn_beam_frame frame = rfnn_beam_frame_of(beam->direction, beam->roll_deg);
    double x = 0, y = 0, depth = beam->distance_m;
    for (int a = 0; a < 3; a++) {
        x += frame.x[a] * position_m[a];
        y += frame.y[a] * position_m[a];
        depth -= frame.z[a] * position_m[a];
    }
    const double first = beam->opening[0], second = beam->opening[1];
    switch (beam->collimation) {
    case RFNN_COLLIMATION_RECTANGLE:
        return 2 * fabs(x) * beam->distance_m <= first * depth &&
               2 * fabs(y) * beam->distance_m <= second * depth;
    case RFNN_COLLIMATION_CONE: return atan2(hypot(x, y), depth) <= first * RFNN_RADIANS_PER_DEGREE;
    case RFNN_COLLIMATION_ELLIPSOID:
        return 2 * atan2(fabs(x), depth) <= first * RFNN_RADIANS_PER_DEGREE &&
               2 * atan2(fabs(y), depth) <= second * RFNN_RADIANS_PER_DEGREE;
    default: return false;
    }
}
