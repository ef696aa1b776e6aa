"""The typed graph of array operations.

Nodes are immutable values, whose shapes hold integers or `Length`s. They are interned, so equal subexpressions are one
object and `is` compares whole graphs. Identity, aliasing and mutation live in dsl/array, not here.
"""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator
from math import prod
from operator import attrgetter
from threading import RLock
from typing import Any, NamedTuple, Self, TypeAlias, TypeVar
from weakref import WeakValueDictionary

import numpy as np

from .lengths import Length, example, is_surely, memoized

DType: TypeAlias = np.dtype[Any]
Shape: TypeAlias = tuple[int, ...]
Axes: TypeAlias = tuple[int, ...]

T = TypeVar("T")

BOOL: DType = np.dtype(np.bool_)
INDEX: DType = np.dtype(np.int64)

_interned: WeakValueDictionary[tuple[Any, ...], Any] = WeakValueDictionary()
_lock = RLock()  # or two threads could each keep a node of their own for one key
if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release)


class Section(NamedTuple):
    """An affine choice of elements: position `i` of `shape` is the base's `starts[a] + steps[a] · i` on axis `a`."""

    shape: Shape
    starts: tuple[int, ...]
    steps: tuple[tuple[int, ...], ...]


class Node:
    """An array value. A subclass lists its own fields in `__slots__`, in the order that `_make` takes them."""

    __slots__: tuple[str, ...] = ("__weakref__", "dtype", "operands", "shape")
    dtype: DType
    shape: Shape
    operands: tuple[Node, ...]

    @classmethod
    def _make(cls, dtype: DType, shape: Shape, operands: tuple[Node, ...], *fields: Any) -> Self:
        key = (cls, dtype, shape, operands, fields)
        node: Self | None = _interned.get(key)
        if node is None:
            node = object.__new__(cls)
            node.dtype, node.shape, node.operands = dtype, shape, operands
            for name, value in zip(cls.__slots__, fields, strict=True):
                setattr(node, name, value)
            with _lock:
                return _interned.setdefault(key, node)  # type: ignore[no-any-return]
        return node

    @property
    def size(self) -> int:
        return prod(self.shape)

    @property
    def nbytes(self) -> int:
        return self.size * self.dtype.itemsize

    def with_operands(self, operands: tuple[Node, ...]) -> Self:
        """The same operation on other operands of the same shapes and dtypes."""
        if operands == self.operands:
            return self
        return self._make(self.dtype, self.shape, operands, *(getattr(self, name) for name in self.__slots__))


class Input(Node):
    """Memory of the caller's array number `slot`. Strides and offset count elements from its data pointer."""

    __slots__ = ("slot", "strides", "offset")  # noqa: RUF023
    slot: int
    strides: tuple[int, ...]
    offset: int

    def __new__(cls, slot: int, dtype: DType, shape: Shape, strides: tuple[int, ...], offset: int = 0) -> Self:
        return cls._make(dtype, shape, (), slot, strides, offset)


class Constant(Node):
    """A scalar, keyed by its bits so that -0.0 and NaN keep their identity. Kernels take it as a parameter."""

    __slots__ = ("bits",)
    bits: bytes

    def __new__(cls, value: Any, dtype: DType) -> Self:
        return cls._make(dtype, (), (), np.array(value, dtype).tobytes())

    @property
    def value(self) -> Any:
        return np.frombuffer(self.bits, self.dtype)[0]


class LengthValue(Node):
    """A length as an int64 scalar. Make it with `length_value`."""

    __slots__ = ("length",)
    length: Length

    def __new__(cls, length: Length) -> Self:
        return cls._make(INDEX, (), (), length)


class Empty(Node):
    """An array whose elements are unspecified until an `Update` writes them."""

    __slots__ = ()

    def __new__(cls, dtype: DType, shape: Shape) -> Self:
        return cls._make(dtype, shape, ())


class Zeros(Empty):
    """An `Empty` whose elements are all zero. As a result it is allocated so, and no kernel touches its pages."""

    __slots__ = ()


