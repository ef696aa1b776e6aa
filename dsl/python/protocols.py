"""Python's operators, subscripts, truth, identity and iteration, on symbols and known values."""

from __future__ import annotations

import operator
from abc import ABCMeta
from collections.abc import Callable, ItemsView, Iterator, KeysView, ValuesView
from types import FunctionType
from typing import Any

import numpy as np

from ..array.arrays import Flags
from ..array.operands import Operand
from ..array.routing import route
from ..array.scalars import Number, calculate
from ..array.symbols import Exit, NotCompiled, Symbol, leaves, real
from ..operators import COMPARISONS, OPERATORS
from ..tape.recorder import Ref
from ..tape.steps import MISSING
from .attributes import attribute, class_of, member
from .bytecode.listing import UNBOUND
from .containers import MOST_ITEMS, OutsideDict, OutsideList, few
from .lifting import is_hint
from .objects import Bound, Evaluation, Function, Instance, Outside, Unopened, is_constant, key_of, opened, read

_STEMS = {function: each.stem for each in OPERATORS.values() for function in (each.function, each.in_place)}
_MIRRORED = {"eq": "eq", "ne": "ne", "lt": "gt", "le": "ge", "gt": "lt", "ge": "le"}
_SEQUENCES = (list, tuple, str, bytes, range)
_VIEWS = (KeysView, ValuesView, ItemsView)
_INDEX_TRICKS = (np.s_, np.index_exp, np.mgrid, np.ogrid)


def special(machine: Evaluation, owner: Instance, name: str) -> Any:
    """The special method that Python's syntax calls, if it is written in Python; MISSING if there is none."""
    found = member(machine, owner.kind, name)
    if found is not MISSING and type(found) is not Function:
        raise _left_to(owner)
    return found if found is MISSING else Bound(found, owner)


def _left_to(owner: Instance) -> Exit:
    """An operation on another library's array is a fallback, and one on a set or a file is not."""
    return (NotCompiled if hasattr(owner.kind, "__array__") else Exit)(f"an operation on a {owner.kind.__name__}")


def call_special(machine: Evaluation, owner: Instance, name: str, *args: Any) -> Any:
    if (method := special(machine, owner, name)) is MISSING:
        raise _left_to(owner)
    return machine.call(method, args, {})


def operate(machine: Evaluation, function: Callable[..., Any], *operands: Any) -> Any:
    """One of Python's unary, binary or augmented operators."""
    if function is operator.getitem:
        return item(machine, *operands)
    operands, stem = tuple(map(opened, operands)), _STEMS[function]
    kinds = set(map(type, operands))
    if any(issubclass(kind, Operand) and kind is not Number for kind in kinds):
        answer = _before_numpy(machine, function, stem, *operands) if Instance in kinds else NotImplemented
        return route(function, operands, {}) if answer is NotImplemented else answer
    if Instance in kinds:
        return _operate_on_instances(machine, function, stem, operands)
    if Number in kinds and all(type(x) is Number or (is_constant(x) and type(x) not in _SEQUENCES) for x in operands):
        return calculate(function, *operands)
    if Number in kinds and stem in ("eq", "ne") and str in kinds:
        return calculate(function, *operands)
    if stem in ("eq", "ne") and all(map(_is_shape, operands)):
        left, right = operands
        is_equal = len(left) == len(right) and all(
            a is b or bool(calculate(operator.eq, a, b)) for a, b in zip(left, right, strict=True)
        )
        return is_equal == (stem == "eq")
    if stem in COMPARISONS:
        return function(*map(_comparable, operands))
    if function is operator.iadd and type(operands[0]) in (list, OutsideList) and class_of(operands[0]) is list:
        extend(machine, *operands)
        return operands[0]
    return _operate_on_known(function, stem, operands)


def _is_shape(value: Any) -> bool:
    """Comparing such tuples item by item guards only the answer."""
    return type(value) is tuple and all(type(x) in (int, Number) and x.__class__ is int for x in value)


