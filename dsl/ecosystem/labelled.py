"""Labelled arrays: a traced array, with labels beside it.

Names and attributes are guarded by value, since the library's rules look at them. Indexes and coordinates pass from
argument to result at each call, and the tape guards only that those which meet agree.
"""

from __future__ import annotations

import pickle
from collections.abc import Callable, Iterable
from datetime import date
from functools import partial
from operator import getitem
from typing import Any

import numpy as np

from ...kernels.ir.lengths import is_symbolic
from ..array import Exit, NotCompiled, Traced, routing
from ..array.scalars import as_numbers, call_named
from ..array.symbols import Lower, leaves
from ..python.objects import Evaluation, read
from ..tape.recorder import Ref
from .wrappers import MethodCall, Unsuited, Wrapper

# These take the bare values of either library's arrays, and give NumPy's own.
_ON_VALUES = """
    array asarray average bincount convolve corrcoef correlate count_nonzero cov diff digitize dot gradient histogram
    histogram2d interp isin median nanmean nanmedian nanpercentile nanquantile nanstd nansum nanvar outer percentile
    quantile roll sort trapezoid where
"""
# These go over their operands, and a labelled array has items of its own: a frame's are the names of its columns.
_ON_SEQUENCES = {np.column_stack, np.concatenate, np.hstack, np.select, np.stack, np.vstack}
_NUMPY_ON_VALUES = {*(getattr(np, name) for name in _ON_VALUES.split()), *_ON_SEQUENCES, np.linalg.norm}
_SCIPY_ON_VALUES = ("lfilter", "sosfilt", "softmax", "log_softmax", "logsumexp")
_FACTS = ("dims", "dtype", "name", "ndim", "shape", "size")
_PLAIN_LABELS = (str, bytes, int, float, complex, type(None), type, date, np.generic, np.ndarray, np.dtype)

# Methods of either library's that only compute, whatever they are given.
_HARMLESS = """
    abs all any argmax argmin assign assign_coords astype between bfill clip copy corr count cov cummax cummin
    cumprod cumsum diff differentiate dot drop dropna ewm expanding ffill fillna groupby head integrate interp
    interpolate isel isna isnull mask max mean median min notna notnull pct_change prod quantile rank reindex rename
    reset_index roll rolling round sel shift sort_index sort_values sortby squeeze stack std sum tail to_frame
    to_numpy transpose unstack var where
"""


class Grouped(Wrapper):
    """What `rolling`, `groupby` and the like give. The tape makes its `call` only if the object itself is wanted."""

    _harmless = frozenset(_HARMLESS.split())

    def __init__(self, machine: Evaluation, ref: Ref | None, twin: Any = None, call: MethodCall | None = None) -> None:
        super().__init__(machine, ref, twin)
        self._call = call

    def _build(self, lower: Lower) -> Ref:
        assert self._call is not None
        function, args, kwargs = self._call
        operands = map(lower, (*args, *kwargs.values()))
        return self._machine.tape.effect(partial(call_named, function, tuple(kwargs)), *operands)

    def _replica(self, real: Callable[[Any], Any]) -> Any:
        if self._call is None:
            return self._model
        return self._call.function(*real(self._call.args), **real(self._call.kwargs))


