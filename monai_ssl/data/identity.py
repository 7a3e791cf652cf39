"""Recognizes, by image content, the cases whose masks a run learned from."""

import base64
import hashlib
import json
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from data_prep.dataset.manifest import Case
from data_prep.errors import raise_if_errors
from data_prep.io.orientation import Layout
from data_prep.io.reader import read_image
from data_prep.io.scan import Scan
from data_prep.parallel import map_collecting_errors
from data_prep.splitting.duplicates import Fingerprint, compute_fingerprint, find_duplicates
from monai_ssl.files import write_json


def compute_identity(scan: Scan) -> Fingerprint | None:
    """Return a fingerprint of `scan` that is independent of its name, format, dtype and axis order; None if blank."""
    fingerprint = compute_fingerprint(scan)
    if fingerprint is None:
        return None
    digest = hashlib.sha256()
    for channel in Layout.from_scan(scan, "axial").reorient(scan.array):
        for plane in channel:
            digest.update(np.ascontiguousarray(plane, dtype=np.float32).data)
    return replace(fingerprint, digest=digest.digest())


def write_identities(path: Path, identities: Iterable[Fingerprint]) -> None:
    """Store `identities` at `path`. They include thumbnails of 2D images, so the file is private."""
    thumbnails = {
        identity.digest.hex(): None if identity.thumbnail is None else base64.b64encode(identity.thumbnail).decode()
        for identity in identities
    }
    write_json(path, thumbnails)


def read_identities(path: Path) -> list[Fingerprint]:
    """Return the identities at `path`, or none if it does not exist."""
    identities = []
    for digest, encoded in (json.loads(path.read_bytes()) if path.is_file() else {}).items():
        thumbnail = None
        if encoded:
            pixels = np.frombuffer(base64.b64decode(encoded), np.uint8)
            thumbnail = pixels.reshape(round(len(pixels) ** 0.5), -1)
        identities.append(Fingerprint(bytes.fromhex(digest), thumbnail, resembles_label_map=False))
    return identities


def find_known_cases(cases: Sequence[Case], identities: Sequence[Fingerprint]) -> list[Case]:
    """Return the cases whose image is a copy, or a recompressed copy, of a known image.

    Args:
        cases: The cases to read and compare.
        identities: The known images.
    """
    if not identities:
        return []
    case_identities, errors = map_collecting_errors(lambda case: compute_identity(read_image(case.image)), cases)
    raise_if_errors(errors)
    known_indices = set(range(len(identities)))
    for earlier, later in find_duplicates([*identities, *case_identities]):
        if earlier in known_indices:
            known_indices.add(later)
    return [case for index, case in enumerate(cases, len(identities)) if index in known_indices]
