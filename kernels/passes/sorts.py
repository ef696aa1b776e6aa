"""Chooses how each sort is made: by a network in registers, by keeping the few ranks that are read, or by NumPy."""

from __future__ import annotations

from collections import defaultdict
from itertools import product
from math import prod

import numpy as np

from ..ir.graph import BOOL, INDEX, Constant, Graph, Iota, Map, Node, Reshape, Section, View, cast, length_value, walk
from ..ir.lengths import example, is_surely
from ..ir.library import library_call
from ..ir.nest import replaced
from ..ir.regions import Span, arrangement, spans, upto, view, whole
from ..ir.rewriting import rewrite_from
from ..ir.sorts import LONGEST_ON_GPU, LONGEST_SHORT, Ranked, Sort, is_few
from ..ir.target import Target

LONGEST_NETWORK = {"sort": 64, "argsort": 24}
LONGEST_WIDE_NETWORK = 50  # of 64-bit numbers
FEWEST_ROWS = 256  # that repay compiling a long network


def lower_sorts(graph: Graph, target: Target) -> Graph:
    read: defaultdict[Sort, list[Span]] = defaultdict(list)
    uses = [(node, operand) for node in walk(graph.roots) for operand in node.operands]
    for user, node in (*uses, *((None, root) for root in graph.roots)):
        if isinstance(node, Sort):
            ranks = spans(user.region)[node.axis] if isinstance(user, View) else upto(node.shape[node.axis])
            read[node].append(ranks)
    if not read:
        return graph
    long = [sort for sort in read if not _suits_network(sort, target)]
    ends = {sort: {} if target.is_gpu else _ends(sort, read[sort]) for sort in long}

    def rule(old: Node, node: Node) -> Node:
        if isinstance(old, Sort) and isinstance(node, Sort) and not ends.get(old):
            return _by_numpy(node) if old in ends else _ranked(node, "sort", int(node.shape[node.axis]))
        if isinstance(node, View) and isinstance(sort := node.operands[0], Sort):
            return _part_of_ends(sort, node.region, ends[old.operands[0]])  # type: ignore[index]
        return view(node.operands[0], node.region) if isinstance(node, View) else node

    return graph.with_roots(rewrite_from(graph.roots, rule))


def _suits_network(sort: Sort, target: Target) -> bool:
    """A network gives the one right answer, and is not used where NumPy's own choice among several can be had."""
    length, kind = sort.shape[sort.axis], sort.operands[0].dtype.kind
    if target.is_gpu:
        return kind != "c" and length <= LONGEST_ON_GPU and not (sort.is_stable and (sort.op, kind) == ("sort", "f"))
    if kind == "c" or (not sort.is_stable if sort.op == "argsort" else sort.is_stable and kind == "f"):
        return False
    rows = prod(replaced(sort.shape, sort.axis, 1))
    longest = LONGEST_WIDE_NETWORK if sort.op == "sort" and sort.dtype.itemsize == 8 else LONGEST_NETWORK[sort.op]
    return length <= LONGEST_SHORT or (length <= longest and rows >= FEWEST_ROWS)


def _end_of(ranks: Span, length: int) -> tuple[str, int]:
    """The nearer end of the axis, and how many elements from there hold the ranks."""
    is_low = example(ranks.start + ranks.stop) <= example(length)
    return ("smallest", ranks.stop) if is_low else ("largest", length - ranks.start)


def _ends(sort: Sort, read: list[Span]) -> dict[str, int]:
    """How many to keep at each end that is read. Empty if keeping them would not do."""
    length, kind = sort.shape[sort.axis], sort.operands[0].dtype.kind
    if kind == "c" or (sort.is_stable and (sort.op, kind) == ("sort", "f")):  # only their signs tell zeros apart
        return {}
    if not sort.is_stable and sort.op == "argsort" and kind != "f":  # among integers, ties are the rule
        return {}
    counts: dict[str, int] = {}
    for end, count in (_end_of(ranks, length) for ranks in read):
        if not is_few(count, length):
            return {}
        counts[end] = max(counts.get(end, 0), int(count))
    return counts


def _part_of_ends(sort: Sort, region: Section, counts: dict[str, int]) -> Node:
    length = sort.shape[sort.axis]
    end, _ = _end_of(spans(region)[sort.axis], length)
    start = region.starts[sort.axis] - (0 if end == "smallest" else length - counts[end])
    return view(_ranked(sort, end, counts[end]), region._replace(starts=replaced(region.starts, sort.axis, int(start))))


def _by_numpy(sort: Sort) -> Node:
    (operand,) = sort.operands
    # On bytes, NumPy's stable sort is a radix sort, and far the quicker.
    is_stable = sort.is_stable or (sort.op == "sort" and operand.dtype.itemsize == 1)
    return library_call("stable_" * is_stable + sort.op, [operand], sort.axis)[0]


def _ranked(sort: Sort, op: str, count: int) -> Node:
    (keys,), axis = sort.operands, sort.axis
    length = keys.shape[axis]
    if length == 1:
        return keys if sort.op == "sort" else view(Constant(0, INDEX), arrangement(sort.shape, []))
    dtype = np.dtype(np.float32) if keys.dtype == np.float16 else keys.dtype
    labels: Node = view(Iota(length), arrangement(keys.shape, [axis]))
    if op == "largest":  # rows that rise or stay level are common, and from the front each element would get in
        keys, labels = _reversed(keys, axis), _reversed(labels, axis)
    if sort.op == "sort":
        pieces = _pieces(keys, axis) if op == "sort" else [keys]
        return cast(Ranked(op, axis, count, *(cast(piece, dtype) for piece in pieces)), sort.dtype)

    narrow = np.dtype(np.int32) if length < 1 << 30 else INDEX  # a narrow label doubles the lanes
    labels = cast(labels, narrow)
    if dtype.kind != "f":
        return cast(Ranked("arg" + op, axis, count, keys, labels), INDEX)
    # A NaN counts as an infinity whose label is past those of all the true ones.
    keys, past = cast(keys, dtype), cast(length_value(length), narrow)
    labels = Map("where", narrow, Map("isnan", BOOL, keys), Map("add", narrow, labels, past), labels)
    labels = Ranked("arg" + op, axis, count, Map("fmin", dtype, keys, Constant(np.inf, dtype)), labels)
    is_number = Map("less", BOOL, labels, past)
    return cast(Map("where", narrow, is_number, labels, Map("subtract", narrow, labels, past)), INDEX)


def _reversed(node: Node, axis: int) -> Node:
    shape, starts, steps = whole(node.shape)
    steps = tuple(replaced(row, axis, -row[axis]) for row in steps)
    return view(node, Section(shape, replaced(starts, axis, shape[axis] - 1), steps))


def _pieces(keys: Node, axis: int) -> list[Node]:
    """The runs that the axis was joined from, such as the rows of a window, so that the reshape need not be stored."""
    if not (isinstance(keys, Reshape) and axis == len(keys.shape) - 1):
        return [keys]
    (source,) = keys.operands
    if not is_surely(source.shape[:axis], keys.shape[:axis]) or source.shape[-1] == 1:
        return [keys]
    *outer, run = map(int, source.shape[axis:])
    first = arrangement((*keys.shape[:axis], run), [*range(axis), *[None] * len(outer), axis])
    return [view(source, first._replace(starts=(*[0] * axis, *at, 0))) for at in product(*map(range, outer))]
