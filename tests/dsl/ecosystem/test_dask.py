"""Each function must give on Dask arrays what it gives without numfuse, and compute nothing itself."""

import dask
import dask.array as da
import numpy as np
import pytest
from oracle import assert_alike, interpreted

import numfuse as nf
from numfuse.dsl.ecosystem import blocks, partials
from numfuse.dsl.python.sites import PATIENCE

RNG = np.random.default_rng(0)
X, Y, V = RNG.normal(size=(12, 8)), RNG.normal(size=(12, 8)).astype("f4"), RNG.integers(1, 9, 8)


@pytest.fixture(autouse=True)
def _small_arrays_are_fused(monkeypatch):
    monkeypatch.setattr("numfuse.dsl.ecosystem.dask.FEWEST", 0)


def arrays():
    return da.from_array(X, (5, 8)), da.from_array(Y, (4, 3)), da.from_array(V, 8)


def refuse(*args, **kwargs):
    raise AssertionError("something was computed")


def kernels_in(array):
    return sum(name.startswith("numfuse") for name in array.dask.layers)


def agree_lazily(function, args=None):
    with dask.config.set(scheduler=refuse):
        ours, theirs = nf.jit(function)(*(args or arrays())), function(*(args or arrays()))
    with interpreted():
        assert_alike(ours, theirs, rtol=1e-6)
    return ours


def softmax(x):
    e = np.exp(x - x.max(axis=-1, keepdims=True))
    return e / np.sum(e, axis=-1, keepdims=True)


