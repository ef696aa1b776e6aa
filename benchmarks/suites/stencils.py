"""Stencils in a time loop, as people write them for NumPy.

JAX gets a port with `lax.fori_loop`, and Numba one with explicit loops, whose rows are shared among threads.
"""

from copy import copy

import numpy as np
from harness.cases import Resident, case
from harness.engines import numba_parallel, plain, project, rebuilt, using

ENGINES = {"numpy": plain, "numfuse": project}


def jax_steps(function, arguments):
    """`function` takes one step, and gives the arrays that change. The last argument is the number of steps."""
    import jax

    jax.config.update("jax_enable_x64", True)
    step = rebuilt(function, function.__globals__ | {"np": jax.numpy})
    *arrays, steps = arguments
    compiled = jax.jit(lambda *state: jax.lax.fori_loop(0, steps, lambda _, state: step(*state), state))
    return (lambda *state: jax.block_until_ready(compiled(*state))), Resident(jax.device_put(arrays))


def numba_steps(function, arguments):
    """The ports overwrite their arrays. They get copies, as the programs make for themselves."""
    compiled, arguments = numba_parallel(function, arguments)
    return (lambda *state: compiled(*map(copy, state))), arguments


def stencil(make, step, loops, name=None):
    return case(make, name, jax=using(step, jax_steps), numba=using(loops, numba_steps))


def fields(count, shape, steps, dtype=np.float64):
    return lambda rng: (*(rng.random(shape).astype(dtype) for _ in range(count)), steps)


def sizes(step, loops, **makers):
    """Registers one program several times, with a name for each input."""

    def register(function):
        for name, make in makers.items():
            stencil(make, step, loops, name)(function)
        return function

    return register


def laplacian(u):
    return u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:] - 4 * u[1:-1, 1:-1]


def laplacian_at(u, i, j):
    centre = u[i, j] + u[i, j]
    return u[i - 1, j] + u[i + 1, j] + u[i, j - 1] + u[i, j + 1] - (centre + centre)


# Heat in a rod


def rod_step(u):
    return (u.at[1:-1].add(0.2 * (u[:-2] - 2 * u[1:-1] + u[2:])),)


def rod_loops(u, steps):
    new = u.copy()
    for _ in range(steps):
        for i in range(1, len(u) - 1):  # prange
            new[i] = u[i] + 0.2 * (u[i - 1] - 2 * u[i] + u[i + 1])
        u, new = new, u
    return u


@sizes(rod_step, rod_loops, rod_small=fields(1, 20_000, 1000), rod_large=fields(1, 4_000_000, 50))
def rod(u, steps):
    u = u.copy()
    for _ in range(steps):
        u[1:-1] += 0.2 * (u[:-2] - 2 * u[1:-1] + u[2:])
    return u


# Heat in a plate


def heat_step(u):
    return (u.at[1:-1, 1:-1].add(0.2 * laplacian(u)),)


def heat_loops(u, steps):
    new, rate = u.copy(), u.dtype.type(0.2)
    for _ in range(steps):
        for i in range(1, u.shape[0] - 1):  # prange
            for j in range(1, u.shape[1] - 1):
                new[i, j] = u[i, j] + rate * laplacian_at(u, i, j)
        u, new = new, u
    return u


@sizes(
    heat_step,
    heat_loops,
    heat_small=fields(1, (200, 200), 1000),
    heat_medium=fields(1, (700, 700), 200),
    heat_large=fields(1, (3500, 3500), 20),
    heat_single=fields(1, (2000, 2000), 100, np.float32),
)
def heat(u, steps):
    u = u.copy()
    for _ in range(steps):
        u[1:-1, 1:-1] += 0.2 * laplacian(u)
    return u


# Poisson's equation, by Jacobi's method


def jacobi_step(u, f):
    return u.at[1:-1, 1:-1].set(0.25 * (u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:] - f[1:-1, 1:-1])), f


def jacobi_loops(u, f, steps):
    new = u.copy()
    for _ in range(steps):
        for i in range(1, u.shape[0] - 1):  # prange
            for j in range(1, u.shape[1] - 1):
                new[i, j] = 0.25 * (u[i - 1, j] + u[i + 1, j] + u[i, j - 1] + u[i, j + 1] - f[i, j])
        u, new = new, u
    return u, f


