"""Every row of the function table, and every ndarray method, against NumPy's own signature."""

import copy
import inspect
import operator
import runpy
import warnings
from contextlib import nullcontext
from inspect import Parameter
from pathlib import Path

import numpy as np
import pytest
from oracle import agree, assert_alike, interpreted, sample, strictly, without_mishaps

import numfuse as nf
from numfuse.dsl.array import routing

TABLE_PAGE = runpy.run_path(Path(__file__).parents[3] / "docs" / "function_table.py")

POSITIONAL = (Parameter.POSITIONAL_ONLY, Parameter.POSITIONAL_OR_KEYWORD)
NAMED = (Parameter.POSITIONAL_OR_KEYWORD, Parameter.KEYWORD_ONLY)


def parameters(function):
    return list(inspect.signature(function).parameters.values())


def numpys(key):
    return getattr(np.add, key) if isinstance(key, str) else key


ROWS = {
    TABLE_PAGE["name_of"](key): key
    for key in routing.TABLE.keys() - TABLE_PAGE["UNLISTED"]
    if not str(getattr(key, "__module__", "")).startswith("numfuse")
} | {"x[indices]": operator.getitem, "x[indices] = y": operator.setitem}

pytestmark = pytest.mark.skipif(np.__version__ < "2.4", reason="older NumPy has no signatures for its C functions")

# What NumPy's "no value" stands for.
UNSAID = {"keepdims": False, "where": True, "mean": None, "axis": -1, "order": "C", "kind": "introselect"}


@pytest.mark.parametrize("name", sorted(ROWS.keys() - {"arange", "ndarray.reshape", "ndarray.view"}))
def test_a_composite_declares_a_part_of_numpys_signature(name):
    """So a call that binds to it means the same to NumPy. The three left out parse arguments by rules of their own."""
    key = ROWS[name]
    theirs, ours = parameters(numpys(key)), parameters(routing.TABLE[key])[isinstance(key, str) :]
    if [p.name for p in ours][-2:] == ["args", "kwargs"]:
        return  # it hands all its arguments to NumPy's function, and the next test tries that
    by_position = [p for p in theirs if p.kind in POSITIONAL]
    by_name = {p.name: p for p in theirs if p.kind in NAMED}
    kinds = {p.kind for p in theirs}
    for position, parameter in enumerate(ours):
        if parameter.kind in POSITIONAL:
            match = by_position[position]
            assert parameter.kind is Parameter.POSITIONAL_ONLY or by_name.get(parameter.name) is match
        elif parameter.kind is Parameter.KEYWORD_ONLY and parameter.name in by_name:
            match = by_name[parameter.name]
        else:
            assert (Parameter.VAR_KEYWORD if parameter.kind is Parameter.KEYWORD_ONLY else parameter.kind) in kinds
            continue
        if parameter.default is not Parameter.empty and parameter.default != match.default:
            assert match.default in (np._NoValue, None) and parameter.default == UNSAID[parameter.name]


def holes(x):
    """With a row of NaN, and one more."""
    x[1] = x[0, 2] = np.nan
    return x


DATA = {
    "float": sample((3, 3), "f8", seed=3),
    "holes": holes(sample((3, 3), "f4", "F")),
    "integer": sample((3, 3), "i2"),
    "complex": sample((3, 3), "c16"),
    "swapped": sample((3,), ">f4"),
    "no axes": np.array(2.5),
    "empty": np.zeros((0, 3)),
}


class Made:
    """An argument that depends on the data."""

    def __init__(self, make):
        self.make = make


X, Y = Made(lambda x: x), Made(lambda x: np.flip(x).copy())
ROW, MASK = Made(lambda x: np.resize(x, 3)), Made(lambda x: x.real > 0)
FLAGS, SHAPES = [True, False], [(3, 3), 3, (2, -1)]
OUT = object()  # an array like the result
UFUNC_OPTIONS = ["dtype", "out", "where", "casting", "order"]

