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
    """Every batch takes the same made-up time. Each gradient is held against the one that is written by hand."""
    event = SimpleNamespace(record=lambda: None, synchronize=lambda: None)
    runtime = SimpleNamespace(deviceSynchronize=lambda: None, getDeviceProperties=lambda _: {"name": b"emulator"})
    cuda = SimpleNamespace(Event=lambda: event, runtime=runtime, get_elapsed_time=lambda start, end: 30.0)
    pool = SimpleNamespace(free_all_blocks=lambda: None)
    more = {"cuda": cuda, "random": np.random, "get_default_memory_pool": lambda: pool}
    stand_in = SimpleNamespace(**vars(emulator.cupy) | more)
    monkeypatch.setattr(gpu, "cupy", lambda: stand_in)
    monkeypatch.setattr(gpu, "COPY_BYTES", 1000)
    engines, only = "numfuse,cupy,cupy.fuse", "black_scholes,max_drawdown,softmax_f16,gradient"
    gpu.report(SimpleNamespace(engines=engines, only=only, sizes="0.02"))
    _, header, *cases, mean = capsys.readouterr().out.splitlines()
    assert header.endswith("of copy") and mean == "geometric mean over plain CuPy: 1.00x, 7 cases"
    assert all(case.split()[3:6] == ["30000.0", "30000.0", "AttributeE"] and case.endswith("%") for case in cases)


@pytest.mark.parametrize("name", ["haversine", "gelu_f16", "softmax", "log_sum_exp"])
def test_a_size_is_the_bytes_that_a_case_moves(name, gpu):
    work = gpu.WORKLOADS[name]
    inputs = work.make(np.random.default_rng(0), gpu.count_for(work, 1 << 20))
    moved = sum(x.nbytes for x in inputs) + inputs[0].nbytes
    assert moved == pytest.approx(1 << 20, rel=0.02)
