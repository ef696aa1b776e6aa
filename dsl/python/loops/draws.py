"""Random numbers in a loop. They come from NumPy's own C functions on the generator's own state, so from its stream."""

from __future__ import annotations

import ctypes
from collections.abc import Callable
from functools import cache, partial
from inspect import Parameter, Signature
from typing import Any, NamedTuple

import numpy as np

from ....backends.cpu.native import address_of, open_library
from ....backends.cpu.routines import Kind, WordForm
from ....kernels.ir.graph import BOOL, INDEX, Constant, Node, cast, length_value
from ....kernels.ir.lengths import Integer
from ....kernels.loops.routine import ForeignCall, SetVariable, Variable
from ...array.arrays import Traced
from ...array.routing import route
from ...array.symbols import Exit, NotCompiled, Symbol, real
from ...tape.recorder import Ref
from ..draws import method_name
from ..objects import Bound, Instance, opened, read
from .integers import DOUBLE, python_integer, python_number
from .numbers import apply, test
from .walker import BodyWalker

MANY = 10_000  # uniform numbers; a kernel that draws so many in its lanes makes up for CPython's part of a step
REQUIRED = Parameter.empty
_UNSIGNED = np.dtype(np.uint64)


class Distribution(NamedTuple):
    """`random_` and the name of its C function, and each parameter's default and the range that NumPy takes."""

    function: str
    parameters: dict[str, tuple[Any, float, float]]
    gives: type = float


_ANY, _POSITIVE, _SCALE = (-1e308, 1e308), (5e-324, 1e308), (1.0, 5e-324, 1e308)
_LOCATED = {"loc": (0.0, *_ANY), "scale": _SCALE}
_SHARED = {  # by both kinds of generator
    "random": Distribution("standard_uniform", {}),
    "laplace": Distribution("laplace", _LOCATED),
    "gumbel": Distribution("gumbel", _LOCATED),
    "logistic": Distribution("logistic", _LOCATED),
    "poisson": Distribution("poisson", {"lam": (1.0, 0.0, 1e18)}, int),
}
_MODERN = _SHARED | {
    "standard_normal": Distribution("standard_normal", {}),
    "standard_exponential": Distribution("standard_exponential", {}),
    "standard_cauchy": Distribution("standard_cauchy", {}),
    "normal": Distribution("normal", _LOCATED),
    "lognormal": Distribution("lognormal", {"mean": (0.0, *_ANY), "sigma": _SCALE}),
    "exponential": Distribution("exponential", {"scale": _SCALE}),
    "rayleigh": Distribution("rayleigh", {"scale": _SCALE}),
    "gamma": Distribution("gamma", {"shape": (REQUIRED, *_POSITIVE), "scale": _SCALE}),
    "standard_gamma": Distribution("standard_gamma", {"shape": (REQUIRED, *_POSITIVE)}),
    "beta": Distribution("beta", {"a": (REQUIRED, *_POSITIVE), "b": (REQUIRED, *_POSITIVE)}),
    "chisquare": Distribution("chisquare", {"df": (REQUIRED, *_POSITIVE)}),
    "standard_t": Distribution("standard_t", {"df": (REQUIRED, *_POSITIVE)}),
    "weibull": Distribution("weibull", {"a": (REQUIRED, *_POSITIVE)}),
    "pareto": Distribution("pareto", {"a": (REQUIRED, *_POSITIVE)}),
    "geometric": Distribution("geometric", {"p": (REQUIRED, 5e-324, 1.0)}, int),
}


class Draw(Symbol):
    """One number, whose parameters have been checked. Helpers call it."""

    def __init__(self, take: Callable[[], Any]) -> None:
        self.take = take


class Draws:
    def __init__(self, machine: BodyWalker) -> None:
        self.machine = machine
        self.locks: dict[int, Ref] = {}

    def rule_for(self, callee: Any) -> Callable[..., Any] | None:
        if type(callee) is Draw:
            return callee.take
        owner: Any = opened(callee.owner) if type(callee) is Bound else None
        if type(owner) is not Instance or not (name := method_name(self.machine, opened(callee.function), owner)):
            return None
        assert owner.ref is not None
        source = Source(self, owner.ref)
        if name in (_SHARED if source.is_legacy else _MODERN):
            return partial(source.draw, _MODERN[name])
        return getattr(source, name if name in ("uniform", "choice") else f"{owner.kind.__name__}_{name}".lower(), None)


