"""One submission: commands that run in order, timed by the GPU's own clock."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cache
from types import TracebackType
from typing import TYPE_CHECKING, Any, Self

from neuralpom.gpu.binding import vk
from neuralpom.gpu.kernels import BoundKernel
from neuralpom.gpu.memory import Buffer

if TYPE_CHECKING:
    from neuralpom.gpu.device import Device

MAX_WORKGROUPS = 65535
"""On one axis of a dispatch."""

_FOREVER = 2**64 - 1
_COMPUTE, _COMPUTE_STAGE = 1, 0x20  # The bind point and the shader stage.


def flat_dispatch(n_workgroups: int) -> tuple[int, int]:
    """Any number of workgroups as the two axes that shaders/flat_dispatch.glsl unfolds."""
    n_rows = -(-n_workgroups // MAX_WORKGROUPS)
    return -(-n_workgroups // n_rows), n_rows


class Recorder:
    """The Vulkan objects behind a submission, which the device reuses."""

    def __init__(self, device: Device) -> None:
        pool_info = vk.VkCommandPoolCreateInfo(queueFamilyIndex=device.queue_family)
        self.pool = device.create(self, vk.vkCreateCommandPool, vk.vkDestroyCommandPool, pool_info)
        self.buffers = vk.vkAllocateCommandBuffers(
            device.handle,
            vk.VkCommandBufferAllocateInfo(commandPool=self.pool, commandBufferCount=1),
        )
        self.fence = device.create(
            self, vk.vkCreateFence, vk.vkDestroyFence, vk.VkFenceCreateInfo()
        )
        query_info = vk.VkQueryPoolCreateInfo(queryType=vk.VK_QUERY_TYPE_TIMESTAMP, queryCount=2)
        self.clock = device.create(self, vk.vkCreateQueryPool, vk.vkDestroyQueryPool, query_info)


@cache
def _barrier(*, to_host: bool) -> tuple[Any, ...]:
    """vkCmdPipelineBarrier's arguments, after the command buffer."""
    stages = vk.VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT | vk.VK_PIPELINE_STAGE_TRANSFER_BIT
    writes = vk.VK_ACCESS_SHADER_WRITE_BIT | vk.VK_ACCESS_TRANSFER_WRITE_BIT
    reads = (
        vk.VK_ACCESS_SHADER_READ_BIT
        | vk.VK_ACCESS_UNIFORM_READ_BIT
        | vk.VK_ACCESS_TRANSFER_READ_BIT
    )
    access = vk.VK_ACCESS_HOST_READ_BIT if to_host else reads | writes
    barrier = vk.ffi.new(
        "VkMemoryBarrier *", [vk.VK_STRUCTURE_TYPE_MEMORY_BARRIER, vk.ffi.NULL, writes, access]
    )
    target = vk.VK_PIPELINE_STAGE_HOST_BIT if to_host else stages
    return stages, target, 0, 1, barrier, 0, vk.ffi.NULL, 0, vk.ffi.NULL


