"""The plans behind a journal's records, and their totals."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Literal, NamedTuple

from ...backends.cpu import toolchain
from ...backends.plan import Kernel, Plan
from ...kernels.ir.graph import Graph, Input, walk
from ...kernels.ir.lengths import example
from ...kernels.ir.options import Options
from ...kernels.ir.rewriting import with_lengths
from ..array.devices import positional_names
from ..array.trail import Work
from ..python.journal import Journal, Record, Why
from ..python.launching import has_repeats
from ..python.sites import Fallback, Site, callers_place
from .graph_text import Names

_NO_GRAPH = Graph(0, ())


class CompiledPart(NamedTuple):
    """One piece of compiled work. A graph with loops has a plan for each of its stages."""

    record: Record
    work: Work
    plans: tuple[Plan, ...]
    numbers: range  # of its kernels, from 1
    failure: Literal["no compiler", "error", None]

    @property
    def kernels(self) -> list[Kernel]:
        return [kernel for plan in self.plans for kernel in plan.kernels]


class CallPlans:
    """There are several plans where a step left to Python, or a long loop, divides the work."""

    def __init__(self, function: Callable[..., Any], site: Site, journal: Journal) -> None:
        """`site` is `function`, compiled."""
        self._function, self._site = function, site
        self._journals = walk([journal], _called_journals)[::-1]
        self._records = [record for each in self._journals for record in list(each.records.values())]
        self._parts: list[CompiledPart] = []
        self.plans: tuple[Plan, ...] = ()
        self.names: list[Names] = []  # for each plan, those of the arguments that it reads
        self._plan_all()
        stops = (stop for record in self._records for stop in record.stops if stop.reason.why is Why.FALLBACK)
        self.fallbacks = list(dict.fromkeys(map(Fallback.at, stops)))
        lazy = next(filter(None, (each.lazy_at for each in list(journal.evaluations.values())[::-1])), None)
        # The step that makes the function be evaluated at each call, if any does.
        self.retrace_reason = lazy and Fallback("a lazy array", *(lazy if lazy.line else callers_place()))

    def _plan_all(self) -> None:
        known: dict[Any, CompiledPart] = {}
        count = 1
        for record in self._records:
            for work in record.trail.works:
                what = with_lengths(work.what, example) if type(work.what) is Graph else work.what
                key = what if type(what) is Graph else id(what)
                if key not in known:
                    failure = _failure(work, record.options)
                    plans = () if failure == "error" else _plans_of(what, work, record.options)
                    numbers = range(count, count := count + sum(len(plan.kernels) for plan in plans))
                    known[key] = CompiledPart(record, work, plans, numbers, failure)
                    self.plans += plans
                    self.names += (self._names_in(plan.graph, record, work) for plan in plans)
                self._parts.append(known[key]._replace(record=record, work=work))

    def _argument(self, name: str | int) -> str:
        """A call's positional arguments are recorded by their numbers."""
        return name if isinstance(name, str) else positional_names(self._site, name + 1)[name]

    def _names_in(self, graph: Graph, record: Record, work: Work) -> Names:
        """The slots of earlier graphs are still there, although this one may not use them."""
        nodes = walk([*graph.roots, *(write.target for write in graph.writes)])
        used = {node.slot for node in nodes if type(node) is Input}
        given = ((slot, k) for slot, k in enumerate(work.registers) if slot in used and 0 <= k < len(record.names))
        return {slot: self._argument(record.names[k]) for slot, k in given}

    @property
    def kernels(self) -> list[Kernel]:
        """In launch order, each with `.source`, `.schedule` and `.reason`."""
        return [kernel for plan in self.plans for kernel in plan.kernels]

    @property
    def graphs(self) -> list[Graph]:
        return [plan.graph for plan in self.plans]

    @property
    def optimised(self) -> list[Graph]:
        return [plan.optimised for plan in self.plans]

    @property
    def flops(self) -> int:
        return sum(plan.flops for plan in self.plans)

    @property
    def temporary_bytes(self) -> int:
        """The most memory that holds values between two kernels at one time."""
        return max((plan.workspace_bytes for plan in self.plans), default=0)


def _called_journals(journal: Journal) -> list[Journal]:
    stops = (stop for record in list(journal.records.values()) for stop in record.stops)
    return [stop.callee for stop in stops if type(stop.callee) is Journal and stop.callee is not journal]


def _failure(work: Work, options: Options) -> Literal["no compiler", "error", None]:
    if options.backend != "cuda" and toolchain.compiler() is None:
        return "no compiler"
    plan: Plan | None = getattr(work.runner, "plan", None)
    return "error" if plan and not plan.fused.roots else None


def _plans_of(what: Any, work: Work, options: Options) -> tuple[Plan, ...]:
    from ...backends.planning import make_plan

    if hasattr(work.runner, "plan"):
        return (work.runner.plan,)  # type: ignore[union-attr]
    options = options._replace(backend="cuda" if options.backend == "cuda" else "c", strict=False)
    if type(what) is Graph and not has_repeats(what):
        return (make_plan(what, options),)
    from ...backends.loop_plans import plan_routine
    from ..tape.stages import Maker, in_stages

    plans: list[Plan] = []

    def kernels(part: Graph, symbols: Any) -> Any:
        plans.append(make_plan(with_lengths(part, example), options))
        return plans[-1]

    def routine(loop: Any) -> Any:
        plans.append(Plan(_NO_GRAPH, _NO_GRAPH, (plan_routine(loop),), (), 0, 0))
        return plans[-1]

    if type(what) is Graph:
        in_stages(what, (), Maker(kernels, None if options.backend == "cuda" else routine))
    else:
        routine(what)
    return tuple(plans)
