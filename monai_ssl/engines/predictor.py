"""Writes masks for a list of files."""

import logging
import sys
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import cast

from monai.engines import SupervisedEvaluator
from monai.utils import ensure_tuple
from tqdm import tqdm

from data_prep.errors import InputError, raise_if_errors
from data_prep.labels.writer import OUTPUT_SUFFIXES
from data_prep.sources.discovery import find_images
from monai_ssl.engines.cohort import Cohort
from monai_ssl.inferers.pipeline import InferenceInput, Pipeline, Prediction
from monai_ssl.metrics.quality import QualityReference
from monai_ssl.transforms.dictionary import DataDict, SaveMaskd


def validate_spacing(spacing: Sequence[float]) -> tuple[float, ...]:
    """Return `spacing` as a tuple, after checking that it is three positive numbers."""
    values = tuple(map(float, spacing))
    if len(values) != 3 or not all(0 < value < float("inf") for value in values):
        raise InputError(f"The spacing must be three positive numbers in millimeters, not {values}.")
    return values


def list_inputs(
    inputs: str | Path | Sequence[str | Path] | None,
    spacing: Sequence[float] | None = None,
    series: str | None = None,
    channels: str | Sequence[str] | None = None,
) -> list[InferenceInput]:
    """Return the scans to predict, and name each skipped file on stderr.

    Args:
        inputs: Files and directories.
        spacing: The spacing in millimeters of every volume, in place of the files'.
        series: A regular expression that selects DICOM series by their description.
        channels: The names by which files or series are grouped into multi-channel scans.
    """
    if not inputs:
        return []
    voxel_size = None if spacing is None else validate_spacing(spacing)
    listing = find_images([inputs] if isinstance(inputs, str | Path) else inputs, series, channels)
    for path, reason in listing.skipped.items():
        print(f"Skipped {path}: {reason}", file=sys.stderr)
    return [
        InferenceInput(image=path, name=name, spacing=voxel_size, error=listing.errors.get(name))
        for name, path in listing.images.items()
    ]


class Predictor(SupervisedEvaluator):
    """Writes a mask for each scan, and predictions.csv and review.html, which list the worst case first.

    An unusable file is named in an `InputError` at the end, after the other masks are written.

    Args:
        pipeline: The model.
        dataset: The result of `list_inputs`.
        writer: Writes a mask.
        overwrite: Replace earlier results. An input is never replaced.
        quality: The run's quality.json, if it has one.
        review: Write review.html, which shows patients.

    Attributes:
        files: The written masks.
    """

    def __init__(
        self,
        pipeline: Pipeline,
        dataset: Sequence[InferenceInput],
        writer: SaveMaskd,
        overwrite: bool = False,
        quality: Path | None = None,
        review: bool = True,
    ) -> None:
        self.pipeline = pipeline
        self.items = list(dataset)
        self.writer = writer
        self.overwrite = overwrite
        self.quality = quality
        self.review = review
        self.files: list[Path] = []
        super().__init__(pipeline.device, [self.items], pipeline.network, inferer=pipeline.inferer, decollate=False)
        self.logger.setLevel(logging.CRITICAL)  # Ignite would print each error a second time.

    def _check_outputs(self) -> None:
        if not self.items:
            raise InputError("There is nothing to predict. Give a file or a directory with --dataset_dir.")
        directory = self.writer.output_dir
        outputs = [directory / f"{item['name']}{suffix}" for item in self.items for suffix in OUTPUT_SUFFIXES]
        existing_outputs = [path for path in outputs if path.exists()]
        inputs = {Path(str(path)).resolve() for item in self.items for path in ensure_tuple(item["image"])}
        if conflicts := inputs.intersection(path.resolve() for path in existing_outputs):
            raise InputError(f"A mask would replace the input {min(conflicts)}. Choose another output directory.")
        if existing_outputs and not self.overwrite:
            raise InputError(f"{existing_outputs[0]} exists already. Choose another directory, or use --overwrite.")
        self.writer.get_write_options()  # An invalid terminology file is reported once, before any inference.

    def _iteration(self, engine: SupervisedEvaluator, items: Sequence[InferenceInput]) -> object:  # type: ignore[override]
        self._check_outputs()
        cohort = Cohort(self.writer.labels.names, QualityReference.read(self.quality), self.review)
        errors: list[str] = []

        def save_result(result: Prediction | InputError) -> None:
            try:
                if isinstance(result, InputError):
                    raise result
                self.files.append(self.writer(cast(DataDict, result))["file"])
                cohort.add_case(result)
            except InputError as error:
                errors.append(str(error))

        results = self.pipeline.map_collecting_errors(items)
        with ThreadPoolExecutor(1) as pool:  # It writes each mask during the next inference.
            pending_write = pool.submit(lambda: None)
            for result in tqdm(results, total=len(items), unit="scan", file=sys.stderr, disable=None):
                pending_write.result()
                pending_write = pool.submit(save_result, result)
            pending_write.result()
        directory = self.writer.output_dir
        cohort.write_files(directory, self.overwrite)
        raise_if_errors(errors, f"The other {len(self.files)} mask(s) are in {directory}." if self.files else "")
        return {"files": self.files}
