"""Every setting of a run that its method does not own."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Annotated, Literal, Self

from pydantic import JsonValue, NonNegativeFloat, PlainSerializer, PlainValidator, PositiveFloat

from monai_ssl.config.parsing import Fraction, PositiveCount, PositiveFraction, Section
from monai_ssl.config.sections import (
    GridConfig,
    InfererConfig,
    LossConfig,
    NetworkConfig,
    OptimizerConfig,
    ScalingConfig,
    WarpConfig,
)

FlatNetworkConfig = Annotated[
    NetworkConfig, PlainValidator(NetworkConfig.from_json), PlainSerializer(NetworkConfig.to_json)
]


@dataclass(frozen=True)
class Plan(Section):
    """The settings that a recipe derives from the data. They are stored with the run.

    Attributes:
        recipe: The recipe that created the plan.
        classes: The number of classes, including the background.
        patch: The training patch size in pixels.
        counterpart: The second network of `cross_teaching`.
        steps: The run's length. It is an estimate where the budget is in minutes.
        labeled_batch: Labeled samples per step and process.
        unlabeled_batch: Unlabeled samples per step and process.
        ema_horizon: The fraction of the run that the teacher averages over.
        mirror: Whether methods may flip images and rotate them by 90 degrees.
        appearance: The strength of the intensity augmentation.
        cutmix: The probability of CutMix.
        swell: The largest displacement of a class's border, as a fraction of the patch size.
        shade: The largest logarithm of a class's change in brightness.
        near: The probability that a patch is centered on foreground.
        slice_jitter: How far from the foreground's slice such a patch may lie, as a fraction of its slice count.
        warm_up: The fraction of the run that uses labeled images only.
        update_interval: The fraction of the run between pseudo-label updates.
        teacher_in_train_mode: Whether the teacher uses dropout and batch statistics.
        keep_largest: Whether post-processing keeps the largest component of each class.
        connected: Whether the classes together form one component.
        speed: The device speed that the plan assumes, relative to two CPU cores without bf16.
        prediction_zoom: How much larger than in training the grid's `size`, the patch and the window are in prediction.
    """

    recipe: str
    classes: PositiveCount
    grid: GridConfig
    scaling: ScalingConfig
    patch: tuple[PositiveCount, ...]
    network: FlatNetworkConfig
    counterpart: FlatNetworkConfig
    inferer: InfererConfig
    steps: PositiveCount
    labeled_batch: PositiveCount
    unlabeled_batch: PositiveCount
    optimizer: OptimizerConfig
    schedule: Literal["constant", "poly", "linear"]
    ema_horizon: PositiveFloat
    mirror: bool
    loss: LossConfig = field(default_factory=LossConfig)
    warp: WarpConfig = field(default_factory=WarpConfig)
    appearance: NonNegativeFloat = 0.0
    cutmix: Fraction = 0.0
    swell: NonNegativeFloat = 0.0
    shade: NonNegativeFloat = 0.0
    near: Fraction = 0.0
    slice_jitter: Fraction = 0.0
    warm_up: Fraction = 0.0
    update_interval: PositiveFraction = 0.05
    teacher_in_train_mode: bool = False
    keep_largest: bool = False
    connected: bool = False
    speed: PositiveFloat = 1.0
    prediction_zoom: PositiveFloat = 1.0

    def apply_prediction_zoom(self) -> Self:
        """Return the plan at the resolution of prediction. Only a grid with a `size` is affected."""

        def zoom_size(size: tuple[int, ...]) -> tuple[int, ...]:
            return tuple(round(length * self.prediction_zoom) for length in size)

        if not self.grid.size:
            return self
        return replace(
            self,
            grid=replace(self.grid, size=zoom_size(self.grid.size)),
            patch=zoom_size(self.patch),
            inferer=replace(self.inferer, window=zoom_size(self.inferer.window)),
            prediction_zoom=1.0,
        )

    def apply_settings(self, settings: Mapping[str, JsonValue]) -> Self:
        """Return the plan with `settings` applied. A section is updated key by key, unless it names a `class`."""
        content = self.to_json()
        for name, value in settings.items():
            if isinstance(value, dict) and isinstance(content.get(name), dict) and "class" not in value:
                value = content[name] | value
            content[name] = value
        return self.from_json(content)

    def format_summary(self) -> str:
        """Return the network, recipe, patch and batch size as one phrase."""
        network = self.network.target.rpartition(".")[2]
        if encoder := self.network.arguments.get("encoder"):
            network += f" on {encoder}"
        size = "x".join(map(str, self.patch))
        spacing = f" at {self.grid.spacing} mm" if self.grid.spacing else ""
        return (
            f"{network}, {self.recipe} recipe, {size} pixels{spacing}, "
            f"batches of {self.labeled_batch} labeled and {self.unlabeled_batch} unlabeled samples"
        )
