"""Choosing a device, and timing its kernels."""

from dataclasses import replace
from types import SimpleNamespace

import pytest

import neuralpom
from neuralpom.benchmarks import kernels
from neuralpom.gpu import adapters
from neuralpom.gpu.binding import vk
from neuralpom.gpu.device import choose_queue_family


@pytest.fixture
def machine(device, monkeypatch):
    names = [("GeForce RTX 4090", "discrete"), ("Radeon 780M", "integrated"), ("llvmpipe", "cpu")]
    found = [replace(device.adapter, index=i, name=it[0], kind=it[1]) for i, it in enumerate(names)]
    monkeypatch.setattr(adapters, "list_adapters", lambda: found)
    monkeypatch.delenv("NEURALPOM_DEVICE", raising=False)


@pytest.mark.parametrize(
    "choice, index", [(None, 0), (1, 1), ("2", 2), ("cpu", 2), ("RADEON", 1), ("780", 1)]
)
def test_a_device_is_chosen_by_index_kind_or_name(machine, choice, index):
    assert adapters.choose_adapter(choice).index == index


def test_the_variable_yields_to_a_choice(machine, monkeypatch):
    monkeypatch.setenv("NEURALPOM_DEVICE", "cpu")
    assert [adapters.choose_adapter(it).index for it in (None, 0)] == [2, 0]


def test_an_unknown_device_lists_the_known_ones(machine):
    with pytest.raises(neuralpom.InputError, match="1: Radeon 780M"):
        adapters.choose_adapter("9")


@pytest.mark.parametrize(
    "families, expected",
    [
        ([(0b111, 64), (0b100, 64), (0b110, 64)], 2),
        ([(0b111, 64), (0b110, 0)], 0),
        ([(0b001, 64), (0b111, 64), (0b111, 64)], 1),
    ],
)
def test_a_timed_queue_for_compute_alone_is_preferred(device, monkeypatch, families, expected):
    """Flags are transfer, compute and graphics; then come the bits of the queue's clock."""
    found = [SimpleNamespace(queueFlags=flags, timestampValidBits=bits) for flags, bits in families]
    monkeypatch.setattr(vk, "vkGetPhysicalDeviceQueueFamilyProperties", lambda handle: found)

    assert choose_queue_family(device.adapter) == expected


def test_bench_times_training_and_inference(monkeypatch):
    monkeypatch.setattr(kernels, "TUNED", (kernels.Shape(8, 4, 8),))
    monkeypatch.setattr(kernels, "LARGE_GRID", ())

    figures = neuralpom.bench(batch_sizes=[100], seconds=0.01)

    (step,), (inference,) = figures["training"], figures["inference"]
    assert step["million_samples_per_second"] == pytest.approx(100 / step["step_microseconds"])
    # 12 inputs, two layers of 8 and 13 outputs make 264 multiply-adds.
    assert inference["tflops"] == pytest.approx(528e-6 * inference["million_samples_per_second"])
