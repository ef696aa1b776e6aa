"""`gelu(A @ B @ C + D)` with reordering and fusion switched on and off, beside NumPy."""

import functools
from itertools import product

import numpy as np
from harness.cases import Case
from harness.engines import plain, project


def chain(a, b, c, d):
    x = a @ b @ c + d
    return 0.5 * x * (1 + np.tanh(0.7978845608028654 * (x + 0.044715 * x * x * x)))


def matrices(rng):
    return [rng.standard_normal(shape, np.float32) / 5 for shape in ((200, 100), (100, 200), (200, 100), (200, 100))]


CASES = [
    Case(
        f"reorder_matmul={reorder}, fuse={fuse}",
        chain,
        matrices,
        {"numpy": plain, "numfuse": functools.partial(project, reorder_matmul=reorder, fuse=fuse)},
    )
    for reorder, fuse in product((False, True), repeat=2)
]
