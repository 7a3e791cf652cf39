import nibabel
import pytest

from monai_ssl import InputError, load_dataset
from monai_ssl.data import open_dataset


def test_fewer_labels_are_a_nested_subset(cardiac_dataset):
    one = open_dataset(cardiac_dataset.directory, labeled=1)
    assert one.get_cases("training") == cardiac_dataset.get_cases("training")[:2]
    assert len(one.get_cases("unlabeled")) == len(cardiac_dataset.get_cases("unlabeled")) + 2
    assert not any(case.label for case in one.get_cases("unlabeled"))
    with pytest.raises(InputError, match="has 2"):
        open_dataset(cardiac_dataset.directory, labeled=3)


def test_load_dataset(cardiac_dataset):
    item = load_dataset(cardiac_dataset.directory, "training")[0]
    assert item["image"].shape == item["label"].shape
    assert item["label"].unique().tolist() == [0, 1, 2, 3]
    assert item["image"].pixdim.tolist() == pytest.approx(
        nibabel.load(cardiac_dataset.get_cases("training")[0].image).header.get_zooms()
    )
    assert "label" not in load_dataset(cardiac_dataset.directory, "unlabeled")[0]
