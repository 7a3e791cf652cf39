import shutil
from functools import partial

import numpy as np
import pytest
import torch

import monai_ssl
from data_prep.sources import prepare_folder
from monai_ssl import InputError, Model, RunFolder
from monai_ssl.cli import main
from monai_ssl.config.methods import METHODS
from monai_ssl.inferers.openvino_model import OpenVINOModel
from tests.monai_ssl.helpers import raise_disk_full, read_curves


@pytest.mark.parametrize("data_type", ["slices", "images_2d", "volumes"])
@pytest.mark.parametrize("method", METHODS)
def test_trains_reloads_and_predicts(
    method,
    data_type,
    cardiac_dataset,
    rgb_dataset,
    isotropic_dataset,
    minimal_train_options,
    rgb_train_options,
    tmp_path,
):
    settings = {"network.widths": [2, 4], "patch": [32, 32, 32], "counterpart.img_size": [32, 32, 32]}
    in_3d = {"network": "light_unet_3d", "steps": 5, "settings": settings}
    dataset, options = {
        "slices": (cardiac_dataset, minimal_train_options),
        "images_2d": (rgb_dataset, rgb_train_options),
        "volumes": (isotropic_dataset, in_3d),
    }[data_type]
    run = monai_ssl.train(dataset.directory, tmp_path, method=method, **options)
    curves = read_curves(run)
    assert any(name.startswith("loss/unlabeled") for name in curves) == (method != "supervised")
    case = monai_ssl.load_dataset(dataset.directory)
    assert Model(run)(case.data[0]["image"]).shape == case[0]["label"].shape[1:]


@pytest.mark.parametrize(
    "method, recipe",
    [("cupl", "polyp_paper"), ("cess_vit", "cardiac_paper"), ("cross_teaching", "planned"), ("unimatch", "planned")],
)
def test_default_networks_train_under_their_recipes(method, recipe, rgb_dataset, tmp_path):
    small = {
        "grid.size": [56, 56],
        "patch": [56, 56],
        "inferer.window": [56, 56],
        "labeled_batch": 2,
        "unlabeled_batch": 2,
    }
    run = monai_ssl.train(
        rgb_dataset.directory, tmp_path, method=method, recipe=recipe, steps=2, weights=False, settings=small
    )
    assert set(np.unique(Model(run)(rgb_dataset.get_cases("training")[0].image))) <= {0, 255}


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.usefixtures("without_report")
def test_a_step_in_bf16(method, cardiac_dataset, minimal_train_options, tmp_path):
    options = minimal_train_options | {"steps": 3, "precision": "bf16", "validations": 0}
    run = monai_ssl.train(cardiac_dataset.directory, tmp_path, method=method, **options)
    assert 0 < read_curves(run)["loss/total"][-1][1] < 10


def test_compiled_steps_and_resident_images_give_the_same_model(
    cardiac_dataset, minimal_train_options, tmp_path, monkeypatch
):
    options, graphs = minimal_train_options | {"method": "mean_teacher", "steps": 3, "device": "cpu"}, []
    options["settings"] = minimal_train_options["settings"] | {
        "network.dropout": [0, 0]
    }  # Compiled, it draws other masks.
    runs = [monai_ssl.train(cardiac_dataset.directory, tmp_path / "plain", **options)]
    # This backend needs no C++ compiler, and leaves the arithmetic as it is.
    monkeypatch.setattr(
        torch, "compile", partial(torch.compile, backend=lambda graph, _: graphs.append(graph) or graph)
    )
    monkeypatch.setattr("monai_ssl.data.sampler.get_device_cache_bytes", lambda device: 10**9)
    runs.append(monai_ssl.train(cardiac_dataset.directory, tmp_path / "compiled", compile=True, **options))
    assert graphs
    torch.testing.assert_close(*(torch.load(run / "models" / "model.pt", weights_only=True) for run in runs))
    assert (runs[1] / "models" / "model.onnx").is_file()


def test_a_missing_compiler_is_named(cardiac_dataset, minimal_train_options, tmp_path, monkeypatch):
    def backend(graph, inputs):
        raise RuntimeError("No compiler")

    monkeypatch.setattr(torch, "compile", partial(torch.compile, backend=backend))
    with pytest.raises(InputError, match=r"No compiler.*without --compile"):
        monai_ssl.train(cardiac_dataset.directory, tmp_path, compile=True, **minimal_train_options)


