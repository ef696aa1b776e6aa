"""The notebooks run, and so does everyday notebook work, in real IPython kernels."""

import os
import textwrap
import time
from ast import literal_eval
from contextlib import contextmanager
from pathlib import Path

import nbformat
import pytest
from jupyter_client import KernelManager

NOTEBOOKS = sorted((Path(__file__).parent.parent / "notebooks").glob("*.ipynb"))
PATIENCE = 120  # seconds, after which a kernel counts as stuck


class Session:
    def __init__(self, manager, client):
        self.manager, self.client = manager, client

    def outputs(self, code):
        """What the cell displays, by media type."""
        messages = []
        reply = self.client.execute_interactive(textwrap.dedent(code), output_hook=messages.append, timeout=PATIENCE)
        contents = [message["content"] for message in messages]
        assert reply["content"]["status"] == "ok", "\n".join(reply["content"]["traceback"])
        assert not any("traceback" in content for content in contents), contents  # of a failed display
        return [content["data"] for content in contents if "data" in content]

    def value(self, code):
        return literal_eval(self.outputs(code)[-1]["text/plain"])

    def interrupt(self, code, started):
        """Runs a cell until the file `started` exists, and returns the name of the error that ends it."""
        self.client.execute(textwrap.dedent(code), stop_on_error=False)
        deadline = time.monotonic() + PATIENCE
        while not started.exists():
            assert time.monotonic() < deadline
            time.sleep(0.01)
        self.manager.interrupt_kernel()
        return self.client.get_shell_msg(timeout=PATIENCE)["content"].get("ename")

    def completions(self, code):
        return {match.lstrip(".") for match in self.client.complete(code, reply=True)["content"]["matches"]}


@contextmanager
def kernel_in(folder):
    """A new kernel, whose files and compiled kernels all go in `folder`."""
    manager = KernelManager(transport="ipc", ip=str(folder / "k"), connection_file=str(folder / "kernel.json"))
    settings = {"NUMFUSE_CACHE_DIR": str(folder / "cache"), "IPYTHONDIR": str(folder / "ipython")}
    manager.start_kernel(cwd=folder, env=os.environ | settings)
    client = manager.client()
    try:
        client.start_channels()
        client.wait_for_ready(PATIENCE)
        session = Session(manager, client)
        session.outputs("import numpy as np, numfuse as nf")
        yield session
    finally:
        client.stop_channels()
        manager.shutdown_kernel(now=True)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("jupyter")


@pytest.fixture(scope="module")
def session(folder):
    with kernel_in(folder) as session:
        yield session


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_a_notebook_runs_and_shows_something_rich(path, tmp_path_factory):
    notebook = nbformat.read(path, as_version=4)
    nbformat.validate(notebook)
    with kernel_in(tmp_path_factory.mktemp("notebook")) as session:
        session.outputs("%reset -f")
        shown = [data for cell in notebook.cells if cell.cell_type == "code" for data in session.outputs(cell.source)]
    assert any(data.keys() & {"text/html", "image/png"} for data in shown)
    comparisons = [data["text/plain"] for data in shown if "\ncompile " in data["text/plain"]]
    assert comparisons and all(text.startswith("Agrees with NumPy") for text in comparisons)


def test_specs_and_plans_display_richly(session):
    shown = session.outputs("x = nf.arg('x'); f = nf.kernel(x + 1); display(x + 1, f, nf.explain(f, np.ones(9)))")
    formula = {"text/plain", "text/markdown", "text/latex"}
    assert [set(data) for data in shown] == [formula, formula, {"text/plain", "text/html"}]


def test_the_lines_of_a_cell_are_listed(session):
    session.outputs("@nf.jit\ndef cell(a):\n    return a + 1  # <b>\ncell(np.ones(9))")
    (shown,) = session.outputs("nf.explain(cell)")
    assert "\ncell\n" in shown["text/plain"] and "kernel 1  3      return a + 1  # <b>" in shown["text/plain"]
    assert "# &lt;b&gt;" in shown["text/html"]


CELL = """
    scale = 2.0
    def helper(a):
        return a + 1
    @nf.jit
    def function(a):
        return helper(a) * scale
    x, y = nf.args("x", "y")
    spec = nf.elementwise(x * x - y)
    values = np.full(50_000, 3.0)
    def state():
        return float(function(values)[0]), float(spec(values, values)[0]), nf.cache_info().compiles
    state()
"""


