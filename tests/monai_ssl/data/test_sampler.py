from dataclasses import replace

import nibabel
import numpy as np
import pytest
import torch

from data_prep.sources import prepare_folder
from monai_ssl import methods
from monai_ssl.data import PatchBatchSampler, PreprocessedCache, PseudoLabelStore
from monai_ssl.planning.fingerprint import compute_fingerprint
from monai_ssl.planning.recipes import create_plan


def create_sampler(dataset, directory, plan):
    cache = PreprocessedCache(dataset, plan, directory)
    cache.build()
    torch.manual_seed(0)
    return PatchBatchSampler(cache, torch.device("cpu"), PseudoLabelStore(directory))


def test_augmented_targets_stay_aligned_with_their_images(isotropic_dataset, tmp_path):
    plan = replace(create_plan(compute_fingerprint(isotropic_dataset)), appearance=0.0, labeled_batch=6)
    images, targets = create_sampler(isotropic_dataset, tmp_path, plan).sample_labeled()
    torch.testing.assert_close(targets.sum(1), torch.ones_like(images[:, 0]))
    is_bright = images[:, 0] > 0.55
    is_foreground = targets[:, 1] > 0.5
    assert 2 * (is_bright & is_foreground).sum() / (is_bright.sum() + is_foreground.sum()) > 0.93


@pytest.mark.parametrize("method, expected_range", [(methods.Dan, (0.1, 0.65)), (methods.MeanTeacher, (0.75, 1))])
def test_only_dan_samples_labeled_patches_uniformly(method, expected_range, cardiac_dataset, tmp_path):
    """Its discriminator could otherwise recognize a labeled patch by the structure at its center."""
    plan = method.adjust_plan(create_plan(compute_fingerprint(cardiac_dataset)), has_unlabeled=True)
    plan = plan.apply_settings({"patch": [16, 16], "labeled_batch": 200, "cutmix": 0, "grid": {"spacing": 2.5}})
    _, targets = create_sampler(cardiac_dataset, tmp_path, plan).sample_labeled()
    foreground_fraction = (targets[:, 0, 8, 8] < 0.5).float().mean()
    assert expected_range[0] < foreground_fraction <= expected_range[1]


@pytest.mark.parametrize(("jitter", "expected"), [(0.0, range(5, 15)), (0.2, range(3, 17))])
def test_patches_reach_the_empty_slices_next_to_a_structure(jitter, expected, tmp_path):
    mask = np.zeros((32, 32, 20), np.uint8)
    mask[8:24, 8:24, 5:15] = 1
    (tmp_path / "in").mkdir()
    for name, array in (("a", np.indices(mask.shape, np.int16)[2]), ("a_gt", mask)):
        nibabel.save(nibabel.Nifti1Image(array, np.diag([1, 1, 5, 1])), tmp_path / "in" / f"{name}.nii.gz")
    dataset = prepare_folder(tmp_path / "in", None, tmp_path / "data")
    plan = replace(create_plan(compute_fingerprint(dataset)), slice_jitter=jitter, near=1.0, appearance=0.0)
    images, _ = create_sampler(dataset, tmp_path / "cache", replace(plan, labeled_batch=300)).sample_labeled()
    assert set((19 * images.amax((1, 2, 3))).round().int().tolist()) == set(expected)
