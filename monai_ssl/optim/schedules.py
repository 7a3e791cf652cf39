"""Learning rate schedules, as functions of the run's progress."""

from collections.abc import Callable

import torch

WARM_UP_FRACTION = 0.05


def _get_linear_factor(progress: float) -> float:
    return min((progress + 0.001) / WARM_UP_FRACTION, (1 - progress) / (1 - WARM_UP_FRACTION), 1.0)


SCHEDULES: dict[str, Callable[[float], float]] = {
    "constant": lambda progress: 1.0,
    "poly": lambda progress: (1 - progress) ** 0.9,
    "linear": _get_linear_factor,
}


def set_learning_rates(optimizer: torch.optim.Optimizer, schedule: str, progress: float) -> None:
    """Set each parameter group's learning rate.

    Args:
        optimizer: An optimizer whose groups hold their peak learning rate under `peak`.
        schedule: A key of `SCHEDULES`.
        progress: The completed fraction of the run.
    """
    for group in optimizer.param_groups:
        group["lr"] = group["peak"] * SCHEDULES[schedule](progress)
