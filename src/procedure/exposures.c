/* Makes a procedure's exposures from the rows of a list. */
#include "procedure/exposures.h"

#include "exposure/inputs.h"
#include "rfnn/tube.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define MORE_NOTES "\nand more such notes"

bool rfnn_procedure_note(owned_procedure *p, rfnn_error *error, const char *format, ...) {
    enum { ROOM = 16 << 10, LAST_LINE = 32 };
    if (!p->note && !(p->procedure.note = p->note = RFNN_NEW(rfnn_result_arena(p), char, ROOM)))
        return RFNN_FAIL_MEMORY(error);
    char line[2048];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    const size_t used = strlen(p->note);
    p->is_note_full |= used + strlen(line) + LAST_LINE >= ROOM;
    if (!p->is_note_full)
        snprintf(p->note + used, ROOM - used, "%s%s", used ? "\n" : "", line);
    else if (!strstr(p->note, MORE_NOTES))
        snprintf(p->note + used, ROOM - used, MORE_NOTES);
    return true;
}

static int compare_texts(const char *a, const char *b) {
    return strcmp(a ? a : "", b ? b : "");
}

static int compare_spectra(const rfnn_beam_row *a, const rfnn_beam_row *b) {
    if (a->kvp != b->kvp)
        return a->kvp < b->kvp ? -1 : 1;
    const int order = compare_texts(a->filters, b->filters);
    return order ? order : compare_texts(a->spectrum_path, b->spectrum_path);
}

static int by_spectrum_and_place(const void *left, const void *right) {
    const rfnn_beam_row *const *a = left, *const *b = right;
    const int order = compare_spectra(*a, *b);
    return order ? order : (*a > *b) - (*a < *b);
}

/* Gives each row the index of the first that has its spectrum, since a tube takes milliseconds. */
static bool find_equal_spectra(const rfnn_beams_file *list, size_t *first, rfnn_arena *arena,
                               rfnn_error *error) {
    const rfnn_beam_row **sorted = RFNN_NEW(arena, const rfnn_beam_row *, list->count);
    if (!sorted)
        return RFNN_FAIL_MEMORY(error);
    for (size_t i = 0; i < list->count; i++)
        sorted[i] = &list->rows[i];
    qsort((void *)sorted, list->count, sizeof(const rfnn_beam_row *), by_spectrum_and_place);
    size_t spectra = 0;
    for (size_t i = 0; i < list->count; i++) {
        const bool is_new = i == 0 || compare_spectra(sorted[i - 1], sorted[i]) != 0;
        const size_t index = sorted[i] - list->rows;
        first[index] = is_new ? index : first[sorted[i - 1] - list->rows];
        spectra += is_new;
    }
    return spectra <= RFNN_PROCEDURE_MAX_SPECTRA ||
           RFNN_FAIL(error, RFNN_ERROR_FORMAT,
                     "%s: it has %zu different spectra, past the limit of %d; round the voltages",
                     list->name ? list->name : "the list", spectra, RFNN_PROCEDURE_MAX_SPECTRA);
}

static bool keep_spectrum(owned_procedure *p, rfnn_spectrum made, rfnn_spectrum *spectrum,
                          rfnn_error *error) {
    *spectrum = made;
    spectrum->photons =
        rfnn_arena_copy(rfnn_result_arena(p), made.photons, made.bins, sizeof(float));
    return spectrum->photons || RFNN_FAIL_MEMORY(error);
}

static bool read_spectrum(owned_procedure *p, const char *path, rfnn_spectrum *spectrum,
                          rfnn_error *error) {
    rfnn_spectrum_file *file;
    if (!rfnn_spectrum_file_read(path, &p->options.spectrum_file, &file, error))
        return false;
    const bool kept = (!file->note || rfnn_procedure_note(p, error, "%s", file->note)) &&
                      keep_spectrum(p, file->spectrum, spectrum, error);
    rfnn_spectrum_file_free(file);
    return kept;
}

static bool make_spectrum(owned_procedure *p, const rfnn_beam_row *row, rfnn_spectrum *spectrum,
                          rfnn_error *error) {
    const rfnn_beam_row *defaults = &p->options.defaults;
    const rfnn_tube_options options = {.kvp = row->kvp ? row->kvp : defaults->kvp,
                                       .anode_angle_deg = p->options.anode_angle_deg,
                                       .filters = row->filters,
                                       .allocator = p->options.allocator,
                                       .default_filters = defaults->filters,
                                       .allow_unfiltered = p->options.allow_unfiltered};
    if (row->spectrum_path)
        return read_spectrum(p, row->spectrum_path, spectrum, error);
    if (!options.kvp && !options.filters && !options.default_filters && !options.anode_angle_deg)
        return !defaults->spectrum_path ||
               read_spectrum(p, defaults->spectrum_path, spectrum, error);
    if (!options.kvp)
        return RFNN_FAIL(error, RFNN_ERROR_ARGUMENT, "the tube's voltage is missing; give --kvp");
    rfnn_tube *tube;
    if (!rfnn_tube_create(&options, &tube, error))
        return false;
    const bool kept = keep_spectrum(p, tube->spectrum, spectrum, error);
    rfnn_tube_free(tube);
    return kept;
}

