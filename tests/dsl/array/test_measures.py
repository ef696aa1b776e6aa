"""Calls whose lengths and integers change. After a few, they are neither evaluated nor planned again."""

import numpy as np
import pytest
from oracle import assert_alike, sample, sharing, strictly, table

import numfuse as nf
from numfuse.backends import planning, runner
from numfuse.backends.cpu import formula
from numfuse.backends.cpu.launcher import PortableLauncher
from numfuse.dsl.python import sites
from numfuse.dsl.tape import variants
from numfuse.dsl.tape.dispatcher import PortableDispatcher

pytestmark = pytest.mark.c_backend


@pytest.fixture
def work(monkeypatch):
    """A list that gains an item for each evaluation of a region, and each plan."""
    found, trace, plan = [], sites.Trace, planning.make_plan
    monkeypatch.setattr(sites, "Trace", lambda *args: found.append("trace") or trace(*args))
    monkeypatch.setattr(planning, "make_plan", lambda *args: found.append("plan") or plan(*args))
    return found


def agree_on(compiled, function, calls):
    for make in calls:
        theirs, ours = make(), make()
        want = function(*theirs)
        with strictly():
            got = compiled(*ours)
        assert_alike([got, ours], [want, theirs], rtol=1e-12)
        assert sharing([got, ours]) == sharing([want, theirs])


def settles(function, make, work, compiled=None):
    """The last five lengths lie between earlier ones, and must cost nothing."""
    lengths = (100, 101, 102, 104, 106, 108, 110, 112, 103, 111, 105, 109, 107)
    compiled, calls = compiled or nf.jit(function), [lambda n=n: make(n) for n in lengths]
    agree_on(compiled, function, calls[:-5])
    work.clear()
    agree_on(compiled, function, calls[-5:])
    assert work == []
    return compiled


def relax(a, x):
    a[1:-1] += 0.25 * (a[2:] + a[:-2] - 2 * a[1:-1])
    x[::2] = len(x)


def by_size(a, x):
    assert a.shape[:1] == x.shape
    rows, columns = a.shape
    return a.sum(0) / rows if rows > columns else x


