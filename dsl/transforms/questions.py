"""Does one instruction. Where a region would end, this asks CPython a *question*: it has the call made, and goes on.

A question ends a tape. The next tape evaluates the function from its start again, with the answer among its arguments.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Collection, Sequence
from types import ModuleType
from typing import Any

from ...kernels.ir.lengths import Length
from ...kernels.transforms.algebra import apply
from ...kernels.transforms.marks import Opaque
from ..array import routing
from ..array.arrays import Traced
from ..array.operands import Foreign, Method
from ..array.primitives import node_of, wrap
from ..array.staging import is_concrete
from ..array.symbols import Exit, NeedsValue
from ..array.weak import Weak, integer, weak
from ..python.actions import callee_and_arguments
from ..python.bytecode.listing import Instruction
from ..python.containers import OutsideDict, OutsideList
from ..python.frames import Frame
from ..python.objects import Bound, Cell, Function, Instance, Outside, opened
from ..python.sites import is_from_signal
from ..tape.dispatcher import Dispatcher
from .builtins import CallWalker
from .counting import counted
from .errors import Cause, Key, Retry, Stopped
from .numbers import array_of, form_of, is_computed, is_numeric, truth_of
from .output import MAKE_TEXT, Output, Text, call_with, formatted
from .states import reachable
from .trees import flattened
from .visibility import may_read
from .walker import Alias

VIEW = "view"  # the kind in the key of a question whose answer shares memory with an argument

_CALLERS = (Outside, OutsideDict, OutsideList, Instance, Function, Cell)
_AS_THEY_ARE = (type, ModuleType, Dispatcher)
_TOO_EARLY = ", in a call that would not see the assignments before it,"


class Question(BaseException):
    """CPython must make this call before the evaluation can go on."""

    def __init__(self, key: Key, cause: Cause, call: tuple[Any, tuple[Any, ...], dict[str, Any]]) -> None:
        self.key, self.cause, self.call = key, cause, call
        self.outputs: list[Output] = []  # that come before it


class AskingWalker(CallWalker):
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
        raise Retry(stopped.cause, [key]) if self.tags[-1:] == [None] else stopped

    def perform(self, frame: Frame, instruction: Instruction) -> Any:
        trace, action = self.trace, instruction.action
        if action in ("load", "store", "constant", "drop", "jump", "push_null"):
            return super().perform(frame, instruction)
        checks, stores, drawn = len(trace.checks), list(self.stores.values()), list(trace.drawn.values())
        count = self.instructions
        jumps = self.attempt(frame, instruction)
        if any(not check.warn for check in trace.checks[checks:]):
            self.checked.append(self.place)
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
            raise Retry(stopped.cause, [key]) from None
        except Exception as error:
            if is_from_signal(error):
                raise
            failure = error
        frame.stack[:] = before
        what = failure.what if isinstance(failure, Exit) else f"{type(failure).__name__}: {failure}"
        cause = self.cause(what or "a step that is not compiled")
        if self.instructions > count + 1:  # part of it has been done
            raise Retry(cause, [key])
        if isinstance(failure, NeedsValue) and (how := self.with_values(frame, instruction, cause)):
            return how is True and self.attempt(frame, instruction)
        return self.have_python_do(frame, instruction, cause, is_users=not isinstance(failure, Exit))

    def specially(self, frame: Frame, instruction: Instruction) -> bool:
        """Does what differs from a region. True if the instruction is then still to be done."""
        action, stack = instruction.action, frame.stack
        if action == "iterate" and (found := counted(stack[-1])):
            stack[-1] = found
        elif action in ("truth", "not_", "branch") and any(stack[-1] is each for each in self.growing):
            raise Retry(self.cause("the length of a list that grows"), self.rolling[-1:])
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
        if is_users and any(each.listing.catchers(each.point) for each in self.frames):
            self.insist_on_one_path(cause)
            raise Stopped(cause._replace(what=f"an error that a handler may catch ({cause.what})"))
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
            raise Retry(cause, self.draws)
        args, kwargs = tuple(map(self.as_lifted, args)), {name: self.as_lifted(x) for name, x in kwargs.items()}
        given = reachable([callee, args, kwargs])
        if self.may_see_changes(given):
            raise Stopped(cause._replace(what=cause.what.removesuffix(_TOO_EARLY) + _TOO_EARLY))
        nodes = [node_of(value) for value in given if type(value) is Traced]
        if any(isinstance(x, Foreign) and id(x) not in self.sources for x in given):  # it may hold any array
            nodes = [storage.node for storage in self.trace.storages if storage.node and is_concrete(storage.node)]
        if self.answers is None or not all(map(is_concrete, nodes)):
            raise Stopped(cause)
        if self.asked == len(self.answers):
            raise Question(key, cause, (callee, args, kwargs))
        answered, answer = self.answers[self.asked]
        if answered[1:] != key[1:]:
            raise Stopped(cause)
        self.asked += 1
        self.outputs.clear()  # they have been written
        if answered[0] == VIEW:
            arrays = [x for x in (*given, *flattened(self, answer)[1]) if type(x) is Traced]
            self.aliases.append(Alias({x._storage: x._storage.version for x in arrays}, frozenset([key]), cause.place))
        if not self.is_differentiated(nodes):
            return answer
        tree, found = flattened(self, answer)
        if not self.can_follow(found) or (type(callee) is Method and callee.name == "view"):  # integers may be bits
            raise Stopped(cause)

        def marked(leaf: Any) -> Any:
            if leaf.__class__ is str:  # it may yet be read as a number
                return Text(_first, leaf, *(value for value in given if type(value) is Traced))
            form = form_of(leaf) if is_numeric(leaf) else None
            is_float = form and form.dtype.kind in "fc"
            return form.holding(Opaque(node_of(array_of(leaf)), nodes, cause)) if form and is_float else leaf

        return tree.filled(self, map(marked, found))

    def as_lifted(self, value: Any) -> Any:
        """An array of the caller's that the function has looked at may have been written since."""
        is_known = type(value) is Outside and type(self.lifted.get(id(value.ref.value), [None])[0]) is Traced
        return opened(value) if is_known else value

    def may_see_changes(self, given: list[Any]) -> bool:
        """Whether a call may read an object or an array of the caller's whose change has yet to land."""
        owners = [owner.value for _, owner, *_ in self.stores.values()]
        written = [storage.ref.value for storage in self.trace.outside if storage.node and storage.ref]
        theirs = [x.ref.value for x in given if type(x) in _CALLERS and x.ref]
        return may_read([*theirs, *(x for x in given if issubclass(type(x), _AS_THEY_ARE))], owners, written)

    def can_follow(self, leaves: list[Any]) -> bool:
        """A call that gives only numbers is taken to keep nothing. Any other may give a value back later."""
        is_shielded = bool(self.tags) and self.tags[-1] is None
        return is_shielded or (bool(leaves) and all(is_numeric(leaf) or type(leaf) is str for leaf in leaves))


def _differ(before: Sequence[Any], now: Collection[Any]) -> bool:
    return len(before) != len(now) or any(map(operator.is_not, before, now))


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
