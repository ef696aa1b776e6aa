"""Simulation codes, written as their fields write them.

Each `make_*` takes a random generator and a scale (1 for the benchmark), and returns the function
to decorate and its arguments.
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy.integrate import solve_ivp

# Lid-driven cavity flow: Navier-Stokes by projection


def poisson_source(b, rho, dt, u, v, dx, dy):
    dudx = (u[1:-1, 2:] - u[1:-1, :-2]) / (2 * dx)
    dudy = (u[2:, 1:-1] - u[:-2, 1:-1]) / (2 * dy)
    dvdx = (v[1:-1, 2:] - v[1:-1, :-2]) / (2 * dx)
    dvdy = (v[2:, 1:-1] - v[:-2, 1:-1]) / (2 * dy)
    b[1:-1, 1:-1] = rho * ((dudx + dvdy) / dt - dudx**2 - 2 * dudy * dvdx - dvdy**2)


def relax_pressure(p, b, dx, dy, sweeps):
    for _ in range(sweeps):
        pn = p.copy()
        p[1:-1, 1:-1] = (
            (pn[1:-1, 2:] + pn[1:-1, :-2]) * dy**2
            + (pn[2:, 1:-1] + pn[:-2, 1:-1]) * dx**2
            - dx**2 * dy**2 * b[1:-1, 1:-1]
        ) / (2 * (dx**2 + dy**2))
        p[:, -1] = p[:, -2]
        p[0, :] = p[1, :]
        p[:, 0] = p[:, 1]
        p[-1, :] = 0


def transport(f, u, v, nu, dx, dy):
    centre = f[1:-1, 1:-1]
    advection = u[1:-1, 1:-1] * (centre - f[1:-1, :-2]) / dx + v[1:-1, 1:-1] * (centre - f[:-2, 1:-1]) / dy
    diffusion = (f[1:-1, 2:] - 2 * centre + f[1:-1, :-2]) / dx**2 + (f[2:, 1:-1] - 2 * centre + f[:-2, 1:-1]) / dy**2
    return nu * diffusion - advection


def cavity_flow(u, v, p, steps, dt, dx, dy, rho=1.0, nu=0.1, sweeps=20):
    b = np.zeros_like(p)
    for _ in range(steps):
        un, vn = u.copy(), v.copy()
        poisson_source(b, rho, dt, u, v, dx, dy)
        relax_pressure(p, b, dx, dy, sweeps)
        u[1:-1, 1:-1] += dt * (transport(un, un, vn, nu, dx, dy) - (p[1:-1, 2:] - p[1:-1, :-2]) / (2 * rho * dx))
        v[1:-1, 1:-1] += dt * (transport(vn, un, vn, nu, dx, dy) - (p[2:, 1:-1] - p[:-2, 1:-1]) / (2 * rho * dy))
        u[0, :] = u[:, 0] = u[:, -1] = 0
        u[-1, :] = 1
        v[0, :] = v[-1, :] = v[:, 0] = v[:, -1] = 0
    return u, v, p


def make_navier_stokes(rng, scale):
    n = int(256 * scale)
    dx = 2 / (n - 1)
    return cavity_flow, (np.zeros((n, n)), np.zeros((n, n)), np.zeros((n, n)), 4, dx**2, dx, dx)


# Heat conduction in a block


def heat(T, alpha, dt, h, steps):
    r = alpha * dt / h**2
    for _ in range(steps):
        T[1:-1, 1:-1, 1:-1] += r * (
            T[2:, 1:-1, 1:-1]
            + T[:-2, 1:-1, 1:-1]
            + T[1:-1, 2:, 1:-1]
            + T[1:-1, :-2, 1:-1]
            + T[1:-1, 1:-1, 2:]
            + T[1:-1, 1:-1, :-2]
            - 6 * T[1:-1, 1:-1, 1:-1]
        )
        T[0] = 100.0
        T[-1] = T[-2]
    return T.mean()


def make_heat_3d(rng, scale):
    n = int(80 * scale)
    return heat, (rng.uniform(10, 30, (n, n, n)), 1e-4, 0.1, 0.01, 10)


# Maxwell's equations on a Yee grid


class Yee:
    def __init__(self, permittivity, courant=0.5):
        self.Ez = np.zeros(permittivity.shape)
        nx, ny = permittivity.shape
        self.Hx = np.zeros((nx, ny - 1))
        self.Hy = np.zeros((nx - 1, ny))
        self.cb = courant / permittivity
        self.courant = courant
        self.source = (nx // 2, ny // 3)

    def step(self, t):
        self.Hx -= self.courant * np.diff(self.Ez, axis=1)
        self.Hy += self.courant * np.diff(self.Ez, axis=0)
        curl = (self.Hy[1:, 1:-1] - self.Hy[:-1, 1:-1]) - (self.Hx[1:-1, 1:] - self.Hx[1:-1, :-1])
        self.Ez[1:-1, 1:-1] += self.cb[1:-1, 1:-1] * curl
        self.Ez[self.source] += math.exp(-(((t - 20) / 6) ** 2))

    def run(self, steps):
        probe = np.empty(steps)
        for t in range(steps):
            self.step(t)
            probe[t] = self.Ez[self.source[0], self.source[1] + 4]
        return probe, self.Ez


def make_fdtd(rng, scale):
    n = int(400 * scale)
    permittivity = np.ones((n, n))
    permittivity[:, n // 2 :] = 4.0
    return Yee.run, (Yee(permittivity), 40)


# Horizontal diffusion with a flux limiter, as in weather models


def horizontal_diffusion(field, coefficient, out):
    lap = 4.0 * field[1:-1, 1:-1] - (field[2:, 1:-1] + field[:-2, 1:-1] + field[1:-1, 2:] + field[1:-1, :-2])
    flux_x = lap[1:, 1:-1] - lap[:-1, 1:-1]
    flux_x = np.where(flux_x * (field[2:-1, 2:-2] - field[1:-2, 2:-2]) > 0, 0, flux_x)
    flux_y = lap[1:-1, 1:] - lap[1:-1, :-1]
    flux_y[flux_y * (field[2:-2, 2:-1] - field[2:-2, 1:-2]) > 0] = 0
    out[...] = field[2:-2, 2:-2] - coefficient * (flux_x[1:] - flux_x[:-1] + flux_y[:, 1:] - flux_y[:, :-1])


def make_weather(rng, scale):
    n = int(128 * scale)
    return horizontal_diffusion, (rng.random((n + 4, n + 4, 60)), rng.random((n, n, 60)), np.empty((n, n, 60)))


# Shallow water by Lax-Friedrichs, with the time step set by the CFL condition

GRAVITY = 9.81


@dataclass
class Water:
    h: np.ndarray
    hu: np.ndarray
    hv: np.ndarray
    t: float = 0.0


def advance_water(state, dx, dt_max, cfl=0.4):
    h, hu, hv = state.h, state.hu, state.hv
    u, v, c = hu / h, hv / h, np.sqrt(GRAVITY * h)
    dt = min(dt_max, cfl * dx / max(np.max(np.abs(u) + c), np.max(np.abs(v) + c)))

    def update(q, f, g):
        mean = 0.25 * (np.roll(q, 1, 0) + np.roll(q, -1, 0) + np.roll(q, 1, 1) + np.roll(q, -1, 1))
        return mean - dt / (2 * dx) * (np.roll(f, -1, 0) - np.roll(f, 1, 0) + np.roll(g, -1, 1) - np.roll(g, 1, 1))

    pressure = 0.5 * GRAVITY * h**2
    return Water(
        update(h, hu, hv), update(hu, hu * u + pressure, hu * v), update(hv, hv * u, hv * v + pressure), state.t + dt
    )


def make_shallow_water(rng, scale):
    n = int(500 * scale)
    x, y = np.meshgrid(np.linspace(-1, 1, n), np.linspace(-1, 1, n), indexing="ij")
    h = 1 + 0.3 * np.exp(-20 * (x**2 + y**2))
    return advance_water, (Water(h, 0.1 * h, np.zeros_like(h)), 2 / n, 0.1)


# Sea water's Gibbs function as a polynomial of 300 terms in salinity, temperature and pressure

POWERS = [(i, j, k) for i in range(6) for j in range(10) for k in range(5)]
GIBBS = {powers: (-1) ** n / (1 + n) for n, powers in enumerate(POWERS)}


def gibbs(salinity, temperature, pressure):
    x = np.sqrt(0.0248826675584615 * salinity)
    y = temperature * 0.025
    z = pressure * 1e-4
    total = 0.0
    for (i, j, k), coefficient in GIBBS.items():
        total = total + coefficient * x**i * y**j * z**k
    return total


def make_equation_of_state(rng, scale):
    n = int(40_000 * scale)
    return gibbs, (rng.uniform(30, 38, n), rng.uniform(0, 30, n), rng.uniform(0, 5000, n))


# Gravitating bodies by leapfrog


def acceleration(position, mass, softening):
    separation = position[np.newaxis, :, :] - position[:, np.newaxis, :]
    inverse_cube = (np.sum(separation**2, axis=-1) + softening**2) ** -1.5
    return np.einsum("ijk,ij,j->ik", separation, inverse_cube, mass)


def leapfrog(position, velocity, mass, dt, steps, softening=0.1):
    a = acceleration(position, mass, softening)
    energy = []
    for _ in range(steps):
        velocity += a * dt / 2
        position += velocity * dt
        a = acceleration(position, mass, softening)
        velocity += a * dt / 2
        energy.append(0.5 * np.sum(mass[:, None] * velocity**2))
    return np.array(energy)


def make_n_body(rng, scale):
    n = int(400 * scale)
    return leapfrog, (rng.normal(size=(n, 3)), rng.normal(size=(n, 3)), np.full(n, 20 / n), 0.01, 4)


# A plucked string over many short steps


def vibrate(u, courant, steps):
    previous = u.copy()
    for _ in range(steps):
        following = np.zeros_like(u)
        following[1:-1] = 2 * u[1:-1] - previous[1:-1] + courant**2 * (u[2:] - 2 * u[1:-1] + u[:-2])
        previous, u = u, following
    return u


def make_long_wave(rng, scale):
    x = np.linspace(0, 1, int(4000 * scale))
    return vibrate, (np.minimum(x / 0.3, (1 - x) / 0.7), 0.9, int(30_000 * scale**2))


# The Lorenz system, as the right-hand side that SciPy's integrator calls


def lorenz(t, state, sigma=10.0, rho=28.0, beta=8 / 3):
    x, y, z = state
    return np.array([sigma * (y - x), x * (rho - z) - y + 0.1 * math.cos(t), x * y - beta * z])


def integrate(rhs, start, end):
    return solve_ivp(rhs, (0, end), start, rtol=1e-8, atol=1e-8).y[:, -1]


def make_ode(rng, scale):
    return lorenz, (np.array([1.0, 1.0, 1.0]), 5 * scale), integrate
