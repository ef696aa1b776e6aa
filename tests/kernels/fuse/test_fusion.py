"""What is fused, what is stored, and that both give NumPy's answer."""

import tracemalloc

import numpy as np
import pytest
from oracle import agrees
from plans import ROW_PROGRAMS, gelu, normal, plan, softmax, virtual

import numfuse as nf


def stencil(u):
    return u[2:, 1:-1] + u[:-2, 1:-1] + u[1:-1, 2:] + u[1:-1, :-2] - 4 * u[1:-1, 1:-1]


def forces(position):
    delta = position[None] - position[:, None]
    return (delta * ((delta * delta).sum(-1) + 0.01)[:, :, None] ** -1.5).sum(1)


def shared_work(x):
    e = np.exp(x)
    return e, e + 1, np.sqrt(e)


def two_fields(u, v):
    u += 0.1 * v
    v -= 0.1 * u


ONE_KERNEL = ROW_PROGRAMS | {
    "stencil": (stencil, [(60, 70)]),
    "views": (lambda a, b: a.T[::-1, None] * 2 + b.reshape(7, 1, 10), [(10, 7), (70,)]),
    "a reshape of a computed value": (lambda a, b: np.sin(a + b).reshape(-1) * 2, [(6, 7), (6, 7)]),
    "several results": (shared_work, [(99,)]),
    "reductions over the same data": (lambda x: (x.sum(1), x.max(1), x.var(1)), [(300, 70)]),
    "a result beside its reduction": (lambda x: (x * 2, x.sum(1)), [(300, 70)]),
    "softmax down a middle axis": (lambda x: np.exp(x) / np.exp(x).sum(1, keepdims=True), [(40, 10, 50)]),
    "pairwise forces": (forces, [(100, 3)]),
    "nearest centre": (lambda p, c: ((p[:, None] - c) ** 2).sum(-1).argmin(1), [(300, 8), (16, 8)]),
    "stacked channels": (lambda x: np.stack([np.exp(x), np.exp(x) + 1, x], -1), [(50, 9)]),
    "a product's epilogue": (lambda a, b, c: gelu(a @ b + c), [(70, 30), (30, 40), (40,)]),
    "an epilogue with several results": (lambda a, b: shared_work(a @ b / 9), [(70, 30), (30, 40)]),
    "an epilogue that reads its position": (lambda a, b: np.tril(a @ b), [(70, 30), (30, 40)]),
    "work on a product's left operand": (lambda a, b: np.tanh(a) @ b, [(70, 30), (30, 40)]),
    "a row reduction of a product": (lambda a, b: (a @ b).argmin(1), [(70, 30), (30, 40)]),
    "two products that meet": (lambda x, a, b: np.tanh(x @ a) * (x @ b), [(70, 30), (30, 40), (30, 40)]),
    "attention": (lambda q, k, v: softmax(q @ k) @ v, [(70, 16), (16, 50), (50, 16)]),
}


@pytest.mark.parametrize(("function", "shapes"), ONE_KERNEL.values(), ids=ONE_KERNEL)
@pytest.mark.c_backend
def test_one_kernel_and_no_temporary(function, shapes):
    args = [normal(*shape) + k for k, shape in enumerate(shapes)]
    explained = plan(function, *args)
    assert (len(explained.kernels), explained.temporary_bytes) == (1, 0)
    agrees(function, *args)


def test_work_on_fewer_axes_is_done_once():
    explained = plan(lambda x, y: np.exp(x[:, None]) * np.sin(y), virtual(1000), virtual(2000))
    assert explained.flops == 1000 * 2000 + 1000 + 2000


def test_a_value_read_at_several_offsets_is_stored_only_if_it_is_dear():
    assert len(plan(lambda u: stencil(u * 2), virtual(60, 70)).kernels) == 1
    assert len(plan(lambda u: stencil(np.exp(u)), virtual(60, 70)).kernels) == 2


def test_without_fusion_each_operation_is_a_kernel():
    assert len(plan(lambda x: np.exp(x + 1) * 2, virtual(9), fuse=False).kernels) == 3
    agrees(softmax, normal(30, 20), fuse=False)


@pytest.mark.c_backend
def test_small_inputs_stay_on_one_thread():
    assert [plan(np.negative, virtual(n)).kernels[0].threaded for n in (1000, 1_000_000)] == [False, True]


def test_a_pairwise_value_that_two_reductions_want_is_not_stored():
    def both_ways(a, b):
        distances = np.sqrt(((a[:, None] - b) ** 2).sum(-1))
        return distances.min(0), distances.min(1)

    assert plan(both_ways, virtual(5000, 3), virtual(6000, 3)).temporary_bytes < 5000 * 6000 // 8
    agrees(both_ways, normal(300, 3), normal(200, 3))


