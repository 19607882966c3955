/* Turns Beam objects into exposures. A failure sets a Python exception. */
#ifndef RFNN_PYTHON_BEAMS_H
#define RFNN_PYTHON_BEAMS_H

#include <Python.h>

#include "rfnn/procedure.h"

/* Once, before the others. */
bool rfnn_py_prepare_beams(void);

/* Fills a zeroed `beam`, and gives a new list of all that it points into. */
PyObject *rfnn_py_read_beam(PyObject *given, rfnn_beam *beam);

/* The module's function `pack`. */
PyObject *rfnn_py_pack(PyObject *module, PyObject *arguments);

#endif
