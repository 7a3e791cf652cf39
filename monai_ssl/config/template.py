"""Train configs, rendered from one template."""

from pathlib import Path
from typing import Any

import yaml

from monai_ssl.config.methods import METHODS
from monai_ssl.errors import create_choice_error

TEMPLATE_DIRECTORY = Path(__file__).parent / "templates"
OVERLAYS = ("multi_gpu_train", "evaluate")


def read_template(name: str) -> dict[str, Any]:
    """Return the template called `name`: `train`, or one of `OVERLAYS`."""
    return yaml.safe_load((TEMPLATE_DIRECTORY / f"{name}.yaml").read_bytes())


def create_train_config(method: str) -> dict[str, Any]:
    """Return the default train config of the method called `method`."""
    if method not in METHODS:
        raise create_choice_error("method", method, METHODS)
    spec = METHODS[method]
    config = read_template("train")
    return config | {
        "name": method,
        "description": spec.description,
        "network": spec.network,
        "screen": spec.screen,
        "method": config["method"] | {"_target_": spec.target} | spec.arguments,
        "pseudo_labels": dict(spec.pseudo_labels),
    }
