"""A replacement for the one operator of our networks that ONNX runtimes lack."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.overrides import TorchFunctionMode


def _create_bicubic_matrix(input_size: int, output_size: int) -> Tensor:
    """Return the matrix (output_size, input_size) of antialiased bicubic resizing along one axis."""
    # Integer arithmetic as far as possible, since a runtime may compute the rest in bf16.
    targets = torch.arange(output_size)
    sources = torch.arange(input_size)
    traced_size = targets[-1] + 1
    offsets = (2 * sources + 1) * traced_size - (2 * targets[:, None] + 1) * input_size
    distance = offsets.abs() / (2 * traced_size.clamp_min(input_size))
    inner = distance.clamp_max(1)
    outer = distance.clamp(1, 2)
    weights = (1.5 * inner - 2.5) * inner * inner + 1 - 0.5 * (outer - 1) * (outer - 2) * (outer - 2)
    return weights / weights.sum(1, keepdim=True)


class PortableResize(TorchFunctionMode):
    """A context in which antialiased bicubic resizing, as of position embeddings, is two matrix products."""

    def __torch_function__(
        self, func: Callable, types: object, args: Sequence[Any] = (), kwargs: Mapping[str, Any] | None = None
    ) -> object:
        options = kwargs or {}
        if func is F.interpolate and options["mode"] == "bicubic" and options["antialias"] and options["size"]:
            row_matrix, column_matrix = map(_create_bicubic_matrix, map(int, args[0].shape[2:]), options["size"])
            return row_matrix @ args[0] @ column_matrix.T
        return func(*args, **options)
