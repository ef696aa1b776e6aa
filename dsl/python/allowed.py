"""The allow-list: the builtins and library functions that a region may evaluate, beside NumPy's.

A rule must change nothing outside the region, and hand a symbol only to code that cannot keep or misread it. To give
up, it raises `Exit`; any other error sends the call to CPython too, which then raises the real one.
"""

from __future__ import annotations

import cmath
import copy
import functools
import itertools
import math
import operator
import re
import typing
from abc import ABCMeta
from collections import OrderedDict
from collections.abc import Callable, Iterator
from functools import partial
from types import BuiltinFunctionType, SimpleNamespace
from typing import Any

import numpy as np

from ..array.arrays import Traced
from ..array.operands import Method, Operand
from ..array.routing import is_compiled, is_opaque, route
from ..array.scalars import Number, as_numbers, calculate, is_number
from ..array.selections import Selection
from ..array.symbols import Exit, Symbol, plain, real
from ..operators import OPERATORS
from ..tape.dispatcher import class_member
from ..tape.steps import MISSING
from . import protocols
from .attributes import attribute, class_of, member, ordinary_attribute, set_attribute, set_ordinary_attribute
from .calls import evaluates
from .containers import OutsideDict, OutsideList
from .objects import Bound, Evaluation, Function, Instance, Partial, Silence, Super, is_constant, key_of, opened
from .protocols import items, iterate, mapping, one_by_one, operate, text_of, truth

# Numbers


def _of_numbers(function: Callable[..., Any], machine: Evaluation, /, *args: Any, **kwargs: Any) -> Any:
    values = [x if type(x) is Number or is_constant(x) else plain(x) for x in map(opened, args)]
    return calculate(function, *values, **real(kwargs))


_function: Any
_MATH = [each for module in (math, cmath) for each in vars(module).values() if type(each) is BuiltinFunctionType]
for _function in (*_MATH, int, float, complex, ord):
    evaluates(_function)(partial(_of_numbers, _function))

for _each in OPERATORS.values():
    for _function in filter(None, (_each.function, _each.in_place)):
        evaluates(_function)(lambda machine, *operands, function=_function: operate(machine, function, *operands))
evaluates(abs)(lambda machine, x, /: operate(machine, operator.abs, x))
evaluates(operator.call)(lambda machine, callee, /, *args, **kwargs: machine.call(callee, args, kwargs))
evaluates(route)(
    lambda machine, callee, args, kwargs: machine.call(callee, tuple(items(machine, args)), mapping(kwargs))
)
evaluates(operator.getitem)(protocols.item)
evaluates(operator.setitem)(protocols.set_item)
evaluates(operator.contains)(protocols.contains)
evaluates(operator.index)(
    lambda machine, x, /: calculate(operator.index, x if type(x := opened(x)) is Number else real(x))
)
evaluates(bool, operator.truth)(lambda machine, x=False, /: truth(machine, x))


@evaluates(pow)
def _pow(machine: Evaluation, *args: Any) -> Any:
    return operate(machine, operator.pow, *args) if len(args) == 2 else _of_numbers(pow, machine, *args)


@evaluates(round)
def _round(machine: Evaluation, number: Any, ndigits: Any = None) -> Any:
    number, ndigits = opened(number), opened(ndigits)
    if type(number) is Traced and isinstance(number, np.floating) and ndigits is not None:
        return np.round(number, real(ndigits))
    return _of_numbers(round, machine, number, ndigits)


@evaluates(sum)
def _sum(machine: Evaluation, values: Any, /, start: Any = 0) -> Any:
    start, terms = opened(start), map(opened, one_by_one(machine, values))
    if isinstance(start, str | bytes):
        raise TypeError("sum() can't sum strings")
    leading, first = [], []  # from Python 3.12 on, a leading run of floats is added up with compensation
    for term in terms if is_number(start) else ():
        if not is_number(term):
            first.append(term)
            break
        leading.append(term)
    start = calculate(sum, leading, start) if leading else start
    return functools.reduce(partial(operate, machine, operator.add), itertools.chain(first, terms), start)


@evaluates(math.prod)
def _prod(machine: Evaluation, values: Any, /, *, start: Any = 1) -> Any:
    return functools.reduce(partial(operate, machine, operator.mul), one_by_one(machine, values), start)


