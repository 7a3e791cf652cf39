import multiprocessing
import os
import random
import shutil
import signal
import time

import pytest
import torch
from filelock import FileLock

import monai_ssl
from monai_ssl import InputError, RunFolder
from monai_ssl.config.methods import METHODS
from monai_ssl.data import open_dataset
from monai_ssl.handlers.checkpoint import TrainingInterrupted
from monai_ssl.planning.recipes import RECIPES
from tests.monai_ssl.helpers import have_same_weights, interrupt_at_step, raise_disk_full

pytestmark = [
    pytest.mark.skipif(os.name != "posix", reason="needs fork and signals"),
    pytest.mark.usefixtures("without_report"),
]


@pytest.fixture(scope="module")
def start_training(cardiac_dataset):
    """Starts `train` in a process that need not import torch again."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["monai_ssl.bundle.factories", "torch._dynamo"])

    def start_training(run, options):
        options = options | {"resume": True, "checkpoint_every": 1, "device": "cpu"}
        process = context.Process(target=monai_ssl.train, args=(cardiac_dataset.directory, run), kwargs=options)
        process.start()
        return process

    return start_training


def kill_training(process, run, saves, during_save):
    """SIGKILL after that many new checkpoints: while the next is being written, or a random moment later."""
    checkpoint = run / "private" / "checkpoint.pt"

    def get_modification_time():
        return checkpoint.exists() and checkpoint.stat().st_mtime_ns

    for _ in range(saves):
        before = get_modification_time()
        while process.is_alive() and get_modification_time() == before:
            time.sleep(0.001)
    while during_save and process.is_alive() and not any(checkpoint.parent.glob(".*.pt")):
        pass
    time.sleep(0 if during_save else random.uniform(0, 0.02))
    process.kill()
    process.join()
    assert process.exitcode == -signal.SIGKILL
    assert not (run / "models" / "model.pt").exists()


@pytest.fixture
def train_to_completion(cardiac_dataset):
    def train(run, options):
        monai_ssl.train(cardiac_dataset.directory, run, resume=True, checkpoint_every=1, device="cpu", **options)

    return train


@pytest.mark.parametrize("method", METHODS)
def test_a_killed_run_ends_with_the_weights_of_an_uninterrupted_one(
    method, start_training, train_to_completion, minimal_train_options, tmp_path
):
    random.seed(method)
    options = minimal_train_options | {"method": method, "steps": 16, "validations": 0}
    train_to_completion(tmp_path / "whole", options)
    kill_training(
        start_training(tmp_path / "broken", options), tmp_path / "broken", 9, during_save=random.random() < 0.5
    )
    train_to_completion(tmp_path / "broken", options)
    assert have_same_weights(tmp_path / "whole", tmp_path / "broken")


def test_twenty_kills_in_a_row(start_training, train_to_completion, minimal_train_options, tmp_path):
    random.seed(0)
    options = minimal_train_options | {
        "method": "cupl",
        "steps": 100,
        "settings": minimal_train_options["settings"] | {"pseudo_labels.start": 0.125},
    }
    train_to_completion(tmp_path / "whole", options)
    for attempt in range(20):
        kill_training(
            start_training(tmp_path / "broken", options), tmp_path / "broken", random.randint(1, 2), attempt % 2
        )
    train_to_completion(tmp_path / "broken", options)
    assert have_same_weights(tmp_path / "whole", tmp_path / "broken")


@pytest.fixture
def interrupted_run(cardiac_dataset, minimal_train_options, tmp_path, monkeypatch):
    """A run that got SIGTERM during its fifth step, on its own copy of the data."""
    data = shutil.copytree(cardiac_dataset.directory, tmp_path / "data")
    with monkeypatch.context() as patch, pytest.raises(TrainingInterrupted, match="step 5"):
        interrupt_at_step(patch, 5)
        monai_ssl.train(data, tmp_path / "run", method="bcp", seed=3, device="cpu", **minimal_train_options)
    return data, tmp_path / "run"


def test_resume_recalls_the_options(interrupted_run, minimal_train_options, tmp_path):
    data, run = interrupted_run
    with pytest.raises(InputError, match="Continue it with --resume"):
        monai_ssl.train(data, run)
    monai_ssl.train(data, run, resume=True, device="cpu")
    assert have_same_weights(
        run, monai_ssl.train(data, tmp_path / "whole", method="bcp", seed=3, device="cpu", **minimal_train_options)
    )
    assert not have_same_weights(
        run, monai_ssl.train(data, tmp_path / "other", method="bcp", seed=4, device="cpu", **minimal_train_options)
    )
    with pytest.raises(InputError, match="holds a finished run"):
        monai_ssl.train(data, run)


def test_a_run_keeps_its_plan_in_a_release_that_plans_otherwise(
    interrupted_run, minimal_train_options, tmp_path, monkeypatch
):
    data, run = interrupted_run
    expected = monai_ssl.train(data, tmp_path / "whole", method="bcp", seed=3, device="cpu", **minimal_train_options)
    monkeypatch.setitem(RECIPES, "planned", RECIPES["cardiac_paper"])
    assert have_same_weights(expected, monai_ssl.train(data, run, resume=True, device="cpu"))


def test_changes_are_rejected_by_name(interrupted_run):
    data, run = interrupted_run
    with pytest.raises(InputError, match="seed was 3 and is now 4"):
        monai_ssl.train(data, run, resume=True, seed=4)
    with pytest.raises(InputError, match=r"plan\.near was 0\.8 and is now 0\.5"):
        monai_ssl.train(data, run, resume=True, settings={"near": 0.5})
    first, second = open_dataset(data).get_cases("unlabeled")[:2]
    shutil.copyfile(first.image, second.image)
    with pytest.raises(InputError, match=f"unlabeled case {second.name} differs"):
        monai_ssl.train(data, run, resume=True)


def test_damaged_checkpoint(interrupted_run):
    data, run = interrupted_run
    content = bytearray((run / "private" / "checkpoint.pt").read_bytes())
    content[len(content) // 2 : len(content) // 2 + 500] = b"x" * 500
    (run / "private" / "checkpoint.pt").write_bytes(content)
    with pytest.raises(InputError, match=r"checkpoint\.pt is damaged"):
        monai_ssl.train(data, run, resume=True)


def test_second_process(interrupted_run):
    with FileLock(interrupted_run[1] / "private" / "lock"), pytest.raises(InputError, match="Another process"):
        monai_ssl.train(*interrupted_run, resume=True)


@pytest.mark.parametrize("fault, message", [("disk", "is full"), ("loss", "stopped being finite")])
def test_a_fault_keeps_the_last_good_state(interrupted_run, monkeypatch, fault, message):
    checkpoint = interrupted_run[1] / "private" / "checkpoint.pt"
    before = checkpoint.read_bytes()
    if fault == "disk":
        monkeypatch.setattr(os, "fsync", raise_disk_full)
    else:
        monkeypatch.setattr("monai_ssl.losses.segmentation.dice_loss", lambda logits, *_: logits.sum() * torch.nan)
    with pytest.raises(InputError, match=message):
        monai_ssl.train(*interrupted_run, resume=True, checkpoint_every=1, device="cpu")
    assert checkpoint.read_bytes() == before


def test_a_run_continues_on_a_machine_of_another_speed(cardiac_dataset, minimal_train_options, tmp_path, monkeypatch):
    monkeypatch.setattr("monai_ssl.bundle.context.get_device_speed", lambda device: 1.0)
    with monkeypatch.context() as patch, pytest.raises(TrainingInterrupted):
        interrupt_at_step(patch, 2)
        monai_ssl.train(cardiac_dataset.directory, tmp_path, **minimal_train_options)
    monkeypatch.setattr("monai_ssl.bundle.context.get_device_speed", lambda device: 2.5)
    record = RunFolder.open(monai_ssl.train(cardiac_dataset.directory, tmp_path, resume=True)).read_record()
    assert (record.steps, record.plan.speed) == (8, 1.0)
