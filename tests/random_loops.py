"""Writes functions with loops at random, and arguments for them. All that a seed gives is always the same.

The numbers stay small and whole, so a sum is exact in any order, and every bit must be Python's.
"""

import math
import random
from types import SimpleNamespace
from typing import NamedTuple

import numpy as np

# The statements of each family, and their weights. The first two mostly have independent steps, or nearly so.
FAMILIES = {
    "independent": {"store": 5, "local": 2, "total": 3, "branch": 3, "nest": 2, "repeat": 1, "scratch": 1, "fail": 1},
    "subscripts": {"store": 6, "nest": 3, "branch": 1, "total": 1},
    "control": {"store": 2, "carry": 4, "total": 2, "branch": 4, "nest": 2, "repeat": 2, "jump": 3, "fail": 1}
    | {"append": 1, "attribute": 1, "handler": 1, "local": 1},
    "arrays": {"slices": 6, "scratch": 2, "rename": 3, "store": 2, "branch": 2, "nest": 1, "append": 1, "total": 1},
}

# `n` and `m` are the lengths of the outer and the inner loops. Arrays have room for every subscript below.
HEADER = """
def steps_down(t):
    count = 0
    while t > 1:
        t = t // 2 if count % 2 else t - 3
        count += 1
    return count

def first_over(row, limit):
    for place in range(len(row)):
        if row[place] > limit:
            return place
    return -1

def bump(array, place, by):
    array[place] = (array[place] + by) % 17
    return by

def program(x, y, flat, a, b, index, n, m, k, box, out):
    total, count, high, low, flag, s, r = 0, 0, -1, 99.0, False, 1, 2.0
    p, q, state = x, y, np.ones(3)
"""
RESULTS = "total, count, high, low, flag, s, r, p, q, state, p is x, q is y"

OUTER = ["range(n)"] * 4 + ["range(1, n)", "range(n - 1, -1, -1)", "range(0, n, 2)", "reversed(range(n))"]
OUTER += ["range(k, n)"]
INNER = ["range(m)"] * 4 + ["range(i % 5)", "range(min(i, m))", "range(i % 3, m)", "range(m - 1, 0, -2)", "range(3)"]
INNER += ["range(m + 1)", "range(6)", "range(int(index[i]) % 4)"]
ALONG = ["i + 1", "i - 1", "2 * i", "2 * i + 1", "n - i", "-1 - i", "i + k", "i + n", "i // 2", "i % 7", "0", "-1", "k"]
ALONG += ["index[i]", "i * k", "i - 3", "i + 4", "max(i - 1, 0)", "min(i + 1, n - 1)", "(i + k) % (n + 1)", "i ^ 1"]
ALONG_INNER = ["j", "i + j", "i - j", "2 * i + j % 2", "2 * i + j % 3", "index[j]"]
FLAT = ["i * m + j"] * 3 + ["j * n + i", "i * m + j + 1", "(i + 1) * m + j", "i * (m - 1) + j", "i * m - j"]
FLAT += ["i * k + j", "i * (m + 1) + j", "i * m + m - 1 - j", "i * 6 + j"]
ROWS = ["i + 1", "i - 1", "0", "n - i", "-1 - i", "i // 2"]
COLUMNS = ["j + 1", "j - 1", "0", "m - j", "-1", "i % 3", "j // 2"]
BOUNDS = ["i", "i + 1", "i - 2", "i + k", "-i", "n - i", "index[i]", "2 * i", "k", "", "", "i // 2"]


