"""A labeling round's scans, drafts and submitted masks."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from data_prep.dataset.corrections import DRAFTS
from data_prep.dataset.manifest import SPLITS, Dataset
from data_prep.errors import InputError
from data_prep.io.reader import read_image
from data_prep.io.scan import Scan
from data_prep.labels.label_map import BACKGROUND, Labels
from data_prep.labels.reader import read_mask
from data_prep.labels.writer import write_mask
from data_prep.rounds import Round

# `prepare` ignores hidden directories, so it sees only the masks that were submitted.
HIDDEN_DRAFTS = ".drafts"
FINAL_TAG = "final"


def _create_index_labels(names: Sequence[str]) -> Labels:
    """Return a label map whose values are the indices of `names`, as 3D Slicer numbers its segments."""
    return Labels(tuple(names), tuple(range(len(names))))


class RoundDatastore:
    """The part of MONAI Label's `Datastore` interface that 3D Slicer uses. An image ID is a case's name.

    Args:
        directory: The output of `suggest`, with its drafts moved to `HIDDEN_DRAFTS`.
        dataset: The dataset that the round's cases are in.

    Attributes:
        class_names: The classes without the background.
    """

    def __init__(self, directory: Path, dataset: Dataset) -> None:
        self.directory = directory
        self.labels = dataset.labels
        self.class_names = list(dataset.labels.names[1:])
        self.picks = Round.read(directory).picks
        images = {case.name: case.image for split in SPLITS for case in dataset.get_cases(split)}
        if missing_names := sorted(self.picks.keys() - images.keys()):
            raise InputError(
                f"{directory} picks {missing_names[0]}, which is not in {dataset.directory}. Choose a new --out, or "
                "name that round's dataset with --data."
            )
        self._images = {name: images[name] for name in self.picks}

    def _find_mask(self, subdirectory: str, image_id: str) -> Path | None:
        paths = (self.directory / subdirectory / f"{image_id}{extension}" for extension in (".nii.gz", ".png"))
        return next((path for path in paths if path.is_file()), None)

    def get_image_uri(self, image_id: str) -> str:
        """Return the path of the scan `image_id`. Any other ID than a pick's is an `InputError`."""
        if image_id not in self._images:
            raise InputError(f"{image_id} is not a case of this round. Load a scan with Next Sample.")
        return str(self._images[image_id])

    def get_image_info(self, image_id: str) -> dict[str, Any]:
        """Return what to label in `image_id`."""
        file_name = Path(self.get_image_uri(image_id)).name
        pick = self.picks[image_id]
        title = image_id
        if pick.axis is not None:
            title += f": {'IJK'[pick.axis]} = {', '.join(map(str, pick.slices))}"
        # 3D Slicer names the volume by `PatientID`, and shows that name in every slice view.
        return {"name": file_name, "PatientID": title, "axis": pick.axis, "slices": pick.slices}

    def update_image_info(self, image_id: str, info: Mapping[str, Any]) -> None:
        """Discard `info`, in which MONAI Label records when it handed out `image_id`."""

    def get_unlabeled_images(self) -> list[str]:
        """Return the picks without a submitted mask, in the order of `suggest`."""
        return [name for name in self.picks if not self._find_mask(DRAFTS, name)]

    def status(self) -> dict[str, int]:
        """Return the counts for the client's progress bar."""
        return {"total": len(self.picks), "completed": len(self.picks) - len(self.get_unlabeled_images())}

    def _read_mask(self, subdirectory: str, image_id: str) -> tuple[np.ndarray, Scan]:
        scan = read_image(self.get_image_uri(image_id))
        if (path := self._find_mask(subdirectory, image_id)) is None:
            raise InputError(f"{self.directory / subdirectory} has no mask of {image_id}. Start a new round.")
        return read_mask(path, self.labels, scan).array, scan

    def write_draft(self, image_id: str, stem: Path) -> Path:
        """Write a case's draft as class indices.

        It covers only the picked slices, because `prepare` counts every slice with foreground as labeled.

        Args:
            image_id: The case.
            stem: The output path without an extension.

        Returns:
            The written file.
        """
        return write_mask(*self._read_mask(HIDDEN_DRAFTS, image_id), stem, _create_index_labels(self.labels.names))

    def save_label(self, image_id: str, label_filename: str, label_tag: str, label_info: Mapping[str, Any]) -> str:
        """Store a submitted mask where `prepare --corrections` reads it, in the dataset's label values.

        Args:
            image_id: The case.
            label_filename: The uploaded file.
            label_tag: It must be `final`.
            label_info: The request's parameters. Their `label_info` names the values from 1, which are otherwise
                class indices.

        Returns:
            The label's ID, which is that of the image.
        """
        if label_tag != FINAL_TAG:
            raise InputError(f"Only a finished mask can be submitted. Use the tag {FINAL_TAG}, not {label_tag}.")
        scan = read_image(self.get_image_uri(image_id))
        # Slicer exports its segments as 1, 2, ... in this order. Their `idx` also counts the segments that it omits.
        segment_names = [segment["name"] for segment in label_info.get("label_info", ())] or self.class_names
        segment_indices = read_mask(label_filename, _create_index_labels([BACKGROUND, *segment_names]), scan).array
        class_indices = np.zeros(len(segment_names) + 1, np.uint8)
        for index, name in enumerate(segment_names, 1):
            if name in self.class_names:
                class_indices[index] = self.class_names.index(name) + 1
            elif (segment_indices == index).any():
                raise InputError(f"The segment {name} is none of the classes {', '.join(self.class_names)}. Rename it.")
        write_mask(class_indices[segment_indices], scan, self.directory / DRAFTS / image_id, self.labels)
        return image_id

    def count_unchanged_parts(self, image_id: str) -> int:
        """Return how many picked parts of the submitted mask of `image_id` are still the model's draft."""
        pick = self.picks[image_id]
        mask, _ = self._read_mask(DRAFTS, image_id)
        return len(set(pick.compute_checksums(mask[0])) & set(pick.draft_checksums))
