import nibabel
import numpy as np
import pytest
import torch
from monai.fl.client import MonaiAlgo
from monai.fl.utils.exchange_object import ExchangeObject

from monai_ssl import Model
from tests.monai_ssl.helpers import BUNDLES


def test_two_federated_sites(cardiac_dataset, cardiac_run, tmp_path):
    settings = {"network": {"widths": [8, 16, 32]}, "patch": [32, 32], "grid": {"spacing": 4.0}}
    shared = {"dataset_dir": str(cardiac_dataset.directory), "network": "unet", "settings": settings}
    sites = []
    for name, value in (("labeled", {"unlabeled": 0}), ("mostly unlabeled", {"labeled": 1})):
        options = {**shared, **value, "output_dir": str(tmp_path / name), "steps": 8, "train::trainer::epoch_length": 4}
        site = MonaiAlgo(
            str(BUNDLES / "mean_teacher"),
            config_train_filename="configs/train.yaml",
            train_kwargs=options,
            config_evaluate_filename=["configs/train.yaml", "configs/evaluate.yaml"],
            eval_kwargs=dict(shared),
            send_weight_diff=False,
        )
        site.initialize()
        sites.append(site)
    weights = torch.load(cardiac_run / "models" / "model.pt")
    for finished in (False, True):
        for site in sites:
            site.train(ExchangeObject(weights=weights))
            assert site.trainer.run_directory.is_finished == finished
        first, second = (site.get_weights().weights for site in sites)
        assert not torch.equal(first["head.weight"], weights["head.weight"])
        assert not torch.equal(first["head.weight"], second["head.weight"])
        weights = {name: ((first[name] + second[name]) / 2).to(first[name].dtype) for name in first}
    assert [site.trainer.tracker.step for site in sites] == [8, 8]
    assert ["unlabeled" in site.trainer.state.output["losses"] for site in sites] == [False, True]
    assert 0.5 < sites[0].evaluate(ExchangeObject(weights=weights)).metrics["val_mean_dice"] < 1


def test_monai_label_segments_a_volume(cardiac_run, cardiac_dataset, monkeypatch):
    monkeypatch.setattr(torch.cpu, "get_capabilities", dict)  # MONAI Label computes in fp32.
    bundle = pytest.importorskip("monailabel.tasks.infer.bundle")
    image = cardiac_dataset.get_cases("test")[0].image
    task = bundle.BundleInferTask(str(cardiac_run), {})
    file, _ = task({"image": str(image), "device": "cpu", "result_extension": ".nii.gz"})
    assert task.labels == {"rv": 1, "myocardium": 2, "lv": 3}
    assert np.array_equal(nibabel.load(file).dataobj, Model(cardiac_run)(image))
    assert nibabel.load(file).header.get_zooms() == pytest.approx(nibabel.load(image).header.get_zooms())
