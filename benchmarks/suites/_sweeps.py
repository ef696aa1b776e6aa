"""What the sweeps share: many quick cells, each against NumPy alone."""

import functools

from harness.cases import TIGHT, Case, Method
from harness.engines import plain, project

ENGINES = {"numpy": plain, "numfuse": functools.partial(project, strict=True)}


def in_float64(function, arguments):
    """NumPy lets float32 sums drift along outer axes, so the judge works in float64."""
    dtype = function(*arguments).dtype
    return lambda *arrays: function(*(x.astype(float) for x in arrays)).astype(dtype), arguments


def cell(groups, name, function, make, seconds, pause=0.0):
    method = Method("same", TIGHT, seconds, pause)
    return Case(" ".join((*groups, name)), function, make, ENGINES, method, groups, judge=in_float64)
