"""The op table is complete, and its identities are identities."""

import numpy as np
import pytest

from numfuse.kernels.ir.ops import BY_UFUNC, DTYPES, OPS, PAIRS, can_fold, has_exact_identity, identity

FOLDS = [(name, dtype) for name in OPS for dtype in DTYPES if can_fold(name, dtype)]


def test_every_elementwise_ufunc_on_numbers_has_rows():
    ufuncs = {value for value in vars(np).values() if isinstance(value, np.ufunc) and value.signature is None}
    assert ufuncs - {*BY_UFUNC, *PAIRS} == {np.isnat}
    assert {name for pair in PAIRS.values() for name in pair} <= set(OPS)


@pytest.mark.parametrize("name", sorted({name for name, _ in FOLDS}))
def test_an_identity_changes_nothing(name):
    for dtype in (dtype for folded, dtype in FOLDS if folded == name):
        if dtype.kind in "iu":
            values = np.array([np.iinfo(dtype).min, 0, 1, np.iinfo(dtype).max], dtype)
        else:
            values = np.array([-np.inf, -2, -0.0, 0.0, 3, np.inf]).astype(dtype)
        if not has_exact_identity(name, dtype):
            values = np.array([2, 3], dtype)
        start = identity(name, dtype)
        assert start.dtype == dtype
        assert OPS[name].ufunc(start, values).tobytes() == values.tobytes()


def test_what_is_not_associative_does_not_fold():
    assert not any(can_fold(name, dtype) for name in ("subtract", "divide", "power") for dtype in DTYPES)
    assert not can_fold("bitwise_and", np.dtype(float))
