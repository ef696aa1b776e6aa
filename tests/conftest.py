"""Every test run has a cache folder of its own, which its worker and child processes share."""

import os
import subprocess
import sys
import tempfile
import textwrap

import pytest

if "PYTEST_XDIST_WORKER" not in os.environ:
    _cache = tempfile.TemporaryDirectory(prefix="numfuse-tests-")
    os.environ["NUMFUSE_CACHE_DIR"] = _cache.name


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
