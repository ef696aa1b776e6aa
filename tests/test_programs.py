"""The benchmark's whole programs, at small sizes, against NumPy."""

import importlib
from pathlib import Path

import pytest

import numfuse as nf

with pytest.MonkeyPatch.context() as patch:
    patch.syspath_prepend(Path(__file__).parents[1] / "benchmarks")
    programs = importlib.import_module("programs")


@pytest.mark.parametrize("name", programs.PROGRAMS)
def test_a_program_agrees_with_numpy(name):
    plain, decorated = programs.prepare(name, nf.jit, scale=0.1)
    for _ in ("traced", "replayed"):
        assert programs.agrees(programs.outcome(decorated), programs.outcome(plain), check_dtype=True)
