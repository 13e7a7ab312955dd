"""Compress nine channels of each material folder, and print size, quality and times.

The nine are colour, normal, roughness, occlusion and height, as stored.
"""

import argparse
import tempfile
from pathlib import Path

import neuralpom
from neuralpom.cli.output import print_table
from neuralpom.config import DataConfig
from neuralpom.data.images import write_image
from neuralpom.data.material import load_material
from neuralpom.gpu import open_device
from neuralpom.models.texture.decoding import Decoder

ROLES = ("color", "normal", "roughness", "occlusion", "height")


def copy_nine_channels(source: Path, target: Path) -> None:
    target.mkdir()
    for image in load_material(DataConfig(material=source)).images:
        for role in set(ROLES) & set(image.roles):
            channels = [index for index, it in enumerate(image.roles) if it == role]
            suffix = ".exr" if image.pixels.dtype.kind == "f" else ".png"
            write_image(target / f"map_{role}{suffix}", image.pixels[..., channels])


def measure(material: Path, overrides: list[str], device: str | None) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as output:
        settings = ["model.kind=texture", *overrides]
        run = neuralpom.train(material, output, overrides=settings, device=device)
    decoder = Decoder(run.model, open_device(device))
    decoder.level(0)
    keys = ("bits_per_pixel", "psnr", "ssim", "gpu_seconds", "training_seconds")
    nanoseconds = 1e9 * decoder.gpu_seconds / (decoder.texture.width * decoder.texture.height)
    return {key: run.figures[key] for key in keys} | {"decode_ns_per_texel": nanoseconds}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("materials", nargs="+", type=Path)
    parser.add_argument("--bits", nargs="+", type=float, default=[5.16, 2.66])
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE")
    parser.add_argument("--device")
    options, rows = parser.parse_args(), []
    for source in options.materials:
        with tempfile.TemporaryDirectory() as folder:
            copy_nine_channels(source, material := Path(folder, "maps"))
            for bits in options.bits:
                overrides = [f"model.bits_per_pixel={bits}", *options.set]
                rows.append(
                    {"material": source.name} | measure(material, overrides, options.device)
                )
    print_table(open_device(options.device).adapter.name, rows)


if __name__ == "__main__":
    main()
