"""How ops are written in C, and which templates of csrc/ that takes.

Every value is a vector, named by its element and its number of lanes: `f32x16`. Most ops are an operator, or a
function such as `exp_f32x16` that a template header defines. The rest are put together here from those: float16
through float32, bools through bit operators, casts in steps.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from typing import NamedTuple, TypeAlias

import numpy as np

from ...kernels.ir.graph import BOOL, DType
from ...kernels.ir.ops import OPS

Use: TypeAlias = tuple[str, tuple[DType, ...], DType, int]  # op or primitive, operand dtypes, result dtype, lanes

I32, I64, U8, F16, F32, F64 = (np.dtype(code) for code in ("i4", "i8", "u1", "f2", "f4", "f8"))


class HeaderInstance(NamedTuple):
    """A template header, included for one dtype."""

    header: str
    dtype: DType
    source: DType | None = None  # of a cast


class Expression(NamedTuple):
    text: str
    dtype: DType
    instances: tuple[HeaderInstance, ...] = ()


def _by_name(names_by_header: dict[str, str]) -> dict[str, str]:
    return {name: header for header, names in names_by_header.items() for name in names.split()}


_VECTOR = "splat select lanes first_lane load store stream load_one store_one"
_SHUFFLE = "swap_lanes shift_lanes pick_lane last_lane load_strided store_strided gather"
_TILE = "load_tile store_tile prefetch prefetch_tile"
_MASKED = "load_masked store_masked note_masked gather_masked scatter_masked"
_SCATTER = "scatter_copy scatter_pack scatter_add scatter_maximum scatter_minimum"
_ANY_TYPE = {"cpu/tile.h": _TILE, "cpu/masked.h": _MASKED, "cpu/scatter.h": _SCATTER}
_COMPARE = "equal not_equal less less_equal greater greater_equal"
_REAL_PRIMITIVES = {"cpu/vector.h": f"{_VECTOR} {_COMPARE}", "cpu/shuffle.h": _SHUFFLE} | _ANY_TYPE
_REAL_PRIMITIVES |= {"cpu/lookup.h": "look_up"}

# The header that defines each function, for each family of dtypes.
_HEADERS = {
    "bool": _by_name({"cpu/bool.h": f"{_VECTOR} {_SHUFFLE}"} | _ANY_TYPE)
    | _by_name({"cpu/lanes.h": "splat select any first_lanes"}),
    "integer": _by_name(
        _REAL_PRIMITIVES
        | {
            "ops/integer.h": "minimum maximum absolute sign reciprocal left_shift right_shift bitwise_count "
            "power order",
            "cpu/division.h": "floor_divide",
            "ops/divisors.h": "remainder fmod gcd lcm",
            "cpu/draws.h": "draw_double draw_single doubles_from singles_from lane_series",
        }
    ),
    "half": _by_name(_REAL_PRIMITIVES | {"ops/half.h": "nextafter spacing"}),
    "float": _by_name(
        _REAL_PRIMITIVES
        | {
            "cpu/float.h": "absolute copysign isnan isinf isfinite minimum maximum fma sqrt rint floor ceil trunc",
            "ops/float.h": "reciprocal fmin fmax signbit heaviside sign radians degrees nextafter spacing "
            "modf_fraction frexp_mantissa frexp_exponent",
            "ops/remainder.h": "fmod remainder floor_divide",
            "ops/exp.h": "exp exp2 expit",
            "ops/sigmoids.h": "tanh erf",
            "ops/power.h": "power",
            "ops/log.h": "log log2 log10 log1p",
            "ops/logaddexp.h": "logaddexp logaddexp2",
            "ops/trigonometry.h": "sin cos arcsin arccos",
            "ops/logistic.h": "logit log_expit xlogy xlog1py",
            "ops/normal.h": "ndtr log_ndtr ndtri erfinv",
            "ops/gamma.h": "gammaln",
            "ops/gamma_family.h": "gamma psi betaln zeta",
            "ops/roots.h": "hypot cbrt ldexp",
            "ops/library.h": "expm1 tan arctan arctan2 sinh cosh arcsinh arccosh arctanh erfc",
        }
    ),
    "complex": _by_name(
        {
            "cpu/complex.h": f"{_VECTOR} {_SHUFFLE}",
            **_ANY_TYPE,
            "ops/complex.h": f"{_COMPARE} complex add subtract negative conjugate rint multiply divide reciprocal "
            "isnan isinf isfinite is_nonzero minimum maximum fmin fmax clip",
            "ops/complex_math.h": "absolute sign exp exp2 expm1 sqrt",
            "ops/complex_power.h": "log log2 log10 log1p power",
            "ops/complex_trigonometry.h": "sin cos tan sinh cosh tanh arcsin arccos arctan arcsinh arccosh arctanh",
        }
    ),
}

# The headers that each header needs for its own dtype, and those it needs for another.
_NEEDS: dict[str, tuple[str, ...]] = {
    "cpu/shuffle.h": ("cpu/vector.h",),
    "cpu/lookup.h": ("cpu/shuffle.h",),
    "cpu/division.h": ("cpu/vector.h",),
    "cpu/draws.h": ("cpu/vector.h",),
    "cpu/float.h": ("cpu/vector.h",),
    "cpu/half.h": ("cpu/vector.h",),
    "cpu/math.h": ("cpu/float.h",),
    "ops/integer.h": ("cpu/vector.h",),
    "ops/divisors.h": ("ops/integer.h", "cpu/division.h"),
    "ops/float.h": ("cpu/float.h",),
    "ops/half.h": ("cpu/vector.h",),
    "ops/remainder.h": ("cpu/math.h",),
    "ops/exp.h": ("ops/polynomial.h",),
    "ops/log.h": ("ops/polynomial.h",),
    "ops/polynomial.h": ("cpu/math.h",),
    "ops/sigmoids.h": ("ops/polynomial.h",),
    "ops/power.h": ("ops/exp.h",),
    "ops/logaddexp.h": ("ops/exp.h", "ops/log.h"),
    "ops/logistic.h": ("ops/exp.h", "ops/log.h"),
    "ops/normal.h": ("ops/exp.h", "ops/log.h"),
    "ops/gamma.h": ("ops/log.h",),
    "ops/gamma_family.h": ("ops/gamma.h", "ops/power.h"),
    "ops/trigonometry.h": ("ops/polynomial.h",),
    "ops/roots.h": ("ops/exp.h", "ops/log.h"),
    "ops/library.h": ("ops/normal.h", "ops/trigonometry.h"),
    "ops/complex.h": ("cpu/complex.h",),
    "ops/complex_math.h": ("ops/complex.h",),
    "ops/complex_power.h": ("ops/complex_math.h",),
    "ops/complex_trigonometry.h": ("ops/complex_math.h",),
    "ops/pairs.h": ("ops/power.h", "ops/trigonometry.h"),
}
_NEEDS_FOR_PARTS = {
    "cpu/bool.h": ("cpu/shuffle.h",),
    "ops/half.h": ("cpu/half.h", "cpu/float.h"),
    "cpu/complex.h": ("cpu/shuffle.h",),
    "ops/complex.h": ("cpu/float.h",),
    "ops/complex_math.h": ("ops/exp.h", "ops/log.h", "ops/trigonometry.h", "ops/roots.h", "ops/library.h"),
    "ops/complex_power.h": ("ops/pairs.h",),
    "ops/complex_trigonometry.h": ("ops/pairs.h",),
}

# Rows that are another row, on some kinds of dtype.
_SYNONYMS = {
    "fabs": ("f", "absolute"),
    "deg2rad": ("f", "radians"),
    "rad2deg": ("f", "degrees"),
    "float_power": ("fc", "power"),
    "add": ("b", "bitwise_or"),
    "multiply": ("b", "bitwise_and"),
    "maximum": ("b", "bitwise_or"),
    "minimum": ("b", "bitwise_and"),
    "fmax": ("biu", "maximum"),
    "fmin": ("biu", "minimum"),
}

# Rows that change nothing, on some kinds of dtype.
_UNCHANGED = {"copy": "biufc", "positive": "biufc", "conjugate": "biuf", "real": "biuf", "absolute": "bu"}
_UNCHANGED |= dict.fromkeys(("floor", "ceil", "trunc", "rint"), "biu")

_BOOL_COMPARISONS = {
    "equal": "~({0} ^ {1})",
    "not_equal": "{0} ^ {1}",
    "less": "~{0} & {1}",
    "less_equal": "~{0} | {1}",
    "greater": "{0} & ~{1}",
    "greater_equal": "{0} | ~{1}",
}


def element_name(dtype: DType) -> str:
    """The C type of one element in memory."""
    return "bool8" if dtype == BOOL else _stem(dtype)


def type_name(dtype: DType, lanes: int) -> str:
    """The C type of a vector."""
    return f"{_stem(dtype)}x{lanes}"


def spell(op: str, operand_dtypes: Sequence[DType], result_dtype: DType, lanes: int, operands: Sequence[str]) -> str:
    """A C expression for a row of the op table. Each operand is a name, since it may appear twice."""
    return _pattern(op, tuple(operand_dtypes), result_dtype, lanes).text.format(*operands)


def prelude(uses: Iterable[Use], instead: Mapping[str, str] | None = None) -> tuple[str, ...]:
    """The blocks of preprocessor lines that these ops and primitives need. Each follows those that it needs.

    `instead` has the headers that another target puts in the place of the processor's.
    """
    ordered = sorted(uses, key=lambda use: (use[0], [dtype.str for dtype in use[1]], use[2].str, use[3]))
    blocks = (_block(each, use[3], (instead or {}).get(each.header)) for use in ordered for each in _instances(use))
    return tuple(dict.fromkeys(blocks))


def _stem(dtype: DType) -> str:
    return "bool" if dtype == BOOL else f"{dtype.kind}{8 * dtype.itemsize}"


def _family(dtype: DType) -> str:
    return "half" if dtype == F16 else {"b": "bool", "f": "float", "c": "complex"}.get(dtype.kind, "integer")


def _part(dtype: DType) -> DType:
    """The real dtype through which this one's functions are written."""
    return {"bool": U8, "half": F32, "complex": F32 if dtype.itemsize == 8 else F64}.get(_family(dtype), dtype)


