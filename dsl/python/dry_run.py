"""The walk behind `nf.explain`. Where a region would end, it notes the graph and goes on, with no effect on anything.

NumPy's own functions are run, on copies. What any other call gives is unknown, and so is all that is made from it.
"""

from __future__ import annotations

import itertools
import operator
from collections.abc import Callable, Sequence
from contextlib import suppress
from copy import deepcopy
from functools import partial
from inspect import CO_GENERATOR
from types import CellType, FunctionType, SimpleNamespace
from typing import Any, NoReturn

import numpy as np
from numpy.lib.array_utils import byte_bounds

from ...backends.cuda.device import is_device_array
from ...backends.cuda.memory import to_host
from ...backends.interpreter import interpret
from ...backends.runner import compiled
from ...kernels.ir.graph import Graph, Recurrence
from ...kernels.ir.graph import walk as graph_nodes
from ...kernels.ir.lengths import example
from ...kernels.ir.options import Options
from ...kernels.ir.rewriting import with_lengths
from ...kernels.passes.subgraphs import bodies_of
from ..array import routing
from ..array.arrays import Traced
from ..array.operands import Foreign, Method
from ..array.scalars import Number
from ..array.selections import Selection
from ..array.storage import Storage
from ..array.symbols import Exit, NotCompiled, Symbol, leaves
from ..array.trace import Trace, active
from ..array.trail import Spot, Trail
from ..array.weak import Weak
from ..array.windows import Array, real_view
from ..operators import OPERATORS
from ..tape.recorder import Ref
from ..tape.steps import MISSING
from .attributes import is_on_device
from .bytecode.flow import consumptions_of, depth_after, loops_of, states_of
from .bytecode.listing import Absent, Instruction
from .containers import OutsideDict, OutsideList
from .dead_arrays import drop_dead_arrays
from .dry_loops import note_device_loop, note_native_loop
from .evaluator import Evaluator
from .following import is_worth_following, package_of
from .frames import Frame, Progress
from .journal import Journal, Reason, Stop, Why, reason_for, stop_at, stop_for
from .launching import graphs_of, size_of
from .lifting import RULES, TWINS
from .lowering import Lowering
from .objects import Bound, Cell, Function, Instance, Outside, is_constant, opened
from .positions import STAND_INS
from .regions import is_worth_compiling
from .sites import History, Site, tracing

MOST_CUTS = 200

_WRITE_FILES = ("save", "savez", "savez_compressed", "savetxt", "tofile", "dump", "flush")
_GENERATORS = ("Generator", "RandomState")
_ITERATORS = (enumerate, zip, reversed, np.ndindex, itertools.product)
_ON_ARRAYS = {"operate": 2, "get_slice": 3, "set_item": 3, "set_slice": 4}  # actions, and their operands
_PUSH_NOTHING = ("store_attribute", "set_item", "set_slice", "append", "extend", "add_item", "update", "merge")


class Unknown(Symbol):
    __slots__ = ()


class _Lost(Exception):
    """The way on depends on an unknown value."""


class _LongLoop(Exception):
    """The walk must start again, and take only one step of this loop."""


class _Tolerant(Lowering):
    is_last = False  # nothing goes on with the values

    def _build(self, value: Any) -> Ref:
        if type(value) is Selection:
            with suppress(Exit):
                return value._lower(self) if self.is_last else self(value._gathered())
            value = value._whole, value._mask.array
        with suppress(Exit):
            if ref := super()._build(value):
                return ref
        return self.tape.constant(None)


