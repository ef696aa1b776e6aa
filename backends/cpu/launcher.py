"""One call of a compiled plan, through cffi. csrc/launcher.c does the same, faster, where it could be built."""

from __future__ import annotations

from itertools import islice
from typing import Any

import numpy as np

from ..plan import Allocation, Plan
from .formula import Formula
from .native import ffi

_RUN = ffi.typeof("int64_t(*)(const char *, int64_t, const uintptr_t *, uintptr_t)")


class PortableLauncher:
    def __init__(
        self, plan: Plan, run: int, formula: Formula, slots: int, results: tuple[Allocation, ...], brief: bool
    ) -> None:
        """The inputs past `slots` are those of `formula`. It gives the size of the workspace and the scratch, the shape
        and strides of each result, and then the program. `brief` goes unused: cffi always frees the GIL.
        """
        self.plan = plan
        self._run, self._formula, self._slots, self._results = ffi.cast(_RUN, run), formula, slots, results
        self._fixed = None if formula.symbols else self._numbers(())

    def __call__(self, *inputs: Any) -> tuple[np.ndarray[Any, Any], ...]:
        if len(inputs) != (wanted := self._slots + self._formula.symbols):
            raise TypeError(f"the plan takes {wanted} inputs, not {len(inputs)}")
        memory, allocations, program = self._fixed or self._numbers(inputs[self._slots :])
        results = tuple(map(_allocated, allocations))
        arrays = [*map(np.asarray, inputs[: self._slots]), *results, np.empty(memory + 63, np.uint8)]
        buffers = [address_of(array) for array in arrays]
        buffers[-1] += -buffers[-1] % 64
        position = self._run(program, 0, buffers, buffers[-1])
        while position:  # a long plan pauses now and then, so that Python sees a Ctrl-C
            position = self._run(program, position, buffers, buffers[-1])
        return results

    def _numbers(self, lengths: tuple[int, ...]) -> tuple[int, list[Allocation], bytes]:
        if (outputs := self._formula(*lengths)) is None:
            raise MemoryError
        words = iter(outputs)
        memory = next(words)
        allocations = [
            each._replace(shape=(*islice(words, len(each.shape)),), strides=(*islice(words, len(each.shape)),))
            for each in self._results
        ]
        return memory, allocations, np.fromiter(words, np.int64).tobytes()


def _allocated(allocation: Allocation) -> np.ndarray[Any, Any]:
    dtype, shape, strides, is_zeroed = allocation
    if is_zeroed:
        return np.zeros(shape, dtype, "F" if strides[0] < strides[-1] else "C")
    return np.ndarray(shape, dtype, strides=strides)


def address_of(array: np.ndarray[Any, Any]) -> int:
    if array.flags.c_contiguous:
        return int(ffi.cast("uintptr_t", ffi.from_buffer(array)))  # three times as fast as the general way
    return array.ctypes.data
