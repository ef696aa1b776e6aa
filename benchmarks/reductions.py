"""Sweeps five reductions and scans over every axis of 2-D and 3-D arrays, in three layouts, beside NumPy.

python reductions.py [--only sum,argmax] [--dtypes float64,float32] [--shown 10]
"""

import argparse
from itertools import permutations

import numpy as np
from sweeping import measure, summarise

FLAT = [(2, 2), (10, 10), (2, 1000), (7, 10_000), (100, 100), (33, 1000), (2, 10**6), (20, 10**5), (300, 3000)]
DEEP = [(2, 3, 4), (2, 2, 10**6), (10, 10, 10_000), (3, 500, 500), (5, 40, 1000), (100, 100, 100)]
SHAPES = list(dict.fromkeys(order for shape in [*FLAT, (1500, 1500), *DEEP] for order in permutations(shape)))


def layouts(rng, shape, dtype):
    yield "C", rng.random(shape, dtype)
    yield "F", rng.random(shape[::-1], dtype).T
    yield "sliced", rng.random((*shape[:-1], 2 * shape[-1] + 1), dtype)[..., 1::2]


def along(function, axis):
    return lambda x: function(x, axis=axis)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="sum,max,argmax,var,cumsum")
    parser.add_argument("--dtypes", default="float64,float32")
    parser.add_argument("--shown", type=int, default=10)
    options = parser.parse_args()
    rng, cells = np.random.default_rng(0), []
    for dtype in options.dtypes.split(","):
        for shape in SHAPES:
            for layout, x in layouts(rng, shape, dtype):
                for name in options.only.split(","):
                    for axis in range(x.ndim):
                        title = f"{name} {dtype} {shape} {layout} axis={axis}"
                        cells.append(measure(title, along(getattr(np, name), axis), [x], budget=0.003))
    summarise(cells, shown=options.shown)


if __name__ == "__main__":
    main()
