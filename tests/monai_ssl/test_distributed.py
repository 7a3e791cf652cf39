import os
import subprocess
import sys

import pytest
import torch

import monai_ssl
from monai_ssl import RunFolder
from tests.monai_ssl.helpers import BUNDLES

TESTED_METHODS = ("auto", "cupl", "cps", "dan")


SCRIPT = """
import torch
from monai.bundle import ConfigWorkflow
from monai_ssl import distributed

for method in {methods}:
    files = [f"{configs}/{{method}}/configs/{{name}}.yaml" for name in ("train", "multi_gpu_train")]
    workflow = ConfigWorkflow(files, logging_file=False, output_dir=method, device="$torch.device('cpu')", **{options})
    workflow.initialize()
    workflow.run()
    trainer = workflow.trainer
    seen = trainer.method.state_dict(), trainer.state.batch.labeled[0], trainer.sampler.store.versions
    torch.save(seen, f"{{method}}-{{distributed.get_rank()}}.pt")
workflow.finalize()
"""


@pytest.fixture(scope="module")
def distributed_runs(cardiac_dataset, tmp_path_factory):
    directory = tmp_path_factory.mktemp("ranks")
    settings = {"network": {"widths": [4, 8]}, "patch": [32, 32], "grid": {"spacing": 4.0}, "labeled_batch": 2}
    options = {"dataset_dir": str(cardiac_dataset.directory), "network": "unet", "steps": 16, "settings": settings}
    options |= {"pseudo_labels::threshold": 9, "checkpoint_every": 5}
    (directory / "script.py").write_text(SCRIPT.format(methods=TESTED_METHODS, configs=BUNDLES, options=options))
    launch = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", "--local-addr=127.0.0.1"]
    launch += ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "script.py"]
    environment = os.environ | ({"GLOO_SOCKET_IFNAME": "lo"} if sys.platform == "linux" else {})
    process = subprocess.run(launch, cwd=directory, env=environment, capture_output=True, text=True, timeout=300)
    assert process.returncode == 0, process.stderr[-3000:]
    return directory


@pytest.mark.parametrize("method", TESTED_METHODS)
def test_ranks_stay_identical_and_score_as_one_process(distributed_runs, method):
    (first, images, labels), (second, others, same) = (
        torch.load(distributed_runs / f"{method}-{rank}.pt") for rank in (0, 1)
    )
    assert all(map(torch.equal, first.values(), second.values()))
    assert not torch.equal(images, others)
    assert labels == same
    assert bool(labels) == (method in ("auto", "cupl"))
    record = RunFolder.open(distributed_runs / method).read_record()
    alone = monai_ssl.evaluate(distributed_runs / method, split="validation", device="cpu")
    assert (record.processes, record.validation_dice) == (2, pytest.approx(alone["mean"]["dice"], abs=1e-4))
