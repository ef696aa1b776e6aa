"""The op table: one row for each elementwise operation that a kernel can compute.

Operators, `nf.*` names, the printer, the docs and the tests all read these rows. Result types are not
here: they come from `ufunc.resolve_dtypes`.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from .graph import DType

DTYPES: tuple[DType, ...] = tuple(
    np.dtype(code) for code in ("?", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "f4", "f8", "c8", "c16")
)


class Op(NamedTuple):
    name: str
    ufunc: np.ufunc | None
    arity: int
    cost: int  # roughly, vector instructions on floats
    sympy: str | None = None  # the name of its twin in SymPy
    operator: str | None = None  # the stem of its Python method: "add" for __add__, __radd__ and __iadd__
    infix: str | None = None  # the C operator that spells it, on the kinds of dtype in `infix_kinds`
    infix_kinds: str = ""


def _row(ufunc: np.ufunc, cost: int, sympy: str | None = None, operator: str | None = None, c: str = "") -> Op:
    """`c` is an operator and the dtype kinds that it serves. Every other case is a function in csrc/."""
    infix, _, kinds = c.partition(" ")
    return Op(ufunc.__name__, ufunc, ufunc.nin, cost, sympy, operator, infix or None, kinds)


_ROWS = (
    # Arithmetic
    _row(np.add, 1, "Add", "add", "+ iuf"),
    _row(np.subtract, 1, None, "sub", "- iuf"),
    _row(np.multiply, 1, "Mul", "mul", "* iuf"),
    _row(np.divide, 8, None, "truediv", "/ f"),
    _row(np.floor_divide, 20, None, "floordiv"),
    _row(np.remainder, 20, "Mod", "mod"),
    _row(np.fmod, 18),
    _row(np.negative, 1, None, "neg", "- iuf"),
    _row(np.positive, 0, None, "pos"),
    _row(np.absolute, 1, "Abs", "abs"),
    _row(np.fabs, 1, "Abs"),
    _row(np.sign, 4, "sign"),
    _row(np.heaviside, 5, "Heaviside"),
    _row(np.conjugate, 1, "conjugate"),
    _row(np.reciprocal, 8),
    _row(np.square, 1),
    _row(np.sqrt, 10, "sqrt"),
    _row(np.gcd, 200),
    _row(np.lcm, 220),
    Op("fma", None, 3, 1),  # a * b + c on floats, in one rounding where the processor can
    # Bits and logic
    _row(np.bitwise_and, 1, None, "and", "& biu"),
    _row(np.bitwise_or, 1, None, "or", "| biu"),
    _row(np.bitwise_xor, 1, None, "xor", "^ biu"),
    _row(np.invert, 1, None, "invert", "~ biu"),
    _row(np.left_shift, 3, None, "lshift"),
    _row(np.right_shift, 3, None, "rshift"),
    _row(np.bitwise_count, 12),
    _row(np.logical_and, 1, "And", None, "& b"),
    _row(np.logical_or, 1, "Or", None, "| b"),
    _row(np.logical_xor, 1, "Xor", None, "^ b"),
    _row(np.logical_not, 1, "Not", None, "~ b"),
    # Comparison and choice
    _row(np.equal, 1, "Eq", "eq"),
    _row(np.not_equal, 1, "Ne", "ne"),
    _row(np.less, 1, "Lt", "lt"),
    _row(np.less_equal, 1, "Le", "le"),
    _row(np.greater, 1, "Gt", "gt"),
    _row(np.greater_equal, 1, "Ge", "ge"),
    _row(np.maximum, 2, "Max"),
    _row(np.minimum, 2, "Min"),
    _row(np.fmax, 2),
    _row(np.fmin, 2),
    Op("clip", np._core.umath.clip, 3, 4),  # type: ignore[attr-defined]
    Op("where", None, 3, 1),
    # The parts of a float
    _row(np.isnan, 1),
    _row(np.isinf, 2),
    _row(np.isfinite, 2),
    _row(np.signbit, 1),
    _row(np.copysign, 1),
    _row(np.nextafter, 10),
    _row(np.spacing, 10),
    _row(np.ldexp, 10),
    _row(np.floor, 1, "floor"),
    _row(np.ceil, 1, "ceiling"),
    _row(np.trunc, 1),
    _row(np.rint, 1),
    Op("modf_fraction", None, 1, 5),
    Op("frexp_mantissa", None, 1, 10),
    Op("frexp_exponent", None, 1, 10),  # gives int32
    # Powers and logarithms
    _row(np.power, 80, "Pow", "pow"),
    _row(np.float_power, 80, "Pow"),
    _row(np.cbrt, 50),
    _row(np.hypot, 25),
    _row(np.exp, 20, "exp"),
    _row(np.exp2, 20),
    _row(np.expm1, 25),
    _row(np.log, 20, "log"),
    _row(np.log2, 22),
    _row(np.log10, 24),
    _row(np.log1p, 30),
    _row(np.logaddexp, 60),
    _row(np.logaddexp2, 60),
    # Trigonometry
    _row(np.sin, 22, "sin"),
    _row(np.cos, 22, "cos"),
    _row(np.tan, 40, "tan"),
    _row(np.arcsin, 35, "asin"),
    _row(np.arccos, 35, "acos"),
    _row(np.arctan, 35, "atan"),
    _row(np.arctan2, 60, "atan2"),
    _row(np.sinh, 40, "sinh"),
    _row(np.cosh, 35, "cosh"),
    _row(np.tanh, 25, "tanh"),
    _row(np.arcsinh, 60, "asinh"),
    _row(np.arccosh, 60, "acosh"),
    _row(np.arctanh, 50, "atanh"),
    _row(np.deg2rad, 1),
    _row(np.radians, 1),
    _row(np.rad2deg, 1),
    _row(np.degrees, 1),
    # Special functions of real floats; SciPy has their ufuncs
    Op("erf", None, 1, 30, "erf"),
    Op("erfc", None, 1, 60, "erfc"),
    Op("expit", None, 1, 30),
    # Changes of type
    Op("cast", None, 1, 1),
    Op("copy", None, 1, 0),
    Op("real", None, 1, 0, "re"),
    Op("imag", None, 1, 0, "im"),
    Op("complex", None, 2, 0),
)

OPS: dict[str, Op] = {row.name: row for row in _ROWS}
BY_UFUNC: dict[np.ufunc, Op] = {row.ufunc: row for row in _ROWS if row.ufunc is not None}

# A ufunc with two outputs is two rows on the same operands.
PAIRS: dict[np.ufunc, tuple[str, str]] = {
    np.divmod: ("floor_divide", "remainder"),
    np.modf: ("modf_fraction", "trunc"),
    np.frexp: ("frexp_mantissa", "frexp_exponent"),
}

_NAN = complex(np.nan, np.nan)
_LOWEST, _HIGHEST = "lowest", "highest"

# For each associative row, its identity on each group of dtype kinds.
_IDENTITIES: dict[str, dict[str, Any]] = {
    "add": {"biu": 0, "f": -0.0, "c": complex(-0.0, -0.0)},
    "multiply": {"biufc": 1},
    "maximum": {"b": False, "iu": _LOWEST, "f": -np.inf, "c": complex(-np.inf, -np.inf)},
    "minimum": {"b": True, "iu": _HIGHEST, "f": np.inf, "c": complex(np.inf, np.inf)},
    "fmax": {"b": False, "iu": _LOWEST, "f": np.nan, "c": _NAN},
    "fmin": {"b": True, "iu": _HIGHEST, "f": np.nan, "c": _NAN},
    "logical_and": {"b": True},
    "logical_or": {"b": False},
    "logical_xor": {"b": False},
    "bitwise_and": {"b": True, "i": -1, "u": _HIGHEST},
    "bitwise_or": {"biu": 0},
    "bitwise_xor": {"biu": 0},
    "logaddexp": {"f": -np.inf},
    "logaddexp2": {"f": -np.inf},
    "hypot": {"f": 0},
    "gcd": {"iu": 0},
}


def can_fold(name: str, dtype: DType) -> bool:
    """Whether a reduction or scan may use this row on this dtype."""
    return any(dtype.kind in kinds for kinds in _IDENTITIES.get(name, ()))


def identity(name: str, dtype: DType) -> Any:
    """The NumPy scalar that a fold starts from, and that fills its idle lanes."""
    (value,) = (value for kinds, value in _IDENTITIES[name].items() if dtype.kind in kinds)
    if value in (_LOWEST, _HIGHEST):
        value = np.iinfo(dtype).min if value == _LOWEST else np.iinfo(dtype).max
    return dtype.type(value)


def has_exact_identity(name: str, dtype: DType) -> bool:
    """Whether `op(identity, x)` has the bits of `x`.

    The others lose a sign (`hypot(0, -3)`) or meet `0 * inf`. NumPy's `reduce` starts from the same identity and
    loses the same, but its `accumulate` copies the first element.
    """
    return name not in ("hypot", "gcd", "logaddexp", "logaddexp2") and (name, dtype.kind) != ("multiply", "c")
