"""The steps of a run's inference config, as MONAI dictionary transforms.

They pass the scan along as it was read, under `scan_key`, so that the mask is written with its exact geometry. Where
a transform has several `keys`, the entries that it adds describe the first.
"""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import torch
from monai.config import KeysCollection
from monai.data import MetaTensor
from monai.transforms import MapTransform
from torch import Tensor

from data_prep.errors import InputError
from data_prep.io.reader import read_image, validate_scan
from data_prep.io.scan import LPS_TO_RAS, Scan, get_spacing
from data_prep.labels.label_map import Labels
from data_prep.labels.terminology import describe_segments
from data_prep.labels.writer import WriteOptions, write_mask, write_probabilities
from monai_ssl.run_directory import read_labels
from monai_ssl.transforms.grid import Grid
from monai_ssl.transforms.postprocessing import compute_argmax, compute_confidence, keep_largest_components_
from monai_ssl.transforms.preprocessing import preprocess_scan
from monai_ssl.transforms.resampling import interpolate_slabs
from monai_ssl.transforms.scaling import Scaling

DataDict = dict[Hashable, Any]


def override_spacing(scan: Scan, spacing: Sequence[float]) -> Scan:
    """Return the volume `scan` with another `spacing` in millimeters. A 2D image is returned as it is."""
    if scan.affine is None or scan.spacing is None:
        return scan
    return replace(scan, spacing=tuple(spacing), affine=scan.affine * [*np.divide(spacing, scan.spacing), 1])


def _convert_to_scan(image: Tensor | np.ndarray, metadata: Mapping[str, Any], is_volume: bool) -> Scan:
    """Return a channel-first image as a scan. A volume needs an `affine` in `metadata`."""
    if isinstance(image, Tensor):
        tensor = image.detach().as_subclass(Tensor).cpu()
        image = (tensor.float() if tensor.is_floating_point() else tensor).numpy()
    if image.ndim != (4 if is_volume else 3):
        expected = "(channels, I, J, K)" if is_volume else "(channels, H, W)"
        raise InputError(f"This run takes tensors of shape {expected}, not {image.shape}.")
    if not is_volume:
        return validate_scan(Scan(image))
    if metadata.get("affine") is None:
        raise InputError("A volume needs its geometry. Pass a MetaTensor with its affine.")
    affine = torch.as_tensor(metadata["affine"]).double().cpu().numpy()
    if metadata.get("space") == "LPS":
        affine = LPS_TO_RAS @ affine
    return validate_scan(Scan(image, get_spacing(affine), affine))


class LoadScand(MapTransform):
    """Replaces an image by samples on the network's grid.

    The image is a path, one path per channel, a `Scan`, or a channel-first tensor or array. The `affine` of a volume
    is in the metadata of its `MetaTensor`, or in the entry `<key>_meta_dict`.

    An entry `spacing` in the data overrides the file's. The transform adds the scan, and its `frames` count.

    Args:
        grid: The network's grid.
        scaling: The intensity normalization.
        keys: The entries to load.
        scan_key: The entry that receives the scan.
        allow_missing_keys: Skip a key that is absent.
    """

    def __init__(
        self,
        grid: Grid,
        scaling: Scaling,
        keys: KeysCollection = "image",
        scan_key: str = "scan",
        allow_missing_keys: bool = False,
    ) -> None:
        super().__init__(keys, allow_missing_keys)
        self.grid = grid
        self.scaling = scaling
        self.scan_key = scan_key

    def _load_scan(self, data: Mapping[Hashable, Any], key: Hashable) -> Scan:
        image = data[key]
        if isinstance(image, Tensor | np.ndarray):
            metadata = image.meta if isinstance(image, MetaTensor) else data.get(f"{key}_meta_dict", {})
            return _convert_to_scan(image, metadata, self.scaling.volumes)
        return image if isinstance(image, Scan) else read_image(image, data.get("spacing"))

    def __call__(self, data: Mapping[Hashable, Any]) -> DataDict:
        """Return a copy of `data` with the images loaded."""
        result = dict(data)
        spacing = data.get("spacing")
        for key in reversed(list(self.key_iterator(data))):
            scan = self._load_scan(data, key)
            if spacing is not None:
                scan = override_spacing(scan, spacing)
            samples = preprocess_scan(scan, self.grid, self.scaling, True, is_spacing_confirmed=spacing is not None)
            # MONAI Label reads the input's geometry from these two entries.
            metadata = {"spatial_shape": scan.shape, "original_affine": scan.affine}
            affine = None if scan.affine is None else torch.as_tensor(scan.affine)
            result[key] = MetaTensor(samples, affine=affine, meta=metadata)
            result[self.scan_key] = scan
            result["frames"] = len(scan.array) // self.scaling.channels if self.scaling.volumes else 1
        return result


