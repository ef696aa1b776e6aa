"""Whether the steps of a loop are independent. What is not proved here runs in order."""

from __future__ import annotations

from collections import Counter
from itertools import product

from ..ir.graph import Constant, LengthValue, Map, Node
from ..ir.lengths import Atom, atoms_of, is_surely, split
from .bounds import differ_between_steps, subscripts
from .routine import (
    Aliases,
    Append,
    Checkpoint,
    ForeignCall,
    Jump,
    Label,
    Loop,
    Memory,
    Read,
    Reduction,
    Routine,
    SetVariable,
    Statement,
    Store,
    Variable,
    assigned_in,
    reads_of,
    statements,
    target_of,
    values_of,
    variables_in,
)

# For each row that a reduction may use, the kinds of dtype on which its terms may be regrouped.
_REGROUPED = {"add": "biufc", "multiply": "biu", "maximum": "biuf", "minimum": "biuf", "fmax": "biuf", "fmin": "biuf"}
_REGROUPED |= {f"{family}_{op}": "biu" for family in ("logical", "bitwise") for op in ("and", "or", "xor")}

# What `term op member` keeps, and what `member op term` does.
_BEATS = {"greater": ("greater", "less"), "less": ("less", "greater")}


class Dependence(Exception):
    """Says what ties a step to the others."""


class Analysis:
    def __init__(self, routine: Routine) -> None:
        self.routine, self.aliases = routine, Aliases(routine)
        self.assignments = Counter(map(target_of, statements(routine.body)))

    def reductions(self, loop: Loop) -> tuple[Reduction, ...]:
        """All that the loop's steps hand on. Raises `Dependence` if they share more than that."""
        if loop.counter is None or loop.in_order:
            raise Dependence("its number of steps is not known ahead")
        inside = list(statements(loop.body))
        labels = {each for each in inside if type(each) is Label}
        for each in inside:
            if type(each) is Jump and each.label not in labels:
                raise Dependence("a step may end the loop")
            if type(each) is Append:
                raise Dependence("it appends to a list")
            if type(each) is SetVariable and type(each.value) is ForeignCall:
                raise Dependence("it draws random numbers")
        if loop.line is not None:
            self._check_memory(loop, inside)
        here = Counter(filter(None, map(target_of, inside)))
        carried = [variable for variable, count in here.items() if count < self.assignments[variable]]
        flags: set[Variable] = set()  # that are set whenever an extreme is beaten, such as its type
        found = tuple(_reduction(variable, inside, flags) for variable in carried)
        flags.difference_update(*(each.members for each in found if each.op == "set"))
        if flags or any(len(each.members.intersection(carried)) > 1 for each in found):
            raise Dependence("a step reads a variable that an earlier one assigns")
        return found

    def _check_memory(self, loop: Loop, inside: list[Statement]) -> None:
        assert loop.counter is not None
        changed = assigned_in((loop,))
        stores = dict.fromkeys(each.target for each in inside if type(each) is Store)
        loads = dict.fromkeys(each.value for each in inside if type(each) is SetVariable and type(each.value) is Read)

        def varies(atom: Atom) -> bool:
            return not changed.isdisjoint(variables_in(atom.length))

        shared = [each for each in stores if not self.aliases.blocks(each.memory) <= changed]
        for store, other in product(shared, (*stores, *loads)):
            assert type(other) is Read
            if store.memory is other.memory and store.memory not in changed:
                axes = self.routine.axes.get(store.memory, ())
                pairs = zip(subscripts(store.offset, axes), subscripts(other.offset, axes), strict=True)
                if not any(differ_between_steps(*pair, loop.counter, varies) for pair in pairs):
                    verb = "write" if other in stores else "read"
                    raise Dependence(f"a step may {verb} an element that another step writes")
            elif self.aliases.may_overlap(store.memory, other.memory):
                raise Dependence("it writes an array that may overlap another")


