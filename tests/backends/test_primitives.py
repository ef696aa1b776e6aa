"""The memory and lane primitives, on every dtype, at each level of the instruction set."""

import ctypes
import mmap
import re
from functools import cache

import numpy as np
import pytest

from numfuse.backends.codegen.c_ops import element_name, prelude, type_name
from numfuse.kernels.ir.ops import DTYPES

from .vectors import COMPILERS, DEFAULT, FOR_AARCH64, I64, build, call, load, most_lanes

CONSTANT_STRIDES = {"back": -1, "2": 2, "3": 3, "4": 4}
IDLE = np.iinfo(np.int64).min
EACH_BIT = "UNROLLED for (int k = 0; k < __builtin_ctz(W); k++)"
EACH_COLUMN = "for (int k = 0; k < W; k++)"

# Each body sees `in` and `out`, and the numbers `n` (a count), `stride` and `columns`. _T and W are filled in.
BODIES = {
    "load": "store_T(out, load_T(in, n), W);",
    "store": "store_T(out, load_T(in, W), n);",
    "stream": "stream_T(out, load_T(in, W)); stream_fence();",
    "one": "store_T(out, load_one_T(in + 1), W); store_one_T(out + W, load_T(in, W));",
    "select": "store_T(out, select_T(first_lanes_boolxW(n), load_T(in, W), load_T(in + W, W)), W);",
    "last": "store_T(out, last_lane_T(load_T(in, W)), W);",
    "swap": f"{EACH_BIT} store_T(out + k * W, swap_lanes_T(load_T(in, W), 1 << k), W);",
    "shift": f"{EACH_BIT} store_T(out + k * W, shift_lanes_T(load_T(in, W), load_T(in + W, W), 1 << k), W);",
    "load_strided": "store_T(out, load_strided_T(in, stride, n), W);",
    "store_strided": "store_strided_T(out, stride, load_T(in, W), n);",
    "load_tile": f"load_tile_T(tile, in, stride, n, columns); {EACH_COLUMN} store_T(out + k * W, tile[k], W);",
    "store_tile": f"{EACH_COLUMN} tile[k] = load_T(in + k * W, W); store_tile_T(out, stride, tile, n, columns);",
}
# Constants take other paths, and so does a count that is known to be full.
for access in ("load", "store"):
    BODIES[f"{access}_tile_3"] = re.sub(r"\b(stride|columns)\b", "3", BODIES[f"{access}_tile"])
    BODIES[f"{access}_tile_2"] = re.sub(r"\bcolumns\b", "2", BODIES[f"{access}_tile"])
    for label, stride in CONSTANT_STRIDES.items():
        body = re.sub(r"\bstride\b", str(stride), BODIES[f"{access}_strided"])
        full = re.sub(r"\bn\b", "W", body)
        BODIES[f"{access}_strided_{label}"] = f"if (n == W) {{ {full} }} else {{ {body} }}"
GATHER = "store_T(out, gather_T(in, (i64xW){0} + 5 - lanes_i64xW() * lanes_i64xW() % 7, n), W);"


def source_for(compiler, types):
    uses, functions = set(), []
    for dtype, lanes in types:
        vector, element = type_name(dtype, lanes), element_name(dtype)
        uses.add(("load_tile", (), dtype, lanes))
        bodies = dict(BODIES)
        if lanes == most_lanes(compiler, I64):
            bodies["gather"] = GATHER
            uses.add(("lanes", (), I64, lanes))
        for name, body in bodies.items():
            body = body.replace("_T", f"_{vector}").replace("W", str(lanes))
            parameters = f"{element} *out, const {element} *in, i64 n, i64 stride, i64 columns"
            functions.append(f"void try_{name}_{vector}({parameters}) {{ {vector} tile[{lanes}]; {body} }}")
    return "\n".join([*prelude(uses), *functions])


def types_for(compiler):
    """Each dtype at full width and beside 64-bit lanes. Other compilers get one dtype of each size and kind of code."""
    dtypes = DTYPES if compiler == DEFAULT else map(np.dtype, ("?", "i2", "f4", "i8", "c8"))
    pairs = ((dtype, most_lanes(compiler, dtype, *beside)) for dtype in dtypes for beside in ((), (I64,)))
    return list(dict.fromkeys(pairs))


@cache
def guarded_memory():
    """Pages with an inaccessible one on either side, so that a stray access ends the test."""
    pages = np.frombuffer(mmap.mmap(-1, 8 * mmap.PAGESIZE), np.uint8)
    for guard in (pages[: mmap.PAGESIZE], pages[-mmap.PAGESIZE :]):
        assert ctypes.CDLL(None).mprotect(ctypes.c_void_p(guard.ctypes.data), mmap.PAGESIZE, 0) == 0
    return pages[mmap.PAGESIZE : -mmap.PAGESIZE]


