"""Symbols for the arrays of pandas, xarray and Dask.

Each library is asked what an operation means, on a *twin* that is cheap to operate on, and kernels supply the numbers.
Whatever is not fused is an exit, so the library does it, on real objects.

wrappers     what the three have in common
labelled     pandas and xarray: a traced array, and labels that the tape guards
pandas       Series and DataFrame, with a `pandas_` file for each family of their methods
xarray       DataArray and Dataset, with `ducks` as the data of their twins
series       with `rolling` and `groups`: the arithmetic of those methods, on traced arrays
dask         lazy arrays, whose steps `blocks` turns into one kernel for each block, and `partials` reduces
"""

from __future__ import annotations

from functools import partial
from importlib import import_module
from typing import Any

from ..python.lifting import BY_LIBRARY
from ..python.objects import Evaluation
from ..tape.recorder import Ref


def _wrapper(library: str, machine: Evaluation, ref: Ref) -> Any:
    """Subclasses may mean something else by any operation, so only exact types are known."""
    wrapper = import_module(f".{library}", __name__).WRAPPERS.get(type(ref.value))
    return wrapper and wrapper(machine, ref)


BY_LIBRARY.update({library: partial(_wrapper, library) for library in ("dask", "pandas", "xarray")})
