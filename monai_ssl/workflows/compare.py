"""Compares methods at an equal budget."""

import sys
from collections.abc import Mapping, Sequence
from itertools import product
from pathlib import Path
from typing import Any

from pydantic import JsonValue

from data_prep.dataset.manifest import Dataset
from data_prep.errors import InputError
from monai_ssl.bundle.scores import read_scores
from monai_ssl.config.methods import METHODS
from monai_ssl.data import open_dataset
from monai_ssl.errors import create_choice_error
from monai_ssl.files import require_empty_directory, write_json
from monai_ssl.planning.fingerprint import compute_fingerprint
from monai_ssl.planning.network_specs import get_network_name
from monai_ssl.planning.recipes import create_plan
from monai_ssl.reports.comparison import RunResult, write_comparison
from monai_ssl.run_directory import RunFolder
from monai_ssl.workflows.evaluate import evaluate, get_default_split
from monai_ssl.workflows.recorded_options import check_recorded_options, select_recorded_options
from monai_ssl.workflows.train import train

BASELINE = "supervised"


def _choose_network(dataset: Dataset, methods: Sequence[str], recipe: str, encoder: str | None) -> str:
    """Return the methods' default network if they share one, and otherwise the recipe's."""
    defaults = {METHODS[method].network for method in methods if method != BASELINE}
    shared_default = defaults.pop() if len(defaults) == 1 else None
    return shared_default or get_network_name(create_plan(compute_fingerprint(dataset), recipe, None, encoder).network)


def _record_options(directory: Path, options: Mapping[str, object], default_network: str) -> str:
    """Return the network of the comparison in `directory`, after checking that its runs have the same `options`."""
    run = RunFolder(directory)
    if not run.recorded_options.exists():
        require_empty_directory(directory)
    saved = check_recorded_options(directory, directory, options, "comparison", defaults=("network",))
    current = saved or {"network": default_network, **options}
    write_json(run.recorded_options, current)
    return str(current["network"])


def _get_method_settings(method: str, settings: Mapping[str, JsonValue]) -> Mapping[str, JsonValue]:
    if method != BASELINE:
        return settings
    return {name: value for name, value in settings.items() if not name.startswith(("method.", "pseudo_labels."))}


def compare(
    data: str | Path,
    out: str | Path,
    methods: Sequence[str],
    seeds: int = 1,
    labeled: Sequence[int] | None = None,
    split: str | None = None,
    **options: Any,
) -> str:
    """Train and score several methods and the supervised baseline. A repeated call continues where it stopped.

    Args:
        data: A prepared dataset.
        out: The directory for the runs, results.md, results.csv and dice.png.
        methods: The methods' names.
        seeds: The number of seeds.
        labeled: The numbers of labeled patients or images. The default is all of them.
        split: The split to score. The default is `test`, or `validation` if there is no test case.
        **options: The options of `train`. Settings under `method` and `pseudo_labels` do not apply to the baseline.

    Returns:
        The main columns of the results, as a Markdown table.
    """
    output_directory = Path(out)
    methods = list(dict.fromkeys([BASELINE, *methods]))
    options = {key: value for key, value in options.items() if value not in (None, {})}
    for method in methods:
        if method not in METHODS:
            raise create_choice_error("method", method, METHODS)
    if seeds < 1:
        raise InputError(f"--seeds must be at least 1, not {seeds}.")
    datasets = [open_dataset(data, count) for count in labeled] if labeled else [open_dataset(data)]
    split = split or get_default_split(datasets[0])
    if not any(case.label for case in datasets[0].get_cases(split)):
        raise InputError(f"{data} has no {split} cases to compare on. Prepare it with --test or --validation.")

    recorded_options = select_recorded_options(options) | {"data": datasets[0].directory, "split": split}
    recipe = options.get("recipe", "planned")
    network = options.get("network") or _choose_network(datasets[0], methods, recipe, options.get("encoder"))
    options["network"] = _record_options(output_directory, recorded_options, network)
    settings = options.pop("settings", {})
    results = []
    for dataset, seed, method in product(datasets, range(seeds), methods):
        count = len({case.group for case in dataset.get_cases("training")})
        run = RunFolder(output_directory / f"{method}-{count}-labeled-seed-{seed}")
        scores = read_scores(run, split) if run.is_finished else None
        if scores is None:
            print(f"{method}, {count} labeled, seed {seed}", file=sys.stderr)
            options["settings"] = _get_method_settings(method, settings)
            train(data, run.path, method=method, seed=seed, labeled=count, resume=True, **options)
            scores = evaluate(run.path, data, split, device=options.get("device"))
        record = run.read_record()
        results.append(RunResult(method, count, seed, record.minutes, record.steps, scores))
    return write_comparison(results, output_directory)
