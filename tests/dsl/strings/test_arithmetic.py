"""Python numbers in `nf.evaluate`, with numexpr as the judge."""

import itertools
import warnings

import numexpr
import numpy as np
import pytest

import numfuse as nf

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

BOOLS, INTEGERS = [True, False], [0, 2, -3, 7]
FLOATS = [0.0, -0.0, 0.5, -2.0, 3.0, 1e300, np.inf, np.nan]


def assert_as_numexpr(text, **numbers):
    with warnings.catch_warnings(action="ignore"):
        want = numexpr.evaluate(text, numbers)
    got = nf.evaluate(text, numbers)
    assert got.dtype.kind == want.dtype.kind, numbers
    np.testing.assert_allclose(got, want, rtol=1e-15, err_msg=str(numbers))


@pytest.mark.parametrize("symbol", ["+", "-", "*", "/", "**", "<", "==", ">="])
def test_floats(symbol):
    for a, b in [*itertools.product(FLOATS, FLOATS + INTEGERS + BOOLS), *itertools.product(INTEGERS, FLOATS)]:
        assert_as_numexpr(f"a {symbol} b", a=a, b=b)


@pytest.mark.parametrize("symbol", ["//", "%"])
def test_floats_divided_with_a_remainder(symbol):
    for a, b in itertools.product(FLOATS[:5], FLOATS[:5] + INTEGERS):
        assert_as_numexpr(f"a {symbol} b", a=a, b=b)


@pytest.mark.parametrize("symbol", ["+", "-", "*", "/", "//", "%", "&", "|", "^", "<<", ">>", "<", "!="])
def test_integers(symbol):
    for a, b in itertools.product(INTEGERS, INTEGERS + BOOLS):
        assert_as_numexpr(f"a {symbol} b", a=a, b=b)


@pytest.mark.parametrize("text", ["~a", "+a", "a + b", "a * b", "a / b", "a & ~b", "a ^ b", "~(a < 1)", "a + True + 1"])
def test_bools(text):
    for a, b in itertools.product(BOOLS, BOOLS):
        assert_as_numexpr(text, a=a, b=b)


@pytest.mark.parametrize("text", ["where(~flag, x, -x)", "(x > 1) & ~(s > 0)", "x * (1 / s)", "x + (s - 2)**0.5"])
def test_beside_arrays(text):
    for flag, s in [(True, 4.0), (False, 0.0), (True, 3.0), (True, -0.0), (False, -1.0)]:
        assert_as_numexpr(text, flag=flag, s=s, x=np.arange(1.0, 5.0))


@pytest.mark.parametrize("text", ["(-2.0)**0.5", "10**-2", "True + True", "7 // 2 + x"])
def test_literals_alone_are_pythons_in_numexpr_too(text):
    assert_as_numexpr(text, x=1.5)


@pytest.mark.parametrize("evaluate", [nf.evaluate, numexpr.evaluate])
def test_literals_alone_raise_as_in_python(evaluate):
    with pytest.raises(ZeroDivisionError):
        evaluate("1 / 0.0")


def test_numbers_stay_weak_and_integers_exact():
    for s in (2.0, 0.0, -2.0):
        assert nf.evaluate("x * (1 / s) + s**0.5", x=np.ones(2, "f4"), s=s).dtype == np.float32
    assert nf.evaluate("x + 6 // n", x=np.ones(2, "i1"), n=0).dtype == np.int8
    assert nf.evaluate("n**70 / n**69", n=2) == 2
    assert [nf.evaluate("n**m", n=n, m=-1) for n in (2, 0)] == [0.5, np.inf]
    assert not np.isfinite(nf.evaluate("z / s", z=1 + 2j, s=0.0))


def test_a_number_that_a_jit_function_computed():
    @nf.jit
    def normalised(x):
        total = float(x.sum())  # noqa: F841
        return nf.evaluate("x * (1 / total)")

    results = [normalised(np.array([1.0, last])).tolist() for last in (3.0, -1.0, 1.0)]
    assert results == [[0.25, 0.75], [np.inf, -np.inf], [0.5, 0.5]]
