/* One call of a compiled plan: allocate the results, gather the pointers, run. The twin of backends/cpu/launcher.py. */
#define PY_SSIZE_T_CLEAN
#define NPY_NO_DEPRECATED_API NPY_2_0_API_VERSION
#define NPY_TARGET_VERSION NPY_2_0_API_VERSION
#include <Python.h>
#include <numpy/arrayobject.h>
#include <structmember.h>

#include "blocks.h"
#include "formula.h"
#include "free_threading.h"
#include "runtime.h"

#define STACK_BUFFERS 32
#define STACK_MEMORY 8192
#define ALIGNED_FROM 32768 /* bytes of a result: below this, changing NumPy's allocator costs more than it gains */

typedef struct {
    PyArray_Descr *dtype;
    int rank, is_zeroed;
} allocation;

/* What the lengths decide, and the formula gives. */
typedef struct {
    int64_t memory_bytes; /* of the workspace and the scratch */
    int64_t rest[];       /* the shape and the strides of each result, and then the nf_program */
} numbers;

typedef struct {
    PyObject_HEAD
    vectorcallfunc vectorcall;
    PyObject *plan;
    Formula *formula;
    nf_runner *run;
    Py_ssize_t slots, result_count, program_start;
    allocation *results;
    int brief;
} Launcher;

/* Room for the value of any scalar input. */
typedef union {
    double real;
    npy_clongdouble widest;
} cell;

static PyObject *block_handler;

static int gather(PyObject *const *inputs, Py_ssize_t count, char **buffers, cell *cells) {
    for (Py_ssize_t k = 0; k < count; k++) {
        PyObject *input = inputs[k];
        buffers[k] = (char *)&cells[k];
        if (PyFloat_CheckExact(input)) {
            cells[k].real = PyFloat_AS_DOUBLE(input);
        } else if (PyArray_Check(input)) {
            buffers[k] = PyArray_BYTES((PyArrayObject *)input);
        } else if (PyArray_IsScalar(input, Number) || PyArray_IsScalar(input, Bool)) {
            PyArray_ScalarAsCtype(input, &cells[k]);
        } else if (input != Py_None) {
            PyErr_Format(PyExc_TypeError, "a plan cannot take a %s", Py_TYPE(input)->tp_name);
            return -1;
        }
    }
    return 0;
}

_Static_assert(sizeof(npy_intp) == sizeof(int64_t), "shapes and strides are read in place");

static PyObject *new_array(const allocation *result, const int64_t *words) {
    const int rank = result->rank;
    const npy_intp *shape = (const npy_intp *)words, *strides = shape + rank;
    Py_INCREF(result->dtype);
    if (result->is_zeroed)
        return PyArray_Zeros(rank, shape, result->dtype, strides[0] < strides[rank - 1]);
    return PyArray_NewFromDescr(&PyArray_Type, result->dtype, rank, shape, strides, NULL, 0, NULL);
}

static PyObject *new_results(const Launcher *self, const int64_t *words, char **buffers) {
    PyObject *results = PyTuple_New(self->result_count);
    for (Py_ssize_t k = 0; results && k < self->result_count; words += 2 * self->results[k++].rank) {
        PyObject *array = new_array(&self->results[k], words);
        if (!array) {
            Py_DECREF(results);
            return NULL;
        }
        PyTuple_SET_ITEM(results, k, array);
        buffers[k] = PyArray_BYTES((PyArrayObject *)array);
    }
    return results;
}

static int has_large_result(const Launcher *self, const int64_t *words) {
    for (Py_ssize_t k = 0; k < self->result_count; words += 2 * self->results[k++].rank)
        for (int axis = 0, rank = self->results[k].rank; axis < rank; axis++)
            if ((double)words[axis] * words[rank + axis] >= ALIGNED_FROM)
                return 1;
    return 0;
}

/* `new_results`, with their data in our blocks, unless the user has chosen an allocator. */
static PyObject *new_aligned_results(const Launcher *self, const int64_t *words, char **buffers) {
    PyObject *usual = PyDataMem_GetHandler();
    if (!usual)
        return NULL;
    Py_DECREF(usual); /* only its identity is needed */
    if (usual != PyDataMem_DefaultHandler)
        return new_results(self, words, buffers);

    PyObject *replaced = PyDataMem_SetHandler(block_handler);
    if (!replaced)
        return NULL;
    Py_DECREF(replaced);
    PyObject *results = new_results(self, words, buffers), *type, *error, *traceback;
    PyErr_Fetch(&type, &error, &traceback);
    replaced = PyDataMem_SetHandler(NULL);
    if (!replaced) {
        Py_XDECREF(results);
        return NULL;
    }
    Py_DECREF(replaced);
    PyErr_Restore(type, error, traceback);
    return results;
}

static int run(const Launcher *self, const nf_program *program, char **buffers, char *memory) {
    int64_t position = 0;
    do {
        PyThreadState *state = self->brief ? NULL : PyEval_SaveThread();
        position = self->run(program, position, buffers, memory);
        if (state)
            PyEval_RestoreThread(state);
    } while (position && PyErr_CheckSignals() == 0);
    return position ? -1 : 0;
}

static PyObject *call_with(const Launcher *self, const int64_t *words, PyObject *const *inputs, char **buffers,
                           cell *cells, char *memory) {
    if (gather(inputs, self->slots, buffers, cells) < 0)
        return NULL;
    PyObject *results =
        (has_large_result(self, words) ? new_aligned_results : new_results)(self, words, buffers + self->slots);
    buffers[self->slots + self->result_count] = memory;
    if (results && run(self, (const nf_program *)(words + self->program_start), buffers, memory) < 0)
        Py_CLEAR(results);
    return results;
}

