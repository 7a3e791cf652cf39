import pytest
import torch
from torch import nn

from monai_ssl.optim.schedules import set_learning_rates


@pytest.mark.parametrize(
    "schedule, progress, factor",
    [
        ("constant", 0.7, 1),
        ("poly", 0, 1),
        ("poly", 0.5, 0.5359),
        ("linear", 0, 0.02),
        ("linear", 0.024, 0.5),
        ("linear", 0.05, 1),
        ("linear", 0.525, 0.5),
        ("linear", 1, 0),
    ],
)
def test_each_group_gets_its_peak_times_the_schedule(schedule, progress, factor):
    optimizer = torch.optim.SGD([{"params": [nn.Parameter(torch.zeros(1))], "peak": peak} for peak in (1, 0.1)])
    set_learning_rates(optimizer, schedule, progress)
    assert [group["lr"] for group in optimizer.param_groups] == pytest.approx([factor, 0.1 * factor], abs=1e-4)
