"""Sweeps matrix products of many shapes, bare and with an epilogue, beside NumPy and its BLAS.

python products.py [--only bare,with_epilogue] [--dtypes float64,float32] [--shown 10]
"""

import argparse

import numpy as np
from sweeping import measure, summarise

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


FLOORS = {bare: 0.9, with_epilogue: 1.0}


def operands(rng, dtype):
    for shapes in SHAPES:
        a, b = (rng.standard_normal(shape, dtype) for shape in shapes)
        yield f"{a.shape} @ {b.shape}", a, b
        if shapes in TRANSPOSED:
            yield f"{a.shape}F @ {b.shape}", np.asfortranarray(a), b
            yield f"{a.shape} @ {b.shape}F", a, np.asfortranarray(b)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="bare,with_epilogue")
    parser.add_argument("--dtypes", default="float64,float32")
    parser.add_argument("--shown", type=int, default=10)
    options = parser.parse_args()
    for function, floor in FLOORS.items():
        if function.__name__ in options.only.split(","):
            rng = np.random.default_rng(0)
            cells = [
                measure(f"{dtype} {name}", function, [a, b], floor, budget=0.02, settle=0.13)
                for dtype in options.dtypes.split(",")
                for name, a, b in operands(rng, dtype)
            ]
            print(function.__name__)
            summarise(cells, floor, options.shown)


if __name__ == "__main__":
    main()
