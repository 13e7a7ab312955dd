"""Reading and writing image files, with every bit as stored: no gamma, no premultiplied alpha."""

import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from neuralpom.errors import InputError
from neuralpom.files import atomic_path

MAX_IMAGE_SIDE = 8192
IMAGE_SUFFIXES = frozenset(
    {".bmp", ".dds", ".exr", ".hdr", ".jpeg", ".jpg", ".png", ".tga", ".tif", ".tiff", ".webp"}
)

Pixels = NDArray[Any]
"""(height, width, n_channels) of uint8, uint16, float16 or float32."""

_KEPT_TYPES = {"uint8": "uint8", "uint16": "uint16", "half": "float16"}
_PNG_SIGNATURE = b"\x89PNG\r\n\x1a\n"
_PNG_FILTER_UP = 0x20  # Trying all five on each row takes twice as long, for much the same size.
_LFS_POINTER = b"version https://git-lfs"


@dataclass(frozen=True)
class ImageHeader:
    width: int
    height: int
    n_channels: int
    dtype: np.dtype[Any]


def read_header(path: Path) -> ImageHeader:
    """Check that `path` is an image within the limits, without decoding it."""
    with _open(path) as (_, header):
        return header


def read_image(path: Path) -> Pixels:
    """Grey, grey and alpha, RGB or RGBA. Palettes are expanded, and rare types become float32."""
    with _open(path) as (reader, header):
        _check_png(path, up_to=b"IEND")
        stored = {"float16": "half", "float32": "float"}.get(header.dtype.name, header.dtype.name)
        pixels: Pixels | None = reader.read_image(0, 0, 0, header.n_channels, stored)
        if pixels is None or reader.has_error:
            raise _damaged(path, _reason(reader))
    pixels = pixels.reshape(header.height, header.width, header.n_channels)
    if pixels.dtype.kind == "f" and not np.isfinite(pixels).all():
        y, x, _ = np.unravel_index(np.isfinite(pixels).argmin(), pixels.shape)
        raise InputError(
            f"{path}: the pixel at x = {x}, y = {y} is infinite or not a number.\n"
            "Repair it in an image editor, or export the map again."
        )
    return pixels


def write_image(path: Path, pixels: Pixels) -> None:
    """Write (height, width) or (height, width, 1 to 4) pixels, atomically and losslessly.

    The suffix picks the format. A PNG has 8 bits for uint8, and otherwise 16, with floats
    taken as [0, 1]. An EXR is half for float16, and otherwise float.
    """
    import OpenImageIO

    pixels = np.ascontiguousarray(np.atleast_3d(pixels))
    height, width, n_channels = pixels.shape
    if path.suffix.lower() == ".exr":
        stored = "half" if pixels.dtype == np.float16 else "float"
    else:
        stored = "uint8" if pixels.dtype == np.uint8 else "uint16"
    spec = OpenImageIO.ImageSpec(width, height, n_channels, OpenImageIO.TypeDesc(stored))
    if n_channels == 2:
        spec.channelnames, spec.alpha_channel = ("Y", "A"), 1
    spec.attribute("oiio:UnassociatedAlpha", 1)
    spec.attribute("png:compressionLevel", 1)
    spec.attribute("png:filter", _PNG_FILTER_UP)
    writer = OpenImageIO.ImageOutput.create(path.name)
    if writer is None:
        OpenImageIO.geterror()
        raise InputError(f"{path}: not a known image format.\nEnd the name in .png or .exr.")
    with atomic_path(path) as scratch:
        written = writer.open(_utf8(scratch), spec) and writer.write_image(pixels)
        if not (writer.close() and written):
            raise OSError(writer.geterror())


def to_unit(pixels: Pixels) -> NDArray[np.float32]:
    """A new float32 array, with integers scaled to [0, 1] and floats as they are."""
    if pixels.dtype.kind == "f":
        return pixels.astype(np.float32, order="C")
    # A true division gives the same floats for 8 bits as for the same values saved in 16.
    unit: NDArray[np.float32] = np.divide(pixels, full_scale(pixels), dtype=np.float32, order="C")
    return unit


def inverted(pixels: Pixels) -> Pixels:
    """White for black. It is exact for integers, so either form of a map gives the same result."""
    return 1 - to_unit(pixels) if pixels.dtype.kind == "f" else ~pixels


