from unittest import mock

import pytest

from numfuse.dsl.tape import stages


@pytest.fixture
def by_numpy(no_compiler):
    """Graphs run on the interpreter, and loops a step at a time."""
    with mock.patch.object(stages, "routine_caller", lambda routine, options: None):
        yield
