"""Kernel specs: expressions made callable, and calls that are bound now to run later."""

from __future__ import annotations

import inspect
import os
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import cached_property
from keyword import iskeyword
from operator import getitem
from traceback import walk_tb
from typing import Any, NamedTuple

import numpy as np

from ..python.dry_run import dry_run
from .compiled import Compiled
from .expr import Expr, record
from .interpreter import interpret
from .notation import require_sympy
from .program import Argument, Operation, Pack, SpecProgram, ValueRef, ValueTree, numbers_in
from .recording import program_of, tree_of
from .replay import USER_ERRORS, accept, bind, replay, shaped_like

_NOT_ELEMENTWISE = {
    "a reduction": "reduce reduceat sum prod min max amin amax any all argmin argmax mean var std ptp average median "
    "count_nonzero norm vector_norm matrix_norm trace quantile percentile trapezoid allclose array_equal",
    "a scan": "accumulate cumsum cumprod cumulative_sum cumulative_prod",
    "a matrix product": "matmul dot vdot inner vecdot matvec vecmat tensordot einsum multi_dot matrix_power "
    "cov corrcoef",
}
_KIND_OF = {name: kind for kind, names in _NOT_ELEMENTWISE.items() for name in names.split()}
_BACKENDS = os.path.join(os.path.dirname(os.path.dirname(os.path.dirname(__file__))), "backends")
_MOST_CHECKED = 256


class KernelSpec(Compiled):
    """A NumPy function of `args`, which compares, hashes and pickles by structure. `nf.kernel` makes one.

    Call it with arrays and numbers, by name or by position, and with `out=` for arrays to write the results to.
    Called with symbolic arrays, it gives symbolic results.
    """

    def __init__(self, program: SpecProgram) -> None:
        super().__init__(self._replay)
        self.program = program
        self._checked: set[Any] = set()  # the kinds of arguments that `map` has found no fault in

    @property
    def args(self) -> tuple[Argument, ...]:
        """In call order, each with `.index`, `.name`, `.dtype` and `.shape`."""
        return self.program.arguments

    def select(self, *keys: Any) -> KernelSpec:
        """A spec with only the outputs that have these names or positions, and only the work and args they need."""
        outputs = self.program.outputs
        if not isinstance(outputs, Pack) or not keys:
            raise TypeError("select takes one or more outputs of a spec that gives a tuple or a dict")
        keys = tuple(dict.fromkeys(keys)) if outputs.kind is dict else keys
        items: Any = dict(zip(outputs.keys, outputs.items, strict=True)) if outputs.kind is dict else outputs.items
        try:
            chosen = tuple(items[key] for key in keys)
        except (KeyError, IndexError, TypeError) as error:
            asked, known = ", ".join(repr(key) for key in keys), list(outputs.keys or range(len(items)))
            raise type(error)(f"cannot select {asked}: the outputs are {known}") from None
        return _pruned(
            self.program._replace(outputs=Pack(outputs.kind, chosen, keys if outputs.kind is dict else ())), {}
        )

    def to_sympy(self, evaluate: bool = True) -> Any:
        """The outputs as SymPy expressions. With `evaluate=False`, SymPy does not even collect terms."""
        require_sympy()
        from .notation.sympy_export import to_sympy

        return to_sympy(self.program, evaluate)

    def _miss(self, /, *args: Any, **kwargs: Any) -> Any:
        try:
            if type(kwargs.get("out")) is list:  # it would be taken for an array-like, and a copy written to
                raise TypeError("out must be an array, a tuple or a dict, not a list")
            return (self._replay if _is_symbolic(args, kwargs) else super()._miss)(*args, **kwargs)
        except USER_ERRORS as error:
            _end_at_the_call(error)
            raise

    def _replay(self, /, *args: Any, out: Any = None, **kwargs: Any) -> Any:
        try:
            values = bind(self.program, args, kwargs)
            return self._record(values, out) if _is_symbolic(args, kwargs) else replay(self.program, values, out)
        except USER_ERRORS as error:
            _end_at_the_call(error)
            raise

    def _record(self, values: list[Any], out: Any) -> Any:
        call, outputs = record(self, *values, out=out), self.program.outputs
        if not isinstance(outputs, Pack):
            return call
        return shaped_like(outputs, [call[key] for key in outputs.keys or range(len(outputs.items))])

    @property
    def __signature__(self) -> inspect.Signature:
        # Python lets a keyword such as `lambda` name a parameter only if it is positional.
        positional = max((argument.index for argument in self.args if iskeyword(argument.name)), default=-1)
        kinds = (inspect.Parameter.POSITIONAL_OR_KEYWORD, inspect.Parameter.POSITIONAL_ONLY)
        parameters = [inspect.Parameter(argument.name, kinds[argument.index <= positional]) for argument in self.args]
        return inspect.Signature([*parameters, inspect.Parameter("out", inspect.Parameter.KEYWORD_ONLY, default=None)])

    @cached_property
    def _hash(self) -> int:
        return hash(self.program)

    def __hash__(self) -> int:
        return self._hash

    def __eq__(self, other: object) -> bool:
        return self.program == other.program if isinstance(other, KernelSpec) else NotImplemented

    def __reduce__(self) -> Any:
        return KernelSpec, (self.program,)

    def __repr__(self) -> str:
        from .notation.text import spell

        return f"KernelSpec(({', '.join(argument.name for argument in self.args)}) -> {spell(self.program)})"

    def _repr_mimebundle_(self, **_: Any) -> dict[str, str]:
        from .notation.markdown import bundle

        return bundle(self.program)


