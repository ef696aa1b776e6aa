from unittest import mock

import pytest

from numfuse.dsl.python import forget_tapes
from numfuse.dsl.tape import stages


@pytest.fixture(autouse=True)
def _new_tapes():
    """`nf.jvp` and `nf.vjp` have one site each, whose tapes would carry one test's way of running into the next."""
    forget_tapes()


@pytest.fixture
def by_numpy(no_compiler):
    """Graphs run on the interpreter, and loops a step at a time."""
    with mock.patch.object(stages, "routine_caller", lambda routine, options: None):
        yield
