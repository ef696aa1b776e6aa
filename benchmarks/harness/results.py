"""Holds one engine's results against another's."""

import numpy as np


def leaves(value):
    """Copies of the arrays and numbers in a result, in a fixed order."""
    if value is None or isinstance(value, np.random.Generator) or callable(value):
        return []
    if isinstance(value, dict):
        value = [value[key] for key in sorted(value)]
    if isinstance(value, tuple | list):
        return [leaf for item in value for leaf in leaves(item)]
    if hasattr(value, "__dict__") and not hasattr(value, "__array__"):
        return leaves(vars(value))
    return [np.asarray(value).copy()]


def _is_close(got, want, tolerances):
    if got.shape != want.shape:
        return False
    if want.dtype.kind not in "fc":
        return np.array_equal(got, want)
    scale = np.abs(want[np.isfinite(want)]).max(initial=0)
    return np.allclose(got, want, rtol=0, atol=tolerances[np.finfo(want.dtype).bits] * scale, equal_nan=True)


def agree(got, want, tolerances, check_dtypes):
    """Whether two lists of leaves are the same, but for rounding."""
    return len(got) == len(want) and all(
        _is_close(a, b, tolerances) and (a.dtype == b.dtype or not check_dtypes) for a, b in zip(got, want, strict=True)
    )