def _pruned(program: SpecProgram, parts: dict[Any, KernelSpec]) -> KernelSpec:
    """Recording a program again drops the steps and args that its outputs do not reach.

    But a call of a spec reaches all its operands. So first, from the last step back, each call is narrowed to the
    outputs that are used. `parts` keeps the narrowed specs, so that each is made once.
    """
    needed, steps = set(numbers_in(program.outputs)), dict(enumerate(program.steps, len(program.arguments)))
    picked: dict[int, list[Any]] = defaultdict(list)  # for each value, the keys that it is indexed with
    for number in filter(needed.__contains__, reversed(steps)):
        function, args, kwargs = steps[number]
        if isinstance(function, KernelSpec):
            wanted = _among(function.program.outputs, picked[number])
            if (function, wanted) not in parts:
                parts[function, wanted] = _pruned(function.program._replace(outputs=wanted), parts)
            given = dict(zip((argument.name for argument in function.args), args.items, strict=True))
            part = parts[function, wanted]
            steps[number] = Operation(part, Pack(tuple, tuple(given[argument.name] for argument in part.args)), kwargs)
        elif function is getitem and isinstance(source := args.items[0], ValueRef):
            picked[source.number].append(args.items[1])
        needed.update(steps[number].reads)
    narrowed = program._replace(steps=tuple(steps.values()))
    return kernel(interpret(narrowed, [Expr(argument) for argument in program.arguments], record))


def _among(outputs: ValueTree, picked: list[ValueTree]) -> ValueTree:
    """The picked outputs. Part of a tuple becomes a dict, so that each keeps its position as its key."""
    if not isinstance(outputs, Pack):
        return outputs
    items = zip(outputs.keys or range(len(outputs.items)), outputs.items, strict=True)
    kept = {key: tree for key, tree in items if tree_of(key) in picked}
    return outputs if len(kept) == len(outputs.items) else Pack(dict, tuple(kept.values()), tuple(kept))


def _is_symbolic(args: Sequence[Any], kwargs: Mapping[str, Any]) -> bool:
    return any(type(value) is Expr for value in (*args, *kwargs.values()))


