import subprocess
import tempfile
from pathlib import Path

import nibabel
import numpy as np
import pytest
from hypothesis import settings
from PIL import Image

import monai_ssl
from data_prep.phantom import write_phantom
from data_prep.sources import prepare_acdc, prepare_folder

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def real_data():
    """The published datasets, unpacked once. Tests that use them skip where they are absent."""
    unpack = Path(__file__).parents[2] / "shared" / "data" / "unpack"
    if not unpack.exists():
        pytest.skip("the real datasets are not here")
    directory = Path(tempfile.gettempdir()) / "monai-ssl-real-data"
    subprocess.run(["flock", unpack, "bash", unpack, directory], check=True)  # Workers share the directory.
    return directory


@pytest.fixture
def without_report(monkeypatch):
    """Omits a run's report and ONNX file, which take longer than a minimal training."""
    monkeypatch.setattr("monai_ssl.bundle.writer.complete_run", lambda run: None)


@pytest.fixture(scope="session")
def minimal_train_options():
    """The options of `train` for a run of about a second."""
    settings = {"network.widths": [4, 8], "patch": [32, 32], "labeled_batch": 2, "unlabeled_batch": 2}
    counterpart = {"class": "monai_ssl.networks.UNet", "in_channels": 1, "out_channels": 4, "widths": [2, 4]}
    return {"network": "unet", "steps": 8, "settings": settings | {"grid.spacing": 4.0, "counterpart": counterpart}}


@pytest.fixture(scope="session")
def cardiac_dataset(tmp_path_factory):
    """A prepared phantom study with two labeled patients."""
    directory = tmp_path_factory.mktemp("cardiac_dataset")
    return prepare_acdc(write_phantom(directory / "scans", patients=10, slices=3), directory / "data", labeled=2)


@pytest.fixture(scope="session")
def cardiac_run(cardiac_dataset, minimal_train_options, tmp_path_factory):
    """A run that has learned enough to segment every class."""
    settings = minimal_train_options["settings"] | {
        "network.widths": [8, 16, 32],
        "labeled_batch": 8,
        "optimizer.lr": 0.01,
    }
    options = minimal_train_options | {"steps": 150, "settings": settings}
    return monai_ssl.train(cardiac_dataset.directory, tmp_path_factory.mktemp("run"), method="mean_teacher", **options)


@pytest.fixture(scope="session")
def rgb_dataset(tmp_path_factory):
    """Prepared color images of differing sizes, each with a red disk; eight have 0/255 masks."""
    directory, random = tmp_path_factory.mktemp("rgb_dataset"), np.random.default_rng(0)
    for name in ("images", "masks"):
        (directory / name).mkdir()
    for index in range(12):
        rows, columns = np.mgrid[: 40 + index, : 70 - index]
        disk = np.hypot(rows - random.integers(12, 28), columns - random.integers(12, 45)) < 10
        image_2d = random.integers(0, 120, (*disk.shape, 3)) + disk[..., None] * (130, 0, 0)
        Image.fromarray(image_2d.astype(np.uint8)).save(directory / "images" / f"spot{index}.png")
        if index < 8:
            Image.fromarray(disk.astype(np.uint8) * 255).save(directory / "masks" / f"spot{index}.png")
    return prepare_folder(directory / "images", directory / "masks", directory / "data")


@pytest.fixture(scope="session")
def rgb_train_options(minimal_train_options):
    counterpart = minimal_train_options["settings"]["counterpart"] | {"in_channels": 3, "out_channels": 2}
    return minimal_train_options | {
        "settings": minimal_train_options["settings"] | {"grid.size": [32, 32], "counterpart": counterpart}
    }


@pytest.fixture(scope="session")
def rgb_run(rgb_dataset, rgb_train_options, tmp_path_factory):
    options = rgb_train_options | {"steps": 120, "settings": rgb_train_options["settings"] | {"optimizer.lr": 0.03}}
    return monai_ssl.train(rgb_dataset.directory, tmp_path_factory.mktemp("run"), method="supervised", **options)


@pytest.fixture(scope="session")
def isotropic_dataset(tmp_path_factory):
    """Prepared isotropic volumes, each with a bright ball."""
    directory, random = tmp_path_factory.mktemp("isotropic_dataset"), np.random.default_rng(0)
    for index in range(6):
        ball = np.linalg.norm(np.indices((24, 36, 20)).T - random.integers(8, 13, 3), axis=-1).T < 6
        image = random.normal(100 + 200 * ball, 20).astype(np.float32)
        nibabel.save(nibabel.Nifti1Image(image, np.eye(4)), directory / f"ball{index}.nii.gz")
        if index < 4:
            nibabel.save(nibabel.Nifti1Image(ball.astype(np.uint8), np.eye(4)), directory / f"ball{index}_gt.nii.gz")
    return prepare_folder(directory, None, tmp_path_factory.mktemp("data"))
