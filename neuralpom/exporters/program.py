"""A model as shader code and textures, before it is put into any one language."""

import textwrap
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from neuralpom.exporters.languages import definitions, rename

Arithmetic = Literal["fp32", "fp16", "cooperative_vector"]

ENTRY = "entry"
"""What the code calls the public function, which then takes the program's name."""

_LINE_WIDTH = 100


@dataclass(frozen=True)
class Image:
    """(height, width, 1 to 4) texels. Integers are read as [0, 1]."""

    texels: NDArray[Any]
    mips: bool

    @property
    def padded(self) -> NDArray[Any]:
        """With three channels widened to four, as GPUs store them."""
        return with_channels(self.texels, 4) if self.texels.shape[2] == 3 else self.texels

    @property
    def gpu_format(self) -> str:
        dtype = self.texels.dtype
        channels = "".join(f"{it}{8 * dtype.itemsize}" for it in "RGBA"[: self.padded.shape[2]])
        return f"{channels}_{'SFLOAT' if dtype.kind == 'f' else 'UNORM'}"


@dataclass
class Program:
    name: str
    arithmetic: Arithmetic = "fp32"
    images: dict[str, Image] = field(default_factory=dict)
    """In the order of the public function's first parameters."""
    matrices: list[NDArray[np.float16]] = field(default_factory=list)
    biases: bytearray = field(default_factory=bytearray)
    """These two are for cooperative vectors alone."""
    _blocks: dict[str, None] = field(default_factory=dict)

    @property
    def fp16(self) -> bool:
        return self.arithmetic != "fp32"

    def add(self, block: str) -> None:
        """Append top-level code, unless it is already there."""
        self._blocks[block.strip()] = None

    @property
    def code(self) -> str:
        """Every top-level name starts with the program's, so that it fits in any shader."""
        code = "\n\n".join(self._blocks) + "\n"
        names = {
            it: f"{self.name.upper() if it.isupper() else self.name}_{it}"
            for it in definitions(code)
        }
        return rename(code, names | {ENTRY: self.name})


def with_channels(texels: NDArray[Any], n_channels: int) -> NDArray[Any]:
    return np.pad(texels, ((0, 0), (0, 0), (0, n_channels - texels.shape[2])))


def samplers(names: Iterable[str]) -> list[str]:
    return [f"sampler2D {name}" for name in names]


def function(head: str, parameters: Iterable[str], body: Iterable[str], comment: str = "") -> str:
    """`head` is the result's type and the name."""
    notes = textwrap.wrap(comment, _LINE_WIDTH, initial_indent="// ", subsequent_indent="// ")
    lines = textwrap.indent("\n".join(body).strip("\n"), "    ")
    return "\n".join([*notes, f"{call(head, parameters)} {{", lines, "}"])


def call(name: str, arguments: Iterable[str]) -> str:
    """On one line if it fits, and otherwise wrapped between arguments."""
    rows = [""]
    for argument in arguments:
        if rows[-1] and len(rows[-1] + argument) > _LINE_WIDTH - 12:
            rows.append("")
        rows[-1] += f"{argument}, "
    joined = "\n    ".join(row.rstrip() for row in rows).removesuffix(",")
    return (
        f"{name}({joined})"
        if len(name + joined) < _LINE_WIDTH - 24
        else f"{name}(\n    {joined}\n)"
    )


def constant_array(element: str, name: str, values: Sequence[str]) -> str:
    return f"const {element} {name}[{len(values)}] = {call(f'{element}[{len(values)}]', values)};"
