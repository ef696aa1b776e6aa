"""What the picture of a plan shows: its fused groups, the boxes in each, and the values that pass between them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Iterator, Mapping
from itertools import groupby
from typing import Literal, NamedTuple, TypeAlias

from ....backends.plan import Plan
from ....kernels.ir.graph import Constant, Input, Map, Node, walk
from ..graph_text import Names, action, label, root_titles, type_of

MOST_NODES = 32  # of one group; the middle of a larger one is drawn as one box

Kind: TypeAlias = Literal["memory", "operation", "summary"]


class Box(NamedTuple):
    kind: Kind
    title: str
    detail: str
    tooltip: str
    operands: tuple[Hashable, ...]  # keys of earlier boxes in the group, and `Stored`


class Stored(NamedTuple):
    """A value that an earlier group left in memory."""

    group: int
    box: Hashable


class Cluster(NamedTuple):
    kernels: range  # several, where a long loop is cut into stages
    boxes: dict[Hashable, Box]  # operands first


def _kernel_ranges(plan: Plan, most: int) -> Iterator[range]:
    """The first `most` kernels, in runs that compute the same nodes."""
    for _, run in groupby(range(min(most, len(plan.kernels))), lambda number: plan.kernels[number].nodes):
        numbers = list(run)
        yield range(numbers[0], numbers[-1] + 1)


def groups_of(plan: Plan, names: Names, most: int) -> list[Cluster]:
    """A node that is computed again in several groups is in each of them."""
    position = {node: number for number, node in enumerate(walk(plan.fused.roots))}
    titles = root_titles(plan.fused, names, plan.checks)
    outputs = list(zip(titles, plan.fused.roots, strict=True))
    checking = _only_checking(plan)
    stored: dict[Node, Stored] = {}
    groups: list[Cluster] = []
    for kernels in _kernel_ranges(plan, most):
        computed = plan.kernels[kernels[0]].nodes
        nodes = _members(sorted(computed, key=position.__getitem__), stored)
        shown = _shown(nodes, checking)
        keys = {node: key for key, members in shown.items() for node in members}
        boxes = _boxes(shown, {**stored, **keys}, names)
        for node in nodes:
            if node.operands:
                stored.setdefault(node, Stored(len(groups), keys[node]))
        made = [(title, node) for title, node in outputs if node in keys and node in computed]
        for title, node in made[: MOST_NODES // 4]:
            boxes[title, node] = Box("memory", title, type_of(node), label(node, names), (keys[node],))
        outputs = [(title, node) for title, node in outputs if node not in computed]
        groups.append(Cluster(kernels, boxes or {None: Box("summary", "copy or fill", "", "", ())}))
    return groups


def _members(computed: list[Node], stored: dict[Node, Stored]) -> list[Node]:
    """`computed` and the inputs that they read. A constant is written in the box that uses it."""
    own = set(computed)

    def operands(node: Node) -> list[Node]:
        return [operand for operand in node.operands if operand in own or operand not in stored]

    return [node for node in walk(computed, operands) if not isinstance(node, Constant)]


def _shown(nodes: list[Node], checking: set[Node]) -> dict[Hashable, list[Node]]:
    """The nodes that each box shows, by its key, operands first. Most boxes show one node, which is their key."""
    own = [node for node in nodes if node not in checking]
    ends = MOST_NODES // 3
    head, middle, tail = (own[:ends], own[ends:-ends], own[-ends:]) if len(own) > MOST_NODES else (own, [], [])
    shown: dict[Hashable, list[Node]] = {node: [node] for node in head}
    shown[f"{len(middle):,} more nodes"] = middle
    shown |= {node: [node] for node in tail}
    shown["check of the rewriting"] = [node for node in nodes if node in checking]
    return {key: members for key, members in shown.items() if members}


def _only_checking(plan: Plan) -> set[Node]:
    """The nodes that serve only to say whether a rewritten graph can be trusted."""
    if not plan.checks:
        return set()
    results, checks = plan.fused.results[: -plan.checks], plan.fused.results[-plan.checks :]
    wanted = walk(plan.fused._replace(results=results).roots)
    return {node for node in walk(check.node for check in checks) if node.operands}.difference(wanted)


def _boxes(shown: dict[Hashable, list[Node]], keys: Mapping[Node, Hashable], names: Names) -> dict[Hashable, Box]:
    boxes: dict[Hashable, Box] = {}
    for key, nodes in shown.items():
        sources = [keys[x] for node in nodes for x in node.operands if not isinstance(x, Constant)]
        if isinstance(key, str):
            boxes[key] = Box("summary", key, "", _census(nodes), tuple(dict.fromkeys(x for x in sources if x != key)))
        else:
            boxes[key] = _box(nodes[0], tuple(sources), names)
    return boxes


def _box(node: Node, operands: tuple[Hashable, ...], names: Names) -> Box:
    title = action(node, names)
    if isinstance(node, Map) and len(operands) < len(node.operands):
        title += f"({', '.join(_short(x) if isinstance(x, Constant) else '·' for x in node.operands)})"
    kind: Kind = "memory" if isinstance(node, Input) else "operation"
    return Box(kind, title, _news(node), label(node, names), operands)


def _news(node: Node) -> str:
    """As much of the node's type as does not simply follow from an operand's."""
    dtype = "" if any(x.dtype == node.dtype for x in node.operands) else str(node.dtype)
    is_as_before = not node.shape or any(x.shape == node.shape for x in node.operands)
    return dtype if is_as_before else f"{dtype}{list(node.shape)}"


def _short(constant: Constant) -> str:
    return f"{constant.value:.5g}" if constant.dtype.kind in "fc" else str(constant.value)


def _census(nodes: list[Node]) -> str:
    counts = Counter(getattr(node, "op", type(node).__name__.lower()) for node in nodes)
    return ", ".join(f"{count:,} {name}" for name, count in counts.most_common(12))
