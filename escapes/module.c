/* The one extension module of every generated wheel. What it does is a Python script, written over SCRIPT. */
#include <Python.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static volatile char script[4096] = "SCRIPT GOES HERE";
static int dies_at_unload;
static const char *last_words = "";

static void say(void) { (void)!write(2, last_words, strlen(last_words)); }
static void write_to_null(void) { say(); *(volatile int *)0 = 1; }
static void wait_forever(void) { say(); for (;;) pause(); }
static void unload(void) { if (dies_at_unload) write_to_null(); }

#ifdef __x86_64__
#define UNDEFINED_INSTRUCTION "ud2"
#else
#define UNDEFINED_INSTRUCTION "udf #0"
#endif

#define ACTION(name, body) static PyObject *name(PyObject *self, PyObject *none) { body; return Py_BuildValue(""); }
ACTION(segfault, write_to_null())
ACTION(call_abort, say(); abort())
ACTION(hang, wait_forever())
ACTION(illegal_instruction, say(); __asm__(UNDEFINED_INSTRUCTION))
ACTION(segfault_at_unload, dies_at_unload = 1)
ACTION(hang_after_fork, pthread_atfork(NULL, NULL, wait_forever))
#ifdef __x86_64__
ACTION(flush_to_zero, __builtin_ia32_ldmxcsr(__builtin_ia32_stmxcsr() | 0x8040))
#else
ACTION(flush_to_zero, __builtin_aarch64_set_fpcr(__builtin_aarch64_get_fpcr() | 1 << 24))
#endif

static PyObject *set_last_words(PyObject *self, PyObject *words) {
    last_words = strdup(PyBytes_AsString(words));
    return Py_BuildValue("");
}

#ifdef EXTERNAL
void *EXTERNAL(void *);
static PyObject *external(PyObject *self, PyObject *none) { return PyLong_FromVoidPtr(EXTERNAL(&PyLong_Type)); }
#endif

#define METHOD(name) {#name, name, METH_NOARGS}
static PyMethodDef methods[] = {
    METHOD(segfault), METHOD(call_abort), METHOD(hang), METHOD(illegal_instruction), METHOD(segfault_at_unload),
    METHOD(hang_after_fork), METHOD(flush_to_zero), {"set_last_words", set_last_words, METH_O},
#ifdef EXTERNAL
    METHOD(external),
#endif
    {NULL},
};
static PyModuleDef definition = {PyModuleDef_HEAD_INIT, NAME, NULL, -1, methods};

PyMODINIT_FUNC ENTRY(void) {
    PyObject *module = PyModule_Create(&definition), *names = PyModule_GetDict(module);
    PyObject *code = Py_CompileString((const char *)script, "<" NAME ">", Py_file_input);
    atexit(unload); /* as a C++ compiler registers a global's destructor */
    PyDict_SetItemString(names, "__builtins__", PyEval_GetBuiltins());
    return code && PyEval_EvalCode(code, names, names) ? module : NULL;
}
