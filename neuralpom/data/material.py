"""A PBR material: its maps as stored, and as the arrays that parallax needs."""

import hashlib
from collections.abc import Callable, Mapping
from functools import cached_property
from pathlib import Path

import numpy as np

from neuralpom.arrays import Floats, by_bands, in_threads
from neuralpom.config import DataConfig
from neuralpom.data import orientation
from neuralpom.data.images import ImageHeader, Pixels, inverted, to_unit
from neuralpom.data.material_channels import SourceImage, decode, min_channels
from neuralpom.data.material_folder import Map, Selection, list_names, select_maps
from neuralpom.data.naming import MAP_WORDS
from neuralpom.errors import InputError
from neuralpom.files import file_digest

__all__ = ["MAX_CHANNELS", "Material", "SourceImage", "load_material", "material_from_arrays"]

MAX_CHANNELS = 16
SHADING_ROLES = ("color", "normal", "occlusion", "roughness", "metalness")

SIGNED_NORMALS_BELOW = -0.25
"""A float normal map that goes this low holds the vectors themselves, not their colours."""

_NEUTRAL = {
    "color": (0.5, 0.5, 0.5),
    "normal": (0.0, 0.0),
    "occlusion": (1.0,),
    "roughness": (0.5,),
    "metalness": (0.0,),
}


class Material:
    """Pixels are read when first needed. Each array has its own map's size, or 1 x 1 if absent."""

    def __init__(
        self,
        name: str,
        selection: Selection,
        origin: str,
        height_convention: str = "auto",
        normal_convention: str = "auto",
    ) -> None:
        self.name = name
        self.origin = origin
        self.maps = selection.maps
        self.ignored = selection.ignored
        self._settings = (height_convention, normal_convention)
        self._suppliers = {role: image for image in self.maps for role in image.roles}
        largest = max(self.maps, key=lambda image: image.header.width * image.header.height)
        header = self._suppliers.get("height", largest).header
        self.width, self.height = header.width, header.height

    def has(self, role: str) -> bool:
        """Whether some map supplies `role`, such as "height"."""
        return role in self._suppliers

    @cached_property
    def depth(self) -> Floats:
        """(h, w): 0 at the highest texel and 1 at the lowest. A flat map gives zeros."""
        if not self.has("height"):
            files = list_names([*(image.path for image in self.maps), *self.ignored])
            raise InputError(
                f"{self.origin}: has no height map, which parallax needs (its images: {files}).\n"
                "Add one with a name such as rock_height.png, or name it with --set "
                'data.maps.height=FILE. Only model.kind = "texture" needs none.'
            )
        heights = self._channels("height")[..., 0]
        if self.conventions["height"].convention == "depth":
            heights = -heights if heights.dtype.kind == "f" else inverted(heights)
        low, high = to_unit(np.array([heights.min(), heights.max()]))
        return by_bands(lambda rows: (high - to_unit(rows)) / (high - low or 1), heights)

    def values(self, role: str, convert: Callable[[Floats], Pixels] = np.asarray) -> Pixels:
        """A map for shading, as floats, or as what `convert` makes of each band of those.

        "color" is (h, w, 3), as stored. "normal" is (h, w, 2) in [-1, 1], with x along +u and y
        along +v (down). "occlusion", "roughness" and "metalness" are (h, w, 1).
        """
        if not self.has(role):
            return convert(np.array([[_NEUTRAL[role]]], np.float32))
        stored = self._channels(role)
        read = self._normal_reader(stored) if role == "normal" else _read_shades
        if role == "color":
            stored = np.broadcast_to(stored, (*stored.shape[:2], 3))
        return by_bands(lambda rows: convert(read(rows)), stored)

    @cached_property
    def images(self) -> list[SourceImage]:
        """Every used file, for texture compression."""
        # The headers give a lower bound, which refuses most such sets without decoding them.
        self._check_channels([min_channels(image) for image in self.maps])
        images = list(self._decoded.values())
        self._check_channels([len(image.roles) for image in images])
        return images

    @cached_property
    def conventions(self) -> dict[str, orientation.Verdict]:
        """How the "height" and "normal" maps are read and why, for those that are present."""
        height, normal = self._suppliers.get("height"), self._suppliers.get("normal")
        correlations = (0.0, 0.0)
        if height and normal and "auto" in self._settings:
            heights = self._channels("height")[..., 0]
            correlations = orientation.slope_correlations(heights, self._channels("normal"))
        named = (
            height.map_type.convention if height else None,
            normal.map_type.convention if normal else None,
        )
        verdicts = orientation.decide(correlations, self._settings, named)
        roles = zip(("height", "normal"), verdicts, strict=True)
        return {role: verdict for role, verdict in roles if self.has(role)}

    @cached_property
    def decisions(self) -> list[str]:
        """What was decided about the maps, in sentences."""
        names = {role: image.path.name for role, image in self._suppliers.items()}
        said = [verdict.sentence(names[role]) for role, verdict in self.conventions.items()]
        if not self.has("height"):
            said.append("There is no height map, so the material can only be compressed.")
        elif np.ptp(self._channels("height")) == 0:
            said.append(f"{names['height']} is flat, so there is no parallax.")
        if self.has("height") and not self.has("normal"):
            said.append("There is no normal map, so normals are derived from the height.")
        if self.has("roughness") and "gloss" in self._suppliers["roughness"].map_type.channels:
            said.append(f"{names['roughness']} holds gloss, which is inverted to give roughness.")
        for image in self.maps:
            if len(image.map_type.roles) > 1:
                channels = zip("RGBA", image.map_type.channels, strict=False)
                layout = ", ".join(f"{letter} = {role}" for letter, role in channels)
                said.append(f"{image.path.name} is packed: {layout}.")
        return said

    @cached_property
    def fingerprint(self) -> str:
        """Changes with the maps' content, roles and conventions. It decodes no image."""
        digests = in_threads(_digest, self.maps)
        uses = [(image.map_type, image.roles, image.header) for image in self.maps]
        return hashlib.sha256(repr((digests, uses, self._settings)).encode()).hexdigest()

    @cached_property
    def _decoded(self) -> dict[Map, SourceImage]:
        return dict(zip(self.maps, in_threads(decode, self.maps), strict=True))

    def _channels(self, role: str) -> Pixels:
        """The stored channels that have `role`. Roughness may be stored as gloss."""
        image = self._decoded[self._suppliers[role]]
        if role not in image.roles:
            return inverted(image.pixels[..., image.roles.index("gloss"), None])
        first = image.roles.index(role)
        return image.pixels[..., first : first + image.roles.count(role)]

    def _normal_reader(self, stored: Pixels) -> Callable[[Pixels], Floats]:
        is_signed = stored.dtype.kind == "f" and stored.min() < SIGNED_NORMALS_BELOW
        green_is_up = self.conventions["normal"].convention == "opengl"

        def read(rows: Pixels) -> Floats:
            x, y = rows[..., 0], rows[..., 1]
            if green_is_up:
                y = -y if is_signed else inverted(y)
            normal = np.dstack([to_unit(x), to_unit(y)])
            return (normal if is_signed else normal * 2 - 1).clip(-1, 1)

        return read

    def _check_channels(self, counts: list[int]) -> None:
        if sum(counts) > MAX_CHANNELS:
            pairs = zip(self.maps, counts, strict=True)
            files = ", ".join(f"{image.path.name} ({count})" for image, count in pairs)
            raise InputError(
                f"{self.origin}: has {sum(counts)} channels, but a texture model holds "
                f"{MAX_CHANNELS} at most: {files}.\nLeave maps out under [data.maps], as in "
                f"--set data.maps.{self.maps[-1].roles[0]}=false."
            )


