"""Code that is written for CuPy, steps that are left to it, and when a call copies or waits."""

from contextlib import nullcontext
from unittest import mock

import emulator
import numpy as np
import pytest
from oracle import strictly
from plans import normal

import numfuse as nf
from numfuse.backends import planning
from numfuse.dsl.python import entries, regions

cp = emulator.cupy
TRANSFERS = emulator.arrays.TRANSFERS
TABLE = np.linspace(-2, 2, 5)


@pytest.fixture(autouse=True)
def on_the_emulator(emulated):
    with nf.config(backend="auto"):
        yield


def agrees_on_device(function, *args, strict=True, reference=None, calls=2):
    """Gives the transfers of the last call."""
    compiled = nf.jit(function)
    for _ in range(calls):
        ours, theirs = [cp.asarray(x) for x in args], [x.copy() for x in args]
        TRANSFERS.clear()
        with strictly(strict):
            got = compiled(*ours)
        transfers, want = TRANSFERS.copy(), (reference or function)(*theirs)
        results = zip(got, want, strict=True) if isinstance(want, tuple) else [(got, want)] * (want is not None)
        for mine, numpys in (*results, *zip(ours, theirs, strict=True)):
            assert type(mine) is cp.ndarray
            np.testing.assert_allclose(mine.get(), numpys, rtol=1e-11, atol=1e-13, strict=True)
    return transfers


def softmax_in(xp, z):
    e = xp.exp(z - xp.max(z, axis=-1, keepdims=True))
    return e / xp.sum(e, axis=-1, keepdims=True) * xp.sqrt(2.0) + xp.ones(5) * xp.asarray(TABLE)


@pytest.mark.parametrize(
    "function",
    [
        lambda z: softmax_in(cp, z),
        lambda z: softmax_in(cp.get_array_module(1, z * 2), z),
        lambda z: softmax_in(cp, z) if isinstance(z, cp.ndarray) and not isinstance(z, np.ndarray) else None,
        lambda z: softmax_in(cp, z) if type(z.sum()) is cp.ndarray and hasattr(z, "get") else None,
        lambda z: softmax_in(cp, z) if cp.get_array_module(TABLE) is np and type(TABLE[1:]) is np.ndarray else None,
    ],
)
def test_cupys_functions_fuse(function, emulated):
    assert not agrees_on_device(function, normal(7, 5), reference=lambda z: softmax_in(np, z))
    assert len(emulated) == 2  # one for each call


def test_cupys_submodules_and_ufunc_methods():
    def program(xp, x, i):
        xp.add.at(x, i, 1.0)
        return xp.linalg.norm(x)

    arguments = normal(9), np.array([1, 1, 3])
    agrees_on_device(lambda *args: program(cp, *args), *arguments, reference=lambda *args: program(np, *args))


def test_cupys_functions_give_its_arrays_in_a_call_on_numpys():
    made, same = nf.jit(lambda x: (cp.asarray(x * 2) + cp.ones(5), x + 1))(TABLE)
    assert type(made) is cp.ndarray and type(same) is np.ndarray and made.tolist() == [-3, -1, 1, 3, 5]
    copy, _ = nf.jit(lambda x: (cp.asarray(TABLE), x + 1))(made)
    assert type(copy) is cp.ndarray and copy.tolist() == TABLE.tolist()


def overwritten(array, value):
    array[:] = value
    return array + 1


SIDES = {
    "CuPy's range and NumPy's scalar": lambda x: cp.arange(5) * TABLE[0],
    "CuPy's zeros, filled": lambda x: overwritten(cp.zeros(5), TABLE.max()),
    "a copy on the device, filled": lambda x: overwritten(cp.asarray(TABLE), TABLE[0]),
    "a result, filled": lambda x: overwritten(x * 2, TABLE[0]),
    "like a device's array": lambda x: np.zeros_like(x) + TABLE[0],
    "NumPy's result, filled": lambda x: overwritten(TABLE * 2, 1),
    "like NumPy's array": lambda x: np.zeros_like(TABLE),
    "a copy on each side": lambda x: (TABLE.copy(), cp.asarray(TABLE))[0],
}


@pytest.mark.parametrize("function", SIDES.values(), ids=SIDES)
def test_an_array_is_on_the_side_that_made_it(function):
    compiled, x = nf.jit(lambda x: (function(x), x + 1)), cp.asarray(normal(5))
    for _ in range(2):
        got, want = compiled(x)[0], function(x)
        assert type(got) is type(want) and got.tolist() == want.tolist()


