"""Boolean masks. `x[mask]` stays a pair of whole arrays for as long as nothing needs its length."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from ...kernels.ir import regions
from ...kernels.ir.graph import INDEX, DType, Iota, Shape
from ...kernels.ir.ops import identity
from . import elementwise, fallbacks, indexing, lifting, lowering, places, primitives, routing, scalars
from .operands import ArrayFace
from .tape import Ref
from .trace import NotCompiled, Trace, active

if TYPE_CHECKING:
    from .arrays import Traced

_SELECTING = "selecting by a boolean mask"
_FOLDS: dict[Any, str] = {
    np.sum: "add",
    np.prod: "multiply",
    np.max: "maximum",
    np.amax: "maximum",
    np.min: "minimum",
    np.amin: "minimum",
    np.any: "logical_or",
    np.all: "logical_and",
}
_ELEMENTWISE = (
    np.real, np.imag, np.angle, np.clip, np.round, np.around, np.nan_to_num, np.sinc, np.isclose, np.zeros_like,
    np.ones_like, np.full_like, np.ndarray.astype, np.ndarray.clip, np.ndarray.copy, np.ndarray.conj,
)  # fmt: skip


class Mask:
    """A mask as it was when it was used."""

    def __init__(self, source: Traced) -> None:
        self.array = primitives.snapshot(source)
        self.origin = source._storage, source._storage.version, source._window
        self.nonzero: Any = None  # once Python has needed it
        self.lowered: Ref | None = None  # the same, once the tape has

    def matches(self, other: Mask) -> bool:
        return self.origin == other.origin or primitives.node_of(self.array) is primitives.node_of(other.array)

    def spread(self, ndim: int) -> Traced:
        """With axes added, to broadcast over the axes that it does not cover."""
        view: Traced = self.array[(..., *[None] * (ndim - self.array.ndim))]
        return view


class Selection(ArrayFace):
    """`whole[mask]`. Once something needs its length it is computed, and stands for that array from then on."""

    __slots__ = ("_array", "_axis", "_mask", "_parent", "_place", "_source", "_trace")

    def __init__(
        self,
        whole: Traced | None,
        mask: Mask,
        parent: tuple[Selection, Callable[[Any], Any]] | None = None,
        axis: int = 0,
    ) -> None:
        """With no `whole` it selects the positions along `axis`, as `np.nonzero` does."""
        self._trace, self._source, self._mask = mask.array._trace, whole, mask
        self._axis = axis if whole is None else None
        self._parent = parent  # the selection that this is a view of, and the function that makes the view
        self._array: Any = None
        self._place = places.user_place()

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return np.ndarray

    @property
    def _whole(self) -> Traced:
        if self._source is None:
            assert self._axis is not None
            shape = self._mask.array.shape
            positions = regions.view(Iota(shape[self._axis]), regions.arrangement(shape, [self._axis]))
            self._source = primitives.wrap(positions)
        return self._source

    @property
    def dtype(self) -> DType:
        return INDEX if self._source is None else self._source.dtype

    @property
    def ndim(self) -> int:
        return 1 if self._source is None else self._source.ndim - self._mask.array.ndim + 1

    @property
    def shape(self) -> Shape:
        return self._resolve().shape  # type: ignore[no-any-return]

    @property
    def size(self) -> int:
        return self._resolve().size  # type: ignore[no-any-return]

    def _is_resolved(self) -> bool:
        return self._array is not None or (self._parent is not None and self._parent[0]._is_resolved())

    def _positions_on(self) -> int | None:
        """The axis, if this is a result of `np.nonzero` that nothing has written to."""
        return None if self._source is not None and self._source._storage.version else self._axis

    def _resolve(self) -> Any:
        if self._array is None and (axis := self._positions_on()) is not None:
            self._mask.nonzero = self._mask.nonzero or fallbacks.call_foreign(np.nonzero, (self._mask.array,), {})
            self._array = self._mask.nonzero[axis]
        if self._array is None and self._parent is not None:
            self._array = self._parent[1](self._parent[0]._resolve())
        if self._array is None:
            # An argument is selected from where it lies, and not copied first.
            if active.get() is self._trace and not self._trace.eager:
                self._trace.fall_back(_SELECTING, forces=True)
                memory = self._trace.memory_of(primitives.node_of(self._whole))
                if memory is not None and memory.register >= 0 and self.dtype.isnative:
                    self._source = lifting.lift(self._trace, memory)
            self._array = fallbacks.call_foreign(operator.getitem, (self._whole, self._mask.array), {}, _SELECTING)
        return self._array

    def _lower(self) -> Ref:
        trace = self._trace
        if self._array is not None or self._parent is not None:
            return lowering.Lowering(trace)(self._resolve())
        trace.fall_back(_SELECTING, place=self._place)
        # A result may have any length, since nothing on the tape looks at it.
        if (axis := self._positions_on()) is not None:
            self._mask.lowered = self._mask.lowered or trace.tape.do(np.nonzero, self._mask.array._lower())
            ref = trace.tape.do(operator.itemgetter(axis), self._mask.lowered)
        else:
            ref = trace.tape.do(operator.getitem, self._whole._lower(), self._mask.array._lower())
        if not trace.tape.recording:
            self._array = lifting.lift(trace, ref)
        return ref

    def _value(self, need: str) -> Any:
        return lowering.real(self._resolve())

    def __len__(self) -> int:
        return self.shape[0]

    def __iter__(self) -> Iterator[Any]:
        yield from self._resolve()

    def __getitem__(self, key: Any) -> Any:
        key = routing.plain(key)
        if not is_lazy(self) or type(key) is not tuple or not indexing.is_basic(key) or key[:1] != (slice(None),):
            return self._resolve()[key]
        return Selection(
            self._whole[key[:1] * self._mask.array.ndim + key[1:]], self._mask, (self, operator.itemgetter(key))
        )

    def __setitem__(self, key: Any, value: Any) -> None:
        self._resolve()[key] = value


def select(x: Traced, mask: Traced) -> Selection:
    return Selection(primitives.snapshot(x), Mask(mask))


def nonzero(a: Any) -> tuple[Selection, ...]:
    """The positions where a mask holds, which as an index do what the mask does."""
    x = primitives.as_traced(a)
    if not x.ndim:
        raise NotCompiled
    mask = Mask(x if x.dtype.kind == "b" else x != 0)
    return tuple(Selection(None, mask, axis=axis) for axis in range(x.ndim))


def as_mask(x: Traced, key: Any) -> Any:
    """`x[np.nonzero(mask)]` is `x[mask]`. Any other key is returned as it is."""
    parts = key if type(key) is tuple else (key,)
    if not parts or not is_lazy(parts[0]):
        return key
    mask = parts[0]._mask
    axes = [part._positions_on() for part in parts[: mask.array.ndim] if is_lazy(part) and part._mask is mask]
    is_mask = axes == list(range(mask.array.ndim)) and x.shape[: len(axes)] == mask.array.shape
    return (mask.array, *parts[len(axes) :]) if is_mask else key


def is_lazy(value: Any) -> bool:
    return (
        type(value) is Selection
        and not value._is_resolved()
        and value._trace is active.get()
        and not value._trace.eager
    )


def _whole_of(value: Any, mask: Mask, ndim: int) -> Any:
    """What stands for `value` beside a selection of `ndim` axes, in a calculation on every element."""
    if is_lazy(value):
        if value.ndim != ndim or not value._mask.matches(mask):
            raise NotCompiled
        return value._whole
    if scalars.is_number(value):
        return value
    array = primitives.as_traced(value)
    if array.ndim >= ndim:
        raise NotCompiled
    return array


def assign(trace: Trace, x: Traced, mask: Traced, value: Any) -> None:
    used = Mask(mask)
    value = _whole_of(routing.plain(value, keep_selections=True), used, x.ndim - mask.ndim + 1)
    indexing.assign(trace, x, primitives.as_traced(value, x.dtype), used.spread(x.ndim))


def call(trace: Trace, function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """`function` on arguments of which some are selections. Raises `NotCompiled` if it needs their length."""
    first: Selection = next(leaf for leaf in routing.leaves((args, kwargs)) if is_lazy(leaf))
    if (
        function in _FOLDS
        or function in (np.mean, np.var, np.std, np.count_nonzero)
        or (function is np.linalg.norm and len(args) == 1)
    ):
        if not args or args[0] is not first or len(args) > 2 or set(kwargs) - {"axis", "keepdims"}:
            raise NotCompiled
        axis = primitives.concrete(args[1] if len(args) > 1 else kwargs.get("axis"))
        if type(axis) is int and 0 < abs(axis) < first.ndim:  # within each selected row
            within = function(first._whole, **kwargs | {"axis": axis % first.ndim - first.ndim})
            return Selection(within, first._mask)
        if function is np.linalg.norm or "keepdims" in kwargs:
            raise NotCompiled
        return _reduce(function, first, axis)
    if not _is_elementwise(function, args, kwargs, first):
        raise NotCompiled
    wholes = tuple(x if _is_setting(x) else _whole_of(x, first._mask, first.ndim) for x in args)
    if "out" in kwargs:
        (out,) = kwargs["out"]
        routing.dispatch(trace, function, wholes, {"out": (_whole_of(out, first._mask, first.ndim),)})
        return out
    whole = routing.dispatch(trace, function, wholes, {})
    if whole is first._whole:
        return first
    if type(whole) is not type(first._whole):
        raise NotCompiled
    return Selection(whole, first._mask, (first, function) if function in (np.real, np.imag) else None)


def _is_setting(value: Any) -> bool:
    return value is None or isinstance(value, type | np.dtype | str)


def _is_elementwise(function: Any, args: tuple[Any, ...], kwargs: dict[str, Any], first: Selection) -> bool:
    if not isinstance(function, np.ufunc):
        is_choice = function is np.where and len(args) == 3
        return not kwargs and (is_choice or function in _ELEMENTWISE)
    out = kwargs.get("out", (first,))
    if set(kwargs) - {"out"} or type(out) is not tuple or not is_lazy(out[0]) or len(args) != function.nin:
        return False
    # An element that is not selected must not raise.
    may_raise = function is np.power and first.dtype.kind in "biu" and not scalars.is_number(args[1])
    return len(elementwise.rows_of(function)) == 1 and not may_raise


def _reduce(function: Callable[..., Any], selection: Selection, axis: Any) -> Any:
    whole, mask = selection._whole, selection._mask
    if axis not in (None, 0) or whole.size == 0 or whole.dtype.type is np.float16:
        raise NotCompiled
    axes = None if axis is None else tuple(range(mask.array.ndim))
    chosen = np.broadcast_to(mask.spread(whole.ndim), whole.shape)

    def total(terms: Any) -> Any:
        return np.sum(np.where(chosen, terms, terms.dtype.type(0)), axes)

    if function is np.sum:
        return total(whole)
    if function is np.count_nonzero:
        return total(whole != 0)
    if function in _FOLDS:
        row = _FOLDS[function]
        terms = whole != 0 if row.startswith("logical") else whole
        if row in ("maximum", "minimum"):
            message = f"zero-size array to reduction operation {row} which has no identity"
            primitives.require(lambda found: _refuse_empty(found, message), np.any(mask.array))
        return function(np.where(chosen, terms, identity(row, primitives.native(terms.dtype))), axes)
    terms = whole if whole.dtype.kind in "fc" else whole.astype(np.float64)
    count = np.sum(mask.array) * (whole.size // mask.array.size if axis is None else 1)
    primitives.warn(primitives.EMPTY_MEAN if function is np.mean else primitives.NO_FREEDOM, when=count == 0)
    mean = (total(terms) / count).astype(terms.dtype.type)
    if function is np.mean:
        return mean
    squares = np.square(np.abs(terms - mean))
    variance = (total(squares) / count).astype(squares.dtype)
    return variance if function is np.var else np.sqrt(variance)


def _refuse_empty(found: Any, message: str) -> None:
    if not found:
        raise ValueError(message)
