"""Scores a network on labeled cases, through the pipeline that users run."""

from collections.abc import Mapping, Sequence

from monai.engines import SupervisedEvaluator

from data_prep.dataset.manifest import Case
from monai_ssl import distributed
from monai_ssl.inferers.pipeline import Pipeline
from monai_ssl.metrics import ScoreSummary, score_case, summarize
from monai_ssl.metrics.clinical import cardiac_errors, is_cardiac
from monai_ssl.metrics.phases import PhasePairs


def score_cases(pipeline: Pipeline, cases: Sequence[Case], names: Sequence[str]) -> ScoreSummary:
    """Return the summary of the cases' scores on their own grids, with `cardiac` errors where those are defined.

    The ranks share the work by group, and each returns the whole result.

    Args:
        pipeline: The model.
        cases: Cases with masks.
        names: The class names, starting with the background.
    """
    groups = set(distributed.get_shard(sorted({case.group for case in cases})))
    local_cases = sorted((case for case in cases if case.group in groups), key=lambda case: case.group)
    case_scores = []
    predicted_phases = PhasePairs(names)
    true_phases = PhasePairs(names)
    for case, prediction in zip(local_cases, pipeline.map({"image": case.image} for case in local_cases), strict=True):
        mask = prediction["pred"][0]
        ground_truth, annotated = case.read_ground_truth()
        spacing = prediction["scan"].measurement_spacing
        scores = score_case(mask, ground_truth, names, spacing, annotated)
        scores["group"] = case.group
        scores["confidence"] = prediction["confidence"]
        case_scores.append((case.name, scores))
        if annotated is None:
            predicted_phases.add(case.group, case.phase, mask, spacing)
            true_phases.add(case.group, case.phase, ground_truth, spacing)
    summary = summarize(dict(sorted(distributed.all_gather(case_scores))))
    predicted_measures = dict(sorted(distributed.all_gather(list(predicted_phases.measures.items()))))
    true_measures = dict(sorted(distributed.all_gather(list(true_phases.measures.items()))))
    if is_cardiac(names) and true_measures:
        summary["cardiac"] = cardiac_errors(predicted_measures, true_measures)
    return summary


class Validator(SupervisedEvaluator):
    """Scores cases. After `run`, `scores` is their summary, and `state.metrics` has the Dice per class and overall.

    Args:
        pipeline: The model.
        cases: Cases with masks.
        names: The class names, starting with the background.
        excluded: The cases that are not scored, each with the reason, for the summary.
        handlers: Objects with an `attach` method.
    """

    def __init__(
        self,
        pipeline: Pipeline,
        cases: Sequence[Case],
        names: Sequence[str],
        excluded: Mapping[str, str] | None = None,
        handlers: Sequence[object] = (),
    ) -> None:
        self.pipeline = pipeline
        self.cases = list(cases)
        self.names = names
        self.excluded = dict(excluded or {})
        self.scores: ScoreSummary | None = None
        super().__init__(
            pipeline.device,
            [self.cases],
            pipeline.network,
            inferer=pipeline.inferer,
            val_handlers=handlers,
            decollate=False,
        )

    def score_all_cases(self) -> ScoreSummary:
        """Return the summary of all cases, and keep it in `scores`."""
        self.scores = score_cases(self.pipeline, self.cases, self.names)
        if self.excluded:
            self.scores["excluded"] = self.excluded
        return self.scores

    def _iteration(self, engine: SupervisedEvaluator, cases: Sequence[Case]) -> object:  # type: ignore[override]
        if not cases:
            return {}
        scores = self.score_all_cases()
        self.state.metrics = {f"dice/{name}": metrics["dice"] for name, metrics in scores["classes"].items()}
        self.state.metrics["val_mean_dice"] = scores["mean"]["dice"]
        if (dice := get_dice_on_positives(scores)) is not None:
            self.state.metrics["val_dice_on_positives"] = dice
        return scores


def get_dice_on_positives(scores: ScoreSummary) -> float | None:
    """Return the mean Dice of `scores` without the empty ground truth masks, or None if there are none."""
    return scores["negatives"]["dice_on_positives"] if scores["negatives"] else None
