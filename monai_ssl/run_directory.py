"""The files of a run, and the lock on them."""

import json
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self

from filelock import FileLock, Timeout

from data_prep.errors import InputError
from data_prep.labels.label_map import Labels
from monai_ssl.config.migration import FORMAT_VERSION, migrate_train_config
from monai_ssl.config.plan import Plan
from monai_ssl.config.record import RunRecord
from monai_ssl.files import require_empty_directory


def read_labels(path: Path) -> Labels:
    """Return the label map in the labels.json at `path`."""
    return Labels.from_json(json.loads(path.read_bytes()))


class RunFolder:
    """A run directory: a bundle, plus `private/` for everything that shows a patient, a case name or a data path.

    Its attributes are the paths that docs/formats.md describes.

    Args:
        path: The run directory, which need not exist.
    """

    def __init__(self, path: str | Path) -> None:
        self.path = Path(str(path)).resolve()
        self.model = self.path / "models" / "model.pt"
        self.onnx = self.model.with_suffix(".onnx")
        self.torchscript = self.model.with_suffix(".ts")
        self.int8 = self.model.with_name("int8.json")
        self.labels = self.path / "models" / "labels.json"
        self.quality = self.path / "models" / "quality.json"
        self.configs = self.path / "configs"
        self.inference = self.configs / "inference.json"
        self.metadata = self.configs / "metadata.json"
        self.model_card = self.path / "docs" / "README.md"
        self.private = self.path / "private"
        self.train_config = self.private / "train.json"
        self.plan = self.private / "plan.json"
        self.training_cases = self.private / "training_cases.json"
        self.checkpoint = self.private / "checkpoint.pt"
        self.cache = self.private / "cache"
        self.pseudo_labels = self.private / "pseudo_labels"
        self.tensorboard = self.private / "tensorboard"
        self.curves = self.private / "curves.json"
        self.excluded_cases = self.private / "set_aside.csv"
        self.report = self.private / "report.html"
        self.folds = self.private / "folds"
        self.recorded_options = self.private / "options.json"
        self._marker = self.private / ".monai-ssl"

    @property
    def is_finished(self) -> bool:
        """Whether the run has its weights, which training writes after all else that prediction needs."""
        return self.model.is_file()

    @classmethod
    def open(cls, path: str | Path) -> Self:
        """Return the finished run at `path`, after checking that this release can read it."""
        run = cls(path)
        if not (run.is_finished and run.inference.is_file() and run.metadata.is_file()):
            if run.folds.is_dir():
                raise InputError(f"The cross-validation {path} is not finished. Repeat its command to continue.")
            if run.private.is_dir():
                raise InputError(f"The run {path} is not finished. Continue it with `monai-ssl train --resume`.")
            raise InputError(f"{path} is not a run. Give the directory that `monai-ssl train --out` created.")
        version = run.read_metadata()["monai_ssl"]["format_version"]
        if version > FORMAT_VERSION:
            raise InputError(f"{path} has format {version}, newer than this monai-ssl reads. Upgrade monai-ssl.")
        return run

    def get_scores_path(self, split: str) -> Path:
        """Return the path of the per-case scores on `split`."""
        return self.private / f"scores_{split}.json"

    def read_metadata(self) -> dict[str, Any]:
        """Return the content of configs/metadata.json."""
        return json.loads(self.metadata.read_bytes())

    def read_record(self) -> RunRecord:
        """Return the method, plan, seed and length of a finished run."""
        return RunRecord.from_json(self.read_metadata()["monai_ssl"])

    def read_labels(self) -> Labels:
        """Return the run's label map."""
        return read_labels(self.labels)

    def read_channel_names(self) -> tuple[str, ...]:
        """Return the names by which the training files were grouped into channels, if they were."""
        return tuple(json.loads(self.labels.read_bytes()).get("channels", ())) if self.labels.is_file() else ()

    def read_train_config(self) -> dict[str, Any]:
        """Return the train config that the run was started with, or an empty one."""
        return migrate_train_config(json.loads(self.train_config.read_bytes())) if self.train_config.is_file() else {}

    def read_plan(self) -> Plan | None:
        """Return the plan of a finished or interrupted run, which holds on any machine and in any later release."""
        if self.is_finished and self.metadata.is_file():
            return self.read_record().plan
        if self.checkpoint.exists() and self.plan.exists():
            return Plan.from_json(json.loads(self.plan.read_bytes()))
        return None

    def read_dataset_directory(self) -> Path | None:
        """Return the dataset that the run was trained on, or None for an exported run."""
        directory = self.read_train_config().get("dataset_dir")
        return Path(directory) if directory else None

    def check_writable(self, resume: bool) -> None:
        """Raise `InputError` if training here would overwrite something. With `resume`, a checkpoint may exist."""
        if self.is_finished:
            raise InputError(f"{self.path} holds a finished run. Choose another directory, or delete this one.")
        if self.checkpoint.exists() and not resume:
            raise InputError(
                f"{self.path} holds an unfinished run. Continue it with --resume, or choose another directory."
            )
        if not self._marker.exists() and not self.checkpoint.exists():
            require_empty_directory(self.path)

    @contextmanager
    def acquire_lock(self) -> Iterator[None]:
        """Be the only process that trains here. The cache is deleted on exit, whatever the cause."""
        self.private.mkdir(parents=True, exist_ok=True)
        self._marker.touch()
        lock = FileLock(self.private / "lock")
        try:
            lock.acquire(blocking=False)
        except Timeout:
            raise InputError(
                f"Another process is training in {self.path}. Wait for it, or choose another directory."
            ) from None
        try:
            yield
        finally:
            shutil.rmtree(self.cache, ignore_errors=True)
            lock.release()
