"""The compute budget of a run."""

from dataclasses import dataclass

import torch

from monai_ssl.hardware import has_native_bf16

DEFAULT_MINUTES = 15
BF16_SPEED = 2.5
GPU_SPEED = 50.0


def get_device_speed(device: torch.device) -> float:
    """Return the nominal speed of `device`. It is not timed, so that a plan is reproducible."""
    if device.type == "cuda":
        return GPU_SPEED
    return BF16_SPEED if has_native_bf16(device) else 1.0


@dataclass(frozen=True)
class Budget:
    """A length of training on a device. Without `minutes` or `steps`, the planner chooses the steps.

    Attributes:
        speed: The device's speed, relative to two CPU cores without bf16.
        minutes: Wall-clock time.
        steps: Optimizer steps.
    """

    speed: float = 1.0
    minutes: float | None = None
    steps: int | None = None

    @property
    def is_gpu(self) -> bool:
        """Whether the device is a GPU."""
        return self.speed >= GPU_SPEED

    @property
    def reference_seconds(self) -> float:
        """The equivalent time on two CPU cores without bf16."""
        return 60 * self.speed * (self.minutes or DEFAULT_MINUTES)
