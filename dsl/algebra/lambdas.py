"""`nf.lambdify`: a spec for the entries of an expression, between nested arguments and nested results."""

from __future__ import annotations

import inspect
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import compress, count
from keyword import iskeyword
from typing import Any, NamedTuple

import numpy as np
import sympy

from ...kernels.ir.graph import walk
from ..array import routing
from ..spec.compiled import Compiled
from ..spec.expr import arg, as_python_reads
from ..spec.program import SpecProgram, ValueRef, leaves, needed_by, numbers_in
from ..spec.recording import program_of
from ..spec.replay import replay
from .array_rules import entries_of
from .steps import assembled, joint_dtype
from .translate import Translator

_ARRAYS = (sympy.MatrixBase, sympy.NDimArray, np.ndarray)


class ResultTree(NamedTuple):
    """A list or tuple of results, or an array of the given shape. An item is a `ResultTree`, or None for an entry."""

    kind: Any
    items: tuple[ResultTree | None, ...]
    shape: tuple[int, ...] = ()


@dataclass(frozen=True)
class Components:
    """How a `DeferredVector` unpacks: to itself, and then to the items at these positions."""

    positions: tuple[int, ...]


@dataclass(frozen=True)
class Formula:
    """What is traced. It holds nothing of SymPy's, so it pickles by structure."""

    program: SpecProgram
    signature: inspect.Signature
    nesting: tuple[Any, ...]  # for each argument: None, `Components`, or the same for each item that it unpacks to
    layout: ResultTree | None
    is_pointwise: tuple[bool, ...]  # for each unpacked argument: whether its shape is that of the results
    has_own_axes: tuple[bool, ...]  # for each entry: whether it is a matrix or an array, which is never broadcast

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        values = list(_unpacked(self.signature.bind(*args, **kwargs).args, self.nesting))
        needed = needed_by(self.program, numbers_in(self.program.outputs))
        # An argument that nothing uses may be anything at all, None included.
        used = [value if index in needed else 0 for index, value in enumerate(values)]
        outputs = list(zip(leaves(self.program.outputs), replay(self.program, used, None), strict=True))
        entries = [result if isinstance(output, ValueRef) else output.value for output, result in outputs]
        scalars = [entry for entry, is_whole in zip(entries, self.has_own_axes, strict=True) if not is_whole]
        has_constant = not all(isinstance(output, ValueRef) for output, _ in outputs)
        points = [value for value in compress(values, self.is_pointwise) if has_constant and hasattr(value, "shape")]
        shape = _joint_shape(scalars + points) or _joint_shape(scalars) or ()
        shapes = [() if is_whole else shape for is_whole in self.has_own_axes]
        numeric = [value for value in values if isinstance(value, np.ndarray | np.number | int | float | complex)]
        return _arranged(self.layout, zip(entries, shapes, strict=True), numeric)


class Lambdified(Compiled):
    def __init__(self, formula: Formula) -> None:
        super().__init__(formula)
        self.__signature__ = formula.signature
        self.__name__ = "lambdified"

    def _afresh(self) -> Lambdified:
        return type(self)(self._original)  # type: ignore[arg-type]

    def __reduce__(self) -> Any:
        return type(self), (self._original,)

    def __repr__(self) -> str:
        return f"<nf.lambdify function of {self.__signature__}>"


class Nested(Lambdified):
    """A spec takes a list for one array, so a list that is to be unpacked is handed over as a tuple."""

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        formula: Any = self._original
        if kwargs or len(args) != len(formula.nesting):
            args = formula.signature.bind(*args, **kwargs).args
        return super().__call__(*map(_as_tuples, args, formula.nesting))


def _as_tuples(value: Any, nesting: Any) -> Any:
    if isinstance(nesting, Components):
        return tuple(value) if isinstance(value, list) else value
    is_unpacked = nesting is not None and isinstance(value, list | tuple) and len(value) == len(nesting)
    return tuple(map(_as_tuples, value, nesting)) if is_unpacked else value


def lambdified(args: Any, expr: Any, implementations: Mapping[str, Any]) -> Lambdified:
    if isinstance(args, set | frozenset):
        raise TypeError("the args of nf.lambdify must be in order: pass a list, not a set")
    args = sympy.symbols(args, seq=True) if isinstance(args, str) else list(args) if _is_nested(args) else [args]
    entries: list[Any] = []
    layout = _layout(expr, entries)
    symbols: list[Any] = []
    nesting = tuple(_nesting(item, symbols, entries) for item in args)
    if len(set(symbols)) < len(symbols):
        raise ValueError(f"duplicate arg name: {next(s for s in symbols if symbols.count(s) > 1)}")
    arguments = [arg(name) for name in _names(symbols, reserved={"out"})]
    translator = Translator(dict(zip(symbols, arguments, strict=True)), implementations)
    program = program_of(tuple(map(translator.result, entries)), arguments)
    is_pointwise = tuple(map(translator.is_pointwise, symbols))
    has_own_axes = tuple(map(translator.has_own_axes, entries))
    parameters = [inspect.Parameter(name, inspect.Parameter.POSITIONAL_OR_KEYWORD) for name in _names(args, set())]
    kind = Nested if any(nesting) else Lambdified
    return kind(Formula(program, inspect.Signature(parameters), nesting, layout, is_pointwise, has_own_axes))