def _before_numpy(machine: Evaluation, function: Callable[..., Any], stem: str, left: Any, right: Any) -> Any:
    """What an object's own operator gives with an array, if it is asked first or NumPy gives way to it."""
    is_in_place = function is not OPERATORS[stem].function
    owner, other = (left, right) if type(left) is Instance else (right, left)
    if hasattr(owner.kind, "__array__"):  # an array of another library
        return NotImplemented
    if owner is left:
        names = [f"__i{stem}__"] * is_in_place + [f"__{stem}__"]
    else:
        gives_way = other._priority <= 1 and not is_in_place and _outranks_arrays(machine, owner)
        names = [f"__{_MIRRORED.get(stem, 'r' + stem)}__"] * gives_way
    for name in names:
        if type(method := member(machine, owner.kind, name)) is not Function and method is not MISSING:
            break
        if (result := _attempt(machine, owner, name, other)) is not NotImplemented:
            return result
    return NotImplemented


def _outranks_arrays(machine: Evaluation, owner: Instance) -> bool:
    """Whether ndarray's operators leave the work to this object's."""
    if (override := member(machine, owner.kind, "__array_ufunc__")) is not MISSING:
        return override is None
    priority = attribute(machine, owner, "__array_priority__")
    return priority is not MISSING and bool(real(priority) > 0)


def _operate_on_known(function: Callable[..., Any], stem: str, operands: tuple[Any, ...]) -> Any:
    if function is not OPERATORS[stem].function and type(operands[0]) in (OutsideList, OutsideDict):
        raise Exit("an augmented assignment to a container")
    values = [
        x.kind(x) if type(x) is OutsideList else real(x) if type(x) is Number and stem != "mod" else x for x in operands
    ]
    if any(isinstance(x, np.generic) for x in values) and not all(map(is_constant, values)):
        return route(function, operands, {})
    if type(values[0]) in (str, bytes):
        values = [values[0], *map(text_of, operands[1:])]
    if not all(is_constant(x) or is_hint(x) or issubclass(type(x), list | tuple | dict | type) for x in values):
        raise Exit("an operator on an object")
    if stem == "mul" and any(type(x) in (list, tuple) for x in values):
        count = next(x for x in values if type(x) not in (list, tuple))
        if count * sum(len(x) for x in values if x is not count) > MOST_ITEMS:
            raise Exit("a long sequence")
    return function(*values)


def _comparable(value: Any) -> Any:
    """The real value, if Python can compare it without running code of the user's."""
    if type(value) is OutsideDict:
        value = dict(value)
    if type(value) is OutsideList:
        value = value.kind(value)
    known = real(value)
    if any(type(type(leaf).__eq__) is FunctionType or isinstance(leaf, _VIEWS) for leaf in leaves(known)):
        raise Exit("a comparison of objects")
    return known


def _operate_on_instances(
    machine: Evaluation, function: Callable[..., Any], stem: str, operands: tuple[Any, ...]
) -> Any:
    if len(operands) == 1:
        return call_special(machine, operands[0], f"__{stem}__")
    left, right = operands
    if type(left) is not Instance and (isinstance(left, np.generic | np.dtype | str) or not _is_simple(left)):
        raise _left_to(right)
    if type(left) is type(right) and left.kind is not right.kind and issubclass(right.kind, left.kind):
        raise Exit("an operator on a class and its subclass")
    attempts = [(left, f"__{stem}__", right), (right, f"__{_MIRRORED.get(stem, 'r' + stem)}__", left)]
    if function is not OPERATORS[stem].function:
        attempts.insert(0, (left, f"__i{stem}__", right))
    for owner, name, other in attempts:
        if type(owner) is Instance and (result := _attempt(machine, owner, name, other)) is not NotImplemented:
            return result
    if stem not in ("eq", "ne") or not all(type(x) is Instance or _is_simple(x) or type(x) is str for x in operands):
        raise Exit("an operator that its operands decline")
    return is_same(machine, left, right) == (stem == "eq")


def _is_simple(value: Any) -> bool:
    """Whether the value's own operators decline any instance of a class that they do not know."""
    return type(value) is Number or is_constant(value)


