import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import monai_ssl
from tests.monai_ssl.helpers import read_curves


def test_tensorboard(cardiac_dataset, minimal_train_options, tmp_path):
    options = minimal_train_options | {"settings": minimal_train_options["settings"] | {"pseudo_labels.threshold": 9}}
    run = monai_ssl.train(cardiac_dataset.directory, tmp_path, method="cupl", **options)
    events = EventAccumulator(str(run / "private" / "tensorboard")).Reload()
    scalars = {
        "loss/supervised",
        "loss/unlabeled",
        "loss/unlabeled_pseudo",
        "validation/dice/LV",
        "train/learning_rate",
    }
    assert scalars | {"train/unlabeled_weight", "train/images_per_second"} <= set(events.Tags()["scalars"])
    assert [event.step for event in events.Scalars("pseudo_labels/admitted")] == [4, 5, 6, 7]
    assert len(events.Images("pseudo_labels/updates")) == 4
    assert events.Images("train/image_label_prediction")


def test_the_learning_rate_follows_the_schedule(cardiac_dataset, minimal_train_options, tmp_path):
    settings = minimal_train_options["settings"] | {"schedule": "poly", "optimizer.lr": 0.02}
    run = monai_ssl.train(cardiac_dataset.directory, tmp_path, **minimal_train_options | {"settings": settings})
    rates = [rate for _, rate in read_curves(run)["train/learning_rate"]]
    assert rates == pytest.approx([0.02 * (1 - step / 8) ** 0.9 for step in range(8)])
