/* Tube spectra and absorption coefficients from text files. docs/reference/tables.md lists the
 * layouts. A path may be that of a pipe, or "-" for standard input. */
#ifndef RFNN_TABLES_H
#define RFNN_TABLES_H

#include "rfnn/beam.h"

RFNN_BEGIN_DECLS

typedef enum rfnn_energy_unit {
    RFNN_ENERGY_FROM_FILE, /* from its header, or else from the size of its energies */
    RFNN_ENERGY_EV,
    RFNN_ENERGY_KEV,
    RFNN_ENERGY_MEV
} rfnn_energy_unit;

/* "eV", "keV" or "MeV", in any letter case. */
bool rfnn_energy_unit_parse(const char *name, rfnn_energy_unit *unit, rfnn_error *error);

typedef struct rfnn_spectrum_file_options {
    rfnn_energy_unit unit; /* messages call it --spectrum_unit */
    int column;            /* of the photon counts, from 1; messages call it --spectrum_column */
    rfnn_allocator allocator;
} rfnn_spectrum_file_options;

typedef struct rfnn_spectrum_file {
    rfnn_spectrum spectrum; /* its photons sum to 1 */
    const char *note;       /* what had to be assumed, to show to the user; NULL if nothing */
} rfnn_spectrum_file;

/* Gives the file's photon counts on even bins in eV. Where the unit or the column cannot be told
 * from the file, it fails and names the option that settles it. */
bool rfnn_spectrum_file_read(const char *path, const rfnn_spectrum_file_options *options,
                             rfnn_spectrum_file **file, rfnn_error *error);
void rfnn_spectrum_file_free(rfnn_spectrum_file *file); /* accepts NULL */

/* The columns of such a file. The bins may be uneven, and a single centre is a line. */
typedef struct rfnn_spectrum_columns {
    const double *energies_ev; /* ascending: the [bins] centres or, with `has_edges`, [bins + 1] */
    const double *photons;     /* [bins] */
    size_t bins;
    bool has_edges;
    bool per_energy; /* the photons are for each unit of energy, and not for each bin */
    rfnn_allocator allocator;
} rfnn_spectrum_columns;

/* Gives what reading them from a file would, for rfnn_spectrum_file_free. */
bool rfnn_spectrum_from_columns(const rfnn_spectrum_columns *columns, rfnn_spectrum_file **file,
                                rfnn_error *error);

typedef struct rfnn_coefficient_file_options {
    rfnn_allocator allocator;
} rfnn_coefficient_file_options;

/* Mass energy-absorption coefficients. They span at least 20 to 100 keV. */
typedef struct rfnn_coefficient_file {
    const double *energy_ev;   /* [rows], positive and ascending; an absorption edge comes twice */
    const double *mu_en_cm2_g; /* [rows], positive */
    int rows;
} rfnn_coefficient_file;

/* Reads air's table, for the option `air`. One that is not as above, or is more than 15 % from
 * NIST's for air between 10 and 150 keV, gives RFNN_ERROR_FORMAT. */
bool rfnn_coefficient_file_read(const char *path, const rfnn_coefficient_file_options *options,
                                rfnn_coefficient_file **file, rfnn_error *error);
void rfnn_coefficient_file_free(rfnn_coefficient_file *file); /* accepts NULL */

RFNN_END_DECLS
#endif
