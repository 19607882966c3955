/* Ray-marches a model's air kerma in a shader of its own, and saves a PNG.
 *
 *   rfnn shader MODEL.rf3m -o shaders
 *   glslangValidator -V -Ishaders examples/render/march.comp -o shaders/march.spv
 *   example_render MODEL.rf3m FIELD.rf3 shaders/march.spv OUT.png [WIDTH]
 *
 * The field lends its beam. The world is as some engines have it: in centimetres, left-handed, and
 * with z up. */
#include "../vulkan/gpu.h"

#include <rfnn/shader.h>

#include <math.h>
#include <png.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { BLOCK, WEIGHTS, PICTURE };

/* A long loop would trip a GPU's watchdog, and Mesa's software driver would cut it short. */
enum { SAMPLES = 96, SAMPLES_PER_DISPATCH = 4 };

static const rfnn_world world = {
    .metres_per_unit = 0.01F, .isocentre = {0, 0, 100}, .axes = {{1, 0, 0}, {0, 1, 0}, {0, 0, -1}}};

typedef struct camera {
    float eye[4], ahead[4], right[4], up[4];
    uint32_t width, height, first_sample, samples, all_samples;
    float top_gy, decades; /* of the colour scale */
} camera;

static camera look_at_the_box(const rfnn_model_info *model, uint32_t width) {
    const float turn = 0.45F, tilt = 0.3F, view = 0.62F;
    const float distance = 225 * fmaxf(model->box_m[0], fmaxf(model->box_m[1], model->box_m[2]));
    camera c = {
        .ahead = {-cosf(turn) * cosf(tilt), -sinf(turn) * cosf(tilt), -sinf(tilt)},
        .right = {view * sinf(turn), -view * cosf(turn), 0},
        .up = {-view * cosf(turn) * sinf(tilt), -view * sinf(turn) * sinf(tilt), view * cosf(tilt)},
        width,
        width * 3 / 4,
        0,
        SAMPLES_PER_DISPATCH,
        SAMPLES,
        .decades = 4};
    for (int axis = 0; axis < 3; axis++)
        c.eye[axis] = world.isocentre[axis] - distance * c.ahead[axis];
    return c;
}

/* The top of the colour scale is the peak of a coarse prediction on the CPU. */
static bool find_peak(const char *model_path, const rfnn_beam *beam, float *peak,
                      rfnn_error *error) {
    enum { N = 16 };
    static float kerma[N * N * N];
    rfnn_predictor *predictor = NULL;
    const bool found =
        rfnn_predictor_open(model_path, NULL, &predictor, error) &&
        rfnn_predictor_set_grid(predictor, (int[]){N, N, N}, error) &&
        rfnn_predictor_set_beam(predictor, beam, error) &&
        rfnn_predictor_bind_output(predictor, RFNN_OUTPUT_AIR_KERMA, RFNN_BUFFER(kerma), error) &&
        rfnn_predictor_run(predictor, error);
    for (int v = 0; v < N * N * N; v++)
        *peak = fmaxf(*peak, kerma[v]);
    rfnn_predictor_close(predictor);
    return found;
}

static bool save(const float *pixels, const camera *c, const char *path, rfnn_error *error) {
    const size_t count = (size_t)c->width * c->height;
    png_image image = {.version = PNG_IMAGE_VERSION, c->width, c->height, .format = PNG_FORMAT_RGB};
    png_alloc_size_t size = PNG_IMAGE_PNG_SIZE_MAX(image);
    uint8_t *bytes = malloc(3 * count + size), *png = bytes ? bytes + 3 * count : NULL;
    for (size_t i = 0; bytes && i < 3 * count; i++)
        bytes[i] = (uint8_t)lrintf(255 * powf(fminf(pixels[i / 3 * 4 + i % 3], 1), 1 / 2.2F));
    snprintf(error->message, sizeof error->message, "out of memory");
    const bool saved = bytes && png_image_write_to_memory(&image, png, &size, 0, bytes, 0, NULL) &&
                       rfnn_file_write(path, png, size, error);
    free(bytes);
    return saved;
}

static bool render(rfnn_shader *shader, const rfnn_beam *beam, camera c, const char *spirv_path,
                   const char *png_path, rfnn_error *error) {
    const rfnn_shader_info *info = rfnn_shader_get_info(shader);
    const uint32_t pixels = c.width * c.height;
    gpu g;
    gpu_open(&g, spirv_path, 1,
             (size_t[]){info->block_floats, info->weight_count, 4 * (size_t)pixels});
    memcpy(g.mapped[WEIGHTS], info->weights, sizeof(float) * info->weight_count);

    /* This is all that a moving beam needs each frame. */
    const bool filled = rfnn_shader_fill_block(shader, &(rfnn_shader_scene){beam, .world = &world},
                                               g.mapped[BLOCK], info->block_floats, error);
    for (; filled && c.first_sample < c.all_samples; c.first_sample += c.samples) {
        gpu_begin(&g);
        gpu_record(&g, 0, &c, sizeof c, (pixels + 63) / 64);
        gpu_submit(&g);
    }
    const bool saved = filled && save(g.mapped[PICTURE], &c, png_path, error);
    gpu_close(&g);
    return saved;
}

int main(int argc, char **argv) {
    const long width = argc == 6 ? strtol(argv[5], NULL, 10) : 480;
    if (argc < 5 || argc > 6 || width < 4 || width > 2048) {
        fputs("usage: render MODEL.rf3m FIELD.rf3 MARCH.spv OUT.png [WIDTH, up to 2048]\n", stderr);
        return 2;
    }
    rfnn_error error;
    rfnn_shader *shader = NULL;
    rfnn_field *field = NULL;
    const rfnn_field_options header_only = {.metadata_only = true};
    bool done = rfnn_shader_open(argv[1], NULL, &shader, &error) &&
                rfnn_field_open(argv[2], &header_only, &field, &error);
    if (done) {
        const rfnn_beam *beam = &rfnn_field_get_info(field)->beam;
        camera c = look_at_the_box(rfnn_shader_get_info(shader)->model, (uint32_t)width);
        done = find_peak(argv[1], beam, &c.top_gy, &error) &&
               render(shader, beam, c, argv[3], argv[4], &error);
    }
    if (!done)
        fprintf(stderr, "%s\n", error.message);
    rfnn_field_close(field);
    rfnn_shader_close(shader);
    return !done;
}