@cache
def _instances(use: Use) -> tuple[HeaderInstance, ...]:
    name, operand_dtypes, result_dtype, _ = use
    if name in OPS:
        wanted = _pattern(*use).instances
    else:
        dtypes = (*operand_dtypes, result_dtype)
        wanted = tuple(
            HeaderInstance(header, dtype) for dtype in dtypes if (header := _HEADERS[_family(dtype)].get(name))
        )
    return HeaderInstance("cpu/lanes.h", BOOL), *(needed for instance in wanted for needed in _closure(instance))


def _closure(instance: HeaderInstance) -> list[HeaderInstance]:
    header, dtype, source = instance
    needs = [HeaderInstance(needed, dtype) for needed in _NEEDS.get(header, ())]
    needs += [HeaderInstance(needed, _part(dtype)) for needed in _NEEDS_FOR_PARTS.get(header, ())]
    if header in _ANY_TYPE:
        needs.append(HeaderInstance(_HEADERS[_family(dtype)]["load_strided"], dtype))
    if source is not None and source.kind == "f":
        needs += [HeaderInstance("cpu/vector.h", dtype), HeaderInstance("cpu/vector.h", source)]
    return [*(indirect for needed in needs for indirect in _closure(needed)), instance]


@cache
def _block(instance: HeaderInstance, lanes: int, header: str | None) -> str:
    source = "" if instance.source is None else f"#define SOURCE {_stem(instance.source)}\n"
    return f'{source}#define TYPE {_stem(instance.dtype)}\n#define W {lanes}\n#include "{header or instance.header}"'


