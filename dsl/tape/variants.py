"""The plans of a graph that has `Length`s: one for each set of lengths that planning does not tell apart."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any

from ...backends.runner import compiled, new_runner
from ...kernels.ir.graph import Graph
from ...kernels.ir.lengths import Atom, assuming, evaluated, symbol, symbols_of
from ...kernels.ir.options import Options
from ...kernels.ir.rewriting import with_lengths
from ...kernels.passes.lengths import lengths_in, with_plain_lengths
from .dispatcher import Dispatcher
from .recorder import Recorder
from .steps import Tape

MOST_VARIANTS = 256


class Variants(Dispatcher):
    """Takes the graph's inputs, and then a value for each of its symbols. A plan's assumptions are its tape's guard."""

    def __init__(self, symbols: Sequence[Atom], graph: Graph, options: Options, on_device: bool) -> None:
        super().__init__()
        self._graph, self._symbols, self._options, self._on_device = graph, symbols, options, on_device

    def _miss(self, /, *inputs: Any) -> Tape:
        tape, slots = Recorder(inputs), self._graph.slots
        pairs = zip(self._symbols, tape.arguments[slots:], strict=True)
        renewed = {atom: symbol(ref, int(ref.value), atom.lows, atom.highs) for atom, ref in pairs}
        with assuming(tape.assume):
            lengths = {length: evaluated(length, renewed) for length in lengths_in(self._graph)}
            graph = with_lengths(self._graph, lengths.__getitem__)
            graph = with_plain_lengths(graph)
            if symbols := symbols_of(lengths_in(graph)):
                runner = new_runner(graph, self._options, self._on_device, symbols, partial(Variants, symbols))
            else:
                runner = compiled(graph, self._options, self._on_device)
        result = tape.add(tape.trials, runner, *tape.arguments[:slots], *(atom.source for atom in symbols))
        made = tape.tape(result, _too_large)
        tape.release()
        self._add(made, MOST_VARIANTS)
        return made


def _too_large(*inputs: Any) -> Any:
    """A plan's guard fails for the lengths that it was made for only if a size overflows."""
    raise MemoryError("the arrays are too large")
