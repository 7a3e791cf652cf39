"""The table and the review page of the cases that one call predicts."""

from collections.abc import Sequence
from pathlib import Path

from monai_ssl.files import get_unique_path
from monai_ssl.inferers.pipeline import Prediction
from monai_ssl.metrics.appearance import describe_appearance
from monai_ssl.metrics.cine import compute_cine_measures
from monai_ssl.metrics.clinical import structure_sizes
from monai_ssl.metrics.quality import CaseEvidence, QualityReference, assess_cohort
from monai_ssl.metrics.structures import measure_structures
from monai_ssl.reports.review import ReviewCase, create_review_case, write_review
from monai_ssl.reports.table import write_csv

TableRow = dict[str, str | float | None]


class Cohort:
    """Keeps a few kilobytes of each prediction, since flags compare a case with all others.

    Args:
        names: The class names, starting with the background.
        reference: The run's statistics.
        review: Also write review.html.
    """

    def __init__(self, names: Sequence[str], reference: QualityReference, review: bool) -> None:
        self.names = names
        self.reference = reference
        self.review = review
        self.rows: dict[str, list[TableRow]] = {}
        self.evidence: dict[str, CaseEvidence] = {}
        self.review_cases: list[ReviewCase] = []

    def add_case(self, prediction: Prediction) -> None:
        """Measure `prediction`."""
        name = prediction["name"]
        frames = prediction["pred"]
        scan = prediction["scan"]
        sizes = [structure_sizes(mask, self.names, scan.measurement_spacing) for mask in frames]
        source = {"source": str(scan.path.absolute()) if scan.path else None}
        if len(frames) == 1:
            self.rows[name] = [{**sizes[0], **source}]
        else:
            measures = compute_cine_measures(frames, self.names, scan.spacing)
            self.rows[name] = [{**measures, "frame": number, **row, **source} for number, row in enumerate(sizes, 1)]
        structures = measure_structures(frames[0], len(self.names), scan.spacing)
        self.evidence[name] = CaseEvidence(prediction["confidence"], describe_appearance(scan), structures)
        if self.review:
            self.review_cases.append(create_review_case(name, scan.array, frames, scan.spacing, scan.affine, sizes[0]))

    def write_files(self, directory: Path, overwrite: bool) -> None:
        """Write predictions.csv and review.html in `directory`. Without `overwrite`, a used name gets a number."""
        if not self.rows:
            return

        def get_path(name: str) -> Path:
            return directory / name if overwrite else get_unique_path(directory / name)

        qualities = assess_cohort(self.evidence, self.reference, self.names)
        rows = [
            {
                "case": name,
                "confidence": round(self.evidence[name].confidence, 4),
                "estimated_dice": quality["estimated_dice"],
                "flags": "; ".join(quality["flags"]),
                **row,
            }
            for name, quality in qualities.items()
            for row in self.rows[name]
        ]
        write_csv(get_path("predictions.csv"), rows)
        if self.review:
            write_review(get_path("review.html"), self.review_cases, qualities, self.names)
