"""The device, and the precision and memory layout that are fastest on it."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

import torch
from threadpoolctl import ThreadpoolController
from torch import Tensor, nn

from data_prep.errors import InputError

CONVOLUTIONS = (nn.Conv2d, nn.Conv3d, nn.ConvTranspose2d, nn.ConvTranspose3d)


def pick_device(name: str | torch.device | None = None) -> torch.device:
    """Return the device called `name`. The default is this process's CUDA GPU if there is one, else the CPU."""
    if name is None:
        name = f"cuda:{os.environ.get('LOCAL_RANK', 0)}" if torch.cuda.is_available() else "cpu"
    is_available = {"cpu": True, "cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available()}
    if not is_available.get(str(name).partition(":")[0]):
        raise InputError(f"The device '{name}' is not available here. Omit the option, or use cpu.")
    return torch.device(name)


def has_native_bf16(device: torch.device) -> bool:
    """Return whether `device` computes in bf16 without emulation, which is slower than fp32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and bool(torch.cpu.get_capabilities().get("avx512_bf16"))


def get_device_cache_bytes(device: torch.device) -> int:
    """Return how many bytes of images may stay on `device`. It is 0 on a CPU, where mapped files are as fast."""
    return torch.cuda.mem_get_info(device)[0] // 10 if device.type == "cuda" else 0


def create_autocast(device: torch.device, precision: str = "auto") -> torch.autocast:
    """Return the autocast context for a precision.

    Args:
        device: The device that computes.
        precision: `bf16`, `fp32`, or `auto` for bf16 where it is native.
    """
    enabled = has_native_bf16(device) if precision == "auto" else precision == "bf16"
    return torch.autocast(device.type, torch.bfloat16, enabled=enabled)


def to_channels_last(batch: Tensor) -> Tensor:
    """Return a 2D or 3D `batch` in channels-last memory format."""
    # Unlike `contiguous`, `to` also sets the strides of a one-channel batch, by which convolutions choose a kernel.
    return batch.to(memory_format=torch.channels_last if batch.ndim == 4 else torch.channels_last_3d)


def move_to_device[M: nn.Module](module: M, device: torch.device) -> M:
    """Return `module` on `device`, with channels-last convolution weights."""
    for layer in module.to(device).modules():
        if isinstance(layer, CONVOLUTIONS):
            layer.weight.data = to_channels_last(layer.weight.data)
    return module


@cache
def _get_openmp_controller() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="openmp")


@contextmanager
def use_single_torch_thread() -> Iterator[None]:
    """Limit the calling thread to one torch worker. Idle workers would spin on the cores that OpenVINO needs."""
    torch.get_num_threads()  # A thread's first call into torch would reset the limit.
    with _get_openmp_controller().limit(limits=1):
        yield
