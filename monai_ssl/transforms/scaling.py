"""A scan's channels and intensities as a network expects them."""

import math
from dataclasses import dataclass

import numpy as np
from torch import Tensor

from data_prep.errors import InputError
from data_prep.io.scan import Scan
from monai_ssl.config.sections import ScalingConfig, Window


def subsample_values(array: np.ndarray, count: int = 2**18) -> np.ndarray:
    """Return evenly spread values of an array, as float32 (C, values).

    Args:
        array: Shape (C, planes, rows, columns).
        count: The approximate number of values per channel.
    """
    step = math.ceil(math.sqrt(array[0].size / count))
    return array[:, :, ::step, ::step].reshape(len(array), -1).astype(np.float32)


def count_color_channels(image_2d: np.ndarray) -> int:
    """Return the number of channels of `image_2d` (C, H, W), which is 1 for grayscale stored as RGB."""
    if len(image_2d) != 3:
        return len(image_2d)
    values = subsample_values(image_2d[:, None], 2**12)
    return 3 if np.ptp(values, axis=0).mean() > 0.01 * np.ptp(values) else 1


def is_mostly_grayscale(image_2d: np.ndarray) -> bool:
    """Return whether `image_2d` (C, H, W) is grayscale apart from overlays such as calipers or a Doppler box."""
    values = subsample_values(image_2d[:, None], 2**12)
    margin = 0.05 * np.ptp(values)
    # Black borders and white slide backgrounds are gray in every modality.
    is_content = (values.max(0) > values.min() + margin) & (values.min(0) < values.max() - margin)
    return not is_content.any() or bool(np.median(np.ptp(values[:, is_content], axis=0)) <= 0.4 * margin)


def _average_windows_(channel: Tensor, bounds: Window) -> None:
    lows, highs = np.reshape(bounds, (-1, 2)).T
    knots = np.unique(bounds)
    levels = ((knots[:, None] - lows) / (highs - lows)).clip(0, 1).mean(1)
    for plane in channel.numpy():
        plane[:] = np.interp(plane, knots, levels)


@dataclass(frozen=True)
class Scaling(ScalingConfig):
    """Intensity normalization, with the arguments of `ScalingConfig`."""

    def _accepts_channels(self, array: np.ndarray, allow_frames: bool) -> bool:
        if len(array) == self.channels:
            return True
        if self.volumes:
            return allow_frames and self.channels == 1
        if {len(array), self.channels} != {1, 3}:
            return False
        if self.any_colour or count_color_channels(array) == self.channels:
            return True
        return self.channels == 1 and is_mostly_grayscale(array)

    def match_channels(self, scan: Scan, allow_frames: bool = False) -> np.ndarray:
        """Return a scan's array with the expected channels.

        Args:
            scan: The scan.
            allow_frames: Accept the frames of a cine in place of a one-channel volume.

        Raises:
            InputError: The scan has another dimensionality, or channels that cannot be converted.
        """
        array = scan.array
        name = scan.path or "The array"
        remedy = "Exclude it, or train on such images."
        if (array.ndim == 4) != self.volumes:
            actual, expected = ("2D image", "volumes") if self.volumes else ("volume", "2D images")
            raise InputError(f"{name} is a {actual}, but this run is for {expected}. {remedy}")
        if not self._accepts_channels(array, allow_frames):
            raise InputError(f"{name} has {len(array)} channel(s), but this run is for {self.channels}. {remedy}")
        if self.volumes or len(array) == self.channels:
            return array
        return np.broadcast_to(array.mean(0, dtype=np.float32), (self.channels, *array.shape[1:]))

    def normalize_(self, volume: Tensor, source: np.ndarray) -> Tensor:
        """Return a volume after normalizing it in place.

        Args:
            volume: The resampled volume (C, planes, rows, columns).
            source: The array that it was resampled from, whose percentiles are used.
        """
        values = subsample_values(source)
        # The channels of a 2D image share one scale, which keeps its colors.
        for index, channel in enumerate(volume if self.volumes else volume[None]):
            channel_values = values[index] if self.volumes else values
            window = self.windows[index % self.channels] if self.windows else None
            if window and len(window) > 2:
                _average_windows_(channel, window)
                continue
            low, high = window or np.percentile(channel_values, self.percentiles)
            if high <= low:
                high = channel_values.max()
            channel.sub_(float(low)).div_(float(high - low) or math.inf).clamp_(0, 1 if window else 1.5)
        return volume
