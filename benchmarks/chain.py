"""Times `gelu(A @ B @ C + D)` with reordering and fusion switched on and off, beside NumPy."""

import time
from itertools import product

import numpy as np
from compare import median_seconds

import numfuse as nf


def chain(a, b, c, d):
    x = a @ b @ c + d
    return 0.5 * x * (1 + np.tanh(0.7978845608028654 * (x + 0.044715 * x * x * x)))


def main():
    rng = np.random.default_rng(0)
    inputs = [rng.standard_normal(shape, np.float32) / 5 for shape in ((200, 100), (100, 200), (200, 100), (200, 100))]
    print(f"{'NumPy':36}{median_seconds(lambda: chain(*inputs)) * 1e6:8.1f} µs")
    time.sleep(0.15)  # lets the BLAS threads stop spinning
    compiled = nf.jit(chain)
    for reorder, fuse in product((False, True), repeat=2):
        with nf.config(reorder_matmul=reorder, fuse=fuse):
            kernels = len(nf.explain(compiled, *inputs).kernels)
            seconds = median_seconds(lambda: compiled(*inputs))
        print(f"{f'reorder_matmul={reorder}, fuse={fuse}':36}{seconds * 1e6:8.1f} µs, {kernels} kernels")


if __name__ == "__main__":
    main()
