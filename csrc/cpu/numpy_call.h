// One task of a call of NumPy's own compiled code: a share of the items of a stack. See backends/cpu/numpy_calls.py.
#pragma once

#include <errno.h>
#include <fenv.h>
#include <string.h>

#include "target.h"

#define MOST_ARRAYS 4  // operands and results
#define MOST_CORE_AXES 8  // of them all

typedef struct {
    i64 function, data, can_fail;
    i64 take_gil, find_error, clear_error, release_gil;  // the addresses of Python's functions
    i64 flag_buffer, flag_offset;                        // of the truth value that says that NumPy would raise
    i64 items, share, item_bytes;
    i64 arrays, rank;  // the latter of the stack
    i64 lengths[MOST_CORE_AXES], core_steps[MOST_CORE_AXES];
    i64 rest[];  // the stack's shape; then for each array a buffer, and in bytes an offset and the stack's strides
} numpy_call;

// As a gufunc's loop, it takes the number of items and then the core lengths, and likewise the steps. Nonzero if it fails.
typedef int item_loop(const numpy_call *call, char **arrays, const i64 *lengths, const i64 *steps, char *scratch);

typedef void gufunc_loop(char **arrays, const i64 *lengths, const i64 *steps, void *data);

// A loop reports a lack of memory only to Python, and that report is lost on a thread that Python does not know. So it
// is run again with the GIL held. The exception goes, since NumPy will be asked again and raise its own.
OUT_OF_LINE int lacks_memory(const numpy_call *call, char **arrays, const i64 *lengths, const i64 *steps) {
    const int state = ((int (*)(void))call->take_gil)();
    ((void (*)(void))call->clear_error)();
    ((gufunc_loop *)call->function)(arrays, lengths, steps, (void *)call->data);
    const int has_failed = ((void *(*)(void))call->find_error)() != 0;
    ((void (*)(void))call->clear_error)();
    ((void (*)(int))call->release_gil)(state);
    return has_failed;
}

// LAPACK's loops report a failure through the processor's flag for an invalid operation.
// errno is only a hint: malloc may set it on the way to a success.
INLINE int gufunc_items(const numpy_call *call, char **arrays, const i64 *lengths, const i64 *steps, char *scratch) {
    char *starts[MOST_ARRAYS];  // a loop may move its pointers along
    memcpy(starts, arrays, call->arrays * sizeof *arrays);
    if (call->can_fail) feclearexcept(FE_INVALID);
    errno = 0;
    ((gufunc_loop *)call->function)(arrays, lengths, steps, (void *)call->data);
    if (errno == ENOMEM && lacks_memory(call, starts, lengths, steps)) return 1;
    return call->can_fail && fetestexcept(FE_INVALID);
}

#define COPY_ELEMENTS(bytes) \
    case bytes:              \
        for (i64 k = 0; k < count; k++) memcpy(to + k * to_step, from + k * from_step, bytes); \
        break;

OUT_OF_LINE void copy_row(char *to, i64 to_step, const char *from, i64 from_step, i64 count, i64 item_bytes) {
    if (to_step == item_bytes && from_step == item_bytes) memcpy(to, from, count * item_bytes);
    else switch (item_bytes) { COPY_ELEMENTS(1) COPY_ELEMENTS(2) COPY_ELEMENTS(4) COPY_ELEMENTS(8) COPY_ELEMENTS(16) }
}

// Whether place `a` of a row sorts before place `b`. With `order`, a place holds an element's position, and ties go by that.
INLINE int precedes(const numpy_call *call, const char *row, const i64 *order, i64 a, i64 b) {
    if (order) a = order[a], b = order[b];
    const i64 bytes = call->item_bytes;
    const int sign = ((int (*)(const void *, const void *, void *))call->data)(row + a * bytes, row + b * bytes, 0);
    return sign < 0 || (order && !sign && a < b);
}

INLINE void exchange(char *places, i64 bytes, i64 a, i64 b) {
    char spare[16];
    memcpy(spare, places + a * bytes, bytes);
    memmove(places + a * bytes, places + b * bytes, bytes);
    memcpy(places + b * bytes, spare, bytes);
}

