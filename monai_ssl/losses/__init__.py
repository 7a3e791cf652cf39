"""Losses on soft targets.

A target has the shape (B, classes, *spatial). Its sum over the classes is the pixel's weight, so an all-zero pixel is
ignored.
"""

from monai_ssl.losses.functional import compute_entropy, cross_entropy, dice_loss, harden, squared_error
from monai_ssl.losses.segmentation import SegmentationLoss
from monai_ssl.losses.terms import LossTerms

__all__ = ["LossTerms", "SegmentationLoss", "compute_entropy", "cross_entropy", "dice_loss", "harden", "squared_error"]