class ToMaskd(MapTransform):
    """Resamples probabilities to the scan's grid, and replaces them by class indices (frames, *spatial).

    It adds `confidence`.

    Args:
        grid: The network's grid.
        probabilities: Also add the resampled `probabilities`.
        keys: The entries that hold probabilities (N, classes, *spatial).
        scan_key: The entry that holds the scan.
        allow_missing_keys: Skip a key that is absent.
    """

    def __init__(
        self,
        grid: Grid,
        probabilities: bool = False,
        keys: KeysCollection = "pred",
        scan_key: str = "scan",
        allow_missing_keys: bool = False,
    ) -> None:
        super().__init__(keys, allow_missing_keys)
        self.grid = grid
        self.probabilities = probabilities
        self.scan_key = scan_key

    def __call__(self, data: Mapping[Hashable, Any]) -> DataDict:
        """Return a copy of `data` with masks in place of probabilities."""
        result = dict(data)
        layout = self.grid.get_layout(data[self.scan_key])
        samples_per_frame = layout.shape[0] if self.grid.spatial_dims == 2 else 1
        for key in reversed(list(self.key_iterator(data))):
            samples = torch.as_tensor(data[key]).as_subclass(Tensor).cpu()
            frames = [self.grid.to_volume(frame) for frame in samples.split(samples_per_frame)]
            masks = [torch.cat(list(map(compute_argmax, interpolate_slabs(frame, layout.shape)))) for frame in frames]
            result[key] = layout.restore(torch.stack(masks).numpy()).copy()
            result["confidence"] = compute_confidence(samples)
            if self.probabilities:
                resampled = [torch.cat(list(interpolate_slabs(frame, layout.shape)), 1) for frame in frames]
                result["probabilities"] = layout.restore(torch.cat(resampled).numpy())
        return result


class KeepLargestd(MapTransform):
    """Keeps the largest component of each class in each frame. It suits only data with one object per class.

    Args:
        connected: The classes form one object, so first keep only their main joint component.
        keys: The entries that hold class indices (frames, *spatial).
        allow_missing_keys: Skip a key that is absent.
    """

    def __init__(self, connected: bool, keys: KeysCollection = "pred", allow_missing_keys: bool = False) -> None:
        super().__init__(keys, allow_missing_keys)
        self.connected = connected

    def __call__(self, data: Mapping[Hashable, Any]) -> DataDict:
        """Return a copy of `data` without spurious components."""
        result = dict(data)
        for key in self.key_iterator(data):
            result[key] = np.stack([keep_largest_components_(frame.copy(), self.connected) for frame in data[key]])
        return result


class SaveMaskd(MapTransform):
    """Writes a mask as `output_dir/<name>`, in the user's label values and the scan's geometry.

    `name` is an entry of the data. Each key after the first is appended to it. The transform adds `file`.

    Args:
        output_dir: The output directory.
        labels: The label map, or the path of a run's labels.json, which is read at the first call.
        keys: The entries that hold class indices (frames, *spatial).
        scan_key: The entry that holds the scan.
        allow_missing_keys: Skip a key that is absent.
        rtstruct: Also write an RT Structure Set for a DICOM volume.
        seg_nrrd: Also write a 3D Slicer segmentation.
        terminology: A CSV file with the colors and coded concepts of classes.
    """

    def __init__(
        self,
        output_dir: str | Path,
        labels: Labels | Path,
        keys: KeysCollection = "pred",
        scan_key: str = "scan",
        allow_missing_keys: bool = False,
        *,
        rtstruct: bool = False,
        seg_nrrd: bool = False,
        terminology: str | Path | None = None,
    ) -> None:
        super().__init__(keys, allow_missing_keys)
        self.output_dir = Path(str(output_dir))
        self.scan_key = scan_key
        self.rtstruct = rtstruct
        self.seg_nrrd = seg_nrrd
        self.terminology = terminology
        self._labels = labels
        self._write_options: WriteOptions | None = None

    @cached_property
    def labels(self) -> Labels:
        """The label map."""
        return self._labels if isinstance(self._labels, Labels) else read_labels(self._labels)

    def get_write_options(self) -> WriteOptions:
        """Return the files that accompany each mask. An invalid `terminology` raises `InputError`."""
        if self._write_options is None:
            segments = describe_segments(self.labels, self.terminology)
            self._write_options = WriteOptions(self.rtstruct, self.seg_nrrd, segments)
        return self._write_options

    def __call__(self, data: Mapping[Hashable, Any]) -> DataDict:
        """Return a copy of `data` with the path of the written mask."""
        result = dict(data)
        scan = data[self.scan_key]
        stem = self.output_dir / data["name"]
        if "probabilities" in data:
            write_probabilities(data["probabilities"], scan, stem)
        for key in reversed(list(self.key_iterator(data))):
            key_stem = stem if key == self.keys[0] else Path(f"{stem}_{key}")
            result["file"] = write_mask(data[key], scan, key_stem, self.labels, self.get_write_options())
        return result
