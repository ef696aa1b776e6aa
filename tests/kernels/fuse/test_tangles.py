"""Random programs in which every value has nearly the same shape, so that all of them interact.

The planner's thresholds are lowered, so that small arrays take the roads of large ones: chunks, seams, packing, and
calls that stay calls. NUMFUSE_TEST_SCALE multiplies how many are run.
"""

import os
import random
from unittest import mock

import numpy as np
import pytest
from plans import forget_plans

import numfuse as nf
from numfuse.kernels.fuse import fusion
from numfuse.kernels.fuse import products as fused_products
from numfuse.kernels.ir import products as product_sizes
from numfuse.kernels.lower import transfers
from numfuse.kernels.passes import products, seams, simplify, subgraphs
from numfuse.kernels.schedule import choice, crossings, splitting, tiling, unrolling

LOWERED = {
    splitting: {"SHORTEST_SPLIT": 9, "CHUNK_STEP": 5, "CHUNK_ELEMENTS": 8},
    choice: {"_pays_to_split": lambda outline, loop, target: not outline.tiles[loop]},
    seams: {"SMALLEST": 4},
    fusion: {"FEWEST_STAGED": 9},
    fused_products: {"LARGE": 16, "FEW_ROWS": 8, "LONG_SIDE": 12},
    product_sizes: {"CACHED_BYTES": 4000},
    crossings: {"LONG_ROW": 8, "FEW_ROWS": 20, "SMALLEST": 4, "CACHED_BYTES": 0},
    simplify: {"LARGE_FILL": 4},
    products: {"DEPTH_SHARE": 4, "FEW_ROWS": 2, "SMALL_BYTES": 2000, "STRIP": 8},
    subgraphs: {"LARGE_BODY": 1, "MANY_CALLS": 2},
    unrolling: {"LARGE_BYTES": 4000},
    transfers: {"STREAMED_BYTES": 1000, "STREAMED_RUN": 16},
    tiling: {"TASK_CYCLES": 10},
}
VALUES = [
    *("{a} + {b}", "{a} - {b}", "np.maximum({a}, {b})", "({a} * {b}) % 7", "{a} % 5 + 1", "np.sqrt({a} * {a})") * 2,
    *("{a}.sum({k}, keepdims=True) % 9", "{a}.max({k}, keepdims=True)", "{a}.min(keepdims=True)") * 2,
    "{a}.argmax({k}, keepdims=True) * 1.0",
    "{a} - {a}.max({k}, keepdims=True)",
    *("np.cumsum({a}, {k}) % 11", "np.maximum.accumulate({a}, {k})"),
    *("{a}.swapaxes(-1, -2)", "np.flip({a}, {k})", "{a}[..., :1]", "{a}.copy()", "np.zeros_like({a})"),
    *("np.roll({a}, 1, {k})", "np.roll({a}, -2, {k})", "np.concatenate([{a}[:1], {b}[1:]])"),
    *("({a} @ {b}) % 13", "({a} @ {b}.swapaxes(-1, -2)) % 13", "({a} @ {b} @ {a}) % 13", "{a}.swapaxes(-1, -2) @ {b}"),
    "nested({a}, {b})[{k}]",
]
WRITES = [
    *("{a} += {b}", "{a}[1:] = {b}[:-1]", "{a}[..., 1:-1] = {a}[..., 2:] - {b}[..., :-2]", "{a}[0] = {b}[-1]"),
    *("{a}[..., ::2] = 3", "{a}[..., 0] += {b}[..., -1]", "{a}[...] = {b}"),
]


def helper(a, b):
    return (a * b) % 3, a.sum(-1, keepdims=True) % 4 + b


def tangle(seed):
    """Source that NumPy runs with exact results, and its arguments."""
    rng = random.Random(seed)
    lengths = rng.sample([2, 3, 6, 9, 17, 37, 70], 2)
    shapes = [(*rng.choice([(), (), (), (3,), (10,)]), *rng.choices(lengths, k=2))] * 2
    shapes.append(rng.choice([shapes[0], shapes[0][-1:] * 2, (*shapes[0][:-1], 1)]))
    args = [
        np.random.default_rng(seed + k).integers(-3, 4, s).astype(float, rng.choice("CCF"))
        for k, s in enumerate(shapes)
    ]
    values, lines = {f"v{k}": arg.copy() for k, arg in enumerate(args)}, []
    forms = rng.sample(VALUES, 14) + rng.sample(WRITES, rng.choice([0, 0, 2, 5]))
    for _ in range(rng.randint(6, 24)):
        names, form = list(values), rng.choice(forms)
        text = form.format(a=rng.choice(names[-3:]), b=rng.choice(names), k=rng.choice([0, -1, -2]))
        line = text if form in WRITES else f"v{len(names)} = {text}"
        try:
            exec(line, {"np": np, "nested": helper}, values)
        except ValueError:
            continue
        if max(np.abs(x).max() for x in values.values()) > 1e4:
            break
        lines.append(line)
    made = [f"v{k}" for k in range(3 + sum(line.split()[0].isalnum() and "+=" not in line for line in lines))]
    results = [name for name in made[3:-1] if rng.random() < 0.2] + made[-1:]
    return "\n    ".join(["def program(v0, v1, v2):", *lines, f"return [{', '.join(results)}]"]), args


def outcome(source, args, wrap):
    namespace, args = {"np": np, "nested": wrap(helper)}, [arg.copy("K") for arg in args]
    exec(source, namespace)
    return [*wrap(namespace["program"])(*args), *args]


@pytest.fixture
def lowered_thresholds():
    patches = [mock.patch.multiple(module, **values) for module, values in LOWERED.items()]
    forget_plans()
    for patch in patches:
        patch.start()
    yield
    mock.patch.stopall()
    forget_plans()


@pytest.mark.parametrize("seed", range(round(40 * float(os.environ.get("NUMFUSE_TEST_SCALE", "1")))))
def test_agrees_with_numpy(seed, lowered_thresholds, monkeypatch):
    if seed % 3 == 0:  # as if memory were short, so that the kernels are cut and reordered
        monkeypatch.setattr(fusion, "is_wasteful", lambda *_: True)
        monkeypatch.setattr(fusion, "WORTH_SAVING", 0)
    source, args = tangle(seed)
    for got, want in zip(outcome(source, args, nf.jit), outcome(source, args, lambda f: f), strict=True):
        np.testing.assert_array_equal(got, want, err_msg=source, strict=True)
