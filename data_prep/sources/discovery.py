"""Find and name the inputs of `predict`."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from data_prep.errors import InputError, raise_if_errors
from data_prep.io.extensions import get_stem, is_dicom
from data_prep.sources.channels import group_channels, parse_channels
from data_prep.sources.inventory import (
    SUPPORTED_FORMATS,
    InputFile,
    create_inventory,
    name_series,
    partition_by_name,
    partition_by_pairing,
)
from data_prep.sources.names import MaskNaming, get_unique_names, normalize_name
from data_prep.sources.series import select_series
from data_prep.sources.unsupported_masks import find_annotations

type _RootedImage = tuple[InputFile, Path]  # An image, and the directory to which its name is relative.


@dataclass(frozen=True)
class ImageListing:
    """The result of `find_images`.

    Attributes:
        images: What `read_image` takes, by output name: a relative path without extension.
        skipped: The reason why a file that could be taken for an input is not among `images`, as a noun phrase.
        errors: An error message for each of `images` that lacks or repeats a channel, by output name.
    """

    images: dict[str, Path | tuple[Path, ...]]
    skipped: dict[Path, str]
    errors: dict[str, str]


def find_images(
    inputs: Sequence[str | Path], series: str | None = None, channels: str | Sequence[str] | None = None
) -> ImageListing:
    """List the images in files and directories. Nothing is decoded, so a corrupt file is listed too.

    Args:
        inputs: Files, and directories, which are searched recursively.
        series: A regular expression that selects DICOM series by their description.
        channels: The names by which files or series are grouped into multi-channel cases.

    Returns:
        The images and the skipped files. Equal names from different inputs get as many parent directories as
        distinguish them.
    """
    paths = list(map(Path, inputs))
    validate_paths_exist(paths)
    found, skipped = _list_inputs(paths)
    listed_paths = {*found, *map(os.path.abspath, paths)}
    skipped = {path: reason for path, reason in skipped.items() if os.path.abspath(path) not in listed_paths}
    images = list(found.values())
    if series is not None:
        selected = set(select_series([image for image, _ in images], str(series)))
        skipped |= {
            image.path: "a series that --series does not select" for image, _ in images if image not in selected
        }
        images = [(image, root) for image, root in images if image in selected]
    errors: dict[Path, str] = {}
    if channel_names := parse_channels(channels):
        images, errors = _group_channels(images, channel_names, set(paths), skipped)

    names = get_unique_names(_add_parent_directories(images), [image.path for image, _ in images])
    files = {name: image for name, (image, _) in zip(names, images, strict=True)}
    sources = {name: file.channels if len(file.channels) > 1 else file.path for name, file in files.items()}
    return ImageListing(
        sources, skipped, {name: errors[file.path] for name, file in files.items() if file.path in errors}
    )


def _list_inputs(paths: Sequence[Path]) -> tuple[dict[str, _RootedImage], dict[Path, str]]:
    """Return the images by absolute path, and the skipped files."""
    found: dict[str, _RootedImage] = {}
    skipped: dict[Path, str] = {}
    slices_by_directory: dict[Path, list[Path]] = {}

    def add_images(images: Iterable[InputFile], root: Path) -> None:
        found.update({os.path.abspath(image.path): (image, root) for image in images})

    for path in paths:
        if path.is_dir():
            images, skipped_in_directory = _list_directory(path)
            add_images(images, path)
            skipped |= skipped_in_directory
        elif is_dicom(path):
            slices_by_directory.setdefault(path.parent, []).append(path)
        else:
            add_images([InputFile(get_stem(path), path)], path.parent)
    for directory, slices in slices_by_directory.items():
        add_images(_list_slices(slices, directory), directory)
    return found, skipped


def _group_channels(
    images: Sequence[_RootedImage], channels: Sequence[str], inputs: set[Path], skipped: dict[Path, str]
) -> tuple[list[_RootedImage], dict[Path, str]]:
    """Return the cases, and the errors by first file. The files that are not used are added to `skipped`."""
    roots = {image.path: Path(os.path.abspath(root)) for image, root in images}
    # The channels of a case may be in different inputs, and an input directory may be named after its channel.
    base = Path(os.path.commonpath(list(roots.values()))).parent
    _, masks = partition_by_name([image for image, _ in images if image.path not in inputs], MaskNaming())
    mask_paths = {mask.path for mask in masks}
    files = []
    for image, root in images:
        if image.path not in mask_paths:
            directory = roots[image.path].parent if _is_named_after_root(image, root) else roots[image.path]
            files.append(replace(image, name=(directory / image.name).relative_to(base).as_posix()))
    groups = group_channels(files, channels)
    if not groups.cases and not groups.errors:
        return list(images), {}  # Each file may hold all channels.

    cases = []
    for case in sorted([*groups.cases, *groups.errors], key=lambda case: case.name):
        path = base / case.name
        root = roots[case.path] if roots[case.path] in path.parents else path.parent
        cases.append((replace(case, name=path.relative_to(root).as_posix(), series=None), root))
    used_paths = {path for case, _ in cases for path in case.channels}
    for image, root in images:
        if image.path in inputs and image.path not in used_paths:
            cases.append((image, root))
        elif image.path not in used_paths:
            skipped[image.path] = f"none of the channels {', '.join(channels)}"
    return cases, {case.path: error for case, error in groups.errors.items()}


def _is_named_after_root(image: InputFile, root: Path) -> bool:
    """Return whether the image is a series that fills the input directory."""
    return bool(image.series and image.series.directory == root and image.name.startswith(root.resolve().name))


def validate_paths_exist(paths: Iterable[Path]) -> None:
    """Raise one `InputError` that names every missing path.

    Args:
        paths: Files or directories.
    """
    raise_if_errors([f"{path}: no such file or directory. Check the path." for path in paths if not path.exists()])


def _list_directory(directory: Path) -> tuple[list[InputFile], dict[Path, str]]:
    inventory = create_inventory(directory)
    images, masks = partition_by_pairing(inventory.files + inventory.series, MaskNaming())
    # Reading a volume reports the unreadable files beside it. Any other unreadable file is reported as an image.
    volume_directories = {file.path.parent for file in images if file.series and file.series.positions}
    images += [
        InputFile(get_stem(path), path) for path in inventory.unreadable if path.parent not in volume_directories
    ]
    if not images:
        raise InputError(f"{directory}: holds no images. Use {SUPPORTED_FORMATS}.")
    skipped = inventory.skipped | find_annotations(inventory.other_files)
    skipped |= {mask.path: "a mask, by its name; pass the file itself to segment it" for mask in masks}
    return sorted(images, key=lambda image: image.name), dict(sorted(skipped.items()))


def _list_slices(paths: Sequence[Path], directory: Path) -> list[InputFile]:
    from data_prep.io.dicom_index import find_series

    all_series, _ = find_series(paths)
    slice_paths = {path for series in all_series for path in series.files}
    other_files = [InputFile(get_stem(path), path) for path in paths if path not in slice_paths]
    return name_series(all_series, directory) + other_files


def _add_parent_directories(images: Sequence[_RootedImage]) -> list[str]:
    """Return each image's name, extended by parent directories while an image elsewhere has the same name."""
    names = [image.name for image, _ in images]
    parents_by_root = {root: Path(os.path.abspath(root)).parts[1:] for _, root in images}
    parents = []
    for image, root in images:
        parents.append(parents_by_root[root][: -1 if _is_named_after_root(image, root) else None])
    while True:
        parents_by_name: dict[str, set[tuple[str, ...]]] = {}
        for name, remaining in zip(names, parents, strict=True):
            parents_by_name.setdefault(normalize_name(name), set()).add(remaining)
        colliding = [
            index
            for index, name in enumerate(names)
            if parents[index] and len(parents_by_name[normalize_name(name)]) > 1
        ]
        if not colliding:
            return names
        for index in colliding:
            names[index] = f"{parents[index][-1]}/{names[index]}"
            parents[index] = parents[index][:-1]
