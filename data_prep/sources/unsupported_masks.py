"""Detect annotation files, so that the images of those that cannot be read do not silently become unlabeled."""

import re
from collections.abc import Collection, Sequence
from pathlib import Path

from data_prep.io import extensions
from data_prep.sources.inventory import InputFile, get_names
from data_prep.sources.names import MaskNaming
from data_prep.sources.pairing import pair_names

DICOM_ANNOTATION = "a DICOM SEG or RTSTRUCT"

# The keys of LabelMe, COCO, GeoJSON, Label Studio and VIA, and the elements of CVAT, ImageScope and ASAP.
_POLYGON_SYNTAX = re.compile(
    rb'"(shapes|segmentation|coordinates|polygonlabels|brushlabels|all_points_x)"\s*:\s*[\[{]'
    rb"|<(polygon|Vertex|Coordinate)[\s>]"
)


def find_annotations(files: Sequence[InputFile]) -> dict[Path, str]:
    """Return a description of each file that holds DICOM or polygon annotations.

    Args:
        files: Files that are not images.
    """
    paths = [file.path for file in files if file.path.is_file()]
    descriptions = {path: "a polygon annotation file" for path in paths if _has_polygons(path)}
    if dicom_paths := list(filter(extensions.is_dicom, paths)):
        from data_prep.io.dicom_index import find_dicom_annotations

        descriptions |= dict.fromkeys(find_dicom_annotations(dicom_paths), DICOM_ANNOTATION)
    return descriptions


def find_unconverted_masks(
    candidates: Sequence[InputFile],
    annotations: Collection[Path],
    images: Sequence[InputFile],
    labeled_paths: Collection[Path],
    naming: MaskNaming,
) -> list[InputFile]:
    """Return the candidates that annotate an image which has no readable mask.

    Args:
        candidates: The files and series that lie among the masks and cannot be read as masks.
        annotations: The paths of those that are known to be annotations. Any other counts only if it is named like
            an image.
        images: All images.
        labeled_paths: The paths of the images that have a readable mask.
        naming: The suffixes that mark a mask.
    """
    if not candidates or all(image.path in labeled_paths for image in images):
        return []
    pairing = pair_names(get_names(images), get_names(candidates), naming)
    is_converted = {index: file.path not in annotations for index, file in enumerate(candidates)}
    for image_index, indices in pairing.masks_by_image.items():
        is_converted |= dict.fromkeys(indices, images[image_index].path in labeled_paths)
    return [file for index, file in enumerate(candidates) if not is_converted[index]]


def _has_polygons(path: Path) -> bool:
    extension = extensions.get_extension(path)
    if extension in (".json", ".geojson", ".xml"):
        return bool(_POLYGON_SYNTAX.search(path.read_bytes()))
    return extension == ".roi"
