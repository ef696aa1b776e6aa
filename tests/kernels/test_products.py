"""Products of every build: ragged edges, packed and unpacked, thin, deep, batched, and in every dtype."""

import numpy as np
import pytest
from oracle import agree, sample

SHAPES = [
    ((7, 5), (5, 9)),
    ((101, 67), (67, 131)),
    ((150, 1100), (1100, 600)),
    ((2, 300), (300, 170)),
    ((200, 30), (30, 3)),
    ((20, 9001), (9001, 30)),
    ((3, 1, 17, 9), (4, 9, 20)),
    ((50, 2, 30), (30, 20)),
    ((99, 3, 3), (99, 3, 3)),
    ((70, 1), (1, 50)),
]


@pytest.mark.parametrize(("left", "right"), SHAPES)
def test_shapes_and_layouts(left, right):
    def products(a, b, c, d):
        return np.maximum(a @ b, 0), c @ d

    def make():
        return (
            sample(left, "f4"),
            sample(right, "f4", seed=1),
            sample(left, "f8", "F"),
            sample(right, "f8", "stepped", 1),
        )

    assert agree(lambda *args: [np.ascontiguousarray(x) for x in products(*args)], make)


@pytest.mark.parametrize("dtype", ["?", "u1", "i4", "i8", "f2", "c8", "c16"])
def test_dtypes(dtype):
    assert agree(lambda a, b: a @ b, lambda: (sample((37, 21), dtype), sample((21, 45), dtype, seed=1)))
