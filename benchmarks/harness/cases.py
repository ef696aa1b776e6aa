"""A case is a program, its inputs, and the engines that race on it."""

from collections.abc import Callable, Mapping
from typing import Any, Literal, NamedTuple

import numpy as np

PROJECT = "numfuse"

# Given a case's program and arguments, an engine returns what to call and with what. Its own work is not timed.
Engine = Callable[[Any, tuple], tuple[Callable, tuple]]

# By a float's bits, how far a result may be from the reference, as a share of the largest element.
TIGHT = {16: 1e-2, 32: 1e-4, 64: 1e-10}
LOOSE = {16: 1e-2, 32: 1e-3, 64: 1e-8}


class Method(NamedTuple):
    """How a case is timed and checked."""

    # "same": the median of calls on the same arguments. "copied": of calls on fresh copies of them.
    # "new": the time of one call on arguments from a second seed, so that whatever those cost to compile counts.
    inputs: Literal["same", "copied", "new"]
    tolerances: Mapping[int, float]
    seconds: float = 0.25  # spent on timing
    pause: float = 0.15  # before timing, so that other threads stop spinning
    writes: bool = False  # whether two calls are checked, with what they leave in their arguments
    checks_peers: bool = True
    restarts: bool = False  # whether numfuse gets a new process for the case, and another to time its disk cache


REPEATED = Method("same", TIGHT)
COPIED = Method("copied", LOOSE, seconds=0.4, writes=True)


class Case(NamedTuple):
    name: str
    program: Any
    make: Callable[[np.random.Generator], tuple]
    engines: Mapping[str, Engine]  # the first gives the reference, unless there is a judge
    method: Method = REPEATED
    groups: tuple[str, ...] = ()  # each gets a mean of its own, and `--only` takes their names
    judge: Engine | None = None

    def chosen(self, wanted):
        """The first engine and those that are wanted, or all of them."""
        return [name for place, name in enumerate(self.engines) if not place or not wanted or name in wanted]


def case(make, name=None, /, **engines):
    """Adds a function to its module's `CASES`. `engines` add to the module's `ENGINES`, and None takes one away."""

    def register(function):
        suite = function.__globals__
        chosen = {name: engine for name, engine in (suite["ENGINES"] | engines).items() if engine}
        added = Case(name or function.__name__, function, make, chosen, suite.get("METHOD", COPIED))
        suite.setdefault("CASES", []).append(added)
        return function

    return register


class Resident(tuple):
    """Arguments in a peer's own array type. They are neither copied nor compared."""
