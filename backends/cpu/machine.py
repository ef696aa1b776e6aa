"""What this machine offers generated code: an instruction set, a vector math library and some cores."""

from __future__ import annotations

import os
from collections.abc import Mapping
from functools import cache
from math import ceil
from typing import NamedTuple

from numpy._core._multiarray_umath import __cpu_features__  # type: ignore[import-not-found]

from . import system
from .native import address_of, open_library


class Machine(NamedTuple):
    name: str
    vector_bytes: int
    registers: int
    flags: tuple[str, ...] = ()
    libmvec: str | None = None  # the path of glibc's vector math library for x86, if it has all that we call


# A few fixed levels, where -march=native would make code that only one CPU can run and nobody has tested.
X86_64 = Machine("x86-64", 16, 16)
AVX2 = Machine("avx2", 32, 16, ("-mavx2", "-mfma", "-mf16c", "-mbmi2"))
AVX512 = Machine(
    "avx512", 64, 32, (*AVX2.flags, "-mavx512f", "-mavx512dq", "-mavx512bw", "-mavx512vl", "-mprefer-vector-width=512")
)
AARCH64 = Machine("aarch64", 16, 32)


@cache
def host() -> Machine:
    architecture = system.architecture()
    if architecture == "x86_64":
        return x86_level(__cpu_features__)._replace(libmvec=_libmvec())
    return AARCH64 if architecture == "aarch64" else Machine(architecture, 16, 16)


def x86_level(features: Mapping[str, bool]) -> Machine:
    """The best level that NumPy's table of features allows. Only recent NumPy lists BMI2 and the X86_V groups."""
    if not all(features.get(name, True) for name in ("AVX2", "FMA3", "F16C", "BMI2", "X86_V3")):
        return X86_64
    if not all(features.get(name, True) for name in ("AVX512F", "AVX512_SKX", "X86_V4")):
        return AVX2
    return AVX512


def _libmvec() -> str | None:
    """Compilers that bring a C library of their own, as Zig's and conda's do, would not find it by name."""
    try:
        address_of(open_library("libmvec.so.1"), "_ZGVbN2v_tanh")  # glibc 2.35 added it, with the others
    except (OSError, AttributeError):
        return None
    return system.loaded_path("libmvec")


@cache
def cores() -> int:
    """The most threads that are worth running. The runtime follows the affinity mask, but not a quota."""
    return min(os.cpu_count() or 1, cpu_quota(system.text_of("/proc/self/cgroup"), "/sys/fs/cgroup") or 1 << 30)


def cpu_quota(memberships: str, root: str) -> int | None:
    """The tightest quota, in whole cores, of the control groups listed in `memberships` and of their ancestors."""
    quotas = []
    for line in memberships.splitlines():
        _, controllers, path = line.split(":", 2)
        if controllers and "cpu" not in controllers.split(","):
            continue
        files = ("cpu.cfs_quota_us", "cpu.cfs_period_us") if controllers else ("cpu.max",)
        parts = path.rstrip("/").split("/")
        for depth in range(1, len(parts) + 1):
            folder = os.path.join(root, controllers, *parts[:depth])
            words = " ".join(system.text_of(os.path.join(folder, name)) for name in files).split()
            if len(words) == 2 and words[0].isdigit():
                quotas.append(ceil(int(words[0]) / int(words[1])))
    return min(quotas, default=None)
