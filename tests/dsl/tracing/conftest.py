"""These tests are about tracing, so their graphs run on the interpreter. The conformance tests compile theirs."""

import pytest
from oracle import interpreted


@pytest.fixture(autouse=True)
def _no_compiler():
    with interpreted():
        yield
