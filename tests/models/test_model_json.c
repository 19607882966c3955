#include "support/docs.h"
#include "support/support.h"

#include "models/choice/choice.h"
#include "upstream/models/voxel_net.h"

#include <string.h>

/* `text` has single quotes for double ones. */
static bool parse(const char *text, rfnn_model_config *config, rfnn_error *error) {
    char *json = rfnn_arena_format(test_arena(), "%s", text);
    for (char *quote = json; (quote = strchr(quote, '\''));)
        *quote = '"';
    return rfnn_model_config_load(scratch_text("model.json", json), test_arena(), config, error);
}

static bool parse_keys(const char *model, const char *keys, rfnn_error *error) {
    const char *text =
        rfnn_arena_format(test_arena(), "{'model_name': '%s', 'parameters': {%s}}", model, keys);
    return parse(text, &(rfnn_model_config){0}, error);
}

static const char *const full =
    "{'model_name': 'TPBRFNet', 'comment': 1, 'hyper_parameters': {"
    "'normalizer': 'ASINH_3e-03', 'precision': 'fp16', 'flux_activation': 'identity',"
    "'location_encoding_params': {'type': 'ipe', 'pos_enc_dim': 3, 'd_input': 3, 'dim': -1},"
    "'direction_encoding_params': {'type': 'rff', 'seed': 5, 'in_dim': 3, 'use_tcnn': false},"
    "'spectra_encoding_params': {'type': 'conv', 'in_spectra_dim': 9, 'encoded_spectra_dims': 4},"
    "'conditioning_params': {'type': 'Gated', 'use_beam_shape': true, 'beam_shape_param_dims': 2,"
    "  'translation_encoding': {'type': 'relative', 'n_frequencies': 2}, 'dropout': 0.1},"
    "'training_params': {'voxel_supersampling': -2, 'momentum': 0.9}}}";

static void what_upstream_skips_is_skipped_and_listed(void **state) {
    (void)state;
    rfnn_error error;
    rfnn_model_config config;
    assert_ok(parse(full, &config, &error));
    assert_string_equal(config.ignored, "comment, parameters.conditioning_params.dropout, "
                                        "parameters.training_params.momentum, "
                                        "parameters.location_encoding_params.d_input, "
                                        "parameters.location_encoding_params.dim, "
                                        "parameters.direction_encoding_params.in_dim, "
                                        "parameters.direction_encoding_params.use_tcnn");
    const rfnn_model_training *training = config.parameters;
    assert_int_equal(training->normaliser, RFNN_NORMALISER_SAVED_ASINH);
    assert_int_equal(training->precision, RFNN_PRECISION_HALF);
    assert_int_equal(training->supersampling, 1);

    assert_ok(parse("{'model_name': 'SRBFNet', 'parameters': {'conditioning_params': "
                    "{'type': 'FiLM', 'use_beam_shape': true}}}",
                    &config, &error));
    assert_string_equal(config.ignored, "parameters.conditioning_params.use_beam_shape");
    assert_ok(parse("{'model_name': 'SPERFNet'}", &config, &error));
    assert_null(config.ignored);

    const char *many = "'model_name': 'SRBFNet'";
    for (int i = 0; i < 200; i++)
        many = rfnn_arena_format(test_arena(), "%s, 'note %d': 0", many, i);
    assert_ok(parse(rfnn_arena_format(test_arena(), "{%s}", many), &config, &error));
    assert_string_equal(strrchr(config.ignored, ','), ", ...");
}

static void check_rebuilds(const rfnn_model_config *config) {
    rfnn_error error;
    rfnn_model_config again;
    json_t *saved;
    assert_ok(rfnn_model_config_to_tree(config, &saved, &error));
    assert_ok(rfnn_model_config_from_tree(saved, test_arena(), &again, &error));
    json_decref(saved);
    assert_null(again.ignored);
    rfnn_voxel_net *a = config->parameters, *b = again.parameters;
    assert_string_equal(a->training.flux_loss, b->training.flux_loss);
    assert_string_equal(a->training.spectrum_loss, b->training.spectrum_loss);
    b->training.flux_loss = a->training.flux_loss;
    b->training.spectrum_loss = a->training.spectrum_loss;
    assert_memory_equal(a, b, sizeof *a); /* both began as zeros, padding too */
}

static void a_saved_config_rebuilds_its_model(void **state) {
    (void)state;
    const char *texts[] = {full, "{'model_name': 'SRBFNet'}", "{'model_name': 'PBRFNet'}",
                           "{'model_name': 'SPERFNet', 'parameters': {'normalizer': 'log_scale', "
                           "'location_encoding_params': {'type': 'hashgrid', 'n_levels': 3}}}"};
    for (size_t i = 0; i < RFNN_COUNT(texts); i++) {
        rfnn_error error;
        rfnn_model_config config;
        assert_ok(parse(texts[i], &config, &error));
        check_rebuilds(&config);
    }
}

