"""Globals, closures, objects and other libraries: never stale, and on the warm path wherever guards can hold."""

import contextlib
import enum
import functools
import sys

import numpy as np
import pytest
from oracle import agree_in_turn, assert_alike, strictly

import numfuse as nf

pytestmark = pytest.mark.usefixtures("no_compiler")

GAIN = 2.0
WEIGHTS = np.arange(4.0)
SETTINGS = {"layers": [{"w": np.ones(4), "b": 1.0}], "name": "a"}
NAMES = {"a", "b"}
CALLS = 0
X = np.arange(4.0)
this_module = sys.modules[__name__]


def helper(x, power=2, *, shift=0.5):
    return (x * GAIN) ** power + shift


def test_changed_values_need_no_new_tape(misses, monkeypatch):
    offset = 1.0

    def model(x):
        for layer in SETTINGS["layers"]:
            x = helper(x * layer["w"] + layer["b"])
        return x + WEIGHTS.dot(x) * offset + this_module.GAIN

    compiled = nf.jit(model)
    assert_alike(compiled(X), model(X))
    offset = 3.0
    monkeypatch.setattr(this_module, "GAIN", 5.0)
    monkeypatch.setattr(this_module, "WEIGHTS", -WEIGHTS)
    monkeypatch.setitem(SETTINGS, "layers", [{"b": 4.0, "w": X}])
    monkeypatch.setitem(helper.__kwdefaults__, "shift", 8.0)
    assert_alike(compiled(X), model(X))
    assert len(misses) == 1


def test_changed_code_and_structure_are_seen(monkeypatch):
    def model(x):
        return abs(helper(np.sin(x))) * len(SETTINGS["layers"]) + (SETTINGS["name"] == "a") + SETTINGS.get("more", 0)

    compiled = nf.jit(model)
    for change in (
        lambda: None,
        lambda: monkeypatch.setattr(helper, "__defaults__", (3,)),
        lambda: monkeypatch.setattr(helper, "__code__", (lambda x, power, *, shift: x - power).__code__),
        lambda: monkeypatch.setattr(this_module, "helper", lambda x: x * 7),
        lambda: monkeypatch.setattr(np, "sin", np.cos),
        lambda: monkeypatch.setattr(this_module, "abs", np.negative, raising=False),
        lambda: monkeypatch.setitem(SETTINGS, "layers", []),
        lambda: monkeypatch.setitem(SETTINGS, "name", "b"),
        lambda: monkeypatch.setitem(SETTINGS, "more", X),
    ):
        change()
        assert_alike(compiled(X), model(X))


def test_a_table_of_shifts_is_guarded_by_its_contents(misses):
    shifts = np.array([1, -1, 2])

    def stream(x):
        return sum(np.roll(x * k, shift)[: shifts[2] + 1] for k, shift in enumerate(shifts))

    compiled = nf.jit(stream)
    with strictly():
        assert_alike(compiled(X), stream(X))
        misses.clear()
        assert_alike(compiled(X), stream(X))
        assert misses == []
        shifts[1:] = 3
        assert_alike(compiled(X), stream(X))


def counting_up(counter):
    counter += 1
    return np.unique(counter), X[: counter[0]]


def test_a_table_that_was_written_is_not_guarded():
    agree_in_turn(counting_up, np.zeros(2, int), strict=False)


def test_the_methods_of_an_enum_are_not_stale(monkeypatch):
    class Unit(enum.Enum):
        METRE = 1.0

        def convert(self, x):
            return x * self.value * GAIN

    compiled = nf.jit(lambda x, unit: unit.convert(x) if unit is Unit.METRE else x)
    assert_alike(compiled(X, Unit.METRE), X * 2)
    monkeypatch.setattr(this_module, "GAIN", 5.0)
    assert_alike(compiled(X, Unit.METRE), X * 5)


