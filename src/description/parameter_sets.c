/* The generator's "ParameterSets": a list for each field, of the values that it is made with. */
#include "description/definition.h"

#include "config/document.h"

#include <string.h>
#include <strings.h>

#define REFUSE(...) RFNN_FAIL(error, RFNN_ERROR_ARGUMENT, __VA_ARGS__)

static rfnn_set_column *find_column(rfnn_parameter_sets *sets, const char *name, rfnn_arena *arena,
                                    rfnn_error *error) {
    for (size_t i = 0; i < sets->column_count; i++)
        if (!strcasecmp(name, sets->columns[i].name))
            return &sets->columns[i];
    if (sets->column_count == RFNN_DEFINITION_MAX_ENTRIES) {
        (void)REFUSE("the sets may have %d names: remove some", RFNN_DEFINITION_MAX_ENTRIES);
        return NULL;
    }
    rfnn_set_column *column = &sets->columns[sets->column_count++];
    *column = (rfnn_set_column){.name = name, .of_set = RFNN_NEW(arena, uint32_t, sets->count)};
    const bool made = (column->of_set || RFNN_FAIL_MEMORY(error)) &&
                      rfnn_document_keep(column->values = json_array(), arena, error) &&
                      rfnn_document_keep(column->texts = json_object(), arena, error);
    return made ? column : NULL;
}

/* A text is listed once, since it may name a mesh or a spectrum that then is loaded once. */
static bool add_value(rfnn_set_column *column, size_t set, json_t *value, rfnn_error *error) {
    const char *text = json_string_value(value);
    if (text && (column->of_set[set] = json_integer_value(json_object_get(column->texts, text))))
        return true;
    column->of_set[set] = json_array_size(column->values) + 1;
    return (json_array_append(column->values, value) == 0 &&
            (!text ||
             json_object_set_new(column->texts, text, json_integer(column->of_set[set])) == 0)) ||
           RFNN_FAIL_MEMORY(error);
}

static bool read_set(json_t *list, size_t set, rfnn_arena *arena, rfnn_parameter_sets *sets,
                     rfnn_error *error) {
    if (!json_is_array(list))
        return REFUSE("it must be a list of parameters");
    for (size_t i = 0; i < json_array_size(list); i++) {
        const char *name;
        json_t *value;
        if (json_unpack(json_array_get(list, i), "{ss so!}", "name", &name, "value", &value) != 0)
            return REFUSE("each parameter of a set has a \"name\" and a \"value\", and no other "
                          "key; put what is drawn in \"Parameters\"");
        rfnn_set_column *column = find_column(sets, name, arena, error);
        if (column && column->of_set[set])
            return REFUSE("parameter \"%s\" is given twice: remove one", name);
        if (!column || !add_value(column, set, value, error))
            return false;
    }
    return true;
}

bool rfnn_parameter_sets_read(json_t *json, rfnn_arena *arena, rfnn_parameter_sets *sets,
                              rfnn_error *error) {
    *sets = (rfnn_parameter_sets){.count = json_array_size(json)};
    if (sets->count < 1 || sets->count > RFNN_DEFINITION_MAX_SETS)
        return REFUSE("\"ParameterSets\" must be a list of 1 to %d sets", RFNN_DEFINITION_MAX_SETS);
    if (!(sets->columns = RFNN_NEW(arena, rfnn_set_column, RFNN_DEFINITION_MAX_ENTRIES)))
        return RFNN_FAIL_MEMORY(error);
    for (size_t set = 0; set < sets->count; set++)
        if (!read_set(json_array_get(json, set), set, arena, sets, error))
            return RFNN_FAIL_IN(error, "ParameterSets: the set of field %zu", set);
    return true;
}

bool rfnn_set_column_apply(const rfnn_set_column *column, size_t set_count,
                           const rfnn_distribution *common, rfnn_arena *arena,
                           rfnn_distribution *listed, rfnn_error *error) {
    uint32_t *indices = RFNN_NEW(arena, uint32_t, set_count);
    rfnn_definition_value *values = RFNN_NEW(arena, rfnn_definition_value, listed->count + 1);
    if (!indices || !values)
        return RFNN_FAIL_MEMORY(error);
    memcpy(values, listed->values, listed->count * sizeof *values);
    bool uses_common = false;
    for (size_t set = 0; set < set_count; set++) {
        const bool is_left_out = !column->of_set[set];
        if (is_left_out && (common->count != 1 || common->width != listed->width))
            return REFUSE("ParameterSets: the set of field %zu lacks \"%s\", which others have: "
                          "add it there, or give it one such \"value\" in \"Parameters\"",
                          set, column->name);
        indices[set] = is_left_out ? listed->count : column->of_set[set] - 1;
        uses_common |= is_left_out;
    }
    if (uses_common)
        values[listed->count++] = common->values[0];
    listed->values = values;
    listed->of_field = indices;
    return true;
}
