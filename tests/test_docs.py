"""Every Python example in the manual runs, and does what its text says."""

import re
import shutil
import sys
import types

import numpy as np
import pytest
import torch

import monai_ssl
from tests.monai_ssl.helpers import BUNDLES, REPOSITORY, read_array, read_curves, read_weights


def find_examples():
    """Return each example's code by the heading that it is under."""
    examples = {}
    for page in [REPOSITORY / "README.md", *(REPOSITORY / "docs").glob("*.md")]:
        for heading, body in re.findall(r"^#+ (.+)\n((?:(?!#).*\n)*)", page.read_text(encoding="utf-8"), re.MULTILINE):
            if blocks := re.findall(r"```python\n(.*?)```", body, re.DOTALL):
                examples[heading] = "\n".join(blocks)
    return examples


EXAMPLES = find_examples()


@pytest.fixture
def run_example(cardiac_dataset, cardiac_run, tmp_path, monkeypatch):
    """Runs an example beside the files that the manual names, and returns its module."""
    monkeypatch.chdir(tmp_path)
    shutil.copytree(cardiac_dataset.directory, "data")
    shutil.copytree(cardiac_run, "run")
    shutil.copytree(BUNDLES, "bundles")
    (tmp_path / "scans").mkdir()
    for path in ("scan.nii.gz", "scans/scan.nii.gz"):
        shutil.copyfile(cardiac_dataset.get_cases("test")[0].image, path)

    def run(heading):
        module = types.ModuleType("my_package")
        monkeypatch.setitem(sys.modules, module.__name__, module)
        torch.manual_seed(0)
        exec(EXAMPLES[heading], vars(module))
        return module

    return run


def test_every_example_has_a_test():
    source = (REPOSITORY / "tests" / "test_docs.py").read_text()
    assert set(EXAMPLES) == set(re.findall(r'run_example\("(.+)"\)', source))
    assert len(EXAMPLES) == sum(page.read_text().count("```python") for page in (REPOSITORY / "docs").glob("*.md"))


def test_prediction(run_example):
    example = run_example("From Python")
    assert example.mask.max() == 3
    assert np.array_equal(example.mask, example.same_mask)
    assert np.array_equal(example.mask, read_array(*example.files))


def test_metrics(run_example):
    scores = run_example("Metrics").case["mean"]
    assert (scores["dice"], scores["hd"]) == pytest.approx((0.9, 3))


def test_loading_a_run(run_example, cardiac_run):
    network = run_example("Loading a run").network
    assert torch.equal(network.head.weight.cpu(), read_weights(cardiac_run)["head.weight"])


def test_the_monai_script_trains_on_pseudo_labels(run_example):
    example = run_example("Your own MONAI script")
    assert len(example.trainer.state.output["image"]) > 4
    assert len(example.store) > len(example.unlabeled) / 2
    predictions = example.teacher.eval()(example.labeled).argmax(1)
    ground_truth = example.targets.argmax(1)
    assert (predictions == ground_truth)[ground_truth > 0].float().mean() > 0.6


def test_federated_learning(run_example):
    trainer = run_example("Federated learning").site.trainer
    assert (trainer.tracker.steps, trainer.state.epoch_length, trainer.method.plan.patch) == (1000, 50, (32, 32))


def test_monai_label(run_example):
    pytest.importorskip("monailabel")
    assert read_array(run_example("MONAI Label").mask_file).max() == 3


def test_a_custom_method(run_example, minimal_train_options):
    run_example("Adding a method")
    settings = minimal_train_options["settings"] | {"method._target_": "my_package.FixMatch"}
    run = monai_ssl.train("data", "custom", method="advent", **minimal_train_options | {"settings": settings})
    assert "loss/unlabeled" in read_curves(run)
    assert monai_ssl.RunFolder(run).read_record().method == "my_package.FixMatch"
