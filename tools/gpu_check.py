#!/usr/bin/env python3
"""Checks numfuse on a GPU machine that has no network.

    python tools/gpu_check.py pack [--with REQUIREMENT]... [ARCHIVE]     where there is one
    tar xf numfuse-gpu.tar.gz && python3 numfuse-gpu/numfuse/tools/gpu_check.py run [--minutes N]     on the machine

`pack` takes the checkout, and the wheels that an image with CUDA and CuPy may lack, for each version of Python.
`run` installs them beside the checkout, and takes a smoke test, the benchmark and the suite in steps of at most
nine minutes. It writes report.md after each step, and a second `run` goes on where the first stopped.
"""

import argparse
import json
import os
import shutil
import signal
import subprocess
import sys
import tarfile
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
NAME = "numfuse-gpu"
PYTHONS = "3.11,3.12,3.13,3.14"
GLIBCS = ("2014", "_2_17", "_2_27", "_2_28")
TOOLS = ("pytest", "pytest-xdist", "hypothesis", "threadpoolctl", "setuptools", "scipy")
FAMILIES = ("elementwise", "reduction", "scan", "matmul", "float16", "gradient")
SIZES = ("1", "256", "4096")
STEP_SECONDS = 9 * 60
SHOWN_LINES = 60

SMOKE_TEST = """
import sys, cupy, numpy as np, numfuse as nf
from numfuse.backends.cuda import device

device.require()
print(sys.version, "NumPy", np.__version__, "CuPy", cupy.__version__)
print(cupy.cuda.runtime.getDeviceProperties(device.current())["name"].decode())

def softmax(x):
    e = np.exp(x - x.max(-1, keepdims=True))
    return e / e.sum(-1, keepdims=True)

x = np.random.default_rng(0).standard_normal((300, 20_000))
for name, function in {
    "elementwise": lambda x: 2 * x + 1,
    "strided": lambda x: x[::2, ::3] + 1,
    "short rows": lambda x: softmax(x[:, :100]),
    "long rows": softmax,
    "scan": np.cumsum,
    "own product": lambda x: np.tanh(x[:, :8] @ x[:8, :50]),
    "cuBLAS": lambda x: x @ x.T,
    "scatter": lambda x: np.histogram(x, 20, (-3, 3))[0],
    "libraries": nf.vmap(lambda r: np.linalg.solve(r[:400].reshape(20, 20), np.sort(np.fft.rfft(r).real)[:20])),
    "gradient": nf.grad(lambda x: np.sum(softmax(x) ** 2)),
}.items():
    with nf.config(backend="numpy"):
        want = function(x)
    np.testing.assert_allclose(nf.jit(function, strict=True)(cupy.asarray(x)).get(), want, rtol=1e-8, atol=1e-8)
    print(name, "agrees")
"""


