"""Python's own features and its standard library, in one region or with CPython's help."""

import contextlib
import dataclasses
import enum
import functools
import heapq
import itertools
import math
import operator
import random
import types
from collections import defaultdict, deque, namedtuple
from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction
from typing import NamedTuple

import numpy as np
import pytest
from numpy import exp, float32, zeros
from numpy.typing import NDArray
from oracle import agree_in_turn, assert_alike, table

import numfuse as nf
from numfuse.dsl.python.sites import PATIENCE

pytestmark = pytest.mark.usefixtures("no_compiler")

GAIN = 2.0
WEIGHTS = np.arange(4.0)
SETTINGS = {"layers": [{"w": np.ones(4), "b": 1.0}], "name": "a"}
NAMES = {"a", "b"}
CALLS = 0
X = np.arange(4.0)
Pair = namedtuple("Pair", "low high")


def helper(x, power=2, *, shift=0.5):
    return (x * GAIN) ** power + shift


@dataclasses.dataclass(frozen=True)
class Vector:
    x: np.ndarray
    y: np.ndarray = 1.0
    tags: list = dataclasses.field(default_factory=list)

    def __add__(self, other):
        return Vector(self.x + other.x, self.y + other.y)

    def __rmul__(self, k):
        return Vector(k * self.x, k * self.y)


@dataclasses.dataclass(slots=True)
class Slotted:
    value: np.ndarray

    def __post_init__(self):
        self.value = self.value * GAIN


class Span(NamedTuple):
    low: np.ndarray
    high: float = 1.0

    def width(self):
        return (self.high - self.low) * GAIN


class Mode(enum.Enum):
    FAST = 1.5
    SLOW = 2.5


class Level(enum.IntEnum):
    LOW = 1
    HIGH = 2


class Permission(enum.Flag):
    READ = 1
    WRITE = 2


class Quantity:
    __array_ufunc__ = None

    def __init__(self, value):
        self.value = value

    def __mul__(self, other):
        return Quantity(self.value * other)

    def __rsub__(self, other):
        return Quantity(other - self.value)

    def __gt__(self, other):
        return self.value > other

    def __iadd__(self, other):
        self.value = self.value + other
        return self


def with_operators(x):
    total = scaled = Quantity(x + 1) * x
    total += x
    total *= x
    return x - total, scaled, x < scaled


def decorated(function):
    @functools.wraps(function)
    def wrapper(*args, **kwargs):
        return function(*args, **kwargs) + 1

    return wrapper


def imports_inside(x):
    from math import pi

    import numpy as onp

    return onp.zeros(4) + x * pi


def with_inner_functions(x):
    total = 0

    def add(term):
        nonlocal total
        total = total + term * GAIN

    for term in (x * k for k in range(3)):
        add(term)
    return total


def pieces(x):
    yield x[:2] * GAIN
    yield x[2:]


def quiet(x):
    with np.errstate(divide="ignore", invalid="ignore"):
        return x / x


def missing_things(x):
    try:
        scale = SETTINGS["scale"]
    except KeyError:
        scale = getattr(np, "no_such_thing", 3.0)
    return x * scale * hasattr(x, "shape") * (not hasattr(x, "mask"))


def annotated(x):
    def inner(y: NDArray[np.float64], k: float | None = None) -> list[np.ndarray]:
        return [y * 2]

    return inner(x)


def extending(x):
    items = alias = [x]
    items += SETTINGS["layers"]
    items *= CALLS + 2
    return len(alias)


def matching(x):
    match SETTINGS:
        case {"layers": [{"b": float(b)}]}:
            return x + b


def described(subject):
    match subject:
        case [] | None | str("none"):
            return 0
        case Span(low, high=1.0) | Vector(y=0.0, x=low):
            return low * 2
        case (first, *rest):
            return first + len(rest)
        case {"w": np.ndarray(ndim=1) as w, **rest}:
            return w + len(rest)
        case Vector(missing=_) | np.ndarray():
            return 1
        case Mode(name="FAST") | int():
            return 2
    return -1


def matching_anything(x):
    subjects = [], None, "none", "ab", Span(x), Span(x, 2.0), Vector(x, 0.0), Vector(x), x, [x, 1], {"w": x, "b": 1}
    return [described(each) for each in (*subjects, {"b": x}, *SETTINGS["layers"], Mode.FAST, Mode.SLOW, CALLS)]


