"""The plans of an explanation as HTML: their pictures, and a card for each kernel."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from html import escape
from itertools import groupby

from pygments.lexers.c_cpp import CLexer
from pygments.token import Comment, Keyword, Number

from ....backends.plan import Kernel, Plan
from ..call_plans import CallPlans
from ..graph_text import Names, draw
from ..wording import amount, counted, numbered
from .groups import groups_of
from .picture import hue, picture

MOST_PLANS = 12
MOST_KERNELS = 24
MOST_ITEMS = 12  # of a list
MOST_SOURCE = 100_000  # characters, shared among the kernels shown
MOST_SCHEDULE = 4_000

_TOKEN_CLASSES = ((Comment, "nf-c"), (Keyword.Type, "nf-t"), (Keyword, "nf-k"), (Number, "nf-n"))
_VECTOR_TYPE = re.compile(r"(bool|[iufc]\d+)(x\d+)?")


def details(explanation: CallPlans) -> Iterator[str]:
    """A fold for each plan, so that a large picture takes no room until it is asked for."""
    plans, shown = explanation.plans, 0
    room = MOST_SOURCE // max(1, min(len(explanation.kernels), MOST_KERNELS))
    if explanation.kernels:
        yield _div("nf-totals nf-dim", " · ".join(_figures(explanation)))
    for plan, names in zip(plans[:MOST_PLANS], explanation.names, strict=False):
        if count := min(len(plan.kernels), MOST_KERNELS - shown):
            title = numbered("Kernel", range(shown + 1, shown + count + 1))
            title += f": {'graph, ' * bool(plan.graph.roots)}loops and source"
            yield f"<details><summary>{title}</summary>{''.join(_plan(plan, names, shown, count, room))}</details>"
            shown += count
    if rest := len(explanation.kernels) - shown:
        yield _div("nf-dim", f"Not shown: {counted(rest, 'kernel')}. All are in <code>.kernels</code>.")


def _figures(explanation: CallPlans) -> list[str]:
    return [
        counted(len(explanation.kernels), "kernel"),
        amount(explanation.flops, "flop"),
        f"{amount(explanation.temporary_bytes, 'B')} of temporaries",
    ]


def _plan(plan: Plan, names: Names, before: int, count: int, room: int) -> Iterator[str]:
    yield _list("nf-note", "Optimised", map(escape, plan.notes))
    if not plan.graph.roots:  # a loop has no graph
        yield _div("nf-kernels", *(_kernel(kernel, before + 1, hue(0), room) for kernel in plan.kernels[:count]))
    elif groups := groups_of(plan, names, count):
        cards = [
            _kernel(plan.kernels[k], before + k + 1, hue(number), room)
            for number, group in enumerate(groups)
            for k in group.kernels
        ]
        yield _div("nf-row", _div("nf-picture", picture(groups, before)), _div("nf-kernels", *cards))
    if plan.optimised != plan.graph:
        yield _fold("The graph as written, before optimisation", escape(draw(plan.graph, names)))


def _kernel(kernel: Kernel, number: int, colour: str, room: int) -> str:
    facts = f"{counted(kernel.tasks, 'task')}. It ends here: {escape(kernel.reason)}."
    tree = _code(_loop_tree(_cut(kernel.schedule, MOST_SCHEDULE, "schedule")))
    function = kernel.code.function  # without the long list of headers that comes before it
    lines = counted(len(function.splitlines()), "line")
    source = _fold(f"Source, {lines}", _highlighted(_cut(function, room, "source")))
    return (
        f'<div class="nf-kernel" style="border-color:{colour}"><b>Kernel {number}</b>&ensp;'
        f'<span class="nf-dim">{facts}</span>{tree}{source}</div>'
    )


def _cut(text: str, room: int, field: str) -> str:
    if len(text) <= room:
        return text
    kept = text[:room].rpartition("\n")[0]
    rest = counted(len(text.splitlines()) - len(kept.splitlines()), "more line")
    return f"{kept}\n// {rest} in this kernel's .{field}"


def _loop_tree(schedule: str) -> str:
    marked = re.sub(r"\b(block|lane|serial|unrolled)\b", r'<span class="nf-\1">\1</span>', escape(schedule))
    return re.sub(r"\bfor\b", '<span class="nf-k">for</span>', marked)


def _highlighted(source: str) -> str:
    def class_of(token: tuple[object, str]) -> str:
        kind, text = token
        named = (name for family, name in _TOKEN_CLASSES if kind in family)
        return "nf-t" if _VECTOR_TYPE.fullmatch(text) else next(named, "")

    pieces = []
    for name, tokens in groupby(CLexer().get_tokens(source), class_of):
        text = escape("".join(text for _, text in tokens))
        pieces.append(f'<span class="{name}">{text}</span>' if name else text)
    return "".join(pieces)


def _list(classes: str, title: str, items: Iterable[str]) -> str:
    lines = list(dict.fromkeys(items))
    if len(lines) > MOST_ITEMS:
        lines[MOST_ITEMS:] = [f"and {len(lines) - MOST_ITEMS:,} more"]
    return _div(classes, f"<b>{title}</b>", *(f"<br>{line}" for line in lines)) if lines else ""


def _fold(title: str, code: str) -> str:
    return f"<details><summary>{title}</summary>{_code(code)}</details>"


def _code(code: str) -> str:
    return f'<pre class="nf-code">{code}</pre>'


def _div(classes: str, *contents: str) -> str:
    return f'<div class="{classes}">{"".join(contents)}</div>'
