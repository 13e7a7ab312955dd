"""Time the mip chain of a nine-channel image: on the GPU alone, and from array to arrays."""

import argparse
import time

import numpy as np

from neuralpom.data.filters import mip_chain, record_mip_chain
from neuralpom.gpu import open_device


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=int, default=4096)
    size, device = parser.parse_args().size, open_device()
    image = np.random.default_rng(0).random((size, size, 9), np.float32)
    source = device.upload(image)
    for _ in range(2):  # The first round warms up.
        with device.commands() as commands:
            record_mip_chain(device, commands, source, image.shape)
    start = time.perf_counter()
    mip_chain(device, image)
    print(
        f"{size}x{size}x9 on {device.adapter.name}: {1e3 * commands.seconds:.2f} ms of GPU time, "
        f"{time.perf_counter() - start:.2f} s with the copies to and from it"
    )


if __name__ == "__main__":
    main()