def _extreme(function: Any, beats: Any, machine: Evaluation, /, *args: Any, key: Any = None, **default: Any) -> Any:
    if not args or default.keys() - ({"default"} if len(args) == 1 else set()):
        raise TypeError(f"{function.__name__}() does not take these arguments")
    given = one_by_one(machine, args[0]) if len(args) == 1 else args
    if opened(key) is not None:
        return function(given, key=_ordering(machine, key), **default)
    values = list(map(opened, given))
    if not values:
        return function(values, **default)
    if all(map(is_number, values)):
        return calculate(function, values)
    kinds = {x.__class__ for x in values}
    if len(kinds) == 1 and issubclass(kinds.pop(), np.integer | np.floating):
        # The winner's type is known, so there need be no branch.
        return functools.reduce(
            lambda best, x: route(np.where, (beats(x, best), x, best), {})[()],
            values[1:],
            route(np.asarray, (values[0],), {})[()],
        )
    return function(values, key=_ordering(machine, key))


evaluates(min)(partial(_extreme, min, np.less))
evaluates(max)(partial(_extreme, max, np.greater))


def _ordering(machine: Evaluation, key: Any) -> Callable[[Any], Any]:
    return key_of if opened(key) is None else lambda value: key_of(machine.call(key, (value,), {}))


# Containers and iterators


@evaluates(len)
def _len(machine: Evaluation, value: Any, /) -> Any:
    value = opened(value)
    if type(value) is Instance:
        return protocols.length_of(machine, value)
    if isinstance(value, type):
        raise Exit("the length of a class")
    if type(value) in (Traced, Selection) and value.ndim:
        return as_numbers(value.shape[0])
    return value.length() if type(value) is OutsideList else len(value)


@evaluates(range)
def _range(machine: Evaluation, /, *bounds: Any) -> Any:
    is_number = len(bounds) == 1 and type(bounds[0]) is Number and bounds[0].__class__ is int
    if is_number and machine.trace.measures.known_length(bounds[0]._ref) is not None:
        return protocols.RangeOfLength(bounds[0])
    return range(*real(bounds))


@evaluates(dict)
def _dict(machine: Evaluation, /, *args: Any, **named: Any) -> dict[Any, Any]:
    made: dict[Any, Any] = {}
    _update(machine, made, *args, **named)
    return made


@evaluates(dict.update)
def _update(machine: Evaluation, target: Any, values: Any = (), /, **named: Any) -> None:
    if type(target := opened(target)) not in (dict, OutsideDict):
        raise Exit("dict.update")
    if type(values := opened(values)) in (dict, OutsideDict, Instance):
        target.update(mapping(values))
    else:
        for key, value in (items(machine, pair) for pair in one_by_one(machine, values)):
            target[key_of(key)] = value
    target.update(named)


@evaluates(vars(dict)["fromkeys"])
def _from_keys(machine: Evaluation, kind: Any, keys: Any, value: Any = None, /) -> dict[Any, Any]:
    if kind is not dict:
        raise Exit("a subclass of dict")
    return dict.fromkeys(map(key_of, items(machine, keys)), value)


@evaluates(vars(itertools.chain)["from_iterable"])
def _chain(machine: Evaluation, kind: Any, pools: Any, /) -> Iterator[Any]:
    return itertools.chain.from_iterable(iterate(machine, pool) for pool in iterate(machine, pools))


@evaluates(reversed)
def _reversed(machine: Evaluation, values: Any, /) -> Any:
    values = opened(values)
    if type(values) in (Instance, OutsideDict) or isinstance(values, type):
        raise Exit("reversed")
    return reversed(values)


@evaluates(next)
def _next(machine: Evaluation, iterator: Any, /, *default: Any) -> Any:
    if type(iterator := opened(iterator)) is Instance:
        raise Exit("an iterator that is an object")
    return next(iterator, *default)


def _callable(machine: Evaluation, function: Any) -> Callable[..., Any]:
    return lambda *args: machine.call(function, args, {})


def _over_iterables(function: Callable[..., Any], machine: Evaluation, /, *iterables: Any, **options: Any) -> Any:
    return function(*(iterate(machine, each) for each in iterables), **real(options))


def _over_items(function: Callable[..., Any], machine: Evaluation, values: Any, /, *settings: Any) -> Any:
    return function(iterate(machine, values), *real(settings))


for _function in (zip, itertools.chain, itertools.pairwise, itertools.cycle):
    evaluates(_function)(partial(_over_iterables, _function))
evaluates(itertools.islice)(partial(_over_items, itertools.islice))
for _function in (itertools.combinations, itertools.permutations, itertools.combinations_with_replacement):
    evaluates(_function)(
        lambda machine, values, *count, function=_function: function(items(machine, values), *real(count))
    )
