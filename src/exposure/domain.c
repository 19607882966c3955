#include "exposure/domain.h"

#include "exposure/beam_frame.h"
#include "exposure/inputs.h"
#include "exposure/spectrum.h"

#include <math.h>

#define MOST_TILT_MARGIN_DEG 5.0F

static const double shares[RFNN_PERCENTILES] = {0.001, 0.01, 0.1, 0.5, 0.9, 0.99, 0.999};

rfnn_domain rfnn_domain_unbounded(void) {
    rfnn_domain domain = {.tilt_deg = {RFNN_NO_BOUND, RFNN_NO_BOUND, RFNN_NO_BOUND},
                          .lao_deg = RFNN_NO_BOUND,
                          .cranial_deg = RFNN_NO_BOUND};
    for (int i = 0; i < RFNN_PERCENTILES; i++)
        domain.percentile_ev[i] = RFNN_NO_BOUND;
    return domain;
}

bool rfnn_domain_check_range(float value, rfnn_interval range, const char *what, const char *unit,
                             rfnn_error *error) {
    return rfnn_range_holds(range, value) ||
           RFNN_FAIL(error, RFNN_ERROR_DOMAIN,
                     "%s of %.4g %s is outside the model's domain, %.4g to %.4g %s", what, value,
                     unit, range.min, range.max, unit);
}

static double dot(const float a[3], const float b[3]) {
    return (double)a[0] * b[0] + (double)a[1] * b[1] + (double)a[2] * b[2];
}

static double arcsine_deg(double sine) {
    return asin(fmax(-1, fmin(1, sine))) / RFNN_RADIANS_PER_DEGREE;
}

double rfnn_angle_between_deg(const float a[3], const float b[3]) {
    return 90 - arcsine_deg(dot(a, b) / (rfnn_vector_length(a) * rfnn_vector_length(b)));
}

void rfnn_domain_set_tilts(rfnn_domain *domain) {
    for (int axis = 0; domain->direction_count && axis < 3; axis++) {
        rfnn_interval seen = RFNN_NO_RANGE;
        for (size_t i = 0; i < domain->direction_count; i++)
            rfnn_range_include(&seen, domain->directions[3 * i + axis]);
        const float low = (float)arcsine_deg(seen.min), high = (float)arcsine_deg(seen.max);
        const float margin =
            fmaxf(RFNN_LEAST_TOLERANCE_DEG, fminf(0.1F * (high - low), MOST_TILT_MARGIN_DEG));
        /* Beams that come so near the axis may lie all round it, and then it is no edge. */
        const float near_axis = 90 - domain->direction_tolerance_deg;
        domain->tilt_deg[axis] = (rfnn_interval){low < -near_axis ? -90 : fmaxf(low - margin, -90),
                                                 high > near_axis ? 90 : fminf(high + margin, 90)};
    }
}

bool rfnn_domain_has_gantry(const rfnn_domain *domain) {
    const float span_deg = rfnn_range_span(domain->lao_deg) + rfnn_range_span(domain->cranial_deg);
    return span_deg > 0 && isfinite(span_deg);
}

static bool check_angle(double angle_deg, rfnn_interval range, const char *what,
                        rfnn_error *error) {
    const double rounding_deg = 1e-3;
    return (angle_deg >= range.min - rounding_deg && angle_deg <= range.max + rounding_deg) ||
           rfnn_domain_check_range((float)angle_deg, range, what, "degrees", error);
}

bool rfnn_domain_check_gantry_roll(const rfnn_beam *beam, rfnn_error *error) {
    const double gantry_deg = rfnn_gantry_roll_deg(beam->direction);
    return fabs(remainder(beam->roll_deg - gantry_deg, 360)) <= rfnn_number_slack(RFNN_AT_ROLL) ||
           RFNN_FAIL(error, RFNN_ERROR_UNSUPPORTED,
                     "a roll of %.4g degrees is outside the model's domain, which has only a "
                     "gantry's, here %.4g; give the direction as --lao and --cranial",
                     beam->roll_deg, gantry_deg);
}

