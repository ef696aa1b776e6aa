"""Arrays in loops: views whose bounds move, temporaries, and arrays that change hands."""

import numpy as np
import pytest

import numfuse as nf

pytestmark = pytest.mark.c_backend


def matrices(*shapes):
    return [(np.random.default_rng(k).random(shape) + 0.5,) for k, shape in enumerate(shapes)]


SQUARES = [*matrices((24, 24), (37, 37)), (matrices((30, 60))[0][0][:, ::2].T,)]


def moving_slices(a):
    out = np.zeros((len(a), 6))
    for i in range(len(a)):
        out[i, 0] = a[i, :i] @ a[:i, i] + a[i + 1 :, i].sum()
        out[i, 1:4] = a[i - 3 : i + 2, -i:].sum(), a[i, i::2].max(), a[: i + 1, : i + 1].std()
        out[i, 4] = np.argmin(a[i, i:]) + np.linalg.norm(a[i, i::-1])
        out[i, 5] = np.cumsum(a[i, : i + 1])[-1] + np.diff(a[i:, 0]).sum() + np.prod(a[i, :i])
    return out


def overlapping_statements(a):
    for i in range(1, len(a)):
        a[i, 1:] += a[i, :-1] / 4
        a[:i, 0] = a[:i, 0][::-1]
        a[i] = a[i - 1] / 2 + a[:, i] / 2
        a[i:, i:] -= np.outer(a[i:, i], a[i, i:]) / 50


def swapping_names(a):
    first, second = a[0], np.zeros(len(a))
    kept = second
    for _ in range(len(a)):
        second[1:] = first[:-1] + 1
        first, second = second, first
    return first, second, first is kept, second is kept


def shrinking(a):
    row, previous = a[0], None
    while len(row) > 3:
        previous, row = row, (row[1:] + row[:-1]) / 2
    same, view = row, a[1]
    for _ in range(len(a) - 2):
        view = view[1:]
        view[0] += 1
    return row, previous, same is row, view, np.shares_memory(view, a)


def turning(a):
    block, seen = a[:20, :20], []
    for k in range(len(a)):
        block = (block.T if k % 3 else block[::-1]) + 1
        seen.append((block, block.sum(axis=0)))
    return seen


def growing(a):
    rows = a[:1]
    for k in range(len(a)):
        rows = np.concatenate([rows * 2, a[k : k + 1]])
    return rows


def states_in_a_list(a):
    state, states = a[0], []
    for k, row in enumerate(a):
        if k % 3:
            state = np.tanh(state + row)
        states.append(state)
        state[0] += 1
    return states, states[-1] is state, states[0] is states[1], states[2] is states[3]


def temporaries(a):
    total = np.zeros(3)
    for i in range(len(a)):
        v = np.empty(3)
        v[0], v[1:] = i, a[i, :2]
        w = np.cross(v, [1.0, 2.0, 3.0]) + np.where(v > 1, v, -v).clip(-1, 5)
        both = np.concatenate([v, w]).reshape(2, 3)
        total += both.T @ np.array([1, i]) + a[i][a[i] > 1].sum() + a[i][np.array([0, i, -1])]
    return total


def small_systems(a):
    out = []
    for i in range(len(a) - 3):
        m = a[i : i + 3, i : i + 3][:3, :3] + np.eye(3)[::-1]
        out.append((np.linalg.inv(m), np.linalg.solve(m, a[0, :3]), np.linalg.det(m), np.linalg.cholesky(m @ m.T)))
        out.append((np.linalg.slogdet(m), np.linalg.cholesky(m @ m.T + 1j * (m - m.T) / 99 + 9 * np.eye(3))))
    return out


@pytest.mark.parametrize(
    "function",
    [
        moving_slices,
        overlapping_statements,
        swapping_names,
        shrinking,
        turning,
        growing,
        states_in_a_list,
        temporaries,
        small_systems,
    ],
)
def test_arrays(loops, function):
    loops.agree(function, *SQUARES, rtol=1e-9, exits=function is small_systems)
    assert not loops.refusals


def test_a_singular_matrix_raises(loops):
    def run(stack, out):
        for k in range(len(stack)):
            out[k] = np.linalg.inv(stack[k])

    stack = np.eye(2) * np.arange(30.0, -5, -1)[:, None, None]
    loops.agree(run, (stack, np.zeros_like(stack)), rtol=1e-15, exits=True)


def test_a_determinant_may_be_zero_or_leave_the_range_on_the_way(loops):
    def run(stack, out):
        for k in range(len(stack)):
            out[k] = np.linalg.det(stack[k])

    stack = np.eye(3) * np.arange(30.0, -5, -1)[:, None, None]
    stack[7] = np.diag([1e155, 1e155, 1e-307])
    loops.agree(run, (stack, np.zeros(35)), rtol=1e-12, exits=True)


def test_errors_of_shapes_and_of_empty_slices(loops):
    def run(x, ends, out):
        for k in range(len(ends)):
            out[k] = x[: ends[k]].max()
            out[k] += (x[: ends[k]] * x[: abs(ends[k - 1])]).sum()

    for odd in (0, 1, 7, -3, 999):
        ends = np.full(40, 5)
        ends[30] = odd
        loops.agree(run, (np.arange(20.0), ends, np.zeros(40)), exits=True)


def test_one_routine_serves_every_length(loops):
    def run(a):
        for i in range(1, len(a)):
            a[i] += a[i - 1].mean()

    loops.agree(run, *matrices(*[(n, 100 - n) for n in range(20, 80, 7)]), rtol=1e-12)
    assert len(loops.schedules) == 1


def test_large_arrays_are_left_to_kernels(loops):
    def run(x):
        for _ in range(2000):
            if (x := x / 2).max() < 1e-3:
                return x

    x = np.ones(200_000)
    assert (nf.jit(run)(x) == run(x)).all()
    assert not loops.schedules


@pytest.mark.parametrize("size", [-2, 2**32, 2**33, 2**62])
def test_a_size_that_overflows_raises(loops, size):
    def run(sizes, out):
        for k in range(len(sizes)):
            scratch = np.empty((sizes[k], sizes[k]))
            scratch[1, 1] = k
            out[k] = scratch[1, 1]

    loops.agree(run, (np.array([5] * 30 + [size, 5]), np.zeros(32)))
