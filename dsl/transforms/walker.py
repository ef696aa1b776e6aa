"""Evaluates the instructions of a function that must become one graph, and so cannot be left to CPython midway."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from functools import cache, reduce
from inspect import CO_GENERATOR, GEN_CREATED, getgeneratorstate
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np

from ...kernels.ir.graph import Node, walk
from ...kernels.ir.lengths import Assumption, Atom, Length, example, symbols_of
from ...kernels.ir.repeats import Placeholder, replaced
from ...kernels.loops.bounds import lower_bounds
from ...kernels.transforms.algebra import apply, is_inexact
from ...kernels.transforms.marks import Opaque, Tag
from ...kernels.transforms.tangents import varying_operands
from ..array import routing
from ..array.arrays import Traced
from ..array.operands import Method
from ..array.primitives import node_of, wrap
from ..array.staging import is_concrete, staged
from ..array.storage import Storage
from ..array.symbols import Exit, NeedsValue
from ..array.trace import Check, Place
from ..array.weak import Weak, integer, weak
from ..python.actions import callee_and_arguments
from ..python.bytecode.listing import Instruction
from ..python.containers import OutsideDict, OutsideList
from ..python.evaluator import Evaluator
from ..python.following import package_of
from ..python.frames import Frame
from ..python.jit import Jit
from ..python.objects import Bound, Function, Instance, Machine, Outside, Partial, key_of, opened, read
from ..python.sites import is_from_signal
from ..tape.recorder import Ref
from .counting import COUNTING, counted, stacked
from .errors import Cause, Key, Refusal, Stopped
from .numbers import array_of, form_of, is_computed, is_numeric, on_computed, truth_of
from .output import MAKE_TEXT, Output, Text, call_with, formatted, only_writes, output_of
from .states import reachable
from .trees import flattened

_CACHED = type(cache(id))
_CONSUMERS = frozenset(map(id, (sum, list, tuple, min, max, math.fsum, math.prod)))
_FOLDS: dict[int, Any] = {
    id(sum): np.sum,
    id(math.fsum): np.sum,
    id(math.prod): np.prod,
    id(min): np.min,
    id(max): np.max,
}


class Literal(NamedTuple):
    """Something that holds on a path, and the branches that it comes from."""

    node: Node
    keys: frozenset[Key]


class Question(BaseException):
    """CPython must make this call before the evaluation can go on."""

    def __init__(self, key: Key, cause: Cause, call: tuple[Any, tuple[Any, ...], dict[str, Any]]) -> None:
        self.key, self.cause, self.call = key, cause, call
        self.outputs: list[Output] = []  # that come before it


class Alias(NamedTuple):
    """Arrays that may be one in Python, and are several here. That is harmless until one of them is written."""

    versions: dict[Storage, int]
    keys: frozenset[Key]
    place: Place | None


class Knowledge(NamedTuple):
    """What earlier evaluations of one call have found out."""

    plain: dict[Key, Cause]  # where the plain way is to be taken, and why
    answers: Sequence[tuple[Key, Any]] | None  # of the questions so far; None where none can be asked


class Walker(Evaluator):
    """It shares its symbols with the evaluator of the region that it is part of."""

    def __init__(self, outer: Machine, knowledge: Knowledge) -> None:
        super().__init__(outer.trace)
        self.lifted, self.sources, self.births = outer.lifted, outer.sources, outer.births
        self.stores = outer.stores
        self.plain, self.answers = knowledge
        self.asked = 0
        self.draws: set[Key] = set()  # the calls that have moved a generator, which a question would have to see
        self.is_spoilt = False  # something has been done on a path that may not be taken, and cannot be taken back
        self.condition: tuple[Literal, ...] = ()  # under which the path at hand is taken
        self.rolling: list[Key] = []  # the loops whose one step is being evaluated
        self.maps = 0  # the maps whose one element is being evaluated
        self.counters: dict[Atom, Key] = {}
        self.growing: list[list[Any]] = []  # the lists that those loops append to
        self.aliases: list[Alias] = []
        self.outputs: list[Output] = []
        self.tags: list[Any] = []  # the key of each derivative that is being taken; None inside a rule of the user's
        self.customs: list[Any] = []  # the functions whose forward pass of the user's is under way
        self.first_storage = len(self.trace.storages)
        self.places: list[tuple[int, Place | None]] = []  # after each instruction: how many storages there were
        self.generators: dict[int, tuple[Any, Frame]] = {}
        self.collected: dict[Frame, list[Any]] = {}  # by the generators that are run to their end at once

    # Where the evaluation is

    @property
    def home(self) -> str | None:
        """The package of the user's function."""
        return next((name for name in map(_package, self.frames) if name != __name__.partition(".")[0]), None)

    @property
    def place(self) -> Place | None:
        """The line at hand: that of the user's own package, if one of its functions is under way."""
        home = self.home
        frame = next((each for each in reversed(self.frames) if _package(each) == home), None)
        return Place(frame.listing.code.co_filename, frame.listing.line(frame.point)) if frame else None

    def key(self, kind: str) -> Key:
        return kind, self.frames[-1].listing.code, self.frames[-1].point

    def cause(self, what: str) -> Cause:
        return Cause(what, self.place)

    def place_of(self, node: Node) -> Place | None:
        """The first line whose result depends on the node."""
        seen: set[Node] = set()
        for number, storage in enumerate(self.trace.storages):
            seen.update(walk([storage.node] if storage.node else [], lambda x: () if x in seen else x.operands))
            if node in seen:
                return next((place for count, place in self.places if count > number), None)
        return self.places[-1][1] if self.places else None

    def holds(self, literals: Iterable[Literal] | None = None) -> Node | None:
        nodes = [literal.node for literal in (self.condition if literals is None else literals)]
        return reduce(lambda a, b: apply("logical_and", a, b), nodes) if nodes else None

    def check(self, found: Node | None, warn: Callable[[], None] | None = None) -> None:
        self.trace.check(Check(self.holds([*self.condition, *[Literal(found, frozenset())] * bool(found)]), warn))  # type: ignore[arg-type]

    def insist_on_one_path(self, cause: Cause) -> None:
        """For a step with an effect, which must be taken exactly when CPython would take it."""
        if keys := [key for literal in self.condition for key in literal.keys] or self.rolling[-1:]:
            raise Refusal(cause, keys)
        if self.maps:
            raise Stopped(cause)

    def assume(self, assumption: Assumption) -> None:
        """What is assumed of a loop's counter must hold in every step."""
        n, relation = assumption
        if not (varying := [atom for atom in symbols_of([n]) if type(atom.source) is not Ref]):
            return self.trace.measures.assume(assumption)
        for margin in {"greater_equal": [n], "not_equal": [n - 1, -n - 1], "equal": []}[relation]:
            for bound in lower_bounds(margin, lambda atom: not self.trace.measures.owns(atom.length)):
                if example(bound) >= 0:
                    return self.assume(Assumption(bound, "greater_equal")) if type(bound) is Length else None
        cause = self.cause("an index or a length that is not of one kind in every step")
        raise Refusal(cause, [self.counters[varying[-1]]]) if varying[-1] in self.counters else Stopped(cause)

    def value_of(self, node: Node, cause: Cause) -> Any:
        """The value that a number has in this call, which later calls must have too."""
        if not is_concrete(node):
            raise Refusal(cause, self.rolling[-1:]) if self.rolling else Stopped(cause)
        return self.trace.pin(self.tape.read(np.ndarray.item, staged(node)))

    def is_differentiated(self, nodes: Iterable[Node], barrier: Any = None) -> bool:
        """Whether a derivative may reach them, by a way that leads through no tag with the key `barrier`."""
        found = walk(nodes, lambda x: () if isinstance(x, Tag) and x.key is barrier else varying_operands(x))
        return bool(self.tags) and any(
            (isinstance(x, Tag) and x.key in self.tags)
            or (isinstance(x, Placeholder) and is_inexact(x) and self.rolling)
            for x in found
        )

    def rewrite(self, change: Callable[[list[Node]], list[Node]]) -> None:
        """Puts other nodes with the same values in the place of all that there are."""
        storages, checks = [x for x in self.trace.storages if x.node], self.trace.checks
        nodes = iter(change([*(x.node for x in storages), *(check.found for check in checks if check.found)]))
        for storage in storages:
            storage.node, storage.latest = next(nodes), None
        checks[:] = [check._replace(found=check.found and next(nodes)) for check in checks]

    def replace(self, by: dict[Node, Node]) -> None:
        self.rewrite(lambda nodes: replaced(nodes, by))

    def note_aliases(self, copies: Mapping[Storage, Sequence[Storage | None]], keys: Iterable[Key]) -> None:
        """Each copy stands for one source in each case. That matters only if Python can reach that in another way."""
        held = {x._storage for x in reachable([*self.frames, *self.stores.values()]) if type(x) is Traced}
        held.update(self.trace.outside, self.trace.storages[: self.first_storage])
        for copy, sources in copies.items():
            twins = {
                x
                for x, theirs in copies.items()
                if any(a is b is not None for a, b in zip(sources, theirs, strict=True))
            }
            if group := held.intersection(sources) | twins - {copy}:
                self.aliases.append(Alias({x: x.version for x in (copy, *group)}, frozenset(keys), self.place))

    def check_aliases(self, start: int = 0) -> None:
        for versions, keys, place in self.aliases[start:]:
            if any(storage.version != version for storage, version in versions.items()):
                raise Refusal(Cause("a write to an array that may have another name", place), keys)

    # Calls

    def call(self, callee: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        callee = opened(callee)
        if only_writes(self, callee):
            self.outputs.append(output_of(Text(call_with, callee, args, kwargs)).where(self.holds()))
            return None
        if type(callee) is Bound:
            return self.call(callee.function, (callee.owner, *args), kwargs)
        if type(callee) is Partial:
            return self.call(callee.function, (*callee.args, *args), callee.kwargs | kwargs)
        if type(callee) is Jit:
            return self.call(Outside(self, self.tape.constant(callee._original)), args, kwargs)
        if type(callee) is Method and callee.name == "item" and not args and getattr(callee.owner, "size", 0) == 1:
            return weak(np.reshape(callee.owner, ())) if type(callee.owner) is Traced else callee()
        if type(callee) is Instance and callee.kind is _CACHED and callee.ref and not kwargs:
            with suppress(Exit):  # its author has said that it is pure, so a guard may call it
                return read(
                    self,
                    operator.call,
                    callee.ref,
                    *(x if type(x) is ModuleType else key_of(x) for x in map(opened, args)),
                )
        if callee is len and any(args[0] is each for each in self.growing):
            raise Refusal(self.cause("the length of a list that grows"), self.rolling[-1:])
        if id(callee) in _CONSUMERS and args:
            args = (self.used_up(args[0]), *args[1:])
        if id(callee) in _FOLDS and len(args) == 1 and not kwargs:
            array = value if type(value := opened(args[0])) is Traced else stacked(value)
            if array is not None and array.ndim and (array.ndim == 1 or callee is sum):
                return _FOLDS[id(callee)](array, axis=0)
            if (callee is min or callee is max) and type(value) in (list, tuple) and len(value) > 1:
                args = tuple(value)
        if routing.knows(callee):
            args = tuple(x if (array := stacked(x)) is None else array for x in args)
        result = COUNTING[id(callee)](*args, **kwargs) if id(callee) in COUNTING else NotImplemented
        if result is NotImplemented and not kwargs:
            result = on_computed(callee, args)
        return super().call(callee, args, kwargs) if result is NotImplemented else result

    def call_given(self, function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        """A call that a transform makes of the user's function."""
        key: Any = "call", getattr(opened(function), "code", None), -1
        if key in self.plain:
            return self.ask(key, self.plain[key], opened(function), args, kwargs)
        try:
            return self.call(function, args, kwargs)
        except Exception as error:
            if is_from_signal(error):
                raise
            what = error.what if isinstance(error, Exit) else f"{type(error).__name__}: {error}"
            stopped = Stopped(self.cause(what), is_users=not isinstance(error, Exit))
        except Stopped as error:
            stopped = error
        raise Refusal(stopped.cause, [key]) if self.tags[-1:] == [None] else stopped

    def inline(self, function: Function, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        result = super().inline(function, args, kwargs)
        if function.code.co_flags & CO_GENERATOR:
            self.generators[id(result)] = result, result.gi_frame.f_locals["frame"]
        return result

    def used_up(self, values: Any) -> Any:
        """The items of a generator, which is run as a loop that appends to a list. Anything else is left as it is."""
        generator, frame = self.generators.get(id(values), (None, None))
        if generator is None or frame is None or getgeneratorstate(generator) != GEN_CREATED:
            return values
        generator.close()
        self.collected[frame] = []
        self.walk(frame)
        return self.collected.pop(frame)

    # Instructions

    def perform(self, frame: Frame, instruction: Instruction) -> Any:
        trace, action = self.trace, instruction.action
        if action in ("load", "store", "constant", "drop", "jump", "push_null"):
            return super().perform(frame, instruction)
        checks, stores, drawn = len(trace.checks), list(self.stores.values()), list(trace.drawn.values())
        count = self.instructions
        jumps = self.attempt(frame, instruction)
        if self.condition:
            added, trace.checks[checks:] = trace.checks[checks:], []
            for found, warn in added:
                self.check(found, warn)
        if _differ(drawn, trace.drawn.values()):
            self.draws.update([self.key("call")] * (self.instructions == count + 1))
            self.note_effect("a draw of random numbers")
        if _differ(stores, self.stores.values()):
            self.note_effect("an assignment to an object that the function has not made")
        if frame.stack and type(frame.stack[-1]) is Length:
            frame.stack[-1] = integer(frame.stack[-1])
        if len(trace.storages) > (self.places[-1][0] if self.places else 0):
            self.places.append((len(trace.storages), self.place))
        return jumps

    def note_effect(self, what: str) -> None:
        self.is_spoilt = bool(self.condition or self.rolling)
        self.insist_on_one_path(self.cause(what))

    def attempt(self, frame: Frame, instruction: Instruction) -> Any:
        key, before, count = self.key("call"), list(frame.stack), self.instructions
        if key in self.plain:
            return self.have_python_do(frame, instruction, self.plain[key])
        try:
            return self.specially(frame, instruction) and super().perform(frame, instruction)
        except Stopped as stopped:
            if instruction.action not in ("call", "call_unpacked") or self.instructions <= count + 1:
                raise
            raise Refusal(stopped.cause, [key]) from None
        except Exception as error:
            if is_from_signal(error):
                raise
            failure = error
        frame.stack[:] = before
        what = failure.what if isinstance(failure, Exit) else f"{type(failure).__name__}: {failure}"
        cause = self.cause(what or "a step that is not compiled")
        if self.instructions > count + 1:  # part of it has been done
            raise Refusal(cause, [key])
        if isinstance(failure, NeedsValue) and (how := self.with_values(frame, instruction, cause)):
            return how is True and self.attempt(frame, instruction)
        return self.have_python_do(frame, instruction, cause, is_users=not isinstance(failure, Exit))

    def specially(self, frame: Frame, instruction: Instruction) -> bool:
        """Does what differs from a region. True if the instruction is then still to be done."""
        action, stack = instruction.action, frame.stack
        if action == "iterate" and (found := counted(stack[-1])):
            stack[-1] = found
        elif action in ("truth", "not_", "branch") and any(stack[-1] is each for each in self.growing):
            raise Refusal(self.cause("the length of a list that grows"), self.rolling[-1:])
        elif action in ("truth", "not_") and is_computed(value := opened(stack[-1])):
            node = truth_of(value)
            stack[-1] = weak(wrap(node if action == "truth" else apply("logical_not", node)))
        else:
            return True
        return False

    def with_values(self, frame: Frame, instruction: Instruction, cause: Cause) -> bool | str:
        """Gives an instruction the integers that it needs. True if it is to be tried again, or else "done"."""
        call, needed = _call_of(frame, instruction), list[Any]()
        if call is None:
            return False
        _with_numbers(call[1], lambda number: needed.append(number))
        nodes = [node_of(array_of(number)) for number in needed]
        if (call[0] is operator.getitem or call[0] is operator.setitem) and not all(map(is_concrete, nodes)):
            return self.by_position(frame, instruction, cause)
        first = len(frame.stack) - call[3]
        known = _with_numbers(frame.stack[first:], lambda x: _like(x, self.value_of(node_of(array_of(x)), cause)))
        frame.stack[first:] = known
        return bool(needed)

    def by_position(self, frame: Frame, instruction: Instruction, cause: Cause) -> bool | str:
        """A row whose index differs between steps or elements is gathered or scattered, and so is no view."""
        function, (array, key, *value), _, count = _call_of(frame, instruction)  # type: ignore[misc]
        first, *rest = key if type(key) is tuple else (key,)
        if not is_computed(first := opened(first)) or type(array := opened(array)) is not Traced:
            return False
        try:
            result = routing.route(function, (array, (array_of(first)[None], *rest), *value), {})
        except Exit:
            return False
        frame.stack[len(frame.stack) - count :] = [] if value else [row := result[0]]
        if not value:
            self.aliases.append(
                Alias({x: x.version for x in (row._storage, array._storage)}, frozenset(self.rolling[-1:]), cause.place)
            )
        return "done"

    def have_python_do(self, frame: Frame, instruction: Instruction, cause: Cause, is_users: bool = False) -> bool:
        call = _call_of(frame, instruction)
        if call is None or call[0] is operator.setitem:
            self.insist_on_one_path(cause)
            raise Stopped(cause, is_users or instruction.action == "throw")
        callee, args, kwargs, count = call
        owner = opened(callee.function) if type(callee := opened(callee)) is Bound else callee
        is_text = callee is formatted or callee is _concatenated or id(owner) in MAKE_TEXT
        is_text |= instruction.action == "operate" and any(type(opened(x)) in (str, Text) for x in args[:1])
        result = (
            Text(call_with, callee, args, kwargs)
            if is_text and not is_users
            else self.ask(self.key("call"), cause, callee, args, kwargs)
        )
        frame.stack[len(frame.stack) - count :] = [result]
        return False

    def ask(self, key: Key, cause: Cause, callee: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        """The result of a call that CPython makes. A derivative that reaches it is an error."""
        self.insist_on_one_path(cause)
        if self.trace.drawn and self.answers is not None:
            raise Refusal(cause, self.draws)
        given = reachable([callee, args, kwargs])
        if self.may_see_changes(opened(callee.function) if type(callee) is Bound else callee, given):
            raise Stopped(cause._replace(what=f"{cause.what}, in a call that would not see the assignments before it,"))
        nodes = [node_of(value) for value in given if type(value) is Traced]
        if self.answers is None or not all(map(is_concrete, nodes)):
            raise Stopped(cause)
        if self.asked == len(self.answers):
            raise Question(key, cause, (callee, args, kwargs))
        answered, answer = self.answers[self.asked]
        if answered != key:
            raise Stopped(cause)
        self.asked += 1
        self.outputs.clear()  # they have been written
        if not self.is_differentiated(nodes):
            return answer
        tree, found = flattened(self, answer)
        if not self.can_follow(found):
            raise Stopped(cause)

        def marked(leaf: Any) -> Any:
            if leaf.__class__ is str:  # it may yet be read as a number
                return Text(_first, leaf, *(value for value in given if type(value) is Traced))
            form = form_of(leaf) if is_numeric(leaf) else None
            is_float = form and form.dtype.kind in "fc"
            return form.holding(Opaque(node_of(array_of(leaf)), nodes, cause)) if form and is_float else leaf

        return tree.filled(self, map(marked, found))

    def may_see_changes(self, function: Any, given: list[Any]) -> bool:
        """Whether a call may read an object or an array of the caller's whose change has yet to land."""
        owners = {id(owner.value) for _, owner, *_ in self.stores.values()}
        written = any(storage.node for storage in self.trace.outside)
        if type(function) is Function and function.ref and package_of(function.ref.value) == self.home:
            return bool(owners) or written
        objects = [x.ref.value for x in given if type(x) in (Outside, OutsideDict, OutsideList, Instance) and x.ref]
        return any(id(x) in owners or id(getattr(x, "__dict__", None)) in owners for x in objects)

    def can_follow(self, leaves: list[Any]) -> bool:
        """A call that gives only numbers is taken to keep nothing. Any other may give a value back later."""
        is_shielded = bool(self.tags) and self.tags[-1] is None
        return is_shielded or (bool(leaves) and all(is_numeric(leaf) or type(leaf) is str for leaf in leaves))


def _differ(before: Sequence[Any], now: Collection[Any]) -> bool:
    return len(before) != len(now) or any(map(operator.is_not, before, now))


def _package(frame: Frame) -> str:
    return str(frame.globals.ref.value.get("__name__")).partition(".")[0]


def _first(value: Any, *_: Any) -> Any:
    return value


def _concatenated(*parts: str) -> str:
    return "".join(parts)


def _call_of(frame: Frame, instruction: Instruction) -> tuple[Any, tuple[Any, ...], dict[str, Any], int] | None:
    """An instruction as a call: the callee, its arguments, and how many values of the stack they are."""
    action, how = instruction[:2]
    scratch = Frame(frame.listing, frame.globals, [])
    scratch.stack, stack = list(frame.stack), frame.stack
    match action:
        case "call":
            callee, *values = callee_and_arguments(scratch, how[0])
            split = len(values) - len(how[1])
            return callee, tuple(values[:split]), dict(zip(how[1], values[split:], strict=True)), how[0] + 2
        case "call_unpacked":
            callee, args, *keywords = callee_and_arguments(scratch, 1 + how)
            return call_with, (callee, args, *(keywords or [{}])), {}, 3 + how
        case "operate":
            return how[0], tuple(stack[-how[1] :]), {}, how[1]
        case "load_attribute":
            return getattr, (stack[-1], how), {}, 1
        case "get_slice":
            return operator.getitem, (stack[-3], slice(*stack[-2:])), {}, 3
        case "set_item":
            return operator.setitem, (*stack[-2:], stack[-3]), {}, 3
        case "set_slice":
            return operator.setitem, (stack[-3], slice(*stack[-2:]), stack[-4]), {}, 4
        case "format":
            return formatted, (how[0], *stack[-1 - how[1] :]), {}, 1 + how[1]
        case "build_string":
            return _concatenated, tuple(stack[-how:]), {}, how
    return None


def _with_numbers(value: Any, replace: Callable[[Any], Any]) -> Any:
    """`value` with each computed integer or truth value in it replaced."""
    if type(value) in (tuple, list):
        items = [_with_numbers(item, replace) for item in value]
        return value if all(map(operator.is_, items, value)) else type(value)(items)
    if type(value) is slice:
        return slice(*_with_numbers((value.start, value.stop, value.step), replace))
    is_needed = (
        is_computed(value) and array_of(value).dtype.kind in "biu" and (type(value) is not Weak or value.count is None)
    )
    return replace(value) if is_needed else value


def _like(number: Any, value: Any) -> Any:
    return value if type(number) is Weak else number.dtype.type(value)
