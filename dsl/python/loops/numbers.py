"""Python's arithmetic on numbers that change from step to step. Where Python would raise, the routine bails out.

So it does where an `int` would outgrow 64 bits, and CPython goes on with a long one.
"""

from __future__ import annotations

import cmath
import math
import operator
from collections.abc import Callable
from functools import partial, reduce
from typing import Any

import numpy as np

from ....kernels.ir.graph import BOOL, INDEX, Constant, DType, Map, Node, cast, length_value
from ....kernels.ir.lengths import Integer, greatest, is_surely, least, proves
from ....kernels.ir.ops import OPS
from ....kernels.loops.bounds import interval
from ...array.arrays import Traced
from ...array.primitives import wrap
from ...array.routing import compile_call, knows
from ...array.symbols import Exit, NotCompiled
from ...operators import COMPARISONS, OPERATORS
from . import sums
from .integers import DOUBLE, Integers, fits, python_integer, python_number
from .writing import compared

COMPLEX: DType = np.dtype(np.complex128)

_OPERATORS = {function: each for each in OPERATORS.values() for function in (each.function, each.in_place)}
_ROWS = {name: name for name in OPS} | {
    f"a{name}": f"arc{name}" for name in ["sin", "cos", "tan", "sinh", "cosh", "tanh", "tan2"]
}
_ROWS |= {"pow": "power", "lgamma": "gammaln"}
_NEVER_FAIL = {"tanh", "erf", "erfc", "atan", "atan2", "asinh", "fabs", "copysign", "degrees", "radians", "cbrt"}
_REAL = {
    *_NEVER_FAIL,
    *[
        "sqrt",
        "exp",
        "exp2",
        "expm1",
        "log",
        "log2",
        "log10",
        "log1p",
        "sin",
        "cos",
        "tan",
        "asin",
        "acos",
        "sinh",
        "cosh",
        "acosh",
        "atanh",
    ],
}
_REAL |= {"pow", "fmod", "hypot", "lgamma", "gamma"}
_TESTS = ("isnan", "isinf", "isfinite")
_ROUNDINGS = {math.floor: "floor", math.ceil: "ceil", math.trunc: "trunc", int: "trunc", round: "rint"}


def kind_of(number: Any) -> type:
    return number.__class__  # type: ignore[no-any-return]


def is_numpy(number: Any) -> bool:
    return isinstance(number, np.generic | np.ndarray)


def apply(op: str, *operands: Any, dtype: DType | None = None) -> Node:
    """A row on nodes and plain numbers, all of the first operand's dtype."""
    like = operands[0].dtype
    return Map(op, dtype or like, *(x if isinstance(x, Node) else Constant(x, like) for x in operands))


def test(op: str, *operands: Any) -> Node:
    return apply(op, *operands, dtype=BOOL)


