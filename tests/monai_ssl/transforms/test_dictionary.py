import numpy as np
import pytest
import torch
from monai.data import MetaTensor
from monai.transforms import Compose, MapTransform
from PIL import Image

from data_prep.errors import InputError
from data_prep.labels.label_map import Labels
from monai_ssl.transforms import Grid, KeepLargestd, LoadScand, SaveMaskd, Scaling, ToMaskd
from tests.data_prep.files import OBLIQUE, RAS_TO_LPS, create_noise, write_nifti


def test_the_transforms_work_under_other_keys(tmp_path):
    mask = np.zeros((16, 16), np.uint8)
    mask[2:8, 2:8] = mask[12, 12] = 255
    Image.fromarray(mask).save(tmp_path / "input.png")
    grid = Grid(2)
    load = LoadScand(grid, Scaling(1, False), keys="frame", scan_key="source")
    data = load({"frame": tmp_path / "input.png", "name": "case"})
    probabilities = torch.cat([1 - data["frame"], data["frame"]], 1)
    transforms = [
        ToMaskd(grid, keys=["raw", "cleaned"], scan_key="source"),
        KeepLargestd(False, keys=["cleaned", "absent"], allow_missing_keys=True),
        SaveMaskd(tmp_path, Labels(("background", "lesion"), (0, 255)), keys=["cleaned", "raw"], scan_key="source"),
    ]
    result = Compose(transforms)(data | {"raw": probabilities, "cleaned": probabilities})
    assert all(isinstance(transform, MapTransform) for transform in [load, *transforms])
    assert np.array_equal(Image.open(tmp_path / "case_raw.png"), mask)
    mask[12, 12] = 0
    assert np.array_equal(Image.open(result["file"]), mask)


@pytest.mark.parametrize("space", ["RAS", "LPS"])
def test_a_loaded_tensor_gives_the_samples_of_its_file(tmp_path, space):
    array = create_noise(0, (10, 12, 6))
    load = LoadScand(Grid(2, spacing=1.0), Scaling(1, True))
    expected = load({"image": write_nifti(tmp_path / "a.nii", array, OBLIQUE)})
    metadata = {"affine": RAS_TO_LPS @ OBLIQUE if space == "LPS" else OBLIQUE, "space": space}
    tensor = torch.from_numpy(array[None]).float()
    for data in ({"image": MetaTensor(tensor, meta=metadata)}, {"image": tensor, "image_meta_dict": metadata}):
        result = load(data)
        np.testing.assert_allclose(result["image"], expected["image"], atol=1e-5)
        np.testing.assert_allclose(result["scan"].affine, OBLIQUE)
    with pytest.raises(InputError, match="MetaTensor with its affine"):
        load({"image": tensor})
    with pytest.raises(InputError, match=r"\(channels, I, J, K\)"):
        load({"image": tensor[0]})
