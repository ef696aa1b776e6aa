"""Traced arrays, and `nf.jit` on top of them."""

from . import operands  # noqa: F401 (first: it starts the cycle of modules that call each other)
from .arrays import Traced
from .jit import Jit, forget_tapes, jit
from .places import Fallback
from .rehearsal import Rehearsal, rehearse
from .routing import implements
from .trace import NotCompiled

__all__ = ["Fallback", "Jit", "NotCompiled", "Rehearsal", "Traced", "forget_tapes", "implements", "jit", "rehearse"]