class Arithmetic(Integers):
    def node(self, number: Any, dtype: DType) -> Node:
        """A number as NumPy converts it to `dtype`."""
        node, kind = self.exact(number), kind_of(number)
        if node.dtype == dtype or is_numpy(number) or dtype == BOOL:
            return cast(node, dtype)
        if kind is complex and dtype.kind != "c":
            raise TypeError("a complex number is no real one")
        if dtype.kind in "fc":
            return cast(cast(node, DOUBLE) if node.dtype.kind in "iu" else node, dtype)
        whole, limits = self.rounded("trunc", number), np.iinfo(dtype)
        self.trace.require(whole - limits.min if limits.min > -(2**63) else 0)
        self.trace.require(limits.max - whole if limits.max < 2**63 - 1 else 0)
        return cast(length_value(whole), dtype)

    def real(self, number: Any) -> Node:
        if isinstance(number, complex | np.complexfloating) or (type(number) is Traced and number.shape):
            raise TypeError("a real number is required")
        node = self.exact(number)
        return Constant(node.value, DOUBLE) if type(node) is Constant else cast(node, DOUBLE)

    def made(self, kind: type, node: Node) -> Any:
        return python_number(kind, self.trace.computed(node))

    def truth(self, operand: Any) -> Node:
        if type(operand) is Traced and operand.shape:
            operand = operand.reshape(())  # raises unless it has one element
        node = self.exact(operand)
        return Constant(bool(node.value), BOOL) if type(node) is Constant else cast(node, BOOL)

    def calculate(self, function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        name, module = getattr(function, "__name__", ""), getattr(function, "__self__", None)
        if function in _OPERATORS and not any(map(is_numpy, args)):
            return self.operate(_OPERATORS[function].stem, *args)
        if function in _OPERATORS or knows(function):
            return compile_call(function, args, kwargs)
        if kwargs:
            raise Exit(name)
        if function in (min, max):
            return reduce(lambda best, x: self.extreme(function, best, x), args[0])
        if function is sum:
            return sums.finished(self, reduce(partial(sums.added, self), args[0], sums.started(args[1])))
        if function is getattr or name == "conjugate":
            return self.part(args[0], args[1] if function is getattr else name)
        if function in _ROUNDINGS and (len(args) == 1 or args[1:] == (None,)):
            return python_integer(self.rounded(_ROUNDINGS[function], args[0]))
        if function is operator.index:
            return python_integer(self.length(args[0]))
        if function in (bool, float):
            return self.made(function, self.truth(args[0]) if function is bool else self.real(args[0]))
        if function is complex and len(args) == 2:
            return self.made(complex, Map("complex", COMPLEX, *map(self.real, args)))
        if function is complex:
            return self.made(complex, cast(self.exact(args[0]), COMPLEX))
        if module is math or module is cmath:
            return self.of_math(name, args) if module is math else self.of_cmath(name, args)
        raise Exit(f"{name} of a number that changes from step to step")

    def part(self, number: Any, name: str) -> Any:
        if kind_of(number) is not complex or name not in ("real", "imag", "conjugate"):
            raise Exit(f"the attribute {name}")
        node = self.node(number, COMPLEX)
        return (
            self.made(complex, apply(name, node)) if name == "conjugate" else self.made(float, Map(name, DOUBLE, node))
        )

    def rounded(self, op: str, number: Any) -> Integer:
        if isinstance(number, int | np.integer | np.bool_):
            return self.of_node(self.exact(number))
        node = self.real(number)
        whole = cast(node if op == "trunc" else apply(op, node), INDEX)  # what is too large gives the lowest
        self.trace.bail(test("greater_equal", cast(apply("add", whole, 2**59), np.dtype(np.uint64)), 2**60))
        return self.opaque(whole, [-(2**59)], [2**59])

    def extreme(self, function: Any, best: Any, other: Any) -> Any:
        """Python's `min` or `max` of two. If their types differ, so does the result's, and the path splits."""
        kind = kind_of(best)
        beats = operator.lt if function is min else operator.gt
        if kind is not kind_of(other) or not issubclass(kind, int | float | np.integer | np.floating):
            return other if beats(other, best) else best
        if kind is int:
            m, n = self.length(best), self.length(other)
            if fits(m, 59) and fits(n, 59):  # otherwise it may be a running extreme, which is left for a reduction
                return python_integer((least if function is min else greatest)(m, n))
        a, b = (self.node(each, np.dtype(kind)) for each in (best, other))
        if a.dtype.kind in "biu":
            node = apply("minimum" if function is min else "maximum", a, b)
        else:
            node = Map("where", a.dtype, test("less" if function is min else "greater", b, a), b, a)
        return wrap(node, scalar=True) if issubclass(kind, np.generic) else self.made(kind, node)

    # Operators

    def operate(self, stem: str, *operands: Any) -> Any:
        kinds = set(map(kind_of, operands))
        if not kinds <= {bool, int, float, complex}:
            raise Exit("an operator on a number and an object")
        if complex in kinds:
            return self.on_complex(stem, *(self.node(each, COMPLEX) for each in operands))
        if kinds == {bool} and stem in ("and", "or", "xor", "eq", "ne"):
            return self.made(bool, apply(_row(stem), *(self.node(each, BOOL) for each in operands)))
        if stem in COMPARISONS and float not in kinds:
            return self.made(bool, self.comparison(_row(stem), *map(self.length, operands)))
        if float not in kinds and stem != "truediv" and (stem != "pow" or self.trace.holds(self.length(operands[1]))):
            return self.on_integers(stem, operands)
        if float not in kinds and stem == "pow":
            self.trace.require(-1 - self.length(operands[1]))
        if stem in COMPARISONS or float not in kinds:  # Python does these exactly
            for integer in (each for each in operands if kind_of(each) is int):
                if self.exact(integer).dtype.kind != "f" and not fits(n := self.length(integer), 53):
                    self.trace.require(2**53 - n)
                    self.trace.require(2**53 + n)
        return self.on_floats(stem, operands)

    def comparison(self, op: str, left: Integer, right: Integer) -> Node:
        if op in ("less", "less_equal", "greater", "greater_equal"):
            gap = (right - left if op.startswith("less") else left - right) - (not op.endswith("equal"))
            if (is_true := proves(gap)) or proves(-1 - gap):
                return Constant(is_true, BOOL)
        elif is_surely(left, right) or proves(left - right - 1) or proves(right - left - 1):
            return Constant(is_surely(left, right) == (op == "equal"), BOOL)
        return compared(op, left, right)

    def on_floats(self, stem: str, operands: tuple[Any, ...]) -> Any:
        nodes = list(map(self.real, operands))
        if stem in COMPARISONS:
            return self.made(bool, test(_row(stem), *nodes))
        if stem in ("truediv", "floordiv", "mod", "divmod"):
            self.refuse_zero(operands[1])
        if stem == "divmod":
            return tuple(self.made(float, apply(op, *nodes)) for op in ("floor_divide", "remainder"))
        if stem not in ("add", "sub", "mul", "truediv", "floordiv", "mod", "neg", "pos", "abs", "pow"):
            raise TypeError("unsupported operand type")
        result = apply(_row(stem), *nodes)
        return self.made(float, self.unless_infinite(result) if stem == "pow" else result)

    def refuse_zero(self, divisor: Any) -> None:
        if kind_of(divisor) is float or self.exact(divisor).dtype.kind == "f":
            node = self.real(divisor)
            self.trace.bail(Constant(node.value == 0, BOOL) if type(node) is Constant else test("equal", node, 0))
        elif not (self.trace.holds((n := self.length(divisor)) - 1) or self.trace.holds(-1 - n)):
            self.trace.bail(compared("equal", n, 0))

    def unless_infinite(self, result: Node) -> Node:
        """Python raises where a function of numbers overflows or is undefined. A NaN goes through."""
        fine = [test("isfinite", self.trace.computed(result))]
        fine += [test("isnan", operand) for operand in result.operands if type(operand) is not Constant]
        self.trace.bail(test("logical_not", reduce(lambda a, b: test("logical_or", a, b), fine)))
        return result

    def on_integers(self, stem: str, operands: tuple[Any, ...]) -> Any:
        a, b = self.length(operands[0]), self.length(operands[-1])
        if stem in ("pos", "neg", "invert", "abs"):
            negated = a if stem == "pos" else self.checked("sub", -1 if stem == "invert" else 0, a)
            return python_integer(greatest(a, negated) if stem == "abs" else negated)
        if stem in ("add", "sub", "mul"):
            return python_integer(self.checked(stem, a, b))
        if stem in ("floordiv", "mod", "divmod"):
            self.refuse_zero(operands[1])
            results = self.divided(a, b, stem)
            return tuple(map(python_integer, results)) if stem == "divmod" else python_integer(results[0])
        if stem == "pow":
            return python_integer(self.power(a, b))
        if stem in ("lshift", "rshift"):
            self.trace.require(b)
        if stem == "lshift":
            return python_integer(self.checked("mul", a, self.power(2, b)))
        if stem not in ("and", "or", "xor", "rshift"):
            raise TypeError("unsupported operand type")
        ranges = [interval(a), interval(b)]
        size = 2 ** max(max(high, ~low).bit_length() for low, high in ranges)
        low, high = (0 if min(ranges)[0] >= 0 else -size), size - 1
        if stem == "and" and max(ranges)[0] >= 0:
            low, high = 0, min(top for bottom, top in ranges if bottom >= 0)
        if stem == "rshift":
            low, high = (min(ranges[0][0], 0) >> max(ranges[1][0], 0), max(ranges[0][1], 0) >> max(ranges[1][0], 0))
        return python_integer(self.opaque(apply(_row(stem), length_value(a), length_value(b)), [low], [high]))

    def checked(self, stem: str, a: Integer, b: Integer) -> Integer:
        exact = a + b if stem == "add" else a - b if stem == "sub" else a * b
        if fits(exact):
            return exact
        left, right = length_value(a), length_value(b)
        result = self.trace.computed(apply(_row(stem), left, right))
        if stem != "mul":
            moved = apply("bitwise_xor", left, result)
            other = apply("bitwise_xor", right, result if stem == "add" else left)
            self.trace.bail(test("less", apply("bitwise_and", moved, other), 0))
        elif type(a) is int or type(b) is int:
            most, n = (2**63 - 1) // abs(a if type(a) is int else b), left if type(b) is int else right
            unsigned = np.dtype(np.uint64)
            self.trace.bail(test("greater", cast(apply("add", n, most), unsigned), 2 * most))
        else:
            estimate = apply("multiply", cast(left, DOUBLE), cast(right, DOUBLE))
            self.trace.bail(test("greater", apply("absolute", estimate), 0.999 * 2**63))
        low, high = interval(exact)
        return self.opaque(result, [max(low, -(2**63))], [min(high, 2**63 - 1)])

    def divided(self, a: Integer, b: Integer, stem: str) -> list[Integer]:
        is_positive = self.trace.holds(b - 1)
        if is_positive and not self.trace.varies(b) and fits(a, 61) and (type(b) is int or stem == "floordiv"):
            quotient, remainder = divmod(a, b)
            return [remainder] if stem == "mod" else [quotient, remainder]
        if not is_positive:
            self.trace.require(a + 2**63 - 1)  # the one quotient that overflows
        (low, high), nodes = interval(a), (length_value(a), length_value(b))
        size, found = max(abs(low), abs(high)), list[Integer]()
        if stem != "mod":
            bounds = (min(low, 0), max(high, 0)) if is_positive else (-size, min(size, 2**63 - 1))
            found.append(self.opaque(apply("floor_divide", *nodes), [bounds[0]], [bounds[1]]))
        if stem != "floordiv":
            found.append(self.opaque(apply("remainder", *nodes), [0] * is_positive, [b - 1] * is_positive))
        return found

    def power(self, base: Integer, exponent: Integer) -> Integer:
        if type(exponent) is int and exponent <= 8:
            return reduce(lambda total, _: self.checked("mul", total, base), range(exponent), 1)
        if type(base) is type(exponent) is int:
            return base**exponent  # type: ignore[no-any-return]
        nodes = length_value(base), length_value(exponent)
        if is_surely(base, 2):
            self.trace.require(62 - exponent)
            return self.opaque(
                apply("left_shift", length_value(1), nodes[1]), [1], [2 ** min(interval(exponent)[1], 62)]
            )
        estimate = apply("power", *(cast(node, DOUBLE) for node in nodes))
        self.trace.bail(test("greater", apply("absolute", estimate), 0.999 * 2**63))
        return self.opaque(apply("power", *nodes), [], [])

    def on_complex(self, stem: str, *nodes: Node) -> Any:
        if stem in ("eq", "ne"):
            return self.made(bool, test(_row(stem), *nodes))
        if stem in ("add", "sub", "neg", "pos"):
            return self.made(complex, apply(_row(stem), *nodes))
        if stem == "abs":
            size = apply("hypot", *(Map(part, DOUBLE, nodes[0]) for part in ("real", "imag")))
            return self.made(float, self.unless_infinite(size))
        if stem == "mul":
            return self.made(complex, _product(*nodes))
        if stem == "truediv":
            self.trace.bail(test("equal", nodes[1], 0))
            return self.made(complex, apply("divide", *nodes))
        if stem != "pow":
            raise TypeError("unsupported operand type")
        base, exponent = nodes
        while type(exponent) is Map and exponent.op == "cast":
            exponent = exponent.operands[0]
        count = int(exponent.value) if type(exponent) is Constant and exponent.value in (2, 3, 4) else 0
        square = _product(base, base)
        result = {2: square, 3: _product(base, square), 4: _product(square, square)}.get(count) or apply(
            "power", *nodes
        )
        self.trace.bail(test("logical_not", test("isfinite", result)))
        return self.made(complex, result)

    # The modules

    def of_math(self, name: str, args: tuple[Any, ...]) -> Any:
        if name == "gcd" and len(args) == 2:
            a, b = (self.checked("sub", 0, self.length(each)) for each in args)
            return python_integer(self.opaque(apply("gcd", length_value(a), length_value(b)), [0], []))
        nodes = list(map(self.real, args))
        if name in _TESTS:
            return self.made(bool, test(name, *nodes))
        if name == "log" and len(args) == 2:
            return self.operate("truediv", *(self.of_math(name, (each,)) for each in args))
        if name == "hypot" and len(args) > 2:
            return reduce(lambda total, x: self.of_math(name, (total, x)), args)
        if name not in _REAL and name not in OPS:
            raise NotCompiled(f"math.{name}")
        if name not in _REAL or len(nodes) != OPS[_ROWS[name]].arity:
            raise Exit(f"math.{name}")
        result = apply(_ROWS[name], *nodes)
        if name == "sqrt" and not _is_never_negative(nodes[0]):
            self.trace.bail(test("less", nodes[0], 0))
        return self.made(float, result if name in _NEVER_FAIL or name == "sqrt" else self.unless_infinite(result))

    def of_cmath(self, name: str, args: tuple[Any, ...]) -> Any:
        (node,) = (cast(self.exact(each), COMPLEX) for each in args)
        if name in _TESTS:
            return self.made(bool, test(name, node))
        if name == "phase":
            return self.made(float, apply("arctan2", *(Map(part, DOUBLE, node) for part in ("imag", "real"))))
        if name not in _REAL:
            raise Exit(f"cmath.{name}")
        return self.made(complex, self.unless_infinite(apply(_ROWS[name], node)))


def _is_never_negative(node: Node) -> bool:
    if type(node) is not Map:
        return type(node) is Constant and node.value >= 0
    first, last = node.operands[0], node.operands[-1]
    is_square = (node.op == "multiply" and first is last) or (node.op == "power" and last is Constant(2, last.dtype))
    if first.dtype.kind == "f" and (is_square or node.op in ("square", "absolute", "fabs", "exp", "sqrt", "hypot")):
        return True
    return (
        first.dtype.kind == "f"
        and node.op in ("add", "multiply", "cast")
        and all(map(_is_never_negative, node.operands))
    )


def _row(stem: str) -> str:
    return OPERATORS[stem].ufunc.__name__


def _product(left: Node, right: Node) -> Node:
    """Python rounds each real product, where NumPy fuses two of them."""
    a, b, c, d = (Map(part, DOUBLE, node) for node in (left, right) for part in ("real", "imag"))
    real = apply("subtract", apply("multiply", a, c), apply("multiply", b, d))
    return Map("complex", COMPLEX, real, apply("add", apply("multiply", a, d), apply("multiply", b, c)))
