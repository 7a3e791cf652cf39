"""A synthetic short-axis heart in ACDC's layout, for the demo and for tests. It shows no real patient."""

from pathlib import Path

import nibabel as nib
import numpy as np

from data_prep.errors import InputError
from data_prep.sources.acdc import TEST, TRAINING, VALIDATION

_FRAMES = {"ED": 1, "ES": 12}
_FIELD_OF_VIEW_MM = 160.0
_SLICE_SPACING_MM = 10.0


def write_phantom(directory: str | Path, patients: int = 20, seed: int = 0, size: int = 64, slices: int = 6) -> Path:
    """Write `directory/training/patientNNN` for each patient.

    The patients are numbered so that about 70%, 10% and 20% fall in ACDC's training, validation and test splits.

    Args:
        directory: The output directory.
        patients: The number of patients, from 3 to 100.
        seed: The seed of the anatomy and the noise.
        size: The width and height in voxels.
        slices: The number of slices.

    Returns:
        `directory`.
    """
    if not 3 <= patients <= 100:
        raise InputError(f"A phantom has 3 to 100 patients, not {patients}.")
    validation_count = max(1, round(patients * 0.1))
    test_count = max(1, round(patients * 0.2))
    training_count = patients - validation_count - test_count
    for number in (*TRAINING[:training_count], *VALIDATION[:validation_count], *TEST[:test_count]):
        patient_directory = Path(directory) / "training" / f"patient{number:03d}"
        _write_patient(patient_directory, np.random.default_rng([seed, number]), size, slices)
    return Path(directory)


def _write_patient(directory: Path, rng: np.random.Generator, size: int, slice_count: int) -> None:
    directory.mkdir(parents=True, exist_ok=True)
    (directory / "Info.cfg").write_text("".join(f"{phase}: {frame}\n" for phase, frame in _FRAMES.items()))
    spacing = _FIELD_OF_VIEW_MM / size * rng.uniform(0.9, 1.1)
    affine = np.diag([-spacing, -spacing, _SLICE_SPACING_MM, 1.0])
    coordinates = (np.arange(size) - size / 2) * spacing
    x, y, depth = np.meshgrid(coordinates, coordinates, np.linspace(0, 0.8, slice_count), indexing="ij")
    center = rng.uniform(-16, 16, 2)
    angle = rng.uniform(-0.8, 0.8)
    rotated = ((x - center[0]) + 1j * (y - center[1])) * np.exp(-1j * angle)
    positions = rotated.real + 1j * rotated.imag * rng.uniform(0.88, 1.12)
    radius = rng.uniform(18, 26) * np.sqrt(1 - depth**2)
    wall_thickness = rng.uniform(6, 9)
    systolic_scale = rng.uniform(0.6, 0.85)

    blood = rng.uniform(0.7, 1)
    muscle = rng.uniform(0.12, 0.3)
    background = np.where(np.hypot(x / 78, y / 70) < 1, rng.uniform(0.35, 0.5), 0.03)
    # Distractors with the intensity of blood or muscle, so that a threshold cannot find the heart.
    for intensity in (blood, blood, blood, muscle, muscle):
        position = rng.uniform(48, 68) * np.exp(1j * rng.uniform(0, 2 * np.pi))
        background[np.abs(x + 1j * y - position) < rng.uniform(5, 13)] = intensity * rng.uniform(0.85, 1.1)
    bias_field = 1 + (rng.uniform(-0.25, 0.25) * x + rng.uniform(-0.25, 0.25) * y) / 80
    noise_std = rng.uniform(0.03, 0.08)
    gain = rng.uniform(200, 1200)

    for phase, frame in _FRAMES.items():
        mask = _create_mask(positions, radius, wall_thickness, 1.0 if phase == "ED" else systolic_scale)
        image = np.choose(mask, [background, 0.92 * blood, muscle, blood]) * bias_field
        image = (image + np.roll(image, 1, 0) / 4 + np.roll(image, -1, 0) / 4) / 1.5
        image = (np.abs(image + rng.normal(0, noise_std, image.shape)) * gain).astype(np.int16)
        for suffix, array in (("", image), ("_gt", mask)):
            nib.Nifti1Image(array, affine).to_filename(directory / f"{directory.name}_frame{frame:02d}{suffix}.nii.gz")


def _create_mask(positions: np.ndarray, radius: np.ndarray, wall_thickness: float, scale: float) -> np.ndarray:
    """Return class indices for complex in-plane positions. The myocardium keeps its area as the cavity is scaled."""
    inner_radius = radius * scale
    outer_radius = np.sqrt(inner_radius**2 + (radius + wall_thickness) ** 2 - radius**2)
    right_ventricle_distance = np.hypot(positions.real + 0.9 * outer_radius, positions.imag * 0.85)
    mask = np.zeros(positions.shape, dtype=np.uint8)
    mask[right_ventricle_distance < outer_radius * (0.35 + 0.5 * scale)] = 1
    mask[np.abs(positions) < outer_radius] = 2
    mask[np.abs(positions) < inner_radius] = 3
    return mask
