"""Functions that make a table from a few numbers. NumPy makes it once, and the graph holds it as a constant."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np

from ..array import NotCompiled, implements
from ..array.primitives import as_traced
from ..array.symbols import real

_INDICES = (np.triu_indices, np.tril_indices)
_MAKERS = (*_INDICES, np.hanning, np.hamming, np.blackman, np.bartlett, np.kaiser)


def _table(maker: Any, /, *args: Any, **kwargs: Any) -> Any:
    args, kwargs = real((args, kwargs))
    if maker in _INDICES and not all(x is None or isinstance(x, int | np.integer) for x in (*args, *kwargs.values())):
        raise NotCompiled  # NumPy may warn of it, at each call
    made = maker(*args, **kwargs)
    return tuple(map(as_traced, made)) if type(made) is tuple else as_traced(made)


for _maker in _MAKERS:
    implements(_maker)(partial(_table, _maker))
