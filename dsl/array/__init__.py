"""Traced arrays: they stand for NumPy's, and what is done to them becomes a graph.

trace, storage, windows   one region's graph, its blocks of memory, and the views on them
measures, selecting       which lengths are symbols, and the views of a window that has them
symbols, routing          what every stand-in is, and the table that sends a NumPy call to its meaning
operands, scalars, arrays numbers and arrays
weak                      Python numbers that a kernel computes
primitives                what composites are written on
staging                   the kernels that run early, since a length depends on their result
elementwise, indexing, views   the operations that are no composites
releases                  what differs between the releases of NumPy
masks, selections         where a mask holds, and what it picks
"""

from . import elementwise, indexing, views  # noqa: F401 (they register their functions)
from .arrays import Traced
from .routing import implements
from .symbols import Exit, NotCompiled, Symbol

__all__ = ["Exit", "NotCompiled", "Symbol", "Traced", "implements"]
