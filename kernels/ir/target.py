"""What the planner knows of the processor that it plans for."""

from __future__ import annotations

from math import inf
from typing import NamedTuple

from .graph import DType

PRODUCT_ROWS = 6  # the rows of a product's register tile

WARP = 32
BLOCK_THREADS = 256
BLOCK_SCRATCH = 44 << 10  # of the 48 KB that a block may have on every device, less what lanes exchange values through


class Target(NamedTuple):
    vector_bytes: int
    registers: int
    has_fma: bool
    is_gpu: bool = False  # then a task's lanes are threads, its vectors their scalars, and its scratch shared memory
    has_faster_blas: bool = False  # than our own large matrix products

    @property
    def widest_kernel(self) -> float:
        """In operands. A GPU's thread has an address and a vector of each in registers, and spilling is slow."""
        return self.registers // 8 if self.is_gpu else inf

    def lanes(self, item_bytes: int) -> int:
        return self.vector_bytes // item_bytes

    def panel_width(self, dtype: DType) -> int:
        """The columns of a product's register tile: as many vectors as leave registers for the operands."""
        return self.lanes(dtype.itemsize) * (self.registers // (PRODUCT_ROWS + 2))


GPU = Target(vector_bytes=16, registers=255, has_fma=True, is_gpu=True)


def scratch_room(lanes: int) -> int:
    """The most shared memory that a GPU's task may take. With more, too few threads would run at once."""
    return min(lanes * 512, BLOCK_SCRATCH)
