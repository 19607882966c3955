/* What a definition tells of the dataset that was drawn from it. */
#include "description/definition.h"

#include <stdio.h>
#include <string.h>

rfnn_interval rfnn_distribution_span(const rfnn_distribution *distribution, int number) {
    rfnn_interval span = {0};
    for (size_t i = 0; i < distribution->count; i++) {
        const float value = (float)distribution->values[i].numbers[number];
        span.min = i ? fminf(span.min, value) : value;
        span.max = i ? fmaxf(span.max, value) : value;
    }
    return span;
}

/* A number that cannot be read may be drawn too. */
static bool is_drawn(const rfnn_distribution *number) {
    return (number->name && !number->count) ||
           rfnn_range_span(rfnn_distribution_span(number, 0)) > 0;
}

/* That named "patient", or else the first whose translation is drawn, or else the first that has
 * one. NULL if there is none. */
static const rfnn_transformation *find_patient(const rfnn_definition *definition) {
    const rfnn_transformation *drawn = NULL, *moved = NULL;
    for (size_t i = definition->transformation_count; i--;) {
        const rfnn_transformation *t = &definition->transformations[i];
        const rfnn_distribution *shift = t->pose[RFNN_SHIFT];
        if (!strcmp(t->solid, "patient"))
            return t;
        drawn = is_drawn(&shift[0]) || is_drawn(&shift[1]) || is_drawn(&shift[2]) ? t : drawn;
        moved = t->has_translation ? t : moved;
    }
    return drawn ? drawn : moved;
}

bool rfnn_definition_get_ranges(const rfnn_definition *definition, rfnn_ranges *ranges,
                                rfnn_error *error) {
    if (definition->fault.status != RFNN_OK)
        return RFNN_FAIL(error, RFNN_ERROR_FORMAT, "%s: %s", definition->path,
                         definition->fault.message);
    if (!definition->set_count && !json_is_array(json_object_get(definition->root, "Parameters")))
        return RFNN_FAIL(error, RFNN_ERROR_FORMAT,
                         "%s: it has no list \"Parameters\": give the definition that the dataset "
                         "was generated from",
                         definition->path);
    const rfnn_transformation *patient = find_patient(definition),
                              *all = definition->transformations;
    for (size_t i = 0; i < definition->transformation_count; i++)
        if (all[i].has_translation && &all[i] != patient && strcmp(patient->solid, "patient") != 0)
            return RFNN_FAIL(error, RFNN_ERROR_FORMAT,
                             "%s: \"GeometryTransformations\" translates several objects: name the "
                             "patient's \"patient\"",
                             definition->path);
    const rfnn_distribution *distance = &definition->parameters[RFNN_PARAMETER_DISTANCE];
    const rfnn_distribution *opening = &definition->parameters[RFNN_PARAMETER_OPENING];
    if (distance->name)
        ranges->distance_m = rfnn_distribution_span(distance, 0);
    for (int n = 0; n < opening->width; n++)
        ranges->opening[n] = rfnn_distribution_span(opening, n);
    for (int axis = 0; axis < 3 && patient && patient->has_translation; axis++)
        ranges->translation_m[axis] = rfnn_distribution_span(&patient->pose[RFNN_SHIFT][axis], 0);
    return true;
}

/* Whether any of the values is another name than `name`. */
static bool has_other(const rfnn_distribution *names, const char *name) {
    for (size_t i = 0; i < names->count; i++)
        if (!rfnn_same_material_name(names->values[i].text, name))
            return true;
    return false;
}

rfnn_definition_scene rfnn_definition_get_scene(const rfnn_definition *definition,
                                                bool shift_is_stated) {
    rfnn_definition_scene scene = {0};
    for (int p = RFNN_PARAMETER_GEOMETRY; p <= RFNN_PARAMETER_WORLD; p++) {
        const rfnn_distribution *names = &definition->parameters[p];
        if (names->name && (!names->count || has_other(names, names->values[0].text)))
            snprintf(scene.drawn, sizeof scene.drawn, "\"%s\"", names->name);
        if (p == RFNN_PARAMETER_WORLD && has_other(names, "Air"))
            snprintf(scene.changed, sizeof scene.changed, "\"%s\"", names->name);
    }
    const rfnn_transformation *patient = shift_is_stated ? find_patient(definition) : NULL;
    for (size_t n = 0; n < 9 * definition->transformation_count; n++) {
        const rfnn_transformation *t = &definition->transformations[n / 9];
        const size_t part = n / 3 % 3;
        const rfnn_distribution *number = &t->pose[part][n % 3];
        if (!number->name || (t == patient && part == RFNN_SHIFT))
            continue;
        snprintf(scene.changed, sizeof scene.changed, "the \"%.*s\" of \"%s\"",
                 (int)strcspn(number->name, "."), number->name, t->solid);
        if (is_drawn(number))
            memcpy(scene.drawn, scene.changed, sizeof scene.drawn);
        scene.has_rotation |= part == RFNN_TURN && (is_drawn(number) || number->values->numbers[0]);
    }
    return scene;
}
