"""The evaluator of loops: the builtins, subscripts and lists that mean something else where numbers change."""

from __future__ import annotations

import itertools
import math
import operator
from collections.abc import Callable
from functools import partial, reduce
from typing import Any

import numpy as np

from ....kernels.ir.graph import BOOL, Map
from ....kernels.ir.lengths import Length, greatest
from ....kernels.loops.routine import Append
from ...array.arrays import Traced
from ...array.operands import Method
from ...array.scalars import calculate
from ...array.symbols import Exit, real
from ...tape.recorder import Ref
from ...tape.steps import MISSING
from .. import protocols
from ..bytecode.listing import UNBOUND, Instruction
from ..containers import OutsideList
from ..frames import Frame
from ..objects import is_constant, opened
from . import sums
from .draws import Draws
from .effects import Lists, Stores
from .exits import Handing
from .forms import Either, for_comparing
from .heads import LoopWalker
from .integers import is_single, is_varying, python_integer
from .library import FUNCTIONS, METHODS, scatter
from .linalg import SMALL_MATRICES
from .sequences import (
    Counted,
    Enumerated,
    LoopRange,
    RangeProduct,
    Remaining,
    Zipped,
    backwards,
    numbers_of,
    sequence_of,
)
from .states import saved
from .walker import Generator
from .writing import LoopTrace

_ORDERINGS = (operator.lt, operator.le, operator.gt, operator.ge)
_RULES: dict[int, Callable[..., Any]] = {}