def test_runs_learn(cardiac_run, rgb_run):
    scores = monai_ssl.evaluate(cardiac_run)
    assert (scores["split"], scores["distance_unit"]) == ("test", "mm")
    assert scores["mean"]["dice"] > 0.6
    assert any("EF" in name.upper() for name in scores["cardiac"])
    assert monai_ssl.evaluate(rgb_run)["mean"]["dice"] > 0.85


def test_one_labeled_case_and_nothing_else(rgb_dataset, rgb_train_options, tmp_path, capsys):
    case = rgb_dataset.get_cases("training")[0]
    (tmp_path / "in").mkdir()
    shutil.copyfile(case.image, tmp_path / "in" / "a.png")
    shutil.copyfile(case.label, tmp_path / "in" / "a_mask.png")
    run = monai_ssl.train(
        prepare_folder(tmp_path / "in", None, tmp_path / "data").directory, tmp_path / "run", **rgb_train_options
    )
    stderr = capsys.readouterr().err
    assert all(text in stderr for text in ("one labeled case", "no unlabeled cases", "no validation cases"))
    with pytest.raises(InputError, match="has no validation cases"):
        monai_ssl.evaluate(run)


def test_starting_from_an_earlier_run(cardiac_run, cardiac_dataset, minimal_train_options, tmp_path):
    settings = minimal_train_options["settings"] | {"network.widths": [8, 16, 32], "optimizer.lr": 0.0}
    run = monai_ssl.train(
        cardiac_dataset.directory,
        tmp_path / "a",
        init_from=cardiac_run,
        **minimal_train_options | {"settings": settings},
    )
    first, second = (torch.load(directory / "models" / "model.pt")["head.weight"] for directory in (run, cardiac_run))
    assert torch.equal(first, second)
    with pytest.raises(InputError, match="has another network"):
        monai_ssl.train(cardiac_dataset.directory, tmp_path / "b", init_from=cardiac_run, **minimal_train_options)


def test_training_and_evaluation_write_nothing_to_the_dataset(cardiac_dataset, minimal_train_options, tmp_path):
    def get_modification_times():
        return {
            path: path.stat().st_mtime_ns for path in [cardiac_dataset.directory, *cardiac_dataset.directory.rglob("*")]
        }

    before = get_modification_times()
    run = monai_ssl.train(cardiac_dataset.directory, tmp_path, method="cupl", **minimal_train_options)
    monai_ssl.evaluate(run)
    assert get_modification_times() == before


@pytest.mark.parametrize(
    "setting", ["warp.degres=5", "pach=[8,8]", "method.wieght=1", "pseudo_labels.strat=0", "optimizer.lr=fast"]
)
def test_an_invalid_setting_is_named_before_data_is_read(setting, tmp_path, capsys):
    assert main(["train", str(tmp_path / "no data"), "--out", str(tmp_path / "run"), "--set", setting]) == 1
    assert f"'{setting.partition('=')[0]}'" in capsys.readouterr().err


@pytest.mark.parametrize("options", [{"network": "$print(1)"}, {"settings": {"patch": ["@steps"]}}])
def test_an_option_is_never_evaluated(options, cardiac_dataset, tmp_path):
    with pytest.raises(InputError, match="MONAI would evaluate"):
        monai_ssl.train(cardiac_dataset.directory, tmp_path, **options)


def test_resume_writes_the_files_that_a_full_disk_prevented(
    cardiac_dataset, minimal_train_options, tmp_path, monkeypatch
):
    run = RunFolder(tmp_path)
    with monkeypatch.context() as patch, pytest.raises(InputError, match="is full"):
        patch.setattr("monai_ssl.bundle.report.write_onnx", raise_disk_full)
        monai_ssl.train(cardiac_dataset.directory, tmp_path, **minimal_train_options)
    assert (run.model.exists(), run.onnx.exists(), run.report.exists()) == (True, False, False)
    monai_ssl.train(cardiac_dataset.directory, tmp_path, resume=True)
    assert isinstance(Model(tmp_path, "cpu").pipeline.forward, OpenVINOModel)
    assert f"{run.read_record().validation_dice:.4f}" in run.report.read_text()
