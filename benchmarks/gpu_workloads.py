"""What gpu.py times: the reference workloads, some of them again in float16, and gradients."""

import numpy as np
from harness.namespaces import Workload
from suites import arrays
from suites.arrays import F32, normal, rows

WORKLOADS = dict(arrays.WORKLOADS)
BY_HAND = {}  # for each loss, its gradient in the first argument as a user of plain CuPy would write it


def _in_half(make):
    return lambda rng, n: tuple(x.astype(np.float16) for x in make(rng, n))


for _name in ("gelu", "softmax", "layer_norm", "dense_gelu", "plain_matmul"):
    _work = WORKLOADS[_name]
    WORKLOADS[f"{_name}_f16"] = _work._replace(name=f"{_name}_f16", family="float16", make=_in_half(_work.make))


def gradient(make, by_hand):
    def register(loss):
        WORKLOADS[loss.__name__], BY_HAND[loss.__name__] = Workload(loss.__name__, "gradient", loss, make), by_hand
        return loss

    return register


def _curve_fit(xp, p, t, y):
    decay, phase = xp.exp(-p[1] * t), p[2] * t
    wave = decay * xp.cos(phase)
    error = 2 * (p[0] * wave - y) / len(t)
    return xp.stack([error @ wave, -p[0] * (error * t) @ wave, -p[0] * (error * t) @ (decay * xp.sin(phase))])


@gradient(lambda r, n: (r.uniform(0.3, 2, 3), r.uniform(0, 10, n), normal(r, n)), _curve_fit)
def curve_fit(xp, p, t, y):
    return xp.mean((p[0] * xp.exp(-p[1] * t) * xp.cos(p[2] * t) - y) ** 2)


def _log_sum_exp(xp, z):
    e = xp.exp(z - z.max(axis=-1, keepdims=True))
    return e / e.sum(axis=-1, keepdims=True)


@gradient(lambda r, n: (rows(r, n, 1000, F32),), _log_sum_exp)
def log_sum_exp(xp, z):
    top = xp.max(z, axis=-1, keepdims=True)
    return xp.sum(xp.log(xp.sum(xp.exp(z - top), axis=-1, keepdims=True)) + top)


def _group_effects(xp, effects, group, y):
    return xp.bincount(group, xp.exp(effects[group]) - y, len(effects))


@gradient(lambda r, n: (normal(r, 1000, scale=0.3), r.integers(0, 1000, n), r.uniform(0, 3, n)), _group_effects)
def group_effects(xp, effects, group, y):
    log_rate = effects[group]
    return xp.sum(xp.exp(log_rate) - y * log_rate)


def _layer_inputs(rng, n):
    x = rows(rng, n, 256, F32)
    return normal(rng, x.shape[1], x.shape[1], dtype=F32, scale=x.shape[1] ** -0.5), x


def _dense_layer(xp, w, x):
    h = xp.tanh(x @ w)
    return x.T @ (2 * h * (1 - h * h))


@gradient(_layer_inputs, _dense_layer)
def dense_layer(xp, w, x):
    return xp.sum(xp.tanh(x @ w) ** 2)