for _function in (np.ndindex, itertools.count):
    evaluates(_function)(lambda machine, *args, function=_function: function(*real(args)))
evaluates(itertools.product)(
    lambda machine, *pools, repeat=1: itertools.product(*(items(machine, pool) for pool in pools), repeat=real(repeat))
)
evaluates(itertools.repeat)(lambda machine, value, *times: itertools.repeat(value, *real(times)))
evaluates(itertools.zip_longest)(
    lambda machine, *pools, fillvalue=None: itertools.zip_longest(
        *(iterate(machine, p) for p in pools), fillvalue=fillvalue
    )
)
evaluates(itertools.accumulate)(
    lambda machine, values, func=operator.add, *, initial=None: itertools.accumulate(
        iterate(machine, values), _callable(machine, func), initial=opened(initial)
    )
)
evaluates(itertools.starmap)(
    lambda machine, function, rows, /: (
        machine.call(function, tuple(items(machine, row)), {}) for row in iterate(machine, rows)
    )
)
evaluates(functools.reduce)(
    lambda machine, function, values, /, *start: functools.reduce(
        _callable(machine, function), one_by_one(machine, values), *start
    )
)
evaluates(enumerate)(lambda machine, values, start=0: enumerate(iterate(machine, values), real(start)))
evaluates(map)(
    lambda machine, function, /, *pools: map(_callable(machine, function), *(iterate(machine, p) for p in pools))
)
evaluates(iter)(lambda machine, values, /: iterate(machine, values))
evaluates(list)(lambda machine, values=(), /: items(machine, values))
evaluates(tuple)(
    lambda machine, values=(), /: values if type(opened(values)) is tuple else tuple(items(machine, values))
)
evaluates(slice)(lambda machine, *bounds: slice(*bounds))
evaluates(any)(lambda machine, values, /: any(truth(machine, each) for each in one_by_one(machine, values)))
evaluates(all)(lambda machine, values, /: all(truth(machine, each) for each in one_by_one(machine, values)))
evaluates(sorted)(
    lambda machine, values, /, *, key=None, reverse=False: sorted(
        items(machine, values), key=_ordering(machine, key), reverse=real(reverse)
    )
)


@evaluates(filter)
def _filter(machine: Evaluation, test: Any, values: Any, /) -> Iterator[Any]:
    verdict: Callable[[Any], Any] = (lambda value: value) if opened(test) is None else _callable(machine, test)
    return filter(lambda value: truth(machine, verdict(value)), iterate(machine, values))


def _method_of(kinds: tuple[type, ...], name: str, convert: Callable[..., Any]) -> Callable[..., Any]:
    """A method of a container, which its symbol has too if it can be evaluated there."""

    def rule(machine: Evaluation, owner: Any, /, *args: Any) -> Any:
        owner = opened(owner)
        if type(owner) is Instance or not issubclass(class_of(owner), kinds) or not hasattr(owner, name):
            raise Exit(f"{kinds[0].__name__}.{name}")
        return getattr(owner, name)(*map(convert, args[:1]), *args[1:])

    return rule


for _kind in (dict, OrderedDict):
    for _name in ("get", "keys", "values", "items", "pop", "setdefault"):
        evaluates(getattr(_kind, _name))(_method_of((dict,), _name, key_of))
for _name, _convert in {"append": lambda value: value, "pop": real, "insert": real, "reverse": real}.items():
    evaluates(getattr(list, _name))(_method_of((list,), _name, _convert))
evaluates(list.extend)(protocols.extend)
evaluates(list.copy)(lambda machine, values, /: items(machine, values))
evaluates(dict.copy)(
    lambda machine, values, /: _dict(machine, values) if class_of(opened(values)) is dict else real(Symbol())
)
for _function in (list.index, list.count, tuple.index, tuple.count):
    evaluates(_function)(lambda machine, values, *args, function=_function: function(*real((values, *args))))

# Text


def _of_text(function: Callable[..., Any], machine: Evaluation, /, *args: Any, **kwargs: Any) -> Any:
    return function(*map(text_of, args), **{name: text_of(value) for name, value in kwargs.items()})


_TEXT = "lower upper strip lstrip rstrip split rsplit partition startswith endswith replace format isdigit count find"
for _function in (str, repr, format, chr, *(getattr(str, name) for name in _TEXT.split()), np.dtype.newbyteorder):
    evaluates(_function)(partial(_of_text, _function))
evaluates(str.join)(lambda machine, glue, parts, /: str.join(text_of(glue), map(text_of, items(machine, parts))))

# Objects and classes


_PLAIN_CHECKS = (type.__instancecheck__, ABCMeta.__instancecheck__)


