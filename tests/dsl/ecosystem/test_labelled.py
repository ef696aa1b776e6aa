"""Functions that see only the values of a labelled array are fused, and give what they give without numfuse."""

import numpy as np
import pandas as pd
import pytest
import scipy.signal
import scipy.special
import xarray as xr
from oracle import agree, interpreted, seeded

from numfuse.dsl.ecosystem import labelled

TABLE = np.linspace(0, 1, 5)
CALLS = {
    "array": lambda f, x, y: (f(x), f([x, y], dtype="f4")),
    "average": lambda f, x, y: f(x, weights=y),
    "bincount": lambda f, x, y: f((x * 4).astype(int), y, 4),
    "digitize": lambda f, x, y: f(x, TABLE),
    "histogram": lambda f, x, y: f(x, 3, (0, 1), weights=y),
    "histogram2d": lambda f, x, y: f(x, y, 2, [(0, 1), (0, 1)]),
    "interp": lambda f, x, y: f(x, TABLE, TABLE**2),
    "roll": lambda f, x, y: f(x, 2),
    "select": lambda f, x, y: f([x > y, x > 0.2], [x, y]),
    "where": lambda f, x, y: f(x > y, x, y),
    "lfilter": lambda f, x, y: f([0.2], [1, -0.8], x),
    "sosfilt": lambda f, x, y: f([[0.2, 0, 0, 1, -0.8, 0]], x),
}
CALLS |= dict.fromkeys(("column_stack", "concatenate", "hstack", "stack", "vstack"), lambda f, x, y: f([x, y * 2]))
CALLS |= dict.fromkeys(("convolve", "corrcoef", "correlate", "cov", "dot", "isin", "outer"), lambda f, x, y: f(x, y))
CALLS |= dict.fromkeys(("percentile", "quantile", "nanpercentile", "nanquantile"), lambda f, x, y: f(x, [0.3, 0.9]))
FUNCTIONS = sorted(labelled._NUMPY_ON_VALUES - {np.asarray}, key=lambda function: function.__name__)
FUNCTIONS += [getattr(scipy.signal, name, None) or getattr(scipy.special, name) for name in labelled._SCIPY_ON_VALUES]


@pytest.mark.parametrize("wrap", [lambda x: pd.Series(x, list("badcefg")), xr.DataArray], ids=["pandas", "xarray"])
@pytest.mark.parametrize("function", FUNCTIONS, ids=lambda function: function.__name__)
def test_a_function_of_the_values_is_fused(function, wrap):
    call = CALLS.get(function.__name__, lambda f, x, y: (f(x), f(x * y)))
    make = seeded(lambda seed: tuple(map(wrap, np.random.default_rng(seed).random((2, 7)))), 0, 1)
    with interpreted():
        assert agree(lambda x, y: call(function, x, y), make, ulps=16, strict=True)


@pytest.mark.parametrize("function", [np.column_stack, np.concatenate, np.hstack, np.stack, np.vstack])
def test_a_labelled_array_that_is_gone_over_gives_its_own_items(function):
    for wrap in (pd.DataFrame, lambda x: pd.Series(x[0], dtype="f4"), xr.DataArray):
        with interpreted():
            agree(lambda x: function(x * 2), lambda wrap=wrap: (wrap(np.ones((3, 2))),), strict=False, errors=Exception)