class LoopEvaluator(LoopWalker):
    stores: Stores

    def __init__(self, trace: LoopTrace) -> None:
        super().__init__(trace)
        self.stores, self.lists, self.draws = Stores(self), Lists(self), Draws(self)

    def begin(self) -> None:
        super().begin()
        self.items: list[tuple[Ref, Handing, Ref]] = []  # each a list, and how to make what is appended to it
        self.stores.begin()
        self.lists.begin()

    def roots(self) -> list[Any]:
        return [*super().roots(), *self.stores.roots(), *self.lists.tails.values()]

    def call(self, callee: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        callee = opened(callee)
        owner = [callee.owner] if type(callee) is Method else []
        rule = METHODS.get(callee.name) if owner else _RULES.get(id(callee))
        if rule and (result := rule(self, *owner, *args, **kwargs)) is not NotImplemented:
            return result
        if draw := self.draws.rule_for(callee):
            return draw(*args, **kwargs)
        return super().call(callee, args, kwargs)

    def perform(self, frame: Frame, instruction: Instruction) -> Any:
        action, stack = instruction.action, frame.stack
        if action in ("truth", "not_") and is_varying(value := opened(stack[-1])):
            node = self.body.arithmetic.truth(value)
            stack[-1] = self.body.arithmetic.made(bool, node if action == "truth" else Map("logical_not", BOOL, node))
            return False
        if action == "operate" and instruction.argument[0] in _ORDERINGS and Either in map(type, stack[-2:]):
            is_for_branch = frame.listing.instructions[frame.point + 1].action in ("branch", "truth")
            stack[-2:] = for_comparing(*stack[-2:]) if is_for_branch else stack[-2:]
        is_subscript = action == "operate" and instruction.argument[0] is operator.getitem
        if is_subscript and (item := self.item(opened(stack[-2]), stack[-1])) is not NotImplemented:
            stack[-2:] = [item]
            return False
        if action == "is_" and _is_shortcut(frame):
            stack[-2:] = [False]
            return False
        if action == "contains" and (found := self.contains(*map(opened, stack[-2:]))) is not NotImplemented:
            stack[-2:] = [protocols.truth(self, found) != bool(instruction.argument)]
            return False
        if action == "set_item" and scatter(self, opened(stack[-2]), opened(stack[-1]), stack[-3]):
            del stack[-3:]
            return False
        return super().perform(frame, instruction)

    def contains(self, value: Any, container: Any) -> Any:
        """`value in container`, for a number."""
        if not is_single(value):
            return NotImplemented
        if type(container) is Traced and container.ndim:
            return (container == value).any()
        if type(container) in (range, LoopRange) and isinstance(value, int | np.integer):
            span: Any = sequence_of(self, container)
            return self.helper(_is_in_range, value, *map(python_integer, (span.start, span.step, span.length)))
        if type(container) not in (tuple, list) or not all(map(is_single, items := list(map(opened, container)))):
            return NotImplemented
        if not isinstance(value, int | np.integer) and not all(is_constant(item) and item == item for item in items):
            return NotImplemented  # a NaN is found if it is the same object, which only CPython can tell
        return reduce(operator.or_, (value == item for item in items), False)

    def item(self, owner: Any, key: Any) -> Any:
        """Of a sequence, by an index that changes; or the last item of a list that grows."""
        kind, arithmetic = type(owner), self.body.arithmetic
        if (
            kind is OutsideList
            and type(key) is int
            and key == -1
            and (tail := self.lists.note(owner, is_question=True))
        ):
            return self.other_than(UNBOUND, tail[1])
        if not (kind in (OutsideList, list, str) or issubclass(kind, tuple | LoopRange)):
            return NotImplemented
        if not isinstance(key := opened(key), int | np.integer) or not (is_varying(key) or kind is LoopRange):
            return NotImplemented
        sequence = owner if kind is LoopRange else numbers_of(self, owner) if kind is OutsideList else None
        length = len(owner) if sequence is None else greatest(sequence.length, 0)
        position = arithmetic.position(arithmetic.length(key), length)
        return owner[arithmetic.choice(position, range(length))] if sequence is None else sequence.at(position)

    def append(self, target: OutsideList, value: Any) -> None:
        tail, value = self.lists.note(target, is_question=False), opened(value)
        if not saved([value]).keys().isdisjoint(self.paths.save()):
            raise Exit("appending a list or an object that may yet change")
        lower = Handing(self)
        result = lower(value)
        self.trace.effect(Append(len(self.items), tuple(lower.words)))
        self.items.append((target.ref, lower, result))
        if tail:
            tail[:] = python_integer(self.body.arithmetic.length(opened(tail[0])) + 1), value


def _is_shortcut(frame: Frame) -> bool:
    """Python 3.14 asks whether `any` is the builtin, to write its loop out in place. The plain call does the same."""
    before = frame.listing.instructions[frame.point - 1]
    return before.action == "constant" and any(before.argument is each for each in (any, all, tuple))


def _is_in_range(value: Any, start: int, step: int, length: int) -> bool:
    position, rest = divmod(int(value) - start, step)
    return (rest == 0) & (position >= 0) & (position < length)


def _rule(*functions: Any) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """A rule that gives NotImplemented leaves the call to the usual one."""

    def register(rule: Callable[..., Any]) -> Callable[..., Any]:
        _RULES.update(dict.fromkeys(map(id, functions), rule))
        return rule

    return register


@_rule(range)
def _range(machine: LoopEvaluator, *args: Any) -> Any:
    bounds = [machine.body.arithmetic.length(opened(each), may_fix=True) for each in args]
    if Length not in map(type, bounds):
        return range(*bounds)
    return LoopRange(0, *bounds) if len(bounds) == 1 else LoopRange(*bounds)


@_rule(len)
def _len(machine: LoopEvaluator, value: Any, /) -> Any:
    value = opened(value)
    if type(value) is OutsideList and (tail := machine.lists.note(value, is_question=True)):
        return tail[0]
    return python_integer(greatest(value.length, 0)) if type(value) is LoopRange else NotImplemented


def _made_here(machine: LoopEvaluator, steps: Remaining) -> Remaining:
    steps.depth = machine.depth
    return steps


@_rule(enumerate)
def _enumerate(machine: LoopEvaluator, iterable: Any, start: Any = 0) -> Any:
    return _made_here(machine, Enumerated(machine.own_steps(iterable), machine.body.arithmetic.length(opened(start))))


@_rule(zip)
def _zip(machine: LoopEvaluator, *iterables: Any, strict: Any = False) -> Any:
    inners = tuple(map(machine.own_steps, iterables))
    if protocols.truth(machine, strict) and any(each.length != inners[0].length for each in inners):
        raise ValueError("zip() arguments have different lengths")
    return _made_here(machine, Zipped(inners))


_rule(reversed)(lambda machine, values, /: _made_here(machine, backwards(machine, values)))


@_rule(np.ndindex)
def _ndindex(machine: LoopEvaluator, *shape: Any) -> Any:
    lengths = opened(shape[0]) if len(shape) == 1 and type(opened(shape[0])) is tuple else shape
    spans = tuple(LoopRange(0, machine.body.arithmetic.length(opened(n), may_fix=True)) for n in lengths)
    for span in spans:
        machine.trace.require(span.stop)
    return machine.own_steps(RangeProduct(spans))


@_rule(itertools.product)
def _product(machine: LoopEvaluator, *pools: Any, repeat: Any = 1) -> Any:
    if not all(type(opened(pool)) in (range, LoopRange) for pool in pools):
        raise Exit("a product of more than ranges")
    return machine.own_steps(RangeProduct(tuple(sequence_of(machine, pool) for pool in pools) * real(repeat)))


# The builtins that use up a sequence


def _each(values: Any) -> Any:
    for value in values:  # noqa: UP028 (a loop is what the walker knows)
        yield value


def _generator(machine: LoopEvaluator, values: Any) -> Generator | None:
    """None if the items are few, and known one by one."""
    values = opened(values)
    is_long = isinstance(values, Counted) or type(values) is Traced
    is_long |= type(values) is OutsideList and numbers_of(machine, values) is not None
    return values if type(values) is Generator else machine.helper(_each, values) if is_long else None


def _sum(machine: LoopEvaluator, values: Any, /, start: Any = 0) -> Any:
    if (generator := _generator(machine, values)) is None:
        return NotImplemented
    numbers, add = machine.body.arithmetic, partial(protocols.operate, machine, operator.add)

    def step(total: sums.Total, item: Any) -> tuple[Any, bool]:
        return sums.added(numbers, (opened(total[0]), *total[1:]), opened(item), add), False

    rounded, real, imag = machine.fold(generator, sums.started(opened(start)), step)
    if type(rounded) is not Either:
        return sums.finished(numbers, (rounded, real, imag))
    # Opening it would split the path, and each half would go through the generator again.
    return Either(rounded.tag, {k: sums.finished(numbers, (each, real, imag)) for k, each in rounded.options.items()})


def _prod(machine: LoopEvaluator, values: Any, /, *, start: Any = 1) -> Any:
    if (generator := _generator(machine, values)) is None:
        return NotImplemented
    multiply = partial(protocols.operate, machine, operator.mul)
    return machine.fold(generator, start, lambda total, item: (multiply(total, item), False))


def _search(goal: bool, machine: LoopEvaluator, values: Any, /) -> Any:
    if (generator := _generator(machine, values)) is None:
        return NotImplemented
    return machine.fold(
        generator,
        not goal,
        lambda _, item: (goal, True) if protocols.truth(machine, item) == goal else (not goal, False),
    )


def _extreme(function: Any, machine: LoopEvaluator, /, *args: Any, key: Any = None, default: Any = MISSING) -> Any:
    generator = _generator(machine, args[0]) if len(args) == 1 else None
    if opened(key) is not None:
        return NotImplemented

    def step(best: Any, item: Any) -> tuple[Any, bool]:
        if best is MISSING and type(item) is Either and all(map(is_single, item.options.values())):
            return item, False
        if Either in (type(best), type(item)) and Either not in map(type, alike := for_comparing(item, best)):
            return item if (operator.lt if function is min else operator.gt)(*alike) else best, False
        best, item = opened(best), opened(item)
        if not all(map(is_single, (item, 0 if best is MISSING else best))):
            raise Exit("the extreme of more than numbers")
        if best is MISSING or not (is_varying(best) or is_varying(item)):
            return item if best is MISSING else calculate(function, [best, item]), False
        return machine.body.arithmetic.extreme(function, best, item), False

    best = MISSING
    if generator is not None:
        best = machine.fold(generator, best, step)
        return machine.other_than(MISSING, best) if default is MISSING else default if opened(best) is MISSING else best
    for item in protocols.items(machine, args[0]) if len(args) == 1 else args:
        best, _ = step(best, item)
    if best is MISSING and default is MISSING:
        raise ValueError("the sequence is empty")
    return default if best is MISSING else best


CONSUMERS = (sum, math.prod, any, all, min, max)

_rule(sum)(_sum)
_rule(math.prod)(_prod)
_rule(any)(partial(_search, True))
_rule(all)(partial(_search, False))
_rule(min)(partial(_extreme, min))
_rule(max)(partial(_extreme, max))

for _function, _own in (FUNCTIONS | SMALL_MATRICES).items():
    _rule(_function)(_own)
