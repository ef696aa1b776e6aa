"""Products of every build: ragged edges, packed and unpacked, thin, deep, batched, and in every dtype."""

import numpy as np
import pytest
from oracle import agree, assert_alike, sample, table
from plans import normal, plan, softmax, virtual

import numfuse as nf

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


def centred(x):
    return x - x.mean(-2, keepdims=True)


GRAMS = {
    "columns": lambda x: x.mT @ x,
    "rows": lambda x: x @ x.mT,
    "centred": lambda x: centred(x).mT @ centred(x) / 7,
    "sliced": lambda x: x[..., 1:, ::-1].mT @ x[..., 1:, ::-1],
}


@pytest.mark.c_backend
@pytest.mark.parametrize("gram", GRAMS.values(), ids=GRAMS)
@pytest.mark.parametrize(("stack", "dtype"), [((), "f8"), ((3,), "f4"), ((), "c16")])
def test_a_matrix_times_its_own_transpose_takes_about_half_the_work(gram, stack, dtype):
    x = virtual(*stack, 1000, 1000, dtype=dtype)
    assert plan(gram, x).flops < 0.6 * plan(np.matmul, x, x.copy()).flops


@pytest.mark.c_backend
@pytest.mark.parametrize(
    ("shape", "dtype"),
    [
        ((300, 300), "f8"),
        ((300, 259), "f4"),
        ((150, 199), "f8"),
        ((2, 257, 260), "f4"),
        ((9, 40, 33), "f8"),
        ((50, 3), "c16"),
        ((70, 90), "c8"),
        ((300, 140), "f2"),
    ],
)
def test_a_matrix_times_its_own_transpose_is_symmetric(shape, dtype):
    def grams(x):
        return [gram(x) for gram in GRAMS.values()]

    compiled = nf.jit(grams)
    for real, imag in normal(2, 2, *shape):
        x = (real + 1j * imag if np.dtype(dtype).kind == "c" else real).astype(dtype)
        for got, want in zip(compiled(x), grams(x), strict=True):
            np.testing.assert_array_equal(got, got.mT)
            assert_alike(got, want, ulps=50)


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


@pytest.mark.parametrize("order", "CF")
def test_every_count_of_last_rows_meets_a_large_operand(order):
    compiled, b = nf.jit(lambda a, b: a @ b), sample((300, 1001), "f4", order)
    for rows in range(61, 68):
        a = sample((rows, 300), "f4", seed=rows)
        np.testing.assert_array_equal(compiled(a, b), a @ b)


TALL = {
    "centred": lambda x, w: centred(x).T @ centred(x),
    "covariance": lambda x, w: np.cov(x, rowvar=False),
    "weighted": lambda x, w: x.T @ (x * w[:, None]),
}


@pytest.mark.c_backend
@table(TALL)
@pytest.mark.parametrize("order", "CF")
def test_a_tall_operand_that_is_computed_is_never_stored(function, order):
    x = np.empty((200_000, 64), order=order)
    assert plan(function, x, virtual(len(x))).temporary_bytes < x.nbytes / 8


@table(TALL)
def test_tall_operands_that_are_computed(function):
    compiled = nf.jit(function)
    for rows in 5003, 5120, 5500, 5777:
        x, w = normal(rows, 21), normal(rows)
        got = compiled(x, w)
        assert_alike(got, function(x, w), ulps=50)
        assert function is TALL["weighted"] or np.array_equal(got, got.T)


def test_an_operand_that_is_overwritten_is_packed_first():
    def products(a, b):
        doubled = b * 2
        b += 1
        return (a + b.mT) @ doubled, doubled.mT @ doubled

    assert agree(products, lambda: (sample((9, 7, 20), "f8"), sample((9, 20, 7), "f8", seed=1)))


def layers(x, up, down):
    x = x + np.maximum(x @ up, 0) @ down
    return x - x.mean(-1, keepdims=True)


@pytest.mark.c_backend
def test_tasks_share_out_large_weights_which_are_read_where_they_lie():
    x, up, down = virtual(64, 768), virtual(768, 3072), virtual(3072, 768)
    found = plan(layers, x, up, down)
    assert found.temporary_bytes < up.nbytes / 8
    assert all(kernel.tasks >= 6 for kernel in found.kernels if "product" in kernel.schedule)


@pytest.mark.c_backend
def test_the_heads_of_an_attention_layer_share_their_code():
    def attend(q, k, v):
        heads = zip(*(np.split(x, 6, axis=1) for x in (q, k, v)), strict=True)
        return np.hstack([softmax(q @ k.T) @ v for q, k, v in heads])

    kernels = plan(attend, *(virtual(100, 192) for _ in "qkv")).kernels
    assert len(kernels) == 6
    assert len({kernel.source for kernel in kernels}) == 1
