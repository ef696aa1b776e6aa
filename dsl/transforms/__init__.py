"""Derivatives and batching of the user's functions. Each is evaluated whole, as one graph. See docs/architecture.md.

numbers, trees                 Python numbers that a kernel computes, and nested containers of arrays
states, counting               what a path may have changed, and iterators whose every step can be named
errors, output                 the ways to stop, and text that is written after the kernels have run
walker, builtins, questions    the evaluator: its state, its calls, and the calls that it leaves to CPython
paths, rolling                 both arms of a branch, and a loop as one node
sites                          the compiled function
derivatives, custom, mapping   the transforms themselves
device_loops, exact            a plain loop on a GPU's arrays, which is evaluated in the same way
"""

from ..python.device_loops import evaluators
from ..python.evaluator import Evaluator
from ..python.frames import Frame


def _all_at_once(evaluator: Evaluator, frame: Frame) -> None:
    from .device_loops import all_at_once  # most programs have no loop on a GPU

    all_at_once(evaluator, frame)


evaluators.append(_all_at_once)
