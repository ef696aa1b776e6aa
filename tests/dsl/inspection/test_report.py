"""The verdict and the listing say what happened, and their advice works."""

import gc
import logging
import weakref
from functools import partial, wraps

import dask.array as da
import numpy as np
import pandas as pd
import pytest

import numfuse as nf
from numfuse.dsl.inspection.wording import numbered

pytestmark = pytest.mark.c_backend

X = np.linspace(1, 2, 30_000)


def called(function, *calls):
    compiled = nf.jit(function)
    for args in calls:
        compiled(*args)
    return nf.explain(compiled)


def line_with(explanation, text):
    (line,) = (line for each in explanation._report.functions for line in each.lines if text in line.text)
    return line


def labels(explanation):
    return [line.label for each in explanation._report.functions for line in each.lines]


def words(explanation):
    """Those of the notes, and not of the source."""
    report = explanation._report
    notes = [*report.notes, *(note for each in report.functions for line in each.lines for note in line.notes)]
    return " ".join(text for note in notes for text in note)


def double(a):
    return a * 2


def parted(a):
    b = double(a)
    print(end="")
    return np.unique(b * 2)


def test_each_line_is_marked_alike_by_the_calls_so_far_and_by_one_call():
    so_far, one = called(parted, (X,), (X,)), nf.explain(parted, X)
    verdict = "parted is partly compiled, as 1 kernel; Python runs 1 line; 1 line calls a library."
    assert str(so_far).splitlines()[:2] == [verdict, "From 2 calls."]
    assert labels(so_far) == ["", "compiled", "Python", "kernel 1 + library", "", "kernel 1"]
    assert [label.replace("2", "1") for label in labels(one)] == labels(so_far) and so_far.fallbacks == one.fallbacks
    assert line_with(so_far, "print").notes[0].reason == "Only Python can call print."


def test_lines_are_followed_through_the_passes_to_their_kernels():
    def function(a, b):
        first = (a**3).sum(axis=0)
        second = np.tanh(b / 2)
        return first, second

    explanation = nf.explain(function, np.ones((5, 300)), np.ones(70_000))
    for text, op in (("first =", "fold add"), ("second =", "tanh")):
        (number,) = (k for k, kernel in enumerate(explanation.kernels, 1) if op in kernel.schedule)
        assert line_with(explanation, text).label == f"kernel {number}"


def test_a_function_that_has_had_no_call():
    x = nf.arg("x")
    assert nf.explain(nf.jit(double)).verdict.startswith("double has not been called yet")
    assert nf.explain(nf.kernel(x * 2)).verdict.startswith("The spec has not been called yet")
    assert nf.explain(double).verdict == "double is not compiled: it is a plain function."
    assert len(nf.explain(lambda: X * 2).kernels) == 1  # it takes no arguments, so that is a call


def test_a_function_with_no_source():
    names = {"np": np}
    exec("def made(a):\n    b = a * 2\n    return np.unique(b)", names)
    (function,) = called(names["made"], (X,))._report.functions
    assert function.title == "made (its source is not available)"
    assert [(line.number, line.label) for line in function.lines] == [(2, "kernel 1"), (3, "library")]


def test_methods_lambdas_partials_and_transforms():
    class Model:
        @nf.jit
        def predict(self, a):
            return a * 2

    gradient, model = nf.grad(lambda a: (a * a).sum()), Model()
    model.predict(X), gradient(X)
    assert nf.explain(model.predict).verdict == "Model.predict is compiled, as 1 kernel."
    assert nf.explain(gradient).verdict == "The transform of <lambda> is compiled, as 1 kernel."
    assert line_with(nf.explain(gradient), "nf.grad").label == "kernel 1"
    _, pullback = nf.vjp(np.sin, X)
    assert nf.explain(pullback, X).verdict == "The pullback is compiled, as 1 kernel."
    assert nf.explain(nf.vmap(nf.vmap(double)), np.ones((9, 9))).verdict.startswith("The transform of double is")
    assert labels(called(partial(double, X), ())) == ["", "kernel 1"]


def test_a_jit_function_is_found_behind_a_decorator_a_partial_or_an_object():
    class Model:
        @nf.jit
        def __call__(self, a):
            return a * 2

    for function, name in ((wraps(f := nf.jit(double))(lambda a: f(a)), "double"), (Model(), "Model.__call__")):
        function(X)
        assert nf.explain(function).verdict == f"{name} is compiled, as 1 kernel."
    assert nf.explain(partial(f, X))._report.basis == "From 1 call."


