import pytest

from numfuse.dsl.tracing import calls


@pytest.fixture
def traces(monkeypatch):
    """A list that gains the function each time one is traced."""
    found, run = [], calls.run
    monkeypatch.setattr(
        calls, "run", lambda trace, function, *rest: found.append(function) or run(trace, function, *rest)
    )
    return found
