"""The kernel that makes a library call, with the stack shared among tasks. csrc/cpu/numpy_call.h is its other half."""

from __future__ import annotations

import ctypes
from collections.abc import Mapping, Sequence
from math import log2, prod
from typing import Any, NamedTuple

import numpy as np

from ...kernels.fuse.placement import Launch
from ...kernels.ir.lengths import example, is_surely, steps_in
from ...kernels.ir.library import FUNCTIONS, LibraryFunction
from ...kernels.ir.nest import Nest, Term, TermKind, size_class
from ...kernels.schedule.costs import WAKE_CYCLES
from ..codegen.printer import SIGNATURE
from ..numpy_internals import inner_loop, is_reentrant, loop_of
from ..plan import Code, Kernel
from .native import ffi

MOST_CORE_AXES = 8
TASK_CYCLES = 50_000
FEWEST_TASKS = 8
TRANSFORMS_PER_TASK = 16  # each task works out the roots of unity for itself


class BlasLimits(NamedTuple):
    """What keeps OpenBLAS from serving several threads at once."""

    rows: int  # on more it starts threads of its own, which ours would wait for in turn
    cycles: int  # it takes locks, so each further thread needs this much more work in a call


DIRECT, ITERATIVE = BlasLimits(63, 5000), BlasLimits(25, 1200)

_PRELUDE = ('#include "cpu/numpy_call.h"',)
_PYTHON_FUNCTIONS = ("PyGILState_Ensure", "PyErr_Occurred", "PyErr_Clear", "PyGILState_Release")
_COMPLEX_FUNCTIONS = "exp log sqrt sin cos tan sinh cosh tanh arcsin arccos arctan arcsinh arccosh arctanh"


def numpy_kernel(step: Launch, numbers: Mapping[int, int], offsets: Mapping[int, int]) -> Kernel:
    nest, reason, nodes = step
    *arrays, flag, call = nest.terms
    function = FUNCTIONS[call.op]
    loop = inner_loop(function.name, tuple(array.dtype for array in arrays))
    assert loop is not None, f"NumPy has no loop for {function.name}"

    def start_of(term: Term) -> tuple[int, int]:
        buffer, offset, *_ = term.accesses[0]
        return numbers.get(buffer, buffer), offsets.get(buffer, 0) + offset * term.dtype.itemsize

    def steps_of(term: Term, loops: Sequence[int | None]) -> list[int]:
        return [0 if loop is None else term.accesses[0].strides[loop] * term.dtype.itemsize for loop in loops]

    stack, lengths = _merged_stack(nest), _core_lengths(nest)
    items = prod(stack.values())
    share = _share(function, items, lengths)
    parameters = (
        *loop,
        int(function.can_fail),
        *(ctypes.cast(getattr(ctypes.pythonapi, name), ctypes.c_void_p).value or 0 for name in _PYTHON_FUNCTIONS),
        *start_of(flag),
        *(items, items if share is None else share, arrays[0].dtype.itemsize, len(arrays), len(stack)),
        *_padded(lengths),
        *_padded([step for array in arrays for step in steps_of(array, array.loops)]),
        *stack.values(),
        *(word for array in arrays for word in (*start_of(array), *steps_of(array, list(stack)))),
    )
    tasks, threaded = (1, False) if share is None else (steps_in(items, share), True)
    has_gaps = not all(is_surely(array.accesses[0].strides[loop], 1) for array in arrays for loop in array.loops)
    scratch_bytes = lengths[0] * (arrays[0].dtype.itemsize + 8) if function.module == "sort" and has_gaps else 0
    schedule = f"for i < {example(items)}: {'block' if threaded else 'serial'}\n    NumPy's {function.name}"
    stores_to = frozenset(start_of(term)[0] for term in nest.terms if term.kind is TermKind.STORE)
    return Kernel(_code(function), parameters, tasks, threaded, scratch_bytes, schedule, reason, nodes, None, stores_to)


def holds_addresses(kernel: Kernel) -> bool:
    """Whether it is a `numpy_kernel`, whose parameters mean nothing to another process."""
    return kernel.code.prelude == _PRELUDE


