"""A bundle's configs/metadata.json."""

import re
from typing import Any

import monai
import numpy
import torch

from data_prep.labels.label_map import Labels
from monai_ssl import __version__
from monai_ssl.config.plan import Plan
from monai_ssl.config.record import RunRecord

SCHEMA = "https://github.com/Project-MONAI/MONAI-extra-test-data/releases/download/0.8.1/meta_schema_20240725.json"


def _escape_config_text(text: str) -> str:
    # A space keeps MONAI from taking the text for an expression, a reference or a macro.
    return re.sub(r"^(?=[$@%])|(?<=[@%])(?=#|::)", " ", text)


def create_data_format(plan: Plan, labels: Labels) -> dict[str, Any]:
    """Return the `network_data_format` of a bundle's metadata.

    Args:
        plan: The run's plan.
        labels: The classes.
    """
    shared_format = {
        "type": "image",
        "spatial_shape": list(plan.apply_prediction_zoom().patch),
        "dtype": "float32",
        "is_patch_data": plan.grid.size != plan.patch,
    }
    input_format = shared_format | {
        "format": "magnitude",
        "modality": "any",
        "num_channels": plan.scaling.channels,
        "value_range": [0, 1.5],
        "channel_def": {str(index): f"channel {index}" for index in range(plan.scaling.channels)},
    }
    output_format = shared_format | {
        "format": "labels",
        "num_channels": plan.classes,
        "value_range": [],
        "channel_def": {str(index): _escape_config_text(name) for index, name in enumerate(labels.names)},
    }
    return {"inputs": {"image": input_format}, "outputs": {"pred": output_format}}


def create_metadata(record: RunRecord, description: str, labels: Labels) -> dict[str, Any]:
    """Return MONAI's bundle metadata, with the run's record under `monai_ssl`.

    Args:
        record: The run.
        description: The method's description.
        labels: The classes.
    """
    return {
        "schema": SCHEMA,
        "version": __version__,
        "changelog": {__version__: "Written by monai-ssl."},
        "monai_version": monai.__version__,
        "pytorch_version": torch.__version__.partition("+")[0],
        "numpy_version": numpy.__version__,
        "required_packages_version": {"monai-ssl": __version__},
        "name": record.method,
        "task": "Semi-supervised segmentation",
        "description": description,
        "authors": "The monai-ssl project",
        "copyright": "Apache-2.0 for the configs. Trained weights follow the terms of their data and encoder.",
        "intended_use": "Research only. Not a medical device.",
        "network_data_format": create_data_format(record.plan, labels),
        "monai_ssl": record.to_json(),
    }