def _attempt(machine: Evaluation, owner: Instance, name: str, other: Any) -> Any:
    if getattr(member(machine, owner.kind, name), "__objclass__", None) is object:
        equal = _attempt(machine, owner, "__eq__", other) if name == "__ne__" else NotImplemented
        return equal if equal is NotImplemented else not truth(machine, equal)
    method = special(machine, owner, name)
    return NotImplemented if method is MISSING else opened(machine.call(method, (other,), {}))


class RangeOfLength(Unopened):
    """`range(len(x))`, where the length varies. As the subscript of an array it needs no guard on that length."""

    __slots__ = ("_found", "length")

    def __init__(self, length: Number) -> None:
        self.length = length
        self._found: range | None = None

    def _opened(self, dtype: Any = None) -> range:
        if self._found is None:
            self._found = range(real(self.length))
        return self._found


def _subscript(key: Any) -> Any:
    if type(key) is tuple:
        return tuple(map(_subscript, key))
    return route(np.arange, (key.length,), {}) if type(key) is RangeOfLength else key


def item(machine: Evaluation, owner: Any, key: Any) -> Any:
    owner = opened(owner)
    kind = type(owner)
    if issubclass(kind, Operand):
        return owner[_subscript(key)]
    if kind is dict or kind is OutsideDict or kind is Flags:
        return owner[key_of(key)]
    if kind is OutsideList or issubclass(kind, _SEQUENCES):
        return owner[real(key)]
    if kind is not Instance:
        return _hint(owner, real(key))
    if owner.ref is not None and any(owner.ref.value is trick for trick in _INDEX_TRICKS):
        trick = machine.tape.check_identity(owner.ref)
        return trick[key] if trick is np.s_ or trick is np.index_exp else route(trick.__getitem__, (key,), {})
    return call_special(machine, owner, "__getitem__", key)


def _hint(generic: Any, parameters: Any) -> Any:
    """Such as `NDArray[np.float64]`, in the annotations of an inner function."""
    is_generic = type(generic) in (type, ABCMeta) and generic.__module__ in ("builtins", "collections.abc", "numpy")
    is_plain = all(is_constant(x) or is_hint(x) or type(x) in (type, ABCMeta) for x in leaves(parameters))
    if not ((is_generic or is_hint(generic)) and is_plain):
        raise Exit("a subscript of a class")
    return generic[parameters]


def set_item(machine: Evaluation, owner: Any, key: Any, value: Any) -> None:
    owner = opened(owner)
    kind = type(owner)
    if issubclass(kind, Operand):
        route(operator.setitem, (owner, _subscript(key), value), {})
    elif kind is dict or kind is OutsideDict:
        owner[key_of(key)] = value
    elif kind is list or kind is OutsideList:
        key = real(key)
        owner[key] = items(machine, value) if type(key) is slice else value
    elif kind is Instance:
        call_special(machine, owner, "__setitem__", key, value)
    else:
        raise Exit("an assignment to an item")


def truth(machine: Evaluation, value: Any) -> bool:
    value = opened(value)
    kind = type(value)
    if kind is Instance:
        if (method := special(machine, value, "__bool__")) is MISSING:
            return special(machine, value, "__len__") is MISSING or bool(length_of(machine, value))
        if (value := opened(machine.call(method, (), {}))).__class__ is not bool:
            raise TypeError("__bool__ should return bool")
    if kind is Function or kind is Bound:
        return True
    if issubclass(kind, type) and kind is not type:
        raise Exit("the truth of a class")
    return bool(value)


def length_of(machine: Evaluation, owner: Instance) -> Any:
    length = opened(call_special(machine, owner, "__len__"))
    if isinstance(length, np.bool_):  # NumPy refuses it as an index, or warns of it
        raise Exit("a length that is a truth value")
    return calculate(_as_length, length if type(length) is Number else real(length))


def _as_length(number: Any) -> int:
    if operator.index(number) < 0:
        raise ValueError("__len__() should return >= 0")
    return int(number)


