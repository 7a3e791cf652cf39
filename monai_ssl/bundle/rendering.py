"""Writes the config files of a bundle."""

import shutil
from collections.abc import Sequence
from pathlib import Path

import yaml

from data_prep.labels.label_map import Labels
from monai_ssl.bundle.inference_config import create_ensemble_component, create_inference_config
from monai_ssl.bundle.metadata import create_metadata
from monai_ssl.config.methods import METHODS
from monai_ssl.config.migration import FORMAT_VERSION
from monai_ssl.config.record import RunRecord
from monai_ssl.config.template import OVERLAYS, TEMPLATE_DIRECTORY, create_train_config, read_template
from monai_ssl.files import require_empty_directory, write_json, write_text
from monai_ssl.planning.recipes import create_plan
from monai_ssl.run_directory import RunFolder

EXAMPLE_LABELS = Labels(("background", "RV", "myocardium", "LV"), (0, 1, 2, 3))
README = """# {name}

{description}

    python -m monai.bundle run --config_file configs/train.yaml --dataset_dir DATA --output_dir RUN

`DATA` comes from `monai-ssl prepare`. `RUN` becomes a complete bundle, with weights and an inference config made for
that data. The inference config, metadata and labels here are those of an example cardiac study, without weights.
"""


def write_inference_files(
    bundle: RunFolder, record: RunRecord, description: str, labels: Labels, channels: Sequence[str] = ()
) -> None:
    """Write the inference config, the metadata, the label map and the logging config.

    Args:
        bundle: The output bundle.
        record: The run, with its plan.
        description: The method's description.
        labels: The classes.
        channels: The channel names. They are stored beside the classes, where MONAI evaluates no text.
    """
    write_json(bundle.inference, create_inference_config(record.plan, record.members))
    write_json(bundle.metadata, create_metadata(record, description, labels))
    write_json(bundle.labels, labels.to_json() | ({"channels": list(channels)} if channels else {}))
    shutil.copyfile(TEMPLATE_DIRECTORY / "logging.conf", bundle.configs / "logging.conf")


def write_train_configs(run: RunFolder, record: RunRecord) -> None:
    """Write a trained run's train config and overlays: its method's defaults with its plan, and no path.

    Args:
        run: The output bundle.
        record: The run's method and plan.
    """
    config = create_train_config(record.method if record.method in METHODS else "supervised")
    write_json(run.configs / "train.json", config | {"settings": record.plan.to_json()})
    for overlay in OVERLAYS:
        content = read_template(overlay)
        if overlay == "evaluate" and record.members > 1:
            content["network_def"] = create_ensemble_component(config["network_def"], record.members)
        write_json(run.configs / f"{overlay}.json", content)


def render_bundle(method: str, directory: Path) -> Path:
    """Write an untrained bundle.

    Args:
        method: The method's name.
        directory: The output directory.

    Returns:
        The path of its train config.
    """
    config = create_train_config(method)
    bundle = RunFolder(directory)
    record = RunRecord(format_version=FORMAT_VERSION, method=method, plan=create_plan(network=config["network"]))
    write_inference_files(bundle, record, config["description"], EXAMPLE_LABELS)
    write_text(bundle.configs / "train.yaml", yaml.safe_dump(config, sort_keys=False, width=116))
    for overlay in OVERLAYS:
        shutil.copyfile(TEMPLATE_DIRECTORY / f"{overlay}.yaml", bundle.configs / f"{overlay}.yaml")
    write_text(bundle.model_card, README.format(**config))
    return bundle.configs / "train.yaml"


def write_bundles(out: str | Path) -> Path:
    """Write the untrained bundle of every method.

    Args:
        out: A new or empty directory.

    Returns:
        That directory.
    """
    output_directory = require_empty_directory(out)
    for method in METHODS:
        render_bundle(method, output_directory / method)
    return output_directory
