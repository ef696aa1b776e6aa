"""The verdict on a function, and its source with each line marked. The text and the HTML are both made from this."""

from __future__ import annotations

from collections.abc import Iterator
from textwrap import wrap
from types import CodeType
from typing import Literal, NamedTuple

from ..python.journal import Evaluations
from ..python.sites import PATIENCE
from . import advice
from .advice import Note
from .call_plans import CallPlans
from .marks import LineMark, Marks
from .sources import code_of, codes_in, name_of, short_name, text_of, title_of
from .wording import counted, joined, numbered

MOST_FUNCTIONS = 16
WIDTH = 88  # of a note in the text, without its margin

Kind = Literal["compiled", "library", "python", "mixed", "plain", ""]


class Line(NamedTuple):
    number: int
    text: str
    kind: Kind
    label: str
    notes: tuple[Note, ...]


class FunctionListing(NamedTuple):
    title: str
    lines: tuple[Line, ...]


class Report(NamedTuple):
    verdict: str
    basis: str  # which calls it is about
    notes: tuple[Note, ...]  # that belong to no line
    functions: tuple[FunctionListing, ...]
    footnotes: tuple[str, ...]

    def __str__(self) -> str:
        head = [self.verdict, self.basis, *(text for note in self.notes for text in _wrapped(note, "  "))]
        listings = ("\n".join(_listed(function)) for function in self.functions)
        return "\n\n".join(filter(None, ["\n".join(head), *listings, "\n".join(self.footnotes)]))


def _listed(function: FunctionListing) -> Iterator[str]:
    yield function.title
    digits = max((len(str(line.number)) for line in function.lines), default=0)
    width = max((len(line.label) for line in function.lines), default=0)
    for line in function.lines:
        yield f"  {line.label:{width}}  {line.number:{digits}}  {line.text}".rstrip()
        depth = len(line.text) - len(line.text.lstrip())
        for note in line.notes:
            yield from _wrapped(note, " " * (width + digits + depth + 6))


def _wrapped(note: Note, margin: str) -> Iterator[str]:
    for sign, text in zip(("^ ", "> "), note, strict=True):
        yield from wrap(text, len(margin) + WIDTH, initial_indent=margin + sign, subsequent_indent=margin + "  ")


def report_of(found: CallPlans, marks: Marks) -> Report:
    name, journal = name_of(found._function), found._journals[0]
    calls = sum(int(record.tally[0]) for record in list(journal.records.values()) if record.is_call)
    if not found._records:
        return _without_calls(found, name)
    is_replanned = _note_evaluations(found, marks)
    functions, is_whole = _functions(marks, code_of(found._function))
    basis = (
        "For a call with these arguments, which was not made." if journal.is_dry else f"From {counted(calls, 'call')}."
    )
    lines = [line for function in functions for line in function.lines]
    footnotes = [advice.PLAIN] * any(line.kind == "plain" and line.label == "Python" for line in lines)
    footnotes += [f"Only the first {MOST_FUNCTIONS} functions are listed."] * (not is_whole)
    verdict = _verdict(name, found, marks) + " It is planned again at most calls." * is_replanned
    return Report(verdict, basis, tuple(marks.general.notes), functions, tuple(footnotes))


def _without_calls(found: CallPlans, name: str) -> Report:
    if found._site is not found._function:
        return Report(
            f"{name} is not compiled: it is a plain function.",
            "Put @nf.jit on it and call it, or give nf.explain the arguments of a call as well.",
            *((),) * 3,
        )
    return Report(
        f"{name} has not been called yet, except perhaps by compiled code, which it is then part of.",
        "Call it first, or give nf.explain the arguments of a call as well.",
        *((),) * 3,
    )


def _verdict(name: str, found: CallPlans, marks: Marks) -> str:
    own = marks.by_line().values()
    lines = [*own, marks.general]
    kernels = len(marks.spots_of_kernels)
    python, library = sum(mark.is_python for mark in own), sum(mark.is_library for mark in lines)
    small = sum(mark.is_small and not mark.is_python for mark in lines)
    loops = sum(mark.is_python and "Python loop" in mark.roles and not mark.kernels for mark in own)
    run = [counted(count, noun) for count, noun in ((loops, "loop"), (python - loops, "line")) if count]
    rest = [f"Python runs {joined(run)}"] * bool(python)
    rest += [f"{counted(library, 'line')} call{'s' * (library == 1)} a library"] * bool(library)
    rest += [f"{counted(small, 'line')} ha{'s' if small == 1 else 've'} too little work to compile"] * bool(
        small and not kernels
    )
    rest += ["Python runs some calls whole"] * (marks.general.is_python and bool(kernels))
    rest += ["NumPy has had to redo some of its work"] * any(mark.has_failed for mark in lines)
    rest += ["some of it cannot be seen without a call"] * any(mark.is_unknown for mark in lines)
    is_serial = any("serial" in mark.roles for mark in lines) and not marks.has_parallel_loop
    if any(advice.NO_COMPILER in mark.notes for mark in lines):
        return f"{name} is not compiled: there is no C compiler."
    if kernels:
        extent = "partly compiled" if python or marks.general.is_python else "compiled"
        clauses = "".join(f"; {clause}" for clause in rest)
        return f"{name} is {extent}, as {counted(kernels, 'kernel')}{clauses}." + " Its loops are serial." * is_serial
    if any(mark.is_unknown for mark in lines):
        return f"{name} cannot be explained without a call."
    if found.retrace_reason:
        return f"{name} builds a lazy array, whose blocks are compiled when it is computed."
    if marks.general.is_python or marks.general.is_library:
        return f"{name} is not compiled: Python runs all of it."
    if rest:
        return f"{name} has no kernel, so it is no faster: {'; '.join(rest)}."
    return f"{name} has no kernel: it computes no array."


