"""Cross-validate on five labeled cases of a study, and compare the interval with the Dice on all other cases.

    python benchmarks/cross_validation.py DATA --out WORK --study chaos --minutes 5

It also compares the ensemble with one run of the same total minutes, on the test cases.
"""

import argparse
import statistics
import time
from dataclasses import replace
from pathlib import Path

from studies import prepare_study
from study_definitions import STUDIES

import monai_ssl
from data_prep.dataset.manifest import Case, Dataset
from monai_ssl.engines.validator import score_cases

LABELED_COUNT = 5


def score_run(run: Path, cases: list[Case]) -> tuple[dict[str, float], float]:
    """Return each case's Dice, and the seconds per case."""
    model = monai_ssl.Model(run)
    start_time = time.monotonic()
    scores = score_cases(model.pipeline, cases, model.labels.names)["cases"]
    dice = {name: case_scores["mean"]["dice"] for name, case_scores in scores.items()}
    return dice, (time.monotonic() - start_time) / len(cases)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path, metavar="DATA")
    parser.add_argument("--out", type=Path, required=True, metavar="WORK")
    parser.add_argument("--study", choices=STUDIES, required=True)
    parser.add_argument("--minutes", type=float, required=True)
    arguments = parser.parse_args()
    study = replace(STUDIES[arguments.study], labeled_count=None)
    data = prepare_study(study, arguments.data, arguments.out / "datasets" / f"{arguments.study}-all")
    directory = arguments.out / f"cross-validation-{arguments.study}-{arguments.minutes:g}"
    options = {"labeled": LABELED_COUNT, "minutes": arguments.minutes}
    start_time = time.monotonic()
    scores = monai_ssl.cross_validate(data, directory / "ensemble", **options)
    seconds = time.monotonic() - start_time
    single_run = monai_ssl.train(data, directory / "single", validations=0, resume=True, **options)

    other_cases = [
        case for cases in Dataset.open(data).splits.values() for case in cases if case.name not in scores["cases"]
    ]
    test_cases = Dataset.open(data).get_cases("test")
    other_dice, single_seconds = score_run(single_run, other_cases)
    ensemble_dice, ensemble_seconds = score_run(directory / "ensemble", test_cases)
    low, high = scores["dice_interval"]
    print(f"Cross-validated in {seconds:.0f} s: {scores['mean']['dice']:.3f} ({low:.3f} to {high:.3f})")
    print(f"One run on the {len(other_cases)} other cases: {statistics.mean(other_dice.values()):.3f}")
    for name, dice, case_seconds in (
        ("One run", other_dice, single_seconds),
        ("Ensemble", ensemble_dice, ensemble_seconds),
    ):
        mean = statistics.mean(dice[case.name] for case in test_cases)
        print(f"{name} on the test cases: {mean:.3f}, {case_seconds:.2f} s per case")


if __name__ == "__main__":
    main()
