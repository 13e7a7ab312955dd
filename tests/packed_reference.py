"""A decoder written from docs/packed-format.md alone, in float64. It imports none of neuralpom."""

import json
import struct
import zlib
from itertools import pairwise

import numpy as np

ACTIVATIONS = {
    "gelu": lambda z: z / 2 * (1 + np.tanh(0.7978845608 * z + 0.0356774081 * z**3)),
    "relu": lambda z: np.maximum(z, 0),
    "tanh": np.tanh,
    "sigmoid": lambda z: 1 / (1 + np.exp(-z)),
}


class PackedTexture:
    def __init__(self, content):
        magic, version, checksum, size, n_described = struct.unpack_from("<8s4I", content)
        assert (magic, version, size) == (b"NPOMTEX\n", 1, len(content))
        assert checksum == zlib.crc32(content[16:])
        self.content, self.offset = content, 24
        self.about = about = json.loads(zlib.decompress(self.section(n_described)))

        n_inputs = sum(grid["channels"] * (4 if grid["corners"] else 1) for grid in about["grids"])
        n_inputs += 2 * len(about["periods"]) + (len(about["levels"]) > 1)
        n_outputs = 1 + max(it["output"] for image in about["maps"] for it in image["channels"])
        widths = [n_inputs, *about["hidden"], n_outputs]
        sizes = [size for n_in, n_out in pairwise(widths) for size in (n_out * n_in, n_out)]
        if about["norm"] and about["norm"]["affine"]:
            sizes += [width for width in about["hidden"] for _ in range(2)]
        halves = np.frombuffer(self.section(2 * sum(sizes)), "<f2").astype(float)
        parts = np.split(halves, np.cumsum(sizes)[:-1])
        pairs = list(zip(parts[::2], parts[1::2], strict=True))
        self.layers, self.affines = pairs[: len(widths) - 1], pairs[len(widths) - 1 :]
        self.grids = [self.grid(**grid) for grid in about["grids"]]
        assert self.offset == len(content)

    def section(self, n_bytes):
        start = self.offset
        self.offset += (n_bytes + 3) // 4 * 4
        return self.content[start : start + n_bytes]

    def grid(self, width, height, channels, levels, corners):
        n = (levels**channels - 1).bit_length()
        section = np.frombuffer(self.section((width * height * n + 7) // 8), np.uint8)
        bit = np.arange(width * height)[:, None] * n + np.arange(n)
        cells = (section[bit // 8] >> bit % 8 & 1) @ 2 ** np.arange(n)
        codes = cells[:, None] // levels ** np.arange(channels) % levels
        return (2 * codes / (levels - 1) - 1).reshape(height, width, channels)

    def inputs(self, tx, ty, level):
        about, inputs = self.about, []
        readings = about["levels"][level]["readings"]
        for grid, latents, (step, x, y) in zip(about["grids"], self.grids, readings, strict=True):
            (ix, fx), (iy, fy) = np.divmod(tx * step + x, 1), np.divmod(ty * step + y, 1)
            taps = [
                (wx * wy)[:, None]
                * latents[
                    (iy.astype(int) + dy) % grid["height"], (ix.astype(int) + dx) % grid["width"]
                ]
                for dy, wy in enumerate((1 - fy, fy))
                for dx, wx in enumerate((1 - fx, fx))
            ]
            inputs += taps if grid["corners"] else [sum(taps)]
        inputs += [(2 * (t % p) + 1) / p - 1 for p in about["periods"] for t in (tx, ty)]
        if len(about["levels"]) > 1:
            inputs.append(np.full(len(tx), about["levels"][level]["code"]))
        return np.column_stack(inputs)

    def outputs(self, z):
        norm = self.about["norm"]
        for index, (weights, biases) in enumerate(self.layers):
            z = z @ weights.reshape(len(biases), -1).T + biases
            if index == len(self.layers) - 1:
                break
            if norm:
                z -= z.mean(axis=1, keepdims=True) * (norm["kind"] == "layer")
                z /= np.sqrt((z * z).mean(axis=1, keepdims=True) + norm["epsilon"])
                if norm["affine"]:
                    z = z * self.affines[index][0] + self.affines[index][1]
            z = ACTIVATIONS[self.about["activation"]](z)
        return z

    def level(self, level=0):
        """Each map's values by stem, as (height, width, n_channels) with 1 for white."""
        shape = [max(self.about[side] >> level, 1) for side in ("height", "width")]
        ty, tx = np.indices(shape).reshape(2, -1)
        outputs, maps = self.outputs(self.inputs(tx, ty, level)), {}
        for image in self.about["maps"]:
            v = np.column_stack(
                [
                    np.clip(
                        outputs[:, it["output"]] * it["scale"] + it["offset"], it["low"], it["high"]
                    )
                    for it in image["channels"]
                ]
            )
            v = np.sign(v) * (np.exp(np.abs(v)) - 1) if image["logarithmic"] else v
            maps[image["stem"]] = v.reshape(*shape, -1)
        return maps
