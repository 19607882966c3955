#include "cli.h"
#include "rfnn/internal/front_ends.h"

static char *output, *dataset_path, *mu_tr_file, *model, *definition, *box, *distances, *cones,
    *translations;
static int no_shadow;

static const struct poptOption upstream_flags[] = {
    TEXT_FLAG("model", &model, "FILE",
              "the model JSON; default: the .json or .config beside the weights"),
    TEXT_FLAG("definition", &definition, "FILE", "the definition_file that training was given"),
    TEXT_FLAG("box", &box, "X,Y,Z", "the field's edges in metres"),
    TEXT_FLAG("distance_range", &distances, "MIN,MAX", "of the source, in metres"),
    TEXT_FLAG("cone_range", &cones, "MIN,MAX", "of the half angle, in degrees"),
    TEXT_FLAG("translation_range", &translations, "X0,X1,Y0,Y1",
              "of the patient, in metres; or none, if training had no range"),
    SWITCH_FLAG("no_shadow", &no_shadow, "a U-Net's beam had no patient's shadow"),
    POPT_TABLEEND};

static const struct poptOption flags[] = {
    {"output", 'o', POPT_ARG_STRING, &output, 0, "the package to write", "MODEL.rf3m"},
    TEXT_FLAG("dataset_path", &dataset_path, "DIR", "the fields that the model was trained on"),
    TEXT_FLAG("mu_tr_file", &mu_tr_file, "FILE", "air's coefficients, if our run was given them"),
    FLAG_GROUP(upstream_flags, "For radfield3d-nn's weights:"),
    FLAG_GROUP(device_flags, "Device:"),
    POPT_TABLEEND};

static void parse_ranges(const char *flag, const char *text, int count, rfnn_interval *ranges) {
    float ends[4];
    bool stated = false;
    if (!text)
        return;
    parse_numbers(flag, text, 2 * count, 2 * count, ends);
    for (int r = 0; r < count; r++) {
        ranges[r] = (rfnn_interval){ends[2 * r], ends[2 * r + 1]};
        stated |= ends[2 * r] != 0 || ends[2 * r + 1] != 0;
        if (ranges[r].min > ranges[r].max)
            fail_usage("--%s %s: give the lower end of a range first", flag, text);
    }
    if (!stated)
        fail_usage("--%s %s: give the range that training had, not zeros", flag, text);
}

static void show(void *user, const char *text) {
    (void)user;
    note("%s", text);
}

static void run(const char **operands) {
    if (!output || !has_extension(output, ".rf3m"))
        fail_usage("give -o a name for the package that ends in .rf3m");
    const rfnn_predictor_options device = device_options();
    rfnn_export_options options = {.dataset_path = dataset_path,
                                   .note = show,
                                   .mu_tr_file = mu_tr_file,
                                   .threads = device.threads,
                                   .backend = device.model.backend,
                                   .kernels = device.model.kernels,
                                   .model_path = model,
                                   .definition_path = definition,
                                   .no_shadow = no_shadow,
                                   .translation_in_metres =
                                       translations && strcmp(translations, "none") == 0};
    parse_box(box, options.box_m);
    parse_ranges("distance_range", distances, 1, &options.distance_m);
    parse_ranges("cone_range", cones, 1, &options.cone_deg);
    if (!options.translation_in_metres)
        parse_ranges("translation_range", translations, 2, options.translation_m);
    refuse_overwriting(output);
    refuse_unwritable(output);
    const char *path = operands[0];
    if (has_extension(path, ".ckpt") || has_extension(path, ".pt") || has_extension(path, ".pth")) {
        size_t bytes;
        char *weights = read_torch_checkpoint(path, &bytes);
        OR_FAIL(rfnn_export_weights(path, weights, bytes, output, &options, &error));
        free(weights);
    } else {
        OR_FAIL(rfnn_export(path, output, &options, &error));
    }
    printf("package: %s\n", output);
}

const command export_command = {
    "export",
    "CHECKPOINT",
    "Make a package from a checkpoint, ours or radfield3d-nn's",
    "Ours needs only its run's folder and dataset. radfield3d-nn's weights record no box and no\n"
    "ranges: those come from the flags, else the definition, else the dataset, and must be the\n"
    "ones it was trained with. Its .ckpt and .pt files need python3, but no PyTorch.\n\n"
    "  rfnn export runs/BeamNet-supine/models/last.safetensors -o last.rf3m\n"
    "  rfnn export PBRF.pt --dataset_path data/torso -o pbrf.rf3m\n",
    1,
    1,
    flags,
    run};