def full_scale(pixels: Pixels) -> int:
    """The stored value that means 1."""
    return 1 if pixels.dtype.kind == "f" else int(np.iinfo(pixels.dtype).max)


def captioned(caption: str, colors: NDArray[np.float32]) -> NDArray[np.uint8]:
    """RGB in [0, 1] as 8 bits, with a caption at its top left."""
    from PIL import Image, ImageDraw, ImageFont

    image = Image.fromarray((255 * colors + 0.5).astype(np.uint8))
    size = max(11, image.width // 28)
    ImageDraw.Draw(image).text(
        (size / 2, size / 3),
        caption,
        font=ImageFont.load_default(size),
        stroke_width=1 + size // 16,
        stroke_fill="black",
    )
    return np.asarray(image)


@contextmanager
def _open(path: Path) -> Iterator[tuple[Any, ImageHeader]]:
    import OpenImageIO

    try:
        with path.open("rb") as file:
            is_pointer = file.read(len(_LFS_POINTER)) == _LFS_POINTER
    except OSError as error:
        raise InputError(
            f"{path}: cannot be read ({error.strerror}).\nCheck its name and its permissions."
        ) from error
    if is_pointer:
        raise InputError(
            f"{path}: is a Git LFS pointer, not an image.\n"
            "Run `git lfs pull` in its repository to fetch the image."
        )
    _check_png(path, up_to=b"IDAT")
    OpenImageIO.attribute("limits:imagesize_MB", 0)  # Our own limit is lower, and says more.
    options = OpenImageIO.ImageSpec()
    options.attribute("oiio:UnassociatedAlpha", 1)
    reader = OpenImageIO.ImageInput.open(_utf8(path), options)
    if reader is None:
        raise _damaged(path, _reason(OpenImageIO))
    try:
        spec = reader.spec()
        if max(spec.width, spec.height) > MAX_IMAGE_SIDE:
            raise InputError(
                f"{path}: is {spec.width} x {spec.height}, but the limit is {MAX_IMAGE_SIDE} "
                "a side.\nUse a smaller version of the map."
            )
        if spec.depth != 1 or spec.deep or spec.nchannels > 4:
            raise InputError(
                f"{path}: has {spec.nchannels} channels or several layers, but a map is one flat "
                "image of 4 channels at most.\nSave each map as a file of its own."
            )
        dtype = np.dtype(_KEPT_TYPES.get(str(spec.format), "float32"))
        yield reader, ImageHeader(spec.width, spec.height, spec.nchannels, dtype)
    finally:
        reader.close()


def _check_png(path: Path, up_to: bytes) -> None:
    """Refuse a PNG with a broken chunk before libpng sees it, which prints its own complaint."""
    with path.open("rb", buffering=2**20) as file:  # Chunks are often just 8 KiB.
        if file.read(len(_PNG_SIGNATURE)) != _PNG_SIGNATURE:
            return
        left = path.stat().st_size - len(_PNG_SIGNATURE)
        while (head := file.read(8))[4:] != up_to:
            if not head and up_to == b"IEND":
                return  # If only the end mark is missing, the pixels are whole.
            size, name = int.from_bytes(head[:4]), head[4:]
            if (left := left - size - 12) < 0:
                raise _damaged(path, "it ends early")
            crc, stated = zlib.crc32(file.read(size), zlib.crc32(name)), file.read(4)
            if name[:1].isupper() and crc != int.from_bytes(stated):  # Others are metadata.
                raise _damaged(path, "a checksum is wrong")


def _utf8(path: Path) -> str:
    """The path as text, which is the only form that the image library takes."""
    text = str(path).encode(errors="replace").decode()
    if text != str(path):
        raise InputError(f"{text}: this path is not valid UTF-8.\nRename it where ? stands.")
    return text


def _reason(reporter: Any) -> str:
    try:
        return reporter.geterror().strip().partition("\n")[0] or "no reason given"
    except UnicodeDecodeError:  # The library's message quotes the damaged bytes.
        return "its header is garbled"


def _damaged(path: Path, reason: str) -> InputError:
    return InputError(
        f"{path}: is damaged, cut short or not an image ({reason}).\n"
        "Download or export it again, as PNG, JPEG, TGA, TIFF or EXR, "
        f"within the limit of {MAX_IMAGE_SIDE} a side."
    )
