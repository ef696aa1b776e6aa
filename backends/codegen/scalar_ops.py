"""How ops are written in C on single numbers. The rarer ones have no such form, and take one lane of a vector."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ...kernels.ir.graph import BOOL, Constant, DType
from ...kernels.ir.ops import OPS
from .c_ops import F16, F32, element_name

_COMPARISONS = {
    "equal": "==",
    "not_equal": "!=",
    "less": "<",
    "less_equal": "<=",
    "greater": ">",
    "greater_equal": ">=",
}
_RENAMED = {"absolute": "fabs", "power": "pow", "float_power": "pow", "arctan2": "atan2"}
_RENAMED |= {f"arc{name}": f"a{name}" for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh")}
_NAMES = "fabs sqrt floor ceil trunc rint copysign fma fmod hypot exp exp2 expm1 log log2 log10 log1p sin cos tan sinh"
_LIBRARY = _RENAMED | {name: name for name in f"{_NAMES} cosh tanh erf erfc nextafter".split()}

_FORMS = {
    "b": {
        "logical_and": "{0} & {1}", "logical_or": "{0} | {1}", "logical_xor": "{0} ^ {1}", "logical_not": "!{0}",
        "invert": "!{0}", "add": "{0} | {1}", "multiply": "{0} & {1}", "isnan": "0",
    },
    "iu": {
        "maximum": "{0} > {1} ? {0} : {1}", "minimum": "{0} < {1} ? {0} : {1}", "absolute": "{0} < 0 ? -{0} : {0}",
        "square": "({wide}){0} * {0}", "multiply": "({wide}){0} * {1}", "isnan": "0",
        "floor_divide": "floor_divide_{wide}({0}, {1})", "remainder": "remainder_{wide}({0}, {1})",
        "left_shift": "(u64){1} < {bits} ? (u64){0} << {1} : 0",
        "right_shift": "(u64){1} < {bits} ? {0} >> {1} : -({0} < 0)",
        "clip": "({0} > {1} ? {0} : {1}) < {2} ? ({0} > {1} ? {0} : {1}) : {2}",
    },
    "f": {
        "maximum": "{0} > {1} || {0} != {0} ? {0} : {1}", "minimum": "{0} < {1} || {0} != {0} ? {0} : {1}",
        "square": "{0} * {0}", "reciprocal": "1 / {0}", "isnan": "{0} != {0}", "isinf": "__builtin_isinf({0})",
        "isfinite": "__builtin_isfinite({0})",
    },
    "c": {
        "real": "{0}.re", "imag": "{0}.im", "add": "({type}){{{0}.re + {1}.re, {0}.im + {1}.im}}",
        "subtract": "({type}){{{0}.re - {1}.re, {0}.im - {1}.im}}", "negative": "({type}){{-{0}.re, -{0}.im}}",
        "conjugate": "({type}){{{0}.re, -{0}.im}}",
    },
}  # fmt: skip


def variable_type(dtype: DType) -> str:
    return "_Bool" if dtype == BOOL else element_name(dtype)


def literal(constant: Constant) -> str:
    return _literal(constant.value)


def _literal(value: np.generic) -> str:
    dtype = value.dtype
    if dtype.kind == "c":
        return f"({element_name(dtype)}){{{_literal(value.real)}, {_literal(value.imag)}}}"
    if dtype == F16:
        return hex(value.view(np.uint16))
    if dtype.kind != "f":
        number = int(value)
        return (
            str(number)
            if 0 <= number < 2**31
            else f"({element_name(dtype)}){number % 2**64:#x}ull"
            if abs(number) >= 2**31
            else f"({number})"
        )
    sign, size = "-" if np.signbit(value) else "", abs(float(value))
    text = (
        repr(size) + "f" * (dtype == F32)
        if np.isfinite(value)
        else f"({element_name(dtype)}){'INFINITE' if size > 0 else 'NOT_A_NUMBER'}"
    )
    return f"({sign}{text})" if sign else text


def spell_scalar(op: str, dtypes: Sequence[DType], result: DType, operands: Sequence[str]) -> str | None:
    """A C expression, for assigning to a variable of the result's type. Each operand may appear twice."""
    dtype = dtypes[-1]
    if op in ("copy", "positive"):
        return operands[0]
    if op == "where" and dtypes[0] == BOOL:
        return "{} ? {} : {}".format(*operands)
    if F16 in (*dtypes, result) or len(set(dtypes)) > 1:
        return None
    if op == "cast":
        return _cast(dtype, result, operands[0])
    if op == "complex":
        return f"({element_name(result)}){{{operands[0]}, {operands[1]}}}"
    if form := next((forms.get(op) for kinds, forms in _FORMS.items() if dtype.kind in kinds), None):
        return form.format(*operands, wide=f"{dtype.kind}64", bits=8 * dtype.itemsize, type=element_name(dtype))
    if op in _COMPARISONS and dtype.kind != "c":
        return f"({element_name(dtype)}){operands[0]} {_COMPARISONS[op]} {operands[1]}"
    if dtype.kind in (row := OPS[op]).infix_kinds:
        return f" {row.infix} ".join(operands) if row.arity == 2 else f"{row.infix}{operands[0]}"
    if op in _LIBRARY and dtype.kind == "f":
        return f"__builtin_{_LIBRARY[op]}{'f' * (dtype == F32)}({', '.join(operands)})"
    return None


def _cast(source: DType, target: DType, operand: str) -> str | None:
    if target.kind == "c":
        parts = f"{operand}.re, {operand}.im" if source.kind == "c" else f"{operand}, 0"
        return f"({element_name(target)}){{{parts}}}"
    if source.kind == "c" or (source.kind == "f" and target.kind in "iu" and target != np.int64):
        return None
    return f"truncated({operand})" if source.kind == "f" and target.kind == "i" else operand
