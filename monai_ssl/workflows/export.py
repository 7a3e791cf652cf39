"""Writes the part of a run that can be shared."""

import shutil
import sys
from dataclasses import replace
from pathlib import Path

from data_prep.errors import InputError
from monai_ssl.bundle.inference_config import load_pipeline
from monai_ssl.bundle.metadata import create_data_format
from monai_ssl.bundle.model_card import format_model_card
from monai_ssl.bundle.rendering import write_train_configs
from monai_ssl.config.migration import FORMAT_VERSION
from monai_ssl.errors import unwrap_input_errors
from monai_ssl.exporting.standalone import write_standalone_files
from monai_ssl.exporting.traced import write_onnx, write_torchscript
from monai_ssl.files import require_empty_directory, write_json, write_text
from monai_ssl.run_directory import RunFolder

# An allowlist, so that no other file can reveal a patient.
COPIED_FILES = (
    *("models/model.pt", "models/labels.json", "models/quality.json", "models/int8.json"),
    "configs/logging.conf",
)


def _write_export(source: RunFolder, target: RunFolder) -> None:
    for name in COPIED_FILES:
        if (source.path / name).is_file():
            (target.path / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(source.path / name, target.path / name)
    record = replace(source.read_record(), format_version=FORMAT_VERSION)
    updated_metadata = {
        "required_packages_version": write_standalone_files(source, target),
        "network_data_format": create_data_format(record.plan, source.read_labels()),
        "monai_ssl": record.to_json(),
    }
    write_json(target.metadata, source.read_metadata() | updated_metadata)
    write_text(target.model_card, format_model_card(source, is_standalone=True))
    write_train_configs(target, record)
    network = load_pipeline(target, "cpu").network
    for write_traced_network in (write_onnx, write_torchscript):
        try:
            write_traced_network(target, record.plan, network)
        except InputError as error:  # A custom network may not trace, and the bundle works without these files.
            print(error, file=sys.stderr)


@unwrap_input_errors()
def export(run: str | Path, out: str | Path) -> Path:
    """Write a run as a bundle that predicts without this package, with ONNX and TorchScript and nothing private.

    Args:
        run: A finished run.
        out: A new or empty directory.

    Returns:
        That directory.
    """
    source = RunFolder.open(run)
    output_directory = require_empty_directory(out)
    try:
        _write_export(source, RunFolder(output_directory))
    except BaseException:
        # A partial bundle would block the repeated command.
        for name in ("models", "configs", "docs", "scripts"):
            shutil.rmtree(output_directory / name, ignore_errors=True)
        for name in ("LICENSE", "requirements.txt"):
            (output_directory / name).unlink(missing_ok=True)
        raise
    return output_directory
