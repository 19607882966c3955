#include "support/support.h"
#include "support/training.h"

#include "rfnn/world.h"

#include <math.h>

/* In centimetres and left-handed: its x, y and z are the field's y, z and -x. */
static const rfnn_world world = {0.01F, {10, -20, 130}, {{0, 0, -2}, {1, 0, 0}, {0, 1, 0}}};

static void assert_maps(const float m[16], const float from[3], const float to[3]) {
    for (int row = 0; row < 4; row++)
        assert_near(m[row] * from[0] + m[4 + row] * from[1] + m[8 + row] * from[2] + m[12 + row],
                    row < 3 ? to[row] : 1, 1e-6);
}

static void a_world_maps_to_metres_and_aims_a_beam(void **state) {
    (void)state;
    rfnn_error error;
    float m[16];
    assert_ok(rfnn_world_to_field(NULL, m, &error));
    assert_maps(m, (float[]){1, 2, 3}, (float[]){1, 2, 3});
    assert_ok(rfnn_world_to_field(&world, m, &error));
    assert_maps(m, (float[]){30, 10, 120}, (float[]){0.1F, 0.2F, 0.3F});
    rfnn_beam beam = {0};
    assert_ok(rfnn_world_aim(&world, (float[]){10, 20, 100}, &beam, &error));
    assert_near(beam.distance_m, 0.5, 1e-6);
    assert_near(fabsf(beam.direction[0] + 0.6F) + fabsf(beam.direction[1]) +
                    fabsf(beam.direction[2] + 0.8F),
                0, 1e-6);

    assert_refused(rfnn_world_aim(&world, world.isocentre, &beam, &error),
                   "other than the isocentre");
    assert_refused(rfnn_world_to_field(&(rfnn_world){.metres_per_unit = -1}, m, &error), "above 0");
    assert_refused(rfnn_world_to_field(&(rfnn_world){.axes = {{1}, {1, 1}, {0, 0, 1}}}, m, &error),
                   "right angles");
    assert_refused(rfnn_world_to_field(&(rfnn_world){.axes = {{1}, {0, 1}}}, m, &error),
                   "right angles");
}

static void a_texture_has_its_texels_where_the_voxels_were_predicted(void **state) {
    (void)state;
    rfnn_error error;
    rfnn_predictor *p;
    float m[16];
    assert_ok(rfnn_predictor_open(small_beamnet(), NULL, &p, &error));
    assert_refused(rfnn_world_to_texture(&world, p, m, &error), "needs a grid");
    assert_ok(rfnn_predictor_set_metric_grid(
        p, &(rfnn_field_grid){.counts = {4, 5, 2}, .voxel_m = {0.1F, 0.1F, 0.1F}}, &error));
    assert_ok(rfnn_world_to_texture(&world, p, m, &error));
    assert_maps(m, (float[]){-10, -15, 115}, (float[]){3.5F / 4, 0.5F / 5, 1.5F / 2});
    rfnn_predictor_close(p);

    assert_ok(rfnn_predictor_open(shared_path("reference/published/PBRF.rf3m"), NULL, &p, &error));
    const float *box_m = rfnn_model_get_info(rfnn_predictor_get_model(p))->box_m;
    assert_ok(rfnn_predictor_set_grid(p, (int[]){4, 5, 2}, &error));
    assert_ok(rfnn_world_to_texture(NULL, p, m, &error));
    assert_maps(m, (float[]){box_m[0] / 2, -box_m[1] / 2, box_m[2] / 2},
                (float[]){3.5F / 4, 0.5F / 5, 1.5F / 2});
    rfnn_predictor_close(p);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_world_maps_to_metres_and_aims_a_beam),
        cmocka_unit_test(a_texture_has_its_texels_where_the_voxels_were_predicted),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
