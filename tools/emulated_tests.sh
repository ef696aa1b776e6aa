#!/usr/bin/env bash
# Runs the conformance cases and a share of the other tests on another system, emulated on x86-64 Linux.
#
#     tools/emulated_tests.sh windows|arm [pytest's arguments, in place of the usual tests]
#
# That system's Python comes from conda-forge and its packages from PyPI, once, into build/. Kernels and extensions are
# built with Zig's compiler; for arm, CC=aarch64-linux-gnu-gcc uses gcc and OpenMP instead.
set -euo pipefail
cd "$(dirname "$0")/.."
system=$1 && shift
home=$PWD/build/$system
version=3.12
tests=(tests/conformance tests/test_random_{programs,loops}.py tests/backends/test_{ops,accuracy}.py)

need() { command -v "$1" >/dev/null || { echo "This needs $1: $2" >&2 && exit 1; }; }
install() { "${PYTHON:-python3}" -m pip install --quiet --no-compile --no-warn-conflicts --only-binary :all: "$@"; }
requirements() {
    "${PYTHON:-python3}" -c "import tomllib; project = tomllib.load(open('pyproject.toml', 'rb'))['project']
print(*(each for each in $1 if ';' not in each))"
}
compiler=$(requirements "project['optional-dependencies']['compiler']")
read -ra packages <<<"$(requirements "project['dependencies']") setuptools pytest hypothesis scipy sympy threadpoolctl"

contents="$version ${packages[*]} $compiler"
is_ready() { [ "$(cat "$home/ready" 2>/dev/null)" = "$contents" ]; }

create() {
    need micromamba "see https://mamba.readthedocs.io"
    rm -rf "$home"
    micromamba create --quiet --yes --prefix "$home/python" --platform "$1" --channel conda-forge --override-channels \
        "python=$version"
}

case $system in
windows)
    need wine "apt install wine wine64"
    # NumPy needs Microsoft's own C library, which comes with conda-forge's Python.
    export WINEPREFIX=$home/wine WINEDEBUG=-all WINEDLLOVERRIDES='ucrtbase=n,b;mscoree,mshtml=' LANG=C.UTF-8
    if ! is_ready; then
        create win-64
        install --target "$home/python/Lib/site-packages" --upgrade --platform win_amd64 --python-version $version \
            "${packages[@]}" colorama "$compiler"
        rm "$home/python/DLLs/_wmi.pyd" # Wine 8 crashes in it, and `platform` can do without
        winecfg -v win10
    fi
    python() {
        (
            trap 'wineserver --kill || :' EXIT # a console that a test leaves behind would keep the pipe open
            PYTHONPATH=$(winepath --windows "$PYTHONPATH") wine "$home/python/python.exe" "$@" </dev/null 2>&1
        ) | cat
    }
    tests+=(tests/backends/cpu/test_{store,threads,toolchain}.py)
    unset CC
    ;;
arm)
    need qemu-aarch64 "apt install qemu-user"
    need aarch64-linux-gnu-gcc "apt install gcc-aarch64-linux-gnu libc6-dev-arm64-cross"
    if ! is_ready; then
        create linux-aarch64
        site=$home/python/lib/python$version/site-packages
        install --target "$site" --upgrade --platform manylinux_2_28_aarch64 --platform manylinux2014_aarch64 \
            --python-version $version "${packages[@]}"
        install --target "$site" "$compiler" # this machine's, which runs at full speed and builds for any
    fi
    python() { qemu-aarch64 -cpu neoverse-n1 -L /usr/aarch64-linux-gnu "$home/python/bin/python$version" "$@"; }
    tests+=(tests/backends/test_{primitives,special,draw_rows}.py)
    export CC=${CC:-zig} NUMFUSE_TEST_EMULATED=1 # for tests that take long on purpose
    ;;
*) echo "unknown system $system: choose windows or arm" >&2 && exit 1 ;;
esac
echo "$contents" >"$home/ready"

# A copy, so that its extensions stay apart from the checkout's. The folder's name is awkward on purpose.
copy="$home/a földer/numfuse"
rm -rf "$copy" && mkdir -p "$copy"
git ls-files --cached --others --exclude-standard | tar --create --ignore-failed-read --files-from - | tar -xC "$copy"
cd "$copy"
export PYTHONIOENCODING=utf-8 PYTHONPATH=${copy%/*} NUMFUSE_TEST_SCALE=${NUMFUSE_TEST_SCALE:-0.25}
python setup.py --quiet build_ext --inplace
python -c "import numfuse.backends.cpu._launcher, numfuse.backends.cpu._routine, numfuse.dsl.tape._dispatch"
[ $# = 0 ] || tests=("$@")
python -m pytest -q "${tests[@]}"
