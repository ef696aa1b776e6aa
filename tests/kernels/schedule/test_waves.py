"""Launches that run as a wave give what they would one by one, on any number of threads."""

import os
from unittest import mock

import numpy as np
import pytest
from oracle import assert_alike
from plans import forget_plans, plan, virtual

import numfuse as nf
from numfuse.backends import runner
from numfuse.kernels.schedule import waves

pytestmark = pytest.mark.c_backend

SCALE = int(os.environ.get("NUMFUSE_TEST_SCALE", "1"))


def heat(u):
    for _ in range(6):
        u[1:-1, 1:-1] += 0.2 * (u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:] - 4 * u[1:-1, 1:-1])


def waves_in(function, *args):
    (only,) = plan(function, *args).plans
    return only.waves


def test_the_steps_of_a_large_stencil_are_one_wave():
    (only,) = plan(heat, virtual(2100, 2100)).plans
    (wave,) = only.waves
    assert sum("subtract" in only.kernels[k].schedule for k in wave.launches) == 6
    assert not any("stream" in kernel.source for kernel in only.kernels if "subtract" in kernel.schedule)


def test_there_is_no_wave_where_bands_gain_nothing():
    def turned(u):
        for _ in range(4):
            u = np.exp(u[1:, 1:] + u[:-1, :-1].T)
        return u

    assert not waves_in(heat, virtual(200, 200))
    assert not waves_in(heat, virtual(700, 700))
    assert not waves_in(heat, virtual(6, 1_000_000))
    assert not waves_in(turned, virtual(1500, 1500))


def random_steps(rng):
    """Few kinds of kernel, at many offsets: shifts, wraps, flips, strips and edges, in place and not."""

    def step():
        kind, reach, (a, b) = rng.integers(7), int(rng.choice([1, 1, 2, 9, 70])), rng.integers(2, size=2).tolist()

        def apply(fields):
            x, y = fields[a], fields[b]
            if kind == 0:
                x[reach:-reach] = y[: -2 * reach] - y[2 * reach :]
            elif kind == 1:
                x[:-reach, 1:] = x[:-reach, 1:] - y[reach:, :-1]
            elif kind == 2:
                fields[a] = np.roll(y, reach, 0) - x
            elif kind == 3:
                x[1:, 1:] = y[:0:-1, 1:] - y[-2::-1, :-1]
            elif kind == 4:
                x[-reach:] = y[:reach]
            elif kind == 5:
                x[:, 0] = y[:, -1]
            else:
                x[reach:] = x[:-reach] - y[reach:]

        return apply

    steps = [step() for _ in range(12)]

    def program(u, v):
        fields = [u, v]
        for apply in steps:
            apply(fields)
        return fields

    return program


@pytest.mark.parametrize("seed", range(6 * SCALE))
def test_random_steps_agree_on_any_number_of_threads(seed):
    program, made = random_steps(np.random.default_rng(seed)), []
    original = runner.launcher_of

    def noting(plan, run, functions, most_threads, symbols):
        made.extend(plan.waves)
        return original(plan, run, functions, most_threads, symbols)

    # Short bands make many slabs, whatever the number of cores. The fourth shape is planned with symbols.
    with mock.patch.object(runner, "launcher_of", noting), mock.patch("numfuse.backends.cpu.waves.BANDS_PER_SWEEP", 1):
        forget_plans()
        for threads in (1, None):
            compiled = nf.jit(program, strict=True, threads=threads)
            for rows, columns in [(610, 1100), (640, 1030), (700, 1010), (650, 1200)][: 1 + 3 * (seed % 3 == 0)]:
                ours, theirs = (list(np.random.default_rng(rows).random((2, rows, columns))) for _ in range(2))
                ours, theirs = ([each.copy() for each in fields] for fields in (ours, theirs))
                assert_alike((compiled(*ours), ours), (program(*theirs), theirs))
    assert made


def test_a_wave_is_cut_before_its_bands_outgrow_the_cache():
    with mock.patch.object(waves, "MOST_BYTES_IN_FLIGHT", 4 * waves.BAND_BYTES):
        forget_plans()
        assert len(waves_in(heat, virtual(2048, 2048))) == 2
    forget_plans()
