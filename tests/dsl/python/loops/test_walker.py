"""Control flow, iterators, helpers and the caller's objects, in loops that run natively."""

import itertools
import math
import traceback
from types import SimpleNamespace

import numpy as np
import pytest

import numfuse as nf

pytestmark = pytest.mark.c_backend


def floats(*shapes, dtype="f8"):
    return [(np.random.default_rng(k).standard_normal(shape).astype(dtype),) for k, shape in enumerate(shapes)]


VECTORS, MATRICES = floats(200, 57, 300), floats((40, 30), (25, 61))


def branches(x):
    low = high = middle = 0
    for value in x:
        if value < -1 or (value > 2 and low):
            low += 1
        elif not 0 < value <= 0.5:
            high += 2
            continue
        else:
            middle -= 1
        if middle < -35:
            break
    else:
        middle = None
    return low, high, middle


def nested_while(x):
    k, steps = 0, 0
    while k < len(x):
        n = int(abs(x[k]) * 100) + 1
        k += 1
        if n % 7 == 0:
            continue
        while n != 1:
            n = n // 2 if n % 2 == 0 else 3 * n + 1
            steps += 1
    return k, steps


def optional(x):
    best = where = None
    for k, value in enumerate(x, 3):
        if best is None or value > best:
            best, where = value, (k, "found")
    return best, where


def iterators(x):
    out = np.zeros(len(x))
    for k, (a, b) in enumerate(zip(reversed(x), x[1:], strict=False)):
        for j in reversed(range(k % 3, 9, 2)):
            out[k] += a * j - b
    for k in range(len(x) - 1, -1, -3):
        out[k] += k
    return out


def shared_iterator(x):
    steps = iter(range(len(x)))
    for k in steps:
        if k > 30 and x[k] > 0.5:
            break
    return k, list(steps)


def generators(x):
    out = []
    for k in range(len(x)):
        window = range(max(0, k - 5), k + 1)
        total = sum(x[j] * j for j in window if x[j] > -1)
        out.append((total, any(x[j] > 1 for j in window), min(x[j] for j in window), all(v > -2 for v in x[:k])))
    return out


def comprehensions(x):
    squares = [float(v) ** 2 for v in x if v > -1]
    pairs = []
    for k in range(len(squares) - 3):
        a, b, c = [squares[k + j] for j in range(3)]
        pairs.append([a - b, c])
    return squares, pairs


def tables(x):
    moves, total = ((0, 1), (1, 0), (-1, 0.5)), 0.0
    for k in range(len(x)):
        a, b = moves[k % 3]
        for c, d in moves:
            total += a * c * x[k] + b * d
        total *= 0.5
    return total


def smallest(x, first, last):
    best = first
    for k in range(first, last):
        if x[k] < x[best]:
            best = k
        if x[k] < -2:
            return k
    return best


def selection_sort(x):
    for k in range(len(x)):
        j = smallest(x, k, len(x))
        x[k], x[j] = x[j], x[k]


def growing_list(x):
    path = [0.0]
    while len(path) < len(x):
        path.append(0.5 * path[-1] + float(x[len(path)]))
    return path


def last_values(x):
    for k in range(len(x)):
        twice = 2 * x[k]
    return k, twice


@pytest.mark.parametrize(
    "function",
    [branches, nested_while, optional, iterators, shared_iterator, generators, comprehensions, tables, selection_sort,
     growing_list, last_values],
)  # fmt: skip
def test_control_flow(loops, function):
    loops.agree(function, *VECTORS, rtol=1e-14, exits=function is optional)
    assert not loops.refusals


def by_ndindex(a):
    out = np.empty_like(a)
    for i, j in np.ndindex(a.shape):
        out[i, j] = a[i, j] * i - j
    return out


def by_product(a):
    out = np.zeros_like(a)
    for i, j in itertools.product(range(1, len(a)), range(2, a.shape[1])):
        out[i, j] = a[i - 1, j] - a[i, j - 2]
    return out


@pytest.mark.parametrize("function", [by_ndindex, by_product])
def test_products_of_ranges_are_nested_loops(loops, function):
    assert "lane" in loops.agree(function, *MATRICES)


def test_lists_of_numbers_are_data(loops):
    def weighted(values, weights):
        total = 0
        for k, value in enumerate(values):
            total = total // 2 + value * weights[k % len(weights)]
        return total

    loops.agree(weighted, *[(list(range(n)), list(range(-n, 40))) for n in (50, 80, 65)])
    assert len(loops.schedules) == 1


class Particle:
    def __init__(self):
        self.position, self.speed, self.bounces, self.trail = 0, 1.5, 0, np.zeros(2)

    @property
    def energy(self):
        return self.speed**2 / 2

    def step(self, kick):
        self.speed += kick
        self.position += self.speed * 0.1
        self.trail = 0.9 * self.trail + np.array([self.position, self.energy])
        if abs(self.position) > 1:
            self.speed, self.bounces = -self.speed, self.bounces + 1


