"""The migration of runs from format 1 to format 2.

Format 1 stored the trainer's wiring in its train configs. Format 2 stores plain values and a few factories. Weights,
label maps, plans and inference configs are the same in both. A stored file is migrated when it is read, not rewritten.
"""

import re
from collections.abc import Mapping
from dataclasses import fields
from typing import Any

from monai_ssl.config.methods import METHODS
from monai_ssl.config.options import PseudoLabelConfig, TrainOptions
from monai_ssl.config.plan import Plan
from monai_ssl.config.template import create_train_config, read_template

FORMAT_VERSION = 2

RENAMED_COMPONENTS = {
    "clock": "progress",
    "Validation": "PeriodicValidationHandler",
    "TensorBoard": "TensorBoardHandler",
}
RENAMED_STATE_KEYS = {
    "critic": "discriminator",
    "previous": "previous_progress",
    "updates": "update_count",
    "refused": "rejected_cases",
    "watched": "preview_cases",
    "best": "best_dice",
}


def is_format_1(config: Mapping[str, Any]) -> bool:
    """Return whether `config` is a train config of format 1."""
    return "clock" in config and "train" in config


def migrate_train_config(config: dict[str, Any]) -> dict[str, Any]:
    """Return the train config `config`, with any overlay merged into it, in the current format."""
    if not is_format_1(config):
        return config
    migrated = create_train_config(config["name"] if config["name"] in METHODS else "supervised")
    method = {key: value for key, value in config["method"].items() if key not in ("network", "plan", "peer")}
    if config["name"] == "cross_teaching" and method["_target_"] == "monai_ssl.methods.CrossPseudo":
        method["_target_"] = migrated["method"]["_target_"]
    pseudo_label_keys = {setting.name for setting in fields(PseudoLabelConfig)}
    pseudo_labels = {
        key: value
        for key, value in config["pseudo_labels"].items()
        if key in pseudo_label_keys and not isinstance(value, str)  # Strings are expressions that derived a default.
    }
    migrated |= {option.name: config[option.name] for option in fields(TrainOptions) if option.name in config}
    migrated |= {"method": method | {"_mode_": "callable"}, "pseudo_labels": pseudo_labels}
    if {"recipe", "grid", "optimizer", "counterpart"} <= config["settings"].keys():
        # A run's own config holds its whole plan, in which omitted keys had their defaults.
        migrated["settings"] = Plan.from_json(config["settings"]).to_json()
    migrated["train"]["handlers"] += [handler for handler in config["train"]["handlers"] if _is_custom(handler)]
    if "split" in config:
        migrated |= read_template("evaluate") | {"split": config["split"]}
    if "finalize" in config:
        migrated |= read_template("multi_gpu_train")
    return migrated


def _is_custom(handler: object) -> bool:
    return isinstance(handler, dict) and not handler["_target_"].startswith("monai_ssl.")


def migrate_checkpoint(checkpoint: dict[str, Any], config: Mapping[str, Any], plan: Plan) -> dict[str, Any]:
    """Return a checkpoint in the current format.

    Args:
        checkpoint: The loaded checkpoint.
        config: The migrated train config that the run was started with.
        plan: The run's stored plan.
    """
    if "format_version" in checkpoint:
        # An entry that was added to the plan since has its default.
        saved_plan = Plan.from_json(checkpoint["settings"]["plan"]).to_json()
        return checkpoint | {"settings": checkpoint["settings"] | {"plan": saved_plan}}
    states = {}
    for name, state in checkpoint["state"].items():
        renamed_state = {_rename_first_word(key, RENAMED_STATE_KEYS): value for key, value in state.items()}
        states[_rename_first_word(name, RENAMED_COMPONENTS)] = renamed_state
    process_count = int(checkpoint["settings"]["processes"])
    settings = TrainOptions.from_config(config).get_resume_settings(plan, process_count)
    return {"format_version": FORMAT_VERSION, "settings": settings, "data": checkpoint["data"], "state": states}


def _rename_first_word(key: str, names: Mapping[str, str]) -> str:
    return re.sub(r"^\w+", lambda match: names.get(match[0], match[0]), key)
