"""Where paths meet, a variable gets a *form*: all that it may hold, with room for what differs between the paths."""

from __future__ import annotations

from itertools import pairwise
from math import inf
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from ....kernels.ir.graph import BOOL, INDEX, Axes, Constant, DType, Map, Node, cast, length_value
from ....kernels.ir.lengths import Integer, example, is_surely, polynomial, proves, symbol, terms_of
from ....kernels.ir.ops import DTYPES
from ....kernels.loops.bounds import interval
from ....kernels.loops.routine import SetVariable, Variable, plain
from ...array.arrays import Traced
from ...array.primitives import wrap
from ...array.scalars import Number, is_number
from ...array.symbols import Symbol
from ...array.trace import current_trace
from ...array.windows import Window, axis_order, dense
from ..objects import Evaluation, Outside, Unopened, is_constant, opened
from .body import Body
from .integers import TYPICAL, is_single, is_varying, python_integer, python_number
from .memory import Identity, MemoryBlock
from .writing import Refusal

TAG: DType = np.dtype(np.int32)
NOTHING: Any = object()  # in place of an option that a path does not take

# An integer that starts below 2**59, and only ever moves by small steps, would take years to pass 2**60.
TAME, SMALL_STEP = 60, 256


class Scalar(NamedTuple):
    holders: frozenset[DType]  # the dtypes that hold every value exactly
    is_tame: bool = False
    is_natural: bool = False


class Array(NamedTuple):
    """The fields of `fields_of`; None for each that differs."""

    fields: tuple[Integer | None, ...]


class Same(NamedTuple):
    value: Any


Form: TypeAlias = dict[int, Any]  # by each option's tag: a `Scalar`, an `Array`, a `Same`, or a tuple of forms


class Either(Unopened):
    """One of several things. Looking at it splits the path."""

    __slots__ = ("options", "tag")

    def __init__(self, tag: Node, options: dict[int, Any]) -> None:
        self.tag, self.options = tag, options

    def is_option(self, tag: int) -> Node:
        return Map("equal", BOOL, self.tag, Constant(tag, TAG))

    def _opened(self, dtype: Any = None) -> Any:
        *first, last = self.options
        trace: Any = current_trace()
        return self.options[next((k for k in first if trace.decide(self.is_option(k))), last)]


def for_comparing(*operands: Any) -> tuple[Any, ...]:
    """Where numbers of several types share one variable and compare alike, one of them stands for all.

    Only the type of the answer could tell them apart, so a branch on it needs no split by their types.
    """
    operands = tuple(x if type(x) is Either else opened(x) for x in operands)
    options = [list(x.options.values()) if type(x) is Either else [x] for x in operands]
    dtypes = {np.dtype(x.__class__) for each in options for x in each if isinstance(x, np.generic | float)}
    strong = {np.dtype(x.__class__) for each in options for x in each if isinstance(x, np.generic)} or dtypes
    chosen = []
    for operand, each in zip(operands, options, strict=True):
        own = [
            x for x in each if (is_number(x) or (type(x) is Traced and x._scalar)) and {np.dtype(x.__class__)} == strong
        ]
        own = [x for x in own if len(each) == 1 or x.__class__ is not int]  # the bounds of an int hold for it alone
        nodes = {_shared_node(x) for x in each}
        if not own or (len(each) > 1 and (len(nodes) > 1 or None in nodes)):
            return operands
        chosen.append(own[0] if len(each) > 1 else operand)
    is_exact = strong <= {np.dtype(float), np.dtype(int)} or sum(len(each) > 1 for each in options) == 1
    return tuple(chosen) if is_exact else operands


def _shared_node(number: Any) -> Node | None:
    if type(number) is Traced:
        return number._storage.node if number._scalar else None
    return plain(number._ref.node) if is_varying(number) else None


def fields_of(array: Traced) -> tuple[Integer, ...]:
    """In the order of the words that an exit hands over, after the block's address."""
    block, window = array._storage, array._window
    assert type(block) is MemoryBlock
    is_own = block.is_own if window is block.layout else 0
    axes = (n for pair in zip(window.shape, window.strides, strict=True) for n in pair)
    return (*block.identity, is_own, window.offset, *axes)