@pytest.mark.parametrize("shared", [(9,), (40,), (130,), (6, 7)])
@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_a_pairwise_sum_has_the_same_bits_in_each_kernel_that_makes_it(shared, dtype):
    def both_ways(a, b):
        distances = ((a[:, None] - b) ** 2).sum(tuple(range(2, a.ndim + 1)))
        return distances.min(0), distances.min(1), distances.argmin(0), distances.argmin(1)

    a, b = normal(1200, *shared, dtype=dtype), normal(1100, *shared, dtype=dtype).copy("F")
    assert plan(both_ways, a, b).temporary_bytes < len(a) * len(b)
    to_a, to_b, nearest_a, nearest_b = nf.jit(both_ways)(a, b)
    mutual = nearest_a[nearest_b] == np.arange(len(a))
    assert mutual.sum() > 20
    np.testing.assert_array_equal(to_b[mutual], to_a[nearest_b[mutual]])
    np.testing.assert_allclose(to_b[:50], both_ways(a[:50], b)[1], rtol=1e-5)


def test_slices_of_a_sum_agree_where_they_overlap():
    def slices(x):
        s = x.sum(1)
        return s[:300] * 1, s[298:300].astype("f8")

    long, short = nf.jit(slices)(normal(1000, 40, dtype="f4"))
    np.testing.assert_array_equal(long[298:], short)


@pytest.mark.parametrize("dimensions", [3, 8, 20])
def test_the_partial_results_of_a_pairwise_reduction_stay_small(dimensions):
    points = virtual(50_000, dimensions), virtual(50_001, dimensions)
    assert plan(lambda a, b: ((a[:, None] - b) ** 2).sum(-1).argmin(1), *points).temporary_bytes < 20e6
    assert plan(lambda a, b: np.abs(a[:, None] - b).sum(1), *points).temporary_bytes < 20e6


def peak_bytes(function, *args):
    tracemalloc.start()
    result = nf.jit(function)(*args)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return result, peak


@pytest.mark.c_backend
def test_nearest_of_50_000_points_needs_little_memory():
    def nearest(a, b):
        return ((a[:, None] - b[None]) ** 2).sum(-1).argmin(1)

    a, b = normal(50_000, 3), normal(50_001, 3)[1:]
    result, peak = peak_bytes(nearest, a, b)
    assert peak + max(kernel.scratch_bytes for kernel in plan(nearest, a, b).kernels) * 64 < 100e6
    np.testing.assert_array_equal(result[::999], nearest(a[::999], b))


@pytest.mark.c_backend
def test_attention_on_30_000_rows_needs_little_memory():
    def attention(q, k, v):
        return softmax(q @ k.T * 0.125) @ v

    q, k, v = (normal(30_000 + n, 64, dtype="f4")[n:] for n in range(3))
    result, peak = peak_bytes(attention, q, k, v)
    assert peak + max(kernel.scratch_bytes for kernel in plan(attention, q, k, v).kernels) * 16 < 200e6
    np.testing.assert_allclose(result[::999], attention(q[::999], k, v), atol=1e-5)


def test_a_gradient_reads_its_matrix_in_one_kernel():
    def gradient(x, w):
        return x.T @ np.tanh(x @ w)

    first, combining = plan(gradient, virtual(5000, 100), virtual(100)).kernels
    assert "tanh" in first.schedule
    assert "5000" not in combining.schedule
    agrees(gradient, normal(5000, 100), normal(100))


def test_a_sum_over_a_product_does_not_store_it():
    def loss(x, w, y):
        return ((x @ w - y) ** 2).sum()

    assert plan(loss, virtual(5000, 30), virtual(30, 40), virtual(5000, 40)).temporary_bytes < 5000
    agrees(loss, normal(500, 30), normal(30, 40), normal(500, 40))


def test_a_long_chain_of_work_is_split_into_kernels_of_bounded_size():
    def long(x):
        for k in range(250):
            x = x * 0.99 + k
        return x * x

    assert all(kernel.source.count("\n") < 5000 for kernel in plan(long, virtual(10_000)).kernels)
    agrees(long, normal(100), rtol=0)


def test_fields_that_change_together_change_in_one_pass():
    assert len(plan(two_fields, virtual(50, 60), virtual(50, 60)).kernels) == 1
    agrees(two_fields, normal(50, 60), normal(50, 60) + 1, rtol=0)


def test_a_product_is_not_made_again_for_each_panel_of_the_next():
    def chain(a, b, c):
        return c @ (np.tanh(a @ b) @ c)

    kernels = plan(chain, *(virtual(300, 300) for _ in range(3))).kernels
    assert max(kernel.schedule.count("product") for kernel in kernels) == 1


@pytest.mark.c_backend
def test_layers_that_share_a_mask_share_their_code():
    def layers(x):
        mask = 1 - np.tri(len(x))
        for _ in range(3):
            x = np.sort(softmax(x / 8 + mask))
        return x

    codes = [kernel.code for kernel in plan(layers, virtual(400, 400)).kernels if "exp_" in kernel.source]
    assert (len(codes), len(set(codes))) == (3, 1)
