"""The benchmarks' harness, and their whole programs at small sizes."""

import importlib
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

BENCHMARKS = Path(__file__).parents[1] / "benchmarks"

with pytest.MonkeyPatch.context() as patch:
    patch.syspath_prepend(BENCHMARKS)
    cases, workers, programs = map(importlib.import_module, ("harness.cases", "harness.workers", "suites.programs"))


def agrees_with_the_reference(case):
    case = case._replace(method=case.method._replace(pause=0))
    expected, got = (workers.outcomes_of(workers.Trial(case, engine)) for engine in case.engines.values())
    return workers.is_right(got, expected, case.method, cases.PROJECT)


@pytest.mark.parametrize("case", programs.at_scale(0.1), ids=lambda case: case.name)
def test_a_program_agrees_with_numpy(case):
    assert agrees_with_the_reference(case)


@pytest.mark.parametrize(
    ("call", "is_right"),
    [
        (lambda x: x * (2 + 1e-15), True),
        (lambda x: x * 2.001, False),
        (lambda x: (x * 2).astype(np.longdouble), False),
        (lambda x: (x * 2)[None], False),
        (lambda x: (x * 2, x * 2), False),
        (lambda x: np.multiply(x, 2, out=x), False),
    ],
)
def test_a_wrong_value_dtype_shape_count_or_write_is_noticed(call, is_right):
    engines = {"numpy": lambda _, given: (lambda x: x * 2, given), "numfuse": lambda _, given: (call, given)}
    case = cases.Case("double", None, lambda rng: (rng.random(5),), engines, cases.COPIED)
    assert agrees_with_the_reference(case) == is_right


@pytest.mark.c_backend
def test_a_run_reports_the_cases_that_were_asked_for(tmp_path):
    picks = "--only", "gelu,softmax", "--only", "small", "--engines", "numfuse"
    command = [sys.executable, BENCHMARKS / "run.py", "arrays", *picks, "--memory", "--json", tmp_path / "rows.json"]
    printed = subprocess.run(command, check=True, capture_output=True, encoding="utf-8").stdout
    rows = json.loads((tmp_path / "rows.json").read_text())
    assert [(name, list(figures), errors) for name, _, figures, errors in rows] == [
        (name, ["numpy", "numfuse"], {}) for name in ("gelu small", "softmax small")
    ]
    assert "| gelu small |" in printed and "over 2 cases" in printed
