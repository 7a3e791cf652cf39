import json

import numpy as np
import pytest
import torch

import monai_ssl
from data_prep.labels.slices import create_slice_mask
from data_prep.sources import prepare_folder
from monai_ssl import Model, RunFolder
from monai_ssl.config.methods import METHODS
from monai_ssl.data.loading import open_dataset
from monai_ssl.planning.fingerprint import compute_fingerprint
from tests.data_prep.files import write_nifti
from tests.monai_ssl.helpers import create_workflow, have_same_weights, read_curves

SHAPE = (32, 36, 28)
CLASSES = "1=ball,7=ignore,255=ignore"
SETTINGS = {"network.widths": [4, 8], "patch": [32, 32], "labeled_batch": 2, "unlabeled_batch": 2}


def create_ball(seed):
    center = np.random.default_rng(seed).integers(12, 17, 3)
    return (np.linalg.norm(np.indices(SHAPE).T - center, axis=-1).T < 9).astype(np.uint8)


def write_study(root, annotated, ignored_values=255):
    for seed in range(5):
        image = np.random.default_rng(seed).normal(100 + 200.0 * create_ball(seed), 20).astype(np.float32)
        write_nifti(root / "images" / f"case{seed}.nii", image, np.eye(4))
        mask = np.where(annotated, create_ball(seed), ignored_values).astype(np.uint8)
        write_nifti(root / "masks" / f"case{seed}.nii", mask, np.eye(4))
    return prepare_folder(root / "images", root / "masks", root / "data", classes=CLASSES)


@pytest.fixture(scope="module")
def sparse_dataset(tmp_path_factory):
    return write_study(tmp_path_factory.mktemp("sparse"), create_slice_mask(SHAPE, 1, [2, 14]))


@pytest.mark.parametrize("axis, plane", [(0, "sagittal"), (1, "coronal"), (2, "axial")])
def test_the_network_sees_the_annotated_plane(axis, plane, tmp_path):
    fingerprint = compute_fingerprint(write_study(tmp_path, create_slice_mask(SHAPE, axis, [14])))
    assert (fingerprint.plane, fingerprint.is_isotropic) == (plane, False)
    assert fingerprint.thickness == pytest.approx(9, rel=0.15)


def test_a_partly_labeled_case_is_also_unlabeled(sparse_dataset):
    dataset = open_dataset(sparse_dataset.directory)
    assert [case.name for case in dataset.get_cases("unlabeled")] == [
        case.name for case in dataset.get_cases("training")
    ]


def test_every_labeled_patch_has_ground_truth(sparse_dataset, tmp_path):
    options = {"dataset_dir": sparse_dataset.directory, "output_dir": tmp_path, "network": "unet", "steps": 1}
    workflow = create_workflow("supervised", **options, settings={"near": 0.5, "labeled_batch": 64})
    workflow.trainer.sampler.cache.build()
    _, targets = next(iter(workflow.trainer.data_loader)).labeled
    torch.testing.assert_close(targets.sum(1), torch.ones_like(targets[:, 0]), atol=0.02, rtol=0)
    assert 0 < (targets[:, 1].flatten(1).amax(1) > 0.5).sum() < 64


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.usefixtures("without_report")
def test_every_method_trains_on_scribbles(method, tmp_path):
    annotated = create_slice_mask(SHAPE, 1, [14]) & create_slice_mask(SHAPE, 0, [14])
    settings = {"network.widths": [2, 4], "patch": [32, 32, 32], "counterpart.img_size": [32, 32, 32]}
    dataset = write_study(tmp_path, annotated)
    run = monai_ssl.train(
        dataset.directory, tmp_path / "run", method=method, network="unet", steps=5, validations=0, settings=settings
    )
    assert all(0 < loss < 10 for _, loss in read_curves(run)["loss/total"])


def test_two_slices_teach_the_whole_volume(sparse_dataset, tmp_path):
    settings = SETTINGS | {"labeled_batch": 8, "optimizer.lr": 0.02}
    run = monai_ssl.train(sparse_dataset.directory, tmp_path, network="unet", steps=80, settings=settings)
    (case,) = sparse_dataset.get_cases("validation")
    prediction = Model(run)(case.image)
    ball = create_ball(int(case.name[-1]))
    assert 2 * (prediction * ball).sum() / (prediction.sum() + ball.sum()) > 0.9
    scores = monai_ssl.evaluate(run)
    assert scores["partial"]
    assert scores["mean"]["hd95"] is None
    assert "partial" in (run / "docs" / "README.md").read_text()
    assert "annotated" in RunFolder(run).report.read_text()


def test_the_mask_under_ignored_voxels_changes_neither_weights_nor_scores(tmp_path):
    results = []
    for name, ignored_values in (("first", 255), ("second", np.where(create_ball(0), 7, 255))):
        dataset = write_study(tmp_path / name, create_slice_mask(SHAPE, 2, [5, 14]), ignored_values)
        run = monai_ssl.train(dataset.directory, tmp_path / name / "run", network="unet", steps=6, settings=SETTINGS)
        results.append((run, json.dumps(monai_ssl.evaluate(run)["cases"])))
    assert have_same_weights(results[0][0], results[1][0])
    assert results[0][1] == results[1][1]


def test_a_prediction_under_ignored_voxels_does_not_change_its_score(tmp_path):
    annotated = create_slice_mask(SHAPE, 2, [14])
    write_nifti(tmp_path / "truth" / "a.nii", np.where(annotated, create_ball(0), 255).astype(np.uint8))
    expected = 2 * (create_ball(0) * create_ball(1))[..., 14].sum() / (create_ball(0) + create_ball(1))[..., 14].sum()
    for fill_value in (0, 1):
        write_nifti(tmp_path / "masks" / "a.nii", np.where(annotated, create_ball(1), fill_value).astype(np.uint8))
        scores = monai_ssl.score(tmp_path / "masks", tmp_path / "truth", classes=CLASSES)
        assert scores["mean"]["dice"] == pytest.approx(expected)
        assert scores["partial"]
        assert scores["mean"]["hd95"] is None
