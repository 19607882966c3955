#include "beams.h"

#include <string.h>

enum {
    DIRECTION,
    DISTANCE,
    ROLL,
    LAO,
    CRANIAL,
    TRANSLATION,
    RECTANGLE, /* these three are in the order of rfnn_collimation */
    CONE,
    ELLIPSOID,
    SPECTRUM,
    INPUTS,
    BEAM_MEMBERS,
    PHOTONS = BEAM_MEMBERS,
    FIRST_EDGE,
    BIN_WIDTH,
    NAME_COUNT
};

static const char *const texts[NAME_COUNT] = {
    "direction",     "distance_m",  "roll_deg",      "lao_deg",       "cranial_deg",
    "translation_m", "rectangle_m", "cone_deg",      "ellipsoid_deg", "spectrum",
    "inputs",        "photons",     "first_edge_ev", "bin_width_ev"};
static PyObject *names[NAME_COUNT];

typedef struct packing {
    PyObject *kept;                  /* a list of all that the exposures point into */
    PyObject *members[BEAM_MEMBERS]; /* of the beam in hand */
    PyObject *last_spectrum;         /* which the next beam is likely to share */
    rfnn_spectrum spectrum;
} packing;

static bool refuse(const char *message) {
    PyObject *errors = PyImport_ImportModule("radfield3dnn.errors");
    PyObject *kind = errors ? PyObject_GetAttrString(errors, "SettingsError") : NULL;
    if (kind)
        PyErr_SetString(kind, message);
    Py_XDECREF(kind);
    Py_XDECREF(errors);
    return false;
}

/* Takes over the reference, which may be the NULL of a failure. */
static bool keep(packing *p, PyObject *object) {
    const bool is_kept = object && PyList_Append(p->kept, object) == 0;
    Py_XDECREF(object);
    return is_kept;
}

static bool read_plain(PyObject *given, int count, float *values) {
    const bool is_list = PyList_Check(given), is_row = is_list || PyTuple_Check(given);
    if (is_row ? PyObject_Length(given) != count : count != 1)
        return false;
    for (int i = 0; i < count; i++) {
        PyObject *item = !is_row ? given : (is_list ? PyList_GetItem : PyTuple_GetItem)(given, i);
        if (!PyFloat_Check(item) && !PyLong_Check(item))
            return false;
        values[i] = (float)PyFloat_AsDouble(item);
    }
    return true;
}

/* Arrays and mistakes are left to the package's `numbers`. */
static bool read_numbers(PyObject *given, const char *name, int count, float *values) {
    if (!read_plain(given, count, values)) {
        PyObject *module = PyImport_ImportModule("radfield3dnn.beams");
        PyObject *plain =
            module ? PyObject_CallMethod(module, "numbers", "Ois", given, count, name) : NULL;
        if (plain)
            read_plain(plain, count, values);
        Py_XDECREF(plain);
        Py_XDECREF(module);
    }
    return !PyErr_Occurred();
}

static bool has(const packing *p, int member) {
    return p->members[member] != Py_None;
}

static bool read_member(const packing *p, int member, int count, float *values) {
    return !has(p, member) || read_numbers(p->members[member], texts[member], count, values);
}

static bool read_direction(const packing *p, rfnn_beam *beam) {
    if (!has(p, LAO) && !has(p, CRANIAL))
        return read_member(p, DIRECTION, 3, beam->direction) &&
               read_member(p, ROLL, 1, &beam->roll_deg);
    if (has(p, DIRECTION) || has(p, ROLL))
        return refuse("with lao_deg or cranial_deg, set direction and roll_deg to None");
    float lao_deg = 0, cranial_deg = 0;
    if (!read_member(p, LAO, 1, &lao_deg) || !read_member(p, CRANIAL, 1, &cranial_deg))
        return false;
    rfnn_beam_set_c_arm(beam, lao_deg, cranial_deg);
    return true;
}

static bool read_opening(const packing *p, rfnn_beam *beam) {
    for (int shape = RECTANGLE; shape <= ELLIPSOID; shape++) {
        if (!has(p, shape))
            continue;
        if (beam->collimation)
            return refuse("a beam has one shape: a cone, a rectangle or an ellipsoid");
        beam->collimation = RFNN_COLLIMATION_RECTANGLE + shape - RECTANGLE;
        if (!read_member(p, shape, shape == CONE ? 1 : 2, beam->opening))
            return false;
    }
    return true;
}

static bool read_attribute(PyObject *owner, int name, float *value) {
    PyObject *given = PyObject_GetAttr(owner, names[name]);
    const bool read = given && read_numbers(given, texts[name], 1, value);
    Py_XDECREF(given);
    return read;
}

/* A Spectrum's photons are one row of float32, which is used in place. */
static bool read_spectrum(packing *p, PyObject *spectrum) {
    PyObject *photons = PyObject_GetAttr(spectrum, names[PHOTONS]);
    if (!photons) {
        PyErr_SetString(PyExc_TypeError, "a beam's spectrum is a Spectrum, such as "
                                         "Spectrum.from_arrays(energies_ev, photons)");
        return false;
    }
    Py_buffer view;
    if (!keep(p, photons) || PyObject_GetBuffer(photons, &view, PyBUF_SIMPLE) != 0)
        return false;
    p->spectrum.photons = view.buf;
    p->spectrum.bins = (int)Py_MIN(view.len / (Py_ssize_t)sizeof(float), INT_MAX);
    PyBuffer_Release(&view);
    p->last_spectrum = spectrum;
    return PyList_Append(p->kept, spectrum) == 0 &&
           read_attribute(spectrum, FIRST_EDGE, &p->spectrum.first_edge_ev) &&
           read_attribute(spectrum, BIN_WIDTH, &p->spectrum.bin_width_ev);
}

