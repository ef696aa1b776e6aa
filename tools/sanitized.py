#!/usr/bin/env python3
"""Runs the tests' random programs with the kernels, the runtime and the extensions built under ASan and UBSan.

Each program is held against NumPy, as in the tests. Needs gcc on Linux. ASan does not see masked vector accesses.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import traceback
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
SANITIZERS = "-fsanitize=address,undefined -fno-sanitize-recover=all"
BATCH = 20  # array programs that one seed gives
PER_PROCESS = 3000  # programs: a process can load only so many kernels
COUNTS = {"sequences": 15_000, "loops": 600, "arrays": 4_400}


def _arrays(seed):
    import hypothesis
    from oracle import agree
    from random_programs import FAMILIES, programs
    from test_random_programs import seeded

    families = [*FAMILIES, "draws"]

    @hypothesis.seed(seed)
    @hypothesis.settings(seeded(BATCH), derandomize=False, database=None, phases=["generate"])
    @hypothesis.given(programs(families[seed % len(families)]))
    def check(program):
        agree(program.function(compiled=True), program.make, program.ulps, reference=program.function(compiled=False))

    check()


def _loops(seed):
    from test_random_loops import FAMILIES, check

    check(list(FAMILIES)[seed % len(FAMILIES)], seed)


def _sequences(seed):
    from test_call_sequences import check

    check(seed, calls=5, is_eager=seed % 3 > 0)


KINDS = {"sequences": (_sequences, 1), "loops": (_loops, 1), "arrays": (_arrays, BATCH)}


def run_inside(options):
    """In the process that has the sanitizers' library. A report of theirs ends it."""
    del os.environ["LD_PRELOAD"]  # the compiler is not under test
    from numfuse.backends.cpu import toolchain

    toolchain.FLAGS += (options.optimisation,)
    failures = 0
    for kind, (check, programs) in KINDS.items():
        seeds = range(options.seed, options.seed + getattr(options, kind) // programs)
        for seed in seeds:
            Path(options.inside).write_text(f"{kind}, seed {seed}")
            try:
                check(seed)
            except Exception:
                failures += 1
                print(f"{kind}, seed {seed}:", traceback.format_exc(), flush=True)
    sys.exit(f"{failures} failed" if failures else 0)


def run(folder, options):
    copy, last = folder / "numfuse", folder / "last"
    shutil.copytree(ROOT, copy, ignore=shutil.ignore_patterns(".*", "build", "*.so", "__pycache__"))
    building = os.environ | {"CFLAGS": f"{SANITIZERS} -O1 -fwrapv", "LDFLAGS": SANITIZERS}
    subprocess.run([sys.executable, "setup.py", "-q", "build_ext", "--inplace"], cwd=copy, env=building, check=True)
    environment = os.environ | {
        "CC": f"gcc {SANITIZERS}",
        "LD_PRELOAD": subprocess.check_output(["gcc", "-print-file-name=libasan.so"], text=True).strip(),
        "ASAN_OPTIONS": "detect_leaks=0:malloc_context_size=0:quarantine_size_mb=32",
        "PYTHONMALLOC": os.environ.get("PYTHONMALLOC", "malloc"),  # "pymalloc" is quicker, and hides small blocks
        "PYTHONPATH": os.pathsep.join(map(str, (folder, copy / "tests", copy / "tests/dsl/python"))),
        "PYTHONWARNINGS": "error:numfuse could not compile",
        "NUMFUSE_CACHE_DIR": os.environ.get("NUMFUSE_TEST_CACHE", str(folder / "cache")),
    }
    for kind, (_, programs) in KINDS.items():
        total = getattr(options, kind)
        for done in range(0, total, PER_PROCESS):
            counts = dict.fromkeys(KINDS, 0) | {kind: min(total - done, PER_PROCESS)}
            share = counts | {"seed": options.seed + done // programs, "inside": last}
            words = [f"--{name}={value}" for name, value in (vars(options) | share).items()]
            if subprocess.run([sys.executable, __file__, *words], env=environment).returncode:
                sys.exit(f"The last program was: {last.read_text()}")
        print(f"{total} {kind} have run", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    for kind, count in COUNTS.items():
        parser.add_argument(f"--{kind}", type=int, default=count, help=f"how many of these; {count} by default")
    parser.add_argument("--seed", type=int, default=2_000_000, help="the first")
    parser.add_argument("--optimisation", default="-Og", help="that of the kernels; -O2 compiles far more slowly")
    parser.add_argument("--inside", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.inside:
        return run_inside(options)
    with tempfile.TemporaryDirectory() as folder:
        run(Path(folder), options)


if __name__ == "__main__":
    main()