# The values to try for each name of a parameter. The first is used while another parameter is being tried.
VALUES = {
    names: values
    for names, values in {
        "a x m array ary arr x1 a1 A v y f z p val self prototype object element keys": [X, Made(lambda x: x.tolist())],
        "b x2 a2 B other values vals src test_elements fill_value value": [Y, ROW, 2, 1.5, np.float32(2.5), 1j],
        "dst sample": [X],
        "arrays tup choices choicelist": [[X, Y], (X, ROW), X, []],
        "condlist": [[MASK, Made(lambda x: x.real < 2)], [True, False]],
        "condition mask where": [MASK, True, False, [True, False, True]],
        "axis": [0, -1, None, (0, 1), (), [0], 2, 1.0],
        "axes": [(1, 0), None, 1, (0, 0)],
        "axis1 source axisa": [0, 1],
        "axis2 destination axisb axisc": [1, 0, -1],
        "dtype to from_ type1 type2 arg1 arg2 int_type": [np.dtype("f4"), None, "c16", np.int32, bool, ">f8"],
        "out": [OUT, None, Made(lambda x: np.zeros((3, 3), "c8")), Made(lambda x: np.zeros(3, "f4"))],
        "order": ["F", "C", "A", "K", None, "f", "X"],
        "casting": ["unsafe", "no", "safe", "X"],
        "keepdims subok endpoint retstep sparse returned deg equal_nan include_initial wrap writeable align "
        "increasing overwrite_input hermitian upper full_matrices compute_uv right invert assume_unique rowvar bias "
        "density stable optimize refcheck inplace": FLAGS,
        "copy": [True, False, None],
        "shape new_shape dimensions reps window_shape s": SHAPES,
        "k offset shift decimals ddof correction n N M num count ndmin ndmax edge_order kth ind": [1, 0, 2, -1, 3, 1.5],
        "indices_or_sections repeats pad_width bins obj": [3, 1, [1, 2], [2, 0, 1], 0, -1, 1.5, np.array([1, 2])],
        "indices": [[0, 2], 1, [[0], [2], [-1]], Made(lambda x: np.zeros(x.shape, int)), [7], [True]],
        "start stop step start_or_stop base dx": [1, 7.5, -2, ROW],
        "a_min min a_max max initial default nan posinf neginf prepend append to_end to_begin left rtol atol": [
            1, None, 0.5, np.float64(-1), ROW, 100_000, np.nan,
        ],
        "mean": [Made(lambda x: np.ones((1,) * x.ndim, x.dtype)), 0.5, None],
        "weights fweights aweights": [Made(lambda x: np.ones(x.shape)), [1, 2, 3], None],
        "mode": ["wrap", "clip", "edge", "reflect", "full", "X"],
        "ord": [1, 2, np.inf, -1, 0, "fro", None],
        "indexing": ["ij", "X"],
        "device": ["cpu", None, "X"],
        "like": [X],
        "q": [0.5, [0.25, 1]],
        "xp fp": [[-1, 0, 2]],
        "kind": ["stable", "real floating"],
        "side": ["right"],
        "method": ["nearest"],
        "norm": ["ortho"],
        "range": [(0, 2)],
        "key": [np.s_[1:4], np.s_[1:4, :1:3j], (ROW, ROW), (ROW, 1.5)],
    }.items()
    for names in names.split()
}  # fmt: skip

# Where a name means something else, or the signature does not say what `*args` and `**kwargs` are.
SPECIAL = {
    "where": {"x": [X, 1, 0.5], "y": [Y, 2, 1j]},
    "trapezoid": {"x": [Y, ROW, None]},
    "polyval": {"p": [ROW, [1, 2], []]},
    "searchsorted": {"a": [[-1, 0, 2]]},
    "ndarray.searchsorted": {"self": [Made(lambda x: np.sort(np.ravel(x)))]},
    "put": {"v": [2, ROW]},
    "fill_diagonal": {"val": VALUES["value"] + [X]},
    "ndarray.choose": {"self": [MASK]},
    "take_along_axis": {"indices": [*VALUES["indices"][3:], np.array([[0, 2, 7]])]},
    "put_along_axis": {"indices": VALUES["indices"][3:]},
    "x[indices]": {"b": [[0, 2], ([0], [1]), (np.s_[:], [1])]},
    "x[indices] = y": {"b": [[0, 2], ([0], [1]), (np.s_[:], [1]), MASK], "c": VALUES["value"]},
    "gradient": {"*": [(), (0.5,), (1, 2), ([0, 1, 3], 2)]},
    "einsum": {"*": [("...i,...i", X, Y), ("...", X), ("i...->...i", X)], "**": ["dtype", "order", "casting"]},
    "ndarray.reshape": {"*": [(-1,), (1, -1), ((-1, 1),), ()]},
    "ndarray.transpose": {"*": [(), (1, 0), ((1, 0),), (None,)]},
    "ndarray.item": {"*": [(), (1,), (0, 1)]},
    "ndarray.view": {"*": [(), ("u1",), (np.ndarray,), (None,)], "**": ["dtype"]},
    "broadcast_shapes": {"*": [((3, 1), 3)]},
    "pad": {"**": ["constant_values"], "constant_values": [1, 0.5, (1, 2), 100_000, np.nan, np.int64(100_000)]},
    "clip": {"**": UFUNC_OPTIONS, "where": [True], "a_max": [2, *VALUES["max"]]},
    "ndarray.clip": {"**": UFUNC_OPTIONS, "where": [True]},
    "ufunc.outer": {"**": UFUNC_OPTIONS, "where": [True]},
    "ufunc.reduce": {"**": ["keepdims", "initial", "where"]},
    "dsplit": {"ary": [Made(np.atleast_3d), Made(lambda x: x[None])], "indices_or_sections": [1, [1], 2]},
    "unpackbits": {"a": [np.uint8([[5, 200]])]},
    "finfo": {"dtype": ["f4", complex, int, X]},
    "rollaxis": {"a": [X], "start": [0, 2]},
    "kaiser": {"beta": [1.5, 0]},
    "ndarray": {"offset": [0]},
}
UNINITIALISED = ("empty", "empty_like", "ndarray")
METHODS = {
    f"ndarray.{name}": getattr(np.ndarray, name)
    for name in dir(np.ndarray)
    if name[0] != "_" and callable(getattr(np, name, None)) and callable(getattr(np.ndarray, name)) and name != "resize"
}


