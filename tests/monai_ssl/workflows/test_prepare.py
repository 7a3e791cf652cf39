import argparse
import subprocess
import sys
from pathlib import Path

import pytest

from data_prep.cli import add_prepare_parser
from data_prep.dataset.manifest import Dataset
from data_prep.errors import InputError
from data_prep.phantom import write_phantom
from monai_ssl.workflows.prepare import prepare
from tests.data_prep.files import write_source_directory
from tests.data_prep.sources.helpers import count_cases, get_splits


def run_command(*arguments):
    parser = argparse.ArgumentParser()
    add_prepare_parser(parser.add_subparsers(dest="command"))
    args = parser.parse_args(["prepare", *map(str, arguments)])
    args.handler(args)


def test_the_function_mirrors_the_command(tmp_path, capsys):
    images, masks, out = write_source_directory(tmp_path)
    run_command("folder", images, "--masks", masks, "--out", out, "--test=0.2", "--seed=3", "--classes=cyst")
    stdout = " ".join(capsys.readouterr().out.split())
    assert "7 2D images" in stdout
    assert "training 3 3 unlabeled 2 2 validation 1 1 test 1 1" in stdout
    dataset = prepare("folder", str(images), str(tmp_path / "copy"), masks=str(masks), test=0.2, seed=3, classes="cyst")
    assert get_splits(dataset) == get_splits(Dataset.open(out))
    assert dataset.labels == Dataset.open(out).labels


def test_the_command_keeps_omitted_options_and_can_unset_a_flag(tmp_path):
    images, masks, out = write_source_directory(tmp_path)
    arguments = ("folder", images, "--masks", masks, "--out", out)
    run_command(*arguments, "--single-object", "--seed=3", "--labeled=2")
    first = Dataset.open(out)
    run_command(*arguments)
    assert Dataset.open(out) == first
    run_command(*arguments, "--no-single-object")
    assert first.single_object
    assert not Dataset.open(out).single_object


def test_a_published_source_is_selected_by_name(tmp_path):
    source = write_phantom(tmp_path / "ACDC", patients=4, size=16, slices=2)
    assert count_cases(prepare("acdc", source, tmp_path / "data", labeled=1)) == [2, 2, 2, 2]
    run_command("acdc", source, "--out", tmp_path / "data")
    assert count_cases(Dataset.open(tmp_path / "data")) == [4, 0, 2, 2]


def test_an_unknown_kind_or_option_is_rejected(tmp_path):
    with pytest.raises(InputError, match="Choose one of folder, acdc"):
        prepare("directory", tmp_path, tmp_path / "data")
    with pytest.raises(TypeError, match="group_patern"):
        prepare("folder", tmp_path, tmp_path / "data", group_patern="x")


def test_heavy_libraries_are_imported_only_when_needed():
    code = (
        "import sys, data_prep.cli; print('numpy' in sys.modules);"
        "import monai_ssl.workflows.prepare, data_prep.sources.discovery;"
        "print({'torch', 'monai', 'SimpleITK', 'highdicom', 'skimage', 'matplotlib'} & set(sys.modules))"
    )
    result = subprocess.run([sys.executable, "-c", code], cwd=Path(__file__).parents[3], capture_output=True, text=True)
    assert result.stdout.split() == ["False", "set()"]
