"""The periodic update of stored pseudo-labels."""

import math
from collections.abc import Container, Sequence
from typing import TypedDict

import numpy as np
import torch
from ignite.engine import Engine, Events
from monai.inferers import Inferer
from monai.networks import eval_mode
from torch import Tensor, nn

from monai_ssl import distributed
from monai_ssl.data.pseudo_labels import PseudoLabelStore
from monai_ssl.engines.progress import get_step_interval, has_crossed_interval
from monai_ssl.inferers import SampleInferer
from monai_ssl.transforms.postprocessing import compute_argmax, keep_largest_components_

ACCEPTED_FRACTION_METRIC = "pseudo_labels/admitted"


class _UpdateState(TypedDict):
    update_count: int
    rejected_cases: list[int]
    versions: dict[int, int]


def _compute_disagreement(teacher_probabilities: Tensor, student_probabilities: Tensor) -> float:
    # Dividing by the foreground fraction lets one threshold serve large and small structures.
    foreground_fraction = 1 - (teacher_probabilities[:, 0].mean() + student_probabilities[:, 0].mean()) / 2
    squared_error = (teacher_probabilities - student_probabilities).square().mean()
    return float(squared_error / foreground_fraction.clamp_min(1e-3))


class PseudoLabelUpdate:
    """At intervals, a teacher labels the unlabeled cases, and the labels are stored. It attaches to any Ignite engine.

    Args:
        store: Receives the labels.
        images: One array (N, C, *spatial) per unlabeled case.
        teacher: The network that labels.
        student: If given, a case is accepted only where it agrees with the teacher.
        inferer: Maps a case to probabilities. The default takes each sample whole.
        start: The fraction of the run at which the first update happens.
        interval: The fraction of the run between updates.
        threshold: The largest accepted mean squared error between teacher and student, over the foreground fraction.
        momentum: A new label is `momentum * stored + (1 - momentum) * new`.
        batch: The unlabeled batch size. If given, an update labels no more samples than training draws before the next.
        skip: The indices of cases that are never labeled.
        keep_largest: Set all but the largest component of each class to background.
        connected: With `keep_largest`, the classes form one object.
        patch: The training patch size. With `batch`, the limit counts pixels and not samples.

    Attributes:
        rejected_cases: The indices of the cases that were tried and never accepted.
    """

    def __init__(
        self,
        store: PseudoLabelStore,
        images: Sequence[np.ndarray | Tensor],
        teacher: nn.Module,
        student: nn.Module | None = None,
        inferer: Inferer | None = None,
        start: float = 0.5,
        interval: float = 0.05,
        threshold: float = 0.02,
        momentum: float = 0.5,
        batch: int | None = None,
        skip: Container[int] = (),
        keep_largest: bool = False,
        connected: bool = False,
        patch: Sequence[int] | None = None,
    ) -> None:
        self.store = store
        self.images = images
        self.teacher = teacher
        self.student = student
        self.inferer = inferer
        self.start = start
        self.interval = interval
        self.threshold = threshold
        self.momentum = momentum
        self.batch = batch
        self.skip = skip
        self.keep_largest = keep_largest
        self.connected = connected
        self.patch = patch
        self.update_count = 0
        self.rejected_cases: set[int] = set()

    def attach(self, engine: Engine) -> None:
        """Register with `engine`."""
        engine.add_event_handler(Events.ITERATION_COMPLETED, self)

    def __call__(self, engine: Engine) -> None:
        """Update the labels if the last step of `engine` reached an interval, unless the run is nearly over."""
        progress = get_step_interval(engine)[1]
        is_due = has_crossed_interval(engine, self.interval, self.start) and progress < 1 - self.interval / 2
        if not (is_due and len(self.images)):
            return
        max_samples = math.inf
        if self.batch:
            max_samples = self.batch * distributed.get_world_size() * engine.state.iteration / progress * self.interval
        engine.state.metrics[ACCEPTED_FRACTION_METRIC] = self.update_labels(self._select_cases(max_samples))

    def _select_cases(self, max_samples: float) -> list[int]:
        indices = []
        for index in np.random.default_rng(0).permutation(len(self.images)).tolist():
            if index in self.skip:
                continue
            indices.append(index)
            image = self.images[index]
            patches_per_sample = math.prod(image.shape[2:]) / math.prod(self.patch) if self.patch else 1
            max_samples -= len(image) * patches_per_sample
            if max_samples <= 0:
                break
        return indices

    def _predict_probabilities(self, network: nn.Module, image: Tensor) -> Tensor:
        inferer = self.inferer or SampleInferer(image.shape[2:])
        with eval_mode(network):
            return inferer(image[None], network)[0].float().cpu()

    def _label_case(self, index: int) -> bool:
        """Return whether the case at `index` is accepted, after storing its new label if so."""
        image = torch.tensor(np.asarray(self.images[index]))
        label = self._predict_probabilities(self.teacher, image)
        if self.student is not None:
            student_probabilities = self._predict_probabilities(self.student, image)
            if _compute_disagreement(label, student_probabilities) > self.threshold:
                return False
        if self.keep_largest:
            mask = compute_argmax(label.transpose(0, 1))
            kept_mask = keep_largest_components_(mask.squeeze(0).numpy().copy(), self.connected)
            is_spurious = mask != torch.from_numpy(kept_mask)
            label *= ~is_spurious.unsqueeze(1)
            label[:, 0] += is_spurious
        if index in self.store:
            label.lerp_(self.store[index], self.momentum)
        self.store.write(index, self.update_count, label)
        return True

    def update_labels(self, indices: Sequence[int]) -> float:
        """Return the accepted fraction, after labeling the cases at `indices`, shared among the ranks."""
        self.update_count += 1
        accepted = distributed.all_gather(
            [index for index in distributed.get_shard(indices) if self._label_case(index)]
        )
        self.store.commit(dict.fromkeys(accepted, self.update_count))
        self.rejected_cases = (self.rejected_cases | set(indices)) - set(self.store.versions)
        if distributed.get_rank() == 0:
            self.store.prune()
        distributed.all_gather([])  # A barrier: no rank writes its next labels while the first is still deleting.
        return len(accepted) / len(indices)

    def state_dict(self) -> _UpdateState:
        """Return the state for a checkpoint."""
        return _UpdateState(
            update_count=self.update_count, rejected_cases=sorted(self.rejected_cases), versions=self.store.versions
        )

    def load_state_dict(self, state: _UpdateState) -> None:
        """Restore `state`."""
        self.update_count = state["update_count"]
        self.rejected_cases = set(state["rejected_cases"])
        self.store.versions = self.store.checkpoint_versions = dict(state["versions"])
