"""What one call would run, and its totals. The text and the HTML of an explanation are both made from this."""

from __future__ import annotations

from ...backends.plan import Kernel, Plan
from ...kernels.ir.graph import Graph
from ..python import Fallback
from .graph_text import Names


class CallPlans:
    """The plans of one call. There are several where a step left to NumPy, or a long loop, divides the work."""

    def __init__(
        self, plans: tuple[Plan, ...], names: list[Names], fallbacks: list[Fallback], retrace_reason: Fallback | None
    ) -> None:
        self.plans = plans
        self.names = names  # for each plan, those of the arguments that it reads
        self.fallbacks = fallbacks
        self.retrace_reason = retrace_reason  # the step that makes the function be evaluated at each call, if any does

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