def at_the_edge(values, at_start=False):
    memory = guarded_memory().view(values.dtype)
    placed = memory[: len(values)] if at_start else memory[len(memory) - len(values) :]
    placed[:] = values
    return placed


class Primitives:
    def __init__(self, library, dtype, lanes):
        self.library, self.dtype, self.lanes = library, dtype, lanes
        self.random = np.random.default_rng(lanes)

    def values(self, size):
        numbers = self.random.integers(0, 2 if self.dtype.kind == "b" else 120, size)
        return (numbers * (1 - 2j) if self.dtype.kind == "c" else numbers).astype(self.dtype)

    def run(self, name, out, source, count=0, stride=0, columns=0):
        call(self.library[f"try_{name}_{type_name(self.dtype, self.lanes)}"], out, source, count, stride, columns)
        return out

    def expect(self, name, source, want, *numbers):
        out = self.run(name, self.values(self.lanes**2 + 2), source, *numbers)
        assert np.array_equal(out[: len(want)], want), (name, self.dtype, self.lanes, numbers)

    def round_trip(self, suffix, positions, *numbers):
        """Loads from, and stores to, these positions and no others, at both ends of accessible memory."""
        active = positions != IDLE
        low, high = positions[active].min(initial=0), positions[active].max(initial=-1)
        where = positions[active] - low
        case = (suffix, self.dtype, self.lanes, numbers)
        for at_start in (False, True):
            memory = at_the_edge(self.values(high + 1 - low), at_start)
            loaded = self.run(f"load{suffix}", self.values(self.lanes**2), memory[-low:], *numbers)
            assert np.array_equal(loaded[: len(positions)][active], memory[where]), case

            fresh, want = self.values(self.lanes**2), memory.copy()
            want[where] = fresh[: len(positions)][active]
            self.run(f"store{suffix}", memory[-low:], fresh, *numbers)
            assert np.array_equal(memory, want), case

    def check_memory(self):
        lanes, lane = self.lanes, np.arange(self.lanes)
        tiles = [("_tile", lanes + 1, columns) for columns in (0, 1, lanes - 1, 99)]
        tiles += [("_tile_2", 5, 2), ("_tile_3", 3, 3)]
        for count in (-70, 0, 1, lanes // 2, lanes - 1, lanes, lanes + 1, 300):
            self.round_trip("", np.where(lane < count, lane, IDLE), count)
            for stride in (1, 7, -3):
                self.round_trip("_strided", np.where(lane < count, lane * stride, IDLE), count, stride)
            for label, stride in CONSTANT_STRIDES.items():
                self.round_trip(f"_strided_{label}", np.where(lane < count, lane * stride, IDLE), count)
            for suffix, stride, columns in tiles:
                active = (lane[:, None] < columns) & (lane < count)
                positions = np.where(active, lane[:, None] + lane * stride, IDLE).ravel()
                self.round_trip(suffix, positions, count, stride, columns)

    def check_lanes(self, has_gather):
        lanes, lane = self.lanes, np.arange(self.lanes)
        source = self.values(2 * lanes + 8)
        distances = 1 << np.arange(lanes.bit_length() - 1)[:, None]
        self.expect("one", source, source[[*[1] * lanes, 0]])
        self.expect("last", source, source[[lanes - 1] * lanes])
        self.expect("swap", source, source[(lane ^ distances).ravel()])
        self.expect("shift", source, source[np.where(lane < distances, lanes + lane, lane - distances).ravel()])
        assert np.array_equal(self.run("stream", at_the_edge(self.values(lanes)), source), source[:lanes])
        for count in (-1, 0, 1, lanes - 1, lanes, 300):
            self.expect("select", source, source[np.where(lane < count, lane, lanes + lane)], count)
            if has_gather:
                self.expect("gather", source, source[5 - lane[: max(count, 0)] ** 2 % 7], count)


@pytest.mark.parametrize("name", COMPILERS)
def test_primitives_touch_just_their_elements(name):
    compiler = COMPILERS[name]
    types = types_for(compiler)
    library = load(compiler, source_for(compiler, types))
    for dtype, lanes in types:
        primitives = Primitives(library, dtype, lanes)
        primitives.check_memory()
        primitives.check_lanes(has_gather=lanes == most_lanes(compiler, I64))


@pytest.mark.parametrize("name", FOR_AARCH64)
def test_primitives_compile_for_aarch64(name):
    compiler = FOR_AARCH64[name]
    assert build(compiler, source_for(compiler, types_for(compiler)))