@stencil(fields(2, (1500, 1500), 100), jacobi_step, jacobi_loops)
def jacobi(u, f, steps):
    for _ in range(steps):
        old, u = u, u.copy()
        u[1:-1, 1:-1] = 0.25 * (old[:-2, 1:-1] + old[2:, 1:-1] + old[1:-1, :-2] + old[1:-1, 2:] - f[1:-1, 1:-1])
    return u, f


# Heat in a block


def block_step(u):
    return (u.at[1:-1, 1:-1, 1:-1].set(six_neighbours(u) * 0.125 + 0.25 * u[1:-1, 1:-1, 1:-1]),)


def six_neighbours(u):
    along = u[:-2, 1:-1, 1:-1] + u[2:, 1:-1, 1:-1] + u[1:-1, :-2, 1:-1] + u[1:-1, 2:, 1:-1]
    return along + u[1:-1, 1:-1, :-2] + u[1:-1, 1:-1, 2:]


def block_loops(u, steps):
    new = u.copy()
    for _ in range(steps):
        for i in range(1, u.shape[0] - 1):  # prange
            for j in range(1, u.shape[1] - 1):
                for k in range(1, u.shape[2] - 1):
                    along = u[i - 1, j, k] + u[i + 1, j, k] + u[i, j - 1, k] + u[i, j + 1, k]
                    new[i, j, k] = (along + u[i, j, k - 1] + u[i, j, k + 1]) * 0.125 + 0.25 * u[i, j, k]
        u, new = new, u
    return u


@sizes(block_step, block_loops, block_medium=fields(1, (80, 80, 80), 100), block_large=fields(1, (200, 200, 200), 30))
def block(u, steps):
    u = u.copy()
    for _ in range(steps):
        u[1:-1, 1:-1, 1:-1] = six_neighbours(u) * 0.125 + 0.25 * u[1:-1, 1:-1, 1:-1]
    return u


# A wave, with three arrays that take turns


def wave_step(before, u):
    return u, u.at[1:-1, 1:-1].set(2 * u[1:-1, 1:-1] - before[1:-1, 1:-1] + 0.25 * laplacian(u))


def wave_loops(before, u, steps):
    after, rate = u.copy(), u.dtype.type(0.25)
    before[0], before[-1], before[:, 0], before[:, -1] = u[0], u[-1], u[:, 0], u[:, -1]
    for _ in range(steps):
        for i in range(1, u.shape[0] - 1):  # prange
            for j in range(1, u.shape[1] - 1):
                after[i, j] = u[i, j] + u[i, j] - before[i, j] + rate * laplacian_at(u, i, j)
        before, u, after = u, after, before
    return before, u


def membrane(rng):
    u = np.pad(rng.random((1498, 1498), np.float32), 1)
    return u, u.copy(), 200


@stencil(membrane, wave_step, wave_loops)
def wave(before, u, steps):
    before, u, after = before.copy(), u.copy(), np.zeros_like(u)
    for _ in range(steps):
        after[1:-1, 1:-1] = 2 * u[1:-1, 1:-1] - before[1:-1, 1:-1] + 0.25 * laplacian(u)
        before, u, after = u, after, before
    return before, u


# Reaction and diffusion on a torus


def around(z):
    return np.roll(z, 1, 0) + np.roll(z, -1, 0) + np.roll(z, 1, 1) + np.roll(z, -1, 1) - 4 * z


def gray_scott_step(u, v):
    reaction = u * v * v
    return u + (0.16 * around(u) - reaction + 0.06 * (1 - u)), v + (0.08 * around(v) + reaction - 0.122 * v)


def around_at(z, i, j):
    rows, columns = z.shape
    below, right = i + 1 if i + 1 < rows else 0, j + 1 if j + 1 < columns else 0
    return z[i - 1, j] + z[below, j] + z[i, j - 1] + z[i, right] - 4 * z[i, j]


