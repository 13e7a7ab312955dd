"""The packed file: a description, half-float weights and bit-packed grids, under a checksum.

docs/packed-format.md is its specification.
"""

import math
import struct
import zlib
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from neuralpom.errors import InputError
from neuralpom.models.model import Model, damaged
from neuralpom.models.texture.description import FIELD, Texture, cell_bits, describe
from neuralpom.nn.field import Field, Grid, Parameters

SUFFIX = ".ntex"
MAGIC = b"NPOMTEX\n"
FORMAT_VERSION = 1

_HEADER = struct.Struct("<8s4I")  # magic, version, checksum, file size, description size
_CHECKED_FROM = 16
_MAX_DESCRIPTION_BYTES = 2**16
_CHUNK_CELLS = 2**20  # A multiple of 8, so that chunks end on whole bytes.


def is_packed(path: Path) -> bool:
    if not path.is_file():
        return False
    if path.suffix.lower() == SUFFIX:
        return True
    try:
        with path.open("rb") as file:
            return file.read(len(MAGIC)) == MAGIC
    except OSError:
        return False


def packed_size(texture: Texture) -> int:
    """The whole file's bytes, which training does not change."""
    return _HEADER.size + _padded(len(_description(texture))) + sum(section_sizes(texture))


def as_stored(field: Field, parameters: Parameters) -> Parameters:
    """`parameters` with the network rounded to the half floats that the file holds."""
    return parameters | {
        name: parameters[name].astype(np.float16).astype(np.float32)
        for name in _network_shapes(field)
    }


def texture_model(texture: Texture, parameters: Parameters) -> Model:
    details = texture.model_dump(mode="json")
    return Model("texture", {FIELD: texture.field()}, {FIELD: parameters}, details)


def pack(model: Model) -> bytes:
    texture = describe(model)
    parameters, description = model.parameters[FIELD], _description(texture)
    network = [parameters[name].ravel() for name in _network_shapes(texture.field())]
    sections = [description, np.concatenate(network).astype("<f2").tobytes()]
    sections += [
        pack_cells(grid, grid.to_codes(parameters[f"grid{index}"]))
        for index, grid in enumerate(texture.grids)
    ]
    body = b"".join(section.ljust(_padded(len(section)), b"\0") for section in sections)
    sizes = (_HEADER.size + len(body), len(description))
    checksum = zlib.crc32(body, zlib.crc32(struct.pack("<2I", *sizes)))
    return _HEADER.pack(MAGIC, FORMAT_VERSION, checksum, *sizes) + body


def load_packed(path: Path) -> Model:
    """A texture model that does not know where its source lies."""
    try:
        return _unpack(path, path.read_bytes())
    except (OSError, ValueError, zlib.error) as error:
        raise damaged(path, "packed texture", error) from error


def pack_cells(grid: Grid, codes: NDArray[np.uint8]) -> bytes:
    """(height, width, channels) codes as one number a cell, low bits first."""
    codes, chunks = codes.reshape(-1, grid.channels), []
    for start in range(0, len(codes), _CHUNK_CELLS):
        cells = (codes[start : start + _CHUNK_CELLS] @ _place_values(grid)).astype("<u4")
        bits = np.unpackbits(cells.view(np.uint8), bitorder="little").reshape(-1, 32)
        chunks.append(np.packbits(bits[:, : cell_bits(grid)], bitorder="little").tobytes())
    return b"".join(chunks)


def unpack_cells(grid: Grid, content: bytes) -> NDArray[np.uint8]:
    n_bits, data = cell_bits(grid), np.frombuffer(content, np.uint8)
    codes = np.empty((grid.height * grid.width, grid.channels), np.uint8)
    for start in range(0, len(codes), _CHUNK_CELLS):
        part = codes[start : start + _CHUNK_CELLS]
        stream = np.unpackbits(
            data[start * n_bits // 8 :], count=len(part) * n_bits, bitorder="little"
        )
        bits = np.zeros((len(part), 32), np.uint8)
        bits[:, :n_bits] = stream.reshape(-1, n_bits)
        cells = np.packbits(bits, bitorder="little").view("<u4")
        for channel in range(grid.channels):
            cells, part[:, channel] = np.divmod(cells, grid.levels or 1)
    return codes.reshape(grid.height, grid.width, grid.channels)


def _unpack(path: Path, content: bytes) -> Model:
    if len(content) < _HEADER.size and MAGIC.startswith(content[: len(MAGIC)]):
        raise ValueError("it is cut short, within its header")
    if not content.startswith(MAGIC):
        raise ValueError("it does not start like one")
    _, version, checksum, n_bytes, n_described = _HEADER.unpack_from(content)
    if version != FORMAT_VERSION:
        raise InputError(
            f"{path}: claims version {version} of the packed format, but this neuralpom reads "
            f"version {FORMAT_VERSION}.\nUpgrade to open it or, if it is damaged, copy it again."
        )
    if len(content) != n_bytes:
        fault = "cut short" if len(content) < n_bytes else "too long"
        raise ValueError(f"it is {fault}: {len(content):,} bytes instead of {n_bytes:,}")
    if zlib.crc32(memoryview(content)[_CHECKED_FROM:]) != checksum:
        raise ValueError("its checksum does not match")
    described = content[_HEADER.size : _HEADER.size + n_described]
    text = zlib.decompressobj().decompress(described, _MAX_DESCRIPTION_BYTES)
    texture = Texture.model_validate_json(text)
    start, sizes = _HEADER.size + _padded(n_described), section_sizes(texture)
    if start + sum(sizes) != n_bytes:
        raise ValueError("its size does not match its description")

    parameters, offset = {}, start
    for name, shape in _network_shapes(texture.field()).items():
        halves = np.frombuffer(content, "<f2", math.prod(shape), offset)
        if not np.isfinite(halves).all():
            raise ValueError(f"{name} is not finite")
        parameters[name] = halves.reshape(shape).astype(np.float32)
        offset += halves.nbytes
    for index, grid in enumerate(texture.grids):
        start += sizes[index]
        codes = unpack_cells(grid, content[start : start + sizes[index + 1]])
        parameters[f"grid{index}"] = grid.from_codes(codes)
    return texture_model(texture, parameters)


def _description(texture: Texture) -> bytes:
    text = texture.model_dump_json(exclude={"grids": {"__all__": {"uv_column"}}})
    return zlib.compress(text.encode(), 9)


def _network_shapes(field: Field) -> dict[str, tuple[int, ...]]:
    return {name: shape for name, shape in field.shapes.items() if not name.startswith("grid")}


def section_sizes(texture: Texture) -> list[int]:
    """The network's bytes, then each grid's."""
    n_halves = sum(map(math.prod, _network_shapes(texture.field()).values()))
    grid_bits = [grid.width * grid.height * cell_bits(grid) for grid in texture.grids]
    return [_padded(math.ceil(n_bits / 8)) for n_bits in (16 * n_halves, *grid_bits)]


def _place_values(grid: Grid) -> NDArray[np.uint32]:
    return np.array([(grid.levels or 1) ** place for place in range(grid.channels)], np.uint32)


def _padded(n_bytes: int) -> int:
    return -(-n_bytes // 4) * 4
