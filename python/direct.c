/* The module radfield3dnn._direct: the work that through cffi would take as long as the library's.
 *
 * A call's first argument is the bytes of a `target`. It gives None if the library fails. */
#include "beams.h"

#include "rfnn/network.h"

#include <string.h>

/* The function is that of _native, whose copy of the library made the owner. */
typedef struct target {
    union {
        bool (*run)(rfnn_network *, const float *, size_t, float *, rfnn_error *);
        bool (*predict)(rfnn_predictor *, const rfnn_procedure *, const rfnn_procedure_request *,
                        rfnn_error *);
    };
    void *owner;
    rfnn_error *error;
} target;

static PyObject *numpy_empty, *float32, *dtype_name;

static bool read_target(PyObject *const *arguments, Py_ssize_t count, int wanted, target *t) {
    if (count != wanted || PyBytes_Size(arguments[0]) != sizeof *t) {
        PyErr_Format(PyExc_TypeError, "give a target and %d more arguments", wanted - 1);
        return false;
    }
    memcpy(t, PyBytes_AsString(arguments[0]), sizeof *t);
    return true;
}

/* A new array [leading..., last], or [leading...] if `last` is NULL. */
static PyObject *new_floats(const Py_buffer *like, PyObject *last, rfnn_buffer *room) {
    const int leading = like->ndim - 1;
    PyObject *shape = PyTuple_New(leading + (last != NULL));
    if (!shape)
        return NULL;
    for (int axis = 0; axis < leading; axis++)
        PyTuple_SetItem(shape, axis, PyLong_FromSsize_t(like->shape[axis]));
    if (last)
        PyTuple_SetItem(shape, leading, Py_NewRef(last));
    PyObject *array =
        PyErr_Occurred() ? NULL : PyObject_CallFunctionObjArgs(numpy_empty, shape, float32, NULL);
    Py_DECREF(shape);
    Py_buffer view;
    if (!array || PyObject_GetBuffer(array, &view, PyBUF_WRITABLE) != 0) {
        Py_XDECREF(array);
        return NULL;
    }
    *room = (rfnn_buffer){view.buf, (size_t)view.len};
    PyBuffer_Release(&view);
    return array;
}

/* Floats [..., width] are used in place. `convert` makes them of anything else, or raises. */
static bool view_rows(PyObject *given, Py_ssize_t width, PyObject *convert, Py_buffer *view) {
    const int flags = PyBUF_C_CONTIGUOUS;
    PyObject *dtype = PyObject_GetAttr(given, dtype_name); /* quicker than the buffer's format */
    const bool is_float32 = dtype == float32;
    Py_XDECREF(dtype);
    if (is_float32 && PyObject_GetBuffer(given, view, flags) == 0) {
        if (view->ndim && view->shape[view->ndim - 1] == width &&
            (uintptr_t)view->buf % sizeof(float) == 0)
            return true;
        PyBuffer_Release(view);
    }
    PyErr_Clear();
    PyObject *rows = PyObject_CallFunctionObjArgs(convert, given, NULL);
    const bool viewed = rows && PyObject_GetBuffer(rows, view, flags) == 0;
    Py_XDECREF(rows);
    return viewed;
}

static PyObject *unless_failed(PyObject *result, bool done) {
    if (done)
        return result;
    Py_XDECREF(result);
    return PyErr_Occurred() ? NULL : Py_NewRef(Py_None);
}

static PyObject *run_network(PyObject *module, PyObject *const *arguments, Py_ssize_t count) {
    (void)module;
    enum { INPUT_WIDTH = 1, OUTPUT_WIDTH, CONVERT, INPUTS, COUNT };
    target t;
    if (!read_target(arguments, count, COUNT, &t))
        return NULL;
    const Py_ssize_t width = PyLong_AsSsize_t(arguments[INPUT_WIDTH]);
    Py_buffer inputs;
    if (!view_rows(arguments[INPUTS], width, arguments[CONVERT], &inputs))
        return NULL;
    rfnn_buffer room;
    PyObject *outputs = new_floats(&inputs, arguments[OUTPUT_WIDTH], &room);
    bool done = false;
    if (outputs) {
        const size_t samples = (size_t)(inputs.len / width) / sizeof(float);
        PyThreadState *state = PyEval_SaveThread();
        done = t.run(t.owner, inputs.buf, samples, room.data, t.error);
        PyEval_RestoreThread(state);
    }
    PyBuffer_Release(&inputs);
    return unless_failed(outputs, done);
}

