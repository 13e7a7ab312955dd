"""A camera that looks down at the tiled plane, and the rays of its pixels."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from neuralpom.arrays import Floats, by_bands
from neuralpom.data.rays import FOOTPRINT, LIGHT, N_COLUMNS, UV, VIEW
from neuralpom.errors import InputError

FIELD_OF_VIEW = math.radians(28)  # From top to bottom.
_TARGET = np.array([0.5, 0.5, 0.0])
_LIMITS = {
    "width": (16, 1920),
    "distance": (0.01, 100),
    "elevation": (16, 90),  # Any lower, and the top rows would see the sky.
    "azimuth": (-720, 720),
    "light_elevation": (0, 90),
    "light_azimuth": (-720, 720),
}


@dataclass(frozen=True)
class View:
    """Angles are in degrees, with azimuths from +u towards +v. The distance is in uv units."""

    width: int
    supersampling: int = 2
    distance: float = 0.8
    elevation: float = 36.0
    azimuth: float = 70.0
    light_elevation: float = 32.0
    light_azimuth: float = 170.0

    def __post_init__(self) -> None:
        for name, (low, high) in _LIMITS.items():
            if not low <= (value := getattr(self, name)) <= high:
                option = name.replace("_", "-")
                raise InputError(f"--{option} is {value}.\nChoose from {low} to {high}.")

    @property
    def height(self) -> int:
        return self.width * 3 // 4

    def rays(self) -> Floats:
        """One for each sample, row by row."""
        n_rows, n_columns = self.height * self.supersampling, self.width * self.supersampling
        back = _direction(self.elevation, self.azimuth)
        up = _direction(self.elevation + 90, self.azimuth)
        right = _direction(0, self.azimuth - 90)
        pitch = 2 * math.tan(FIELD_OF_VIEW / 2) / n_rows
        x = pitch * (np.arange(n_columns, dtype=np.float32) - (n_columns - 1) / 2)
        y = pitch * (np.arange(n_rows, dtype=np.float32) - (n_rows - 1) / 2)
        eye = _TARGET + self.distance * back

        def rays_at(y: Floats) -> Floats:
            views = back - x[:, None] * right + y[:, None, None] * up
            views /= np.linalg.norm(views, axis=2, keepdims=True)
            distances = eye[2] / views[..., 2]
            rays = np.zeros((len(y), n_columns, N_COLUMNS), np.float32)
            rays[..., UV] = eye[:2] - distances[..., None] * views[..., :2]
            rays[..., VIEW] = views
            rays[..., LIGHT] = _direction(self.light_elevation, self.light_azimuth)
            rays[..., FOOTPRINT] = pitch * distances
            return rays

        rays = np.empty((n_rows, n_columns, N_COLUMNS), np.float32)
        return by_bands(rays_at, y, out=rays).reshape(-1, N_COLUMNS)

    def resolve(self, samples: Floats) -> Floats:
        """The (height, width, channels) picture of one value for each ray."""
        n = self.supersampling
        pixels = samples.reshape(self.height, n, self.width, n, -1)
        return by_bands(lambda rows: rows.mean(axis=(1, 3)), pixels)


def _direction(elevation: float, azimuth: float) -> NDArray[np.float32]:
    up, around = math.radians(elevation), math.radians(azimuth)
    lean = math.cos(up)
    return np.array([lean * math.cos(around), lean * math.sin(around), math.sin(up)], np.float32)
