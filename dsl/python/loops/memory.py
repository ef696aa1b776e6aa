"""Arrays in a loop. Each is a block of memory, which is read and written in program order."""

from __future__ import annotations

from math import prod
from typing import Any, NamedTuple

import numpy as np

from ....backends.cpu.routines import Kind, WordForm
from ....kernels.ir.graph import INDEX, Constant, DType, LengthValue, Map, Matmul, Node, walk
from ....kernels.ir.lengths import Assumption, Integer, Length, atoms_of, example, is_surely
from ....kernels.ir.rewriting import rewrite
from ....kernels.loops.routine import Define, Memory, Read, Store, Variable
from ...array.arrays import Traced
from ...array.routing import compiled_dtype
from ...array.storage import Storage, is_awkward
from ...array.symbols import Exit
from ...array.windows import Window, has_repeats, layout_of
from ...tape.recorder import Ref
from .integers import Integers
from .writing import LoopTrace

LARGE_ARRAY = 100_000  # elements; tuned kernels do better on more, and CPython's part of a step no longer counts
LARGE_PRODUCT = 150_000  # multiplications


class Identity(NamedTuple):
    """What an exit needs to know of a block."""

    input: Integer  # its place among the routine's inputs, or -1
    size: Integer


class MemoryBlock(Storage):
    __slots__ = ("age", "identity", "is_mixed", "is_own", "memory")

    def __init__(self, trace: LoopTrace, layout: Window, dtype: DType, identity: Identity, is_new: bool) -> None:
        self.age = len(trace.storages) if is_new else -1
        super().__init__(trace, layout, dtype, None)
        self.memory, self.identity = Memory(dtype), identity
        self.is_own: Integer = 1  # whether `layout` is the block's own array, and no view of it
        self.is_mixed = False  # a view has been taken that runs across its axes

    def elements(self, window: Window) -> Read:
        return Read(self.memory, window.offset, window.shape, window.strides)

    def read(self, window: Window) -> Node:
        if window.part:
            return Map(window.part, np.finfo(self.dtype).dtype, self.read(window._replace(part=None)))
        return self.elements(window)

    def check_writable(self, window: Window) -> None:
        if self.is_awkward or has_repeats(window):
            raise Exit("a write to a view that names an element twice")

    def write(self, window: Window, value: Node) -> None:
        if window.part:
            return super().write(window, value)
        _refuse_large(self.trace, value, window.shape)  # type: ignore[arg-type]
        self.version += 1
        self.trace.effect(Store(self.elements(window), value), self.age)  # type: ignore[attr-defined]

    def admit(self, window: Window) -> None:
        self.is_mixed |= window.region is None


class Single(Storage):
    """A NumPy scalar, or an array of no dimensions. It is a value, and has no memory."""

    __slots__ = ()

    def check_writable(self, window: Window) -> None:
        raise Exit("a write to an array of no dimensions")


