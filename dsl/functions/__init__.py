"""NumPy's functions, as composites over traced arrays. Importing this package puts them in the table."""

from . import (  # noqa: F401
    assembly,
    convolution,
    covariance,
    creation,
    differences,
    elementwise,
    factorisations,
    filters,
    fourier,
    indexing,
    linalg,
    padding,
    products,
    reductions,
    scipy_special,
    searching,
    statistics,
    tables,
    writes,
)
