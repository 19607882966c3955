#include "support/docs.h"
#include "support/support.h"

#include "base/file.h"
#include "config/document.h"
#include "rfnn/internal/front_ends.h"
#include "rfnn/train.h"
#include "train/config/config.h"

#include <math.h>
#include <unistd.h>

static rfnn_error error;
static rfnn_train_config config;

static bool load(const char *yaml) {
    return rfnn_train_config_load(scratch_text("run.yaml", yaml), NULL, test_arena(), &config,
                                  &error);
}

static void the_defaults_need_no_file(void **state) {
    (void)state;
    assert_ok(rfnn_train_config_load(NULL, NULL, test_arena(), &config, &error));
    assert_true(config.epochs == 25 && config.batch_size == 32 && !config.effective_batch_size);
    assert_true(config.mtl_balancing && isnan(config.spectrum_loss_weight));
    assert_true(config.exclude_geometry_voxels && !config.model_config && !config.run_name);
}

static void the_reference_recipe_loads(void **state) {
    (void)state;
    assert_ok(rfnn_train_config_load(shared_path("reference/configs/reference_recipe.yaml"), NULL,
                                     test_arena(), &config, &error));
    assert_string_equal(config.model_config, shared_path("reference/configs/pbrfnet.json"));
    assert_true(config.batch_size == 1);
}

static void the_model_is_sought_here_first_and_the_definition_only_beside(void **state) {
    (void)state;
    assert_ok(rfnn_folder_make(scratch_path("here"), &error));
    assert_int_equal(chdir(scratch_path("here")), 0);
    const char *yaml = "{training: {model_config: m.json}, dataset: {definition_file: d.json}}";
    assert_refused(load(yaml), "run.yaml: training.model_config: there is no file");
    const char *model = scratch_text("m.json", "{}");
    scratch_text("here/d.json", "{}");
    assert_refused(load(yaml), "dataset.definition_file: there is no file");
    const char *definition = scratch_text("d.json", "{}");
    assert_ok(load(yaml));
    assert_string_equal(config.model_config, model);
    assert_string_equal(config.definition_file, definition);
    scratch_text("here/m.json", "{}");
    assert_ok(load(yaml));
    assert_string_equal(config.model_config, "m.json");
}

static void the_logger_section_wins_over_the_flat_form(void **state) {
    (void)state;
    assert_ok(load("training: {run_name: flat, offline: true, logger: {project_name: p}}"));
    assert_string_equal(config.run_name, "flat");
    assert_ok(load("training: {run_name: flat, logger: {run_name: v1.2}}"));
    assert_string_equal(config.run_name, "v1.2");
}

static void an_address_is_saved_and_quoted_without_its_credentials(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {"https://me:word@host:5000/mlflow", "https://***@host:5000/mlflow"},
        {"https://word@host", "https://***@host"},
        {"postgresql+psycopg://me:w@r/d@host/db", "postgresql+psycopg://***@host/db"},
        {"https://host/?token=word", "https://host/?***"},
        {"https://me:wo#rd@host", "https://***"},
        {"mysql://host/db?password=wo@rd", "mysql://***"},
        {"mssql:///?odbc_connect=PWD%3Dword", "mssql:///?***"},
        {"me:word@host:5000", "***@host:5000"},
        {"x://@?", "x://***@?***"},
        {"http://[::1]:5000", "http://[::1]:5000"},
        {"sqlite:////home/me@work/a.db", "sqlite:////home/me@work/a.db"},
        {"file:/home/me@work", "file:/home/me@work"},
        {"runs/a:b@c?", "runs/a:b@c?"},
    };
    for (size_t i = 0; i < RFNN_COUNT(cases); i++) {
        assert_ok(load(
            rfnn_arena_format(test_arena(), "training: {mlflow_tracking_uri: '%s'}", cases[i][0])));
        assert_string_equal(config.mlflow_tracking_uri, cases[i][0]);
        json_t *tree;
        assert_ok(rfnn_train_config_to_tree(&config, &tree, &error));
        const json_t *logger = json_object_get(json_object_get(tree, "training"), "logger");
        assert_string_equal(json_string_value(json_object_get(logger, "mlflow_tracking_uri")),
                            cases[i][1]);
        assert_true(strlen(cases[i][1]) < strlen(cases[i][0]) + RFNN_HIDING_BYTES);
        json_decref(tree);
    }
    static const char *const misplaced[] = {
        "training: {logger: 'https://me:hunter2@host'}",
        "training: {logger: 'https://me:hunter2-and-more-than-a-message-will-ever-quote@host'}",
        "training: {logger: {mlflow_tracking_uri: ['https://me:a hunter2@host']}}",
        "training:\n  logger: {'mlflow_tracking_uri:https://me:hunter2@host': 1}",
    };
    for (size_t i = 0; i < RFNN_COUNT(misplaced); i++) {
        assert_refused(load(misplaced[i]), "https://***");
        assert_null(strstr(error.message, "hunter2"));
    }
}

