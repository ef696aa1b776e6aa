"""Hypothesis strategies for NumPy programs: those whose every result is promised exactly, and those that share a value.

A program is Python source, so a failure can be pasted into a test. An exact one is run on NumPy as it grows, a line at
a time, which tells each rule what its operands hold. It adds floats up only while the sum is exact in any order.
"""

import warnings
from dataclasses import dataclass
from math import prod

import numpy as np
from hypothesis import strategies as st
from oracle import ERRORS, LAYOUTS, sample
from scipy import signal, special

import numfuse as nf
from numfuse.backends.cpu import system

DTYPES = ["f8", "f4", "i8", "f8", "f4", "i4", "?", "u1", "i1", "i2", "u2", "u4", "u8", "f2", "c8", "c16"]
SHORT, ODD, LONG = [3, 2, 4, 5, 1, 8], [7, 17, 3, 16, 33, 67], [257, 515, 4099, 70_001, 300_007]
RESHAPES = ["{0}.reshape({0}.shape[::-1])", "{0}.reshape(-1, {0}.shape[-1])", "{0}.reshape(len({0}), -1)"]
LARGEST = 1_500_000  # elements in any one array


def blend(a, b):
    return a + b, np.maximum(a, b), (a != b).sum()


def centred(a):
    return blend(a, a.max(-1, keepdims=True))[0]


def _namespace(compiled):
    a, b = nf.args("a", "b")
    spec = nf.kernel(blend(a, b)) if compiled else blend
    nested = nf.jit if compiled else lambda function: function
    libraries = {"np": np, "signal": signal, "special": special, "rng": np.random.default_rng(0)}
    return libraries | {"spec": spec, "blend": nested(blend), "centred": nested(centred), "digits": digits}


@dataclass
class Program:
    arguments: list
    lines: list
    ulps: int

    def __repr__(self):
        return f"\n{self.source}\n# arguments: sample(*kind) for kind in {self.arguments}\n"

    @property
    def source(self):
        names = ", ".join(f"v{k}" for k in range(len(self.arguments)))
        return "\n    ".join([f"def program({names}):", *self.lines])

    def function(self, compiled):
        namespace = _namespace(compiled)
        exec(self.source, namespace)
        return namespace["program"]

    def make(self):
        return [sample(*kind) for kind in self.arguments]


class Unfit(Exception):
    """The rule does not suit the values at hand."""


def need(condition):
    if not condition:
        raise Unfit


def bulk(*shapes):
    """The most elements that can come of these axes: folding an empty one away leaves the others."""
    return prod(max(length, 1) for shape in shapes for length in shape)


def magnitude(x):
    """An array's absolute values, or infinity where it holds anything but whole numbers."""
    x = np.asarray(x).astype("c16" if x.dtype.kind == "c" else "f8")
    return np.where(np.round(x) == x, abs(x.real) + abs(x.imag), np.inf)


def is_exact(bound, *arrays):
    """Whether `bound()`, which caps every partial result, fits the arrays' common dtype with room to reorder."""
    dtype = np.result_type(*arrays)
    return dtype.kind in "biu" or np.max(bound(), initial=0) <= 2.0 ** min(np.finfo(dtype).nmant - 2, 40)


