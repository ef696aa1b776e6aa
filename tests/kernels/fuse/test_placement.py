"""Writes happen in place where they safely can, and temporaries share memory."""

from itertools import combinations

import numpy as np
import pytest
from oracle import agrees
from plans import normal, plan, virtual

from numfuse.backends.cpu.formula import formula
from numfuse.kernels.fuse.placement import share_workspace
from numfuse.kernels.ir.lengths import symbol, symbols_of
from numfuse.kernels.ir.nest import Access, Nest, Term, TermKind


def one_row(a):
    a[3] = a[3] * 2 + a[4]


def even_from_odd(a):
    a[::2] = a[1::2] + 1


def normalise(a):
    a -= a.mean(1, keepdims=True)


def old_row_used_later(a):
    old = a[0] * 2
    a[0] = 1
    a[1:] += old


def shift_one_row(a):
    a[0, 1:] = a[0, :-1]


def swap_rows(a):
    a[0], a[1] = a[1].copy(), a[0].copy()


@pytest.mark.parametrize("function", [one_row, even_from_odd, normalise, swap_rows])
def test_no_temporary(function):
    assert plan(function, virtual(400, 64)).temporary_bytes == 0
    agrees(function, normal(400, 64))


@pytest.mark.parametrize("function", [old_row_used_later, shift_one_row])
def test_a_temporary_no_larger_than_what_is_at_risk(function):
    assert 0 < plan(function, virtual(400, 64)).temporary_bytes <= 2 * 64 * 8
    agrees(function, normal(400, 64), rtol=0)


@pytest.mark.parametrize("steps", [1, 2, 9])
def test_a_time_loop_flips_between_two_buffers(steps):
    def relax(u):
        for _ in range(steps):
            u[1:-1] = 0.5 * (u[2:] + u[:-2])

    explained = plan(relax, virtual(4000))
    assert explained.temporary_bytes == 4000 * 8
    assert len(explained.kernels) <= steps + 3  # the ends are copied once, and perhaps everything back
    assert len({kernel.source for kernel in explained.kernels}) <= 3
    agrees(relax, normal(4000), rtol=0)


def test_one_step_in_place_copies_only_its_new_values():
    def relax(u):
        u[1:-1, 1:-1] = 0.25 * (u[2:, 1:-1] + u[:-2, 1:-1] + u[1:-1, 2:] + u[1:-1, :-2])

    def with_a_wall(u):
        relax(u)
        u[0] = u[1]

    for function, launches in ((relax, 2), (with_a_wall, 3)):
        assert len(plan(function, virtual(300, 200)).kernels) == launches
        agrees(function, normal(300, 200), rtol=0)


def test_two_arguments_swap():
    def swap(a, b):
        a[...], b[...] = b.copy(), a[::-1].copy()

    agrees(swap, normal(300), normal(300) + 1, rtol=0)


def test_two_arrays_that_start_alike_stay_two():
    def diverge(x):
        a, b = np.zeros(99), np.zeros(99)
        a[:9] = b[:9] = x
        a[9], b[10] = 1, 2
        return a, b

    agrees(diverge, normal(9), rtol=0)


def test_temporaries_do_not_add_up():
    def smooth(u):
        for _ in range(30):
            u = np.tanh(u[2:] + u[:-2])
        return u

    assert plan(smooth, virtual(8000)).temporary_bytes <= 3 * 8000 * 8


def test_hundreds_of_temporaries_share_a_workspace_of_any_size():
    rng, count = np.random.default_rng(0), 600
    n, m = symbol("n", 1000, [2]), symbol("m", 700, [2])
    sizes = {k: 8 * (n * m, n, m, (n + 2) * (m + 2))[rng.integers(4)] for k in range(count)}
    lives = [range(k, k + rng.choice([2, 3, 9, 300])) for k in range(count)]

    def nest_at(now):
        used = tuple(Access(k, 0, (), ()) for k, life in enumerate(lives) if now in (life[0], life[-1]))
        return Nest((Term(TermKind.LOAD, np.dtype("f8"), accesses=used),), (), (), frozenset())

    offsets, total = share_workspace([nest_at(now) for now in range(count + 300)], sizes)
    numbers = formula(symbols_of([n, m]), [total // 8, *(offsets[k] // 8 for k in sizes), *sizes.values()])
    for lengths in [(1000, 700), (2, 90_000), (501, 3)]:
        whole, *rest = numbers(*lengths)
        starts, stops = rest[:count], [at + size // 8 for at, size in zip(rest[:count], rest[count:], strict=True)]
        assert min(starts) == 0 and max(stops) <= whole
        for one, other in combinations(range(count), 2):
            assert other not in lives[one] or stops[one] <= starts[other] or stops[other] <= starts[one]
