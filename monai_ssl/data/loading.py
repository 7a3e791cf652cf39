"""Opens a prepared dataset, for training and for a user's own MONAI script."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import monai.data
import torch

from data_prep.dataset.manifest import Dataset
from data_prep.errors import InputError
from data_prep.io.reader import read_image
from data_prep.labels.reader import read_mask
from monai_ssl.data.folds import apply_fold


def open_dataset(
    directory: str | Path, labeled: int | None = None, unlabeled: int | None = None, fold: Path | None = None
) -> Dataset:
    """Return a prepared dataset, or a subset of it.

    Args:
        directory: The dataset.
        labeled: Keep the masks of only the first so many training groups. The others become unlabeled.
        unlabeled: Keep at most so many unlabeled cases.
        fold: The file of a cross-validation's fold, which lists the cases of each split.
    """
    dataset = Dataset.open(directory)
    if fold:
        return apply_fold(dataset, fold)
    training_cases = dataset.get_cases("training")
    groups = list(dict.fromkeys(case.group for case in training_cases))
    if labeled is not None and not 1 <= labeled <= len(groups):
        raise InputError(
            f"--labeled {labeled}: {directory} has {len(groups)} labeled patients or images. "
            "Ask for fewer, or prepare it with more."
        )
    labeled_groups = set(groups[:labeled])
    hidden_cases = [replace(case, label=None) for case in training_cases if case.group not in labeled_groups]
    # A partly labeled case also serves as an unlabeled one.
    hidden_cases += [
        replace(case, label=None) for case in training_cases if case.is_partial and case.group in labeled_groups
    ]
    splits = {
        "training": [case for case in training_cases if case.group in labeled_groups],
        "unlabeled": (hidden_cases + dataset.get_cases("unlabeled"))[:unlabeled],
    }
    return replace(dataset, splits=dataset.splits | splits)


class _LoadedDataset(monai.data.Dataset):
    def _transform(self, index: int) -> Any:
        item = dict(self.data[index])
        for key, read, dtype in (("image", read_image, "float32"), ("label", read_mask, "uint8")):
            if key in item:
                scan = read(item[key])
                array = torch.as_tensor(scan.array.astype(dtype, order="C"))
                affine = None if scan.affine is None else torch.as_tensor(scan.affine)
                item[key] = monai.data.MetaTensor(array, affine=affine, meta={"filename_or_obj": item[key]})
        return self.transform(item)


def load_dataset(folder: str | Path, split: str = "training", transform: Callable | None = None) -> monai.data.Dataset:
    """Open one split of a prepared dataset as a MONAI dataset.

    Args:
        folder: The dataset's directory.
        split: `training`, `unlabeled`, `validation` or `test`.
        transform: A transform that is applied to each loaded item.

    Returns:
        Items with `name`, `group`, `image` and, unless unlabeled, `label` (class indices, 255 where a partial
        mask has none). The last two are
        channel-first MetaTensors with the true spacing. The dataset's `data` lists their files.
    """
    items = [
        {"name": case.name, "group": case.group, "image": str(case.image)}
        | ({"label": str(case.label)} if case.label else {})
        for case in Dataset.open(folder).get_cases(split)
    ]
    return _LoadedDataset(items, transform)