bool rfnn_row_set_values(const rfnn_beam_row *row, rfnn_beam *beam, rfnn_named_value *room,
                         rfnn_error *error) {
    for (size_t i = 0; i < row->value_count; i++)
        if (!rfnn_beam_set(beam, row->values[i].name, row->values[i].value, room, error))
            return false;
    return true;
}

/* A row's direction brings its roll along, unless the defaults or the row name a roll. */
static bool make_beam(owned_procedure *p, const rfnn_beam_row *row, rfnn_beam *beam,
                      rfnn_error *error) {
    rfnn_named_value room[RFNN_MAX_SCENE_INPUTS];
    *beam = p->options.defaults.beam;
    const bool has_direction = rfnn_beam_states(&row->beam, RFNN_INPUT_DIRECTION);
    if (has_direction) {
        memcpy(beam->direction, row->beam.direction, sizeof beam->direction);
        beam->roll_deg = row->beam.roll_deg;
    }
    for (size_t i = 0; i < p->options.defaults.value_count; i++) {
        const rfnn_named_value *usual = &p->options.defaults.values[i];
        if (!(has_direction && rfnn_input_kind_of(usual->name) == RFNN_INPUT_DIRECTION) &&
            !rfnn_beam_set(beam, usual->name, usual->value, room, error))
            return false;
    }
    for (const rfnn_beam_input *own = rfnn_beam_inputs; own->name; own++)
        if (own->at != RFNN_AT_ROLL && rfnn_beam_has(&row->beam, own))
            rfnn_beam_set(beam, own->name, *rfnn_beam_member(&row->beam, own), room, NULL);
    if (!rfnn_row_set_values(row, beam, room, error))
        return false;
    if (beam->values == room)
        beam->values = rfnn_arena_copy(rfnn_result_arena(p), room, beam->value_count, sizeof *room);
    return beam->values || !beam->value_count || RFNN_FAIL_MEMORY(error);
}

/* `same` is an earlier exposure with the row's spectrum, or NULL. */
static bool make_exposure(owned_procedure *p, const rfnn_beam_row *row, const rfnn_exposure *same,
                          rfnn_exposure *exposure, rfnn_error *error) {
    const rfnn_beam_row *defaults = &p->options.defaults;
    if (!row->has_dap && !defaults->has_dap)
        return RFNN_FAIL(
            error, RFNN_ERROR_ARGUMENT,
            "it has no dose-area product; add a column such as dap_cGycm2, or give --dap");
    exposure->dap_gy_cm2 = row->has_dap ? row->dap_gy_cm2 : defaults->dap_gy_cm2;
    if (!make_beam(p, row, &exposure->beam, error))
        return false;
    if (same)
        exposure->beam.spectrum = same->beam.spectrum;
    return same || make_spectrum(p, row, &exposure->beam.spectrum, error);
}

bool rfnn_procedure_make_exposures(owned_procedure *p, rfnn_error *error) {
    const rfnn_beams_file *list = p->procedure.list;
    rfnn_exposure *exposures = RFNN_NEW(rfnn_result_arena(p), rfnn_exposure, list->count);
    size_t *first = RFNN_NEW(rfnn_result_arena(p), size_t, list->count);
    if (!exposures || !first)
        return RFNN_FAIL_MEMORY(error);
    if (!find_equal_spectra(list, first, rfnn_result_arena(p), error))
        return false;
    for (size_t i = 0; i < list->count; i++) {
        const rfnn_exposure *same = first[i] < i ? &exposures[first[i]] : NULL;
        if (!make_exposure(p, &list->rows[i], same, &exposures[i], error))
            return list->name &&
                   RFNN_FAIL_IN(error, "%s",
                                rfnn_procedure_name_exposure(&p->procedure, i, true).text);
    }
    p->procedure.exposures = exposures;
    p->procedure.count = list->count;
    return true;
}

bool rfnn_procedure_create(const rfnn_beams_file *list, const rfnn_procedure_options *options,
                           rfnn_procedure **procedure, rfnn_error *error) {
    owned_procedure *p =
        rfnn_result_new(options ? options->allocator : (rfnn_allocator){0}, sizeof *p);
    if (!p)
        return RFNN_FAIL_MEMORY(error);
    p->options = options ? *options : p->options;
    p->procedure.list = list;
    if (!rfnn_procedure_make_exposures(p, error)) {
        rfnn_procedure_free(&p->procedure);
        return false;
    }
    *procedure = &p->procedure;
    return true;
}

void rfnn_procedure_free(rfnn_procedure *procedure) {
    rfnn_result_free(procedure);
}
