"""A stencil's loop goes several steps at a time, and means what the plain loop means."""

import signal
from types import SimpleNamespace
from unittest import mock

import numpy as np
import pytest
from oracle import agree, assert_alike, interpreted, table

import numfuse as nf
from numfuse.dsl.python import time_loops

pytestmark = pytest.mark.c_backend

SHAPE = (330, 310)  # too large for a compiled loop


def spread(u):
    u[1:-1, 1:-1] += 0.2 * (u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:] - 4 * u[1:-1, 1:-1])


def in_place(u, steps):
    for _ in range(steps):
        spread(u)


def taking_turns(u, steps):
    before, after = u * 0.5, np.zeros_like(u)
    for t in range(3, 3 + 2 * steps, 2):
        after[1:] = u[:-1] - 0.5 * before[1:] + t
        before, u, after = u, after, before
    return before, u, after, t


def with_source_and_probe(u, steps):
    source, probe = np.linspace(0, 1, steps), np.zeros(steps)
    for t in range(steps):
        spread(u)
        u[5, 5] += source[t]
        probe[t] = u[6, 6]
    return probe


def with_a_clock(u, steps):
    t = 0.0
    while t < steps / 4:
        u = u - 0.25 * (u - np.roll(u, 1, 0))
        t += 0.25
    return u, t


def with_snapshots(u, steps):
    frames, totals = [], []
    for t in range(steps):
        spread(u)
        if t % 20 == 3:
            frames.append(u.copy())
        if t % 25 == 24:
            totals.append(float(u.max()))
    return frames, totals


def with_a_break(u, steps):
    for t in range(1000):
        if t == steps:
            break
        spread(u)
    else:
        t = None
    return t


def in_attributes(u, steps):
    grid = SimpleNamespace(u=u, old=None, count=0)
    for _ in range(steps):
        grid.old, grid.u = grid.u, grid.u.copy()
        grid.u[1:] = 0.5 * (grid.old[1:] + grid.old[:-1])
        grid.count += 1
    return grid.u, grid.old, grid.count


def failing(u, steps):
    try:
        for t in range(steps):
            spread(u)
            u[0, 0] = 1 / (t - 70)
    except ZeroDivisionError:
        return t


LOOPS = (
    in_place,
    taking_turns,
    with_source_and_probe,
    with_a_clock,
    with_snapshots,
    with_a_break,
    in_attributes,
    failing,
)


@pytest.fixture
def regions():
    """The steps of each region that is made."""
    made, original = [], time_loops.TimeLoop._tape_of

    def noting(self, stepper, one_step):
        made.append(stepper.steps)
        return original(self, stepper, one_step)

    with mock.patch.object(time_loops.TimeLoop, "_tape_of", noting):
        yield made


@table({function.__name__: function for function in LOOPS})
def test_agrees_with_the_plain_loop(function, regions):
    compiled = nf.jit(function)
    with interpreted():
        for seed, steps in enumerate((83, 83, 70)):
            ours, theirs = (np.random.default_rng(seed).random(SHAPE) for _ in range(2))
            assert_alike((compiled(ours, steps), ours), (function(theirs, steps), theirs))
    assert max(regions) >= 8


def test_a_warm_loop_makes_no_more_regions(regions):
    compiled = nf.jit(with_source_and_probe)
    with interpreted():
        for _ in range(2):
            regions.clear()
            compiled(np.ones(SHAPE), 101)
    assert not regions


def test_a_step_with_a_sum_goes_alone(regions):
    def normalised(u):
        for _ in range(70):
            spread(u)
            u /= u.max()

    with interpreted():
        assert agree(normalised, lambda: [np.random.default_rng(0).random(SHAPE)], strict=False)
    assert not regions


def test_explain_shows_the_steps_that_run_together():
    found = nf.explain(nf.jit(in_place), np.ones(SHAPE), 1000)
    assert sum("subtract" in kernel.schedule for kernel in found.kernels) == 16


@pytest.mark.skipif(not hasattr(signal, "setitimer"), reason="needs an interval timer")
def test_a_signal_ends_it_between_steps():
    def count(u, steps):
        for _ in range(steps):
            u[1:] = u[:-1] * 0 + u[1:] + 1

    def ring(*_):
        raise TimeoutError

    compiled, u = nf.jit(count), np.zeros(SHAPE)
    compiled(u, 80)
    before = signal.signal(signal.SIGALRM, ring)
    try:
        signal.setitimer(signal.ITIMER_REAL, 0.05)
        with pytest.raises(TimeoutError):
            compiled(u, 10**7)
    finally:
        signal.signal(signal.SIGALRM, before)
    assert 80 <= u[1, 0] < 10**7
    assert (u[1:] == u[1, 0]).all()