class Writer:
    def __init__(self, family, seed):
        self.random, self.family = random.Random(f"{family} {seed}"), family
        self.lines, self.depth = [], 1
        self.locals, self.inner, self.names = [], [], 0
        self.oddness = {"independent": 0.04, "subscripts": 0.25}.get(family, 0.4)
        self.is_heavy = False  # whether a step takes long in Python

    def pick(self, *choices):
        return self.random.choice(choices)

    def chance(self, probability):
        return self.random.random() < probability

    def emit(self, *lines):
        self.lines += ["    " * self.depth + line for line in lines]

    def name(self, stem):
        self.names += 1
        return f"{stem}{self.names}"

    def suite(self, opening, most=2, first=None, counter=None):
        known, inner = list(self.locals), list(self.inner)
        self.emit(opening)
        self.depth += 1
        self.inner += [counter] * bool(counter)
        self.emit(*[first] * bool(first))
        for _ in range(self.random.randint(1, most)):
            weights = FAMILIES[self.family]
            (kind,) = self.random.choices(list(weights), list(weights.values()))
            is_too_deep = kind in ("branch", "nest", "repeat", "handler") and self.depth > 3
            getattr(self, "store" if is_too_deep else kind)()
        self.depth -= 1
        self.locals, self.inner = known, inner

    # Expressions

    def subscript(self, usual, odd, oddness):
        text = self.pick(*odd) if self.chance(oddness) else usual
        return text.replace("j", self.pick(*self.inner) if self.inner else "1")

    def element(self, is_written=False):
        """Where steps are to be independent, only `y`, `b` and `index` are read far afield."""
        names = ["x", "x", "a", "flat"] + ["a", "a", "flat"] * bool(self.inner)
        names += ["y", "b"] * (1 if self.family != "independent" else 2 * (not is_written))
        name = self.pick(*names, *["p", "q"] * (self.family == "arrays"))
        oddness = 0.6 if self.family == "independent" and name in "yb" else self.oddness
        if name in "ab":
            row, column = self.subscript("i", ROWS, oddness), self.subscript("j", COLUMNS, oddness)
            return name + self.pick(*[f"[{row}, {column}]"] * 3, f"[{row}][{column}]", f".T[{column}, {row}]")
        if name == "flat":
            return f"flat[{self.subscript('i * m + j', FLAT, 2 * oddness)}]"
        view = self.pick("[::-1]", "[1:]", "[::2]") if self.chance(oddness / 4) else ""
        return f"{name}{view}[{self.subscript('i', ALONG + ALONG_INNER * len(self.inner), oddness)}]"

    def number(self, depth=2):
        if not depth or self.chance(0.25):
            carried = ["s", "r", "count", "box.level"] * (self.family == "control")
            plain = self.pick("i", "k", "2", "3", "5.0", *self.inner, *self.locals * 3, *carried)
            return self.element() if self.chance(0.6) else plain
        left, right = self.number(depth - 1), self.number(depth - 1)
        usual = [f"({left} {op} {right})" for op in "++-*"]
        if self.chance(0.6):
            return self.pick(*usual)
        if self.family == "arrays":
            return self.summary()
        return self.pick(
            f"{self.pick('min', 'max')}({left}, {right})",
            f"{self.pick('abs', 'int', 'float', 'math.floor', '-')}({left})",
            f"({left} // {self.pick('2', '3', '-2', 'k')})",
            f"({left} if {self.condition(0)} else {right})",
            f"steps_down({left} % 17)",
            f"(int({left}) {self.pick('& 6', '>> 1', '<< 2', '** 2')})",
            *[f"first_over(b[i], {left})", f"sum(b[i, c] for c in range(m) if c != {left})"] * (not self.inner),
            *[f"bump(y, i, {left})"] * (self.family == "control"),
        )

    def small(self):
        return f"{self.number()} % {self.pick(7, 16, 17)}"

    def condition(self, depth=1):
        if depth and self.chance(0.25):
            return f"({self.pick('', 'not ')}{self.condition(0)} {self.pick('and', 'or')} {self.condition(0)})"
        counter = self.pick("i", *self.inner)
        return self.pick(
            *[f"{self.element()} {self.pick('<', '>', '>=', '!=')} {self.pick(2, 8, 14, self.number(0))}"] * 3,
            f"{counter} % {self.pick(2, 3, 11)} == 0",
            f"{counter} {self.pick('<', '>', '==')} {self.pick('k', 'n - 2', 'm', '0', 'i')}",
        )

    def window(self):
        """A slice whose length changes, or may be 0."""
        self.is_heavy = True
        name = self.pick("x", "y", "p", "a[i]", "b[:, 1]", "a[:, 0]")
        return f"{name}[{self.pick(*BOUNDS)}:{self.pick(*BOUNDS)}{self.pick('', '', '', ':2', ':-1')}]"

    def pair(self):
        """Two arrays of one shape."""
        self.is_heavy = True
        kind = self.pick(
            ["x[i : i + 3]", "x[i + 1 : i + 4]", "y[i : i + 3]", "state", "a[i, :3]", "x[2 * i : 2 * i + 3][::-1]"],
            ["a[i]", "a[i + 1]", "a[i - 1]", "b[i]", "a[i, ::-1]", "a[0]", "b[-1 - i]"],
            ["a[i, 1:]", "a[i, :-1]", "b[i, 1:]", "a[i + 1, :-1]"],
            ["x[:i]", "y[:i]", "x[1 : i + 1]", "a[:i, 0]", "x[i : 2 * i]", "x[: 2 * i : 2]", "x[:i][::-1]"],
            ["a[i : i + 2, :2]", "a[i : i + 2, :2].T", "b[i : i + 2, 1:3]", "a[:2, 1:3]"],
            ["flat[i * m : (i + 1) * m]", "a[i, :m]", "flat[i * m + 1 : (i + 1) * m + 1]", "flat[i : i + n * m : n]"],
        )
        return self.pick(*kind), self.pick(*kind)

    def summary(self):
        one, other = self.pair()
        may_be_empty = any(part in one + other for part in (":i", "2 * i"))
        method = self.pick("max()", "min()", "argmax()", "sum()", "cumsum()[-1]", "any()")
        return self.pick(
            f"{self.window()}.sum()",
            f"len({self.window()})",
            f"({one} * {other}).sum()",
            f"({one} - {other}).{'sum()' if may_be_empty else method}",
            f"np.sum({one} @ {other})",
        )

    # Statements

    def store(self):
        target = self.element(is_written=True)
        self.emit(self.pick(*[f"{target} = {self.small()}"] * 3, f"{target} = ({target} + {self.number(1)}) % 17"))

    def local(self):
        name = self.pick(self.name("t"), *self.locals)
        self.emit(f"{name} = {self.small()}")
        self.locals.append(name)

    def total(self):
        term = self.small()
        self.emit(
            self.pick(
                *[f"total += {term}", f"total -= {term}", "count += 1", f"count += int({term})"] * 2,
                *[f"high = max(high, {term})", f"low = min(low, {term})", f"high = np.maximum(high, {term})"],
                *[f"if {term} > high: high = {term}", f"flag = flag or {self.condition()}", "flag = True"],
                *[f"r = {self.pick('math.nan', '-0.0', '3.0', term)}", f"flag ^= bool({self.condition(0)})"],
            )
        )

    def carry(self):
        self.emit(self.pick(f"s = {self.small()}", f"r = {self.small()}", "s, r = r, s", f"s, r = r, {self.small()}"))

    def branch(self):
        self.suite(f"if {self.condition()}:")
        if self.chance(0.2):
            self.suite(f"elif {self.condition()}:")
        if self.chance(0.4):
            self.suite("else:")
        elif self.chance(0.2):
            self.emit(f"if {self.condition()}: {self.pick('continue', 'break') if self.inner else 'continue'}")

    def inner_loop(self, opening, **parts):
        self.is_heavy = True
        self.suite(opening, **parts)
        if self.family == "control" and self.chance(0.2):
            self.suite("else:", most=1)

    def nest(self):
        counter = self.name("j")
        self.inner_loop(f"for {counter} in {self.pick(*INNER)}:", counter=counter)

    def repeat(self):
        counter = self.name("j")
        self.emit(f"{counter} = int({self.number(1)}) % 4")
        condition = self.pick("", "", f" and {self.condition(0)}")
        self.inner_loop(f"while {counter} > 0{condition}:", first=f"{counter} -= 1", counter=counter)

    def jump(self):
        rare = self.pick(f"i > 20 and {self.condition(0)}", "i == n - 3", "index[i] > 3 * n")
        self.emit(self.pick(f"if {self.condition()}: continue", f"if {rare}: break", f"if {rare}: return i, {RESULTS}"))

    def fail(self):
        """One element of `index` may be far too large."""
        self.emit(
            self.pick(
                "assert index[i] < 3 * n + 9",
                f"{self.element(True)} = y[index[i]]",
                f"{self.element(True)} = 6 // (int(index[i]) - 10**6) % 5",
                f"{self.element(True)} = int(math.sqrt(1000 * n - index[i] * 1000 + 8000)) % 17",
                f"{self.element(True)} = int(index[i]) ** 4 % 17",
                "if index[i] == 10**6: out.append(repr(i))",
            )
        )

    def handler(self):
        self.suite("try:", first="r = y[index[i]]")
        self.suite("except IndexError:", most=1)

    def append(self):
        arrays = ["state", "state * 2", "a[i]", "x[i : i + 2].copy()"] * (self.family == "arrays")
        self.emit(f"out.append({self.pick(self.small(), f'(i, {self.small()})', 'len(out)', *arrays)})")

    def attribute(self):
        self.emit(self.pick(f"box.level = {self.small()}", "box.count += 1", f"box.table[i % 5] = {self.small()}"))

    def scratch(self):
        """An array that is the step's own."""
        array, name = self.name("v"), self.name("t")
        made = self.pick("np.zeros(3)", "np.ones(m + 3)", f"np.array([{self.small()}, 1, 2])", "b[i, :3] * 2")
        self.emit(f"{array} = {made}", f"{array}[{self.pick('0', 'i % 3', '-1', 'index[i] % 3')}] = {self.small()}")
        self.emit(f"{name} = {array}{self.pick('.sum()', '[1]', '[i % 2]', '.max()')}")
        self.emit(f"{self.element(True)} = {name} % 17")
        self.locals.append(name)
        self.is_heavy = True

    def slices(self):
        (one, other), name = self.pair(), self.name("v")
        # Between vectors that overlap and have unequal steps, NumPy's assignment reads what it has just written.
        source = other + ".copy()" * any(part.endswith((": n]", ": 2]")) for part in (one, other))
        self.emit(
            *self.pick(
                [f"{one}[...] = {source}"],
                [f"{one}[...] = ({one} + {other} * {self.number(0)}) % 17"],
                [f"{one}[...] += {other}", f"{one}[...] %= 17"],
                [f"{self.window()} = {self.small()}"],
                [f"{name} = {one} + 1", f"{other}[...] = {self.small()}", f"{one}[...] = {name} % 17"],
                [f"{name} = {one}.copy()", f"{one}[...] = {source}", f"{other}[...] = {name}"],
                [f"{one}[...] = np.where({other} > 8, {one}, {self.small()})"],
                [f"{one}[{other} > 8] = {self.small()}"],
            )
        )

    def rename(self):
        self.emit(
            self.pick(
                "p, q = q, p",
                "p = p[1:] if len(p) > 2 * n + 6 else p",
                f"q = {self.pick('x', 'y', 'p', 'q[::-1]', 'p.copy()', '(q + 1) % 17')}",
                f"state = {self.pick('(state + x[i : i + 3]) % 17', 'state[::-1]', 'a[i, :3]', 'state.copy()')}",
            )
        )

    def function(self):
        if self.chance(0.7):
            self.suite(f"for i in {self.pick(*OUTER)}:", most=4)
        elif self.chance(0.4):
            self.emit("i = -1")
            self.suite("while i < n - 1:", most=3, first="i += 1")
        elif self.chance(0.5):
            self.locals.append("t")
            self.suite(f"for i, t in {self.pick('enumerate(y[:n])', 'zip(range(n), x)', 'enumerate(x[:n][::-1])')}:", 3)
        else:
            self.is_heavy = True
            self.suite(self.pick("for i, j in np.ndindex(n, m):", "for j, i in np.ndindex(m, n):"), counter="j")
        self.emit(f"return {RESULTS}")
        return HEADER + "\n".join(self.lines)


