// The warm path of jit functions and specs: runs the programs of dsl/tracing/tape.py, which is the reference.

#define PY_SSIZE_T_CLEAN
#define NPY_NO_DEPRECATED_API NPY_2_0_API_VERSION
#include <Python.h>
#include <numpy/arrayobject.h>
#include <stdbool.h>
#include <stddef.h>

// tape.Kind, and then the two calls that are common enough to be done in line.
typedef enum { CALL, SAME, EQUAL, TYPE, LAYOUT, APART, DROP, GETITEM, GETATTR } Kind;

enum { ON_STACK = 128 };  // registers, or operands of one call
enum { LAYOUT_FLAGS = NPY_ARRAY_ALIGNED | NPY_ARRAY_WRITEABLE };

static PyObject *getitem_function, *getattr_function, *miss_name;

typedef struct {
    Kind kind;
    int target, count;
    PyObject *payload;  // borrowed from the program's source; for LAYOUT, the dtype
    npy_intp *words;    // the operands; for LAYOUT, then the flags, the number of axes, the shape and the strides
} Step;

typedef struct {
    PyObject_HEAD
    PyObject *source;  // the tape.Program
    PyObject *keywords;
    PyObject **constants_end;
    Py_ssize_t positional, registers, result, reads, count;
    Step *steps;
} Program;

typedef struct {
    PyObject_HEAD
    vectorcallfunc vectorcall;
    PyObject *programs;  // a list, the most recently used first
} Dispatcher;

// Reading a tape.Program

static void read_words(PyObject *tuple, npy_intp *words)
{
    for (Py_ssize_t k = 0; k < PyTuple_GET_SIZE(tuple); k++)
        words[k] = PyLong_AsSsize_t(PyTuple_GET_ITEM(tuple, k));
}

static bool read_step(PyObject *source, Step *step)
{
    int kind, aligned = 0, writeable = 0;
    PyObject *operands, *shape = NULL, *strides = NULL;
    if (!PyArg_ParseTuple(source, "iOO!i", &kind, &step->payload, &PyTuple_Type, &operands, &step->target))
        return false;
    if (kind == LAYOUT && !PyArg_ParseTuple(step->payload, "O!O!O!pp", &PyArrayDescr_Type, &step->payload,
                                            &PyTuple_Type, &shape, &PyTuple_Type, &strides, &aligned, &writeable))
        return false;
    step->count = (int)PyTuple_GET_SIZE(operands);
    step->kind = kind;
    if (kind == CALL && step->count == 2)
        step->kind = step->payload == getitem_function ? GETITEM : step->payload == getattr_function ? GETATTR : CALL;

    Py_ssize_t axes = shape ? PyTuple_GET_SIZE(shape) : 0;
    step->words = PyMem_New(npy_intp, step->count + 2 + 2 * axes);
    if (!step->words) {
        PyErr_NoMemory();
        return false;
    }
    read_words(operands, step->words);
    if (shape) {
        step->words[1] = (aligned ? NPY_ARRAY_ALIGNED : 0) | (writeable ? NPY_ARRAY_WRITEABLE : 0);
        step->words[2] = axes;
        read_words(shape, step->words + 3);
        read_words(strides, step->words + 3 + axes);
    }
    return !PyErr_Occurred();
}

static int program_traverse(Program *self, visitproc visit, void *arg)
{
    Py_VISIT(self->source);
    return 0;
}

static void program_dealloc(Program *self)
{
    PyObject_GC_UnTrack(self);
    for (Py_ssize_t k = 0; self->steps && k < self->count; k++)
        PyMem_Free(self->steps[k].words);
    PyMem_Free(self->steps);
    Py_XDECREF(self->source);
    PyObject_GC_Del(self);
}

static PyTypeObject ProgramType = {
    PyVarObject_HEAD_INIT(NULL, 0)
    .tp_name = "numfuse.dsl.tracing._dispatch.Program",
    .tp_basicsize = sizeof(Program),
    .tp_flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_HAVE_GC,
    .tp_traverse = (traverseproc)program_traverse,
    .tp_dealloc = (destructor)program_dealloc,
};

