"""Draws inside kernels have NumPy's bits, and leave the generator in NumPy's state."""

import threading
from unittest import mock

import numpy as np
import pytest
from oracle import assert_alike, interpreted, strictly, table
from plans import plan
from scipy.signal import lfilter

import numfuse as nf
from numfuse.kernels.ir import pcg64

pytestmark = pytest.mark.c_backend

N = 70_001


def same_stream(function, *calls, strict=True):
    """Each of `calls` has the arguments after the generator. Returns the compiled function."""
    compiled, ours, theirs = nf.jit(function), np.random.default_rng(7), np.random.default_rng(7)
    for args in calls or [()] * 3:
        copies = [arg.copy("K") if isinstance(arg, np.ndarray) else arg for arg in args]
        try:
            want = function(theirs, *copies)
        except (ValueError, TypeError, OverflowError, IndexError) as error:
            with pytest.raises(type(error)) as raised:
                compiled(ours, *args)
            assert str(raised.value) == str(error)
        else:
            with strictly(strict), mock.patch.object(pcg64, "set_state", wraps=pcg64.set_state) as moved:
                assert_alike(compiled(ours, *args), want)
            assert moved.called or not strict
        assert_alike([x for x in args if isinstance(x, np.ndarray)], [x for x in copies if isinstance(x, np.ndarray)])
        np.testing.assert_equal(ours.bit_generator.state, theirs.bit_generator.state)
    return compiled


def darts(rng, n):
    x, y = rng.random(n), rng.random(n)
    return 4 * np.mean(x * x + y * y < 1)


def singles_between_doubles(rng):
    return rng.random(N, np.float32), rng.random(N), rng.random((3, 7), "f4"), rng.random(1, "f4"), rng.random(3, "f4")


def columns(rng):
    points = rng.random((N, 3))
    return points[:, 0] * points[:, 1] - points[:, 2]


def walks(rng):
    return np.cumsum(rng.uniform(-1, 1, (300, 251)), axis=1).max(1)


def rejected(rng):
    x = rng.uniform(-1, 1, N)
    kept = x[rng.random(N) < 1 - x * x]
    return kept + rng.random(len(kept))


@nf.jit
def nested(rng, x):
    return x + rng.random(N)


@table({
    "plain": lambda rng: rng.random(N),
    "singles between doubles": singles_between_doubles,
    "columns": columns,
    "walks": walks,
    "backwards and across": lambda rng: rng.random((301, 67))[::-1, ::-2].T * np.ones((34, 301)),
    "singles backwards": lambda rng: rng.random((301, 67), "f4")[::-3, ::-1] + 1,
    "far along": lambda rng: rng.random((2100, 1000))[-1] * 2,
    "in a nested function": lambda rng: nested(rng, np.arange(N)) + nested(rng, 1),
    "joined": lambda rng: np.concatenate([rng.random(N), rng.uniform(size=N)]) * 2,
    "reshaped": lambda rng: (rng.random(60_000).reshape(-1, 6).max(1), rng.random((301, 67), "f4").ravel()[3:] + 1),
    "counted": lambda rng: np.histogram(rng.uniform(-1, 1, N), 20, (-1, 1))[0],
    "searched": lambda rng: ((rng.random(N) < 1e-4).argmax(), np.searchsorted(np.arange(9) / 9, rng.random(N))),
    "filtered": lambda rng: lfilter([1.0], [1.0, -0.9], rng.random((40, 500))),
    "rejected": rejected,
    "picked": lambda rng: rng.random(N)[np.arange(100) ** 2],
    "stored positions": lambda rng: (np.arange(N + 2), rng.random(N), rng.random(N, "f4")),
})  # fmt: skip
def test_kernels(function):
    same_stream(function)


def test_a_draw_is_never_stored_and_new_sizes_need_no_new_kernel():
    same_stream(darts, *[(n,) for n in (N, N + 1, N + 2, N + 3, N + 40, 9000)])
    assert plan(darts, np.random.default_rng(0), 2_000_000).temporary_bytes < 10_000


def test_a_loop_with_large_draws_runs_kernels():
    def walk(rng, n):
        x = np.zeros(n)
        for _ in range(300):
            x += rng.uniform(-1, 1, n)
        return x

    same_stream(walk, (20_000,))


@pytest.mark.parametrize("threads", [1, 3])
def test_more_numbers_than_32_bits_count(threads):
    ours, theirs = np.random.default_rng(1), np.random.default_rng(1)
    last = nf.jit(lambda rng: rng.random(2**38 + 5)[-N:] * 1, threads=threads)(ours)
    theirs.bit_generator.advance(2**38 + 5 - N)
    assert (last == theirs.random(N)).all() and ours.random() == theirs.random()


def fill(rng, out, size=None, dtype=np.float64):
    return rng.random(size, dtype, out) is out


def uniform(rng, low, high, size):
    return rng.uniform(low, high, size=size)


def then_another_kind(rng):
    a = rng.random(9, "f4")
    return a, rng.integers(0, 9, 3, "i4"), rng.random(4, "f4"), rng.normal(size=2), rng.random(), rng.random(5)


def state_in_between(rng):
    first, state = rng.random(5), rng.bit_generator.state
    second = rng.random(5)
    rng.bit_generator.state = state
    return first, second, rng.random(5)


def picks(rng, x, k):
    x += rng.random(len(x))
    return x[k] * rng.random(len(k))


