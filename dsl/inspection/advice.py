"""Why Python runs a line, and what to do about it, in a NumPy user's words. docs/not-faster.md says more."""

from __future__ import annotations

import operator
import re
import sys
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from ..array import routing
from ..array.trail import Spot
from ..python.bytecode.reader import IS_KNOWN_VERSION, listing_of
from ..python.journal import Reason, Stop, Why
from ..python.regions import FEWEST_OPERATIONS, LEAST_WORK
from .sources import short_name
from .wording import counted, joined


class Note(NamedTuple):
    reason: str
    advice: str = ""


MOVE = "Work is not fused across this line. If you can, move it to the start or the end."
_MEASURE = "It is no slower than without numfuse. nf.compare shows its share of the time."
_PRIVATE_MODULE = re.compile(r"\._\w+(?=\.)")
_IF_IT_MATTERS = "That matters only if its steps are many and small. "
_VALUES = "To have a loop over a column compiled, go over its .to_numpy()."
_PLAIN_ARRAY = "Pass a plain array of numbers instead."

# These steps only serve a loop, or another step, which has a note of its own if it needs one.
_INCIDENTAL = (
    "a loop", "a long loop", "the next step of a loop", "the end of a loop", "a value that only CPython can make",
    "an iterator that is an object", "a function that CPython has begun to make", "the start of a block",
    "the end of a block", "iter", "enumerate", "zip", "reversed", "range", "an operation on a enumerate",
    "an operation on a zip",
)  # fmt: skip

# By the first words of an exit's text
_UNMODELLED = {
    "a statement that is left to Python": Note("numfuse does not compile this kind of statement.", MOVE),
    "a with statement": Note("Python enters and leaves a `with` block. What is inside it is still compiled.", MOVE),
    "numpy.errstate": Note("Python enters and leaves a `with` block. What is inside it is still compiled.", MOVE),
    "the text of an object": Note("Only Python turns a float, an array or an object into text.", MOVE),
    "a value that changes from call to call": Note(
        "This line needs the exact value of something that has kept changing from call to call.",
        "Work is not fused across this line. If you can, do it in the caller and pass in the result.",
    ),
    "a use of a selected": Note("pandas does this to the selected rows, so they are copied out first."),
    "a use of a pandas": Note("Python goes over, tests or shows a pandas object here.", _VALUES),
    "a long list": Note("It takes a long list, which Python goes through.", "Keep the items in an array instead."),
    "a write to an unaligned": Note(
        "It writes to an array that is unaligned or byte-swapped, or whose elements overlap.",
        "Write to an ordinary array, such as x.astype(x.dtype.newbyteorder('=')).",
    ),
    "a jit function with options": Note("It calls a jit function that has options of its own.", "Give both the same."),
    "a generator with a handler": Note("It calls a generator that has a `try` or a `with`.", "Build a list instead."),
}

# By the first words of a refusal's text, which follows "Python runs this loop, because"
_REFUSALS = {
    "OverflowError": Note("an int has outgrown 64 bits", "Keep it smaller, as with a modulus, or use a float."),
    "loops are compiled only": Note(
        "loops need a C compiler and numfuse's own extension, and one of them is missing",
        "Install gcc or clang, and then install numfuse again.",
    ),
    "too many of its steps": Note(
        "so many of its steps had to leave C that Python is quicker",
        "Move what is marked below out of the loop. If nothing is, look for an int that outgrows 64 bits.",
    ),
    "what it is given keeps": Note(
        "the types of what it reads keep changing", "Convert the arguments to the same types before each call."
    ),
    "its items are objects": Note("it goes over objects, not numbers", "Go over an array, or over a range."),
    "a loop over a": Note("it goes over something other than numbers", "Go over an array, or over a range."),
    "a long sequence of objects": Note("it goes over objects, not numbers", "Go over an array, or over a range."),
    "it reads a list that it appends": Note(
        "it reads a list that it appends to", "Fill an array made before the loop."
    ),
    "a list or a dict that it has made": Note("a list or a dict grows in it", "Fill an array made before the loop."),
    "it assigns an attribute or an item": Note(
        "it adds an attribute or a key that is not there yet", "Give that a first value before the loop."
    ),
    "a function that calls itself": Note("it calls a function that calls itself", "Write that function as a loop."),
    "it could not be compiled": Note("compiling it failed", "The warning that came with that says more."),
}

_NEEDS_PYTHON_NUMBER = ("an integer that Python needs", "a number that Python needs")

NO_COMPILER = Note(
    "There is no working C compiler, so NumPy does the work of each kernel.",
    "Run `pip install 'ziglang==0.17.*'`, or install gcc or clang.",
)
NOT_COMPILED = Note(
    "Compiling failed, with a warning, so NumPy does the work.", "Under strict=True the call raises the error."
)
FOLLOWED_LIBRARY = Note("numfuse follows this call into its library, and compiles what it can there.")
BLOCK = Note(
    "Work is not fused across the edge of a `try` or a `with`, so that Ctrl-C meets the right handler.",
    "If there is array work on both sides, put all of it inside the block.",
)
PLAIN = "A line that is marked Python but has no note does no arithmetic on arrays."


