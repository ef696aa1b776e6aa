"""Ordinary Python that must mean under nf.jit what it means without it."""

import collections
import enum
import gc
import json
import logging
import os
import queue
import signal
import threading
import warnings
import weakref
from contextlib import contextmanager
from functools import partial
from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import numfuse as nf


def random(shape, seed=0, dtype="f8"):
    return np.random.default_rng(seed).random(shape).astype(dtype)


def vector(start=1.0):
    return np.arange(4.0) + start


@contextmanager
def raising_after(seconds, error):
    """What Ctrl-C, a timeout or a SIGTERM handler does."""

    def handler(*_):
        raise error

    if hasattr(signal, "setitimer"):
        number = signal.SIGALRM
        start, cancel = (partial(signal.setitimer, signal.ITIMER_REAL, delay) for delay in (seconds, 0))
    else:  # Windows has no alarm, and handles Ctrl-C on another thread as this does
        number = signal.SIGINT
        timer = threading.Timer(seconds, signal.raise_signal, [number])
        start, cancel = timer.start, timer.cancel
    before = signal.signal(number, handler)
    start()
    try:
        yield
    finally:
        cancel()
        signal.signal(number, before)


def test_a_loop_writes_once():
    @nf.jit
    def f(u):
        for _ in range(2000):
            u += 1
        out = np.zeros_like(u)
        for i in range(1, len(u)):
            out[i] = 0.9 * out[i - 1] + 0.1 * u[i]
        return out

    u = np.zeros(2000)
    f(u)
    assert u[0] == 2000


@pytest.mark.c_backend  # a GPU would be done before the signal came
@pytest.mark.parametrize("error", [TimeoutError, SystemExit])
def test_a_signal_does_not_repeat_a_write(error):
    def f(u, x):
        u += 1 + 0 * np.sin(x[:, None] * x).sum(1)
        return np.unique(u)

    n = 4_000 if nf.config.backend == "numpy" or "NUMFUSE_TEST_EMULATED" in os.environ else 40_000
    u, x = np.zeros(n), random(n)
    nf.jit(f)(u.copy(), x)  # compiles
    with pytest.raises(error), raising_after(0.03, error):
        nf.jit(f)(u, x)
    assert u.max() <= 1


def test_is_nan():
    f = nf.jit(lambda x, fill=np.nan: np.isnan(x) if fill is np.nan else x == fill)
    assert f(np.array([1, np.nan])).tolist() == [False, True]


def test_is_on_a_function_argument():
    pick = nf.jit(lambda x, how: x * 2 if how is np.mean else x * 3)
    assert [pick(vector(), how)[0] for how in (np.sum, np.mean, np.sum)] == [3, 2, 3]


def test_a_long_list_of_hashes_keeps_its_digits():
    f = nf.jit(lambda values: np.array(values, dtype=np.uint64))
    assert int(f([1, 2**63 + 1] * 20)[1]) == 2**63 + 1


def test_a_long_ragged_list_is_concatenated():
    assert nf.jit(lambda rows: np.concatenate(rows))([[1.0], [2.0, 3.0]] * 17).size == 51


def test_warnings_as_errors_reach_the_handler():
    @nf.jit
    def f(x):
        with warnings.catch_warnings(action="error"):
            try:
                return np.log(x)
            except RuntimeWarning:
                return np.zeros_like(x)

    assert f(np.array([0.0, 2.0])).tolist() == [0, 0]


def test_a_mask_changed_through_a_view():
    @nf.jit
    def f(x, mask, alias):
        chosen, y = x[mask], np.zeros(2)
        alias[:] = ~alias
        y[mask] = chosen
        return y

    mask = np.array([True, False])
    assert f(np.array([1.0, 2.0]), mask, mask[:]).tolist() == [0, 1]


def test_a_subclass_gains_an_attribute():
    class Base:
        k = 1

    class Child(Base):
        pass

    f = nf.jit(lambda: Child().k)
    f()
    Child.k = 5
    assert f() == 5


