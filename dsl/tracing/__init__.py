"""Traced arrays, and `nf.jit` on top of them.

A call:      jit -> calls -> trace, which flushes graphs to the engine, makes guesses and writes the tape
Arrays:      operands, arrays, scalars, masks, on windows and storage
Operations:  routing -> elementwise, indexing, views, or a composite written on the primitives
Loops:       chunks, memo, cropping and laps make the steps of a loop cheap to trace, and alike
The rest:    clone, proxies, mirrors, containers, callees and draws follow the user's Python
The border:  lifting (in), lowering (out), fallbacks (calls that are not compiled)
"""

# The modules call each other, and `operands` must be the first to load. `views` registers its functions.
from . import operands, views  # noqa: F401
from .arrays import Traced
from .jit import Jit, forget_tapes, jit
from .places import Fallback
from .rehearsal import Rehearsal, rehearse
from .routing import implements
from .trace import NotCompiled, Symbol

__all__ = [
    "Fallback",
    "Jit",
    "NotCompiled",
    "Rehearsal",
    "Symbol",
    "Traced",
    "forget_tapes",
    "implements",
    "jit",
    "rehearse",
]