// For when NumPy's sort finds no memory to work in. A heap needs none. It sorts `order` if there is one, or else the row.
OUT_OF_LINE void heap_sort(const numpy_call *call, char *row, i64 *order, i64 n) {
    char *places = order ? (char *)order : row;
    const i64 bytes = order ? (i64)sizeof *order : call->item_bytes;
    for (i64 first = n / 2, end = n; end > 1;) {
        if (first) first--;
        else exchange(places, bytes, 0, --end);
        for (i64 parent = first, child; (child = 2 * parent + 1) < end; parent = child) {
            child += child + 1 < end && precedes(call, row, order, child, child + 1);
            if (!precedes(call, row, order, parent, child)) break;
            exchange(places, bytes, parent, child);
        }
    }
}

// NumPy's sorts want rows with no gaps, so other rows go through scratch.
INLINE int sort_items(const numpy_call *call, char **arrays, const i64 *lengths, const i64 *steps, char *scratch) {
    const i64 n = lengths[1], bytes = call->item_bytes;
    for (i64 item = 0; item < lengths[0]; item++) {
        char *out = arrays[1] + item * steps[1], *row = steps[3] == bytes ? out : scratch;
        copy_row(row, bytes, arrays[0] + item * steps[0], steps[2], n, bytes);
        if (((int (*)(void *, i64, void *))call->function)(row, n, 0) < 0) heap_sort(call, row, 0, n);
        if (row != out) copy_row(out, steps[3], row, bytes, n, bytes);
    }
    return 0;
}

INLINE int argsort_items(const numpy_call *call, char **arrays, const i64 *lengths, const i64 *steps, char *scratch) {
    const i64 n = lengths[1], bytes = call->item_bytes;
    for (i64 item = 0; item < lengths[0]; item++) {
        char *in = arrays[0] + item * steps[0], *row = steps[2] == bytes ? in : scratch + n * sizeof(i64);
        char *out = arrays[1] + item * steps[1], *order = steps[3] == sizeof(i64) ? out : scratch;
        if (row != in) copy_row(row, bytes, in, steps[2], n, bytes);
        for (i64 k = 0; k < n; k++) ((i64 *)order)[k] = k;
        if (((int (*)(void *, void *, i64, void *))call->function)(row, order, n, 0) < 0) heap_sort(call, row, (i64 *)order, n);
        if (order != out) copy_row(out, steps[3], order, sizeof(i64), n, sizeof(i64));
    }
    return 0;
}

// The loop takes one run of items at a time, along the stack's last axis.
INLINE void run_share(item_loop *loop, char *const *buffers, const numpy_call *call, i64 task, char *scratch) {
    const i64 rank = call->rank, *shape = call->rest, stop = least((task + 1) * call->share, call->items);
    i64 lengths[1 + MOST_CORE_AXES], steps[MOST_ARRAYS + MOST_CORE_AXES];
    memcpy(lengths + 1, call->lengths, sizeof call->lengths);
    memcpy(steps + call->arrays, call->core_steps, sizeof call->core_steps);
    for (i64 item = task * call->share; item < stop; item += lengths[0]) {
        char *arrays[MOST_ARRAYS];
        for (int k = 0; k < call->arrays; k++) {
            const i64 *place = shape + rank + k * (2 + rank), *strides = place + 2;
            arrays[k] = buffers[place[0]] + place[1];
            for (i64 axis = rank - 1, rest = item; axis >= 0; rest /= shape[axis--])
                arrays[k] += rest % shape[axis] * strides[axis];
            steps[k] = strides[rank - 1];
        }
        lengths[0] = least(stop - item, shape[rank - 1] - item % shape[rank - 1]);
        if (loop(call, arrays, lengths, steps, scratch))
            __atomic_store_n(buffers[call->flag_buffer] + call->flag_offset, 1, __ATOMIC_RELAXED);
    }
}