def test_functions_as_arguments_share_a_tape(misses):
    def scaled(k):
        return lambda x: x * k

    apply = nf.jit(lambda f, x: f(x) + 1)
    for k in (1.0, 2.0, 3.0):
        assert_alike(apply(scaled(k), X), X * k + 1)
    assert len(misses) == 1
    assert_alike(apply(np.negative, X), 1 - X)
    assert_alike(apply(functools.partial(np.add, 2), X), X + 3)


class Base:
    damping = 0.5

    def __init__(self):
        self.u, self._value, self.steps, self.history = np.arange(6.0), 0.25, 0, []

    def force(self):
        return -self.u * GAIN


class Solver(Base):
    @property
    def dt(self):
        return self._value

    @dt.setter
    def dt(self, value):
        self._value = value

    @staticmethod
    def middle(u):
        return u[1:-1]

    @classmethod
    def rate(cls):
        return cls.damping

    def force(self):
        return super().force() * self.rate()

    def step(self):
        self.previous = self.u
        self.u = self.u + self.dt * self.force()
        self.middle(self.u)[:] += 1
        self.dt *= 0.5
        self.steps += 1
        self.history.append(self.u.sum())
        return self

    def __call__(self, x):
        return x * self.dt


def test_a_stateful_method_stays_warm(misses):
    agree_in_turn(Solver.step, Solver(), calls=5)
    assert len(misses) == 1


def test_a_decorated_method_and_changed_classes(monkeypatch):
    class Fast(Solver):
        energy = nf.jit(lambda self, k: self(self.force()) * k)

    solver = Fast()
    for change in (
        lambda: None,
        lambda: monkeypatch.setattr(Base, "damping", 3.0),
        lambda: monkeypatch.setattr(Base, "force", lambda self: self.u),
        lambda: setattr(solver, "force", lambda: X),
    ):
        change()
        assert_alike(solver.energy(k=2), solver(solver.force()) * 2)
        assert_alike(nf.jit(lambda s: s.energy(2))(solver), solver(solver.force()) * 2)


def test_two_names_for_one_object():
    def program(a, b):
        a.u = a.u + 1
        return b.u * 2

    compiled, first, second = nf.jit(program), Base(), Base()
    assert_alike(compiled(first, second), second.u * 2)
    assert_alike(compiled(second, second), (np.arange(6.0) + 1) * 2)
    alike, other = nf.jit(lambda a, b: a is b), X.copy()
    assert [alike(X, other), alike(X, X), alike(other, X)] == [False, True, False]


def test_global_and_nonlocal_assignments(misses, monkeypatch):
    monkeypatch.setattr(this_module, "CALLS", 0)
    total = np.zeros(4)

    @nf.jit
    def count(x):
        global CALLS
        nonlocal total
        CALLS += 1
        total = total + x * this_module.CALLS

    for _ in range(3):
        count(X)
    assert_alike((CALLS, total, len(misses)), (3, X * 6, 1))


def test_foreign_code_and_the_clone_see_each_others_changes(monkeypatch):
    monkeypatch.setattr(this_module, "CALLS", 0)

    @functools.lru_cache(maxsize=0)
    def bump():
        global CALLS
        CALLS *= 10

    @nf.jit
    def program(x):
        global CALLS
        CALLS += 1
        bump()
        return x + CALLS

    assert_alike([program(X), program(X)], [X + 10, X + 110])


def singular(x):
    try:
        return np.linalg.inv(np.diag(x))
    except np.linalg.LinAlgError:
        return x


def suppressed(x):
    with contextlib.suppress(IndexError):
        return x[(x * 2).astype(int)]
    return x


def guarded_total(x):
    try:
        return float(x.sum())
    except IndexError:
        return -1.0


def test_a_later_handler_does_not_catch_an_earlier_error():
    with pytest.raises(IndexError):
        nf.jit(lambda x, positions: guarded_total(x[positions]))(X, np.array([9]))


