"""Compiles kernels for real devices with NVRTC, which needs none to be present."""

import re
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

from cuda.bindings import nvrtc
from cuda.pathfinder import find_nvidia_header_directory

from numfuse.backends.cuda import launcher

CUPY_HEADERS = Path(find_spec("cupy").origin).parent / "_core" / "include"
INCLUDED = (*(CUPY_HEADERS / "cupy" / "_cccl").glob("*/"), CUPY_HEADERS, find_nvidia_header_directory("cudart"))


class Build(NamedTuple):
    ptx: str
    registers: int
    spilled_bytes: int
    shared_bytes: int


def _checked(status, *values):
    assert status == nvrtc.nvrtcResult.NVRTC_SUCCESS, status
    return values[0] if values else None


def _text(program, size_of, read):
    text = b" " * _checked(*size_of(program))
    _checked(*read(program, text))
    return text.decode().rstrip("\0")


def build(source, architecture):
    """With numfuse's options, and those that CuPy adds."""
    options = [*launcher.compiler_options(), *(f"-I{folder}" for folder in INCLUDED)]
    options += [
        "-ftz=true",
        "--device-as-default-execution-space",
        f"-arch={architecture}",
        "--ptxas-options=-v",
        "--no-cache",
    ]
    program = _checked(*nvrtc.nvrtcCreateProgram(source.encode(), b"kernel.cu", 0, [], []))
    (status,) = nvrtc.nvrtcCompileProgram(program, len(options), [option.encode() for option in options])
    log = _text(program, nvrtc.nvrtcGetProgramLogSize, nvrtc.nvrtcGetProgramLog)
    assert status == nvrtc.nvrtcResult.NVRTC_SUCCESS, log[:4000]
    ptx = _text(program, nvrtc.nvrtcGetPTXSize, nvrtc.nvrtcGetPTX)
    _checked(*nvrtc.nvrtcDestroyProgram(program))

    def most(pattern):
        return max(map(int, re.findall(pattern, log)), default=None)

    return Build(ptx, most(r"Used (\d+) registers"), most(r"(\d+) bytes spill"), most(r"(\d+) bytes smem") or 0)
