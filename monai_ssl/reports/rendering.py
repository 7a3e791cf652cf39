"""Renders HTML templates, in which every value is escaped."""

import base64
import hashlib
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from data_prep.io.atomic import write_atomically


def _encode_base64(content: bytes) -> str:
    return base64.b64encode(content).decode()


def _compute_hash_source(script: str) -> str:
    """Return the value by which a Content Security Policy allows the inline `script` and no other."""
    return f"sha256-{_encode_base64(hashlib.sha256(script.encode()).digest())}"


def write_page(path: Path, template: str, **values: object) -> None:
    """Write an HTML page atomically.

    Args:
        path: The output file.
        template: A file in the templates directory.
        **values: The template's variables.
    """
    environment = Environment(
        loader=PackageLoader("monai_ssl.reports"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"base64": _encode_base64, "hash_source": _compute_hash_source}
    with write_atomically(path) as temporary_path, temporary_path.open("wb") as file:
        environment.get_template(template).stream(values).dump(file, encoding="utf-8", errors="replace")
