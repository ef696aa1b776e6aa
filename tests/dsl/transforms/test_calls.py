"""The call forms of the transforms, their errors, and the Python that a transformed function may hold."""

import collections
import contextlib
import dataclasses
import logging
import pickle
import zlib
from typing import NamedTuple

import numpy as np
import pytest
from differences import check_derivatives, check_mapped, close, normal

import numfuse as nf

pytestmark = pytest.mark.usefixtures("by_numpy")

X = np.array([1.0, -2.0, 3.0])


class Pair(NamedTuple):
    weight: np.ndarray
    bias: float


@dataclasses.dataclass(frozen=True)
class Model:
    layers: list
    extra: dict


def squares(x, scale=1.0):
    return scale * np.sum(x**2)


def test_a_gradient_has_its_arguments_structure_and_dtypes():
    model = Model([Pair(np.ones((2, 3), "f4", "F"), 2.0)], {"gain": np.float32(3), "unused": (np.array(1.0), None)})

    def loss(model, x):
        (layer,) = model.layers
        value = model.extra["gain"] * np.sum(layer.weight @ x * layer.bias)
        assert value.dtype == np.float32
        return value

    value, found = nf.value_and_grad(loss)(model, X.astype("f4"))
    ((weight, bias),) = found.layers
    assert (type(value), type(found), type(found.layers[0])) == (np.float32, Model, Pair)
    assert (weight.dtype, weight.flags.f_contiguous, weight.tolist()) == ("f4", True, [(6 * X).tolist()] * 2)
    assert repr((bias, found.extra)) == repr((12.0, {"gain": np.float32(8), "unused": (np.array(0.0), None)}))


def test_arguments_are_chosen_by_position_or_by_name():
    assert nf.grad(squares, 1)(X, 2.0) == nf.grad(squares, "scale")(X, 2.0) == nf.grad(squares, 1)(X, scale=2.0) == 14
    close(nf.grad(nf.jit(strict=True)(squares), (1, 0))(X, 2.0), (14, 4 * X), 0)
    x, a = nf.args("x", "a")
    spec = nf.kernel((a * x**2).sum())
    close(nf.grad(spec, ("a", "x"))(X, a=2.0), (14, 4 * X), 0)
    close(nf.vmap(spec, (0, None))(np.stack([X, 2 * X]), 1.0), np.array([14, 56]), 0)


def test_aux():
    def loss(x):
        return np.sum(x**2), {"name": "fit", "double": 2 * x}

    (value, aux), gradient = nf.value_and_grad(loss, has_aux=True)(X)
    assert (value, aux["name"], aux["double"].tolist()) == (14, "fit", gradient.tolist())
    assert nf.grad(loss, has_aux=True)(X)[1]["name"] == nf.hessian(loss, has_aux=True)(X)[1]["name"] == "fit"
    assert nf.jvp(loss, [X], [X], has_aux=True)[1] == nf.vjp(loss, X, has_aux=True)[1](1.0)[0] @ X == 28


def test_jacobians():
    matrix = normal(2, 3)
    close(nf.jacobian(lambda x: np.sin(matrix @ x))(X), np.cos(matrix @ X)[:, None] * matrix, 1e-15)
    close(nf.jacobian(lambda m: m.T * X[:, None])(matrix), np.einsum("i,il,jk->ijkl", X, np.eye(3), np.eye(2)), 0)
    found = nf.jacobian(lambda x, a: {"y": a * x, "z": x[0]}, (0, 1))(X, 2.0)
    close(found, {"y": (2 * np.eye(3), X), "z": (np.eye(3)[0], 0)}, 0)
    close(nf.hessian(squares, (0, 1))(X, 2.0), ((4 * np.eye(3), 2 * X), (2 * X, 0)), 0)


def test_transforms_compose():
    def cube(x):
        return x**3

    assert nf.grad(nf.grad(nf.grad(cube)))(2.0) == 6
    assert nf.grad(lambda x: x * nf.grad(lambda y: x + y)(x))(5.0) == 1
    assert nf.vmap(nf.vmap(nf.grad(cube)))(np.array([[1.0, 2.0]])).tolist() == [[3, 12]]
    close(nf.grad(lambda x: nf.vmap(cube)(x).sum())(X), 3 * X**2, 0)
    close(nf.jvp(nf.grad(squares), (X,), (X,))[1], 2 * X, 0)