def _note_evaluations(found: CallPlans, marks: Marks) -> bool:
    """Adds a note wherever planning has not settled, and says whether there is such a place."""
    is_replanned = False
    for journal in found._journals:
        for spot, evaluations in list(journal.evaluations.items()):
            if note := _about(evaluations, found):
                marks.at(spot).notes[note] = None
                is_replanned = True
    return is_replanned


def _about(evaluations: Evaluations, found: CallPlans) -> Note | None:
    if evaluations.lazy_at:
        return advice.LAZY
    records = list(evaluations.records)
    runs = sum(int(record.tally[0]) for record in records)
    if evaluations.count <= PATIENCE + 2 or 2 * evaluations.count <= runs or all(record.left for record in records):
        return None
    common = [key for key, count in evaluations.changes.most_common(3) if 4 * count > evaluations.count]
    return advice.note_for_evaluations(evaluations.count, runs, [(kind, found._argument(x)) for kind, x in common])


def _functions(marks: Marks, root: CodeType | None) -> tuple[tuple[FunctionListing, ...], bool]:
    """Those that are to be listed, and whether that is all that matter. An inner function is listed in its place."""
    mattering = {code for (code, _), mark in marks.lines.items() if mark.matters}
    codes = {id(code): code for code in (root, *marks.codes.values()) if code}
    inner = {id(each) for code in codes.values() for each in codes_in(code) if each is not code}
    shown = [
        code
        for code in codes.values()
        if code is root or (id(code) not in inner and any(id(each) in mattering for each in codes_in(code)))
    ]
    said: dict[Note, tuple[CodeType, int]] = {}
    functions = (_function(code, marks, said) for code in shown[:MOST_FUNCTIONS])
    return tuple(dict.fromkeys(functions)), len(shown) <= MOST_FUNCTIONS


def _function(code: CodeType, marks: Marks, said: dict[Note, tuple[CodeType, int]]) -> FunctionListing:
    own, texts = set(map(id, codes_in(code))), text_of(code)
    by_line: dict[int, list[LineMark]] = {number: [] for number in texts}
    for (owner, number), mark in marks.lines.items():
        if owner in own:
            by_line.setdefault(number, []).append(mark)
    lines = []
    for number in sorted(by_line):
        mark = LineMark.merged(by_line[number])
        notes = _briefly([_once(note, (code, number), said) for note in mark.notes])
        lines.append(Line(number, texts.get(number, ""), *_label(mark), notes))
    return FunctionListing(title_of(code) + " (its source is not available)" * (not texts), tuple(lines))


def _once(note: Note, place: tuple[CodeType, int], said: dict[Note, tuple[CodeType, int]]) -> Note:
    """A long note is given in full only where it first applies."""
    code, number = first = said.setdefault(note, place)
    if first is place or not note.advice:
        return note
    return Note(f"As at line {number}" + f" of {short_name(code.co_qualname)}" * (code is not place[0]) + ".")


def _briefly(notes: list[Note]) -> tuple[Note, ...]:
    """Advice that several notes of a line share comes after the last."""
    last = {note.advice: note for note in notes}
    return tuple(note if last[note.advice] == note else Note(note.reason) for note in dict.fromkeys(notes))


def _label(mark: LineMark) -> tuple[Kind, str]:
    native = [role for role in mark.roles if role != "Python loop"]
    compiled = ": ".join(filter(None, [numbered("kernel", mark.kernels), ", ".join(native)]))
    other = (
        "Python" if mark.is_python or mark.has_failed else "library" if mark.is_library else "Python" * mark.is_small
    )
    other = "Python loop" if "Python loop" in mark.roles else other or "unknown" * mark.is_unknown
    if mark.varies and other:
        return "mixed", f"{compiled or 'compiled'} or {other}"
    if compiled and other:
        return "library" if other == "library" else "mixed", f"{compiled} + {other}"
    if other:
        return "python" if mark.is_python else "library" if mark.is_library else "plain", other
    if compiled or (mark.is_compiled and not mark.is_plain):
        return "compiled", compiled or "compiled"
    return ("plain", "Python") if mark.is_plain else ("", "")
