"""The two ways in which the user says what a derivative is: `nf.stop_gradient` and `nf.custom_vjp`."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

from ...kernels.ir.graph import Node
from ...kernels.transforms.algebra import is_inexact
from ...kernels.transforms.marks import Custom, Opaque, Rule, StopGradient, Tag
from ..array.primitives import node_of
from ..array.symbols import real
from ..python.attributes import attribute
from ..python.calls import evaluates
from ..python.objects import Evaluation, Function, Instance, Outside, opened
from .derivatives import values_of
from .errors import Misuse, Stopped, TransformError
from .numbers import array_of, form_of, is_numeric
from .rolling import Whole
from .sites import evaluating
from .trees import flattened


def stop_gradient(x: Any) -> Any:
    """`x`, which derivatives then take for a constant. It may be a structure of arrays and numbers."""
    return x


@evaluates(stop_gradient)
def _stopped(machine: Evaluation, x: Any) -> Any:
    if not (isinstance(machine, Whole) and machine.tags):
        return x
    tree, leaves = flattened(machine, x)

    def stopped(leaf: Any) -> Any:
        is_float = is_numeric(leaf) and is_inexact(node := node_of(array_of(leaf)))
        return form_of(leaf).holding(StopGradient(node)) if is_float else leaf

    return tree.filled(machine, map(stopped, leaves))


class custom_vjp:
    """`function`, with a backward pass of your own, which `defvjp` gives. Use it as a decorator.

    The arguments at `nondiff_argnums` may be anything. They get no cotangent, and the backward pass takes them first.
    """

    def __init__(self, function: Callable[..., Any], nondiff_argnums: Sequence[int] = ()) -> None:
        functools.update_wrapper(self, function, updated=())
        self.function, self.nondiff_argnums = function, tuple(nondiff_argnums)
        self.forward: Callable[..., Any] | None = None
        self.backward: Callable[..., Any] | None = None

    def defvjp(self, fwd: Callable[..., Any], bwd: Callable[..., Any]) -> None:
        """`fwd(*args)` gives `(value, residuals)`. `bwd(residuals, cotangent)` gives one cotangent for each arg."""
        self.forward, self.backward = fwd, bwd

    def __call__(self, *args: Any) -> Any:
        return _call(self, args)


def _call(custom: custom_vjp, args: tuple[Any, ...]) -> Any:
    return custom.function(*args)


@evaluates(_call)
def _evaluated(machine: Evaluation, custom: Any, args: tuple[Any, ...]) -> Any:
    part = functools.partial(attribute, machine, custom)
    if not (isinstance(machine, Whole) and machine.tags) or any(opened(custom) is each for each in machine.customs):
        return machine.call(part("function"), args, {})
    if opened(part("forward")) is None:
        raise Misuse(TypeError("a function under nf.custom_vjp has no derivative until its defvjp is called"))
    fixed = real(part("nondiff_argnums"))
    varying = [k for k in range(len(args)) if k not in fixed]
    inputs, key = values_of(machine, tuple(args[k] for k in varying), "the arguments of a custom_vjp"), object()
    given = dict(
        zip(varying, inputs.holding(machine, [Tag(x, key) if is_inexact(x) else x for x in inputs.nodes]), strict=True)
    )
    machine.customs.append(opened(custom))  # the forward pass may call it for its value
    try:
        pair, seal = _users(machine, part("forward"), tuple(given.get(k, x) for k, x in enumerate(args)), inputs.nodes)
    finally:
        machine.customs.pop()
    if not (isinstance(pair := opened(pair), tuple | list) and len(pair) == 2):
        raise Misuse(TypeError("the forward pass of a custom_vjp must return a pair: its value, and its residuals"))
    outputs = values_of(machine, pair[0], "the value of a custom_vjp")
    if machine.is_differentiated(outputs.nodes, barrier=key):
        cause = machine.cause("a custom_vjp")
        raise Misuse(TransformError(f"{cause} depends on a differentiated value other than as an argument"))
    tree, leaves = flattened(machine, (*(args[k] for k in fixed), pair[1]))
    is_array = [is_numeric(leaf) and leaf.__class__ not in (int, bool) for leaf in leaves]
    kept: list[Any] = [
        form_of(leaf) if is_node else _lasting(machine, leaf) for leaf, is_node in zip(leaves, is_array, strict=True)
    ]
    backward = _lasting(machine, part("backward"))

    def pull_back(residuals: Sequence[Node], cotangents: Sequence[Node]) -> list[Node | None]:
        walker, nodes = evaluating.get(), iter(residuals)
        assert walker is not None
        values = (x.holding(next(nodes)) if is_node else x(walker) for x, is_node in zip(kept, is_array, strict=True))
        arguments = (*tree.filled(walker, values), outputs.holding(walker, cotangents))
        found, seal = _users(walker, backward(walker), arguments, [*residuals, *cotangents])
        return [node and seal(node) for node in inputs.matched(walker, found, "what a backward pass returns", True)]

    residuals = [seal(node_of(array_of(leaf))) for leaf, is_node in zip(leaves, is_array, strict=True) if is_node]
    rule = Rule(len(outputs.nodes), len(inputs.nodes), pull_back)
    return outputs.holding(machine, Custom(rule, *map(seal, outputs.nodes), *inputs.nodes, *residuals).outcomes)


def _users(
    walker: Whole, function: Any, args: tuple[Any, ...], sources: list[Node]
) -> tuple[Any, Callable[[Node], Node]]:
    """Calls a pass of the user's, which may do anything. If CPython has a part in it, it has no derivative itself."""
    asked = walker.asked
    walker.tags.append(None)
    try:
        result = walker.call_given(function, args, {})
    finally:
        walker.tags.pop()
    cause, is_opaque = walker.cause("a pass of a custom_vjp that is not compiled"), walker.asked > asked
    return result, lambda node: Opaque(node, sources, cause) if is_opaque and is_inexact(node) else node


def _lasting(machine: Whole, value: Any) -> Callable[[Whole], Any]:
    """What gives a value again, perhaps in another evaluation, as the function that `nf.vjp` returns is."""
    value = opened(value)
    if type(value) in (Function, Instance) and value.ref is None:
        trace = machine.trace

        def same(walker: Whole) -> Any:
            if walker.trace is not trace:
                raise Stopped(walker.cause("a custom_vjp that is defined inside the function of nf.vjp"))
            return value

        return same
    is_object = type(value) in (Function, Instance)
    found = machine.tape.check_identity(value.ref) if is_object else real(value)
    return lambda walker: Outside(walker, walker.tape.constant(found))
