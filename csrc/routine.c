/* Calls a routine, which is a compiled loop: Python's values go in as words, and come out of words at a checkpoint.
 *
 * No bytecode runs between a routine's last store and the frame that goes on from there, so no signal can part them.
 * backends/cpu/routines.py describes the arguments. */
#define PY_SSIZE_T_CLEAN
#define NPY_NO_DEPRECATED_API NPY_2_0_API_VERSION
#define NPY_TARGET_VERSION NPY_2_0_API_VERSION
#include <Python.h>
#include <numpy/arrayobject.h>
#include <structmember.h>
#include <time.h>

#include "free_threading.h"
#include "routine.h"
#undef E
#undef T

#define TIME_SLICE 20000000 /* nanoseconds between two looks for signals */
#define COST_OF_AN_EXIT 150 /* the work in a routine that saves what one rare exit costs */
#define MOST_CREDIT 200000

enum { PYTHON_NUMBER, NUMPY_SCALAR, ARRAY, CAPSULE };

/* A form is a tuple: the kind, a dtype, and for an array its dimensions and whether it may be written. */
#define KIND_IN(form) PyLong_AsLong(PyTuple_GET_ITEM(form, 0))
#define DTYPE_IN(form) ((PyArray_Descr *)PyTuple_GET_ITEM(form, 1))
#define RANK_IN(form) PyLong_AsLong(PyTuple_GET_ITEM(form, 2))
#define IS_WRITEABLE(form) (PyTuple_GET_ITEM(form, 3) == Py_True)

typedef struct {
    PyObject_HEAD
    nf_applies *applies;
    nf_routine *run;
    void *run_round, *is_stopped;
    PyObject *inputs, *exits, *items, *jump;
    Py_ssize_t words, locks;
    int threads, publishes;
    long long credit; /* an estimate: threads may lose one another's updates */
} Routine;

typedef struct {
    nf_context context;
    Routine *routine;
    PyObject *is_current, *const *inputs, *const *passed; /* `passed` starts with the locks */
    Py_ssize_t passed_count;
    PyThreadState *released;
    i64 next_look, work;
    nf_word *items;
    PyObject *owners; /* by address: the array that has taken a block's place */
    PyObject *error, *result;
    int is_locked;
} call;

static i64 now(void) {
    struct timespec time;
    timespec_get(&time, TIME_UTC);
    return time.tv_sec * (i64)1000000000 + time.tv_nsec;
}

/* Into words */

static nf_word *put_array(PyObject *form, PyObject *value, nf_word *word) {
    PyArrayObject *array = (PyArrayObject *)value;
    if (!PyArray_CheckExact(value) || PyArray_NDIM(array) != RANK_IN(form) || !PyArray_ISALIGNED(array) ||
        !PyArray_ISWRITEABLE(array) == IS_WRITEABLE(form) || !PyArray_EquivTypes(PyArray_DESCR(array), DTYPE_IN(form)))
        return NULL;
    (word++)->pointer = PyArray_DATA(array);
    for (int axis = 0; axis < PyArray_NDIM(array); axis++) {
        if (PyArray_STRIDE(array, axis) % PyArray_ITEMSIZE(array))
            return NULL;
        (word++)->i64 = PyArray_DIM(array, axis);
        (word++)->i64 = PyArray_STRIDE(array, axis) / PyArray_ITEMSIZE(array);
    }
    return word;
}

/* The next free word, or NULL if the value does not fit the form. The types of numbers have been guarded. */
static nf_word *put(PyObject *form, PyObject *value, nf_word *word) {
    int overflows = 0;
    if (KIND_IN(form) == ARRAY)
        return put_array(form, value, word);
    if (KIND_IN(form) == CAPSULE)
        word->pointer = PyCapsule_GetPointer(value, PyCapsule_GetName(value));
    else if (KIND_IN(form) == NUMPY_SCALAR)
        PyArray_ScalarAsCtype(value, word);
    else if (PyBool_Check(value))
        word->bool8 = value == Py_True;
    else if (PyLong_Check(value))
        word->i64 = PyLong_AsLongLongAndOverflow(value, &overflows);
    else if (PyFloat_Check(value))
        word->f64 = PyFloat_AS_DOUBLE(value);
    else
        word->c128 = (c128){PyComplex_RealAsDouble(value), PyComplex_ImagAsDouble(value)};
    return overflows ? NULL : word + 1;
}

static int put_all(const Routine *self, PyObject *const *inputs, nf_word *word) {
    for (Py_ssize_t k = 0; word && k < PyTuple_GET_SIZE(self->inputs); k++)
        word = put(PyTuple_GET_ITEM(self->inputs, k), inputs[k], word);
    return word != NULL;
}