class Forms:
    def __init__(self, machine: Evaluation, body: Body) -> None:
        self.machine, self.body, self.trace = machine, body, body.trace
        self.tags: dict[Any, int] = {}

    def options_of(self, value: Any) -> dict[int, Any]:
        if type(value) is Either:
            return value.options
        if type(value) is Outside and (
            is_number(value.ref.value) or isinstance(value.ref.value, tuple | np.ndarray | str | None)
        ):
            value = value._opened()
        return {self.tags.setdefault(self.key_of(value), len(self.tags)): value}

    def key_of(self, value: Any) -> Any:
        """What tells an option from the others."""
        if type(value) is Traced and type(value._storage) is MemoryBlock and not value._window.part:
            window = value._window  # the order of its axes decides that of what is computed from it
            return value.dtype, axis_order(window), window.writeable and not value._storage.is_awkward
        if is_single(value):
            return value.__class__
        if issubclass(type(value), tuple):
            return type(value), len(value)
        source = value.ref if type(value) is Outside else self.machine.sources.get(id(value), (None, None))[1]
        if source is None and issubclass(type(value), Symbol | list | dict | slice):
            raise Refusal(f"a variable holds a new {getattr(value, 'kind', type(value)).__name__} on one of its paths")
        return "same", source or (value if is_constant(value) else id(value))

    def of(self, value: Any, at_head: bool) -> Form:
        return {tag: self.detail(option, at_head) for tag, option in self.options_of(value).items()}

    def detail(self, value: Any, at_head: bool) -> Any:
        key = self.key_of(value)
        if isinstance(key, type):
            return self.scalar(value)
        assert type(key) is tuple
        if len(key) == 3:  # a length of this step would be stale in the next
            return Array(tuple(None if at_head and self.trace.varies(n) else n for n in fields_of(value)))
        return Same(value) if key[0] == "same" else tuple(self.of(item, at_head) for item in value)

    def scalar(self, number: Any) -> Scalar:
        kind = number.__class__
        holders = {np.dtype(kind)}
        if issubclass(kind, np.generic):
            return Scalar(frozenset(holders))
        if is_varying(number):
            holders.add(number._ref.node.dtype)
        elif type(number) is not Number or (
            number._ref.value in (0, 1, -1, inf, -inf) and number._ref.origin not in self.trace.volatile
        ):
            holders.update(
                dtype for dtype in DTYPES if _holds(dtype, number._ref.value if type(number) is Number else number)
            )
        if kind is not int or self.body.arithmetic.exact(number).dtype != INDEX:
            return Scalar(frozenset(holders))
        n = self.body.arithmetic.length(number)
        return Scalar(frozenset(holders), _is_tame(n), proves(n))

    def joined(self, one: Form, other: Form) -> Form:
        return {tag: self.join(one.get(tag), other.get(tag)) for tag in one | other}

    def join(self, one: Any, other: Any) -> Any:
        if one is None or other is None or type(one) is Same:
            return other if one is None else one
        if type(one) is Scalar:
            return Scalar(*(a & b for a, b in zip(one, other, strict=True)))
        if type(one) is Array:
            return Array(tuple(a if is_surely(a, b) else None for a, b in zip(one.fields, other.fields, strict=True)))
        return tuple(map(self.joined, one, other))


def is_same_form(one: Any, other: Any) -> bool:
    """Of a form, and what it has become by a join."""
    if type(one) is dict:
        return len(one) == len(other) and all(is_same_form(detail, other[tag]) for tag, detail in one.items())
    return all(map(is_same_form, one, other)) if type(one) is tuple else type(one) is Same or is_surely(one, other)


def _holds(dtype: DType, value: Any) -> bool:
    if dtype.kind == "b" or type(value) in (bool, complex) or (type(value) is float and dtype.kind in "iu"):
        return False
    if dtype.kind in "iu":
        return bool(np.iinfo(dtype).min <= value <= np.iinfo(dtype).max)
    return bool(dtype.type(value).item() == value) and dtype.kind == "f"


def _is_tame(n: Integer) -> bool:
    large = [
        (monomial, k)
        for monomial, k in terms_of(n).items()
        if max(map(abs, interval(polynomial({monomial: k})))) > SMALL_STEP
    ]
    if max(map(abs, interval(n))) <= 2 ** (TAME - 1):
        return True
    return len(large) == 1 and len(large[0][0]) == abs(large[0][1]) == 1 and 2**TAME in large[0][0][0].highs[:1]


