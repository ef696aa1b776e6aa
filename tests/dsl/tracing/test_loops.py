"""Long loops: laps that are run again without tracing, offsets that move, and calls that agree to the bit."""

import copy
import itertools
from types import SimpleNamespace

import numpy as np
import pytest

import numfuse as nf
from numfuse.dsl.tracing import engine
from numfuse.dsl.tracing.trace import Trace

COUNT = 0
STEPS = 1003


def in_place(s, u):
    for _ in range(STEPS):
        s.ticks.append(None)
        u[1:-1] += s.rate * (u[2:] - 2 * u[1:-1] + u[:-2])


def taking_turns(s, u):
    a, b, c = u, u * 2, np.zeros_like(u)
    kept = b
    for _ in range(STEPS):
        c[...] = (a + b[::-1]) % 7
        a, b, c = b, c, a
    return a, b, c, kept


def in_attributes(s, u):
    def step(state):
        return {"u": np.sort(state["u"] * 3 % 11 + s.v), "top": float(state["u"].max()) + state["top"]}

    state = {"u": u, "top": 0.5}
    for _ in range(STEPS):
        state = step(state)
        s.v = s.v[::-1] + 1
    return state


def nested(s, u):
    for _ in range(50):
        for _ in range(200):
            u = (u + np.roll(u, 1)) % 13
        u = u * s.rate
    return u


def by_a_stable_step(s, u):
    t = np.float64(0)
    for _ in range(STEPS):
        dt = min(s.rate, 1 / np.abs(u).max())
        u, t = u - 0.01 * dt * u, t + dt
    return u, t


@pytest.fixture
def flushes(monkeypatch):
    found, runner = [], engine.Engine.runner
    monkeypatch.setattr(engine.Engine, "runner", lambda *args: found.append(args[1]) or runner(*args))
    return found


def agree(function):
    compiled = nf.jit(function)
    for rate in (0.25, 0.125):
        theirs = SimpleNamespace(rate=rate, v=np.arange(12.0), ticks=[]), np.arange(12.0) ** 2 % 7
        ours = copy.deepcopy(theirs)
        got, want = compiled(*ours), function(*theirs)
        np.testing.assert_equal((got, vars(ours[0]), ours[1]), (want, vars(theirs[0]), theirs[1]))


@pytest.mark.parametrize("function", [taking_turns, in_attributes, by_a_stable_step, in_place])
def test_most_of_a_counted_loop_is_not_traced(function, traces, monkeypatch):
    counts, finish = [], Trace.finish
    monkeypatch.setattr(Trace, "finish", lambda trace: counts.append(trace.count_operations()) or finish(trace))
    agree(function)
    assert len(traces) == 1
    assert counts[0] < STEPS


def with_a_count(s, u):
    n = 0
    for _ in range(STEPS):
        n = n + 1
        u = u + (n == 900)
    return u


def with_a_global_count(s, u):
    global COUNT
    COUNT = 0
    for _ in range(STEPS):
        COUNT += 1
        u = u + 1
    return u * COUNT


def with_an_iterator(s, u):
    numbers = itertools.count()
    for _ in range(STEPS):
        u = u + (next(numbers) > 900)
    return u


def with_a_closure(s, u):
    def counter(n=0):
        def tick():
            nonlocal n
            n += 1
            return n > 900

        return tick

    tick = counter()
    for _ in range(STEPS):
        u = u + tick()
    return u


def with_a_history(s, u):
    history = []
    for _ in range(STEPS):
        u = (u * 2 + 1) % 17
        history.append(u)
    return np.array(history), [u + 1 for _ in range(1) for _ in range(STEPS)]


def with_a_read_counter(s, u):
    for step in range(STEPS):  # noqa: B007
        u = u + 1
    return u * step


def with_five_buffers(s, u):
    buffers = [u + k for k in range(5)]
    first = buffers[0]
    for _ in range(STEPS):
        buffers[0][...] = (buffers[1] + buffers[3]) % 7
        buffers.append(buffers.pop(0))
    return buffers, first


@pytest.mark.parametrize(
    "function",
    [
        nested,
        with_a_count,
        with_a_global_count,
        with_an_iterator,
        with_a_closure,
        with_a_history,
        with_a_read_counter,
        with_five_buffers,
    ],
)
def test_steps_that_differ_are_not_taken_for_the_same(function):
    agree(function)


def recording(s, u):
    source, rows, probe = np.arange(STEPS) * s.rate, np.zeros((STEPS + 1, 12)), np.empty((2, STEPS))
    for step in range(STEPS):
        u[3] += source[-1 - step]
        rows[step + 1] = (rows[step] + u) % 5
        probe[1, step] = u.sum()
    return rows, probe[1]


def test_steps_whose_offsets_move_share_a_graph(flushes, traces):
    agree(recording)
    assert len(traces) == 1
    assert len(set(flushes)) <= 5 < len(flushes)


def test_calls_whose_offsets_move_share_a_graph(flushes):
    batch, x = nf.jit(lambda x, k: x[k : k + 20] * 2), np.arange(100.0)
    for k in range(20):
        np.testing.assert_array_equal(batch(x, k), x[k : k + 20] * 2)
    assert len(set(flushes)) == 4


@pytest.mark.parametrize("steps", [400, 700])
def test_a_graph_that_will_be_replayed_is_never_interpreted(steps, monkeypatch, traces):
    def program(x):
        for k in range(1, steps):
            x[:k] += x[k]
        return x

    monkeypatch.setattr(engine, "interpret", None)
    compiled = nf.jit(program)
    for _ in range(2):
        np.testing.assert_array_equal(compiled(np.ones(steps, int)), program(np.ones(steps, int)))
    assert len(traces) == 1
