// Reads a Tape into a Program, and replays it. Only dispatch.c includes this.
#pragma once

#define PY_SSIZE_T_CLEAN
#define NPY_NO_DEPRECATED_API NPY_2_0_API_VERSION
#include <Python.h>
#include <numpy/arrayobject.h>
#include <stdbool.h>
#include <stddef.h>

// StepKind, and then the calls that are common enough to be done in line.
typedef enum { CALL, TUPLE, LIST, SAME, EQUAL, TYPE, LAYOUT, APART, GETITEM, GETATTR } Kind;

enum { ON_STACK = 128 };  // registers, or operands of one call
static const npy_intp ANY = NPY_MIN_INTP;  // as in steps.py
enum { LAYOUT_FLAGS = NPY_ARRAY_ALIGNED | NPY_ARRAY_WRITEABLE };

static PyObject *getitem_function, *getattr_function, *jump, *missing, *mismatches, *tape_class;
static PyObject *miss_name, *throw_name, *function_name;

typedef struct {
    Kind kind;
    int target, count;
    PyObject *payload;  // borrowed from the program's source; for LAYOUT, the dtype
    npy_intp *words;    // the operands; for LAYOUT, then the flags, the number of axes, the shape and the strides
} Step;

typedef struct {
    PyObject_HEAD
    PyObject *source;  // the Tape, from which the rest is borrowed
    PyObject *keywords, *otherwise;
    PyObject **constants_end;
    Py_ssize_t positional, registers, result;
    Py_ssize_t guards_end, trials_end, count;  // of the steps
    bool has_result;
    Step *steps;
    npy_int64 *tally, unread[2];  // the Tape's, or else `unread`. Threads may lose one another's counts
} Program;

// Reading a Tape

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
    .tp_name = "numfuse.dsl.tape._dispatch.Program",
    .tp_basicsize = sizeof(Program),
    .tp_flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_HAVE_GC,
    .tp_traverse = (traverseproc)program_traverse,
    .tp_dealloc = (destructor)program_dealloc,
};

static Program *read_program(PyObject *source)
{
    PyObject *constants, *phases[3], *result, *tally;
    Program *self = (Program *)PyType_GenericAlloc(&ProgramType, 0);
    if (!self)
        return NULL;
    self->source = Py_NewRef(source);
    bool ok = PyArg_ParseTuple(source, "nO!nO!O!O!O!OOO", &self->positional, &PyTuple_Type, &self->keywords,
                               &self->registers, &PyTuple_Type, &constants, &PyTuple_Type, &phases[0], &PyTuple_Type,
                               &phases[1], &PyTuple_Type, &phases[2], &result, &self->otherwise, &tally);
    if (ok) {
        self->tally = PyArray_Check(tally) ? PyArray_DATA((PyArrayObject *)tally) : self->unread;
        self->constants_end = PySequence_Fast_ITEMS(constants) + PyTuple_GET_SIZE(constants);
        self->has_result = result != Py_None;
        self->result = self->has_result ? PyLong_AsSsize_t(result) : 0;
        self->guards_end = PyTuple_GET_SIZE(phases[0]);
        self->trials_end = self->guards_end + PyTuple_GET_SIZE(phases[1]);
        self->count = self->trials_end + PyTuple_GET_SIZE(phases[2]);
        self->steps = PyMem_Calloc(self->count + 1, sizeof(Step));
        ok = (self->steps || PyErr_NoMemory()) && !PyErr_Occurred();
    }
    for (Py_ssize_t phase = 0, done = 0; ok && phase < 3; phase++)
        for (Py_ssize_t k = 0; ok && k < PyTuple_GET_SIZE(phases[phase]); k++)
            ok = read_step(PyTuple_GET_ITEM(phases[phase], k), &self->steps[done++]);
    if (!ok)
        Py_CLEAR(self);
    return self;
}

// Running one

static inline bool is_allowed(npy_intp found, npy_intp wanted)
{
    return found == wanted || wanted == ANY;
}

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
        if (!is_allowed(PyArray_DIM(array, axis), shape[axis]) ||
            !is_allowed(PyArray_STRIDE(array, axis), strides[axis]))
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

