"""Read the annotations of LabelMe and COCO JSON files."""

import base64
import io
import json
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from data_prep.errors import InputError
from data_prep.io.segment import Region
from data_prep.io.validation import check_size, convert_decoder_errors

_LABELME_SPECIAL_LABELS = {"_background_": "background", "__ignore__": "ignore"}
_MALFORMED = "it is not valid LabelMe or COCO JSON"

type _Shape = dict[str, Any]


@dataclass(frozen=True, eq=False)
class Drawing:
    """The shapes that a file draws on one image.

    Args:
        path: The file.
        image_path: The image, as the file names it.
        shape: The image's height and width, if the file states them.
        shapes: LabelMe shapes or COCO annotations, by label. In COCO, a label without any is listed too.
        is_coco: Whether the file is in COCO's format.
    """

    path: Path
    image_path: str
    shape: tuple[int, ...] | None
    shapes: dict[str, list[_Shape]]
    is_coco: bool

    def __str__(self) -> str:
        return f"{self.path} ({self.image_path})" if self.is_coco else str(self.path)

    def get_regions(self, shape: tuple[int, ...]) -> list[Region]:
        """Return one region per label.

        Args:
            shape: The height and width of the result.
        """
        check_size(self.path, shape, is_2d=True)
        return [Region(label, partial(self._rasterize, label, shape)) for label in self.shapes]

    def _rasterize(self, label: str, shape: tuple[int, ...]) -> np.ndarray:
        mask = np.zeros(shape, bool)
        draw_shape = _draw_coco_annotation if self.is_coco else _draw_labelme_shape
        with convert_decoder_errors(self.path, _MALFORMED):
            if not all(draw_shape(mask, item) for item in self.shapes[label]):
                raise InputError(
                    f"{self}: {label!r} has a point, a line or a detection box, which outlines no region. "
                    "Draw it as a polygon, or omit the label with --segments."
                )
        return mask


def read_drawings(path: Path) -> list[Drawing]:
    """Return the drawing of each image that a file lists, or nothing if it is neither LabelMe nor COCO.

    Args:
        path: A JSON file.
    """
    with convert_decoder_errors(path, _MALFORMED):
        document = json.loads(path.read_bytes())
        if isinstance(document, dict) and {"shapes", "imagePath"} <= document.keys():
            return [_parse_labelme(document, path)]
        if isinstance(document, dict) and {"images", "annotations"} <= document.keys():
            return _parse_coco(document, path)
    return []


def _parse_shape(height: int | None, width: int | None) -> tuple[int, int] | None:
    return (int(height), int(width)) if height and width else None


def _parse_labelme(document: dict[str, Any], path: Path) -> Drawing:
    shapes: dict[str, list[_Shape]] = {}
    for item in document["shapes"]:
        label = str(item["label"]).strip()
        shapes.setdefault(_LABELME_SPECIAL_LABELS.get(label, label), []).append(item)
    shape = _parse_shape(document.get("imageHeight"), document.get("imageWidth"))
    return Drawing(path, str(document["imagePath"]), shape, shapes, is_coco=False)


def _parse_coco(document: dict[str, Any], path: Path) -> list[Drawing]:
    names = {category["id"]: str(category["name"]).strip() for category in document.get("categories", [])}
    shapes_by_image: dict[Any, dict[str, list[_Shape]]] = {}
    for item in document["annotations"]:
        label = names.get(item["category_id"], f"class {item['category_id']}")
        shapes_by_image.setdefault(item["image_id"], {}).setdefault(label, []).append(item)
    # Exports list categories that nothing uses, such as the project's name.
    used_labels: dict[str, list[_Shape]] = {label: [] for shapes in shapes_by_image.values() for label in shapes}
    return [
        Drawing(
            path,
            str(image["file_name"]),
            _parse_shape(image.get("height"), image.get("width")),
            used_labels | shapes_by_image.get(image["id"], {}),
            is_coco=True,
        )
        for image in document["images"]
    ]


def _draw_labelme_shape(mask: np.ndarray, item: _Shape) -> bool:
    """Return whether the shape is a region, after adding it to `mask`."""
    from PIL import Image
    from skimage.draw import disk

    from data_prep.io.contours import fill_polygon

    vertices = np.array(item["points"], dtype=float)[:, ::-1]
    low, high = np.rint([vertices.min(axis=0), vertices.max(axis=0)]).astype(int)
    match item.get("shape_type") or "polygon":
        case "polygon" | "oriented_rectangle":
            mask[fill_polygon(vertices, mask.shape)] = True
        case "rectangle":
            mask[*map(slice, low.clip(0), (high + 1).clip(0))] = True
        case "circle":
            mask[disk(vertices[0], np.linalg.norm(vertices[1] - vertices[0]), shape=mask.shape)] = True
        case "mask":
            with Image.open(io.BytesIO(base64.b64decode(item["mask"]))) as patch:
                indices = np.argwhere(np.array(patch.convert("L"))) + vertices.min(axis=0).astype(int)
            mask[*indices[((indices >= 0) & (indices < mask.shape)).all(axis=1)].T] = True
        case _:
            return False
    return True


def _draw_coco_annotation(mask: np.ndarray, item: _Shape) -> bool:
    """Return whether the annotation has a segmentation, after adding it to `mask`."""
    from data_prep.io.contours import fill_polygon

    segmentation = item.get("segmentation")
    if isinstance(segmentation, dict):
        counts = segmentation["counts"]
        run_lengths = _decode_run_lengths(counts) if isinstance(counts, str) else counts
        if sum(run_lengths) != mask.size:
            raise ValueError(f"the run lengths do not add up to {mask.size} pixels")
        mask |= np.repeat(np.arange(len(run_lengths)) % 2 == 1, run_lengths).reshape(mask.shape, order="F")
    elif segmentation:
        for coordinates in segmentation:
            # COCO has the corners of pixels at integers.
            mask[fill_polygon(np.reshape(coordinates, (-1, 2))[:, ::-1] - 0.5, mask.shape)] = True
    return bool(segmentation)


def _decode_run_lengths(text: str) -> Sequence[int]:
    """Return COCO's compressed run lengths: signed, five bits per character, each relative to the last but one."""
    run_lengths: list[int] = []
    value = shift = 0
    for character in text:
        bits = ord(character) - ord("0")
        value |= (bits & 0x1F) << shift
        shift += 5
        if not bits & 0x20:
            value -= (bits & 0x10) << (shift - 4)
            run_lengths.append(value + (run_lengths[-2] if len(run_lengths) > 2 else 0))
            value = shift = 0
    return run_lengths
