#include "rfnn/tables.h"

#include "formats/tables/table.h"

#include <stdlib.h>

enum { FINE_BINS = 4096 };

/* Where a spectrum may end. The span is no more than a factor of 1000, so a wrong unit shows. */
static const double lowest_end_ev = 1e3, highest_end_ev = 1e6;
/* The lowest end of a tube's spectrum, from which the unit of a file that names none is told. */
static const double lowest_tube_ev = 20e3;
/* How far an edge may lie from an even grid, in bins: energies are printed with few digits. */
static const double even_tolerance = 0.02;
static const double widest_line_ev = 1e3, thinnest_fine_bins = 1e-3;

/* Energies are in eV. */
typedef struct bin {
    double energy, width; /* as the row states them; the width is NaN if it does not */
    double low, high;
    double photons; /* the row's value, until it is converted */
    double tilt;    /* the density at `high` less that at `low`, over their sum */
    int line;
} bin;

typedef struct spectrum {
    rfnn_spectrum_layout layout;
    bin *bins;
    size_t count;
} spectrum;

bool rfnn_energy_unit_parse(const char *name, rfnn_energy_unit *unit, rfnn_error *error) {
    const char *rest = name;
    const double unit_ev = rfnn_consume_unit(&rest, RFNN_QUANTITY_EV);
    if (!unit_ev || *rest)
        return RFNN_FAIL(error, RFNN_ERROR_ARGUMENT,
                         "\"%s\" is not an energy unit; use eV, keV or MeV", name);
    *unit = unit_ev == 1 ? RFNN_ENERGY_EV : unit_ev == 1e3 ? RFNN_ENERGY_KEV : RFNN_ENERGY_MEV;
    return true;
}

static double energy_at(const rfnn_table *t, size_t row, size_t column) {
    return t->columns == 1 ? (double)row + 1 : rfnn_table_at(t, row, column);
}

static bool choose_unit(rfnn_reader *r, rfnn_energy_unit wanted, rfnn_spectrum_layout *l) {
    double end = 0, lowest_ev = lowest_end_ev;
    for (size_t row = 0; row < l->table.rows; row++)
        end = fmax(end, energy_at(&l->table, row, l->energy_column));
    if (wanted && l->table.columns > 1)
        l->unit_ev = wanted == RFNN_ENERGY_EV ? 1 : wanted == RFNN_ENERGY_KEV ? 1e3 : 1e6;
    if (!l->unit_ev) {
        lowest_ev = lowest_tube_ev;
        l->unit_ev = end >= lowest_ev ? 1 : end * 1e3 >= lowest_ev ? 1e3 : 1e6;
        rfnn_note(r, rfnn_text(r, "it names no unit, so its energies are taken as %s",
                               rfnn_energy_unit_name(l->unit_ev)));
    }
    return (end * l->unit_ev >= lowest_ev && end * l->unit_ev <= highest_end_ev) ||
           RFNN_REFUSE(r,
                       "column %zu ends at %g %s, not between %g keV and 1 MeV; pass "
                       "--spectrum_unit if that unit is wrong",
                       l->energy_column + 1, end, rfnn_energy_unit_name(l->unit_ev),
                       lowest_ev / 1e3);
}

static bool read_bins(rfnn_reader *r, spectrum *s) {
    const rfnn_spectrum_layout *l = &s->layout;
    const rfnn_table *t = &l->table;
    s->bins = RFNN_NEW(&r->scratch, bin, t->rows);
    for (; s->bins && s->count < t->rows; s->count++) {
        bin *b = &s->bins[s->count];
        b->energy = energy_at(t, s->count, l->energy_column) * l->unit_ev;
        const double upper = energy_at(t, s->count, l->upper_column) * l->unit_ev;
        b->width = l->upper_column == l->energy_column ? NAN : upper - b->energy;
        b->photons = rfnn_table_at(t, s->count, l->value_column);
        b->line = t->lines[s->count];
    }
    return s->bins || RFNN_FAIL_MEMORY(r->error);
}

/* MC-GPU and penEasy end a list in eV with a negative weight. With photons below that row it may
 * as well be noise in a measurement, so only a file named as theirs is then believed. */
