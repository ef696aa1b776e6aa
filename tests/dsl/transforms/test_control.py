"""Branches and loops in transformed functions."""

import dataclasses
import functools
import itertools
import math
import tracemalloc
from unittest import mock

import numpy as np
import pytest
from differences import check_derivatives, check_mapped, close, normal
from oracle import table

import numfuse as nf
from numfuse.backends.interpreter import interpret
from numfuse.dsl.tape import stages
from numfuse.dsl.transforms import rolling
from numfuse.dsl.transforms.sites import Transformed
from numfuse.kernels.loops import from_graph
from numfuse.kernels.transforms import checkpoints

DATA = normal(30, seed=3)
NUMBERS = normal(40).tolist()
ROWS = normal(12, 3, seed=4)


def both_arms(x):
    y = x.copy()
    if x[0] > 0 and not x[1] > 0.5:
        y[1] = np.sqrt(x[0])
        scale = 2
    elif x[2] > 0 or x[1] < -1:
        y = y * y
        scale = x[2]
    else:
        return np.log(-x[2]) * y
    return y * scale


def numbers(x):
    a, b = float(x[0]), x[1].item()
    a += abs(complex(a, b)) + math.lgamma(3 + b) + x.tolist()[2] + any(each > 0.5 for each in x)
    return max(a, b, 0.1) * math.exp(-abs(a)) + math.atan2(a, 2) + (a if b > 0 else math.log(1 + a * a, 3)) + int(b)


def validated(x):
    if x[0] < -10:
        raise ValueError(f"{x[0]} is too small")
    if not np.all(np.isfinite(x)):
        raise FloatingPointError
    return x**2


def short_loop_with_exits(x):
    total = 0.0
    for k in range(3):
        if x[k] < -0.1:
            continue
        if total > 0.5:
            break
        total += x[k] * (k + 1)
    else:
        total *= 2
    return total


def recurrence(x):
    level, total = 1.0, 0
    for r in DATA:
        total += np.log(level) + r**2 / level
        level = x[0] ** 2 + 0.1 + x[1] ** 2 * r**2 + 0.5 * level
    return total


def history(x):
    path = np.zeros((20, 3))
    path[0] = x
    for t in range(1, len(path)):
        path[t] = np.tanh(path[t - 1] * x + t / 20)
        path[t, 0] += path[t - 2, 1]
    return path


def two_buffers(x):
    u, v = np.outer(DATA[:6], x).ravel(), np.zeros(18)
    for _ in range(15):
        v[1:-1] = u[1:-1] + 0.2 * np.sin(u[2:] - 2 * u[1:-1] + u[:-2]) * x[0]
        u, v = v, u
    u[0] = 1
    return u


def leapfrog(x):
    old = u = x
    for t, row in enumerate(ROWS):
        new = 1.5 * u - old
        new[1:] += 0.1 * row[1:] * u[:-1] ** 2 * (t % 3 == 0)
        old, u = u, new
    return u


def nested(x):
    table = np.ones((10, 12))
    for i in range(1, 10):
        for j in range(i, 12):
            table[i, j] = np.sin(table[i - 1, j] * x[0] + table[i, j - 1] * x[1])
    return table


def branch_in_a_loop(x):
    level = x[0]
    for r, s in zip(DATA, reversed(DATA), strict=True):
        if r > level:
            level = level + x[1] * np.sqrt(r - level)
        elif s > 1:
            continue
        level *= 0.9
    return level


def newton(x):
    root = np.ones(3)
    while np.max(np.abs(root**3 + root - x)) > 1e-14:
        root = root - (root**3 + root - x) / (3 * root**2 + 1)
    return root


def stops_early(x):
    total = 0.0
    for t in range(30):
        total += (x[0] + DATA[t]) ** 2
        if total > 20 + x[1]:
            return total * t
    return -total


def by_the_clock(x):
    t, k, y = 0.0, 0, x
    while t < 2.95:
        y = y + 0.1 * np.cos(y * t) * ROWS[k % 12]
        t += 0.1
        k += 1
    return y


def solve_in_each_step(x):
    y = x[0]
    for r in DATA[:10]:
        z = y
        while True:
            change = (z + 0.1 * np.sin(z) * x[1] - y - r) / (1 + 0.1 * np.cos(z) * x[1])
            z = z - change
            if abs(change) < 1e-13:
                break
        y = z
    return y


def lists(x):
    path, energies = [x], []
    for t in range(14):
        path.append(np.sin(path[-1]) + 0.1 * x)
        energies.append((0.1 * t, path[-1] @ path[-2]))
    return np.array(path), np.array(energies), path[5], sum(e for _, e in energies)


def comprehensions(x):
    return sum((x @ row) ** 2 for row in ROWS) + np.stack([np.sin(x * r) for r in DATA]).sum(0)


def growing_slices(x):
    y = np.zeros(14)
    for t in range(14):
        y[t] = np.tanh(x[0] + x[1] * np.sum(y[:t] * DATA[:t]))
    return y