class Commands:
    """Records work, each command seeing the results of all before it, in any submission.

    As a context manager it submits and waits on exit. Recording calls the loader directly: the
    binding's wrappers take longer than a small training step.
    """

    def __init__(self, device: Device, recorder: Recorder) -> None:
        self._device, self._recorder = device, recorder
        self._in_use: set[object] = set()
        self._barrier = _barrier(to_host=False)
        self.handle = recorder.buffers[0]
        self.seconds = 0.0
        """GPU time, once `wait` has returned."""
        vk.vkResetCommandPool(device.handle, recorder.pool, 0)
        once = vk.VK_COMMAND_BUFFER_USAGE_ONE_TIME_SUBMIT_BIT
        vk.vkBeginCommandBuffer(self.handle, vk.VkCommandBufferBeginInfo(flags=once))
        vk.lib.vkCmdResetQueryPool(self.handle, recorder.clock, 0, 2)
        self._timestamp(0)

    def dispatch(self, bound: BoundKernel, groups: int | tuple[int, ...], **push: float) -> None:
        """Run up to 65,535 workgroups an axis. Name every push constant; others are ignored."""
        self.dispatch_with(bound, groups, push)

    def dispatch_with(
        self, bound: BoundKernel, groups: int | tuple[int, ...], push: Mapping[str, float]
    ) -> None:
        """The same without keywords, which take as long to pass as a dispatch does to record."""
        lib, handle, kernel = vk.lib, self.handle, bound.kernel
        self._in_use.add(bound)
        lib.vkCmdBindPipeline(handle, _COMPUTE, kernel.pipeline)
        lib.vkCmdBindDescriptorSets(
            handle, _COMPUTE, kernel.layout, 0, 1, bound.sets, 0, vk.ffi.NULL
        )
        if names := kernel.interface.push_names:
            data = kernel.interface.push_layout.pack(*[push[name] for name in names])
            lib.vkCmdPushConstants(handle, kernel.layout, _COMPUTE_STAGE, 0, len(data), data)
        x, y, z = (groups, 1, 1) if isinstance(groups, int) else (*groups, 1, 1)[:3]
        lib.vkCmdDispatch(handle, x, y, z)
        self.barrier()

    def copy(
        self,
        source: Buffer,
        target: Buffer,
        n_bytes: int,
        *,
        source_offset: int = 0,
        target_offset: int = 0,
    ) -> None:
        self._in_use |= {source, target}
        region = vk.ffi.new("VkBufferCopy *", [source_offset, target_offset, n_bytes])
        vk.lib.vkCmdCopyBuffer(self.handle, source.handle, target.handle, 1, region)
        self.barrier()

    def clear(self, buffer: Buffer) -> None:
        self._in_use.add(buffer)
        vk.lib.vkCmdFillBuffer(self.handle, buffer.handle, 0, buffer.n_bytes, 0)
        self.barrier()

    def barrier(self) -> None:
        vk.lib.vkCmdPipelineBarrier(self.handle, *self._barrier)

    def submit(self) -> Self:
        """Start the work and return at once, so that the next submission can be recorded."""
        self._timestamp(1)
        vk.lib.vkCmdPipelineBarrier(self.handle, *_barrier(to_host=True))
        info = vk.VkSubmitInfo(commandBufferCount=1, pCommandBuffers=self._recorder.buffers)
        with self._device.errors():
            vk.vkEndCommandBuffer(self.handle)
            vk.vkQueueSubmit(self._device.queue, 1, [info], self._recorder.fence)
        self._device.in_flight.append(self)
        return self

    def wait(self) -> float:
        """Wait for the submitted work, and return the seconds that the GPU spent on it."""
        device, recorder = self._device, self._recorder
        if self in device.in_flight:
            for earlier in device.in_flight[: device.in_flight.index(self)]:
                earlier.wait()
            ticks = vk.ffi.new("uint64_t[2]")
            flags = vk.VK_QUERY_RESULT_64_BIT | vk.VK_QUERY_RESULT_WAIT_BIT
            with device.errors():
                vk.vkWaitForFences(device.handle, 1, [recorder.fence], vk.VK_TRUE, _FOREVER)
                vk.vkGetQueryPoolResults(device.handle, recorder.clock, 0, 2, 16, ticks, 8, flags)
            self.seconds = max(ticks[1] - ticks[0], 0) * device.adapter.timestamp_seconds
            device.in_flight.remove(self)
            self._in_use.clear()
            vk.vkResetFences(device.handle, 1, [recorder.fence])
            device.idle_recorders.append(recorder)
        return self.seconds

    def _timestamp(self, query: int) -> None:
        stage = vk.VK_PIPELINE_STAGE_BOTTOM_OF_PIPE_BIT
        vk.lib.vkCmdWriteTimestamp(self.handle, stage, self._recorder.clock, query)

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, kind: type | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        if error is None:
            self.submit().wait()
