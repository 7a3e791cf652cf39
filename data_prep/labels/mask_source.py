"""Where the mask of one image is stored: in a file, in several, or in a part of one."""

from dataclasses import dataclass
from os.path import commonpath
from pathlib import Path

from data_prep.errors import format_name_list
from data_prep.io.polygons import Drawing


@dataclass(frozen=True)
class ClassFiles:
    """Binary masks of one image.

    Args:
        files: A class name and a file each. The files of one class are merged.
    """

    files: tuple[tuple[str, Path], ...]

    @property
    def path(self) -> Path:
        """The directory of all files if it is named after the image, and otherwise the first file."""
        name, first = self.files[0]
        return Path(commonpath([path for _, path in self.files])) if first.name.startswith(name) else first

    def __str__(self) -> str:
        return format_name_list([str(path) for _, path in self.files], limit=2)


@dataclass(frozen=True)
class MaskFrame:
    """One frame of the mask of a cine.

    Args:
        path: A 4D file, or a DICOM annotation.
        index: The frame's index.
        instance_uids: The frame's images, by which a DICOM annotation references it.
    """

    path: Path
    index: int
    instance_uids: frozenset[str] = frozenset()

    def __str__(self) -> str:
        return f"{self.path} (frame {self.index + 1})"


type MaskSource = Path | ClassFiles | MaskFrame | Drawing


def get_source_path(source: MaskSource) -> Path:
    """Return the file or directory that identifies a mask.

    Args:
        source: The mask.
    """
    return source if isinstance(source, Path) else source.path


def list_mask_files(source: MaskSource) -> list[Path]:
    """Return every file that a mask is read from.

    Args:
        source: The mask.
    """
    return [path for _, path in source.files] if isinstance(source, ClassFiles) else [get_source_path(source)]
