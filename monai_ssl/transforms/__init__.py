"""MONAI transforms. The random ones take a whole batch (B, C, *spatial) on its device."""

from monai_ssl.transforms.cutmix import RandCutMix
from monai_ssl.transforms.dictionary import KeepLargestd, LoadScand, SaveMaskd, ToMaskd
from monai_ssl.transforms.grid import Grid
from monai_ssl.transforms.intensity import RandAppearance, RandNoise
from monai_ssl.transforms.scaling import Scaling
from monai_ssl.transforms.strong import RandStrongView
from monai_ssl.transforms.structures import RandStructures
from monai_ssl.transforms.warp import RandWarp, Warp

__all__ = [
    "Grid",
    "KeepLargestd",
    "LoadScand",
    "RandAppearance",
    "RandCutMix",
    "RandNoise",
    "RandStrongView",
    "RandStructures",
    "RandWarp",
    "SaveMaskd",
    "Scaling",
    "ToMaskd",
    "Warp",
]
