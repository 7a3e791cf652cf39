"""Compare `estimated_dice` and `flags` with the truth, for the runs that studies.py trained.

    python benchmarks/quality.py WORK/EXPERIMENT [--split validation]

Each run predicts its own held-out cases. Those of every other study with the same dimensionality are tested for the
flag `unlike the training images` alone, which needs no prediction.
"""

import argparse
import csv
import statistics
import tempfile
from pathlib import Path

from study_definitions import STUDIES

from data_prep.dataset.manifest import Case, Dataset
from data_prep.io.reader import read_image
from monai_ssl import Model, RunFolder
from monai_ssl.bundle.scores import read_scores
from monai_ssl.metrics.appearance import describe_appearance
from monai_ssl.metrics.quality import QualityReference


def predict_rows(run: RunFolder, cases: list[Case]) -> list[dict[str, str]]:
    """Return the row of predictions.csv of each case."""
    with tempfile.TemporaryDirectory() as directory:
        Model(run.path).predict([case.image for case in cases], directory, review=False)
        table = (Path(directory) / "predictions.csv").read_text("utf-8-sig")
    rows = {Path(row["source"]).resolve(): row for row in csv.DictReader(table.splitlines())}
    return [rows[case.image.resolve()] for case in cases]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("experiment", type=Path)
    parser.add_argument("--split", choices=("validation", "test"), default="test")
    parser.add_argument("--studies", type=lambda text: text.split(","), default=list(STUDIES), metavar="NAME,...")
    arguments = parser.parse_args()
    runs = {name: RunFolder.open(arguments.experiment / name) for name in STUDIES}
    cases = {name: Dataset.open(run.read_dataset_directory()).get_cases(arguments.split) for name, run in runs.items()}
    appearances = {name: [describe_appearance(read_image(case.image)) for case in cases[name]] for name in runs}
    is_volume = {name: run.read_record().plan.scaling.volumes for name, run in runs.items()}
    print("| Study | Rank correlation | Mean absolute error | Own cases flagged | Foreign scans flagged |")
    print("|---" * 5 + "|")
    correlations = []
    for name in arguments.studies:
        scores = read_scores(runs[name], arguments.split)["cases"]
        rows = predict_rows(runs[name], cases[name])
        estimates = [float(row["estimated_dice"]) for row in rows]
        dice_scores = [scores[case.name]["mean"]["dice"] for case in cases[name]]
        correlations.append(statistics.correlation(estimates, dice_scores, method="ranked"))
        error = statistics.mean(abs(estimate - dice) for estimate, dice in zip(estimates, dice_scores, strict=True))
        model = QualityReference.read(runs[name].quality).appearance
        foreign_flags = [
            model.measure_distance(appearance) > 1
            for other in STUDIES
            if other != name and is_volume[other] == is_volume[name]
            for appearance in appearances[other]
        ]
        own_count = sum(bool(row["flags"]) for row in rows)
        print(
            f"| {name} | {correlations[-1]:.2f} | {error:.3f} | {own_count} of {len(rows)} "
            f"| {sum(foreign_flags)} of {len(foreign_flags)} |",
            flush=True,
        )
    print(f"| median | {statistics.median(correlations):.2f} | | | |")


if __name__ == "__main__":
    main()