static Program *read_program(PyObject *source)
{
    PyObject *constants, *reads, *effects;
    Program *self = (Program *)PyType_GenericAlloc(&ProgramType, 0);
    if (!self)
        return NULL;
    self->source = Py_NewRef(source);
    bool ok = PyArg_ParseTuple(source, "nO!nO!O!O!n", &self->positional, &PyTuple_Type, &self->keywords,
                               &self->registers, &PyTuple_Type, &constants, &PyTuple_Type, &reads, &PyTuple_Type,
                               &effects, &self->result);
    if (ok) {
        self->constants_end = PySequence_Fast_ITEMS(constants) + PyTuple_GET_SIZE(constants);
        self->reads = PyTuple_GET_SIZE(reads);
        self->count = self->reads + PyTuple_GET_SIZE(effects);
        self->steps = PyMem_Calloc(self->count + 1, sizeof(Step));
        ok = self->steps || PyErr_NoMemory();
    }
    for (Py_ssize_t k = 0; ok && k < self->count; k++) {
        PyObject *step = k < self->reads ? PyTuple_GET_ITEM(reads, k) : PyTuple_GET_ITEM(effects, k - self->reads);
        ok = read_step(step, &self->steps[k]);
    }
    if (!ok)
        Py_CLEAR(self);
    return self;
}

// Running one

static bool has_layout(PyObject *value, const Step *step)
{
    if (!PyArray_CheckExact(value))
        return false;
    PyArrayObject *array = (PyArrayObject *)value;
    PyArray_Descr *dtype = (PyArray_Descr *)step->payload;
    const npy_intp axes = step->words[2], *shape = step->words + 3, *strides = shape + axes;
    if (PyArray_NDIM(array) != axes || (PyArray_FLAGS(array) & LAYOUT_FLAGS) != step->words[1])
        return false;
    for (npy_intp axis = 0; axis < axes; axis++)
        if (PyArray_DIM(array, axis) != shape[axis] || PyArray_STRIDE(array, axis) != strides[axis])
            return false;
    return PyArray_DESCR(array) == dtype || PyArray_EquivTypes(PyArray_DESCR(array), dtype);
}

typedef struct {
    uintptr_t low, high;
} Span;

// Only for values that have passed a LAYOUT check.
static Span span_of(PyObject *value)
{
    PyArrayObject *array = (PyArrayObject *)value;
    Span span = {(uintptr_t)PyArray_DATA(array), (uintptr_t)PyArray_DATA(array) + PyArray_ITEMSIZE(array)};
    for (int axis = 0; axis < PyArray_NDIM(array); axis++) {
        if (PyArray_DIM(array, axis) == 0)
            return (Span){0, 0};
        npy_intp reach = PyArray_STRIDE(array, axis) * (PyArray_DIM(array, axis) - 1);
        *(reach < 0 ? &span.low : &span.high) += reach;
    }
    return span;
}

static inline PyObject *fetch(const Program *program, PyObject **registers, npy_intp number)
{
    return number < 0 ? program->constants_end[number] : registers[number];
}

static PyObject *call(const Program *program, const Step *step, PyObject **registers)
{
    PyObject *few[ON_STACK];
    PyObject **operands = step->count <= ON_STACK ? few : PyMem_New(PyObject *, step->count);
    if (!operands)
        return PyErr_NoMemory();
    for (int k = 0; k < step->count; k++)
        operands[k] = fetch(program, registers, step->words[k]);
    PyObject *result = PyObject_Vectorcall(step->payload, operands, step->count, NULL);
    if (operands != few)
        PyMem_Free(operands);
    return result;
}

