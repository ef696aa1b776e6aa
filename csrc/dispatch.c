// The warm path of jit functions and specs. dsl/tape/dispatcher.py is the reference for what this does.

#include "replay.h"
#include "free_threading.h"

typedef struct {
    PyObject_HEAD
    vectorcallfunc vectorcall;
    PyObject *programs;  // a tuple, the most recently used first
} Dispatcher;

// Other threads may replace the tuple during any step, and may lose one another's changes: a program is then made again.
static PyObject *programs_of(Dispatcher *self)
{
    PyObject *programs;
    Py_BEGIN_CRITICAL_SECTION(self);
    programs = Py_NewRef(self->programs);
    Py_END_CRITICAL_SECTION();
    return programs;
}

// Takes the reference to `programs`. If `expected` is given, nothing changes unless that is the present tuple.
static void replace_programs(Dispatcher *self, PyObject *programs, PyObject *expected)
{
    PyObject *unused = programs;
    Py_BEGIN_CRITICAL_SECTION(self);
    if (!expected || self->programs == expected)
        unused = self->programs, self->programs = programs;
    Py_END_CRITICAL_SECTION();
    Py_DECREF(unused);
}

// `first`, and then the other programs, up to `count` in all.
static PyObject *led_by(PyObject *first, PyObject *programs, Py_ssize_t count)
{
    PyObject *led = PyTuple_New(count);
    if (!led)
        return NULL;
    PyTuple_SET_ITEM(led, 0, Py_NewRef(first));
    for (Py_ssize_t from = 0, to = 1; to < count; from++)
        if (PyTuple_GET_ITEM(programs, from) != first)
            PyTuple_SET_ITEM(led, to++, Py_NewRef(PyTuple_GET_ITEM(programs, from)));
    return led;
}

static void move_to_front(Dispatcher *self, PyObject *programs, PyObject *program)
{
    PyObject *moved = led_by(program, programs, PyTuple_GET_SIZE(programs));
    if (moved)
        replace_programs(self, moved, programs);
    else
        PyErr_Clear();  // the call has taken effect, and the order only saves time
}

static PyObject *dispatch(PyObject *self, Arguments given)
{
    PyObject *programs = programs_of((Dispatcher *)self), *result;
    for (Py_ssize_t rank = 0; rank < PyTuple_GET_SIZE(programs); rank++) {
        PyObject *program = PyTuple_GET_ITEM(programs, rank);
        if (!takes((Program *)program, given.positional, given.keywords))
            continue;
        result = replay((Program *)program, given, false);
        if (result && rank)
            move_to_front((Dispatcher *)self, programs, program);
        if (result || PyErr_Occurred()) {
            Py_DECREF(programs);
            return result;
        }
    }
    Py_DECREF(programs);
    PyObject *miss = PyObject_GetAttr(self, miss_name);
    if (!miss)
        return NULL;
    result = PyObject_Vectorcall(miss, given.items, given.positional, given.keywords);
    Py_DECREF(miss);
    if (result && (PyObject *)Py_TYPE(result) == tape_class) {
        Program *program = read_program(result);
        Py_SETREF(result, program ? replay(program, given, true) : NULL);
        Py_XDECREF(program);
    }
    return result;
}

static PyTypeObject DispatcherType;

// Takes the reference to `result`. It runs here, and not in Python, so that no frame of ours stands between the user's.
static PyObject *follow_jumps(PyObject *result)
{
    PyObject *place = NULL;  // the last one keeps alive the next, which a resumption refers to weakly
    while (is_jump(result)) {
        PyObject *next = PyList_GET_ITEM(result, 1);
        Py_XSETREF(place, PyWeakref_CheckRef(next) ? PyObject_CallNoArgs(next) : Py_NewRef(next));
        if (PyObject_TypeCheck(place, &DispatcherType)) {
            next = dispatch(place, (Arguments){PySequence_Fast_ITEMS(result) + 2, PyList_GET_SIZE(result) - 2, NULL});
        } else if ((next = PyObject_GetAttr(place, function_name))) {
            Py_SETREF(next, PyObject_CallOneArg(next, result));
            Py_SETREF(result, next);  // an error from the user's own code has met its handlers already
            continue;
        }
        if (next)
            Py_SETREF(result, next);
        else
            result = throw_at(place, result, take_error());
    }
    Py_XDECREF(place);
    return result;
}

