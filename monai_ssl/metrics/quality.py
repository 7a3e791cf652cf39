"""The quality of predictions without ground truth: an estimate of their Dice, and flags."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from statistics import fmean
from typing import Self

import numpy as np

from monai_ssl.config.parsing import Section
from monai_ssl.metrics.appearance import AppearanceModel
from monai_ssl.metrics.quality_types import CaseQuality
from monai_ssl.metrics.structures import Structure, StructureRange, fit_structure_ranges
from monai_ssl.metrics.types import CaseScores

FOREIGN_INPUT_FLAG = "unlike the training images"
MIN_COHORT_SIZE = 10
PRIOR_CASE_COUNT = 2  # The weight of the uncalibrated estimate, in validation cases.


@dataclass(frozen=True)
class QualityReference(Section):
    """A run's models/quality.json. It holds statistics over many cases, and no image.

    Attributes:
        exponent: The estimated Dice is the confidence to this power.
        appearance: The model of the training images, unless they were too few.
        structures: Each class's range in the training masks, unless they were too few.
    """

    exponent: float = 1.0
    appearance: AppearanceModel | None = None
    structures: list[StructureRange] = field(default_factory=list)

    @classmethod
    def read(cls, path: Path | None) -> Self:
        """Return the reference at `path`, or an empty one for a run that has none."""
        return cls.from_json(json.loads(path.read_bytes())) if path and path.is_file() else cls()


@dataclass(frozen=True)
class CaseEvidence:
    """What is kept of a prediction until the whole cohort is known.

    Attributes:
        confidence: The Dice that the probabilities expect of the mask.
        appearance: The result of `describe_appearance`.
        structures: The result of `measure_structures`.
    """

    confidence: float
    appearance: Sequence[float]
    structures: Sequence[Structure]


def fit_exponent(cases: Sequence[CaseScores]) -> float:
    """Return the power of the confidence whose errors are smallest on `cases`. Few cases keep it near 1."""
    pairs = np.array([(case["confidence"], case["mean"]["dice"]) for case in cases if not case.get("partial")])
    if not len(pairs):
        return 1.0
    exponents = np.geomspace(0.2, 5, 101)
    best_exponent = min(exponents, key=lambda exponent: fmean(abs(pairs[:, 0] ** exponent - pairs[:, 1])))
    return round(float(best_exponent ** (len(pairs) / (len(pairs) + PRIOR_CASE_COUNT))), 3)


def assess_cohort(
    cases: Mapping[str, CaseEvidence], reference: QualityReference, names: Sequence[str]
) -> dict[str, CaseQuality]:
    """Return each case's quality, worst first: the flagged cases, and then by the estimate.

    Args:
        cases: The evidence by case name.
        reference: The run's statistics. Its structure ranges serve where the cohort is too small to have its own.
        names: The class names, starting with the background.
    """
    model = reference.appearance
    distances = {name: model.measure_distance(case.appearance) if model else 0.0 for name, case in cases.items()}
    cohort = [case.structures for name, case in cases.items() if distances[name] <= 1]
    ranges = fit_structure_ranges(cohort) if len(cohort) >= MIN_COHORT_SIZE else reference.structures
    qualities = {}
    for name, case in cases.items():
        flags = [FOREIGN_INPUT_FLAG] if distances[name] > 1 else []
        for usual_range, structure, class_name in zip(ranges, case.structures, names[1:], strict=False):
            flags += usual_range.find_flags(structure, class_name)
        # Far from the training images, a network is confident without reason.
        estimate = case.confidence**reference.exponent / max(distances[name], 1) ** 2
        qualities[name] = CaseQuality(estimated_dice=round(estimate, 3), flags=flags)
    return dict(sorted(qualities.items(), key=lambda item: (not item[1]["flags"], item[1]["estimated_dice"])))