def requirements():
    """NumPy is among them, since the machine's may be too old."""
    import tomllib

    return [*tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"], *TOOLS]


def pack(options):
    wanted = [*requirements(), *options.more]
    listing = ["git", "-C", ROOT, "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
    files = subprocess.check_output(listing, text=True).split("\0")
    with tempfile.TemporaryDirectory() as folder:
        platforms = [f"--platform=manylinux{glibc}_{options.machine}" for glibc in GLIBCS]
        for version in options.pythons.split(","):
            download = ["download", "--quiet", "--only-binary=:all:", f"--python-version={version}", *platforms]
            subprocess.check_call([sys.executable, "-m", "pip", *download, "--dest", folder, "pip", *wanted])
        Path(folder, "requirements.txt").write_text("\n".join(wanted))
        with tarfile.open(options.archive, "w:gz") as archive:
            archive.add(folder, f"{NAME}/wheels")
            for file in files:
                if (ROOT / file).is_file() and ROOT / file != options.archive.resolve():
                    archive.add(ROOT / file, f"{NAME}/numfuse/{file}")
    print(f"{options.archive}: {options.archive.stat().st_size / 1e6:.0f} MB")


def steps(home):
    """The command of each, by its name. The first two must pass for the others to mean anything."""
    python, wheels = sys.executable, home / "wheels"
    install = ["install", "--no-index", "--upgrade", "--find-links", wheels, "--target", home / "packages"]
    found = {
        "install": [python, max(wheels.glob("pip-*.whl")) / "pip", *install, "-r", wheels / "requirements.txt"],
        "smoke test": [python, "-c", SMOKE_TEST],
        "extensions": [python, "setup.py", "build_ext", "--inplace"],
    }
    pytest = [python, "-m", "pytest", "-q", "-rfE", "--tb=short", "--cuda=device", "--continue-on-collection-errors"]
    folders = sorted({file.parent for file in ROOT.glob("tests/**/test_*.py")}, key=lambda x: (x.name != "cuda", x))
    suite = {
        folder.relative_to(ROOT).as_posix(): [*pytest, "-n", "auto", "--maxprocesses=8", *folder.glob("test_*.py")]
        for folder in folders
    }
    found["tests/backends/cuda"] = suite.pop("tests/backends/cuda")
    for size in SIZES:
        for family in FAMILIES:
            found[f"benchmark {family} {size} MB"] = [python, "benchmarks/gpu.py", "--only", family, "--sizes", size]
    if sanitizer := shutil.which("compute-sanitizer"):
        kernels = [f"tests/backends/cuda/test_{name}.py" for name in ("kernels", "scatters")]
        for tool in ("memcheck", "racecheck"):
            found[tool] = [sanitizer, "--tool", tool, "--error-exitcode", "1", *pytest, *kernels]
    return found | suite


def outcome_of(command, log, home, seconds):
    paths = [home, home / "packages", *filter(None, [os.environ.get("PYTHONPATH")])]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(map(str, paths)), "PYTHONUNBUFFERED": "1"}
    with log.open("w") as output:
        streams = {"stdin": subprocess.DEVNULL, "stdout": output, "stderr": output}
        process = subprocess.Popen(command, cwd=ROOT, env=environment, start_new_session=True, **streams)
        try:
            return "failed" if process.wait(seconds) else "passed"
        except subprocess.TimeoutExpired:
            return "timed out"
        finally:
            if process.poll() is None:  # its workers are in its process group
                os.killpg(process.pid, signal.SIGKILL)
                process.wait()


def log_of(folder, name):
    return folder / f"{name.replace('/', '-').replace(' ', '-')}.log"


def report(names, done, folder):
    lines = ["# numfuse on a GPU", "", "| Step | Outcome | Seconds |", "|---|---|--:|"]
    lines += ["| {} | {} | {} |".format(name, *done.get(name, ("not run", ""))) for name in names]
    for name in filter(done.__contains__, names):
        is_wanted = done[name][0] != "passed" or name.startswith(("smoke", "benchmark"))
        output = log_of(folder, name).read_text(errors="replace").splitlines()
        lines += ["", f"## {name}", "", "```text", *output[-SHOWN_LINES if is_wanted else -1 :], "```"]
    return "\n".join(lines) + "\n"


def run(options):
    home, started = ROOT.parent, time.monotonic()
    if sys.version_info < (3, 11):  # noqa: UP036 (this file is run by whatever Python the machine has)
        sys.exit("numfuse needs Python 3.11 or later")
    if not (home / "wheels").is_dir():
        sys.exit("`run` is for the copy that is unpacked from the archive that `pack` makes")
    folder, commands = options.output or home / "report", steps(home)
    folder.mkdir(parents=True, exist_ok=True)
    state = folder / "steps.json"
    done = json.loads(state.read_text()) if state.exists() else {}
    is_first = True
    for number, (name, command) in enumerate(commands.items()):
        is_essential = number < 2
        if name in done and not (is_essential and done[name][0] != "passed"):
            continue
        start = time.monotonic()
        seconds = min(STEP_SECONDS, options.minutes * 60 - (start - started))
        outcome = outcome_of(command, log_of(folder, name), home, seconds) if seconds > 0 else "timed out"
        if outcome == "timed out" and seconds < STEP_SECONDS and not is_first:
            break  # the next run gives it all its time
        done[name], is_first = (outcome, round(time.monotonic() - start)), False
        state.write_text(json.dumps(done))
        (folder / "report.md").write_text(report(commands, done, folder))
        print(f"{name}: {outcome}", flush=True)
        if is_essential and outcome != "passed":
            break
    left, failed = len(commands.keys() - done), sum(outcome != "passed" for outcome, _ in done.values())
    print(f"{folder / 'report.md'}: {failed} steps did not pass, and {left} have not run")
    sys.exit(bool(failed or left))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    commands = parser.add_subparsers(required=True)
    packing, running = commands.add_parser("pack"), commands.add_parser("run")
    packing.add_argument("archive", nargs="?", type=Path, default=Path(f"{NAME}.tar.gz"))
    packing.add_argument("--with", dest="more", action="append", default=[], help="such as pandas or cupy-cuda13x")
    packing.add_argument("--pythons", default=PYTHONS)
    packing.add_argument("--machine", default="x86_64", choices=["x86_64", "aarch64"])
    packing.set_defaults(command=pack)
    running.add_argument("--minutes", type=float, default=float("inf"), help="stop after this long")
    running.add_argument("--output", type=lambda text: Path(text).resolve(), help="the folder for the report and logs")
    running.set_defaults(command=run)
    options = parser.parse_args()
    options.command(options)


if __name__ == "__main__":
    main()
