"""Working through large arrays a few rows at a time."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]


def spans(n_rows: int, size: int) -> Iterator[slice]:
    """Consecutive runs of `size` rows, or of one if that is 0. The last may be shorter."""
    size = max(size, 1)
    return (slice(first, min(first + size, n_rows)) for first in range(0, n_rows, size))
