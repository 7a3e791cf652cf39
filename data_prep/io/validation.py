"""The input checks that all formats share."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from data_prep.errors import InputError

MAX_PIXELS = 64_000_000
MAX_VOXELS = 500_000_000


def check_size(path: Path, shape: Sequence[int], is_2d: bool = False) -> None:
    """Raise an `InputError` if an image is empty or too large to decode.

    Args:
        path: The file, for the message.
        shape: The shape that its header states.
        is_2d: Whether the limit is `MAX_PIXELS` instead of `MAX_VOXELS`.
    """
    limit = MAX_PIXELS if is_2d else MAX_VOXELS
    unit = "pixels" if is_2d else "voxels"
    count = math.prod(int(length) for length in shape)
    if count > limit:
        size = "x".join(map(str, shape))
        raise InputError(f"{path}: {size} exceeds the limit of {limit:,} {unit}. Crop or downsample it.")
    if count <= 0:
        raise InputError(f"{path}: has no {unit}. Export it again or remove it.")


def create_video_error(path: Path) -> InputError:
    """Return the error for a video that was given as an image.

    Args:
        path: The video.
    """
    return InputError(
        f"{path}: is a video. Extract its frames, one directory per video: ffmpeg -i VIDEO frames/NAME/%05d.png"
    )


@contextmanager
def convert_decoder_errors(path: Path, cause: str = "it may be truncated or not an image") -> Iterator[None]:
    """Raise any exception of a decoder as an `InputError`, since each library has its own exception types.

    Args:
        path: The file that is decoded.
        cause: The likely cause, for the message.
    """
    try:
        yield
    except (InputError, MemoryError, ImportError):
        raise
    except Exception as error:
        lines = str(error).strip().splitlines() or [type(error).__name__]
        detail = lines[-1].replace(str(path), path.name)[:160]
        raise InputError(f"{path}: cannot be read; {cause} ({detail}). Export it again or remove it.") from None
