"""A loop that runs for long, among signals and other threads. And one that is run very often."""

import faulthandler
import gc
import signal
import sys
import threading
import time
import tracemalloc
import weakref
from contextlib import contextmanager
from types import SimpleNamespace

import numpy as np
import pytest

import numfuse as nf
from numfuse.backends.cpu import routines

pytestmark = pytest.mark.c_backend

BRIEF, ENDLESS = 2**31 + 100, 2**55  # alike to a routine; the loops below go from START to one of them
START = 2**31


@pytest.fixture(autouse=True)
def _no_hang():
    faulthandler.dump_traceback_later(120, exit=True, file=sys.__stderr__)
    yield
    faulthandler.cancel_dump_traceback_later()


@contextmanager
def alarm(handler=signal.default_int_handler, again=0.0):
    before = signal.signal(signal.SIGALRM, handler)
    signal.setitimer(signal.ITIMER_REAL, 0.1, again)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, before)


def serial(x, end):
    for i in range(START, end):
        x[0] = x[0] / 2 + i


def threaded(x, end):
    total = 0.0
    for i in range(START, end):
        total += np.sqrt(i)
    return total


def nested(x, end):
    for k in range(1, len(x)):
        for i in range(START, end):
            x[k] = x[k - 1] / 2 + x[k] / 3 + i


def long_total_in_each_step(x, end):
    for k in range(len(x)):
        total = 0.0
        for i in range(START, end):
            total += np.sqrt(i)
        x[k] = total


def long_total_in_the_last_step(x, end):
    for k in range(len(x)):
        total = 0.0
        for i in range(START, end if k == len(x) - 1 else START):
            total += np.sqrt(i)
        x[k] = total


def settled(value, end):
    steps = START
    while steps < end:
        value, steps = value / 2 + 1, steps + 1
    return value


def while_in_each_step(x, end):
    for k in range(len(x)):
        x[k] = settled(x[k], end)


def while_in_the_last_step(x, end):
    for k in range(len(x)):
        x[k] = settled(x[k], end if k == len(x) - 1 else 0)


def in_a_generator(x, end):
    for k in range(1, len(x)):
        x[k] = sum(x[k - 1] / i for i in range(START, end))


def in_a_search(x, end):
    for k in range(1, len(x)):
        x[k] = any(x[k - 1] / i > 9 for i in range(START, end))


class Settling:
    def __init__(self, value, end):
        self.value = settled(value, end)


def in_a_constructor(x, end):
    for k in range(1, len(x)):
        x[k] = Settling(x[k - 1], end).value


class Filling:
    def __init__(self, x, end):
        for i in range(START, end):
            x[0] = x[0] / 2 + i


def in_a_constructor_that_writes(x, end):
    for _ in range(len(x)):
        Filling(x, end)


def long_total_after_a_temporary(x, end):
    for k in range(len(x)):
        total = np.cumsum(np.ones(k + 1))[-1]
        for i in range(START, end):
            total += np.sqrt(i)
        x[k] = total


def on_slices(x, end):
    for _ in range(START, end):
        x[1:] = (x[1:] + x[:-1]) / 2


def drawing(x, end, generator=np.random.default_rng(0)):  # noqa: B008
    for _ in range(START, end):
        x[0] += generator.random()


@pytest.mark.parametrize(
    "function",
    [
        *(serial, threaded, nested, long_total_in_each_step, long_total_in_the_last_step, while_in_each_step),
        *(while_in_the_last_step, in_a_generator, in_a_search, in_a_constructor, in_a_constructor_that_writes),
        *(long_total_after_a_temporary, on_slices, drawing),
    ],
)
def test_ctrl_c_stops_a_loop(loops, function):
    compiled = nf.jit(function)
    for extra in range(4):
        compiled(np.ones(1000), BRIEF + extra)
    with alarm(), pytest.raises(KeyboardInterrupt):
        compiled(np.ones(1000), ENDLESS)
    assert loops.schedules
    assert not loops.exits


def counting(x, end, job):
    count, log = 0, []
    try:
        for i in range(START, end):
            count += 1
            x[i % 32] += 1
            job.count += 1
            if i % 2**20 == 0:
                log.append(i)
    except KeyboardInterrupt:
        return count, log


def test_a_handler_sees_variables_memory_attributes_and_lists_at_one_step(loops):
    compiled, x, job = nf.jit(counting), np.zeros(32), SimpleNamespace(count=0)
    for extra in range(4):
        compiled(x.copy(), BRIEF + extra, SimpleNamespace(count=extra))
    with alarm():
        count, log = compiled(x, ENDLESS, job)
    assert count - 1 <= job.count <= x.sum() <= count  # in Python too, a signal may come in the middle of a step
    assert log in (list(range(START, START + steps, 2**20)) for steps in (count - 1, count))
    assert loops.schedules


