"""Labeled and unlabeled batches, cropped from the cache and augmented on the device."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from monai_ssl import distributed
from monai_ssl.data.cache import PreprocessedCache
from monai_ssl.data.pseudo_labels import PseudoLabelStore
from monai_ssl.data.targets import TargetFile
from monai_ssl.hardware import get_device_cache_bytes
from monai_ssl.transforms import RandStrongView, RandWarp

Array = np.ndarray | Tensor
CROP_MARGIN = 1.5  # A crop this much larger than the patch still fills it after a rotation or a zoom.


def _choose[T](items: Sequence[T]) -> T:
    return items[int(torch.randint(len(items), ()))]


def _shard_cases(indices: Sequence[int]) -> Sequence[int]:
    return distributed.get_shard(indices) if len(indices) >= 4 * distributed.get_world_size() else indices


def crop_and_pad(sample: Array, center: np.ndarray, size: Sequence[int]) -> Tensor:
    """Return a crop of a sample, padded with zeros where it extends past the sample.

    Args:
        sample: Shape (C, *spatial).
        center: The crop's center in pixels.
        size: The crop's size.
    """
    slices = []
    padding = []
    for position, length, extent in zip(center.tolist(), size, sample.shape[1:], strict=True):
        start = round(position - length / 2)
        slices.append(slice(max(start, 0), start + length))
        padding += [max(start + length - extent, 0), max(-start, 0)]
    crop = sample[:, *slices]
    crop = crop if isinstance(crop, Tensor) else torch.from_numpy(np.array(crop))
    return F.pad(crop, padding[::-1]) if any(padding) else crop


class PatchBatchSampler(torch.utils.data.IterableDataset):
    """An endless stream of `Batch`. It has no state: every draw comes from torch's global generator.

    Args:
        cache: The preprocessed cases, and the plan.
        device: Where the batches are augmented.
        store: The stored pseudo-labels.
    """

    def __init__(self, cache: PreprocessedCache, device: torch.device, store: PseudoLabelStore) -> None:
        self.cache = cache
        self.plan = plan = cache.plan
        self.device = device
        self.store = store
        self.warp = RandWarp(**vars(plan.warp))
        self.strong_augmentation = RandStrongView(plan.swell, plan.shade, plan.appearance, plan.cutmix)
        is_whole_image = plan.grid.size == plan.patch
        self.crop_size = [length if is_whole_image else 2 * round(CROP_MARGIN * length / 2) for length in plan.patch]

    def __iter__(self) -> Iterator["Batch"]:
        while True:
            yield Batch(self)

    def _cache_on_device(self, read: Callable[[int], np.ndarray], count: int) -> Callable[[int], Array]:
        """Return a replacement for `read` that holds all `count` arrays on the device, if they fit."""
        available_bytes = get_device_cache_bytes(self.device)
        if available_bytes and sum(read(index).nbytes for index in range(count)) < available_bytes:
            return [torch.tensor(read(index), device=self.device) for index in range(count)].__getitem__
        return read

    @cached_property
    def _get_labeled_image(self) -> Callable[[int], Array]:
        return self._cache_on_device(self.cache.labeled.__getitem__, len(self.cache.labeled))

    @cached_property
    def _get_unlabeled_image(self) -> Callable[[int], Array]:
        return self._cache_on_device(self.cache.unlabeled.__getitem__, len(self.cache.unlabeled))

    @cached_property
    def _get_ground_truth(self) -> Callable[[int], Array]:
        return self._cache_on_device(lambda index: self.cache.targets[index].array, len(self.cache.targets))

    def _sample_patch_center(
        self, image: Array, reference_target: TargetFile, is_own_target: bool
    ) -> tuple[int, np.ndarray]:
        """Sample a slice index and a patch center.

        With probability `plan.near` the center is the centroid of a foreground region of `reference_target`.
        Otherwise it is uniform over the image, or over the annotated part of its own partial target.

        Args:
            image: Preprocessed case of shape (N, C, *spatial).
            reference_target: Target whose stored foreground coordinates are sampled.
            is_own_target: Whether that target belongs to `image`.

        Returns:
            The index along N, and the center in pixels.
        """
        extent = np.array(image.shape[2:])
        radius = np.divide(self.plan.patch, 2)
        points = reference_target.foreground_points if torch.rand(()) < self.plan.near else np.empty(0)
        if len(points):
            foreground_indices = np.unique(points[:, 0]).tolist()
            reference_index = _choose(foreground_indices)
            positions = points[points[:, 0] == reference_index, 1:]
            anchor = positions[_choose(range(len(positions)))]
            positions = positions[(np.abs(positions - anchor) < radius).all(1)]
            index = int((reference_index + 0.5) * len(image) / reference_target.shape[0])
            center = positions.mean(0) * extent / reference_target.shape[2:]
            # The empty slices beyond a structure's end resemble it most. A partial target has no label there.
            reach = round(self.plan.slice_jitter * len(foreground_indices))
            if reach and not len(reference_target.annotated_points):
                index = int(np.clip(index + int(torch.randint(-reach, reach + 1, ())), 0, len(image) - 1))
        elif is_own_target and len(points := reference_target.annotated_points):
            index, *position = points[_choose(range(len(points)))].tolist()
            center = np.array(position)
        else:
            index = _choose(range(len(image)))
            center = torch.rand(len(extent)).numpy() * extent
        return index, np.clip(center, np.minimum(radius, extent / 2), np.maximum(extent - radius, extent / 2))

    def _stack_and_warp(self, crops: list[list[Tensor]]) -> Tensor:
        """Return one warped batch from each sample's crops, which are concatenated along the channels."""
        with torch.autocast(self.device.type, enabled=False):  # Under bf16, autocast rejects float16.
            batches = [torch.stack(column) for column in zip(*crops, strict=True)]
        if self.device.type == "cuda":  # Only a copy from pinned memory is asynchronous.
            batches = [b if b.is_cuda else b.pin_memory().to(self.device, non_blocking=True) for b in batches]
        batches = [batch.to(self.device) for batch in batches]
        stack = torch.cat([batch.float() if batch.is_floating_point() else batch / 255 for batch in batches], 1)
        return self.warp.draw(stack, self.plan.patch).apply(stack)

    def _sample_pairs(self, cases: Iterable[tuple[Array, Array, TargetFile]]) -> tuple[Tensor, Tensor]:
        crops = []
        for image, target, reference_target in cases:
            index, center = self._sample_patch_center(image, reference_target, is_own_target=True)
            samples = [image[index], target[index]]
            if self.cache.has_partial_labels:  # A channel of ones tells padding from unlabeled pixels.
                samples.append(np.broadcast_to(np.uint8(255), (1, *image.shape[2:])))
            crops.append([crop_and_pad(sample, center, self.crop_size) for sample in samples])
        stack = self._stack_and_warp(crops)
        coverage = None
        if self.cache.has_partial_labels:
            coverage = stack[:, -1]
            stack = stack[:, :-1]
        images = stack[:, : -self.plan.classes]
        targets = stack[:, -self.plan.classes :]
        targets[:, 0] += 1 - (targets.sum(1) if coverage is None else coverage)  # Padding is background.
        return images, targets

    def sample_labeled(self) -> tuple[Tensor, Tensor]:
        """Return strongly augmented labeled images and their targets."""
        targets = self.cache.targets
        indices = [_choose(_shard_cases(range(len(targets)))) for _ in range(self.plan.labeled_batch)]
        cases = ((self._get_labeled_image(index), self._get_ground_truth(index), targets[index]) for index in indices)
        return self.strong_augmentation(*self._sample_pairs(cases))

    def sample_pseudo_labeled(self) -> tuple[Tensor, Tensor]:
        """Return weakly augmented unlabeled images and their stored pseudo-labels."""
        accepted_indices = _shard_cases(list(self.store.versions))
        indices = [_choose(accepted_indices) for _ in range(self.plan.unlabeled_batch)]
        targets = [(index, self.store.get_target(index)) for index in indices]
        return self._sample_pairs((self._get_unlabeled_image(index), target.array, target) for index, target in targets)

    def sample_unlabeled(self) -> Tensor:
        """Return weakly augmented unlabeled images."""
        crops = []
        for _ in range(self.plan.unlabeled_batch):
            image = self._get_unlabeled_image(_choose(_shard_cases(self.cache.usable_indices)))
            # Structures lie at similar positions in every scan, so a labeled case serves as the reference.
            index, center = self._sample_patch_center(image, _choose(self.cache.targets), is_own_target=False)
            crops.append([crop_and_pad(image[index], center, self.crop_size)])
        return self._stack_and_warp(crops)