@cache
def _pattern(op: str, operand_dtypes: tuple[DType, ...], result_dtype: DType, lanes: int) -> Expression:
    operands = [Expression(f"{{{number}}}", dtype) for number, dtype in enumerate(operand_dtypes)]
    return _Speller(lanes).apply(op, operands, result_dtype)


def _compose(text: str, dtype: DType, operands: Sequence[Expression], *instances: HeaderInstance) -> Expression:
    """`text`, with the operands in place of {0}, {1} and so on."""
    inherited = (instance for operand in operands for instance in operand.instances)
    return Expression(text.format(*(operand.text for operand in operands)), dtype, (*inherited, *instances))


class _Speller(NamedTuple):
    lanes: int

    def apply(self, op: str, operands: list[Expression], result: DType) -> Expression:
        first, last = operands[0], operands[-1]
        dtype, kind = first.dtype, first.dtype.kind
        row = OPS[op]
        if op == "cast":
            return self.cast(first, result)
        if op == "where":
            return self.call("select", result, result, self.cast(first, BOOL), *operands[1:])
        if kind in _UNCHANGED.get(op, ""):
            return first
        if op in _SYNONYMS and kind in _SYNONYMS[op][0]:
            return self.apply(_SYNONYMS[op][1], operands, result)
        if op.startswith("logical_"):
            operands, dtype, kind = [self.cast(operand, BOOL) for operand in operands], BOOL, "b"
        if dtype == F16 and op not in ("nextafter", "spacing"):
            widened = [self.cast(operand, F32) for operand in operands]
            return self.cast(self.apply(op, widened, F32 if result == F16 else result), result)
        if kind in row.infix_kinds:
            return _compose(f"{{0}} {row.infix} {{1}}" if row.arity == 2 else f"{row.infix}{{0}}", result, operands)

        match op:
            case "square":
                return self.apply("multiply", [first, first], result)
            case "real" | "imag" if kind == "c":
                return _compose(f"{{0}}.{op[:2]}", result, operands)
            case "imag":
                return self.constant(0, result)
            case "complex":
                return self.call(op, result, result, *operands)
            case "clip" if kind == "b":
                return _compose("({0} | {1}) & {2}", BOOL, operands)
            case "clip" if kind != "c":
                return self.apply("minimum", [last, self.apply("maximum", [operands[1], first], result)], result)
            case "isnan" | "isinf" | "isfinite" if kind in "biu":
                return self.constant(int(op == "isfinite"), BOOL)
            case "bitwise_count" | "frexp_exponent":
                return self.cast(self.call(op, dtype, dtype, first), result)
            case "ldexp":
                return self.call(op, dtype, result, first, self.cast(last, dtype))
            case _ if kind == "b":
                return _compose(_BOOL_COMPARISONS[op], BOOL, operands)
            case _ if dtype != last.dtype:  # a comparison of int64 with uint64
                step = 1 if kind == "i" else -1
                order = self.call("order", I64, I64, *operands[::step])
                return self.call(op, I64, BOOL, *[order, self.constant(0, I64)][::step])
        return self.call(op, dtype, result, *operands)

    def cast(self, value: Expression, target: DType) -> Expression:
        source = value.dtype
        if source == target:
            return value
        if target.kind == "c":
            parts = (
                self.apply(op, [value], _part(source) if source.kind == "c" else source) for op in ("real", "imag")
            )
            return self.call("complex", target, target, *(self.cast(part, _part(target)) for part in parts))
        if source.kind == "c":
            if target == BOOL:
                return self.call("is_nonzero", source, BOOL, value)
            return self.cast(self.apply("real", [value], _part(source)), target)
        if source == BOOL:
            return self.call("select", target, target, value, self.constant(1, target), self.constant(0, target))
        if (step := _step_between(source, target)) is not None:
            return self.cast(self.cast(value, step), target)
        if target == BOOL:
            return self.call("not_equal", source, BOOL, value, self.constant(0, source))
        instance = (
            HeaderInstance("cpu/half.h", F32)
            if F16 in (source, target)
            else HeaderInstance("cpu/cast.h", target, source)
        )
        return _compose(f"{type_name(target, self.lanes)}_from_{_stem(source)}({{0}})", target, [value], instance)

    def constant(self, number: int, dtype: DType) -> Expression:
        literal = hex(np.float16(number).view(np.uint16)) if dtype == F16 else str(number)
        return self.call("splat", dtype, dtype, Expression(literal, dtype))

    def call(self, name: str, dtype: DType, result: DType, *operands: Expression) -> Expression:
        """The function `name` of the template instance for `dtype`."""
        arguments = ", ".join(f"{{{number}}}" for number in range(len(operands)))
        instance = HeaderInstance(_HEADERS[_family(dtype)][name], dtype)
        return _compose(f"{name}_{type_name(dtype, self.lanes)}({arguments})", result, operands, instance)


def _step_between(source: DType, target: DType) -> DType | None:
    """The dtype that a real cast passes through, where no one function does it."""
    if (source == F16 and target != F32) or (target == F16 and source not in (F32, F64)):
        return F32
    is_narrow_integer = [dtype.kind in "iu" and dtype.itemsize < 4 for dtype in (source, target)]
    return I32 if any(is_narrow_integer) and "f" in (source.kind, target.kind) else None