def test_no_step_is_taken_twice_when_memory_runs_out(loops):
    def run(x, sizes):
        try:
            for k in range(len(x)):
                x[k] += 1
                scratch = np.empty(sizes[k])
                scratch[0] = k
                x[k] += scratch[0]
        except MemoryError:
            return "caught"

    loops.agree(run, (np.zeros(40), np.where(np.arange(40) == 30, 2**47, 5)))


def test_an_error_is_raised_although_later_steps_would_never_end(loops):
    def run(x):
        for k in range(len(x)):
            if x[k] == 0:
                raise ValueError
            value = x[k]
            while value != 1:
                value = np.ceil(value / 2)
            x[k] = value

    x = np.full(20_000, 9.0)
    x[10_000], x[10_100:] = 0, -1
    assert "block" in loops.agree(run, (x,))


def test_a_signal_handler_that_returns_changes_no_result(loops):
    def run(x, repeats):
        total = 0.0
        for _ in range(repeats):
            for k in range(len(x)):
                x[k] = settled(x[k] + k, START + k % 7)
                total += x[k]
        return total

    compiled, calls = nf.jit(run), []
    want = compiled(quiet := np.ones(50_000), 600)
    with alarm(lambda *_: calls.append(compiled(np.ones(50_000), 17)), again=0.05):
        assert compiled(disturbed := np.ones(50_000), 600) == want
    assert (disturbed == quiet).all()
    assert len(set(calls)) <= 1


def until_an_attribute(job, flags):
    level = 0.0
    while not job.stop:
        level = level / 2 + 1
        job.steps += 1
    return level


def until_an_element(job, flags):
    level = 0.0
    while not flags[0]:
        level = level / 2 + 1
        job.steps += 1
    return level


def with_an_inner_loop(job, flags):
    level = 0.0
    while not job.stop:
        for _ in range(10**5):
            level = level / 2 + 1
        job.steps += 10**5
    return level


@pytest.mark.parametrize("function", [until_an_attribute, until_an_element, with_an_inner_loop])
def test_another_thread_sees_progress_and_can_end_the_loop(loops, function):
    job, flags = SimpleNamespace(stop=False, steps=0), np.zeros(1)

    def watch():
        for _ in range(3):
            seen = job.steps
            while job.steps < seen + 10**6:
                time.sleep(0.005)
        job.stop = flags[0] = True

    (watcher := threading.Thread(target=watch, daemon=True)).start()
    assert nf.jit(function)(job, flags) == 2
    watcher.join()
    assert loops.schedules


def test_totals_have_the_same_bits_on_any_number_of_threads(loops, monkeypatch):
    def run(a, index):
        total, highest = np.float32(0), 0.0
        for i in range(len(a)):
            highest = max(highest, a[i, 0])
            for j in range(a.shape[1]):
                if a[i, j] > 0.1:
                    total += a[index[i], j] / a[i, j]
        return total, highest

    monkeypatch.setattr(routines, "cores", lambda: 8)
    generator = np.random.default_rng(0)
    args = generator.random((20_001, 37), "f4"), generator.integers(-20_000, 20_000, 20_001)
    assert len({nf.jit(run, threads=threads)(*args) for threads in (1, 2, 3, 8)}) == 1
    assert "block" in loops.schedules[-1]


def test_many_calls_keep_no_memory_and_no_reference(loops):
    def run(a, job, generator, index):
        rows, row = [], a[0]
        for i in range(len(a)):
            row = row[::-1] + a[index[i]] if i % 3 else a[i]
            job.level = row[0] + generator.random()
            rows.append((row, i, row[1:]))
        return rows, row

    compiled, generator, job = nf.jit(run), np.random.default_rng(0), SimpleNamespace(level=np.float64(0))
    a, good, bad = np.ones((30, 600)), np.arange(30), np.arange(30) * 2

    def usage_after(calls):
        for _ in range(calls):
            compiled(a, job, generator, good)
            with pytest.raises(IndexError):
                compiled(a, job, generator, bad)
        while gc.collect():  # free-threaded Python keeps a queue of what one collection freed until the next
            pass
        watched = a, good, job, generator, generator.bit_generator.lock, a.dtype
        return sys.getallocatedblocks(), tracemalloc.get_traced_memory()[0], list(map(sys.getrefcount, watched))

    tracemalloc.start()
    try:
        before, after = usage_after(500), usage_after(500)
    finally:
        tracemalloc.stop()
    assert after[0] - before[0] < 100
    assert after[1] - before[1] < 20_000
    assert after[2] == before[2]
    assert loops.schedules

    compiled = nf.jit(run)
    for _ in ("compiled", "warm"):
        argument = a.copy()
        references = weakref.ref(argument), weakref.ref(compiled(argument, job, generator, good)[1])
        del argument
        gc.collect()
        assert [reference() is None for reference in references] == [True, True]
