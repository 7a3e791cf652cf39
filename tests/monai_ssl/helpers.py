"""Shared by the tests of monai_ssl."""

import csv
import errno
import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import nibabel
import numpy as np
import torch
from hypothesis import strategies as st
from monai.bundle import ConfigWorkflow

from monai_ssl.engines import ProgressTracker
from monai_ssl.errors import unwrap_input_errors

REPOSITORY = Path(__file__).parents[2]
BUNDLES = REPOSITORY / "bundles"

seeds = st.integers(0, 2**31)
sizes = st.lists(st.integers(16, 28), min_size=2, max_size=3)


def create_ramp(size):
    return torch.stack(torch.meshgrid(*(torch.linspace(0, 1, length) for length in size), indexing="ij"))[None]


def create_workflow(method, **overrides):
    workflow = ConfigWorkflow(str(BUNDLES / method / "configs" / "train.yaml"), logging_file=False, **overrides)
    with unwrap_input_errors():
        workflow.initialize()
    return workflow


def run_bundle_command(*arguments, cwd):
    command = [sys.executable, "-m", "monai.bundle", "run", *map(str, arguments)]
    return subprocess.run(command, cwd=cwd, capture_output=True, text=True)


def read_rows(path):
    return list(csv.DictReader(path.read_text(encoding="utf-8-sig").splitlines()))


def read_array(path):
    return np.asarray(nibabel.load(path).dataobj)


def read_curves(run):
    return json.loads((run / "private" / "curves.json").read_bytes())


def read_weights(run):
    return torch.load(run / "models" / "model.pt", weights_only=True)


def have_same_weights(first_run, second_run):
    return all(map(torch.equal, read_weights(first_run).values(), read_weights(second_run).values()))


def interrupt_at_step(monkeypatch, step):
    advance_step = ProgressTracker.advance_step

    def advance_and_interrupt(tracker):
        advance_step(tracker)
        if tracker.step == step:
            signal.raise_signal(signal.SIGTERM)

    monkeypatch.setattr(ProgressTracker, "advance_step", advance_and_interrupt)


def raise_disk_full(*arguments):
    raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
