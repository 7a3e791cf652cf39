import shutil
import subprocess
import sys

import monai.bundle
import pytest

import monai_ssl
from data_prep.sources import prepare_folder
from monai_ssl import Model
from monai_ssl.cli import main
from tests.monai_ssl.helpers import read_rows


@pytest.mark.parametrize(
    "options, message",
    [
        (["--network", "unte"], "Did you mean 'unet'?"),
        (["--network", "no.such.Net"], "Check the dotted path"),
        (["--network", "unet", "--set", "method.wieght=1"], "Did you mean 'method.weight'?"),
        (["--network", "unet", "--set", "optimizer.rl=1"], "'optimizer.rl'"),
        (["--network", "unet", "--set", "warp.degree=1"], "Did you mean 'warp.degrees'?"),
        (["--network", "unet", "--set", "inferer.flip=[]"], "'inferer.flip'"),
        (["--network", "unet", "--set", "network.widht=[2]"], "Did you mean 'network.widths'?"),
        (["--steps", "0"], "'steps' cannot be 0"),
        (["--encoder", "resnet19"], "not a timm model name"),
        (["--weights", "nowhere"], "is missing"),
    ],
)
def test_invalid_input_gives_one_message(options, message, cardiac_dataset, tmp_path, capsys):
    assert main(["train", str(cardiac_dataset.directory), "--out", str(tmp_path / "run"), *options]) == 1
    stderr = capsys.readouterr().err
    assert message in stderr
    assert len(stderr.splitlines()) <= 2


def test_light_commands_do_not_import_torch():
    code = "import sys, monai_ssl.cli, data_prep.sources; monai_ssl.score; monai_ssl.prepare; print(*sys.modules)"
    assert "torch" not in subprocess.check_output([sys.executable, "-c", code], text=True).split()


@pytest.mark.parametrize("name", ["<script>", "=1+1", "$print(1)", "%a", "@#b", "$import this"])
def test_users_text_stays_text(name, rgb_dataset, rgb_train_options, tmp_path, capfd, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for index, case in enumerate(rgb_dataset.get_cases("training")[:3]):
        for cls, file in (("images", case.image), ("masks", case.label)):
            (tmp_path / cls).mkdir(exist_ok=True)
            shutil.copyfile(file, tmp_path / cls / f"{name}{index}.png")
    prepare_folder("images", "masks", name, classes={1: name})
    run = monai_ssl.train(name, f"{name} run", **rgb_train_options)
    monai_ssl.predict(run, "images", f"{name} masks")
    # Configuring logging would have TensorBoard's absl close the stream that pytest captures.
    monai.bundle.run(config_file=str(run / "configs" / "inference.json"), dataset_dir="images", logging_file=False)
    table = read_rows(tmp_path / "predictions" / "predictions.csv")
    assert Model(run).labels.names[1] == name
    assert table[0]["case"].lstrip("'").startswith(name)
    assert not any(cell.startswith(("=", "@")) for cell in [*table[0], *table[0].values()])
    assert "<script>" not in (run / "private" / "report.html").read_text()
    assert not {"1", "Beautiful is better than ugly."} & set(capfd.readouterr().out.splitlines())
