"""Random scripts run plainly and under `nf.jit`, call by call. NUMFUSE_TEST_SCALE multiplies how many are run."""

import logging
import os
import traceback
import warnings
from collections import namedtuple
from contextlib import ExitStack, suppress
from itertools import combinations
from unittest import mock

import numpy as np
import pytest
from oracle import interpreted, sample
from random_scripts import PRELUDE, script

import numfuse as nf
from numfuse.dsl.python import evaluator, regions

SCALE = float(os.environ.get("NUMFUSE_TEST_SCALE", "1"))
STATE = "A B TABLE SCALE COUNT FLAG MODEL OTHER SLOTTED PARAMS GIVEN ITEMS NUMBERS HISTORY RESULTS"


class World(logging.Handler):
    """A script's globals. It notes all their values at each log line, which shows the order of the effects."""

    def __init__(self, source, jit):
        super().__init__()
        log = logging.Logger("script", logging.INFO)
        log.addHandler(self)
        self.events = []
        self.names = {"__name__": "script", "np": np, "log": log, "jit": jit}
        self.names |= {"sample": sample, "suppress": suppress, "namedtuple": namedtuple}
        exec(PRELUDE, self.names)
        exec(compile(source, "script", "exec"), self.names)
        self.program = jit(self.names["program"])

    def emit(self, record):
        self.events.append((record.funcName, record.lineno, record.msg, picture(record.args), self.state()))

    def state(self):
        names = self.names
        values = {name: names[name] for name in STATE.split()}
        return picture(values) | {"bias": names["Model"].bias, "rng": names["rng"].bit_generator.state}

    def call(self, change):
        """All that can be seen of the next call."""
        names, self.events, failure = self.names, [], None
        with suppress(ValueError):  # the array may be read-only
            exec(change, names)
        del names["HISTORY"][:-4], names["ITEMS"][4:], names["RESULTS"][:-1]
        try:
            names["RESULTS"].append(self.program(*map(names.get, ["A", "B", "N", "S", "MODEL", "ITEMS", "GIVEN"])))
        except Exception as error:
            frames = traceback.extract_tb(error.__traceback__)
            lines = [each.lineno for each in frames if each.filename == "script"]
            failure = type(error), type(error.__context__), lines
        return {"error": failure, "log": self.events, **self.state()}


def picture(values):
    """Plain data that is equal if the values are alike, are the same objects, and share memory alike."""
    numbers, arrays = {}, []

    def visit(value):
        kind = type(value).__name__
        if isinstance(value, tuple):
            return kind, *map(visit, value)
        if isinstance(value, int | float | np.generic | str | None):
            return kind, value if value == value else "nan"
        if id(value) in numbers:
            return "object", numbers[id(value)]
        numbers[id(value)] = len(numbers)
        if isinstance(value, np.ndarray):
            arrays.append(value)
            return kind, value.dtype.name, value.shape, value.flags.writeable, str((value + 0).tolist())
        if isinstance(value, list):
            return kind, *map(visit, value)
        if not isinstance(value, dict):
            value = vars(value) if hasattr(value, "__dict__") else {"w": value.w, "k": value.k}
        return kind, *((key, visit(item)) for key, item in value.items())

    found = {key: visit(value) for key, value in (values.items() if type(values) is dict else enumerate(values))}
    pairs = combinations(enumerate(arrays[:24]), 2)
    return found | {"shared": [(j, k) for (j, one), (k, other) in pairs if np.shares_memory(one, other)]}


def check(seed, calls, is_eager):
    """If `is_eager`, every region is compiled, and small work and short loops are treated as large and long ones."""
    written = script(seed, calls)
    with ExitStack() as stack:
        stack.enter_context(warnings.catch_warnings(action="ignore"))
        plain, compiled = World(written.source, lambda function: function), World(written.source, nf.jit)
        if is_eager:
            stack.enter_context(mock.patch.object(regions, "is_worth_compiling", lambda *_: True))
        if is_eager and seed % 2:
            stack.enter_context(mock.patch.multiple(evaluator, LONG_WORK=8, MOST_STEPS=2))
        for number, change in enumerate(written.changes):
            want, got = plain.call(change), compiled.call(change)
            assert got == want, f"call {number} of script {seed}:\n{written}"


def seeds(first, count):
    return range(first, first + max(round(count * SCALE), 1))


@pytest.mark.parametrize("seed", seeds(0, 200))
def test_interpreted(seed):
    with interpreted():
        check(seed, calls=14, is_eager=seed % 3 > 0)


@pytest.mark.parametrize("seed", seeds(1_000_000, 30))
def test_compiled(seed):
    check(seed, calls=5, is_eager=True)
