"""NumPy as the judge: one function runs plainly and through `nf.jit`, and all that a caller can see must agree."""

import enum
import warnings
from contextlib import contextmanager, nullcontext
from copy import deepcopy
from functools import partial
from unittest import mock

import numpy as np
import pytest

import numfuse as nf
from numfuse.backends import runner
from numfuse.backends.cuda.launcher import run_on_host
from numfuse.backends.plan import Plan
from numfuse.dsl.array.symbols import Exit
from numfuse.dsl.python import launching, regions
from numfuse.dsl.tape import variants

LAYOUTS = ("C", "F", "permuted", "stepped", "reversed", "broadcast")
ERRORS = (IndexError, ValueError, TypeError, OverflowError, ZeroDivisionError)


def sample(shape, dtype, layout="C", seed=0, exact=True):
    """Small whole numbers, on which sums and products are exact in any order, or else fractions in [0, 1)."""
    dtype = np.dtype(dtype)
    real, imag = np.random.default_rng(seed).integers(0 if dtype.kind in "bu" else -3, 4, (2, *shape))
    if not exact:
        real, imag = np.random.default_rng(seed).random((2, *shape))
    values = np.array({"b": real > 1, "c": real + 1j * imag}.get(dtype.kind, real), dtype)
    if not shape or layout in ("C", "F"):
        return values.copy("F" if layout == "F" else "C")
    if layout == "broadcast":
        return np.broadcast_to(values[:1], shape)
    if layout == "permuted":
        return np.moveaxis(np.moveaxis(values, 0, -1).copy(), -1, 0)
    return values.repeat(2, -1)[..., ::2] if layout == "stepped" else values[::-1]


@contextmanager
def interpreted():
    """Graphs run through NumPy in this block, which spares a test of the front end the compiler's time."""

    def run_by_numpy(graph, options, on_device, symbols=(), plan_again=None):
        run = runner.interpreted(Plan(graph, graph, (), (), 0, 0), symbols)
        return runner._with_plan(partial(run_on_host, run, graph), run.plan) if on_device else run

    with (
        mock.patch.object(launching, "compiled", run_by_numpy),
        mock.patch.multiple(variants, compiled=run_by_numpy, new_runner=run_by_numpy),
    ):
        yield


def table(cases):
    """Runs a test for each `function` in a dict, under its key."""
    return pytest.mark.parametrize("function", cases.values(), ids=cases.keys())


@contextmanager
def without_mishaps():
    """For code that raises no error. One in the evaluator would go unseen, since CPython then takes over."""
    errors, earlier = [], regions._earlier

    def note(ending, evaluator, error):
        if not isinstance(error, Exit):
            errors.append((error, error.__traceback__))
        return earlier(ending, evaluator, error)

    with mock.patch.object(regions, "_earlier", note):
        yield
    for error, traceback in errors:
        cause = error.with_traceback(traceback)
        raise AssertionError("an error ended a region, although the function raises none") from cause


@contextmanager
def strictly(strict=True):
    """With `strict`, nothing falls back in this block, whether openly or through an error."""
    with nf.config(strict=strict), without_mishaps() if strict else nullcontext():
        yield


def agree(function, make, ulps=0, strict=True, reference=None, errors=ERRORS, **closeness):
    """Returns whether they agreed on an answer, and not on an error.

    `make()` gives fresh arguments. `reference` stands in for a `function` that itself calls compiled code.
    `ulps` and `closeness` are for `assert_alike`.
    """
    compiled, answered = nf.jit(function), False
    for _ in ("evaluated", "replayed"):
        theirs, ours = make(), make()
        with warnings.catch_warnings(action="ignore"), nf.config(strict=strict):
            try:
                want = (reference or function)(*theirs)
            except errors as error:
                with pytest.raises(type(error)) as raised:
                    compiled(*ours)
                assert raised.type is type(error)
            else:
                with strictly(strict):
                    got, answered = compiled(*ours), True
                assert_alike(got, want, ulps, **closeness)
                assert sharing([got, ours]) == sharing([want, theirs]), "memory is shared differently"
        assert_alike(ours, theirs, ulps, **closeness)
    return answered


def seeded(make, *seeds):
    """A `make` for `agree`, whose arguments differ from one call of the compiled function to the next."""
    each_twice = (seed for seed in seeds for _ in ("theirs", "ours"))
    return lambda: make(next(each_twice))


