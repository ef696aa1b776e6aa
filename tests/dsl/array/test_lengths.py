"""Graphs that are built on `Length`s: what each operation assumes, and that it is right wherever that holds."""

from itertools import product

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

from numfuse.backends.interpreter import interpret
from numfuse.dsl.array import Traced
from numfuse.dsl.array.primitives import as_traced, node_of
from numfuse.dsl.array.routing import route
from numfuse.dsl.array.storage import Storage
from numfuse.dsl.array.trace import Trace, active
from numfuse.dsl.array.windows import dense
from numfuse.dsl.tape.recorder import Recorder
from numfuse.kernels.ir.graph import Graph, Result
from numfuse.kernels.ir.lengths import assuming, atoms_of, evaluated, symbol
from numfuse.kernels.ir.options import Options
from numfuse.kernels.ir.rewriting import with_lengths

# Each case has x and y of shape (n,), a of (n, m), b of (m, n), indices of (m,), and the integers k and i. All of n, m
# and k are known to be 0 or more, and nothing is known of i. The value is what the case may assume, or less.
NOTHING = "True"
CASES = {
    "x[:k]": NOTHING,
    "x[k:]": NOTHING,
    "x[k : k + 2]": NOTHING,
    "x[:i]": "i >= 0",
    "x[k - i : k]": "k >= i",
    "x[-i:]": "i > 0",
    "x[1:] - x[:-1]": NOTHING,
    "x[2:] + x[1:-1] + x[:-2]": NOTHING,
    "x[-2:]": NOTHING,
    "x[::-1]": NOTHING,
    "x[1::2]": NOTHING,
    "x[k::-2]": NOTHING,
    "x[-2:k:-1]": NOTHING,
    "x[:-3:-1]": NOTHING,
    "x[k]": "k < n",
    "x[i]": "0 <= i < n",
    "x[-1]": "n > 0",
    "a[k + 1 :, k]": "k < m",
    "(a + 1)[k + 1 :, k:][::2, 1:]": NOTHING,
    "a[None, ..., :k, None]": NOTHING,
    "a.T": NOTHING,
    "np.flip(a, 1).swapaxes(0, 1)": NOTHING,
    "np.moveaxis(np.expand_dims(a * 2, 1), 0, -1)": NOTHING,
    "np.squeeze(a[:, None], 1)": NOTHING,
    "np.squeeze(a)": "n != 1 and m != 1",
    "np.diagonal(a + 1, 1)": NOTHING,
    "sliding_window_view(x, 2)": "n >= 2",
    "np.broadcast_to(x, (k, n))": NOTHING,
    "a.ravel()": NOTHING,
    "(a + 1).reshape(-1)[1:]": NOTHING,
    "(a + 1).reshape(m, n)": NOTHING,
    "(a + 1).reshape(n, 1, m)": NOTHING,
    "a.reshape(n, -1)": "n > 0",
    "a.T.ravel()": "n > 1 and m > 1",
    "a.T.flatten()": NOTHING,
    "(x + 1)[: n // 2 * 2].reshape(-1, 2)": NOTHING,
    "a + x[:, None] * b.T": NOTHING,
    "a[:, :1] + a": "m > 1",
    "x[:k] + y[:k]": NOTHING,
    "x[:k] + a[0, :k]": "n > 0 and min(n, k) == min(m, k)",
    "x / n + k": NOTHING,
    "np.exp(x.astype('f4')) * k": NOTHING,
    "x**2 + indices[:, None] ** 3": NOTHING,
    "np.add(x, 1, out=y)": NOTHING,
    "x[:k] += y[:k]; x": NOTHING,
    "x[1:] = x[:-1]; x": NOTHING,
    "x[k] = k; x": "k < n",
    "a[k:, ::2] *= 2; a": NOTHING,
    "a[:, k] = x; a": "k < m",
    "a[k:, k:] -= np.outer(x[k:], indices[k:]); a": NOTHING,
    "z = a * 2; z.ravel()[::2] = 0; z": NOTHING,
    "x[x > 2] = 0; x": NOTHING,
    "a.T.copy()": NOTHING,
    "call(np.array, a[:, :k])": NOTHING,
    "call(np.asarray, a[:, :k], 'f4')": NOTHING,
    "call(np.ascontiguousarray, a)": NOTHING,
    "call(np.zeros, (k, n))": NOTHING,
    "call(np.ones, i)": "i >= 0",
    "call(np.full, (n, 2), k)": NOTHING,
    "z = call(np.empty, n); z[:] = 3; z": NOTHING,
    "np.zeros_like(a.T) + np.full_like(b, 2)": NOTHING,
    "call(np.arange, n)": NOTHING,
    "call(np.arange, i, k, 2)": NOTHING,
    "call(np.arange, n, i, -1, float)": NOTHING,
    "call(np.tri, n) + call(np.eye, n)": NOTHING,
    "call(np.linspace, 0, 1, n)": "n > 1",
    "np.where(x > 2, x, k)": NOTHING,
    "np.clip(a, 1, k)": NOTHING,
    "np.clip(indices, 0, n)": NOTHING,
    "x[:k].sum()": NOTHING,
    "a.sum(0) + a.prod(0, keepdims=True)": NOTHING,
    "(a > 2).any(1) | (a > 0).all()": NOTHING,
    "a.max(1)": "m > 0",
    "a.min(initial=3)": NOTHING,
    "x[k:].argmax()": "k < n",
    "a.argmin(0)": "n > 0",
    "a.mean(1)": "m > 0",
    "x.astype('f4').mean()": "n > 0",
    "a.std(0) + x.var(ddof=1)": "n > 1",
    "x @ y": NOTHING,
    "x[:k].dot(y[:k])": NOTHING,
    "a @ b": NOTHING,
    "x @ a": NOTHING,
    "np.dot(a[:, :k], b[:k])": NOTHING,
    "np.dot(b, x)": NOTHING,
    "np.inner(a, a) * np.vdot(x, y)": NOTHING,
    "np.outer(x, y[:k])": NOTHING,
    "np.outer(a[:, 0], y)": "m > 0",
    "np.einsum('ij,ji->i', a, b)": "n > 1 and m > 1",
    "np.linalg.norm(x[k:]) + np.linalg.norm(a, axis=1)": NOTHING,
    "np.cumsum(a, 1)": NOTHING,
    "x[:k].cumsum()": NOTHING,
    "np.diff(a)": NOTHING,
    "x[indices]": "n > 0",
    "a[indices[:k], ::-1]": "n > 0",
    "x[call(np.arange, n)[::-1]]": "n > 0",
    "x[[0, -1]]": "n > 0",
}