class Iota(Node):
    """0, 1, ..., length - 1."""

    __slots__ = ()

    def __new__(cls, length: int) -> Self:
        return cls._make(INDEX, (length,), ())


class Map(Node):
    """A row of the op table, element by element. Operands broadcast, and already have the row's loop dtypes.

    Here and in every other node, an axis is repeated only if its length is the integer 1.
    """

    __slots__ = ("op",)
    op: str

    def __new__(cls, op: str, dtype: DType, *operands: Node) -> Self:
        return cls._make(dtype, *_broadcast(operands), op)


class View(Node):
    """A region of the operand: slices, transposes, broadcasts, diagonals and sliding windows."""

    __slots__ = ("region",)
    region: Section

    def __new__(cls, base: Node, region: Section) -> Self:
        return cls._make(base.dtype, region.shape, (base,), region)


class Reshape(Node):
    """The operand's elements, in C order, in another shape. Only for reshapes that no `View` can say."""

    __slots__ = ()

    def __new__(cls, base: Node, shape: Shape) -> Self:
        return cls._make(base.dtype, shape, (base,))


class Gather(Node):
    """`table[indices]`, with one int64 index for each axis. The indices broadcast, and must lie in `0 <= i < n`."""

    __slots__ = ()

    def __new__(cls, table: Node, *indices: Node) -> Self:
        shape, indices = _broadcast(indices)
        return cls._make(table.dtype, shape, (table, *indices))


class Overwrite(Node):
    """Its first operand, with some elements changed. It takes over that memory if nothing else still needs it."""

    __slots__ = ()


class Update(Overwrite):
    """`base` with `value` broadcast into `region`, which names no element twice."""

    __slots__ = ("region",)
    region: Section

    def __new__(cls, base: Node, region: Section, value: Node) -> Self:
        return cls._make(base.dtype, base.shape, (base, _fitted(value, region.shape)), region)


class Scatter(Overwrite):
    """`base` after `op.at(base, indices, value)`, with one int64 index for each axis. One outside its axis is skipped.

    The value and the indices broadcast to the *domain*, which is taken in C order. `op` is a row with two operands,
    or "copy", with which the last write wins. "pack" is "copy" on a domain of one axis, where the indices that are not
    skipped go up by one. With `chunk`, an axis of the domain and a length, `base` has one more axis in front, on
    which each run of that length has a place of its own.
    """

    __slots__ = ("op", "domain", "chunk")  # noqa: RUF023
    op: str
    domain: Shape
    chunk: tuple[int, int] | None

    def __new__(cls, op: str, base: Node, value: Node, *indices: Node, chunk: tuple[int, int] | None = None) -> Self:
        domain, operands = _broadcast((value, *indices))
        return cls._make(base.dtype, base.shape, (base, *operands), op, domain, chunk)


class Reduce(Node):
    """Folds sorted, non-empty `axes` away with a row that has an identity, in the operand's dtype.

    `op` may also be "argmax" or "argmin": the position, of type `index`, counted in C order over `axes`.
    Or it may be "last", along one axis, which is how a kernel keeps only the end of a recurrence.
    """

    __slots__ = ("op", "axes")  # noqa: RUF023
    op: str
    axes: Axes

    def __new__(cls, op: str, operand: Node, axes: Axes, index: DType = INDEX) -> Self:
        shape = tuple(length for axis, length in enumerate(operand.shape) if axis not in axes)
        return cls._make(index if op in ("argmax", "argmin") else operand.dtype, shape, (operand,), op, axes)


class Scan(Node):
    """The running fold along `axis` with a row that has an identity, in the operand's dtype."""

    __slots__ = ("op", "axis")  # noqa: RUF023
    op: str
    axis: int

    def __new__(cls, op: str, operand: Node, axis: int) -> Self:
        return cls._make(operand.dtype, operand.shape, (operand,), op, axis)


