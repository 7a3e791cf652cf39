"""Terminal output during training."""

import sys

from ignite.engine import Events
from tqdm import tqdm

from monai_ssl import distributed
from monai_ssl.engines.trainer import SemiSupervisedTrainer


def _describe_run(trainer: SemiSupervisedTrainer) -> list[str]:
    tracker = trainer.tracker
    cache = trainer.sampler.cache
    budget = f"{tracker.minutes:g} minutes" if tracker.minutes else f"{tracker.steps} steps"
    start = f", from step {tracker.step}" if tracker.step else ""
    lines = [
        f"Training on {len(cache.labeled)} labeled and {len(cache.unlabeled)} unlabeled cases for {budget} "
        f"on {trainer.state.device}{start}.",
        f"Plan: {trainer.method.plan.format_summary()}.",
    ]
    if len(cache.labeled) == 1:
        lines.append("There is one labeled case, so the model may do poorly on scans that are unlike it.")
    if not cache.unlabeled:
        lines.append("There are no unlabeled cases, so this is supervised training.")
    if excluded := trainer.validator.excluded:
        lines.append(f"{len(excluded)} validation case(s) are not scored, since --init-from was trained on them.")
    if any(case.is_partial for case in trainer.validator.cases):
        lines.append("Some validation masks are partial, so Dice is measured on their annotated voxels only.")
    if not trainer.validator.cases:
        lines.append("There are no validation cases, so the run cannot measure its accuracy.")
    return lines


class ProgressBarHandler:
    """Prints the plan, then a bar with the remaining time and the last validation Dice. Both go to stderr."""

    def __init__(self) -> None:
        self.bar: tqdm | None = None
        self.validation_text = ""

    def attach(self, trainer: SemiSupervisedTrainer) -> None:
        """Register with `trainer` on the first rank."""
        if distributed.get_rank() == 0:
            trainer.add_event_handler(Events.ITERATION_STARTED, self._open_bar)
            trainer.add_event_handler(Events.ITERATION_COMPLETED, self._update_bar)

    def _open_bar(self, trainer: SemiSupervisedTrainer) -> None:
        if self.bar is not None:
            return
        print(*_describe_run(trainer), sep="\n", file=sys.stderr)
        self.bar = tqdm(
            total=1.0,
            initial=trainer.tracker.progress,
            bar_format="{percentage:3.0f}%|{bar}| {elapsed}, {remaining} left{postfix}",
            mininterval=0.5 if sys.stderr.isatty() else 30,
            maxinterval=60,
            miniters=0,
            smoothing=0.1,
        )
        trainer.exit_stack.callback(setattr, self, "bar", None)
        trainer.exit_stack.callback(self.bar.close)

    def _update_bar(self, trainer: SemiSupervisedTrainer) -> None:
        assert self.bar is not None
        metrics = trainer.state.metrics
        for suffix, cases in (("", "a few"), ("_all_cases", "all")):
            if (dice := metrics.get(f"validation/dice{suffix}")) is not None:
                self.validation_text = f", Dice {dice:.3f} on {cases} validation cases"
            if (dice := metrics.get(f"validation/dice_on_positives{suffix}")) is not None:
                self.validation_text += f" ({dice:.3f} on positives)"
        self.bar.set_postfix_str(f"step {trainer.tracker.step}{self.validation_text}", refresh=False)
        self.bar.update(trainer.tracker.progress - self.bar.n)
