"""Chains of products get their cheapest order, unless that would leave the range of the floats or lose many digits."""

from functools import cache, reduce
from itertools import pairwise

import numpy as np
import pytest
from oracle import agrees
from plans import gelu, normal, plan, virtual

import numfuse as nf
from numfuse.backends.interpreter import interpret
from numfuse.kernels.ir.graph import Input, Map, Matmul, walk
from numfuse.kernels.passes.chains import cheapest_order


def bracketing(explained):
    """Each outermost product of the first result, as text."""

    def text(node):
        if isinstance(node, Matmul):
            return f"({text(node.operands[0])} {text(node.operands[1])})"
        return "ABCDEF"[node.slot] if isinstance(node, Input) else text(max(node.operands, key=lambda x: x.size))

    return text([node for node in walk(explained.optimised[0].roots[:1]) if isinstance(node, Matmul)][-1])


def multiplications(explained):
    products = [node for node in walk(explained.optimised[0].roots) if isinstance(node, Matmul)]
    return sum(node.size * node.operands[0].shape[-1] for node in products)


def keeps_the_new_order(*args):
    explained = plan(lambda a, b, c: a @ b @ c, *args)
    assert bracketing(explained) == "(A (B C))"
    return interpret(explained.optimised[0], *args)[-1]


@pytest.mark.parametrize("fuse", [False, True])
@pytest.mark.parametrize("reorder", [False, True])
def test_reordering_and_fusion_switch_independently(reorder, fuse):
    def function(a, b, c, d):
        return gelu(a @ b @ c + d)

    args = [normal(*shape, dtype="f4") / 9 for shape in ((200, 100), (100, 200), (200, 100), (200, 100))]
    explained = plan(function, *args, reorder_matmul=reorder, fuse=fuse)
    assert bracketing(explained) == ("(A (B C))" if reorder else "((A B) C)")
    assert multiplications(explained) == (4_000_000 if reorder else 8_000_000)  # so no dead product is left
    last_product = [kernel for kernel in explained.kernels if "product" in kernel.schedule][-1]
    ops = {node.op for node in last_product.nodes if isinstance(node, Map)}
    assert ("add" in ops, "tanh" in ops) == (fuse, fuse)
    agrees(function, *args, rtol=1e-5, reorder_matmul=reorder, fuse=fuse)


def test_the_order_is_the_cheapest_there_is():
    rng = np.random.default_rng(0)
    for count in range(2, 12):
        sides = rng.integers(1, 99, count + 1).tolist()

        @cache
        def least(first, last, sides=tuple(sides)):
            joins = (
                least(first, cut) + least(cut, last) + sides[first] * sides[cut] * sides[last]
                for cut in range(first + 1, last)
            )
            return min(joins, default=0)

        assert cheapest_order(list(pairwise(sides)))[0] == least(0, count)


@pytest.mark.parametrize(
    "function",
    [
        lambda a, b, v: a @ b @ v,
        lambda a, b, v: (3 * (a @ b)) @ v,
        lambda a, b, v: -((a @ b) / 7) @ v,
        lambda a, b, v: (a @ b).T @ v,
        lambda a, b, v: v @ (a @ (b @ a).T),
    ],
)
def test_scalars_transposes_and_vectors_do_not_hide_a_chain(function):
    args = normal(30, 30), normal(30, 30) + 1, normal(30)
    assert multiplications(plan(function, *args)) <= 3 * 30 * 30
    agrees(function, *args)


def test_a_long_chain_runs_from_its_thin_end():
    explained = plan(lambda v, *chain: reduce(np.matmul, chain) @ v, virtual(20), *(virtual(20, 20) for _ in range(59)))
    assert multiplications(explained) == 59 * 20 * 20


def test_batches_count_in_the_cost():
    args = normal(50, 8, 8), normal(8, 8), normal(8, 8) + 1
    assert bracketing(plan(lambda a, b, c: a @ b @ c, *args)) == "(A (B C))"
    agrees(lambda a, b, c: a @ b @ c, *args)


def test_a_product_that_is_used_twice_stays_whole():
    explained = plan(lambda a, b, v: (a @ b @ v, np.tanh(a @ b)), virtual(30, 30), virtual(30, 30), virtual(30))
    assert bracketing(explained) == "((A B) C)"


def test_float16_keeps_its_order():
    args = [virtual(*shape, dtype="f2") for shape in ((30, 30), (30, 30), (30,))]
    assert bracketing(plan(lambda a, b, v: a @ b @ v, *args)) == "((A B) C)"


@pytest.mark.parametrize("scale", [1e200, 1e-200])
def test_the_written_order_runs_where_the_cheaper_one_would_leave_the_range(scale):
    def accumulate(a, b, c, total):
        total += a @ b @ c
        return a @ b @ c

    args = np.full((40, 2), 1 / scale), np.full((2, 40), scale), np.full((40, 2), scale), np.full((40, 2), scale)
    assert "reordered" in str(plan(accumulate, *args))
    agrees(accumulate, *args)


def test_zeros_and_a_few_tiny_entries_do_not_undo_the_reordering():
    b = np.exp(-np.square(np.subtract.outer(np.arange(40.0), np.arange(40.0))))  # down to subnormal, and zero
    for middle, last in ((b, normal(40, 2)), (np.tril(np.ones((40, 40)), -9), np.eye(40, 2))):
        assert keeps_the_new_order(normal(40, 40), middle, last)


@pytest.mark.parametrize("dtype", ["f4", "f8", "c8"])
@pytest.mark.parametrize("sides", [(300, 300, 300, 1), (200, 100, 200, 100), (500, 4, 500, 500), (90, 90, 90, 3)])
def test_random_signs_do_not_undo_the_reordering(sides, dtype):
    rng = np.random.default_rng(0)
    for _ in range(5):
        a, b, c = (rng.standard_normal(shape).astype(dtype) for shape in pairwise(sides))
        assert keeps_the_new_order(a, b, c)
        units = (10.0 ** rng.integers(-6, 6, (len(a), 1))).astype(dtype)
        assert keeps_the_new_order(a * units, b, c * units[: c.shape[1]].T)


def test_a_sparse_walk_keeps_the_new_order():
    step = (np.eye(50, k=1) + np.eye(50, k=-1)) / 2
    assert keeps_the_new_order(step, step.copy(), np.eye(50, 1, -20))


@pytest.mark.parametrize(("dtype", "offset"), [("f8", 1e17), ("f8", 1e7), ("f4", 1e9), ("f4", 1e5), ("c16", 1e17j)])
@pytest.mark.parametrize("columns", [(), (2,), (20,)])
@pytest.mark.parametrize("first_row", [0, 1])
def test_the_written_order_runs_where_the_cheaper_one_would_cancel(dtype, offset, columns, first_row):
    """Differences undo running sums exactly, unless those sums are taken first, and absorb all but the offset."""

    def plain(a, b, v):
        return (a @ b) @ v

    def undone(a, b, v, total):
        total += (a @ b) @ v
        return (a @ b) @ v

    difference, running = (np.eye(60) - np.eye(60, k=-1))[first_row:].astype(dtype), np.tri(60, dtype=dtype)
    compiled, writing = nf.jit(plain), nf.jit(undone)
    for seed in range(2):
        v = np.random.default_rng(seed).random((60, *columns)).astype(dtype)
        v[(0,) * v.ndim] = offset
        total = np.zeros_like(v[first_row:])
        assert "reordered" in str(plan(plain, difference, running, v))
        for got in compiled(difference, running, v), writing(difference, running, v, total), total:
            np.testing.assert_array_equal(got, v[first_row:])
