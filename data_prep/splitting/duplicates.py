"""Detect images that are identical, or identical up to compression, in about linear time."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from PIL import Image

from data_prep.io.scan import Scan

_THUMBNAIL_SIZE = 32
# The Laplacians of re-encoded copies correlate above 0.99, and those of adjacent video frames below 0.9.
_MIN_CORRELATION = 0.98
_MAX_MEAN_DIFFERENCE = 1.5
# With these values, a pair at _MIN_CORRELATION shares a bucket with probability 0.998.
_BAND_COUNT = 20
_BITS_PER_BAND = 20
_COMPARISONS_PER_BUCKET = 8
_MAX_LABEL_MAP_VALUES = 32
_SAMPLE_SIZE = 257


@dataclass(frozen=True)
class Fingerprint:
    """A summary of an image's pixels.

    Attributes:
        digest: The SHA-256 of the shape and the pixels.
        thumbnail: A small grayscale copy of a 2D image. None for a volume.
        resembles_label_map: Whether the image has as few distinct values as a mask.
    """

    digest: bytes
    thumbnail: np.ndarray | None
    resembles_label_map: bool


def compute_fingerprint(scan: Scan) -> Fingerprint | None:
    """Return the fingerprint of an image, or None if it is constant: black frames must not link all videos.

    Args:
        scan: A 2D image or a volume.
    """
    array = scan.array
    minimum = float(array.min())
    maximum = float(array.max())
    if minimum == maximum:
        return None
    planes = array if scan.affine is None else array.T
    digest = hashlib.sha256(str(array.shape).encode())
    for plane in planes:
        digest.update(plane.tobytes())
    thumbnail = _create_thumbnail(array, minimum, maximum) if scan.affine is None else None
    return Fingerprint(digest.digest(), thumbnail, _has_few_values(planes))


def find_duplicates(fingerprints: Sequence[Fingerprint | None]) -> list[tuple[int, int]]:
    """Return the sorted index pairs (earlier, later) of duplicate images.

    Two 2D images are compared only if they share a bucket of a locality-sensitive hash.

    Args:
        fingerprints: One per image, from `compute_fingerprint`.
    """
    shape = (_BAND_COUNT, _BITS_PER_BAND, _THUMBNAIL_SIZE**2)
    hyperplanes = np.random.default_rng(0).standard_normal(shape, dtype=np.float32)
    first_index_by_digest: dict[bytes, int] = {}
    thumbnails: dict[int, np.ndarray] = {}
    hashes: dict[int, np.ndarray] = {}
    pairs = set()
    for index, fingerprint in enumerate(fingerprints):
        if fingerprint is None:
            continue
        first_index = first_index_by_digest.setdefault(fingerprint.digest, index)
        if first_index != index:
            pairs.add((first_index, index))
        elif fingerprint.thumbnail is not None:
            thumbnails[index] = fingerprint.thumbnail
            bits = hyperplanes @ _compute_laplacian(fingerprint.thumbnail) > 0
            hashes[index] = bits @ (1 << np.arange(_BITS_PER_BAND))
    for band in range(_BAND_COUNT):
        buckets: dict[int, list[int]] = {}
        for index, codes in hashes.items():
            bucket = buckets.setdefault(int(codes[band]), [])
            for other in bucket[-_COMPARISONS_PER_BUCKET:]:
                if (other, index) not in pairs and _are_near_identical(thumbnails[other], thumbnails[index]):
                    pairs.add((other, index))
            bucket.append(index)
    return sorted(pairs)


def _create_thumbnail(array: np.ndarray, minimum: float, maximum: float) -> np.ndarray:
    gray = array[len(array) // 2]
    if gray.dtype != np.uint8:
        gray = ((gray - minimum) * (255 / (maximum - minimum))).astype(np.uint8)
    return np.asarray(Image.fromarray(gray).resize((_THUMBNAIL_SIZE, _THUMBNAIL_SIZE), Image.Resampling.BOX))


def _has_few_values(planes: np.ndarray) -> bool:
    # A small sample rejects almost every image without a pass over all pixels.
    central_plane = planes[len(planes) // 2]
    values = set(central_plane.flat[:: central_plane.size // _SAMPLE_SIZE + 1].tolist())
    for plane in planes:
        if len(values) > _MAX_LABEL_MAP_VALUES:
            return False
        values.update(np.unique(plane)[: _MAX_LABEL_MAP_VALUES + 1].tolist())
    return len(values) <= _MAX_LABEL_MAP_VALUES


def _compute_laplacian(thumbnail: np.ndarray) -> np.ndarray:
    """Return the Laplacian with unit norm. It removes the vignette and layout that a device's frames share."""
    padded = np.pad(thumbnail.astype(np.float32), 1, mode="edge")
    laplacian = 4 * padded[1:-1, 1:-1] - padded[:-2, 1:-1] - padded[2:, 1:-1] - padded[1:-1, :-2] - padded[1:-1, 2:]
    return laplacian.ravel() / max(float(np.linalg.norm(laplacian)), 1e-6)


def _are_near_identical(first: np.ndarray, second: np.ndarray) -> bool:
    if np.abs(first.astype(np.int16) - second).mean() > _MAX_MEAN_DIFFERENCE:
        return False
    return bool(_compute_laplacian(first) @ _compute_laplacian(second) > _MIN_CORRELATION)
