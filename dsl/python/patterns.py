"""What the patterns of a `match` statement ask of their subject. None means that it does not match."""

from __future__ import annotations

from typing import Any

from ..array.symbols import Exit, real
from ..tape.steps import MISSING
from .attributes import attribute, class_of
from .containers import OutsideDict
from .objects import Evaluation, key_of, opened

_SEQUENCE, _MAPPING, _MATCHES_ITSELF = 1 << 5, 1 << 6, 1 << 22  # flags of a class


def is_sequence(subject: Any) -> bool:
    return bool(class_of(opened(subject)).__flags__ & _SEQUENCE)


def is_mapping(subject: Any) -> bool:
    return bool(class_of(opened(subject)).__flags__ & _MAPPING)


def values_under(subject: Any, keys: Any) -> tuple[Any, ...] | None:
    subject, keys = opened(subject), key_of(keys)
    if type(subject) not in (dict, OutsideDict) or len(set(keys)) < len(keys):
        raise Exit("a mapping pattern")
    return tuple(subject[key] for key in keys) if all(key in subject for key in keys) else None


def attributes_of(machine: Evaluation, positional: int, subject: Any, kind: Any, names: Any) -> tuple[Any, ...] | None:
    """Those that a class pattern asks for: so many by position, and then those with `names`."""
    kind, names, values = opened(kind), real(names), list[Any]()
    if not isinstance(kind, type):
        raise TypeError("called match pattern must be a class")
    if not machine.call(isinstance, (subject, kind), {}):
        return None
    if positional:
        order = attribute(machine, kind, "__match_args__")
        if order is MISSING and positional == 1 and kind.__flags__ & _MATCHES_ITSELF:
            values.append(subject)
        elif type(order := real(order)) is tuple and len(order) >= positional:
            names = (*order[:positional], *names)
        else:
            raise TypeError(f"{kind.__name__}() accepts fewer positional sub-patterns")
    if len(set(names)) < len(names):
        raise TypeError(f"{kind.__name__}() got multiple sub-patterns for an attribute")
    for name in names:
        if (value := attribute(machine, subject, name)) is MISSING:
            return None
        values.append(value)
    return tuple(values)
