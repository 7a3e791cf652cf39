"""From probabilities to masks."""

import numpy as np
import torch
from scipy import ndimage
from torch import Tensor

# Softmax leaves each class a small probability everywhere. Over a whole image, that would outweigh an empty mask.
MIN_RELEVANT_PROBABILITY = 0.1


def compute_argmax(scores: Tensor) -> Tensor:
    """Return the argmax over the first axis of `scores`, as uint8. On a CPU, torch's is far slower on a short axis."""
    maximum = scores[0]
    indices = torch.zeros_like(maximum, dtype=torch.uint8)
    for index, class_scores in enumerate(scores[1:], 1):
        indices = torch.maximum(indices, (class_scores > maximum).byte() * index)
        maximum = torch.maximum(maximum, class_scores)
    return indices


def _find_main_component(mask: np.ndarray) -> np.ndarray:
    """Return the component with the largest product of class sizes, so that a large blob of one class cannot win."""
    foreground = mask > 0
    # Bridging gaps of one voxel keeps an organ whole when one of its slices was missed.
    components, component_count = ndimage.label(ndimage.maximum_filter(foreground, size=2), np.ones((3,) * mask.ndim))
    class_count = int(mask.max()) + 1
    codes = components[foreground] * class_count + mask[foreground]
    sizes = np.bincount(codes, minlength=(component_count + 1) * class_count).reshape(-1, class_count)
    return foreground & (components == np.log1p(sizes).sum(1).argmax())


def keep_largest_components_(mask: np.ndarray, connected: bool) -> np.ndarray:
    """Return a mask after removing, in place, all but the largest component of each class.

    Args:
        mask: Class indices.
        connected: The classes form one object, so first keep only their main joint component.
    """
    if not mask.any():
        return mask
    axes = range(mask.ndim)
    spans = [np.flatnonzero(mask.any(tuple(other for other in axes if other != axis))) for axis in axes]
    cropped = mask[tuple(slice(span[0], span[-1] + 1) for span in spans)]
    if connected:
        cropped *= _find_main_component(cropped)
    for index in range(1, int(cropped.max()) + 1):
        class_mask = cropped == index
        cropped[class_mask & ~_find_main_component(class_mask)] = 0
    return mask


def compute_confidence(probabilities: Tensor) -> float:
    """Return the Dice that `probabilities` (N, classes, *spatial) expect of their argmax, averaged over classes."""
    intersection, total, maximum = torch.zeros(3, probabilities.shape[1], dtype=torch.float64)
    for sample in probabilities.flatten(2):
        for chunk in sample.split(2**20, 1):
            chunk = chunk.float()
            is_predicted = chunk == chunk.amax(0)
            intersection += 2 * (chunk * is_predicted).sum(1)
            total += (chunk * (is_predicted | (chunk >= MIN_RELEVANT_PROBABILITY))).sum(1) + is_predicted.sum(1)
            maximum = torch.maximum(maximum, chunk.amax(1))
    # An empty mask scores 1 if the class is absent, and otherwise 0.
    return float(torch.where(intersection > 0, intersection / total, 1 - maximum)[1:].mean())