def delegating(x):
    def inner():
        yield from pieces(x)
        return x[::2]

    def outer():
        last = yield from inner()
        yield from (last, last * 2)

    return sum(outer())


def deleting(x):
    items, named, y = [x, x + 1, x + 2, x + 3], {"a": x, "b": x * 2}, x * 3
    del items[0], items[1:2], named["a"], y
    return items, named


@table({
    "dataclasses": lambda x: dataclasses.replace(Vector(x) + 2.0 * Vector(x, x), y=Slotted(x).value),
    "named tuples": lambda x: Pair(x - 1, high=x + 1)._replace(low=x),
    "namespaces": lambda x: types.SimpleNamespace(a=x * 2, b={"c": [x, (x + 1, "d", None)]}),
    "enums": lambda x: (x * Mode.FAST.value, Mode.SLOW),
    "enums that are numbers": lambda x: (x.astype("f4") * Level.HIGH, Level.LOW + x, x[Level.HIGH]),
    "operators between objects and arrays": with_operators,
    "class methods in C": lambda x: (dict.fromkeys("ab", x + 1), sum(itertools.chain.from_iterable([[x], (x, x)]))),
    "dtypes": lambda x: (x.astype(np.dtype("f4")), np.dtype(complex).itemsize, np.dtype(x.dtype).kind),
    "decorators": decorated(helper),
    "partial": functools.partial(helper, shift=WEIGHTS),
    "imported names": lambda x: exp(float32(x)) + zeros(4, float32),
    "imports inside": imports_inside,
    "inner functions": with_inner_functions,
    "generators": lambda x: sum(pieces(x)),
    "itertools": lambda x: functools.reduce(np.add, [x * a * b for a, b in itertools.product((1, 2), repeat=2)]),
    "errstate": quiet,
    "match": matching,
    "every kind of pattern": matching_anything,
    "yield from": delegating,
    "del": deleting,
    "lists extended in place": extending,
    "annotations": annotated,
    "is on types": lambda x: (x.dtype.type is np.float64, type(x) is np.ndarray, type(GAIN) is float),
    "equal types": lambda x: (x.dtype == np.float64, x.dtype == float, x.dtype in (np.float32, int)),
    "isinstance": lambda x: (isinstance(x[0], float), isinstance(GAIN, int | float), isinstance(SETTINGS, dict)),
    "limits": lambda x: x + np.finfo(x.dtype).eps + np.iinfo(np.int8).max + np.result_type(x, GAIN).itemsize,
    "index objects": lambda x: x[np.s_[1:]][:, np.newaxis],
    "ufunc methods": lambda x: np.add.reduce(x) * np.multiply.outer(x, x),
    "unpacked dicts": lambda x: (lambda w, b: x * w + b)(**SETTINGS["layers"][0]),
    "modular powers": lambda x: x * pow(2, int(GAIN), 3) * pow(int(GAIN), 3, 5) * pow(x, 2),
    "contiguity": lambda x: (x.flags.c_contiguous, x[::2].flags["F_CONTIGUOUS"]),
    "jit in jit": lambda x: fast_helper(x, shift=1.0) * 2,
})  # fmt: skip
def test_python_that_is_one_region(function, misses):
    agree_in_turn(function, X)
    assert len([site for site in misses if site is not fast_helper]) == 1


@table({
    "missing things": missing_things,
    "getters": lambda x: operator.attrgetter("x")(Vector(x)) * operator.itemgetter(1)(x),
    "enums by value": lambda x: x * (Mode(1.5) is Mode.FAST) * (Permission.READ in Permission.READ | Permission.WRITE),
    "class methods in C, kept": lambda x: [dict.fromkeys, id(x)][0]("a", x * 2),
    "eval": lambda x: eval("x * GAIN"),
    "sets, queues and indices": lambda x: deque((x * i * ("a" in NAMES) for i, _ in np.ndindex(2, 2)), 2)[0],
})  # fmt: skip
def test_python_that_cpython_helps_with_becomes_warm(function, misses):
    compiled = nf.jit(function, strict=True)
    for k in range(PATIENCE + 2):
        misses.clear()
        assert_alike(compiled(X + k), function(X + k))
    assert misses == []