def note_for_stop(stop: Stop) -> Note | None:
    """None if there is nothing that the user need know."""
    spot, reason, _ = stop
    note = _about_step(reason, _action(reason.inside or spot))
    inside = reason.inside
    if note is None or reason.is_librarys or not (spot and inside) or _is_same_line(spot, inside):
        return note
    start = f"Python runs this call of {reason.callee}" if reason.callee else "Python starts here"
    return note._replace(reason=f"{start}, because of {_place(inside, spot)}. {note.reason}")


def is_library_call(reason: Reason) -> bool:
    """Whether the step is array work that another library does."""
    if reason.is_librarys:
        return reason.has_arrays and reason.callee.partition(".")[0] not in sys.stdlib_module_names
    is_on_arrays = reason.has_arrays or reason.what.startswith(("numpy.", "scipy.", "Generator.", "RandomState."))
    return bool(reason.oddity) or (reason.why is Why.FALLBACK and is_on_arrays and reason.what != "print")


def _about_step(reason: Reason, action: str) -> Note | None:
    why, what = reason.why, reason.callee if reason.is_librarys else reason.what
    what = _PRIVATE_MODULE.sub("", what)
    if why is Why.FOLLOWED or what.endswith("__exit__") or (why is Why.UNMODELLED and reason.what in _INCIDENTAL):
        return None
    if what == "numfuse.dsl.python.jit.Jit":
        return Note("It makes a new jit function at each call.", "Define that once, outside, or leave out its nf.jit.")
    if why is Why.UNKNOWN:
        return Note("What happens here depends on a call that nf.explain did not make.")
    if why is Why.LOST:
        advice = "Call the function, and then ask nf.explain with no arguments."
        return Note("nf.explain cannot see past this line without running the function.", advice)
    if reason.oddity:
        return Note(f"Kernels do not take {reason.oddity}.", _PLAIN_ARRAY)
    if is_library_call(reason):
        return Note(_about_library_call(what), _MEASURE)
    if why is Why.FALLBACK or reason.is_librarys:
        return Note(f"Only Python can call {what}." if " " not in what else f"This is not compiled: {what}.", MOVE)
    if why is Why.NEEDS_VALUE and action in ("branch", "truth", "not_"):
        return Note(
            "Python takes this branch by a value that is computed from arrays, so work is not fused across it.",
            "Both arms are still compiled. If they only pick a value, np.where keeps the work together.",
        )
    if why is Why.NEEDS_VALUE:
        return Note(
            "Python needs a value that is computed from arrays, so work is not fused across this line.",
            "If it only goes into more arithmetic, keep to NumPy's functions: np.minimum for min, and no float().",
        )
    if why is Why.OVERLAP:
        return Note("An array that is written shares memory with another one.", "Pass a copy of the one that is read.")
    if why is Why.ERROR:
        return Note(f"This line raised {what}, or a call in it raised and caught one, so Python ran it.")
    return _looked_up(_UNMODELLED, what) or Note(f"This is not compiled: {what or 'a step of this line'}.", MOVE)


def _about_library_call(name: str) -> str:
    if name in ("getitem", "setitem"):
        return "NumPy does this indexing: it is not compiled for such an index."
    if name.isidentifier() and hasattr(operator, name):
        return "This operator is left to its operands' library, and work is not fused across it."
    if name in _compiled_names():
        return f"{name} is left to its library for these arguments, and work is not fused across it."
    return f"{name} is not compiled, so its library does it, and work is not fused across it."


@cache
def _compiled_names() -> set[str]:
    names = {f"{module}.{name}" for name, modules in routing.NAMED.items() for module in modules}
    ufuncs = (each for each in vars(np).values() if isinstance(each, np.ufunc))
    return names | set(map(routing.name_of, (*routing.TABLE, *ufuncs)))


def note_for_loop(stop: Stop) -> Note:
    """For a loop that is not compiled as a whole."""
    head, (why, what, inside, *_), _ = stop
    if why is Why.LAUNCHES:
        return Note(
            f"Its steps are launched one after another, because {what}.",
            "A step costs a launch or more, however little it does. Give each step more work.",
        )
    if why is Why.FEW_STEPS:
        return Note("Python takes the few steps of this loop, and what is inside it is compiled where that pays.")
    if is_about_large_arrays(stop):
        return Note("Python takes the steps of this loop. Its arrays are large, so kernels for each step do better.")
    step = what.removeprefix("every step meets ").removeprefix("a step may meet ").removeprefix("of ")
    note, place = _looked_up(_REFUSALS, step), _place(inside, head) if inside and head else "a line"
    if step in _NEEDS_PYTHON_NUMBER:
        note = Note(
            f"{place} needs a Python number in each step, as assigning to a list or a dict does",
            "Use an array in place of the list or the dict.",
        )
    if note is None and step != what:
        cause = "" if step.endswith("Error") or "(" in step else f" ({step})"
        note = Note(
            f"{place} cannot be compiled inside a loop{cause}",
            "Move that out of the loop, or under an `if` that is seldom true. A loop takes numbers and arrays.",
        )
    reason, advice = note or Note(what, "Keep to numbers and arrays in it, and to one type for each variable.")
    return Note(
        f"Python runs this loop, because {reason}.",
        _IF_IT_MATTERS * (not what.startswith(("loops are", "it could"))) + advice,
    )


