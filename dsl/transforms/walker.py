"""The state of the evaluation of a function that must become one graph, and so cannot be left to CPython midway."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from ...kernels.ir.graph import Node, walk
from ...kernels.ir.lengths import Assumption, Atom, Length, example, symbols_of
from ...kernels.ir.repeats import Placeholder, replaced
from ...kernels.loops.bounds import lower_bounds
from ...kernels.transforms.algebra import apply, is_inexact
from ...kernels.transforms.marks import Tag
from ...kernels.transforms.tangents import varying_operands
from ..array.arrays import Traced
from ..array.staging import is_concrete, staged
from ..array.storage import Storage
from ..array.trace import Check, SourceLine
from ..python.evaluator import Evaluator
from ..python.frames import Frame
from ..python.objects import Evaluation
from ..tape.recorder import Ref
from .errors import Cause, Key, Retry, Stopped
from .output import Output
from .states import reachable


class Fact(NamedTuple):
    """Something that holds on a path, and the branches that it comes from."""

    node: Node
    keys: frozenset[Key]


class Alias(NamedTuple):
    """Arrays that may be one in Python, and are several here. That is harmless until one of them is written."""

    versions: dict[Storage, int]
    keys: frozenset[Key]
    place: SourceLine | None


class Knowledge(NamedTuple):
    """What earlier evaluations of one call have found out."""

    plain: dict[Key, Cause]  # where the plain way is to be taken, and why
    answers: Sequence[tuple[Key, Any]] | None  # of the questions so far; None where none can be asked


class Walker(Evaluator):
    """It shares its symbols with the evaluator of the region that it is part of."""

    keeps_types = False  # whether a number must act as the type that it has on each path, and not as the common one

    def __init__(self, outer: Evaluation, knowledge: Knowledge) -> None:
        super().__init__(outer.trace)
        self.lifted, self.sources, self.stores = outer.lifted, outer.sources, outer.stores
        self.plain, self.answers = knowledge
        self.asked = 0
        self.draws: set[Key] = set()  # the calls that have moved a generator, which a question would have to see
        self.is_spoilt = False  # something has been done on a path that may not be taken, and cannot be taken back
        self.condition: tuple[Fact, ...] = ()  # under which the path at hand is taken
        self.rolling: list[Key] = []  # the loops whose one step is being evaluated
        self.maps = 0  # the maps whose one element is being evaluated
        self.counters: dict[Atom, Key] = {}
        self.growing: list[list[Any]] = []  # the lists that those loops append to
        self.aliases: list[Alias] = []
        self.outputs: list[Output] = []
        self.tags: list[Any] = []  # the key of each derivative that is being taken; None inside a rule of the user's
        self.customs: list[Any] = []  # the functions whose forward pass of the user's is under way
        self.first_storage = len(self.trace.storages)
        self.places: list[tuple[int, SourceLine | None]] = []  # after each instruction: how many storages there were
        self.checked: list[SourceLine | None] = []  # the lines at which a call may have to be left to NumPy
        self.generators: dict[int, tuple[Any, Frame]] = {}
        self.collected: dict[Frame, list[Any]] = {}  # by the generators that are run to their end at once

    @property
    def home(self) -> str | None:
        """The package of the user's function."""
        return next((name for name in map(_package, self.frames) if name != __name__.partition(".")[0]), None)

    @property
    def place(self) -> SourceLine | None:
        """The line at hand: that of the user's own package, if one of its functions is under way."""
        home = self.home
        frame = next((each for each in reversed(self.frames) if _package(each) == home), None)
        return SourceLine(frame.listing.code.co_filename, frame.listing.line(frame.point)) if frame else None

    def key(self, kind: str) -> Key:
        return kind, self.frames[-1].listing.code, self.frames[-1].point

    def cause(self, what: str) -> Cause:
        return Cause(what, self.place)

    def place_of(self, node: Node) -> SourceLine | None:
        """The first line whose result depends on the node."""
        seen: set[Node] = set()
        for number, storage in enumerate(self.trace.storages):
            seen.update(walk([storage.node] if storage.node else [], lambda x: () if x in seen else x.operands))
            if node in seen:
                return next((place for count, place in self.places if count > number), None)
        return self.places[-1][1] if self.places else None

    def holds(self, literals: Iterable[Fact] | None = None) -> Node | None:
        nodes = [literal.node for literal in (self.condition if literals is None else literals)]
        return reduce(lambda a, b: apply("logical_and", a, b), nodes) if nodes else None

    def check(self, found: Node | None, warn: Callable[[], None] | None = None) -> None:
        self.trace.check(Check(self.holds([*self.condition, *[Fact(found, frozenset())] * bool(found)]), warn))  # type: ignore[arg-type]

    def failed_check(self) -> Cause:
        """Why a call has no answer, if a check fails and yet the plain function raises nothing."""
        *others, last = dict.fromkeys(self.checked or [self.place])
        what = "an error that is caught, or a value that only NumPy itself takes,"
        return Cause(what + "".join(f"{Cause('', place)} or" for place in others), last)

    def insist_on_one_path(self, cause: Cause) -> None:
        """For a step with an effect, which must be taken exactly when CPython would take it."""
        if keys := [key for literal in self.condition for key in literal.keys] or self.rolling[-1:]:
            raise Retry(cause, keys)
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
        raise Retry(cause, [self.counters[varying[-1]]]) if varying[-1] in self.counters else Stopped(cause)

    def value_of(self, node: Node, cause: Cause) -> Any:
        """The value that a number has in this call, which later calls must have too."""
        if not is_concrete(node):
            raise Retry(cause, self.rolling[-1:]) if self.rolling else Stopped(cause)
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
                raise Retry(Cause("a write to an array that may have another name", place), keys)


def _package(frame: Frame) -> str:
    return str(frame.globals.ref.value.get("__name__")).partition(".")[0]
