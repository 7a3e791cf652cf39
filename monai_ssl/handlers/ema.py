"""The mean teacher's update."""

from ignite.engine import Engine, Events
from torch import Tensor, nn
from torch.optim.swa_utils import get_ema_multi_avg_fn

from monai_ssl.engines.progress import get_step_interval

MAX_UPDATE_RATE = 0.1


class _AveragedTensors:
    """Lists a network's floating-point state without a traversal at each step, which would stall a GPU."""

    def __init__(self, network: nn.Module) -> None:
        self.parameters = list(network.parameters())
        # A buffer can be replaced, so its module is kept and not the tensor.
        self.buffer_modules = [module for module in network.modules() if list(module.buffers(recurse=False))]

    def get_tensors(self) -> list[Tensor]:
        buffers = [buffer for module in self.buffer_modules for buffer in module.buffers(recurse=False)]
        return [tensor for tensor in (*self.parameters, *buffers) if tensor.is_floating_point()]


class EmaTeacher:
    """After each step, moves the teacher's weights and BatchNorm statistics toward the student's.

    Args:
        student: The network in training.
        teacher: A copy of it.
        horizon: The fraction of the run that the average spans, but at least ten steps. So 1/300 in a run of 30,000
            steps is the usual decay of `min(0.99, 1 - 1/step)`.
    """

    def __init__(self, student: nn.Module, teacher: nn.Module, horizon: float = 0.05) -> None:
        self.student = _AveragedTensors(student)
        self.teacher = _AveragedTensors(teacher)
        self.horizon = horizon

    def attach(self, engine: Engine) -> None:
        """Register with `engine`."""
        engine.add_event_handler(Events.ITERATION_COMPLETED, self)

    def __call__(self, engine: Engine) -> None:
        """Update the teacher after a step of `engine`."""
        before, after = get_step_interval(engine)
        rate = max(min((after - before) / self.horizon, MAX_UPDATE_RATE), 1 / engine.state.iteration)
        get_ema_multi_avg_fn(1 - rate)(self.teacher.get_tensors(), self.student.get_tensors(), None)
