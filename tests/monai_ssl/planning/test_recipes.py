import nibabel
import numpy as np
import pytest
from PIL import Image

from data_prep.errors import InputError
from data_prep.sources import prepare_folder
from monai_ssl import methods
from monai_ssl.planning.budget import Budget
from monai_ssl.planning.fingerprint import Fingerprint, compute_fingerprint
from monai_ssl.planning.network_specs import NETWORKS, get_network_name
from monai_ssl.planning.recipes import RECIPES, create_plan


def plan_dataset(dataset, recipe="planned", network=None):
    return create_plan(compute_fingerprint(dataset), recipe, network)


def test_the_network_follows_the_data(cardiac_dataset, rgb_dataset, isotropic_dataset):
    plans = [plan_dataset(dataset) for dataset in (cardiac_dataset, rgb_dataset, isotropic_dataset)]
    assert [(get_network_name(plan.network), len(plan.patch)) for plan in plans] == [
        ("light_unet", 2),
        ("light_vit", 2),
        ("unet", 3),
    ]
    assert [plan.keep_largest for plan in plans] == [True, False, False]
    assert plans[0].mirror


def test_a_large_budget_gets_the_larger_3d_network():
    volumes = Fingerprint(shape=(100, 100, 100), spacing=(1, 1, 1), thickness=4)
    budgets = [Budget(), Budget(minutes=60), Budget(speed=50, minutes=2)]
    names = [get_network_name(create_plan(volumes, budget=budget).network) for budget in budgets]
    assert names == ["light_unet_3d", "unet", "unet"]


@pytest.mark.parametrize("spacing, expected", [((1, 1, 1), 1), ((1.25, 1, 0.8), 0.85)])
def test_only_volumes_that_need_interpolation_are_oversampled(spacing, expected):
    assert create_plan(Fingerprint(shape=(40, 40, 40), spacing=spacing, thickness=2)).grid.spacing == expected


def test_thin_structures_keep_their_resolution():
    vessels = Fingerprint(
        False, 3, 2, shape=(1, 600, 600), spacing=(1, 1 / 600, 1 / 600), foreground_extent=1, thickness=0.005
    )
    plan = RECIPES["planned"](vessels, None, None, Budget())
    assert get_network_name(plan.network) == "light_unet"
    assert plan.grid.size[0] >= 600 > plan.patch[0]


@pytest.mark.parametrize("recipe", RECIPES)
def test_kidneys_on_ct_are_windowed_and_never_mirrored(tmp_path, recipe):
    mask = np.zeros((64, 64, 4), np.uint8)
    mask[10:20, 20:40, 1:3], mask[44:55, 22:41, 1:3] = 1, 2
    image = np.where(mask, 150, -1000).astype(np.int16)
    (tmp_path / "in").mkdir()
    for name, array in (("a", image), ("a_gt", mask)):
        nibabel.save(nibabel.Nifti1Image(array, np.diag([1, 1, 5, 1])), tmp_path / "in" / f"{name}.nii.gz")
    dataset = prepare_folder(tmp_path / "in", None, tmp_path / "data", single_object=True)
    plan = plan_dataset(dataset, recipe)
    assert not any([plan.mirror, plan.connected, plan.inferer.flips, plan.warp.mirror])
    assert not plan.warp.turn_prob
    assert plan_dataset(dataset).scaling.windows == ((50, 250, 50, 250),)


@pytest.mark.parametrize(
    "masks, mirror",
    [([(1, 4), (1, 6)], False), ([(1, 4), (1, 24)], True), ([(1, 4), (2, 24)], False)],
    ids=["only the left organ", "a lesion on either size", "left and right in separate scans"],
)
def test_sides_are_never_confused(tmp_path, masks, mirror):
    (tmp_path / "in").mkdir()
    for index, (value, column) in enumerate(masks):
        mask = np.zeros((40, 40), np.uint8)
        mask[10:20, column : column + 8] = value
        Image.fromarray(mask).save(tmp_path / "in" / f"scan{index}_mask.png")
        Image.fromarray(mask * 100).save(tmp_path / "in" / f"scan{index}.png")
    assert plan_dataset(prepare_folder(tmp_path / "in", None, tmp_path / "data", validation=0)).mirror == mirror


def test_the_3d_network_takes_any_volume_and_no_2d_image(cardiac_dataset, rgb_dataset):
    assert len(plan_dataset(cardiac_dataset, network="light_unet_3d").patch) == 3
    with pytest.raises(InputError, match="needs volumes"):
        plan_dataset(rgb_dataset, network="light_unet_3d")


@pytest.mark.parametrize("network", [name for name, spec in NETWORKS.items() if 2 in spec.spatial_dims])
@pytest.mark.parametrize("recipe", RECIPES)
def test_patches_suit_every_network(recipe, network, cardiac_dataset, rgb_dataset, isotropic_dataset):
    for dataset in (cardiac_dataset, rgb_dataset, isotropic_dataset):
        plan = plan_dataset(dataset, recipe, network)
        assert get_network_name(plan.network) == network
        assert min(plan.patch) >= 32
        assert len(plan.patch) == (3 if (dataset, network, recipe) == (isotropic_dataset, "unet", "planned") else 2)


def test_the_plan_follows_the_budget():
    polyps = Fingerprint(
        False, 3, 2, shape=(1, 500, 600), spacing=(1, 1 / 500, 1 / 600), foreground_extent=0.5, thickness=0.15
    )
    budgets = [Budget(minutes=2), Budget(), Budget(speed=2.5), Budget(speed=50)]
    plans = [RECIPES["planned"](polyps, None, None, budget) for budget in budgets]
    assert [plan.patch[0] for plan in plans] == [168, 224, 280, 336]
    predictions = [plan.apply_prediction_zoom() for plan in plans]
    assert [plan.grid.size[0] for plan in predictions] == [224, 294, 294, 336]
    assert [round(plan.inferer.window[0] * plan.inferer.zoom) for plan in predictions] == [308, 378, 378, 420]
    assert create_plan(budget=budgets[2]).steps == pytest.approx(2.5 * create_plan().steps, rel=0.1)


def test_auto_enlarges_the_unlabeled_batch_only_if_there_are_unlabeled_cases():
    with_unlabeled, without_unlabeled = (methods.Auto.adjust_plan(create_plan(), flag) for flag in (True, False))
    assert with_unlabeled.unlabeled_batch == without_unlabeled.labeled_batch > with_unlabeled.labeled_batch
