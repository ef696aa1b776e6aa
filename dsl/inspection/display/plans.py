"""An explanation as one piece of HTML, with no script and nothing to fetch."""

from __future__ import annotations

import linecache
import re
from collections.abc import Iterable, Iterator
from html import escape
from itertools import groupby

from pygments.lexers.c_cpp import CLexer
from pygments.token import Comment, Keyword, Number

from ....backends.plan import Kernel, Plan
from ...python import Fallback
from ..call_plans import CallPlans
from ..graph_text import Names, draw
from ..wording import amount, counted
from .groups import groups_of
from .picture import hue, picture

MOST_PLANS = 6
MOST_KERNELS = 24
MOST_ITEMS = 12  # of a list
MOST_SOURCE = 100_000  # characters, shared among the kernels shown
MOST_SCHEDULE = 4_000
LONGEST_QUOTE = 120

_TOKEN_CLASSES = ((Comment, "nf-c"), (Keyword.Type, "nf-t"), (Keyword, "nf-k"), (Number, "nf-n"))
_VECTOR_TYPE = re.compile(r"(bool|[iufc]\d+)(x\d+)?")

# Notebooks tell an output nothing of their theme, so each accent is mixed with the colour of the text around it.
_STYLE = """
.nf-plan{--nf-line:rgba(128,128,128,.3);--nf-mono:ui-monospace,Menlo,Consolas,"DejaVu Sans Mono",monospace;
 font-size:13px;line-height:1.5;text-align:left}
.nf-plan .nf-row{display:flex;flex-wrap:wrap;align-items:flex-start;gap:8px 28px;margin:6px 0 10px}
.nf-plan .nf-figure b{font-size:17px;margin-right:.3em}
.nf-plan .nf-dim{opacity:.72}
.nf-plan .nf-heading{font-weight:600;margin-top:12px;padding-top:8px;border-top:1px solid var(--nf-line)}
.nf-plan .nf-note{margin:8px 0;padding:5px 12px;border-radius:6px;background:rgba(128,128,128,.1);
 overflow-wrap:anywhere}
.nf-plan .nf-warning{background:rgba(230,160,20,.16)}
.nf-plan .nf-picture{flex:0 1 auto;max-width:100%;max-height:1100px;overflow:auto}
.nf-plan .nf-picture svg{display:block;max-width:100%;height:auto;font-family:var(--nf-mono)}
.nf-plan .nf-kernels{flex:1 1 340px;min-width:0;max-height:1100px;overflow:auto;
 display:grid;grid-template-columns:repeat(auto-fit,minmax(min(100%,340px),1fr));column-gap:20px}
.nf-plan .nf-kernel:has([open]){grid-column:1/-1}
.nf-plan .nf-kernel{min-width:0;margin:10px 0;padding:2px 0 2px 12px;border-left:3px solid}
.nf-plan .nf-code{margin:6px 0;padding:8px 12px;max-height:420px;overflow:auto;white-space:pre;color:inherit;
 font:12px/1.5 var(--nf-mono);border-radius:6px;background:rgba(128,128,128,.1)}
.nf-plan code{font:12px var(--nf-mono);color:inherit;background:none}
.nf-plan summary{display:list-item;cursor:pointer;opacity:.8}
.nf-plan .nf-k{color:color-mix(in srgb,#a855f7 70%,currentColor)}
.nf-plan .nf-t,.nf-plan .nf-block{color:color-mix(in srgb,#2f81f7 70%,currentColor)}
.nf-plan .nf-n{color:color-mix(in srgb,#e8740c 70%,currentColor)}
.nf-plan .nf-lane{color:color-mix(in srgb,#12a968 70%,currentColor)}
.nf-plan .nf-block,.nf-plan .nf-lane,.nf-plan .nf-serial,.nf-plan .nf-unrolled{font-weight:700}
.nf-plan .nf-c{opacity:.65}
"""


def html(explanation: CallPlans) -> str:
    return f'<style>{_STYLE}</style><div class="nf-plan">{"".join(_parts(explanation))}</div>'


def _parts(explanation: CallPlans) -> Iterator[str]:
    figures = (figure.split(" ", 1) for figure in _figures(explanation))
    yield _div("nf-row", *(f'<span class="nf-figure"><b>{number}</b> {noun}</span>' for number, noun in figures))
    if reason := explanation.retrace_reason:
        yield _list("nf-note nf-warning", "Evaluated again at each call, because of", [_located(reason)])
    yield _list("nf-note nf-warning", "Left to NumPy", map(_located, dict.fromkeys(explanation.fallbacks)))
    plans, shown = explanation.plans, 0
    room = MOST_SOURCE // max(1, min(len(explanation.kernels), MOST_KERNELS))
    for number, (plan, names) in enumerate(zip(plans[:MOST_PLANS], explanation.names, strict=False), 1):
        if shown == MOST_KERNELS:
            break
        if len(plans) > 1:
            yield _div("nf-heading", f"Plan {number} of {len(plans):,}")
        count = min(len(plan.kernels), MOST_KERNELS - shown)
        yield from _plan(plan, names, count, room)
        shown += count
    if rest := len(explanation.kernels) - shown:
        yield _div("nf-note", f"Not shown: {counted(rest, 'kernel')}. All are in <code>.kernels</code>.")


def _figures(explanation: CallPlans) -> list[str]:
    return [
        counted(len(explanation.kernels), "kernel"),
        counted(len(explanation.fallbacks), "fallback"),
        amount(explanation.flops, "flop"),
        f"{amount(explanation.temporary_bytes, 'B')} of temporaries",
    ]


def _plan(plan: Plan, names: Names, count: int, room: int) -> Iterator[str]:
    yield _list("nf-note", "Optimised" if plan.graph.roots else "Loop", map(escape, plan.notes))
    if not plan.graph.roots:  # a loop has no graph
        yield _div("nf-kernels", *(_kernel(kernel, 1, hue(0), room) for kernel in plan.kernels[:count]))
    elif groups := groups_of(plan, names, count):
        cards = [
            _kernel(plan.kernels[k], k + 1, hue(number), room)
            for number, group in enumerate(groups)
            for k in group.kernels
        ]
        yield _div("nf-row", _div("nf-picture", picture(groups)), _div("nf-kernels", *cards))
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


def _located(fallback: Fallback) -> str:
    """A cell's file name means nothing to its author, so the line is quoted."""
    line = linecache.getline(fallback.filename, fallback.line).strip()[:LONGEST_QUOTE]
    place = f'<span title="{escape(fallback.filename)}">line {fallback.line}</span>'
    return f"{escape(fallback.function)}, {place}: <code>{escape(line)}</code>" if line else escape(str(fallback))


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
