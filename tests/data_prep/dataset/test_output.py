import signal
import subprocess
import sys
from pathlib import Path

import pytest

from data_prep.dataset.manifest import Dataset
from data_prep.dataset.output import open_staging_directory
from data_prep.errors import InputError
from data_prep.sources import prepare_folder
from tests.data_prep.files import create_disk, write_image_2d, write_source_directory
from tests.data_prep.sources.helpers import count_cases, create_mask

DATASET_ENTRIES = {"contact_sheet.png", "dataset.json", "excluded.txt", "images", "labels", "summary.txt"}
# Runs `prepare`, and signals itself at the first file operation on the given name.
INTERRUPTED_PREPARE = """
import argparse, os, sys
from data_prep.cli import add_prepare_parser

signal_number, trigger, *arguments = sys.argv[1:]
pending = [int(signal_number)]

def send_signal(event, event_arguments):
    if event in ("open", "os.rename") and trigger in str(event_arguments[event == "os.rename"]) and pending:
        os.kill(os.getpid(), pending.pop())

sys.addaudithook(send_signal)
parser = argparse.ArgumentParser()
add_prepare_parser(parser.add_subparsers())
args = parser.parse_args(arguments)
args.handler(args)
"""


def run_interrupted_prepare(images, masks, out, signal_number, trigger):
    arguments = [int(signal_number), trigger, "prepare", "folder", images, "--masks", masks, "--out", out]
    command = [sys.executable, "-c", INTERRUPTED_PREPARE, *map(str, arguments)]
    return subprocess.run(command, cwd=Path(__file__).parents[3], check=False).returncode


def list_entries(directory):
    return {path.name for path in directory.iterdir()}


def test_sigterm_removes_the_staged_scans(tmp_path):
    images, masks, out = write_source_directory(tmp_path)
    assert run_interrupted_prepare(images, masks, out, signal.SIGTERM, images / "c04.png") == 128 + signal.SIGTERM
    assert not out.exists()


@pytest.mark.parametrize("trigger", ["images/c04.png", "data/labels/c02.png"])
def test_the_next_prepare_cleans_up_after_sigkill(tmp_path, trigger):
    images, masks, out = write_source_directory(tmp_path)
    assert run_interrupted_prepare(images, masks, out, signal.SIGKILL, tmp_path / trigger) == -signal.SIGKILL
    assert list(out.glob(".*/*.png"))
    assert count_cases(prepare_folder(images, masks, out)) == [4, 2, 1, 0]
    assert list_entries(out) == DATASET_ENTRIES


def test_a_running_prepare_is_not_cleaned_up(tmp_path):
    images, masks, out = write_source_directory(tmp_path)
    with open_staging_directory(out) as staging_directory:
        with pytest.raises(InputError, match="another `prepare` is writing"):
            prepare_folder(images, masks, out)
        assert staging_directory.is_dir()


def test_only_generated_files_are_removed(tmp_path):
    images, masks, out = write_source_directory(tmp_path)
    prepare_folder(images, masks, out)
    (out / "labels" / "notes.txt").write_text("mine")
    (images / "c06.png").unlink()
    prepare_folder(images, masks, out)
    assert (out / "labels" / "notes.txt").read_text() == "mine"
    assert not (out / "images" / "c06.png").exists()


def test_no_file_of_the_user_is_overwritten(tmp_path):
    images, masks, out = write_source_directory(tmp_path)
    with pytest.raises(InputError, match="not a prepared dataset"):
        prepare_folder(images, masks, tmp_path)
    dataset = prepare_folder(images, masks, out)
    with pytest.raises(InputError, match="holds the input files"):
        prepare_folder(out / "images", out / "labels", out)
    write_image_2d(masks / "c05.png", create_disk())
    draft = write_image_2d(out / "labels" / "c05.png", create_mask(3))
    with pytest.raises(InputError, match=r"c05\.png: .* would be overwritten"):
        prepare_folder(images, masks, out)
    draft.replace(out / "labels" / "c00.png")
    with pytest.raises(InputError, match=r"c00\.png: was edited"):
        prepare_folder(images, masks, out)
    assert Dataset.open(out) == dataset
    assert list_entries(out) == DATASET_ENTRIES
