"""The files of a run that follow from its weights: the report, the ONNX file and the int8 calibration."""

import json
import sys
from collections.abc import Sequence
from pathlib import Path

from data_prep.dataset.manifest import Case, Dataset
from data_prep.errors import InputError
from monai_ssl.bundle.inference_config import load_pipeline
from monai_ssl.bundle.methods_paragraph import format_methods_paragraph
from monai_ssl.bundle.scores import read_scores
from monai_ssl.exporting.int8 import write_int8_ranges
from monai_ssl.exporting.traced import write_onnx
from monai_ssl.handlers.validation import REPORT_EXAMPLE_COUNT
from monai_ssl.inferers import Pipeline
from monai_ssl.metrics import ScoreSummary
from monai_ssl.reports.overlay import Example
from monai_ssl.reports.page import write_report
from monai_ssl.run_directory import RunFolder


def predict_examples(
    pipeline: Pipeline, cases: Sequence[Case], scores: ScoreSummary, count: int = REPORT_EXAMPLE_COUNT // 2
) -> list[Example]:
    """Return the best and the worst cases with their predictions.

    Args:
        pipeline: The model.
        cases: The cases to choose from.
        scores: Their scores.
        count: The number of best cases, and of worst cases.
    """
    dice = {name: case_scores["mean"]["dice"] for name, case_scores in scores["cases"].items()}
    ranked_cases = sorted((case for case in cases if case.name in dice), key=lambda case: -dice[case.name])
    examples = []
    for case in dict.fromkeys(ranked_cases[:count] + ranked_cases[-count:]):
        prediction = pipeline({"image": case.image})
        scan = prediction["scan"]
        ground_truth, annotated = case.read_ground_truth()
        examples.append(
            Example(
                case.name, dice[case.name], scan.array, prediction["pred"][0], ground_truth, scan.spacing, annotated
            )
        )
    return examples


def write_run_report(
    run: RunFolder, path: Path, split: str, scores: ScoreSummary | None, examples: Sequence[Example]
) -> None:
    """Write a run's HTML report.

    Args:
        run: The run.
        path: The output file.
        split: The split that was scored.
        scores: Its scores, if it has cases.
        examples: The cases to show.
    """
    write_report(
        path,
        title=run.path.name,
        description=format_methods_paragraph(run),
        plan=run.read_record().plan.to_json(),
        curves=json.loads(run.curves.read_bytes()) if run.curves.exists() else {},
        scores=scores,
        split=split,
        examples=examples,
    )


def complete_run(run: RunFolder) -> None:
    """Write the ONNX file and the report of the finished `run`, where they are missing."""
    dataset_directory = run.read_dataset_directory()
    if dataset_directory is None or (run.onnx.exists() and run.report.exists()):
        return
    run.checkpoint.unlink(missing_ok=True)
    pipeline = load_pipeline(run, "cpu", openvino=False)
    dataset = Dataset.open(dataset_directory)
    if not run.onnx.exists():
        try:
            write_onnx(run, run.read_record().plan, pipeline.network)
            write_int8_ranges(run, pipeline, dataset.get_cases("training") + dataset.get_cases("unlabeled"))
        except InputError as error:
            print(f"{error} Prediction will use PyTorch.", file=sys.stderr)
    if not run.report.exists():
        scores = read_scores(run, "validation")
        cases = dataset.get_cases("validation") if scores else []
        write_run_report(
            run, run.report, "validation", scores, predict_examples(pipeline, cases, scores) if scores else []
        )
