"""Every test run has a cache folder of its own, which its worker and child processes share.

Runs on several versions of Python can share one too, which NUMFUSE_TEST_CACHE names.
"""

import importlib
import os
import subprocess
import sys
import tempfile
import textwrap
from unittest import mock

import pytest

if "PYTEST_XDIST_WORKER" not in os.environ:
    _cache = tempfile.TemporaryDirectory(prefix="numfuse-tests-", ignore_cleanup_errors=True)  # DLLs are in use
    os.environ["NUMFUSE_CACHE_DIR"] = os.environ.get("NUMFUSE_TEST_CACHE") or _cache.name
os.environ["PYTHONWARNINGS"] = "error:numfuse could not compile"  # for child processes; see `_no_failure_to_compile`


def pytest_addoption(parser):
    parser.addoption("--cuda", choices=["device", "emulated"], help="run every test with backend='cuda'")


def pytest_collection_modifyitems(config, items):
    if config.getoption("--cuda") == "device" and not importlib.import_module("emulator").has_gpu():
        for item in items:
            item.add_marker(pytest.mark.skip(reason="there is no CUDA device"))


@pytest.fixture(autouse=True)
def _backend(request):
    """Tests marked `c_backend` are about the processor's plans or toolchain, and keep to it."""
    where = request.config.getoption("--cuda")
    if where is None or request.node.get_closest_marker("c_backend"):
        yield
        return
    nf, emulator = map(importlib.import_module, ("numfuse", "emulator"))
    before, nf.config.backend = nf.config.backend, "cuda"  # a block would not reach other threads
    with emulator.as_cupy(emulator.cupy if where == "emulated" else importlib.import_module("cupy")):
        yield
    nf.config.backend = before


@pytest.fixture(autouse=True)
def _no_failure_to_compile(request):
    """Users get NumPy's answer when our code fails to compile. A test fails, whatever it catches or filters out."""
    if request.node.get_closest_marker("fails_to_compile"):
        yield
        return
    errors = []

    def fail(error):
        errors.append(error)
        raise error

    with mock.patch("numfuse.backends.runner._warn_of_failure", fail):
        yield
    assert not errors


def pytest_unconfigure():
    if "PYTEST_XDIST_WORKER" not in os.environ:
        _cache.cleanup()


@pytest.fixture
def start_python(tmp_path):
    """Starts a script in a new interpreter, with `np` and `nf` imported and these environment variables added."""
    started = []

    def start(script, **environment):
        script = "import numpy as np, numfuse as nf\n" + textwrap.dedent(script)
        environment = os.environ | {name: str(value) for name, value in environment.items()}
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        started.append(subprocess.Popen([sys.executable, "-c", script], cwd=tmp_path, env=environment, **pipes))
        return started[-1]

    yield start
    for process in started:
        process.kill()
        process.communicate()


@pytest.fixture
def run_python(start_python):
    """Like `start_python`, but waits for success, and returns what the script printed."""

    def run(script, **environment):
        process = start_python(script, **environment)
        output, errors = process.communicate(timeout=120)
        assert process.returncode == 0, output + errors
        return output.strip()

    return run
