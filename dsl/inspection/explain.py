"""`nf.explain`: what a call would run, and why."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from textwrap import indent
from typing import Any

from ...backends.plan import Plan
from ..python.dry_run import dry_run
from .call_plans import CallPlans
from .graph_text import Names, draw
from .wording import counted

MOST_SHOWN = 40  # plans, or kernels of one plan, in the text


class Explanation(CallPlans):
    """The plans of one call, which print as text, and show as a picture in a notebook."""

    def __repr__(self) -> str:
        return "\n\n".join(self._paragraphs())

    def _repr_html_(self) -> str:
        from .display.plans import html

        return html(self)

    def _paragraphs(self) -> Iterator[str]:
        counts = f"{counted(len(self.kernels), 'kernel')}, {counted(len(self.fallbacks), 'fallback')}"
        yield f"{counts}, {self.flops:,} flops, {self.temporary_bytes:,} temporary bytes"
        if self.retrace_reason:
            yield f"Evaluated again at each call, because of {self.retrace_reason}"
        if self.fallbacks:
            yield _section("Left to NumPy", "\n".join(map(str, self.fallbacks)))
        for number, plan in enumerate(self.plans[:MOST_SHOWN], 1):
            if len(self.plans) > 1:
                yield f"Plan {number} of {len(self.plans)}"
            yield from _paragraphs_of(plan, self.names[number - 1])


def _paragraphs_of(plan: Plan, names: Names) -> Iterator[str]:
    if plan.graph.roots:  # a loop has no graph
        yield _section("Graph before optimisation", draw(plan.graph, names))
        after = "unchanged" if plan.optimised == plan.graph else draw(plan.optimised, names, plan.checks)
        yield _section("Graph after optimisation", after)
    if plan.notes:
        yield _section("Notes", "\n".join(plan.notes))
    for number, kernel in enumerate(plan.kernels[:MOST_SHOWN], 1):
        yield _section(f"Kernel {number} of {len(plan.kernels)}", f"{kernel.schedule}\nIt ends here: {kernel.reason}")


def _section(title: str, body: str) -> str:
    return f"{title}\n{indent(body, '  ')}"


def explain(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Explanation:
    """The kernels, fallbacks and estimates of calling a spec or a jit function so. The arguments are not changed."""
    if not callable(function):
        raise TypeError(f"nf.explain takes a spec or a function, and then its arguments, not {type(function).__name__}")
    plans, fallbacks, retrace_reason, names = dry_run(function, args, kwargs)
    return Explanation(tuple(plans), list(names), list(fallbacks), retrace_reason)