class DryRun(Evaluator):
    minds_handlers = False

    def __init__(self, home: str, long_loops: set[tuple[int, int]], trace: Trace) -> None:
        super().__init__(trace)
        trace.attempt = self.attempt  # type: ignore[method-assign]
        trace.runner_of = self.stage
        self.home, self.long_loops = home, long_loops
        self.journal = Journal(is_dry=True)
        self.recipes: dict[int, tuple[Any, ...]] = {}  # by id: each iterator, and the call that would make the real one
        self.in_native_loop: tuple[Frame, int] | None = None
        self.cuts = 0
        self.is_exact = True  # nothing has been skipped, so an error is one that the call would raise
        self.is_inside_library = False
        self._private: dict[int, Any] = {}  # by id: the arrays and generators that may be changed

    # Where a region would end

    def cut(self, live: Any, is_last: bool = False, stops: Sequence[Stop] = ()) -> None:
        """Notes the graphs so far. What they give is worked out through NumPy, and is the input of the next."""
        trace, lower = self.trace, _Tolerant(self)
        lower.is_last = is_last
        for frame in self.frames:
            drop_dead_arrays(frame)
        lower([live, [store[2:] for store in self.stores.values()], [[f.variables, f.stack] for f in self.frames]])
        wanted = [storage for storage in trace.storages if storage.result is not None]
        graphs = [with_lengths(graph, example) for graph in graphs_of(trace, wanted)]
        if not self.is_muted():
            is_whole = is_last and not self.cuts
            gains = is_whole or is_worth_compiling(size_of(trace, graphs), is_whole, trace)
            for graph in graphs * gains:
                trace.trail.add(graph, None, trace.slots)
            is_left = not (gains or is_whole or not trace.is_reusable)
            self.journal.record(trace, not self.cuts, Reason(Why.TOO_SMALL) if is_left else None, stops)
        trace.trail = Trail(trace.trail.at)
        self.cuts += 1
        if is_last:
            return
        if self.cuts > MOST_CUTS:
            raise _Lost
        self._run_trials()
        written = [storage for storage in trace.outside if storage.node is not None]
        arrays = {storage.ref: self._own(storage) for storage in written}
        inputs = [arrays[ref] if ref in arrays else _on_host(ref.value) for ref in trace.slots]
        if graphs and (shared := graphs[-1].slots - len(inputs)):
            inputs += interpret(graphs[0], *inputs)[-shared:]
        results = _values_of(graphs[-1], trace.options, inputs) if graphs else ()
        for storage, array in zip(wanted, results, strict=False):
            self._private[id(array)] = array
            storage.ref = self._hold(array)
            trace.outside.append(storage)
        for storage in (*wanted, *written):
            storage.node = storage.latest = storage.result = None
            storage.base, storage.version = storage.ref, 0
        trace.checks.clear()
        trace.staged.clear()

    def stage(self, trace: Trace, graph: Graph) -> tuple[Callable[..., Any], list[Ref]]:
        """Notes a graph whose values are needed at once. NumPy works them out."""
        graph = with_lengths(graph, example)
        if not self.is_muted():
            trace.trail.add(graph, None, trace.slots)
        return lambda *inputs: interpret(graph, *map(_on_host, inputs)), []

    def _run_trials(self) -> None:
        """So far they are only the copies that kernels need of unaligned and byte-swapped arrays."""
        known = {ref.register: ref for ref in (*self.trace.slots, *(storage.ref for storage in self.trace.outside))}
        for step in self.tape.trials:
            known[step.target].value = step.payload(known[step.operands[0]].value)
        self.tape.trials.clear()

    def _hold(self, value: Any) -> Ref:
        return self.tape.make(lambda: value)

    def _own(self, storage: Storage) -> Array:
        """The storage's array, after it has been replaced by a copy of ours."""
        assert storage.ref is not None
        if id(storage.ref.value) not in self._private:
            copy = _same_layout(_on_host(storage.ref.value))
            self._private[id(copy)], storage.ref = copy, self._hold(copy)
        return storage.ref.value  # type: ignore[no-any-return]

    def real(self, value: Any) -> Any:
        """A value that NumPy may be given, after a cut."""
        value = opened(value)
        kind = type(value)
        if kind is Traced and value._storage.ref is not None:
            view = real_view(value._window, self._own(value._storage))
            return view[()] if value._scalar else view
        if kind is Selection and value._is_gathered():
            return self.real(value._gathered())
        if kind is Selection:
            return self.real(value._whole)[self.real(value._mask.array)]
        if kind is Number:
            return value._ref.value
        if kind is Weak:
            return self.real(value.scalar).item()
        if issubclass(kind, Foreign):
            self.is_exact = False  # a change to the replica is lost
            return value._replica(self.real)
        if kind is slice:
            return slice(*map(self.real, (value.start, value.stop, value.step)))
        if (
            kind is OutsideList
            and not (value.assigned or value.appended)
            and all(map(is_constant, leaves(value.ref.value)))
        ):
            return deepcopy(value.ref.value)
        if kind in (list, OutsideList) or issubclass(kind, tuple):
            return (list if kind is list or getattr(value, "kind", None) is list else tuple)(map(self.real, value))
        if kind in (dict, OutsideDict):
            return {key: self.real(item) for key, item in value.items()}
        if routing.is_opaque(value) or issubclass(kind, Symbol):
            raise _Lost
        return value

    def run(self, function: Callable[..., Any], args: Any, kwargs: dict[str, Any]) -> Any:
        """Calls one of NumPy's functions for real. What it makes of CuPy's arrays stands for CuPy's."""
        is_cupys = any(is_on_device(opened(leaf)) for leaf in leaves((args, kwargs)))
        try:
            args, kwargs = self.real(args), self.real(kwargs)
        except (_Lost, Exit):
            return self.unknown()
        token = active.set(None)
        try:
            result = function(*args, **kwargs)
        finally:
            active.reset(token)
        result = self._lifted(result)
        for leaf in leaves(result):
            if is_cupys and type(leaf) is Traced:
                leaf._storage.is_hosts = False
        return result

    def _lifted(self, value: Any) -> Any:
        if type(value) is list or (isinstance(value, tuple) and not hasattr(value, "_fields")):
            return type(value)(map(self._lifted, value))
        return opened(Outside(self, self._hold(value)))

    def unknown(self) -> Unknown:
        self.is_exact = False
        return Unknown()

    def _roll_outer_loops(self) -> None:
        """A region ends here, so no loop around this point can be unrolled."""
        for frame in () if self.is_muted() else self.frames:
            heads = [head for head, last in loops_of(frame.listing).items() if head <= frame.point <= last]
            if heads := [head for head in heads if (id(frame.listing.code), head) not in self.long_loops]:
                self._start_again(frame, min(heads))

    def note(self, stop: Stop, operands: Any) -> None:
        self._roll_outer_loops()
        if len(self.frames) > 1 and self.frames[-1].is_library and self.frames[-1].spots:
            stop = Stop(stop.spot, Reason(Why.FOLLOWED, is_librarys=True))
        elif any(type(leaf) is Unknown for leaf in leaves(operands)):
            stop = Stop(stop.spot, Reason(Why.UNKNOWN))
        self.cut(operands, stops=[stop])

    def note_call(self, refusal: Exit, spot: Spot | None, callee: Any, args: Any, kwargs: dict[str, Any]) -> None:
        stop = stop_for(spot, reason_for(refusal, self.trace.trail.at), callee, [*args, *kwargs.values()])
        self.trace.trail.at = spot
        self.note(stop._replace(callee=None), (callee, args, kwargs))

    # Going on from there

    def attempt(self, function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        try:
            return function(*args, **kwargs)
        except Exit as refusal:
            self.note_call(refusal, self.trace.trail.at, function, args, kwargs)
            return self._call_anyway(function, args, kwargs)

    def call(self, callee: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        callee, place, spot = opened(callee), self.trace.place, self.trace.trail.at
        if id(callee) in TWINS and self.trace.options.backend == "cuda":  # NumPy's arrays then stand for CuPy's
            self.trace.on_device = True
        if any(callee is each for each in _ITERATORS):
            made = super().call(callee, args, kwargs)
            return self.recipes.setdefault(id(made), (made, callee, args, kwargs))[0]
        if self.is_inside_library:
            return super().call(callee, args, kwargs)
        if type(callee) is Bound and type(opened(callee.function)) is Function:
            return self.call(callee.function, (callee.owner, *args), kwargs)
        is_library = type(callee) is Function and callee.ref is not None and package_of(callee.ref.value) != self.home
        self.is_inside_library = is_library and not is_worth_following(
            callee.ref.value, [*args, *kwargs.values()], self.home
        )
        try:
            return super().call(callee, args, kwargs)
        except (Exit, _Lost) as error:
            if self.cuts > MOST_CUTS:
                raise
            is_exit = isinstance(error, Exit) and not is_library
            refusal = error if is_exit else NotCompiled(routing.name_of(callee.ref.value)) if is_library else Exit()
        finally:
            self.is_inside_library, self.trace.place = False, place
        self.note_call(refusal, spot, callee, args, kwargs)  # type: ignore[arg-type]
        return self._call_anyway(callee, args, kwargs)

    def _call_anyway(self, callee: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        callee = TWINS.get(id(callee), callee)
        if type(callee) is Method and isinstance(callee.owner, Foreign) and callee.name not in callee.owner._harmless:
            return self.unknown()
        if type(callee) is Method and callee.name not in _WRITE_FILES:
            return self.run(lambda owner, *a, **k: getattr(owner, callee.name)(*a, **k), (callee.owner, *args), kwargs)
        if draw := self._draw(callee):
            return self.run(draw, args, kwargs)
        if isinstance(callee, Symbol) or getattr(callee, "__name__", "") in _WRITE_FILES:
            return self.unknown()
        is_on_numbers = id(callee) in RULES and getattr(callee, "__module__", "") in ("builtins", "math", "_operator")
        if routing.knows(callee) or (is_on_numbers and any(type(opened(x)) in (Traced, Selection, Weak) for x in args)):
            return self.run(callee, args, kwargs)
        return self.unknown()

    def _draw(self, callee: Any) -> Callable[..., Any] | None:
        """The same method of a copy of its generator, if the callee draws random numbers."""
        function = opened(callee.function) if type(callee) is Bound else callee
        function = function.ref.value if type(function) is Instance and function.ref else function
        owner = opened(callee.owner) if type(callee) is Bound else None
        if isinstance(function, Symbol) or not str(getattr(function, "__module__", "")).startswith("numpy.random"):
            return None
        if type(owner) is Instance and owner.ref is not None and owner.kind.__name__ in _GENERATORS:
            generator = self._private.setdefault(id(owner.ref.value), deepcopy(owner.ref.value))
            return partial(function, generator)
        return function if function.__name__ in ("default_rng", "RandomState") else None

    def perform(self, frame: Frame, instruction: Instruction) -> Any:
        before, action = list(frame.stack), instruction.action
        if action == "call" and (id(frame.listing.code), frame.point) in self.long_loops and not self.is_muted():
            self.cut(())
            self.note_loop(frame)
        try:
            jumps = super().perform(frame, instruction)
            if self.in_native_loop and self.is_muted():
                self.trace.trail.spots.clear()
            if action == "iterate":
                self.recipes.setdefault(id(frame.stack[-1]), (frame.stack[-1], iter, before[-1:], {}))
            return jumps
        except Exit as refusal:
            if self.is_inside_library or action == "throw":
                raise
            frame.stack[:] = before
            spot = self.trace.trail.at
            self.note(stop_at(frame, spot, reason_for(refusal, spot)), before[-4:])
        except Exception as error:
            is_unknown = isinstance(error, TypeError | AttributeError) and Unknown in map(type, before[-4:])
            if self.is_inside_library or not is_unknown:
                if frame.listing.catchers(frame.point) and not isinstance(error, _LongLoop):
                    raise _Lost from None  # only CPython runs handlers
                raise
            frame.stack[:] = before
            self.journal.note(False, None, [Stop(self.trace.trail.at, Reason(Why.UNKNOWN))] * (not self.is_muted()))
        if action in ("branch", "truth", "not_"):
            frame.stack[-1] = bool(self.real(frame.stack[-1]))
            return super().perform(frame, instruction)
        if instruction.target is not None or not instruction.falls_through:
            raise _Lost
        result = self._operate_anyway(frame, instruction) if action in _ON_ARRAYS else self.unknown()
        depth = depth_after(instruction, len(before))
        kept = depth if action in _PUSH_NOTHING or action.startswith("store") else min(depth, len(before)) - 1
        frame.stack[:] = [*before[: max(kept, len(before) * (action.startswith("load_g")))], *[result] * depth][:depth]
        return False

    def _operate_anyway(self, frame: Frame, instruction: Instruction) -> Any:
        function, count = (
            instruction.argument if instruction.action == "operate" else (None, _ON_ARRAYS[instruction.action])
        )
        operands = frame.take(count)
        if "slice" in instruction.action:
            operands[-2:] = [slice(*operands[-2:])]
        if instruction.action.startswith("set"):
            function, operands = operator.setitem, [*operands[1:], operands[0]]
        if type(opened(operands[0])) in (list, dict, OutsideList, OutsideDict):
            return self.unknown()
        result = self.run(function or operator.getitem, operands, {})
        is_in_place = any(function is each.in_place for each in OPERATORS.values() if each.in_place)
        return operands[0] if is_in_place and isinstance(opened(operands[0]), np.ndarray) else result

    # Loops

    def at_head(self, frame: Frame, comes_back: bool, is_outermost: bool) -> None:
        is_for = frame.listing.instructions[frame.point].action == "advance"
        if (id(frame.listing.code), frame.point) not in self.long_loops and not self.is_muted():
            return super().at_head(frame, comes_back, is_outermost=False)
        self._roll_outer_loops()
        self.cut(())
        self.is_exact = False
        if not (comes_back or self.is_muted() or _is_generator(frame)):
            self.note_loop(frame)
        if comes_back and is_for:
            frame.stack[-1] = iter(())
        elif comes_back:
            frame.point = _after_loop(frame)
            if frame.point in frame.listing.heads:
                self.at_head(frame, False, is_outermost)

    def note_loop(self, frame: Frame) -> None:
        is_own = frame.globals.ref.value.get("__name__", "").partition(".")[0] == self.home
        if self.trace.is_for_gpu:
            is_compiled = note_device_loop(self.journal, frame, self.entered_with, self.trace)
        else:
            is_compiled = note_native_loop(self.journal, frame, self.entered_with, self.trace.options, is_own)
        self.in_native_loop = (frame, frame.point) if is_compiled else None

    def is_muted(self) -> bool:
        """One step of a compiled loop is walked, but only to learn what it leaves in the variables."""
        frame, head = self.in_native_loop or (None, 0)
        return frame in self.frames and head <= frame.point <= loops_of(frame.listing).get(head, head + 1)

    def entered_with(self, value: Any) -> Any:
        """What CPython's frame would hold for a value. A loop is only evaluated, so it may be the caller's own."""
        if id(value) in self.recipes:
            _, function, args, kwargs = self.recipes[id(value)]
            function = STAND_INS.get(id(function), function)
            return function(*map(self.entered_with, args), **{k: self.entered_with(x) for k, x in kwargs.items()})
        if type(value) is Outside or (id(value) in self.sources and type(value) is not Traced):
            return (value.ref if type(value) is Outside else self.sources[id(value)][1]).value
        if type(value) is Function and value.code.co_name == "<genexpr>":
            closure = tuple(map(self.entered_with, value.parts.get("__closure__", ())))
            return FunctionType(value.code, value.part("__globals__").ref.value, closure=closure)
        if type(value) is Cell:
            return CellType(*[self.entered_with(value.contents)] * (value.contents is not MISSING))
        if type(value) is Instance and type(value._fields) is dict and not value.slots:
            made = object.__new__(value.kind) if value.kind is not SimpleNamespace else SimpleNamespace()
            vars(made).update({name: self.entered_with(field) for name, field in value._fields.items()})
            return made
        try:
            return value if type(value) is Absent else self.real(value)
        except (_Lost, Exit):
            return object()

    def refuse_loop(self, frame: Frame, start: Progress, is_outermost: bool) -> None:
        if self.is_inside_library:
            raise Exit
        self._start_again(frame, frame.point)

    def _start_again(self, frame: Frame, head: int) -> NoReturn:
        """A generator's loop is compiled together with the builtin that uses it up, so that starts a loop too."""
        self.long_loops.add((id(frame.listing.code), head))
        for caller in self.frames[: self.frames.index(frame)][-1:] * _is_generator(frame):
            if caller.point - 1 in consumptions_of(caller.listing):
                self.long_loops.add((id(caller.listing.code), caller.point - 1))
        raise _LongLoop


def _is_generator(frame: Frame) -> bool:
    return bool(frame.listing.code.co_flags & CO_GENERATOR)


def _after_loop(frame: Frame) -> int:
    """A point at which the `while` loop that starts here may be left."""
    instructions, states, last = (
        frame.listing.instructions,
        states_of(frame.listing),
        loops_of(frame.listing)[frame.point],
    )
    ways = [
        *(each.target for each in instructions[frame.point : last + 1]),
        *[last + 1] * instructions[last].falls_through,
    ]
    for point in filter(None, reversed(ways)):
        if point > last and states[point].stack == states[frame.point].stack:
            return point
    raise _Lost


def _values_of(graph: Graph, options: Options, inputs: list[Any]) -> tuple[Array, ...]:
    """By NumPy, which needs no compiling, unless it would have to take a recurrence's steps one by one."""
    if any(isinstance(node, Recurrence) for body in bodies_of(graph) for node in graph_nodes(body.roots)):
        return compiled(graph, options._replace(backend="c"))(*inputs)
    return interpret(graph, *inputs)


def _on_host(value: Any) -> Any:
    return to_host(value) if is_device_array(value) else value


def _same_layout(array: Array) -> Array:
    if not array.flags.writeable or not array.size:
        return array
    low, high = byte_bounds(array)
    offset = array.__array_interface__["data"][0] - low
    twin = np.ndarray(array.shape, array.dtype, np.empty(high - low, np.uint8), offset, array.strides)
    twin[...] = array
    return twin


def dry_run(site: Site, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Journal:
    """What a call would do. It has no effect, compiles nothing, and does not run its last graph."""
    options = site._options()
    new_walk = partial(DryRun, package_of(site._original), set())
    while True:
        with tracing(args, kwargs, options, History()) as trace:
            walk, result, stops = new_walk(trace), None, []
            try:
                result = site._evaluate_all(walk)
            except _LongLoop:
                continue
            except (_Lost, Exit):
                stops = [Stop(trace.trail.at, Reason(Why.LOST))]
            except Exception:
                if walk.is_exact:
                    raise
                stops = [Stop(trace.trail.at, Reason(Why.LOST))]
            walk.cut(result, is_last=True, stops=stops)
        if why := site._left_to_python():
            for record in walk.journal.records.values():
                record.left = Reason(why)
        return walk.journal
