"""One call of a compiled plan, through cffi. csrc/launcher.c does the same, faster, where it could be built."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..plan import Allocation, Plan
from .native import ffi

_RUN = ffi.typeof("int64_t(*)(const char *, int64_t, const uintptr_t *, uintptr_t)")


class PortableLauncher:
    def __init__(
        self,
        plan: Plan,
        run: int,
        program: bytes,
        slots: int,
        results: tuple[Allocation, ...],
        memory: int,
        brief: bool,
    ) -> None:
        """`memory` is the size of the workspace and the scratch. `brief` goes unused: cffi always frees the GIL."""
        self.plan = plan
        self._run, self._program = ffi.cast(_RUN, run), program
        self._slots, self._results, self._memory = slots, results, memory

    def __call__(self, *inputs: Any) -> tuple[np.ndarray[Any, Any], ...]:
        if len(inputs) != self._slots:
            raise TypeError(f"the plan takes {self._slots} inputs, not {len(inputs)}")
        results = tuple(map(_allocated, self._results))
        arrays = [*map(np.asarray, inputs), *results, np.empty(self._memory + 63, np.uint8)]
        buffers = [_address(array) for array in arrays]
        buffers[-1] += -buffers[-1] % 64
        position = self._run(self._program, 0, buffers, buffers[-1])
        while position:  # a long plan pauses now and then, so that Python sees a Ctrl-C
            position = self._run(self._program, position, buffers, buffers[-1])
        return results


def _allocated(allocation: Allocation) -> np.ndarray[Any, Any]:
    dtype, shape, strides, is_zeroed = allocation
    if is_zeroed:
        return np.zeros(shape, dtype, "F" if strides[0] < strides[-1] else "C")
    return np.ndarray(shape, dtype, strides=strides)


def _address(array: np.ndarray[Any, Any]) -> int:
    if array.flags.c_contiguous:
        return int(ffi.cast("uintptr_t", ffi.from_buffer(array)))  # three times as fast as the general way
    return array.ctypes.data
