import itertools
import warnings

import numpy as np
import pytest
from oracle import agree, agrees, assert_alike, interpreted, sample, strictly, table
from plans import plan, virtual

import numfuse as nf

MODES = ("full", "same", "valid")


def in_every_mode(a, v):
    return [function(a, v, mode) for function in (np.convolve, np.correlate) for mode in MODES]


def test_every_mode_and_order():
    with interpreted():
        for n, m in itertools.product([0, 1, 2, 3, 6], repeat=2):
            make = lambda n=n, m=m: (sample((n,), "c16"), sample((m,), "c16", "reversed", 1))  # noqa: E731
            assert agree(in_every_mode, make) == bool(n and m)


@pytest.mark.parametrize("dtypes", ["? ?", "? i1", "u1 u1", "i8 u8", "f2 f2", "i4 f4", ">f4 f4", "f8 c8"])
def test_dtypes(dtypes):
    first, second = dtypes.split()
    with interpreted():
        assert agree(in_every_mode, lambda: (sample((40,), first, "stepped"), sample((35,), second, seed=1)))


def test_odd_arguments():
    with interpreted():
        assert agree(lambda x: (np.convolve(x, [1, 2], 1), np.convolve(2.0, x)), lambda: [np.arange(5)])
        for call in (lambda x: np.correlate(x, 2), lambda x: np.convolve(x[None], x), lambda x: np.convolve(x, x, 3)):
            assert not agree(call, lambda: [np.arange(5)], strict=False)


def test_a_tap_that_hangs_over_the_end_adds_no_term():
    for taps in ([np.inf, 1, 1, 1], [1, 1, 1, np.nan]):
        agrees(lambda x, taps: np.convolve(x, taps), np.arange(1.0, 30), np.array(taps, float), rtol=0)


@pytest.mark.parametrize(("n", "m"), [(1100, 1100), (1500, 1027)])
def test_long_ends(n, m):
    with interpreted():
        assert agree(in_every_mode, lambda: (sample((n,), "i4"), sample((m,), "i4", seed=1)))


def test_long_ends_add_no_terms_either():
    taps = np.ones(1100)
    taps[[5, 700]] = np.nan, np.inf
    with interpreted():
        agrees(lambda x, taps: np.convolve(x, taps), np.ones(1200), taps, rtol=0)


def test_nan_in_the_signal_reaches_only_its_own_outputs():
    x = np.arange(30.0)
    x[[0, -1]] = np.nan, np.inf
    agrees(lambda x, taps: np.convolve(x, taps), x, np.ones(4), rtol=0)


def envelope(signal, taps):
    return np.sqrt(np.convolve(signal**2, taps, "same"))


def test_the_work_on_both_sides_fuses():
    assert plan(envelope, virtual(100_000), virtual(15)).temporary_bytes < 1000


def test_a_signal_is_stored_if_it_has_gaps_or_meets_many_taps():
    assert plan(envelope, virtual(100_000), virtual(500)).temporary_bytes >= 800_000
    assert plan(lambda x, taps: np.convolve(x[::5], taps), virtual(500_000), virtual(15)).temporary_bytes >= 800_000


def test_changing_lengths():
    compiled = nf.jit(envelope)
    for n, m in [(40_000, 31), (40_001, 32), (40_002, 33), (40_003, 34), (41_000, 35), (33, 36)]:
        args = sample((n,), "f4"), abs(sample((m,), "f4"))
        with strictly():
            assert_alike(compiled(*args), envelope(*args))


COVARIANCES = {
    "plain": lambda x, y, w: (np.cov(x), np.cov(x, rowvar=False), np.cov(x, y, bias=True), np.cov(x, y, False, ddof=2)),
    "dtype": lambda x, y, w: np.cov(x, dtype=np.result_type(x.dtype.type, "f4"), aweights=w),
    "weights": lambda x, y, w: (np.cov(x, fweights=w), np.cov(x, y, aweights=w / 3), np.cov(x, ddof=0, aweights=w)),
    "both weights": lambda x, y, w: np.cov(x, ddof=2, fweights=w, aweights=w / 3),
    "corrcoef": lambda x, y, w: (np.corrcoef(x), np.corrcoef(x, y), np.corrcoef(x, rowvar=False)),
}


@table(COVARIANCES)
def test_covariances(function):
    with interpreted():
        for shape, (dtype, layout) in itertools.product(
            [(7,), (5, 7)], [("f8", "C"), ("f4", "F"), ("c16", "stepped"), ("i2", "reversed")]
        ):
            args = sample(shape, dtype, layout), sample(shape, dtype, seed=1), np.arange(7)
            assert agree(function, lambda args=args: args, rtol=1e-6 if dtype in ("f4", "i2") else 1e-14)


@pytest.mark.parametrize("weights", [[1, -1, 2], [0.5, 1, 1], [0, 0, 0], [1, 1], [[1, 1, 1]], [np.nan, 1, 1]])
def test_bad_weights(weights):
    with interpreted():
        make = lambda: (np.eye(3), np.array(weights))  # noqa: E731
        errors = (ValueError, TypeError, ZeroDivisionError, RuntimeError)
        assert not agree(lambda x, w: np.cov(x, fweights=w), make, errors=errors, strict=False)


def test_degenerate_data():
    with interpreted():
        for x in (
            np.ones((0, 3)),
            np.ones((3, 0)),
            np.ones((1, 3)),
            np.ones((2, 2, 2)),
            np.eye(3) + np.nan,
            np.ones(()),
        ):
            agree(lambda x: (np.cov(x), np.corrcoef(x), np.cov(x, rowvar=False)), lambda x=x: [x], strict=False)


def test_too_few_observations_warn_in_each_call_that_has_them():
    compiled = nf.jit(lambda x, w: np.cov(x, fweights=w, ddof=3), strict=True)
    with interpreted():
        for weights, count in ([1, 1, 1], 1), ([1, 2, 1], 0), ([0, 1, 1], 1):
            with warnings.catch_warnings(record=True, action="always") as heard:
                compiled(np.eye(3), np.array(weights))
            assert [str(each.message) for each in heard] == ["Degrees of freedom <= 0 for slice"] * count
        with pytest.warns(RuntimeWarning, match="Degrees of freedom"):
            assert np.isnan(nf.jit(lambda x: np.cov(x), strict=True)(np.ones((2, 1)))).all()


def test_compiled_correlations_of_changing_lengths():
    compiled = nf.jit(lambda x: np.corrcoef(x, rowvar=False))
    for n in range(300, 305):
        x = sample((n, 6), "f8", exact=False)
        with strictly():
            assert_alike(got := compiled(x), np.corrcoef(x, rowvar=False), rtol=1e-14)
        assert abs(got).max() <= 1