@dataclasses.dataclass
class Particle:
    position: np.ndarray
    speed: float

    def step(self, force):
        self.speed += 0.1 * force @ self.position
        self.position = self.position * np.cos(self.speed)


def objects(x):
    particle, state = Particle(x, 0.0), {"total": 0.0}
    for row in ROWS:
        particle.step(row)
        state = {"total": state["total"] + particle.speed}
    return particle.position, state["total"]


def lookups(x):
    level, cells = x[0], np.zeros(3)
    for r in DATA:
        k = int(r > 0) + int(r > 1)
        level = 0.5 * level + x[k] * cells[k - 1]
        cells[k] += np.sin(level + r)
    return cells


def first_step_differs(x):
    before, total = None, 0
    for row in ROWS:
        if before is not None:
            total = total + np.sin(before @ row)
        before = row * x
    return total


def rows_in_place(x):
    table = ROWS * 1
    third = table[2]
    for row in table:
        row *= x + third
    return table


def closures(x):
    total = 0.0

    def add(value):
        nonlocal total
        total = 0.9 * total + value

    for k, value in enumerate(NUMBERS):
        add(value * x[k % 3] * math.cos(0.1 * k))
    return total


def counts_for_ever(x):
    for n in itertools.count(1):
        x = x * x[0] / 2
        if abs(x).max() < 1e-3:
            return x * n


def filters(x):
    spread, mean, misfit = np.eye(3), x, 0
    for row in ROWS:
        spread = 0.9 * spread + np.diag(x**2 + 0.1)
        gain = np.linalg.solve(spread + np.eye(3), spread).T
        misfit += np.linalg.slogdet(spread)[1] + np.sum((row - mean) ** 2)
        mean, spread = mean + gain @ (row - mean), spread - gain @ spread
    return misfit


BRANCHES = {f.__name__: f for f in (both_arms, numbers, validated, short_loop_with_exits)}
LOOPS = {
    f.__name__: f
    for f in (
        recurrence, history, two_buffers, leapfrog, nested, branch_in_a_loop, newton, stops_early, by_the_clock,
        solve_in_each_step, lists, comprehensions, growing_slices, objects, lookups, first_step_differs,
        rows_in_place, closures, counts_for_ever, filters,
    )
}  # fmt: skip


@pytest.fixture
def misses(monkeypatch):
    found, miss = [], Transformed._miss
    monkeypatch.setattr(Transformed, "_miss", lambda site, *args: found.append(site) or miss(site, *args))
    return found


@table(BRANCHES)
def test_one_evaluation_serves_every_path(function, by_numpy, misses):
    for seed in range(8):
        check_derivatives(function, normal(3, seed=seed))
    assert len(misses) <= 4  # a pullback may be given a float or a NumPy scalar
    check_mapped(function, np.array([0.01, 0.5, 0.02]), count=20)


def total_of(function):
    def total(x):
        value = function(x)
        return sum(np.sum(np.sin(each)) for each in (value if isinstance(value, tuple) else [value]))

    return total


@table(LOOPS)
def test_a_loop_is_one_node(function, by_numpy):
    x = np.array([0.3, -0.4, 0.6])
    outcomes, attempt = [], rolling._Rolling.attempt
    with mock.patch.object(rolling._Rolling, "attempt", lambda self: outcomes.append(attempt(self)) or outcomes[-1]):
        check_derivatives(function, x)
    assert outcomes[-1] in (True, False)
    check_mapped(function, x)


@table({name: LOOPS[name] for name in ("history", "newton", "stops_early", "leapfrog")})
def test_transforms_of_a_loop_compose(function, by_numpy):
    x = np.array([0.3, -0.4, 0.6])
    check_derivatives(nf.grad(total_of(function)), x)
    check_mapped(nf.grad(total_of(function)), x)
    check_derivatives(nf.vmap(function), np.stack([x, -2 * x]))


@table(LOOPS)
def test_a_loop_as_a_routine(function):
    x, gradient = np.array([0.3, -0.4, 0.6]), nf.value_and_grad(total := total_of(function))
    for point in (x, -x):
        value, slopes = gradient(point)
        close(value, total(point), 1e-11)
        close(slopes, np.array([total(point + h) - total(point - h) for h in 1e-6 * np.eye(3)]) / 2e-6, 1e-5)


@table({name: LOOPS[name] for name in ("recurrence", "leapfrog", "branch_in_a_loop", "history", "stops_early")})
def test_checkpoints_change_nothing(function, by_numpy):
    x = np.array([0.3, -0.4, 0.6])
    wanted = nf.value_and_grad(total_of(function))(x)
    with mock.patch.multiple(checkpoints, MOST_STORED=50, MOST_RESERVED=4):
        close(nf.value_and_grad(total_of(function))(x), wanted, 1e-13)


def wave(speed, steps):
    old = u = np.sin(speed * 9)
    for _ in range(steps):
        new = 2 * u - old
        new[1:-1] += speed[1:-1] ** 2 * (u[2:] - 2 * u[1:-1] + u[:-2])
        old, u = u, new
    return np.mean(u**2)


