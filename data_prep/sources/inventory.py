"""Classify and name the files below a directory, without decoding any pixels."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from data_prep.dataset.manifest import is_prepared
from data_prep.io import extensions
from data_prep.io.walk import list_files
from data_prep.labels.mask_source import MaskSource
from data_prep.sources.class_files import pair_class_files
from data_prep.sources.names import MaskNaming

if TYPE_CHECKING:
    from data_prep.io.dicom_index import Series
    from data_prep.io.dicom_references import References

SUPPORTED_FORMATS = "PNG, JPEG, TIFF, BMP, NIfTI, MHA, NRRD or DICOM"

_UNSUPPORTED_IMAGE_EXTENSIONS = (
    *(".npy", ".npz", ".h5", ".hdf5", ".mat", ".hdr", ".mgz", ".mgh", ".mnc", ".gipl", ".vtk", ".rec"),
    *(".jp2", ".jxl", ".heic", ".avif", ".pgm", ".ppm", ".svs", ".ndpi", ".czi", ".nd2", ".lif"),
)


@dataclass(frozen=True)
class InputFile:
    """A file or a DICOM series.

    Attributes:
        name: The path below the searched directory, without extension.
        path: What `read_image` takes.
        series: The DICOM series, if it is one.
        channels: The path of each channel of a multi-channel case, starting with `path`.
        mask: The mask, if it is only a part of the file or spans several.
        class_name: The class, if the file is the mask of only one.
        frame: The index of the cine frame that a mask is named after.
        alias: The image that a polygon file names.
        reader: Tells the class files of several annotations of one image apart.
        references: The DICOM images that a mask annotates.
    """

    name: str
    path: Path
    series: "Series | None" = None
    channels: tuple[Path, ...] = ()
    mask: MaskSource | None = None
    class_name: str = ""
    frame: int | None = None
    alias: str = ""
    reader: str = ""
    references: "References | None" = None

    @property
    def source(self) -> MaskSource:
        """What `read_mask` takes."""
        return self.mask or self.path


@dataclass
class Inventory:
    """The contents of a directory.

    Attributes:
        files: Image and mask files. Videos are included, so that reading them fails with a remedy.
        series: The DICOM image series.
        unreadable: The DICOM files whose header cannot be read.
        other_files: All files of other types, DICOM files without an image included.
        skipped: The reason why a path that could be taken for an input is not one.
    """

    files: list[InputFile] = field(default_factory=list)
    series: list[InputFile] = field(default_factory=list)
    unreadable: list[Path] = field(default_factory=list)
    other_files: list[InputFile] = field(default_factory=list)
    skipped: dict[Path, str] = field(default_factory=dict)


def create_inventory(root: Path, excluded_directory: Path | None = None) -> Inventory:
    """Return the contents of a directory and its subdirectories.

    Args:
        root: The directory.
        excluded_directory: A subdirectory not to search.
    """
    inventory = Inventory()

    def is_excluded(directory: Path) -> bool:
        if directory != excluded_directory and is_prepared(directory):
            inventory.skipped[directory] = "a prepared dataset"
        return directory == excluded_directory or directory in inventory.skipped

    files = []
    remaining_paths = []
    for path in list_files(root, is_excluded):
        if extensions.get_extension(path) in extensions.IMAGE + extensions.VIDEO:
            files.append(InputFile(_get_name(path, root), path))
        else:
            remaining_paths.append(path)
    inventory.skipped |= _find_superseded_masks(files, root)
    inventory.files = [file for file in files if file.path not in inventory.skipped]

    dicom_paths = [path for path in remaining_paths if path.is_file() and extensions.is_dicom(path)]
    classified_paths = _add_series(inventory, dicom_paths, root) if dicom_paths else set()
    for path in remaining_paths:
        if path not in classified_paths:
            inventory.other_files.append(InputFile(_get_name(path.with_name(path.stem), root), path))
            if extensions.get_extension(path) in _UNSUPPORTED_IMAGE_EXTENSIONS:
                inventory.skipped[path] = "a file in an unsupported format"
    return inventory


def name_series(all_series: Sequence["Series"], root: Path) -> list[InputFile]:
    """Return each series, named after its directory, with its number where the directory holds several.

    Args:
        all_series: The series.
        root: The searched directory.
    """
    series_counts = Counter(series.directory for series in all_series)
    named_series = []
    for series in all_series:
        directory = series.directory
        name = root.resolve().name if directory == root else directory.relative_to(root).as_posix()
        if len(series.files) == 1 and (series_counts[directory] > 1 or not series.positions):
            name = _get_name(series.files[0], root)
        elif series_counts[directory] > 1:
            name = f"{name}_series{series.number}"
        named_series.append(InputFile(name, series.source, series))
    return named_series


def get_names(files: Iterable[InputFile]) -> list[str]:
    """Return the name of each file.

    Args:
        files: Files or series.
    """
    return [file.name for file in files]


def partition_by_name(files: Iterable[InputFile], naming: MaskNaming) -> tuple[list[InputFile], list[InputFile]]:
    """Return the images, and the files that their name, directory or extension marks as masks.

    Args:
        files: Files or series.
        naming: The suffixes that mark a mask.
    """
    images: list[InputFile] = []
    masks: list[InputFile] = []
    for file in files:
        is_mask = _is_slicer_segmentation(file) or naming.is_mask_name(file.name)
        (masks if is_mask else images).append(file)
    return images, masks


def partition_by_pairing(files: Iterable[InputFile], naming: MaskNaming) -> tuple[list[InputFile], list[InputFile]]:
    """Return the images, and the masks whose image is among `files`. A lone `x_seg` may well be an image.

    Args:
        files: Files or series.
        naming: The suffixes that mark a mask.
    """
    images, candidates = partition_by_name(files, naming)
    orphans = set(pair_class_files(get_names(images), get_names(candidates), naming).orphans)
    masks: list[InputFile] = []
    for index, file in enumerate(candidates):
        is_mask = _is_slicer_segmentation(file) or index not in orphans
        (masks if is_mask else images).append(file)
    return images, masks


def _get_name(path: Path, root: Path) -> str:
    return "/".join([*path.parts[len(root.parts) : -1], extensions.get_stem(path)])


def _is_slicer_segmentation(file: InputFile) -> bool:
    return extensions.get_extension(file.path) == ".seg.nrrd"


def _add_series(inventory: Inventory, paths: Sequence[Path], root: Path) -> set[Path]:
    """Return the paths that are slices or unreadable, after adding them to `inventory`."""
    from data_prep.io.dicom_index import drop_auxiliary_series, find_series

    all_series, inventory.unreadable = find_series(paths)
    main_series = drop_auxiliary_series(all_series)
    inventory.series = name_series(main_series, root)
    main_sources = {series.source for series in main_series}
    for series in all_series:
        if series.source not in main_sources:
            inventory.skipped[series.source] = "a DICOM localizer or screen capture"
    return {path for series in all_series for path in series.files} | set(inventory.unreadable)


def _find_superseded_masks(files: Sequence[InputFile], root: Path) -> dict[Path, str]:
    """Return the masks that a known layout keeps beside its ground truth."""
    candidates = [file for file in files if "/" in file.name]
    naming = MaskNaming()
    directories = {file.path.parent for file in candidates}
    reasons: dict[Path, str] = {}
    for directory in directories:
        for ancestor in (directory, *directory.parents):
            if ancestor == root:
                break
            if _is_draft_directory(ancestor):
                reasons[directory] = "a MONAI Label mask outside labels/final"
    if instance_directories := {directory for directory in directories if directory.name == "instances"}:
        labeled_directories = {file.path.parent for file in files if naming.remove_suffix(file.name) is not None}
        for directory in instance_directories:
            if directory.parent in labeled_directories:
                reasons[directory] = "an instance mask beside its case's segmentation"
    return {file.path: reasons[file.path.parent] for file in candidates if file.path.parent in reasons}


def _is_draft_directory(directory: Path) -> bool:
    labels = directory.parent
    if labels.name != "labels" or directory.name == "final":
        return False
    # Elsewhere, labels/original may mirror a directory of original images.
    is_mirrored = (labels.parent / "original").is_dir() or any(labels.parent.glob("im*/original"))
    return (labels / "final").is_dir() or (directory.name == "original" and not is_mirrored)