/* Out of words */

static PyObject *view_of(PyObject *owner, PyObject *form, i64 offset, npy_intp *shape, npy_intp *strides) {
    PyArray_Descr *dtype = (PyArray_Descr *)Py_NewRef(DTYPE_IN(form));
    char *data = PyArray_BYTES((PyArrayObject *)owner) + offset * PyDataType_ELSIZE(dtype);
    PyObject *view = PyArray_NewFromDescr(&PyArray_Type, dtype, RANK_IN(form), shape, strides, data,
                                          IS_WRITEABLE(form) ? NPY_ARRAY_WRITEABLE : 0, NULL);
    if (view && PyArray_SetBaseObject((PyArrayObject *)view, Py_NewRef(owner)) < 0)
        Py_CLEAR(view);
    return view;
}

/* A borrowed reference to what `owners` has under an address, after `made` has been put there if it is given. */
static PyObject *remembered(call *self, const char *address, PyObject *made) {
    if (!self->owners && !(self->owners = PyDict_New()))
        return NULL;
    PyObject *key = PyLong_FromVoidPtr((void *)address);
    PyObject *found = !key ? NULL : made ? PyDict_SetDefault(self->owners, key, made) : PyDict_GetItem(self->owners, key);
    Py_XDECREF(key);
    Py_XDECREF(made);
    return found;
}

/* The words: its block's address, the input that this is or -1, the block's length, whether the array is the block's
 * own and no view of it, its offset, and a length and a stride for each axis. */
static PyObject *take_array(call *self, PyObject *form, const nf_word *word) {
    const char *block = word[0].pointer;
    const i64 input = word[1].i64, size = PyDataType_ELSIZE(DTYPE_IN(form)), is_own = word[3].i64;
    npy_intp shape[NPY_MAXDIMS], strides[NPY_MAXDIMS], length = word[2].i64;
    for (int axis = 0; axis < RANK_IN(form); axis++)
        shape[axis] = word[5 + 2 * axis].i64, strides[axis] = word[6 + 2 * axis].i64 * size;
    if (!block)
        return Py_NewRef(Py_None); /* the variable holds something else */
    if (input >= 0)
        return is_own ? Py_NewRef(self->inputs[input]) : view_of(self->inputs[input], form, word[4].i64, shape, strides);

    /* The copy of the block is known by its address, and the block's own array by the next one. */
    PyObject *owner = remembered(self, block, NULL), *own = remembered(self, block + 1, NULL);
    if (is_own && own)
        return Py_NewRef(own);
    if (!owner && !PyErr_Occurred()) {
        PyArray_Descr *dtype = (PyArray_Descr *)Py_NewRef(DTYPE_IN(form));
        owner = is_own ? PyArray_NewFromDescr(&PyArray_Type, dtype, RANK_IN(form), shape, strides, NULL, 0, NULL)
                       : PyArray_NewFromDescr(&PyArray_Type, dtype, 1, &length, NULL, NULL, 0, NULL);
        if (owner)
            memcpy(PyArray_DATA((PyArrayObject *)owner), block, length * size);
        owner = owner ? remembered(self, block, owner) : NULL;
        own = is_own ? Py_XNewRef(owner) : NULL;
    } else {
        own = NULL;
    }
    PyObject *array = own || !owner ? own : view_of(owner, form, word[4].i64, shape, strides);
    return array && is_own ? Py_XNewRef(remembered(self, block + 1, array)) : array;
}

static PyObject *take(call *self, PyObject *form, const nf_word **next) {
    const nf_word *word = *next;
    *next += KIND_IN(form) == ARRAY ? 5 + 2 * RANK_IN(form) : 1;
    if (KIND_IN(form) == ARRAY)
        return take_array(self, form, word);
    if (KIND_IN(form) == NUMPY_SCALAR)
        return PyArray_Scalar((void *)word, DTYPE_IN(form), NULL);
    switch (DTYPE_IN(form)->kind) {
    case 'b':
        return PyBool_FromLong(word->bool8);
    case 'i':
        return PyLong_FromLongLong(word->i64);
    case 'f':
        return PyFloat_FromDouble(word->f64);
    }
    return PyComplex_FromDoubles(word->c128.re, word->c128.im);
}