def evaluate(case, names):
    *statements, result = case.split("; ")
    scope = {"np": np, "sliding_window_view": sliding_window_view, "call": lambda f, *args: route(f, args, {})} | names
    exec("\n".join(statements), scope)
    return eval(result, scope)


def shapes(n, m):
    return {"x": (n,), "y": (n,), "a": (n, m), "b": (m, n), "indices": (m,)}


def arrays(n, m):
    made = {name: np.arange(1.0, np.prod(shape) + 1).reshape(shape) % 7 for name, shape in shapes(n, m).items()}
    return made | {"y": made["y"] - 2, "indices": np.arange(m) % 2 - 1}


def traced_graph(case, examples):
    """The symbols, the graph of the case's result, the values of its slots that are constants, and its assumptions."""
    symbols = {name: symbol(name, value, lows=[0] * (name != "i")) for name, value in examples.items()}
    real = arrays(examples["n"], examples["m"])
    trace, assumptions, names = Trace(Recorder(list(real.values())), Options(), None), [], dict(symbols)
    token = active.set(trace)
    try:
        for ref, (name, shape) in zip(trace.tape.arguments, shapes(symbols["n"], symbols["m"]).items(), strict=True):
            storage = Storage(trace, dense(shape), ref.value.dtype, None)
            storage.adopt(ref, ref)
            storage.whole()
            names[name] = Traced(storage, storage.layout)
        with assuming(assumptions.append):
            node = node_of(as_traced(evaluate(case, names)))
    finally:
        active.reset(token)
    graph = Graph(len(trace.slots), (Result(node, tuple(range(len(node.shape)))),))
    return symbols, graph, [ref.value for ref in trace.slots[len(real) :]], assumptions


def check(case, examples, allowed):
    symbols, graph, constants, assumptions = traced_graph(case, examples)
    for n, m, k, i in product((0, 1, 2, 5), (0, 1, 4), (0, 1, 3, 6), (-1, 0, 2)):
        numbers = {"n": n, "m": m, "k": k, "i": i}
        values = {atom: numbers[name] for name, length in symbols.items() for atom in atoms_of(length)}
        broken = next((assumption for assumption in assumptions if not assumption.holds(values)), None)
        assert not (broken and eval(allowed, dict(numbers))), (numbers, symbols, broken)
        if not broken:
            concrete = with_lengths(graph, lambda length, values=values: evaluated(length, values))
            (found,) = interpret(concrete, *arrays(n, m).values(), *constants)
            expected = np.asarray(evaluate(case, numbers | arrays(n, m)))
            np.testing.assert_allclose(found, expected, 1e-6, strict=True, err_msg=str(numbers))


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("case", CASES)
def test_an_operation_assumes_only_what_it_must(case):
    check(case, {"n": 5, "m": 4, "k": 2, "i": 1}, CASES[case])


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize("short", [0, 1])
def test_a_short_example_gives_a_graph_that_is_as_general(case, short):
    examples = {"n": short, "m": short, "k": 0, "i": 0}
    try:
        evaluate(case, examples | arrays(short, short))
    except (IndexError, ValueError):
        with pytest.raises((IndexError, ValueError)):
            traced_graph(case, examples)
    else:
        check(case, examples, NOTHING if CASES[case] == NOTHING else "False")
