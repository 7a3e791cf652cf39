"""The structure of scores. Every result is a plain dictionary that can be written as JSON."""

from collections.abc import Sequence
from typing import Literal, NotRequired, TypedDict

import numpy as np

# Millimeters per voxel along each axis, or None if unknown.
type Spacing = Sequence[float] | np.ndarray | None
type MetricName = Literal[
    "dice", "jaccard", "accuracy", "precision", "recall", "specificity", "rvd", "hd", "hd95", "assd"
]
# Whether a class is in both masks, only in the ground truth, only in the prediction, or in neither.
type Outcome = Literal["found", "missed", "invented", "absent"]
# Values by measure, such as `LV_EF_percent`. An undefined one is None.
type CardiacMeasures = dict[str, float | None]


class ConfusionCounts(TypedDict):
    """Voxel counts of true and false positives and negatives."""

    tp: int
    fp: int
    fn: int
    tn: int


class OverlapMetrics(TypedDict):
    """The metrics that follow from `ConfusionCounts`."""

    dice: float
    jaccard: float
    accuracy: float
    precision: float
    recall: float
    specificity: float
    rvd: float


class DistanceMetrics(TypedDict):
    """Surface distances. They are None for partial ground truth, and in a mean over different units."""

    hd: float | None
    hd95: float | None
    assd: float | None


class MetricValues(OverlapMetrics, DistanceMetrics):
    """A value for each key of `METRICS`."""


class StructureSize(TypedDict):
    """The size of one class in the prediction and in the ground truth."""

    predicted: float
    true: float


class ClassScores(MetricValues):
    """The scores of one class in one case."""

    outcome: Outcome
    size: StructureSize


class CaseScores(TypedDict):
    """The result of `score_case`.

    Attributes:
        mean: Each metric's mean over the classes.
        classes: Scores by class name, without the background.
        foreground: Confusion counts of all classes together against the background.
        distance_unit: `mm` or `pixels`.
        size_unit: `ml`, `mm2`, `voxels` or `pixels`.
        partial: Present and True if only some voxels have ground truth.
        group: The patient or video, added by the caller. Cases of one group are not independent.
        confidence: The model's confidence in the prediction, added by the caller.
    """

    mean: MetricValues
    classes: dict[str, ClassScores]
    foreground: ConfusionCounts
    distance_unit: str
    size_unit: str
    partial: NotRequired[bool]
    group: NotRequired[str]
    confidence: NotRequired[float]


class NegativeScores(TypedDict):
    """Scores that separate the negatives: the pairs of case and class whose ground truth is empty.

    Attributes:
        count: The number of negatives.
        dice_on_positives: Mean Dice of all other pairs, or None if there are none.
        false_finding_share: The fraction of negatives in which the class was predicted.
    """

    count: int
    dice_on_positives: float | None
    false_finding_share: float


class MeasurePair(TypedDict):
    """One measure of one case, from the prediction and from the ground truth. An undefined value is None."""

    predicted: float | None
    true: float | None


class Agreement(TypedDict):
    """Bland-Altman statistics of one measure.

    Attributes:
        mae: Mean absolute error.
        bias: Mean of predicted minus true.
        limits: The 95% limits of agreement, or None for fewer than two pairs.
        undefined: The number of pairs that contain None and are not in the statistics.
        cases: Every pair, by case or patient name.
    """

    mae: float | None
    bias: float | None
    limits: list[float] | None
    undefined: int
    cases: dict[str, MeasurePair]


class ScoreSummary(TypedDict):
    """The result of `summarize`.

    Attributes:
        count: The number of cases.
        mean: Each metric's mean over cases and classes.
        dice_interval: The 95% confidence interval of mean Dice, or None if there are too few groups.
        classes: Each metric's mean over the cases, by class name.
        pooled: Overlap metrics of foreground against background, over all voxels of all cases.
        missed: The number of structures that are only in the ground truth.
        invented: The number of structures that are only in the prediction.
        negatives: Scores that separate the negatives, or None if there are none.
        distance_unit: `mm`, `pixels` or `mixed`.
        cases: Scores by case name.
        partial: Present and True if any case has partial ground truth.
        split: The split that was scored, added by the caller.
        cardiac: The result of `cardiac_errors`, added by the caller.
        excluded: The reason why a case was not scored, by case name, added by the caller.
    """

    count: int
    mean: MetricValues
    dice_interval: list[float] | None
    classes: dict[str, MetricValues]
    pooled: OverlapMetrics
    missed: int
    invented: int
    negatives: NegativeScores | None
    distance_unit: str
    cases: dict[str, CaseScores]
    partial: NotRequired[bool]
    split: NotRequired[str]
    cardiac: NotRequired[dict[str, Agreement]]
    excluded: NotRequired[dict[str, str]]
