"""A shader's interface, read from its SPIR-V, so that the host sets everything by name."""

import struct
from collections import defaultdict
from dataclasses import dataclass
from typing import Literal

ResourceKind = Literal["storage", "uniform", "texture"]

# Opcodes, decorations and storage classes of the SPIR-V specification.
_NAME, _MEMBER_NAME, _DECORATE = 5, 6, 71
_BOOL, _INT, _FLOAT, _STRUCT, _POINTER = 20, 21, 22, 30, 32
_SPEC_CONSTANTS, _FUNCTION, _VARIABLE = (48, 49, 50), 54, 59
_SPEC_ID, _BLOCK, _BINDING = 1, 2, 33
_UNIFORM_CONSTANT, _UNIFORM, _PUSH_CONSTANT = 0, 2, 9


@dataclass(frozen=True)
class Interface:
    constants: dict[str, tuple[int, str]]
    """Each specialization constant's id and `struct` format."""
    resources: dict[str, tuple[int, ResourceKind]]
    """Each binding, under its variable's name or, for a nameless block, its first member's.

    `latents_as_quads` is another view of `latents`.
    """
    push_names: tuple[str, ...]
    push_layout: struct.Struct
    """Push constants are 32-bit scalars."""


def reflect(spirv: bytes) -> Interface:
    found: dict[int, list[memoryview]] = defaultdict(list)
    words, at = memoryview(spirv).cast("I"), 5
    while (opcode := words[at] & 0xFFFF) != _FUNCTION:
        length = words[at] >> 16
        found[opcode].append(words[at + 1 : at + length])
        at += length

    names = {it[0]: _text(it[1:]) for it in found[_NAME]}
    member_names = {(it[0], it[1]): _text(it[2:]) for it in found[_MEMBER_NAME]}
    decorations = {(it[0], it[1]): it[-1] for it in found[_DECORATE]}
    pointees = {it[0]: it[2] for it in found[_POINTER]}
    members = {it[0]: it[1:] for it in found[_STRUCT]}
    formats = {it[0]: "I" for it in found[_BOOL]} | {it[0]: "f" for it in found[_FLOAT]}
    formats |= {it[0]: "i" if it[2] else "I" for it in found[_INT]}

    constants = {
        # local_size_x_id makes a second, nameless constant with the id of the named one.
        names[it[1]]: (decorations[it[1], _SPEC_ID], formats[it[0]])
        for opcode in _SPEC_CONSTANTS
        for it in found[opcode]
        if it[1] in names
    }
    resources: dict[str, tuple[int, ResourceKind]] = {}
    pushed: dict[str, str] = {}
    for pointer, variable, storage, *_ in found[_VARIABLE]:
        block = pointees[pointer]
        if storage == _PUSH_CONSTANT:
            pushed = {member_names[block, i]: formats[it] for i, it in enumerate(members[block])}
        elif (variable, _BINDING) in decorations:
            kind: ResourceKind = "texture" if storage == _UNIFORM_CONSTANT else "storage"
            if storage == _UNIFORM and (block, _BLOCK) in decorations:
                kind = "uniform"
            name, _, _ = (names[variable] or member_names[block, 0]).partition("_as_")
            resources[name] = (decorations[variable, _BINDING], kind)
    return Interface(constants, resources, tuple(pushed), struct.Struct("".join(pushed.values())))


def _text(words: memoryview) -> str:
    return words.tobytes().rstrip(b"\0").decode()
