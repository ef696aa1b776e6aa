"""benchmarks/gpu.py: that it skips with no device, and that its report holds together on the emulator."""

import importlib
from pathlib import Path
from types import SimpleNamespace

import emulator
import numpy as np
import pytest


@pytest.fixture
def gpu(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[3] / "benchmarks")
    return importlib.import_module("gpu")


def test_it_skips_with_no_device(gpu, monkeypatch, capsys):
    monkeypatch.setattr("sys.argv", ["gpu.py"])
    with emulator.as_cupy(None):
        gpu.main()
    assert capsys.readouterr().out.startswith("skipped: ")


def test_the_report(gpu, emulated, monkeypatch, capsys):
    """Every batch takes the same made-up time, and NumPy's functions stand in for CuPy's."""
    event = SimpleNamespace(record=lambda: None, synchronize=lambda: None)
    runtime = SimpleNamespace(deviceSynchronize=lambda: None, getDeviceProperties=lambda _: {"name": b"emulator"})
    cuda = SimpleNamespace(Event=lambda: event, runtime=runtime, get_elapsed_time=lambda start, end: 30.0)
    stand_in = SimpleNamespace(**vars(np) | vars(emulator.cupy) | {"cuda": cuda})
    monkeypatch.setattr(gpu, "cupy", lambda: stand_in)
    monkeypatch.setattr(gpu, "COPY_BYTES", 1000)
    engines, only = "numfuse,cupy,cupy.fuse", "black_scholes,max_drawdown"
    gpu.report(SimpleNamespace(engines=engines, only=only, sizes="small", suite="workloads"))
    *_, scholes, drawdown, mean = capsys.readouterr().out.splitlines()
    assert scholes.split()[2:5] == drawdown.split()[2:5] == ["30000.0", "30000.0", "AttributeE"]
    assert mean == "geometric mean over plain CuPy: 1.00x, 2 cases"
