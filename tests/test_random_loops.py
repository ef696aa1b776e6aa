"""Seeded random loops, in plain Python and through `nf.jit`. NUMFUSE_TEST_SCALE multiplies how many are run."""

import os
import platform
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from oracle import assert_alike, sharing
from random_loops import FAMILIES, program

import numfuse as nf

pytestmark = pytest.mark.c_backend

SCALE = float(os.environ.get("NUMFUSE_TEST_SCALE", "1"))


def outcome(function, call):
    args = call.arguments()
    try:
        with np.errstate(all="ignore"):
            result = function(*args)
    except (ArithmeticError, LookupError, ValueError, AssertionError, TypeError) as error:
        result = type(error).__name__, str(error)
    return result, args


def check(family, seed):
    made = program(family, seed)
    plain, compiled = made.function(), nf.jit(made.function(), threads=3)
    for call in made.calls:
        got, want = outcome(compiled, call), outcome(plain, call)
        try:
            assert_alike(got, want)
            assert sharing([got[0], got[1][:-1], got[1][-1][:8]]) == sharing([want[0], want[1][:-1], want[1][-1][:8]])
        except (AssertionError, ValueError) as error:
            error.add_note(f"{call}\n{made.source}")
            raise


@pytest.mark.parametrize("seed", range(max(round(3 * SCALE), 1)))
@pytest.mark.parametrize("family", FAMILIES)
def test_random_loops(family, seed):
    check(family, seed)


@pytest.mark.skipif((sys.platform, platform.machine()) != ("linux", "x86_64"), reason="needs x86 Linux")
@pytest.mark.parametrize(
    ("first", "compiler", "disabled_features"),
    [
        pytest.param(1000, "gcc -fsanitize=address,undefined -fno-sanitize-recover=all", "", id="sanitizers"),
        pytest.param(2000, "clang -Wall -Werror -Wno-unused", "", id="clang"),
        pytest.param(3000, "gcc", "X86_V4 AVX512F", id="avx2"),
        pytest.param(4000, "gcc", "X86_V3 X86_V4 AVX2", id="x86-64"),
    ],
)
def test_with_other_toolchains(run_python, first, compiler, disabled_features):
    if not shutil.which(compiler.split()[0]):
        pytest.skip(f"needs {compiler}")
    environment = {"CC": compiler, "NPY_DISABLE_CPU_FEATURES": disabled_features, "ASAN_OPTIONS": "detect_leaks=0"}
    if "sanitize" in compiler:
        environment["LD_PRELOAD"] = subprocess.check_output(["gcc", "-print-file-name=libasan.so"], text=True).strip()
    for seed in range(first, first + max(round(SCALE), 1)):
        script = f"""
            import os, sys
            os.environ.pop("LD_PRELOAD", None)
            sys.path.insert(0, {str(Path(__file__).parent)!r})
            from test_random_loops import FAMILIES, check
            for family in FAMILIES:
                check(family, {seed})
        """
        run_python(script, **environment)
