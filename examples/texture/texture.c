/* Learns a picture in a compute shader of its own, a hundred steps a frame, and saves what that
 * shader then draws. For comparison, the CPU makes the same steps.
 *
 *   example_texture shaders
 *   glslangValidator -V --target-env vulkan1.2 -Ishaders examples/texture/texture.comp -o t.spv
 *   example_texture t.spv IN.png OUT.png [FRAMES] */
#include "../vulkan/gpu.h"

#include <rfnn/network.h>
#include <rfnn/shader.h>

#include <math.h>
#include <png.h>
#include <stdio.h>
#include <stdlib.h>

enum { STATE, LOSSES, TEXELS }; /* the buffers */
enum { TRAIN, UPDATE, DRAW, PASSES };
enum { GROUP = 64, BATCH = 1024, STEPS_PER_FRAME = 100, SAMPLES = BATCH * STEPS_PER_FRAME };
enum { MAX_EDGE = 1024 };

typedef struct settings {
    uint32_t width, height, batch;
    float learning_rate;
} settings;

static rfnn_error error;

static _Noreturn void fail(const char *subject, const char *message) {
    fprintf(stderr, "%s: %s\n", subject, message);
    _Exit(1);
}

#define CHECK(call) ((call) ? (void)0 : fail("texture", error.message))

/* From a place on the picture to its colour. */
static rfnn_module *make_module(void) {
    const rfnn_hash_encoding grid = {
        .inputs = 2, .levels = 8, .base_resolution = 8, .level_scale = 1.6F, .log2_rows = 11};
    const rfnn_mlp_shape shape = {.inputs = 16,
                                  .outputs = 3,
                                  .hidden_layers = 2,
                                  .hidden_width = 16,
                                  .activation = RFNN_ACTIVATION_LEAKY_RELU,
                                  .output_activation = RFNN_ACTIVATION_SIGMOID};
    rfnn_module *encoder, *mlp, *chain;
    CHECK(rfnn_module_hash_grid(&grid, NULL, &encoder, &error));
    CHECK(rfnn_module_mlp(&shape, NULL, &mlp, &error));
    CHECK(rfnn_module_chain((const rfnn_module *[]){encoder, mlp}, 2, NULL, &chain, &error));
    rfnn_module_close(encoder);
    rfnn_module_close(mlp);
    return chain;
}

static uint8_t bytes[3 * MAX_EDGE * MAX_EDGE]; /* of the picture */

static png_image read_picture(const char *path) {
    png_image image = {.version = PNG_IMAGE_VERSION};
    if (!png_image_begin_read_from_file(&image, path))
        fail(path, image.message);
    if (image.width > MAX_EDGE || image.height > MAX_EDGE)
        fail(path, "give a picture of up to 1024 pixels a side");
    image.format = PNG_FORMAT_RGB;
    if (!png_image_finish_read(&image, NULL, bytes, 0, NULL))
        fail(path, image.message);
    return image;
}

/* Replaces the picture by the texels, and returns their peak signal-to-noise ratio in dB. */
static double write_picture(png_image image, const float *texels, const char *path) {
    const size_t count = 3 * (size_t)image.width * image.height;
    double squares = 0;
    for (size_t i = 0; i < count; i++) {
        const uint8_t drawn = (uint8_t)lrintf(255 * texels[i]);
        squares += pow((drawn - bytes[i]) / 255.0, 2);
        bytes[i] = drawn;
    }
    static uint8_t png[2 * sizeof bytes];
    png_alloc_size_t size = sizeof png;
    if (!png_image_write_to_memory(&image, png, &size, 0, bytes, 0, NULL))
        fail(path, image.message);
    CHECK(rfnn_file_write(path, png, size, &error));
    return -10 * log10(squares / (double)count);
}

static void record_pass(const gpu *g, settings s, uint32_t pass, size_t threads) {
    gpu_record(g, pass, &s, sizeof s, (uint32_t)((threads + GROUP - 1) / GROUP));
}

/* Each of these two makes a frame's steps, and returns their mean loss. */
static double train_in_shader(gpu *g, settings s, size_t weights) {
    float *sums = g->mapped[LOSSES];
    sums[0] = sums[1] = sums[2] = 0;
    gpu_begin(g);
    for (int step = 0; step < STEPS_PER_FRAME; step++) {
        record_pass(g, s, TRAIN, BATCH);
        record_pass(g, s, UPDATE, weights);
    }
    gpu_submit(g);
    return (sums[0] + sums[1] + sums[2]) / SAMPLES;
}

