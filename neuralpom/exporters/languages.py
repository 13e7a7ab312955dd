"""Shader code is written once, in a subset of GLSL ES 3.0, and translated word by word.

The subset has no matrices, overloads or macros, and textures are always parameters. `real`,
`real4` and literals such as `0.5r` have the network's precision.
"""

import re
from collections.abc import Callable, Mapping
from importlib.resources import files
from pathlib import Path
from string import Template

import numpy as np
from numpy.typing import ArrayLike

_HLSL_WORDS = {
    **{f"vec{n}": f"float{n}" for n in (2, 3, 4)},
    **{f"ivec{n}": f"int{n}" for n in (2, 3, 4)},
    **{f"uvec{n}": f"uint{n}" for n in (2, 3, 4)},
    "fract": "frac",
    "inversesqrt": "rsqrt",
    "mix": "lerp",
    "sampler2D": "Texture2D",
    "texelFetch": "NeuralLoad",
    "textureLod": "NeuralSample",
}
_SAMPLER = "wrap_sampler"
_REAL_LITERAL = re.compile(r"(?<![\w.])(\d+\.\d+)r\b")
_DEFINITION = re.compile(r"^(?:const \w+ (\w+)|struct (\w+)|\w[\w<>, ]* (\w+)\()", re.MULTILINE)


def number(value: float) -> str:
    """The shortest decimal that is the same float32."""
    return np.format_float_positional(np.float32(value), trim="0")


def vector(type_name: str, values: ArrayLike) -> str:
    return f"{type_name}({', '.join(map(number, np.ravel(values)))})"


def float_type(size: int) -> str:
    return "float" if size == 1 else f"vec{size}"


def to_glsl(code: str, *, fp16: bool = False) -> str:
    """Without `fp16`, it is also valid GLSL ES and Godot shading language."""
    scalar, quad, suffix = ("float16_t", "f16vec4", "hf") if fp16 else ("float", "vec4", "")
    return rename(_REAL_LITERAL.sub(rf"\1{suffix}", code), {"real": scalar, "real4": quad})


def to_hlsl(code: str, *, fp16: bool = False) -> str:
    """Each function that takes textures gains a sampler first. The code needs fetches.hlsl."""
    scalar = "half" if fp16 else "float"
    code = _REAL_LITERAL.sub(rf"\1{'h' * fp16}", code)
    for name in ["textureLod", *re.findall(r"^\w+ (\w+)\([^)]*sampler2D", code, re.MULTILINE)]:
        code = re.sub(rf"\b{name}\(\s*", rf"\g<0>{_SAMPLER}, ", code)
    code = re.sub(rf"^(\w+ \w+\(\s*)(?={_SAMPLER})", r"\1SamplerState ", code, flags=re.MULTILINE)
    code = rename(code, _HLSL_WORDS | {"real": scalar, "real4": f"{scalar}4"})
    code = _rewrite_calls(code, r"atan|(?:float|half|u?int)[234]", _hlsl_call)
    code = re.sub(r"= \w+\[\d+\]\(([^;]*)\);", r"= {\1};", code)
    return re.sub(r"^const ", "static const ", code, flags=re.MULTILINE)


def rename(code: str, words: Mapping[str, str]) -> str:
    """Replace whole identifiers, except in comments and after a dot."""
    return re.sub(r"//.*|(?<![\w.])[A-Za-z_]\w*", lambda it: words.get(it[0], it[0]), code)


def definitions(code: str) -> list[str]:
    """The names of the top-level constants, structs and functions."""
    return ["".join(groups) for groups in _DEFINITION.findall(code)]


def template(name: str) -> str:
    return files("neuralpom.exporters").joinpath("templates", name).read_text(encoding="utf-8")


def fill(name: str, /, **values: object) -> str:
    return Template(template(name)).substitute(values)


def shader_folder() -> Path:
    """A wheel holds the sources inside the package, and a checkout beside it."""
    package = Path(str(files("neuralpom")))
    return package / "shaders" if (package / "shaders").is_dir() else package.parent / "shaders"


def shared_code(*names: str) -> str:
    """Includes from `shaders/`, each once and after those that it needs, without directives."""
    found: dict[str, str] = {}

    def add(name: str) -> None:
        text = (shader_folder() / name).read_text(encoding="utf-8")
        for needed in re.findall(r'^#include "(.+)"', text, re.MULTILINE):
            add(needed)
        body = text[text.index("#ifndef") :]  # The comment above it speaks of this repository.
        found[name] = re.sub(r"(^#.*\n+)+", "\n", body, flags=re.MULTILINE).strip()

    for name in names:
        add(name)
    return "\n\n".join(found.values())


def _hlsl_call(name: str, arguments: list[str]) -> str:
    joined = ",".join(arguments)
    if len(arguments) > 1:
        return f"{'atan2' if name == 'atan' else name}({joined})"
    # HLSL has no constructor that repeats one value, but its casts do.
    return f"atan({joined})" if name == "atan" else f"(({name})({joined}))"


def _rewrite_calls(code: str, names: str, rewrite: Callable[[str, list[str]], str]) -> str:
    """Rewrite calls to `names`, innermost first."""
    calls: list[tuple[str, list[str]]] = [("", [""])]
    for token in re.findall(r"//.*|\w*\(|[),]|\w+|[^\w(),/]+|/", code):
        if token.endswith("(") and not token.startswith("//"):
            calls.append((token[:-1], [""]))
        elif token == "," and len(calls) > 1:
            calls[-1][1].append("")
        elif token == ")":
            name, arguments = calls.pop()
            unchanged = f"{name}({','.join(arguments)})"
            calls[-1][1][-1] += rewrite(name, arguments) if re.fullmatch(names, name) else unchanged
        else:
            calls[-1][1][-1] += token
    return calls[0][1][0]