@pytest.mark.parametrize("step", [lambda x, k: x[k], lambda x, k: np.linalg.cholesky(np.eye(2) * (5 - k))])
def test_only_the_names_assigned_before_an_error_change(step, monkeypatch):
    monkeypatch.setattr(this_module, "CALLS", 0)
    before = after = 0

    def program(x, k):
        global CALLS
        nonlocal before, after
        CALLS, before = CALLS + 1, before + 1
        y = step(x, k)
        CALLS, after = CALLS + 100, after + 1
        return np.unique(y)

    compiled = nf.jit(program)
    for _ in ("evaluated", "replayed"):
        with pytest.raises((IndexError, np.linalg.LinAlgError)):
            compiled(X, np.array([9]))
        compiled(X, np.array([1]))
    assert (CALLS, before, after) == (204, 4, 2)


class Lazy:
    def __getattr__(self, name):
        if name != "total":
            raise AttributeError(name)
        self.total = np.zeros(4)
        return self.total


def test_an_attribute_made_on_demand_is_made_once():
    agree_in_turn(lambda lazy, x: np.add(lazy.total, x, out=lazy.total), Lazy(), X)


def test_the_keys_of_a_dict_are_not_stale():
    key = Lazy()
    key.x = X
    compiled = nf.jit(lambda amounts: sum(owner.x * amount for owner, amount in amounts.items()))
    for _ in range(3):
        key.x = key.x + 1
        assert_alike(compiled({key: 2.0}), key.x * 2)


def through_views(table, levels):
    values = table.values()
    for _, value in table.items():
        table["b"] = table["b"] + value
    for k, level in zip((1, 0), reversed(levels), strict=False):
        levels[k] = levels[k] + level
    return sum(values)


def test_views_and_iterators_see_later_assignments():
    agree_in_turn(through_views, {"a": X, "b": X * 2}, [X, X * 2, X * 3])


def test_deep_recursion():
    def halve(x, n):
        return halve(x + 1, n - 1) if n else x

    agree_in_turn(halve, X, 600, strict=False)


@pytest.mark.parametrize("dtype", ["f8", "f4"])
def test_min_and_max_give_the_winner_and_its_type(dtype):
    def program(x, limit):
        dt = min(limit, 1 / max(x.max(), -x.min(), x[0]))
        return x * dt, dt / 2, max([1.0, float(x.sum())]), x.astype("f4") * max(limit, limit)

    def narrow(x, limit):
        return x.astype("f4") * min(limit, x.max()), min(limit, x.max()) > 1

    for function in (lambda x, limit: program(x, limit)[:3], program, narrow):
        compiled = nf.jit(function)
        for x in (X, X * 10, X / 10, np.array([np.nan, 1, 2, 3]), np.array([1, np.nan, 2, 3])):
            assert_alike(compiled(x.astype(dtype), 0.5), function(x.astype(dtype), 0.5))


def test_a_stable_time_step_stays_warm(misses):
    compiled = nf.jit(lambda x, limit: x * min(limit, 1 / x.max()))
    for scale in (1, 2):
        misses.clear()
        for x in (X * scale, X * scale / 10):
            with strictly():
                assert_alike(compiled(x, 0.5), x * min(0.5, 1 / x.max()))
    assert misses == []


@pytest.mark.parametrize("function", [singular, suppressed])
def test_handlers_see_errors_that_depend_on_values(function):
    compiled = nf.jit(function)
    for x in (np.ones(4), X, np.ones(4), X):
        assert_alike(compiled(x), function(x))


def test_other_arrays_keep_their_meaning():
    import pandas as pd
    import xarray as xr

    def program(a, b):
        a = np.sqrt(a * b + 1)
        a += b
        return b - a, a.sum(), a[1:]

    for other in (pd.Series(X, list("abcd")), xr.DataArray(X, dims="t"), np.ma.array(X, mask=[0, 1, 0, 0])):
        for got, want in zip(nf.jit(program)(other, X), program(other, X), strict=True):
            assert (type(got), repr(got)) == (type(want), repr(want))
    frame = pd.DataFrame({"a": X})
    nf.jit(lambda table: table.__setitem__("b", table["a"].to_numpy() * 2 + table.a))(frame)
    assert frame.b.tolist() == list(X * 3)