def test_a_gradient_joins_the_region_that_calls_it(graphs):
    @nf.jit(strict=True)
    def descend(x):
        return x - 0.25 * nf.grad(squares)(x) + nf.vjp(np.square, x)[1](0 * x)[0]

    close(descend(X), X / 2, 0)
    assert len(graphs) == 1

    @nf.jit
    def fit(x):
        for _ in range(100):
            x = x - 0.01 * nf.grad(squares)(x)
        return x

    close(fit(X), 0.98**100 * X, 1e-13)


def test_a_pullback_keeps_the_values_of_its_call():
    x, data = X.copy(), X.copy()
    _, pull_back = nf.vjp(lambda x: x * x * data, x)
    x[:] = data[:] = 0
    close(pull_back(np.ones(3)), (2 * X**2,), 0)


def test_axes_of_vmap():
    a, b = normal(2, 3), normal(3, 2)
    close(nf.vmap(np.dot, (0, 1))(a, b), np.diag(a @ b), 1e-15)
    close(nf.vmap(lambda p: p["a"] * p["s"], ({"a": -1, "s": None},), -1)({"a": a, "s": 2}), 2 * a, 0)
    close(nf.vmap(lambda x, y: (x + y, X), out_axes=(1, None))(a, y=a), (2 * a.T, X), 0)
    close(nf.vmap(lambda k: b[k])(np.array([2, 0])), b[[2, 0]], 0)
    assert nf.vmap(squares)(np.ones((0, 3))).shape == (0,)


def test_vmap_writes_to_the_rows_of_its_argument():
    def bump(row):
        row[0] += 1
        return row.sum()

    rows = np.zeros((2, 3))
    assert (nf.vmap(bump)(rows).tolist(), rows[:, 0].tolist()) == ([1, 1], [1, 1])


def test_vmap_falls_back_on_a_loop():
    def checksum(row):
        return {"sum": zlib.crc32(row.tobytes())}

    rows = normal(3, 2)
    assert nf.vmap(checksum)(rows)["sum"].tolist() == [zlib.crc32(row.tobytes()) for row in rows]
    with nf.config(strict=True), pytest.raises(nf.FallbackError):
        nf.vmap(checksum)(rows)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: nf.grad(np.sin)(X), TypeError, r"real scalar, but this gives one of dtype float64 and shape \(3,\)"),
        (lambda: nf.grad(lambda x: (x, x))(1.0), TypeError, "real scalar"),
        (lambda: nf.grad(lambda x: x * 1j)(1.0), TypeError, "real scalar"),
        (lambda: nf.grad(squares)(np.arange(3)), TypeError, "float or complex arguments, but one is of dtype int64"),
        (lambda: nf.grad(squares)(3), TypeError, "Python int"),
        (lambda: nf.grad(squares)({"x": "text"}), TypeError, "has a str"),
        (lambda: nf.grad(squares, 2)(X), TypeError, "names no argument"),
        (lambda: nf.grad(squares)(X, 1, 2), TypeError, "takes from 1 to 2 positional arguments"),
        (lambda: nf.grad(squares, has_aux=True)(X), TypeError, "must return a pair"),
        (lambda: nf.grad(lambda x: np.sum(x + x[:2]))(X), ValueError, "could not be broadcast"),
        (lambda: nf.grad(3), TypeError, "takes a function"),
        (lambda: nf.jvp(squares, X, X), TypeError, "as a tuple or a list"),
        (lambda: nf.jvp(squares, (X,), (X[:2],)), ValueError, r"shape \(3,\)"),
        (lambda: nf.vjp(np.sin, X)[1]((X, X)), TypeError, "must have the structure"),
        (lambda: nf.vmap(np.add)(X, X[:2]), ValueError, "axes of one length"),
        (lambda: nf.vmap(np.add, (0,))(X, X), ValueError, "each of the 2 arguments"),
        (lambda: nf.vmap(np.sin, 1)(X), ValueError, "does not have"),
    ],
)
def test_misuse(call, error, message):
    with pytest.raises(error, match=message):
        call()


def unknown(x):
    """No compiler follows a value through its bytes."""
    return np.frombuffer(np.asarray(x).tobytes()) ** 2


