#include "rfnn/shader.h"
#include "cli.h"

#include <strings.h>

static char *folder, *name, *mu_tr_file, *loss;
static int insist, from_buffer, half;

static const struct poptOption flags[] = {
    {"output", 'o', POPT_ARG_STRING, &folder, 0, "the folder to write to", "DIR"},
    TEXT_FLAG("name", &name, "NAME",
              "of the files, and before each function; default: field or network"),
    SWITCH_FLAG("from_buffer", &from_buffer,
                "leave the weights out of the code, which loops over your buffer"),
    TEXT_FLAG("loss", &loss, "NAME|FILE",
              "train a module by l2, l1, huber, relative_l2, logistic or a saved loss"),
    SWITCH_FLAG("half", &half, "multiply a module's wide layers in half precision"),
    AIR_FLAG(&mu_tr_file),
    INSIST_FLAG(&insist),
    POPT_TABLEEND};

/* The floats that Direct3D takes as constants in a shader; and about the most weights of a module
 * in straight-line code, beyond which drivers take minutes to compile its table. */
enum { MOST_EMBEDDED = 16384, MOST_STRAIGHT = 10000 };

static rfnn_module *open_loss(int width) {
    rfnn_module *opened;
    if (has_extension(loss, ".rfnm")) {
        OR_FAIL(rfnn_module_open(loss, NULL, &opened, &error));
        return opened;
    }
    for (int kind = 0; kind < RFNN_LOSS_KIND_COUNT; kind++) {
        OR_FAIL(rfnn_module_loss(kind, width, NULL, &opened, &error));
        if (strcasecmp(rfnn_module_get_info(opened)->name, loss) == 0)
            return opened;
        rfnn_module_close(opened);
    }
    fail_usage("--loss is l2, l1, huber, relative_l2, logistic or a .rfnm file, not \"%s\"", loss);
}

static rfnn_shader *open_shader(const char *path) {
    rfnn_shader_options options = {
        .name = name, .insist = insist, .from_buffer = from_buffer, .half = half};
    rfnn_shader *shader;
    if (has_extension(path, ".rfnm")) {
        rfnn_module *module;
        if (mu_tr_file)
            fail_usage("--mu_tr_file is for a model's dose, and %s is a module", path);
        OR_FAIL(rfnn_module_open(path, NULL, &module, &error));
        rfnn_module *own_loss = loss ? open_loss(rfnn_module_get_info(module)->outputs) : NULL;
        options.loss = own_loss;
        OR_FAIL(rfnn_shader_of_module(module, &options, &shader, &error));
        rfnn_module_close(own_loss);
        rfnn_module_close(module);
    } else {
        if (loss || half)
            fail_usage("--loss and --half are for a saved module, and %s is no .rfnm file", path);
        options.air = read_air(mu_tr_file);
        OR_FAIL(rfnn_shader_open(path, &options, &shader, &error));
    }
    return shader;
}

static void run(const char **operands) {
    if (!folder || !folder[0])
        fail_usage("give -o the folder to write the shaders to");
    rfnn_shader *shader = open_shader(operands[0]);
    const rfnn_shader_info *info = rfnn_shader_get_info(shader);
    static const char *const extensions[] = {"glsl", "hlsl", "weights"};
    char paths[COUNT_OF(extensions)][4096];
    for (size_t e = 0; e < COUNT_OF(extensions); e++) {
        snprintf(paths[e], sizeof *paths, "%s/%s.%s", folder, info->name, extensions[e]);
        refuse_overwriting(paths[e]);
    }
    OR_FAIL(rfnn_shader_write(shader, folder, &error));
    printf("glsl: %s\nhlsl: %s\nweights: %s\n", paths[0], paths[1], paths[2]);
    if (info->model)
        printf("block_floats: %zu\n", info->block_floats);
    else
        printf("state_floats: %zu\n", info->state_floats);
    if (info->dose_refusal)
        note("%s: the shaders have only flux and spectrum: %s", operands[0], info->dose_refusal);
    else if (info->model && !info->model->absolute)
        note("%s: its flux and air kerma are relative", operands[0]);
    const size_t most = info->model ? MOST_EMBEDDED : MOST_STRAIGHT;
    if (info->weight_count > most && !(from_buffer || half || loss))
        note("%zu weights are many to compile in; define %s_WEIGHT(i) to read them from a buffer, "
             "and give --from_buffer to leave them out",
             info->weight_count, info->name);
    rfnn_shader_close(shader);
}

const command shader_command = {
    "shader",
    "lab|MODEL.rf3m|MODULE.rfnm",
    "Write a model as functions for your own GLSL or HLSL shader",
    "The include gives flux, spectrum and dose at any point. rfnn_shader_fill_block, in\n"
    "rfnn/shader.h, makes the small block of floats that tells it the beam. A saved module gives\n"
    "its forward and backward functions, and all that trains it in your shaders.\n\n"
    "  rfnn shader torso.rf3m -o shaders\n"
    "  rfnn shader texture.rfnm --loss l2 -o shaders\n",
    1,
    1,
    flags,
    run};