static uint32_t random_texel(uint32_t number, settings s) {
    for (int i = 0; i < 3; i++)
        number = (number ^ (number >> 15)) * 0x9e3779b1U + 1;
    return (number ^ (number >> 15)) % (s.width * s.height);
}

static double train_on_cpu(rfnn_network *network, settings s, uint32_t frame) {
    static float places[SAMPLES][2], colours[SAMPLES][3];
    for (uint32_t i = 0; i < SAMPLES; i++) {
        const uint32_t texel = random_texel(frame * SAMPLES + i, s), row = texel / s.width;
        places[i][0] = ((float)(texel % s.width) + 0.5F) / (float)s.width;
        places[i][1] = ((float)row + 0.5F) / (float)s.height;
        for (int c = 0; c < 3; c++)
            colours[i][c] = (float)bytes[3 * texel + c] / 255;
    }
    rfnn_loss_report report;
    CHECK(rfnn_network_set_learning_rate(network, s.learning_rate, &error));
    CHECK(rfnn_network_train(network, &(rfnn_samples){*places, *colours, SAMPLES}, STEPS_PER_FRAME,
                             &error));
    CHECK(rfnn_network_take_loss(network, &report, &error));
    return report.total;
}

/* `paths` are those of the SPIR-V, the picture and the result. */
static void learn(const rfnn_shader *shader, rfnn_network *network, size_t weights, char **paths,
                  uint32_t frames) {
    FILE *existing = fopen(paths[2], "rb");
    if (existing)
        fail(paths[2], "exists; name a new file for the result");
    const png_image image = read_picture(paths[1]);
    const size_t texels = (size_t)image.width * image.height;
    const size_t state_floats = rfnn_shader_get_info(shader)->state_floats;
    gpu g;
    gpu_open(&g, paths[0], PASSES,
             (size_t[]){[STATE] = state_floats, [LOSSES] = 3, [TEXELS] = 3 * texels});
    CHECK(rfnn_shader_fill_state(shader, g.mapped[STATE], state_floats, &error));
    for (size_t i = 0; i < 3 * texels; i++)
        g.mapped[TEXELS][i] = (float)bytes[i] / 255;

    settings s = {.width = image.width, .height = image.height, .batch = BATCH};
    for (uint32_t frame = 0; frame < frames; frame++) {
        s.learning_rate = 0.02F * (1 - (float)frame / (float)frames);
        printf("frame %u: loss %.3e in the shader, %.3e on the CPU\n", frame + 1,
               train_in_shader(&g, s, weights), train_on_cpu(network, s, frame));
    }
    gpu_begin(&g);
    record_pass(&g, s, DRAW, texels);
    gpu_submit(&g);
    printf("%zu weights, PSNR %.1f dB\n", weights,
           write_picture(image, g.mapped[TEXELS], paths[2]));
    gpu_close(&g);
}

int main(int argc, char **argv) {
    const long frames = argc == 5 ? strtol(argv[4], NULL, 10) : 10;
    if (argc < 2 || argc == 3 || argc > 5 || argv[1][0] == '-' || frames < 1 || frames > 10000) {
        fputs("usage: texture FOLDER                                 exports the network\n"
              "       texture TEXTURE.spv IN.png OUT.png [FRAMES]    trains it\n",
              stderr);
        return 2;
    }
    rfnn_module *module = make_module(), *loss;
    rfnn_shader *shader;
    rfnn_network *network;
    CHECK(rfnn_module_loss(RFNN_LOSS_L2, 3, NULL, &loss, &error));
    CHECK(rfnn_shader_of_module(module, &(rfnn_shader_options){.name = "texture", .loss = loss},
                                &shader, &error));
    CHECK(rfnn_network_create_training(module, &(rfnn_network_training){.loss = loss}, NULL,
                                       &network, &error));
    if (argc == 2)
        CHECK(rfnn_shader_write(shader, argv[1], &error));
    else
        learn(shader, network, rfnn_module_get_info(module)->weight_count, argv + 1, frames);
    rfnn_network_close(network);
    rfnn_shader_close(shader);
    rfnn_module_close(loss);
    rfnn_module_close(module);
    return 0;
}
