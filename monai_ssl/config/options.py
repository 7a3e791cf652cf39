"""The options of a training run, as the command line, Python and a bundle config give them."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, JsonValue, NonNegativeFloat

from data_prep.errors import InputError
from monai_ssl.config.parsing import Count, Fraction, PositiveCount, PositiveFraction, Section
from monai_ssl.config.plan import Plan

# MONAI's command line turns a directory such as 2024 into a number.
Directory = Annotated[Path, BeforeValidator(str)]
FIXED_ON_RESUME = (
    *("method", "steps", "minutes", "seed", "recipe", "network", "encoder"),
    *("labeled", "unlabeled", "pseudo_labels", "screen"),
)


@dataclass(frozen=True)
class PseudoLabelConfig(Section):
    """The settings under `pseudo_labels`, which are arguments of `monai_ssl.handlers.PseudoLabelUpdate`."""

    start: Fraction = 0.5
    interval: PositiveFraction = 0.05
    threshold: NonNegativeFloat = 0.02
    momentum: Fraction = 0.5
    batch: PositiveCount | None = None
    patch: tuple[PositiveCount, ...] | None = None
    keep_largest: bool = False
    connected: bool = False


@dataclass(frozen=True)
class TrainOptions(Section):
    """The plain values of a train config. docs/training.md describes each.

    Attributes:
        name: The bundle's method name.
        method: The method's class under `_target_`, and its arguments.
        fold: The file of a cross-validation's fold, which replaces the dataset's splits.
        pseudo_labels: Overrides of `PseudoLabelConfig`.
        settings: Overrides of the plan.
    """

    name: str
    description: str
    method: dict[str, JsonValue]
    dataset_dir: Directory | None = None
    output_dir: Directory | None = None
    steps: PositiveCount | None = None
    minutes: Annotated[float, Field(gt=0, strict=True)] | None = None
    seed: Count = 0
    resume: bool = False
    recipe: str = "planned"
    network: str | None = None
    encoder: str | None = None
    weights: bool | Path = True
    init_from: Directory | None = None
    labeled: PositiveCount | None = None
    unlabeled: Count | None = None
    fold: Directory | None = None
    screen: bool = False
    precision: Literal["auto", "bf16", "fp32"] = "auto"
    compile: bool = False
    checkpoint_every: PositiveCount | None = None
    validations: Count = 4
    settings: dict[str, JsonValue] = field(default_factory=dict)
    pseudo_labels: dict[str, JsonValue] = field(default_factory=dict)

    @classmethod
    def from_config(cls, config: Mapping[str, Any]) -> Self:
        """Return the validated options in the train config `config`, whose other keys are ignored."""
        content = {option.name: config[option.name] for option in fields(cls) if option.name in config}
        content["method"] = {key: value for key, value in config["method"].items() if key != "_mode_"}
        options = cls.from_json(content)
        if options.steps and options.minutes:
            raise InputError("Both steps and minutes are set. Give one budget.")
        PseudoLabelConfig.from_json(options.pseudo_labels, prefix="pseudo_labels.")
        return options

    def get_resume_settings(self, plan: Plan, process_count: int) -> dict[str, JsonValue]:
        """Return everything that must be unchanged when a run resumes.

        Args:
            plan: The run's plan.
            process_count: The number of training processes.
        """
        content = self.to_json()
        return {key: content[key] for key in FIXED_ON_RESUME} | {"processes": process_count, "plan": plan.to_json()}
