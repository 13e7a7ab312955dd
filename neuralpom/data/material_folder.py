"""Choosing the file that supplies each role of a material, from names and headers alone."""

import difflib
import re
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from neuralpom.config import suggest
from neuralpom.data.images import IMAGE_SUFFIXES, ImageHeader, Pixels, read_header
from neuralpom.data.naming import (
    CONFIG_KEYS,
    MAP_WORDS,
    PREVIEW,
    MapType,
    ParsedName,
    map_type_of_key,
    parse_names,
)
from neuralpom.errors import InputError

_MAX_FILES_NAMED = 8


@dataclass(frozen=True, eq=False)
class Map:
    """One image of a material. `roles` are those that it supplies, out of those that it holds."""

    path: Path
    map_type: MapType
    roles: tuple[str, ...]
    header: ImageHeader
    pixels: Pixels | None = None  # Set for a map that has no file.


@dataclass(frozen=True)
class Selection:
    """The maps to use, and for each other image's name the reason why not."""

    maps: list[Map]
    ignored: dict[str, str]


def list_images(folder: Path) -> list[Path]:
    """The visible image files directly in `folder`, by name."""
    try:
        paths = sorted(folder.iterdir())
    except OSError as error:
        raise InputError(
            f"{folder}: cannot be read as a folder ({error.strerror}).\n"
            "Set data.material to the folder that holds the material's maps."
        ) from error
    images = (path for path in paths if path.suffix.lower() in IMAGE_SUFFIXES)
    return [path for path in images if not path.name.startswith(".") and not path.is_dir()]


def holds_maps(folder: Path) -> bool:
    """Whether the name of any image in `folder` marks it as a map of a material."""
    names = parse_names(path.stem for path in list_images(folder))
    return any(name.roles for name in names.values())


def select_maps(folder: Path, entries: Mapping[str, Path | Literal[False]]) -> Selection:
    """Give each role its file: first by the `[data.maps]` entries, then by the files' names."""
    paths = list_images(folder)
    by_stem = parse_names(path.stem for path in paths)
    names = {path: by_stem[path.stem] for path in paths}
    maps, settled = _explicit_maps(folder, entries, names)
    given = {image.path.resolve() for image in maps}
    free = {path: name for path, name in names.items() if path.resolve() not in given}
    offers = {
        path: name.map_type
        for path, name in free.items()
        if name.map_type and set(name.roles) - settled
    }
    # A named file picks its material, unless it is a loner such as my_height.png.
    n_files = Counter(name.material for name in names.values() if name.material and name.roles)
    named = {name.material for path, name in names.items() if path not in free}
    picked = [material for material in named if n_files[material] > 1]
    material = picked[0] if len(picked) == 1 else _only_material(folder, offers, names)
    offers = {path: offers[path] for path in offers if names[path].material in (material, "")}

    supplied: dict[Path, list[str]] = {}
    for role in sorted({role for offer in offers.values() for role in offer.roles} - settled):
        rivals = {path: offer for path, offer in offers.items() if role in offer.roles}
        supplied.setdefault(_best_file(folder, role, rivals, names), []).append(role)
    maps += [
        Map(path, offers[path], (*sorted(roles, key=offers[path].roles.index),), read_header(path))
        for path, roles in supplied.items()
    ]
    if "color" not in settled.union(*supplied.values()):
        wordless = [path for path, name in free.items() if not name.word]
        bare = [path for path in wordless if names[path].material == material]
        maps += _unmarked_color(bare if maps else wordless, maps)
    if not maps:
        raise InputError(
            f"{folder}: holds no map with a known name (its images: {list_names(paths)}).\n"
            "Give the folder that holds the maps themselves, with names such as rock_height.png "
            "and rock_color.png, or name them under [data.maps]. For a folder of material folders, "
            "use `neuralpom batch`."
        )

    used = {image.path.resolve() for image in maps}
    ignored = {
        path.name: _why_ignored(name, material)
        for path, name in free.items()
        if path.resolve() not in used
    }
    return Selection(sorted(maps, key=_table_order), ignored)


def list_names(paths: Iterable[Path | str]) -> str:
    names = [Path(path).name for path in paths]
    more = f" and {len(names) - _MAX_FILES_NAMED} more" if len(names) > _MAX_FILES_NAMED else ""
    return (", ".join(names[:_MAX_FILES_NAMED]) or "none") + more


