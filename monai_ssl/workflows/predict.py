"""Writes masks for new scans."""

from collections.abc import Sequence
from pathlib import Path

from monai_ssl.workflows.model import Model


def predict(
    run: str | Path,
    inputs: str | Path | Sequence[str | Path],
    out: str | Path,
    *,
    probabilities: bool = False,
    plain: bool = False,
    overwrite: bool = False,
    spacing: Sequence[float] | None = None,
    series: str | None = None,
    channels: str | Sequence[str] | None = None,
    rtstruct: bool = False,
    seg_nrrd: bool = False,
    terminology: str | Path | None = None,
    review: bool = True,
    device: str | None = None,
) -> list[Path]:
    """Write a mask for each scan, and predictions.csv. For repeated calls, keep a `Model`.

    Args:
        run: A finished or exported run, or a cross-validation.
        inputs: Files and directories.
        out: The output directory.
        probabilities: Also write each class's probability.
        plain: Omit test-time augmentation and post-processing.
        overwrite: Replace earlier results in `out`.
        spacing: The spacing (x, y, z) in millimeters of every volume, in place of the files'.
        series: A regular expression that selects DICOM series by their description.
        channels: The names of the channels' files or series, if they differ from those in training.
        rtstruct: Also write an RT Structure Set for each DICOM volume.
        seg_nrrd: Also write a 3D Slicer segmentation.
        terminology: A CSV file with the colors and coded concepts of classes.
        review: Write review.html, which shows patients.
        device: The default is CUDA if it is available.

    Returns:
        The paths of the masks.
    """
    return Model(run, device, plain, probabilities).predict(
        inputs,
        out,
        overwrite,
        spacing,
        series=series,
        channels=channels,
        rtstruct=rtstruct,
        seg_nrrd=seg_nrrd,
        terminology=terminology,
        review=review,
    )
