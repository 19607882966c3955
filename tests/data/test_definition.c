#include "support/support.h"

#include "data/statistics.h"

#include <string.h>

/* Single quotes stand for double ones. */
static bool read_text(const char *parameter, const char *objects, rfnn_ranges *ranges,
                      rfnn_error *error) {
    char *text = rfnn_arena_format(
        test_arena(), "{'Parameters': [%s], 'GeometryTransformations': {%s}}", parameter, objects);
    for (char *quote = text; (quote = strchr(quote, '\''));)
        *quote = '"';
    return rfnn_definition_read_ranges(scratch_text("definition.json", text), ranges, error);
}

static void an_opening_is_read_in_every_form(void **state) {
    (void)state;
    rfnn_error error;
    const struct {
        const char *form;
        rfnn_interval expected[2];
    } cases[] = {
        {"'value': 8", {{8, 8}}},
        {"'value': '8.5'", {{8.5f, 8.5f}}},
        {"'values': [9, 5, 7]", {{5, 9}}},
        {"'range': [5, 9.5]", {{5, 9.5f}}},
        {"'value': '0.25  0.5'", {{0.25f, 0.25f}, {0.5f, 0.5f}}},
        {"'value': [1, 2]", {{1, 1}, {2, 2}}},
        {"'value': ['1', '2']", {{1, 1}, {2, 2}}},
        {"'values': ['1 4', [3, 2]]", {{1, 3}, {2, 4}}},
        {"'range': [[1, 2], [3, 4]]", {{1, 3}, {2, 4}}},
    };
    for (size_t i = 0; i < RFNN_COUNT(cases); i++) {
        rfnn_ranges ranges = {.distance_m = {1, 2}};
        assert_ok(read_text(
            rfnn_arena_format(test_arena(), "{'name': 'source_opening_angle', %s}", cases[i].form),
            "", &ranges, &error));
        assert_memory_equal(ranges.opening, cases[i].expected, sizeof ranges.opening);
        assert_near(ranges.distance_m.max, 2, 0);
    }
}

static void the_patient_or_the_only_moved_object_gives_the_translation(void **state) {
    (void)state;
    rfnn_error error;
    const char *objects[] = {
        "'table': {'Scale': {'X': 2}}, 'body': {'Translation': {'X': [-1, 2], 'Z': 3}}",
        "'table': {'Translation': {'Y': 9}}, 'patient': {'Translation': {'X': [-1, 2], 'Z': 3}}"};
    const rfnn_interval expected[] = {{-1, 2}, {0, 0}, {3, 3}};
    for (size_t i = 0; i < RFNN_COUNT(objects); i++) {
        rfnn_ranges ranges = {0};
        assert_ok(read_text("", objects[i], &ranges, &error));
        assert_memory_equal(ranges.translation_m, expected, sizeof expected);
    }
}

static void parameter_sets_give_the_span_of_their_values(void **state) {
    (void)state;
    rfnn_error error;
    rfnn_ranges ranges = {0};
    const char *path = scratch_text(
        "sets.json", "{\"ParameterSets\": [[{\"name\": \"source_distance\", \"value\": 2}],"
                     "[{\"name\": \"source_distance\", \"value\": 1.5}]]}");
    assert_ok(rfnn_definition_read_ranges(path, &ranges, &error));
    assert_true(ranges.distance_m.min == 1.5F && ranges.distance_m.max == 2);
}

static void bad_definitions_are_refused_and_change_nothing(void **state) {
    (void)state;
    rfnn_error error;
    const char *cases[][3] = {
        {"{'name': 'source_distance'}", "", "definition.json: parameter \"source_distance\""},
        {"{'name': 'source_distance', 'range': [1]}", "", "needs one of"},
        {"{'name': 'source_distance', 'values': []}", "", "needs one of"},
        {"{'name': 'source_distance', 'value': [1, 2]}", "", "must be a number"},
        {"{'name': 'source_distance', 'range': [1, 1e99]}", "", "must be a number"},
        {"{'name': 'source_opening_angle', 'values': [1, [1, 2]]}", "", "pair"},
        {"{'name': 'source_opening_angle', 'value': '1 2 3'}", "", "pair"},
        {"{'value': 1}", "", "name: is missing"},
        {"{", "", "not valid JSON"},
        {"", "'a': {'Translation': {}}, 'b': {'Translation': {}}", "several objects"},
        {"", "'a': {'Translation': {'X': 1, 'Y': [1, 2, 3]}}", "Translation.Y must be"},
    };
    for (size_t i = 0; i < RFNN_COUNT(cases); i++) {
        const rfnn_ranges before = {0};
        rfnn_ranges ranges = before;
        assert_refused(read_text(cases[i][0], cases[i][1], &ranges, &error), cases[i][2]);
        assert_memory_equal(&ranges, &before, sizeof ranges);
    }
}

static void a_generators_definition_is_read(void **state) {
    (void)state;
    rfnn_error error;
    rfnn_ranges ranges = {0};
    assert_ok(rfnn_definition_read_ranges(shared_path("reference/moved/definition.json"), &ranges,
                                          &error));
    const rfnn_ranges expected = {.distance_m = {0.55f, 0.75f},
                                  .opening = {{0.08f, 0.2f}, {0.08f, 0.2f}},
                                  .translation_m = {{-0.1f, 0.1f}, {-0.15f, 0.15f}}};
    assert_memory_equal(&ranges, &expected, sizeof ranges);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_opening_is_read_in_every_form),
        cmocka_unit_test(the_patient_or_the_only_moved_object_gives_the_translation),
        cmocka_unit_test(parameter_sets_give_the_span_of_their_values),
        cmocka_unit_test(bad_definitions_are_refused_and_change_nothing),
        cmocka_unit_test(a_generators_definition_is_read),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
