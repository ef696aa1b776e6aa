"""Whole and half powers keep `pow`'s accuracy and special cases over the whole range."""

import numpy as np
import pytest
from plans import plan

import numfuse as nf

EXPONENTS = [k / 2 for k in range(-9, 10) if k != 1] + [6, 7, -6, -7, 11, 12, -12, 16, -16, 15.5, -15.5, 31, -32, -31.5]


def powers(x):
    return [x**exponent for exponent in EXPONENTS]


@pytest.mark.skipif(np.finfo(np.longdouble).nmant < 63, reason="needs a wider float to judge by")
@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_within_4_ulp_with_the_same_special_cases(dtype):
    info, rng = np.finfo(dtype), np.random.default_rng(0)
    spread = np.exp2(rng.uniform(-1, 1, 40_000) * info.maxexp / rng.choice([1, 1.4, 2, 3, 6, 12, 15, 31], 40_000))
    special = [0, -0.0, 1, -1, np.inf, -np.inf, np.nan, info.max, info.smallest_subnormal]
    with np.errstate(all="ignore"):
        x = np.concatenate([special, spread, -spread[:999]]).astype(dtype)
        least = info.smallest_normal if dtype == "f4" and nf.config.backend == "cuda" else 0  # a GPU flushes the rest
        x[(x != 0) & (abs(x) < least)] = least
        for exponent, got in zip(EXPONENTS, nf.jit(powers)(x), strict=True):
            true = np.power(x.astype(np.longdouble), np.longdouble(exponent))
            rounded = true.astype(dtype)
            is_plain = np.isfinite(rounded) & (abs(rounded) < info.max) & (abs(true) > least)
            assert (abs(got - true) / np.spacing(abs(rounded)))[is_plain].max() <= 4, exponent
            np.testing.assert_array_equal(got[:7], rounded[:7], err_msg=str(exponent))
            assert (np.signbit(got) == np.signbit(rounded))[~np.isnan(rounded)].all(), exponent
            assert (np.isnan(got) == np.isnan(rounded)).all(), exponent


def test_no_call_to_pow_is_left():
    assert "power" not in plan(lambda x: x**-1.5 + x**3, np.ones(9)).kernels[0].source