def calls(name, values=VALUES):
    """Pairs of positional and keyword arguments, in which each parameter takes each of its values both ways."""
    signature = parameters(numpys((ROWS | METHODS)[name]))
    values = values | {"*": [(X, Y), (X,), (X, ROW, 2)], "**": ["keepdims", "where", "initial", "mean"]}
    values |= SPECIAL.get(name, {})
    fixed = [p for p in signature if p.kind in POSITIONAL]
    required = [p for p in fixed if p.default is p.empty or (name in ("where", "clip") and p.name != "out")]
    kinds = {p.kind for p in signature}
    usual = tuple(values[p.name][0] for p in required)
    if Parameter.VAR_POSITIONAL in kinds:
        yield from ((usual + rest, {}) for rest in values["*"][1:])
        usual += values["*"][0]
    yield usual, {}
    yield usual[:-1], {}
    yield usual, {"unknown": 1}
    yield usual, {"out": OUT}
    for position, parameter in enumerate(fixed):
        before = tuple(p.default for p in fixed[len(usual) : position])
        for value in values.get(parameter.name, [None]):
            yield (*usual[:position], *before, value, *usual[position + 1 :]), {}
            if parameter not in required:
                yield usual, {parameter.name: value}
        if parameter in required:
            yield usual[:position], {p.name: values[p.name][0] for p in required[position:]}
    keywords = [p.name for p in signature if p.kind is Parameter.KEYWORD_ONLY]
    for keyword in keywords + (values["**"] if Parameter.VAR_KEYWORD in kinds else []):
        yield from ((usual, {keyword: value}) for value in values.get(keyword, [None]))


def caller(name):
    function = numpys((ROWS | METHODS)[name])
    if function.__name__ == "__getitem__":
        return lambda key: getattr(np, name)[key]

    def call(*args, **kwargs):
        if name.startswith("ndarray."):
            return getattr(np.asarray(args[0]), function.__name__)(*args[1:], **kwargs)
        result = function(*args, **kwargs)
        if name in UNINITIALISED:
            result.fill(0)
        return result

    return call


def made(value, x, out):
    if type(value) in (list, tuple):
        return type(value)(made(item, x, out) for item in value)
    if type(value) is dict:
        return {name: made(item, x, out) for name, item in value.items()}
    return out() if value is OUT else value.make(x.copy("K")) if type(value) is Made else copy.deepcopy(value)


def arrays_in(value):
    if isinstance(value, tuple | list):
        return [array for item in value for array in arrays_in(item)]
    return [value] if isinstance(value, np.ndarray) else []


def outcome(function, args, kwargs):
    """All that a caller sees: the result and the arguments, then what can be compared with `==`."""
    with warnings.catch_warnings(record=True, action="always") as caught, np.errstate(all="ignore"):
        try:
            result, error = function(*args, **kwargs), None
        except Exception as raised:
            result, error = None, type(raised)
    given = [*args, *kwargs.values()]
    results, arguments = arrays_in(result), arrays_in(given)
    if any(array.dtype == object for array in results):
        result = repr(result)
    facts = {
        "error": error,
        "warnings": set() if error else {(each.category, str(each.message).rstrip(".")) for each in caught},
        "same object": [a is b for a in results for b in results + arguments],
        "same memory": [np.shares_memory(a, b) for a in results for b in results + arguments],
        "read-only": ["WRITEABLE : False" in repr(a.flags) for a in results],
    }
    return (repr(result) if isinstance(result, np.finfo | np.iinfo) else result, arguments), facts


