"""What a plan must not lose."""

import numpy as np
import pytest
import torch

from data_prep.io.reader import read_image
from data_prep.sources import prepare_folder
from monai_ssl.planning.fingerprint import compute_fingerprint
from monai_ssl.planning.recipes import create_plan
from monai_ssl.transforms import Grid, Scaling, ToMaskd
from tests.data_prep.files import create_disk, write_image_2d, write_nifti


def plan_masks(root, masks, spacing=None, image=None):
    for index, mask in enumerate(masks):
        arrays = {"images": mask * 50 + index if image is None else image, "masks": mask}
        for directory, array in arrays.items():
            if spacing:
                write_nifti(root / directory / f"c{index}.nii", array, np.diag([*spacing, 1]))
            else:
                write_image_2d(root / directory / f"c{index}.png", array)
    dataset = prepare_folder(root / "images", root / "masks", root / "data", validation=0, sparse_slices=False)
    return dataset.get_cases("training"), create_plan(compute_fingerprint(dataset))


def create_ureters_between_kidneys():
    x, y, z = np.ogrid[:180, :60, :150]
    mask = np.zeros((180, 60, 150), np.uint8)
    for value, center in ((1, 30), (2, 150)):
        mask[np.hypot(np.hypot(x - center, y - 30), z - 120) < 22] = value
    mask[(np.hypot(x - 70 - 0.2 * z, y - 30) < 1.5) & (z < 100)] = 3
    return [mask], (1.5, 1.5, 1.5)


def create_small_and_large_lesions():
    shape = (1200, 1200)
    large = [create_disk(600, 550 + 20 * index, 200, shape) for index in range(3)]
    return [*large, create_disk(300, 200, 4, shape) + create_disk(700, 900, 4, shape)], None


def create_wire():
    rows, columns = np.ogrid[:2400, :2400]
    return [(np.abs(rows - 0.3 * columns - 500) < 1).astype(np.uint8)], None


@pytest.mark.parametrize("create", [create_ureters_between_kidneys, create_small_and_large_lesions, create_wire])
def test_each_class_of_each_case_survives_resampling(create, tmp_path):
    cases, plan = plan_masks(tmp_path, *create())
    grid = Grid(**vars(plan.grid))
    for case in cases:
        scan = read_image(case.image)
        mask, _ = case.read_ground_truth()
        target = grid.create_target(mask[None], plan.classes, grid.get_layout(scan))
        restored = ToMaskd(grid)({"pred": target / 255, "scan": scan})["pred"][0]
        for index in np.unique(mask):
            assert 2 * np.sum((restored == index) & (mask == index)) / np.sum([restored == index, mask == index]) > 0.7
    assert np.prod(plan.patch) <= 64**3


@pytest.mark.parametrize("padding", [-1000, -2048, -3104, -32768])
def test_each_class_of_a_ct_keeps_its_contrast(padding, tmp_path):
    mask = create_disk(radius=20) + create_disk(column=20, radius=3) + 2 * create_disk(column=40, radius=3)
    mask = np.repeat(mask[..., None], 4, 2)
    image = np.array([40, -850, 30, 600], np.int16)[mask]
    image[:6] = padding
    _, plan = plan_masks(tmp_path, [mask], (2, 2, 8), image)
    values = np.array([[center - 50, center + 50] for center in (-850, 30, 600)], np.float32).reshape(1, 1, 3, 2)
    scaled = Scaling(**vars(plan.scaling)).normalize_(torch.tensor(values), values)
    assert plan.scaling.windows[0][0] == -1100  # The lung touches the padding, which counts as air.
    assert scaled.diff().min() > 0.08  # One window around all classes gives 0.06.
    assert scaled.flatten().diff().min() > 0


@pytest.mark.parametrize(
    "columns, mirror",
    [([46] * 4 + [35], False), ([46] * 19 + [18], False), ([46] * 4 + [18], True), ([34] * 5, True)],
    ids=["one crosses the midline", "one in twenty on the other side", "one in five", "all cross the midline"],
)
def test_the_evidence_for_one_side_survives_an_outlier(columns, mirror, tmp_path):
    _, plan = plan_masks(tmp_path, [create_disk(column=column, radius=7) for column in columns])
    assert plan.mirror == mirror
