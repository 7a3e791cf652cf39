"""A trained run, loaded for use from Python."""

import copy
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from data_prep.errors import InputError
from data_prep.io.scan import Scan, get_spacing
from monai_ssl.bundle.inference_config import load_pipeline
from monai_ssl.engines.predictor import Predictor, list_inputs, validate_spacing
from monai_ssl.errors import unwrap_input_errors
from monai_ssl.inferers.pipeline import InferenceInput
from monai_ssl.run_directory import RunFolder
from monai_ssl.transforms.dictionary import SaveMaskd, ToMaskd, override_spacing
from monai_ssl.transforms.grid import Grid

type ImageInput = str | Path | Sequence[str | Path] | ArrayLike


class Model:
    """A run's inference pipeline, kept loaded between calls.

    Args:
        run: A finished or exported run, or a cross-validation.
        device: The default is CUDA if it is available.
        plain: Omit test-time augmentation and post-processing.
        probabilities: Make `predict` also write each class's probability.

    Attributes:
        labels: The class names, and their values in masks.
        channels: The names by which the training files were grouped into channels, if they were.
    """

    def __init__(
        self, run: str | Path, device: str | None = None, plain: bool = False, probabilities: bool = False
    ) -> None:
        self.run = RunFolder.open(run)
        self.labels = self.run.read_labels()
        self.channels = self.run.read_channel_names()
        self.pipeline = load_pipeline(self.run, device, plain=plain, probabilities=probabilities)
        plan = self.run.read_record().plan
        scaling = plan.scaling
        self._grid = Grid(**vars(plan.grid))
        self._spatial_dims = 3 if scaling.volumes else 2
        self._channel_count = scaling.channels

    @unwrap_input_errors()
    def predict(
        self,
        inputs: str | Path | Sequence[str | Path],
        out: str | Path,
        overwrite: bool = False,
        spacing: Sequence[float] | None = None,
        *,
        series: str | None = None,
        channels: str | Sequence[str] | None = None,
        rtstruct: bool = False,
        seg_nrrd: bool = False,
        terminology: str | Path | None = None,
        review: bool = True,
    ) -> list[Path]:
        """Write a mask for each scan, and predictions.csv.

        Args:
            inputs: Files and directories.
            out: The output directory.
            overwrite: Replace earlier results there.
            spacing: The spacing (x, y, z) in millimeters of every volume, in place of the files'.
            series: A regular expression that selects DICOM series by their description.
            channels: The names of the channels' files or series, if they differ from those in training.
            rtstruct: Also write an RT Structure Set for each DICOM volume.
            seg_nrrd: Also write a 3D Slicer segmentation.
            terminology: A CSV file with the colors and coded concepts of classes.
            review: Write review.html, which shows patients.

        Returns:
            The paths of the masks.
        """
        items = list_inputs(inputs, spacing, series, self.channels if channels is None else channels)
        writer = SaveMaskd(out, self.labels, rtstruct=rtstruct, seg_nrrd=seg_nrrd, terminology=terminology)
        predictor = Predictor(self.pipeline, items, writer, overwrite, self.run.quality, review)
        predictor.run()
        return predictor.files

    def __call__(
        self,
        image: ImageInput,
        spacing: Sequence[float] | None = None,
        affine: np.ndarray | None = None,
    ) -> np.ndarray:
        """Segment one scan.

        Args:
            image: A file, a list of one file per channel, a 2D image (H, W) or (H, W, 3), or a volume (I, J, K) or
                (I, J, K, channels or frames) in nibabel's order.
            spacing: A volume's spacing in millimeters. An array needs this, `affine` or both.
            affine: An array's voxel-to-RAS matrix. Without it, the axes point right, anterior and superior.

        Returns:
            The mask on the scan's grid, in the values of the training masks, or class indices if those are colors.
        """
        frames = self.pipeline(self._create_input(image, spacing, affine))["pred"]
        return self.labels.get_numeric_values()[frames[0] if len(frames) == 1 else np.moveaxis(frames, 0, -1)]

    def predict_probabilities(
        self, image: ImageInput, spacing: Sequence[float] | None = None, affine: np.ndarray | None = None
    ) -> np.ndarray:
        """Return each class's probability on the scan's grid, before post-processing.

        Args:
            image: As in a call of the model.
            spacing: Likewise.
            affine: Likewise.

        Returns:
            Shape (classes, *spatial), or (classes, *spatial, frames) for a cine.
        """
        pipeline = copy.copy(self.pipeline)
        pipeline.postprocessing = ToMaskd(self._grid, probabilities=True)
        probabilities = pipeline(self._create_input(image, spacing, affine))["probabilities"].astype(np.float32)
        frames = probabilities.reshape(-1, len(self.labels), *probabilities.shape[1:])
        return frames[0] if len(frames) == 1 else np.moveaxis(frames, 0, -1)

    def _create_input(
        self, image: ImageInput, spacing: Sequence[float] | None, affine: np.ndarray | None
    ) -> InferenceInput:
        voxel_size = validate_spacing(spacing[:3]) if spacing is not None and self._spatial_dims == 3 else None
        if isinstance(image, str | Path):
            return {"image": Path(image), "spacing": voxel_size}
        if isinstance(image, list | tuple) and image and isinstance(image[0], str | Path):
            return {"image": tuple(map(Path, image)), "spacing": voxel_size}
        return {"image": self._create_scan(np.asarray(image), voxel_size, affine)}

    def _create_scan(self, array: np.ndarray, spacing: Sequence[float] | None, affine: np.ndarray | None) -> Scan:
        is_volume = self._spatial_dims == 3
        channel_shapes = ((), (1,), (3,), (4,), (self._channel_count,))
        is_valid = array.ndim in (3, 4) if is_volume else array.ndim >= 2 and array.shape[2:] in channel_shapes
        if not is_valid:
            expected = "(I, J, K) or (I, J, K, channels)" if is_volume else "(H, W) or (H, W, 3)"
            raise InputError(f"This run takes arrays of shape {expected}, not {array.shape}.")
        if not array.size or not np.isfinite(array).all():
            raise InputError("The array is empty or holds NaN or infinite values. Replace those first.")
        array = array[None] if array.ndim == self._spatial_dims else np.moveaxis(array, -1, 0)
        if not is_volume:
            return Scan(array if len(array) == self._channel_count else array[:3])  # The fourth channel is alpha.
        if spacing is None and affine is None:
            raise InputError("A volume needs its spacing. Pass spacing=(x, y, z) in millimeters, or its affine.")
        affine = np.eye(4) if affine is None else np.asarray(affine, dtype=float)
        scan = Scan(array, validate_spacing(get_spacing(affine)), affine)
        return scan if spacing is None else override_spacing(scan, spacing)