def test_running_again_redefining_and_restarting_give_nothing_stale_and_compile_nothing_twice(tmp_path_factory):
    folder = tmp_path_factory.mktemp("restart")
    with kernel_in(folder) as session:
        assert session.value(CELL) == session.value(CELL) == (8, 6, 2)
        assert session.value("scale = 5.0; state()") == (20, 6, 2)
        assert session.value("values[:] = 4; state()") == (25, 12, 2)
        assert session.value("def helper(a):\n    return a / 8\nstate()")[:2] == (2.5, 12)
        assert session.value(CELL.replace("* scale", "- scale").replace("x * x", "x / x"))[:2] == (2, -2)
        compiles = session.value("state()")[2]
        assert session.value(CELL) == (8, 6, compiles)
    with kernel_in(folder) as session:
        assert session.value(CELL) == (8, 6, 0)
        assert session.value(CELL.replace("* scale", "- scale")) == (2, 6, 0)


def test_autoreload_gives_nothing_stale(session, folder):
    module = folder / "edited.py"
    source = "import numfuse as nf\ndef helper(a): return a + {}\n@nf.jit\ndef function(a): return helper(a) * {}\n"
    module.write_text(source.format(1, 2))
    session.outputs("%load_ext autoreload\n%autoreload 2\nimport edited")
    for turn, (added, factor) in enumerate([(1, 2), (30, 2), (30, 500)]):
        module.write_text(source.format(added, factor))
        os.utime(module, (time.time() + 10 * turn,) * 2)
        assert session.value("float(edited.function(np.ones(50_000))[0])") == (1 + added) * factor
    session.outputs("%autoreload 0")


def test_an_interrupt_ends_a_compile(session, folder):
    compiler = folder / "stalling-cc"
    compiler.write_text("#!/bin/sh\necho $$ > pid && touch compiling && exec sleep 3600\n")
    compiler.chmod(0o755)
    session.outputs("import os, unittest.mock; function = nf.jit(lambda a: np.cbrt(a) + 1)")
    cell = """
        with unittest.mock.patch.dict(os.environ, CC="./stalling-cc"):
            function(np.ones(50_000))
    """
    assert session.interrupt(cell, folder / "compiling") == "KeyboardInterrupt"
    with pytest.raises(ProcessLookupError):
        os.kill(int((folder / "pid").read_text()), 0)
    assert session.value("float(function(np.full(50_000, 8.0))[0])") == 3


def test_an_interrupt_ends_a_long_plan_between_its_kernels(session, folder):
    """The interrupt comes after a second of work. The plan holds many more, and then writes its result."""
    session.outputs("""
        import threading, time
        def fourfold(f):
            return lambda x: f(f(f(f(x))))
        @nf.jit
        def long(out, a, b):
            step = lambda total: np.sin(a[:, None] * total + b).max(axis=1).mean()
            out[0] = fourfold(fourfold(fourfold(step)))(0)
        def watch():
            start = time.process_time()
            while time.process_time() < start + 1:
                time.sleep(0.01)
            open("running", "w").close()
        out, large = np.zeros(1), np.ones(20_000)
    """)
    assert session.value("len(nf.explain(long, out, large, large).plans)") == 1
    cell = "threading.Thread(target=watch).start(); long(out, large, large)"
    assert session.interrupt(cell, folder / "running") == "KeyboardInterrupt"
    assert session.value("out.tolist()") == [0]
    assert session.value("long(out, np.zeros(300), np.ones(300)); out.round(4).tolist()") == [0.8415]


def test_tab_completion_and_help(session):
    session.outputs("x = nf.arg('x'); spec = nf.elementwise(x * nf.arg('slope')); plan = nf.explain(spec, 1.0, 2.0)")
    assert set(session.value("nf.__all__")) <= session.completions("nf.")
    assert {"sum", "reshape", "T"} <= session.completions("x.")
    assert {"threads", "backend"} <= session.completions("nf.config.")
    assert {"kernels", "fallbacks"} <= session.completions("plan.")
    assert "slope=" in session.completions("spec(sl")
    assert "sine" in session.value("import pydoc; pydoc.render_doc(nf.sin)")
    assert session.value("[name for name in nf.__all__ if not getattr(nf, name).__doc__]") == []
    signature = session.client.inspect("spec", reply=True)["content"]["data"]["text/plain"]
    assert "slope" in signature