static PyObject *launch(const Launcher *self, const numbers *known, PyObject *const *inputs) {
    const Py_ssize_t count = self->slots + self->result_count + 1;
    if (count <= STACK_BUFFERS && known->memory_bytes <= STACK_MEMORY) {
        char *buffers[STACK_BUFFERS];
        cell cells[STACK_BUFFERS];
        _Alignas(NF_CACHE_LINE) char memory[STACK_MEMORY];
        return call_with(self, known->rest, inputs, buffers, cells, memory);
    }
    size_t size = known->memory_bytes + count * (sizeof(cell) + sizeof(char *));
    char *memory = block_allocate(NULL, size);
    if (!memory)
        return PyErr_Format(PyExc_MemoryError, "unable to allocate %zu bytes for temporary arrays", size);
    cell *cells = (cell *)(memory + known->memory_bytes);
    PyTraceMalloc_Track(0, (uintptr_t)memory, size); /* so that memory profilers see it, as they see arrays */
    PyObject *results = call_with(self, known->rest, inputs, (char **)(cells + count), cells, memory);
    PyTraceMalloc_Untrack(0, (uintptr_t)memory);
    block_free(NULL, memory, size);
    return results;
}

static PyObject *launch_with_lengths(const Launcher *self, PyObject *const *inputs) {
    int64_t few[STACK_WORDS], *words = words_for(self->formula, few);
    const int found = words ? evaluate(self->formula, inputs + self->slots, words) : -1;
    PyObject *results = found > 0 ? launch(self, (const numbers *)words, inputs) : found ? NULL : PyErr_NoMemory();
    if (words != few)
        PyMem_Free(words);
    return results;
}

static PyObject *launcher_call(PyObject *callable, PyObject *const *inputs, size_t flagged_count, PyObject *keywords) {
    const Launcher *self = (const Launcher *)callable;
    const Py_ssize_t given = PyVectorcall_NARGS(flagged_count), wanted = self->slots + self->formula->symbols;
    if (given != wanted || keywords)
        return PyErr_Format(PyExc_TypeError, "the plan takes %zd inputs, not %zd", wanted, given);
    if (self->formula->instruction_count)
        return launch_with_lengths(self, inputs);
    return launch(self, (const numbers *)PyBytes_AS_STRING(self->formula->outputs), inputs);
}

static int read_results(Launcher *self, PyObject *results) {
    self->results = PyMem_Calloc(PyTuple_GET_SIZE(results), sizeof(allocation));
    if (!self->results) {
        PyErr_NoMemory();
        return -1;
    }
    self->result_count = PyTuple_GET_SIZE(results);
    for (Py_ssize_t k = 0; k < self->result_count; k++) {
        allocation *result = &self->results[k];
        PyObject *shape, *strides;
        if (!PyArg_ParseTuple(PyTuple_GET_ITEM(results, k), "O&O!Op", PyArray_DescrConverter, &result->dtype,
                              &PyTuple_Type, &shape, &strides, &result->is_zeroed))
            return -1;
        result->rank = (int)PyTuple_GET_SIZE(shape);
        self->program_start += 2 * result->rank;
    }
    return 0;
}

static PyObject *launcher_new(PyTypeObject *type, PyObject *arguments, PyObject *Py_UNUSED(keywords)) {
    PyObject *plan, *formula, *results;
    unsigned long long run_address;
    Py_ssize_t slots;
    int brief;
    if (!PyArg_ParseTuple(arguments, "OKO!nO!p", &plan, &run_address, &formula_type, &formula, &slots, &PyTuple_Type,
                          &results, &brief))
        return NULL;
    Launcher *self = (Launcher *)type->tp_alloc(type, 0);
    if (!self)
        return NULL;
    self->vectorcall = launcher_call;
    self->plan = Py_NewRef(plan);
    self->formula = (Formula *)Py_NewRef(formula);
    self->run = (nf_runner *)(uintptr_t)run_address;
    self->slots = slots;
    self->brief = brief;
    if (read_results(self, results) < 0)
        Py_CLEAR(self);
    return (PyObject *)self;
}

static void launcher_dealloc(PyObject *object) {
    Launcher *self = (Launcher *)object;
    for (Py_ssize_t k = 0; k < self->result_count; k++)
        Py_XDECREF(self->results[k].dtype);
    PyMem_Free(self->results);
    Py_DECREF(self->plan);
    Py_DECREF(self->formula);
    Py_TYPE(self)->tp_free(object);
}

static PyTypeObject launcher_type = {
    PyVarObject_HEAD_INIT(NULL, 0)
    .tp_name = "numfuse.backends.cpu._launcher.Launcher",
    .tp_basicsize = sizeof(Launcher),
    .tp_flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_HAVE_VECTORCALL,
    .tp_new = launcher_new,
    .tp_dealloc = launcher_dealloc,
    .tp_call = PyVectorcall_Call,
    .tp_vectorcall_offset = offsetof(Launcher, vectorcall),
    .tp_members = (PyMemberDef[]){{"plan", T_OBJECT, offsetof(Launcher, plan), READONLY, NULL}, {NULL}},
};

static PyDataMem_Handler block_allocator = {
    "numfuse", 1, {NULL, block_allocate, block_allocate_zeros, block_resize, block_free}};

static struct PyModuleDef module_definition = {PyModuleDef_HEAD_INIT, .m_name = "_launcher", .m_size = -1};

PyMODINIT_FUNC PyInit__launcher(void) {
    import_array();
    block_handler = PyCapsule_New(&block_allocator, "mem_handler", NULL);
    PyObject *module = block_handler ? new_module(&module_definition) : NULL;
    if (module && (PyModule_AddType(module, &launcher_type) < 0 || PyModule_AddType(module, &formula_type) < 0))
        Py_CLEAR(module);
    return module;
}