def is_about_large_arrays(stop: Stop) -> bool:
    return stop.reason.what.endswith(("a large array", "a large product", "a large draw"))


def note_for_leaving(reason: Reason) -> Note:
    """For a line of a compiled loop that some steps may come to."""
    cause = f"would raise {reason.what}" if reason.why is Why.ERROR else f"is not compiled ({reason.what})"
    return Note(
        f"This line {cause}, so a step that comes to it leaves C for a few microseconds.",
        "That is harmless if it is rare. Otherwise, move it out of the loop.",
    )


def note_for_serial(reason: str, inner_roles: str) -> Note:
    """`inner_roles` are those of the array statements in it."""
    reason = reason or "sharing out its steps would not pay, although they are independent"
    return Note(f"Serial, because {reason}." + f" Array work within a step has {inner_roles}." * bool(inner_roles))


def note_for_region(reason: Reason) -> Note:
    """For a stretch, or a whole call, that is left to Python."""
    match reason.why:
        case Why.TOO_SMALL:
            return Note(
                f"Too little work to repay a kernel: under {FEWEST_OPERATIONS} operations and {LEAST_WORK:,} elements "
                "between two steps of Python's.",
                "Nothing need be done, since NumPy is as quick there.",
            )
        case Why.TOO_MANY_SHAPES:
            return Note(
                "What reaches this line has changed so often that compiling it again cost more than it gained.",
                "Pass arrays of one dtype and one number of dimensions.",
            )
        case Why.FLOAT_ERRORS:
            return Note(
                "np.errstate, or a warning filter, turns floating-point warnings into errors, which only NumPy gives.",
                "Make the call under np.errstate(all='ignore').",
            )
        case Why.BACKEND:
            return Note("The backend is set to 'numpy'.", "Set nf.config.backend = 'auto'.")
        case Why.UNREADABLE if not IS_KNOWN_VERSION:
            return Note("numfuse does not know this version of Python.", "Upgrade numfuse.")
        case Why.UNREADABLE:
            return Note(
                "It is a generator or a coroutine, or it names breakpoint, set_trace, settrace or exec.",
                "Move its array work to a function of its own, and put @nf.jit on that.",
            )
        case Why.WRONG_CALL:
            return Note("The arguments did not fit its parameters.")
        case _:
            return Note("It cannot be compiled as a whole, so Python calls the function for each element.")


def note_for_checks(failures: int, runs: int) -> Note:
    return Note(
        f"A check on values failed in {failures:,} of {counted(runs, 'run')}, and NumPy then did the kernels' work "
        "over again. It fails where NumPy raises or has a special case, as for an index out of range.",
        "If that is common, test for such values before the call.",
    )


def note_for_evaluations(count: int, runs: int, changes: Sequence[tuple[str, str]]) -> Note:
    """`changes` are aspects and names."""
    what = joined([f"the {aspect} of `{name}`" for aspect, name in changes]) or "something that it reads"
    advice = {
        "value": "Pass it as an array, or decide by it outside the function.",
        "length": "Pass an array in place of the list.",
        "definition": "Define it once, outside the code that makes the calls.",
    }.get(changes[0][0] if changes else "", "Keep that the same from call to call.")
    return Note(
        f"It was planned {count:,} times in {counted(runs, 'run')}, because {what} kept changing. "
        "Planning takes milliseconds.",
        advice,
    )


LAZY = Note(
    "It is planned again at each call, because it builds a lazy array.",
    "That takes milliseconds, so it matters only for small arrays. Pass those as NumPy arrays.",
)


def _looked_up(table: dict[str, Note], text: str) -> Note | None:
    return next((note for start, note in table.items() if text.startswith(start)), None)


def _action(spot: Spot | None) -> str:
    return listing_of(spot.code).instructions[spot.point].action if spot else ""


def _is_same_line(one: Spot, other: Spot) -> bool:
    return (one.code.co_filename, one.line) == (other.code.co_filename, other.line)


def _place(spot: Spot, seen_from: Spot) -> str:
    is_near = spot.code is seen_from.code or spot.code.co_name.startswith("<")
    return f"line {spot.line}" + f" of {short_name(spot.code.co_qualname)}" * (not is_near)
