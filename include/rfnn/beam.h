/* An exposure: an X-ray beam, the set-up of the scene that it shines on, and its dose-area product.
 * Units are metric. The frame is right-handed, with its origin at the isocentre, which is the
 * centre of the field's box (docs/reference/frame.md). */
#ifndef RFNN_BEAM_H
#define RFNN_BEAM_H

#include "rfnn/base.h"

RFNN_BEGIN_DECLS

/* The numbers are those of the .rf3m header. */
typedef enum rfnn_collimation {
    RFNN_COLLIMATION_NONE, /* not stated */
    RFNN_COLLIMATION_RECTANGLE,
    RFNN_COLLIMATION_CONE,
    RFNN_COLLIMATION_ELLIPSOID
} rfnn_collimation;

/* Relative photon counts in adjoining energy bins; their sum does not matter. */
typedef struct rfnn_spectrum {
    const float *photons; /* [bins] */
    int bins;             /* 0: not stated */
    /* Bin i spans first_edge_ev + [i, i + 1) * bin_width_ev. The tube spectra of .rf3 files are
     * centred on whole keV, so theirs is -500. */
    float first_edge_ev;
    float bin_width_ev;
} rfnn_spectrum;

typedef struct rfnn_interval {
    float min, max; /* infinite where no bound is stated */
} rfnn_interval;

#define RFNN_MAX_SCENE_INPUTS 64
#define RFNN_MAX_INPUT_NAME 56 /* bytes */
#define RFNN_MAX_INPUT_UNIT 31

/* A number that may differ between exposures, such as the patient's width. A scene declares its
 * inputs, a field records them and a package stores them (docs/guide/inputs.md). */
typedef struct rfnn_named_input {
    const char *name; /* a lower-case letter, then lower-case letters, digits and underscores */
    const char *unit; /* such as "m"; empty for a plain number */
    rfnn_interval range;
    float default_value;
} rfnn_named_input;

typedef struct rfnn_named_value {
    const char *name;
    double value;
} rfnn_named_value;

typedef struct rfnn_beam {
    float direction[3]; /* of travel; any length but zero */
    float distance_m;   /* from the source to the isocentre */
    rfnn_spectrum spectrum;
    rfnn_collimation collimation;
    /* Cone: the half angle in degrees, then 0. Rectangle: full width and height in metres at the
     * isocentre. Ellipsoid: the two full angles in degrees. */
    float opening[2];
    bool has_translation;
    float translation_m[3]; /* shift of the patient */
    /* Turns the opening, and what moves with the tube, anticlockwise as the source sees it. At 0
     * they lie as the shortest rotation from -z to `direction` leaves them. */
    float roll_deg;
    /* [value_count], for the scene's named inputs. One that is left out has its default. */
    const rfnn_named_value *values;
    size_t value_count;
} rfnn_beam;

typedef struct rfnn_exposure {
    rfnn_beam beam;
    double dap_gy_cm2; /* the dose-area product, free in air before the table */
} rfnn_exposure;

/* The beam's direction at a C-arm's displayed angles, DICOM's positioner primary and secondary
 * angles. The patient lies supine with the head towards +y, the face towards -z and so the left
 * side towards -x. At 0, 0 the beam travels along -z, from under the table to the detector above.
 * LAO turns the detector to the patient's left and cranial tilts it towards the head, as longitude
 * and latitude do; RAO and caudal are negative. */
void rfnn_direction_from_c_arm(double lao_deg, double cranial_deg, float direction[3]);

/* Sets that direction, and the roll that a real gantry has there. */
void rfnn_beam_set_c_arm(rfnn_beam *beam, double lao_deg, double cranial_deg);

/* The unit vectors along the width and the height of the opening. The direction must be valid. */
void rfnn_beam_get_axes(const rfnn_beam *beam, float width[3], float height[3]);

/* The beam's value of a named input, or else its default. */
float rfnn_beam_get(const rfnn_beam *beam, const rfnn_named_input *input);

/* Sets an input by its name, in any letter case. The beam's own are members: distance, cone_angle,
 * field_width, field_height, ellipsoid_angle_x and _y, translation_x, _y and _z, and roll.
 * lao and cranial turn it as a C-arm, with its roll if that is a gantry's. Any
 * other name is taken for a scene's input, and is not copied: the beam's values then move to
 * room[RFNN_MAX_SCENE_INPUTS], which may hold them already. It fails only if that is full. */
bool rfnn_beam_set(rfnn_beam *beam, const char *name, double value, rfnn_named_value *room,
                   rfnn_error *error);

RFNN_END_DECLS
#endif
