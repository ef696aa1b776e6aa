"""`nf.explain`: what a function's calls have run, or what one call would, and why."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterator
from functools import cached_property
from textwrap import indent
from typing import TYPE_CHECKING, Any

from ...backends.plan import Plan
from ..python import jit
from ..python.dry_run import dry_run
from ..python.sites import Site
from ..spec.compiled import Compiled
from .call_plans import CallPlans
from .graph_text import Names, draw
from .sources import unbound
from .wording import counted

if TYPE_CHECKING:
    from .marks import Marks
    from .report import Report

MOST_SHOWN = 40  # plans, or kernels of one plan, in the details
BRIEF = 80  # lines of details; more would push the verdict off the screen


class Explanation(CallPlans):
    """It prints as a verdict and the function's source, with each line marked. A notebook shows that in colour."""

    @property
    def verdict(self) -> str:
        return self._report.verdict

    @property
    def details(self) -> str:
        """Each plan's graph before and after optimisation, and each kernel's loop tree."""
        return "\n\n".join(self._paragraphs())

    @cached_property
    def _marks(self) -> Marks:
        from .marks import Marks

        return Marks(self)

    @cached_property
    def _report(self) -> Report:
        from .report import report_of

        return report_of(self, self._marks)

    def __repr__(self) -> str:
        if not self.kernels:
            return str(self._report)
        if self._journals[0].is_dry and (details := self.details).count("\n") < BRIEF:
            return f"{self._report}\n\n{details}"
        notes = "\n".join(dict.fromkeys(note for plan in self.plans for note in plan.notes))
        rest = [_section("Notes", notes)] * bool(notes)
        return "\n\n".join([str(self._report), *rest, "Print .details for the graphs, and each kernel's loop tree."])

    def _repr_html_(self) -> str:
        from .display.page import html

        return html(self._report, self)

    def _paragraphs(self) -> Iterator[str]:
        counts = f"{counted(len(self.kernels), 'kernel')}, {counted(len(self.fallbacks), 'fallback')}"
        yield f"{counts}, {self.flops:,} flops, {self.temporary_bytes:,} temporary bytes"
        first = 1
        for number, plan in enumerate(self.plans[:MOST_SHOWN], 1):
            if len(self.plans) > 1:
                yield f"Plan {number} of {len(self.plans)}"
            yield from _paragraphs_of(plan, self.names[number - 1], first)
            first += len(plan.kernels)


def _paragraphs_of(plan: Plan, names: Names, first: int) -> Iterator[str]:
    if plan.graph.roots:  # a loop has no graph
        yield _section("Graph before optimisation", draw(plan.graph, names))
        after = "unchanged" if plan.optimised == plan.graph else draw(plan.optimised, names, plan.checks)
        yield _section("Graph after optimisation", after)
    if plan.notes:
        yield _section("Notes", "\n".join(plan.notes))
    for number, kernel in enumerate(plan.kernels[:MOST_SHOWN], first):
        yield _section(f"Kernel {number}", f"{kernel.schedule}\nIt ends here: {kernel.reason}")


def _section(title: str, body: str) -> str:
    return f"{title}\n{indent(body, '  ')}"


def _takes_no_arguments(function: Callable[..., Any]) -> bool:
    try:
        parameters = inspect.signature(function).parameters.values()
    except ValueError:  # it has no signature
        return False
    return all(each.default is not each.empty or each.kind is each.VAR_KEYWORD for each in parameters)


def explain(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Explanation:
    """Says which lines of a function are compiled, which are left to Python, and why.

    With no arguments, it reports on the calls so far. With arguments, it reports on a call with those, which it does
    not make.
    """
    if not callable(function):
        raise TypeError(f"nf.explain takes a spec or a function, and then its arguments, not {type(function).__name__}")
    is_given, called = bool(args or kwargs), function
    function, args, kwargs = unbound(function, args, kwargs)
    beneath = inspect.unwrap(function, stop=lambda each: isinstance(each, Site))
    if isinstance(beneath, Site) and beneath._journal.records and not is_given:  # it has a decorator over `nf.jit`
        function = beneath
    site = jit(function)
    has_calls = bool(site._journal.records) and not (isinstance(site, Compiled) and _takes_no_arguments(site))
    is_dry = is_given or (not has_calls and _takes_no_arguments(called))
    return Explanation(function, site, dry_run(site, args, kwargs) if is_dry else site._journal)
