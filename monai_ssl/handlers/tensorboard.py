"""Scalars and images for TensorBoard."""

from collections import defaultdict
from typing import TypedDict

import torch
from ignite.engine import Events
from torch import Tensor
from torch.utils.tensorboard import SummaryWriter

from monai_ssl import distributed
from monai_ssl.engines.progress import has_crossed_interval
from monai_ssl.engines.trainer import SemiSupervisedTrainer
from monai_ssl.handlers.previews import render_batch, render_pseudo_labels
from monai_ssl.handlers.pseudo_labels import ACCEPTED_FRACTION_METRIC

SCALAR_INTERVAL = 0.01
IMAGE_INTERVAL = 0.125
PREVIEW_CASE_COUNT = 4

Curves = dict[str, list[tuple[int, float]]]


class _TensorBoardState(TypedDict):
    curves: Curves
    preview_cases: list[int]


class TensorBoardHandler:
    """Writes 100 points of each training curve, whatever other handlers put in `state.metrics`, and previews.

    Attributes:
        curves: The (step, value) pairs of each scalar, for the report.
    """

    def __init__(self) -> None:
        self.curves: Curves = {}
        self.preview_cases: list[int] = []
        self.writer: SummaryWriter | None = None
        self._losses: dict[str, list[Tensor]] = defaultdict(list)
        self._image_count = 0
        self._interval_start_seconds = 0.0

    def attach(self, trainer: SemiSupervisedTrainer) -> None:
        """Register with `trainer` on the first rank."""
        if distributed.get_rank() == 0:
            trainer.add_event_handler(Events.ITERATION_STARTED, self._open_writer)
            trainer.add_event_handler(Events.ITERATION_COMPLETED, self._log_step)

    def _open_writer(self, trainer: SemiSupervisedTrainer) -> None:
        if self.writer is None:
            # The points after the checkpoint are about to be written again.
            purge_step = trainer.tracker.step + 1
            self.writer = SummaryWriter(str(trainer.run_directory.tensorboard), purge_step=purge_step, flush_secs=10)
            self._interval_start_seconds = trainer.tracker.seconds
            trainer.exit_stack.callback(setattr, self, "writer", None)
            trainer.exit_stack.callback(self.writer.close)

    def _summarize_interval(self, trainer: SemiSupervisedTrainer) -> dict[str, float]:
        scalars = {f"loss/{name}": torch.stack(values).mean().item() for name, values in self._losses.items()}
        seconds = max(trainer.tracker.seconds - self._interval_start_seconds, 1e-6)
        scalars["train/unlabeled_weight"] = trainer.state.output["unlabeled_weight"]
        scalars["train/learning_rate"] = trainer.optimizer.param_groups[0]["lr"]
        scalars["train/images_per_second"] = self._image_count / seconds
        self._losses.clear()
        self._image_count = 0
        self._interval_start_seconds = trainer.tracker.seconds
        return scalars

    def _log_step(self, trainer: SemiSupervisedTrainer) -> None:
        assert self.writer
        output = trainer.state.output
        step = trainer.tracker.step
        for name, loss in {"total": output["loss"], **output["losses"]}.items():
            self._losses[name].append(loss)
        self._image_count += trainer.state.batch.image_count * distributed.get_world_size()
        scalars = dict(trainer.state.metrics)
        if ACCEPTED_FRACTION_METRIC in scalars and trainer.sampler.store:
            self.preview_cases = self.preview_cases or list(trainer.sampler.store.versions)[:PREVIEW_CASE_COUNT]
            self.writer.add_image(
                "pseudo_labels/updates", render_pseudo_labels(trainer.sampler, self.preview_cases), step
            )
        if has_crossed_interval(trainer, SCALAR_INTERVAL):
            scalars |= self._summarize_interval(trainer)
        if has_crossed_interval(trainer, IMAGE_INTERVAL):
            self.writer.add_image(
                "train/image_label_prediction", render_batch(trainer.state.batch, trainer.method), step
            )
        for name, value in scalars.items():
            self.writer.add_scalar(name, value, step)
            self.curves.setdefault(name, []).append((step, float(value)))

    def state_dict(self) -> _TensorBoardState:
        """Return the state for a checkpoint."""
        return _TensorBoardState(curves=self.curves, preview_cases=self.preview_cases)

    def load_state_dict(self, state: _TensorBoardState) -> None:
        """Restore `state`."""
        self.curves = state["curves"]
        self.preview_cases = state["preview_cases"]
