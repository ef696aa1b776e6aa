"""The bridge to SymPy, which is imported when one of these functions is first called."""

from __future__ import annotations

from collections.abc import Callable
from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ..spec.expr import Expr
    from ..spec.program import Program


def _load(module: str) -> Any:
    try:
        import_module("sympy")
    except ImportError as error:
        raise ImportError("this needs SymPy: pip install sympy") from error
    return import_module(f".{module}", __package__)


def lambdify(
    args: Any, expr: Any, modules: Any = None, *, cse: Any = False, dummify: bool = False
) -> Callable[..., Any]:
    """A compiled function of `args` that computes the SymPy expression, list or matrix `expr`.

    The call form is `sympy.lambdify`'s. `modules` may only name NumPy and SciPy. `cse` and `dummify` change nothing:
    common subexpressions are always shared, and names never reach generated code.
    """
    for module in modules if isinstance(modules, list | tuple) else [modules]:
        if getattr(module, "__name__", module) not in (None, "numpy", "scipy"):
            raise ValueError(f"nf.lambdify uses NumPy's and SciPy's functions, and cannot take modules={module!r}")
    function: Callable[..., Any] = _load("lambdas").lambdified(args, expr)
    return function


def derivative(expr: Expr, arg: Expr) -> Expr:
    """The derivative of an elementwise expression with respect to one of its real arguments, as an expression."""
    slope: Expr = _load("slopes").derivative(expr, arg)
    return slope


def to_sympy(program: Program, evaluate: bool = True) -> Any:
    return _load("export").to_sympy(program, evaluate)