class Source:
    """One generator. The methods with its class's name in theirs are that class's."""

    def __init__(self, draws: Draws, ref: Ref) -> None:
        self.draws, self.machine, self.ref = draws, draws.machine, ref
        self.trace, self.arithmetic = self.machine.trace, self.machine.body.arithmetic
        self.is_legacy = type(ref.value) is np.random.RandomState

    def call(self, function: str, dtype: np.dtype[Any], *arguments: Node) -> Node:
        machine, trace = self.machine, self.trace
        bits = read(machine, getattr, self.ref, "_bit_generator").ref
        lock = read(machine, getattr, bits, "lock").ref
        machine.tape.check_same(lock, self.draws.locks.setdefault(id(lock.value), lock))
        (state,) = trace.take(
            read(machine, getattr, bits, "capsule").ref, WordForm(Kind.CAPSULE, INDEX), Variable(INDEX)
        )
        address = trace.parameter(machine.tape.constant(_address(function)))
        trace.effect(SetVariable(result := Variable(dtype), ForeignCall(dtype, address, state, *arguments)))
        return result

    def checked(self, number: Any, low: float, high: float) -> Node:
        number = opened(number)
        if type(number) is Traced and number.shape:
            raise NotCompiled("a draw with an array of parameters")
        node = self.arithmetic.real(number)
        if type(node) is Constant:
            self.trace.bail(Constant(not low <= node.value <= high, BOOL))
        else:
            self.trace.bail(
                test(
                    "logical_not", test("logical_and", test("greater_equal", node, low), test("less_equal", node, high))
                )
            )
        return node

    def some(self, size: Any, kind: type, take: Callable[[], Any], is_uniform: bool = False) -> Any:
        if opened(size) is None:
            return take()
        array = route(np.empty, (size, kind), {})
        is_fusible = is_uniform and not self.is_legacy and type(self.ref.value.bit_generator) is np.random.PCG64
        if is_fusible and not (self.trace.varies(array.size) or self.trace.takes_large_arrays) and array.size >= MANY:
            raise Exit("a large draw")
        self.machine.helper(_fill, array.reshape(-1), Draw(take))
        return array

    def draw(self, distribution: Distribution, /, *args: Any, **kwargs: Any) -> Any:
        function, parameters, kind = distribution
        named = [Parameter(name, Parameter.POSITIONAL_OR_KEYWORD, default=each[0]) for name, each in parameters.items()]
        try:
            given = Signature([*named, Parameter("size", Parameter.POSITIONAL_OR_KEYWORD, default=None)]).bind(
                *args, **kwargs
            )
        except TypeError:
            raise NotCompiled(f"a draw from {function} with these arguments") from None
        given.apply_defaults()
        *values, size = given.arguments.values()
        nodes = [self.checked(value, *limits[1:]) for value, limits in zip(values, parameters.values(), strict=True)]
        dtype, is_uniform = np.dtype(kind), distribution is _SHARED["random"]
        return self.some(size, kind, lambda: python_number(kind, self.call(function, dtype, *nodes)), is_uniform)

    def uniform(self, low: Any = 0.0, high: Any = 1.0, size: Any = None) -> Any:
        start = self.checked(low, *_ANY)
        width = self.checked(python_number(float, apply("subtract", self.checked(high, *_ANY), start)), 0, 1e308)
        return self.some(size, float, lambda: python_number(float, self.call("uniform", DOUBLE, start, width)), True)

    def below(self, low: Integer, high: Integer) -> Callable[[], Integer]:
        """The two kinds of generator keep a number within its bounds by different methods."""
        self.trace.require(high - 1 - low)
        top = self.arithmetic.checked("sub", high - 1, low)
        mask = span = cast(length_value(top), _UNSIGNED)
        for shift in (1, 2, 4, 8, 16, 32) * self.is_legacy:
            mask = apply("bitwise_or", mask, apply("right_shift", mask, shift))
        arguments = cast(length_value(low), _UNSIGNED), span, mask, Constant(self.is_legacy, BOOL)
        return lambda: self.arithmetic.opaque(self.call("bounded_uint64", INDEX, *arguments), [low], [high - 1])

    def whole(self, low: Any, high: Any, size: Any, is_closed: bool, kind: type) -> Any:
        bounds = [self.arithmetic.length(opened(each)) for each in ((0, low) if opened(high) is None else (low, high))]
        take = self.below(bounds[0], self.arithmetic.checked("add", bounds[1], int(is_closed)))
        return self.some(size, int, lambda: self.machine.call(kind, (python_integer(take()),), {}))

    def generator_integers(self, low: Any, high: Any = None, size: Any = None, *, endpoint: Any = False) -> Any:
        return self.whole(low, high, size, bool(real(endpoint)), np.int64)

    def randomstate_randint(self, low: Any, high: Any = None, size: Any = None) -> Any:
        return self.whole(low, high, size, False, int)

    def choice(self, a: Any, size: Any = None, **others: Any) -> Any:
        a = opened(a)
        if others or opened(size) is not None:
            raise NotCompiled("a choice of several items, or by weights")
        if isinstance(a, int | np.integer):
            return self.whole(a, None, None, False, int)
        items = route(np.asarray, (a,), {})
        if items.ndim != 1:
            raise NotCompiled("a choice of rows")
        return items[python_integer(self.below(0, items.shape[0])())]

    def randomstate_random_sample(self, size: Any = None) -> Any:
        return self.draw(_SHARED["random"], size)

    def randomstate_rand(self, *shape: Any) -> Any:
        return self.draw(_SHARED["random"], shape or None)

    def randomstate_randn(self, *shape: Any) -> Any:
        return self.randomstate_standard_normal(shape or None)

    def randomstate_standard_normal(self, size: Any = None) -> Any:
        return self.some(size, float, self.gauss)

    def randomstate_normal(self, loc: Any = 0.0, scale: Any = 1.0, size: Any = None) -> Any:
        middle, width = (
            python_number(float, node) for node in (self.checked(loc, *_ANY), self.checked(scale, *_POSITIVE))
        )
        return self.some(size, float, lambda: middle + width * self.gauss())

    def randomstate_exponential(self, scale: Any = 1.0, size: Any = None) -> Any:
        width = self.checked(scale, *_POSITIVE)

        def take() -> Any:
            rest = apply("subtract", Constant(1, DOUBLE), self.call("standard_uniform", DOUBLE))
            return self.arithmetic.made(float, apply("multiply", width, apply("negative", apply("log", rest))))

        return self.some(size, float, take)

    def gauss(self) -> Any:
        uniform = Draw(lambda: python_number(float, self.call("standard_uniform", DOUBLE)))
        spare = read(self.machine, _spare_gauss, self.ref)
        return self.machine.helper(_polar, uniform, *opened(spare))


