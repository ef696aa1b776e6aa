"""Loads a routine, and describes its values to csrc/routine.c, which calls it."""

from __future__ import annotations

from collections.abc import Callable
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np

from ...kernels.ir.graph import DType
from ...kernels.ir.options import Options
from ..plan import Code
from . import loader, toolchain
from .machine import cores
from .native import ffi

try:
    from ._routine import Routine as Caller  # type: ignore[import-not-found, unused-ignore]
    from ._routine import as_array as as_array
except ImportError:  # without the extension, CPython runs loops
    Caller = as_array = None


class Kind(IntEnum):
    PYTHON_NUMBER = 0
    NUMPY_SCALAR = 1
    ARRAY = 2
    CAPSULE = 3


class WordForm(NamedTuple):
    """How a value of Python's goes into words, or comes out of them."""

    kind: Kind
    dtype: DType
    ndim: int = 0
    is_writeable: bool = False


def form_of_number(kind: type) -> WordForm:
    return WordForm(Kind.NUMPY_SCALAR if issubclass(kind, np.generic) else Kind.PYTHON_NUMBER, np.dtype(kind))


class Way(NamedTuple):
    """The way on from a checkpoint. `place` is jumped to with the values passed, these values, and an error or None."""

    place: Any
    forms: tuple[WordForm, ...]
    cost: int  # in rare exits; a routine that takes too many for the work that it does no longer applies


class Item(NamedTuple):
    """What is appended to a list, which is among the values passed. With no `build`, it is the one value itself."""

    list_at: int
    forms: tuple[WordForm, ...]
    build: Callable[..., Any] | None


class Interface(NamedTuple):
    inputs: tuple[WordForm, ...]
    words: int
    ways: tuple[Way | None, ...]  # by checkpoint
    items: tuple[Item, ...]
    jump: object  # what the list of a jump starts with
    locks: int  # the first values passed, which are held while it runs
    publishes: bool  # it has effects that wait for an exit, so a long run takes one now and then


def is_available() -> bool:
    return Caller is not None and toolchain.compiler() is not None


def caller_of(code: Code, interface: Interface, options: Options) -> Any:
    """It has `applies(*inputs)`, and `run(raising, is_current, frame, *inputs, *passed)`, which gives a jump.

    `frame` is the tuple of CPython's values at the loop's head. A long run asks `is_current(frame, *inputs)`. One that
    fails far from a checkpoint jumps to `raising`, with those values and the error.
    """
    compiler = toolchain.compiler()
    assert compiler is not None
    _, (entry,) = loader.load([code], compiler, options.cache_dir, is_routine=True)
    own = map(ffi.cast(ffi.typeof("uintptr_t(*)(int)"), entry), (0, 1))
    shared = (loader.in_runtime(compiler, name) for name in ("nf_run_round", "nf_is_stopped"))
    *described, publishes = interface
    return Caller((*own, *shared), *described, min(cores(), options.threads or cores()), publishes)