def load_material(data: DataConfig) -> Material:
    """Open the material folder or built-in material of `data`, and check its headers."""
    if data.builtin is not None:
        from neuralpom.data.procedural import make_maps

        return material_from_arrays(data.builtin, make_maps(data.builtin, data.builtin_size))
    if data.material is None:
        raise InputError(
            f"{data.records}: holds records, but this needs a material.\n"
            'Set data.material to a folder of maps, or data.builtin to "bricks".'
        )
    selection = select_maps(data.material, data.maps)
    conventions = (data.height_convention, data.normal_convention)
    return Material(data.material.absolute().name, selection, str(data.material), *conventions)


def material_from_arrays(name: str, arrays: Mapping[str, Pixels]) -> Material:
    """A material from images in memory, keyed by map words. White is high and green is down."""
    maps = []
    for word, array in arrays.items():
        pixels = np.atleast_3d(array.astype(np.float32) if array.dtype == np.float64 else array)
        height, width, n_channels = pixels.shape
        header = ImageHeader(width, height, n_channels, pixels.dtype)
        map_type = MAP_WORDS[word]
        maps.append(Map(Path(f"{name}_{word}"), map_type, map_type.roles, header, pixels))
    height_convention = "depth" if "depth" in arrays else "height"
    return Material(name, Selection(maps, {}), name, height_convention, "directx")


def _read_shades(rows: Pixels) -> Floats:
    return to_unit(rows).clip(0, 1) if rows.dtype.kind == "f" else to_unit(rows)


def _digest(image: Map) -> str:
    if image.pixels is None:
        return file_digest(image.path)
    return hashlib.sha256(np.ascontiguousarray(image.pixels).data).hexdigest()