def _explicit_maps(
    folder: Path, entries: Mapping[str, Path | Literal[False]], names: dict[Path, ParsedName]
) -> tuple[list[Map], set[str]]:
    """The maps that the config names, and every role that it has settled, dropped ones too."""
    maps: list[Map] = []
    settled: dict[str, str] = {}
    types = {key: map_type_of_key(key) for key in entries}
    # A packed file comes last, and supplies what the others have left.
    for key in sorted(entries, key=lambda key: len((types[key] or PREVIEW).roles)):
        path, map_type = entries[key], types[key]
        if path is False:
            if map_type is None:
                raise InputError(
                    f"{folder}: data.maps.{key} = false drops no known role.\n"
                    + suggest(key, CONFIG_KEYS.values())
                )
            roles = map_type.roles
        else:
            header = read_header(folder / path)
            map_type = map_type or _custom_type(folder, key)
            claimed = names.get(folder / path, ParsedName("")).map_type
            if claimed and claimed.channels == map_type.channels and not map_type.convention:
                map_type = claimed  # Keeps what the file's name says of its convention.
            roles = tuple(role for role in map_type.roles if role not in settled)
            if roles:
                maps.append(Map(folder / path, map_type, roles, header))
        if len(map_type.roles) == 1 and (role := map_type.roles[0]) in settled:
            raise InputError(
                f"{folder}: data.maps.{settled[role]} and data.maps.{key} both set the {role} "
                "map.\nKeep one of them."
            )
        settled |= dict.fromkeys(roles, key)
    return maps, set(settled)


def _custom_type(folder: Path, key: str) -> MapType:
    """A map under a name of the user's own, unless that looks like a slip for a known one."""
    nearest = difflib.get_close_matches(key.lower(), CONFIG_KEYS.values(), n=1, cutoff=0.8)
    if nearest and key.isalpha():
        raise InputError(
            f"{folder}: data.maps.{key} is not a known role.\n"
            f"Did you mean {nearest[0]}? A map of your own needs a name less like it."
        )
    return MapType((key,) * 3)


def _only_material(folder: Path, paths: Iterable[Path], names: dict[Path, ParsedName]) -> str:
    """The one material that the files belong to."""
    files: dict[str, list[Path]] = {}
    for path in paths:
        if names[path].material:
            files.setdefault(names[path].material, []).append(path)
    if len(files) > 1:
        lines = "".join(
            f"  {list_names(group)}\n" for group in [*files.values()][:_MAX_FILES_NAMED]
        )
        raise InputError(
            f"{folder}: holds maps of {len(files)} materials:\n{lines}"
            "Give each material a folder of its own, or pick one by naming a map of it, "
            "as in --set data.maps.height=FILE."
        )
    return next(iter(files), "")


def _best_file(
    folder: Path, role: str, rivals: dict[Path, MapType], names: dict[Path, ParsedName]
) -> Path:
    """The best of a role's files, where they are versions of one map as vendors ship them."""
    rank = min(offer.rank for offer in rivals.values())
    paths = [path for path, offer in rivals.items() if offer.rank == rank]
    if all(re.fullmatch(r"var\d+", names[path].rest) for path in paths):
        paths = [path for path in paths if names[path].rest == names[paths[0]].rest]
    # Displacement.exr beside Displacement.jpg, or DISP16 beside DISP.
    if len(paths) > 1 and len({re.sub(r"(?<=[a-z])16", "", p.stem.lower()) for p in paths}) == 1:
        exactness = {
            path: (read_header(path).dtype.itemsize, path.suffix.lower() not in (".jpg", ".jpeg"))
            for path in paths
        }
        paths = [path for path in paths if exactness[path] == max(exactness.values())]
    if len(paths) > 1:
        raise InputError(
            f"{folder}: {len(paths)} files could be the {role} map: {list_names(paths)}.\n"
            "Keep one of them in the folder, or choose under [data.maps], as in "
            f'--set data.maps.{CONFIG_KEYS[rivals[paths[0]]]}="{paths[0].name}".'
        )
    return paths[0]


def _unmarked_color(bare: list[Path], maps: list[Map]) -> list[Map]:
    """`wall.tga` beside `wall_local.tga` is the colour, unless its size shows it as a preview.

    So is a folder's only image.
    """
    if len(bare) != 1:
        return []
    header = read_header(bare[0])
    sizes = {(image.header.width, image.header.height) for image in maps}
    fits = (header.width, header.height) in sizes or not maps
    return [Map(bare[0], MAP_WORDS["color"], ("color",), header)] if fits else []


def _why_ignored(name: ParsedName, material: str) -> str:
    if name.map_type == PREVIEW or name == ParsedName(material):
        return "a preview"
    if not name.roles:
        return "not a known map"
    if material and name.material not in (material, ""):
        return "of another material"
    return f"{' and '.join(name.roles)} comes from another file, or is dropped"


def _table_order(image: Map) -> tuple[int, str]:
    """An order that does not depend on what the files are called."""
    layouts = [map_type.channels for map_type in CONFIG_KEYS]
    channels = image.map_type.channels
    return layouts.index(channels) if channels in layouts else len(layouts), channels[0]
