"""The base classes of the methods."""

import copy
import math
from collections.abc import Mapping
from typing import Literal, Self

import torch
from pydantic import JsonValue
from torch import Tensor, nn

from monai_ssl.config.plan import Plan
from monai_ssl.config.sections import NetworkConfig
from monai_ssl.data.sampler import Batch, PatchBatchSampler
from monai_ssl.engines.interface import MethodInterface
from monai_ssl.errors import create_choice_error
from monai_ssl.handlers.ema import EmaTeacher
from monai_ssl.hardware import to_channels_last
from monai_ssl.losses import LossTerms
from monai_ssl.networks.base import Outputs, average_heads

RAMP_STAGES = 200

InferenceNetwork = Literal["student", "teacher"]
PseudoLabelSettings = Mapping[str, JsonValue]


def forward_jointly(network: nn.Module, *batches: Tensor) -> list[Outputs]:
    """Return the outputs for each of `batches` from one pass of `network`, so that they share BatchNorm statistics."""
    outputs = network(to_channels_last(torch.cat(batches)))
    sizes = [len(batch) for batch in batches]
    if isinstance(outputs, Tensor):
        return list(outputs.split(sizes))
    return [list(heads) for heads in zip(*(head.split(sizes) for head in outputs), strict=True)]


def compute_gaussian_ramp(progress: float) -> float:
    """Return `exp(-5 (1 - progress)^2)`."""
    return math.exp(-5 * (1 - progress) ** 2)


class Method(MethodInterface):
    """Trains a network on the labeled images. A subclass adds its unsupervised terms by overriding `losses`.

    Args:
        network: The segmentation network.
        plan: The run's plan.
        weight: The largest weight of the unsupervised terms.

    Attributes:
        start: The fraction of the run before `losses` is first called. The plan's `warm_up` can extend it.
        ramps_up: Whether the weight follows a Gaussian ramp, or is constant.
    """

    start = 0.0
    ramps_up = True

    def __init__(self, network: nn.Module, plan: Plan, weight: float = 0.1) -> None:
        super().__init__(network, plan, weight)

    @classmethod
    def adjust_plan(cls, plan: Plan, has_unlabeled: bool) -> Plan:
        """Return the recipe's plan as this method needs it. The user's settings are applied afterwards.

        Args:
            plan: The recipe's plan.
            has_unlabeled: Whether the dataset has unlabeled cases.
        """
        return plan

    @classmethod
    def get_peer_config(cls, plan: Plan) -> NetworkConfig | None:
        """Return the network of `plan` that the constructor takes as `peer`, if it takes one."""
        return None

    def create_handlers(self, sampler: PatchBatchSampler, pseudo_labels: PseudoLabelSettings) -> list[object]:
        """Return the Ignite handlers that this method needs.

        Args:
            sampler: The cache and the pseudo-label store.
            pseudo_labels: The config's values under `pseudo_labels`.
        """
        return []

    def get_unlabeled_weight(self, progress: float) -> float:
        """Return `weight`, times the Gaussian ramp at `progress` if the method `ramps_up`."""
        if not self.ramps_up:
            return self.weight
        return self.weight * compute_gaussian_ramp(math.floor(RAMP_STAGES * progress) / RAMP_STAGES)

    def predict(self, batch: Batch, *views: Tensor, network: nn.Module | None = None) -> tuple[Tensor, list[Tensor]]:
        """Run one forward pass over the labeled images and further views.

        Args:
            batch: The step's data.
            *views: Further batches of images.
            network: The network to run. The default is the first student.

        Returns:
            The supervised loss, and the logits of the labeled images followed by those of each view.
        """
        images, targets = batch.labeled
        outputs = forward_jointly(self.network if network is None else network, images, *views)
        return self.loss(outputs[0], targets), [average_heads(output) for output in outputs]

    def compute_labeled_losses(self, batch: Batch) -> LossTerms:
        """Return the loss terms of a step that uses only the labeled images of `batch`."""
        losses = [self.predict(batch, network=student)[0] for student in self.students]
        return LossTerms({"supervised": torch.stack(losses).sum()})

    def losses(self, batch: Batch, progress: float) -> LossTerms | dict[str, Tensor]:
        """Compute the loss terms of a step that uses unlabeled images.

        Args:
            batch: The step's data.
            progress: The completed fraction of the run.

        Returns:
            The terms. A plain dictionary is a shorthand, in which the unsupervised names start with `unlabeled`.
        """
        return self.compute_labeled_losses(batch)

    def uses_unlabeled(self, batch: Batch, progress: float) -> bool:
        """Return whether the step with `batch` at `progress` uses unlabeled images."""
        return batch.has_unlabeled and self.weight > 0 and progress >= max(self.start, self.plan.warm_up)

    def forward(self, batch: Batch, progress: float) -> LossTerms:
        """Return the loss terms of `batch` at `progress`."""
        if not self.uses_unlabeled(batch, progress):
            return self.compute_labeled_losses(batch)
        terms = self.losses(batch, progress)
        return terms if isinstance(terms, LossTerms) else LossTerms.from_dict(terms)


class Supervised(Method):
    """The baseline, which uses labeled images only.

    Args:
        network: The segmentation network.
        plan: The run's plan.
    """

    def __init__(self, network: nn.Module, plan: Plan) -> None:
        super().__init__(network, plan, weight=0.0)


class TeacherMethod(Method):
    """A method with a `teacher`: an exponential moving average of the student.

    Args:
        network: The student.
        plan: The run's plan.
        weight: The largest weight of the unsupervised terms.
        ship: The network that is used for inference.
    """

    def __init__(self, network: nn.Module, plan: Plan, weight: float = 0.1, ship: InferenceNetwork = "student") -> None:
        super().__init__(network, plan, weight)
        if ship not in ("student", "teacher"):
            raise create_choice_error("network to ship", ship, ("student", "teacher"))
        self.teacher = copy.deepcopy(network).requires_grad_(False)
        self.ship = ship

    @property
    def labeling_network(self) -> nn.Module:
        """The teacher."""
        return self.teacher

    @property
    def inference_network(self) -> nn.Module:
        """The network that `ship` names."""
        return self.teacher if self.ship == "teacher" else self.network

    def create_handlers(self, sampler: PatchBatchSampler, pseudo_labels: PseudoLabelSettings) -> list[object]:
        """Return the teacher's update."""
        return [EmaTeacher(self.network, self.teacher, self.plan.ema_horizon)]

    def train(self, mode: bool = True) -> Self:
        """Return the method in training `mode`. The teacher follows only if the plan says so."""
        super().train(mode)
        self.teacher.train(mode and self.plan.teacher_in_train_mode)
        return self

    @torch.no_grad()
    def predict_teacher_probabilities(self, images: Tensor) -> Tensor:
        """Return the teacher's probabilities for `images`."""
        return average_heads(self.teacher(to_channels_last(images))).softmax(1)