def _reduction(variable: Variable, inside: list[Statement], flags: set[Variable]) -> Reduction:
    """Follows a carried variable through the step. All that is made from it must only lead back to it."""
    refusal = Dependence("a step reads a variable that an earlier one assigns")
    values = {each.target: each.value for each in inside if type(each) is SetVariable}
    uses = [(each, reads_of(values_of(each))) for each in inside if type(each) is not Checkpoint]
    members = _made_from(variable, uses, set())
    tests = {values[m].operands[0] for m in members if _extreme(values[m], values, members)}
    marks = {m for m in members if _is_marked(values[m], tests, members - _made_from(m, uses, set()))}
    members = _made_from(variable, uses, marks) - tests
    flags |= marks
    ops: set[tuple[str, Node | None]] = set()
    for each, read in uses:
        if type(each) is SetVariable and each.target in members:
            ops.add(_step(each.value, values, members))
        if read & tests and not (
            type(each) is SetVariable and (each.target in marks or _extreme(each.value, values, members))
        ):
            raise refusal
        if read & members and (type(each) is not SetVariable or each.target not in members | tests):
            raise refusal
    ops.discard(("copy", None))
    op, constant = ops.pop() if ops else ("other", None)
    if ops or op == "other" or type(variable) is Memory or any(each.dtype != variable.dtype for each in members):
        raise refusal
    return Reduction(variable, op, frozenset(members), constant)


def _made_from(
    variable: Variable, uses: list[tuple[Statement, set[Variable]]], ignored: set[Variable]
) -> set[Variable]:
    found, size = {variable}, 0
    while size != (size := len(found)):
        found |= {
            each.target for each, read in uses if type(each) is SetVariable and not read.isdisjoint(found)
        } - ignored
    return found


def _is_marked(value: Node, tests: set[Node], others: set[Variable]) -> bool:
    """Whether it is a constant where one of these tests holds, and otherwise none of the `others`."""
    if type(value) is not Map or value.op != "where" or value.operands[0] not in tests:
        return False
    return type(value.operands[1]) is Constant and others.isdisjoint(reads_of(value.operands[2:]))


def _step(value: Node, values: dict[Variable, Node], members: set[Variable]) -> tuple[str, Node | None]:
    """What an assignment does to a reduction's partial value."""
    if value in members:
        return "copy", None
    if type(value) is Constant:  # a comparison must tell whether it was assigned, which NaN and the two zeros foil
        return ("set", value) if value.dtype.kind in "biu" or abs(value.value) > 0 else ("other", None)
    if type(value) is LengthValue:
        atoms = [a for a in atoms_of(value.length) if not members.isdisjoint(variables_in(a.length))]
        if len(atoms) == 1 and not atoms[0].op and is_surely(split(value.length, atoms[0])[0], 1):
            return "copy" if is_surely(split(value.length, atoms[0])[1], 0) else "add", None
    if type(value) is not Map:
        return "other", None
    if comparison := _extreme(value, values, members):
        return comparison, None
    if value.op == "where" and members.isdisjoint(reads_of(value.operands[:1])):
        arms = {_step(arm, values, members) for arm in value.operands[1:]} - {("copy", None)}
        return arms.pop() if len(arms) == 1 else ("other" if arms else "copy", None)
    places = [k for k, operand in enumerate(value.operands) if not members.isdisjoint(reads_of([operand]))]
    if len(places) != 1 or _step(value.operands[places[0]], values, members)[0] != "copy":
        return "other", None
    op = "add" if (value.op, *places) in (("subtract", 0), ("fma", 2)) else value.op
    return op if value.dtype.kind in _REGROUPED.get(op, "") else "other", None


def _extreme(value: Node, values: dict[Variable, Node], members: set[Variable]) -> str | None:
    """The comparison, if this is Python's `max(member, term)` or `min`."""
    if type(value) is not Map or value.op != "where":
        return None
    test, term, member = values.get(value.operands[0]), *value.operands[1:]  # type: ignore[call-overload]
    if type(test) is not Map or test.op not in _BEATS or {term, member} != set(test.operands):
        return None
    return (
        _BEATS[test.op][test.operands[0] is member]
        if member in members and members.isdisjoint(reads_of([term]))
        else None
    )