def test_work_on_what_has_come_back_stays_on_the_processor(emulated):
    def program(x):
        v = cp.asnumpy(x * 2)
        v = (v - v.min()) / np.ptp(v)
        v = v[v > 0.1] if v.mean() > 0 else v
        return np.setdiff1d(x, v)  # CuPy gets this call, with `v` copied

    compiled = nf.jit(program)
    for x in (np.arange(-512, 513) / 1024, np.arange(-256, 769) / 1024):
        on_device, v = cp.asarray(x), (x - x.min()) / np.ptp(x)
        compiled(on_device)
        emulated.clear()
        TRANSFERS.clear()
        got = compiled(on_device)
        assert TRANSFERS["waits"] == 1 and len(emulated) == 1
        assert got.tolist() == np.setdiff1d(x, v[v > 0.1]).tolist()


def test_numpys_arrays_beside_cupys_keep_their_bounds():
    where = np.array([0, 4])
    compiled, x = nf.jit(lambda x: (TABLE[where], x[where] + 1)), cp.asarray(TABLE)
    assert [each.tolist() for each in compiled(x)] == [[-2, 2], [-1, 3]]
    where[1] = 7
    with pytest.raises(IndexError, match="out of bounds"):
        compiled(x)


def test_cupys_fourier_functions_are_numpys():
    def power(xp, x):
        return np.sum(np.abs(xp.fft.fftshift(xp.fft.rfft(x)) * xp.fft.rfftfreq(len(x))) ** 2)

    reference = nf.config(backend="numpy")(nf.grad(lambda x: power(np, x)))
    agrees_on_device(nf.grad(lambda x: power(cp, x)), normal(40), reference=reference)


def test_explain_shows_the_launches_of_a_call(emulated):
    x = cp.asarray(normal(50, 50))
    for function in (cp.sort, lambda x: cp.exp(cp.fft.rfft(x * 2)), lambda x: cp.ascontiguousarray(x.T)):
        compiled = nf.jit(lambda x, function=function: function(x))
        explained = nf.explain(compiled, x)
        emulated.clear()
        compiled(x)
        assert len(explained.kernels) == len(emulated)


def test_explain_needs_no_device_for_cupys_functions(emulated):
    with nf.config(backend="cuda"):
        explanation = nf.explain(nf.jit(lambda z: softmax_in(cp, z)), normal(7, 5))
    assert len(explanation.kernels) == 1 and not explanation.fallbacks and not emulated


def without_table(x):
    return np.setdiff1d(x, TABLE)


LEFT_TO_CUPY = {
    "a captured operand": lambda x: np.isin(np.round(x), np.arange(80.0)) * np.convolve(np.tile(TABLE, 200), x)[:700],
    "a list": lambda x: np.isin(np.round(x), [float(k) for k in range(70)]),
    "in a helper": lambda x: without_table(x * 2) + 1,
    "a function that CuPy lacks": lambda x: np.insert(x * 2, 1, 5.0) + np.linalg.svdvals(x.reshape(100, 7))[0],
    "a method that its ufunc lacks": lambda x: np.arctan2.reduceat(x, [0, 5], out=x[:2]) * 2,
    "a method": lambda x: x.put((x[:5] > 0) * 1 + cp.get_array_module(x).arange(0, 10, 2), TABLE, "wrap"),
    "a write that it lacks": lambda x: np.arctan2.at(x, [1, 1, 4], 2.0),
}


@pytest.mark.parametrize("function", LEFT_TO_CUPY.values(), ids=LEFT_TO_CUPY)
def test_steps_that_cupy_would_refuse(function):
    with pytest.raises(TypeError):
        function(cp.asarray(normal(700)))
    agrees_on_device(function, normal(700), strict=False)
    is_a_long_sort = "isin" in function.__code__.co_names  # which `strict` allows CuPy to make
    with nf.config(strict=True), nullcontext() if is_a_long_sort else pytest.raises(nf.FallbackError):
        nf.jit(function)(cp.asarray(normal(700)))


def test_a_failed_check_leaves_only_its_own_step_to_cupy():
    def scaled(x, t):
        return np.interp(x * TABLE, t, TABLE) + TABLE

    def in_a_loop(x, t):
        for _ in range(1100):
            x = np.interp(x * TABLE, t, TABLE)
        return x

    for function in (scaled, lambda x, t: scaled(x + TABLE, t) * TABLE, in_a_loop):
        agrees_on_device(function, normal(5), TABLE[[0, 2, 1, 3, 4]], strict=False)


def test_a_wrong_call_raises_numpys_error():
    with pytest.raises(IndexError, match="out of bounds"):
        nf.jit(lambda x: np.insert(x, 99, 1.0))(cp.asarray(TABLE))


def test_a_captured_table_is_copied_only_when_it_changes():
    table = TABLE.copy()
    compiled, x = nf.jit(lambda x: np.interp(x, table, table) + np.convolve(x, [1, 2, 1], "same")), normal(20)
    on_device = cp.asarray(x)
    for change, uploads in ((0, 2), (0, 0), (1, 1), (0, 0)):
        table[-1] += change
        TRANSFERS.clear()
        got = compiled(on_device)
        assert TRANSFERS["uploads"] == uploads
        np.testing.assert_allclose(got.get(), compiled.__wrapped__(x))


