"""A recurrence has the bits of the plain loop, under every schedule and wherever it is fused."""

import numpy as np
import pytest
from oracle import assert_alike, interpreted, sample, strictly
from plans import normal, plan, virtual

import numfuse as nf
from numfuse.dsl.array.routing import TABLE
from numfuse.dsl.functions.recurrences import linear, recurrence


def stepped(step, starts, x, axis):
    """The meaning of `recurrence`, for a step that takes an element of `x` first."""
    values = [np.broadcast_to(start, x.shape).take(0, axis) for start in starts]
    states = [np.empty_like(x, value.dtype) for value in values]
    for position in range(x.shape[axis]):
        values = step(x.take(position, axis), *values)
        for state, value in zip(states, values, strict=True):
            np.moveaxis(state, axis, 0)[position] = value
    return states


def oscillator(x, axis):
    return stepped(*_oscillator(x, axis), x, axis)


def _oscillator(x, axis):
    def step(x, now, before, is_high):
        return [np.where(is_high | (x > 1), x, now / 2 - before / 4 + x * x), now, now > x]

    return step, [x.max(axis, keepdims=True), x.dtype.type(1), False]


def _compiled_oscillator(x, axis):
    step, starts = _oscillator(x, int(axis))
    return recurrence(lambda *so_far: step(x, *so_far), starts, x, int(axis))


def check(function, *args):
    with strictly():
        got = nf.jit(function)(*args)
    for ours, theirs in zip(got, function(*args), strict=True):
        assert_alike(*(np.array(each, order="C") for each in (ours, theirs)))


SHAPES = [((1003,), 0), ((3, 501), 1), ((500, 33), 1), ((301, 13), 0), ((5, 30, 9), 1), ((40, 3), 1), ((20, 1), 1)]


@pytest.mark.parametrize(("shape", "axis"), SHAPES)
def test_every_step_and_the_last(shape, axis):
    x = normal(*shape, dtype="f4" if axis else "f8")
    check(lambda x: oscillator(x + 1, axis), x)
    check(lambda x: [np.moveaxis(state, axis, 0)[-1] * 2 for state in oscillator(x, axis)], x)


@pytest.mark.parametrize("layout", ["F", "reversed", "stepped", "broadcast"])
def test_layouts(layout):
    check(lambda x: oscillator(x, 1)[:1], sample((37, 45), "f8", layout, exact=False))


def backwards(x):
    return [oscillator(x[:, ::-1], 1)[0][:, ::-1] + x]


def two_passes(x):
    now, before, _ = oscillator(x, 1)
    return [before - now.max(1, keepdims=True)]


def apart(x):
    now, before, is_high = oscillator(np.sqrt(abs(x)), 1)
    return now[:, 1:] - now[:, :-1], before.max(0), is_high.sum(), oscillator(now, 1)[0][:, -1], now[:, 5]


def in_place(x):
    y = x.copy()
    now, before, _ = oscillator(y, 1)
    y[::2] = now[::2]
    return y, before + y


@pytest.mark.parametrize("function", [backwards, two_passes, apart, in_place])
def test_what_follows(function):
    check(function, normal(70, 91))
    with interpreted():
        check(function, normal(4, 7))


def decayed(factor, term, axis):
    (after,) = stepped(lambda step, y: [step.real * y + step.imag], [0.0], factor + 1j * term, axis)
    return np.insert(np.delete(after, -1, axis), 0, 0, axis), after


@pytest.fixture(autouse=True)
def _composites(monkeypatch):
    monkeypatch.setitem(TABLE, oscillator, _compiled_oscillator)
    monkeypatch.setitem(TABLE, decayed, lambda factor, term, axis: linear(factor, term, int(axis)))


@pytest.mark.parametrize(("shape", "axis"), [((40_003,), 0), *SHAPES[1:4]])
def test_steps_that_regroup(shape, axis):
    """These are exact in any grouping."""
    check(lambda x: decayed(np.sign(x), x + 1, axis), sample(shape, "f8"))


def test_a_value_that_regroups_is_the_same_in_every_kernel():
    def function(x):
        _, y = decayed(np.sin(x), x, 1)
        return y / y.sum(0), y.max(1), y.sum(0), y

    scaled, highest, total, y = nf.jit(function)(normal(3, 50_000))
    assert (scaled == y / total).all() and (highest == y.max(1)).all()


def test_lengths_may_change():
    def function(x):
        now, before, _ = oscillator(x, 0)
        return now, before[-1]

    compiled = nf.jit(function)
    for length in (40, 41, 43, 44, 45, 2, 1):
        with strictly():
            assert_alike(compiled(x := normal(length)), function(x))


@pytest.mark.c_backend
def test_the_other_axes_get_lanes_and_threads_and_the_last_state_no_memory():
    found = plan(lambda x: np.stack([state[:, -1] for state in oscillator(x, 1)[:2]], 1), virtual(4000, 500))
    (kernel,) = found.kernels
    assert "block, lane" in kernel.schedule and kernel.schedule.count("recurrence") == 1
    assert not found.temporary_bytes


@pytest.mark.c_backend
def test_heavy_work_around_a_lone_chain_runs_in_lanes():
    kernel = plan(lambda x: np.exp(oscillator(np.sin(x), 0)[0]), virtual(100_000)).kernels[-1]
    assert "lane" in kernel.schedule and "recurrence, exp" in kernel.schedule
