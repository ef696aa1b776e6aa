"""A transformed function, compiled. Inside a region it joins that region; otherwise it is a region of its own."""

from __future__ import annotations

import functools
from collections.abc import Callable
from contextlib import suppress
from contextvars import ContextVar
from itertools import product, starmap
from types import CodeType, FunctionType, MethodType
from typing import Any, NamedTuple, Protocol, TypeVar

import numpy as np

from ...kernels.ir.lengths import assuming
from ...kernels.ir.options import Options
from ...kernels.transforms.batching import NoBatching
from ...kernels.transforms.marks import NoDerivative, Opaque, unmarked
from .. import config
from ..array.devices import check_sides
from ..array.symbols import Exit, NotCompiled, leaves, real
from ..array.trace import Trace
from ..python.calls import evaluates
from ..python.evaluator import Evaluator
from ..python.jit import Jit
from ..python.journal import Journal, Reason, Stop, Why
from ..python.launching import graphs_of, launch
from ..python.lowering import Lowering
from ..python.objects import Evaluation, Outside, Partial
from ..python.sites import Fallback, History, Site, callers_place, tracing
from ..tape.steps import JUMP, StepKind, Tape
from .errors import Cause, Key, Misuse, Retry, Stopped, TransformError
from .output import Text, call_with
from .questions import VIEW, Question
from .rolling import Whole
from .walker import Knowledge

Public = TypeVar("Public", bound=Callable[..., Any])

MOST_QUESTIONS = 100

evaluating: ContextVar[Whole | None] = ContextVar("numfuse.whole", default=None)