def sampling(x, rng, seed):
    own = np.random.default_rng(seed)
    for _ in range(2000):
        x = x * 0.5 + own.normal(0, GAIN, x.shape)
    picked = x[rng.choice(len(x), 3, p=WEIGHTS / 6)] + rng.permutation(x.astype(int))[:3] * rng.integers(5)
    return picked, np.random.rand(2, int(GAIN)) * np.random.uniform(x[0], 9), rng.random(2, dtype=np.float32)


def sampling_shapes(x, rng, seed):
    return rng.permutation(x.argmax() + seed), rng.choice(["a", "b"]), rng.random(np.arange(2) + seed)


@pytest.mark.parametrize("function", [sampling, sampling_shapes])
def test_random_numbers_are_numpys_and_fresh(function, misses):
    def results(function):
        np.random.seed(0)
        rng = np.random.default_rng(1)
        return [function(X, rng, seed) for seed in range(3)]

    compiled = nf.jit(function)
    for _ in range(2):
        misses.clear()
        assert_alike(results(compiled), results(function))
    assert misses == []


def validating(x, log):
    assert np.isfinite(x).all()
    if float(x.min()) < 0:
        x = -x
    classes = np.eye(x.astype(int).max())
    log.append(None)
    x += 1
    return classes


def test_a_branch_that_always_goes_one_way_stays_warm(misses):
    compiled, log = nf.jit(validating), []
    for x in (X, X + 0.5, X[::-1] + 0.25):
        misses.clear()
        with strictly():
            assert_alike(compiled(x.copy(), log), validating(x.copy(), []))
    assert (len(log), misses) == (3, [])


def test_a_branch_that_goes_the_other_way_acts_once():
    def program(x, log):
        assert np.isfinite(x).all()
        y = np.eye(x.astype(int).max() + 9) if float(x.min()) < 0 else x * 2
        log.append(None)
        x += 1
        return y

    compiled, log = nf.jit(program), []
    compiled(X.copy(), log)
    with pytest.raises(AssertionError):
        compiled(X * np.nan, log)
    compiled(X + 1, log)
    for x in (X, -X, X, -X - 1):
        ours, theirs = x.copy(), x.copy()
        assert_alike((compiled(ours, log), ours), (program(theirs, []), theirs))
    assert len(log) == 6


def test_side_effects_happen_once_a_call(capsys):
    @nf.jit
    def program(x, log):
        print("sum", (x * 2).sum(), x + 1)
        log.append(x * 3)
        return len(log)

    log = []
    assert [program(X, log) for _ in range(3)] == [1, 2, 3]
    assert capsys.readouterr().out == "sum 12.0 [1. 2. 3. 4.]\n" * 3
    assert_alike(log, [X * 3] * 3)


def test_values_that_escape_behave_as_they_were():
    def make(x):
        y = x * 2
        return (lambda k: y * k * GAIN), (y + k for k in range(2)), ValueError(y)

    x = X.copy()
    function, generator, error = nf.jit(make)(x)
    x[:] = 0
    assert_alike([function(3), *generator], [X * 12, X * 2, X * 2 + 1])
    assert_alike(error.args[0] + 1, X * 2 + 1)
    assert_alike(nf.jit(lambda y: y + 1)(error.args[0]), X * 2 + 1)


def test_floating_point_errors_are_raised_on_request():
    def inside(x):
        with np.errstate(divide="raise"):
            return 1 / x

    outside = nf.jit(lambda x: 1 / x)
    outside(X)
    with pytest.raises(FloatingPointError), np.errstate(divide="raise"):
        outside(X)
    assert outside(X)[0] == np.inf
    with pytest.raises(FloatingPointError):
        nf.jit(inside)(X)