def _end_at_the_call(error: Exception) -> None:
    """A spec has no lines of its own to show. A fault in the compiler keeps its traceback."""
    if not any(frame.f_code.co_filename.startswith(_BACKENDS) for frame, _ in walk_tb(error.__traceback__)):
        error.__traceback__ = None


def kernel(outputs: Any, args: Sequence[Expr] | None = None) -> KernelSpec:
    """A spec for an expression, or for a tuple or dict of expressions, which are then computed together.

    Its arguments are the ones that it uses, in the order of their creation; or exactly `args`, if that is given.
    """
    outputs = tuple(outputs) if isinstance(outputs, list) else outputs
    items = tuple(outputs.values()) if isinstance(outputs, Mapping) else outputs
    for item in items if isinstance(items, tuple) else [items]:
        if not isinstance(item, Expr | int | float | complex | np.generic | np.ndarray):
            hint = ": nf.jit takes a function" if callable(item) else ""
            raise TypeError(f"a spec's output must be an expression or a constant, not {type(item).__name__}{hint}")
    return KernelSpec(program_of(outputs, [args] if isinstance(args, Expr) else args))


def elementwise(outputs: Any, args: Sequence[Expr] | None = None) -> KernelSpec:
    """Like `nf.kernel`, but it refuses a reduction, a scan or a matrix product."""
    spec = kernel(outputs, args)
    pending, seen = [spec], {spec}
    while pending:
        for step in pending.pop().program.steps:
            if not isinstance(step.function, KernelSpec):
                _refuse_if_not_elementwise(step)
            elif step.function not in seen:
                seen.add(step.function)
                pending.append(step.function)
    return spec


def _refuse_if_not_elementwise(step: Operation) -> None:
    name = step.args.items[1].value if step.function is getattr else getattr(step.function, "__name__", "")
    if kind := _KIND_OF.get(name.removeprefix("nan")):
        raise ValueError(f"nf.elementwise cannot take {name}, which is {kind}: use nf.kernel")


class MapSpec(NamedTuple):
    """A spec with its arguments: bound and checked, not yet run. It holds the arrays themselves, not copies."""

    spec: KernelSpec
    args: tuple[Any, ...]
    kwargs: dict[str, Any]


def map(spec: KernelSpec, /, *args: Any, **kwargs: Any) -> MapSpec:
    """Binds arguments to a spec, for `nf.run`. Wrong names, dtypes and shapes raise here."""
    if not isinstance(spec, KernelSpec):
        raise TypeError(f"nf.map takes a spec from nf.elementwise or nf.kernel, not {type(spec).__name__}")
    descriptions = [_description(value) for value in (*args, *kwargs.values())]
    key = (*descriptions, *kwargs)
    if None in descriptions:  # only its own library can say more, and only by doing the work
        accept(spec.program, bind(spec.program, args, {name: kwargs[name] for name in kwargs if name != "out"}))
    elif key not in spec._checked:
        dry_run(spec, args, kwargs)
        if len(spec._checked) >= _MOST_CHECKED:
            spec._checked.clear()
        spec._checked.add(key)
    return MapSpec(spec, args, kwargs)


def _description(value: Any) -> Any:
    """All about `value` that a check can depend on; None if it is not a plain array or number."""
    if type(value) is np.ndarray:
        return value.dtype, value.shape, value.flags.writeable
    if type(value) is tuple or type(value) is dict:
        items = value.items() if type(value) is dict else enumerate(value)
        return type(value), *[(key, _description(item)) for key, item in items]
    return type(value) if value is None or isinstance(value, int | float | complex | np.generic) else None


def run(job: MapSpec) -> Any:
    """Runs what `nf.map` has bound, on the present contents of its arrays."""
    if not isinstance(job, MapSpec):
        raise TypeError(f"nf.run takes what nf.map returns, not {type(job).__name__}")
    return job.spec(*job.args, **job.kwargs)