class Writer:
    """Each rule gives an expression for a new value, or a statement that writes."""

    def __init__(self, draw, values):
        self.draw, self.values = draw, values

    def pick(self, *choices):
        need(choices)
        return self.draw(st.sampled_from(choices))

    def integer(self, low, high):
        need(low <= high)
        return self.draw(st.integers(low, high))

    def operand(self, suits=lambda x: True):
        """A name and its value. Recent values are likelier, which makes chains."""
        names = [name for name, x in reversed(self.values.items()) if suits(x)]
        name = self.pick(*names[:1] * 2, *names[:3], *names)
        return name, self.values[name]

    def array(self, ndim=1):
        return self.operand(lambda x: x.ndim >= ndim)

    def variants(self):
        for name, x in reversed(self.values.items()):
            yield from [(name, x), (f"{name}.T", x.T), (f"{name}[..., None]", x[..., None])]

    def partner(self, shape, into=False):
        """An operand that broadcasts with `shape`, or `into` it."""

        def suits(x):
            if any(1 not in pair and pair[0] != pair[1] for pair in zip(x.shape[::-1], shape[::-1], strict=False)):
                return False
            joint = np.broadcast_shapes(x.shape, shape)
            return joint == shape if into else bulk(joint) <= LARGEST

        forms = {text: x for text, x in self.variants() if suits(x)}
        text = self.pick(*forms)
        return text, forms[text]

    def axis(self, x):
        return self.integer(-x.ndim, x.ndim - 1)

    def key(self, a, x):
        def part(axis, n):
            half = f"{a}.shape[{axis}] // 2"
            ends = ["1:", ":-1", "::-1", "::2", "1:-1", "2::3", "-2::-2", f":{half}"]
            return self.pick(":", *ends, *([half, "-1"] if n else []))

        return ", ".join(part(*pair) for pair in enumerate(x.shape))

    def unary(self):
        a, x = self.operand()
        forms = ["-{}", "{} + 1", "{} * 2", "{} > 0", "{} == 1", "~{}", "{}.real", "{}.imag", "{}.conj()", "{}.copy()"]
        if x.dtype.kind != "c":
            forms += ["abs({})", "{} / 4", "{} * 0.1", "{} % 3", "{} // 2", "{} ** 2", "np.sqrt(abs({}))"]
            forms += ["np.sign({})", "np.floor({})", "np.clip({}, 1, 2)", "{} << 1", "np.isnan({})"]
        return self.pick(*forms).format(a)

    def random(self):
        a, _ = self.array()
        forms = ["rng.random({0}.shape)", "rng.random({0}.shape[::-1], 'f4').T", "rng.uniform(-1, 2, {0}.shape[-1])"]
        return self.pick("{1}", "{0} + {1}", "np.where({1} < 0.5, {0}, 1)").format(a, self.pick(*forms).format(a))

    def cast(self):
        (a, x), dtype = self.operand(), np.dtype(self.pick(*DTYPES))
        need(x.dtype.kind != "c" or dtype.kind in "bc")
        need(x.dtype.kind != "f" or dtype.kind not in "iu" or np.all((abs(x) < 127) & ((x >= 0) | (dtype.kind == "i"))))
        return f"{a}.astype('{dtype}')"

    def binary(self):
        a, x = self.operand()
        b, y = self.partner(x.shape)
        forms = ["{0} + {1}", "{0} - {1}", "{0} != {1}", "np.where({0} == 1, {0}, {1})", "np.logical_or({0}, {1})"]
        if np.result_type(x, y).kind != "c":
            forms += ["{0} * {1}", "{0} < {1}", "np.maximum({0}, {1})", "np.fmin({0}, {1})", "{0} / (abs({1}) + 1)"]
            forms += ["{0} % {1}", "{0} ^ {1}", "{0} & {1}"]
        elif is_exact(lambda: magnitude(x) * magnitude(y), x, y):
            forms += ["{0} * {1}"]
        return self.pick(*forms).format(a, b)

    def view(self):
        a, x = self.array()
        form = self.pick("slice", "slice", "T", "transpose", "new", "reshape", "window", "diagonal", "broadcast")
        if form == "slice":
            return f"{a}[{self.key(a, x)}]"
        if form == "transpose":
            return f"{a}.transpose({self.draw(st.permutations(range(x.ndim)))})"
        if form == "reshape":
            return self.pick("{0}.reshape(-1)", *RESHAPES).format(a)
        need(x.ndim < 4)
        return {
            "T": f"{a}.T",
            "new": f"np.expand_dims({a}, {self.axis(x)})",
            "window": f"np.lib.stride_tricks.sliding_window_view({a}, 2, {self.axis(x)})",
            "diagonal": f"np.diagonal({a}, 1)",
            "broadcast": f"np.broadcast_to({a}, (2, *{a}.shape))",
        }[form]

    def reduction(self):
        a, x = self.array()
        name = self.pick("sum", "max", "sum", "min", "argmax", "argmin", "any", "all", "prod", "mean", "count_nonzero")
        axes = [self.axis(x), -1, 0, None] + ([] if "arg" in name or x.ndim < 3 else [(0, 2), (1, 2), (0, 1)])
        axis = self.pick(*axes)
        self.need_exact_fold(name, x, axis)
        text = f"np.{name}({a}, {axis}, keepdims={self.pick(False, True)})"
        return f"np.intp({text})" if name == "count_nonzero" and np.__version__ < "2.3" else text  # it may be an int

    def need_exact_fold(self, name, x, axis):
        if name in ("sum", "cumsum", "mean"):
            summed = np.float64() if name == "mean" and x.dtype.kind in "biu" else x
            need(is_exact(lambda: magnitude(x).sum(axis), summed) and (name != "mean" or x.dtype.kind != "c"))
        if name in ("prod", "cumprod"):
            need(is_exact(lambda: np.maximum(magnitude(x), 1).prod(axis), x))

    def normalised(self):
        a, x = self.array()
        name, axis = self.pick("max", "sum", "min"), self.axis(x)
        self.need_exact_fold(name, x, axis)
        return f"{a} {self.pick('-', '+', '==')} {a}.{name}({axis}, keepdims=True)"

    def scan(self):
        a, x = self.array()
        name = self.pick("cumsum", "maximum.accumulate", "cumsum", "minimum.accumulate", "cumprod", "diff")
        axis = self.axis(x)
        self.need_exact_fold(name, x, axis)
        return f"np.{name}({a}, axis={axis})"

    def filtered(self):
        a, x = self.operand(lambda x: x.ndim and x.size and x.dtype.name in ("float32", "float64", "int32", "bool"))
        axis = self.axis(x)
        need(x.shape[axis] < 600)  # the interpreter takes the steps one by one
        # SciPy's builds for Arm fuse products with sums, which changes no bit only if the products are exact.
        weight = 0.125 if system.architecture() == "aarch64" else 0.3
        resumed = f"signal.lfilter([2.0, 1.0], [2.0, -1.0], {a}, {axis}, {a}.max({axis}, keepdims=True))"
        return self.pick(
            f"signal.lfilter([1, {weight}], [1, -0.5, 0.25], {a}, {axis})",
            f"signal.sosfilt([[1, 2, 1, 1, -0.5, 0.25], [{weight}, 0, 1, 1, 0.5, 0]], {a}, {axis})",
            f"{resumed}[{self.integer(0, 1)}]",
        )

    def product(self):
        a, x = self.array()
        forms = {text: y for text, y in self.variants() if y.ndim and y.shape[max(y.ndim - 2, 0)] == x.shape[-1]}
        b = self.pick(*forms)
        y = forms[b]
        inner = bulk(x.shape[-1:])
        need(bulk(x.shape, y.shape) <= LARGEST * inner * min(inner, 50))
        need(is_exact(lambda: magnitude(x) @ magnitude(y), x, y))
        return self.pick("{} @ {}", "{} @ {}", "np.dot({}, {})").format(a, b)

    def gather(self):
        a, x = self.array()
        axis = self.axis(x) % x.ndim
        n, length = x.shape[axis], f"{a}.shape[{axis}]"
        b, y = self.operand(
            lambda y: y.dtype.kind in "iu" and bulk(x.shape, y.shape) <= LARGEST * n and y.ndim + x.ndim < 6
        )
        need(y.ndim)  # an integer scalar picks a view, which forces
        index = self.pick(f"{b} % {length}", b, f"[0, -1, {length} // 2]", f"np.arange({length})[::-1]")
        return f"{a}[{':, ' * axis}{index}]"

    def indices(self, a, x, axis):
        """An index for one axis, which may name a position twice."""
        b, _ = self.operand(
            lambda y: y.dtype.kind in "iu" and 0 < y.ndim < 6 - x.ndim and bulk(x.shape, y.shape) <= LARGEST
        )
        need(x.shape[axis])
        return f"{':, ' * axis}{b}.astype('i8', order='C') % {a}.shape[{axis}]"

    def scatter(self):
        a, x = self.operand(lambda x: x.ndim and x.flags.writeable)
        key = self.indices(a, x, self.axis(x) % x.ndim)
        picked = eval(f"{a}[{key}]", dict(self.values))
        b, y = self.partner(picked.shape, into=True)
        need(np.can_cast(y.dtype, x.dtype, "same_kind") and not np.shares_memory(x, y))
        forms = [f"{a}[{key}] = {b}.copy()", f"{a}[{key}] += 1", f"{a}[{key}] = 2"]
        if y.dtype == x.dtype and x.dtype.kind != "c":
            forms += [f"np.maximum.at({a}, np.s_[{key}], {b})"]
            if is_exact(lambda: magnitude(x).max() + magnitude(y).max(initial=0) * picked.size, x):
                forms += [f"np.add.at({a}, np.s_[{key}], {b})"] * 3
        return self.pick(*forms)

    def selection(self):
        a, x = self.array()
        b, _ = self.operand(lambda y: y.ndim and y.shape == x.shape[: y.ndim])
        mask, axis = self.pick(f"{b} != 0", f"{b} == 1"), self.axis(x) % x.ndim
        along = f"{':, ' * axis}np.arange({a}.shape[{axis}]) % 3 != 1"
        return self.pick(f"{a}[{mask}]", f"{a}[{mask}]", f"{a}[{along}]", f"np.flatnonzero({mask})")

    def count(self):
        a, x = self.operand(lambda x: x.size and x.ndim and x.dtype.kind in "iuf" and x.dtype != np.float16)
        forms = [f"np.histogram({a}, 5, (-2, 3))[0]", f"np.histogram({a}, [-1, 0, 0.5, 2])[0]"]
        return self.pick(*forms, *[f"np.bincount({a}.ravel().astype('u1') % 7)"] * (x.dtype.kind != "f"))

    def window(self):
        (a, x), (b, y) = (self.operand(lambda x: x.size) for _ in range(2))
        need(x.size * min(y.size, 40) <= 8 * LARGEST)
        need(is_exact(lambda: magnitude(x).max() * magnitude(y).max() * 40, x, y))
        pair = self.draw(st.permutations([f"{a}.ravel()", f"{b}.ravel()[:{self.pick(1, 2, 5, 40)}]"]))
        return f"np.{self.pick('convolve', 'correlate')}({', '.join(pair)}, '{self.pick('full', 'same', 'valid')}')"

    def library(self):
        """Transforms have NumPy's bits. The rest give whole numbers, once they are rounded."""
        a, x = self.operand(lambda x: x.size and x.ndim and x.dtype != np.float16)
        axis = self.axis(x)
        forms = [f"np.fft.fft({a}, axis={axis})", f"np.fft.irfft({a}, 6, {axis})", f"np.fft.rfftn({a}.real)"]
        if x.ndim > 1 and min(x.shape[-2:]) > 2 and magnitude(x).max() < 10:
            corner = f"{a}[..., :3, :3]"
            regular = f"np.tril({corner} * 1.0, -1) + np.eye(3)"
            forms += [f"np.rint(np.linalg.{call})" for call in (f"det({corner} + np.eye(3))", f"inv({regular})")] * 2
            forms += [f"np.rint(np.linalg.solve({regular}, {corner}))"] * 2
            forms += [f"np.rint(np.cov({a}, bias=True) * {a}.shape[1] ** 2)"] * (x.ndim == 2 and max(x.shape) < 99)
        return self.pick(*forms)

    def order(self):
        a, x = self.operand(lambda x: x.ndim and x.size and x.dtype.kind != "c")
        axis = self.axis(x) % x.ndim
        need(x.shape[axis] <= 32 or nf.config.backend != "cuda")
        ranks = f"[{':, ' * axis}{self.pick(':', ':', ':3', '-2:', '::-1', '1::2', '0', '-1')}]"
        forms = [f"np.sort({a}, {axis}){ranks}", f"np.argsort({a}, {axis}, stable=True){ranks}"] * 2
        forms += [f"np.{name}({a}, {axis}, keepdims={self.pick(False, True)})" for name in ("median", "nanmedian")]
        if np.__version__ >= "2.4" or x.dtype.kind != "f" or x.itemsize == 8:  # the rest are left to NumPy
            forms += [f"np.quantile({a}, 0.25, {axis})", f"np.percentile({a}, [5, 60], {axis}, method='lower')"]
        return self.pick(*forms)

    def search(self):
        a, _ = self.operand(lambda x: x.dtype.kind in "biuf")
        table = f"np.arange(-3, {self.pick(2, 30, 400)}) / {self.pick(1, 64)}"
        forms = ["np.searchsorted({1}, {0})", "np.digitize({0}, -({1}))", "np.interp({0}, {1}, ({1}) ** 2)"]
        return self.pick(*forms, "np.isin({0}, [-1, 2, 3])").format(a, table)

    def assembly(self):
        a, x = self.array()
        b, _ = self.operand(lambda y: y.shape == x.shape)
        axis = self.axis(x)
        need(x.ndim < 5)
        return self.pick(
            f"np.concatenate([{a}, {b}], {axis})",
            f"np.stack([{a}, {b}], {axis})",
            f"np.roll({a}, {self.integer(-2, 2)}, {axis})",
            f"np.pad({a}, 1, '{self.pick('constant', 'edge', 'wrap')}')",
            f"np.repeat({a}, 2, {axis})",
            f"np.tril({a})" if x.ndim > 1 else f"np.tile({a}, 2)",
            f"np.zeros_like({a})",
            f"{a} + np.arange({a}.shape[-1])",
        )

    def call(self):
        a, x = self.operand()
        b, _ = self.partner(x.shape)
        output = self.integer(0, 2)
        return self.pick(f"blend({a}, {b})[{output}]", f"spec({a}, {b})[{output}]", f"centred({a})")

    def write(self):
        a, x = self.operand(lambda x: x.ndim and x.flags.writeable)
        key = self.pick("...", self.key(a, x), self.key(a, x))
        target = eval(f"{a}[{key}]", {a: x})
        b, y = self.partner(target.shape, into=True)
        need(np.can_cast(y.dtype, x.dtype, "same_kind"))
        forms = [f"{a}[{key}] = {b}", f"{a}[{key}] += {b}", f"{a}[{key}] = 1", f"{a}[{a} == 1] = 2"]
        forms += [f"{a}[1:] = {a}[:-1]", f"{a}[..., 1:-1] = {a}[..., 2:] - {a}[..., :-2]", f"{a}[{a} != 0] += 1"]
        return self.pick(*forms, *([f"np.add({a}[{key}], {b}, out={a}[{key}])"] if target.ndim else []))


