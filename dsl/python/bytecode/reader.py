"""From a code object to its listing. An opcode that is not named here is "unknown", and CPython runs it."""

from __future__ import annotations

import dis
import operator
import sys
from bisect import bisect_right
from collections.abc import Iterator
from functools import lru_cache, partial
from types import CodeType
from typing import Any, TypeAlias, cast

from ...operators import OPERATORS
from .listing import Bytecode, Handler, Instruction, Listing, Value

VERSION = sys.version_info[:2]
IS_KNOWN_VERSION = (3, 11) <= VERSION <= (3, 14) and sys.implementation.name == "cpython"

# One part of an instruction of CPython's: an action, its argument, and its opcodes.
Part: TypeAlias = tuple[str, Any, tuple[Bytecode, ...]]


def _by_opcode(names_by_action: dict[str, str]) -> dict[str, str]:
    return {name: action for action, names in names_by_action.items() for name in names.split()}


# These take the opcode's own number as their argument.
_NUMBERED = _by_opcode({
    "nothing": "NOP RESUME NOT_TAKEN", "drop": "POP_TOP POP_ITER", "push_null": "PUSH_NULL", "copy": "COPY",
    "swap": "SWAP", "load": "LOAD_FAST LOAD_FAST_CHECK LOAD_CLOSURE", "store": "STORE_FAST", "delete": "DELETE_FAST",
    "save": "LOAD_FAST_AND_CLEAR", "make_cell": "MAKE_CELL", "load_cell": "LOAD_DEREF", "store_cell": "STORE_DEREF",
    "set_item": "STORE_SUBSCR", "get_slice": "BINARY_SLICE", "set_slice": "STORE_SLICE", "is_": "IS_OP",
    "contains": "CONTAINS_OP", "not_": "UNARY_NOT", "truth": "TO_BOOL", "build_tuple": "BUILD_TUPLE",
    "build_list": "BUILD_LIST", "build_dict": "BUILD_MAP", "build_keyed_dict": "BUILD_CONST_KEY_MAP",
    "build_slice": "BUILD_SLICE", "build_string": "BUILD_STRING", "append": "LIST_APPEND", "extend": "LIST_EXTEND",
    "add_item": "MAP_ADD", "merge": "DICT_MERGE", "update": "DICT_UPDATE", "to_tuple": "LIST_TO_TUPLE",
    "iterate": "GET_ITER GET_YIELD_FROM_ITER", "advance": "FOR_ITER", "end_loop": "END_FOR", "give": "RETURN_VALUE",
    "suspend": "YIELD_VALUE", "enter": "BEFORE_WITH", "catch": "PUSH_EXC_INFO", "throw": "RAISE_VARARGS RERAISE",
    "jump": "JUMP_FORWARD JUMP_BACKWARD JUMP_BACKWARD_NO_INTERRUPT", "delete_item": "DELETE_SUBSCR",
    "get_length": "GET_LEN", "match_mapping": "MATCH_MAPPING", "match_sequence": "MATCH_SEQUENCE",
    "match_keys": "MATCH_KEYS", "match_class": "MATCH_CLASS", "end_send": "END_SEND",
})  # fmt: skip

# These take the name or the constant that the number stands for.
_NAMED = _by_opcode({
    "constant": "LOAD_CONST LOAD_SMALL_INT", "store_global": "STORE_GLOBAL", "store_attribute": "STORE_ATTR",
    "import_module": "IMPORT_NAME", "import_from": "IMPORT_FROM",
})  # fmt: skip

_SYMBOLS = "+ add - sub * mul / truediv // floordiv % mod ** pow @ matmul << lshift >> rshift & and | or ^ xor"
_COMPARISONS = "== eq != ne < lt <= le > gt >= ge"
_STEMS = dict(zip(*[iter(f"{_SYMBOLS} {_COMPARISONS}".split())] * 2, strict=True))
_UNARY = {"UNARY_NEGATIVE": "neg", "UNARY_INVERT": "invert", "UNARY_POSITIVE": "pos"}
_CONVERSIONS = (None, str, repr, ascii)
_FUNCTION_PARTS = {1: "__defaults__", 2: "__kwdefaults__", 4: "__annotations__", 8: "__closure__", 16: "__annotate__"}
_NO_CALLEE = object()
_PUSH_NULL: Part = ("push_null", 0, (Bytecode("PUSH_NULL"),))
_SWAP: Part = ("swap", 2, (Bytecode("SWAP", 2),))

# A method is loaded as a plain attribute, so that the empty slot beside a callee is always known to be there.
_AS_CALLEE = [_PUSH_NULL] if VERSION >= (3, 13) else [_PUSH_NULL, _SWAP]


