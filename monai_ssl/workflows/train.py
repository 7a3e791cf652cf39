"""Trains a model."""

import logging
import tempfile
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pydantic import JsonValue

from data_prep.errors import InputError
from monai_ssl.config.methods import DEFAULT_METHOD, METHODS
from monai_ssl.errors import unwrap_input_errors
from monai_ssl.run_directory import RunFolder

RECALLED_OPTIONS = (
    *("method", "pseudo_labels", "settings", "screen", "recipe", "network", "encoder", "seed", "labeled", "unlabeled"),
    *("weights", "init_from", "precision", "checkpoint_every", "validations"),
)


def _check_plain_value(name: str, value: object) -> None:
    if isinstance(value, str) and value.startswith(("$", "@", "%")):
        raise InputError(f"{name} cannot be {value!r}: MONAI would evaluate a value that starts with $, @ or %.")
    if isinstance(value, Mapping | list | tuple):
        for item in value.values() if isinstance(value, Mapping) else value:
            _check_plain_value(name, item)


def _convert_settings(settings: Mapping[str, JsonValue], saved_settings: Mapping[str, Any]) -> dict[str, Any]:
    """Return config overrides for dotted setting names. Those that name no other config key are plan entries."""
    plan_settings = dict(saved_settings)
    overrides: dict[str, Any] = {"settings": plan_settings}
    for name, value in settings.items():
        section, _, key = name.partition(".")
        if section in ("method", "pseudo_labels") and key:
            overrides[f"{section}::{key}"] = value
        elif name == "screen":
            overrides[name] = value
        else:
            plan_settings[section] = plan_settings.get(section, {}) | {key: value} if key else value
    return overrides


def _run_bundle(method: str, overrides: Mapping[str, Any]) -> None:
    # These imports take seconds, which count toward the budget. A run that is rejected does not wait for them.
    from monai.bundle import ConfigWorkflow

    from monai_ssl.bundle.rendering import render_bundle

    logging.getLogger("monai.bundle.workflows").setLevel(logging.ERROR)
    with tempfile.TemporaryDirectory() as directory:
        workflow = ConfigWorkflow(str(render_bundle(method, Path(directory))), logging_file=False, **overrides)
        workflow.initialize()
        workflow.run()


@unwrap_input_errors()
def train(
    data: str | Path,
    out: str | Path,
    *,
    method: str | None = None,
    network: str | None = None,
    recipe: str | None = None,
    encoder: str | None = None,
    steps: int | None = None,
    minutes: float | None = None,
    seed: int | None = None,
    resume: bool = False,
    weights: bool | str | Path | None = None,
    init_from: str | Path | None = None,
    labeled: int | None = None,
    unlabeled: int | None = None,
    fold: Path | None = None,
    device: str | None = None,
    precision: str | None = None,
    compile: bool | None = None,
    checkpoint_every: int | None = None,
    validations: int | None = None,
    settings: Mapping[str, JsonValue] | None = None,
) -> Path:
    """Render a method's bundle and run it. docs/training.md gives the defaults.

    Args:
        data: A prepared dataset.
        out: The run directory.
        method: The method's name.
        network: A network's name, or the dotted path of a class.
        recipe: `planned`, `polyp_paper` or `cardiac_paper`.
        encoder: A timm name to use in place of the network's default encoder.
        steps: A budget in steps.
        minutes: A budget in wall-clock time.
        seed: The seed of all random draws.
        resume: Continue the run in `out`. Omitted options keep their values, except `device` and `compile`.
        weights: Whether to start from pretrained weights, or a directory that `download_weights` filled.
        init_from: An earlier run whose weights to start from.
        labeled: Keep the masks of only the first so many patients or images.
        unlabeled: Use at most so many unlabeled cases.
        fold: The file of one of `cross_validate`'s folds.
        device: `cpu`, `cuda:N` or `mps`.
        precision: `auto`, `bf16` or `fp32`.
        compile: Use `torch.compile`.
        checkpoint_every: The steps between checkpoints.
        validations: The number of validations, including the last.
        settings: Values by dotted name, as `--set` takes them.

    Returns:
        The run directory.
    """
    start_time = time.monotonic()
    run = RunFolder(out)
    if resume and run.is_finished:
        from monai_ssl.bundle.report import complete_run

        complete_run(run)
        return run.path
    run.check_writable(resume)
    saved = run.read_train_config() if resume and run.checkpoint.exists() else {}
    method = method or (saved["name"] if saved.get("name") in METHODS else DEFAULT_METHOD)
    recalled_keys = RECALLED_OPTIONS if steps or minutes else (*RECALLED_OPTIONS, "steps", "minutes")
    overrides = {key: saved[key] for key in recalled_keys if key in saved and saved["name"] == method}
    given = {
        # MONAI never takes a Path for an expression.
        "dataset_dir": Path(data),
        "output_dir": run.path,
        "init_from": init_from and Path(init_from).resolve(),
        "weights": Path(weights).resolve() if isinstance(weights, str | Path) else weights,
        "device": device,
        "network": network,
        "recipe": recipe,
        "encoder": encoder,
        "steps": steps,
        "minutes": minutes,
        "seed": seed,
        "resume": resume,
        "labeled": labeled,
        "unlabeled": unlabeled,
        "fold": fold,
        "precision": precision,
        "compile": compile,
        "checkpoint_every": checkpoint_every,
        "validations": validations,
        "start_time": start_time,
    }
    for name, value in {**given, **(settings or {})}.items():
        _check_plain_value(name, value)
    overrides |= {key: value for key, value in given.items() if value is not None}
    overrides |= _convert_settings(settings or {}, overrides.get("settings", {}))
    _run_bundle(method, overrides)
    return run.path