static void mistakes_are_refused_with_a_remedy(void **state) {
    (void)state;
    static const char *const cases[][3] = {
        {"PBRFNet", "'d_modle': 8",
         "model.json: parameters.d_modle: unknown key; the nearest is parameters.d_model"},
        {"PBRFNet", "'training_params': {'learning_rte': 1}",
         "nearest is parameters.training_params.learning_rate"},
        {"PBRFNet", "'training_params': {'randomize_voxel_location_in_training': false}",
         "is retired; remove it, and set voxel_supersampling"},
        {"PBRFNet", "'flux_activation': 'sigmod'", "the nearest is sigmoid"},
        {"PBRFNet", "'flux_activation': 'softclip', 'normalizer': 'log_scale'",
         "use clamp or none"},
        {"PBRFNet", "'d_model': 6, 'conditioning_params': {'type': 'Attention'}", "multiple of 4"},
        {"PBRFNet", "'location_encoding_params': {'pos_enc_dim': 4}", "type: is missing"},
        {"PBRFNet", "'location_encoding_params': {'type': 'rff', 'degree': 4}",
         "degree: unknown key"},
        {"SRBFNet", "'spectra_encoding_params': {}", "spectra_encoding_params: unknown key"},
        {"SPERFNet", "'scalar_encoding_dims': 4", "scalar_encoding_dims: unknown key"},
        {"PBRFNetCPP", "", "train a PBRFNet instead"},
        {"PBRFNetTCNN", "", "train a PBRFNet instead"},
        {"SPERFNetCPP", "", "train a SPERFNet instead"},
        {"Other", "", "there is no model \"Other\"; choose from BeamNet, SRBFNet"},
    };
    rfnn_error error;
    for (size_t i = 0; i < RFNN_COUNT(cases); i++)
        assert_refused(parse_keys(cases[i][0], cases[i][1], &error), cases[i][2]);
    assert_refused(
        parse("{'model_name': 'SRBFNet', 'paramters': {}}", &(rfnn_model_config){0}, &error),
        "the nearest is parameters");
}

static void each_example_loads(void **state) {
    (void)state;
    const rfnn_architecture *models[] = {&rfnn_srbfnet, &rfnn_sperfnet, &rfnn_pbrfnet,
                                         &rfnn_tpbrfnet};
    const char *names[] = {"srbfnet", "sperfnet", "pbrfnet", "tpbrfnet"};
    for (size_t i = 0; i < RFNN_COUNT(names); i++) {
        rfnn_error error;
        rfnn_model_config config;
        assert_ok(rfnn_model_config_load(
            rfnn_arena_format(test_arena(), REPOSITORY "/examples/%s.json", names[i]), test_arena(),
            &config, &error));
        assert_ptr_equal(config.architecture, models[i]);
        assert_null(config.ignored);
    }
}

/* The heading of the table of keys, and its rows that hold `wanted` and not `unwanted`. */
static const char *rows(const char *wanted, const char *unwanted) {
    const char *all = rfnn_settings_markdown(rfnn_tpbrfnet.settings, "", test_arena()), *kept = "";
    for (int number = 0; *all; number++) {
        const int length = (int)strcspn(all, "\n") + 1;
        const char *row = rfnn_arena_format(test_arena(), "%.*s", length, all);
        if (number < 2)
            kept = rfnn_arena_format(test_arena(), "%s%s", kept, row);
        else if (strstr(row, wanted) == row && !strstr(row, unwanted))
            kept = rfnn_arena_format(test_arena(), "%s| `%s", kept, row + strlen(wanted));
        all += length;
    }
    return kept;
}

static void the_tables_of_keys_are_current(void **state) {
    (void)state;
    assert_docs_current("docs/reference/models.md", "per-voxel models", rows("| `", "(type `"));
    assert_docs_current("docs/reference/models.md", "point encoders",
                        rows("| `location_encoding_params.", "(type `hashgrid`"));
    assert_docs_current("docs/reference/models.md", "spectrum encoders",
                        rows("| `spectra_encoding_params.", "(type `conv`"));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(what_upstream_skips_is_skipped_and_listed),
        cmocka_unit_test(a_saved_config_rebuilds_its_model),
        cmocka_unit_test(mistakes_are_refused_with_a_remedy),
        cmocka_unit_test(each_example_loads),
        cmocka_unit_test(the_tables_of_keys_are_current),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
