"""The source, the result and the error of each map, side by side."""

import numpy as np
from numpy.typing import NDArray

from neuralpom.data.images import captioned
from neuralpom.data.material import Material
from neuralpom.gpu import Device
from neuralpom.models.model import Model
from neuralpom.models.texture.decoding import Decoder
from neuralpom.models.texture.quality import find_sources, to_shades

ERROR_GAIN = 8
_GAP = 4
# The channels shown as red, green and blue, by a map's count. Alpha gets a grey row of its own.
_ROWS = {1: [[0] * 3], 2: [[0] * 3, [1] * 3], 3: [[0, 1, 2]], 4: [[0, 1, 2], [3] * 3]}


def comparison_picture(
    model: Model, device: Device, material: Material, size: int = 512
) -> NDArray[np.uint8]:
    """An RGB picture with a row for each map: source, result, and error times `ERROR_GAIN`.

    A panel's longer side is `size`. It shows single texels, since averaging would hide the error.
    """
    decoder = Decoder(model, device)
    texture, rows = decoder.texture, []
    longest = max(texture.width, texture.height)
    sides = [max(side * size // longest, 1) for side in (texture.height, texture.width)]
    sources = find_sources(texture, material)
    for stored, source, result in zip(texture.maps, sources, decoder.images(), strict=True):
        y, x = (np.arange(n) * had // n for n, had in zip(sides, result.pixels.shape, strict=False))
        before, after = (to_shades(it.pixels[np.ix_(y, x)], stored) for it in (source, result))
        panels = np.stack([before, after, ERROR_GAIN * np.abs(after - before)])
        for shown in _ROWS[len(stored.channels)]:
            roles = ", ".join(dict.fromkeys(stored.roles[channel] for channel in shown))
            captions = (roles, "decoded", f"error x {ERROR_GAIN}")
            row = list(map(captioned, captions, panels[..., shown].clip(0, 1)))
            rows.append(np.hstack([np.pad(it, [(0, _GAP), (0, _GAP), (0, 0)]) for it in row]))
    return np.vstack(rows)[:-_GAP, :-_GAP]
