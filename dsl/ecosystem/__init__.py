"""Arrays of pandas, xarray and Dask in a trace.

Each library is asked what an operation means, on a *twin* that is cheap to operate on, and kernels supply the numbers.
Whatever is not fused is a foreign call, so the library does it.

wrappers     what the three have in common
labelled     pandas and xarray: a traced array, and labels that the tape guards
pandas       Series and DataFrame
xarray       DataArray and Dataset, with `ducks` as the data of their twins
dask         lazy arrays, whose steps `blocks` turns into one kernel for each block, and `partials` reduces
"""

from __future__ import annotations

from functools import partial
from importlib import import_module
from typing import Any

from ..tracing import mirrors


def _mirror_class(library: str, kind: type) -> Any:
    """Subclasses may mean something else by any operation, so only exact types are known."""
    return import_module(f".{library}", __name__).MIRRORS.get(kind, mirrors.Mirror)


mirrors.BY_LIBRARY.update({library: partial(_mirror_class, library) for library in ("dask", "pandas", "xarray")})
