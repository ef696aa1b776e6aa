"""The names, parameters and open loops of a function while it is being lowered."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import product
from typing import TypeAlias

import numpy as np

from ..ir.graph import BOOL, DType
from ..ir.nest import NOWHERE, SCRATCH, WRITES, Loops, Nest, TermKind, free_loops
from ..ir.statements import Apply, For, If, Integer, Kept, Let, Parameter, Pointer, Primitive, Stash, Statement, Value
from ..schedule.outline import FAR
from ..schedule.roles import Role
from ..schedule.unrolling import Unrolling

At: TypeAlias = dict[int, int]  # which copy, for each loop that is written out


def loop_name(loop: int) -> str:
    return "ijklm"[loop] if loop < 5 else f"n{loop}"


class Builder:
    def __init__(self, nest: Nest, unrolling: Unrolling, unrolled: Loops) -> None:
        self.nest, self.unrolling, self.lanes, self.unrolled = nest, unrolling, unrolling.lanes, unrolled
        self.free = free_loops(nest.terms)
        self.parameters: list[Parameter] = []
        self.kept: list[Kept] = []
        self.head: list[Statement] = []  # what is read from the parameters, once
        self.block: list[Statement] = []  # where statements go now
        self.copies: dict[int, int] = {loop: nest.extents[loop] for loop in unrolled}
        self.lane: int | None = None  # the open lane loop
        self.is_full = True  # whether all of its lanes are known to be in range
        self.pack = 1  # how many neighbouring positions of that loop each lane takes at once
        self._values: dict[tuple[int, tuple[int, ...]], str] = {}
        self._declared: dict[object, str] = {}
        self._serial = 0
        self._cut_tasks()

    # Values

    def instances(self, loops: Iterable[int]) -> Iterator[At]:
        """The copies that there are of a term that varies with `loops`."""
        jammed = sorted(self.copies.keys() & loops)
        for coordinates in product(*(range(self.copies[loop]) for loop in jammed)):
            yield dict(zip(jammed, coordinates, strict=True))

    def value(self, term: int, at: At) -> str:
        return self._values[self._key(term, at)]

    def define(self, term: int, at: At, name: str) -> None:
        self._values[self._key(term, at)] = name

    def _key(self, term: int, at: At) -> tuple[int, tuple[int, ...]]:
        return term, tuple([at[loop] for loop in sorted(self.free[term]) if loop in self.copies])

    def fresh(self, stem: str) -> str:
        """A new name, such as `acc_7`. No type, function or macro that a kernel can see has this form."""
        self._serial += 1
        return f"{stem}_{self._serial}"

    def let(self, dtype: DType, value: Value, stem: str = "v", mutable: bool = False) -> str:
        name = self.fresh(stem)
        self.block.append(Let(name, dtype, value, mutable))
        return name

    def apply(self, op: str, dtype: DType, *args: str, result: DType | None = None) -> str:
        return self.let(result or dtype, Apply(op, (dtype,) * len(args), result or dtype, args))

    def primitive(self, name: str, dtype: DType, *args: str) -> str:
        return self.let(dtype, Primitive(name, dtype, args))

    # Loops

    @contextmanager
    def loop(self, name: str, start: str, stop: str, step: int, unroll: int = 0) -> Iterator[None]:
        outer, self.block = self.block, []
        yield
        outer.append(For(name, start, stop, step, tuple(self.block), unroll))
        self.block = outer

    @contextmanager
    def only_if(self, mask: str) -> Iterator[None]:
        outer, self.block = self.block, []
        yield
        outer.append(If(Primitive("any", BOOL, (mask,)), tuple(self.block)))
        self.block = outer

    def bounds(self, loop: int) -> tuple[str, str]:
        name = loop_name(loop)
        if Role.BLOCK in self.unrolling.roles[loop]:
            return f"{name}_start", f"{name}_stop"
        return "0", self.integer(f"{name}_stop", Parameter("extent", loop=loop))

    def count(self, at: At) -> str:
        """How many lanes of a copy are in range."""
        if self.is_full or self.lane is None:
            return str(self.lanes)
        return f"{self.bounds(self.lane)[1]} - {self.position(self.lane, at)}"

    def position(self, loop: int, at: At) -> str:
        if loop in self.unrolled:
            return str(at[loop])
        group, within = divmod(at.get(loop, 0), self.pack)
        ahead = group * self.pack * self.lanes + within
        return f"({loop_name(loop)} + {ahead})" if ahead else loop_name(loop)

    def lane_stride(self, term: int) -> str:
        """How far apart the elements of neighbouring lanes are."""
        stride = "0" if self.lane is None else self.stride(term, self.lane)
        return stride if self.pack == 1 or stride == "0" else f"{self.pack} * {stride}"

    def _cut_tasks(self) -> None:
        """The task's number says which tile of each block loop is its own, the innermost varying fastest."""
        blocks = [loop for loop, role in enumerate(self.unrolling.roles) if Role.BLOCK in role]
        rest = "task"
        for loop in reversed(blocks):
            name, number = loop_name(loop), rest
            if loop != blocks[0]:
                tiles = self.integer(f"{name}_tiles", Parameter("tiles", loop=loop))
                number, rest = f"{rest} % {tiles}", f"{rest} / {tiles}"
            length = self.integer(f"{name}_step", Parameter("tile", loop=loop))
            self.head += [
                Integer(f"{name}_tile", number),
                Integer(f"{name}_start", f"{name}_tile * {length}"),
                Integer(f"{name}_stop", f"least({name}_start + {length}, {self.take(Parameter('extent', loop=loop))})"),
            ]

    # Parameters

    def take(self, wanted: Parameter) -> str:
        self.parameters.append(wanted)
        return f"parameters[{len(self.parameters) - 1}]"

    def buffer(self, wanted: Parameter) -> str:
        number = self.take(wanted)
        return f"parameters.addresses[{len(self.parameters) - 1}]" if self.unrolling.is_team else f"buffers[{number}]"

    def integer(self, name: str, wanted: Parameter) -> str:
        if wanted not in self._declared:
            self.head.append(Integer(name, self.take(wanted)))
        return self._declared.setdefault(wanted, name)

    def parameter(self, name: str, dtype: DType, wanted: Parameter) -> str:
        """A vector with a scalar of the parameters in every lane."""
        if (wanted, dtype) not in self._declared:
            first, *_ = [self.take(wanted._replace(access=part)) for part in range(-(-dtype.itemsize // 8))]
            self.head.append(Let(name, dtype, Primitive("load_one", dtype, (f"(const void *)&{first}",))))
        return self._declared.setdefault((wanted, dtype), name)

    def once(self, stem: str, dtype: DType, value: Primitive) -> str:
        """A value of the parameters alone, which is computed at the start of a task."""
        if value not in self._declared:
            self._declared[value] = self.fresh(stem)
            self.head.append(Let(self._declared[value], dtype, value))
        return self._declared[value]

    def literal(self, stem: str, value: object, dtype: DType) -> str:
        return self.parameter(self.fresh(stem), dtype, Parameter("bits", bits=np.array(value, dtype).tobytes()))

    def stash(self, key: object, stem: str, dtype: DType, kept: Kept, pitch: int) -> str:
        """The array of vectors in scratch that `key` stands for."""
        if (stem, key) not in self._declared:
            name = self._declared[stem, key] = self.fresh(stem)
            self.head.append(Stash(name, dtype, f"scratch + {self.take(Parameter('kept', len(self.kept)))}", pitch))
            self.kept.append(kept)
        return self._declared[stem, key]

    def pointer(self, term: int, access: int = 0) -> str:
        """To the element that a term accesses when every loop is at 0."""
        if (term, access) not in self._declared:
            owner = self.nest.terms[term]
            place = owner.accesses[access]
            is_written = owner.kind in (TermKind.STAGE, TermKind.FOLD, *WRITES) or access == 2
            stem = "tile" if place.buffer == SCRATCH else "out" if is_written else "in"
            name = self._declared[term, access] = self.fresh(stem)
            base = None if place.buffer < 0 else self.buffer(Parameter("buffer", term, access))
            offset = self.take(Parameter("offset", term, access))
            for loop, stride in enumerate(place.tile_strides):
                if stride:
                    offset += f" + {loop_name(loop)}_tile * {self.take(Parameter('tile stride', term, access, loop))}"
            is_index = place.buffer == NOWHERE
            self.head.append(
                Integer(name, offset) if is_index else Pointer(name, owner.dtype, base or "scratch", offset, is_written)
            )
        return self._declared[term, access]

    def stride(self, term: int, loop: int, access: int = 0) -> str:
        stride = self.nest.terms[term].accesses[access].strides[loop]
        if stride in (0, 1) or (stride != FAR and (loop == self.lane or loop in self.unrolled)):
            return str(stride)
        return self.integer(f"{self.pointer(term, access)}_{loop_name(loop)}", Parameter("stride", term, access, loop))

    def address(self, term: int, at: At, instead: dict[int, str] | None = None, access: int = 0) -> str:
        """Of the first lane's element. `instead` gives some loops a position other than their present one."""
        parts = [self.pointer(term, access)]
        for loop, stride in enumerate(self.nest.terms[term].accesses[access].strides):
            position = ((instead or {}).get(loop) or self.position(loop, at)) if stride else "0"
            if position != "0":
                parts.append(position if stride == 1 else f"{position} * {self.stride(term, loop, access)}")
        return " + ".join(parts)