def _is_nested(value: Any) -> bool:
    return isinstance(value, (list, tuple, sympy.Tuple, *_ARRAYS)) or type(value).__name__ == "dict_keys"


def _nesting(argument: Any, symbols: list[Any], entries: list[Any]) -> Any:
    if _is_nested(argument):
        return tuple(_nesting(item, symbols, entries) for item in argument)
    symbols.append(sympy.Symbol(argument) if isinstance(argument, str) else argument)
    if not isinstance(symbols[-1], sympy.Basic) or symbols[-1].is_number:
        raise TypeError(f"the args of nf.lambdify must be symbols, not {argument!r}")
    if not isinstance(argument, sympy.DeferredVector):
        return None
    positions = _positions_used(argument, entries)
    symbols += [argument[position] for position in positions]
    return Components(positions)


def _positions_used(vector: Any, entries: list[Any]) -> tuple[int, ...]:
    """SymPy knows a component by its name alone, such as `X[2]`."""
    names = [node.name for node in walk(entries, lambda node: node.args) if isinstance(node, sympy.Symbol)]
    matches = (re.fullmatch(rf"{re.escape(vector.name)}\[(\d+)\]", name) for name in names)
    return tuple(sorted({int(match[1]) for match in matches if match}))


def _names(args: Any, reserved: set[str]) -> list[str]:
    """Each argument's own name if Python allows it, and else `_0`, `_1`, ..."""
    own = [as_python_reads(item if isinstance(item, str) else str(getattr(item, "name", ""))) for item in args]
    spare = (name for k in count() if (name := f"_{k}") not in own)
    taken, names = set(reserved), []
    for name in own:
        names.append(name if name.isidentifier() and not iskeyword(name) and name not in taken else next(spare))
        taken.add(name)
    return names


def _unpacked(values: Any, nesting: Any) -> Iterator[Any]:
    if nesting is None:
        yield values
        return
    if isinstance(nesting, Components):
        yield from (values, *(values[position] for position in nesting.positions))
        return
    if len(values) != len(nesting):
        raise ValueError(f"a nested argument must have {len(nesting)} items, not {len(values)}")
    for value, inner in zip(values, nesting, strict=True):
        yield from _unpacked(value, inner)


def _layout(expr: Any, entries: list[Any]) -> ResultTree | None:
    if isinstance(expr, _ARRAYS):
        items = tuple(_layout(item, entries) for item in entries_of(expr))
        return ResultTree(np.ndarray, items, tuple(map(int, expr.shape)))
    if isinstance(expr, list | tuple | sympy.Tuple):
        return ResultTree(list if isinstance(expr, list) else tuple, tuple(_layout(item, entries) for item in expr))
    if not isinstance(expr, sympy.Basic | int | float | complex | np.number):  # SymPy would `eval` a string
        raise TypeError(
            f"nf.lambdify takes SymPy expressions, and lists and matrices of them, not {type(expr).__name__}"
        )
    entries.append(sympy.sympify(expr, strict=True))
    return None


def _joint_shape(values: list[Any]) -> tuple[int, ...] | None:
    try:
        return np.broadcast_shapes(*{np.shape(value) for value in values})
    except ValueError:
        return None


def _arranged(layout: ResultTree | None, entries: Iterator[tuple[Any, tuple[int, ...]]], inputs: list[Any]) -> Any:
    """Each entry comes with the shape that it takes if it has none."""
    if layout is None:
        entry, shape = next(entries)
        if np.ndim(entry) or (not shape and isinstance(entry, np.generic)):
            return entry
        is_weak = type(entry) in (int, float, complex)
        full = routing.route(np.full, (shape, entry, joint_dtype([entry, *inputs * is_weak])), {})
        return full if shape else full[()]
    if layout.kind is not np.ndarray:
        return layout.kind(_arranged(item, entries, inputs) for item in layout.items)
    items = [next(entries) for _ in layout.items]
    return assembled(layout.shape, [entry for entry, _ in items], max((shape for _, shape in items), default=()))