class Slot(Node):
    """In the step of a `Recurrence`, one element of its operand `number`."""

    __slots__ = ("number",)
    number: int

    def __new__(cls, number: int, dtype: DType) -> Self:
        return cls._make(dtype, (), (), number)


class Recurrence(Node):
    """Takes `step` at each position along `axis` of `shape`, in order. It is no array itself: see `Carried`.

    `step` has the next value of each carried value, in `Map`s of `Slot`s and constants. The first operands are where
    those values start, and do not vary along `axis`. Their slots hold the values so far.
    All the operands broadcast to `shape`.

    A step that `regroups` is associative: it joins two states, the other operands are one, and the start changes
    none. Kernels may then take it in any grouping, as they do a sum.
    """

    __slots__ = ("step", "axis", "regroups")  # noqa: RUF023
    step: tuple[Node, ...]
    axis: int
    regroups: bool

    def __new__(cls, step: tuple[Node, ...], axis: int, shape: Shape, *operands: Node, regroups: bool = False) -> Self:
        return cls._make(step[0].dtype, shape, tuple(_fitted(each, shape) for each in operands), step, axis, regroups)


class Carried(Node):
    """One of the values that a `Recurrence` carries, as it is after each step."""

    __slots__ = ("number",)
    number: int

    def __new__(cls, recurrence: Recurrence, number: int) -> Self:
        return cls._make(recurrence.step[number].dtype, recurrence.shape, (recurrence,), number)


class Matmul(Node):
    """The product of two stacks of matrices of one dtype. Each has two axes or more; the leading ones broadcast."""

    __slots__ = ()

    def __new__(cls, left: Node, right: Node) -> Self:
        batch = broadcast_shapes(left.shape[:-2], right.shape[:-2])
        left, right = (_fitted(side, batch + side.shape[-2:]) for side in (left, right))
        return cls._make(left.dtype, (*batch, left.shape[-2], right.shape[-1]), (left, right))


class Call(Node):
    """Runs `body` with the operands in its slots. It is no array itself: each of its results is a `Pick`."""

    __slots__ = ("body",)
    body: Graph

    def __new__(cls, body: Graph, *operands: Node) -> Self:
        return cls._make(BOOL, (), operands, body)

    @property
    def outputs(self) -> tuple[tuple[DType, Shape], ...]:
        return tuple((node.dtype, node.shape) for node in self.body.roots)


class LibraryCall(Node):
    """A `function` of NumPy's own, on each item of a stack. Make it with `library.library_call`.

    Like a `Call`, it is no array itself. Its outputs are the function's results, and then one truth value that holds if
    NumPy would raise. In each operand and result, the item's axes start at `axis`, and all the others are the stack's.
    """

    __slots__ = ("function", "axis", "outputs")  # noqa: RUF023
    function: str
    axis: int
    outputs: tuple[tuple[DType, Shape], ...]

    def __new__(cls, function: str, axis: int, outputs: tuple[tuple[DType, Shape], ...], *operands: Node) -> Self:
        return cls._make(BOOL, (), operands, function, axis, outputs)


class Pick(Node):
    """One of the outputs of a call."""

    __slots__ = ("number",)
    number: int

    def __new__(cls, call: Call | LibraryCall, number: int) -> Self:
        return cls._make(*call.outputs[number], (call,), number)


class Panels(Node):
    """The right operand of a product, to be stored as panels of `width` columns, one panel after another."""

    __slots__ = ("width",)
    width: int

    def __new__(cls, operand: Node, width: int) -> Self:
        return cls._make(operand.dtype, operand.shape, (operand,), width)


class Result(NamedTuple):
    """A new dense array that holds `node`. `order` lists its axes from the outermost in memory to the innermost."""

    node: Node
    order: Axes


class Write(NamedTuple):
    """The memory of `target` must end up holding `node`. It overlaps no other slot's memory."""

    node: Node
    target: Input


