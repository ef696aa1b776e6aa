"""Loops, gradients and maps on CuPy's arrays."""

import math
from contextlib import nullcontext

import numpy as np
import pytest
from oracle import agree, interpreted, sample
from plans import normal

import numfuse as nf

from .test_agreement import every_kernel_compiles_for_devices_too  # noqa: F401
from .test_cupy_code import TRANSFERS, agrees_on_device, cp, on_the_emulator, plans_and_evaluations, smooth  # noqa: F401


def clipped(x, out):
    for i in range(len(x)):
        if x[i] > 0:
            out[i] = math.tanh(x[i]) + i % 3
        elif x[i] > -1:
            out[i] += x[i // 2]


def blur(a, out):
    for i in range(1, a.shape[0] - 1):
        for j in range(1, a.shape[1] - 1):
            out[i, j] = 0.25 * (a[i - 1, j] + a[i + 1, j] + a[i, j - 1] + a[i, j + 1])


def rows(a, out):
    for i in range(len(a) - 1, -1, -1):
        e = np.exp(a[i] - a[i].max())
        out[i] = e / e.sum()


def distances(a, out):
    for i in range(a.shape[0]):
        for j in range(a.shape[0]):
            for k in range(a.shape[1]):
                out[i, j] += (a[i, k] - a[j, k]) ** 2


def pairs(x, out):
    for i in range(0, len(x) - 1, 2):
        out[i], out[i + 1] = x[i + 1], out[i] - x[i]


def totals(x, out):
    total = x[0] * 0
    for i in range(len(x)):
        last = x[i] * 2
        if last > 0:
            total = total - last
    return total, last


def over_rows(a, out):
    for row, target in zip(a[1:], out, strict=False):
        target[:] = row / np.abs(row).max()


def enumerated(x, out):
    for i, (a, k) in enumerate(zip(x, range(5, 999), strict=False), 1):
        out[i - 1] = a * k


def over_elements(x, out):
    for value in x:
        out[0] += value


INDEPENDENT = {over_rows: (300, 4), enumerated: (300,), over_elements: (300,)}
INDEPENDENT |= {clipped: (300,), blur: (40, 50), rows: (40, 50), distances: (30, 30), pairs: (301,), totals: (300,)}


@pytest.mark.parametrize(("function", "shape"), INDEPENDENT.items(), ids=lambda each: getattr(each, "__name__", ""))
def test_independent_steps_are_one_kernel(function, shape, emulated):
    transfers = agrees_on_device(function, normal(*shape), normal(*shape) + 1)
    assert not transfers and len(emulated) <= 2 * (3 if function in (totals, over_elements) else 1)


def escape_times(c, out):
    for i in range(len(c)):
        z, n = c[i] * 0, 0
        while n < 30 and abs(z) < 2:
            z, n = z * z + c[i], n + 1
        out[i] = n


def horner(x, coefficients):
    for i in range(len(x)):
        y = x[i] * 0
        for k in range(20):
            y = y * x[i] * 0.1 + coefficients[(i + k) % 20]
        x[i] = y


def triangle(x, out):
    for i in range(40):
        total = x[i] * 0
        for j in range(i):
            total = total + x[j] * x[i]
        out[i] = total


@pytest.mark.parametrize("function", [escape_times, horner, triangle])
def test_a_serial_loop_inside_runs_for_all_the_steps_at_once(function, emulated):
    agrees_on_device(function, normal(500), normal(500), calls=1)
    assert len(emulated) < 200


def counts(x, out):
    for i in range(len(x)):
        b = int(abs(x[i]) * 20)
        out[b % 7] += 1
        if b < 30:
            out[b] -= x[i]
        else:
            out[-b % 3] += 2


def table_of_pairs(x, out):
    for i in range(len(x)):
        for j in range(x.shape[1]):
            out[(x[i, j] > 0) * 1, (x[i, 0] > 1) * 1] += x[i, j]


@pytest.mark.parametrize(("function", "shape"), [(counts, (300,)), (table_of_pairs, (40, 50))])
def test_steps_that_add_to_bins_are_scatters(function, shape, emulated):
    agrees_on_device(function, normal(*shape), normal(*shape) + 1, calls=1)
    assert 0 < len(emulated) <= 6


def reads_its_bins(x):
    for i in range(len(x)):
        x[int(x[i] > 0)] += x[1]


def shifted(x):
    for i in range(1, len(x)):
        x[i] = x[i - 1] + x[i]


def ahead(x):
    for i in range(len(x) - 1):
        x[i + 1] = x[i] * 0.5


def overlapping(x):
    for i in range(len(x) - 1):
        x[i : i + 2] *= 0.9


def read_so_far(x):
    total = x[0] * 0
    for i in range(len(x)):
        total = total + x[i]
        x[i] = total


def until_large(x):
    for i in range(len(x)):
        if x[i] > 1.5:
            break
        x[i] = 0


def one_element(x):
    for i in range(len(x)):
        x[3] = x[3] * 0.5 + x[i]


@pytest.mark.parametrize(
    "function", [shifted, ahead, overlapping, read_so_far, until_large, one_element, smooth, reads_its_bins]
)
def test_dependent_steps_keep_their_order(function):
    agrees_on_device(function, normal(40), strict=False)


def test_arguments_that_overlap_and_an_index_past_the_end():
    compiled = nf.jit(pairs)
    for start in (50, 1, 50):
        ours, theirs = cp.asarray(normal(100)), normal(100)
        compiled(ours[start : start + 50], ours[:50])
        pairs(theirs[start : start + 50], theirs[:50])
        np.testing.assert_array_equal(ours.get(), theirs)
    out = cp.asarray(np.zeros(30))
    with pytest.raises(IndexError):
        nf.jit(clipped)(cp.asarray(np.ones(40)), out)
    assert out.get().all()


@pytest.mark.parametrize(
    ("step", "error"),
    [
        (lambda x, i: math.sqrt(x), ValueError),
        (lambda x, i: 1 / (i - 30), ZeroDivisionError),
        (lambda x, i: (x > 0).astype("u1") + (29 - i), OverflowError),
        (lambda x, i: int(x * np.inf if x < 0 else x), OverflowError),
        (lambda x, i: (int(x) + 7) ** (int(x) * int(x) * 40) % 11, None),
    ],
)
def test_pythons_numbers_raise_and_do_not_wrap(step, error):
    def program(x, out):
        for i in range(len(x)):
            out[i] = step(x[i], i)

    x = np.where(np.arange(40) == 30, -2.0, 0.5)
    ours, theirs = cp.asarray(np.zeros(40)), np.zeros(40)
    for function, arguments in ((nf.jit(program), (cp.asarray(x), ours)), (program, (x, theirs))):
        with pytest.raises(error) if error else nullcontext():
            function(*arguments)
    np.testing.assert_array_equal(ours.get(), theirs)


def relu_and_more(x, out):
    for i in range(len(x)):
        y = x[i] if x[i] > 0 else 0
        out[i] = max(x[i], 0) * 2 + y * x[i] + (math.sqrt(y) if y else 0.5) * x[i]


def positive_total(x, out):
    total, count = 0, 0
    for i in range(len(x)):
        if x[i] > 0:
            total, count = total + x[i], count + 1
    return total, count


def mean_of_some(x, out):
    for i in range(len(x)):
        total = 0.0
        for k in range(20):
            if x[k] > x[i]:
                total += out[i] * x[k]
        out[i] = total / (i + 1)


def ranks(x, out):
    count = 0
    for i in range(len(x)):
        out[i] = count
        count += 2 if x[i] > 0 else -1
    return count


def nested_count(x, out):
    count = 0
    for i in range(len(x)):
        for j in range(len(x)):
            count += int(x[i] < x[j])
    return count


@pytest.mark.parametrize("function", [relu_and_more, positive_total, mean_of_some, ranks, nested_count])
def test_pythons_numbers_beside_numpys_keep_a_loop_in_kernels(function, emulated):
    with nf.config(backend="cuda"):
        assert agree(function, lambda: (sample((100,), "f4"), np.ones(100)))
    assert 0 < len(emulated) <= 2 * 6


STEPS = {
    "an integer or a float": lambda total, x, i: (total, (2**53 + 1 if x > 0 else 0.5) % 2),
    "the same, computed": lambda total, x, i: (total, (2**53 + i if x > 0 else float(x)) % 2),
    "a float or a float32": lambda total, x, i: (total, x if x > 0 else 0.1),
    "a quotient of either": lambda total, x, i: (total, max(x, 1) / 3),
    "the sign of a zero": lambda total, x, i: (total, math.copysign(1, max(0, x) * -2)),
    "a type that is asked for": lambda total, x, i: (total, isinstance(x if x > 0 else 0, int)),
    "a total that stays an integer": lambda total, x, i: (total + x if x > 9 else total, 0),
    "a last value": lambda total, x, i: (i if x < 9 else x, 0),
    "a total past 64 bits": lambda total, x, i: (total + 2**60 + int(x), 0),
    "a product past 64 bits": lambda total, x, i: ((total + 1) * 1000, 0),
    "a counter past 64 bits": lambda total, x, i: (total, i * 2**61 % 7),
    "a builtin's total": lambda total, x, i: (total, sum([2**61 + int(x)] * 5) % 7),
    "a quotient of integers": lambda total, x, i: (total, (2**53 + 1 + int(x)) / 3),
}


@pytest.mark.parametrize("step", STEPS.values(), ids=STEPS)
def test_a_number_has_the_type_and_the_value_that_python_gives_it(step):
    def program(x, out):
        total = 0
        for i in range(len(x)):
            total, out[i] = step(total, x[i], i)
        return total

    with nf.config(backend="cuda"), interpreted():
        assert agree(program, lambda: (sample((100,), "f4"), np.zeros(100)), strict=False)


def test_a_python_index_that_is_out_of_range_raises():
    def program(x, out):
        for i in range(len(x)):
            out[i] = x[int(x[i])]

    with pytest.raises(IndexError):
        nf.jit(program)(cp.asarray(np.arange(40.0) + 1), cp.asarray(np.zeros(40)))


def test_a_variable_that_a_loop_leaves_is_the_array_itself():
    def program(a, b):
        for i in range(len(a)):
            row, same = a[i], b
        row += 1
        same *= 2

    agrees_on_device(program, normal(100, 3), normal(3), strict=False)


def test_a_total_of_few_floats_keeps_the_written_order():
    def program(u):
        for _ in range(1100):
            for _ in range(7):
                u = u * 0.999
            u = np.roll(u, 1)
        return u

    with nf.config(backend="cuda"), interpreted():
        assert agree(program, lambda: (normal(40),))


def test_a_loop_uses_up_an_iterator_that_a_variable_holds(emulated):
    def program(x, steps):
        for i, value in zip(steps, x, strict=False):
            x[i] = value * 2

    steps = iter(range(500))
    nf.jit(program)(cp.asarray(normal(100)), steps)
    assert next(steps) == 101 and len(emulated) == 1


def test_new_lengths_of_a_loop_do_not_plan_again():
    compiled = nf.jit(pairs)

    def call(*lengths):
        for n in lengths:
            compiled(cp.asarray(normal(n)), out := cp.asarray(np.ones(n)))
            pairs(normal(n), want := np.ones(n))
            np.testing.assert_array_equal(out.get(), want)

    call(200, 210, 220, 230, 240)
    assert plans_and_evaluations(lambda: call(204, 216)) == (0, 0)


def test_explain_says_why_a_loop_is_slow(emulated):
    x = cp.asarray(normal(300))
    assert "launched one after another, because a step needs the one before it" in repr(nf.explain(nf.jit(smooth), x))
    (kernel,) = nf.explain(nf.jit(clipped), x, x + 1).kernels
    assert kernel.launch and not emulated


@pytest.mark.parametrize(("backend", "place"), [("auto", cp.asarray), ("cuda", np.asarray)])
def test_explain_says_the_same_after_a_call(backend, place):
    compiled = nf.jit(smooth, backend=backend)
    compiled(place(normal(1100)))
    assert "launched one after another, because a step needs the one before it" in repr(nf.explain(compiled))


def test_explain_shows_kernels_for_lengths_and_for_loops_under_a_gradient(emulated):
    w, group, x = (cp.asarray(each) for each in (normal(6), np.arange(200) % 6, normal(200)))
    for function in (nf.jit(lambda w, group, x: np.bincount(group, x) * w), nf.grad(stepped)):
        kernels = nf.explain(function, w, group, x).kernels
        assert len(kernels) > 1 and all(kernel.launch for kernel in kernels) and not emulated


def grouped(effects, group, x):
    return np.sum(np.tanh(effects[group] * x)) + np.max(effects)


def written(w, group, x):
    bins = np.zeros_like(w)
    np.add.at(bins, group, x * w[0])
    return np.sum(np.cumsum(bins * w) ** 2)


def stepped(w, group, x):
    level = w * 1
    for t in range(len(x)):
        level = level + 0.1 * np.sin(x[t] - level * w)
    return level.sum()


def summed_by_a_loop(w, group, x):
    total = 0.0
    for t in range(len(x)):
        total += np.sin(w * x[t]).sum()
    return total


@pytest.mark.parametrize(("function", "most"), [(grouped, 8), (written, 10), (summed_by_a_loop, 8), (stepped, 6 * 200)])
def test_gradients_are_kernels(function, most, emulated):
    gradient = nf.value_and_grad(function)
    arguments = normal(6), sample((200,), "u1").astype(int), normal(200)
    assert not agrees_on_device(gradient, *arguments, reference=gradient, calls=1)["waits"]
    assert 0 < len(emulated) <= most


def test_a_loop_on_numpys_arrays_copies_them_once(emulated):
    arguments = normal(6), None, normal(200)
    with nf.config(backend="cuda"):
        got = nf.grad(stepped)(*arguments)
    assert TRANSFERS == {"uploads": 2, "waits": 1} and len(emulated) > 200
    with nf.config(backend="numpy"):
        np.testing.assert_allclose(got, nf.grad(stepped)(*arguments), rtol=1e-11)


def test_maps_are_kernels(emulated):
    def one(w, x, i):
        return np.tanh(w @ x)[i] + x.max()

    for mapped in (nf.vmap(one, (None, 0, 0)), nf.vmap(nf.grad(one), (None, 0, 0))):
        emulated.clear()
        assert not agrees_on_device(mapped, normal(4, 9), normal(50, 9), np.arange(50) % 4, calls=1)
        assert 0 < len(emulated) <= 5