@table({
    "elementwise": lambda a, x: a * x[:, None] + 1,
    "a range as a subscript": lambda a, x: a[range(len(x))] + a[range(len(a)), 0][:, None],
    "softmax": lambda a, x: (e := np.exp(a - a.max(0))) / e.sum(0),
    "moments": lambda a, x: (a.mean(1), a.std(0, ddof=1), np.linalg.norm(x), x.argmax(), x.cumsum()),
    "attention": lambda a, x: (a @ a.T * np.tri(len(a))) @ a / np.sqrt(len(x)),
    "chain": lambda a, x: a @ a.T @ x,
    "frames": lambda a, x: x[: len(x) // 5 * 5].reshape(-1, 5).sum(1),
    "flat": lambda a, x: (a + 1).reshape(-1)[::3] * a.T.ravel()[::3],
    "views": lambda a, x: (a[1:, ::-1], a.T, x[len(x) // 2 :], (x + 1)[2:]),
    "far": lambda a, x: (x[: 10**30] + x[-(2**63) :], x * len(x) ** 12 / len(x), x.astype("i1") + len(x) % 7),
    "shapes": lambda a, x: (a.shape, a.size, len(x) - 1, np.shape(x), a.strides, a.nbytes, x + 1),
    "creation": lambda a, x: (np.zeros((len(x), 2)), np.arange(len(x)) * x, np.linspace(0, 1, len(x)), np.eye(len(x))),
    "assembly": lambda a, x: (np.concatenate([x, x[1:]]), np.stack([x, x], 1), np.roll(a, 1, 0), np.pad(a, 1)),
    "margins": lambda a, x: (np.pad(a, 1, "edge"), np.pad(x, 3, "wrap"), np.pad(x, (2, 1), "reflect")),
    "repeats": lambda a, x: (np.tile(x, 2), np.repeat(a, 2, 0), np.diff(x, prepend=0), np.tril(a), np.gradient(x)),
    "gathers": lambda a, x: (a[x.astype(int)], x[np.arange(len(x))[::-1]], np.take(a, [0, -1], 0)),
    "masks": lambda a, x: (x[x > 0].mean(), np.where(a > 0, a, 0)),
    "einsum": lambda a, x: (np.einsum("ij,i->j", a, x), np.einsum("ij,kj,k->i", a, a, x), np.trace(a)),
    "writes": relax,
    "branch": by_size,
})  # fmt: skip
def test_a_new_length_costs_no_evaluation_and_no_plan(function, work):
    compiled = settles(function, lambda n: (sample((n, 20), "f8"), sample((n,), "f8", seed=1)), work)
    calls = [lambda n=n: (sample((n, 20), "f8"), sample((n,), "f8", seed=1) % 2 + 1) for n in (20, 3, 300)]
    agree_on(compiled, function, calls)


@pytest.mark.parametrize("layout", ["C", "F", "permuted", "stepped", "reversed", "broadcast"])
def test_every_length_changes(layout, work):
    def make(n):
        return sample((n, n + 20, n - 20), "f8", layout), sample((n - 20,), "f8", layout)

    settles(lambda a, x: (a * x + 1, a[1:].sum(0)), make, work)


@pytest.mark.parametrize("cut", [np.s_[1:-1, 1:-1], np.s_[:, 3], np.s_[::-2, :30]], ids=str)
def test_views_with_gaps(cut, work):
    settles(lambda a: (a * 2, a.sum(0)), lambda n: (sample((n, n + 20), "f8")[cut],), work)


@table({
    "bounds": lambda x, k: x[k - 20 : k] * 2,
    "index": lambda x, k: x * x[k] + x[-k],
    "view": lambda x, k: (x * 2)[k:],
    "shape": lambda x, k: np.ones((k, 2)) * x[:k, None],
    "extremes": lambda x, k: x[max(k - 55, k // 9) : min(k + 10, k * 2)].sum(),
})  # fmt: skip
@pytest.mark.parametrize("kind", [int, np.int32])
def test_an_integer_that_changes_is_a_length(function, kind, work):
    compiled = settles(function, lambda k: (sample((200,), "f8"), kind(k)), work)
    agree_on(compiled, function, [lambda k=k: (sample((200,), "f8"), kind(k)) for k in (0, 1, 19, 199)])


def test_errors_come_at_lengths_that_were_not_planned_for():
    compiled = nf.jit(lambda x, y, k: (x + y)[2:].max() + x[k])
    for n in range(20, 26):
        assert compiled(np.ones(n), np.ones(n), n - 1) == 3
    with pytest.raises(ValueError, match="broadcast"):
        compiled(np.ones(21), np.ones(22), 0)
    with pytest.raises(ValueError, match="zero-size"):
        compiled(np.ones(2), np.ones(2), 0)
    for k in (21, -22, 2**70):
        with pytest.raises(IndexError):
            compiled(np.ones(21), np.ones(21), k)
    assert compiled(np.ones(21), np.ones(1), -21) == 3


def test_lengths_that_were_equal_may_differ_or_be_0_or_1():
    def function(a, b):
        return (a + b).sum(0), (a * b).T.copy()

    shapes = [((n, n), (n, n)) for n in (20, 21, 22, 23)]
    shapes += [((20, 21), (20, 21)), ((20, 1), (1, 23)), ((0, 21), (0, 21)), ((21, 0), (1, 0)), ((22, 22), (22, 22))]
    agree_on(nf.jit(function), function, [lambda pair=pair: [sample(s, "f8") for s in pair] for pair in shapes])


def test_specs_and_strings(work):
    x, y = nf.args("x", "y")
    spec = nf.kernel((x * y).sum(0) / x.shape[0])

    def make(n):
        return sample((n, 20), "f8"), sample((20,), "f8")

    settles(lambda x, y: (x * y).sum(0) / len(x), make, work, compiled=spec)
    settles(lambda x, y: 2 * x + y, make, work, compiled=lambda x, y: nf.evaluate("2 * x + y"))


def test_the_portable_twins(monkeypatch, work):
    portable = type("Variants", (PortableDispatcher,), {"_miss": variants.Variants._miss})

    def new(symbols, graph, options, on_device):
        made = portable()
        made._graph, made._symbols, made._options, made._on_device = graph, symbols, options, on_device
        return made

    monkeypatch.setattr("numfuse.dsl.python.launching.Variants", new)
    monkeypatch.setattr(formula, "Formula", formula.PortableFormula)
    monkeypatch.setattr(runner, "Launcher", PortableLauncher)
    settles(lambda a: (a / a.max(0), a.T @ a), lambda n: (sample((n, 20), "f8") + 4,), work)


def test_a_length_that_is_needed_as_a_number_goes_back_to_being_one(monkeypatch):
    made, real = [], variants.Variants._miss
    monkeypatch.setattr(variants.Variants, "_miss", lambda *args: made.append(1) or real(*args))

    def function(x):
        return sum(row * 2 for row in x)

    agree_on(nf.jit(function), function, [lambda n=n: (sample((n, 3), "f8"),) for n in range(2, 14)])
    assert len(made) <= 4


def test_a_sum_has_the_same_bits_whatever_was_called_before():
    def function(a):
        return a.sum(0), a.var(1), a.sum(), a.T @ a[:, 0]

    seasoned = nf.jit(function)
    for n in (40, 41, 42, 45, 46, 12, 9, 15, 16, 7, 33, 128, 127, 3000, 3001, 4100):
        a = sample((n, 33), "f4", exact=False)
        assert_alike(seasoned(a), nf.jit(function)(a))
