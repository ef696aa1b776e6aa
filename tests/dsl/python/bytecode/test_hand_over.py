"""A frame is passed between regions and CPython at every point of many functions, and nothing may tell."""

import dis
import sys
import traceback
from contextlib import contextmanager, suppress
from types import SimpleNamespace

import numpy as np
import pytest
from oracle import interpreted

import numfuse as nf
from numfuse.dsl.array.symbols import Exit
from numfuse.dsl.python import evaluator, lulls, regions
from numfuse.dsl.python.bytecode import reader

SEEN = []
COUNT = 0


def look():
    """Notes the caller's line and variables, as a debugger would see them."""
    frame = sys._getframe(1)
    SEEN.append((frame.f_code.co_name, frame.f_lineno, _shown(dict(frame.f_locals))))


def _shown(value):
    if type(value) is dict:
        return {key: _shown(item) for key, item in value.items()}
    if type(value) in (tuple, list):
        return type(value)(map(_shown, value))
    is_plain = isinstance(value, int | float | str | set | slice | np.ndarray | BaseException | None)
    return repr(value) if is_plain else type(value).__name__


def takes(a, b=2, /, c=3, *rest, d=4, **named):
    return a, b, c, rest, d, named


@contextmanager
def noted(name):
    SEEN.append(("enter", name))
    try:
        yield name
    finally:
        SEEN.append(("leave", name))


class Base:
    def __init__(self, n):
        self.n = n

    def scaled(self, k=1):
        return self.n * k


class Child(Base):
    def scaled(self, k=1):
        first = super().scaled(k)
        look()
        return first + super(Child, self).scaled(k=2), super().scaled, [self.n for _ in range(2)]  # noqa: UP008


def arithmetic(n):
    x = np.arange(3.0) * n
    x[1:] += -x[:-1]
    a, b = n + 1, +n
    a, b = b, a
    look()
    return x, 0 < a < 2 <= b, a and b, a or b, not a, a is None, a not in (1, 2), 6 // a, x[a:b], ~n


