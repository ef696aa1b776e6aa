"""The front end: it compiles regions of a function, and leaves the rest to CPython. See docs/architecture.md.

bytecode/                        reads code into a listing, and writes the resumptions that CPython runs
objects, containers, lifting     what stands for the caller's values, and the guards that go with it
attributes, protocols, calls     what Python's operations mean on them
patterns                         the same for `match`
allowed                          the builtins and library functions that may be evaluated
draws                            random numbers that kernels make
actions, evaluator               walk a listing, and run nothing
lowering, launching              put a region's kernels, effects and results on a tape
dead_arrays                      the results that need not be stored
sites, regions, following, jit   find where each region ends, and where the next begins
journal, spots                   what has become of each line, for `nf.explain`
dry_run                          the same walk with no effect, which writes a journal too
"""

from . import allowed  # noqa: F401 (it registers its rules)
from .jit import Jit, jit
from .sites import Fallback, forget_tapes

__all__ = ["Fallback", "Jit", "forget_tapes", "jit"]