class Labelled(Wrapper):
    """A subclass says how an object is taken apart (`_take_apart`) and put together (`_assembly`).

    Its parts are an immutable value that has the traced array as `.data`.
    """

    _harmless = Grouped._harmless
    _labels_of: Callable[[Any], Any]  # all of a real object that is guarded by value

    def __init__(self, machine: Evaluation, ref: Ref | None, twin: Any = None, parts: Any = None) -> None:
        super().__init__(machine, ref, twin)
        self._made = parts
        self._selection: tuple[Any, ...] = ()  # for a column: a function, and the owner and key that it takes

    def _take_apart(self) -> Any:
        raise NotCompiled

    def _assembly(self) -> tuple[Callable[..., Any], Iterable[Ref]]:
        """For the result of a fused operation: what makes it from its data and labels, and the labels."""
        raise NotImplementedError

    def _build(self, lower: Lower) -> Ref:
        assemble, labels = self._assembly()
        return self._machine.tape.effect(assemble, lower(self._made.data), *labels)

    def _replica(self, real: Callable[[Any], Any]) -> Any:
        whole = self._model
        if self._ref is None:
            assemble, labels = self._assembly()
            whole = assemble(real(self._made.data), *(ref.value for ref in labels))
        return whole.copy(deep=True) if _is_in_memory(whole) else super()._replica(real)

    def _parts(self) -> Any:
        return self._take_apart() if self._ref else self._made

    def _lower(self, lower: Lower) -> Ref:
        """The mentions of a column share their reads, but each is an object of its own."""
        if not self._selection:
            return super()._lower(lower)
        function, *operands = self._selection
        return self._machine.tape.effect(function, *map(lower, operands))

    def _attribute(self, name: str) -> Any:
        if not hasattr(self.__class__, name):
            return self._select(getattr, name)
        if name not in _FACTS:
            raise NotCompiled
        if self._ref:
            return self._machine.lift(self._read(getattr, name))
        fact = getattr(self._made.data if name in ("shape", "size") else self._model, name)
        return as_numbers(fact) if is_symbolic(fact) else self._machine.lift(self._machine.tape.constant(fact))

    def __len__(self) -> int:  # type: ignore[override]
        return int(self._machine.trace.pin(self._read(len)) if self._ref else self._made.data.shape[0])

    # Reading the real object, which the tape does before the region's writes and assignments land

    def _read(self, function: Callable[..., Any], *arguments: Any) -> Ref:
        """`function(real object, *arguments)`, which the tape reads afresh at each call."""
        assert self._ref is not None
        return read(self._machine, function, self._ref, *arguments).ref

    def _guard_labels(self) -> None:
        """Later calls must have equal labels. Pickles tell 1 from 1.0, and compare arrays and NaN."""
        labels = list(leaves(self._labels_of(self._model)))
        if not all(isinstance(label, _PLAIN_LABELS) for label in labels):
            raise Unsuited
        if any(isinstance(label, np.ndarray) for label in labels):
            self._mind_writes()
        self._mind_assignments()
        self._machine.tape.check_value(self._read(_pickled, self._labels_of))

    def _mind_writes(self) -> None:
        """For values that are copied or compared, and so would miss a write to an array that shares their memory."""
        if any(storage.version for storage in self._machine.trace.outside):
            raise Exit("a read of memory that may have been written")

    def _mind_assignments(self) -> None:
        """The code may hold `attrs`, or a list in it."""
        for _, container, *_ in self._machine.stores.values():
            if self._holds(_is_within, container, self._read(self._labels_of)):
                raise Exit("a read of labels that have been assigned")

    def _holds(self, test: Callable[..., bool], *operands: Ref) -> bool:
        tape = self._machine.tape
        return bool(tape.check_identity(tape.read(test, *operands)))

    # Columns

    def _column_class(self, value: Any) -> type[Labelled] | None:
        """The symbol's class, if `value` is a column of this object."""
        raise NotImplementedError

    def _answer(self, function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        if function is getitem and args[0] is self and type(args[1]) is str:
            return self._select(getitem, args[1])
        return super()._answer(function, args, kwargs)

    def _select(self, function: Callable[[Any, str], Any], key: str) -> Labelled:
        if self._ref is None:
            raise NotCompiled
        self._mind_assignments()
        try:
            ref = self._read(function, key)
        except (AttributeError, KeyError):  # no guard would say that it is missing
            raise Exit("a missing column") from None
        if (kind := self._column_class(ref.value)) is None:
            raise NotCompiled
        self._machine.tape.check_type(ref)
        column = kind(self._machine, ref)
        column._selection = function, self, key
        return column


def _is_in_memory(value: Any) -> bool:
    """Whether work on it reads no file and computes no Dask graph. Only xarray's objects can be lazy."""
    if not type(value).__module__.startswith("xarray"):
        return True
    variables = value.variables if hasattr(type(value), "variables") else {**value._coords, None: value.variable}
    return all(variable._in_memory for variable in variables.values())


def _pickled(value: Any, labels_of: Callable[[Any], Any]) -> bytes:
    return pickle.dumps(labels_of(value))


def _is_within(container: Any, labels: Any) -> bool:
    items = labels.values() if type(labels) is dict else labels if isinstance(labels, list | tuple) else ()
    return container is labels or any(_is_within(container, item) for item in items)


def parts_of(operand: Any, kind: type[Labelled]) -> Any:
    """The parts of an operand of this library's, or None for a plain array, a number or a setting."""
    if issubclass(type(operand), kind):
        return operand._parts()
    if routing.is_opaque(operand) or any(isinstance(leaf, Wrapper) for leaf in leaves(operand)):
        raise NotCompiled
    return None


def sees_values(function: Any) -> bool:
    is_scipys = getattr(function, "__name__", None) in _SCIPY_ON_VALUES and routing.knows(function)
    return is_scipys or function in _NUMPY_ON_VALUES


def on_values(function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any], kind: type[Labelled]) -> Any:
    def bare(operand: Any) -> Any:
        if type(operand) in (list, tuple):
            return type(operand)(map(bare, operand))
        return operand if (parts := parts_of(operand, kind)) is None else parts.data

    values, options = bare(args), {name: bare(value) for name, value in kwargs.items()}
    is_gone_over = function in _ON_SEQUENCES and any(isinstance(x, Wrapper) for x in (*args, *kwargs.values()))
    if is_gone_over or "out" in kwargs or "copy" in kwargs:
        raise NotCompiled
    result = routing.route(function, values, options)
    given = {leaf._storage for leaf in leaves((values, options)) if type(leaf) is Traced}
    if function is not np.asarray and any(type(leaf) is Traced and leaf._storage in given for leaf in leaves(result)):
        raise NotCompiled  # as `np.diff(x, 0)` does, NumPy may give back the labelled array itself
    return result
