"""The nested sections of a plan."""

from dataclasses import dataclass, field
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, JsonValue, NonNegativeFloat, PositiveFloat

from monai_ssl.config.parsing import Count, Fraction, PositiveCount, Section


def _require_pairs(bounds: tuple[float, ...]) -> tuple[float, ...]:
    if not bounds or len(bounds) % 2 or any(low >= high for low, high in zip(bounds[::2], bounds[1::2], strict=True)):
        raise ValueError("a window is pairs of a low and a higher intensity")
    return bounds


Window = Annotated[tuple[float, ...], AfterValidator(_require_pairs)]


@dataclass(frozen=True)
class GridConfig(Section):
    """The size or spacing that a scan is resampled to.

    Attributes:
        spatial_dims: 2 for 2D images and slices, 3 for whole volumes.
        size: The size in pixels that each 2D image or slice is stretched to.
        spacing: The target spacing of volumes in millimeters. It takes precedence over `size`.
        source_spacing: The median finest spacing of the training volumes, in millimeters.
        source_extent: Their median longest side, in millimeters. Both serve to detect a wrong unit in a header.
        plane: The orientation of the slices in 2D. By default they lie along each volume's coarsest axis.
    """

    spatial_dims: Literal[2, 3]
    size: tuple[PositiveCount, ...] | None = None
    spacing: PositiveFloat | None = None
    source_spacing: PositiveFloat | None = None
    source_extent: PositiveFloat | None = None
    plane: Literal["axial", "coronal", "sagittal"] | None = None


@dataclass(frozen=True)
class ScalingConfig(Section):
    """Intensity normalization.

    Attributes:
        channels: The number of input channels.
        volumes: Whether the inputs are volumes and not 2D images.
        percentiles: The percentiles of each scan that map to 0 and 1.
        windows: Per channel, None or fixed ranges (CT), as low, high, low, high and so on. Each range maps to 0 and
            1, and the results are averaged.
        any_colour: Convert between grayscale and color 2D images, where the other type would be an error.
    """

    channels: PositiveCount
    volumes: bool
    percentiles: tuple[float, float] = (0.5, 99.5)
    windows: tuple[Window | None, ...] | None = None
    any_colour: bool = False


@dataclass(frozen=True)
class InfererConfig(Section):
    """The arguments of `monai_ssl.inferers.SampleInferer`."""

    window: tuple[PositiveCount, ...]
    flips: tuple[tuple[int, ...], ...] = ()
    overlap: Fraction = 0.25
    focus: Count = 0
    zoom: PositiveFloat = 1.0


@dataclass(frozen=True)
class OptimizerConfig(Section):
    """The optimizer. An argument that is None keeps torch's default.

    Attributes:
        name: The algorithm. `muon` uses AdamW for the parameters that are not wide matrices.
        lr: The peak learning rate.
        encoder: The learning rate factor of a convolutional encoder.
        transformer: The factor of a transformer's last block. None treats the transformer as any other encoder.
        transformer_head: The factor of the layers after a transformer.
    """

    name: Literal["muon", "adamw", "adam", "sgd"]
    lr: NonNegativeFloat
    weight_decay: NonNegativeFloat | None = None
    momentum: Fraction | None = None
    nesterov: bool | None = None
    betas: tuple[Fraction, Fraction] | None = None
    eps: PositiveFloat | None = None
    encoder: NonNegativeFloat = 1.0
    transformer: NonNegativeFloat | None = None
    transformer_head: NonNegativeFloat = 1.0


@dataclass(frozen=True)
class LossConfig(Section):
    """The arguments of `monai_ssl.losses.SegmentationLoss`."""

    dice: Fraction = 0.5
    per_image: bool = False


@dataclass(frozen=True)
class WarpConfig(Section):
    """The arguments of `monai_ssl.transforms.RandWarp`."""

    degrees: NonNegativeFloat = 0.0
    zoom: tuple[PositiveFloat, PositiveFloat] = (1.0, 1.0)
    shift: NonNegativeFloat = 0.0
    elastic: NonNegativeFloat = 0.0
    mirror: bool = False
    turn_prob: Fraction = 0.0
    mirror_turns_only: bool = False


@dataclass(frozen=True)
class NetworkConfig:
    """A network class and its arguments. In JSON they are one object, with the class under the key `class`.

    Attributes:
        target: The dotted path of the class.
        arguments: Its keyword arguments.
    """

    target: str
    arguments: dict[str, JsonValue] = field(default_factory=dict)

    @classmethod
    def from_json(cls, content: object) -> Self:
        """Return the config that the JSON object `content` describes."""
        if not isinstance(content, dict) or not isinstance(content.get("class"), str):
            raise ValueError("a network is an object with the key 'class'")
        return cls(content["class"], {key: value for key, value in content.items() if key != "class"})

    def to_json(self) -> dict[str, Any]:
        """Return the config as one JSON object."""
        return {"class": self.target, **self.arguments}