class Call(NamedTuple):
    n: int
    m: int
    k: int
    dtypes: tuple[str, str]
    layout: str = "C"
    has_outlier: bool = False
    is_cut_short: bool = False

    def arguments(self):
        n, m, generator = self.n, self.m, np.random.default_rng(self.n)
        length, shape = 2 * n + m + 12, (n + 4, m + 7)

        def array(shape, dtype):
            values = generator.integers(0, 17, shape).astype(dtype)
            if self.layout == "stepped":
                return values.repeat(2, -1)[..., ::2]
            return values[::-1] if self.layout == "reversed" else values.copy("F" if self.layout == "F" else "C")

        x, y, a, b = (array(each, dtype) for each in (length, shape) for dtype in self.dtypes)
        flat = array(math.prod(shape), self.dtypes[0])
        if self.layout == "same":
            y, b = x, a
        elif self.layout == "shifted":
            x, y, a, b = (whole[part] for whole in (x, a) for part in (np.s_[1:], np.s_[:-1]))
        elif self.layout == "within":
            y, b = flat[length - 1 :: -1], flat.reshape(shape)
        index = generator.integers(-n, n + 1, length)
        if self.has_outlier:
            index[n * 2 // 3] = 10**6
        if self.is_cut_short:
            x, b = x[: n * 3 // 4], b[: n - 1]
        return x, y, flat, a, b, index, n, m, self.k, SimpleNamespace(level=1, count=0, table=np.zeros(5)), []


class Program(NamedTuple):
    source: str
    calls: list[Call]

    def function(self):
        namespace = {"np": np, "math": math}
        exec(self.source, namespace)
        return namespace["program"]


def program(family, seed):
    """The first calls share a routine, and the later ones need their own."""
    writer = Writer(family, seed)
    source, pick = writer.function(), writer.pick
    dtypes = [pick("f8", "f8", "f4", "i8", "i4", "i2", "u1") for _ in range(3)]
    long = (500, 19) if writer.is_heavy or "first_over(b" in source or " for c in " in source else (12_000, 18)
    first = Call(pick(37, 64), pick(17, 24), pick(1, 2, 3), (dtypes[0], pick(*dtypes)))
    odd = first._replace(layout=pick("F", "stepped", "reversed", "same", "shifted", "within"), k=pick(0, -1, first.k))
    calls = [first, first._replace(n=long[0], m=long[1]), first._replace(n=long[0], m=long[1], has_outlier=True)]
    calls += [odd._replace(n=pick(41, 300), has_outlier=pick(False, True), is_cut_short=pick(False, False, True))]
    calls += [first._replace(n=pick(0, 1, 9, 13), m=pick(0, 1, 3, 8), dtypes=(pick(*dtypes), dtypes[1]))]
    return Program(source, calls)