/* A new dict with an array for each name of `kinds`. */
static PyObject *new_outputs(PyObject *kinds, const Py_buffer *points, PyObject *bins,
                             rfnn_buffer *outputs) {
    PyObject *arrays = PyDict_New(), *name, *number;
    for (Py_ssize_t at = 0; arrays && PyDict_Next(kinds, &at, &name, &number);) {
        const long kind = PyLong_AsLong(number);
        PyObject *array =
            new_floats(points, kind == RFNN_OUTPUT_SPECTRUM ? bins : NULL, &outputs[kind]);
        if (!array || PyDict_SetItem(arrays, name, array) != 0)
            Py_CLEAR(arrays);
        Py_XDECREF(array);
    }
    return arrays;
}

static PyObject *predict_points(PyObject *module, PyObject *const *arguments, Py_ssize_t count) {
    (void)module;
    enum { BINS = 1, BEAM, DAP, POINTS, KINDS, COUNT };
    target t;
    if (!read_target(arguments, count, COUNT, &t))
        return NULL;
    rfnn_procedure_request request = {.one_by_one = true, .per_primary = arguments[DAP] == Py_None};
    rfnn_exposure exposure = {.dap_gy_cm2 =
                                  request.per_primary ? 0 : PyFloat_AsDouble(arguments[DAP])};
    Py_buffer points;
    if (PyErr_Occurred() || PyObject_GetBuffer(arguments[POINTS], &points, PyBUF_ND) != 0)
        return NULL;
    request.positions_m = points.buf;
    request.position_count = (size_t)points.shape[0];
    PyObject *kept = rfnn_py_read_beam(arguments[BEAM], &exposure.beam);
    PyObject *arrays =
        kept ? new_outputs(arguments[KINDS], &points, arguments[BINS], request.outputs) : NULL;
    bool done = false;
    if (arrays) {
        const rfnn_procedure procedure = {.exposures = &exposure, .count = 1};
        PyThreadState *state = PyEval_SaveThread();
        done = t.predict(t.owner, &procedure, &request, t.error);
        PyEval_RestoreThread(state);
    }
    Py_XDECREF(kept);
    PyBuffer_Release(&points);
    return unless_failed(arrays, done);
}

PyMODINIT_FUNC PyInit__direct(void); // NOLINT(readability-identifier-naming)

PyMODINIT_FUNC PyInit__direct(void) { // NOLINT(readability-identifier-naming)
    static PyMethodDef methods[] = {
        {"pack", rfnn_py_pack, METH_VARARGS,
         "pack(beams, daps, items) gives a list that begins with the bytes of an rfnn_procedure, "
         "and holds all that it points to. Each beam also gets the named inputs among `items`."},
        {"run_network", (PyCFunction)(void (*)(void))run_network, METH_FASTCALL,
         "run_network(target, input_width, output_width, convert, inputs) gives the outputs."},
        {"predict_points", (PyCFunction)(void (*)(void))predict_points, METH_FASTCALL,
         "predict_points(target, bins, beam, dap, points, kinds) gives arrays by name. The points "
         "are floats [n, 3], and `kinds` maps names to an rfnn_output_kind."},
        {0}};
    static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "radfield3dnn._direct",
                                     .m_size = -1, .m_methods = methods};
    PyObject *numpy = PyImport_ImportModule("numpy");
    numpy_empty = numpy ? PyObject_GetAttrString(numpy, "empty") : NULL;
    float32 = numpy_empty ? PyObject_CallMethod(numpy, "dtype", "s", "float32") : NULL;
    Py_XDECREF(numpy);
    dtype_name = float32 ? PyUnicode_InternFromString("dtype") : NULL;
    return dtype_name && rfnn_py_prepare_beams() ? PyModule_Create(&definition) : NULL;
}
