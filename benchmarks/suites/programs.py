"""Whole programs, written as their fields write them, with and without `@nf.jit`."""

import functools

from harness.cases import TIGHT, Case, Method
from harness.engines import plain, project

from . import _programs_data, _programs_physics

PROGRAMS = {
    name.removeprefix("make_"): make
    for module in (_programs_physics, _programs_data)
    for name, make in vars(module).items()
    if name.startswith("make_")
}


def unpacked(engine, _, made):
    """A `make_*` gives the function, its arguments and, if it is called many times, what calls it."""
    function, arguments, *caller = made
    function, arguments = engine(function, arguments)
    return functools.partial(*caller, function), arguments


ENGINES = {"numpy": functools.partial(unpacked, plain), "numfuse": functools.partial(unpacked, project)}
METHOD = Method("same", TIGHT, writes=True, restarts=True)


def at_scale(scale):
    return [Case(name, None, functools.partial(make, scale=scale), ENGINES, METHOD) for name, make in PROGRAMS.items()]


CASES = at_scale(1.0)
