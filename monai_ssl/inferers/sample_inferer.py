"""From a scan's samples to probabilities."""

import math
from collections.abc import Callable, Sequence
from types import EllipsisType
from typing import Any

import numpy as np
import torch
from monai.inferers import Inferer, sliding_window_inference
from scipy import ndimage
from torch import Tensor

from monai_ssl.hardware import create_autocast, to_channels_last
from monai_ssl.networks.base import resize

MAX_PIXELS_PER_BATCH = {"cpu": 2**17, "cuda": 2**22, "mps": 2**20}  # On a CPU, small batches stay in its cache.
FOCUS_MARGIN = 16


def find_focus_box(probabilities: Tensor, min_size: int) -> tuple[EllipsisType | slice, ...]:
    """Return an index for the rows and columns around the main structure, or for everything if there is none.

    Args:
        probabilities: Shape (N, classes, H, W).
        min_size: The smallest side of the box, in pixels.
    """
    slice_counts = (probabilities[:, 0] < 0.5).sum(0).cpu().numpy()
    components, component_count = ndimage.label(slice_counts)
    if not component_count:
        return (...,)
    main_index = np.bincount(components.ravel(), slice_counts.ravel())[1:].argmax()
    box = []
    for span, size in zip(ndimage.find_objects(components)[main_index], slice_counts.shape, strict=True):
        padded_length = math.ceil((span.stop - span.start + 2 * FOCUS_MARGIN) / 16) * 16
        length = min(size, max(min_size, padded_length))
        start = min(max((span.start + span.stop - length) // 2, 0), size - length)
        box.append(slice(start, start + length))
    return (..., *box)


def _concatenate(tensors: list[Tensor]) -> Tensor:
    return tensors[0] if len(tensors) == 1 else torch.cat(tensors)  # This avoids copying a whole volume.


class SampleInferer(Inferer):
    """Sliding-window inference with test-time augmentation, over the N samples of each scan.

    Args:
        window: The largest size that the network takes at once. A larger sample is covered by overlapping windows.
        flips: For each additional view, the axes to flip, counted from the last as -1.
        overlap: The overlap of the windows, as a fraction.
        focus: If positive, the additional views cover only a box of at least this size around the main structure.
        zoom: The factor by which the additional views are enlarged.
        plain: Omit the additional views.
    """

    def __init__(
        self,
        window: Sequence[int],
        flips: Sequence[Sequence[int]] = (),
        overlap: float = 0.25,
        focus: int = 0,
        zoom: float = 1.0,
        plain: bool = False,
    ) -> None:
        self.window = list(window)
        self.flips = [] if plain else [list(axes) for axes in flips]
        self.overlap = overlap
        self.focus = focus
        self.zoom = zoom

    @torch.no_grad()
    def __call__(self, inputs: Tensor, network: Callable[..., Tensor], *args: Any, **kwargs: Any) -> Tensor:
        """Return half-precision probabilities (B, N, classes, *spatial).

        Args:
            inputs: Scans (B, N, C, *spatial).
            network: Maps a batch of samples to logits.
            *args: Not used.
            **kwargs: Not used.
        """
        scans = []
        for samples in inputs.as_subclass(Tensor):
            probabilities = self._predict_view(samples, network)
            box = find_focus_box(probabilities, self.focus) if self.flips and self.focus else (...,)
            for view_count, axes in enumerate(self.flips, 2):
                view = self._predict_view(samples[box].flip(axes), network, self.zoom).flip(axes)
                probabilities[box].lerp_(view, 1 / view_count)
            scans.append(probabilities[None])
        return _concatenate(scans)

    def _predict_view(self, samples: Tensor, network: Callable[..., Tensor], zoom: float = 1.0) -> Tensor:
        device = next(network.parameters()).device if isinstance(network, torch.nn.Module) else samples.device

        def predict_batch(batch: Tensor) -> Tensor:
            spatial_size = batch.shape[2:]
            batch = batch.to(device, torch.float32)
            if zoom != 1:
                batch = resize(batch, [round(zoom * length) for length in spatial_size])
            with create_autocast(device):
                probabilities = network(to_channels_last(batch)).float().softmax(1)
            return probabilities if zoom == 1 else resize(probabilities, spatial_size)

        size = list(samples.shape[2:])
        roi_size = [min(lengths) for lengths in zip(self.window, size, strict=True)]
        window_count = max(1, MAX_PIXELS_PER_BATCH[device.type] // math.prod(roi_size))
        results = []
        for chunk in samples.split(window_count):
            if roi_size == size:
                result: Any = predict_batch(chunk)
            else:  # Its buffers take the input's dtype.
                result = sliding_window_inference(
                    chunk.half(), roi_size, window_count, predict_batch, self.overlap, "gaussian", 0.25
                )
            results.append(result.to(samples.device, torch.float16))
        return _concatenate(results)