ELEMENTWISE = ["binary", "unary", "binary", "view", "cast"]
FAMILIES = {
    "elementwise": ELEMENTWISE,
    "reductions": ["reduction", "normalised", "scan", "filtered", "reduction", *ELEMENTWISE],
    "products": ["product", "product", "product", "reduction", "call", *ELEMENTWISE],
    "orders": ["order", "order", "order", "search", "reduction", "normalised", "product", "write", *ELEMENTWISE],
    "writes": ["write", "write", "write", "view", "assembly", *ELEMENTWISE],
    "indexing": ["scatter", "selection", "scatter", "count", "gather", "reduction", "write", *ELEMENTWISE],
    "library": ["library", "window", "library", "reduction", "write", *ELEMENTWISE],
    "everything": ["gather", "assembly", "reduction", "scan", "product", "call", "write", "normalised", *ELEMENTWISE],
}
DRAWS = ["random", "random", "view", "reduction", "scan", "assembly", "gather", "write", *ELEMENTWISE]  # not for a GPU
MATH = [
    *["np.tanh({} / 4)"] * 3,
    *("special.ndtr({} / 4)", "special.log_expit({})", "special.gammaln(abs({}) + 3)", "special.psi(abs({}) + 2)"),
    "special.xlogy({0}, abs({0}))",
]