def test_a_long_loop_on_large_arrays_keeps_checkpoints():
    speed = np.linspace(0.3, 0.5, 2000)
    with mock.patch.object(from_graph, "LARGE_ARRAY", 1000), mock.patch.object(checkpoints, "MOST_STORED", 4 << 20):
        gradient = nf.grad(wave)
        gradient(speed, 2000)
    tracemalloc.start()
    slopes = gradient(speed, 2000)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 200 * speed.nbytes
    close(slopes.sum(), (wave(speed + 1e-7, 2000) - wave(speed - 1e-7, 2000)) / 2e-7, 1e-5)


def test_new_lengths_are_not_evaluated_again(by_numpy, misses):
    def loss(x, data):
        level = 0.0
        for t in range(1, len(data)):
            level = np.tanh(level * x + data[t - 1])
        return level + np.sum(np.diff(data * x) ** 2)

    for n in range(20, 30):
        close(nf.grad(loss)(0.5, DATA[:n]), (loss(0.5 + 1e-6, DATA[:n]) - loss(0.5 - 1e-6, DATA[:n])) / 2e-6, 1e-7)
    assert len(misses) == 3


def shapes_differ(x):
    y = x[:2] if x[0] > 0 else x
    return np.sum(y**2) + np.sum(x[: int(abs(x[1]) * 2)])


def aliased(x):
    y = x * 2
    z = y if x[0] > 0 else y * y
    z[1] = 5
    return y


def appends_itself(x):
    y, seen = x * 1, []
    for _ in range(10):
        y *= 1.1
        seen.append(y)
    return np.array(seen)


def keeps_some(x):
    kept = []
    for t in range(20):
        x = np.sin(x)
        if t % 5 == 0:
            kept.append(x)
    return np.array(kept)


def notes_its_errors(x):
    errors = []
    while (error := np.sum(x**2)) > 0.01:
        errors.append(error)
        x = x / 2
    return sum(errors)


@table({f.__name__: f for f in (shapes_differ, aliased, appends_itself, keeps_some, notes_its_errors)})
def test_what_cannot_be_joined_is_followed_one_way(function, by_numpy):
    for seed in (0, 4):
        check_derivatives(function, normal(3, seed=seed))


def test_an_error_in_an_arm_or_a_step_is_raised(by_numpy):
    gradient = nf.grad(total_of(validated))
    gradient(np.ones(3))
    with pytest.raises(ValueError, match=r"-11\.0 is too small"):
        gradient(np.full(3, -11.0))

    def loss(x, index):
        return sum(x[k] for k in index)

    assert nf.grad(loss)(np.ones(3), np.arange(12) % 3).tolist() == [4, 4, 4]
    with pytest.raises(IndexError):
        nf.grad(loss)(np.ones(3), np.arange(12))


@pytest.mark.c_backend
@table({name: LOOPS[name] for name in ("history", "stops_early")})
def test_the_interpreter_takes_a_loop(function):
    x = np.array([0.3, -0.4, 0.6])
    with mock.patch.object(stages, "in_stages", lambda graph, symbols, maker: functools.partial(interpret, graph)):
        check_derivatives(lambda x: function(x), x)


def test_a_while_that_outruns_its_room_is_an_error(by_numpy):
    def halvings(x):
        while x > 1:
            x = x / 2
        return x

    with mock.patch.multiple(rolling, FEWEST_STEPS=20, MOST_STEPS=20):
        assert nf.grad(halvings)(1000.0) == 2**-10
        with pytest.raises(RuntimeError, match="takes more steps than can be kept"):
            nf.grad(halvings)(1e30)


def test_nested_loops_keep_no_copy_of_their_table(by_numpy):
    with mock.patch.object(checkpoints, "stack", wraps=checkpoints.stack) as stack:
        nf.grad(total_of(nested))(np.ones(3))
    assert stack.called
    assert (10, 12) not in [node.shape for (_, node), _ in stack.call_args_list]


def test_a_handler_that_jumps_back_is_no_loop():
    """From Python 3.12 on, a handler's code comes last."""

    def function(x):
        try:
            y = x * x
        except TypeError:
            y = x
        for _ in range(2):
            y = y + x
        return y.sum()

    assert nf.grad(function)(np.arange(3.0)).tolist() == [2, 4, 6]


def test_a_counter_does_not_wrap_beside_narrow_integers():
    def by_label(w, labels):
        total = 0.0
        for k in range(300):
            total += np.sum(w * (labels == k)) * k + np.sum(w * (labels / (k + 1))) * (k == 299)
        return total

    def shifted(w, labels):
        total = 0.0
        for k in range(300):
            total += np.sum(w * (labels + k))
        return total

    labels = np.array([1, 2, 3, 4], np.uint8)
    np.testing.assert_allclose(nf.grad(by_label)(np.ones(4), labels), labels * (1 + 1 / 300))
    with pytest.raises(OverflowError):
        nf.grad(shifted)(np.ones(4), labels)