bool rfnn_domain_check_direction(const rfnn_domain *domain, const float direction[3],
                                 rfnn_error *error) {
    static const char *const tilts[] = {"tilt towards +x", "cranial angle, its tilt towards +y,",
                                        "tilt towards +z"};
    const float *d = direction;
    const double length = rfnn_vector_length(d);
    if (rfnn_domain_has_gantry(domain))
        return check_angle(rfnn_lao_deg(d), domain->lao_deg, "an LAO angle", error) &&
               check_angle(rfnn_cranial_deg(d), domain->cranial_deg, "a cranial angle", error);
    if (!domain->direction_count)
        return true;
    for (int axis = 0; axis < 3; axis++) {
        const float tilt_deg = (float)arcsine_deg(d[axis] / length);
        const rfnn_interval range = domain->tilt_deg[axis];
        if (!rfnn_range_holds(range, tilt_deg))
            return RFNN_FAIL(error, RFNN_ERROR_DOMAIN,
                             "the direction (%.3g, %.3g, %.3g) is outside the model's domain: its "
                             "%s is %.1f degrees, where %.1f to %.1f are allowed",
                             d[0], d[1], d[2], tilts[axis], tilt_deg, range.min, range.max);
    }
    const double enough = length * cos(domain->direction_tolerance_deg * RFNN_RADIANS_PER_DEGREE);
    double nearest = -length;
    for (size_t i = 0; i < domain->direction_count && nearest < enough; i++)
        nearest = fmax(nearest, dot(d, domain->directions + 3 * i));
    return nearest >= enough ||
           RFNN_FAIL(error, RFNN_ERROR_DOMAIN,
                     "the direction (%.3g, %.3g, %.3g) is outside the model's domain: %.1f degrees "
                     "from the nearest in its dataset, where %.1f are allowed",
                     d[0], d[1], d[2], 90 - arcsine_deg(nearest / length),
                     domain->direction_tolerance_deg);
}

void rfnn_domain_percentiles(const rfnn_spectrum *spectrum, float energies_ev[RFNN_PERCENTILES]) {
    const float *photons = spectrum->photons;
    double total = 0, below = 0;
    for (int bin = 0; bin < spectrum->bins; bin++)
        total += photons[bin];
    for (int i = 0, bin = 0; i < RFNN_PERCENTILES; i++) {
        while (below + photons[bin] < shares[i] * total)
            below += photons[bin++];
        const double position = bin + (shares[i] * total - below) / photons[bin];
        energies_ev[i] = (float)(spectrum->first_edge_ev + position * spectrum->bin_width_ev);
    }
}

static bool check_energy(double value_ev, rfnn_interval range_ev, const char *what,
                         rfnn_error *error) {
    const rfnn_interval range_kev = {range_ev.min / 1000, range_ev.max / 1000};
    return rfnn_domain_check_range((float)value_ev / 1000, range_kev, what, "keV", error);
}

static bool check_percentiles(const rfnn_domain *domain, const rfnn_spectrum *spectrum,
                              rfnn_error *error) {
    float energies_ev[RFNN_PERCENTILES];
    rfnn_domain_percentiles(spectrum, energies_ev);
    for (int i = 0; i < RFNN_PERCENTILES; i++) {
        const rfnn_interval range = domain->percentile_ev[i];
        if (rfnn_range_holds(range, energies_ev[i]))
            continue;
        /* Filters set a spectrum's soft end, and the voltage its hard end. */
        static const char *const causes[2][2] = {{"too little filtration", "too much filtration"},
                                                 {"too low a voltage", "too high a voltage"}};
        const bool is_high = energies_ev[i] > range.max, is_hard_end = shares[i] > 0.5;
        return RFNN_FAIL(error, RFNN_ERROR_DOMAIN,
                         "the spectrum is outside the model's domain, as with %s: %g %% of its "
                         "photons lie below %.3g keV, where %s %.3g keV is allowed",
                         causes[is_hard_end][is_high], 100 * shares[i], energies_ev[i] / 1000,
                         is_high ? "at most" : "no less than",
                         (is_high ? range.max : range.min) / 1000);
    }
    return true;
}

bool rfnn_domain_check_spectrum(const rfnn_domain *domain, const rfnn_spectrum *spectrum,
                                rfnn_error *error) {
    return check_energy(rfnn_spectrum_mean_energy_ev(spectrum), domain->mean_energy_ev,
                        "a mean photon energy", error) &&
           check_percentiles(domain, spectrum, error) &&
           check_energy(rfnn_spectrum_spread_ev(spectrum), domain->energy_spread_ev,
                        "a spread of photon energies", error);
}
