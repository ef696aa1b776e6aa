"""Five more losses, written before the transforms were tuned."""

import numpy as np
from harness.cases import case

from .gradients import ENGINES, normal, scanned  # noqa: F401


def ratings(rng, users=2_000, items=1_000, rank=16, count=100_000):
    factors = normal(rng, users, rank, scale=0.3), normal(rng, items, rank, scale=0.3)
    return factors, rng.integers(0, users, count), rng.integers(0, items, count), normal(rng, count)


@case(ratings)
def factorisation(factors, user, item, rating):
    left, right = factors
    errors = np.sum(left[user] * right[item], axis=1) - rating
    return np.mean(errors**2) + 1e-4 * (np.sum(left**2) + np.sum(right**2))


@case(lambda rng: (np.array([0.1, 0.2, -1.0]), normal(rng, 300, 2), normal(rng, 300)))
def gaussian_process(p, x, y):
    squares = np.sum((x[:, None] - x[None]) ** 2, axis=-1)
    covariance = np.exp(p[0] - 0.5 * squares * np.exp(-2 * p[1])) + np.exp(p[2]) * np.eye(len(x))
    return 0.5 * y @ np.linalg.solve(covariance, y) + np.sum(np.log(np.diagonal(np.linalg.cholesky(covariance))))


@case(lambda rng: (normal(rng, 12, scale=0.3), normal(rng, 50_000, 12), rng.random(50_000) < 0.7))
def proportional_hazards(beta, x, is_event):
    risk = x @ beta
    return -np.mean(np.where(is_event, risk - np.log(np.cumsum(np.exp(risk))), 0))


def pendulum_by_scan(p, seen):
    def step(state, reading):
        angle, speed = state
        speed = speed - 0.01 * (p[0] * np.sin(angle) + p[1] * speed)
        angle = angle + 0.01 * speed
        return (angle, speed), np.sum((angle - reading) ** 2)

    return jax.lax.scan(step, (seen[0], np.zeros(seen.shape[1])), seen)[1].sum()  # noqa: F821


@case(lambda rng: (np.array([9.0, 0.3]), normal(rng, 2_000, 16)), jax=scanned(pendulum_by_scan))
def pendulums(p, seen):
    angle, speed, misfit = seen[0], np.zeros(seen.shape[1]), 0.0
    for reading in seen:
        speed = speed - 0.01 * (p[0] * np.sin(angle) + p[1] * speed)
        angle = angle + 0.01 * speed
        misfit += np.sum((angle - reading) ** 2)
    return misfit


@case(lambda rng: (normal(rng, 256, 256), normal(rng, 256, 256), rng.random((256, 129))))
def phase_retrieval(phase, amplitude, seen):
    spectrum = np.fft.rfft2(amplitude * np.cos(phase), norm="ortho")
    return np.mean((np.abs(spectrum) - seen) ** 2)
