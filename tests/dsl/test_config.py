import sys
import threading

import numpy as np
import pytest

import numfuse as nf
from numfuse.dsl.config import current, from_environment
from numfuse.kernels.ir.options import Options


def test_blocks_nest_and_restore_after_an_error():
    before = current()
    with pytest.raises(KeyError), nf.config(threads=np.int64(1), strict=True):
        with nf.config(fuse=False):
            assert current() == before._replace(threads=1, strict=True, fuse=False)
        nf.config.backend = "numpy"
        assert (nf.config.fuse, nf.config.backend) == (True, "numpy")
        raise KeyError
    assert current() == before


def test_other_threads_see_assignments_but_not_blocks_unless_they_inherit_the_context():
    seen = []
    thread = threading.Thread(target=lambda: seen.append((nf.config.threads, nf.config.strict)))
    before, nf.config.threads = nf.config.threads, 3
    try:
        with nf.config(strict=True):
            thread.start()
            thread.join()
    finally:
        nf.config.threads = before
    assert seen == [(3, bool(getattr(sys.flags, "thread_inherit_context", False)))]


@pytest.mark.parametrize(
    ("name", "value", "kind", "message"),
    [
        ("backend", "opencl", ValueError, "unknown backend 'opencl': choose from auto, c, cuda, numpy"),
        ("threads", 0, ValueError, "threads must be from 1"),
        ("threads", 1.5, TypeError, "threads must be an integer"),
        ("threads", True, TypeError, "threads must be an integer"),
        ("fuse", "no", TypeError, "fuse must be True or False"),
        ("cache_dir", 3, TypeError, "cache_dir must be a path"),
        ("thread", 2, (TypeError, AttributeError), "unknown option 'thread'"),
    ],
)
def test_bad_settings_change_nothing(name, value, kind, message):
    before = current()
    with pytest.raises(kind, match=message):
        nf.config(**{name: value})
    with pytest.raises(kind, match=message):
        setattr(nf.config, name, value)
    assert current() == before


def test_environment():
    variables = {"NUMFUSE_BACKEND": "numpy", "NUMFUSE_THREADS": "4", "NUMFUSE_CACHE_DIR": "/a/b"}
    assert from_environment(variables) == Options(backend="numpy", threads=4, cache_dir="/a/b")
    assert from_environment({"NUMFUSE_BACKEND": ""}) == Options()
    with pytest.raises(ValueError, match="NUMFUSE_THREADS='many'"):
        from_environment({"NUMFUSE_THREADS": "many"})


def test_a_block_that_is_never_entered_complains():
    with pytest.warns(RuntimeWarning, match=r"with nf.config\(strict=True\):.*nf.config.strict = True") as caught:
        nf.config(strict=True)
    assert [warning.filename for warning in caught] == [__file__]
    assert not nf.config.strict


@pytest.mark.filterwarnings("error")
def test_a_block_may_be_made_ahead_or_decorate_a_function():
    block = nf.config(strict=True)
    assert not nf.config.strict and "only in a block" in repr(block)
    with block:
        assert nf.config.strict
    del block
    is_strict = nf.config(strict=True)(lambda: nf.config.strict)
    assert is_strict() and is_strict() and not nf.config.strict