fast_helper = nf.jit(helper)


def unlocking(x):
    y = x * 2
    y.setflags(write=False)
    y.flags.writeable = True
    y[0] = 5
    y.flags["WRITEABLE"] = False
    with contextlib.suppress(ValueError):
        y[1] = 5
    return y, y.flags.writeable, repr(y.flags)


def with_a_heap(x):
    heap = []
    for value in x * GAIN:
        heapq.heappush(heap, -value)
    return heap[0] * x


def with_a_callback(x):
    from scipy.optimize import brentq

    y = x * GAIN
    return brentq(lambda t: np.sum(y - t), -9, 9) * y


def with_threads(x):
    y = x + 1
    with ThreadPoolExecutor(2) as pool:
        return list(pool.map(lambda k: y * k * GAIN, range(3)))


class Base:
    def force(self):
        return -np.arange(6.0) * GAIN


def with_a_class_inside(x):
    class Inner(Base):
        factor = GAIN

        def force(self):
            return super().force()[:4] * x * self.factor

    return Inner().force()


def with_a_default_dict(x):
    sums = defaultdict(float)
    for k in range(4):
        sums[k % 2] += x[k]
    return dict(sums)


def matching_classes(x):
    match Vector(x * 2):
        case Vector(x=inner):
            return inner + WEIGHTS


def with_sparse(x):
    from scipy import sparse, special

    matrix = sparse.diags(x + 1).tocsr()
    return matrix @ (x * 2) + (x * 3) @ matrix + special.gamma(x + 1) + special.erf(x * 0)


@table({
    "heap": with_a_heap,
    "callback": with_a_callback,
    "threads": with_threads,
    "class inside": with_a_class_inside,
    "defaultdict": with_a_default_dict,
    "match on classes": matching_classes,
    "sparse": with_sparse,
    "named tuple with methods": lambda x: Span(x * 2).width(),
    "seeded generators": lambda x: x + np.random.default_rng(0).random(4) + random.Random(1).random(),
    "fractions": lambda x: x * float(Fraction(1, 4)),
    "dates": lambda x: np.datetime64("2020-01-01") + x.astype("m8[D]"),
    "vectorize": lambda x: np.vectorize(lambda v: math.floor(v * GAIN))(x / 3),
    "apply_along_axis": lambda x: np.apply_along_axis(helper, 0, x + 1),
    "eval and globals": lambda x: eval("b * 2", SETTINGS["layers"][0].copy()) + globals()["WEIGHTS"] * x,
    "bytes": lambda x: bytes(x + 1),
    "is True": lambda x: np.array_equal(x, x) is True,
    "vars": lambda x: vars(Vector(x + 1))["x"] * 2,
    "grids": lambda x: np.r_[x, 1:3, GAIN][:, None] * np.mgrid[0:2, 0:3][1].sum(),
    "polynomials": lambda x: np.poly1d([1, 2])(x * 2) + np.polynomial.Polynomial([1, 2])(x),
    "sets": lambda x: {float(v) for v in x},
    "sequences times a scalar": lambda x: ([1, 2] * x.argmax(), x.argmax() * "#", x.argmax() * SETTINGS["layers"]),
    "comparing with a string": lambda x: x == "auto",
    "flags": unlocking,
})  # fmt: skip
def test_python_that_needs_real_values(function):
    agree_in_turn(function, X, strict=False)


def update_state(state, levels):
    state["u"] = state["u"] * state["k"]
    state["k"] += 1
    state["new"] = [state["u"]]
    state["new"].append(len(state))
    levels[-1], levels[0] = levels[0] + 1, levels[-1]
    return sorted(state), levels[::-1], levels + [1], np.array(levels)  # noqa: RUF005


def test_containers_in_and_out():
    agree_in_turn(update_state, {"u": X, "k": 2}, [1.0, 2.0, 3.0])
    agree_in_turn(lambda v, p, s: (v.x + p.low * s.width(), len(s), v, p), Vector(X), Pair(X, 2), Span(X))
    agree_in_turn(lambda values, rows: np.asarray(values) * np.array(rows, "f4").sum(), [0.5] * 500, [[1, 2]] * 50)
