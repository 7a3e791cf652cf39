"""From a scan to the network's input. Training and prediction share it."""

import torch
from torch import Tensor

from data_prep.io.scan import Scan
from monai_ssl.transforms.grid import Grid
from monai_ssl.transforms.resampling import resample
from monai_ssl.transforms.scaling import Scaling


def preprocess_scan(
    scan: Scan, grid: Grid, scaling: Scaling, allow_frames: bool = False, is_spacing_confirmed: bool = False
) -> Tensor:
    """Return a scan as samples (N, C, *spatial) on the network's grid.

    Args:
        scan: The scan.
        grid: The network's grid.
        scaling: The intensity normalization.
        allow_frames: Accept a cine. Its frames then follow each other along N.
        is_spacing_confirmed: Accept a spacing that is unlike the training scans'.
    """
    layout = grid.get_layout(scan)
    array = layout.reorient(scaling.match_channels(scan, allow_frames))
    grid.check_spacing(scan, is_spacing_confirmed)
    volume = scaling.normalize_(resample(array, grid.get_shape(layout)), array)
    frames = [grid.to_samples(frame) for frame in volume.split(scaling.channels)]
    return frames[0] if len(frames) == 1 else torch.cat(frames)
