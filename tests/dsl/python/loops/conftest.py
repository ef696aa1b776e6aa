import copy

import pytest
from oracle import assert_alike

import numfuse as nf
from numfuse.backends import loop_plans
from numfuse.dsl.python.loops.entering import NativeLoop
from numfuse.dsl.python.loops.walker import BodyWalker
from numfuse.dsl.tape.steps import Tape


class Loops:
    """What has become of the loops that were offered for compiling."""

    def __init__(self):
        self.schedules, self.refusals, self.exits = [], [], []

    def agree(self, function, *calls, exits=False, rtol=0.0, **options):
        """On each tuple of arguments in turn: results, errors and arguments are Python's, and the loop ran natively."""
        compiled = nf.jit(function, **options)
        for args in calls:
            theirs, ours = copy.deepcopy(args), copy.deepcopy(args)
            assert_alike(outcome(compiled, ours), outcome(function, theirs), rtol=rtol)
            assert_alike(state(ours), state(theirs), rtol=rtol)
        assert self.schedules, self.refusals
        assert exits or not (self.exits or self.refusals)
        return "\n".join(self.schedules)


def outcome(function, args):
    try:
        return function(*args)
    except (ArithmeticError, LookupError, ValueError, AssertionError, TypeError) as error:
        return type(error).__name__, str(error)


def state(args):
    """Generators are compared by their next draws, and objects by their attributes."""
    return [x.standard_normal(3) if hasattr(x, "standard_normal") else getattr(x, "__dict__", x) for x in args]


@pytest.fixture
def loops(monkeypatch):
    seen, tape, plan, give_up = Loops(), NativeLoop.tape, loop_plans.plan_routine, BodyWalker.give_up

    def spied_tape(*args):
        made = tape(*args)
        seen.refusals += [] if type(made) is Tape else [made.reason]
        return made

    def spied_plan(routine):
        seen.schedules.append((kernel := plan(routine)).schedule)
        return kernel

    def spied_exit(walker, frame, error):
        raises = isinstance(error, UnboundLocalError) or frame.listing.instructions[frame.point].action == "throw"
        seen.exits += [] if raises else [(error, frame.listing.line(frame.point))]
        give_up(walker, frame, error)

    monkeypatch.setattr(NativeLoop, "tape", spied_tape)
    monkeypatch.setattr(loop_plans, "plan_routine", spied_plan)
    monkeypatch.setattr(BodyWalker, "give_up", spied_exit)
    return seen
