"""Finding the fewest bits per pixel that reach a PSNR, in few attempts."""

import math
from collections.abc import Callable

FEWEST_BITS = 0.25

_DECIBELS_PER_DOUBLING = 4.0
_CLOSE_DECIBELS, _CLOSE_RATIO = 0.15, 1.03


def search_bits(
    attempt: Callable[[float], float], target: float, start: float, most: float, n_attempts: int
) -> float:
    """The fewest bits tried whose PSNR reached `target`, or `most` if not even that does.

    It stops after `n_attempts`, or sooner when close, but not before one attempt has succeeded.
    """
    results: dict[float, float] = {}
    bits = start
    while True:
        bits = round(min(max(bits, FEWEST_BITS), most), 3) if bits < most else most
        results[bits] = attempt(bits)
        enough = min((it for it in results if results[it] >= target), default=None)
        short = max((it for it in results if it < (enough or math.inf)), default=None)
        if enough is None and bits == most:
            return most
        if enough and (
            len(results) >= n_attempts
            or results[enough] < target + _CLOSE_DECIBELS
            or enough <= _CLOSE_RATIO * (short or FEWEST_BITS)
        ):
            return enough
        aim = target + _CLOSE_DECIBELS / 2
        if enough and short:
            share = (aim - results[short]) / (results[enough] - results[short])
            bits = short * (enough / short) ** min(max(share, 0.1), 0.9)
        else:
            # Each miss on the same side lengthens the stride, in case the curve is flat.
            doublings = (aim - results[bits]) / _DECIBELS_PER_DOUBLING * 1.5 ** (len(results) - 1)
            bits *= 2 ** min(doublings, 8)
