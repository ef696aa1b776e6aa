"""Subgraphs: unused outputs go, small bodies fuse, and large ones are compiled once."""

import numpy as np
from oracle import agrees
from plans import normal, plan, virtual

import numfuse as nf
from numfuse.kernels.ir.graph import Call, Map, Pick, walk
from numfuse.kernels.passes.subgraphs import bodies_of, prune

a, b, c = nf.args("a", "b", "c")
THREE = nf.kernel((np.sin(a), np.exp(b), np.tanh(a * c)))


def ops_of(graph):
    return {node.op for body in bodies_of(graph) for node in walk(body.roots) if isinstance(node, Map)}


def nodes_of(graph, kind):
    return [node for node in walk(graph.roots) if isinstance(node, kind)]


def test_an_output_that_any_caller_uses_stays_and_the_rest_are_renumbered():
    def callers(x, y):
        return THREE(x, np.cos(y), y)[2] + THREE(y, np.cos(x), x)[0]

    explained = plan(callers, virtual(9), virtual(9))
    pruned, _ = prune(explained.graphs[0])
    (body,) = {call.body for call in nodes_of(pruned, Call)}
    assert (len(body.results), body.slots) == (2, 2)
    assert sorted(pick.number for pick in nodes_of(pruned, Pick)) == [0, 1]
    assert ops_of(pruned) == {"sin", "tanh", "multiply", "add"}
    assert "lost its unused outputs [1] and inputs [1]" in str(explained)
    x, y = normal(9), normal(9) + 1
    np.testing.assert_allclose(nf.jit(callers)(x, y), np.tanh(x * y) + np.sin(y))
    assert len(THREE(x, y, x)) == 3


def test_pruning_reaches_through_nested_calls():
    outer = nf.kernel((THREE(a, b, c)[1] * 2, THREE(a, b, c)[0] + 1))
    explained = plan(lambda x, y, z: outer(x, y, z)[0], virtual(9), virtual(9), virtual(9))
    pruned, _ = prune(explained.graphs[0])
    assert [(len(body.results), body.slots) for body in bodies_of(pruned)[:2]] == [(1, 1), (1, 1)]
    assert ops_of(pruned) == {"exp", "multiply"}


def test_dropping_an_input_drops_the_output_that_fed_it():
    other = nf.kernel((np.sqrt(a), np.log(a)))

    def function(x):
        root, logarithm = other(x)
        return THREE(root, logarithm, root)[0]

    assert ops_of(prune(plan(function, virtual(9)).graphs[0])[0]) == {"sqrt", "sin"}


def test_small_calls_fuse_with_their_caller():
    inner = nf.jit(lambda x: (x * 2, x.sum(1, keepdims=True)))
    explained = plan(lambda x: inner(x)[0] / inner(x + 1)[1], virtual(300, 40))
    assert len(nodes_of(explained.graphs[0], Call)) == 2
    assert len(explained.kernels) == 1


def test_a_large_body_with_many_calls_is_compiled_once():
    layers = [lambda x, k=k: x * 0.5 + k for k in range(60)]

    def large(x):
        for layer in layers:
            x = layer(x)
        return x, x.max()

    def thrice(function):
        def run(x):
            for _ in range(3):
                x, top = function(x[::-1].copy())
            return x / top

        return run

    x = normal(500)
    explained = plan(thrice(nf.jit(large)), x)
    assert len(nodes_of(explained.optimised[0], Call)) == 3
    assert len({kernel.source for kernel in explained.kernels if "more" in kernel.schedule}) == 1
    np.testing.assert_array_equal(nf.jit(thrice(nf.jit(large)))(x), thrice(large)(x))


def test_a_nested_call_may_write_to_its_argument():
    def double_and_sum(x):
        x *= 2
        return x + 1

    inner = nf.jit(double_and_sum)
    agrees(lambda x: inner(x) + x, normal(50), rtol=0)