def _arguments(draw):
    pools = draw(
        st.sampled_from([(SHORT, ODD, ODD), (SHORT,) * 3, (ODD,) * 3, (LONG, SHORT, ODD), (LONG, LONG, SHORT)])
    )
    lengths = [draw(st.sampled_from(pool)) for pool in pools]
    lengths += draw(st.sampled_from([[], [], [], [1], [], [], [], [0]]))
    usual = draw(st.sampled_from(DTYPES))
    arguments = []
    for seed in range(draw(st.integers(2, 4))):
        shape = draw(st.permutations(lengths))[: draw(st.sampled_from([2, 2, 1, 3, 2, 3, 1, 0]))]
        while bulk(shape) > LARGEST:
            shape.pop()
        dtype = draw(st.sampled_from([usual] * 2 * len(DTYPES) + DTYPES))
        arguments.append((tuple(shape), dtype, draw(st.sampled_from(["C"] * 4 + list(LAYOUTS))), seed))
    return arguments


@st.composite
def programs(draw, family="everything"):
    arguments = _arguments(draw)
    values = {f"v{k}": sample(*kind) for k, kind in enumerate(arguments)}
    writer, namespace, lines = Writer(draw, values), _namespace(compiled=False), []
    for rule in draw(
        st.lists(st.sampled_from(FAMILIES.get(family, DRAWS)), min_size=draw(st.sampled_from([1, 6, 12])), max_size=20)
    ):
        try:
            with warnings.catch_warnings(action="ignore"):
                text, name = getattr(writer, rule)(), f"v{len(values)}"
                if rule in ("write", "scatter"):
                    exec(text, namespace | values)
                    lines.append(text)
                elif bulk((value := eval(text, namespace | values)).shape) <= LARGEST:
                    values[name] = value
                    lines.append(f"{name} = {text}")
        except (Unfit, *ERRORS):
            pass

    made = list(values)[len(arguments) :]
    unused = [name for name in made if sum(f"{name}" in line for line in lines) == 1]
    results = unused + [name for name in made if name not in unused and draw(st.integers(0, 5)) == 5]
    is_rounded = draw(st.integers(0, 4)) == 4
    if is_rounded:  # math functions come last, where their last bits cannot grow
        function = draw(st.sampled_from(MATH))
        results = [function.format(name) if values[name].dtype.kind == "f" else name for name in results]
    return Program(arguments, [*lines, f"return [{', '.join(results)}]"], 8 * is_rounded)


