"""Validation during a run."""

import math
import time

from ignite.engine import Events

from data_prep.dataset.manifest import Case
from monai_ssl import distributed
from monai_ssl.engines.progress import has_crossed_interval
from monai_ssl.engines.trainer import SemiSupervisedTrainer
from monai_ssl.engines.validator import get_dice_on_positives, score_cases
from monai_ssl.inferers.quantization import benefits_from_int8
from monai_ssl.metrics import summarize

MAX_SUBSET_PIXELS = 1.5e6
MAX_SUBSET_CASES = 8
MIN_SUBSET_CASES = 2
MAX_TIME_FRACTION = 0.2  # Of a budget in minutes, for the last validation and for writing the run.
WRITE_SECONDS = 3
INT8_CALIBRATION_SECONDS = 3
EXPORTED_PARAMETERS_PER_SECOND = 4e6
REPORT_EXAMPLE_COUNT = 4
OMITTED_REASON = "the run's minutes were too few to score it; `monai-ssl evaluate --split validation` does"


class PeriodicValidationHandler:
    """Scores a fixed subset of the validation cases at intervals, and at the end as many as the minutes allow.

    The scores never select the model.

    Args:
        count: The number of validations, including the last. With 0 there is none.
    """

    def __init__(self, count: int = 4) -> None:
        self.count = count
        self.best_dice = 0.0
        self.final_case_count: int | None = None

    def attach(self, trainer: SemiSupervisedTrainer) -> None:
        """Register with `trainer`, if it has validation cases."""
        if trainer.validator.cases and self.count:
            trainer.add_event_handler(Events.ITERATION_COMPLETED, self._validate_if_due)

    def _select_subset(self, trainer: SemiSupervisedTrainer) -> list[Case]:
        cases = trainer.validator.cases
        pixels_per_case = trainer.sampler.cache.labeled[0][:, 0].size
        case_count = min(MAX_SUBSET_CASES, math.ceil(MAX_SUBSET_PIXELS / pixels_per_case))
        if minutes := trainer.tracker.minutes:  # Eight cases would take a fifth of a one-minute run.
            case_count = min(case_count, max(MIN_SUBSET_CASES, math.ceil(minutes * trainer.method.plan.speed)))
        return cases[:: math.ceil(len(cases) / case_count)]

    def _reserve_time(self, trainer: SemiSupervisedTrainer, subset_size: int, seconds_per_case: float) -> None:
        """Choose the number of cases of the last validation, and reserve the time for them and for writing the run."""
        minutes = trainer.tracker.minutes
        self.final_case_count = len(trainer.validator.cases)
        write_seconds: float = WRITE_SECONDS
        if minutes and not trainer.options.fold:  # A fold exists for its scores, and has no report or ONNX file.
            parameter_count = sum(parameter.numel() for parameter in trainer.method.network.parameters())
            write_seconds += parameter_count / EXPORTED_PARAMETERS_PER_SECOND + REPORT_EXAMPLE_COUNT * seconds_per_case
            write_seconds += INT8_CALIBRATION_SECONDS * benefits_from_int8(trainer.method.network)
            affordable_count = int((MAX_TIME_FRACTION * 60 * minutes - write_seconds) / seconds_per_case)
            self.final_case_count = min(self.final_case_count, max(subset_size, affordable_count))
        trainer.tracker.reserved_seconds = write_seconds + seconds_per_case * self.final_case_count

    def _omit_unaffordable_cases(self, trainer: SemiSupervisedTrainer, subset: list[Case]) -> bool:
        """Return whether any cases are removed from the validator."""
        if self.final_case_count is None:
            return False
        validator = trainer.validator
        other_cases = [case for case in validator.cases if case not in subset]
        other_count = self.final_case_count - len(subset)
        validator.cases = subset + other_cases[:other_count]
        validator.excluded |= {case.name: OMITTED_REASON for case in other_cases[other_count:]}
        return other_count < len(other_cases)

    def _validate_if_due(self, trainer: SemiSupervisedTrainer) -> None:
        if not has_crossed_interval(trainer, 1 / self.count):
            return
        validator = trainer.validator
        subset = self._select_subset(trainer)
        metrics: dict[str, float | None] = {}
        if trainer.tracker.is_done:
            has_omissions = self._omit_unaffordable_cases(trainer, subset)
            all_scores = validator.score_all_cases()
            scores = summarize({case.name: all_scores["cases"][case.name] for case in subset})
            if not has_omissions:
                metrics["dice_all_cases"] = all_scores["mean"]["dice"]
                metrics["dice_on_positives_all_cases"] = get_dice_on_positives(all_scores)
        else:
            start_time = time.monotonic()
            scores = score_cases(validator.pipeline, subset, validator.names)
            seconds_per_case = distributed.all_reduce_max((time.monotonic() - start_time) / len(subset))
            self._reserve_time(trainer, len(subset), seconds_per_case)
        self.best_dice = max(self.best_dice, scores["mean"]["dice"])
        metrics |= {f"dice/{name}": class_scores["dice"] for name, class_scores in scores["classes"].items()}
        metrics["dice"] = scores["mean"]["dice"]
        metrics["dice_on_positives"] = get_dice_on_positives(scores)
        metrics["best_dice"] = self.best_dice
        trainer.state.metrics |= {f"validation/{name}": value for name, value in metrics.items() if value is not None}

    def state_dict(self) -> dict[str, float]:
        """Return the state for a checkpoint."""
        return {"best_dice": self.best_dice}

    def load_state_dict(self, state: dict[str, float]) -> None:
        """Restore `state`."""
        self.best_dice = state["best_dice"]
