"""Entries that gain nothing are seldom asked in a long loop of Python's, and still find the work that does gain."""

import heapq
import random

import numpy as np
import pytest
from oracle import assert_alike

import numfuse as nf
from numfuse.dsl.python import lulls

pytestmark = pytest.mark.c_backend


def runs(compiled):
    """How many tapes have run with no kernel, and how many with one."""
    records = compiled._journal.records.values()
    idle = sum(record.tally[0] for record in records if not record.trail.works)
    return idle, sum(record.tally[0] for record in records) - idle


def learn(table, steps):
    chance, state = random.Random(0), 0
    for _ in range(steps):
        action = chance.randrange(4) if chance.random() < 0.2 else int(np.argmax(table[state]))
        following = (3 * state + action + 1) % len(table)
        table[state, action] += 0.5 * (1 + table[following].max() / 2 - table[state, action])
        state = following
    return table


def spread(costs, steps):
    heap = [(0.0, 0)]
    for _ in range(steps):
        total, place = heapq.heappop(heap)
        for move in range(1, 3):
            heapq.heappush(heap, (total + costs[place, move], (place + move) % len(costs)))
    return heap


def neighbours(costs, steps):
    seen = set()
    for k in range(steps):
        seen.add(k)
        for down, right in ((0, 1), (1, 0), (-1, 0)):
            seen.add(float(costs[k % 15 + down, right]))
    return sorted(seen)


@pytest.mark.parametrize("function", [learn, spread, neighbours])
def test_a_long_loop_with_nothing_to_gain_is_seldom_interrupted(function):
    compiled, steps = nf.jit(function), 4000
    for seed in range(2):
        table = np.random.default_rng(seed).random((16, 4))
        assert_alike(compiled(table.copy(), steps), function(table, steps))
    assert runs(compiled)[0] < steps / 8


def decay(lengths):
    totals = set()
    for length in lengths:
        totals.add(len(totals))
        totals.add(float((np.arange(length) * 0.5).max()))
    return totals


def test_each_call_starts_by_asking():
    compiled = nf.jit(decay)
    compiled([3] * 500)
    assert runs(compiled)[1] == 0
    assert compiled([100_000] * 20) == decay([100_000] * 20)
    assert runs(compiled)[1] == 20


def test_arrays_that_grow_within_a_call_are_soon_found():
    compiled, lengths = nf.jit(decay), [3] * 500 + [50_000] * 300
    assert compiled(lengths) == decay(lengths)
    assert runs(compiled)[1] >= 300 - lulls.PERIOD


def energy(field):
    seen = {1}
    return (field * field).max() * len(seen)


def test_a_helper_with_kernels_is_always_followed_after_much_idle_work():
    def function(table, field):
        for _ in range(40):
            learn(table, 100)
            table[0, 0] = energy(field)
        return table

    compiled, field = nf.jit(function), np.linspace(0, 1, 200_000)
    assert_alike(compiled(np.zeros((16, 4)), field), function(np.zeros((16, 4)), field))
    assert runs(compiled)[1] >= 39  # Python takes a first step, to see if the others compile


def test_a_loop_that_was_unrolled_on_small_arrays_is_compiled_on_large_ones():
    def function(length, steps):
        x = np.ones(length)
        for _ in range(steps):
            x = x * 1.5
        return {float(x[0])}

    compiled = nf.jit(function)
    for length, steps in ((3, 1), (200_000, 100)):
        assert compiled(length, steps) == function(length, steps)
    assert runs(compiled)[1] >= 50
