"""What differs from lane to lane, when the steps of a loop share a vector."""

from __future__ import annotations

from collections import Counter
from typing import Literal, NamedTuple

from ..ir.graph import DType
from ..ir.lengths import Integer, is_surely, split
from ..ir.target import Target
from .routine import (
    Allocate,
    Block,
    Checkpoint,
    Loop,
    Memory,
    Read,
    SetVariable,
    Store,
    Variable,
    assigned_in,
    reads_of,
    statements,
    target_of,
    values_of,
    variable_of,
    variables_in,
)


class LaneLayout(NamedTuple):
    """How a vector's elements lie in memory."""

    pattern: Literal["uniform", "contiguous", "strided", "scattered"]
    stride: Integer = 0


class Lanes(NamedTuple):
    loop: Loop
    width: int
    varying: frozenset[Variable]  # the loop's counter among them
    merged: frozenset[Variable]  # those whose idle lanes must keep their values
    private: frozenset[Variable]  # the blocks that each step has for itself; their lanes are interleaved

    def access(self, element: Read) -> LaneLayout:
        assert self.loop.counter is not None
        stride, rest = split(element.offset, self.loop.counter)
        if not self.varying.isdisjoint(variables_in(stride) | variables_in(rest)):
            return LaneLayout("scattered")
        if element.memory in self.private:
            return LaneLayout("contiguous", 1) if is_surely(stride, 0) else LaneLayout("scattered")
        return LaneLayout(
            "uniform" if is_surely(stride, 0) else "contiguous" if is_surely(stride, 1) else "strided", stride
        )


def lanes_of(loop: Loop, target: Target) -> Lanes | None:
    """None if the lanes would need addresses or sizes of their own."""
    assert loop.counter is not None
    inside = [each for each in statements(loop.body) if type(each) is not Checkpoint]
    counts = Counter(filter(None, map(target_of, inside)))
    merged = {variable for variable, count in counts.items() if count > 1} | _outliving(loop.body)
    merged |= {each.variable for each in loop.reductions}
    private = {each.target for each in inside if type(each) is Allocate}
    flows = [(each.target, reads_of([each.value])) for each in inside if type(each) is SetVariable]
    varying, size = {variable_of(loop.counter), *merged}, 0
    while size != (size := len(varying)):
        varying |= {variable for variable, read in flows if read & varying or read & private}
    counters = {target_of(each) for each in inside if type(each) is Loop}
    sizes = set().union(*(variables_in(each.size) for each in inside if type(each) is Allocate))
    if any(type(each) is Memory for each in (*varying, *(variable for variable, _ in flows))):
        return None
    if varying & (sizes | counters):
        return None
    lanes = Lanes(loop, 0, frozenset(varying), frozenset(merged), frozenset(private))
    dtypes = {each.target.dtype for each in inside if type(each) is Store}
    for each in inside:
        for node in values_of(each):
            element = node if type(node) is Read else None
            if element and lanes.access(element).pattern == "scattered":
                dtypes.add(variable_of(loop.counter).dtype)
            elif not element and (target_of(each) in varying or reads_of([node]) & varying):
                dtypes |= {node.dtype, *(operand.dtype for operand in node.operands)}
            elif element and target_of(each) in varying:
                dtypes.add(node.dtype)
    return lanes._replace(width=target.lanes(max(map(part_size, dtypes), default=8)))


def part_size(dtype: DType) -> int:
    """The bytes of one lane. The parts of a complex number are in two vectors, and float16 is computed in float32."""
    return max(dtype.itemsize // (2 if dtype.kind == "c" else 1), 4 if dtype.kind == "f" else 1)


def _outliving(block: Block) -> set[Variable]:
    """The variables that an inner loop assigns, and that are read after it. Lanes leave it at different steps."""
    found: set[Variable] = set()
    for place, each in enumerate(block):
        if type(each) is Loop:
            later = (s for s in statements(block[place + 1 :]) if type(s) is not Checkpoint)
            found |= assigned_in((each,)) & reads_of(node for s in later for node in values_of(s))
            found |= _outliving(each.body)
    return found