static void the_floor_cut_has_many_forms(void **state) {
    (void)state;
    static const struct {
        const char *value;
        bool masks, zeroes;
        double scatter, direct;
    } cases[] = {{"off", .masks = false},
                 {"0", .masks = false},
                 {"{}", .masks = false},
                 {"null", .masks = false},
                 {"2e-3", false, true, 2e-3, 2e-3},
                 {"{mask: true}", true, false, 1e-4, 1e-2},
                 {"{mode: neginf, use_error: true}", true, false, 1e-4, 1e-2},
                 {"{mask: false}", false, true, 1e-4, 1e-2},
                 {"{direct: 0.5}", false, true, 1e-4, 0.5}};
    for (size_t i = 0; i < 2 * RFNN_COUNT(cases); i++) {
        assert_ok(load(rfnn_arena_format(test_arena(), "augmentations: {mc_floor_cut: %s}",
                                         cases[i / 2].value)));
        json_t *tree;
        assert_ok(rfnn_train_config_to_tree(&config, &tree, &error));
        if (i % 2) /* as a run's record is read back */
            assert_ok(rfnn_train_config_from_tree(tree, test_arena(), &config, &error));
        json_decref(tree);
        const rfnn_floor_cut *cut = &config.augment.floor_cut;
        assert_true(rfnn_floor_cut_masks(cut) == cases[i / 2].masks &&
                    rfnn_floor_cut_zeroes(cut) == cases[i / 2].zeroes);
        assert_true(cut->scatter == cases[i / 2].scatter && cut->direct == cases[i / 2].direct);
    }
}

static void some_defaults_follow_the_sampler(void **state) {
    (void)state;
    const rfnn_sampler *sampler = &config.augment.sampler;
    assert_ok(load("augmentations: {importance_sampling: {method: roi}}"));
    assert_true(sampler->limits.scatter_lo == 5e-5 && sampler->field_multiplier == 3);
    assert_ok(load("augmentations: {importance_sampling: {method: roi_full, end_epoch: 0}}"));
    assert_true(sampler->limits.scatter_lo == 1e-4 && sampler->field_multiplier == 2 &&
                sampler->end_epoch == 0);
}

static void what_would_not_be_honoured_is_refused(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {"training: {logger: tensorboard}", "training.logger: must be wandb or mlflow"},
        {"training: {weight_ema_decay: 1}", "below 1"},
        {"augmentations: {mc_floor_cut: true}", "mc_floor_cut: must be a number"},
        {"augmentations: {mc_floor_cut: {masks: true}}",
         "the nearest is augmentations.mc_floor_cut.mask"},
        {"augmentations: {importance_sampling: {method: random}}",
         "must be error, roi or roi_full"},
        {"augmentations: {multi_resolution: {scales: [1, 100]}}", "at most 4"},
        {"training: {max_fields: 3}", "the nearest is dataset.max_fields"},
        {"epochs: 3", "the nearest is training.epochs"},
        {"training: {effective_batch_size: 8}", "less than the batch_size of 32"},
        {"training: {run_name: a/b}", "cannot name a folder"},
        {"training: {run_name: 'a\\b'}", "cannot name a folder"},
        {"training: {run_name: ..}", "cannot name a folder"},
        {"training: {run_name: ''}", "must be text"},
    };
    for (size_t i = 0; i < RFNN_COUNT(cases); i++)
        assert_refused(load(cases[i][0]), cases[i][1]);
}

static void a_saved_config_keeps_counts_and_fractions_apart(void **state) {
    (void)state;
    assert_ok(load("training: {limit_train_batches: 1, limit_val_batches: 1.0, "
                   "spectrum_loss_weight: 0}"));
    json_t *tree;
    assert_ok(rfnn_train_config_to_tree(&config, &tree, &error));
    assert_ok(rfnn_document_save_json(scratch_path("saved.json"), tree, &error));
    json_decref(tree);
    assert_ok(rfnn_document_load_json(scratch_path("saved.json"), &tree, &error));
    rfnn_train_config again;
    assert_ok(rfnn_train_config_from_tree(tree, test_arena(), &again, &error));
    json_decref(tree);
    assert_true(again.spectrum_loss_weight == 0 && isnan(again.cache_ram_gb));
    assert_int_equal(rfnn_train_config_batches(again.limit_train_batches, 9), 1);
    assert_int_equal(rfnn_train_config_batches(again.limit_val_batches, 9), 9);
    assert_int_equal(rfnn_train_config_batches((rfnn_share){0}, 9), 9);
    assert_int_equal(rfnn_train_config_batches((rfnn_share){.count = 20}, 9), 9);
    assert_int_equal(rfnn_train_config_batches((rfnn_share){.fraction = 0.01}, 9), 1);
    assert_int_equal(rfnn_train_config_batches((rfnn_share){.fraction = 0.29}, 100), 29);
}

static void the_reference_page_is_current(void **state) {
    (void)state;
    assert_docs_current("docs/reference/configuration.md", "training keys",
                        rfnn_settings_markdown(&rfnn_train_settings, "", test_arena()));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_defaults_need_no_file),
        cmocka_unit_test(the_reference_recipe_loads),
        cmocka_unit_test(the_model_is_sought_here_first_and_the_definition_only_beside),
        cmocka_unit_test(the_logger_section_wins_over_the_flat_form),
        cmocka_unit_test(an_address_is_saved_and_quoted_without_its_credentials),
        cmocka_unit_test(the_floor_cut_has_many_forms),
        cmocka_unit_test(some_defaults_follow_the_sampler),
        cmocka_unit_test(what_would_not_be_honoured_is_refused),
        cmocka_unit_test(a_saved_config_keeps_counts_and_fractions_apart),
        cmocka_unit_test(the_reference_page_is_current),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