def test_dict_keys_change_type():
    f = nf.jit(lambda x, d: [x * key for key in d][0])  # noqa: RUF015
    f(np.int8([100]), {2: None})
    assert f(np.int8([100]), {2.0: None}).tolist() == [200]


def test_an_enums_value_changes():
    Kind = enum.Enum("Kind", {"A": [1.0]})
    f = nf.jit(lambda kind: kind.value[0])
    f(Kind.A)
    Kind.A.value[0] = 5.0
    assert f(Kind.A) == 5


def test_effects_before_a_scalar_error_land():
    @nf.jit
    def f(x, out, stats):
        total = float(x.sum())
        out[:] = 7
        stats.calls += 1
        return 1 / total

    f(np.ones(2), np.zeros(2), SimpleNamespace(calls=0))
    out, stats = np.zeros(2), SimpleNamespace(calls=0)
    with pytest.raises(ZeroDivisionError):
        f(np.zeros(2), out, stats)
    assert (out[0], stats.calls) == (7, 1)


def test_a_record_appended_before_an_error_lands():
    @nf.jit
    def f(m, log):
        log.append({"trace": m.trace()})
        return np.linalg.inv(m)

    log = []
    f(np.eye(2), log)
    with pytest.raises(np.linalg.LinAlgError):
        f(np.zeros((2, 2)), log)
    assert len(log) == 2


def test_a_write_after_an_error_does_not_land():
    @nf.jit
    def f(state, x):
        state.u = x * 2
        top = x[x > 9].max()
        state.u[0] = 5
        return top

    state = SimpleNamespace()
    with pytest.raises(ValueError, match="zero-size"):
        f(state, np.ones(2))
    assert state.u[0] == 2


# After several counts, a new one is not compiled for. The last is one that no machine finishes before the signal.
WARMING_STEPS, ENDLESS_STEPS = (100, 200, 300, 400), 10**7


def test_a_warm_call_runs_its_ctrl_c_handler():
    @nf.jit
    def f(u, steps):
        try:
            for _ in range(steps):
                u = np.sin(u) + 1
        except KeyboardInterrupt:
            return "stopped"
        return "done"

    for steps in WARMING_STEPS:
        f(np.zeros(100_000), steps)
    try:
        with raising_after(0.03, KeyboardInterrupt):
            outcome = f(np.zeros(100_000), ENDLESS_STEPS)
    except KeyboardInterrupt:
        outcome = "escaped"
    assert outcome == "stopped"


def test_ctrl_c_leaves_a_counter_in_step_with_its_array():
    @nf.jit
    def f(state, steps):
        for _ in range(steps):
            state.u += np.sin(state.u) * 0 + 1
            state.step += 1

    for steps in WARMING_STEPS:
        f(SimpleNamespace(u=np.zeros(100_000), step=0), steps)
    state = SimpleNamespace(u=np.zeros(100_000), step=0)
    with pytest.raises(KeyboardInterrupt), raising_after(0.06, KeyboardInterrupt):
        f(state, ENDLESS_STEPS)
    assert abs(state.u[0] - state.step) <= 1


def test_a_stop_flag_from_another_thread_is_seen():
    @nf.jit
    def f(job, u):
        while not job.stop:
            u += 1

    job = SimpleNamespace(stop=False)
    threading.Timer(0.1, setattr, (job, "stop", True)).start()
    with raising_after(3, TimeoutError):
        f(job, np.zeros(200_000))


def test_a_library_result_changes_type():
    f = nf.jit(lambda x: np.nanquantile(x, [0.1, 0.9]))
    f(np.float32([1, 2]))
    with warnings.catch_warnings(action="ignore"):
        assert np.isnan(f(np.float32([np.nan, np.nan]))).all()


