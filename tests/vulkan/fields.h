/* What the tests of predictions on Vulkan share. */
#ifndef RFNN_TESTS_VULKAN_FIELDS_H
#define RFNN_TESTS_VULKAN_FIELDS_H

#include "support/support.h"
#include "support/training.h"
#include "support/vulkan/renderer.h"

#include <math.h>

static inline rfnn_predictor *open_on(rfnn_device *device, const char *package,
                                      const int counts[3]) {
    rfnn_error error;
    rfnn_predictor *p;
    const rfnn_beam beam = small_beam(3);
    assert_ok(rfnn_predictor_open(
        package, &(rfnn_predictor_options){1, .model = {.kernels = "portable", device}}, &p,
        &error));
    assert_ok(rfnn_predictor_set_grid(p, counts, &error));
    assert_ok(rfnn_predictor_set_exposure(p, &beam, 2.5, &error));
    return p;
}

/* With UNTOUCHED after the grid's own. */
static inline float *predict_on_host(rfnn_predictor *p, rfnn_output_kind output) {
    rfnn_error error;
    const size_t count = rfnn_predictor_output_floats(p, output) + 300;
    float *values = RFNN_NEW(test_arena(), float, count);
    for (size_t i = 0; i < count; i++)
        values[i] = UNTOUCHED;
    assert_ok(rfnn_predictor_bind_output(p, output, (rfnn_buffer){values, sizeof(float) * count},
                                         &error));
    assert_ok(rfnn_predictor_run(p, &error));
    assert_ok(rfnn_predictor_bind_output(p, output, (rfnn_buffer){0}, &error));
    return values;
}

/* Each to this share of itself, and NaN just where it is expected. */
static inline void assert_all_near(const float *actual, const float *expected, size_t count,
                                   double tolerance) {
    for (size_t i = 0; i < count; i++)
        if (isnan(expected[i])
                ? !isnan(actual[i])
                : !(fabsf(actual[i] - expected[i]) <= tolerance * fabsf(expected[i])))
            fail_at(__FILE__, __LINE__, "[%zu] is %.9g, not %.9g", i, actual[i], expected[i]);
}

static inline rfnn_vulkan_resource *wrap(rfnn_device *device, const renderer_object *o,
                                         size_t first) {
    rfnn_error error;
    rfnn_vulkan_resource *r;
    assert_ok(o->image ? rfnn_vulkan_image(device, o->image, o->image_info.format,
                                           o->image_info.extent, &r, &error)
                       : rfnn_vulkan_buffer(device, o->buffer, 4 * first,
                                            o->buffer_info.size - 4 * first, &r, &error));
    return r;
}

#endif