def lend_complex_functions(library: Any) -> None:
    """Points a library that was built for Windows to NumPy's loops; see csrc/cpu/library.h."""
    for name in _COMPLEX_FUNCTIONS.split():
        try:
            variable = library.read_variable(ffi.typeof("uintptr_t[2]"), f"numpy_c{name.replace('arc', 'a')}")
        except KeyError:  # it has no complex math
            return
        loop = loop_of(getattr(np, name), (np.dtype(complex),) * 2)
        assert loop is not None, f"NumPy has no loop for {name}"
        variable[0:2] = loop


def call_flops(nest: Nest) -> int:
    lengths = list(map(example, _core_lengths(nest)))
    return example(prod(_merged_stack(nest).values())) * _item_cycles(FUNCTIONS[nest.terms[-1].op], lengths)


def _code(function: LibraryFunction) -> Code:
    style = function.name.removeprefix("stable_") if function.module == "sort" else "gufunc"
    body = f"    run_share({style}_items, buffers, (const numpy_call *)parameters, task, scratch);"
    name = f"call_{style}"
    return Code(name, _PRELUDE, f"{SIGNATURE.format(name)}\n{{\n{body}\n}}\n")


def _core_lengths(nest: Nest) -> list[int]:
    """One for each letter of the signature."""
    *arrays, _, call = nest.terms
    loops = [loop for array in arrays for loop in array.loops]
    named = dict(zip("".join(FUNCTIONS[call.op].cores), loops, strict=True))
    return [nest.extents[loop] for loop in named.values()]


def _merged_stack(nest: Nest) -> dict[int | None, int]:
    """The lengths of the stack's loops, in the memory order of the first result. Each has those that continue it."""
    arrays = nest.terms[:-2]
    strides = [array.accesses[0].strides for array in arrays]
    result = next(array.accesses[0].strides for array in arrays if array.kind is TermKind.STORE)
    loops = range(len(nest.extents) - sum(len(array.loops) for array in arrays))
    merged: list[tuple[int, int]] = []
    for loop in sorted(loops, key=lambda loop: -example(result[loop])):
        if is_surely(length := nest.extents[loop], 1):
            continue
        if merged and all(is_surely(each[merged[-1][0]], each[loop] * length) for each in strides):
            length *= merged.pop()[1]
        merged.append((loop, length))
    return dict(merged) or {None: 1}


def _item_cycles(function: LibraryFunction, lengths: Sequence[int]) -> int:
    longest = max(lengths)
    if function.module == "blas":
        return 2 * prod(lengths)
    if function.module != "linalg":
        return int(2 * longest * log2(2 * longest))
    side = lengths[0] if function.name == "solve" else min(lengths)
    return (300 + (side + 20) * side * longest // 2) * (8 if _is_iterative(function) else 1)


def _is_iterative(function: LibraryFunction) -> bool:
    return function.name.startswith(("eig", "svd"))


def _share(function: LibraryFunction, items: int, lengths: Sequence[int]) -> int | None:
    """The items of one task, or None where threads would not pay."""
    if function.module == "blas":  # it has threads of its own
        return None
    lengths = lengths if function.module == "linalg" else [size_class(n, 2) for n in lengths]
    cycles, count = _item_cycles(function, lengths), size_class(items, 2)
    if count < 2 or count * cycles < 4 * WAKE_CYCLES or not is_reentrant(function):
        return None
    if function.module == "linalg":
        limits = ITERATIVE if _is_iterative(function) else DIRECT
        if any(length > limits.rows for length in lengths) or cycles < 2 * limits.cycles:
            return None
        return steps_in(items, cycles // limits.cycles)
    wanted = max(TASK_CYCLES // cycles, TRANSFORMS_PER_TASK if function.module == "fft" else 1)
    return 1 << max(min(wanted, count // FEWEST_TASKS), 1).bit_length() - 1


def _padded(words: Sequence[int]) -> list[int]:
    return [*words, *[0] * (MOST_CORE_AXES - len(words))]