def test_code_that_cannot_be_differentiated_is_named():
    def loss(x):
        y = np.frombuffer(x.tobytes())
        return np.sum(x * y)

    def through_text(x):
        return float(f"{x[0]}")

    def through_integers(x):
        return x.view(np.int64).view(float).sum()

    def through_an_object(x):
        box = collections.deque([x])
        return box.pop().sum()

    def with_no_rule(x):
        return np.linalg.svd(np.outer(x, x))[0][0, 0]

    for function in (loss, through_text, through_integers, through_an_object, with_no_rule):
        with pytest.raises(
            nf.TransformError, match=rf"test_calls.py:{function.__code__.co_firstlineno + 1}.*custom_vjp"
        ):
            nf.grad(function)(X)
    close(nf.grad(lambda x: np.sum(x * unknown(nf.stop_gradient(x))))(X), X**2, 0)
    close(nf.grad(lambda x: (np.sum(x), np.frombuffer(pickle.dumps(1) * 8)), has_aux=True)(X)[0], np.ones(3), 0)


def test_calls_on_other_values_are_made_once_and_in_order(capsys):
    def loss(x, numbers):
        print("first", x[0])
        a = next(numbers)
        print(f"then {np.sum(x) * a:.1f}")
        return np.sum(x) * a + next(numbers) * x[0]

    numbers = iter([1.0, 2.0, 3.0, 4.0])
    assert [nf.grad(loss)(X, numbers).tolist() for _ in range(2)] == [[3, 1, 1], [7, 3, 3]]
    assert capsys.readouterr().out == "first 1.0\nthen 2.0\nfirst 1.0\nthen 6.0\n"


def test_random_draws_are_numpys():
    rng, twin = np.random.default_rng(0), np.random.default_rng(0)
    for _ in range(3):
        close(nf.grad(lambda x: x @ rng.normal(size=3))(X), twin.normal(size=3), 0)


def test_a_call_that_changes_its_argument_is_refused():
    def loss(x):
        order = np.arange(30)
        np.random.default_rng(0).shuffle(order)
        return x[order[0] % 3]

    with pytest.raises(nf.TransformError, match="changes its argument"):
        nf.grad(loss)(X)


def test_printing_logging_and_counting_are_harmless(capsys, caplog):
    log, seen = logging.getLogger("fit"), {"calls": 0, "losses": []}

    def loss(x):
        seen["calls"] += 1
        for t in range(30):
            x = x / 2
            if t % 20 == 0:
                print("step %d:" % t, round(float(x[0]), 2))  # noqa: UP031
        value = np.sum(x * 2.0**30)
        log.warning("loss %s", value)
        seen["losses"].append(float(value))
        return value

    for _ in range(2):
        close(nf.grad(loss)(X), np.ones(3), 0)
    assert capsys.readouterr().out == "step 0: 0.5\nstep 20: 0.0\n" * 2
    assert (caplog.messages, seen) == (["loss 2.0"] * 2, {"calls": 2, "losses": [2.0, 2.0]})


def test_custom_vjp():
    @nf.custom_vjp
    def clipped(x, limit):
        return x

    clipped.defvjp(lambda x, limit: (x, limit), lambda limit, g: (np.clip(g, -limit, limit), None))

    def loss(x):
        for _ in range(20):
            x = clipped(x, 4.0)
        return np.sum(x**2)

    assert clipped(X, 1) is X
    assert nf.grad(loss)(X).tolist() == [2, -4, 4]
    assert nf.vmap(nf.grad(loss))(X).tolist() == nf.grad(lambda x: nf.vmap(loss)(x).sum())(X).tolist() == [2, -4, 4]


def test_custom_vjp_of_any_order_and_mode():
    power = nf.custom_vjp(lambda n, x: x**n, nondiff_argnums=(0,))
    power.defvjp(lambda n, x: (power(n, x), x), lambda n, x, g: (n * power(n - 1, x) * g,))
    check_derivatives(lambda x: power(3, x), X)


def test_custom_vjp_around_code_that_is_not_compiled():
    square = nf.custom_vjp(unknown)
    square.defvjp(lambda x: (unknown(x), x), lambda x, g: (2 * x * np.frombuffer(g.tobytes()),))

    def loss(x):
        return np.sum(np.sin(square(x)))

    for x in (X, 2 * X):
        close(nf.grad(loss)(x), 2 * x * np.cos(x**2), 1e-15)
        close(nf.vjp(square, x)[1](X), (2 * x * X,), 0)
    with pytest.raises(nf.TransformError):
        nf.hessian(loss)(X)


