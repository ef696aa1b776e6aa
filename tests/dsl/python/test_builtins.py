"""The allow-list's corners: what a region evaluates must mean what CPython and NumPy mean by it."""

import math
import warnings
from collections import namedtuple
from enum import IntEnum

import numpy as np
import pytest
from oracle import interpreted

import numfuse as nf

Point = namedtuple("Point", "x y")
Level = IntEnum("Level", "LOW HIGH")


def outcome(function):
    arguments = np.arange(1.0, 4.0), [1, 2, 3], {"a": 1}
    with warnings.catch_warnings(record=True, action="always") as caught:
        try:
            result = function(*arguments)
        except (TypeError, ValueError, RuntimeError) as error:
            result = type(error)
    return repr((result, arguments)), [each.category for each in caught]


def multiples(x):
    """It uses one buffer for all of them."""
    buffer = np.empty_like(x)
    for k in (1, 3, 2):
        yield np.multiply(x, k, out=buffer)


def equal_keys(x, items, table):
    table[1], table[1.0], table[True], table[Point(1, 2)] = range(4)
    return {Point(1, items[0]): x}


def changed_while_iterated(x, items, table):
    backwards = reversed(items)
    items.append(4)
    items.append(list(backwards))
    keys = iter(table)
    table["b"] = 2
    return list(keys)


def errstate_twice(x, items, table):
    quiet = np.errstate(all="ignore")
    for _ in range(2):
        with quiet:
            x += 1


CASES = {
    "sum": lambda x, items, table: sum(multiples(x)),
    "sum_after_numbers": lambda x, items, table: sum([0.1] * 10 + [x, 2], items[0]),
    "prod": lambda x, items, table: math.prod(multiples(x)),
    "max_with_key": lambda x, items, table: max(multiples(x), key=lambda each: items.append(each[0]) or len(items)),
    "max_with_default": lambda x, items, table: (max(items, default=0), max([], default=x)),
    "max_with_two_defaults": lambda x, items, table: max(1, 2, default=0),
    "extend": lambda x, items, table: items.extend(items[-1] + 1 for _ in range(3)),
    "extend_by_itself": lambda x, items, table: items.extend(items),
    "update": lambda x, items, table: table.update((len(table), k) for k in range(3)),
    "enum_as_key": lambda x, items, table: {Level.LOW: x * Level.HIGH, Level.HIGH: items[Level.LOW]},
    "equal_keys": equal_keys,
    "changed_while_iterated": changed_while_iterated,
    "errstate_as_decorator": lambda x, items, table: np.errstate(all="ignore")(np.negative)(x),
    "errstate_twice": errstate_twice,
    "never_copy": lambda x, items, table: np.array(1.0, copy=np.False_),
    "sum_from_negative_zero": lambda x, items, table: np.sum(x * -0.0, initial=items[0] * -0.0),
    "no_difference": lambda x, items, table: np.diff(items, n=0) is items,
    "deprecated_dtypes": lambda x, items, table: (np.dtype("a5"), np.dtype("(2)i,")),
    "deprecated_out": lambda x, items, table: np.maximum(x, 2, x),
    "deprecated_finfo": lambda x, items, table: np.finfo(None).eps,
}


@pytest.mark.parametrize("name", CASES)
def test_like_the_plain_function(name):
    compiled = nf.jit(CASES[name])
    with interpreted():
        for _ in range(2):
            assert outcome(compiled) == outcome(CASES[name])


@pytest.mark.parametrize(
    "convert", [np.asarray, np.asanyarray, np.ascontiguousarray, np.array, lambda x: np.array(x, subok=True)]
)
def test_the_type_of_a_converted_memory_map(convert, tmp_path):
    mapped = np.memmap(tmp_path / "values", "f8", "w+", shape=(3,))
    with interpreted():
        got, want = nf.jit(lambda x: convert(x))(mapped), convert(mapped)
    assert (type(got), got is mapped, got.base is mapped) == (type(want), want is mapped, want.base is mapped)


COPIES = {
    "methods": lambda x: (x.copy(), x.astype("f4"), x.flatten(), x.T.ravel(), x.T.reshape(-1), x.argmax(0), x.dot(x.T)),
    "functions": lambda x: (np.zeros_like(x), np.roll(x, 1), np.tile(x, 2), np.nan_to_num(x), *np.gradient(x)),
    "plain": lambda x: (np.copy(x), x.astype("f4", subok=False), x.copy() * 2, x.argmax(), x.copy()[0], x[0].copy()),
}


@pytest.mark.parametrize("function", COPIES.values(), ids=COPIES)
def test_the_type_of_a_copied_memory_map(function, tmp_path):
    mapped, compiled = np.memmap(tmp_path / "values", "f8", "w+", shape=(3, 2)), nf.jit(function)
    for scale in (1, 2):
        mapped[:] = np.arange(6).reshape(3, 2) * scale
        with interpreted():
            for got, want in zip(compiled(mapped), function(mapped), strict=True):
                assert (type(got), got.tolist()) == (type(want), want.tolist())


def test_equal_calculations_give_two_objects():
    def function(n):
        once = n + 0.5
        return once is n + 0.5, once is once, float(n) is n, n * np.nan in [n * np.nan]

    compiled = nf.jit(function)
    for n in (1.0, 2.0):
        assert compiled(n) == function(n) == (False, True, True, False)


@pytest.mark.parametrize("convert", [float, np.float32, math.sin, lambda z: z.astype(int)])
def test_a_lost_imaginary_part_warns_once_a_call(convert):
    compiled = nf.jit(lambda z: (convert(z), convert(np.complex128(2))))
    for real in (1, 2, 3):
        with pytest.warns(np.exceptions.ComplexWarning) as caught:
            compiled(np.complex128(real))
        assert len(caught) == 2


def test_an_object_with_an_array_priority_is_asked_first():
    class Shift:
        __array_priority__ = 100

        def __init__(self, by):
            self.by = by

        def __mul__(self, other):
            return other + self.by

        def __rmul__(self, other):
            return other - self.by

    compiled = nf.jit(lambda x, shift: (shift * x, x * shift), strict=True)
    for by in (1, 2):
        with interpreted():
            assert [each.tolist() for each in compiled(np.zeros(2), Shift(by))] == [[by, by], [-by, -by]]


def test_strides_that_are_no_whole_items():
    field = np.zeros(4, "f8,i4")["f0"]
    odd = np.lib.stride_tricks.as_strided(np.arange(4), (2, 1, 2), (8, 123, 16))
    with interpreted():
        strides, flat = nf.jit(lambda field, odd: (field[::2].strides, odd.ravel("K")))(field, odd)
    assert strides == (24,)
    assert flat.tolist() == [0, 1, 2, 3]
    assert np.shares_memory(flat, odd)


@pytest.mark.parametrize("answer", [True, 0, 2, -1, 2.5, np.int64(2), np.True_, None])
@pytest.mark.parametrize(("builtin", "name"), [(len, "__len__"), (bool, "__len__"), (bool, "__bool__")])
def test_what_a_special_method_may_answer(builtin, name, answer):
    owner = type("Owner", (), {name: lambda self: answer})()

    def ask(x, items, table):
        return builtin(owner)

    assert outcome(nf.jit(ask)) == outcome(ask)
