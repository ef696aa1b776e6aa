"""One traced call: the pending graph, and the flush that turns it into a step of the tape."""

from __future__ import annotations

from collections.abc import Callable, Collection, Hashable
from contextvars import ContextVar
from functools import partial
from operator import itemgetter
from typing import TYPE_CHECKING, Any
from weakref import ReferenceType, WeakValueDictionary

import numpy as np

from ...backends.cuda.device import is_device_array
from ...backends.cuda.memory import may_overlap
from ...backends.interpreter import interpret
from ...kernels.ir.graph import Constant, DType, Graph, Input, Node, Result, Write, walk
from ...kernels.ir.options import Options
from ..config import FallbackError
from . import places
from .chunks import CHUNK, Chunker
from .cropping import crop
from .devices import is_apart
from .engine import FEW_FLUSHES, Engine
from .guesses import Guesses
from .places import Fallback, Place
from .storage import Storage
from .tape import Kind, Ref, Tape
from .windows import Window, axis_order, dense, has_repeats

if TYPE_CHECKING:
    from .clone import Cell, Namespace, Scope
    from .mirrors import Assignment

SCALAR = dense(())
LONGEST_TAPE = 400_000  # steps
LARGEST_TABLE = 128  # elements
LARGEST_MEMO = 20_000  # operations

active: ContextVar[Trace | None] = ContextVar("numfuse.trace", default=None)


class NotCompiled(Exception):
    """Raised by a composite, before it writes anything, to hand its call to NumPy."""


class Abandoned(BaseException):
    """NumPy would be quicker, and the call has changed nothing yet: so the plain function can do all of it."""


class Symbol:
    """Something that stands for a real value in a trace. Outside its trace it behaves as that value."""

    __slots__ = ()