def _classes(value: Any) -> Any:
    """Classes whose `isinstance` looks at nothing but the other class."""
    value = opened(value)
    if type(value) is tuple:
        return tuple(map(_classes, value))
    for kind in typing.get_args(value) or [value]:
        if class_member(type(kind), "__instancecheck__") not in _PLAIN_CHECKS:
            raise Exit("a class with an __instancecheck__")
    return value


@evaluates(isinstance)
def _isinstance(machine: Evaluation, value: Any, classes: Any, /) -> bool:
    kind = class_of(opened(value))
    if type(opened(value)) is Instance and type(member(machine, kind, "__class__")) is property:
        raise Exit("an object that claims another class")
    return issubclass(kind, _classes(classes))


evaluates(issubclass)(lambda machine, kind, classes, /: issubclass(real(kind), _classes(classes)))
evaluates(type)(lambda machine, value, /: class_of(opened(value)))
evaluates(hasattr)(lambda machine, owner, name, /: _has(machine, opened(owner), real(name)))
evaluates(setattr)(lambda machine, owner, name, value, /: set_attribute(machine, owner, _name_of(name), value))
evaluates(object.__setattr__)(
    lambda machine, owner, name, value, /: set_ordinary_attribute(machine, opened(owner), _name_of(name), value)
)
evaluates(object.__init__)(lambda machine, owner, /: None)
evaluates(typing.cast)(lambda machine, kind, value: value)
evaluates(partial)(lambda machine, function, /, *args, **kwargs: Partial(function, *args, **kwargs))


def _name_of(name: Any) -> str:
    if type(name := real(name)) is not str:
        raise TypeError("attribute name must be string")
    return name


def _has(machine: Evaluation, owner: Any, name: str) -> bool:
    if isinstance(owner, Operand) and (hasattr(class_of(owner), name) or not owner.__class__.__dictoffset__):
        return hasattr(class_of(owner), name)
    return attribute(machine, owner, name) is not MISSING


@evaluates(getattr)
def _getattr(machine: Evaluation, owner: Any, name: Any, default: Any = MISSING, /) -> Any:
    value = attribute(machine, owner, _name_of(name))
    if value is MISSING and default is MISSING:
        raise AttributeError(real(name))
    return default if value is MISSING else value


@evaluates(object.__getattribute__)
def _getattribute(machine: Evaluation, owner: Any, name: Any, /) -> Any:
    if (
        type(owner := opened(owner)) is not Instance
        or (value := ordinary_attribute(machine, owner, real(name))) is MISSING
    ):
        raise Exit("object.__getattribute__")
    return value


@evaluates(callable)
def _is_callable(machine: Evaluation, value: Any, /) -> bool:
    value = opened(value)
    return type(value) in (Function, Bound, Method) or member(machine, class_of(value), "__call__") is not MISSING


@evaluates(super)
def _super(machine: Evaluation, *args: Any) -> Super:
    after, owner = args or (machine.variable("__class__"), machine.variable(0))
    return Super(opened(after), owner)


@evaluates(SimpleNamespace)
def _namespace(machine: Evaluation, /, **fields: Any) -> Instance:
    made = Instance(machine, SimpleNamespace)
    made._fields.update(fields)
    return made


@evaluates(copy.copy, copy.deepcopy)
def _copy(machine: Evaluation, value: Any, /) -> Any:
    value = opened(value)
    if type(value) is Traced and value.__class__ is np.ndarray:
        return route(np.copy, (value,), {})
    if not (type(value) is Number or is_constant(value)):
        raise Exit("a copy of an object")
    return value


_NUMERIC_DTYPE = re.compile(r"[<>=|]?(\?|[^a\W]\w*)")


@evaluates(np.dtype)
def _dtype(machine: Evaluation, *args: Any, **kwargs: Any) -> Any:
    given: Any = real(args[0]) if len(args) == 1 and not kwargs else ()
    # NumPy warns of some spellings of records and strings, so it must not see those here.
    is_plain = _NUMERIC_DTYPE.fullmatch(given) if type(given) is str else not isinstance(given, tuple | list)
    if not is_plain or is_opaque(given) or not is_compiled(dtype := np.dtype(given)):
        raise Exit("a dtype that kernels do not take")
    return dtype


@evaluates(np.errstate)
def _errstate(machine: Evaluation, /, **settings: Any) -> Silence:
    np.errstate(**(known := real(settings)))
    if set(known.values()) - {"ignore", None}:
        raise Exit("numpy.errstate")
    return Silence()