def test_lines_are_followed_through_vmap_and_through_the_steps_of_a_stencil():
    def norm(row):
        squares = row * row
        return squares.sum()

    def diffuse(u):
        for _ in range(4):
            u[1:-1] += 0.1 * (u[2:] + u[:-2] - 2 * u[1:-1])

    assert line_with(nf.explain(nf.vmap(norm), np.ones((300, 300))), "squares =").label == "kernel 1"
    explanation = nf.explain(diffuse, X)
    assert line_with(explanation, "+=").label == numbered("kernel", range(1, len(explanation.kernels) + 1))


def test_a_log_line_in_a_loop_is_no_error_and_the_first_line_is_no_work():
    log = logging.getLogger(f"{__name__}.loop")  # its first call catches a KeyError

    def function(a):
        total = 0.0
        for k in range(100):
            total += a[k]
            if k % 10 == 0:
                log.debug("step")
        return total

    explanation = called(function, (X,), (X,))
    assert "KeyError" not in words(explanation) and "Python runs" not in explanation.verdict
    assert line_with(explanation, "def function").label == ""


def test_the_verdict_counts_loops_and_counts_a_line_once():
    assert called(prints_always, (X,)).verdict.endswith("Python runs 1 loop and 1 line.")
    assert called(lambda a: np.unique((lambda b: np.unique(b))(a)), (X,)).verdict.endswith("1 line calls a library.")


def test_a_jit_function_that_python_calls_is_listed_too():
    inner = nf.jit(parted)
    explanation = called(lambda a: inner(a), (X,))
    assert line_with(explanation, "print").label == "Python"


def test_a_line_that_is_compiled_in_some_calls():
    explanation = called(parted, (X,), (X[:9],), (np.ma.array(X),))
    assert line_with(explanation, "return a * 2").label == "kernel 1 or library"
    assert "Too little work" in words(explanation) and "Kernels do not take a MaskedArray" in words(explanation)


def test_checks_that_fail_are_counted():
    compiled = nf.jit(lambda a, index: a[index])
    for index in (0, 10**6, 10**6):
        try:
            compiled(X, np.full(9, index))
        except IndexError:
            assert index
    explanation = nf.explain(compiled)
    assert "NumPy has had to redo" in explanation.verdict and "failed in 2 of 3 runs" in words(explanation)


def test_planning_at_each_call_names_what_changes():
    def apply(a, helper):
        return helper(a)

    explanation = called(apply, *[(X, eval("lambda a: a * 2")) for _ in range(12)])
    assert explanation.verdict.endswith("It is planned again at most calls.")
    assert "12 times in 12 runs, because the definition of `helper` kept changing" in words(explanation)
    assert called(apply, *[(X, double)] * 12).verdict == "apply is compiled, as 1 kernel."
    lazy = called(lambda a: np.exp(a) * 2 + a, (da.ones(200_000),))
    assert lazy.retrace_reason and "builds a lazy array" in lazy.verdict


def smooth(rows):
    for row in rows:
        t = 1
        while t < len(row):
            row[t] += row[t - 1]
            t += 1
        if row[0] < 0:
            raise ValueError("negative")
    return rows * 2


def test_loops_have_their_roles():
    for explanation in (called(smooth, (np.ones((64, 500)),)), nf.explain(smooth, np.ones((64, 500)))):
        assert explanation.verdict == "smooth is compiled, as 2 kernels."
        assert line_with(explanation, "for row").label.startswith("kernel 1: threads")
        assert line_with(explanation, "while").notes[0].reason.startswith("Serial, because its number of steps")
        assert line_with(explanation, "raise").label == "Python"


def test_one_call_sees_past_a_while_loop_and_into_a_generator():
    def function(a):
        total = sum(a[k] * k for k in range(500))
        while total > 1:
            total /= 2
        return a * total

    explanation = nf.explain(function, X)
    assert line_with(explanation, "sum(").label.startswith("kernel 1: ")
    assert line_with(explanation, "return").label == f"kernel {len(explanation.kernels)}"


def test_a_library_that_catches_its_own_error_is_no_error():
    fresh = logging.getLogger(f"{__name__}.fresh")  # its first call misses a cache
    assert nf.explain(lambda a: (fresh.debug("x"), a * 2), X).kernels