def agrees(function, *args, rtol=1e-12, **options):
    """`agree` on an answer, for copies of these arrays, under these options."""
    with nf.config(**options):
        assert agree(function, lambda: [arg.copy("K") for arg in args], rtol=rtol)


def agree_in_turn(function, *args, calls=3, strict=True):
    """Calls it again and again on the same objects, as a simulation does."""
    compiled, ours, theirs = nf.jit(function), deepcopy(args), deepcopy(args)
    for _ in range(calls):
        with strictly(strict):
            got = compiled(*ours)
        assert_alike(got, function(*theirs))
        assert_alike(ours, theirs)


def assert_alike(got, want, ulps=0, rtol=0.0, signed_zeros=False):
    """Floats may differ by `ulps` or by `rtol` of the largest one. With neither, `signed_zeros` tells 0 from -0."""
    assert type(got) is type(want)
    if isinstance(want, dict):
        got, want = list(got.items()), list(want.items())
    elif hasattr(want, "__dict__") and not (hasattr(want, "__array__") or isinstance(want, enum.Enum | type | tuple)):
        got, want = [vars(got)], [vars(want)]
    if isinstance(want, tuple | list):
        for pair in zip(got, want, strict=True):
            assert_alike(*pair, ulps, rtol, signed_zeros)
        return
    if library := _LIBRARIES.get(type(want).__module__.partition(".")[0]):
        for pair in library(got, want):  # these libraries promise no memory order
            assert_alike(*(np.array(values, order="C") for values in pair), ulps, rtol, signed_zeros)
        return
    if isinstance(want, np.ma.MaskedArray):
        np.testing.assert_array_equal(np.ma.getmaskarray(got), np.ma.getmaskarray(want))
    got, want = np.asarray(got), np.asarray(want)
    assert (got.shape, got.dtype) == (want.shape, want.dtype)
    assert _memory_order(got) == _memory_order(want), f"strides {got.strides}, not {want.strides}"
    if (ulps or rtol) and want.dtype.kind in "fc":
        tolerance = rtol or ulps * float(np.finfo(want.dtype).eps)
        scale = float(np.abs(want[np.isfinite(want)]).max(initial=0))
        np.testing.assert_allclose(got, want, rtol=tolerance, atol=tolerance * scale)
        return
    np.testing.assert_array_equal(got, want)
    if signed_zeros and want.dtype.kind == "f":
        np.testing.assert_array_equal(np.signbit(got[got == 0]), np.signbit(want[want == 0]), "signs of zeros")


# For another library's arrays: each of these compares all but the numbers, and gives those in pairs.


def _in_pandas(got, want):
    import pandas as pd

    compare = pd.testing.assert_series_equal if want.ndim == 1 else pd.testing.assert_frame_equal
    compare(got, want, check_index_type=True, rtol=1e-3)
    assert got.attrs == want.attrs
    columns = [(got, want)] if want.ndim == 1 else [(got.iloc[:, k], want.iloc[:, k]) for k in range(want.shape[1])]
    return [pair for pair in columns if isinstance(pair[1].dtype, np.dtype) and pair[1].dtype.kind in "biufc"]


def _in_xarray(got, want):
    import xarray as xr

    if isinstance(want, xr.Dataset):
        xr.testing.assert_identical(got, want)
        return []
    assert (got.dtype, type(got.data), got.encoding) == (want.dtype, type(want.data), want.encoding)
    xr.testing.assert_identical(got.copy(data=want.data), want)
    assert got.xindexes.keys() == want.xindexes.keys()
    return [(got.values, want.values)]


def _in_dask(got, want):
    assert (got.dtype, str(got.chunks)) == (want.dtype, str(want.chunks))  # an unknown length is NaN
    ours, theirs = (array.compute(scheduler="sync") for array in (got, want))
    assert type(ours) is type(theirs)
    return [(ours, theirs), (np.ma.getmaskarray(ours), np.ma.getmaskarray(theirs))]


_LIBRARIES = {"pandas": _in_pandas, "xarray": _in_xarray, "dask": _in_dask}


def _memory_order(array):
    axes = [axis for axis, length in enumerate(array.shape) if length > 1 and array.size]
    return sorted(axes, key=lambda axis: -abs(array.strides[axis]))


def _arrays(value):
    if isinstance(value, tuple | list):
        return [array for item in value for array in _arrays(item)]
    return [value] if isinstance(value, np.ndarray) else []


def sharing(values):
    arrays = _arrays(values)
    return [np.shares_memory(a, b) for k, a in enumerate(arrays) for b in arrays[:k]]
