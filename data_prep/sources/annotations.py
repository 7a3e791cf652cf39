"""List and pair the masks that name their image themselves: DICOM SEG, RTSTRUCT, LabelMe, COCO and Label Studio."""

import json
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePosixPath, PureWindowsPath
from typing import TYPE_CHECKING
from urllib.parse import unquote

from data_prep.errors import InputError
from data_prep.io.extensions import get_extension, get_stem
from data_prep.io.polygons import read_drawings
from data_prep.sources.inventory import InputFile, get_names
from data_prep.sources.names import MaskNaming
from data_prep.sources.pairing import Pairing, find_candidates, get_base_name, pair_names
from data_prep.sources.unsupported_masks import DICOM_ANNOTATION, find_annotations

if TYPE_CHECKING:
    from data_prep.io.dicom_references import References

_DICOM_SUFFIX = re.compile(r"[._-](seg|rtstruct|rtss)$", re.IGNORECASE)
_LABEL_STUDIO_NAME = re.compile(
    r"task-(?P<task>\d+)-annotation-(?P<annotation>\d+)-by-(.*?-tag|.*?[^-]-[^-@]+)-(?P<label>[^@]+)-\d+"
)
_LABEL_STUDIO_UPLOAD_PREFIX = re.compile(r"^[0-9a-f]{8}-")


@dataclass
class Annotations:
    """The result of `list_annotations`.

    Attributes:
        masks: One entry per annotated image.
        unannotated_names: The images that a COCO file lists without any annotation.
        errors: An error message for each file that cannot be read.
        unsupported: A description of each file that holds polygons in another format.
    """

    masks: list[InputFile] = field(default_factory=list)
    unannotated_names: list[str] = field(default_factory=list)
    errors: dict[InputFile, str] = field(default_factory=dict)
    unsupported: dict[Path, str] = field(default_factory=dict)


def list_annotations(files: Sequence[InputFile]) -> Annotations:
    """Return the annotations among files, without rasterizing any.

    Args:
        files: Files that are not images.
    """
    annotations = Annotations()
    descriptions = find_annotations(files)
    for file in files:
        try:
            if descriptions.get(file.path) == DICOM_ANNOTATION:
                from data_prep.io.dicom_references import read_references

                name = _DICOM_SUFFIX.sub("", file.name)
                annotations.masks.append(InputFile(name, file.path, references=read_references(file.path)))
            elif file.path in descriptions and not _add_drawings(annotations, file):
                annotations.unsupported[file.path] = descriptions[file.path]
        except InputError as error:
            annotations.errors[file] = str(error)
    return annotations


def _add_drawings(annotations: Annotations, file: InputFile) -> bool:
    """Return whether the file is LabelMe or COCO JSON, after adding its drawings."""
    drawings = read_drawings(file.path) if get_extension(file.path) == ".json" else []
    for drawing in drawings:
        image_path = PureWindowsPath(drawing.image_path)
        stem = get_stem(Path(image_path.name))
        if not drawing.is_coco:
            annotations.masks.append(replace(file, mask=drawing, alias=stem))
            continue
        directories = [] if image_path.anchor else [part for part in image_path.parts[:-1] if part != ".."]
        name = "/".join([*file.name.split("/")[:-1], *directories, stem])
        if any(drawing.shapes.values()):
            annotations.masks.append(InputFile(name, file.path, mask=drawing, alias=stem))
        else:
            annotations.unannotated_names.append(name)
    return bool(drawings)


def pair_annotations(images: Sequence[InputFile], annotations: Sequence[InputFile], naming: MaskNaming) -> Pairing:
    """Return the images' annotations, matched by DICOM references, by name, or else by their study.

    Args:
        images: Images or predictions.
        annotations: The `masks` of `list_annotations`.
        naming: The suffixes that mark a mask.
    """
    image_names = get_names(images)
    pairing = pair_names(image_names, get_names(annotations), naming)
    images_by_uid: dict[str, list[int]] = {}
    for index, image in enumerate(images):
        if identity := _get_identity(image):
            for uid in {*identity.instance_uids, *identity.series_uids, identity.study_uid} - {""}:
                images_by_uid.setdefault(uid, []).append(index)

    def find_images(uids: frozenset[str]) -> list[int]:
        return sorted({index for uid in uids for index in images_by_uid.get(uid, [])})

    references = {index: file.references for index, file in enumerate(annotations) if file.references}
    pairing.assign(
        {index: find_images(item.instance_uids) or find_images(item.series_uids) for index, item in references.items()}
    )
    # Anonymizers break references. An image that has its own annotation does not take those of other series.
    studies = {index: references[index].study_uid for index in pairing.orphans if index in references}
    candidates = {index: images_by_uid.get(uid, []) for index, uid in studies.items()}
    pairing.assign(
        {index: found for index, found in candidates.items() if pairing.masks_by_image.keys().isdisjoint(found)}
    )
    # An image that was converted from DICOM has lost its UIDs, and may be named after the patient.
    aliases = {
        index: references[index].patient if index in references else annotations[index].alias
        for index in pairing.orphans
    }
    candidates = find_candidates(image_names, {index: alias for index, alias in aliases.items() if alias}, naming)
    pairing.assign(
        {
            index: [match for match in matches if index not in references or not _get_identity(images[match])]
            for index, matches in candidates.items()
        }
    )
    return pairing


def _get_identity(image: InputFile) -> "References | None":
    return image.references or (image.series.references if image.series else None)


def name_label_studio_masks(masks: Sequence[InputFile], other_files: Sequence[InputFile]) -> list[InputFile]:
    """Return the masks, with those of Label Studio's brush export named after their image and class.

    Args:
        masks: Mask files.
        other_files: Files among which the project's JSON export may be. Without it, a task's image is `task-ID`.
    """
    matches = [_LABEL_STUDIO_NAME.fullmatch(get_base_name(mask.name)) for mask in masks]
    if not any(matches):
        return list(masks)
    image_names = {task: name for file in other_files for task, name in read_label_studio_tasks(file.path).items()}
    return [
        replace(
            mask,
            name=image_names.get(match["task"], f"task-{match['task']}"),
            class_name=match["label"],
            reader=match["annotation"],
        )
        if match
        else mask
        for mask, match in zip(masks, matches, strict=True)
    ]


def read_label_studio_tasks(path: Path) -> dict[str, str]:
    """Return the image name of each task ID, or nothing if the file is not Label Studio's JSON export.

    Args:
        path: Any file.
    """
    if get_extension(path) == ".json":
        with suppress(ValueError, KeyError, TypeError, AttributeError):
            urls = {str(task["id"]): task.get("data", task)["image"] for task in json.loads(path.read_bytes())}
            file_names = {task: PurePosixPath(unquote(url)).name for task, url in urls.items()}
            return {
                task: get_stem(Path(_LABEL_STUDIO_UPLOAD_PREFIX.sub("", name))) for task, name in file_names.items()
            }
    return {}
