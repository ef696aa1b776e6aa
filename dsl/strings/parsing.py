"""From an expression's text to a spec. Python's `ast` parses it, and only what is listed here has a meaning."""

from __future__ import annotations

import ast
import operator
from collections.abc import Callable
from types import EllipsisType
from typing import Any, NamedTuple

import numpy as np

from ...kernels.ir.graph import walk
from ...kernels.ir.ops import OPS
from ..array import routing
from ..spec.expr import Expr, arg, record
from ..spec.kernel_spec import KernelSpec, kernel
from ..spec.special import erf, erfc, expit
from .arithmetic import as_on_arrays, left_shift, power

LONGEST_TEXT = 200_000  # characters


def make_complex(real: Any, imag: Any) -> Any:
    """`real + 1j * imag` would turn an infinite part into NaN."""
    shape = np.broadcast_shapes(np.shape(real), np.shape(imag))
    result = routing.route(np.empty, (shape, np.result_type(real, imag, 1j)), {})
    result.real, result.imag = real, imag
    return result if shape else result[()]


class AllowedFunction(NamedTuple):
    """An operand too many would be taken for `out`, so each function says how many it has."""

    function: Callable[..., Any]
    operands: int
    options: tuple[str, ...] = ()  # the first may also be given by position


_REDUCTIONS = "sum prod min max any all argmin argmax mean ptp count_nonzero nansum nanmin nanmax nanmean"

FUNCTIONS: dict[str, AllowedFunction] = {
    **{row.name: AllowedFunction(row.ufunc, row.arity) for row in OPS.values() if row.ufunc},
    **{name: AllowedFunction(getattr(np, name), 1) for name in ("abs", "conj", "real", "imag", "copy", "ones_like")},
    **{function.__name__: AllowedFunction(function, 1) for function in (erf, erfc, expit)},
    **{name: AllowedFunction(getattr(np, name), 3) for name in ("where", "clip")},
    **{name: AllowedFunction(getattr(np, name), 1, ("axis", "keepdims")) for name in _REDUCTIONS.split()},
    **{name: AllowedFunction(getattr(np, name), 1, ("axis", "keepdims", "ddof")) for name in ("var", "std")},
    **{name: AllowedFunction(getattr(np, name), 1, ("axis",)) for name in ("cumsum", "cumprod")},
    "round": AllowedFunction(np.round, 1, ("decimals",)),
    "complex": AllowedFunction(make_complex, 2),
}

_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: operator.add, ast.Sub: operator.sub, ast.Mult: operator.mul, ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv, ast.Mod: operator.mod, ast.Pow: power, ast.MatMult: operator.matmul,
    ast.LShift: left_shift, ast.RShift: operator.rshift, ast.BitAnd: operator.and_, ast.BitOr: operator.or_,
    ast.BitXor: operator.xor, ast.USub: operator.neg, ast.UAdd: operator.pos, ast.Invert: operator.invert,
    ast.Eq: operator.eq, ast.NotEq: operator.ne, ast.Lt: operator.lt, ast.LtE: operator.le, ast.Gt: operator.gt,
    ast.GtE: operator.ge,
}  # fmt: skip

_HINTS: dict[type, str] = {
    ast.BoolOp: ": write & and | for `and` and `or`",
    ast.UnaryOp: ": write ~ for `not`",
    ast.Compare: ": write each comparison by itself, as in (a < b) & (b < c)",
    ast.Call: ": call a function by its bare name, as in sin(a) or sum(a)",
    ast.IfExp: ": write where(condition, a, b)",
}


def parse(text: str) -> tuple[tuple[str, ...], KernelSpec]:
    """The expression's variables, and a spec that takes their values in that order."""
    tree = _syntax_tree(text)
    variables: dict[str, Expr] = {}
    values: dict[ast.expr, Any] = {}
    varying: set[ast.expr] = set()  # the nodes that hold a variable
    for node in walk([tree], _children):
        if isinstance(node, ast.Name) or varying.intersection(_children(node)):
            varying.add(node)
        if isinstance(node, ast.Name):
            if node.id not in variables:
                variables[node.id] = arg("out\N{MIDDLE DOT}" if node.id == "out" else node.id)  # specs reserve it
            values[node] = variables[node.id]
        else:
            values[node] = _meaning(node, values, text, node in varying)
    return tuple(variables), kernel(_operand(tree, values, text), args=list(variables.values()))


