"""Starts the threads of csrc/team.h, and keeps them from harming a forked child or another library's threads."""

from __future__ import annotations

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from . import system
from .native import ffi

# By default idle workers spin for milliseconds, on cores that BLAS's threads may want. Each OpenMP reads its own
# variable once, as it starts. These come to about 0.1 ms for gcc's, and the 1 ms that is the least for clang's.
_BRIEF_SPINNING = {"GOMP_SPINCOUNT": "5000", "KMP_BLOCKTIME": "1"}
_SOFT_PAUSE = 1

_runtimes: list[Any] = []
_forking = threading.local()
_is_openmp_sound = True  # False once it may believe in threads that a fork left behind, and wait for them for ever


@contextmanager
def starting() -> Iterator[None]:
    """A runtime must be loaded and started in this block."""
    global _is_openmp_sound
    if not _runtimes and system.was_forked() and system.loaded_path("libgomp"):
        _is_openmp_sound = False
    unset = [] if "OMP_WAIT_POLICY" in os.environ else [name for name in _BRIEF_SPINNING if name not in os.environ]
    os.environ.update({name: _BRIEF_SPINNING[name] for name in unset})
    try:
        yield
    finally:
        for name in unset:
            os.environ.pop(name, None)


def start(runtime: Any) -> None:
    if all(_starter(runtime) != _starter(other) for other in _runtimes):
        _starter(runtime)(_limit(), _is_openmp_sound)
        _runtimes.append(runtime)


def _starter(runtime: Any) -> Any:
    return runtime.load_function(ffi.typeof("int(*)(int, int)"), "nf_start")


def _limit() -> int:
    """What OpenMP would allow. Tools such as joblib and Dask tell their workers through its variables."""
    asked, most = (os.environ.get(name, "").split(",")[0].strip() for name in ("OMP_NUM_THREADS", "OMP_THREAD_LIMIT"))
    wanted, allowed = (int(text) if text.isdecimal() else 0 for text in (asked, most))
    return min(wanted or system.usable_cores(), allowed or 1 << 15, 1 << 15)


def _before_fork() -> None:
    """Ends the OpenMP threads that work for this thread, which is the only one that the child will have.

    PyTorch and Numba share them with us. In either process, the next region starts new ones.
    """
    _forking.has_paused = _is_openmp_sound and sum(map(_pause, _runtimes)) == len(_runtimes)


def _pause(runtime: Any) -> bool:
    try:
        return bool(runtime.load_function(ffi.typeof("int(*)(int)"), "omp_pause_resource_all")(_SOFT_PAUSE) == 0)
    except AttributeError:  # it has no OpenMP, or one from before version 5
        return False


def _in_child() -> None:
    global _is_openmp_sound
    _is_openmp_sound = _forking.has_paused
    for runtime in _runtimes:
        _starter(runtime)(_limit(), _is_openmp_sound)


system.at_fork(before=_before_fork, after_in_child=_in_child)
