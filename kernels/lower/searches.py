"""Lets a pass that only looks for something, as `any` does, stop once it has found it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial, reduce

from ..ir.graph import BOOL
from ..ir.nest import WRITES, TermKind, decided_by
from ..ir.statements import Break, Integer, Primitive
from ..schedule.tree import Pass, passes, terms_of
from .builder import Builder
from .folds import LONG_SEARCH, Folder


def can_stop(builder: Builder, each: Pass) -> bool:
    nest, inner = builder.nest, [each, *(below for _, below in passes(each.body))]
    if not each.feeds or any(decided_by(nest.terms, nest.terms[k]) is None for k in each.feeds):
        return False
    terms = [nest.terms[k] for one in inner for k in terms_of(one.body)]
    has_effects = any(one.keeps for one in inner) or any(term.kind in (TermKind.STAGE, *WRITES) for term in terms)
    return nest.size({one.loop for one in inner}) >= LONG_SEARCH and not (has_effects or builder.unrolling.is_team)


def stop_if_decided(builder: Builder, folders: Sequence[Folder], in_lanes: bool) -> None:
    with builder.only_if(_all_decided(builder, folders, in_lanes)):
        builder.block.append(Break())


@contextmanager
def unless_found(builder: Builder, each: Pass, folders: Sequence[Folder], in_lanes: bool) -> Iterator[None]:
    """Tasks that share a search also share a flag, so that those which start after a hit do nothing."""
    if not (len(folders) == 1 and folders[0].term.accesses and can_stop(builder, each)):
        yield
        return
    flag = builder.pointer(folders[0].position)
    with builder.only_if(builder.apply("logical_not", BOOL, builder.primitive("load_one", BOOL, flag))):
        yield
        with builder.only_if(found := _all_decided(builder, folders, in_lanes)):
            builder.block.append(Primitive("store_one", BOOL, (flag, found)))


def _all_decided(builder: Builder, folders: Sequence[Folder], in_lanes: bool) -> str:
    """A mask that holds, in every lane, if no later term can change a result."""
    masks = [_is_decided(builder, folder, in_lanes) for folder in folders if folder.term.kind is TermKind.FOLD]
    return reduce(partial(builder.apply, "logical_and", BOOL), masks)


def _is_decided(builder: Builder, folder: Folder, in_lanes: bool) -> str:
    """Lanes that share a fold need one hit between them. Lanes with a fold each need one each."""
    so_far = folder.merged()[0]
    is_negated = decided_by(builder.nest.terms, folder.term) != in_lanes
    mask = builder.apply("logical_not", BOOL, so_far) if is_negated else so_far
    builder.block.append(Integer(somewhere := builder.fresh("any"), Primitive("any", BOOL, (mask,))))
    return builder.primitive("splat", BOOL, somewhere if in_lanes else f"!{somewhere}")