class Room:
    """New variables for a form. `value` stands for what they hold."""

    def __init__(self, forms: Forms, form: Form, like: Any) -> None:
        """`like` is one of the values, and gives the examples."""
        self.forms, self.form = forms, form
        self.keys = {tag: key for key, tag in forms.tags.items() if tag in form}
        self.tag = Variable(TAG)
        self.numbers: dict[DType, Variable] = {}
        self.parts: dict[int, Any] = {}
        samples = forms.options_of(like)
        options = {tag: self.option(tag, samples.get(tag)) for tag in form}
        self.value = Either(self.tag, options) if len(options) > 1 else next(iter(options.values()))

    def option(self, tag: int, like: Any) -> Any:
        detail, key = self.form[tag], self.keys[tag]
        if type(detail) is Same:
            return detail.value
        if type(detail) is Scalar:
            return self.number(tag, key, detail)
        if type(detail) is Array:
            return self.array(tag, detail, like, *key)
        self.parts[tag] = rooms = [Room(self.forms, form, like and like[k]) for k, form in enumerate(detail)]
        return tuple.__new__(key[0], [room.value for room in rooms])

    def number(self, tag: int, kind: type, detail: Scalar) -> Any:
        """Numbers of several types share one variable where they can, so that the same code serves them all."""
        own = {np.dtype(self.keys[k]): k for k, each in self.form.items() if type(each) is Scalar}
        rank = {dtype: (issubclass(self.keys[k], np.generic), dtype.kind == "f") for dtype, k in own.items()}
        dtype = max((dtype for dtype in own if dtype in detail.holders), key=rank.__getitem__)
        self.parts[tag] = variable = self.numbers.setdefault(dtype, Variable(dtype))
        if issubclass(kind, np.generic):
            return wrap(variable, scalar=True)
        if kind is not int or dtype != INDEX:
            return python_number(kind, variable)
        low, high = (-(2**TAME), 2**TAME) if detail.is_tame else (-(2**63), 2**63 - 1)
        return python_integer(symbol(variable, TYPICAL, [0 if detail.is_natural else low], [high]))

    def array(self, tag: int, detail: Array, like: Any, dtype: DType, order: Axes, is_writeable: bool) -> Traced:
        examples = [TYPICAL] * len(detail.fields) if like is None else [example(n) for n in fields_of(like)]
        if like is None or any(abs(examples[5 + 2 * a]) <= abs(examples[5 + 2 * b]) for a, b in pairwise(order)):
            examples[5::2] = dense(tuple(max(n, 2) for n in examples[4::2]), order).strides
        variables = {k: Variable(INDEX) for k, n in enumerate(detail.fields) if n is None}
        lows = [0 if k >= 4 and k % 2 == 0 else -(2**48) for k in range(len(detail.fields))]
        fields = [
            symbol(variables[k], examples[k], [lows[k]], [2**48]) if n is None else n
            for k, n in enumerate(detail.fields)
        ]
        window = Window(fields[3], tuple(fields[4::2]), tuple(fields[5::2]), is_writeable)
        if axis_order(window) != order:
            raise Refusal("an array's layout differs from one path to another")
        block = MemoryBlock(self.forms.trace, window, dtype, Identity(*fields[:2]), is_new=False)
        block.is_own = fields[2]
        self.parts[tag] = block.memory, variables
        return Traced(block, window)

    def moves(self, value: Any) -> list[SetVariable]:
        """What puts `value` here. The assignments are meant to happen all at once."""
        options = {} if value is NOTHING else self.forms.options_of(value)
        tag = value.tag if type(value) is Either else Constant(next(iter(options), 0), TAG)
        moves = [SetVariable(self.tag, tag)] * (len(self.form) > 1)
        numbers: dict[Variable, Node] = {}
        for k, detail in self.form.items():
            option = options.get(k, NOTHING)
            if type(detail) is Scalar and option is not NOTHING:
                node, other = self.node(option, self.parts[k].dtype), numbers.get(self.parts[k])
                is_this = Map("equal", BOOL, tag, Constant(k, TAG))
                numbers[self.parts[k]] = (
                    node if other in (None, node) else Map("where", node.dtype, is_this, node, other)
                )
            elif type(detail) is Array:
                memory, variables = self.parts[k]
                fields = [0] * len(detail.fields) if option is NOTHING else fields_of(option)
                moves.append(SetVariable(memory, Constant(0, INDEX) if option is NOTHING else option._storage.memory))
                moves += (SetVariable(variable, length_value(fields[place])) for place, variable in variables.items())
            elif type(detail) is tuple:
                for place, room in enumerate(self.parts[k]):
                    moves += room.moves(option if option is NOTHING else option[place])
        return moves + [
            SetVariable(each, numbers.get(each) or Constant(0, dtype)) for dtype, each in self.numbers.items()
        ]

    def node(self, number: Any, dtype: DType) -> Node:
        body = self.forms.body
        if not is_varying(number) and np.dtype(number.__class__) != dtype:
            return Constant(body.value(number) if type(number) is Number else number, dtype)
        node = body.arithmetic.exact(number)
        return cast(plain(node), dtype)
