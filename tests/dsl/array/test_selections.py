"""Masks whose count matters: results, positions, and masks that pick little."""

import tracemalloc
from functools import partial

import numpy as np
import pytest
from oracle import LAYOUTS, agree, assert_alike, interpreted, sample, seeded, strictly, table
from plans import plan

import numfuse as nf

pytestmark = pytest.mark.c_backend


def put(x, key, value):
    x[key] = value
    return x


def shared_with_a_view(x, rows, columns):
    picked = x[rows]
    first = picked[:, 0]
    first += 1
    picked[len(picked) // 2 :] *= 2
    return picked, first, first.sum()


def changed_in_between(x, rows, columns):
    picked = x[rows, :][:, [1, 0, 2]]
    x += 1
    x[rows, :3] = picked


# Each takes a matrix, a mask of its rows and one of its columns.
CASES = {
    "elements": lambda x, rows, columns: (x * 2)[x > 0],
    "two results": lambda x, rows, columns: (x[rows, 0], x[rows, 1] + 1),
    "rows": lambda x, rows, columns: x[rows] + 1,
    "columns": lambda x, rows, columns: x[:, columns],
    "after an ellipsis": lambda x, rows, columns: x[None, ..., columns],
    "beside an index": lambda x, rows, columns: x[np.arange(3)[:, None], columns],
    "nonzero": lambda x, rows, columns: [each.copy() for each in np.nonzero(x)],
    "flatnonzero": lambda x, rows, columns: np.flatnonzero(x > 1),
    "argwhere": lambda x, rows, columns: np.argwhere(x > 1).copy(),
    "differences of positions": lambda x, rows, columns: np.diff(np.flatnonzero(rows)),
    "a length": lambda x, rows, columns: x[rows].sum(0) * len(x[rows]) + x[x > 0].size,
    "a running sum": lambda x, rows, columns: np.cumsum(x[x != 0]),
    "compress": lambda x, rows, columns: (np.compress(columns, x, 1), np.extract(x > 0, x)),
    "assigning an array": lambda x, rows, columns: put(x, x > 0, np.cumsum(x[x > 0])),
    "assigning columns": lambda x, rows, columns: put(x, (slice(None), columns), x[:, :1]),
    "assigning rows": lambda x, rows, columns: put(x, rows, x[rows] * 3),
    "from one mask to another": lambda x, rows, columns: put(x, rows[::-1], x[rows]),
    "a view": shared_with_a_view,
    "a write in between": changed_in_between,
}


def arguments(length, share, seed, dtype="f8", layout="C"):
    rng = np.random.default_rng(seed)
    return sample((length, 9), dtype, layout, seed), rng.random(length) < share, rng.random(9) < share


@table(CASES)
def test_selections(function):
    compiled = nf.jit(function)
    for seed, (length, share) in enumerate([(40, 0.5), (40, 0.0), (3_000, 0.004)]):
        ours, theirs = arguments(length, share, seed), arguments(length, share, seed)
        with strictly():
            assert_alike([compiled(*ours), ours], [function(*theirs), theirs])


@table(CASES)
def test_selections_of_other_types_lengths_and_layouts(function):
    with interpreted():
        for length, dtype, layout in zip(
            (7, 1, 30, 3_000, 0, 5), ["f4", "i2", "c16", ">i8", "?", "f2"], LAYOUTS, strict=True
        ):
            make = partial(arguments, length, 0.3, dtype=dtype, layout=layout)
            agree(function, seeded(make, 0, 1), strict=False)


@pytest.mark.parametrize("dtype", ["?", "i1", "f2", "f4", "i8", "c8"])
def test_packing_on_threads(dtype):
    def make(seed):
        return sample((300_007,), dtype, seed=seed), np.random.default_rng(seed).random(300_007)

    assert agree(lambda x, u: x[np.exp(u) < 2], seeded(make, 0, 1))


def test_a_wrong_count_raises():
    assert not agree(lambda x: put(x, x > 0, x[:2]), lambda: [np.arange(9.0)], strict=False)
    assert not agree(lambda x: x[:, x[0, 1:] > 0], lambda: [np.ones((3, 3))], strict=False)


def test_a_mask_that_picks_few_rows_works_on_those_alone():
    table, chosen = np.ones((20_000, 100)), np.arange(20_000) % 500 == 0
    assert plan(lambda x, chosen: np.exp(x)[chosen].sum(), table, chosen).flops < 100_000


@pytest.mark.parametrize("limit", [0, 3])
def test_costly_work_on_few_elements_is_done_on_those_alone(limit):
    def function(x):
        x[x > limit] = np.log(x[x > limit]) ** x[x > limit] + np.sin(x[x > limit])

    x = np.random.default_rng(0).standard_normal(50_000)
    assert agree(function, lambda: [x.copy()], ulps=64)
    assert (plan(function, x).flops < 2 * x.size) == (limit == 3)


def test_new_counts_make_no_new_tapes():
    compiled, rng = nf.jit(lambda x: np.cumsum(x[x > 0])), np.random.default_rng(0)
    for _ in range(20):
        x = rng.standard_normal(1_000)
        assert_alike(compiled(x), np.cumsum(x[x > 0]))
    assert compiled._history.misses == 1


def wear_down(x):
    active = np.flatnonzero(x > 0)
    while active.size:
        x[active] -= 1
        active = active[x[active] > 0]


def drop_outliers(x):
    while len(kept := x[abs(x - np.median(x)) < 2 * x.std()]) < len(x):
        x = kept
    return x


def centre_each_class(x):
    for k in range(-3, 4):
        if len(chosen := x[np.floor(x) == k]):
            x[np.floor(x) == k] = np.median(chosen)


@pytest.mark.parametrize("function", [wear_down, drop_outliers, centre_each_class])
def test_a_loop_that_counts_lead_is_not_evaluated_for_each_course(function, misses, no_compiler):
    compiled = nf.jit(function)
    for seed in range(30):
        ours, theirs = (np.random.default_rng(seed).standard_normal(30_000) * (2 + seed % 7) for _ in range(2))
        assert_alike([compiled(ours), ours], [function(theirs), theirs])
    assert len(misses) < 15


def count_after_a_write(x, few):
    x[few] -= 1
    return few[x[few] > 0][::-1] * 2


def index_after_a_write(x, few):
    x[:3] = 5
    x[x[few].astype(int)] = 7


@pytest.mark.parametrize("function", [count_after_a_write, index_after_a_write])
def test_a_small_write_does_not_copy_the_array(function):
    x, few, compiled = sample((500_000,), "f8"), np.arange(50) * 7, nf.jit(function)
    assert agree(function, lambda: (x.copy(), few))
    compiled(x, few)
    tracemalloc.start()
    compiled(x, few)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < x.nbytes // 10
