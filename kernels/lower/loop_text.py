"""Draws a scheduled nest as text: the loop tree, with each loop's role and what it computes."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import groupby

from ..ir.nest import Loops, Nest, TermKind
from ..schedule.roles import Role
from ..schedule.tree import Body, Pass, loop_tree
from .builder import loop_name

_SILENT = (TermKind.CONSTANT, TermKind.CARRIED)
ROLE_NAMES = {Role.SERIAL: "serial", Role.BLOCK: "block", Role.LANE: "lane", Role.BOTH: "block, lane"}


def draw(outline: Nest, roles: Sequence[Role], unrolled: Loops) -> str:
    """Each loop's length is left as a numbered field, for `str.format`."""
    lines = [f"for {loop_name(loop)} < {{{loop}}}: unrolled" for loop in sorted(unrolled)]
    return "\n".join([*lines, *_lines(outline, roles, loop_tree(outline, unrolled), unrolled)])


def _lines(nest: Nest, roles: Sequence[Role], body: Body, unrolled: Loops) -> Iterator[str]:
    for is_pass, items in groupby(body, key=lambda item: isinstance(item, Pass)):
        words = []
        for item in items:
            if isinstance(item, Pass):
                yield f"for {loop_name(item.loop)} < {{{item.loop}}}: {ROLE_NAMES[roles[item.loop]]}"
                yield from (f"    {line}" for line in _lines(nest, roles, item.body, unrolled))
                yield from (f"    reduce with {nest.terms[fold].op}" for fold in item.feeds)
            elif (term := nest.terms[item]).kind is TermKind.APPLY:
                words.append(term.op)
            elif term.kind not in _SILENT and (term.kind is not TermKind.FOLD or term.loops[0] in unrolled):
                words.append("recurrence" if term.step else f"{term.kind.value} {term.op}".strip())
        if words and not is_pass:
            yield ", ".join(words if len(words) <= 16 else [*words[:12], f"and {len(words) - 12} more"])
