"""torch.distributed operations that also work in a single process without a launcher."""

import os
from collections.abc import Sequence
from typing import Any

import torch
import torch.distributed as dist


def init_process_group(device: torch.device) -> None:
    """Select `device`, and join the process group if torchrun started this process."""
    if device.type == "cuda" and device.index is not None:
        torch.cuda.set_device(device)
    if int(os.environ.get("WORLD_SIZE", 1)) > 1 and not dist.is_initialized():
        # Progress is reduced on the CPU, so that no step waits for the GPU.
        dist.init_process_group("cpu:gloo,cuda:nccl" if device.type == "cuda" else "gloo")


def destroy_process_group() -> None:
    """Leave the process group, if there is one."""
    if dist.is_initialized():
        dist.destroy_process_group()


def get_rank() -> int:
    """Return this process's rank."""
    return dist.get_rank() if dist.is_initialized() else 0


def get_world_size() -> int:
    """Return the number of processes."""
    return dist.get_world_size() if dist.is_initialized() else 1


def get_shard[T](items: Sequence[T]) -> Sequence[T]:
    """Return this rank's part of `items`."""
    return items[get_rank() :: get_world_size()]


def all_gather[T](items: Sequence[T]) -> list[T]:
    """Return the `items` of all ranks, in rank order. It blocks until every rank has called it."""
    if get_world_size() == 1:
        return list(items)
    shards: list[Any] = [None] * get_world_size()
    dist.all_gather_object(shards, list(items))
    return [item for shard in shards for item in shard]


def all_reduce_max(value: float) -> float:
    """Return the maximum of `value` over all ranks."""
    if get_world_size() == 1:
        return value
    tensor = torch.tensor(value, dtype=torch.float64)
    dist.all_reduce(tensor, dist.ReduceOp.MAX)
    return float(tensor)


@torch.no_grad()
def all_reduce_mean_(tensors: Sequence[torch.Tensor]) -> None:
    """Replace each of `tensors` by its mean over all ranks, in one exchange."""
    flat = torch.cat([tensor.flatten() for tensor in tensors])
    dist.all_reduce(flat)
    means = flat.div_(get_world_size()).split([tensor.numel() for tensor in tensors])
    for tensor, mean in zip(tensors, means, strict=True):
        tensor.copy_(mean.view(tensor.shape))
