"""Dice against the number of labeled slices, for whole patients, random slices and `suggest`.

    python benchmarks/labeling.py DATA --out WORK --study acdc --slices 24,68 --minutes 15 [TRAIN OPTIONS]

DATA is as for studies.py. It prints a table and writes a plot to WORK. Finished experiments are not repeated.
"""

import argparse
import json
import math
import shutil
from dataclasses import asdict, dataclass, replace
from itertools import product
from pathlib import Path

import numpy as np
from annotator import STRATEGIES, Annotator
from matplotlib.figure import Figure
from studies import get_experiment_name, prepare_study, read_run_record, run_command
from study_definitions import STUDIES

from data_prep.dataset.manifest import Dataset

# The share of the budget that the rounds before the last one get, together.
EARLY_ROUNDS_SHARE = 0.25


@dataclass(frozen=True)
class LabelingResult:
    slice_count: int
    steps: int
    dice: dict[str, float]


def get_budget_option(arguments: argparse.Namespace, share: float) -> str:
    return (
        f"--steps={math.ceil(share * arguments.steps)}"
        if arguments.steps
        else f"--minutes={share * arguments.minutes:g}"
    )


def run_experiment(
    reference: Dataset, directory: Path, strategy: str, slice_count: int, seed: int, arguments: argparse.Namespace
) -> LabelingResult:
    annotator = Annotator(reference, directory)
    round_count = arguments.rounds if strategy == "suggest" else 1
    run = None
    labeled_count = steps = 0
    for index in range(round_count):
        count = slice_count * (index + 1) // round_count - labeled_count
        round_directory = directory / f"round{index}"
        if strategy == "suggest":
            labeled_count += annotator.label_suggestions(count, run, round_directory)
        else:
            labeled_count += annotator.label_random_picks(count, strategy == "whole", seed, round_directory)
        early_share = EARLY_ROUNDS_SHARE if round_count > 1 else 0
        share = 1 - early_share if index == round_count - 1 else early_share / (round_count - 1)
        options = [get_budget_option(arguments, share), f"--seed={seed}", *(["--init-from", run] if run else [])]
        run = directory / f"run{index}"
        run_command("train", annotator.dataset.directory, "--out", run, *options, *arguments.train_options)
        steps += read_run_record(run)["steps"]
    dice = read_run_record(run)["validation_dice"]
    return LabelingResult(labeled_count, steps, {} if dice is None else {"validation": dice})


def get_result(
    reference: Dataset, directory: Path, strategy: str, slice_count: int, seed: int, arguments: argparse.Namespace
) -> LabelingResult:
    result_file = directory / "result.json"
    if result_file.exists():
        result = LabelingResult(**json.loads(result_file.read_bytes()))
    else:
        shutil.rmtree(directory, ignore_errors=True)
        result = run_experiment(reference, directory, strategy, slice_count, seed, arguments)
    if arguments.split not in result.dice:
        scores = json.loads(run_command("evaluate", max(directory.glob("run?")), "--split", arguments.split, "--json"))
        result = replace(result, dice=result.dice | {arguments.split: scores["mean"]["dice"]})
    result_file.write_text(json.dumps(asdict(result)))
    return result


def save_plot(points: dict[str, list[tuple[float, float]]], title: str, path: Path) -> None:
    figure = Figure(figsize=(5, 3.5), layout="constrained")
    axes = figure.add_subplot(xlabel="Labeled slices", ylabel="Dice", title=title)
    for strategy, strategy_points in points.items():
        axes.plot(*zip(*strategy_points, strict=True), "o-", label=strategy)
    axes.legend()
    figure.savefig(path, dpi=120)


def parse_integers(text: str) -> list[int]:
    return [int(item) for item in text.split(",")]


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter, allow_abbrev=False
    )
    parser.add_argument("data", type=Path, metavar="DATA")
    parser.add_argument("--out", type=Path, required=True, metavar="WORK")
    parser.add_argument("--study", choices=STUDIES, required=True)
    parser.add_argument("--slices", type=parse_integers, required=True, metavar="N,...")
    parser.add_argument("--strategies", type=lambda text: text.split(","), default=STRATEGIES, metavar="NAME,...")
    parser.add_argument("--seeds", type=parse_integers, default=[0], metavar="S,...")
    parser.add_argument(
        "--rounds", type=int, choices=range(1, 10), default=1, help="of `suggest`, which share the budget"
    )
    parser.add_argument("--split", choices=("validation", "test"), default="validation")
    budget = parser.add_mutually_exclusive_group(required=True)
    budget.add_argument("--minutes", type=float)
    budget.add_argument("--steps", type=int)
    arguments, train_options = parser.parse_known_args()
    if unknown_names := set(arguments.strategies) - set(STRATEGIES):
        parser.error(f"unknown strategies {', '.join(unknown_names)}; choose from {', '.join(STRATEGIES)}")
    arguments.train_options = train_options
    return arguments


def main() -> None:
    arguments = parse_arguments()
    study = replace(STUDIES[arguments.study], labeled_count=None)
    reference = Dataset.open(
        prepare_study(study, arguments.data, arguments.out / "datasets" / f"{arguments.study}-all")
    )
    name = get_experiment_name(
        [get_budget_option(arguments, 1), f"--rounds={arguments.rounds}", *arguments.train_options]
    )
    directory = arguments.out / f"labeling-{arguments.study}-{name}"
    print(f"| Picks | Slices | Steps | Dice ({arguments.split}) | Each seed |\n{'|---' * 5}|")
    points = {}
    for strategy, slice_count in product(arguments.strategies, arguments.slices):
        results = [
            get_result(
                reference, directory / f"{strategy}-{slice_count}-{seed}", strategy, slice_count, seed, arguments
            )
            for seed in arguments.seeds
        ]
        rows = np.array([(result.slice_count, result.steps, result.dice[arguments.split]) for result in results])
        mean_count, steps, dice = rows.mean(0)
        points.setdefault(strategy, []).append((mean_count, dice))
        seed_scores = ", ".join(f"{score:.3f}" for score in rows[:, 2])
        print(f"| {strategy} | {mean_count:.0f} | {steps:.0f} | {dice:.3f} | {seed_scores} |", flush=True)
    save_plot(points, f"{arguments.study}, {arguments.split} cases", directory / f"{arguments.split}.png")


if __name__ == "__main__":
    main()