class Transform(Protocol):
    """A value that says what is to be done to a function."""

    def apply(self, walker: Whole, function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any: ...

    def run_plainly(self, function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        """Calls the real function as the transform would, to meet its errors. NotImplemented if that is no answer."""

    def refusal(self, cause: Cause) -> Exception | None:
        """The error for a step that stops the transform; None if the plain run is to give the answer."""


def evaluated_whole(
    machine: Evaluation, knowledge: Knowledge, evaluate: Callable[[Whole], Any], kind: type[Whole] = Whole
) -> Any:
    walker, trace = kind(machine, knowledge), machine.trace
    token, trace.is_whole = evaluating.set(walker), True
    try:
        with assuming(walker.assume):
            result = evaluate(walker)
        walker.check_aliases()
    except Question as question:
        question.outputs = walker.outputs
        question.call = Text(call_with, *question.call).operands
        walker.rewrite(unmarked)
        raise
    except NoDerivative as error:
        is_opaque = isinstance(error.node, Opaque)
        raise Stopped(error.node.reason if is_opaque else Cause(error.what, walker.place_of(error.node))) from None  # type: ignore[attr-defined]
    except NoBatching as error:
        raise Stopped(Cause(str(error), None)) from None
    except Exit as error:
        raise Stopped(Cause(error.what, trace.place)) from None
    finally:
        evaluating.reset(token)
        trace.is_whole = False
    walker.rewrite(unmarked)
    return result, walker.outputs


def joining(machine: Evaluation, transform: Transform, function: Any, /, *args: Any, **kwargs: Any) -> Any:
    """A call of a transformed function from inside a region."""
    if isinstance(machine, Whole):
        return transform.apply(machine, function, args, kwargs)
    if machine.trace.loop:
        raise Exit("a transformed function")
    try:
        result, outputs = evaluated_whole(
            machine, Knowledge({}, None), lambda x: transform.apply(x, function, args, kwargs)
        )
    except (Stopped, Retry, Misuse):
        outputs = True
    if outputs:  # CPython will call it, and it will be a region of its own
        raise Exit("a transformed function")
    return result


evaluates(joining)(joining)


class Transformed(Site):
    """After questions, it is one of these that goes on. Its first arguments are then the answers."""

    def __init__(
        self,
        transform: Transform,
        function: Any,
        plain: dict[Key, Cause] | None = None,
        asked: tuple[Key, ...] = (),
        journal: Journal | None = None,
    ) -> None:
        super().__init__(journal)
        self._is_called = not asked
        self._transform, self._function, self._plain, self._asked = transform, function, plain or {}, asked
        self._original = functools.partial(self._plainly, Cause("a check of a value", None), True)
        if function is not None and not asked:
            functools.update_wrapper(self, function, updated=())

    def _options(self) -> Options:
        return self._function._options() if isinstance(self._function, Jit | Transformed) else config.current()

    def _plainly(self, cause: Cause, is_users: bool, /, *args: Any, **kwargs: Any) -> Any:
        error = self._transform.refusal(cause)
        if error is None and self._asked:
            error = TransformError(f"{cause} is not compiled, and comes after a call that must not be made again")
        if error is None and not is_users and self._options().strict:
            raise Fallback(cause.what, *(cause.place or callers_place())).refusal()
        if is_users or error is None:
            result = self._transform.run_plainly(self._function, args[len(self._asked) :], kwargs)
        if error is not None:
            raise error
        return result

    def _miss(self, /, *args: Any, **kwargs: Any) -> Any:
        options, plain = self._options(), dict(self._plain)
        if options.backend != "numpy" and not self._asked:
            check_sides(self, args, kwargs, options.backend)
        history = self._history if getattr(self._transform, "takes_lengths", True) else History()
        while True:
            with tracing(args, kwargs, options, history) as trace:
                try:
                    tape = self._tape(Evaluator(trace), plain)
                    return self._keep(tape) if trace.is_reusable else tape
                except Retry as refusal:
                    cause, is_users = refusal.cause, False
                    if not refusal.keys <= plain.keys():
                        plain = dict.fromkeys(refusal.keys, cause) | plain
                        continue
                except Stopped as stopped:
                    cause, is_users = stopped.cause, stopped.is_users
                except Misuse as misuse:
                    raise misuse.error from None
                tape = trace.tape.tape(None, functools.partial(self._plainly, cause, is_users))
                trace.trail.works.clear()
                tape = self._recorded(tape, trace, Reason(Why.NOT_TRANSFORMED), [_stop(trace, cause, is_users)])
                return tape if is_users or self._transform.refusal(cause) else self._keep(tape)

    def _evaluate_all(self, evaluator: Evaluator) -> Any:
        """For `nf.explain`, which makes no call of the user's, and so cannot go past a question."""
        args, kwargs = evaluator.arguments()
        function = Outside(evaluator, evaluator.tape.constant(self._function))
        try:
            return evaluated_whole(
                evaluator, Knowledge({}, None), lambda x: self._transform.apply(x, function, args, kwargs)
            )[0]
        except (Stopped, Retry) as stopped:
            evaluator.trace.place = stopped.cause.place
            evaluator.trace.trail.at = _stop(evaluator.trace, stopped.cause).spot
            evaluator.trace.attempt(_refuse, (stopped.cause.what,), {})
            raise Exit from None
        except Misuse as misuse:
            raise misuse.error from None

    def _inline(self, machine: Evaluation, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        return joining(
            machine, self._transform, Outside(machine, machine.tape.constant(self._function)), *args, **kwargs
        )

    def _tape(self, evaluator: Evaluator, plain: dict[Key, Cause]) -> Tape:
        trace, tape, (args, kwargs), count = evaluator.trace, evaluator.tape, evaluator.arguments(), len(self._asked)
        knowledge = Knowledge(plain, list(zip(self._asked, args, strict=False)))
        function = Outside(evaluator, tape.constant(self._function))
        walkers: list[Whole] = []

        def evaluate(walker: Whole) -> Any:
            walkers.append(walker)
            return self._transform.apply(walker, function, args[count:], kwargs)

        try:
            result, outputs = evaluated_whole(evaluator, knowledge, evaluate)
            question = None
        except Question as asked:
            question, result, outputs = asked, asked.call, asked.outputs
            if count >= MOST_QUESTIONS:
                raise Stopped(question.cause._replace(what=f"{question.cause.what}, so many times over,")) from None
        lower = Lowering(evaluator)
        try:
            for output in outputs:
                output.emit(lower)
            built = lower(result)
            if question is None:
                lower.land_stores()
        except Exit as error:
            raise Stopped(question.cause if question else Cause(error.what, trace.place)) from None
        if question:
            for storage in trace.outside:  # the last stage does the writes
                storage.node = None
            following, after_view = (
                Transformed(self._transform, self._function, dict(plain), (*self._asked, key), self._journal)
                for key in (question.key, (VIEW, *question.key[1:]))
            )
            place = tape.constant(_Asking(following, after_view, question.cause, tape.keywords))
            built = tape.effect(StepKind.LIST, tape.constant(JUMP), place, built, *tape.arguments)
        wanted = [storage for storage in trace.storages if storage.result is not None]
        launch(trace, wanted, graphs_of(trace, wanted))
        made = tape.tape(built, functools.partial(self._plainly, walkers[0].failed_check(), True))
        return self._recorded(made, trace, stops=[_stop(trace, question.cause)] if question else [])

    def _left_to_python(self) -> Why | None:
        return Why.BACKEND if self._options().backend == "numpy" else None

    def _afresh(self) -> Site:
        return Transformed(self._transform, self._function)

    def __get__(self, instance: Any, owner: type | None = None) -> Any:
        return self if instance is None else MethodType(self, instance)

    def __reduce__(self) -> Any:
        return Transformed, (self._transform, self._function)

    def __repr__(self) -> str:
        return f"<{self._transform!r} of {self._function!r}>"


def _stop(trace: Trace, cause: Cause, is_error: bool = False) -> Stop:
    spots = (spot for spot in reversed(trace.trail.spots) if (spot.code.co_filename, spot.line) == cause.place)
    what = cause.what.partition(":")[0] if is_error else cause.what  # the rest may quote the user's values
    return Stop(next(spots, trace.trail.at), Reason(Why.ERROR if is_error else Why.FALLBACK, what))


def _refuse(what: str) -> None:
    raise NotCompiled(what)


class _Asking(NamedTuple):
    """Where a tape jumps to have CPython make a call."""

    following: Transformed
    after_view: Transformed  # it goes on instead if the answer shares memory with an argument
    cause: Cause
    keywords: tuple[str, ...]

    def function(self, jump: list[Any]) -> Any:
        _, _, (callee, args, kwargs), *values = jump
        given = [
            x
            for x in (getattr(callee, "__self__", None), *args, *kwargs.values(), *leaves((args, kwargs)))
            if type(x) in _WATCHED
        ]
        before = list(map(_fingerprint, given))
        try:
            answer = callee(*args, **kwargs)
        except Exception as error:
            error.add_note(
                f"It was raised by the call at {self.cause.place.filename}:{self.cause.place.line}"
                if self.cause.place
                else ""
            )
            raise
        if before != list(map(_fingerprint, given)):
            raise TransformError(
                f"{self.cause} is not compiled and changes its argument, which a transform cannot follow"
            )
        count, split = len(self.following._asked) - 1, len(values) - len(self.keywords)
        named = dict(zip(self.keywords, values[split:], strict=True))
        arrays = [[x for x in each if isinstance(x, np.ndarray)] for each in (given, leaves((answer,)))]
        following = self.after_view if any(starmap(np.may_share_memory, product(*arrays))) else self.following
        return following(*values[:count], answer, *values[count:split], **named)


_WATCHED = (np.ndarray, list, dict, set)


def _fingerprint(value: Any) -> Any:
    if type(value) is np.ndarray:
        return value.flags.writeable and value.tobytes()
    return list(map(id, value.values() if type(value) is dict else value))


class _OfFirst(NamedTuple):
    """A transform of whatever function is the first argument. One site then serves all the closures of one code."""

    transform: Transform
    code: CodeType

    def apply(self, walker: Whole, _: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        return self.transform.apply(walker, args[0], args[1:], kwargs)

    def run_plainly(self, _: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        return self.transform.run_plainly(args[0], args[1:], kwargs)

    def refusal(self, cause: Cause) -> Exception | None:
        return self.transform.refusal(cause)


_remembered = functools.lru_cache(maxsize=64, typed=True)(Transformed)


def transformed(transform: Transform, function: Any) -> Callable[..., Any]:
    """The last few are kept, so that `nf.grad(f)(x)` in a loop is compiled once, even if `f` is a new lambda."""
    if not callable(function):
        raise TypeError(f"a transform takes a function, not {type(function).__name__}")
    with suppress(TypeError):  # something cannot be hashed
        if type(function) is FunctionType and function.__name__ == "<lambda>":
            return MethodType(_remembered(_OfFirst(transform, function.__code__), None), function)  # type: ignore[arg-type]
        return _remembered(transform, function)  # type: ignore[arg-type]
    return Transformed(transform, function)


def transforms(make: Callable[..., Transform]) -> Callable[[Public], Public]:
    """Lets a region evaluate a public transform. `make` takes its arguments after the function."""

    def register(public: Public) -> Public:
        evaluates(public)(
            lambda _, function, /, *args, **kwargs: Partial(joining, make(*real(args), **real(kwargs)), function)
        )
        return public

    return register
