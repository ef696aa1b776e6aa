"""Twenty more workloads, with other formulas, dtypes, odd sizes and layouts.

They were written after the compiler, as a check that its gains are general.
"""

from math import isqrt

import numpy as np
from harness.namespaces import workload

from .arrays import F32, F64, normal


def table(rng, n, width, dtype=F64):
    width = min(width, max(n // 7, 1))
    return normal(rng, n // width + 1, width, dtype=dtype)


def cube(rng, n, dtype=F64):
    side = round(n ** (1 / 3))
    return normal(rng, side + 1, side - 1, side + 3, dtype=dtype)


@workload(
    "elementwise",
    lambda r, n: (r.uniform(0.3, 30, n + 3), r.uniform(300, 6000, n + 3)),
    "1.19e8 / (w**5 * (exp(14388 / (w * t)) - 1))",
)
def planck(xp, w, t):
    return 1.19e8 / (w**5 * (xp.exp(14388 / (w * t)) - 1))


@workload("elementwise", lambda r, n: (r.random((n // 3 + 1, 3), F32),))
def srgb_to_linear(xp, c):
    return xp.where(c <= 0.04045, c / 12.92, ((c + 0.055) / 1.055) ** 2.4)


@workload("elementwise", lambda r, n: tuple(r.integers(0, 256, n + 7, np.uint8) for _ in "ab"))
def frame_difference(xp, a, b):
    return xp.where(a > b, a - b, b - a) // 4 + (a >> 1)


@workload("elementwise", lambda r, n: (r.uniform(0.1, 9, n // 2 + 1),), "exp(3j * r) / r")
def spherical_wave(xp, r):
    return xp.exp(3j * r) / r


@workload("elementwise", lambda r, n: (normal(r, n + 1, dtype=F32), normal(r, n + 1, dtype=F32)))
def polar(xp, x, y):
    return xp.sqrt(x * x + y * y), xp.arctan2(y, x)


@workload("elementwise", lambda r, n: (cube(r, n, F32),))
def heat_3d(xp, u):
    across = u[2:, 1:-1, 1:-1] + u[:-2, 1:-1, 1:-1] + u[1:-1, 2:, 1:-1] + u[1:-1, :-2, 1:-1]
    return 0.4 * u[1:-1, 1:-1, 1:-1] + 0.1 * (across + u[1:-1, 1:-1, 2:] + u[1:-1, 1:-1, :-2])


@workload("elementwise", lambda r, n: (normal(r, isqrt(n) + 1, isqrt(n) + 3, dtype=F32),))
def downsample(xp, image):
    rows, columns = image.shape[0] // 2 * 2, image.shape[1] // 2 * 2
    even, odd = image[0:rows:2], image[1:rows:2]
    return 0.25 * (even[:, 0:columns:2] + even[:, 1:columns:2] + odd[:, 0:columns:2] + odd[:, 1:columns:2])


@workload("elementwise", lambda r, n: (r.integers(0, 2**40, n + 5),))
def hash_buckets(xp, keys):
    mixed = (keys ^ (keys >> 17)) * 1_000_003
    return (mixed ^ (mixed >> 29)) % 1021


@workload("reduction", lambda r, n: (table(r, n, 301, F32), table(r, n, 301, F32)))
def cosine_similarity(xp, a, b):
    return xp.sum(a * b, axis=1) / xp.sqrt(xp.sum(a * a, axis=1) * xp.sum(b * b, axis=1))


@workload("reduction", lambda r, n: (np.asfortranarray(table(r, n, 37)),))
def log_sum_exp_fortran(xp, x):
    top = xp.max(x, axis=1, keepdims=True)
    return top[:, 0] + xp.log(xp.sum(xp.exp(x - top), axis=1))


@workload("reduction", lambda r, n: (cube(r, n, F32),))
def channel_norm(xp, x):
    centred = x - xp.mean(x, axis=(0, 2), keepdims=True)
    return centred / xp.sqrt(xp.mean(centred**2, axis=(0, 2), keepdims=True) + 1e-3)


@workload("reduction", lambda r, n: (normal(r, isqrt(n) + 1), normal(r, isqrt(n) - 2)))
def kernel_density(xp, points, samples):
    return xp.mean(xp.exp(-8 * (points[:, None] - samples[None, :]) ** 2), axis=1)


@workload("reduction", lambda r, n: (r.uniform(0.7, 9, (isqrt(n // 3), 3)),))
def lennard_jones(xp, position):
    squared = xp.sum((position[:, None, :] - position[None, :, :]) ** 2, axis=-1) + 0.5
    return xp.sum(4 * (squared**-6 - squared**-3))


@workload("reduction", lambda r, n: (r.integers(-999, 999, (n // 129 + 1, 129), np.int16),))
def range_and_count(xp, x):
    return xp.max(x, axis=0) - xp.min(x, axis=0), xp.sum(x > 500, axis=0)


@workload("scan", lambda r, n: (table(r, n, 253),))
def asian_option(xp, noise):
    paths = 100 * xp.exp(xp.cumsum(0.0002 + 0.0126 * noise, axis=1))
    return xp.mean(xp.maximum(xp.mean(paths, axis=1) - 100, 0))


@workload("scan", lambda r, n: (r.integers(0, 99, (isqrt(n) + 1, isqrt(n) - 1)),))
def summed_area(xp, image):
    return xp.cumsum(xp.cumsum(image, axis=0), axis=1)


@workload("scan", lambda r, n: (np.abs(table(r, n, 97, F32)) / 9, table(r, n, 97, F32)))
def volume_rendering(xp, density, colour):
    return xp.sum(xp.exp(-xp.cumsum(density, axis=1)) * (1 - xp.exp(-density)) * colour, axis=1)


def _layers(rng, n):
    x = table(rng, n // 8, 75, F32)
    return x, normal(rng, x.shape[1], 190, dtype=F32, scale=0.1), normal(rng, 190, 21, dtype=F32, scale=0.1)


@workload("matmul", _layers)
def two_layers(xp, x, first, second):
    return xp.tanh(xp.maximum(x @ first, 0) @ second)


@workload("matmul", lambda r, n: (table(r, n // 2, 45),))
def covariance(xp, x):
    centred = x - xp.mean(x, axis=0)
    return centred.T @ centred / (x.shape[0] - 1)


@workload("matmul", lambda r, n: (normal(r, n // 100 + 1, 27), normal(r, min(101, n // 50), 27)))
def assign_clusters(xp, x, centres):
    return xp.argmin(xp.sum(centres * centres, axis=1) - 2 * (x @ centres.T), axis=1)