@pytest.fixture
def few(monkeypatch):
    """Even a few numbers are drawn by a graph, which is interpreted."""
    monkeypatch.setattr("numfuse.dsl.python.draws.FEWEST", 0)
    monkeypatch.setattr("numfuse.dsl.python.regions.FEWEST_OPERATIONS", 1)
    with interpreted():
        yield


def test_sizes_and_dtypes(few):
    def draw(rng, size, dtype):
        return rng.random(size, dtype)

    for dtype in ("f4", float):
        for sizes in ([1, 0, 1, 0, 2], [3, 5, 7, 8, 9, 10, 11], [(), (2, 0), [2, 3], np.int64(5)]):
            same_stream(draw, *[(size, dtype) for size in sizes])
    same_stream(
        draw, (-1, "f8"), (2.5, "f8"), (3, "f2"), (3, ">f8"), (3, int), (None, "f4"), (True, "f8"), strict=False
    )


def test_out(few):
    square = np.zeros((4, 5))
    same_stream(fill, (square,), (square.T,), (square, (4, 5)), (np.zeros(3, "f4"), None, "f4"), (np.zeros(()),))
    same_stream(fill, (square, 20), (square, None, "f4"), (square.astype(">f8"),), ([0.0],), strict=False)
    same_stream(lambda rng, x: rng.random(out=x[:, ::2]), (square,), strict=False)
    same_stream(lambda rng, x: rng.random(out=np.broadcast_to(x, x.shape)), (square,), strict=False)


def test_uniform(few):
    row, column = np.array([0.5, 1, 3]), np.array([[4], [7]], "i1")
    fine = [(0.1, 0.8, 50), (-3, 7, (2, 3)), (np.float32(0.1), 2, 4), (2, 2, 3), (True, 2.5, ()), (row, 3, None)]
    fine += [(row, column, None), (row.astype("f4"), column, (5, 2, 3)), ([0, 1], 2, 2), (np.array(1.0), 2, 3)]
    same_stream(uniform, *fine, (np.zeros((3, 4)).T, 1, None), (row[:0], 1, None))
    wrong = [(0.8, 0.1, 50), (0.1, np.inf, 50), (-1e308, 1e308, 50), (np.nan, 1.0, 50), (0.0, -0.0, 50), (1j, 2, 3)]
    wrong += [(row, 2, None), (row, np.inf, None), (row, 5, 4), (row, column, 3), (row * 1j, 5, 3), (row, 2, (0, 3))]
    same_stream(uniform, *fine, *wrong, (0, 1, None), (np.array(1.0), 2, None), strict=False)


@table({"another kind": then_another_kind, "state": state_in_between})
def test_what_numpy_does_in_between_sees_the_state(function, few):
    same_stream(function, strict=False)


def test_a_failed_check_draws_nothing_twice(few):
    same_stream(picks, *[(np.zeros(6), np.array([1, k])) for k in (2, 9, 3)])


def test_each_step_of_a_differentiated_loop_has_its_own_numbers(few):
    def loss(x, rng):
        return sum(np.sum(x * rng.random(len(x))) for _ in range(3))

    ours, theirs = np.random.default_rng(1), np.random.default_rng(1)
    for _ in range(2):
        np.testing.assert_allclose(nf.grad(loss)(np.ones(7), ours), theirs.random((3, 7)).sum(0))


def test_generators_that_are_sometimes_one(few):
    def both(a, b):
        return a.random(5), b.random(5), a.random(5)

    def pairs():
        a, b = np.random.default_rng(1), np.random.default_rng(2)
        return [(a, b), (a, a), (b, np.random.Generator(b.bit_generator)), (b, a), (a, a)]

    for order in (slice(None), slice(1, None)):
        compiled = nf.jit(both, strict=True)
        for ours, theirs in zip(pairs()[order], pairs()[order], strict=True):
            assert_alike(compiled(*ours), both(*theirs))


def test_a_bound_method_and_an_unused_draw(few):
    ours, theirs = np.random.default_rng(1), np.random.default_rng(1)
    compiled = nf.jit(lambda draw: (draw(4), draw(6) + 1)[1], strict=True)
    for _ in range(2):
        assert_alike(compiled(ours.random), compiled.__wrapped__(theirs.random))


@pytest.mark.parametrize("kind", ["PCG64DXSM", "MT19937", "Philox"])
def test_other_bit_generators_are_left_to_numpy(kind):
    compiled = same_stream(darts, (N,))
    ours, theirs = (np.random.Generator(getattr(np.random, kind)(1)) for _ in range(2))
    assert compiled(ours, N) == darts(theirs, N)
    with pytest.raises(nf.FallbackError, match="random"), nf.config(strict=True):
        compiled(ours, N)


def test_threads_that_share_a_generator_get_different_parts_of_its_stream():
    compiled, rng, firsts = nf.jit(lambda rng: rng.random(N)), np.random.default_rng(3), []
    compiled(np.random.default_rng(0))
    threads = [threading.Thread(target=lambda: firsts.extend(compiled(rng)[0] for _ in range(20))) for _ in range(4)]
    with rng.bit_generator.lock:
        for thread in threads:
            thread.start()
        threads[0].join(0.05)
        assert not firsts
    for thread in threads:
        thread.join()
    assert sorted(firsts) == sorted(np.random.default_rng(3).random((80, N))[:, 0])
