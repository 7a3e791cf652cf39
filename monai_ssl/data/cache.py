"""Training data, decoded and resampled once."""

import hashlib
import json
import os
import zlib
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path
from typing import overload

import numpy as np
import torch

from data_prep.dataset.manifest import Case, Dataset
from data_prep.errors import InputError, raise_if_errors
from data_prep.io.reader import read_image
from data_prep.io.scan import Scan
from data_prep.labels.reader import read_mask
from data_prep.splitting.duplicates import Fingerprint
from monai_ssl import distributed
from monai_ssl.config.plan import Plan
from monai_ssl.data.identity import compute_identity
from monai_ssl.data.outliers import find_outliers
from monai_ssl.data.targets import TargetFile
from monai_ssl.files import write_json
from monai_ssl.metrics.appearance import describe_appearance
from monai_ssl.metrics.structures import Structure, measure_structures
from monai_ssl.transforms.grid import Grid
from monai_ssl.transforms.preprocessing import preprocess_scan
from monai_ssl.transforms.scaling import Scaling, count_color_channels, is_mostly_grayscale


class CachedImages(Sequence[np.ndarray]):
    """The cases of one split, each a memory-mapped float16 array (N, C, *spatial).

    Args:
        directory: The cache directory.
        split: The split's name.
        cases: Its cases.
    """

    def __init__(self, directory: Path, split: str, cases: Sequence[Case]) -> None:
        self.directory = directory
        self.split = split
        self.cases = cases

    def __len__(self) -> int:
        return len(self.cases)

    def get_path(self, index: int) -> Path:
        """Return the file of the case at `index`."""
        digest = hashlib.sha256(os.fsencode(self.cases[index].image)).hexdigest()
        return self.directory / f"{self.split}-{digest[:20]}.npy"

    @overload
    def __getitem__(self, index: int) -> np.ndarray: ...
    @overload
    def __getitem__(self, index: slice) -> Sequence[np.ndarray]: ...
    def __getitem__(self, index: int | slice) -> np.ndarray | Sequence[np.ndarray]:
        if isinstance(index, slice):
            return [self[case_index] for case_index in range(len(self))[index]]
        return np.load(self.get_path(index), mmap_mode="r")


@dataclass(frozen=True)
class _CaseResult:
    name: str = ""
    split: str = ""
    checksum: int = 0
    has_other_color: bool = False
    identity: Fingerprint | None = None
    appearance: list[float] | None = None
    structures: list[Structure] | None = None
    error: str | None = None


