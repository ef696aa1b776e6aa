"""What the planner knows of the processor that it plans for."""

from __future__ import annotations

from typing import NamedTuple

from .graph import DType

PRODUCT_ROWS = 6  # the rows of a product's register tile


class Target(NamedTuple):
    vector_bytes: int
    registers: int
    has_fma: bool

    def lanes(self, item_bytes: int) -> int:
        return self.vector_bytes // item_bytes

    def panel_width(self, dtype: DType) -> int:
        """The columns of a product's register tile: as many vectors as leave registers for the operands."""
        return self.lanes(dtype.itemsize) * (self.registers // (PRODUCT_ROWS + 2))
