"""A sweep of matrix products of many shapes, bare and with an epilogue, beside NumPy and its BLAS."""

from itertools import product

import numpy as np

from ._sweeps import cell

SQUARE = [((n, n), (n, n)) for n in (8, 32, 64, 128, 256, 512, 1024, 2048)]
ODD = [((m, k), (k, n)) for m, k, n in ((7, 5, 9), (37, 53, 29), (101, 67, 131), (333, 777, 555), (1001, 1003, 999))]
TALL = [((50_000, 64), (64, 64)), ((100_000, 20), (20, 10)), ((20_000, 300), (300, 3)), ((5000, 784), (784, 10))]
WIDE = [((64, 64), (64, 50_000)), ((8, 1024), (1024, 4096)), ((3, 500), (500, 10_000)), ((24, 300), (300, 5000))]
THIN = [((1000, k), (k, 1000)) for k in (1, 3, 8, 16)]
DEEP = [((32, 100_000), (100_000, 32)), ((200, 20_000), (20_000, 200))]
VECTOR = [((n, m), (m,)) for n, m in ((100, 100), (2000, 2000), (100_000, 10), (10, 100_000))]
VECTOR += [((n,), (n, m)) for n, m in ((100, 100), (2000, 2000), (100_000, 10), (10, 100_000))] + [((10**6,), (10**6,))]
BATCHED = [((b, n, n), (b, n, n)) for b, n in ((20_000, 3), (5000, 8), (500, 32), (16, 200))]
BATCHED += [((32, 100, 64), (64, 128)), ((2000, 2, 128), (128, 128)), ((8, 12, 128, 64), (8, 12, 64, 128))]
SHAPES = SQUARE + ODD + TALL + WIDE + THIN + DEEP + VECTOR + BATCHED
TRANSPOSED = [SQUARE[3], SQUARE[6], ODD[3], WIDE[1], DEEP[0], TALL[0]]


def bare(a, b):
    return a @ b


def with_epilogue(a, b):
    return np.maximum(a @ b * 0.5 + 1, 0)


def operands(shapes, orders, dtype):
    return lambda rng: [np.asarray(rng.standard_normal(s, dtype), order=o) for s, o in zip(shapes, orders, strict=True)]


CASES = [
    cell((function.__name__, dtype), f"{a} @ {b} {orders}", function, operands((a, b), orders, dtype), 0.02, 0.13)
    for function, dtype, (a, b) in product((bare, with_epilogue), ("float64", "float32"), SHAPES)
    for orders in (("CC", "FC", "CF") if (a, b) in TRANSPOSED else ("CC",))
]
