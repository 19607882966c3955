#include "support/support.h"

#include "exposure/beam_frame.h"

#include <float.h>
#include <math.h>

static void the_beam_points_at_the_detector(void **state) {
    (void)state;
    /* LAO, cranial, and the direction. */
    static const double cases[][5] = {
        {0, 0, 0, 0, -1},  {90, 0, -1, 0, 0}, {-90, 0, 1, 0, 0},
        {180, 0, 0, 0, 1}, {40, 90, 0, 1, 0}, {30, -30, -0.4330127, -0.5, -0.75},
    };
    for (size_t i = 0; i < RFNN_COUNT(cases); i++) {
        float direction[3];
        rfnn_direction_from_c_arm(cases[i][0], cases[i][1], direction);
        for (int axis = 0; axis < 3; axis++)
            assert_near(direction[axis], cases[i][2 + axis], 1e-6);
    }
}

/* In DICOM's right-handed patient frame, left x back = head. */
static void the_patient_is_not_mirrored(void **state) {
    (void)state;
    float left[3], back[3], head[3];
    rfnn_direction_from_c_arm(90, 0, left);
    rfnn_direction_from_c_arm(180, 0, back);
    rfnn_direction_from_c_arm(0, 90, head);
    for (int axis = 0; axis < 3; axis++) {
        const int a = (axis + 1) % 3, b = (axis + 2) % 3;
        assert_near(left[a] * back[b] - left[b] * back[a], head[axis], 1e-6);
    }
}

static void without_a_roll_the_frame_is_the_shortest_rotation(void **state) {
    (void)state;
    for (int phi = 0; phi < 360; phi += 15) {
        double d[3];
        rfnn_direction_from_angles(phi, 0, d);
        const rfnn_beam_frame level =
            rfnn_beam_frame_of((float[]){(float)d[0], (float)d[1], (float)d[2]}, 0);
        assert_near(level.y[1], 1, 1e-12);
        assert_near(level.x[0], cos(phi * M_PI / 180), FLT_EPSILON);
        rfnn_direction_from_angles(phi, 40, d);
        const float way[] = {(float)d[0], (float)d[1], (float)d[2]};
        const rfnn_beam_frame tilted = rfnn_beam_frame_of(way, 0);
        const double axis[] = {way[1], -way[0], 0}; /* which that rotation leaves as it is */
        for (int i = 0; i < 3; i++) {
            assert_near(axis[0] * tilted.x[i] + axis[1] * tilted.y[i], axis[i], 1e-12);
            assert_near(tilted.z[i], -way[i] / rfnn_vector_length(way), 1e-12);
        }
    }
}

/* A gantry tilts about x and then swings about y, so its width axis never leaves the x-z plane. */
static void a_gantry_keeps_the_width_across_the_table(void **state) {
    (void)state;
    for (int lao = -180; lao <= 180; lao += 15)
        for (int cranial = -90; cranial <= 90; cranial += 15) {
            const double a = lao * M_PI / 180, b = cranial * M_PI / 180;
            const double across[] = {cos(a), 0, -sin(a)};
            const double along[] = {sin(a) * sin(b), cos(b), cos(a) * sin(b)};
            rfnn_beam beam = {0};
            float width[3], height[3];
            rfnn_beam_set_c_arm(&beam, lao, cranial);
            rfnn_beam_get_axes(&beam, width, height);
            for (int axis = 0; axis < 3; axis++) {
                assert_near(width[axis], across[axis], 1e-5);
                assert_near(height[axis], along[axis], 1e-5);
            }
        }
}

static void only_a_compound_angle_is_rolled(void **state) {
    (void)state;
    static const double cases[][3] = {{60, 0, 0}, {0, -40, 0}, {45, 30, 12.7}, {90, 30, 30}};
    for (size_t i = 0; i < RFNN_COUNT(cases); i++) {
        rfnn_beam beam = {0};
        rfnn_beam_set_c_arm(&beam, cases[i][0], cases[i][1]);
        assert_near(fabsf(beam.roll_deg), cases[i][2], cases[i][2] > 0 ? 0.05 : 0);
        assert_near(rfnn_gantry_roll_deg(beam.direction), beam.roll_deg, 1e-4);
    }
}

static void an_angle_by_name_turns_only_a_gantrys_roll(void **state) {
    (void)state;
    rfnn_beam named = {0}, whole = {0}, rolled = {.direction = {0, 0, -2}, .roll_deg = 40};
    rfnn_beam_set_c_arm(&whole, 60, -30);
    for (rfnn_beam **beam = (rfnn_beam *[]){&named, &rolled, NULL}; *beam; beam++) {
        assert_true(rfnn_beam_set(*beam, "cranial", -30, NULL, NULL));
        assert_true(rfnn_beam_set(*beam, "LAO", 60, NULL, NULL));
        for (int axis = 0; axis < 3; axis++)
            assert_near((*beam)->direction[axis], whole.direction[axis], 1e-6);
    }
    assert_near(named.roll_deg, whole.roll_deg, 1e-4);
    assert_near(rolled.roll_deg, 40, 0);
    assert_near(rfnn_beam_get(&whole, &(rfnn_named_input){.name = "cranial"}), -30, 1e-4);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_beam_points_at_the_detector),
        cmocka_unit_test(the_patient_is_not_mirrored),
        cmocka_unit_test(without_a_roll_the_frame_is_the_shortest_rotation),
        cmocka_unit_test(a_gantry_keeps_the_width_across_the_table),
        cmocka_unit_test(only_a_compound_angle_is_rolled),
        cmocka_unit_test(an_angle_by_name_turns_only_a_gantrys_roll),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
