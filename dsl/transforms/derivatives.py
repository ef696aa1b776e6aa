"""`nf.grad` and its kin."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from math import prod
from typing import Any, NamedTuple

import numpy as np

from ...kernels.ir.graph import Constant, Graph, Node, cast, length_value
from ...kernels.ir.lengths import is_symbolic, substituted
from ...kernels.ir.regions import transpose
from ...kernels.ir.repeats import applied, captured, dependents, function_of, placeholder_like, replaced
from ...kernels.ir.rewriting import with_lengths
from ...kernels.passes.lengths import lengths_in
from ...kernels.transforms.algebra import apply, is_inexact, positions, spread, sum_of, times
from ...kernels.transforms.batching import batched, for_each
from ...kernels.transforms.forward import push_forward
from ...kernels.transforms.marks import Tag
from ...kernels.transforms.reverse import pull_back
from ..array.primitives import node_of, wrap
from ..array.storage import reshaped
from ..array.symbols import Exit, real
from ..python.attributes import class_of
from ..python.objects import Bound, Function, Outside, Partial, opened
from ..python.protocols import items
from .errors import Cause, Misuse, TransformError
from .numbers import Form, array_of, form_of, is_numeric
from .rolling import Whole
from .sites import Transformed, joining, transformed, transforms
from .trees import Tree, along, numeric

Chosen = int | str | Sequence[int | str]


class Values(NamedTuple):
    """A structure of arrays and numbers, taken apart."""

    tree: Tree
    forms: list[Form]
    nodes: list[Node]

    def holding(self, walker: Whole, nodes: Sequence[Node]) -> Any:
        return self.tree.filled(walker, (form.holding(node) for form, node in zip(self.forms, nodes, strict=True)))

    def matched(self, walker: Whole, value: Any, what: str, may_be_none: bool = False) -> list[Any]:
        """The nodes of a value that has this structure and these shapes. A Python number takes the dtype."""
        found = along(walker, self.tree, value, what, lambda x: is_numeric(x) or (may_be_none and x is None))
        nodes = [None if leaf is None else node_of(array_of(leaf)) for leaf in found]
        for node, form in zip(nodes, self.forms, strict=True):
            if node and node.shape != form.shape:
                wanted, given = real(form.shape), real(node.shape)
                raise Misuse(ValueError(f"{what} must have an array of shape {wanted}, but has one of shape {given}"))
            if node and node.dtype.kind == "c" and form.dtype.kind != "c":
                raise Misuse(TypeError(f"{what} is complex where the value that it belongs to is real"))
        return [
            node and spread(cast(node, form.dtype), form.shape) for node, form in zip(nodes, self.forms, strict=True)
        ]


def values_of(walker: Whole, value: Any, what: str) -> Values:
    tree, leaves = numeric(walker, value, what)
    return Values(tree, list(map(form_of, leaves)), [node_of(array_of(leaf)) for leaf in leaves])


class Tagged(NamedTuple):
    """A call that has been evaluated with tags on the arguments to be differentiated."""

    inputs: Values
    outputs: Values
    value: Any
    aux: tuple[Any, ...]

    def finish(self, walker: Whole, merged: dict[Node, Node]) -> None:
        walker.replace(merged | {tag: tag.operands[0] for tag in self.inputs.nodes})


def _tagged(walker: Whole, call: Callable[[Any], Any], primals: Any, has_aux: bool) -> Tagged:
    inputs = values_of(walker, primals, "what is differentiated")
    for form in inputs.forms:
        if form.dtype.kind not in "fc":
            kind = "a Python int or bool" if form.kind == "weak" else f"of dtype {form.dtype}"
            raise Misuse(TypeError(f"a derivative needs float or complex arguments, but one is {kind}"))
    keys = [object() for _ in inputs.nodes]
    inputs = inputs._replace(nodes=list(map(Tag, inputs.nodes, keys)))
    walker.tags += keys
    walker.trace.differentiates = True
    try:
        value, aux = call(inputs.holding(walker, inputs.nodes)), tuple[Any, ...]()
    finally:
        del walker.tags[len(walker.tags) - len(keys) :]
        walker.trace.differentiates = bool(walker.tags)
    if has_aux:
        if not (isinstance(pair := opened(value), tuple | list) and len(pair) == 2):
            raise Misuse(TypeError("with has_aux=True, the function must return a pair: its value, and the rest"))
        value, aux = pair[0], (pair[1],)
    return Tagged(inputs, values_of(walker, value, "the function's value"), value, aux)


def _at(
    walker: Whole, function: Any, chosen: Chosen, args: tuple[Any, ...], kwargs: dict[str, Any], has_aux: bool
) -> Tagged:
    given: dict[Any, Any] = dict(enumerate(args)) | kwargs
    places = [
        _place(function, each, len(args), kwargs) for each in ([chosen] if isinstance(chosen, int | str) else chosen)
    ]
    if len(set(places)) < len(places):
        raise Misuse(ValueError(f"argnums={chosen!r} names an argument twice"))

    def call(primals: Any) -> Any:
        values = given | dict(zip(places, [primals] if isinstance(chosen, int | str) else primals, strict=True))
        return walker.call_given(
            function, tuple(values[k] for k in range(len(args))), {name: values[name] for name in kwargs}
        )

    primals = tuple(given[place] for place in places)
    return _tagged(walker, call, primals[0] if isinstance(chosen, int | str) else primals, has_aux)


def _place(function: Any, chosen: int | str, count: int, kwargs: dict[str, Any]) -> int | str:
    """Where an argument is in this call: its position, or its keyword."""
    if chosen in kwargs or (isinstance(chosen, int) and -count <= chosen < count):
        return chosen % count if isinstance(chosen, int) else chosen
    names: list[str] = []
    if type(function) is Outside:
        with suppress(TypeError, ValueError):
            names = list(inspect.signature(function.ref.value).parameters)
    elif type(function) is Function:
        names = list(function.code.co_varnames[: function.code.co_argcount])
    if chosen in names[:count]:
        return names.index(chosen)
    if isinstance(chosen, int) and 0 <= chosen < len(names) and names[chosen] in kwargs:
        return names[chosen]
    raise Misuse(TypeError(f"argnums={chosen!r} names no argument of this call, which has {count + len(kwargs)}"))


def _chosen(argnums: Chosen) -> Chosen:
    found = argnums if isinstance(argnums, int | str) else tuple(argnums)
    if not all(isinstance(each, int | str) for each in (found if isinstance(found, tuple) else [found])):
        raise TypeError(f"argnums must be a position or a name, or a sequence of them, not {argnums!r}")
    return found


class _Derivative:
    """What the transforms of this file have in common."""

    def run_plainly(self, function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        return function(*_copied(args), **kwargs)

    def refusal(self, cause: Cause) -> Exception:
        return TransformError(
            f"{cause} cannot be differentiated. Give that step a derivative with nf.custom_vjp, or, if it is to count "
            "as a constant, pass its inputs through nf.stop_gradient."
        )


def _copied(value: Any) -> Any:
    """A derivative does not write to its arguments."""
    if type(value) in (tuple, list):
        return type(value)(map(_copied, value))
    return value.copy() if type(value) is np.ndarray else value


@dataclass(frozen=True)
class Gradient(_Derivative):
    argnums: Chosen
    has_aux: bool
    has_value: bool

    def apply(self, walker: Whole, function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        tagged = _at(walker, function, self.argnums, args, kwargs, self.has_aux)
        tree, _, nodes = tagged.outputs
        if tree.kind is not None or nodes[0].shape or nodes[0].dtype.kind != "f":
            given = tree if tree.kind else f"one of dtype {nodes[0].dtype} and shape {real(nodes[0].shape)}"
            raise Misuse(TypeError(f"a gradient needs a function whose value is a real scalar, but this gives {given}"))
        found, merged = pull_back([(nodes[0], Constant(1, nodes[0].dtype))], tagged.inputs.nodes)
        gradient = tagged.inputs.holding(walker, found)
        tagged.finish(walker, merged)
        if self.has_value:
            return (tagged.value, *tagged.aux) if self.has_aux else tagged.value, gradient
        return (gradient, *tagged.aux) if self.has_aux else gradient


@dataclass(frozen=True)
class Jacobian(_Derivative):
    argnums: Chosen
    has_aux: bool
    order: int = 1

    def apply(self, walker: Whole, function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        if self.order > 1:
            function = Partial(joining, Jacobian(self.argnums, self.has_aux), function)
        tagged = _at(walker, function, self.argnums, args, kwargs, self.has_aux)
        inputs, outputs = tagged.inputs.nodes, tagged.outputs.nodes
        if any(node.dtype.kind == "c" for node in inputs) or not all(map(is_inexact, outputs)):
            raise Misuse(TypeError("a Jacobian needs real arguments, and a value of floats or complex numbers"))
        is_wide = sum(node.size for node in outputs) < sum(node.size for node in inputs)
        merged: dict[Node, Node] = {}
        if is_wide and all(node.dtype.kind == "f" for node in outputs):
            blocks = [_rows(output, inputs, merged) for output in outputs]
        else:
            blocks = [list(row) for row in zip(*(_columns(outputs, each) for each in inputs), strict=True)] or [
                []
            ] * len(outputs)
        rows = (tagged.inputs.tree.filled(walker, (wrap(block, scalar=True) for block in row)) for row in blocks)
        result = tagged.outputs.tree.filled(walker, rows)
        tagged.finish(walker, merged)
        return (result, *tagged.aux) if self.has_aux else result


def _for_basis(nodes: Sequence[Node], direction: Node) -> list[Node]:
    """Each node, for each unit vector in place of `direction`."""
    if not direction.shape:
        return [for_each(node, None, 1) for node in replaced(nodes, {direction: Constant(1, direction.dtype)})]
    size = direction.size
    shape = (size, *direction.shape)
    flat = sum_of(times(positions(shape, axis), length_value(prod(shape[axis + 1 :]))) for axis in range(1, len(shape)))
    basis = cast(apply("equal", positions(shape, 0), flat), direction.dtype)
    return list(map(partial(for_each, size=size), nodes, batched(nodes, {direction: basis}, size)))


def _rows(output: Node, inputs: Sequence[Node], merged: dict[Node, Node]) -> list[Node]:
    direction = placeholder_like(output)
    found, loops = pull_back([(output, direction)], inputs)
    merged.update(loops)
    pairs = zip(_for_basis(found, direction), inputs, strict=True)
    return [reshaped(rows, output.shape + each.shape) for rows, each in pairs]


def _columns(outputs: Sequence[Node], each: Node) -> list[Node]:
    direction = placeholder_like(each)
    columns = _for_basis(replaced(*push_forward(outputs, {each: direction})), direction)
    moved = (transpose(node, (*range(1, len(node.shape)), 0)) for node in columns)
    return [reshaped(node, output.shape + each.shape) for node, output in zip(moved, outputs, strict=True)]


def _sequence(walker: Whole, value: Any, what: str) -> tuple[Any, ...]:
    if not issubclass(class_of(opened(value)), tuple | list):
        raise Misuse(TypeError(f"nf.jvp takes its {what} as a tuple or a list, with an item for each argument"))
    return tuple(items(walker, value))


@dataclass(frozen=True)
class Forward(_Derivative):
    def apply(self, walker: Whole, _: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        function, primals, tangents, has_aux = args
        call = partial(walker.call_given, function, kwargs={})
        tagged = _tagged(walker, call, _sequence(walker, primals, "primals"), real(has_aux))
        seeds = tagged.inputs.matched(walker, _sequence(walker, tangents, "tangents"), "the tangent")
        found, merged = push_forward(tagged.outputs.nodes, dict(zip(tagged.inputs.nodes, seeds, strict=True)))
        result = tagged.value, tagged.outputs.holding(walker, found), *tagged.aux
        tagged.finish(walker, merged)
        return result

    def run_plainly(self, function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        return args[0](*_copied(args[1]))


@dataclass(frozen=True)
class Reverse(Forward):
    def apply(self, walker: Whole, _: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        function, primals, has_aux = args
        tagged = _tagged(walker, partial(walker.call_given, function, kwargs={}), opened(primals), real(has_aux))
        roots = [*tagged.outputs.nodes, *tagged.inputs.nodes]
        kept = captured(roots, dependents(roots, set(tagged.inputs.nodes)))
        graph, sides = function_of(kept, roots), [side._replace(nodes=[]) for side in tagged[:2]]
        if walker.answers is not None and not walker.frames:  # it will outlive this call, whose lengths it must keep
            graph = with_lengths(graph, int)
            sides = [side._replace(forms=[substituted(form, int) for form in side.forms]) for side in sides]
        pullback = Transformed(Pullback(graph, *sides), None)
        result = tagged.value, (Partial if lengths_in(graph) else Bound)(pullback, tuple(map(wrap, kept))), *tagged.aux
        tagged.finish(walker, {})
        return result


@dataclass(frozen=True, repr=False)
class Pullback(_Derivative):
    """`graph` gives the outputs and the tagged inputs, from copies of all that they were made from."""

    graph: Graph
    inputs: Values
    outputs: Values
    takes_lengths = False  # those of `graph` are numbers

    def __repr__(self) -> str:
        return "Pullback()"

    def apply(self, walker: Whole, _: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        if len(args) != 2 or kwargs:
            raise Misuse(TypeError("the function that nf.vjp gives takes one argument: the cotangent of the value"))
        kept = values_of(walker, args[0], "").nodes
        if not lengths_in(self.graph) and any(is_symbolic(node.shape) for node in kept):
            raise Exit("lengths that vary")
        roots, count = applied(self.graph, kept), len(self.outputs.forms)
        seeds = zip(roots[:count], self.outputs.matched(walker, args[1], "the cotangent"), strict=True)
        found, merged = pull_back([(node, seed) for node, seed in seeds if is_inexact(node)], tags := roots[count:])
        return self.inputs.holding(walker, replaced(found, merged | {tag: tag.operands[0] for tag in tags}))

    def run_plainly(self, function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        return NotImplemented


_FORWARD, _REVERSE = Transformed(Forward(), None), Transformed(Reverse(), None)


@transforms(lambda argnums=0, has_aux=False: Gradient(_chosen(argnums), has_aux, False))
def grad(function: Callable[..., Any], /, argnums: Chosen = 0, has_aux: bool = False) -> Callable[..., Any]:
    """The gradient of a function whose value is a real scalar, compiled.

    `argnums` is the position or the name of the argument to differentiate by, or a sequence of them. A gradient has the
    structure and the dtypes of its argument. With `has_aux` the function returns `(value, aux)`, and this gives
    `(gradient, aux)`.
    """
    return transformed(Gradient(_chosen(argnums), has_aux, False), function)


@transforms(lambda argnums=0, has_aux=False: Gradient(_chosen(argnums), has_aux, True))
def value_and_grad(function: Callable[..., Any], /, argnums: Chosen = 0, has_aux: bool = False) -> Callable[..., Any]:
    """Like `nf.grad`, but it gives `(value, gradient)`, or with `has_aux`, `((value, aux), gradient)`."""
    return transformed(Gradient(_chosen(argnums), has_aux, True), function)


@transforms(lambda argnums=0, has_aux=False: Jacobian(_chosen(argnums), has_aux))
def jacobian(function: Callable[..., Any], /, argnums: Chosen = 0, has_aux: bool = False) -> Callable[..., Any]:
    """The derivative of each element of the value by each of the argument. The value's axes come first."""
    return transformed(Jacobian(_chosen(argnums), has_aux), function)


@transforms(lambda argnums=0, has_aux=False: Jacobian(_chosen(argnums), has_aux, 2))
def hessian(function: Callable[..., Any], /, argnums: Chosen = 0, has_aux: bool = False) -> Callable[..., Any]:
    """The Jacobian of the Jacobian."""
    return transformed(Jacobian(_chosen(argnums), has_aux, 2), function)


def jvp(function: Callable[..., Any], primals: Sequence[Any], tangents: Sequence[Any], has_aux: bool = False) -> Any:
    """`function(*primals)`, and its derivative in the direction `tangents`; and with `has_aux`, the rest."""
    return _FORWARD(function, primals, tangents, has_aux)


def vjp(function: Callable[..., Any], *primals: Any, has_aux: bool = False) -> Any:
    """`function(*primals)`, and a function from a cotangent of that to a tuple of those of `primals`; then the rest."""
    return _REVERSE(function, primals, has_aux)
