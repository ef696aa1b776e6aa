"""Products of every build: ragged edges, packed and unpacked, thin, deep, batched, and in every dtype."""

import numpy as np
import pytest
from oracle import agree, sample
from plans import plan, virtual

SHAPES = [
    ((7, 5), (5, 9)),
    ((101, 67), (67, 131)),
    ((150, 1100), (1100, 600)),
    ((2, 300), (300, 170)),
    ((9, 300), (300, 1700)),
    ((200, 30), (30, 3)),
    ((20, 9001), (9001, 30)),
    ((3, 1, 17, 9), (4, 9, 20)),
    ((50, 2, 30), (30, 20)),
    ((99, 3, 3), (99, 3, 3)),
    ((70, 1), (1, 50)),
]


@pytest.mark.parametrize(("left", "right"), SHAPES)
def test_shapes_and_layouts(left, right):
    def products(a, b, c, d, e):
        return np.maximum(a @ b, 0), c @ d, a @ e

    def make():
        return (
            sample(left, "f4"),
            sample(right, "f4", seed=1),
            sample(left, "f8", "F"),
            sample(right, "f8", "stepped", 1),
            sample(right, "f4", "F", 2),
        )

    assert agree(lambda *args: [np.ascontiguousarray(x) for x in products(*args)], make)


@pytest.mark.parametrize("dtype", ["?", "u1", "i4", "i8", "f2", "c8", "c16"])
def test_dtypes(dtype):
    assert agree(lambda a, b: a @ b, lambda: (sample((37, 21), dtype), sample((21, 45), dtype, seed=1)))


@pytest.mark.c_backend
def test_a_matrix_times_its_own_transpose_takes_about_half_the_work():
    def gram(x):
        return x.T @ x + 1

    assert plan(gram, virtual(300, 1000)).flops < 0.6 * 2 * 300 * 1000**2
    assert agree(gram, lambda: [sample((300, 259), "f8")])


@pytest.mark.parametrize(
    "function",
    [
        lambda a, b: a @ b + a.astype("f4") @ b.astype("f4"),
        lambda a, b: a.astype("f4") @ b.astype("f4") + a @ b,
        lambda a, b: (a[:8].astype("f4") @ np.tile(b, 99).astype("f4")).max(1),
        lambda a, b: np.ascontiguousarray(a @ b + (b.T @ a.T).T),
    ],
)
def test_tiles_start_on_a_panel_of_every_product(function):
    assert agree(function, lambda: (sample((150, 20), "f8"), sample((20, 300), "f8", seed=1)))
