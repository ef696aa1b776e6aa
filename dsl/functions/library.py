"""Pure functions that stay NumPy's. Their arguments' shapes settle their results', so a trace is kept across them."""

from __future__ import annotations

from operator import attrgetter
from typing import Any

import numpy as np

from ..tracing import NotCompiled, implements
from ..tracing.primitives import library_call
from .common import holds_traced, setting, shape_of

# By how many leading arguments are data. The others may set a shape, as `n` and `axis` do.
_NAMES = {
    1: """
        sort argsort partition argpartition lexsort sort_complex median nanmedian unwrap i0 packbits unpackbits vander
        resize delete diagflat
        fft.fft fft.ifft fft.rfft fft.irfft fft.hfft fft.ihfft fft.fft2 fft.ifft2 fft.rfft2 fft.irfft2
        fft.fftn fft.ifftn fft.rfftn fft.irfftn
        linalg.inv linalg.pinv linalg.cholesky linalg.det linalg.slogdet linalg.qr linalg.svd linalg.svdvals
        linalg.eigh linalg.eigvalsh linalg.cond linalg.matrix_rank linalg.tensorinv
    """,
    2: """
        searchsorted digitize isin percentile quantile nanpercentile nanquantile convolve correlate cov corrcoef
        linalg.solve linalg.tensorsolve
    """,
    6: "interp",
}
_ORDER_STATISTICS = (np.median, np.nanmedian, np.percentile, np.quantile, np.nanpercentile, np.nanquantile)


def _register(function: Any, data_count: int) -> None:
    @implements(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        may_overwrite = "overwrite_input" in kwargs or (function in _ORDER_STATISTICS and len(args) > data_count + 2)
        if may_overwrite or not holds_traced(args):
            raise NotCompiled
        settings = {name: setting(value) for name, value in kwargs.items()}
        return library_call(function, *args[:data_count], *setting(args[data_count:]), **settings)


@implements(np.histogram)
def histogram(a: Any, bins: Any = 10, range: Any = None, density: Any = None, weights: Any = None) -> Any:
    if isinstance(bins, str):  # a rule that takes the count from the values
        raise NotCompiled
    return library_call(np.histogram, a, bins if shape_of(bins) else setting(bins), range, setting(density), weights)


@implements(np.insert)
def insert(arr: Any, obj: Any, values: Any, axis: Any = None) -> Any:
    return library_call(np.insert, arr, setting(obj), values, setting(axis))


for _data_count, _names in _NAMES.items():
    for _name in _names.split():
        _register(attrgetter(_name)(np), _data_count)
