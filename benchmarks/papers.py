"""The published comparisons, scaled down to minutes a run on one CPU core.

    python benchmarks/papers.py DATA --out WORK EXPERIMENT [--methods NAME,...] [--labeled N,...] [--steps N]

DATA holds the directories ACDC and Kvasir-SEG. Each experiment is a `monai-ssl compare` in WORK/EXPERIMENT, with its
results.md and dice.png, and the same command continues after an interruption.
"""

import argparse
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from studies import prepare_study
from study_definitions import STUDIES

import monai_ssl
from monai_ssl.config.methods import METHODS

TINY_VIT = "vit_tiny_patch16_224.augreg_in21k_ft_in1k"
PERTURBATIONS = ("scaling", "noise", "rotation")


@dataclass(frozen=True)
class Experiment:
    study: str
    methods: list[str]
    labeled: list[int]
    options: dict[str, Any]
    baseline_seed_count: int = 1


def create_size_settings(size: int) -> dict[str, Any]:
    return {name: [size, size] for name in ("grid.size", "patch", "inferer.window")}


def create_perturbation_experiment(perturbation: str) -> Experiment:
    settings = POLYP.options["settings"] | {f"method.{name}": name == perturbation for name in PERTURBATIONS}
    return replace(POLYP, methods=["consistency"], labeled=[50], options=POLYP.options | {"settings": settings})


POLYP = Experiment(
    "kvasir",
    ["consistency", "cupl"],
    [10, 50],
    {"steps": 500, "settings": create_size_settings(96) | {"labeled_batch": 4, "unlabeled_batch": 2}},
)
CARDIAC_SETTINGS = {"labeled_batch": 4, "unlabeled_batch": 4, "inferer.flips": [], "inferer.overlap": 0}
PUBLISHED_SETTINGS = create_size_settings(96) | {"labeled_batch": 2, "unlabeled_batch": 2}
PUBLISHED_SETTING = Experiment(
    "acdc",
    [name for name in METHODS if name != "cess_vit"],  # On one network, it is `cps`.
    [3],
    {
        "steps": 1200,
        "recipe": "cardiac_paper",
        "network": "unet",
        "settings": PUBLISHED_SETTINGS | {"counterpart.encoder": TINY_VIT, "counterpart.image_size": 96},
    },
    baseline_seed_count=3,
)
EXPERIMENTS = {
    "methods": PUBLISHED_SETTING,
    "polyp": POLYP,
    **{name: create_perturbation_experiment(name) for name in PERTURBATIONS},
    "cardiac": Experiment(
        "acdc", ["cess_vit"], [3, 7], {"steps": 500, "encoder": TINY_VIT, "settings": CARDIAC_SETTINGS}
    ),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path, metavar="DATA")
    parser.add_argument("experiment", choices=EXPERIMENTS)
    parser.add_argument("--out", type=Path, required=True, metavar="WORK")
    parser.add_argument("--methods", type=lambda text: text.split(","))
    parser.add_argument("--labeled", type=lambda text: [int(count) for count in text.split(",")])
    parser.add_argument("--steps", type=int)
    arguments = parser.parse_args()
    experiment = EXPERIMENTS[arguments.experiment]
    study = replace(STUDIES[experiment.study], labeled_count=None)
    data = prepare_study(study, arguments.data, arguments.out / "datasets" / f"{experiment.study}-all")
    directory = arguments.out / arguments.experiment
    options = experiment.options | {"labeled": arguments.labeled or experiment.labeled, "validations": 1}
    options["steps"] = arguments.steps or options["steps"]
    if experiment.baseline_seed_count > 1 and not arguments.methods:
        print(monai_ssl.compare(data, directory, [], experiment.baseline_seed_count, **options))
    print(monai_ssl.compare(data, directory, arguments.methods or experiment.methods, **options))


if __name__ == "__main__":
    main()
