"""Working through large arrays a few rows at a time, and on all cores."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]
Item = TypeVar("Item")
Result = TypeVar("Result")

_BAND_VALUES = 2**18


def spans(n_rows: int, size: int) -> Iterator[slice]:
    """Consecutive runs of `size` rows, or of one if that is 0. The last may be shorter."""
    size = max(size, 1)
    return (slice(first, min(first + size, n_rows)) for first in range(0, n_rows, size))


def in_threads(function: Callable[..., Result], *arguments: Iterable[Any]) -> list[Result]:
    """`map` on all cores, for work that releases the GIL, as NumPy, zlib and hashing do."""
    with ThreadPoolExecutor() as pool:
        return list(pool.map(function, *arguments))


def by_bands(
    function: Callable[..., NDArray[Any]], *arrays: NDArray[Any], out: NDArray[Any] | None = None
) -> NDArray[Any]:
    """`function(*arrays)`, for a function that makes each row from the same row of each array.

    Bands of rows go to all cores, and their temporaries stay in the cache. Over whole maps, NumPy
    would spend most of its time on touching new memory.
    """
    n_rows, row_size = len(arrays[0]), max(it[0].size for it in (*arrays, out) if it is not None)
    if out is None:
        if n_rows * row_size <= _BAND_VALUES:
            return function(*arrays)
        first = function(*(array[:1] for array in arrays))
        out = np.empty((n_rows, *first.shape[1:]), first.dtype)

    def fill(rows: slice) -> None:
        out[rows] = function(*(array[rows] for array in arrays))

    in_threads(fill, spans(n_rows, _BAND_VALUES // row_size))
    return out


def in_background(function: Callable[[Item], object], items: Iterable[Item]) -> None:
    """Give each item to `function` in turn, in another thread, while this one makes the next."""
    with ThreadPoolExecutor(1) as pool:
        previous: Future[object] = pool.submit(lambda: None)
        for item in items:
            previous.result()
            previous = pool.submit(function, item)
        previous.result()