def _fill(flat: Any, draw: Any) -> None:
    for k in range(len(flat)):
        flat[k] = draw()


def _polar(uniform: Any, has_spare: Any, spare: Any) -> Any:
    """Marsaglia's polar method, which makes two numbers at a time. NumPy's legacy stream is frozen to it."""
    if has_spare[0]:
        value = spare[0]
        has_spare[0], spare[0] = 0, 0.0
        return float(value)
    while True:
        x, y = 2.0 * uniform() - 1.0, 2.0 * uniform() - 1.0
        square = x * x + y * y
        if square < 1.0 and square != 0.0:
            break
    factor = np.sqrt(-2.0 * np.log(square) / square)
    has_spare[0], spare[0] = 1, factor * x
    return float(factor * y)


@cache
def _address(function: str) -> int:
    return address_of(open_library(np.random._generator.__file__), f"random_{function}")


def _memory_of(state: Any) -> Any:
    return (ctypes.c_char * type(state).__basicsize__).from_address(id(state))


@cache
def _place_of_spare() -> int:
    """A RandomState shows its spare number only in a copy of its whole state, so a marked one is searched for it."""
    probe, mark = np.random.RandomState(0), np.float64(0.123456789)
    probe.set_state((*probe.get_state()[:3], 1, mark))  # type: ignore[arg-type, index]
    return int(_memory_of(probe).raw.index(np.intc(1).tobytes() + bytes(4) + mark.tobytes()))


def _spare_gauss(state: Any) -> tuple[Any, Any]:
    memory, place = _memory_of(state), _place_of_spare()
    return np.frombuffer(memory, np.intc, 1, place), np.frombuffer(memory, np.float64, 1, place + 8)
