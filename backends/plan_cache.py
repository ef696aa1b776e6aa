"""Keeps the plans of large graphs on disk, beside their kernels, so that the next process need not make them.

A plan follows from its graph, the options, the target and the planner itself. The key is a hash of all of those.
"""

from __future__ import annotations

import io
import os
import pickle
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache
from operator import attrgetter
from typing import Any

import numpy as np

from ..kernels.ir.graph import Graph, Node, walk
from ..kernels.ir.lengths import Assumption, Atom, Length, assume, assuming, compound
from ..kernels.ir.options import Options
from ..kernels.passes.subgraphs import bodies_of
from . import IMPORTED_AT
from .cpu import store
from .cpu.numpy_calls import holds_addresses
from .hashing import digest
from .plan import Plan
from .planning import host_target

FEWEST_NODES = 32  # a smaller graph is planned in little more time than its plan would take to load

_PACKAGE = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))


def cached_plan(graph: Graph, options: Options, symbols: Sequence[Atom], make: Callable[[], Plan]) -> Plan:
    """What `make` gives for the processor, now or in an earlier process. Either way its assumptions are reported."""
    nodes = _nodes_of(graph)
    if len(nodes) < FEWEST_NODES or not (planner := _planner()) or not (folder := store.folder_for(options.cache_dir)):
        return make()
    bounds = [(atom.example, atom.lows, atom.highs) for atom in symbols]
    if (inputs := _dumped((nodes, graph, bounds, options, host_target()), symbols)) is None:
        return make()
    key = digest(planner, inputs)
    assumptions: dict[Assumption, None] = {}
    try:
        if content := store.find_plan(folder, key):
            _, plan, assumptions = _Loader(content, symbols).load()
            return plan  # type: ignore[no-any-return]
        with assuming(assumptions.setdefault):
            plan = make()
    finally:
        for assumption in assumptions:
            assume.get()(assumption)
    nodes = _nodes_of(plan.graph, plan.optimised, plan.fused)
    if not any(map(holds_addresses, plan.kernels)) and (content := _dumped((nodes, plan, assumptions), symbols)):
        store.publish_plan(folder, key, content)
    return plan


@cache
def _planner() -> bytes | None:
    """A hash of the code that plans. None if its files are missing, or may not be what this process imported."""
    trees = (os.walk(os.path.join(_PACKAGE, name)) for name in ("backends", "kernels"))
    paths = sorted(os.path.join(folder, name) for tree in trees for folder, _, names in tree for name in names)
    texts = []
    with suppress(OSError):
        for path in (path for path in paths if path.endswith(".py")):
            with open(path, "rb", buffering=0) as file:
                texts.append(file.read())
                status = os.fstat(file.fileno())
            if max(status.st_mtime, status.st_ctime) > IMPORTED_AT:
                return None
        return digest(sys.version.encode(), np.__version__.encode(), *texts).encode() if texts else None
    return None


def _nodes_of(*graphs: Graph) -> list[Node]:
    """Operands first. With these pickled ahead of the graphs, a deep graph needs no deep recursion."""
    return walk(root for graph in graphs for body in bodies_of(graph) for root in body.roots)


def _dumped(value: object, symbols: Sequence[Atom]) -> bytes | None:
    file = io.BytesIO()
    try:
        _Dumper(file, symbols).dump(value)
    except (pickle.PicklingError, RecursionError):
        return None
    return file.getvalue()


class _Dumper(pickle.Pickler):
    """Nodes and lengths are interned again as they load. A symbol is written as its place among the graph's."""

    def __init__(self, file: io.BytesIO, symbols: Sequence[Atom]) -> None:
        super().__init__(file, pickle.HIGHEST_PROTOCOL)
        self._places = {atom: place for place, atom in enumerate(symbols)}

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, Node):
            fields = (getattr(value, name) for name in value.__slots__)
            return _node, (type(value), value.dtype, value.shape, value.operands, *fields)
        if type(value) is Length:
            return _length, tuple(value.terms.items())
        if type(value) is not Atom:
            return NotImplemented
        if value.op:
            return compound, (value.op, *value.operands, value.lows, value.highs)
        if value not in self._places:
            raise pickle.PicklingError("a symbol is bounded by one that the graph does not take")
        return _symbol, (self._places[value],)


class _Loader(pickle.Unpickler):
    def __init__(self, content: bytes, symbols: Sequence[Atom]) -> None:
        super().__init__(io.BytesIO(content))
        self._symbols = symbols

    def find_class(self, module: str, name: str) -> Any:
        found = super().find_class(module, name)
        return self._symbols.__getitem__ if found is _symbol else found


def _node(kind: type[Node], *parts: Any) -> Node:
    return kind._make(*parts)


def _length(*terms: tuple[tuple[Atom, ...], int]) -> Length:
    return Length({tuple(sorted(monomial, key=attrgetter("age"))): k for monomial, k in terms})


def _symbol(place: int) -> Atom:
    raise AssertionError("the loader puts its own symbols here")
