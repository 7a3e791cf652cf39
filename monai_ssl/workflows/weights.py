"""Pretrained weights for machines without a network."""

from collections.abc import Sequence
from pathlib import Path

from safetensors.torch import save_file

from data_prep.io.atomic import write_atomically
from monai_ssl.networks.pretrained import ENCODERS, create_encoder, get_weights_path


def download_weights(out: str | Path, encoders: Sequence[str] | None = None) -> list[Path]:
    """Fill a directory for `train --weights`.

    Args:
        out: The directory.
        encoders: timm names. The default is every network's default encoder.

    Returns:
        The paths of the weights.
    """
    paths = {name: get_weights_path(out, name) for name in encoders or ENCODERS}
    for name, path in paths.items():
        if not path.exists():
            with write_atomically(path) as temporary_path:
                save_file(create_encoder(name, True).state_dict(), temporary_path)
    return list(paths.values())
