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

from . import device_loops as _device_loops  # noqa: F401 (it registers its evaluator)
from .custom import custom_vjp, stop_gradient
from .derivatives import grad, hessian, jacobian, jvp, value_and_grad, vjp
from .errors import TransformError
from .mapping import vmap

__all__ = [
    "TransformError", "custom_vjp", "grad", "hessian", "jacobian", "jvp", "stop_gradient", "value_and_grad", "vjp",
    "vmap",
]  # fmt: skip