class Arrays:
    def __init__(self, trace: LoopTrace, integers: Integers) -> None:
        self.trace, self.integers = trace, integers
        self.given: dict[Ref, Traced] = {}

    def storage(self, layout: Window, dtype: DType, node: Node) -> Storage:
        trace = self.trace
        if not layout.shape:
            return Single(trace, layout, dtype, self.settled(node))
        _refuse_large(trace, node, layout.shape)
        if not any(type(each) is Read for each in walk([node])):  # its lengths are then any integers at all
            trace.require_small_product(layout.shape)
        block = MemoryBlock(trace, layout, dtype, Identity(-1, prod(layout.shape)), is_new=True)
        trace.out.append(Define(block.elements(layout), node))
        return block

    def settled(self, node: Node) -> Node:
        """The same number, made only of variables: whatever reads memory does so now."""
        parts = walk([node], lambda each: each.operands if type(each) is Map else ())
        reads = [each for each in parts if not isinstance(each, Map | Variable | Constant | LengthValue)]
        for each in reads:
            _refuse_large(self.trace, each, ())
        held: dict[Node, Node] = {each: self.trace.held(each) for each in reads}
        for each, variable in held.items():
            if type(each) is Read:
                self.note_example(each, variable)
        return self.trace.computed(rewrite([node], lambda each: each, held)[0] if held else node)

    def note_example(self, element: Read, variable: Node) -> None:
        for ref, array in self.given.items():
            if array._storage.memory is element.memory and ref.value.flags.c_contiguous and ref.value.size:  # type: ignore[attr-defined]
                place = min(max(example(element.offset), 0), ref.value.size - 1)
                self.integers.examples[variable] = ref.value.reshape(-1)[place]

    def array(self, ref: Ref) -> Traced:
        """An array of the caller's. The routine's own test guards its dtype, its dimensions and its flags."""
        trace, array = self.trace, ref.value
        if ref in self.given:
            return self.given[ref]
        if type(array) is not np.ndarray or is_awkward(array):
            raise Exit("an array that is unaligned, byte-swapped or of a subclass")
        dtype, numbers = compiled_dtype(array.dtype), layout_of(array)
        sizes = [(Variable(INDEX), Variable(INDEX)) for _ in array.shape]
        shape = tuple(
            trace.length_given(variable, n, hash((ref.origin, axis)))
            for axis, ((variable, _), n) in enumerate(zip(sizes, array.shape, strict=True))
        )
        strides, is_orderly = self.strides([stride for _, stride in sizes], shape, numbers)
        layout = Window(0, shape, strides, numbers.writeable)
        block = MemoryBlock(trace, layout, dtype, Identity(len(trace.given), 0), is_new=False)
        block.ref, block.is_awkward = ref, not is_orderly
        form = WordForm(Kind.ARRAY, dtype, array.ndim, numbers.writeable)
        trace.take(ref, form, block.memory, *(variable for pair in sizes for variable in pair))
        return self.given.setdefault(ref, Traced(block, layout))

    def strides(
        self, variables: list[Variable], shape: tuple[Integer, ...], numbers: Window
    ) -> tuple[tuple[Integer, ...], bool]:
        """Each is a number, or a symbol by which subscripts can be told apart. Also whether no element repeats."""
        trace, strides = self.trace, list[Integer]([0] * len(shape))
        reach: Integer = 1
        is_orderly = True
        for axis in sorted(range(len(shape)), key=lambda axis: (abs(numbers.strides[axis]), -axis)):
            if is_surely(shape[axis], 1):
                continue
            value = numbers.strides[axis]
            is_fixed = abs(value) <= 1 or is_surely(value, reach)
            stride = (trace.fixed if is_fixed else trace.length_given)(variables[axis], value)
            size = stride if value > 0 else -stride
            is_orderly &= example(size - reach) >= 0
            if is_orderly and type(size - reach) is Length:
                trace.about_inputs.append(Assumption(size - reach, "greater_equal"))  # type: ignore[arg-type]
            if type(stride) is Length:
                (atom,) = atoms_of(stride)
                trace.about_inputs.append(Assumption(size - 1, "greater_equal"))  # type: ignore[arg-type]
                atom.narrow([1] * (value > 0), [-1] * (value < 0))
            strides[axis], reach = stride, reach + size * (shape[axis] - 1)
        return tuple(strides), is_orderly


def _refuse_large(trace: LoopTrace, node: Node, shape: tuple[Any, ...]) -> None:
    """Only where kernels could be planned once, or are much better. Comparing a length assumes the outcome."""
    for each in walk([node]):
        if type(each) is Matmul and min(map(example, each.shape[-2:])) > 1:
            work = prod(each.shape) * each.operands[0].shape[-1]
            if (example(work) if trace.varies(work) else work) >= LARGE_PRODUCT:
                raise Exit("a large product")
    for size in {prod(shape), *(prod(each.shape) for each in walk([node]))}:
        if not (trace.varies(size) or trace.takes_large_arrays) and size >= LARGE_ARRAY:
            raise Exit("a large array")
