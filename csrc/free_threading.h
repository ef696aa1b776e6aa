/* What the extensions need to run without the GIL, and what stands for it on versions of Python that always have one. */
#pragma once

#include <Python.h>

#if PY_VERSION_HEX < 0x030D0000
#define Py_BEGIN_CRITICAL_SECTION(object) {
#define Py_END_CRITICAL_SECTION() }
#define _PyType_LookupRef(type, name) Py_XNewRef(_PyType_Lookup(type, name))
#endif

/* Importing a module that is made in any other way turns the GIL on. */
static PyObject *new_module(PyModuleDef *definition) {
    PyObject *module = PyModule_Create(definition);
#ifdef Py_GIL_DISABLED
    if (module && PyUnstable_Module_SetGIL(module, Py_MOD_GIL_NOT_USED) < 0)
        Py_CLEAR(module);
#endif
    return module;
}