def prints_between(a):
    b = a * 2
    print(end="")
    return b * 2


def prints_first(a):
    print(end="")
    return a * 2 * 2


def prints_always(a):
    total = 0.0
    for k in range(100):
        total += a[k]
        print(end="")
    return total


def prints_seldom(a):
    total = 0.0
    for k in range(100):
        total += a[k]
        if total < 0:
            print(end="")
    return total


def fill(out):
    for k in range(1, 100):
        out[k] = out[k - 1] + 1


def add_twice(a, b):
    a += b * 2


def over_objects(a, names):
    total = 0.0
    for name in names:
        total += a[len(name)]
        if total < 0:
            break
    return total


def over_numbers(a, lengths):
    total = 0.0
    for length in lengths:
        total += a[length]
        if total < 0:
            break
    return total


def tries_some(a):
    b = a * 2
    try:
        return b * 2
    except ValueError:
        return None


def tries_all(a):
    try:
        return a * 2 * 2
    except ValueError:
        return None


def jits_inside(a):
    return nf.jit(double)(a)


def yields(a):
    yield a * 2


Y = X.copy()
ADVICE = {
    "move it to the start": ((prints_between, X), (prints_first, X)),
    "all of it inside the block": ((tries_some, np.ones(60_000)), (tries_all, np.ones(60_000))),
    "leave out its nf.jit": ((jits_inside, X), (lambda a: double(a), X)),
    "np.where keeps": ((lambda a: a if a[0] > 9 else a * 2, X), (lambda a: np.where(a[0] > 9, a, a * 2), X)),
    "np.minimum for min": ((lambda a: a * min(a[0], 2), X), (lambda a: a * np.minimum(a[0], 2), X)),
    "seldom true": ((prints_always, X), (prints_seldom, X)),
    "Use an array in place of the list": ((fill, [0.0] * 100), (fill, np.zeros(100))),
    "Go over an array": ((over_objects, X, ["a"] * 2000), (over_numbers, X, np.ones(2000, int))),
    ".to_numpy()": ((over_numbers, X, pd.Series(np.ones(2000, int))), (over_numbers, X, np.ones(2000, int))),
    "Pass a copy": ((add_twice, Y[1:], Y[:-1]), (add_twice, Y[1:], Y[:-1].copy())),
    "Pass a plain array": ((double, X.astype(object)), (double, X)),
    "Keep the items in an array": ((lambda a: np.stack(a) * 2, [X[:9]] * 3000), (double, np.ones((3000, 9)))),
    "a function of its own": ((yields, X), (double, X)),
}


@pytest.mark.parametrize("advice", ADVICE)
def test_following_the_advice_gives_one_kernel(advice):
    (before, *args), (after, *better) = ADVICE[advice]
    assert advice in words(called(before, args))
    assert len(called(after, better).kernels) == 1 and advice not in words(called(after, better))


def test_settings_that_leave_all_to_numpy():
    with np.errstate(all="raise"):
        for explanation in (called(double, (X,)), nf.explain(double, X)):
            assert "no faster" in explanation.verdict and "np.errstate(all='ignore')" in words(explanation)
        with np.errstate(all="ignore"):
            assert called(double, (X,)).verdict == "double is compiled, as 1 kernel."
    with nf.config(backend="numpy"):
        for explanation in (called(double, (X,)), nf.explain(double, X)):
            assert explanation.verdict == "double is not compiled: Python runs all of it."


def test_with_no_compiler(run_python):
    script = "f = nf.jit(lambda a: a * 2); f(np.ones(9)); print(nf.explain(f))"
    printed = run_python(script, CC="no-such-compiler")
    assert printed.startswith("<lambda> is not compiled: there is no C compiler.") and "ziglang" in printed


def test_the_journal_keeps_no_array_and_does_not_grow():
    compiled, array = nf.jit(parted), X.copy()
    compiled(array)
    explanation, reference = nf.explain(compiled), weakref.ref(array)
    del array
    gc.collect()
    assert reference() is None and explanation.kernels
    count = len(compiled._journal.records)
    for n in range(6):
        compiled(X[n:])
    assert len(compiled._journal.records) == count


def test_numbers_are_given_as_runs():
    cases = {(): "", (2,): "kernel 2", (1, 2, 3, 7): "kernels 1–3, 7", (1, 3, 5, 7): "in 4 kernels"}
    assert {numbers: numbered("kernel", numbers) for numbers in cases} == cases