/* A list of `room` empty places, the values that were passed, the values in the words, and `room_after` more places. */
static PyObject *take_all(call *self, PyObject *forms, const nf_word **next, int room, int room_after) {
    const Py_ssize_t start = room + self->passed_count, count = PyTuple_GET_SIZE(forms);
    PyObject *values = PyList_New(start + count + room_after);
    for (Py_ssize_t k = 0; values && k < self->passed_count; k++)
        PyList_SET_ITEM(values, room + k, Py_NewRef(self->passed[k]));
    for (Py_ssize_t k = 0; values && k < count; k++) {
        PyObject *value = take(self, PyTuple_GET_ITEM(forms, k), next);
        if (value)
            PyList_SET_ITEM(values, start + k, value);
        else
            Py_CLEAR(values);
    }
    return values;
}

/* An item's description is its list's place among the values passed, its forms, and what builds it from those. */
static int append_items(call *self) {
    for (const nf_word *next = self->items; next != self->context.appended;) {
        PyObject *described = PyTuple_GET_ITEM(self->routine->items, (next++)->i64), *item;
        PyObject *forms = PyTuple_GET_ITEM(described, 1), *build = PyTuple_GET_ITEM(described, 2);
        if (build == Py_None) {
            item = take(self, PyTuple_GET_ITEM(forms, 0), &next);
        } else if ((item = take_all(self, forms, &next, 0, 0))) {
            Py_SETREF(item, PyObject_Vectorcall(build, PySequence_Fast_ITEMS(item), PyList_GET_SIZE(item), NULL));
        }
        const int status = item ? PyList_Append(self->passed[PyLong_AsLong(PyTuple_GET_ITEM(described, 0))], item) : -1;
        Py_XDECREF(item);
        if (status < 0)
            return -1;
    }
    return 0;
}

/* What the routine calls */

static void hold_error(call *self) {
    PyObject *type, *error, *traceback;
    PyErr_Fetch(&type, &error, &traceback);
    PyErr_NormalizeException(&type, &error, &traceback);
    if (traceback)
        PyException_SetTraceback(error, traceback);
    Py_XDECREF(type);
    Py_XDECREF(traceback);
    Py_XSETREF(self->error, error);
    self->context.is_interrupted = self->context.is_stopping = 1;
}

/* Interned, since Python's cache of attributes would keep each new copy of a name. */
static PyObject *acquire_name, *release_name;

/* Those of the random generators that the routine draws from. */
static int set_locks(call *self, int is_locked) {
    for (Py_ssize_t k = 0; self->is_locked != is_locked && k < self->routine->locks; k++) {
        PyObject *result = PyObject_CallMethodNoArgs(self->passed[k], is_locked ? acquire_name : release_name);
        if (!result) {
            hold_error(self);
            while (is_locked && k--)
                Py_XDECREF(PyObject_CallMethodNoArgs(self->passed[k], release_name));
            return -1;
        }
        Py_DECREF(result);
    }
    self->is_locked = is_locked;
    return 0;
}

static void take_gil(call *self) {
    if (self->released)
        PyEval_RestoreThread(self->released);
    self->released = NULL;
}

/* A routine that has run this long lets go of the GIL. Now and then it takes it back, to run signal handlers and to
 * see whether another thread has changed something that it read at its start. */
static int look_around(nf_context *context, int is_outermost) {
    call *self = (call *)context;
    const i64 start = now();
    self->work += NF_FUEL;
    if (self->next_look && start >= self->next_look && !context->is_interrupted) {
        take_gil(self);
        set_locks(self, 0);
        const Py_ssize_t count = 1 + PyTuple_GET_SIZE(self->routine->inputs); /* the frame comes before the inputs */
        PyObject *answer =
            PyErr_CheckSignals() < 0 ? NULL : PyObject_Vectorcall(self->is_current, self->inputs - 1, count, NULL);
        if (!answer)
            hold_error(self);
        context->is_stopping |= answer != Py_True;
        context->is_due = self->routine->publishes;
        Py_XDECREF(answer);
        set_locks(self, 1);
        self->next_look = 0;
    }
    if (!self->next_look) {
        const i64 end = now();
        self->next_look = end + (end - start > TIME_SLICE ? 4 * (end - start) : TIME_SLICE);
    }
    if (!self->released)
        self->released = PyEval_SaveThread();
    return context->is_stopping |= is_outermost && context->is_due;
}

static int grow_appended(nf_context *context, i64 words) {
    call *self = (call *)context;
    const i64 used = context->appended - self->items, length = 2 * used + words + 1024;
    nf_word *items = realloc(self->items, length * sizeof(nf_word));
    if (items)
        self->items = items, context->appended = items + used, context->appended_end = items + length;
    return !items;
}

