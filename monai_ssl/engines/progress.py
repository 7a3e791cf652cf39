"""The completed fraction of a run, which every schedule reads."""

import math
import time
from typing import TypedDict

from ignite.engine import Engine

from monai_ssl import distributed


class _ProgressState(TypedDict):
    step: int
    progress: float
    previous_progress: float
    seconds: float


class ProgressTracker:
    """Tracks `progress` from 0 to 1. It is the same on every rank.

    Args:
        steps: The budget in steps.
        minutes: A budget in wall-clock time, which takes precedence.
        start_time: The `time.monotonic` from which the minutes count. The default is now.

    Attributes:
        reserved_seconds: The part of a time budget that is kept for the last validation and for writing the run.
    """

    def __init__(self, steps: int, minutes: float | None = None, start_time: float | None = None) -> None:
        self.steps = steps
        self.minutes = minutes
        self.step = 0
        self.progress = 0.0
        self.previous_progress = 0.0
        self.reserved_seconds = 4.0
        self._start_time = start_time or time.monotonic()
        self._deadline = 0.0
        self._last_step_seconds = 0.0

    @property
    def is_done(self) -> bool:
        """Whether the budget is spent."""
        return self.progress >= 1

    @property
    def seconds(self) -> float:
        """The elapsed time, including that before a resume."""
        return time.monotonic() - self._start_time

    def start(self) -> None:
        """Set the deadline before the first step. However long the setup took, half of the budget remains."""
        budget_seconds = 60 * (self.minutes or 0)
        self._last_step_seconds = self.seconds
        self._deadline = max(budget_seconds, self._last_step_seconds + 0.5 * budget_seconds * (1 - self.progress))

    def advance_step(self) -> None:
        """Count one completed step."""
        self.step += 1
        self.previous_progress = self.progress
        if self.minutes is None:
            self.progress = self.step / self.steps
            return
        now = self.seconds
        remaining = self._deadline - min(self.reserved_seconds, 0.3 * 60 * self.minutes) - self._last_step_seconds
        used_fraction = (now - self._last_step_seconds) / max(remaining, 1e-9)
        progress = 1.0 if used_fraction >= 1 else self.progress + used_fraction * (1 - self.progress)
        self.progress = distributed.all_reduce_max(progress)
        self._last_step_seconds = now

    def state_dict(self) -> _ProgressState:
        """Return the state for a checkpoint."""
        return _ProgressState(
            step=self.step, progress=self.progress, previous_progress=self.previous_progress, seconds=self.seconds
        )

    def load_state_dict(self, state: _ProgressState) -> None:
        """Restore `state`."""
        self.step = state["step"]
        self.progress = state["progress"]
        self.previous_progress = state["previous_progress"]
        self._start_time = time.monotonic() - state["seconds"]


def get_step_interval(engine: Engine) -> tuple[float, float]:
    """Return the progress before and after the last step of `engine`, which may be any Ignite engine."""
    if tracker := getattr(engine, "tracker", None):
        return tracker.previous_progress, tracker.progress
    step_count = (engine.state.max_epochs or 1) * (engine.state.epoch_length or 1)
    return (engine.state.iteration - 1) / step_count, engine.state.iteration / step_count


def has_crossed_interval(engine: Engine, interval: float, start: float = 0.0) -> bool:
    """Return whether the last step reached `start`, or a multiple of `interval` after it.

    Args:
        engine: Any Ignite engine.
        interval: A fraction of the run.
        start: A fraction of the run.
    """
    before, after = (math.floor((progress - start) / interval + 1e-9) for progress in get_step_interval(engine))
    return after > before and after >= 0
