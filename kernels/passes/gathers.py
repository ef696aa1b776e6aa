"""Moves a gather ahead of the elementwise work that makes its table, so that only what is picked is computed."""

from __future__ import annotations

from collections import defaultdict

from ..ir.graph import Gather, Graph, Iota, Map, Node, View, walk
from ..ir.regions import beneath, broadcast, view
from ..ir.rewriting import rewrite_from

RUN = 8  # neighbouring elements; gathering this many at a time is about as quick as reading them in order


def gather_first(graph: Graph) -> Graph:
    order = walk(graph.roots)
    if not any(isinstance(node, Gather) and isinstance(beneath(node.operands[0]), Map) for node in order):
        return graph
    users: defaultdict[Node, list[Node]] = defaultdict(list)
    for node in order:
        for operand in node.operands:
            users[operand].append(node)
    roots = set(graph.roots)

    def rule(old: Node, node: Node) -> Node:
        if not isinstance(node, Gather):
            return node
        table = beneath(old.operands[0])
        is_for_gathers = all(_only_gathers_from(user, table, users) for user in users[table])
        return _picked_first(node, len(users[table])) if is_for_gathers and table not in roots else node

    return graph.with_roots(rewrite_from(graph.roots, rule))


def _only_gathers_from(user: Node, table: Node, users: dict[Node, list[Node]]) -> bool:
    if isinstance(user, View):
        return all(_only_gathers_from(later, user, users) for later in users[user])
    return isinstance(user, Gather) and table not in user.operands[1:]


def _picked_first(node: Gather, gathers: int) -> Node:
    """`gathers` is how many share the table."""
    seen, *indices = node.operands
    table = beneath(seen)

    def is_entered(below: Node) -> bool:
        return isinstance(below, Map) and below.shape == table.shape

    parts = walk([table], lambda below: below.operands if is_entered(below) else ())
    sources = [part for part in parts if part.shape and not is_entered(part)]
    takes_runs = isinstance(beneath(indices[-1]), Iota) and indices[-1].size >= RUN
    if not is_entered(table) or node.size * gathers * (1 if takes_runs else len(sources)) > table.size:
        return node
    picked: dict[Node, Node] = {}
    for part in parts:
        if isinstance(part, Map) and is_entered(part):
            picked[part] = Map(part.op, part.dtype, *map(picked.__getitem__, part.operands))
        elif part.shape:
            source = broadcast(part, table.shape)
            picked[part] = Gather(view(source, seen.region) if isinstance(seen, View) else source, *indices)
        else:
            picked[part] = part
    return broadcast(picked[table], node.shape)