def test_numbers_and_arrays_in_attributes(loops):
    def run(particle, kicks):
        for kick in kicks:
            particle.step(kick)
        return particle.energy

    loops.agree(run, *[(Particle(), x) for (x,) in VECTORS])


def test_an_attribute_that_no_step_assigns_is_left_alone(loops):
    class Watched:
        __slots__ = ("found",)

    def search(job, x):
        for value in x:
            if value > 99:
                job.found = value

    job = Watched()
    job.found = marker = (1, 2.5)
    nf.jit(search)(job, np.zeros(100))
    assert job.found is marker
    assert loops.schedules


def test_a_closure_and_a_new_attribute(loops):
    def run(state, x):
        total = 0.0

        def add(value):
            nonlocal total
            total = total / 2 + value

        for value in x:
            state.last = value
            add(value)
        return total

    loops.agree(run, *[(SimpleNamespace(), x) for (x,) in VECTORS], exits=True)


def test_an_error_in_a_helper_that_has_written_has_real_frames(loops):
    def mark(seen, links, node):
        while node >= 0:
            seen[node] += 1
            node = links[node]

    def run(seen, links):
        for start in range(len(seen)):
            mark(seen, links, start)

    links = np.arange(100) - 3
    links[70] = 1000
    loops.agree(run, (np.zeros(100, int), links))
    with pytest.raises(IndexError) as raised:
        nf.jit(run)(np.zeros(100, int), links)
    assert [frame.name for frame in traceback.extract_tb(raised.tb)][1:] == ["run", "mark"]


def test_a_rare_line_of_pythons_costs_only_itself(loops):
    def run(x, found):
        for i in range(len(x)):
            for j in range(x.shape[1]):
                x[i, j] += x[i - 1, j] / 2
                if x[i, j] > 2.5:
                    found[f"{i} {j}"] = math.floor(x[i, j])

    loops.agree(run, *[(x, {}) for (x,) in MATRICES], exits=True)
    assert not loops.refusals


def test_a_loop_that_keeps_needing_python_is_left_to_it(loops):
    def count(x, seen):
        for value in x:
            if value > -2:
                seen.add(round(value))

    loops.agree(count, (np.random.default_rng(0).standard_normal(20_000), set()), exits=True)
    assert loops.refusals == ["too many of its steps need CPython"]


def test_assert(loops):
    def run(x):
        for k in range(len(x)):
            assert x[k] < 2, f"at {k}"
            x[k] = 0

    loops.agree(run, *VECTORS, exits=True)


def test_strict_names_the_line_that_numpy_would_run():
    def run(x):
        for k in range(len(x)):
            if x[k] > 99:
                np.sort(x)

    with pytest.raises(nf.FallbackError, match=r"numpy\.sort"):
        nf.jit(run, strict=True)(np.zeros(100))


def in_pairs(items):
    return sum(a * b for a, b in zip(items, items, strict=False))


def head_and_tail(items):
    head = tail = 0
    for head in items:
        if head > 0:
            break
    for value in items:
        tail += value
    return head * tail


def from_a_closure(items):
    return sum(sum(a for a in items) * k for k in (1, 2))


@pytest.mark.parametrize("helper", [in_pairs, head_and_tail, from_a_closure, lambda *its: sum(its[0]) + sum(its[0])])
def test_an_iterator_that_is_used_twice_moves_on(helper):
    def run(x, out):
        for k in range(len(out)):
            out[k] = helper(reversed(x[k:]))
        items = iter(x)
        for a, (k, b) in zip(items, enumerate(items), strict=False):
            out[k] += a - 2 * b
        return out

    x = np.arange(60.0) % 7 - 3
    assert (nf.jit(run)(x, np.zeros(40)) == run(x, np.zeros(40))).all()


def test_calls_that_fail_do_not_cost_a_loop_its_routine(loops):
    def run(x, table):
        for k in range(len(x)):
            x[k] += table["step"]

    compiled = nf.jit(run)
    compiled(np.zeros(50), {"step": 1.0})
    for _ in range(3):
        with pytest.raises(KeyError):
            compiled(np.zeros(50), {})
    compiled(x := np.zeros(50, "f4"), {"step": 2.0})
    assert (x == 2).all()
    assert len(loops.schedules) == 2


def test_a_short_loop_with_a_branch_is_left_to_python(loops):
    def run(x):
        for k in range(len(x)):
            if x[k] > 0:
                x[k] = -1
        return x

    assert nf.jit(run)(np.arange(4.0)).tolist() == [0, -1, -1, -1]
    assert not loops.schedules


@pytest.mark.parametrize(
    "function",
    [
        lambda x: sum(x[k] * k for k in range(len(x)) if k % 3),
        lambda x: max(abs(a - b) for a, b in zip(x, x[::-1], strict=True)),
        lambda x: any(x[k] > 2 for k in range(len(x))),
        lambda x: sum(np.roll(x, i - j) for i in range(-9, 9) for j in range(3)),
    ],
)
def test_a_generator_that_a_builtin_uses_up(loops, function):
    loops.agree(function, *VECTORS, rtol=1e-12)
