"""What the trainer and the handlers need from a method."""

from torch import nn

from monai_ssl.config.plan import Plan
from monai_ssl.data.sampler import Batch
from monai_ssl.losses import LossTerms, SegmentationLoss


class MethodInterface(nn.Module):
    """Owns the networks, and maps a batch to loss terms. `monai_ssl.methods.Method` implements it.

    Args:
        network: The segmentation network.
        plan: The run's plan.
        weight: The largest weight of the unsupervised terms. With 0, unlabeled images are not used.

    Attributes:
        loss: The recipe's supervised loss.
        discriminator: A network with an optimizer of its own, in adversarial methods.
    """

    discriminator: nn.Module | None

    def __init__(self, network: nn.Module, plan: Plan, weight: float) -> None:
        super().__init__()
        self.network = network
        self.plan = plan
        self.weight = weight
        self.loss = SegmentationLoss(**vars(plan.loss))
        self.register_module("discriminator", None)

    @property
    def students(self) -> list[nn.Module]:
        """The networks that the recipe's optimizer trains."""
        return [self.network]

    @property
    def labeling_network(self) -> nn.Module:
        """The network whose predictions become the targets of unlabeled images."""
        return self.students[-1]

    @property
    def inference_network(self) -> nn.Module:
        """The network that is validated and saved."""
        return self.network

    def get_unlabeled_weight(self, progress: float) -> float:
        """Return the weight of the unsupervised terms at `progress`, the completed fraction of the run."""
        raise NotImplementedError

    def forward(self, batch: Batch, progress: float) -> LossTerms:
        """Return the loss terms of `batch` at `progress`."""
        raise NotImplementedError
