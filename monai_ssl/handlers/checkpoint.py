"""Saves and restores the training state."""

import io
import json
import os
import signal
import threading
import time
import zipfile
from collections.abc import Mapping
from pathlib import Path
from types import FrameType

import torch
from ignite.engine import Events
from torch.nn.utils import get_total_norm

from data_prep.errors import InputError
from data_prep.io.atomic import write_atomically
from monai_ssl import distributed
from monai_ssl.config.migration import FORMAT_VERSION, migrate_checkpoint
from monai_ssl.engines.trainer import SemiSupervisedTrainer

SAVE_INTERVAL_SECONDS = 60
FINITE_CHECK_INTERVAL_STEPS = 50
MAX_LISTED_CHANGES = 3
# In order of priority, since the ranks agree on the maximum.
CONTINUE, SAVE, STOP = range(3)


class TrainingInterrupted(KeyboardInterrupt):
    """Training received a signal to stop, and has saved its state."""


def save_atomically(content: object, path: Path) -> None:
    """Write `content` to `path` with `torch.save`, so that a crash leaves the previous file intact."""
    # Through memory, since torch reports a full disk as an unrelated RuntimeError.
    buffer = io.BytesIO()
    torch.save(content, buffer)
    with write_atomically(path) as temporary_path, temporary_path.open("wb") as file:
        file.write(buffer.getbuffer())
        file.flush()
        os.fsync(file.fileno())


def check_weights_finite(trainer: SemiSupervisedTrainer) -> None:
    """Raise `InputError` if the loss of `trainer` has diverged. Checking the loss at each step would stall a GPU."""
    weights = [tensor for tensor in trainer.method.state_dict().values() if tensor.is_floating_point()]
    if not get_total_norm(weights).isfinite():
        raise InputError(
            f"The loss stopped being finite by step {trainer.tracker.step}; the last good checkpoint is kept. "
            "Start a new run with a lower learning rate (--set optimizer.lr=...) or with --precision fp32."
        )


def _list_changes(saved: object, current: object, path: str = "") -> list[str]:
    if not (isinstance(saved, Mapping) and isinstance(current, Mapping)):
        return [] if saved == current else [f"{path} was {json.dumps(saved)} and is now {json.dumps(current)}"]
    changes = []
    for key in {**saved, **current}:
        changes += _list_changes(saved.get(key), current.get(key), f"{path}.{key}" if path else key)
    return changes


def _load_checkpoint(path: Path) -> dict:
    try:
        with zipfile.ZipFile(path) as archive:
            if archive.testzip():  # torch does not verify the checksums that it wrote.
                raise zipfile.BadZipFile
        return torch.load(path, map_location="cpu", weights_only=True)
    except Exception as error:
        raise InputError(f"{path} is damaged. Restore it from a backup, or delete it to start again.") from error


class CheckpointHandler:
    """Saves all training state periodically and on Ctrl-C or SIGTERM, and restores it at the start.

    A checkpoint is rejected if the options, the plan, the data or the number of processes have changed.

    Args:
        interval_steps: The steps between checkpoints. The default is one checkpoint a minute.
    """

    def __init__(self, interval_steps: int | None = None) -> None:
        self.interval_steps = interval_steps
        self.is_stopping = False
        self.saved_time = 0.0
        self.saved_step = 0

    def attach(self, trainer: SemiSupervisedTrainer) -> None:
        """Register with `trainer`."""
        self.trainer = trainer
        trainer.add_event_handler(Events.STARTED, self._start)
        # Before a step, every handler has finished with the previous one.
        trainer.add_event_handler(Events.ITERATION_STARTED, self._save_if_due)
        trainer.add_event_handler(Events.COMPLETED, lambda: None if trainer.tracker.is_done else self._save())

    def _get_settings(self) -> Mapping[str, object]:
        plan = self.trainer.method.plan
        return self.trainer.options.get_resume_settings(plan, distributed.get_world_size())

    def _start(self) -> None:
        if self.trainer.tracker.step == 0 and self.trainer.run_directory.checkpoint.exists():
            self._restore()
        self.is_stopping = False
        self.saved_time = time.monotonic()
        self.saved_step = self.trainer.tracker.step
        if threading.current_thread() is threading.main_thread():
            for signal_number in (signal.SIGINT, signal.SIGTERM):
                previous_handler = signal.signal(signal_number, self._handle_signal)
                self.trainer.exit_stack.callback(signal.signal, signal_number, previous_handler)

    def _handle_signal(self, signal_number: int, frame: FrameType | None) -> None:
        if self.is_stopping and signal_number == signal.SIGINT:
            raise KeyboardInterrupt
        self.is_stopping = True

    def _save_if_due(self) -> None:
        step = self.trainer.tracker.step
        if self.interval_steps:
            is_due = step % self.interval_steps == 0
        else:
            is_due = time.monotonic() - self.saved_time > SAVE_INTERVAL_SECONDS
        action = distributed.all_reduce_max(STOP if self.is_stopping else SAVE if is_due else CONTINUE)
        if action != CONTINUE and step > self.saved_step:
            self._save()
        elif step % FINITE_CHECK_INTERVAL_STEPS == 0:
            check_weights_finite(self.trainer)
        if action == STOP:
            raise TrainingInterrupted(f"Stopped at step {step}, with nothing lost. Continue with --resume.")

    def _save(self) -> None:
        trainer = self.trainer
        check_weights_finite(trainer)
        if distributed.get_rank() == 0:
            checkpoint = {
                "format_version": FORMAT_VERSION,
                "settings": self._get_settings(),
                "data": trainer.sampler.cache.checksums,
                "state": {
                    name: component.state_dict() for name, component in trainer.get_stateful_components().items()
                },
            }
            for partial_checkpoint in trainer.run_directory.private.glob(".*.pt"):
                partial_checkpoint.unlink()
            save_atomically(checkpoint, trainer.run_directory.checkpoint)
        trainer.sampler.store.checkpoint_versions = trainer.sampler.store.versions
        self.saved_time = time.monotonic()
        self.saved_step = trainer.tracker.step

    def _restore(self) -> None:
        trainer = self.trainer
        run = trainer.run_directory
        checkpoint = _load_checkpoint(run.checkpoint)
        if checkpoint.get("format_version", 1) > FORMAT_VERSION:
            raise InputError(f"{run.checkpoint} has a newer format than this monai-ssl reads. Upgrade monai-ssl.")
        checkpoint = migrate_checkpoint(checkpoint, run.read_train_config(), run.read_plan() or trainer.method.plan)
        saved_checksums = checkpoint["data"]
        checksums = trainer.sampler.cache.checksums
        changes = [
            f"{case} differs"
            for case in saved_checksums | checksums
            if saved_checksums.get(case) != checksums.get(case)
        ]
        changes += _list_changes(checkpoint["settings"], self._get_settings())
        if changes:
            description = "; ".join(changes[:MAX_LISTED_CHANGES])
            if len(changes) > MAX_LISTED_CHANGES:
                description += f" and {len(changes) - MAX_LISTED_CHANGES} more"
            raise InputError(f"The run cannot continue: {description}. Undo that, or start a new run.")
        for name, component in trainer.get_stateful_components().items():
            component.load_state_dict(checkpoint["state"][name])
        trainer.state.iteration = trainer.tracker.step
