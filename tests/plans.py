"""Programs that the planner's tests share, and ways to look at their plans."""

from unittest import mock

import numpy as np

import numfuse as nf
from numfuse.kernels.schedule import choice


def normal(*shape, dtype="f8"):
    return np.random.default_rng(sum(shape)).standard_normal(shape).astype(dtype)


def virtual(*shape, dtype="f8"):
    """An array to plan for. Its pages are never touched."""
    return np.empty(shape, dtype)


def plan(function, *args, **options):
    with nf.config(strict=True, **options):
        return nf.explain(nf.jit(function), *args)


def searches(function, *args):
    """The space and the estimate of every search that planning the call makes."""
    forget_plans()
    with mock.patch.object(choice, "search", wraps=choice.search) as search:
        plan(function, *args)
    return [call.args for call in search.call_args_list]


def forget_plans():
    """Empties the planner's caches. Compiled code stays."""
    from numfuse.backends import planning, runner
    from numfuse.kernels import pipeline

    runner._runners.clear()
    for module in (choice, planning, pipeline):
        for value in vars(module).values():
            if hasattr(value, "cache_clear"):
                value.cache_clear()


def softmax(x):
    e = np.exp(x - x.max(-1, keepdims=True))
    return e / e.sum(-1, keepdims=True)


def gelu(x):
    return 0.5 * x * (1 + np.tanh(0.7978845608028654 * (x + 0.044715 * x * x * x)))


ROW_PROGRAMS = {
    "softmax": (softmax, [(500, 70)]),
    "row maximum, broadcast": (lambda x, y: x.max(-1, keepdims=True) + y, [(500, 70), (500, 90)]),
    "and reduced again": (lambda x, y: (x.max(-1, keepdims=True) + y).max(-1), [(500, 70), (500, 90)]),
    "scan of a scan": (lambda x: np.cumsum(np.cumsum(x, -1), -1), [(500, 70)]),
    "scans, reduced": (
        lambda a, b: np.max(np.cumsum(np.cumsum(np.tanh(a), -1) + np.maximum(b, 0), -1), -1),
        [(8, 9, 10, 70), (8, 9, 10, 70)],
    ),
}
