"""Images (3, H, W) for TensorBoard of what a run is learning."""

from collections.abc import Sequence

import numpy as np
import torch
from monai.networks import eval_mode
from torch import Tensor

from monai_ssl.data.sampler import Batch, PatchBatchSampler
from monai_ssl.engines.interface import MethodInterface
from monai_ssl.losses import harden
from monai_ssl.networks.base import resize

CLASS_COLORS = torch.tensor([[0.1, 0.9, 0.4], [0.2, 0.4, 1.0], [0.9, 0.2, 0.2], [1.0, 0.8, 0.1], [0.8, 0.3, 0.9]])
OPACITY = 0.6
TILE_SIZE = (160, 160)


def _render_row(image: Tensor, *targets: Tensor) -> Tensor:
    """Return an image (C, *spatial) beside its overlay with each target. A volume shows its fullest plane."""
    tensors = [tensor.detach().float().cpu() for tensor in (image, *targets)]
    if image.ndim == 4:
        plane_index = tensors[1][1:].sum((0, 2, 3)).argmax()
        tensors = [tensor[:, plane_index] for tensor in tensors]
    rgb = (tensors[0] if len(image) == 3 else tensors[0][:1].expand(3, -1, -1)).clamp(0, 1)
    tiles = [rgb]
    for target in tensors[1:]:
        foreground = target[1:]
        colors = CLASS_COLORS[torch.arange(len(foreground)) % len(CLASS_COLORS)]
        tiles.append(
            rgb * (1 - OPACITY * foreground.sum(0)) + OPACITY * torch.einsum("khw,kc->chw", foreground, colors)
        )
    return torch.cat(list(resize(torch.stack(tiles), TILE_SIZE)), 2)


@torch.no_grad()
def render_batch(batch: Batch, method: MethodInterface) -> Tensor:
    """Return rows of image, target and prediction: two labeled images, then two unlabeled ones.

    Args:
        batch: The last step's batch.
        method: The networks that predict.
    """
    pairs = [batch.labeled]
    if batch.has_pseudo_labels:
        pairs.append(batch.pseudo_labeled)
    elif batch.has_unlabeled and method.weight:
        with eval_mode(method.labeling_network):
            pairs.append((batch.unlabeled, harden(method.labeling_network(batch.unlabeled[:2]))))
    images = torch.cat([pair[0][:2] for pair in pairs])
    targets = torch.cat([pair[1][:2] for pair in pairs])
    with eval_mode(method.network):
        predictions = method.network(images).softmax(1)
    return torch.cat([_render_row(*row) for row in zip(images, targets, predictions, strict=True)], 1)


def render_pseudo_labels(sampler: PatchBatchSampler, case_indices: Sequence[int]) -> Tensor:
    """Return rows of image and stored pseudo-label, from the middle sample of each case.

    Args:
        sampler: The cache and the pseudo-label store.
        case_indices: Unlabeled cases that have a stored label.
    """
    rows = []
    for index in case_indices:
        image = sampler.cache.unlabeled[index]
        target = sampler.store.get_target(index).array
        middle = len(image) // 2
        rows.append(_render_row(torch.from_numpy(np.array(image[middle])), torch.from_numpy(target[middle] / 255)))
    return torch.cat(rows, 1)
