"""The cases of a source, as known before any pixel is read."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from data_prep.labels.class_spec import ClassSpec
from data_prep.labels.label_map import Labels
from data_prep.labels.mask_source import MaskSource
from data_prep.rounds import Correction, Round

SPLITS = ("training", "unlabeled", "validation", "test")
# In the order in which they are drawn.
HELD_OUT_SPLITS = ("test", "validation")


@dataclass
class SourceCase:
    """One image of a source.

    Attributes:
        name: A relative path without extension, unique within the source.
        images: One file, or one per channel.
        masks: No mask, one, or several to be merged.
        group: The patient or video. Without one, the image is a group of its own.
        split: The split, where the source fixes it.
        phase: The cardiac phase, "ED" or "ES", where known.
        series: The files of the DICOM series, if the image is one.
        frame: The index of the frame, if that series is a cine.
        rounds: The labeling rounds that picked the case, oldest first.
        corrections: The masks that came back from those rounds.
        stratum: The value of the table's column by which splits are stratified.
    """

    name: str
    images: tuple[Path, ...]
    masks: tuple[MaskSource, ...] = ()
    group: str | None = None
    split: str | None = None
    phase: str | None = None
    series: tuple[Path, ...] = ()
    frame: int | None = None
    rounds: tuple[Round, ...] = ()
    corrections: tuple[Correction, ...] = ()
    stratum: str | None = None

    @property
    def group_name(self) -> str:
        """The group, or else the case's own name."""
        return self.group or self.name

    @property
    def is_labeled(self) -> bool:
        """Whether the case has a mask that may be used."""
        return bool(self.masks or self.corrections) and self.split != "unlabeled"


@dataclass
class SourceDataset:
    """The cases of a source and their metadata.

    Attributes:
        kind: "folder", or the name of a published dataset.
        cases: The cases.
        labels: The classes, where the source declares them. Otherwise they are found in the masks.
        classes: The class names that the user gave.
        single_object: Whether each class is one connected component.
        channels: The names by which the files of each case were grouped, if they were.
        problems: Error messages for unusable files, reported together with those found on reading.
        notes: Lines for the summary.
        excluded: The names of the files and cases that are not used, by reason.
    """

    kind: str
    cases: list[SourceCase] = field(default_factory=list)
    labels: Labels | None = None
    classes: ClassSpec = field(default_factory=ClassSpec)
    single_object: bool = False
    channels: tuple[str, ...] = ()
    problems: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    excluded: dict[str, list[str]] = field(default_factory=dict)

    def record_excluded(self, names: Iterable[str | Path], reason: str) -> None:
        """Record files or cases that are not used, for the summary.

        Args:
            names: Paths or case names.
            reason: A noun phrase that describes each of them.
        """
        for name in names:
            self.excluded.setdefault(reason, []).append(str(name))
