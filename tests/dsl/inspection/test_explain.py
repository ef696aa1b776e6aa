import numpy as np
import pytest

import numfuse as nf
from numfuse.dsl.inspection.graph_text import DEEPEST, MOST_LINES, draw
from numfuse.kernels.ir.graph import INDEX, Constant, Graph, Input, Map, Reduce, Result, Section, View, Write

ROW = Input(0, INDEX, (4,), (1,))


def test_a_shared_value_is_drawn_once():
    backwards = View(ROW, Section((4,), (3,), ((-1,),)))
    shared = Map("add", INDEX, backwards, Constant(2, INDEX))
    total = Reduce("add", Map("multiply", INDEX, shared, shared), (0,))
    assert draw(Graph(1, (Result(total, ()),), (Write(shared, ROW),)), {}).splitlines() == [
        "t0 = add: int64[4]",
        "├─ view [3 - i]: int64[4]",
        "│  └─ input 0: int64[4]",
        "└─ 2: int64",
        "result 0 = reduce add axes=(0,): int64",
        "└─ multiply: int64[4]",
        "   ├─ t0",
        "   └─ t0",
        "input 0[...] = t0",
    ]


def test_a_long_chain_is_drawn_in_bounded_room():
    node = ROW
    for _ in range(5000):
        node = Map("negative", INDEX, node)
    lines = draw(Graph(1, (Result(node, (0,)),)), {}).splitlines()
    assert len(lines) == MOST_LINES + 1 and "5,001 nodes" in lines[-1]
    assert max(map(len, lines)) < 3 * DEEPEST + 40


def test_a_spec_is_planned_and_not_run():
    x, out = nf.arg("x"), np.zeros(1000)
    compiles = nf.cache_info().compiles
    plan = nf.explain(nf.elementwise(np.sin(x) * x + 1), x=np.ones(1000), out=out)
    (kernel,) = plan.kernels
    assert "sin" in kernel.source and plan.flops >= 3000
    assert (plan.fallbacks, plan.retrace_reason, plan.temporary_bytes) == ([], None, 0)
    assert len(plan.graphs) == len(plan.optimised) == 1
    for text in ("before optimisation", "after optimisation", kernel.reason, *kernel.schedule.splitlines()):
        assert text in str(plan)
    assert not out.any() and nf.cache_info().compiles == compiles


def test_inputs_have_the_names_of_the_arguments():
    def function(first, second, *rest, scale):
        first[...] = np.unwrap(scale * second) + rest[0]

    plan = nf.explain(function, *np.ones((3, 90_000)), scale=2.0)
    assert [sorted(names.values()) for names in plan.names] == [["scale", "second"], ["args[2]", "first"]]
    assert "first[...] = add" in str(plan) and "second: float64[90000]" in str(plan)


def test_fallbacks_name_the_users_line():
    def function(values):
        values += 1
        return np.unique(values) * 2

    values = np.arange(50_000.0)
    plan = nf.explain(nf.jit(function), values)
    (fallback,) = plan.fallbacks
    assert f"numpy.unique at {__file__}:{function.__code__.co_firstlineno + 2}" == str(fallback)
    assert "^ numpy.unique is not compiled" in str(plan) and plan.retrace_reason is None
    assert len(plan.kernels) == 2 and values[0] == 0


def test_an_expression_is_refused():
    with pytest.raises(TypeError, match="takes a spec or a function, and then its arguments, not Expr"):
        nf.explain(nf.arg("x") + 1, 2.0)
