"""What a texture's file name says: which map it is, and of which material."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import accumulate

UNUSED = "unused"


@dataclass(frozen=True)
class MapType:
    """A kind of file, with the role of each channel in the order R, G, B, A.

    Of two files that offer one role, that of lower `rank` is used. `convention` is what the name
    claims about a normal or height map.
    """

    channels: tuple[str, ...]
    rank: int = 0
    convention: str | None = None

    @property
    def roles(self) -> tuple[str, ...]:
        """What the file can supply. Gloss is roughness, inverted."""
        named = (channel for channel in self.channels if channel != UNUSED)
        return tuple(dict.fromkeys("roughness" if name == "gloss" else name for name in named))


def _grey(role: str, rank: int = 0, convention: str | None = None) -> MapType:
    return MapType((role,), rank, convention)


def _rgb(role: str, rank: int = 0, convention: str | None = None) -> MapType:
    return MapType((role,) * 3, rank, convention)


def _packed(*channels: str) -> MapType:
    return MapType(channels, rank=5)


PREVIEW = MapType(())
_EXTRA = MapType((), rank=1)

# ambientCG, Poly Haven, cgbookcase, 3dtextures.me, Poliigon, Quixel, Substance, Unreal, Unity and
# id Tech 4. Words are in lower case, without separators. The first of each row is its config key.
_TABLE = {
    "color colour col basecolor basecolour albedo alb albedocolor albedotransparency basemap "
    "maintex bc c": _rgb("color"),
    "diffuse diff dif diffusecolor d": _rgb("color", 1),
    "alphamasked a b": _rgb("color", 2),
    "normaldx nordx nrmdx normaldirectx normalmapdx dxnormal": _rgb("normal", 0, "directx"),
    "normalgl norgl nrmgl normalopengl normalogl normalmapgl glnormal": _rgb("normal", 1, "opengl"),
    "normal normals normalmap norm nor nrm nml nmap bumpmap n": _rgb("normal", 2),
    "local": _rgb("normal", 2, "directx"),
    "height heightmap displacement displace disp parallax parallaxmap h": _grey("height"),
    "depth depthmap": _grey("height", 0, "depth"),
    "bump bmp": _grey("height", 6),
    "occlusion ambientocclusion occlusionmap mixedao occ ao o": _grey("occlusion"),
    "roughness roughnessmap rough rgh r": _grey("roughness"),
    "gloss glossiness smoothness": _grey("gloss", 1),
    "metalness metallic metallicmap metalic metal mtl m": _grey("metalness"),
    "opacity opacitymask alpha alphamask transparency": _grey("opacity"),
    "mask": _grey("mask"),
    "emission emissive emissionmap emissioncolor emissivecolor emit glow add e": _rgb("emission"),
    "specular specularcolor spec refl reflection s": _rgb("specular"),
    "specularlevel": _grey("specular", 1),
    "translucency translucent translucencycolor": _rgb("translucency"),
    "subsurface subsurfacecolor scattering scatteringcolor sss": _rgb("subsurface"),
    "transmission": _grey("transmission"),
    "cavity": _grey("cavity"),
    "curvature": _grey("curvature"),
    "thickness": _grey("thickness"),
    "fuzz sheen sheencolor": _grey("fuzz"),
    "arm orm aorm occlusionroughnessmetallic": _packed("occlusion", "roughness", "metalness"),
    "rma": _packed("roughness", "metalness", "occlusion"),
    "mra mrao": _packed("metalness", "roughness", "occlusion"),
    "ord ordp ard": _packed("occlusion", "roughness", "height"),
    "metallicroughness": _packed(UNUSED, "roughness", "metalness"),
    "metallicsmoothness metallicglossmap": _packed("metalness", UNUSED, UNUSED, "gloss"),
    "specularsmoothness specglossmap": _packed("specular", "specular", "specular", "gloss"),
    "maskmap": _packed("metalness", "occlusion", UNUSED, "gloss"),
    "preview thumb thumbnail render sphere cube flat screenshot": PREVIEW,
    "roughao normalbump normalobject detailnormal detailalbedo detailmask": _EXTRA,
}
MAP_WORDS = {word: map_type for words, map_type in _TABLE.items() for word in words.split()}
CONFIG_KEYS = {kind: words.split()[0] for words, kind in _TABLE.items() if kind.channels}
# Unreal projects use these letters for the albedo or base colour, but also for alpha and bump.
_BESIDE_A_COLOR_MAP = {"a": "opacity", "b": "bump"}
# Words this long are trusted even with nothing to set them off, as in rocknormal.png.
_LONG_WORDS = sorted((word for word in MAP_WORDS if len(word) >= 6), key=len, reverse=True)

_TOKEN = re.compile(r"\d+|[A-Z]+(?![a-z])|[A-Z]?[a-z]+|[^\W\dA-Za-z_]+")
# Sizes, formats and levels of detail, which name neither the material nor the map.
_TAG = re.compile(
    r"(?<![^\W_])(\d{1,2}k|256|512|1024|2048|4096|8192|jpg|png|exr|lod\d)(?![^\W_])", re.IGNORECASE
)
# Poliigon ends a name with its workflow, as in Tiles01_NRM_3K_METALNESS.
_WORKFLOW = re.compile(
    r"(_(?:col|nrm|disp|bump|ao|gloss|refl|roughness|metalness)(?:16|_var\d)?_(?:\d+k|hires))"
    r"_(?:metalness|specular)$",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class ParsedName:
    """`material` and `rest` are what stands before and after the map word, in a plain form."""

    material: str
    word: str = ""
    rest: str = ""

    @property
    def map_type(self) -> MapType | None:
        return MAP_WORDS.get(self.word)

    @property
    def roles(self) -> tuple[str, ...]:
        return self.map_type.roles if self.map_type else ()


def parse_names(stems: Iterable[str]) -> dict[str, ParsedName]:
    """Read the file stems of one folder. The last map word of each decides.

    A word within the name that the files share is no map word: beside `blue_metal_plate_diff`,
    `blue_metal_plate` is not a metalness map.
    """
    tokens = {stem: _tokens(stem) for stem in stems}
    names = {stem: _parse(parts) for stem, parts in tokens.items()}
    n_files = Counter(name.material for name in names.values() if name.word)
    for stem, name in names.items():
        shared = [prefix for prefix in accumulate(tokens[stem], initial="") if prefix in n_files]
        likeliest = max(reversed(shared), key=n_files.__getitem__, default="")
        if len(likeliest) > len(name.material):
            names[stem] = _parse(tokens[stem], start=len(likeliest))
    with_color = {
        name.material
        for name in names.values()
        if "color" in name.roles and name.word not in _BESIDE_A_COLOR_MAP
    }
    for stem, name in names.items():
        if name.material in with_color:
            names[stem] = replace(name, word=_BESIDE_A_COLOR_MAP.get(name.word, name.word))
    return names


def map_type_of_key(key: str) -> MapType | None:
    """The type that a key of `[data.maps]` stands for, if it is a known word."""
    name = ParsedName("", "".join(_tokens(key)))
    return name.map_type if name.roles and len(name.word) > 1 else None


def _tokens(stem: str) -> list[str]:
    plain = _TAG.sub("", _WORKFLOW.sub(r"\1", unicodedata.normalize("NFC", stem)))
    return [token.lower() for token in _TOKEN.findall(plain)]


def _parse(tokens: list[str], start: int = 0) -> ParsedName:
    """Find the last, then longest, run of tokens from character `start` on that is a map word."""
    whole = "".join(tokens)
    cuts = [cut for cut in accumulate(map(len, tokens), initial=0) if cut >= start]
    for end in reversed(cuts):
        for begin in cuts:
            word, rest = whole[begin:end], whole[end:]
            # A lone letter is a map word only as a suffix: the T_Rock_B of T_Rock_B_Old is not.
            is_suffix = begin > 0 and (not rest or rest.isdigit())
            if word in MAP_WORDS and (len(word) > 1 or is_suffix):
                return ParsedName(whole[:begin], word, rest)
    word = next((word for word in _LONG_WORDS if whole[start:].endswith(word)), "")
    return ParsedName(whole.removesuffix(word), word)