static PyObject *pack(const Program *program, const Step *step, PyObject **registers)
{
    PyObject *packed = step->kind == LIST ? PyList_New(step->count) : PyTuple_New(step->count);
    for (int k = 0; packed && k < step->count; k++)
        PySequence_Fast_ITEMS(packed)[k] = Py_NewRef(fetch(program, registers, step->words[k]));
    return packed;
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
    case TUPLE:
    case LIST:
        value = pack(program, step, registers);
        break;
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

// The arguments of a vectorcall.
typedef struct {
    PyObject *const *items;
    Py_ssize_t positional;
    PyObject *keywords;
} Arguments;

static bool is_jump(PyObject *result)
{
    return result && PyList_CheckExact(result) && PyList_GET_SIZE(result) > 1 && PyList_GET_ITEM(result, 0) == jump;
}

static PyObject *take_error(void)
{
    PyObject *type, *error, *traceback;
    PyErr_Fetch(&type, &error, &traceback);
    PyErr_NormalizeException(&type, &error, &traceback);
    if (traceback)
        PyException_SetTraceback(error, traceback);
    Py_XDECREF(traceback);
    Py_DECREF(type);
    return error;
}

// Raises `error` at the place that `result` leads to. Takes both references.
static PyObject *throw_at(PyObject *place, PyObject *result, PyObject *error)
{
    PyObject *thrown = NULL;
    if (is_jump(result)) {
        PyObject *method = PyObject_GetAttr(place ? place : PyList_GET_ITEM(result, 1), throw_name);
        if (method && PyList_SetItem(result, 1, Py_NewRef(error)) == 0)
            thrown = PyObject_Vectorcall(method, PySequence_Fast_ITEMS(result) + 1, PyList_GET_SIZE(result) - 1, NULL);
        Py_XDECREF(method);
    } else {
        PyErr_SetObject((PyObject *)Py_TYPE(error), error);
    }
    Py_DECREF(result);
    Py_DECREF(error);
    return thrown;
}

// A signal handler may raise inside an effect that is written in Python. The effects must all land even so, since the
// kernels have run: that one is done again, and the error waits until the end.
static PyObject *land_effects(const Program *program, PyObject **registers, Py_ssize_t *filled)
{
    PyObject *interruption = NULL;
    for (Py_ssize_t k = program->trials_end; k < program->count; k++) {
        if (run_step(program, &program->steps[k], registers, filled))
            continue;
        if (interruption) {
            Py_DECREF(interruption);
            return NULL;
        }
        interruption = take_error();
        k--;
    }
    PyObject *result = Py_NewRef(fetch(program, registers, program->result));
    return interruption ? throw_at(NULL, result, interruption) : result;
}

// NULL with no error set means that the program does not apply. Then, if it `must`, it calls `otherwise` instead.
static PyObject *replay(const Program *program, Arguments given, bool must)
{
    PyObject *few[ON_STACK], *result = NULL;
    PyObject **registers = program->registers <= ON_STACK ? few : PyMem_New(PyObject *, program->registers);
    if (!registers)
        return PyErr_NoMemory();
    Py_ssize_t count = given.positional + (given.keywords ? PyTuple_GET_SIZE(given.keywords) : 0);
    for (Py_ssize_t k = 0; k < count; k++)
        registers[k] = given.items[k];  // borrowed

    Py_ssize_t filled = count, done = 0;
    while (done < program->trials_end && run_step(program, &program->steps[done], registers, &filled))
        done++;
    if (done == program->trials_end && program->has_result)
        result = land_effects(program, registers, &filled);
    else if (done < program->guards_end && PyErr_Occurred() && PyErr_ExceptionMatches(mismatches))
        PyErr_Clear();

    for (Py_ssize_t k = count; k < filled; k++)
        Py_XDECREF(registers[k]);
    if (registers != few)
        PyMem_Free(registers);
    const bool applies = must || done >= program->guards_end;
    program->tally[0] += applies;
    if (!result && applies && !PyErr_Occurred()) {
        program->tally[1] += program->has_result && done >= program->guards_end;
        result = PyObject_Vectorcall(program->otherwise, given.items, given.positional, given.keywords);
    }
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