class PreprocessedCache:
    """The labeled and unlabeled cases on the plan's grid. Nothing is read or written before `build`.

    Args:
        dataset: The dataset.
        plan: The grid and the intensity normalization.
        directory: Where the arrays are stored.
        screen: Exclude unlabeled cases from another modality.
        shared_directory: Where runs with the same plan keep the unlabeled cases, each of which is preprocessed once.

    Attributes:
        outlier_indices: The unlabeled cases that are excluded.
        usable_indices: The other unlabeled cases.
        checksums: The CRC-32 of each case's image and mask.
        labeled_identities: The content fingerprints of the labeled images.
        has_mixed_color: Whether the dataset has both grayscale and color 2D images.
        appearances: The `describe_appearance` of each usable case.
        structures: The `measure_structures` of each complete mask.
    """

    def __init__(
        self, dataset: Dataset, plan: Plan, directory: Path, screen: bool = False, shared_directory: Path | None = None
    ) -> None:
        self.dataset = dataset
        self.plan = plan
        self.directory = directory
        self.screen = screen
        self.grid = Grid(**vars(plan.grid))
        self.scaling = replace(Scaling(**vars(plan.scaling)), any_colour=True)
        self.labeled = CachedImages(directory, "training", dataset.get_cases("training"))
        self.unlabeled = CachedImages(shared_directory or directory, "unlabeled", dataset.get_cases("unlabeled"))
        self.targets = [TargetFile(self.labeled.get_path(index)) for index in range(len(self.labeled))]
        self.has_partial_labels = any(case.is_partial for case in self.labeled.cases)
        self.outlier_indices: list[int] = []
        self.usable_indices: list[int] = []
        self.checksums: dict[str, int] = {}
        self.labeled_identities: list[Fingerprint] = []
        self.has_mixed_color = False
        self.appearances: list[list[float]] = []
        self.structures: list[list[Structure]] = []

    def build(self) -> None:
        """Preprocess every training case, shared among the ranks. One error names all unusable cases."""
        for images in (self.labeled, self.unlabeled):
            images.directory.mkdir(parents=True, exist_ok=True)
        jobs = [(images, index) for images in (self.labeled, self.unlabeled) for index in range(len(images))]
        held_out_cases = self.dataset.get_cases("validation")
        if not self.scaling.volumes:
            held_out_cases += self.dataset.get_cases("test")
        with ThreadPoolExecutor(min(4, torch.get_num_threads())) as pool:
            results = list(pool.map(lambda job: self._load_or_write_case(*job), distributed.get_shard(jobs)))
            results += pool.map(self._check_held_out_case, distributed.get_shard(held_out_cases))
        results = distributed.all_gather(results)
        raise_if_errors([result.error for result in results if result.error])
        self.checksums = {f"{result.split} case {result.name}": result.checksum for result in results if result.name}
        self.labeled_identities = [result.identity for result in results if result.identity]
        self.has_mixed_color = any(result.has_other_color for result in results)
        if self.screen:
            self.outlier_indices[:] = find_outliers(self.labeled, self.unlabeled)
        self.usable_indices = sorted(set(range(len(self.unlabeled))) - set(self.outlier_indices))
        excluded_names = {self.unlabeled.cases[index].name for index in self.outlier_indices}
        appearances = {result.name: result.appearance for result in results if result.appearance is not None}
        self.appearances = [appearances[name] for name in sorted(appearances.keys() - excluded_names)]
        self.structures = [result.structures for result in results if result.structures]

    def _has_other_color(self, scan: Scan) -> bool:
        if self.scaling.volumes:
            return False
        if self.scaling.channels == 3:
            return is_mostly_grayscale(scan.array)
        return count_color_channels(scan.array) == 3 and not is_mostly_grayscale(scan.array)

    def _check_held_out_case(self, case: Case) -> _CaseResult:
        """Return what would make validation fail, so that it is reported before training and not after it."""
        try:
            scan = read_image(case.image)
            self.grid.check_spacing(scan)
        except InputError as error:
            return _CaseResult(error=str(error))
        return _CaseResult(has_other_color=self._has_other_color(scan))

    def _load_or_write_case(self, images: CachedImages, index: int) -> _CaseResult:
        if images.directory == self.directory:
            return self._write_case(images, index)
        path = images.get_path(index).with_suffix(".json")
        if path.exists():
            return _CaseResult(**json.loads(path.read_bytes()))
        result = self._write_case(images, index)
        write_json(path, vars(result))
        return result

    def _write_case(self, images: CachedImages, index: int) -> _CaseResult:
        case = images.cases[index]
        identity = structures = None
        try:
            scan = read_image(case.image)
            samples = preprocess_scan(scan, self.grid, self.scaling)
            np.save(images.get_path(index), samples.half().contiguous().numpy())
            checksum = zlib.crc32(scan.array.ravel("K").data)
            if images is self.labeled and case.label:
                mask = read_mask(case.label, like=scan).array
                target = self.grid.create_target(mask, self.plan.classes, self.grid.get_layout(scan))
                self.targets[index].write(target, case.is_partial)
                checksum = zlib.crc32(mask.ravel("K").data, checksum)
                identity = compute_identity(scan)
                if not case.is_partial:
                    structures = measure_structures(mask[0], self.plan.classes, scan.spacing)
        except InputError as error:
            return _CaseResult(error=str(error))
        has_other_color = self._has_other_color(scan)
        return _CaseResult(
            case.name, images.split, checksum, has_other_color, identity, describe_appearance(scan), structures
        )