// False if a check failed, or if the step raised. `filled` follows the highest register that holds a reference.
static inline bool run_step(const Program *program, const Step *step, PyObject **registers, Py_ssize_t *filled)
{
#define OPERAND(k) fetch(program, registers, step->words[k])
    PyObject *value;
    switch (step->kind) {
    case SAME:
        return OPERAND(0) == OPERAND(1);
    case EQUAL:
        value = OPERAND(0);
        return value == step->payload ||
               (Py_IS_TYPE(value, Py_TYPE(step->payload)) && PyObject_RichCompareBool(value, step->payload, Py_EQ) > 0);
    case TYPE:
        return (PyObject *)Py_TYPE(OPERAND(0)) == step->payload;
    case LAYOUT:
        return has_layout(OPERAND(0), step);
    case APART: {
        Span written = span_of(OPERAND(0));
        for (int k = 1; k < step->count; k++) {
            Span other = span_of(OPERAND(k));
            if (written.low < other.high && other.low < written.high)
                return false;
        }
        return true;
    }
    case DROP:
        for (int k = 0; k < step->count; k++)
            Py_CLEAR(registers[step->words[k]]);
        return true;
    case GETITEM:
        value = PyObject_GetItem(OPERAND(0), OPERAND(1));
        break;
    case GETATTR:
        value = PyObject_GetAttr(OPERAND(0), OPERAND(1));
        break;
    default:
        value = call(program, step, registers);
    }
#undef OPERAND
    while (*filled <= step->target)
        registers[(*filled)++] = NULL;
    registers[step->target] = value;
    return value != NULL;
}

// NULL with no error set means that the program does not apply.
static PyObject *replay(const Program *program, PyObject *const *arguments, Py_ssize_t count)
{
    PyObject *few[ON_STACK], *result = NULL;
    PyObject **registers = program->registers <= ON_STACK ? few : PyMem_New(PyObject *, program->registers);
    if (!registers)
        return PyErr_NoMemory();
    for (Py_ssize_t k = 0; k < count; k++)
        registers[k] = arguments[k];  // borrowed

    Py_ssize_t filled = count, done = 0, end = program->count;
    while (done < end && run_step(program, &program->steps[done], registers, &filled)) {
        if (++done % 64 == 0 && done > program->reads && PyErr_CheckSignals() < 0)
            break;
    }
    if (done < program->reads) {
        if (PyErr_Occurred() && PyErr_ExceptionMatches(PyExc_Exception))
            PyErr_Clear();
    } else if (!PyErr_Occurred()) {
        if (done == end)
            result = Py_NewRef(fetch(program, registers, program->result));
        else
            PyErr_SetString(PyExc_RuntimeError,
                            "a library call changed the type or the layout of its result between two calls");
    }

    for (Py_ssize_t k = count; k < filled; k++)
        Py_XDECREF(registers[k]);
    if (registers != few)
        PyMem_Free(registers);
    return result;
}

static bool takes(const Program *program, Py_ssize_t positional, PyObject *keywords)
{
    Py_ssize_t count = keywords ? PyTuple_GET_SIZE(keywords) : 0;
    if (program->positional != positional || PyTuple_GET_SIZE(program->keywords) != count)
        return false;
    for (Py_ssize_t k = 0; k < count; k++) {
        PyObject *given = PyTuple_GET_ITEM(keywords, k), *wanted = PyTuple_GET_ITEM(program->keywords, k);
        if (given != wanted && PyUnicode_Compare(given, wanted) != 0)
            return false;
    }
    return true;
}

// The dispatcher

static void move_to_front(PyObject *list, Py_ssize_t rank, PyObject *item)
{
    PyObject **items = PySequence_Fast_ITEMS(list);
    if (rank && rank < PyList_GET_SIZE(list) && items[rank] == item) {
        memmove(items + 1, items, rank * sizeof *items);
        items[0] = item;
    }
}

static PyObject *dispatcher_call(PyObject *self, PyObject *const *arguments, size_t flags, PyObject *keywords)
{
    PyObject *programs = ((Dispatcher *)self)->programs, *result;
    Py_ssize_t positional = PyVectorcall_NARGS(flags), count = positional + (keywords ? PyTuple_GET_SIZE(keywords) : 0);
    // Other threads may change the list during any step. At worst a program is skipped, and traced again.
    for (Py_ssize_t rank = 0; rank < PyList_GET_SIZE(programs); rank++) {
        PyObject *program = PyList_GET_ITEM(programs, rank);
        if (!takes((Program *)program, positional, keywords))
            continue;
        Py_INCREF(program);
        result = replay((Program *)program, arguments, count);
        if (result)
            move_to_front(programs, rank, program);
        Py_DECREF(program);
        if (result || PyErr_Occurred())
            return result;
    }
    PyObject *miss = PyObject_GetAttr(self, miss_name);
    if (!miss)
        return NULL;
    result = PyObject_Vectorcall(miss, arguments, flags, keywords);
    Py_DECREF(miss);
    return result;
}

