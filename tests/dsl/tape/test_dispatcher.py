"""The portable dispatcher and the native one must do the same with every tape."""

import operator
import subprocess
import sys
import weakref
from types import SimpleNamespace

import numpy as np
import pytest

from numfuse.dsl.tape import dispatcher
from numfuse.dsl.tape.recorder import Recorder
from numfuse.dsl.tape.steps import JUMP, MISSING, StepKind, layout


@pytest.fixture(params=["portable", "native"])
def site_with(request):
    """Makes a dispatcher that holds these tapes, the last of them on top."""
    is_native = request.param == "native"
    base = pytest.importorskip("numfuse.dsl.tape._dispatch").Dispatcher if is_native else dispatcher.PortableDispatcher

    class Site(base):
        def _miss(self, /, *args, **kwargs):
            return "missed"

        def _throw(self, error, *values):
            return [JUMP, SimpleNamespace(function=lambda jump: ("caught", *jump[2:])), type(error), *values]

    def make(*tapes, limit=8):
        site = Site()
        for tape in tapes:
            site._add(tape, limit)
        return site

    return make


def otherwise(*args, **kwargs):
    return "otherwise", args, kwargs


def giving(result, argument):
    """The tape that applies to this one argument."""
    tape = Recorder([argument])
    tape.check_value(tape.arguments[0])
    return tape.tape(tape.constant(result), otherwise)


def jumping(place, function=operator.neg):
    """The tape that takes `function` of its argument to another place."""
    tape = Recorder([0])
    value = tape.add(tape.trials, function, *tape.arguments)
    return tape.tape(tape.effect(StepKind.LIST, tape.constant(JUMP), tape.constant(place), value), otherwise)


def test_each_kind_of_guard(site_with):
    ones, both, table = np.ones(4), np.ones(6), {"k": 3}
    tape = Recorder([ones, ones.copy(), table, len], ("function",))
    a, b, mapping, function = tape.arguments
    for ref in (a, b):
        tape.check(StepKind.LAYOUT, layout(ones), ref)
    tape.check(StepKind.APART, None, a, b)
    tape.check_type(mapping)
    tape.check_value(k := tape.read(operator.getitem, mapping, tape.constant("k")))
    tape.check_identity(function)
    total = tape.add(tape.trials, np.dot, a, b)
    site = site_with(tape.tape(tape.effect(StepKind.TUPLE, total, tape.effect(StepKind.LIST, k, k)), otherwise))

    assert site(ones, np.arange(4.0), {"k": 3, "more": 0}, function=len) == (6, [3, 3])
    frozen, unaligned = np.ones(4), np.zeros(33, "u1")[1:].view("f8")
    frozen.flags.writeable = False
    for other in (np.ones(4, "i8"), np.ones(8)[::2], np.ones(5), np.ma.ones(4), frozen, unaligned, ones, [1.0] * 4):
        assert site(ones, other, table, function=len) == "missed"
    for other in ({"k": 2}, {"k": 3.0}, {}, [3], None):
        assert site(ones, ones.copy(), other, function=len) == "missed"
    assert site(both[:4], both[2:], table, function=len) == "missed"
    assert site(ones, ones.copy(), table, function=abs) == site(ones, ones.copy(), table, len) == "missed"
    assert site(ones, ones.copy(), table, other=len) == site(ones, ones.copy(), table) == "missed"


def test_a_failed_trial_has_no_effect(site_with):
    tape = Recorder([log := [], 1], ("k",))
    tape.insist(tape.add(tape.trials, bool, tape.arguments[1]))
    site = site_with(tape.tape(tape.effect(list.append, *tape.arguments), otherwise))
    assert (site(log, k=2), site(log, k=0), log) == (None, ("otherwise", ([2],), {"k": 0}), [2])


def test_a_tape_of_guards_alone_calls_otherwise(site_with):
    tape = Recorder([1])
    tape.check_type(*tape.arguments)
    site = site_with(tape.tape(None, otherwise))
    assert (site(2), site(2.0)) == (("otherwise", (2,), {}), "missed")


def test_only_a_mismatch_in_a_guard_is_a_miss(site_with):
    def throw(error):
        if error:
            raise error

    tape = Recorder([None])
    site = site_with(tape.tape(tape.read(throw, *tape.arguments), otherwise))
    assert (site(None), site(KeyError), site(FloatingPointError)) == (None, "missed", "missed")
    for error in (TimeoutError, KeyboardInterrupt):
        with pytest.raises(error):
            site(error)


def test_the_tape_that_was_used_longest_ago_is_dropped(site_with):
    site = site_with(giving("a", 1), giving("b", 2), limit=2)
    assert site(1) == "a"
    site._add(giving("c", 3), 2)
    assert [site(k) for k in (1, 2, 3)] == ["a", "missed", "c"]
    site._clear()
    assert site(1) == "missed"


def test_a_miss_may_give_a_tape_to_run_once(site_with):
    site = site_with()
    type(site)._miss = lambda self, k: giving("made", 1)
    assert (site(1), site(2)) == ("made", ("otherwise", (2,), {}))


def test_jumps_lead_to_sites_weak_references_and_resumptions(site_with):
    last = site_with(giving("end", -6))
    resumption = SimpleNamespace(function=lambda jump: [JUMP, weakref.ref(last), jump[2] * 2])
    first = site_with(jumping(site_with(jumping(resumption)), abs))
    assert (first(3), first(-3), first(4)) == ("end", "end", "missed")


def test_a_list_that_is_no_jump_is_a_result(site_with):
    for result in ([], [JUMP], [None, JUMP, 1]):
        assert site_with(giving(result, 1))(1) is result


def test_a_loop_of_jumps_takes_no_stack(site_with):
    site = site_with()
    resumption = SimpleNamespace(function=lambda jump: [JUMP, site, jump[2]] if jump[2] else "end")
    site._add(jumping(resumption, lambda k: k - 1), 1)
    assert site(20_000) == "end"


def test_an_error_after_a_jump_is_thrown_into_the_function(site_with):
    failing = site_with(jumping(None, lambda k: 1 / k))
    assert site_with(jumping(failing))(0) == ("caught", ZeroDivisionError, 0)
    with pytest.raises(ZeroDivisionError):
        failing(0)


@pytest.mark.parametrize("class_member", [dispatcher.portable_class_member, dispatcher.class_member])
def test_the_member_of_a_class_is_not_bound_and_not_stale(class_member):
    class Base:
        method = staticmethod(len)

    class Derived(Base): ...

    assert class_member(Derived, "method") is vars(Base)["method"]
    assert class_member(Derived, "mro") is class_member(Derived, "late") is MISSING
    Base.late = 1
    assert class_member(Derived, "late") == 1


WITHOUT_THE_EXTENSION = """
import sys
sys.modules["numfuse.dsl.tape._dispatch"] = None
import numpy as np, numfuse as nf
from numfuse.dsl.tape.dispatcher import PortableDispatcher

def program(x, log, steps):
    for step in range(steps):
        x[1:] += np.unwrap(x * 2 % 7, period=7)[:-1] + 1
        try:
            log.append(1 / int(x[1] % 3))
        except ZeroDivisionError:
            x -= step
    return x % 5, log

compiled = nf.jit(program)
assert isinstance(compiled, PortableDispatcher)
for steps in (3, 40, 3):
    np.testing.assert_equal(*(f(np.arange(30_000), [], steps=steps) for f in (compiled, program)))
"""


def test_a_whole_function_runs_without_the_extension():
    subprocess.run([sys.executable, "-c", WITHOUT_THE_EXTENSION], check=True, timeout=120)