def test_a_memory_map_can_be_flushed(tmp_path):
    @nf.jit
    def f(x):
        x += 1
        x.flush()

    f(np.memmap(tmp_path / "data", float, "w+", shape=4))


@pytest.mark.parametrize(
    ("function", "argument", "expected"),
    [
        (lambda sets: set.intersection(*sets), [{1, 2}, {2}], {2}),
        (lambda n: collections.deque([1, 2, 3], maxlen=n)[0], 2, 2),
    ],
    ids=["unbound method", "deque maxlen"],
)
def test_builtins_take_outside_values(function, argument, expected):
    assert nf.jit(function)(argument) == expected


def test_an_error_holds_real_values():
    @nf.jit
    def f(x, k):
        raise ValueError(k, x.sum())

    with pytest.raises(ValueError) as caught:
        f(np.ones(2), 3)
    assert json.dumps(caught.value.args) == "[3, 2.0]"


def test_a_log_record_names_the_users_function(caplog):
    @nf.jit
    def solve():
        logging.getLogger("stress").warning("hello")

    solve()
    assert caplog.records[0].funcName == "solve"


def test_no_argument_is_kept_alive():
    class Model:
        pass

    f, model = nf.jit(lambda model: model.x + (model == None)), Model()  # noqa: E711
    model.x = np.ones(10)
    x = weakref.ref(model.x)
    f(model)
    del model
    gc.collect()
    assert x() is None


def test_explain_takes_nothing_from_an_argument():
    inbox = queue.Queue()
    inbox.put(2)
    nf.explain(nf.jit(lambda x, inbox: x * inbox.get()), np.ones(2), inbox)
    assert inbox.qsize() == 1


def test_explain_writes_no_file(tmp_path):
    path = str(tmp_path / "result.npy")
    np.save(path, [1.0])
    nf.explain(nf.jit(lambda x: np.save(path, x * 0)), np.ones(1))
    assert np.load(path).tolist() == [1]


@pytest.mark.filterwarnings("ignore:the matrix subclass")
def test_matrix_product_after_a_callback():
    @nf.jit
    def product(a, m):
        return np.apply_along_axis(lambda column: column, 0, a) * m

    a = vector().reshape(2, 2)
    assert product(a, np.matrix(a)).tolist() == (a @ a).tolist()


def test_constant_library_call_in_a_long_loop():
    @nf.jit
    def smooth(x):
        for step in range(400):
            x = 0.5 * x + np.hanning(4) + step
        return x

    assert_allclose(smooth(vector()), [796, 797.5, 797.5, 796])


def test_hasattr_call_on_a_number():
    apply = nf.jit(lambda x, k: k(x) if hasattr(k, "__call__") else x * k)  # noqa: B004
    assert_array_equal(apply(vector(), 2.0), 2 * vector())


def test_function_attribute_survives_decoration():
    def scale(x):
        return x * scale.gain

    scale.gain = 2.0
    scale = nf.jit(scale)
    assert_array_equal(scale(vector()), 2 * vector())


def test_a_with_block_runs_once(capsys):
    class Section:
        def __enter__(self):
            return self

        def __exit__(self, *error):
            print("done")

    @nf.jit
    def f(u, v):
        with Section():
            u += 1
            for k in range(1, len(v)):
                v[:k] += v[k]

    u = np.zeros(4)
    f(u, np.zeros(3000))
    assert (u[0], capsys.readouterr().out) == (1, "done\n")


def test_a_library_reads_its_callers_variables():
    pd = pytest.importorskip("pandas")
    assert nf.jit(lambda frame, k: frame.query("a > @k").a.sum())(pd.DataFrame({"a": [1.0, 2, 3]}), 1.5) == 5


def test_a_function_with_no_source_text_compiles():
    scope = {"np": np}
    exec("def f(x):\n    return np.exp(x * 2).sum()", scope)
    assert nf.explain(nf.jit(scope["f"]), np.ones(100_000)).kernels
