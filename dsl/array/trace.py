"""The array side of one region: the leaves of its graph, the checks on its values, and the guards on its numbers."""

from __future__ import annotations

from collections.abc import Callable, Container, Hashable
from contextvars import ContextVar
from math import prod
from typing import Any, NamedTuple, Protocol, TypeAlias

import numpy as np

from ...backends.interpreter import interpret
from ...kernels.ir.graph import (
    Constant,
    DType,
    Graph,
    Input,
    LengthValue,
    Node,
    Overwrite,
    Reduce,
    Result,
    View,
    domain_of,
    walk,
)
from ...kernels.ir.lengths import example, is_symbolic
from ...kernels.ir.nest import dwarfs
from ...kernels.ir.options import Options
from ...kernels.ir.repeats import Outcome, Placeholder
from ..tape.recorder import Recorder, Ref
from .measures import Measures, Variety
from .symbols import Exit
from .trail import Trail
from .windows import Window, dense

SCALAR = dense(())
MOST_COMPARED = 32  # recent checks, which a new one may repeat

RunnerMaker: TypeAlias = Callable[["Trace", Graph], tuple[Callable[..., Any], list[Ref]]]

active: ContextVar[Trace | None] = ContextVar("numfuse.trace", default=None)


class SourceLine(NamedTuple):
    filename: str
    line: int


class Check(NamedTuple):
    """Where the truth value `found` holds, NumPy would raise; or, with `warn`, it would do that."""

    found: Node | None  # None holds always
    warn: Callable[[], None] | None = None


class Drawn(NamedTuple):
    """A bit generator that a region draws from, its state at the region's start, and its state now."""

    bits: Ref
    before: Ref
    now: Ref


class LoopBody(Protocol):
    """What symbols ask of a compiled loop. In one, numbers change from step to step, and arrays are in memory."""

    def storage(self, layout: Window, dtype: DType, node: Node) -> Any: ...

    def array(self, source: Ref) -> Any:
        """What stands for an array of the caller's."""

    def key(self, array: Any, key: Any) -> Any:
        """An index, with its integers checked and made positions."""

    def calculate(self, function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        """A pure function of numbers. NotImplemented if they are the same in every step."""

    def node(self, number: Any, dtype: DType) -> Node: ...

    def length(self, integer: Any) -> Any: ...

    def number(self, length: Any) -> Any: ...

    def value(self, number: Any) -> Any:
        """The real value, on the path that is being evaluated."""

    def truth(self, operand: Any) -> bool: ...

    def append(self, target: Any, value: Any) -> None: ...


class Trace:
    def __init__(
        self,
        tape: Recorder,
        options: Options,
        runner_of: RunnerMaker,
        volatile: Container[int] = (),
        variety: Variety | None = None,
    ) -> None:
        """`volatile` has the origins of the values that change too often to be guarded."""
        self.tape, self.options, self.volatile = tape, options, volatile
        self.runner_of = runner_of  # for the graphs that are staged
        self.measures = Measures(tape, variety or Variety(), volatile)
        self.pins: dict[int, Any] = {}  # the values that are guarded, by origin
        self.data: set[int] = set()  # the origins of what is expected to change, such as the items of lists
        self.inputs: dict[Hashable, Input] = {}
        self.slots: list[Ref] = []
        self.staged: dict[Node, Input] = {}  # the values that kernels among the guards have stored
        self.checks: list[Check] = []
        self.may_check = True  # otherwise a step that may fail is an exit
        self.drawn: dict[int, Drawn] = {}  # by the id of the bit generator
        self.storages: list[Any] = []  # every `Storage`, in the order of their making
        self.outside: list[Any] = []  # those of the caller's arrays
        self.on_device = False  # it has a CuPy array, so all that it makes is on the device
        self.is_beside_device = False  # its frame has a CuPy array, which the step after the region may take
        self.uploads: set[Node] = set()  # the values that the user's code has sent to the device
        self.is_reusable = True  # its tape may serve later calls
        self.work = 0  # the elements that have been read, roughly
        self.step = 0  # of the evaluation, for an exit that must go back to where a value was made
        self.place: SourceLine | None = None  # of the user's line
        self.trail = Trail()
        self.loop: LoopBody | None = None
        self.is_whole = False  # a transformed function is being evaluated, so nodes may have marks and placeholders
        self.differentiates = False  # NumPy then cannot take over where its answer is only one of several right ones

    @property
    def is_for_gpu(self) -> bool:
        """Whether its kernels run on a GPU, wherever its arrays are."""
        return self.on_device or self.options.backend == "cuda"

    def pin(self, ref: Ref) -> Any:
        """The value, which later calls must then have too."""
        if type(ref.value) is bool and self.measures.is_measured(ref):  # a test of a length has only two answers
            self.tape.check_value(ref)
        elif not ref.is_constant:
            if ref.origin in self.volatile:
                raise Exit("a value that changes from call to call")
            self.pins[ref.origin] = self.tape.check_value(ref)
        return ref.value

    def note_work(self, size: int) -> None:
        self.work += size if self.measures.owns(size) else example(size)

    def check(self, check: Check) -> None:
        if not (self.may_check or check.warn):
            raise Exit("a check that has failed")
        if check not in self.checks[-MOST_COMPARED:]:
            if check.found and self.would_copy(check.found):
                raise Exit("a check on what has just been written")
            self.checks.append(check)
            self.trail.checks.add(self.trail.at)

    def would_copy(self, node: Node) -> bool:
        """Whether having its value before the writes land would mostly be copying an array, to write a little of it."""
        arrays = [*(storage.layout for storage in self.outside if storage.version), *self.staged]
        if self.loop or self.is_whole or not any(dwarfs(example(prod(each.shape)), 0) for each in arrays):
            return False
        copied = work = 0
        for each in walk([node], lambda each: () if each in self.staged else each.operands):
            if isinstance(each, Overwrite) and (isinstance(base := each.operands[0], Input) or base in self.staged):
                copied += example(each.size)
            if each.operands and each not in self.staged and not isinstance(each, View):
                work += example(prod(domain_of(each)) if isinstance(each, Overwrite) else each.size)
                work += example(each.operands[0].size) if isinstance(each, Reduce) else 0
        return dwarfs(copied, work // 4)

    def attempt(self, function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        """One step of a spec. A dry run puts something else here, to go on where this would exit."""
        return function(*args, **kwargs)

    def input(self, ref: Ref, dtype: DType, layout: Window = SCALAR) -> Input:
        if ref not in self.inputs:
            self.inputs[ref] = Input(len(self.slots), dtype, layout.shape, layout.strides)
            self.slots.append(ref)
        return self.inputs[ref]

    def known(self, node: Node) -> np.ndarray[Any, Any] | None:
        """The value of a node of integers that is the same at every call. NumPy's floats might not be a kernel's."""
        stack, seen = [node], {node}
        while stack:
            below = stack.pop()
            if (below.dtype.kind not in "biu" and not isinstance(node, Constant)) or (
                isinstance(below, Input) and not self.slots[below.slot].is_constant
            ):
                return None
            if isinstance(below, LengthValue | Placeholder | Outcome) or is_symbolic(
                getattr(below, "region", below.shape)
            ):
                return None
            stack.extend(operand for operand in below.operands if operand not in seen)
            seen.update(below.operands)
        graph = Graph(len(self.slots), (Result(node, tuple(range(len(node.shape)))),))
        return interpret(graph, *(ref.value for ref in self.slots))[0]


def current_trace() -> Trace:
    trace = active.get()
    if trace is None:
        raise RuntimeError("this works only while a region is being evaluated")
    return trace
