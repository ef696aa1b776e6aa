"""The life of a jit function: long calls, fallbacks, dry runs, its references, threads and pickling."""

import gc
import pickle
import sys
import tracemalloc
import weakref
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import pytest
from oracle import strictly

import numfuse as nf

pytestmark = pytest.mark.usefixtures("no_compiler")


def diffuse(u, steps, dt):
    for step in range(steps):
        u[1:-1] += dt * (u[2:] - 2 * u[1:-1] + u[:-2])
        u[0] = np.sin(step * 0.01) + np.cos(step * dt)
    return u


def leapfrog(u, steps, dt):
    before = u.copy()
    for _ in range(steps):
        for _ in range(7):
            before = before * 0.99
        u, before = before + dt * (np.roll(u, 1) - u), u
    return u


def solving(u, steps, dt):
    for step in range(steps // 10):
        u = np.unwrap(u * dt + u[::-1]) / (step + 1.5)
    return u


@pytest.mark.parametrize("function", [diffuse, leapfrog, solving])
def test_a_long_loop_is_a_few_graphs_and_tapes(function, graphs, misses):
    compiled = nf.jit(function)
    for dt in (0.1, 0.2):
        got, want = compiled(np.arange(40.0), 1500, dt), function(np.arange(40.0), 1500, dt)
        np.testing.assert_array_equal(got, want)
    assert len(misses) <= 12
    assert len(graphs) <= (20 if function is solving else 6)


def stateful(x, state):
    for step in range(40):
        y = x * state.rate + np.roll(x, step % 3)[::-1]
        y[y > 3] -= 4
        x[1:] = np.clip(y[:-1] - x.max(), -5, 5)
        state.table[step % 2] = x[np.argmin(y)] + step * 0.5
        x, state.other = state.other, x
        state.rate = -state.rate
    return x, state.table


def test_a_loop_that_changes_the_state_of_an_object():
    compiled = nf.jit(stateful)
    for rate in (1.0, 0.5):
        ours, theirs = (SimpleNamespace(rate=rate, table=[0, 0], other=np.ones(7)) for _ in range(2))
        with strictly():
            got = compiled(np.arange(7.0), ours)
        np.testing.assert_equal((got, vars(ours)), (stateful(np.arange(7.0), theirs), vars(theirs)))


def test_a_loop_whose_exponent_changes():
    def program(x, p):
        total = 0 * x
        for _ in range(1500):
            total = total + x * p + x**p
            p = (p + 0.5) % 3.5
        return total

    x = np.arange(4.0) ** 2
    np.testing.assert_array_equal(nf.jit(program)(x, 0.5), program(x, 0.5))


def test_memory_does_not_grow_with_the_step_count():
    def program(u, steps):
        for _ in range(steps):
            u = np.unwrap(u * 0.5)
        return u

    compiled, u = nf.jit(program), np.ones(20_000)
    tracemalloc.start()
    compiled(u, 150), compiled(u, 150)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 12 * u.nbytes


def by_elements(x):
    total = 0.0
    for k in range(len(x)):
        x[k] = total = total * 0.5 + x[k]
    return total


def by_numbers(x, rate=0.5):
    total = 0.0
    for k in range(20_000):
        total = total * rate + k
    return total


def until_small(x):
    while x.max() > 1e-30:
        x = x * 0.5
    return x


@pytest.mark.parametrize("function", [by_elements, by_numbers, until_small])
@pytest.mark.c_backend
def test_code_that_cannot_gain_is_left_to_numpy(function, graphs, misses):
    compiled = nf.jit(function)
    for _ in range(3):
        np.testing.assert_array_equal(compiled(np.arange(1500.0)), function(np.arange(1500.0)))
    assert len(misses) <= 8
    assert graphs == []


@pytest.mark.parametrize(
    "acts", ["not", "on a list", "on an attribute", "on a generator", "in a foreign call", "finally"]
)
def test_a_call_that_is_left_to_cpython_acts_once(acts):
    def program(x, state):
        if acts == "on a list":
            state.log.append(1)
        elif acts == "on an attribute":
            state.count += 1
        elif acts == "on a generator":
            x[0] = state.rng.random()
        elif acts == "in a foreign call":
            state.log.insert(0, 1)
        return guarded(x, state) if acts == "finally" else by_elements(x)

    def guarded(x, state):
        try:
            return by_elements(x)
        finally:
            state.log.insert(0, 1)

    def outcome(function):
        x, state = np.arange(3000.0), SimpleNamespace(log=[], count=0, rng=np.random.default_rng(0))
        return function(x, state), x, state.log, state.count

    np.testing.assert_equal(outcome(nf.jit(program)), outcome(program))


def test_values_that_keep_failing_guards_stop_being_guarded(misses):
    row, x = nf.jit(lambda x, k: x[k] * 2), np.arange(200.0)
    assert [row(x, k) for k in range(200)] == list(x * 2)
    assert len(misses) < 40


def test_a_list_of_changing_length_is_soon_stacked_by_numpy(graphs):
    stacked = nf.jit(lambda rows: np.tanh(np.stack(rows)) * 2)
    for count in range(5, 20):
        rows = list(np.arange(count * 3.0).reshape(count, 3))
        np.testing.assert_allclose(stacked(rows), stacked.__wrapped__(rows))
    assert len(graphs) == 1


def test_work_that_only_gives_a_length_is_worth_a_region():
    def function(x):
        print(end="")
        count = len(x[np.exp(x) > 2])
        print(end="")
        return count

    compiled, x = nf.jit(function), np.linspace(0, 1, 100_000)
    assert [compiled(x), compiled(2 * x)] == [function(x), function(2 * x)]
    assert any(record.trail.works and record.tally[0] == 2 for record in compiled._journal.records.values())


def test_large_work_around_a_branch_is_still_fused(graphs, misses):
    compiled, x = nf.jit(lambda x: x * 2 + 1 if (x * x).sum() else x), np.ones(1_000_000)
    for _ in range(3):
        assert (compiled(x) == 3).all()
    assert (len(misses), len(graphs)) == (2, 2)


def test_fallbacks_name_the_function_and_the_line():
    def library(x):
        return np.unwrap(x * 2) + 1

    def forcing(x):
        y = np.unwrap(x)
        return np.unique(y)

    x, line = np.arange(40_000.0), library.__code__.co_firstlineno + 1
    report = nf.explain(nf.jit(library), x)
    assert (len(report.plans), *map(str, report.fallbacks)) == (2, f"numpy.unwrap at {__file__}:{line}")
    fallbacks = nf.explain(forcing, x=x).fallbacks
    assert [(f.function, f.line - line) for f in fallbacks] == [("numpy.unwrap", 3), ("numpy.unique", 4)]
    compiled = nf.jit(library)
    compiled(x)
    with pytest.raises(nf.FallbackError, match=rf"numpy\.unwrap at .*:{line}"), nf.config(strict=True):
        compiled(x)


def test_a_dry_run_changes_nothing(graphs):
    captured, count = np.ones(6), 0

    def program(x, state, log, rng):
        nonlocal count
        count += 1
        x += 1
        captured[:2] = x.sum()
        x.partition([0, 1])
        state.u[0] = 9
        state.t += 1
        log.append(x)
        rng.random(out=captured)
        state.__dict__["u"][1] = 9
        x *= 2

    x, log, rng = -np.arange(8.0)[::2], [], np.random.default_rng(0)
    state = SimpleNamespace(u=np.zeros(6)[::2], t=0)
    assert nf.explain(nf.jit(program, strict=True), x, state, log, rng).plans
    assert (x.tolist(), captured.sum(), count, log, graphs) == ([0, -2, -4, -6], 6, 0, [], [])
    assert (state.u.sum(), state.t, rng.random()) == (0, 0, np.random.default_rng(0).random())


class Holder:
    def scaled(self, y):
        return self.u * y


@pytest.mark.parametrize("branches", [False, True])
def test_no_argument_is_kept(branches):
    def program(x, holder, table, function):
        holder.v = function(x) + table["w"]
        return holder.scaled(x) * (bool(x[0]) if branches else 1)

    compiled = nf.jit(program)
    gc.disable()
    try:
        for _ in range(2):
            x, holder, w, captured = np.ones(3), Holder(), np.ones(3), np.ones(3)
            holder.u = np.ones(3)
            result = compiled(x, holder, {"w": w}, lambda y, captured=captured: y * captured)
            watched = [weakref.ref(value) for value in (x, holder, holder.u, holder.v, w, captured, result)]
            del x, holder, w, captured, result
            assert [ref() for ref in watched] == [None] * len(watched)
    finally:
        gc.enable()


def test_a_warm_call_leaks_no_reference():
    compiled, x, k = nf.jit(lambda x, k: (x, x[1:] * k, k)), np.ones(3), 1.5
    compiled(x, k=k)
    before = sys.getrefcount(x), sys.getrefcount(k)
    for _ in range(100):
        compiled(x, k=k)
    assert (sys.getrefcount(x), sys.getrefcount(k)) == before


def test_threads_share_one_function():
    compiled = nf.jit(lambda x, k: np.sort_complex(x * k) + np.zeros(len(x)))

    def work(seed):
        with nf.config(threads=1 + seed % 3):
            return all((compiled(np.arange(n), seed) == np.arange(n) * seed).all() for n in [*range(1, 20)] * 3)

    with ThreadPoolExecutor(8) as pool:
        assert all(pool.map(work, range(16)))


@nf.jit
def doubled(x):
    """Twice `x`."""
    return x * 2


def test_it_still_looks_like_the_function():
    assert (doubled.__name__, doubled.__doc__, nf.jit(doubled)) == ("doubled", "Twice `x`.", doubled)
    assert pickle.loads(pickle.dumps(doubled)) is doubled
    assert pickle.loads(pickle.dumps(nf.jit(until_small)))(np.ones(1)) < 1e-30
    with pytest.raises(TypeError, match=r"doubled\(\) missing 1 required"):
        doubled()
    with pytest.raises(TypeError, match="jit takes a function, not int"):
        nf.jit(3)


def test_cloudpickle_ships_a_function_of_main(run_python, tmp_path):
    run_python("""
        import cloudpickle
        GAIN = 3

        @nf.jit
        def scaled(x):
            return x * GAIN

        open("function", "wb").write(cloudpickle.dumps(scaled))
    """)
    assert pickle.loads((tmp_path / "function").read_bytes())(np.ones(2)).tolist() == [3, 3]


def test_the_numpy_backend_and_generators_are_not_evaluated(misses):
    with nf.config(backend="numpy"):
        assert nf.jit(lambda x: type(x + 1))(np.ones(2)) is np.ndarray
    assert list(nf.jit(lambda x: (yield from x * 2))(np.ones(2))) == [2, 2]
    assert misses == []
