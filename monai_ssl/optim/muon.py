"""Muon (Jordan et al., 2024) for convolutions, in fp32.

The implementations of torch and timm iterate in bf16 on the whole matrix, which is slower on a CPU.
"""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor

NEWTON_SCHULZ_COEFFICIENTS = (3.4445, -4.7750, 2.0315)
NEWTON_SCHULZ_STEPS = 4
MAX_BLOCK_ROWS = 128  # A wider layer is orthogonalized in blocks, since the cost grows with the cube of the rows.
ADAMW_UPDATE_RMS = 0.2  # Matching it lets one learning rate serve both optimizers.


def is_wide_matrix(parameter: Tensor) -> bool:
    """Return whether `parameter` has at least 16 rows and columns, unlike biases, depthwise filters and small heads."""
    return parameter.ndim > 1 and min(len(parameter), parameter[0].numel()) >= 16


def orthogonalize(matrices: Tensor) -> Tensor:
    """Return the batch `matrices` with the same singular vectors, and all but the smallest singular values near 1."""
    if matrices.shape[1] > matrices.shape[2]:
        return orthogonalize(matrices.mT).mT
    linear, cubic, quintic = NEWTON_SCHULZ_COEFFICIENTS
    # The iteration runs on the small Gram matrix, so that the wide matrix is multiplied only twice.
    gram = matrices @ matrices.mT
    norm = torch.linalg.matrix_norm(gram, keepdim=True).clamp_min(1e-30)
    gram = gram / norm
    whitener = None
    for remaining_steps in reversed(range(NEWTON_SCHULZ_STEPS)):
        factor = torch.baddbmm(gram, gram, gram, beta=cubic, alpha=quintic)
        factor.diagonal(dim1=1, dim2=2).add_(linear)
        whitener = factor / norm.sqrt() if whitener is None else factor @ whitener
        if remaining_steps:
            gram = factor @ gram @ factor
    assert whitener is not None
    return whitener @ matrices


class Muon(torch.optim.Optimizer):
    """Nesterov momentum that orthogonalizes each layer's update.

    Args:
        params: Parameters with at least two dimensions, or groups of them.
        lr: The learning rate, on the scale of AdamW's.
        weight_decay: Decoupled weight decay.
        momentum: The decay of the gradient's moving average.
    """

    def __init__(self, params: Iterable[Any], lr: float, weight_decay: float = 0.0, momentum: float = 0.93) -> None:
        super().__init__(params, {"lr": lr, "weight_decay": weight_decay, "momentum": momentum})

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        """Update the parameters that have a gradient."""
        for group in self.param_groups:
            for parameter in group["params"]:
                if parameter.grad is None:
                    continue
                state = self.state[parameter]
                if not state:
                    state["average"] = torch.zeros_like(parameter)
                state["average"].lerp_(parameter.grad, 1 - group["momentum"])
                # The weights are stored channels-last, so in that order the reshape copies nothing.
                lookahead = parameter.grad.lerp(state["average"], group["momentum"]).movedim(1, -1)
                row_count = len(parameter) if len(parameter) % MAX_BLOCK_ROWS else MAX_BLOCK_ROWS
                update = orthogonalize(lookahead.reshape(-1, row_count, parameter[0].numel()))
                step_size = group["lr"] * ADAMW_UPDATE_RMS * max(update.shape[1:]) ** 0.5
                parameter.mul_(1 - group["lr"] * group["weight_decay"])
                parameter.movedim(1, -1).sub_(update.reshape(lookahead.shape), alpha=step_size)
