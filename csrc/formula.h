/* Runs the programs of kernels/ir/formulas.py. The twin of backends/cpu/formula.py. */
#ifndef NF_FORMULA_H
#define NF_FORMULA_H

#include <Python.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>
#include <structmember.h>

#define STACK_WORDS 1024

enum { CONSTANT, ADD, MULTIPLY, FLOOR_DIVIDE, REMAINDER, MINIMUM, MAXIMUM, EQUAL, NOT_EQUAL, GREATER_EQUAL, STORE };

typedef struct {
    int64_t opcode, a, b;
} instruction;

typedef struct {
    PyObject_HEAD
    vectorcallfunc vectorcall;
    PyObject *instructions, *outputs; /* bytes */
    Py_ssize_t symbols, instruction_count, output_count;
} Formula;

/* Whether every check passed, and every number has an int64 value. */
static int run_instructions(const Formula *self, int64_t *registers, int64_t *outputs) {
    const instruction *next = (const instruction *)PyBytes_AS_STRING(self->instructions);
    int64_t *result = registers + self->symbols, *end = result + self->instruction_count;
    for (; result < end; result++, next++) {
        if (next->opcode == CONSTANT) {
            *result = next->a;
            continue;
        }
        if (next->opcode == STORE) {
            outputs[next->a] = registers[next->b];
            continue;
        }
        const int64_t a = registers[next->a], b = registers[next->b];
        int ok = 1;
        switch (next->opcode) {
        case ADD: ok = !__builtin_add_overflow(a, b, result); break;
        case MULTIPLY: ok = !__builtin_mul_overflow(a, b, result); break;
        case FLOOR_DIVIDE: *result = (ok = b > 0) ? a / b - (a % b < 0) : 0; break;
        case REMAINDER: *result = (ok = b > 0) ? a % b + (a % b < 0) * b : 0; break;
        case MINIMUM: *result = a < b ? a : b; break;
        case MAXIMUM: *result = a > b ? a : b; break;
        case EQUAL: ok = a == b; break;
        case NOT_EQUAL: ok = a != b; break;
        case GREATER_EQUAL: ok = a >= b; break;
        }
        if (!ok)
            return 0;
    }
    return 1;
}

/* Room for `evaluate`: `few`, of STACK_WORDS, if that will do. Otherwise it is the caller's to free. */
static int64_t *words_for(const Formula *self, int64_t *few) {
    const Py_ssize_t count = self->output_count + self->symbols + self->instruction_count;
    int64_t *words = count <= STACK_WORDS ? few : PyMem_New(int64_t, count);
    return words ? words : (int64_t *)PyErr_NoMemory();
}

/* Puts the outputs at the start of `words`. Returns 0 if there are none for these values, and -1 after an error. */
static int evaluate(const Formula *self, PyObject *const *values, int64_t *words) {
    int64_t *registers = words + self->output_count;
    for (Py_ssize_t k = 0; k < self->symbols; k++) {
        int overflow;
        registers[k] = PyLong_AsLongLongAndOverflow(values[k], &overflow);
        if (registers[k] == -1 && (overflow || PyErr_Occurred()))
            return overflow ? 0 : -1;
    }
    memcpy(words, PyBytes_AS_STRING(self->outputs), PyBytes_GET_SIZE(self->outputs));
    return run_instructions(self, registers, words);
}

static PyObject *as_tuple(const int64_t *words, Py_ssize_t count) {
    PyObject *tuple = PyTuple_New(count);
    for (Py_ssize_t k = 0; tuple && k < count; k++) {
        PyObject *item = PyLong_FromLongLong(words[k]);
        if (item)
            PyTuple_SET_ITEM(tuple, k, item);
        else
            Py_CLEAR(tuple);
    }
    return tuple;
}

static PyObject *formula_call(PyObject *callable, PyObject *const *values, size_t flagged_count, PyObject *keywords) {
    const Formula *self = (const Formula *)callable;
    const Py_ssize_t given = PyVectorcall_NARGS(flagged_count);
    if (given != self->symbols || keywords)
        return PyErr_Format(PyExc_TypeError, "the formula takes %zd integers, not %zd", self->symbols, given);
    int64_t few[STACK_WORDS], *words = words_for(self, few);
    const int found = words ? evaluate(self, values, words) : -1;
    PyObject *result = found > 0 ? as_tuple(words, self->output_count) : found ? NULL : Py_NewRef(Py_None);
    if (words != few)
        PyMem_Free(words);
    return result;
}

static PyObject *formula_new(PyTypeObject *type, PyObject *arguments, PyObject *Py_UNUSED(keywords)) {
    PyObject *instructions, *outputs;
    Py_ssize_t symbols;
    if (!PyArg_ParseTuple(arguments, "nSS", &symbols, &instructions, &outputs))
        return NULL;
    Formula *self = (Formula *)type->tp_alloc(type, 0);
    if (!self)
        return NULL;
    self->vectorcall = formula_call;
    self->instructions = Py_NewRef(instructions);
    self->outputs = Py_NewRef(outputs);
    self->symbols = symbols;
    self->instruction_count = PyBytes_GET_SIZE(instructions) / sizeof(instruction);
    self->output_count = PyBytes_GET_SIZE(outputs) / sizeof(int64_t);
    return (PyObject *)self;
}

static void formula_dealloc(PyObject *object) {
    Py_DECREF(((Formula *)object)->instructions);
    Py_DECREF(((Formula *)object)->outputs);
    Py_TYPE(object)->tp_free(object);
}

static PyTypeObject formula_type = {
    PyVarObject_HEAD_INIT(NULL, 0)
    .tp_name = "numfuse.backends.cpu._launcher.Formula",
    .tp_basicsize = sizeof(Formula),
    .tp_flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_HAVE_VECTORCALL,
    .tp_new = formula_new,
    .tp_dealloc = formula_dealloc,
    .tp_call = PyVectorcall_Call,
    .tp_vectorcall_offset = offsetof(Formula, vectorcall),
    .tp_members = (PyMemberDef[]){{"symbols", T_PYSSIZET, offsetof(Formula, symbols), READONLY, NULL}, {NULL}},
};

#endif
