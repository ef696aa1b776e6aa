"""Long loops, which CPython runs with their bodies as regions."""

import itertools
from types import SimpleNamespace

import numpy as np
import pytest
from oracle import agree, assert_alike

import numfuse as nf
from numfuse.dsl.python.sites import PATIENCE
from numfuse.kernels.ir.graph import Matmul, walk

pytestmark = pytest.mark.usefixtures("no_compiler")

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
        return {"u": np.unwrap(state["u"] * 3 % 11 + s.v), "top": float(state["u"].max()) + state["top"]}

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


def state():
    return SimpleNamespace(rate=0.25, v=np.arange(12.0), ticks=[]), np.arange(12.0) ** 2 % 7


@pytest.mark.parametrize("function", [taking_turns, in_attributes, by_a_stable_step, in_place])
def test_a_counted_loop_is_not_evaluated_at_each_step(function, misses):
    assert agree(function, state, strict=function is not in_attributes)
    assert len(misses) <= 12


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
    assert agree(function, state, strict=False)
    assert agree(function, state)


def recording(s, u):
    source, rows, probe = np.arange(STEPS) * s.rate, np.zeros((STEPS + 1, 12)), np.empty((2, STEPS))
    for step in range(STEPS):
        u[3] += source[-1 - step]
        rows[step + 1] = (rows[step] + u) % 5
        probe[1, step] = u.sum()
    return rows, probe[1]


def test_offsets_that_move_at_each_step_stop_making_graphs(graphs):
    assert agree(recording, state)
    assert len(graphs) <= 4 * PATIENCE


def test_offsets_that_move_at_each_call_stop_making_graphs(graphs):
    batch, x = nf.jit(lambda x, k: x[k : k + 20] * 2), np.arange(100.0)
    for k in range(80):
        assert_alike(batch(x, k), x[k : k + 20] * 2)
    assert len(graphs) <= PATIENCE


def test_steps_whose_shapes_change():
    def program(x):
        for k in range(1, len(x)):
            x[:k] += x[k]
        return x

    for strict in (False, True):
        assert agree(program, lambda: (np.ones(400, int),), strict=strict)


def test_many_layers_with_products_share_one_plan(graphs):
    def layers(x, weights):
        for w in weights:
            x = x + np.tanh(x @ w)
            for _ in range(3):
                x = (x - x.mean(1, keepdims=True)) / np.sqrt(x.var(1, keepdims=True) + 1e-5)
        return x

    compiled, rng = nf.jit(layers), np.random.default_rng(0)
    for _ in range(3):
        x, weights = rng.random((100, 64)), list(rng.random((20, 64, 64)) / 64)
        np.testing.assert_allclose(compiled(x, weights), layers(x, weights), atol=1e-9)
    products = [sum(type(node) is Matmul for node in walk(graph.roots)) for graph in graphs]
    assert max(products) == 1
