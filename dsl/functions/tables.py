"""Functions that make a table from a few numbers. NumPy makes it once, and the graph holds it as a constant."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np

from ..array import implements
from ..array.primitives import as_traced
from ..array.symbols import real

_MAKERS = (
    np.triu_indices, np.tril_indices, np.hanning, np.hamming, np.blackman, np.bartlett, np.kaiser,
)  # fmt: skip


def _table(maker: Any, /, *args: Any, **kwargs: Any) -> Any:
    made = maker(*real(args), **real(kwargs))
    return tuple(map(as_traced, made)) if type(made) is tuple else as_traced(made)


for _maker in _MAKERS:
    implements(_maker)(partial(_table, _maker))