@pytest.mark.parametrize(
    ("function", "kernels"),
    [
        (lambda x, y, v: 2 * x + np.sin(y) * v - 1, 1),
        (lambda x, y, v: da.where(y > 0, da.exp(y), np.clip(x, 0, 1)).astype("f4") * 0.5 + nf.erf(y), 1),
        (lambda x, y, v: np.arange(8) * x + (V + 1) // v + np.float32(2) ** y, 1),
        (lambda x, y, v: softmax(x), 1),
        (lambda x, y, v: softmax(x) + y, 3),
        (lambda x, y, v: softmax(y), 3),
        (lambda x, y, v: (x * y).sum(), 1),
        (lambda x, y, v: (x.T + y.transpose(1, 0))[:, None] * v[..., None, None], 1),
        (lambda x, y, v: (x[1:] - x[:-1]) * y[1:], 1),
        (lambda x, y, v: np.sum(np.sum((x[:, None] - x) ** 2, axis=-1)[:, :, None] * x, axis=1), 1),
        (lambda x, y, v: np.argmin(abs(x - v), axis=1), 1),
        (lambda x, y, v: (x - x.mean(0)) / x.std(0), 3),
        (lambda x, y, v: (x * 2).T[1:] @ (y + 1), 2),
        (lambda x, y, v: np.cumsum(x * y, axis=0) * 2 + 1, 2),
    ],
)
def test_steps_are_fused(function, kernels):
    assert kernels_in(agree_lazily(function)) == kernels


def test_only_large_arrays_are_fused(monkeypatch, misses):
    monkeypatch.setattr("numfuse.dsl.ecosystem.dask.FEWEST", 1000)
    function = nf.jit(lambda x, row: np.sin(row * x) * x + 1)
    row, small, large = da.ones(8), da.ones((12, 8)), da.ones((200, 8))
    for _ in range(PATIENCE + 1):
        assert [kernels_in(function(x, row)) for x in (large, small)] == [1, 0]
    evaluations = len(misses)
    assert np.allclose(function(small * 2, row).compute(), 2 * np.sin(2) + 1) and len(misses) == evaluations


@pytest.mark.parametrize("name", partials.REDUCTIONS)
def test_reductions(name):
    reduce = getattr(np, name)

    def function(x, y, v):
        whole = reduce(x + 1), reduce(v * 2), reduce(v.rechunk(3) % 3), reduce(x > 0, 0)
        return *whole, reduce(y * 2, 0), reduce(-x, axis=-1), reduce(y * x, axis=1, keepdims=True)

    agree_lazily(function)


def test_variances_are_stable_and_take_ddof():
    agree_lazily(lambda x, y, v: ((x + 1e8).var(axis=(0, 1), ddof=1), y.std(1, ddof=2)))
    agree_lazily(lambda x: np.std(x * 2), [da.from_array(RNG.normal(size=(9, 9)), 1)])


def assign(x, y, v):
    x = x.copy()
    before, changed = x + 1, x * 2
    x[0] = 0
    changed[changed > 0] = 1
    changed += 1
    return before, x + 1, changed


@pytest.mark.parametrize(
    "function",
    [
        lambda x, y, v: ((x * 2)[x > 0] + 1, x[:0] * 2, (x + 1).rechunk(2) * x.shape[0], np.sum(x, dtype="f4")),
        lambda x, y, v: (x[:, None] * y[None], x.sum() + y, x[0, 0] * 2, np.nanmean(x * 2), x + [1] * 8, *divmod(v, 2)),
        lambda x, y, v: (da.ma.masked_less(x, 0) * 2).sum(0),
        assign,
    ],
)
def test_the_rest_is_dasks_own(function):
    agree_lazily(function)


def test_loops_do_not_repeat_their_steps():
    def relax(x, y, v):
        for _ in range(12):
            x = x * 0.9 + 1
            total = x.sum()
        for _ in range(blocks.LONGEST_RUN):
            v = v + 1
        return total, v + 1

    total, v = agree_lazily(relax)
    assert 1 < kernels_in(total) <= 12
    assert kernels_in(v) == 2


def test_a_later_call_sees_new_numbers_and_arrays():
    x, y, a = nf.args("x", "y", "a")
    spec, (p, q, _) = nf.elementwise(a * x + y), arrays()
    for args, expected in [((p, q, 2.0), 2 * X + Y), ((p, q, 3.0), 3 * X + Y), ((p, Y + 1, 3.0), 3 * X + (Y + 1))]:
        np.testing.assert_array_equal(spec(*args).compute(), expected)


def test_numbers_that_keep_changing_stay_fused():
    compiled, x = nf.jit(lambda x, k: np.sin(x * k) + k), arrays()[0]
    assert [kernels_in(compiled(x, k / 2)) for k in range(30)] == [1] * 30


def test_kernels_leave_the_cores_to_dask(monkeypatch):
    threads = []
    monkeypatch.setattr(blocks, "_spec", lambda _: lambda block: threads.append(nf.config.threads) or block)
    nf.jit(lambda x: x + 1)(arrays()[0]).compute()
    assert threads == [1, 1, 1]


def test_a_foreign_call_leaves_numpys_functions_as_they_are():
    before = dict(vars(np.unique))
    nf.jit(lambda x: np.unique(x) * 2)(arrays()[2])
    assert all(value is before[name] for name, value in vars(np.unique).items())


def test_explain_computes_nothing():
    computed = []
    with dask.config.set(scheduler=lambda *graph, **options: computed.append(graph)):
        found = nf.explain(lambda x: (np.asarray(x * 2), (x + 1).compute(), float(x.sum())), arrays()[0])
    assert [fallback.function for fallback in found.fallbacks] == ["numpy.asarray", "Array.compute"]
    assert not computed


@pytest.mark.skipif(not hasattr(da, "array_expr_enabled"), reason="this Dask has no query planning for arrays")
def test_with_query_planning_dask_does_the_work(run_python):
    script = """
    import dask.array as da
    def function(x, v):
        y = (x * 2 + da.exp(v))[1:]
        return y, y.sum(), (y - y.mean(axis=0)).T, np.sin(x) + np.arange(8.0), x.rechunk(3)[:, 2] * 3
    args = da.from_array(np.arange(96.0).reshape(12, 8), (5, 8)), da.ones(8, chunks=8)
    x, v = nf.args("x", "v")
    ours, theirs = (*nf.jit(function)(*args), nf.elementwise(x * v + 1)(*args)), (*function(*args), args[0] + 1)
    for one, other in zip(ours, theirs, strict=True):
        assert type(one) is type(other) is da.Array
        np.testing.assert_array_equal(one.compute(), other.compute())
    print(da.array_expr_enabled())
    """
    assert run_python(script, DASK_ARRAY__QUERY_PLANNING=True) == "True"
