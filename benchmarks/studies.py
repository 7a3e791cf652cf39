"""Prepare, train and score the nine studies, and print one table.

    python benchmarks/studies.py DATA --out WORK --minutes 5 [--studies acdc,chaos] [--split test] [TRAIN OPTIONS]

DATA holds one directory per study (see study_definitions.py). Options that are not listed here go to `monai-ssl train`.
Each set of options gets its own directory in WORK, and the same command continues after an interruption.
"""

import argparse
import hashlib
import json
import re
import statistics
import subprocess
import sys
from dataclasses import asdict, dataclass
from pathlib import Path

from measure import Measurement, measure_python
from study_definitions import STUDIES, DirectoryStudy, PublishedStudy


@dataclass(frozen=True)
class StudyResult:
    dice: float
    hd95: float
    distance_unit: str
    steps: int
    training: Measurement


def run_command(*arguments: object) -> str:
    process = subprocess.run([sys.executable, "-m", "monai_ssl", *map(str, arguments)], capture_output=True, text=True)
    if process.returncode:
        sys.exit(process.stderr)
    return process.stdout


def prepare_study(study: PublishedStudy | DirectoryStudy, data_directory: Path, dataset: Path) -> Path:
    if not (dataset / "summary.txt").exists():
        arguments = study.get_prepare_arguments(data_directory, dataset.with_suffix(".csv"))
        run_command("prepare", *arguments, "--out", dataset)
    return dataset


def train_study(dataset: Path, run: Path, train_options: list[str]) -> Measurement:
    """Train unless an earlier call has. After an interruption, the measurement adds the earlier training time."""
    measurement_file = run.with_suffix(".json")
    if not measurement_file.exists():
        is_resumed = (run / "private" / "checkpoint.pt").exists() or (run / "models" / "model.pt").exists()
        command = ["-m", "monai_ssl", "train", dataset, "--out", run, "--resume", *train_options]
        measurement = measure_python(*command, poll_seconds=0.2)
        if is_resumed:
            seconds = max(measurement.seconds, 60 * read_run_record(run)["minutes"])
            measurement = Measurement(seconds, measurement.peak_gigabytes)
        measurement_file.write_text(json.dumps(asdict(measurement)))
    return Measurement(**json.loads(measurement_file.read_bytes()))


def read_run_record(run: Path) -> dict:
    return json.loads((run / "configs" / "metadata.json").read_bytes())["monai_ssl"]


def run_study(dataset: Path, run: Path, split: str, train_options: list[str]) -> StudyResult:
    training = train_study(dataset, run, train_options)
    scores_file = run / "private" / f"scores_{split}.json"
    if not scores_file.exists() or "excluded" in json.loads(scores_file.read_bytes()):
        run_command("evaluate", run, "--data", dataset, "--split", split)
    scores = json.loads(scores_file.read_bytes())
    mean = scores["mean"]
    return StudyResult(mean["dice"], mean["hd95"], scores["distance_unit"], read_run_record(run)["steps"], training)


def get_experiment_name(train_options: list[str]) -> str:
    digest = hashlib.sha256(json.dumps(train_options).encode()).hexdigest()[:6]
    return "-".join([*re.findall(r"[\w.]+", " ".join(train_options)), digest])[-120:]


def parse_arguments() -> tuple[argparse.Namespace, list[str]]:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter, allow_abbrev=False
    )
    parser.add_argument("data", type=Path, metavar="DATA")
    parser.add_argument("--out", type=Path, required=True, metavar="WORK")
    parser.add_argument("--studies", type=lambda text: text.split(","), default=list(STUDIES), metavar="NAME,...")
    parser.add_argument("--split", choices=("validation", "test"), default="validation")
    parser.add_argument("--seed", type=int, default=0)
    budget = parser.add_mutually_exclusive_group(required=True)
    budget.add_argument("--minutes", type=float)
    budget.add_argument("--steps", type=int)
    arguments, other_options = parser.parse_known_args()
    if unknown_names := sorted(set(arguments.studies) - set(STUDIES)):
        parser.error(f"unknown studies {', '.join(unknown_names)}; choose from {', '.join(STUDIES)}")
    budget_option = f"--steps={arguments.steps}" if arguments.minutes is None else f"--minutes={arguments.minutes:g}"
    return arguments, [budget_option, f"--seed={arguments.seed}", *other_options]


def main() -> None:
    arguments, train_options = parse_arguments()
    experiment_directory = arguments.out / get_experiment_name(train_options)
    print(f"| Study | Labeled | Dice ({arguments.split}) | HD95 | Steps | Seconds | Peak GB |\n{'|---' * 7}|")
    dice_scores = []
    for name in arguments.studies:
        dataset = prepare_study(STUDIES[name], arguments.data, arguments.out / "datasets" / name)
        result = run_study(dataset, experiment_directory / name, arguments.split, train_options)
        dice_scores.append(result.dice)
        print(
            f"| {name} | {STUDIES[name].labeled_count} | {result.dice:.3f} | {result.hd95:.1f} {result.distance_unit} "
            f"| {result.steps} | {result.training.seconds:.0f} | {result.training.peak_gigabytes:.1f} |",
            flush=True,
        )
    print(f"| mean | | {statistics.mean(dice_scores):.3f} | | | | |")


if __name__ == "__main__":
    main()