def gray_scott_loops(u, v, steps):
    new_u, new_v = np.empty_like(u), np.empty_like(v)
    for _ in range(steps):
        for i in range(u.shape[0]):  # prange
            for j in range(u.shape[1]):
                reaction = u[i, j] * v[i, j] * v[i, j]
                new_u[i, j] = u[i, j] + (0.16 * around_at(u, np.int64(i), j) - reaction + 0.06 * (1 - u[i, j]))
                new_v[i, j] = v[i, j] + (0.08 * around_at(v, np.int64(i), j) + reaction - 0.122 * v[i, j])
        u, v, new_u, new_v = new_u, new_v, u, v
    return u, v


def reagents(side, steps):
    return lambda rng: (rng.uniform(0.4, 0.6, (side, side)), rng.uniform(0.2, 0.3, (side, side)), steps)


@sizes(gray_scott_step, gray_scott_loops, gray_scott_small=reagents(256, 500), gray_scott_large=reagents(1200, 60))
def gray_scott(u, v, steps):
    u, v = u.copy(), v.copy()
    for _ in range(steps):
        reaction = u * v * v
        du = 0.16 * around(u) - reaction + 0.06 * (1 - u)
        dv = 0.08 * around(v) + reaction - 0.122 * v
        u += du
        v += dv
    return u, v


# Maxwell's equations, on Yee's grid


def fdtd_step(ez, hx, hy):
    hx = hx.at[:, :-1].add(-0.5 * (ez[:, 1:] - ez[:, :-1]))
    hy = hy.at[:-1].add(0.5 * (ez[1:] - ez[:-1]))
    return ez.at[1:, 1:].add(0.5 * (hy[1:, 1:] - hy[:-1, 1:] - hx[1:, 1:] + hx[1:, :-1])), hx, hy


def fdtd_loops(ez, hx, hy, steps):
    rows, columns = ez.shape
    for _ in range(steps):
        for i in range(rows):  # prange
            for j in range(columns - 1):
                hx[i, j] -= 0.5 * (ez[i, j + 1] - ez[i, j])
            for j in range(columns if i < rows - 1 else 0):
                hy[i, j] += 0.5 * (ez[i + 1, j] - ez[i, j])
        for i in range(1, rows):  # prange
            for j in range(1, columns):
                ez[i, j] += 0.5 * (hy[i, j] - hy[i - 1, j] - hx[i, j] + hx[i, j - 1])
    return ez, hx, hy


@stencil(fields(3, (1400, 1400), 100), fdtd_step, fdtd_loops)
def fdtd(ez, hx, hy, steps):
    ez, hx, hy = ez.copy(), hx.copy(), hy.copy()
    for _ in range(steps):
        hx[:, :-1] -= 0.5 * (ez[:, 1:] - ez[:, :-1])
        hy[:-1] += 0.5 * (ez[1:] - ez[:-1])
        ez[1:, 1:] += 0.5 * (hy[1:, 1:] - hy[:-1, 1:] - hx[1:, 1:] + hx[1:, :-1])
    return ez, hx, hy


# The game of life


def life_step(cells):
    count = sum(np.roll(cells, (i, j), (0, 1)) for i in (-1, 0, 1) for j in (-1, 0, 1) if i or j)
    return (((count == 3) | ((cells == 1) & (count == 2))).astype(np.uint8),)


def life_loops(cells, steps):
    rows, columns = cells.shape
    new = np.empty_like(cells)
    for _ in range(steps):
        for i in range(rows):  # prange
            above, row, below = cells[np.int64(i) - 1], cells[i], cells[(i + 1) % rows]
            three = np.empty(columns + 2, np.uint8)
            for j in range(columns):
                three[j + 1] = above[j] + row[j] + below[j]
            three[0], three[-1] = three[-2], three[1]
            for j in range(columns):
                count = np.uint8(three[j] + three[j + 1] + three[j + 2] - row[j])
                new[i, j] = (count == 3) | ((row[j] == 1) & (count == 2))
        cells, new = new, cells
    return cells


@stencil(lambda rng: (rng.integers(0, 2, (2000, 2000), np.uint8), 100), life_step, life_loops)
def life(cells, steps):
    for _ in range(steps):
        (cells,) = life_step(cells)
    return cells
