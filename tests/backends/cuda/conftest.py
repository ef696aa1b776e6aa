"""These tests use the cuda backend: on a GPU where there is one, and otherwise on the emulator."""

import importlib

import emulator
import pytest

import numfuse as nf


@pytest.fixture(autouse=True)
def cupy():
    module = importlib.import_module("cupy") if emulator.has_gpu() else emulator.cupy
    with emulator.as_cupy(module), nf.config(backend="cuda"):
        yield module


@pytest.fixture
def emulated(cupy):
    """For tests that look into the emulator. Gives its list of launches."""
    with emulator.as_cupy(emulator.cupy):
        emulator.kernels.LAUNCHES.clear()
        emulator.arrays.TRANSFERS.clear()
        yield emulator.kernels.LAUNCHES