static bool find_closing_row(rfnn_reader *r, spectrum *s) {
    rfnn_spectrum_layout *l = &s->layout;
    size_t end = 0;
    while (end < s->count && s->bins[end].photons >= 0)
        end++;
    if (end == s->count)
        return true;
    bool photons_below = false;
    for (size_t i = end; i < s->count; i++)
        photons_below |= s->bins[i].photons > 0;
    const char *extension = strrchr(r->path, '.');
    const bin *closing = &s->bins[end];
    if (l->unit_ev != 1 || l->adds_repeats || l->energies > LOWER_EDGE || end == 0 ||
        !isnan(closing->width) || closing->energy <= closing[-1].energy ||
        (photons_below && !(extension && strcmp(extension, ".spc") == 0)))
        return RFNN_REFUSE(r, "line %d: the photon count is negative; set it to 0 if it is noise",
                           closing->line);
    s->count = end;
    s->bins[end - 1].width = closing->energy - closing[-1].energy;
    l->energies = LOWER_EDGE;
    l->values = l->values ? l->values : PER_BIN;
    l->any_order = false;
    rfnn_note(r, "as in MC-GPU, a negative weight ends the list, whose energies are lower edges");
    return true;
}

static int by_energy(const void *left, const void *right) {
    const bin *a = left, *b = right;
    return a->energy != b->energy ? (a->energy > b->energy ? 1 : -1) : a->line - b->line;
}

/* A column that no header vouches for must be in order, or it may not hold energies at all. */
static bool sort_rows(rfnn_reader *r, spectrum *s) {
    const rfnn_spectrum_layout *l = &s->layout;
    bin *bins = s->bins;
    const bool rising = bins[s->count - 1].energy >= bins[0].energy;
    for (size_t i = 1; !l->any_order && i < s->count; i++)
        if ((bins[i].energy >= bins[i - 1].energy) != rising)
            return RFNN_REFUSE(r,
                               "line %d: column %zu is out of order; sort the rows, or title the "
                               "energies \"Energy (keV)\"",
                               bins[i].line, l->energy_column + 1);
    qsort(bins, s->count, sizeof *bins, by_energy);
    size_t kept = 1;
    for (size_t i = 1; i < s->count; i++) {
        if (bins[i].energy != bins[kept - 1].energy)
            bins[kept++] = bins[i];
        else if (l->adds_repeats)
            bins[kept - 1].photons += bins[i].photons;
        else
            return RFNN_REFUSE(r, "line %d: repeats the energy of line %d; keep one row per energy",
                               bins[i].line, bins[kept - 1].line);
    }
    s->count = kept;
    const bool may_be_zero = l->energies == LOWER_EDGE || l->energies == KNOT;
    return bins[0].energy > 0 || (bins[0].energy == 0 && (may_be_zero || !bins[0].photons)) ||
           RFNN_REFUSE(r, "line %d: the energy is not above 0; remove the row", bins[0].line);
}

static void place_bin(const spectrum *s, bin *b) {
    const rfnn_spectrum_layout *l = &s->layout;
    /* The steps to its neighbours. At either end both are the same, and a lone row has NaN. */
    double above = b + 1 < s->bins + s->count ? b[1].energy - b->energy : NAN;
    double below = b > s->bins ? b->energy - b[-1].energy : above;
    above = isnan(above) ? below : above;
    if (!isnan(b->width))
        below = above = b->width;
    else if (l->energies == SPECTRAL_LINE)
        below = above = fmin(fmin(below, above), widest_line_ev);
    else if (l->energies == UPPER_EDGE && b == s->bins && !isnan(l->lowest_edge))
        below = b->energy - l->lowest_edge * l->unit_ev;
    else if (l->energies == BIN_CENTRE && l->values == PER_BIN &&
             fmin(below, above) < 0.9 * fmax(below, above))
        below = above = fmin(below, above); /* so that its photons keep their mean energy */
    const bool from_energy = l->energies == LOWER_EDGE || l->energies == KNOT;
    const bool to_energy = l->energies == UPPER_EDGE;
    b->low = b->energy - (from_energy ? 0 : to_energy ? below : below / 2);
    b->high = b->energy + (to_energy ? 0 : from_energy ? above : above / 2);
}

