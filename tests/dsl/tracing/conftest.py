"""These tests are about tracing, so their graphs run on the interpreter. The conformance tests compile theirs."""

import pytest
from oracle import interpreted

from numfuse.dsl.tracing import calls


@pytest.fixture(autouse=True)
def _no_compiler():
    with interpreted():
        yield


@pytest.fixture
def traces(monkeypatch):
    """A list that gains the function each time one is traced."""
    found, run = [], calls.run
    monkeypatch.setattr(
        calls, "run", lambda trace, function, *rest: found.append(function) or run(trace, function, *rest)
    )
    return found