# Programs that use one rounded value in several ways. Its bits need not be NumPy's, but each use must see the same.

# Of `v0` and `v1`, whose last axes agree. The pairwise terms are too many to store, and so are some of their folds.
TERMS = ["v0", "v0 * v0", "np.tan(v0)", "(v0[:, None] - v1) ** 2", "v0[:, None] * v1", "np.arctan(v0[:, None] * v1)"]
SUMS = ["{}.sum(-1)", "{}.mean(-1)", "{}.var(-1)", "np.linalg.norm({}, axis=-1)", "{}.sum(0)", "{} @ v1[1]"]
ROUNDED = [
    *SUMS * 2,
    *("np.logaddexp.reduce({}, -1)", "np.hypot.reduce({}, -1)", "np.cumsum({}, -1)", "np.cumsum({}.sum(-1), -1)"),
    *("np.tanh({} @ v1[:40].T)", "np.sinh({})", "({0} / {0}.sum(-1, keepdims=True)).std(-1)"),
]
# Each holds just the elements of `s`, and perhaps zeros, but reaches them at another time or in another order.
LATER = ["np.minimum(s, s.max())", "np.where(s >= s.min(), s, 0)", "np.maximum(s, s.min(0))"]
USES = [
    *("s", "s", "s", "s.T", "s[::-1]", "np.roll(s, 1, -1)", "np.pad(s, 1)", "np.concatenate([s[1:], s[:1]])"),
    *("np.minimum(s, s.max(-1, keepdims=True))", "np.where(np.maximum.accumulate(s) >= s, s, 0)"),
]
# The lengths of `v0` and of `v1`, and the one that they share.
LENGTHS = [(1000, 2, 64), (3000, 3, 100), (70, 3, 3000), (5, 2, 40_000), (300, 200, 9), (400, 900, 33), (520, 600, 64)]