class Graph(NamedTuple):
    """One piece of work: what to compute from `slots` arrays. Every `Input` reads memory as it was before any write."""

    slots: int
    results: tuple[Result, ...]
    writes: tuple[Write, ...] = ()

    @property
    def written_slots(self) -> set[int]:
        return {target.slot for _, target in self.writes}

    @property
    def roots(self) -> list[Node]:
        return [node for node, _ in (*self.results, *self.writes)]

    def with_roots(self, roots: list[Node]) -> Graph:
        nodes = iter(roots)
        results = tuple(Result(next(nodes), result.order) for result in self.results)
        return Graph(self.slots, results, tuple(Write(next(nodes), write.target) for write in self.writes))


def length_value(length: int) -> Node:
    return LengthValue(length) if type(length) is Length else Constant(length, INDEX)


@memoized(1024)
def broadcast_shapes(*shapes: Shape) -> Shape:
    """As NumPy's. Lengths that differ in form are assumed to be equal if their examples are."""
    result: list[int] = []
    for axis in range(-max(map(len, shapes), default=0), 0):
        lengths = [shape[axis] for shape in shapes if len(shape) >= -axis and not is_surely(shape[axis], 1)]
        longest = min(lengths, key=lambda n: (example(n) == 1, type(n) is Length), default=1)
        if not all(fits(n, longest) for n in lengths):
            raise ValueError(f"shape mismatch: objects cannot be broadcast to a single shape: {shapes}")
        result.append(longest)
    return tuple(result)


def is_repeated(length: int, to: int) -> bool:
    """Whether broadcasting repeats an axis of `length`, where it `fits`."""
    return is_surely(length, 1) or (example(length) == 1 and example(to) != 1)


def fits(length: int, to: int) -> bool:
    """Whether an axis of `length` broadcasts `to` another."""
    return length == 1 if is_repeated(length, to) else length == to or length == 1


def _broadcast(operands: tuple[Node, ...]) -> tuple[Shape, tuple[Node, ...]]:
    shape: Shape = ()
    for operand in operands:
        if operand.shape and not is_surely(operand.shape, shape):
            if shape:
                shape = broadcast_shapes(*[each.shape for each in operands])
                return shape, tuple([_fitted(each, shape) for each in operands])
            shape = operand.shape
    return shape, operands


def _fitted(node: Node, shape: Shape) -> Node:
    """`node`, with the integer 1 for each length that is assumed to be 1 so that it broadcasts to `shape`."""
    if Length not in map(type, node.shape):
        return node
    kept = [not is_repeated(n, to) for n, to in zip(node.shape, shape[len(shape) - len(node.shape) :], strict=True)]
    lengths = tuple(n if keeps else 1 for n, keeps in zip(node.shape, kept, strict=True))
    if is_surely(lengths, node.shape):
        return node
    axes = range(len(lengths))
    starts, steps = (0,) * len(lengths), tuple(tuple(int(a == b) for a in axes) for b in axes)
    if isinstance(node, View):
        (_, starts, steps), node = node.region, node.operands[0]
    steps = tuple(tuple(step * keeps for step, keeps in zip(row, kept, strict=True)) for row in steps)
    return View(node, Section(lengths, starts, steps))


def domain_of(node: Node) -> Shape:
    """The positions at which a node has work to do."""
    return node.domain if isinstance(node, Scatter) else node.region.shape if isinstance(node, Update) else node.shape


def cast(node: Node, dtype: DType) -> Node:
    return node if node.dtype == dtype else Map("cast", dtype, node)


def walk(roots: Iterable[T], operands: Callable[[T], Iterable[T]] = attrgetter("operands")) -> list[T]:
    """Every node under `roots` once, operands first."""
    order: list[T] = []
    seen: set[T] = set()
    stack: list[tuple[T | None, Iterator[T]]] = [(None, iter(roots))]
    while stack:
        for node in stack[-1][1]:
            if node not in seen:
                seen.add(node)
                stack.append((node, iter(operands(node))))
                break
        else:
            if (done := stack.pop()[0]) is not None:
                order.append(done)
    return order
