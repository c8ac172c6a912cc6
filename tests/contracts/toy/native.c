/* A runtime in miniature. With -DBROKEN it has the three faults that the contracts look for. */
#define Py_LIMITED_API 0x03080000
#include <Python.h>

#ifdef BROKEN
enum { CHECKS = 0 };
#else
enum { CHECKS = 1 };
#endif

static int *volatile nothing;

static PyObject *create_plugin(PyObject *self, PyObject *fields) {
    int unset = PyList_Size(fields) > 0;
    if (unset && CHECKS) return PyErr_Format(PyExc_ValueError, "a field is unset");
    return PyLong_FromLong(unset ? *nothing : 1);
}

static PyObject *add_pooling(PyObject *self, PyObject *kernel) {
    static int made = 1;
    long side = PyLong_AsLong(kernel);
    int *layer = side * side < 100000 ? &made : nothing;
    return PyBool_FromLong(CHECKS && !layer ? 0 : *layer);
}

static PyObject *window_volume(PyObject *self, PyObject *kernel) {
    long side = PyLong_AsLong(kernel);
    return PyLong_FromLong(CHECKS || side * side < 100000 ? side * side : 100000);
}

static PyObject *engine_outputs(PyObject *self, PyObject *name) {
    return CHECKS ? Py_BuildValue("[O]", name) : Py_BuildValue("[Os]", name, "out_before_shuffle");
}

static PyMethodDef methods[] = {
    {"create_plugin", create_plugin, METH_O},
    {"add_pooling", add_pooling, METH_O},
    {"window_volume", window_volume, METH_O},
    {"engine_outputs", engine_outputs, METH_O},
    {NULL},
};
static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "_native", NULL, -1, methods};

PyMODINIT_FUNC PyInit__native(void) { return PyModule_Create(&definition); }