/* `items` is a list of pairs of a name and a value, which is kept. */
static bool set_inputs(PyObject *items, rfnn_beam *beam, rfnn_named_value *room) {
    for (Py_ssize_t i = 0; i < PyList_Size(items); i++) {
        const char *name;
        double value;
        rfnn_error error;
        if (!PyArg_ParseTuple(PyList_GetItem(items, i), "sd;inputs maps names to numbers", &name,
                              &value))
            return false;
        if (!rfnn_beam_set(beam, name, value, room, &error))
            return refuse(error.message);
    }
    return true;
}

static bool read_inputs(packing *p, PyObject *shared_items, rfnn_beam *beam) {
    rfnn_named_value room[RFNN_MAX_SCENE_INPUTS];
    PyObject *items = PyMapping_Items(p->members[INPUTS]);
    if (!keep(p, items) || !set_inputs(items, beam, room) ||
        (shared_items && !set_inputs(shared_items, beam, room)))
        return false;
    if (!beam->value_count)
        return true;
    PyObject *values = PyByteArray_FromStringAndSize(
        (const char *)room, (Py_ssize_t)(beam->value_count * sizeof *room));
    beam->values = values ? (const void *)PyByteArray_AsString(values) : NULL;
    return keep(p, values);
}

static bool read_members(packing *p, PyObject *shared_items, rfnn_beam *beam) {
    PyObject *spectrum = p->members[SPECTRUM];
    if (has(p, SPECTRUM) && spectrum != p->last_spectrum && !read_spectrum(p, spectrum))
        return false;
    if (has(p, SPECTRUM))
        beam->spectrum = p->spectrum;
    beam->has_translation = has(p, TRANSLATION);
    return read_direction(p, beam) && read_member(p, DISTANCE, 1, &beam->distance_m) &&
           read_opening(p, beam) && read_member(p, TRANSLATION, 3, beam->translation_m) &&
           read_inputs(p, shared_items, beam);
}

static bool read_beam(packing *p, PyObject *given, PyObject *shared_items, rfnn_beam *beam) {
    int found = 0;
    while (found < BEAM_MEMBERS && (p->members[found] = PyObject_GetAttr(given, names[found])))
        found++;
    if (found < BEAM_MEMBERS)
        PyErr_Format(PyExc_TypeError, "a Beam is needed, not %S", (PyObject *)Py_TYPE(given));
    const bool read = found == BEAM_MEMBERS && read_members(p, shared_items, beam);
    while (found)
        Py_DECREF(p->members[--found]);
    return read;
}

static bool fill(packing *p, PyObject *beams, PyObject *daps, PyObject *shared_items) {
    const Py_ssize_t count = PyTuple_Size(beams);
    const size_t bytes = sizeof(rfnn_procedure) + (size_t)count * sizeof(rfnn_exposure);
    PyObject *block = PyByteArray_FromStringAndSize(NULL, (Py_ssize_t)bytes);
    if (!keep(p, block) || PyList_Append(p->kept, shared_items) != 0)
        return false;
    rfnn_procedure *procedure = memset(PyByteArray_AsString(block), 0, bytes);
    rfnn_exposure *exposures = (void *)(procedure + 1);
    *procedure = (rfnn_procedure){.exposures = exposures, .count = (size_t)count};
    for (Py_ssize_t i = 0; i < count; i++) {
        PyObject *dap = PyTuple_GetItem(daps, i);
        exposures[i].dap_gy_cm2 = dap ? PyFloat_AsDouble(dap) : 0;
        if (PyErr_Occurred() ||
            !read_beam(p, PyTuple_GetItem(beams, i), shared_items, &exposures[i].beam))
            return false;
    }
    return true;
}

PyObject *rfnn_py_pack(PyObject *module, PyObject *arguments) {
    (void)module;
    PyObject *beams, *daps, *shared_items;
    if (!PyArg_ParseTuple(arguments, "O!O!O!", &PyTuple_Type, &beams, &PyTuple_Type, &daps,
                          &PyList_Type, &shared_items))
        return NULL;
    packing p = {.kept = PyList_New(0)};
    if (p.kept && !fill(&p, beams, daps, shared_items))
        Py_CLEAR(p.kept);
    return p.kept;
}

PyObject *rfnn_py_read_beam(PyObject *given, rfnn_beam *beam) {
    packing p = {.kept = PyList_New(0)};
    if (p.kept && !read_beam(&p, given, NULL, beam))
        Py_CLEAR(p.kept);
    return p.kept;
}

bool rfnn_py_prepare_beams(void) {
    for (int i = 0; i < NAME_COUNT; i++)
        if (!(names[i] = PyUnicode_InternFromString(texts[i])))
            return false;
    return true;
}
