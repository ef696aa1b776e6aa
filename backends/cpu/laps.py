"""Times each launch of a plan, by standing between the launcher and the runtime."""

from __future__ import annotations

from time import perf_counter
from typing import Any

import numpy as np

from .native import ffi

_RUN = ffi.typeof("int64_t(*)(int64_t *, int64_t, uintptr_t, uintptr_t)")
_HEAD, _LAUNCH_HEAD = 3, 5  # the words before a program's launches, and before a launch's parameters


class Laps:
    """Takes the place of the runtime's `nf_run`, and hands it a program of one launch at a time; see csrc/runtime.h.

    The launches of a wave take turns on each band of rows, so they are timed together.
    """

    def __init__(self) -> None:
        self.seconds: dict[range, float] = {}  # in the latest run, by the positions of the kernels in the plan
        self.error: BaseException | None = None  # such as a Ctrl-C, which cannot pass through C

    def in_place_of(self, run: int) -> int:
        self._run, self._callback = ffi.cast(_RUN, run), ffi.callback(_RUN, self._one_by_one, onerror=self._keep)
        return int(ffi.cast("uintptr_t", self._callback))

    def _keep(self, kind: Any, error: BaseException, traceback: Any) -> None:
        self.error = error

    def _one_by_one(self, program: Any, position: int, buffers: int, memory: int) -> int:
        words, start, first = np.frombuffer(ffi.buffer(program, 8 * program[0]), np.int64).tolist(), _HEAD, 0
        while start < len(words):
            is_wave, stop = not words[start], start
            count = words[start + 1] if is_wave else 1
            for _ in range(count + is_wave):
                stop += _LAUNCH_HEAD + words[stop + _LAUNCH_HEAD - 1]
            part = ffi.new("int64_t[]", [_HEAD + stop - start, words[1], 0, *words[start:stop]])
            before = perf_counter()
            self._run(part, 0, buffers, memory)
            self.seconds[range(first, first + count)] = perf_counter() - before
            start, first = stop, first + count
        return 0