def _syntax_tree(text: str) -> ast.expr:
    if len(text) > LONGEST_TEXT:
        raise ValueError(f"an expression may have {LONGEST_TEXT:,} characters at most, not {len(text):,}")
    try:
        return ast.parse(text.strip(), "<expression>", "eval").body
    except (RecursionError, MemoryError):
        raise ValueError("the expression is nested too deeply for Python's parser: split it") from None


def _children(node: ast.expr) -> list[ast.expr]:
    if isinstance(node, ast.Call):
        return [*node.args, *(keyword.value for keyword in node.keywords)]
    return [child for child in ast.iter_child_nodes(node) if isinstance(child, ast.expr)]


def _meaning(node: ast.expr, values: dict[ast.expr, Any], text: str, is_varying: bool) -> Any:
    def operands(*nodes: ast.expr) -> list[Any]:
        return [_operand(operand, values, text) for operand in nodes]

    def operation(op: ast.AST, *nodes: ast.expr) -> Expr:
        """As in numexpr, arithmetic on literals alone is Python's."""
        call = _OPERATORS[type(op)], *operands(*nodes)
        return record(as_on_arrays, *call) if is_varying else record(*call)

    match node:
        case ast.Constant(value=int() | float() | complex() | None | EllipsisType()):
            return node.value
        case ast.UnaryOp(op=op) if type(op) in _OPERATORS:
            return operation(op, node.operand)
        case ast.BinOp(op=op):
            return operation(op, node.left, node.right)
        case ast.Compare(ops=[op]) if type(op) in _OPERATORS:
            return operation(op, node.left, *node.comparators)
        case ast.Attribute(attr="real" | "imag" | "T"):
            return record(getattr, *operands(node.value), node.attr)
        case ast.Subscript():
            return record(operator.getitem, *operands(node.value), values[node.slice])
        case ast.Slice():
            return slice(*(bound and values[bound] for bound in (node.lower, node.upper, node.step)))
        case ast.Tuple() if not any(isinstance(item, ast.Tuple) for item in node.elts):
            return tuple(values[item] for item in node.elts)
        case ast.Call(func=ast.Name(id=name)):
            function = _checked_call(name, node)
            given = zip(function.options, node.args[function.operands :], strict=False)
            options = [*given, *((str(keyword.arg), keyword.value) for keyword in node.keywords)]
            settings = {option: values[value] for option, value in options}
            return record(function.function, *operands(*node.args[: function.operands]), **settings)
    raise _refusal(node, text)


def _operand(node: ast.expr, values: dict[ast.expr, Any], text: str) -> Any:
    """An array or a number. Tuples, None and `...` are for indices and options alone."""
    if not isinstance(values[node], Expr | int | float | complex):
        raise _refusal(node, text)
    return values[node]


def _checked_call(name: str, call: ast.Call) -> AllowedFunction:
    if name not in FUNCTIONS:
        raise TypeError(f"unknown function {name} in the expression")
    function = FUNCTIONS[name]
    by_position = len(call.args) - function.operands
    if not 0 <= by_position <= len(function.options[:1]):
        raise TypeError(f"{name} takes {function.operands} operand(s), but got {len(call.args)}")
    for keyword in call.keywords:
        if keyword.arg not in function.options[by_position:]:
            raise TypeError(f"{name} got an unexpected or repeated option {keyword.arg or '**'}")
    return function


def _refusal(node: ast.expr, text: str) -> ValueError:
    source = ast.get_source_segment(text.strip(), node) or ""
    return ValueError(f"{source[:80]!r} is not allowed here in an expression{_HINTS.get(type(node), '')}")