static PyObject *dispatcher_call(PyObject *self, PyObject *const *arguments, size_t flags, PyObject *keywords)
{
    PyObject *result = dispatch(self, (Arguments){arguments, PyVectorcall_NARGS(flags), keywords});
    return is_jump(result) ? follow_jumps(result) : result;
}

static PyObject *dispatcher_add(Dispatcher *self, PyObject *arguments)
{
    PyObject *source;
    Py_ssize_t limit;
    if (!PyArg_ParseTuple(arguments, "O!n", &PyTuple_Type, &source, &limit))
        return NULL;
    PyObject *program = (PyObject *)read_program(source);
    if (!program)
        return NULL;
    PyObject *before = programs_of(self), *after = led_by(program, before, Py_MIN(PyTuple_GET_SIZE(before) + 1, limit));
    if (after)
        replace_programs(self, after, NULL);
    Py_DECREF(before);
    Py_DECREF(program);
    return after ? Py_NewRef(Py_None) : NULL;
}

static int dispatcher_clear(Dispatcher *self)
{
    replace_programs(self, PyTuple_New(0), NULL);  // the empty tuple is never allocated
    return 0;
}

static PyObject *dispatcher_forget(Dispatcher *self, PyObject *Py_UNUSED(nothing))
{
    dispatcher_clear(self);
    Py_RETURN_NONE;
}

static PyObject *dispatcher_new(PyTypeObject *type, PyObject *Py_UNUSED(arguments), PyObject *Py_UNUSED(keywords))
{
#if PY_VERSION_HEX < 0x030C0000  // a class written in Python does not yet inherit this flag
    if (type->tp_call == PyVectorcall_Call)
        type->tp_flags |= Py_TPFLAGS_HAVE_VECTORCALL;
#endif
    Dispatcher *self = (Dispatcher *)type->tp_alloc(type, 0);
    if (self) {
        self->vectorcall = dispatcher_call;
        self->programs = PyTuple_New(0);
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
    .tp_name = "numfuse.dsl.tape._dispatch.Dispatcher",
    .tp_basicsize = sizeof(Dispatcher),
    .tp_flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE | Py_TPFLAGS_HAVE_GC | Py_TPFLAGS_HAVE_VECTORCALL,
    .tp_vectorcall_offset = offsetof(Dispatcher, vectorcall),
    .tp_call = PyVectorcall_Call,
    .tp_new = dispatcher_new,
    .tp_traverse = (traverseproc)dispatcher_traverse,
    .tp_clear = (inquiry)dispatcher_clear,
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

static PyObject *class_member(PyObject *Py_UNUSED(module), PyObject *const *arguments, Py_ssize_t count)
{
    if (count != 2 || !PyType_Check(arguments[0]) || !PyUnicode_Check(arguments[1]))
        return PyErr_Format(PyExc_TypeError, "class_member takes a class and a name");
    PyObject *member = _PyType_LookupRef((PyTypeObject *)arguments[0], arguments[1]);
    return member ? member : Py_NewRef(missing);
}

PyMODINIT_FUNC PyInit__dispatch(void)
{
    static PyMethodDef functions[] = {{"class_member", (PyCFunction)class_member, METH_FASTCALL, NULL}, {NULL}};
    static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "_dispatch", .m_size = -1, .m_methods = functions};
    const char *steps = "numfuse.dsl.tape.steps";
    import_array();
    if (!(getitem_function = imported("operator", "getitem")) || !(getattr_function = imported("builtins", "getattr")) ||
        !(jump = imported(steps, "JUMP")) || !(missing = imported(steps, "MISSING")) ||
        !(mismatches = imported(steps, "MISMATCHES")) || !(tape_class = imported(steps, "Tape")) ||
        !(miss_name = PyUnicode_InternFromString("_miss")) || !(throw_name = PyUnicode_InternFromString("_throw")) ||
        !(function_name = PyUnicode_InternFromString("function")) || PyType_Ready(&ProgramType) < 0)
        return NULL;
    PyObject *module = new_module(&definition);
    if (module && PyModule_AddType(module, &DispatcherType) < 0)
        Py_CLEAR(module);
    return module;
}
