"""tools/gpu_check.py, with no network and no device."""

import importlib
import subprocess
import sys
import tarfile
from pathlib import Path
from types import SimpleNamespace

import emulator
import pytest

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="it is for Linux")
ROOT = Path(__file__).parents[3]


@pytest.fixture
def tool(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "tools")
    return importlib.import_module("gpu_check")


def test_the_archive_has_the_checkout_and_wheels_for_each_python(tool, monkeypatch, tmp_path):
    if not (ROOT / ".git").exists():
        pytest.skip("this is no checkout")

    def download(command):
        version = next(word for word in command if word.startswith("--python-version")).partition("=")[2]
        assert {"pip", "pandas", "pytest", "scipy"} <= set(command) and any(word.startswith("cffi") for word in command)
        Path(command[command.index("--dest") + 1], f"cffi-{version}.whl").touch()

    monkeypatch.setattr(subprocess, "check_call", download)
    tool.pack(SimpleNamespace(archive=tmp_path / "a.tar.gz", more=["pandas"], pythons="3.11,3.14", machine="x86_64"))
    with tarfile.open(tmp_path / "a.tar.gz") as archive:
        names = {name.removeprefix("numfuse-gpu/") for name in archive.getnames()}
    assert {"wheels/cffi-3.11.whl", "wheels/cffi-3.14.whl", "numfuse/csrc/cuda/target.h"} <= names


def test_steps_cover_the_suite_and_the_benchmark(tool, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "benchmarks")
    (tmp_path / "wheels").mkdir()
    (tmp_path / "wheels" / "pip-1.whl").touch()
    words = {word for command in tool.steps(tmp_path).values() for word in command}
    assert set(tool.ROOT.glob("tests/**/test_*.py")) <= words
    assert {work.family for work in importlib.import_module("gpu_workloads").WORKLOADS.values()} <= words


def test_a_run_stops_at_a_failed_smoke_test_and_then_goes_on(tool, monkeypatch, tmp_path):
    for folder in ("numfuse", "wheels"):
        (tmp_path / folder).mkdir()
    scripts = {"install": "echo x >> ../count", "smoke test": "cat ../device", "slow": "sleep 60", "last": "echo end"}
    monkeypatch.setattr(tool, "ROOT", tmp_path / "numfuse")
    monkeypatch.setattr(tool, "STEP_SECONDS", 1)
    monkeypatch.setattr(tool, "steps", lambda _: {name: ["sh", "-c", text] for name, text in scripts.items()})

    def outcomes():
        with pytest.raises(SystemExit, match="True"):
            tool.run(SimpleNamespace(output=None, minutes=9))
        report = (tmp_path / "report" / "report.md").read_text()
        return [line.split(" | ")[1] for line in report.splitlines()[4:8]]

    assert outcomes() == ["passed", "failed", "not run", "not run"]
    (tmp_path / "device").write_text("found")
    assert outcomes() == ["passed", "passed", "timed out", "passed"]
    assert (tmp_path / "count").read_text() == "x\n"


def test_the_smoke_test_passes_on_the_emulator(tool, emulated, monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "cupy", emulator.cupy)
    monkeypatch.setattr(emulator.cupy.cuda.runtime, "getDeviceProperties", lambda _: {"name": b""}, raising=False)
    exec(tool.SMOKE_TEST.replace("300, 20_000", "9, 500"), {})
    assert capsys.readouterr().out.count("agrees") == 10