def method_load(listing: Listing, point: int) -> list[tuple[Bytecode, ...]]:
    """CPython's own way to load a method, for `point` and those that put its empty slot; nothing if they do not."""
    load, *rest = listing.instructions[point : point + 1 + len(_AS_CALLEE)]
    if load.action != "load_attribute" or [each[:3] for each in rest] != _AS_CALLEE:
        return []
    number = cast(int, load.opcodes[0].argument)
    opcode = Bytecode("LOAD_ATTR", number | 1) if VERSION >= (3, 12) else Bytecode("LOAD_METHOD", number)
    return [(opcode,), *[()] * len(rest)]


def listing_of(code: CodeType) -> Listing:
    return _listing_of(code, id(code))  # equal code objects may differ in their file names


@lru_cache(maxsize=2048)
def _listing_of(code: CodeType, _identity: int) -> Listing:
    bytecode = dis.Bytecode(code)
    found = list(bytecode)
    start = next(k for k, each in enumerate(found) if each.opname == "RESUME")
    table = bytecode.exception_entries  # type: ignore[attr-defined]
    starts = [entry.start for entry in table]
    points: dict[int, int] = {}  # by offset
    raw: list[Instruction] = []  # whose targets are still offsets
    for group in _groups(found[start + 1 :]):
        points.update((each.offset, len(raw)) for each in group)
        last = group[-1]
        entry = table[bisect_right(starts, last.offset) - 1] if table else None
        is_covered = entry is not None and entry.start <= last.offset < entry.end
        handler = Handler(entry.target, entry.depth, entry.lasti) if entry and is_covered else None
        target = last.argval if last.opcode in dis.hasjrel else None
        raw += [Instruction(*part, last.positions or dis.Positions(), target, handler) for part in _parts(group, code)]
    instructions = tuple(
        each._replace(
            target=None if each.target is None else points[each.target],
            handler=each.handler and each.handler._replace(target=points[each.handler.target]),
        )
        for each in raw
    )
    variables = (*code.co_varnames, *(name for name in code.co_cellvars if name not in code.co_varnames))
    cells = tuple(each.arg or 0 for each in found[:start] if each.opname == "MAKE_CELL")
    jumps = enumerate(instructions)
    heads = frozenset(each.target for point, each in jumps if each.target is not None and each.target <= point)
    return Listing(code, instructions, (*variables, *code.co_freevars), cells, heads)


def _groups(found: list[dis.Instruction]) -> Iterator[list[dis.Instruction]]:
    """Runs of opcodes that CPython must not be entered in the middle of."""
    group: list[dis.Instruction] = []
    for each, after in zip(found, [*found[1:], found[-1]], strict=True):
        if group and not _belongs_with(group, after if each.opname == "EXTENDED_ARG" else each):
            yield group
            group = []
        group.append(each)
    yield group


def _belongs_with(group: list[dis.Instruction], following: dis.Instruction) -> bool:
    last = next((each.opname for each in reversed(group) if each.opname != "EXTENDED_ARG"), None)
    if group[-1].opname == "EXTENDED_ARG" or last in ("KW_NAMES", "PRECALL"):
        return True
    if last == "END_FOR":
        return VERSION >= (3, 13)
    return last == "LOAD_CONST" and following.opname == "CALL_KW"


def _parts(group: list[dis.Instruction], code: CodeType) -> list[Part]:
    group = [each for each in group if each.opname != "EXTENDED_ARG"]
    opcodes = tuple(Bytecode(each.opname, each.arg or 0) for each in group)
    first, last = group[0], group[-1]
    name, number = last.opname, last.arg or 0
    if first.opname == "END_FOR":
        return [("end_loop", 0, opcodes)]
    if name in ("CALL", "CALL_KW"):
        names = code.co_consts[first.arg or 0] if first.opname in ("KW_NAMES", "LOAD_CONST") else ()
        return [("call", (number, names), opcodes)]
    if name in _NUMBERED:
        return [(_NUMBERED[name], number, opcodes)]
    if name in _NAMED:
        return [(_NAMED[name], last.argval, opcodes)]
    return _split(last, number) or [(*_meaning(last, number), opcodes)]


