"""NumPy's functions, as composites over traced arrays. Importing this package registers them with the tracer."""

from . import assembly, creation, differences, elementwise, indexing, library, linalg, products, reductions, statistics

__all__ = [
    "assembly",
    "creation",
    "differences",
    "elementwise",
    "indexing",
    "library",
    "linalg",
    "products",
    "reductions",
    "statistics",
]