static bool place_bins(rfnn_reader *r, spectrum *s) {
    for (bin *b = s->bins; b < s->bins + s->count; b++) {
        place_bin(s, b);
        const double width = b->high - b->low;
        if (isnan(width))
            return RFNN_REFUSE(r, "has one energy, so no bin width; add a row of 0 photons by it");
        if (width <= 0 || width > highest_end_ev ||
            (b > s->bins && b->low < b[-1].high - 0.1 * b->width))
            return RFNN_REFUSE(
                r,
                "line %d: the bin is reversed, too wide, or overlaps the one below; mend its edges",
                b->line);
    }
    s->count -= s->layout.energies == KNOT;
    for (bin *b = s->bins; s->layout.energies == KNOT && b < s->bins + s->count; b++) {
        const double sum = b->photons + b[1].photons;
        b->tilt = sum ? (b[1].photons - b->photons) / sum : 0;
        b->photons = sum / 2;
    }
    return true;
}

static bool is_even(const spectrum *s) {
    const double first = s->bins[0].low;
    const double width = (s->bins[s->count - 1].high - first) / (double)s->count;
    for (size_t i = 0; i < s->count; i++)
        if (fabs(s->bins[i].low - first - (double)i * width) > even_tolerance * width ||
            fabs(s->bins[i].high - first - (double)(i + 1) * width) > even_tolerance * width)
            return false;
    return s->layout.energies != KNOT;
}

/* Where all bins that hold photons are equally wide, per bin and per keV are the same. */
static bool convert_to_photons(rfnn_reader *r, spectrum *s, bool even, double *sum) {
    const rfnn_spectrum_layout *l = &s->layout;
    double narrowest = INFINITY, widest = 0;
    for (bin *b = s->bins; b < s->bins + s->count; b++) {
        if (!b->photons)
            continue;
        const double width = even ? 1 : b->high - b->low;
        narrowest = fmin(narrowest, width);
        widest = fmax(widest, width);
        b->photons *= l->values == PER_ENERGY ? width : 1;
        if (l->energy_fluence)
            b->photons /= l->energies == BIN_CENTRE ? b->energy : (fmax(b->low, 0) + b->high) / 2;
        *sum += b->photons;
    }
    if (l->values == PER_BIN_OR_ENERGY && widest > narrowest * (1 + 4 * even_tolerance))
        return RFNN_REFUSE(r,
                           "its bins are uneven, and its values may be per bin or per keV; add a "
                           "header such as \"keV,photons per bin\" or \"keV,photons per keV\"");
    return (*sum > 0 && isfinite(*sum)) ||
           RFNN_REFUSE(r, "the photon counts add up to %g; give a finite sum above 0", *sum);
}

/* Shares a bin's part of all photons among the fine bins that it overlaps. */
static void spread(const bin *b, double part, double first, double width, float *photons) {
    const double low = fmin(fmax((b->low - first) / width, 0), FINE_BINS - thinnest_fine_bins);
    const double high = fmin(fmax((b->high - first) / width, low + thinnest_fine_bins), FINE_BINS);
    for (size_t j = (size_t)low; (double)j < high; j++) {
        const double from = fmax(low, (double)j), to = fmin(high, (double)j + 1);
        const double slope = fmax(1 + b->tilt * (from + to - low - high) / (high - low), 0);
        photons[j] += (float)(part * slope * (to - from) / (high - low));
    }
}

static bool make_spectrum(rfnn_reader *r, spectrum *s, rfnn_spectrum *made) {
    const bool even = is_even(s);
    double sum = 0;
    if (!convert_to_photons(r, s, even, &sum))
        return false;
    const size_t bins = even ? s->count : FINE_BINS;
    const double first = even ? s->bins[0].low : fmax(s->bins[0].low, 0);
    const double width = (s->bins[s->count - 1].high - first) / (double)bins;
    float *photons = RFNN_NEW(r->arena, float, bins);
    for (size_t i = 0; photons && i < s->count; i++)
        if (even)
            photons[i] = (float)(s->bins[i].photons / sum);
        else
            spread(&s->bins[i], s->bins[i].photons / sum, first, width, photons);
    *made = (rfnn_spectrum){.photons = photons,
                            .bins = (int)bins,
                            .first_edge_ev = (float)first,
                            .bin_width_ev = (float)width};
    return photons || RFNN_FAIL_MEMORY(r->error);
}