static PyObject *keep_first(Dispatcher *self, Py_ssize_t limit)
{
    return PyList_SetSlice(self->programs, limit, PY_SSIZE_T_MAX, NULL) < 0 ? NULL : Py_NewRef(Py_None);
}

static PyObject *dispatcher_add(Dispatcher *self, PyObject *arguments)
{
    PyObject *source;
    Py_ssize_t limit;
    if (!PyArg_ParseTuple(arguments, "O!n", &PyTuple_Type, &source, &limit))
        return NULL;
    Program *program = read_program(source);
    bool ok = program && PyList_Insert(self->programs, 0, (PyObject *)program) == 0;
    Py_XDECREF(program);
    return ok ? keep_first(self, limit) : NULL;
}

static PyObject *dispatcher_forget(Dispatcher *self, PyObject *Py_UNUSED(nothing))
{
    return keep_first(self, 0);
}

static PyObject *dispatcher_new(PyTypeObject *type, PyObject *Py_UNUSED(arguments), PyObject *Py_UNUSED(keywords))
{
    // Before Python 3.12, a class written in Python does not inherit this flag.
    if (type->tp_call == PyVectorcall_Call)
        type->tp_flags |= Py_TPFLAGS_HAVE_VECTORCALL;
    Dispatcher *self = (Dispatcher *)type->tp_alloc(type, 0);
    if (self) {
        self->vectorcall = dispatcher_call;
        if (!(self->programs = PyList_New(0)))
            Py_CLEAR(self);
    }
    return (PyObject *)self;
}

static int dispatcher_traverse(Dispatcher *self, visitproc visit, void *arg)
{
    Py_VISIT(self->programs);
    return 0;
}

static void dispatcher_dealloc(Dispatcher *self)
{
    PyObject_GC_UnTrack(self);
    Py_CLEAR(self->programs);
    Py_TYPE(self)->tp_free(self);
}

static PyMethodDef dispatcher_methods[] = {
    {"_add", (PyCFunction)dispatcher_add, METH_VARARGS, NULL},
    {"_clear", (PyCFunction)dispatcher_forget, METH_NOARGS, NULL},
    {NULL},
};

static PyTypeObject DispatcherType = {
    PyVarObject_HEAD_INIT(NULL, 0)
    .tp_name = "numfuse.dsl.tracing._dispatch.Dispatcher",
    .tp_basicsize = sizeof(Dispatcher),
    .tp_flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE | Py_TPFLAGS_HAVE_GC | Py_TPFLAGS_HAVE_VECTORCALL,
    .tp_vectorcall_offset = offsetof(Dispatcher, vectorcall),
    .tp_call = PyVectorcall_Call,
    .tp_new = dispatcher_new,
    .tp_traverse = (traverseproc)dispatcher_traverse,
    .tp_dealloc = (destructor)dispatcher_dealloc,
    .tp_methods = dispatcher_methods,
};

static PyObject *imported(const char *module_name, const char *name)
{
    PyObject *module = PyImport_ImportModule(module_name);
    PyObject *value = module ? PyObject_GetAttrString(module, name) : NULL;
    Py_XDECREF(module);
    return value;
}

PyMODINIT_FUNC PyInit__dispatch(void)
{
    static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "_dispatch", .m_size = -1};
    import_array();
    if (!(getitem_function = imported("operator", "getitem")) || !(getattr_function = imported("builtins", "getattr")) ||
        !(miss_name = PyUnicode_InternFromString("_miss")) || PyType_Ready(&ProgramType) < 0)
        return NULL;
    PyObject *module = PyModule_Create(&definition);
    if (module && PyModule_AddType(module, &DispatcherType) < 0)
        Py_CLEAR(module);
    return module;
}
