import shutil
import zipfile

import numpy as np
import pytest
import torch
from monai.bundle import ConfigWorkflow, load
from PIL import Image

import monai_ssl
from monai_ssl import Model, RunFolder
from tests.monai_ssl.helpers import REPOSITORY, have_same_weights, read_weights


def test_a_transformer_is_exported_on_the_grid_that_it_predicts_on(rgb_dataset, tmp_path):
    settings = {"network.taps": [1], "network.frozen": 0}
    run = monai_ssl.train(rgb_dataset.directory, tmp_path / "run", steps=1, weights=False, settings=settings)
    model, case = Model(run, "cpu"), rgb_dataset.get_cases("training")[0]
    (size, _), plan = (
        model.pipeline.preprocessing({"image": case.image})["image"].shape[2:],
        model.run.read_record().plan,
    )
    assert plan.patch[0] < size == 294
    assert model.pipeline.forward.run(torch.rand(1, 3, size, size)).shape == (1, 2, size, size)
    assert RunFolder(monai_ssl.export(run, tmp_path / "out")).torchscript.is_file()
    assert model(case.image).shape == np.asarray(Image.open(case.label)).shape


@pytest.fixture(scope="module")
def bundle(cardiac_run, tmp_path_factory):
    run = shutil.copytree(cardiac_run, tmp_path_factory.mktemp("study") / "run")
    (run / "models" / "quality.json").touch()
    (run / "models" / "notes.txt").write_text("patient001")
    return monai_ssl.export(run, run.with_name("bundle"))


def test_an_export_names_no_path_and_no_case(bundle, cardiac_run):
    contents = [path.read_bytes() for path in bundle.rglob("*") if path.is_file()]
    with zipfile.ZipFile(bundle / "models" / "model.ts") as archive:
        contents += map(archive.read, archive.namelist())
    paths = (bundle.parent, cardiac_run.parent, f"{REPOSITORY}/monai_ssl")
    for private_string in (*map(str, paths), "patient001", "test_export", "site-packages"):
        assert not any(private_string.encode() in content for content in contents), private_string


def test_an_export_follows_the_bundle_specification(bundle):
    assert "Apache License" in (bundle / "LICENSE").read_text()
    assert (bundle / "models" / "quality.json").is_file()
    metadata = RunFolder(bundle).read_metadata()
    assert metadata["network_data_format"]["outputs"]["pred"]["format"] == "labels"
    assert {"nibabel", "pytorch-ignite"} <= metadata["required_packages_version"].keys()
    assert "monai-ssl" not in metadata["required_packages_version"]
    for name in ("monai_ssl/inferers/pipeline.py", "data_prep/io/nifti.py"):
        assert (bundle / "scripts" / name).read_bytes() == (REPOSITORY / name).read_bytes()
    assert not (bundle / "scripts" / "monai_ssl" / "methods").exists()
    workflow = ConfigWorkflow(str(bundle / "configs" / "inference.json"), logging_file=False, workflow_type="inference")
    workflow.initialize()
    assert workflow.check_properties() == []
    network = load(bundle.name, bundle_dir=bundle.parent, workflow_type="inference")
    assert torch.equal(network.head.weight.cpu(), read_weights(bundle)["head.weight"])


@pytest.mark.usefixtures("without_report")
def test_an_export_is_fine_tuned_with_its_train_config(bundle, cardiac_dataset, tmp_path):
    options = {"dataset_dir": str(cardiac_dataset.directory), "output_dir": str(tmp_path), "init_from": str(bundle)}
    workflow = ConfigWorkflow(str(bundle / "configs" / "train.json"), logging_file=False, steps=2, **options)
    workflow.initialize()
    workflow.run()
    assert RunFolder.open(tmp_path).read_record().validation_dice > 0.5
    assert not have_same_weights(tmp_path, bundle)
