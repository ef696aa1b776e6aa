"""Scatter nodes, compiled and interpreted."""

import numpy as np
import pytest

from numfuse.backends.interpreter import interpret
from numfuse.backends.runner import compiled
from numfuse.kernels.ir.graph import Gather, Graph, Input, Iota, Map, Result, Scatter, Write
from numfuse.kernels.ir.options import Options
from numfuse.kernels.ir.regions import with_new_axis


def leaf(slot, array):
    return Input(slot, array.dtype, array.shape, tuple(stride // array.itemsize for stride in array.strides))


def run(nodes, *arrays, **options):
    graph = Graph(len(arrays), tuple(Result(node, tuple(range(len(node.shape)))) for node in nodes))
    runner = compiled(graph, Options(strict=True, **options))
    for got, want in zip(results := runner(*arrays), interpret(graph, *arrays), strict=True):
        np.testing.assert_allclose(got, want, rtol=1e-9)
    return runner.plan, results


@pytest.mark.parametrize(
    ("op", "dtype"),
    [("copy", "c8"), ("copy", "?"), ("add", "f8"), ("add", "c16"), ("maximum", "f4"), ("multiply", "i2")],
)
def test_indices_outside_an_axis_are_skipped(op, dtype):
    rng = np.random.default_rng(0)
    base, values = (rng.integers(0, 3, shape).astype(dtype) for shape in ((7, 5), (61, 5)))
    rows, columns = rng.integers(-2, 9, (61, 1)), rng.integers(-2, 7, (61, 5))
    arrays = base, values, rows, columns
    base, values, rows, columns = map(leaf, range(4), arrays)
    run([Scatter(op, base, values, rows, columns), Scatter(op, base, values, rows, with_new_axis(Iota(5), 0))], *arrays)


def test_private_bins_give_threads_and_the_same_bits():
    rng = np.random.default_rng(0)
    arrays = np.full(12, -0.0), rng.random(300_001), rng.integers(0, 11, 300_001)
    node = Scatter("add", *map(leaf, range(3), arrays))
    plan, (alone,) = run([node], *arrays, threads=1)
    assert max(kernel.tasks for kernel in plan.kernels) > 8
    assert alone.tobytes() == run([node], *arrays)[1][0].tobytes()
    assert np.signbit(alone[11])


def test_a_scatter_in_place_reads_the_old_values_and_copies_no_more():
    table, index = np.arange(100_000.0), np.array([3, 5, 3, 9, 5] * 8)
    base, places = leaf(0, table), leaf(1, index)
    doubled = Map("add", table.dtype, Gather(base, places), Gather(base, places))
    runner = compiled(Graph(2, (), (Write(Scatter("copy", base, doubled, places), base),)), Options(strict=True))
    runner(table, index)
    assert table[:10].tolist() == [0, 1, 2, 6, 4, 10, 6, 7, 8, 18]
    assert runner.plan.workspace_bytes < 1000