/* An exit's description is the place that it jumps to, its forms, and whether it is meant to be rare. */
static void leave(nf_context *context, int checkpoint, const nf_word *values, i64 fuel) {
    call *self = (call *)context;
    Routine *routine = self->routine;
    take_gil(self);
    set_locks(self, 0);
    PyObject *described = PyTuple_GET_ITEM(routine->exits, checkpoint);
    const i64 gain = self->work + NF_FUEL - fuel - COST_OF_AN_EXIT * PyLong_AsLong(PyTuple_GET_ITEM(described, 2));
    const i64 credit = __atomic_load_n(&routine->credit, __ATOMIC_RELAXED) + gain;
    __atomic_store_n(&routine->credit, Py_MIN(credit, MOST_CREDIT), __ATOMIC_RELAXED);
    if (append_items(self) < 0 || !(self->result = take_all(self, PyTuple_GET_ITEM(described, 1), &values, 2, 1)))
        return;
    PyList_SET_ITEM(self->result, 0, Py_NewRef(routine->jump));
    PyList_SET_ITEM(self->result, 1, Py_NewRef(PyTuple_GET_ITEM(described, 0)));
    PyList_SET_ITEM(self->result, PyList_GET_SIZE(self->result) - 1, Py_NewRef(self->error ? self->error : Py_None));
}

/* For a run that has reached no checkpoint. It must not simply fail, since a tape would then run it again. */
static PyObject *jump_that_raises(call *self, PyObject *place, PyObject *frame) {
    if (PyErr_Occurred())
        hold_error(self);
    PyObject *jump = Py_BuildValue("[OOO]", self->routine->jump, place, self->error);
    if (jump && PyList_SetSlice(jump, 2, 2, frame) < 0)
        Py_CLEAR(jump);
    return jump;
}

static void clean_up(call *self) {
    nf_context *context = &self->context;
    for (nf_block *block = context->kept, *next; block; block = next) {
        next = block->next_kept;
        free(block->allocated);
    }
    for (int task = 0; context->workers && task < NF_MOST_TASKS; task++)
        free(context->workers[task].log);
    free(context->allocated);
    free(context->totals);
    free(self->items);
    Py_XDECREF(self->owners);
    Py_XDECREF(self->error);
}

/* Methods */

#define MOST_WORDS 1024

static PyObject *routine_applies(PyObject *object, PyObject *const *inputs, Py_ssize_t count) {
    const Routine *self = (const Routine *)object;
    nf_word words[MOST_WORDS];
    if (count != PyTuple_GET_SIZE(self->inputs))
        return PyErr_Format(PyExc_TypeError, "the routine takes %zd inputs", PyTuple_GET_SIZE(self->inputs));
    return PyBool_FromLong(self->credit >= 0 && put_all(self, inputs, words) && self->applies(words));
}

static PyObject *routine_run(PyObject *object, PyObject *const *arguments, Py_ssize_t count) {
    Routine *routine = (Routine *)object;
    const Py_ssize_t inputs = PyTuple_GET_SIZE(routine->inputs);
    nf_word words[MOST_WORDS];
    if (count < 3 + inputs + routine->locks || !put_all(routine, arguments + 3, words))
        return PyErr_Format(PyExc_TypeError, "the routine does not apply to these inputs");
    call self = {
        .context = {look_around, leave, grow_appended, routine->run_round, routine->is_stopped, .threads = routine->threads},
        .routine = routine,
        .is_current = arguments[1],
        .inputs = arguments + 3,
        .passed = arguments + 3 + inputs,
        .passed_count = count - 3 - inputs,
    };
    if (set_locks(&self, 1) < 0 || routine->run(words, &self.context)) {
        take_gil(&self);
        set_locks(&self, 0);
        if (append_items(&self) == 0 && !self.error)
            PyErr_SetString(PyExc_MemoryError, "unable to allocate an array in a compiled loop");
    }
    if (!self.result)
        self.result = jump_that_raises(&self, arguments[0], arguments[2]);
    clean_up(&self);
    return self.result;
}

