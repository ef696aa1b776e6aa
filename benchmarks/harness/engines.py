"""Engines for a function that is written with `np`. numfuse runs it as it is, and each peer gets its best port."""

import functools
import inspect
import re
import types

from .cases import Resident


def plain(function, arguments):
    return function, arguments


def project(function, arguments, **options):
    import numfuse

    return numfuse.jit(function, **options), arguments


def driven(drive, engine):
    """An engine that calls `drive(function, *arguments)`, for a program that makes many calls."""

    def prepare(function, arguments):
        function, arguments = engine(function, arguments)
        return functools.partial(drive, function), arguments

    return prepare


def helpers_of(function):
    found = (function.__globals__.get(name) for name in function.__code__.co_names)
    return [f for f in found if isinstance(f, types.FunctionType) and f.__module__ == function.__module__]


def rebuilt(function, scope, edit=lambda source: source, wrap=lambda f: f):
    """`function` and its helpers, compiled again from edited source, in `scope`."""
    for helper in helpers_of(function):
        scope[helper.__name__] = wrap(rebuilt(helper, scope, edit, wrap))
    source = inspect.getsource(function)
    exec(edit(source[source.index("def ") :]), scope)
    return scope[function.__name__]


def numba_port(function, arguments, parallel=False):
    """With `parallel`, a loop marked `# prange` is shared among threads, as a Numba user would have it."""
    import numba

    if parallel and "# prange" not in inspect.getsource(function):
        raise NotImplementedError

    def edit(source):
        return re.sub(r"in range(\(.*\):)\s*# prange", r"in numba.prange\1", source)

    scope = function.__globals__ | {"numba": numba}
    return numba.njit(parallel=parallel)(rebuilt(function, scope, edit, numba.njit)), arguments


numba_parallel = functools.partial(numba_port, parallel=True)


def jax_port(function, arguments, transform=lambda f: f):
    import jax

    jax.config.update("jax_enable_x64", True)
    scope = function.__globals__ | {"np": jax.numpy, "jax": jax}
    compiled = jax.jit(transform(rebuilt(function, scope)))
    return (lambda *arrays: jax.block_until_ready(compiled(*arrays))), Resident(jax.device_put(arguments))


def using(port, engine):
    """An engine that runs another function in the program's place."""
    return lambda function, arguments: engine(port, arguments)
