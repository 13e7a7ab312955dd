"""How a driver spreads a fragment over a subgroup, which lets kernels take two short cuts."""

from dataclasses import replace
from functools import cache

import numpy as np

from neuralpom.gpu import Device
from neuralpom.nn.paths import KernelPath, matrix_path


@cache
def probed_matrix_path(device: Device) -> KernelPath:
    path = matrix_path(device.adapter)
    _, n, k = path.shape
    most = max(path.shape) ** 2
    held = device.upload(np.full((3, path.unit_size, most), -1, np.int32))
    kernel = device.kernel(
        "fragment_probe", full_subgroups=True, MAX_HELD=most, **path.constants(n_units=1)
    )
    counting = device.upload(np.arange(most, dtype=path.scalar))
    with device.commands() as commands:
        commands.dispatch(kernel.bind(counting=counting, held=held), 1)
    left, right, block = held.read(np.int32, (3, path.unit_size, most))

    order = right[right >= 0].tolist()
    is_one_load_each = len(order) == 8 * path.unit_size and sorted(order) == list(range(k * n))
    return replace(
        path,
        held_order=tuple(order) if is_one_load_each else (),
        chains=n == k and np.array_equal(left, block),
    )