def contains(machine: Evaluation, container: Any, value: Any) -> Any:
    container = opened(container)
    kind = type(container)
    if kind in (dict, OutsideDict, frozenset, str, bytes, range) or isinstance(container, KeysView):
        return key_of(value) in container
    if kind is Instance and container.kind in (set, frozenset):
        return read(machine, operator.contains, container.ref, key_of(value))
    if kind is Instance:
        return truth(machine, call_special(machine, container, "__contains__", value))
    if issubclass(kind, Operand):
        raise NotCompiled("the operator `in`")
    return any(_matches(machine, each, value) for each in one_by_one(machine, container))


def _matches(machine: Evaluation, candidate: Any, value: Any) -> bool:
    if is_constant(candidate) and is_constant(opened(value)):
        return opened(value) in (candidate,)
    return truth(machine, operate(machine, operator.eq, candidate, value)) or is_same(machine, candidate, value)


def is_same(machine: Evaluation, left: Any, right: Any) -> bool:
    """`left is right`."""
    if left is right:
        return True
    if machine.trace.loop:  # what several paths may have made has no one identity
        left, right = opened(left), opened(right)
        if left is right or any(x is None or x is UNBOUND for x in (left, right)):
            return left is right
        if any(isinstance(value, Operand | tuple) for value in (left, right)):
            raise Exit("the identity of a value in a loop")
    steps = [machine.births[id(each)][1] for each in (left, right) if id(each) in machine.births]
    if steps and type(left) is type(right) is Number and left._ref is right._ref:
        # Equal calculations share a register, but may give two objects. So CPython does the later one.
        raise Exit("the identity of a calculated number", max(steps))
    refs = [_source(machine, value) for value in (left, right)]
    if refs[0] is not None and refs[1] is not None:
        if refs[0].is_constant and refs[1].is_constant:
            return refs[0].value is refs[1].value
        return bool(machine.trace.pin(machine.tape.read(operator.is_, *refs)))  # type: ignore[arg-type]
    # What the region makes is a new object, unless it is one that Python or NumPy shares.
    for made, other in ((left, right), (right, left)):
        is_shared = (type(made) is tuple and not made) or (isinstance(made, Operand) and isinstance(made, np.bool_))
        if is_shared and other is not None and _source(machine, made) is None:
            raise Exit("the identity of a shared value")
    return False


def _source(machine: Evaluation, value: Any) -> Ref | None:
    """The register that holds this very object, if it exists before the region runs."""
    if type(value) is Outside:
        return value.ref
    if type(value) is Number:
        return value._ref
    if id(value) in machine.sources:
        return machine.sources[id(value)][1]
    is_made = issubclass(type(value), Symbol | list | dict | tuple | slice) or hasattr(type(value), "__next__")
    return None if is_made else machine.tape.constant(value)


def iterate(machine: Evaluation, value: Any) -> Iterator[Any]:
    value = opened(value)
    kind = type(value)
    if kind is Instance:
        value = call_special(machine, value, "__iter__")
        if not hasattr(type(value), "__next__"):
            raise Exit("an iterator that is an object")
    elif issubclass(kind, type):
        raise Exit("the members of a class")
    found: Iterator[Any] = iter(value)
    return found


def one_by_one(machine: Evaluation, value: Any) -> Iterator[Any]:
    """For a builtin that uses each item before it asks for the next, as a generator may rely on."""
    return few(iterate(machine, value))


def items(machine: Evaluation, value: Any) -> list[Any]:
    return list(one_by_one(machine, value))


def extend(machine: Evaluation, target: Any, values: Any) -> None:
    target = opened(target)
    for value in items(machine, values) if opened(values) is target else one_by_one(machine, values):
        target.append(value)


def mapping(value: Any) -> dict[Any, Any]:
    """A dict's items, in a dict of the region's own."""
    value = opened(value)
    if type(value) not in (dict, OutsideDict):
        raise Exit("a mapping that is no dict")
    return dict(value)


def text_of(value: Any) -> Any:
    """The real value, if making text of it runs no code of the user's."""
    value = opened(value)
    parts = list(map(opened, value)) if type(value) is tuple else [value]
    if not all(is_constant(part) or (type(part) is Number and isinstance(part, int | np.integer)) for part in parts):
        raise Exit("the text of an object or a float")  # a float would need a new tape for each value
    return real(value)
