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
    slopes: str = ""  # its partial derivatives, as `slopes.py` reads them; without them it has none


def _row(
    ufunc: np.ufunc, cost: int, sympy: str | None = None, operator: str | None = None, c: str = "", slopes: str = ""
) -> Op:
    """`c` is an operator and the dtype kinds that it serves. Every other case is a function in csrc/."""
    infix, _, kinds = c.partition(" ")
    return Op(ufunc.__name__, ufunc, ufunc.nin, cost, sympy, operator, infix or None, kinds, slopes)


def _shared(*wins: str) -> str:
    """The slopes of a choice between two operands, each of which is chosen where it `wins`. A tie gives each a half."""
    return ", ".join(f"where(a == b, 0.5, 1) if {each} else 0" for each in wins)


_POWER_SLOPES = "b * a ** where(b == 0, 1, b - 1), y * log(where(a == 0, 1, a))"
# Far to the left the exponent cancels, and the asymptotic series takes over.
_LOG_NDTR_SLOPE = (
    "where(a > -20, exp(minimum(-a * a / 2 - y, 9)) / sqrt(2 * pi), "
    "-a * (1 + z * (1 - z * (2 - z * (10 - z * (74 - z * (706 - z * 8162)))))))"
).replace("z", "(1 / square(minimum(a, -20)))")
_CLIP_SLOPES = "0 if (a < b) | (a > c) | (b > c) else 1, 1 if (a < b) & (b <= c) else 0, 1 if (a > c) | (b > c) else 0"


