"""A sweep of five reductions and scans over every axis of 2-D and 3-D arrays, in three layouts, beside NumPy."""

from itertools import permutations, product

import numpy as np

from ._sweeps import cell

FLAT = [(2, 2), (10, 10), (2, 1000), (7, 10_000), (100, 100), (33, 1000), (2, 10**6), (20, 10**5), (300, 3000)]
DEEP = [(2, 3, 4), (2, 2, 10**6), (10, 10, 10_000), (3, 500, 500), (5, 40, 1000), (100, 100, 100)]
SHAPES = list(dict.fromkeys(order for shape in [*FLAT, (1500, 1500), *DEEP] for order in permutations(shape)))


LAYOUTS = {
    "C": lambda rng, shape, dtype: rng.random(shape, dtype),
    "F": lambda rng, shape, dtype: rng.random(shape[::-1], dtype).T,
    "sliced": lambda rng, shape, dtype: rng.random((*shape[:-1], 2 * shape[-1] + 1), dtype)[..., 1::2],
}


def along(function, dtype, layout, shape, axis):
    return cell(
        (function.__name__, dtype, layout),
        f"{shape} axis={axis}",
        lambda x: function(x, axis=axis),
        lambda rng: (LAYOUTS[layout](rng, shape, dtype),),
        seconds=0.003,
    )


FUNCTIONS = np.sum, np.max, np.argmax, np.var, np.cumsum
CASES = [
    along(function, dtype, layout, shape, axis)
    for function, dtype, layout, shape in product(FUNCTIONS, ("float64", "float32"), LAYOUTS, SHAPES)
    for axis in range(len(shape))
]