def test_indices_wrap_as_in_cupy_and_nothing_waits():
    t, i = normal(6, 6), np.array([0, -1, 7, -8])
    waits = agrees_on_device(
        lambda t, i: t[i, i[::-1]] + t[0][i + 1], t, i, reference=lambda t, i: t[i % 6, i[::-1] % 6] + t[0][(i + 1) % 6]
    )
    assert not waits
    table, keys = np.array([-1, 0, 0, 2, np.nan, np.nan]), np.array([0, np.nan, 5, -3])
    assert not agrees_on_device(lambda t, k: np.searchsorted(t, k) + 9 * np.searchsorted(t, k, "right"), table, keys)


def test_short_sorts_do_not_wait_for_a_look_at_ties():
    x = np.round(normal(50, 6))
    assert not agrees_on_device(np.argsort, x, reference=lambda x: np.argsort(x, stable=True))
    assert not agrees_on_device(lambda x: np.partition(x, 2), x, reference=np.sort)


def test_a_call_waits_only_for_the_warnings_that_cupy_gives():
    x = normal(50, 6)
    x[3, 2] = np.nan
    assert not agrees_on_device(lambda x: (np.nanmean(x, 0), np.nanstd(x, 1), x[x > 0].mean()), x)
    x[3] = np.nan
    with pytest.warns(RuntimeWarning, match="All-NaN"):
        nf.jit(lambda x: np.nanmax(x, 1))(cp.asarray(x))


def test_all_checks_share_one_wait():
    transfers = agrees_on_device(lambda x, t: np.interp(x, t, t) + np.interp(x, t * 2, t), normal(9), TABLE)
    assert transfers == {"waits": 1}
    with nf.config(backend="cuda"):
        for function, checks in ((lambda t, i: t[i] + t[i + 1] * t[-i], 1), (lambda t, i: t[i % 5], 0)):
            TRANSFERS.clear()
            nf.jit(function)(TABLE, np.arange(3))
            assert TRANSFERS["waits"] == 1 + checks  # the result is copied back too


def plans_and_evaluations(call):
    with (
        mock.patch.object(planning, "make_plan", wraps=planning.make_plan) as planned,
        mock.patch.object(entries, "tracing", wraps=entries.tracing) as entered,
        mock.patch.object(regions, "tracing", wraps=regions.tracing) as evaluated,
    ):
        call()
    return planned.call_count, entered.call_count + evaluated.call_count


@pytest.mark.parametrize(
    "function",
    [
        lambda x: softmax_in(np, x)[1:],
        lambda x: np.tanh(x.T @ x).sum(0),
        lambda x: np.tanh(np.tile(x, 80) @ np.tile(x, 80).T),
        lambda x: np.cumsum(x[x[:, 0] > -2], 0),
    ],
    ids=["rows", "a product", "cuBLAS", "a selection"],
)
def test_new_lengths_do_not_plan_again(function):
    compiled = nf.jit(function)

    def call(*lengths):
        for n in lengths:
            x = normal(n, 5)
            np.testing.assert_allclose(compiled(cp.asarray(x)).get(), function(x), rtol=1e-9, atol=1e-11)

    call(100, 105, 110, 115)
    assert plans_and_evaluations(lambda: call(103, 108, 121)) == (0, 0)


def steps_on_rows(a):
    for t in range(1, len(a)):
        a[t] = 0.5 * a[t - 1] + np.tanh(a[t])


def diffuse(u, steps):
    for _ in range(steps):
        u = u + 0.1 * (np.roll(u, 1) - u)
    return u


def smooth(x):
    level = x[0] * 1
    for t in range(len(x)):
        level = level + 0.25 * (x[t] - level)
        x[t] = level
    return level


@pytest.mark.parametrize(
    ("function", "shape"), [(steps_on_rows, (1100, 4)), (lambda u: diffuse(u, 1100), (8,)), (smooth, (1100,))]
)
def test_a_long_loop_is_launches_with_no_planning_between(function, shape, emulated):
    compiled, want, x = nf.jit(function), normal(*shape), cp.asarray(normal(*shape))
    got, last = compiled(x), function(want)
    np.testing.assert_allclose(x.get(), want, atol=1e-13)
    assert last is None or np.allclose(got.get(), last, rtol=1e-12)
    compiled(x)
    emulated.clear()
    TRANSFERS.clear()
    assert plans_and_evaluations(lambda: compiled(x)) == (0, 0)
    assert 1000 < len(emulated) <= 3 * 1100 and not TRANSFERS
