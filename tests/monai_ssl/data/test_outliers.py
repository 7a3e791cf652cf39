import csv
import shutil

import numpy as np
from PIL import Image

import monai_ssl
from monai_ssl.data import PatchBatchSampler, open_dataset
from monai_ssl.data.outliers import find_outliers


def create_images(count, color, seed=0):
    noise = np.random.default_rng(seed).normal(0, 0.02, (count, 1, 3, 32, 32))
    return list(noise + np.reshape(color, (3, 1, 1)))


def test_another_modality_is_an_outlier():
    pink, paler, gray = (0.8, 0.4, 0.3), (0.8, 0.45, 0.35), (0.3, 0.3, 0.3)
    unlabeled = [
        *create_images(3, pink, 1),
        *create_images(3, paler),
        *create_images(2, gray),
        np.zeros((1, 3, 32, 32)),
    ]
    assert list(find_outliers(create_images(2, pink), unlabeled)) == [6, 7, 8]


def test_a_shifted_study_is_kept_whole():
    assert not find_outliers(create_images(2, (0.8, 0.4, 0.3)), create_images(8, (0.3, 0.4, 0.8)))


def test_auto_lists_an_outlier_and_never_samples_it(rgb_dataset, rgb_train_options, tmp_path, monkeypatch):
    data = shutil.copytree(rgb_dataset.directory, tmp_path / "data")
    outlier_case = open_dataset(data).get_cases("unlabeled")[1]
    stripes = np.zeros((40, 40, 3), np.uint8)
    stripes[..., 1], stripes[::8] = 255, 0
    Image.fromarray(stripes).save(outlier_case.image)
    drawn, unlabeled = [], PatchBatchSampler.sample_unlabeled
    monkeypatch.setattr(PatchBatchSampler, "sample_unlabeled", lambda self: drawn.append(unlabeled(self)) or drawn[-1])
    run = monai_ssl.train(data, tmp_path / "run", **rgb_train_options | {"steps": 20})
    with (run / "private" / "set_aside.csv").open(encoding="utf-8-sig") as file:
        assert [row["case"] for row in csv.DictReader(file)] == [outlier_case.name]
    assert len(drawn) >= 10
    assert all(batch[:, 0].flatten(1).amax(1).min() > 0 for batch in drawn)  # The outlier has no red.
