"""The bridge to SymPy, which is imported when `lambdify` is first called."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from ..spec.notation import require_sympy


def lambdify(
    args: Any, expr: Any, modules: Any = None, *, cse: Any = False, dummify: bool = False
) -> Callable[..., Any]:
    """A compiled function of `args` that computes the SymPy expression, list or matrix `expr`.

    The call form is `sympy.lambdify`'s. `modules` may name NumPy and SciPy, and hold dicts of functions by name.
    `cse` and `dummify` change nothing: common subexpressions are always shared, and names never reach generated code.
    """
    implementations: dict[str, Any] = {}
    for module in modules if isinstance(modules, list | tuple) else [modules]:
        if isinstance(module, dict):
            implementations = module | implementations
        elif getattr(module, "__name__", module) not in (None, "numpy", "scipy"):
            raise ValueError(f"nf.lambdify uses NumPy's and SciPy's functions, and cannot take modules={module!r}")
    require_sympy()
    from .lambdas import lambdified

    return lambdified(args, expr, implementations)