def digits(x):
    """The last six significant bits of floats, as integers, which add up exactly in any order."""
    return (np.frexp(x)[0] * 2.0 ** (np.finfo(x.dtype).nmant + 1)).astype(f"i{x.dtype.itemsize}") & 63


@st.composite
def programs_with_a_shared_value(draw):
    """If two uses of the value see the same bits, then all the elements of the results add up to zero."""

    def pick(*choices):
        return draw(st.sampled_from(choices))

    (*lengths, shared), dtype = pick(*LENGTHS), pick("f4", "f4", "f8")
    arguments = [((length, shared), dtype, pick("C", "C", "F"), seed, False) for seed, length in enumerate(lengths)]
    value = pick(*ROUNDED).format(f"({pick(*TERMS)})")
    # A total in 64 bits halves the lanes of its kernel, which changes the best schedule.
    narrow, wide = draw(st.permutations(["i4", "i8"]))
    first, second = f"digits({pick(*USES)})", f"digits({pick(*LATER, *LATER, *USES)})"
    together = f"{first}.sum(dtype='{narrow}') - {second}.sum(dtype='{wide}')"
    apart = f"{first}.sum({pick(0, -1)}, '{narrow}'), -{second}.sum({pick(0, -1)}, '{wide}')"
    return Program(arguments, [f"s = {value}", f"return [{pick(together, together, apart)}]"], 0)