def test_a_value_must_reach_a_custom_vjp_as_an_argument():
    held = {}
    scaled = nf.custom_vjp(lambda x: x * held["scale"])
    scaled.defvjp(lambda x: (x * held["scale"], None), lambda _, g: (g,))

    def loss(x):
        held["scale"] = x
        return scaled(x)

    with pytest.raises(nf.TransformError, match="other than as an argument"):
        nf.grad(loss)(1.0)


def test_installed_libraries():
    optimize, special, stats = (pytest.importorskip(f"scipy.{name}") for name in ("optimize", "special", "stats"))
    close(nf.grad(optimize.rosen)(X), optimize.rosen_der(X), 1e-15)
    close(nf.hessian(optimize.rosen)(X), optimize.rosen_hess(X), 1e-15)
    check_derivatives(lambda p: stats.norm.logpdf(X, p[0], np.exp(p[1])).sum(), np.array([0.3, 0.2]))
    check_derivatives(lambda x: (special.logsumexp(x), special.softmax(x), special.erf(x)), X)
    check_mapped(optimize.rosen, X)


def test_a_transformed_function_is_like_a_function():
    gradient = nf.grad(squares)
    assert (gradient.__name__, nf.jit(gradient), nf.grad(squares)) == ("squares", gradient, gradient)
    close(pickle.loads(pickle.dumps(nf.grad(np.sum)))(X), np.ones(3), 0)
    with nf.config(backend="numpy"):
        close(gradient(X), 2 * X, 0)


def test_a_new_lambda_is_not_evaluated_again(graphs):
    assert [nf.grad(lambda x: squares(x, k))(1.0) for k in (1.0, 2.0, 3.0)] == [2, 4, 6]  # noqa: B023
    assert len(graphs) == 1


def test_a_call_never_sees_stale_state():
    state = {"scale": 1.0}

    def read():
        with contextlib.nullcontext(), open(__file__):
            return state["scale"]

    def loss(x):
        state["scale"] = 2.0
        return x * read()

    with pytest.raises(nf.TransformError, match="would not see the assignments before it"):
        nf.grad(loss)(1.0)


def test_each_step_and_each_element_draws_its_own_numbers():
    rng, twin = np.random.default_rng(0), np.random.default_rng(0)
    close(nf.grad(lambda x: sum(x @ rng.random(3) for _ in range(12)))(X), twin.random((12, 3)).sum(0), 1e-15)
    close(nf.vmap(lambda x: x * rng.random(2))(X), X[:, None] * twin.random((3, 2)), 0)


def test_a_pairwise_sum_stores_no_pairs():
    def energy(points):
        return np.sum(1 / np.sqrt(np.sum((points[:, None] - points[None]) ** 2, axis=-1) + 0.01))

    points = normal(3000, 3)
    assert nf.explain(nf.value_and_grad(energy), points).temporary_bytes < 50 * points.nbytes


@pytest.mark.c_backend
def test_explain():
    def loss(x):
        for _ in range(100):
            x = np.sin(x)
        return np.sum(x)

    (kernel,) = nf.explain(nf.grad(loss), X).kernels
    assert "for each step: serial" in kernel.schedule
    assert len(nf.explain(nf.grad(loss), np.ones(200_000)).kernels) > 2
    later = nf.jit(lambda x: np.frombuffer(nf.grad(loss)(x).tobytes()) * 2)
    assert nf.explain(later, np.ones(30_000)).kernels
    assert [each.function for each in nf.explain(nf.grad(lambda x: np.unique(x).sum()), X).fallbacks] == [
        "numpy.unique"
    ]


def test_ties_in_argsort_take_the_stable_order():
    gradient = nf.grad(lambda x, times: x[np.argsort(times)] @ np.arange(4) + x[x.argsort()[0]])
    assert gradient(np.zeros(4), np.array([2.0, 1, 2, 1])).tolist() == [3, 0, 3, 1]


def test_an_error_that_is_caught_in_a_later_call_names_its_line():
    def loss(x):
        try:
            return np.linalg.cholesky(np.diag(x)).sum()
        except np.linalg.LinAlgError:
            return np.inf

    gradient = nf.grad(loss)
    assert gradient(np.ones(2)).tolist() == [0.5, 0.5]
    with pytest.raises(
        nf.TransformError, match=rf"is caught, .* at \S*test_calls.py:{loss.__code__.co_firstlineno + 2} "
    ):
        gradient(-np.ones(2))