def _split(found: dis.Instruction, number: int) -> list[Part] | None:
    """The parts of an opcode that does several things, or that is better said with others."""
    name = found.opname
    if "FAST" in name:  # two in one, or a load that borrows its reference
        names = [f"{verb}_FAST" for verb in name.split("_") if verb in ("LOAD", "STORE")]
        slots = divmod(number, 16) if len(names) == 2 else (number,)
        return [(_NUMBERED[each], slot, (Bytecode(each, slot),)) for each, slot in zip(names, slots, strict=True)]
    match name:
        case "RETURN_CONST":
            return [
                ("constant", found.argval, (Bytecode("LOAD_CONST", number),)),
                ("give", 0, (Bytecode("RETURN_VALUE"),)),
            ]
        case "LOAD_GLOBAL":
            load: Part = ("load_global", found.argval, (Bytecode(name, number & ~1),))
            return [load] if not number & 1 else [load, _PUSH_NULL] if VERSION >= (3, 13) else [_PUSH_NULL, load]
        case "LOAD_METHOD":
            return [("load_attribute", found.argval, (Bytecode("LOAD_ATTR", number),)), *_AS_CALLEE]
        case "LOAD_ATTR" | "LOAD_SUPER_ATTR":
            is_method = VERSION >= (3, 12) and number & 1
            action = "load_attribute" if name == "LOAD_ATTR" else "load_super"
            return [(action, found.argval, (Bytecode(name, number - is_method),)), *_AS_CALLEE * is_method]
        case "LOAD_SPECIAL":
            finder = Bytecode("LOAD_CONST", Value(partial(_special_method, found.argrepr)))
            return [("load_special", found.argrepr, (finder, Bytecode("SWAP", 2), Bytecode("CALL"))), _PUSH_NULL]
        case "LOAD_COMMON_CONSTANT" if dis._common_constants[number] in (tuple, all, any):  # type: ignore[attr-defined]
            # If the callee is this builtin, CPython goes over a generator in line. Only the plain call compiles.
            return [("constant", _NO_CALLEE, (Bytecode("LOAD_CONST", Value(_NO_CALLEE)),))]
        case "COMPARE_OP" if VERSION >= (3, 13) and number & 16:
            compare = OPERATORS[_STEMS[found.argval]].function
            return [("operate", (compare, 2), (Bytecode(name, number - 16),)), ("truth", 0, (Bytecode("TO_BOOL"),))]
    return None


def _meaning(found: dis.Instruction, number: int) -> tuple[str, Any]:
    name = found.opname
    if "JUMP" in name:
        # Whether it tests for None, the outcome on which it jumps, and whether the jump keeps the value.
        return "branch", ("NONE" in name, "FALSE" not in name and "NOT_NONE" not in name, name.endswith("OR_POP"))
    match name, found.argrepr:
        case ("BINARY_SUBSCR", _) | ("BINARY_OP", "[]"):
            return "operate", (operator.getitem, 2)
        case ("BINARY_OP", symbol):
            each = OPERATORS[_STEMS[symbol.removesuffix("=")]]
            return "operate", (each.in_place if symbol.endswith("=") else each.function, 2)
        case ("COMPARE_OP", _):
            return "operate", (OPERATORS[_STEMS[found.argval]].function, 2)
        case (_, "INTRINSIC_UNARY_POSITIVE"):
            return "operate", (operator.pos, 1)
        case (_, "INTRINSIC_LIST_TO_TUPLE"):
            return "to_tuple", 0
        case ("LOAD_ASSERTION_ERROR", _):
            return "constant", AssertionError
        case ("LOAD_COMMON_CONSTANT", _):
            return "constant", dis._common_constants[number]  # type: ignore[attr-defined]
        case ("SEND", _):
            return "send", VERSION < (3, 12)
        case ("UNPACK_SEQUENCE", _):
            return "unpack", (number, None)
        case ("UNPACK_EX", _):
            return "unpack", (number & 255, number >> 8)
        case ("CALL_FUNCTION_EX", _):
            return "call_unpacked", bool(number & 1) or VERSION >= (3, 14)
        case ("MAKE_FUNCTION", _):
            return "make_function", tuple(part for flag, part in _FUNCTION_PARTS.items() if number & flag)
        case ("SET_FUNCTION_ATTRIBUTE", _):
            return "complete_function", _FUNCTION_PARTS[number]
        case ("FORMAT_VALUE", _):
            return "format", (_CONVERSIONS[number & 3], bool(number & 4))
        case ("FORMAT_SIMPLE" | "FORMAT_WITH_SPEC" | "CONVERT_VALUE", _):
            return "format", (_CONVERSIONS[number], name == "FORMAT_WITH_SPEC")
    return ("operate", (OPERATORS[_UNARY[name]].function, 1)) if name in _UNARY else ("unknown", name)


def _special_method(name: str, owner: Any) -> Any:
    """What a `with` statement loads, as a bound method."""
    kind = type(owner)
    for member in (vars(base)[name] for base in kind.__mro__ if name in vars(base)):
        return type(member).__get__(member, owner, kind) if hasattr(type(member), "__get__") else member
    raise TypeError(f"{kind.__name__!r} object does not support the context manager protocol (missed {name} method)")
