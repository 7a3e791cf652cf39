"""The options that resolve an ambiguous image or mask file."""

import argparse
import math
from dataclasses import dataclass
from typing import Literal

from data_prep.errors import InputError

_CHOICES = {"mask_orientation": ("displayed", "stored"), "mask_decoding": ("exact", "nearest")}


@dataclass(frozen=True)
class ReadOptions:
    """How `prepare` and `score` read files. Each field is the command-line option of the same name.

    Args:
        trust_image_geometry: Accept a mask that has its image's shape and another header.
        mask_orientation: Whether masks were drawn on the `displayed` or the `stored` pixels of images that have an
            EXIF orientation. None makes an ambiguous pair an error.
        mask_decoding: `exact` makes every stored value a class, and `nearest` snaps each value to the nearest class.
            None makes an ambiguous mask an error.
        sparse_slices: Whether the empty slices of a volume's mask are unlabeled. None makes a mask whose foreground
            lies on isolated slices an error.
        spacing: The voxel size (x, y, z) in millimeters of TIFF stacks.
        segments: The segments, ROIs or labels to use, as text for `parse_segments`. None uses all.
    """

    trust_image_geometry: bool = False
    mask_orientation: Literal["displayed", "stored"] | None = None
    mask_decoding: Literal["exact", "nearest"] | None = None
    spacing: tuple[float, float, float] | None = None
    sparse_slices: bool | None = None
    segments: str | None = None

    def __post_init__(self) -> None:
        for name, choices in _CHOICES.items():
            value = getattr(self, name)
            if value is not None and value not in choices:
                raise InputError(f"--{name.replace('_', '-')} {value}: choose {' or '.join(choices)}.")


DEFAULT_READ_OPTIONS = ReadOptions()


def add_read_arguments(parser: argparse.ArgumentParser) -> None:
    """Add one option per field of `ReadOptions`, each with the default None.

    Args:
        parser: The parser of a command that reads masks.
    """
    parser.add_argument(
        "--trust-image-geometry",
        action=argparse.BooleanOptionalAction,
        help="accept a mask that has its image's shape and another header",
    )
    parser.add_argument(
        "--mask-orientation",
        choices=_CHOICES["mask_orientation"],
        help="the pixels that masks were drawn on, where images have an EXIF orientation",
    )
    parser.add_argument(
        "--mask-decoding",
        choices=_CHOICES["mask_decoding"],
        help="make every mask value a class, or snap other values to the nearest class",
    )
    parser.add_argument("--spacing", type=parse_spacing, metavar="X,Y,Z", help="the voxel size of TIFF stacks in mm")
    parser.add_argument(
        "--segments", metavar="NAMES", help="use only these segments, ROIs or labels, such as 'liver,tumor=GTV.*'"
    )


def parse_spacing(text: str) -> tuple[float, ...]:
    """Return the value of `--spacing`.

    Args:
        text: Three positive numbers, separated by commas.
    """
    try:
        spacing = tuple(map(float, text.split(",")))
    except ValueError:
        spacing = ()
    if len(spacing) != 3 or not all(0 < length < math.inf for length in spacing):
        raise argparse.ArgumentTypeError(f"expected three positive numbers such as 0.5,0.5,2, not {text!r}")
    return spacing
