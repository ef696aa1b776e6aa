"""NumPy's functions, as composites over traced arrays. Importing this package registers them with the tracer."""

from . import (  # noqa: F401
    assembly,
    creation,
    differences,
    elementwise,
    indexing,
    library,
    linalg,
    padding,
    products,
    reductions,
    statistics,
    writes,
)
