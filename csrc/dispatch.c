// The warm path of jit functions and specs. dsl/tape/dispatcher.py is the reference for what this does.

#include "replay.h"

typedef struct {
    PyObject_HEAD
    vectorcallfunc vectorcall;
    PyObject *programs;  // a list, the most recently used first
} Dispatcher;

static void move_to_front(PyObject *list, Py_ssize_t rank, PyObject *item)
{
    PyObject **items = PySequence_Fast_ITEMS(list);
    if (rank && rank < PyList_GET_SIZE(list) && items[rank] == item) {
        memmove(items + 1, items, rank * sizeof *items);
        items[0] = item;
    }
}

static PyObject *dispatch(PyObject *self, Arguments given)
{
    PyObject *programs = ((Dispatcher *)self)->programs, *result;
    // Other threads may change the list during any step. At worst a program is skipped, and made again.
    for (Py_ssize_t rank = 0; rank < PyList_GET_SIZE(programs); rank++) {
        PyObject *program = PyList_GET_ITEM(programs, rank);
        if (!takes((Program *)program, given.positional, given.keywords))
            continue;
        Py_INCREF(program);
        result = replay((Program *)program, given, false);
        if (result)
            move_to_front(programs, rank, program);
        Py_DECREF(program);
        if (result || PyErr_Occurred())
            return result;
    }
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
    .tp_name = "numfuse.dsl.tape._dispatch.Dispatcher",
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

static PyObject *class_member(PyObject *Py_UNUSED(module), PyObject *const *arguments, Py_ssize_t count)
{
    if (count != 2 || !PyType_Check(arguments[0]) || !PyUnicode_Check(arguments[1]))
        return PyErr_Format(PyExc_TypeError, "class_member takes a class and a name");
    PyObject *member = _PyType_Lookup((PyTypeObject *)arguments[0], arguments[1]);
    return Py_NewRef(member ? member : missing);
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
    PyObject *module = PyModule_Create(&definition);
    if (module && PyModule_AddType(module, &DispatcherType) < 0)
        Py_CLEAR(module);
    return module;
}