static PyObject *routine_new(PyTypeObject *type, PyObject *arguments, PyObject *Py_UNUSED(keywords)) {
    unsigned long long applies, run, run_round, is_stopped;
    Routine made = {.credit = MOST_CREDIT};
    if (!PyArg_ParseTuple(arguments, "(KKKK)O!nO!O!Onip", &applies, &run, &run_round, &is_stopped, &PyTuple_Type,
                          &made.inputs, &made.words, &PyTuple_Type, &made.exits, &PyTuple_Type, &made.items, &made.jump,
                          &made.locks, &made.threads, &made.publishes))
        return NULL;
    if (made.words > MOST_WORDS)
        return PyErr_Format(PyExc_ValueError, "a routine takes at most %d words", MOST_WORDS);
    Routine *self = (Routine *)type->tp_alloc(type, 0);
    if (!self)
        return NULL;
    made.ob_base = self->ob_base;
    made.applies = (nf_applies *)(uintptr_t)applies, made.run = (nf_routine *)(uintptr_t)run;
    made.run_round = (void *)(uintptr_t)run_round, made.is_stopped = (void *)(uintptr_t)is_stopped;
    Py_INCREF(made.inputs), Py_INCREF(made.exits), Py_INCREF(made.items), Py_INCREF(made.jump);
    *self = made;
    return (PyObject *)self;
}

static int routine_traverse(PyObject *object, visitproc visit, void *arg) {
    Py_VISIT(((Routine *)object)->exits);
    Py_VISIT(((Routine *)object)->items);
    return 0;
}

static void routine_dealloc(PyObject *object) {
    Routine *self = (Routine *)object;
    PyObject_GC_UnTrack(object);
    Py_DECREF(self->inputs);
    Py_DECREF(self->exits);
    Py_DECREF(self->items);
    Py_DECREF(self->jump);
    Py_TYPE(self)->tp_free(object);
}

static PyTypeObject routine_type = {
    PyVarObject_HEAD_INIT(NULL, 0)
    .tp_name = "numfuse.backends.cpu._routine.Routine",
    .tp_basicsize = sizeof(Routine),
    .tp_flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_HAVE_GC,
    .tp_new = routine_new,
    .tp_dealloc = routine_dealloc,
    .tp_traverse = routine_traverse,
    .tp_methods = (PyMethodDef[]){{"applies", (PyCFunction)(void (*)(void))routine_applies, METH_FASTCALL, NULL},
                                  {"run", (PyCFunction)(void (*)(void))routine_run, METH_FASTCALL, NULL},
                                  {NULL}},
    .tp_members = (PyMemberDef[]){{"credit", T_LONGLONG, offsetof(Routine, credit), READONLY, NULL}, {NULL}},
};

/* The items of a list or a tuple as an array. None unless they all have one given type, and fit its form. */
static PyObject *array_of(PyObject *items, PyObject *kind, PyObject *form) {
    npy_intp count = PySequence_Fast_GET_SIZE(items), size = PyDataType_ELSIZE(DTYPE_IN(form));
    PyObject *array = PyArray_SimpleNewFromDescr(1, &count, (PyArray_Descr *)Py_NewRef(DTYPE_IN(form)));
    for (npy_intp k = 0; array && k < count; k++) {
        PyObject *item = k < PySequence_Fast_GET_SIZE(items) ? PySequence_Fast_GET_ITEM(items, k) : Py_None;
        char *element = PyArray_BYTES((PyArrayObject *)array) + k * size;
        nf_word word;
        if ((PyObject *)Py_TYPE(item) != kind || (!PyFloat_CheckExact(item) && !put(form, item, &word))) {
            Py_DECREF(array);
            Py_RETURN_NONE;
        }
        if (PyFloat_CheckExact(item))
            *(double *)element = PyFloat_AS_DOUBLE(item);
        else
            memcpy(element, &word, size);
    }
    return array;
}

static PyObject *as_array(PyObject *Py_UNUSED(module), PyObject *arguments) {
    PyObject *items, *kind, *form, *array;
    if (!PyArg_ParseTuple(arguments, "OOO!", &items, &kind, &PyTuple_Type, &form))
        return NULL;
    if (!PyList_CheckExact(items) && !PyTuple_CheckExact(items))
        Py_RETURN_NONE;
    Py_BEGIN_CRITICAL_SECTION(items);
    array = array_of(items, kind, form);
    Py_END_CRITICAL_SECTION();
    return array;
}

static struct PyModuleDef module_definition = {
    PyModuleDef_HEAD_INIT, .m_name = "_routine", .m_size = -1,
    .m_methods = (PyMethodDef[]){{"as_array", as_array, METH_VARARGS, NULL}, {NULL}},
};

PyMODINIT_FUNC PyInit__routine(void) {
    import_array();
    if (!(acquire_name = PyUnicode_InternFromString("acquire")) || !(release_name = PyUnicode_InternFromString("release")))
        return NULL;
    PyObject *module = new_module(&module_definition);
    if (module && PyModule_AddType(module, &routine_type) < 0)
        Py_CLEAR(module);
    return module;
}
