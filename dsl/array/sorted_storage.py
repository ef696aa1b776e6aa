"""The storage of a new sorted array. Where only a few ranks at one end are wanted, the rest are never made."""

from __future__ import annotations

from ...kernels.ir.graph import Node
from ...kernels.ir.lengths import example
from ...kernels.ir.nest import replaced
from ...kernels.ir.regions import Span, box, spans, upto, view
from ...kernels.ir.sorts import Sort, is_few
from .storage import Storage
from .symbols import Exit, NotCompiled
from .trace import current_trace
from .windows import Window, axis_order, dense, region_of, within

SURELY_FEW, MANY_ROWS = 8, 16


class SortedStorage(Storage):
    """With `stands_for`, it is the result of that function, which is no full sort. Only its ends can then be read."""

    __slots__ = ("parts", "sort", "stands_for", "step")

    def __init__(self, layout: Window, sort: Sort, stands_for: str = "") -> None:
        super().__init__(trace := current_trace(), layout, sort.dtype, sort)
        self.sort, self.stands_for, self.step = sort, stands_for, trace.step
        self.parts: list[tuple[Span, Storage]] = []  # runs of ranks that the tape builds as arrays of their own

    def read(self, window: Window) -> Node:
        if self.stands_for and not self._few_ranks(window):
            raise NotCompiled(self.stands_for, self.step)
        return super().read(window)

    def write(self, window: Window, value: Node) -> None:
        if self.stands_for:
            raise NotCompiled(self.stands_for, self.step)
        super().write(window, value)

    def handed_over(self, window: Window) -> tuple[Storage, Window]:
        """A view of a few ranks is made on a base that holds those alone."""
        ranks = self._few_ranks(window) if self.base is None and not self.swapped else None
        if ranks is None and self.stands_for:
            raise NotCompiled(self.stands_for, self.step)
        if ranks is None and not self.parts:
            return self, window
        met = [part for part in self.parts if not ranks or (part[0].start < ranks.stop and ranks.start < part[0].stop)]
        held, part = met[0] if met else self._part(ranks)  # type: ignore[arg-type]
        if not ranks or ranks.start < held.start or held.stop < ranks.stop:
            raise Exit("views of a sorted array that overlap", self.step)
        region, axis = region_of(self.layout, window), self.sort.axis
        assert region is not None
        region = region._replace(starts=replaced(region.starts, axis, region.starts[axis] - held.start))
        return part, within(part.layout, part.layout, region)._replace(writeable=window.writeable)

    def _few_ranks(self, window: Window) -> Span | None:
        """The ranks that the window holds, if they are few and at one end."""
        region = region_of(self.layout, window)
        if self.node is not self.sort or region is None or window.part or 0 in window.shape:
            return None
        ranks, length = spans(region)[self.sort.axis], self.sort.shape[self.sort.axis]
        count = min(ranks.stop, length - ranks.start, key=example)
        if self.stands_for and count > SURELY_FEW and self.sort.size < MANY_ROWS * length:
            length //= 32  # a partition is quicker than a sort, and lanes that share a row each keep all the ranks
        return ranks if is_few(count, length) else None

    def _part(self, ranks: Span) -> tuple[Span, Storage]:
        sides = [ranks if axis == self.sort.axis else upto(length) for axis, length in enumerate(self.sort.shape)]
        node = view(self.sort, box(sides))
        self.parts.append((ranks, Storage(self.trace, dense(node.shape, axis_order(self.layout)), self.dtype, node)))
        return self.parts[-1]
