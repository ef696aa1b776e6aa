"""Workloads take an array namespace first, so that every engine runs the same source and none gets a tuned variant."""

import functools
import inspect
import types
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from .cases import PROJECT, Case

SIZES = {"small": 1_000, "medium": 200_000, "large": 12_000_000}  # roughly the elements of the largest array


class Workload(NamedTuple):
    name: str
    family: str
    function: Callable
    make: Callable[[np.random.Generator, int], tuple]
    numexpr: str | None = None  # the same program, where numexpr's language can say it


def workload(family, make, numexpr=None):
    """Adds a function to its module's `WORKLOADS`, and to its `CASES` at each size."""

    def register(function):
        work, suite = Workload(function.__name__, family, function, make, numexpr), function.__globals__
        suite.setdefault("WORKLOADS", {})[work.name] = work
        suite.setdefault("CASES", []).extend(
            Case(f"{work.name} {size}", work, functools.partial(_inputs, make, n), ENGINES, groups=(family, size))
            for size, n in SIZES.items()
        )
        return function

    return register


def _inputs(make, n, rng):
    return make(rng, n)


def numpy_engine(work, inputs):
    return with_numpy(work.function), inputs


def project_engine(work, inputs):
    import numfuse

    numfuse.config.strict = True
    return numfuse.jit(with_numpy(work.function)), inputs


def numexpr_engine(work, inputs):
    import numexpr

    if work.numexpr is None:
        raise NotImplementedError
    names = dict(zip(parameters(work.function), inputs, strict=True))
    return functools.partial(numexpr.evaluate, work.numexpr, local_dict=names), ()


def numba_engine(work, inputs, parallel=True):
    import numba

    return numba.njit(parallel=parallel)(with_numpy(work.function, numba.njit)), inputs


def jax_engine(work, inputs):
    import jax

    jax.config.update("jax_enable_x64", True)
    compiled = jax.jit(functools.partial(work.function, JaxNamespace()))

    def call(*arrays):
        result = compiled(*arrays)
        (result[0] if isinstance(result, tuple) else result).block_until_ready()
        return result

    return call, jax.block_until_ready([jax.device_put(x) for x in inputs])


def torch_engine(work, inputs):
    import torch

    torch._dynamo.reset()
    torch.set_grad_enabled(False)
    compiled = torch.compile(functools.partial(work.function, torch_namespace()), dynamic=False)
    return compiled, [torch.from_numpy(x) for x in inputs]


ENGINES = {
    "numpy": numpy_engine,
    PROJECT: project_engine,
    "numexpr": numexpr_engine,
    "numba": numba_engine,
    "numba1": functools.partial(numba_engine, parallel=False),
    "jax": jax_engine,
    "torch": torch_engine,
}


class Binary:
    """A two-operand function with NumPy's `.accumulate` beside it."""

    def __init__(self, call, accumulate):
        self.call, self.accumulate = call, accumulate

    def __call__(self, a, b):
        return self.call(a, b)


class JaxNamespace:
    def __init__(self):
        import jax

        self.jnp = jax.numpy
        self.maximum = Binary(jax.numpy.maximum, lambda x, axis: jax.lax.cummax(x, axis=axis))

    def __getattr__(self, name):
        return getattr(self.jnp, name)


def torch_namespace():
    import torch

    def reduction(function, **extra):
        return lambda x, axis=None, keepdims=False: function(x, dim=axis, keepdim=keepdims, **extra)

    xp = types.ModuleType("xp")
    vars(xp).update({name: getattr(torch, name) for name in dir(np) if hasattr(torch, name) and name[0] != "_"})
    xp.max, xp.min, xp.std = reduction(torch.amax), reduction(torch.amin), reduction(torch.std, correction=0)
    xp.sum, xp.mean, xp.argmin = reduction(torch.sum), reduction(torch.mean), reduction(torch.argmin)
    xp.maximum = Binary(torch.clamp_min, lambda x, axis: torch.cummax(x, axis).values)
    return xp


def parameters(function):
    return list(inspect.signature(function).parameters)[1:]


def with_numpy(function, wrap_helper=lambda helper: helper):
    """The function as a NumPy user writes it: no namespace parameter, `np` as a global."""
    scope = dict(function.__globals__)
    helpers = [f for name, f in function.__globals__.items() if name.endswith("_of")]
    for f in [*helpers, function]:
        source = inspect.getsource(f)
        exec(source[source.index("def ") :].replace("(xp, ", "(").replace("xp.", "np."), scope)
        if f is not function:
            scope[f.__name__] = wrap_helper(scope[f.__name__])
    return scope[function.__name__]
