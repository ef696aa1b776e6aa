"""A pytest plugin that runs NumPy's own installed tests twice: as they are, and with the whole body under `nf.jit`.

A test that passes plainly must pass under jit, unless it counts references or numpy_suite.txt gives the reason.
`make test-numpy` runs this file, which starts one pytest for each of NumPy's files.
Its arguments are names of those files, and options for pytest.
"""

import os
import resource
import signal
import subprocess
import sys
import tempfile
from collections import defaultdict
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from types import FunctionType, MethodType
from unittest import mock

import numpy as np
import pytest
from _pytest.runner import runtestprotocol

import numfuse as nf
from numfuse.backends.interpreter import interpret
from numfuse.dsl.python import entries, launching, regions

NUMPY = Path(np.__file__).parent
FOLDERS = ("_core/tests", "lib/tests")
# These are about building programs, or about the processor's instructions.
LEFT_OUT = ("test_cpu_", "test_cython", "test_limited_api", "test_mem_policy", "test_simd", "test_array_interface")
LONGEST_PLAIN = 0.25  # seconds of the processor; a slower test is left out
LONGEST_COMPILED = 60
MOST_MEMORY = 3 << 30  # bytes; a test that wants more fails plainly too


class Overdue(BaseException):
    pass


def pytest_addoption(parser):
    parser.addoption("--compile", action="store_true", help="compile the graphs, which are otherwise interpreted")
    parser.addoption("--cases", type=int, default=6, help="the most cases to run of a test with parameters")


def pytest_configure(config):
    resource.setrlimit(resource.RLIMIT_DATA, (MOST_MEMORY, resource.getrlimit(resource.RLIMIT_DATA)[1]))
    signal.signal(signal.SIGVTALRM, _give_up)


def _give_up(number, frame):
    raise Overdue


def pytest_collection_modifyitems(config, items):
    cases = defaultdict(list)
    for item in items:
        if type(getattr(item, "function", None)) is FunctionType and not item.get_closest_marker("slow"):
            cases[_name(item)].append(item)
    most = config.getoption("--cases")
    items[:] = [item for found in cases.values() for item in found[:: -(-len(found) // most)]]


def _name(item):
    return "::".join([item.path.stem, *([item.cls.__name__] if item.cls else []), item.originalname])


def _known_differences():
    """The file has a reason after each `#`, and beneath it the tests that differ for that reason."""
    lines = Path(__file__).with_suffix(".txt").read_text().splitlines()
    return {line for line in lines if line and not line.startswith("#")}


def _eagerly(config):
    """Every region gets a tape, however little it does."""
    patches = ExitStack()
    patches.enter_context(mock.patch.object(regions, "is_worth_compiling", lambda *_: True))
    worth = entries.is_worth_following

    def is_worth_following(function, *rest):  # NumPy's assertions would take nearly all of the time
        return not function.__globals__.get("__name__", "").startswith("numpy.testing") and worth(function, *rest)

    patches.enter_context(mock.patch.object(entries, "is_worth_following", is_worth_following))
    if not config.getoption("--compile"):
        patches.enter_context(mock.patch.object(launching, "compiled", lambda graph, *_: partial(interpret, graph)))
    return patches


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item):
    with ExitStack() as stack:
        if item.is_compiled:
            plain = item.obj
            compiled = nf.jit(getattr(plain, "__func__", plain))
            item.obj = MethodType(compiled, plain.__self__) if type(plain) is MethodType else compiled
            stack.enter_context(_eagerly(item.config))
        stack.callback(signal.setitimer, signal.ITIMER_VIRTUAL, 0)
        signal.setitimer(signal.ITIMER_VIRTUAL, LONGEST_COMPILED if item.is_compiled else LONGEST_PLAIN)
        return (yield)


def _run(item, following, is_compiled):
    item.is_compiled = is_compiled
    return runtestprotocol(item, log=False, nextitem=following)


def pytest_runtest_protocol(item, nextitem):
    item.ihook.pytest_runtest_logstart(nodeid=item.nodeid, location=item.location)
    reports = _run(item, item.parent, is_compiled=False)
    if any(report.failed or hasattr(report, "wasxfail") or report.skipped for report in reports):
        item.add_marker(pytest.mark.skip(reason="it does not pass plainly, or not soon enough"), append=False)
    elif "getrefcount" in item.function.__code__.co_names:
        item.add_marker(pytest.mark.xfail(reason="tapes hold references to constants", strict=False))
    elif _name(item) in _known_differences():
        item.add_marker(pytest.mark.xfail(reason="see numpy_suite.txt", strict=False))
    for report in _run(item, nextitem, is_compiled=True):
        item.ihook.pytest_runtest_logreport(report=report)
    item.ihook.pytest_runtest_logfinish(nodeid=item.nodeid, location=item.location)
    return True


def main(arguments):
    names = [each for each in arguments if each.startswith("test_")]
    options = [each for each in arguments if each not in names]
    paths = sorted(path for folder in FOLDERS for path in (NUMPY / folder).glob("test_*.py"))
    failed = []
    for path in paths:
        if path.stem in names if names else not path.stem.startswith(LEFT_OUT):
            print(path.stem, flush=True)
            with tempfile.TemporaryDirectory() as folder:  # some tests write where they are run
                command = [sys.executable, __file__, "--one", str(path), *options]
                if subprocess.run(command, cwd=folder).returncode not in (0, pytest.ExitCode.NO_TESTS_COLLECTED):
                    failed.append(path.stem)
    return f"new differences in {', '.join(failed)}" if failed else None


if __name__ == "__main__":
    if sys.argv[1:2] == ["--one"]:
        quietly = ["-q", "--disable-warnings", "--assert=plain", "-p", "no:cacheprovider"]
        alone = ["-c", os.devnull, "--rootdir", str(NUMPY), "--confcutdir", str(NUMPY)]  # with no settings of ours
        sys.exit(pytest.main([*quietly, *alone, *sys.argv[2:]], plugins=[sys.modules[__name__]]))
    sys.exit(main(sys.argv[1:]))