def comprehensions(n):
    k = "outer"
    rows = [[j * k for j in range(k) if j != 1] for k in range(n + 2)]
    look()
    table, unique = {j: 4 // (j - n + 1) for j in range(2)}, {j % 2 for j in range(3)}
    look()
    return k, rows, table, unique, sum(j for j in range(n)), [last := j for j in (1, 2)], last


def comprehension_with_closures(n):
    if n:
        j = 5
    made = [lambda: j + n for j in range(2)]  # noqa: B023
    look()
    with suppress(ZeroDivisionError):
        made += [1 // j for j in (1, 0)]
    look()
    return [each() for each in made], j


def closures(n):
    total = 0

    def add(k=n, *, times: int = 2) -> None:
        nonlocal total
        total += k * times + n
        look()

    add()
    add(1, times=3)
    look()
    if n == 1:
        del n
    return total, (lambda: n)()


def methods(n):
    child = Child(n)
    child.n += 1
    child.extra = child.scaled(k=3)
    del child.n
    return vars(child), ["a", "b"], Base.scaled(Base(n), 2)


def blocks(n):
    with noted("a") as first, noted("b"):
        look()
        for k in range(3):
            with noted(k), np.errstate(all="ignore"):
                if k == n:
                    continue
                if k > n:
                    break
        with suppress(ZeroDivisionError):
            return first, 1 // n
    with n:
        pass


def handlers(n):
    steps = []
    for k in range(3):
        try:
            try:
                steps.append([4, 5][k + n] // k)
            except ZeroDivisionError as error:
                steps.append(sys.exception() is error)
                look()
                continue
            else:
                steps.append("else")
            finally:
                steps.append("finally")
        except IndexError as error:
            if n == 2:
                raise KeyError(k) from error
    look()
    return steps, sys.exception()


def return_through_finally(n):
    try:
        for k in (1, 2):
            try:
                return k // n
            finally:
                look()
    finally:
        assert n != 2, f"n is {n}"


def groups(n):
    caught = []
    try:
        raise ExceptionGroup("several", [ValueError(1), TypeError(2), KeyError(3)][: n + 1])
    except* ValueError as group:
        caught.append(len(group.exceptions))
        look()
    except* TypeError:
        caught.append("type")
    return caught


def matching(n):
    found = []
    for value in (n, [1, n, 3], {"a": n, "b": 2}, Base(n), None):
        match value:
            case 0 | 1:
                found.append("small")
            case [first, *rest] if rest[0]:
                found.append((first, rest))
            case {"a": 1, **others}:
                found.append(others)
            case Base(n=2):
                found.append("two")
            case None:
                look()
    return found


def unbound(n):
    if n:
        a = 1
    b = 2
    look()
    del b
    for c in range(n):
        b = c
        if c:
            del a
    look()
    return [b], a


def calls(n):
    args, named = (n, 1, 2, 3), {"d": 5, "e": 6}
    first, *middle, last = args
    return (
        takes(n, c=first),
        takes(*args),
        takes(0, *middle, last, **named, f=7),
        takes(n, **{"c" if n else "a": 1}),
        [*args, *middle],
        {**named, "g": n},
        takes(*args[:n], **named),
    )


def statements(n):
    global COUNT
    import math as maths
    from os import path

    class Local:
        size = n

    COUNT += 1
    items = [1, 2, 3, 4]
    del items[n]
    items[1:2] = [7, 8]
    while n < 3:
        n += 1
    else:
        look()
    return maths.floor(1.5), path.sep, Local.size, items, f"{n!r:>{n}} {n:03} {items!s}{n}", all(k for k in items)


def without_variables():
    return takes(1, d=takes(2))


def method_calls(n):
    words, space = {"a": "x"}, SimpleNamespace(plain=takes, upper=str.lower)
    for key in "ab":
        words.setdefault(key, words.get("a").upper()).join([space.upper("C"), str(n).zfill(2 if n else 3)])
        (words.get if n else words.pop)(key, look())
        words.update(*[{key: key.center(3 // n, "-")}], **words.copy())
    return words, space.plain(n, d=words.get(key)), words.missing(look()) if n > 1 else None


def only_cells():
    n = 1
    return (lambda: n)(), look()


def _written(*lines):
    namespace = {"look": look, "takes": takes, "space": SimpleNamespace(**{f"a{k}": k for k in range(300)})}
    exec(compile("\n    ".join(["def written(n):", *lines]), __file__, "exec"), namespace)
    return namespace["written"]


many_variables = _written(
    *(f"v{k} = space.a{k} + {1000 + k}" for k in range(300)),
    "if n: late = takes(v299, d=v298)",
    "look()",
    "return [v299 + k for k in range(2)], (lambda: v297)(), late",
)
long_jumps = _written(
    "total = 0",
    "for k in range(2):",
    "    try:",
    "        if k == n: continue",
    *(f"        total += takes({k})[0]" for k in range(700)),
    "        total //= n",
    "    except ZeroDivisionError: look()",
    "return total",
)
FUNCTIONS = [
    arithmetic, comprehensions, comprehension_with_closures, closures, methods, blocks, handlers,
    return_through_finally, groups, matching, unbound, calls, statements, without_variables, only_cells,
    method_calls,
]  # fmt: skip


def story(function, count):
    """All that can be seen of three calls."""
    global COUNT
    COUNT, told = 0, []
    for n in range(3):
        SEEN.clear()
        try:
            told.append(_shown(function(*[n][:count])))
        except Exception as error:
            frames = [each for each in traceback.extract_tb(error.__traceback__) if each.filename == __file__]
            places = [(each.name, each.lineno, each.colno) for each in frames]
            told.append((type(error), places, repr(error.__cause__), repr(error.__context__)))
        told.append((COUNT, *SEEN))
    return told


@pytest.fixture
def agrees_with_exits(monkeypatch):
    """Checks a function, with an exit wherever `leaves(listing, point)`, and a tape for every region in between."""
    monkeypatch.setattr(regions, "is_worth_compiling", lambda *_: True)
    perform = evaluator.Evaluator.perform

    def check(function, leaves):
        def perform_or_exit(self, frame, instruction):
            if leaves(frame.listing, frame.point):
                raise Exit("a test")
            return perform(self, frame, instruction)

        monkeypatch.setattr(evaluator.Evaluator, "perform", perform_or_exit)
        count = function.__code__.co_argcount
        assert story(nf.jit(function), count) == story(function, count)

    with interpreted():
        yield check


@pytest.mark.parametrize("function", FUNCTIONS)
@pytest.mark.parametrize("period", [1, 2, 3, 7])
def test_exits_at_regular_points(function, period, agrees_with_exits):
    for phase in range(period):
        agrees_with_exits(function, lambda listing, point, phase=phase: point % period == phase)


@pytest.mark.parametrize("function", FUNCTIONS)
@pytest.mark.parametrize("period", [2, 3])
def test_entries_that_are_asked_only_at_times(function, period, agrees_with_exits, monkeypatch):
    monkeypatch.setattr(lulls, "ALWAYS_ASKED", 0)
    monkeypatch.setattr(lulls, "PERIOD", period)
    agrees_with_exits(function, lambda listing, point: point % (period + 2) == 0)


@pytest.mark.parametrize("function", FUNCTIONS)
def test_only_the_exits_that_are_needed(function, agrees_with_exits):
    agrees_with_exits(function, lambda listing, point: False)


@pytest.mark.parametrize("function", [many_variables, long_jumps], ids=["many_variables", "long_jumps"])
def test_opcodes_with_wide_arguments(function, agrees_with_exits):
    last = len(reader.listing_of(function.__code__).instructions)
    agrees_with_exits(function, lambda listing, point: listing.code is function.__code__ and point % 997 == 20)
    agrees_with_exits(function, lambda listing, point: point > last - 40 and point % 3 == 0)


@pytest.mark.parametrize("function", FUNCTIONS)
def test_code_that_is_left_to_python(function):
    count = function.__code__.co_argcount
    with interpreted():
        assert story(nf.jit(function), count) == story(function, count)


def test_a_method_that_python_calls_is_loaded_as_python_would():
    def function(words):
        for word in words:
            word.upper()
        return sys._getframe().f_code

    def loads(code):
        return [(each.opname, each.arg) for each in dis.get_instructions(code) if each.argval == "upper"]

    compiled = nf.jit(function)
    *_, code = (compiled({"a", "b"}) for _ in range(4))
    assert code is not function.__code__
    assert loads(code) == loads(function.__code__)


@pytest.mark.parametrize("opcode", ["BUILD_TUPLE", "BUILD_STRING", "GET_ITER", "IS_OP", "BUILD_LIST"])
def test_an_unknown_opcode_is_left_to_python(opcode, monkeypatch, agrees_with_exits):
    monkeypatch.delitem(reader._NUMBERED, opcode)
    reader._listing_of.cache_clear()
    try:
        listings = [reader.listing_of(each.__code__) for each in FUNCTIONS]
        assert any(each[:2] == ("unknown", opcode) for listing in listings for each in listing.instructions)
        for function in FUNCTIONS:
            agrees_with_exits(function, lambda listing, point: False)
    finally:
        reader._listing_of.cache_clear()


def test_an_unknown_version_of_python_runs_the_plain_function(run_python):
    script = """
        import sys, numfuse.dsl.python.bytecode.reader as reader

        for module in list(sys.modules.values()):
            if module.__name__.startswith("numfuse") and hasattr(module, "IS_KNOWN_VERSION"):
                module.IS_KNOWN_VERSION = False
        reader._listing_of = None
        x = np.arange(3.0)
        a, = nf.args("a")
        twice = nf.jit(lambda x: (x * 2, sys._getframe().f_code.co_argcount))
        print(*twice(x), nf.jit(np.negative)(x), nf.kernel(a + 1)(x), nf.evaluate("x * x"))
    """
    assert run_python(script) == "[0. 2. 4.] 1 [-0. -1. -2.] [1. 2. 3.] [0. 1. 4.]"
