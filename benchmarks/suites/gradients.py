"""A loss and its gradient in the first argument.

JAX is the reference. Where a program has a loop or writes to an array, JAX gets a port with `lax.scan`.
"""

import functools
import itertools

import numpy as np
from harness.cases import case
from harness.engines import jax_port, using


def jax_gradient(function, arguments):
    import jax

    return jax_port(function, arguments, jax.value_and_grad)


def project_gradient(function, arguments):
    import numfuse

    return numfuse.jit(numfuse.value_and_grad(function)), arguments


ENGINES = {"jax": jax_gradient, "numfuse": project_gradient}
scanned = functools.partial(using, engine=jax_gradient)


def normal(rng, *shape, scale=1.0, dtype=np.float64):
    return (rng.standard_normal(shape) * scale).astype(dtype)


def log_sum_exp(z):
    top = z.max(axis=-1, keepdims=True)
    return np.log(np.exp(z - top).sum(axis=-1)) + top[..., 0]


@case(lambda rng: (normal(rng, 100),))
def rosenbrock(x):
    return np.sum(100 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2)


@case(lambda rng: (np.array([2.0, 0.3, 5.0, 0.1]), np.linspace(0, 10, 200_000), normal(rng, 200_000)))
def curve_fit(p, t, y):
    return np.mean((p[0] * np.exp(-p[1] * t) * np.cos(p[2] * t + p[3]) - y) ** 2)


@case(lambda rng: (normal(rng, 50, scale=0.1), normal(rng, 100_000, 50), rng.integers(0, 2, 100_000) * 2.0 - 1))
def logistic(w, x, y):
    return np.mean(np.logaddexp(0, -y * (x @ w))) + 1e-3 * w @ w


def counts_by_group(rng, n=100_000, groups=500):
    parameters = {"effects": normal(rng, groups, scale=0.3), "slope": np.array(0.2), "log_scale": np.array(-1.0)}
    return parameters, rng.integers(0, groups, n), normal(rng, n), rng.poisson(2, n).astype(float)


@case(counts_by_group)
def hierarchical(p, group, x, counts):
    log_rate = p["effects"][group] + p["slope"] * x
    prior = np.sum(-0.5 * (p["effects"] / np.exp(p["log_scale"])) ** 2 - p["log_scale"])
    return np.sum(counts * log_rate - np.exp(log_rate)) + prior


@case(lambda rng: ((normal(rng, 8, 4), normal(rng, 8, 4, scale=0.1), normal(rng, 8)), normal(rng, 30_000, 4)))
def mixture(p, x):
    means, log_scales, logits = p
    z = (x[:, None, :] - means) / np.exp(log_scales)
    return np.mean(log_sum_exp(logits - log_sum_exp(logits) - np.sum(0.5 * z**2 + log_scales, axis=-1)))


@case(lambda rng: (normal(rng, 1_000, 3),))
def pair_potential(points):
    squares = np.sum((points[:, None, :] - points[None, :, :]) ** 2, axis=-1)
    return np.sum(1 / np.sqrt(squares + 0.01))


@case(lambda rng: (normal(rng, 1_000, 1_000, dtype=np.float32), normal(rng, 1_000, 1_000, dtype=np.float32)))
def total_variation(u, noisy):
    down, across = u[1:, :-1] - u[:-1, :-1], u[:-1, 1:] - u[:-1, :-1]
    return np.mean((u - noisy) ** 2) + 0.2 * np.mean(np.sqrt(down**2 + across**2 + 1e-3))


def layers(rng, widths=(196, 256, 128, 10), batch=512):
    f32 = functools.partial(normal, rng, dtype=np.float32)
    weights = [(f32(m, n, scale=m**-0.5), f32(n, scale=0.1)) for m, n in itertools.pairwise(widths)]
    return weights, f32(batch, widths[0]), rng.integers(0, widths[-1], batch)


@case(layers)
def perceptron(weights, x, labels):
    for w, b in weights[:-1]:
        x = np.tanh(x @ w + b)
    logits = x @ weights[-1][0] + weights[-1][1]
    return np.mean(log_sum_exp(logits) - logits[np.arange(len(labels)), labels])


def block_weights(rng, width=128):
    f32 = functools.partial(normal, rng, dtype=np.float32)
    return [f32(width, width, scale=width**-0.5) for _ in range(4)], f32(512, width)


@case(block_weights)
def attention_block(weights, x):
    h = (x - x.mean(axis=-1, keepdims=True)) / np.sqrt(x.var(axis=-1, keepdims=True) + 1e-5)
    q, k, v = ((h @ w).reshape(len(x), 4, -1).transpose(1, 0, 2) for w in weights[:3])
    scores = q @ k.transpose(0, 2, 1) / q.shape[-1] ** 0.5
    mixed = np.exp(scores - log_sum_exp(scores)[..., None]) @ v
    return np.mean((x + mixed.transpose(1, 0, 2).reshape(x.shape) @ weights[3]) ** 2)


def garch_by_scan(p, returns):
    def step(variance, r):
        return p[0] + p[1] * r**2 + p[2] * variance, np.log(variance) + r**2 / variance

    return jax.lax.scan(step, returns.var(), returns)[1].sum()  # noqa: F821


@case(lambda rng: (np.array([0.1, 0.1, 0.8]), normal(rng, 20_000)), jax=scanned(garch_by_scan))
def garch(p, returns):
    variance, total = returns.var(), 0.0
    for r in returns:
        total += np.log(variance) + r**2 / variance
        variance = p[0] + p[1] * r**2 + p[2] * variance
    return total


def wave_by_scan(speed, start, seen):
    def step(state, reading):
        old, u = state
        bend = u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:] - 4 * u[1:-1, 1:-1]
        new = (2 * u - old).at[1:-1, 1:-1].add(speed[1:-1, 1:-1] ** 2 * bend)
        return (u, new), np.sum((new[2] - reading) ** 2)

    return jax.lax.scan(step, (start, start), seen)[1].sum()  # noqa: F821


@case(
    lambda rng: (rng.uniform(0.3, 0.5, (128, 128)), normal(rng, 128, 128), normal(rng, 300, 128)),
    jax=scanned(wave_by_scan),
)
def wave_inversion(speed, start, seen):
    old, u, misfit = start, start, 0.0
    for t in range(len(seen)):
        bend = u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:] - 4 * u[1:-1, 1:-1]
        new = 2 * u - old
        new[1:-1, 1:-1] += speed[1:-1, 1:-1] ** 2 * bend
        old, u = u, new
        misfit += np.sum((u[2] - seen[t]) ** 2)
    return misfit