static bool read_spectrum(rfnn_reader *r, void *result) {
    const rfnn_spectrum_file_options *options = r->options;
    rfnn_spectrum_file *file = result;
    spectrum s = {0};
    if ((unsigned)options->unit > RFNN_ENERGY_MEV)
        return RFNN_FAIL(r->error, RFNN_ERROR_ARGUMENT, "%d is not an rfnn_energy_unit",
                         options->unit);
    if (!rfnn_spectrum_layout_read(r, options->column, &s.layout) ||
        !choose_unit(r, options->unit, &s.layout) || !read_bins(r, &s) ||
        !find_closing_row(r, &s) || !sort_rows(r, &s) || !place_bins(r, &s))
        return false;
    file->note = rfnn_text_keep(r, *r->note ? rfnn_text(r, "%s: %s", r->path, r->note) : "");
    return make_spectrum(r, &s, &file->spectrum);
}

bool rfnn_spectrum_file_read(const char *path, const rfnn_spectrum_file_options *options,
                             rfnn_spectrum_file **file, rfnn_error *error) {
    const rfnn_table_format format = {RFNN_TABLE_MAX_MIB, sizeof **file, read_spectrum};
    const rfnn_spectrum_file_options chosen = options ? *options : (rfnn_spectrum_file_options){0};
    return rfnn_table_file_read(path, format, &chosen, chosen.allocator, (void *)file, error);
}

#define REFUSE_COLUMNS(...) RFNN_FAIL(error, RFNN_ERROR_ARGUMENT, __VA_ARGS__)

static bool check_columns(const rfnn_spectrum_columns *c, rfnn_error *error) {
    if (!c->bins || c->bins > RFNN_MAX_LINES)
        return REFUSE_COLUMNS("a spectrum has 1 to %d bins, not %zu", RFNN_MAX_LINES, c->bins);
    const size_t energies = c->bins + c->has_edges;
    for (size_t i = 0; i < energies; i++)
        if (!(i ? c->energies_ev[i] > c->energies_ev[i - 1] : c->energies_ev[i] >= 0))
            return REFUSE_COLUMNS("the energies must rise from 0 or more, but that of index %zu is "
                                  "%g eV",
                                  i, c->energies_ev[i]);
    for (size_t i = 0; i < c->bins; i++)
        if (!(c->photons[i] >= 0 && isfinite(c->photons[i])))
            return REFUSE_COLUMNS("bin %zu has %g photons: counts must be finite and not negative",
                                  i, c->photons[i]);
    const double end_ev = c->energies_ev[energies - 1];
    return (end_ev >= lowest_end_ev && end_ev <= highest_end_ev) ||
           REFUSE_COLUMNS("the energies end at %g eV, not between 1 keV and 1 MeV; give them in eV",
                          end_ev);
}

static bool convert_columns(rfnn_reader *r, const rfnn_spectrum_columns *c, rfnn_spectrum *made) {
    spectrum s = {.layout = {.energies = c->has_edges ? LOWER_EDGE : BIN_CENTRE,
                             .values = c->per_energy ? PER_ENERGY : PER_BIN},
                  .bins = RFNN_NEW(&r->scratch, bin, c->bins),
                  .count = c->bins};
    const double lone_width = c->bins == 1 ? widest_line_ev : NAN;
    for (size_t i = 0; s.bins && i < c->bins; i++)
        s.bins[i] =
            (bin){.energy = c->energies_ev[i],
                  .width = c->has_edges ? c->energies_ev[i + 1] - c->energies_ev[i] : lone_width,
                  .photons = c->photons[i],
                  .line = (int)i + 1};
    return (s.bins || RFNN_FAIL_MEMORY(r->error)) && place_bins(r, &s) &&
           make_spectrum(r, &s, made);
}

bool rfnn_spectrum_from_columns(const rfnn_spectrum_columns *columns, rfnn_spectrum_file **file,
                                rfnn_error *error) {
    if (!check_columns(columns, error))
        return false;
    rfnn_spectrum_file *made = rfnn_result_new(columns->allocator, sizeof *made);
    if (!made)
        return RFNN_FAIL_MEMORY(error);
    rfnn_reader r = {
        .scratch.allocator = columns->allocator, .arena = rfnn_result_arena(made), .error = error};
    const bool converted = convert_columns(&r, columns, &made->spectrum);
    rfnn_arena_release(&r.scratch);
    if (converted)
        *file = made;
    else
        rfnn_result_free(made);
    return converted;
}

void rfnn_spectrum_file_free(rfnn_spectrum_file *file) {
    rfnn_result_free(file);
}