def check(name, x, args, kwargs):
    """Returns whether NumPy accepts the call."""
    call = caller(name)

    def out():
        plain = (
            tuple(None if value is OUT else value for value in args),
            {k: v for k, v in kwargs.items() if v is not OUT},
        )
        (result, _), _ = outcome(call, *made(plain, x, None))
        return np.ones_like(result if isinstance(result, np.ndarray | np.generic) else x)

    compiled = nf.jit(call)
    want, expected = outcome(call, *made((args, kwargs), x, out))
    for _ in ("evaluated", "replayed"):
        with nullcontext() if expected["error"] else without_mishaps():
            got, facts = outcome(compiled, *made((args, kwargs), x, out))
        if facts["error"] and expected["error"]:
            # On odd data a call may have two faults, and which is found first is no promise.
            assert issubclass(facts["error"], expected["error"]) or x is not DATA["float"]
            facts["error"] = expected["error"]
        assert facts == expected
        assert_alike(got, want, ulps=16)
        if expected["error"]:
            break
    return not expected["error"]


@pytest.mark.parametrize("name", sorted(ROWS | METHODS))
def test_each_argument_by_position_and_by_keyword(name):
    accepted = 0
    with interpreted():
        for args, kwargs in calls(name):
            for kind, x in DATA.items():
                try:
                    accepted += check(name, x, args, kwargs)
                except AssertionError as error:
                    error.add_note(f"{name} of {kind} data: {made((args, kwargs), x, lambda: 'out')}")
                    raise
    assert accepted


@pytest.mark.parametrize(
    "function",
    [
        lambda x: np.block([[x, x], [np.hstack([x, x])[:1]]]),
        lambda x: np.block([[[x[0, 0], 1]], [[x[0, :2]]]]),
        lambda x: np.nanstd(x, mean=np.nanmean(x, keepdims=True)),
        lambda x: np.clip(x, 0, 1, out=np.zeros_like(x), where=x > 0),
        lambda x: np.add.outer(x[0], x[1], out=np.zeros_like(x), where=x > 0),
        lambda x: np.asarray(x, copy.deepcopy(x.dtype)),
        lambda x: np.fix(x.astype("i2")),
    ],
)
def test_less_usual_calls(function):
    with interpreted():
        assert agree(function, lambda: (sample((3, 3), "f8"),), ulps=16, strict=False)


@pytest.mark.parametrize(
    "function",
    [
        lambda x: np.clip(x, 2),
        lambda x: np.block([[x], x]),
        lambda x: np.dot(x, x, out=np.zeros_like(x).T),
        lambda x: np.concatenate([x], out=np.zeros_like(x), dtype=float),
        lambda x: np.zeros(3, "i1").max(initial=x.sum() + 1000),
        lambda x: np.pad(np.zeros(3, "i1"), 1, constant_values=x.sum() + 1000),
    ],
)
def test_less_usual_errors(function):
    with interpreted():
        assert not agree(function, lambda: (sample((3, 3), "f8"),), strict=False)


@pytest.mark.parametrize(
    "function",
    [
        lambda x: x.mean(0, where=x > 0),
        lambda x: x.std(0, ddof=1, where=x > 0),
        lambda x: np.nanmean(x, 0),
        lambda x: np.nanvar(x, 0, ddof=1),
        lambda x: np.nanmin(x, 0) + np.nanmax(x),
    ],
)
def test_a_warning_follows_the_values_of_each_call(function):
    compiled, warned = nf.jit(function), []
    for column in ([1, 2], [np.nan, np.nan], [3, 4], [1, np.nan], [np.nan, np.nan]):
        x = np.array([column, [5, 6]], float).T
        with strictly():
            (got, facts), (want, expected) = (outcome(each, (x,), {}) for each in (compiled, function))
        assert facts == expected
        assert_alike(got, want, ulps=4)
        warned.append(bool(facts["warnings"]))
    assert set(warned) == {True, False}


@pytest.mark.filterwarnings("error")
def test_a_filter_inside_the_function_hides_a_warning():
    @nf.jit
    def quiet_mean(x):
        with warnings.catch_warnings(action="ignore"):
            return np.nanmean(x)

    assert [str(quiet_mean(np.full(2, value))) for value in (1.0, np.nan, np.nan)] == ["1.0", "nan", "nan"]