class Batch:
    """One step's data. Each part is sampled when a method first reads it, so unused parts cost nothing.

    Args:
        sampler: The source of the data.

    Attributes:
        strong_augmentation: The transform that the labeled images got after the geometric one.
    """

    def __init__(self, sampler: PatchBatchSampler) -> None:
        self.sampler = sampler
        self.strong_augmentation = sampler.strong_augmentation
        self.has_unlabeled = len(sampler.cache.unlabeled) > 0
        self.has_pseudo_labels = len(sampler.store) > 0

    @cached_property
    def labeled(self) -> tuple[Tensor, Tensor]:
        """Strongly augmented images (B, C, *spatial) and their soft targets (B, classes, *spatial)."""
        return self.sampler.sample_labeled()

    @cached_property
    def unlabeled(self) -> Tensor:
        """Images with geometric augmentation only: the weak view."""
        return self.sampler.sample_unlabeled()

    @cached_property
    def pseudo_labeled(self) -> tuple[Tensor, Tensor]:
        """The weak view of images that have a stored pseudo-label, and those labels."""
        return self.sampler.sample_pseudo_labeled()

    @property
    def pseudo_labeled_fraction(self) -> float:
        """The fraction of the usable unlabeled cases that have a stored pseudo-label."""
        return len(self.sampler.store) / len(self.sampler.cache.usable_indices)

    @property
    def image_count(self) -> int:
        """The number of images that were sampled."""
        unlabeled_part_count = len({"unlabeled", "pseudo_labeled"} & vars(self).keys())
        return self.sampler.plan.labeled_batch + self.sampler.plan.unlabeled_batch * unlabeled_part_count