class Trace:
    is_rehearsal = False

    def __init__(self, tape: Tape, engine: Engine, chunked: bool) -> None:
        self.tape, self.engine = tape, engine
        self.eager = False  # NumPy does the rest of the call
        self.finished = False
        self.depth = 0  # of composites: a chunk never ends inside one
        self.suppresses = False  # the user's code has entered a context manager, which might swallow an error
        self.is_wary = False  # it catches errors or assigns globals, so no check on values may wait
        self.mixes_floats = False  # a late number may be a Python float in one call and NumPy's in the next
        self.has_acted = False  # it has changed something that outlives the call
        self._writes_outside = False  # or will, at the next flush
        self.guesses = Guesses()
        self.calls = 0  # of the user's functions, now under way
        self.fallbacks: dict[Fallback, None] = {}
        self.package = ""  # of the traced function
        self.generation = 0  # counts foreign calls
        self.compares_identity = False
        self.assigns_names = False
        self.assigns_items = False
        # The symbols of outside objects, by id. Those that guards cannot see are kept only while they are in use.
        self.lifted: dict[int, tuple[Any, Ref]] = {}
        self.objects: WeakValueDictionary[int, Any] = WeakValueDictionary()
        self.namespaces: dict[int, Namespace] = {}
        self.cells: dict[int, Cell] = {}
        self.storages: list[ReferenceType[Storage]] = []
        self.outside: list[Storage] = []  # the arrays that guards can see
        self.assignments: dict[Hashable, Assignment] = {}  # to attributes and items
        self.inputs: dict[Hashable, Input] = {}
        self._slots: list[Ref | None] = []
        self._written: list[Storage] = []  # keeps alive what others can see
        self._in_place: dict[Ref, None] = {}
        self._checks: list[tuple[Callable[..., Any], tuple[Any, ...]]] = []
        self._chunker = Chunker() if chunked else None
        self.operations = 0  # since the last flush
        self._earlier_operations = 0
        self.is_looping = False  # the trace is long enough to hold a loop
        self.is_losing = False  # NumPy would finish sooner
        self.memo: dict[Hashable, Any] = {}
        self.events = 0  # counts what the memo cannot repeat
        self._literals: dict[Hashable, Node] = {}
        self._earlier_literals: set[Hashable] = set()

    @property
    def options(self) -> Options:
        return self.engine.options

    # Leaves of the graph

    def input(self, ref: Ref, dtype: DType, layout: Window = SCALAR) -> Input:
        """Slots are numbered by first use, so that the chunks of a loop number theirs alike."""
        node = self.inputs.get(ref)
        if node is None:
            node = self.inputs[ref] = Input(len(self._slots), dtype, layout.shape, layout.strides)
            self._slots.append(ref)
            self.events += 1
        return node

    def literal(self, value: Any, dtype: DType) -> Node:
        """A plain number. In a loop, one that no earlier chunk used, such as `step * dt`, is passed in a slot."""
        key: Any = (value if value and dtype.kind != "c" else repr(value), type(value), dtype)
        node = self._literals.get(key)
        if node is None:
            with np.errstate(all="ignore"):
                node = Constant(value, dtype)
            if self.is_looping and key not in self._earlier_literals and dtype.kind in "fc":
                node = self.input(self.tape.constant(node.value), dtype)
            self._literals[key] = node
        self.events += type(node) is Input
        return node

    def memory_of(self, node: Node) -> Ref | None:
        """The real array that `node` reads the whole of, if no pending write will change it."""
        ref = self._slots[node.slot] if isinstance(node, Input) else None
        is_written = any(storage.ref is ref and storage.node is not None for storage in self._alive())
        return ref if ref is not None and self.inputs.get(ref) is node and not is_written else None

    def evaluate(self, node: Node, guarded: bool = False) -> Any:
        """The node's value if it is the same at every call, and otherwise None.

        With `guarded` it may also read small tables of integers, such as a lattice's shifts, and guards their contents.
        """
        self.events += 1
        read: dict[int, Ref] = {}
        stack, seen = [node], {node}
        while stack:
            below = stack.pop()
            if isinstance(below, Input) and (ref := self._slots[below.slot]) is not None:
                if is_device_array(ref.value) or (ref.register >= 0 and not (guarded and self._is_table(ref))):
                    return None
                read[below.slot] = ref
            stack.extend(operand for operand in below.operands if operand not in seen)
            seen.update(below.operands)
        for ref in read.values():
            if ref.register >= 0:
                self.tape.check_value(self.tape.read(np.ndarray.tobytes, ref))
        inputs = [read[slot].value if slot in read else None for slot in range(len(self._slots))]
        return interpret(Graph(len(inputs), (Result(node, tuple(range(len(node.shape)))),)), *inputs)[0]

    def _is_table(self, ref: Ref) -> bool:
        """Guards run before any write, so no integers may have been written yet."""
        value = ref.value
        is_small = type(value) is np.ndarray and value.dtype.kind in "iu" and value.size <= LARGEST_TABLE
        return is_small and not ref.late and not any(s.version and s.dtype.kind in "iu" for s in self.outside)

    # Writes and checks

    def prepare_write(self, storage: Storage, window: Window) -> bool:
        """Whether a kernel may do this write. It may flush, so nodes are to be read afterwards."""
        if storage.shared:
            self.run_checks()
            self._writes_outside = True
        if storage.direct or has_repeats(window):
            return False
        if storage.ref is not None and storage.node is None and storage.shared:
            if has_repeats(storage.layout) or self._overlaps(storage.ref):
                return False
            self._written.append(storage)
            self._in_place[storage.ref] = None
        return True

    def _overlaps(self, ref: Ref) -> bool:
        others = [storage.ref for storage in self._alive() if storage.shared] + self._slots
        return any(o is not None and o is not ref and may_overlap(o.value, ref.value) for o in others)

    def adopt(self, storage: Storage) -> None:
        """Takes in an array from outside, which may be a view of one that has writes pending."""
        assert storage.ref is not None
        if any(other.ref and may_overlap(other.ref.value, storage.ref.value) for other in self._written):
            self.flush()
        if not storage.ref.late:
            self.outside.append(storage)

    def guard_writes(self) -> None:
        """Later calls may write in place only what still overlaps nothing."""
        outside = [storage.ref for storage in self.outside if storage.ref is not None]
        for ref in self._in_place:
            if not ref.late and len(outside) > 1:
                others = [other for other in outside if other is not ref]
                if self.engine.on_device:
                    self.tape.check_identity(self.tape.read(is_apart, ref, *others))
                else:
                    self.tape.check(Kind.APART, None, ref, *others)

    def require(self, check: Callable[..., Any], values: tuple[Any, ...]) -> None:
        self.events += 1
        self._checks.append((partial(places.call_at, places.user_place(), check), values))

    def run_checks(self) -> None:
        if self._checks:
            self.flush()

    def may_fail(self) -> bool:
        """Notes a step that may raise. Replay cannot run the user's handler, so a `try` ends the tape."""
        caught = self.suppresses or places.may_be_caught()
        if caught and self.tape.recording:
            self.fall_back("a step that may raise inside a try", forces=True, strictly=False)
        return caught

    # Leaving the graph

    def fall_back(self, function: str, forces: bool = False, strictly: bool = True, place: Place | None = None) -> None:
        place = place or places.user_place()
        fallback = Fallback(function, place.filename, place.line, forces)
        if strictly and self.options.strict:
            self.tape.stop()
            raise FallbackError(f"{fallback} is not compiled, and strict=True forbids handing it to NumPy")
        self.fallbacks[fallback] = None
        if forces:
            self.tape.stop()

    def force(self, function: str, wanted: Collection[Storage] | None = None) -> None:
        """Python needs values that only running the graph can give."""
        if not self.eager:
            self.fall_back(function, forces=True)
            self.flush(wanted)

    def will_act(self) -> bool:
        return bool(self._writes_outside or self.assignments or self.assigned_scopes() or self.assigns_names)

    def go_eager(self, function: str) -> None:
        if not self.eager:
            self.fall_back(function, forces=True, strictly=False)
            self.flush()
            self.eager = True

    def enter_device(self, ref: Ref) -> None:
        """Called for each CuPy array. From then on, all that the call makes is on the device."""
        self.engine.on_device = True

    def give_up(self) -> None:
        if not (self.has_acted or self.is_wary or self.is_rehearsal):
            raise Abandoned
        self.go_eager("a long run of small steps")

    def expose(self, ref: Ref) -> Ref:
        """Called for each real value before something may change it."""
        return ref

    def finish(self) -> None:
        """Lets go of the arguments at once: these tables and their symbols refer to each other."""
        self.eager = self.finished = True
        for namespace in self.namespaces.values():
            namespace.forget()
        self.tape.finish()
        self._start_graph([])
        tables = self.lifted, self.namespaces, self.cells, self.outside, self.assignments, self._in_place, self.memo
        for table in tables:
            table.clear()

    def count_operations(self) -> int:
        return self._earlier_operations + self.operations

    def end_chunk_if_due(self) -> None:
        if self._chunker is None or not self._chunker.is_due(self.operations, lambda: len(self._alive())):
            return
        before = self.engine.operations
        self.flush(chunk=True)
        if self.engine.operations == before:
            self.engine.note_idle_chunk()

    def _consider_giving_up(self) -> None:
        """Takes effect at the next operation, since a flush may come in the middle of one."""
        if len(self.tape.reads) + len(self.tape.effects) > LONGEST_TAPE and not self.options.strict:
            self.fall_back("a very long loop", forces=True)
        self.is_losing = self._chunker is not None and self.engine.is_losing(self.tape.recording)

    def _alive(self) -> list[Storage]:
        self.storages = [weak for weak in self.storages if weak() is not None]
        return [storage for weak in self.storages if (storage := weak()) is not None]

    def flush(self, wanted: Collection[Storage] | None = None, chunk: bool = False, last: bool = False) -> None:
        """Runs what is pending. With `wanted`, other values that are cheaper to make again than to store stay lazy."""
        pending = [storage for storage in self._alive() if storage.node is not None]
        checks, self._checks = self._checks, []
        lazy: list[Storage] = []
        scopes = self.assigned_scopes() if self.is_wary and self.tape.recording else []
        is_awaited = bool(checks or ((self.assignments or scopes) and not chunk))
        if wanted is not None and not is_awaited and all(s.ref is None for s in pending):
            largest = max((node.size for node in self.inputs.values()), default=0)
            lazy = [s for s in pending if s.node is not None and s.node.size > largest and s not in wanted]
        try:
            if len(pending) > len(lazy):
                self._run([storage for storage in pending if storage not in lazy], chunk, last)
            if is_awaited or not chunk:
                self.engine.catch_up(self.tape.recording)
        except KeyboardInterrupt:  # it is noticed once the kernels have run, and they must not run again
            self.storages, self.assignments = [], {}
            raise
        self._start_graph([storage.node for storage in lazy if storage.node is not None])
        self.has_acted |= self._writes_outside and not self.engine.is_behind()
        if is_awaited:
            self._assign_values(scopes)
        for check, values in checks:
            self.tape.do(check, *(value._lower() for value in values))
        self.engine.flushes += 1
        self.is_looping |= chunk or self.engine.flushes > FEW_FLUSHES
        if self.is_looping and not last and not self.eager:
            self._consider_giving_up()

    def _assign_values(self, scopes: list[Scope]) -> None:
        """If a later step of a replay fails, what was assigned before it must have landed."""
        for scope in scopes:
            scope.store_values()
        for key, assignment in list(self.assignments.items()):
            if not assignment.can_run_early():
                break
            del self.assignments[key]
            assignment.run()

    def assigned_scopes(self) -> list[Scope]:
        scopes: list[Scope] = [*self.namespaces.values(), *self.cells.values()]
        assigned = [scope for scope in scopes if scope.assigned() and not self.is_rehearsal]
        self.assigns_names |= bool(assigned)
        return assigned

    def _run(self, pending: list[Storage], chunk: bool, last: bool) -> None:
        results, writes, fresh = [], [], []
        for storage in pending:
            assert storage.node is not None
            if storage.ref is None:
                fresh.append(storage)
                results.append(Result(storage.node, axis_order(storage.layout)))
            elif storage.node is not (target := self.input(storage.ref, storage.dtype, storage.layout)):
                writes.append(Write(storage.node, target))
        if results or writes:
            graph = Graph(len(self._slots), tuple(results), tuple(writes))
            inputs = [self.tape.constant(None) if ref is None else ref for ref in self._slots]
            if self.engine.should_crop(graph, self.is_looping or chunk):
                graph, indices = crop(graph, self.inputs.values())
                for slot, index in indices.items():
                    inputs[slot] = self.tape.do(itemgetter(index), inputs[slot])
            runner = self.engine.runner(graph, self.tape.recording, chunk, last)
            arrays = self.tape.do(runner, *inputs)
            for number, storage in enumerate(fresh):
                storage.ref = self.tape.do(itemgetter(number), arrays)
        for storage in pending:
            storage.node = storage.latest = None

    def _start_graph(self, lazy: list[Node]) -> None:
        used = {node.slot for node in walk(lazy) if isinstance(node, Input)}
        self.inputs = {key: node for key, node in self.inputs.items() if node.slot in used}
        kept = self._slots[: max(used, default=-1) + 1]
        self._slots = [ref if slot in used else None for slot, ref in enumerate(kept)]
        self._written.clear()
        if len(self.memo) + len(self._earlier_literals) > LARGEST_MEMO:
            self.memo.clear()
            self._earlier_literals.clear()
        self._earlier_literals.update(self._literals)
        self._literals = {}
        self._earlier_operations += self.operations
        self.operations = 0
        self.events += 1


def begin_operation() -> Trace | None:
    """The trace that an operation is to join, or None if NumPy is to do it."""
    trace = active.get()
    if trace is None or trace.eager:
        return None
    if not trace.depth:
        trace.operations += 1
        if trace.operations >= CHUNK:
            trace.end_chunk_if_due()
        if trace.is_losing:
            trace.give_up()
            return None
    return trace


def current_trace() -> Trace:
    trace = active.get()
    if trace is None:
        raise RuntimeError("this works only while a function is being traced")
    return trace