_ROWS = (
    # Arithmetic
    _row(np.add, 1, "Add", "add", "+ iuf", slopes="1, 1"),
    _row(np.subtract, 1, None, "sub", "- iuf", slopes="1, -1"),
    _row(np.multiply, 1, "Mul", "mul", "* iuf", slopes="b, a"),
    _row(np.divide, 8, None, "truediv", "/ f", slopes="1 / b, -y / b"),
    _row(np.floor_divide, 20, None, "floordiv", slopes="0, 0"),
    _row(np.remainder, 20, "Mod", "mod", slopes="1, -(a // b)"),
    _row(np.fmod, 18, slopes="1, -rint((a - y) / b)"),
    _row(np.negative, 1, None, "neg", "- iuf", slopes="-1"),
    _row(np.positive, 0, None, "pos", slopes="1"),
    _row(np.absolute, 1, "Abs", "abs", slopes="conjugate(sign(a))"),
    _row(np.fabs, 1, "Abs", slopes="sign(a)"),
    _row(np.sign, 4, "sign", slopes="0"),
    _row(np.heaviside, 5, "Heaviside", slopes="0, 1 if a == 0 else 0"),
    _row(np.conjugate, 1, "conjugate", slopes="1"),
    _row(np.reciprocal, 8, slopes="-y * y"),
    _row(np.square, 1, slopes="2 * a"),
    _row(np.sqrt, 10, "sqrt", slopes="0.5 / y"),
    _row(np.gcd, 200),
    _row(np.lcm, 220),
    Op("fma", None, 3, 1, slopes="b, a, 1"),  # a * b + c on floats, in one rounding where the processor can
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
    _row(np.maximum, 2, "Max", slopes=_shared("~(a < b)", "~(b < a)")),
    _row(np.minimum, 2, "Min", slopes=_shared("~(a > b)", "~(b > a)")),
    _row(np.fmax, 2, slopes=_shared("a == y", "b == y")),
    _row(np.fmin, 2, slopes=_shared("a == y", "b == y")),
    Op("clip", np._core.umath.clip, 3, 4, slopes=_CLIP_SLOPES),  # type: ignore[attr-defined]
    Op("where", None, 3, 1, slopes="0, 1 if a else 0, 0 if a else 1"),
    # The parts of a float
    _row(np.isnan, 1),
    _row(np.isinf, 2),
    _row(np.isfinite, 2),
    _row(np.signbit, 1),
    _row(np.copysign, 1, slopes="sign(a) * copysign(1, b), 0"),
    _row(np.nextafter, 10, slopes="1, 0"),
    _row(np.spacing, 10, slopes="0"),
    _row(np.ldexp, 10, slopes="exp2(1.0 * b), 0"),
    _row(np.floor, 1, "floor", slopes="0"),
    _row(np.ceil, 1, "ceiling", slopes="0"),
    _row(np.trunc, 1, slopes="0"),
    _row(np.rint, 1, slopes="0"),
    Op("modf_fraction", None, 1, 5, slopes="1"),
    Op("frexp_mantissa", None, 1, 10, slopes="y / a if a != 0 else 0"),
    Op("frexp_exponent", None, 1, 10),  # gives int32
    # Powers and logarithms
    _row(np.power, 80, "Pow", "pow", slopes=_POWER_SLOPES),
    _row(np.float_power, 80, "Pow", slopes=_POWER_SLOPES),
    _row(np.cbrt, 50, slopes="1 / (3 * y * y)"),
    _row(np.hypot, 25, slopes="a / where(y == 0, 1, y), b / where(y == 0, 1, y)"),
    _row(np.exp, 20, "exp", slopes="y"),
    _row(np.exp2, 20, slopes="y * log(2)"),
    _row(np.expm1, 25, slopes="exp(a)"),
    _row(np.log, 20, "log", slopes="1 / a"),
    _row(np.log2, 22, slopes="1 / (a * log(2))"),
    _row(np.log10, 24, slopes="1 / (a * log(10))"),
    _row(np.log1p, 30, slopes="1 / (1 + a)"),
    _row(np.logaddexp, 60, slopes="expit(where(a == b, 0, a - b)), expit(where(a == b, 0, b - a))"),
    _row(np.logaddexp2, 60, slopes="where(a == b, 0.5, exp2(a - y)), where(a == b, 0.5, exp2(b - y))"),
    # Trigonometry
    _row(np.sin, 22, "sin", slopes="cos(a)"),
    _row(np.cos, 22, "cos", slopes="-sin(a)"),
    _row(np.tan, 40, "tan", slopes="1 + y * y"),
    _row(np.arcsin, 35, "asin", slopes="1 / sqrt((1 - a) * (1 + a))"),
    _row(np.arccos, 35, "acos", slopes="-1 / sqrt((1 - a) * (1 + a))"),
    _row(np.arctan, 35, "atan", slopes="1 / (1 + a * a)"),
    _row(np.arctan2, 60, "atan2", slopes="b / (a * a + b * b), -a / (a * a + b * b)"),
    _row(np.sinh, 40, "sinh", slopes="cosh(a)"),
    _row(np.cosh, 35, "cosh", slopes="sinh(a)"),
    _row(np.tanh, 25, "tanh", slopes="(1 - y) * (1 + y)"),
    _row(np.arcsinh, 60, "asinh", slopes="1 / sqrt(1 + a * a)"),
    _row(np.arccosh, 60, "acosh", slopes="1 / (sqrt(a - 1) * sqrt(a + 1))"),
    _row(np.arctanh, 50, "atanh", slopes="1 / ((1 - a) * (1 + a))"),
    _row(np.deg2rad, 1, slopes="pi / 180"),
    _row(np.radians, 1, slopes="pi / 180"),
    _row(np.rad2deg, 1, slopes="180 / pi"),
    _row(np.degrees, 1, slopes="180 / pi"),
    # Special functions of real floats; SciPy has their ufuncs
    Op("erf", None, 1, 30, "erf", slopes="2 / sqrt(pi) * exp(-a * a)"),
    Op("erfc", None, 1, 60, "erfc", slopes="-2 / sqrt(pi) * exp(-a * a)"),
    Op("expit", None, 1, 30, slopes="y * expit(-a)"),
    Op("logit", None, 1, 45, slopes="1 / (a * (1 - a))"),
    Op("log_expit", None, 1, 55, slopes="expit(-a)"),
    Op("xlogy", None, 2, 24, slopes="log(b), a / where((a == 0) & (b == 0), 1, b)"),
    Op("xlog1py", None, 2, 34, slopes="log1p(b), a / where((a == 0) & (b == -1), 1, 1 + b)"),
    Op("ndtr", None, 1, 70, slopes="exp(-a * a / 2) / sqrt(2 * pi)"),
    Op("log_ndtr", None, 1, 100, slopes=_LOG_NDTR_SLOPE),
    Op("ndtri", None, 1, 60, slopes="sqrt(2 * pi) * exp(y * y / 2)"),
    Op("erfinv", None, 1, 60, "erfinv", slopes="sqrt(pi) / 2 * exp(y * y)"),
    Op("gammaln", None, 1, 60, "loggamma", slopes="psi(a)"),
    Op("gamma", None, 1, 110, "gamma", slopes="y * psi(a)"),
    Op("psi", None, 1, 60, "digamma", slopes="zeta(2, a)"),
    Op("betaln", None, 2, 200, slopes="psi(a) - psi(a + b), psi(b) - psi(a + b)"),
    Op("zeta", None, 2, 200, slopes="0, -a * zeta(a + 1, b)"),  # Hurwitz's, for a small whole constant a >= 2
    # The number at a position in the stream of a random generator; see pcg64.py
    Op("draw_double", None, 5, 30),
    Op("draw_single", None, 5, 30),
    # Changes of type
    Op("cast", None, 1, 1, slopes="1"),
    Op("copy", None, 1, 0, slopes="1"),
    Op("real", None, 1, 0, "re", slopes="1"),
    Op("imag", None, 1, 0, "im", slopes="-1j"),
    Op("complex", None, 2, 0, slopes="1, 1j"),
)

OPS: dict[str, Op] = {row.name: row for row in _ROWS}
BY_UFUNC: dict[np.ufunc, Op] = {row.ufunc: row for row in _ROWS if row.ufunc is not None}

# The rows that are functions of `scipy.special`, by the same names.
SPECIAL = (
    "erf", "erfc", "expit", "logit", "log_expit", "xlogy", "xlog1py", "ndtr", "log_ndtr", "ndtri", "erfinv",
    "gammaln", "gamma", "psi", "betaln", "zeta",
)  # fmt: skip
IN_DOUBLE = ("gamma", "psi", "betaln", "zeta")  # kernels have these for float64 alone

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


def can_regroup(name: str, dtype: DType) -> bool:
    """Whether a fold may be padded with its identity, and made from partial results."""
    rounds_each_step = dtype.name == "float16" or (name == "multiply" and dtype.kind in "fc")
    return can_fold(name, dtype) and has_exact_identity(name, dtype) and not rounds_each_step


def has_exact_identity(name: str, dtype: DType) -> bool:
    """Whether `op(identity, x)` has the bits of `x`.

    The others lose a sign (`hypot(0, -3)`) or meet `0 * inf`. NumPy's `reduce` starts from the same identity and
    loses the same, but its `accumulate` copies the first element.
    """
    return name not in ("hypot", "gcd", "logaddexp", "logaddexp2") and (name, dtype.kind) != ("multiply", "c")
